"""BatchExecuteStatement with `INSERT INTO "table" VALUE {'name':?,...}`, or with conditional UPDATEs.

moto 5.1.22 answers an INSERT with an HTML 500, and dynalite with UnknownOperationException.
"""

import json

from .call import Reply
from .capacity import THROTTLED, write_units

MOST_STATEMENTS, MOST_CHARACTERS = 25, 8192
CODES = {
    "ConditionalCheckFailedException": "ConditionalCheckFailed",
    "ValidationException": "ValidationError",
    "ResourceNotFoundException": "ResourceNotFound",
}


def failure(call, code, message):
    return {"TableName": call.table, "Error": {"Code": code, "Message": message}}


def response(call, reply):
    """What a batch says of a statement, from the reply to a request that does the same."""
    if reply.ok:
        return {"TableName": call.table}
    code = CODES[reply.json["__type"].rpartition("#")[2]]
    if code == "ConditionalCheckFailed" and call.items:
        return failure(call, "DuplicateItem", "Duplicate primary key exists in table")
    return failure(call, code, reply.json.get("message") or reply.json.get("Message"))


def as_update_item(statement, key_names):
    """The key's conditions stay, since an UPDATE never creates its item."""
    labels, values = {}, {}

    def spell(name):
        root, *steps = name if isinstance(name, tuple) else (name,)
        path = "".join(f"[{step}]" if isinstance(step, int) else f".{spell(step)}" for step in steps)
        return labels.setdefault(root, f"#{len(labels)}") + path

    def equation(name, value):
        values[f":{len(values)}"] = value
        return f"{spell(name)} = :{len(values) - 1}"

    actions = {
        "SET": [equation(name, value) for name, value in statement.changes.items() if value],
        "REMOVE": [spell(name) for name, value in statement.changes.items() if not value],
    }
    conditions = [
        equation(name, value) if value else f"attribute_not_exists({spell(name)})"
        for name, value in statement.conditions.items()
    ]
    return {
        "TableName": statement.table,
        "Key": {name: statement.conditions[name] for name in key_names},
        "UpdateExpression": " ".join(f"{verb} {', '.join(each)}" for verb, each in actions.items() if each),
        "ConditionExpression": " AND ".join(conditions),
        "ExpressionAttributeNames": {label: name for name, label in labels.items()},
        "ExpressionAttributeValues": values,
    }


def request_fault(statements, keys):
    """Why DynamoDB would refuse the whole request, or None."""
    if not 1 <= len(statements) <= MOST_STATEMENTS:
        return f"Value at 'statements' must have length less than or equal to {MOST_STATEMENTS}, and not 0"
    if any(len(statement.text) > MOST_CHARACTERS for statement in statements):
        return (
            f"Value at 'statements.member.statement' must have length less than or equal to {MOST_CHARACTERS}"
        )
    if len({json.dumps(key) for key in keys}) < len(keys):
        return "Provided list of item keys contains duplicates"
    return None


class Statements:
    """Makes puts and updates of a batch's statements, for the models behind it to check and record."""

    def __init__(self, capacity, tables=None):
        self.capacity, self.tables = capacity, tables

    def describe(self, call, forward):
        if self.tables:
            return self.tables.descriptions.get(call.place)
        return forward(call.but({"TableName": call.table}, "DescribeTable")).json.get("Table")

    def __call__(self, call, forward):
        modelled = all(each.verb == "Insert" or each.changes for each in call.statements)
        if call.op != "BatchExecuteStatement" or not modelled:
            return forward(call)
        assert len({each.table for each in call.statements}) <= 1, "the proxy models one table a batch"
        table = self.describe(call, forward)
        names = [element["AttributeName"] for element in table["KeySchema"]] if table else []
        keyed = [
            each for each in call.statements if names and set(names) <= set(each.item or each.conditions)
        ]
        keys = [{name: (each.item or each.conditions)[name] for name in names} for each in keyed]
        if fault := request_fault(call.statements, keys):
            return Reply.error("ValidationException", fault)
        if not table:
            missing = failure(call, "ResourceNotFound", "Requested resource not found")
            return Reply.of({"Responses": [missing] * len(call.statements)})

        malformed = failure(call, "ValidationError", "Statement wasn't well formed, can't be processed")
        keyless = failure(call, "ValidationError", "Key attribute should be present in the item")
        responses = {each: keyless if each.item else malformed for each in call.statements}
        taken, left, units = self.admit(call, keyed)
        responses.update(dict.fromkeys(left, failure(call, "ProvisionedThroughputExceeded", THROTTLED)))
        if call.items:
            outcomes = self.insert(call, forward, [each.item for each in taken], names)
        else:
            updates = [call.but(as_update_item(each, names), "UpdateItem") for each in taken]
            outcomes = [response(call, forward(update)) for update in updates]
        responses.update(zip(taken, outcomes, strict=True))
        document = {"Responses": list(responses.values())}
        if not call.witness:
            self.capacity.charge(call, document, units, sum("Error" not in each for each in outcomes))
        return Reply.of(document)

    def admit(self, call, statements):
        """Those that the table has room for, the rest, and the units. A duplicate costs as much as a put."""
        if call.witness:
            return statements, [], 0
        if not self.capacity.has_room(call.table, "Write"):
            return [], statements, 0
        return self.capacity.divide(call, statements, "Write", lambda each: write_units(each.item or {}))

    @staticmethod
    def insert(call, forward, items, key_names):
        """Returns each item's response. Most batches are all new and valid, and take moto two calls."""

        def ask(op, **request):
            return forward(call.but(request, op))

        def put(item):
            return response(call, ask("PutItem", TableName=call.table, Item=item, **condition))

        condition = {"Expected": {key_names[0]: {"Exists": False}}}
        keys = [{name: item[name] for name in key_names} for item in items]
        found = ask("BatchGetItem", RequestItems={call.table: {"Keys": keys}})
        if items and found.ok and not found.json["Responses"].get(call.table):
            puts = [{"PutRequest": {"Item": item}} for item in items]
            if ask("BatchWriteItem", RequestItems={call.table: puts}).ok:
                return [{"TableName": call.table}] * len(items)
            condition = {}  # moto may have written part of the batch that it refused
        return [put(item) for item in items]
