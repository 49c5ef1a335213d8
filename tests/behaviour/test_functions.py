"""The Python and JavaScript of the docs, run as they stand, give the very values that add-gsi writes."""

import json
import random
import re
import subprocess
from pathlib import Path

from support import key

PAGE = Path(__file__).parents[2] / "docs/reference/derive.md"
CALLS = ["lower", "upper", "left:1", "left:3", "bucket:7", "bucket:1000000000", "number", "pad:4", "pad:126"]
TEXTS = [
    "",
    "@AZ[`az{",
    "ÉßİıǅΣ\u212a",
    "e\u0301e\u0301",
    "😀👩‍👩‍👧x",
    '"\\\n\t\x01\u2028',
    "\U0010ffff",
    "a\0b",
]
NOT_NUMBERS = [
    " 1",
    "1\n",
    "1_0",
    "0x10",
    "١٢",
    "NaN",
    "Infinity",
    ".",
    "-",
    "1e",
    "e1",
    "--1",
    "1.2.3",
    "1,5",
]
EDGES = ["1e126", "1e-131", "1" * 39, "0e999999999", "0e1000000000", "1e999999999", "+5", "1e+00000000002"]
NUMBERS = ["0", "-0.0", "007", "1.50E3", "9999", "10000", "-1", "0.5", "5.", ".5", "-12e-5", "1e-130"]
NUMBERS += ["9" * 38, "9." + "9" * 37 + "e125", "1" + "0" * 60]

NODE = """
const results = JSON.parse(require("fs").readFileSync(0, "utf8")).map(([name, args, type, value]) => {
  const input = type === "B" ? Uint8Array.from(value) : type === "N" ? number(value) : value;
  try {
    return { lower, upper, left, bucket, number, pad }[name](input, ...args);
  } catch (error) {
    if (error instanceof RangeError) return null;
    throw error;
  }
});
process.stdout.write(JSON.stringify(results));
"""


def snippet(language):
    (code,) = re.findall(f"```{language}\n(.*?)```", PAGE.read_text(), re.S)
    return code


def parts(call):
    name, *args = call.split(":")
    return name, [*map(int, args)]


def by_python(cases):
    names = {}
    exec(snippet("python"), names)

    def result(call, type_, value):
        name, args = parts(call)
        given = names["number"](value) if type_ == "N" else value
        try:
            return names[name](given, *args)
        except ValueError:
            return None

    return [result(*case) for case in cases]


def by_javascript(cases):
    given = [[*parts(call), type_, list(value) if type_ == "B" else value] for call, type_, value in cases]
    command = ["node", "-e", snippet("javascript") + NODE]
    return json.loads(
        subprocess.run(command, input=json.dumps(given).encode(), capture_output=True, check=True).stdout
    )


def test_both_languages_agree_with_the_tool(dynalite):
    dice = random.Random(1)
    spellings = ["".join(dice.choices("00019.e-+", k=dice.randint(1, 6))) for _ in range(150)]
    values = [("S", text) for text in TEXTS + NOT_NUMBERS + EDGES + NUMBERS] + [
        ("N", text) for text in NUMBERS
    ]
    cases = [(call, *value) for call in CALLS for value in values]
    cases += [(call, "S", text) for call in ("number", "pad:4") for text in spellings]
    cases += [("bucket:1000000000", "B", dice.randbytes(size)) for size in range(1, 8)]
    items = [
        {**key(n), "f": {"S": call}, "v": {type_: value}} for n, (call, type_, value) in enumerate(cases)
    ]
    dynalite.db.create("orders", items)

    rules = [word for call in CALLS for word in ("--when", f"f={call}", "--derive", f"out=#{{v|{call}}}")]
    dynalite.tool.run("apply", "orders", *rules, "--allow-invalid", "--yes", "--max-wcu", "10000")
    held = {int(item["sk"]["N"]): item.get("out") for item in dynalite.db.items("orders")}
    written = [held[n] and held[n]["S"][1:] for n in range(len(cases))]
    assert 100 < written.count(None) < len(cases) / 2
    for computed in (by_python(cases), by_javascript(cases)):
        assert [each for each in zip(cases, written, computed, strict=True) if each[1] != each[2]] == []
