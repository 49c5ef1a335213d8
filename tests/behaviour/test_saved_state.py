"""State and plans that earlier releases saved still open, and their runs finish.

record_state.py made the files under saved/. Assert here only what every later release owes to such a run.
"""

from pathlib import Path

import pytest
from support import faults, key, order, snapshot
from support.scenes import ABORT, CUTOVER, SYNC, differences, edited

FILES = {
    f"{path.parent.name}/{path.stem}": path for path in sorted(Path(__file__).parent.glob("saved/*/*.json"))
}
THEIRS = order(901)
UNTESTED = set(FILES)


class Saved:
    """The world as the release left it, a minute later."""

    def __init__(self, world, name):
        saved = snapshot.loads(FILES[name].read_text())
        snapshot.restore(world, saved)
        self.world, self.name, self.commands = world, name, saved["commands"]
        self.tables = {table["request"]["TableName"]: table for table in saved["tables"]}
        command = self.commands[0]
        self.state = command[command.index("--state") :][:2] if "--state" in command else ()

    def run(self, command, *options, code=0):
        return self.world.tool.run(*command, *self.state, *options, code=code)

    def run_again(self, code=0):
        """Runs the commands that were stopped, and returns the last Run."""
        return [self.world.tool.run(*command, code=code) for command in self.commands][-1]

    def expected_items(self):
        items = self.world.db.items("orders")
        if "new-key" in self.name:
            return [{**item, "id": {"S": f"{item['customer']['S']}/{item['sk']['N']}"}} for item in items]
        return items

    def assert_kept_its_work(self, target):
        if not (table := self.tables.get(target)):
            return
        assert self.world.db.describe(target)["TableId"] == table["identity"]["TableId"]
        if table["items"] and "killed" not in self.name:  # that one has no checkpoint
            sent = [item for call in self.world.proxy.item_writes(target) for item in call.items]
            assert sum(item in sent for item in table["items"]) < len(table["items"]) / 2

    def assert_scanned_on(self, table):
        """A table fits in one page, so only saved state can give a scan a key to start from."""
        assert any("ExclusiveStartKey" in call.json for call in self.world.proxy.select("Scan", table))

    def assert_capacity_is_back(self, target):
        if "load-wcu" in self.name:
            for part in (self.world.db.describe(target), self.world.db.indexes(target)["by-status"]):
                assert part["ProvisionedThroughput"]["WriteCapacityUnits"] == 7

    def assert_our_streams_are_off(self):
        db, owners = self.world.db, "NEW_IMAGE" if "owners-stream" in self.name else None
        assert db.stream("orders") == owners
        assert "orders_v2" not in db.tables() or db.stream("orders_v2") == owners

    def assert_done(self, run):
        assert run.json["state"] == "done" and not self.world.proxy.item_writes("orders")
        self.world.db.assert_holds("orders_v2", self.expected_items())
        self.assert_kept_its_work("orders_v2")
        self.assert_capacity_is_back("orders_v2")
        self.assert_our_streams_are_off()


@pytest.fixture
def saved(aws, request):
    return Saved(aws, request.param)


def for_each(prefix, but=()):
    names = [name for name, path in FILES.items() if path.stem.startswith(prefix) and path.stem not in but]
    assert names, f"nothing under saved/ begins with {prefix}"
    UNTESTED.difference_update(names)
    return pytest.mark.parametrize("saved", names, indirect=True)


def change_source(db):
    db.put("orders", edited(1, "later"), order(2, customer={"S": "moved"}), edited(9, "later"), order(500))
    db.delete("orders", key(3))


def sign_first(reply):
    for item in reply.get("Items", []):
        if item["pk"] == key(1)["pk"]:
            item["aws_dbe_foot"] = {"S": "signed"}


def test_every_file_has_a_test():
    assert not UNTESTED


@for_each("live")
def test_a_live_rebuild_finishes_with_later_changes(saved, db):
    change_source(db)
    assert saved.run_again().json["state"] == "in_sync"
    db.put("orders", edited(4, "last"))
    saved.assert_done(saved.run(CUTOVER))


@for_each(("live", "unproved"), but=["live-planned"])
def test_a_live_rebuild_can_be_aborted(saved, db):
    assert saved.run(ABORT).json["state"] == "aborted"
    assert ("orders_v2" in db.tables()) == ("adopted" in saved.name)
    db.assert_holds("orders", saved.tables["orders"]["items"])
    saved.assert_our_streams_are_off()


@for_each("live-in-sync", but=["live-in-sync-adopted", "live-in-sync-new-key"])
def test_a_later_write_to_the_target_survives(saved, db):
    db.put("orders_v2", edited(1, "theirs"))
    db.put("orders", edited(1, "later"))
    for command in (SYNC, CUTOVER, ABORT):
        saved.run(command, code=4)
    assert db.get("orders_v2", key(1)) == edited(1, "theirs")


@pytest.mark.parametrize("saved", ["0.1.0/live-in-sync"], indirect=True)
def test_a_signed_item_that_was_copied_stops_the_cutover(saved):
    for table in ("orders", "orders_v2"):
        saved.world.proxy.on("Scan", faults.edit(sign_first), table=table)
    saved.run(SYNC)
    assert "--allow-signed" in saved.run(CUTOVER, code=3).json["error"]["message"]


@for_each("unwatched")
def test_a_gap_in_the_watch_is_closed_where_the_tables_are_equal(saved, db):
    saved.run_again()
    change_source(db)
    saved.assert_done(saved.run(CUTOVER))


@for_each("unwatched")
def test_a_gap_in_the_watch_is_not_taken_for_safety(saved, db, proxy):
    db.put("orders_v2", THEIRS)
    proxy.streams.split("orders_v2")
    proxy.streams.trim("orders_v2")
    for command in (SYNC, CUTOVER, ABORT):
        saved.run(command, code=4)
    assert THEIRS in db.items("orders_v2")


@for_each("foreign")
def test_someone_elses_write_is_remembered(saved, db):
    change_source(db)
    for command in (SYNC, CUTOVER, ABORT):
        assert "order#00900" in saved.run(command, code=4).out
    assert saved.run(CUTOVER, "--keep-target").json["state"] == "done"
    db.assert_holds("orders_v2", saved.tables["orders_v2"]["items"])
    saved.assert_our_streams_are_off()


@for_each("rejected")
def test_a_rejected_item_is_remembered_until_it_is_mended(saved, db):
    change_source(db)
    assert "order#00700" in saved.run_again(code=3).out
    db.put("orders", order(700))
    saved.run_again()
    saved.assert_done(saved.run(CUTOVER))


@for_each("unproved")
def test_a_cutover_killed_before_its_proof_finds_later_changes(saved, db):
    change_source(db)
    saved.assert_done(saved.run_again())


@for_each("proved")
def test_a_cutover_finishes(saved):
    saved.assert_done(saved.run_again())


@for_each("done")
def test_a_finished_rebuild_is_not_redone(saved, db, proxy):
    db.put("orders_v2", THEIRS, edited(1, "theirs"))
    kept = db.items("orders_v2")
    assert saved.run_again().json["state"] == "done"
    saved.run(("apply", "orders", "--gsi", "by-status=status:S", "--yes"), code=4)
    saved.run(ABORT, code=4)
    db.assert_holds("orders_v2", kept)


@for_each("aborting")
def test_an_abort_finishes(saved, db):
    assert saved.run_again().json["state"] == "aborted" and "orders_v2" not in db.tables()
    db.assert_holds("orders", saved.tables["orders"]["items"])
    saved.assert_our_streams_are_off()


@for_each("offline-differed")
def test_an_offline_rebuild_that_differed_finishes_with_overwrite(saved, db):
    assert "--overwrite" in saved.run_again(code=4).err
    db.assert_holds("orders_v2", saved.tables["orders_v2"]["items"])
    saved.assert_done(saved.run(saved.commands[0], "--overwrite"))


@for_each("offline", but=["offline-differed"])
def test_an_offline_rebuild_finishes(saved):
    saved.assert_done(saved.run_again())


@for_each("copy")
def test_a_copy_finishes(saved, db):
    theirs = [THEIRS, order(900)] if "used" in saved.name else [THEIRS]
    db.put("copy", THEIRS)
    if "sharded" not in saved.name:
        db.put("orders", edited(9, "not yet copied"))
    saved.run_again()
    db.assert_holds("copy", [*db.items("orders"), *theirs])
    saved.assert_kept_its_work("copy")
    saved.assert_capacity_is_back("copy")
    if "sharded" not in saved.name:
        saved.assert_scanned_on("orders")


@for_each("verify")
@pytest.mark.parametrize("different", [0, 1])
def test_a_comparison_finishes(saved, db, different):
    if different:
        db.put("copy", edited(9, "not yet read"))
    report = saved.run_again(code=3 if different else 0).json
    assert differences(report) == (0, 0, different) and report["verification"]["source_items"] == 10
    saved.assert_scanned_on("copy")


@for_each("derive")
def test_a_derive_finishes(saved, db):
    db.put("orders", edited(9, "later"), order(500))
    before = db.items("orders")
    saved.run_again()
    db.assert_holds("orders", [{**item, "owner": {"S": f"C#{item['customer']['S']}"}} for item in before])
    assert "by-owner" in db.indexes("orders")
    if "sharded" not in saved.name and "planned" not in saved.name:
        saved.assert_scanned_on("orders")
