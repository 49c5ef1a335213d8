"""The demo, which checks its own results with boto3."""

from support import BINARY, ROOT


def test_the_demo_runs_to_its_end(offline):
    run = offline.run(program=ROOT / "docs/examples/demo.sh", env={"ADD_GSI": BINARY}, timeout=600)
    assert "orders_v2 and orders_v3 hold the same" in run.out and "No write was lost" in run.out
