"""State too large for one item is spread over several, and a kill leaves a whole version of it."""

import base64
import gzip
import json

import pytest
from support import faults
from support.scenes import CUTOVER, STATUS, SYNC, edited, kill_held, rebuild_until_in_sync, start_and_hold
from support.schemas import validate

CLOSED_SHARDS = 12000


def parts(db):
    return {item["add_gsi_id"]["S"]: item for item in db.items("add-gsi-state") if "piece" in item}


def is_part(call):
    return "#part" in call.json["Key"]["add_gsi_id"]["S"]


def manifest(db):
    return db.get("add-gsi-state", {"add_gsi_id": {"S": "rebuild#orders"}})["envelope"].get("M")


@pytest.fixture
def large(fenced):
    """A rebuild in sync, whose stream has had thousands of closed shards."""

    def add_history(page):
        shards = page["StreamDescription"]["Shards"]
        shards[0]["ParentShardId"] = f"old-{CLOSED_SHARDS}"
        shards[:0] = [
            {"ShardId": f"old-{number + 1}", "ParentShardId": f"old-{number}", "SequenceNumberRange": ended}
            for number in range(CLOSED_SHARDS)
        ]

    ended = {"StartingSequenceNumber": "1", "EndingSequenceNumber": "2"}
    fenced.proxy.on("DescribeStream", faults.edit(add_history), table="orders")
    rebuild_until_in_sync(fenced, stream="NEW_IMAGE")
    fenced.proxy.clear()
    assert manifest(fenced.db)
    return fenced


def test_it_is_read_on_another_machine_and_removed_at_the_end(large):
    piece = parts(large.db)[f"rebuild#orders#part{manifest(large.db)['set']['N']}#0"]["piece"]["B"]
    validate(
        "state", json.loads(gzip.decompress(base64.b64decode(piece) if isinstance(piece, str) else piece))
    )
    large.tool.new_machine()
    large.db.put("orders", edited(1))
    large.proxy.calls.clear()
    assert large.tool.run(*STATUS).json["state"] == "in_sync"
    assert large.tool.run(*SYNC).json["sync"]["changes"] == 1
    large.tool.run(*CUTOVER, "--close-stream")
    large.db.assert_same("orders", "orders_v2")
    assert large.proxy.count("Scan") == large.proxy.count("Scan", "add-gsi-state")  # status lists the notices
    assert not parts(large.db) and not manifest(large.db)


def test_a_part_of_a_killed_run_that_lands_late_does_no_harm(large):
    def keep(call, forward):
        late.append(lambda: forward(call))
        return hold(call, forward)

    late, hold = [], faults.Hold(False)
    large.proxy.on("UpdateItem", keep, when=is_part)
    run = large.tool.start(*SYNC)
    hold.wait(run)
    kill_held(large, run, hold)
    for number in range(3):
        large.db.put("orders", edited(number))
        large.tool.run(*SYNC)
        assert "ConditionalCheckFailed" in late[0]().body.decode()
    large.proxy.calls.clear()
    large.tool.run(*SYNC)
    large.db.assert_same("orders", "orders_v2")
    assert not large.proxy.count("Scan")


def test_parts_that_were_written_but_never_committed_do_not_count(large):
    before = manifest(large.db)
    large.db.put("orders", edited(1))
    kill_held(large, *start_and_hold(large, SYNC, "UpdateItem", nth=1, applied=True, when=is_part))
    assert manifest(large.db) == before
    large.tool.run(*SYNC)
    large.db.assert_same("orders", "orders_v2")


def test_a_missing_part_is_damage(large):
    for name in parts(large.db):
        large.db.delete("add-gsi-state", {"add_gsi_id": {"S": name}})
    before = manifest(large.db)
    for command in (STATUS, SYNC):
        assert "is damaged" in large.tool.run(*command, code=1).err
    assert manifest(large.db) == before
