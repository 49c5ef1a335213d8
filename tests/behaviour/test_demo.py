"""The demo, which checks its own results with boto3."""

import re

from support import BINARY, ROOT


def test_the_demo_runs_to_its_end(offline):
    run = offline.run(program=ROOT / "docs/examples/demo.sh", env={"ADD_GSI": BINARY}, timeout=600)
    assert "orders and orders_v2 hold the same" in run.out
    moves = re.findall(r"shop: (\w+) refused a write, and (\w+) took it", run.out)
    assert moves == [("orders", "orders_v2"), ("orders_v2", "orders")]
    assert run.out.count("paused for") == 2
    assert "shop: orders holds exactly" in run.out and "No write was lost" in run.out
