"""The demo, which checks its own results with boto3."""

import re
import sys
from xml.etree import ElementTree

from support import BINARY, ROOT


def test_the_demo_runs_to_its_end(offline):
    run = offline.run(program=ROOT / "docs/examples/demo.sh", env={"ADD_GSI": BINARY}, timeout=600)
    assert "orders and orders_v2 hold the same" in run.out
    moves = re.findall(r"shop: (\w+) refused a write, and (\w+) took it", run.out)
    assert moves == [("orders", "orders_v2"), ("orders_v2", "orders")]
    assert run.out.count("paused for") == 2
    assert "shop: orders holds exactly" in run.out and "No write was lost" in run.out


def last_frame(picture):
    texts = ElementTree.parse(picture).iter("{http://www.w3.org/2000/svg}text")
    return ["".join(text.itertext()) for text in texts if text.get("opacity") != "0"]


def test_the_readmes_picture_is_of_a_whole_switch_and_can_be_made_again(offline):
    fresh, recorder = offline.home / "switch.svg", ROOT / "docs/examples/record_demo.py"
    offline.run(recorder, fresh, program=sys.executable, env={"ADD_GSI": BINARY}, timeout=600)
    for picture in (fresh, ROOT / "docs/switch.svg"):
        lines = last_frame(picture)
        assert lines[0].startswith("$ add-gsi cutover orders") and "orders_v2 has replaced orders." in lines
        assert "wait for fence" in picture.read_text() and "wait for fence" not in "".join(lines)
        assert not any(" /" in line or "127.0.0.1" in line for line in lines)
