"""Items that are signed on the client, and that no sample has shown."""

import pytest
from support import ITEM_WRITES, faults, key, order
from support.scenes import (
    COPY,
    CUTOVER,
    LIVE,
    OFFLINE,
    REVERT,
    SYNC,
    finding,
    named_keys,
    open_tables,
    rebuild_until_in_sync,
    start_and_hold,
    terminate_held,
)

DERIVE = ("apply", "orders", "--derive", "owner=C#{customer}", "--yes", "--json")
IMPORT = ("apply", "orders", "--key", "status:S,created:N", "--load", "s3://exports/x/", "--yes", "--json")
CONSENT = "--allow-signed"
MARKS = ["*amzn-ddb-map-sig*", "*amzn-ddb-map-desc*", "aws_dbe_head", "aws_dbe_foot"]


def signed(number, mark="aws_dbe_foot"):
    return order(number, **{mark: {"B": b"signed"}})


def hide_from_samples(proxy, until=None):
    """Until a run has changed something, or `until()`, no scan shows a signature."""

    def strip(reply):
        for item in reply.get("Items", []):
            for mark in MARKS:
                item.pop(mark, None)

    proxy.on("Scan", faults.edit(strip), table="orders", when=lambda call: not (until or proxy.mutations)())


def refused(run, code="rejected"):
    assert CONSENT in run.json["error"]["message"]
    return named_keys(run.json, code)


@pytest.mark.parametrize("mark", MARKS)
def test_a_derive_leaves_them_as_they_are(db, tool, proxy, mark):
    db.create("orders", [*map(order, range(9)), signed(9, mark)])
    hide_from_samples(proxy)
    command = (*DERIVE, "--state", "dynamodb:jobs")
    assert refused(tool.run(*command, code=3), "signed_items") == [key(9)]
    assert db.get("orders", key(9)) == signed(9, mark)
    assert sum("owner" in item for item in db.items("orders")) == 9
    tool.run(*command, CONSENT)
    assert all("owner" in item for item in db.items("orders"))


def test_a_derive_minds_only_those_that_it_would_change(db, tool, proxy):
    done = {**signed(1), "owner": {"S": "C#" + signed(1)["customer"]["S"]}}
    other = {name: value for name, value in signed(2).items() if name != "customer"}
    db.create("orders", [order(0), done, other])
    hide_from_samples(proxy)
    assert tool.run(*DERIVE, "--state", "dynamodb:jobs").json["derive"]["written"] == 1


@pytest.mark.parametrize("mark", ["*amzn-ddb-map-sig*", "aws_dbe_foot"])
def test_a_derive_spares_an_item_that_is_signed_after_it_was_read(db, tool, proxy, mark):
    db.create("orders", 3)
    sign = faults.before(lambda call: db.put("orders", signed(1, mark)))
    proxy.on(ITEM_WRITES, sign, table="orders", nth=1)
    assert refused(tool.run(*DERIVE, code=3), "signed_items") == [key(1)]
    assert db.get("orders", key(1)) == signed(1, mark)


def test_a_copy_leaves_them_out(db, tool, proxy):
    db.create("orders", [*map(order, range(9)), signed(9)])
    db.create("copy", [order(9)])
    hide_from_samples(proxy, until=lambda: proxy.count("Scan", "copy"))
    command = (*COPY, "--overwrite", "--yes")
    assert refused(tool.run(*command, code=3)) == [key(9)]
    db.assert_holds("copy", map(order, range(10)))
    tool.run(*command, CONSENT)
    db.assert_same("orders", "copy")


def test_a_copy_does_not_mind_those_that_the_target_has(db, tool, proxy):
    db.create("orders", [order(0), signed(1)])
    db.create("copy", [signed(1)])
    hide_from_samples(proxy, until=lambda: proxy.count("Scan", "copy"))
    tool.run(*COPY)
    db.assert_same("orders", "copy")


JOBS = {
    "copy": (COPY, "copy"),
    "copy --overwrite": ((*COPY, "--overwrite", "--yes"), "copy"),
    "offline": (OFFLINE, "orders_v2"),
    "offline unfenced": ((*OFFLINE, "--no-fence"), "orders_v2"),
    "offline unverified": ((*OFFLINE, "--verify", "none"), "orders_v2"),
    "live": (LIVE, "orders_v2"),
}


def prepare_job(aws, job):
    command, target = JOBS[job]
    aws.db.create("orders", [signed(n) if n % 2 else order(n) for n in range(40)])
    aws.db.create("copy", 0)
    aws.proxy.capacity.page_items = 10
    hide_from_samples(aws.proxy, until=lambda: aws.proxy.count("Scan", target) or aws.proxy.mutations(target))
    return (*command, "--state", "dynamodb:jobs"), target


@pytest.mark.parametrize("job", JOBS)
def test_consent_on_resuming_covers_those_that_were_passed_over(aws, job):
    command, target = prepare_job(aws, job)
    terminate_held(*start_and_hold(aws, command, ITEM_WRITES, nth=1, table=target))
    aws.proxy.clear()
    aws.tool.run(*command, CONSENT)
    aws.db.assert_same("orders", target)


@pytest.mark.parametrize("job", JOBS)
def test_consent_after_the_shards_does_too(aws, job):
    command, target = prepare_job(aws, job)
    for number in range(2):
        assert refused(aws.tool.run(*command, "--shard", f"{number}/2", code=3))
    aws.tool.run(*command, CONSENT)
    aws.db.assert_same("orders", target)


def test_a_repair_leaves_them_out_but_a_comparison_does_not_mind(db, tool):
    db.create("orders", [order(0), signed(1), signed(2)])
    db.create("copy", [signed(2)])
    repair = ("verify", "orders", "copy", "--repair", "--yes", "--json")
    assert refused(tool.run(*repair, code=3)) == [key(1)]
    db.assert_holds("copy", [order(0), signed(2)])
    tool.run(*repair, CONSENT)
    tool.run("verify", "orders", "copy")


@pytest.mark.parametrize("fenced", [True, False], ids=["fenced", "unfenced"])
@pytest.mark.parametrize("command", [LIVE, OFFLINE, IMPORT, (*IMPORT, "--offline")], ids=" ".join)
@pytest.mark.parametrize("verify", ["content", "none"])
def test_a_rebuild_stops_short_of_service(aws, command, verify, fenced):
    aws.proxy.policies.enforced = fenced
    aws.db.create("orders", [*map(order, range(9)), signed(9)])
    aws.db.back_up("orders")
    hide_from_samples(aws.proxy)
    command = (*command, "--verify", verify)
    for _ in range(2):
        assert refused(aws.tool.run(*command, code=3)) == [key(9)]
        assert "orders" in open_tables(aws.db)
    aws.tool.run(*CUTOVER, "--verify", verify, code=(3, 4))
    aws.tool.run(*command, CONSENT)
    aws.tool.run(*CUTOVER)
    aws.db.assert_same("orders", "orders_v2")


@pytest.mark.parametrize("fenced", [True, False], ids=["fenced", "unfenced"])
@pytest.mark.parametrize("view", [None, "KEYS_ONLY"])
def test_consent_for_one_that_comes_later_lasts_through_a_revert(aws, view, fenced):
    aws.proxy.policies.enforced = fenced
    rebuild_until_in_sync(aws, stream=view)
    aws.db.put("orders", signed(1), signed(700))
    for command in (SYNC, CUTOVER):
        assert sorted(refused(aws.tool.run(*command, code=3)), key=str) == [key(1), key(700)]
    assert not any("aws_dbe_foot" in item for item in aws.db.items("orders_v2"))
    aws.tool.run(*SYNC, CONSENT)
    aws.db.put("orders", signed(701))
    aws.tool.run(*CUTOVER)
    aws.db.assert_same("orders", "orders_v2")
    aws.db.put("orders_v2", signed(702))
    aws.tool.run(*REVERT, *(() if fenced else ("--overwrite",)))
    aws.db.assert_same("orders", "orders_v2")


def test_taking_the_signature_off_needs_no_consent(aws):
    rebuild_until_in_sync(aws)
    aws.db.put("orders", signed(700))
    assert "signed" in finding(aws.tool.run(*SYNC, code=3).json, "rejected")["items"][0]["reason"]
    aws.db.put("orders", order(700))
    aws.tool.run(*CUTOVER)
    aws.db.assert_same("orders", "orders_v2")


def test_a_rule_that_removes_the_signature_does_not_hide_it(aws):
    aws.db.create("orders", [order(0), signed(1)])
    hide_from_samples(aws.proxy)
    command = (*LIVE, "--remove", "aws_dbe_foot", "--allow-empty-index")
    assert refused(aws.tool.run(*command, code=3)) == [key(1)]


def test_a_rehearsal_hands_the_consent_on(aws):
    aws.db.create("orders", [order(0), signed(1)])
    assert CONSENT in aws.tool.run("rehearse", *LIVE[1:], CONSENT).json["next"]
