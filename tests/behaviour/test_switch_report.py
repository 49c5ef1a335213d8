"""What a cutover with --switch reports, and where its command may come from."""

import re

import pytest
from support.scenes import rebuild_until_in_sync


@pytest.fixture
def in_sync(aws):
    aws.proxy.policies.enforce()
    rebuild_until_in_sync(aws, items=5)


@pytest.mark.usefixtures("in_sync")
def test_the_result_shows_the_pause_that_was_measured(tool):
    run = tool.run("cutover", "orders", "--switch", "true", "--yes", "--log", "log")
    pause = run.log[-1]["report"]["pause"]
    assert pause["seconds"] > 0
    assert re.search(rf"Writes +paused for {pause['seconds']:.2f}s, from {pause['began']}\n", run.out)

    report = tool.run("revert", "orders", "--yes", "--json").json
    assert (report["command"], report["table"], report["target"]) == ("revert", "orders_v2", "orders")
    assert "pause" not in report
