"""A copy that has been completed, and is run again: what the target has lost since may have been deleted."""

import pytest
from support import key, order
from support.scenes import COPY, edited

SHARED = ("--state", "dynamodb:jobs")


@pytest.fixture(autouse=True)
def tables(aws, db):
    db.create("orders", 10)
    db.create("copy")


@pytest.mark.parametrize(
    "options", [(), ("--keep-target",), ("--verify", "none"), ("--verify", "count")], ids=str
)
def test_it_revives_nothing(db, tool, options):
    tool.run(*COPY, *options)
    tool.run(*COPY, *options)
    db.delete("copy", key(3))
    db.put("copy", order(900))
    for again in (("--dry-run",), (), ()):
        assert "was completed" in tool.run(*COPY, *options, *again, code=4).err
    assert not db.get("copy", key(3))
    tool.run(*COPY, *options, "--state", "afresh.json")
    assert db.get("copy", key(3))


def test_nor_does_any_step_of_a_sharded_one(db, tool):
    steps = [("--shard", "0/2"), ("--shard", "1/2"), ()]
    for step in steps:
        tool.run(*COPY, *SHARED, *step)
    db.delete("copy", key(3))
    for step, code in zip([*steps, ("--shard", "0/1")], (0, 0, 4, 4), strict=True):
        tool.new_machine()
        tool.run(*COPY, *SHARED, *step, code=code)
    assert len(db.items("copy")) == 9


@pytest.mark.parametrize("options", [(), ("--verify", "none")], ids=str)
def test_it_adds_what_the_source_has_gained_unless_that_hides_a_delete(db, tool, options):
    tool.run(*COPY, *options)
    db.put("orders", order(20), order(21))
    tool.run(*COPY, *options)
    db.assert_same("orders", "copy")
    db.put("orders", order(22), order(23))
    db.delete("copy", key(20))
    tool.run(*COPY, *options, code=4)
    assert len(db.items("copy")) == 11


def test_a_run_that_fails_does_not_forget_it(db, tool):
    tool.run(*COPY)
    db.put("copy", edited(1))
    db.delete("copy", key(3))
    assert "--keep-target" in tool.run(*COPY, code=4).err
    assert "was completed" in tool.run(*COPY, "--keep-target", code=4).err
    tool.run(*COPY, "--overwrite")
    db.assert_same("orders", "copy")
