"""Checks that includes point down only: in the order of the layers in src/CMakeLists.txt, and never in a
circle between files. x.c and x.h count as one."""

import graphlib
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


def includes():
    """Each (file, line number, header), with paths relative to src or include."""
    for top in (ROOT / "src", ROOT / "include"):
        for path in sorted(top.rglob("*.[ch]")):
            for number, line in enumerate(path.read_text().splitlines(), 1):
                if named := re.match(r'#\s*include\s*["<]([^">]+)', line):
                    file = path.relative_to(top)
                    is_beside = "/" not in named[1] and (path.parent / named[1]).exists()
                    yield file, number, file.parent / named[1] if is_beside else Path(named[1])


def violations():
    uses = {}
    for file, number, header in includes():
        if header.parts[0] in {"..", *LAYERS} - allowed(file.parts[0]):
            yield f"{file}:{number}: {file.parts[0]} may not include from {header.parts[0]}"
        if file.with_suffix("") != header.with_suffix(""):
            uses.setdefault(file.with_suffix(""), []).append(header.with_suffix(""))
    while True:
        try:
            graphlib.TopologicalSorter(uses).prepare()
            return
        except graphlib.CycleError as error:
            circle = error.args[1][::-1]
            yield "includes form a circle: " + " -> ".join(map(str, circle))
            uses[circle[0]].remove(circle[1])


if __name__ == "__main__":
    sys.exit("\n".join(dict.fromkeys(violations())) or 0)
