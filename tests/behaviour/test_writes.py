"""Inserts in batches and their fallback, whose fault a refused write is, and tables too new to be found."""

import json

import pytest
from support import ITEM_WRITES, faults, key, order
from support.scenes import COPY, OFFLINE, edited

BATCH = "BatchExecuteStatement"
AS_AWS = {"ADD_GSI_SERVICE": "aws"}
ORDERS = [order(number) for number in range(100)]
STRANGER = order(9000)  # a target that holds an item is only ever inserted into
KEY_DISABLED = "KMS key disabled error: DisabledException: the key is disabled."


def prepare(world, items=ORDERS):
    world.db.create("orders", items)
    world.db.create("copy", [STRANGER])
    return world


def statements_fail(code, message="injected by the test"):
    def fault(call, forward):
        responses = [{"Error": {"Code": code, "Message": message}}] * len(call.statements)
        return faults.answer({"Responses": responses})(call, forward)

    return fault


def puts(world):
    return world.proxy.count("PutItem", "copy")


def test_inserts_go_in_batches(aws):
    report = prepare(aws).tool.run(*COPY, env=AS_AWS).json
    aws.db.assert_holds("copy", [*ORDERS, STRANGER])
    assert report["copy"]["written"] == 100 and not puts(aws) and aws.proxy.count(BATCH) < 20


def test_an_emulator_gets_batches_once_it_has_refused_a_duplicate(aws):
    assert prepare(aws).tool.run(*COPY).json["copy"]["written"] == 100
    aws.db.assert_holds("copy", [*ORDERS, STRANGER])
    assert 1 <= puts(aws) <= 8


def test_an_emulator_whose_insert_replaces_items_is_not_trusted(aws):
    def replace(call, forward):
        aws.db.put("copy", *call.items)
        return faults.answer({"Responses": [{}] * len(call.items)})(call, forward)

    rule = prepare(aws).proxy.on(BATCH, replace)
    aws.tool.run(*COPY)
    aws.db.assert_holds("copy", [*ORDERS, STRANGER])
    assert rule.fired == 1 and puts(aws) == 100


@pytest.mark.parametrize(("kind", "attempts"), [("bare-moto", 3), ("bare-dynalite", 1)])
def test_plain_emulators_get_conditional_puts(new_world, kind, attempts):
    world = prepare(new_world(kind))
    world.tool.run(*COPY)
    world.db.assert_holds("copy", [*ORDERS, STRANGER])
    assert world.proxy.count(BATCH) == attempts


@pytest.mark.parametrize(
    "fault",
    [faults.denied, statements_fail("AccessDenied"), faults.unknown_operation],
    ids=["denied", "each denied", "unknown"],
)
def test_a_batch_that_cannot_be_had_is_given_up_once(aws, fault):
    items = [order(number) for number in range(400)]
    rule = prepare(aws, items).proxy.on(BATCH, fault)
    run = aws.tool.run(*COPY, env=AS_AWS)
    aws.db.assert_holds("copy", [*items, STRANGER])
    assert rule.fired <= 9 and ("dynamodb:PartiQLInsert" in run.err) == (
        fault is not faults.unknown_operation
    )


@pytest.mark.parametrize(
    "code", ["ThrottlingError", "TransactionConflict", "InternalServerError", "ValidationError", "Unheard"]
)
def test_a_statement_that_fails_is_written_after_all(aws, code):
    prepare(aws).proxy.on(BATCH, statements_fail(code), nth=1)
    assert aws.tool.run(*COPY, "--verify", "none", env=AS_AWS).json["copy"]["written"] == 100
    aws.db.assert_holds("copy", [*ORDERS, STRANGER])


def test_a_reply_that_leaves_statements_out_is_no_success(aws):
    prepare(aws).proxy.on(BATCH, faults.answer({"Responses": []}))
    aws.tool.run(*COPY, "--verify", "none", env=AS_AWS, code=1)


def test_a_batch_leaves_an_item_that_has_just_appeared(aws):
    prepare(aws).proxy.on(
        BATCH,
        faults.before(lambda call: aws.db.put("copy", edited(50))),
        when=lambda call: order(50) in call.items,
    )
    aws.tool.run(*COPY, env=AS_AWS, code=(3, 4))
    assert aws.db.get("copy", key(50)) == edited(50) and len(aws.db.items("copy")) == 101


def test_odd_names_arrive_and_only_unsafe_ones_go_alone(aws):
    safe = ["it's", "a':?,'b", 'say "hi"', "a.b[0]", "?", "café \U0001f600"]
    unsafe = ["back\\slash", "line\nbreak", "nul\0", "x" * 9000]
    items = [order(number, **{name: {"S": name}}) for number, name in enumerate(safe + unsafe)]
    prepare(aws, items).tool.run(*COPY, env=AS_AWS)
    aws.db.assert_holds("copy", [*items, STRANGER])
    assert puts(aws) == len(unsafe)


def test_no_statement_names_another_accounts_table(aws):
    theirs = "arn:aws:dynamodb:us-east-1:999988887777:table/theirs"

    def as_other_account(call, forward):
        return forward(call.but(json.loads(json.dumps(call.json).replace(theirs, "copy"))))

    prepare(aws).proxy.on(None, as_other_account, when=lambda call: theirs in json.dumps(call.json))
    aws.proxy.on("DescribeTable", faults.describe_as(TableArn=theirs, TableName="theirs"), table="theirs")
    aws.tool.run("copy", "orders", theirs, env=AS_AWS)
    aws.db.assert_holds("copy", [*ORDERS, STRANGER])
    assert not aws.proxy.count(BATCH)


@pytest.mark.parametrize("flags", [(), ("--overwrite",)], ids=["inserts", "puts"])
@pytest.mark.parametrize("each_statement", [False, True])
def test_a_fault_of_the_table_is_not_blamed_on_items(aws, flags, each_statement):
    prepare(aws)
    if each_statement:
        aws.proxy.on(BATCH, statements_fail("ValidationError", KEY_DISABLED))
    aws.proxy.on(ITEM_WRITES, faults.error("ValidationException", KEY_DISABLED), table="copy")
    report = aws.tool.run(*COPY, *flags, env=AS_AWS, code=1).json
    assert KEY_DISABLED in report["error"]["message"] and not report.get("copy", {}).get("rejected")
    assert len(aws.proxy.item_writes("copy")) <= 24
    aws.proxy.clear()
    aws.tool.run(*COPY, *flags, env=AS_AWS)
    aws.db.assert_holds("copy", [*ORDERS, STRANGER])


@pytest.mark.parametrize("flags", [(), ("--overwrite",)], ids=["inserts", "puts"])
def test_an_items_fault_is_named_without_its_values(aws, flags):
    fault = faults.error("ValidationException", "Input collection [private, private] contains duplicates.")
    prepare(aws).proxy.on(ITEM_WRITES, fault, table="copy", when=lambda call: order(7) in call.items)
    run = aws.tool.run(*COPY, *flags, env=AS_AWS, code=3)
    assert run.json["copy"]["rejected"] == 1 and "order#00007" in run.out and "private" not in run.text
    assert len(aws.db.items("copy")) == 100


def test_an_item_too_large_for_an_emulator_is_named(dynalite, db, tool):
    dynalite.db.create("orders", [order(1), order(2, padding={"S": "x" * 407000})])
    db.create("copy")  # moto's limit is lower than DynamoDB's
    run = dynalite.tool.run(*COPY, "--target-endpoint-url", tool.env["AWS_ENDPOINT_URL"], code=3)
    assert run.json["copy"]["rejected"] == 1 and "larger than the table allows" in run.out


@pytest.mark.parametrize("op", ["Scan", "BatchGetItem", *sorted({BATCH, "PutItem"})])
def test_a_new_table_is_waited_for(aws, op):
    rule = prepare(aws).proxy.on(op, faults.error("ResourceNotFoundException"), table="copy", times=3)
    if op == "BatchGetItem":
        aws.db.put("copy", edited(1))
    aws.tool.run(*COPY, code=4 if op == "BatchGetItem" else 0)
    assert rule.fired == 3


def test_a_rebuilds_new_table_is_waited_for(aws):
    aws.db.create("orders", 60)
    aws.proxy.on(
        ("Scan", *ITEM_WRITES), faults.error("ResourceNotFoundException"), table="orders_v2", times=4
    )
    aws.tool.run(*OFFLINE)
    aws.db.assert_same("orders", "orders_v2")


def test_a_table_that_stays_missing_fails_the_run(aws):
    prepare(aws).proxy.on(ITEM_WRITES, faults.error("ResourceNotFoundException"), table="copy")
    assert "ResourceNotFoundException" in aws.tool.run(*COPY, code=1).json["error"]["message"]
