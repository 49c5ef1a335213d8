"""Checks that includes point down only, in the order of the layers in src/CMakeLists.txt."""

import re
import sys
from pathlib import Path

ROOT = Path(__file__).resolve().parents[1]
LAYERS = re.search(r"foreach\(layer ([^)]*)\)", (ROOT / "src/CMakeLists.txt").read_text())[1].split()
PUBLIC = "addgsi"


def allowed(folder):
    """The folders that a file of this one may include from. The command sees the library as any user does."""
    if folder in (PUBLIC, "cli"):
        return {PUBLIC, folder}
    return {PUBLIC, *LAYERS[: LAYERS.index(folder) + 1]}


def violations():
    for top in ("src", "include"):
        for path in sorted((ROOT / top).rglob("*.[ch]")):
            folder = path.relative_to(ROOT / top).parts[0]
            for number, line in enumerate(path.read_text().splitlines(), 1):
                included = re.match(r'#\s*include\s*["<]([^/">]+)/', line)
                if included and included[1] in {"..", *LAYERS} - allowed(folder):
                    yield f"{path.relative_to(ROOT)}:{number}: {folder} may not include from {included[1]}"


if __name__ == "__main__":
    sys.exit("\n".join(violations()) or 0)
