"""Where the project, the binary under test and the test tools are."""

import os
import shutil
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[3]
BINARY = Path(os.environ.get("ADD_GSI", ROOT / "build/add-gsi")).resolve()
BUILD = BINARY.parent


def find_program(name):
    """Prefers the tools that came with this Python, since those are the pinned ones."""
    prefixes = [Path(sys.prefix), ROOT / "build/tools", ROOT / "build/tools/python"]
    folders = [str(prefix / folder) for prefix in prefixes for folder in ("bin", "node_modules/.bin")]
    found = shutil.which(name, path=os.pathsep.join([*folders, os.environ["PATH"]]))
    assert found, f"{name} is not installed; tests/run installs it"
    return found
