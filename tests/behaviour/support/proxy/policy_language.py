"""Policy documents: what DynamoDB accepts, how it spells them, and which requests a Deny matches."""

import datetime
import json
import operator
import re

MOST_BYTES = 20480
MEMBER_ORDER = ("Version", "Id", "Statement", "Sid", "Effect", "Principal", "Action", "Resource", "Condition")
# These are names of operations, and IAM authorises them as their parts.
NOT_ACTIONS = re.compile(r"dynamodb:(Transact|(Batch)?Execute)\w+", re.IGNORECASE)


def listed(value):
    return value if isinstance(value, list) else [value]


def like(text, pattern):
    wildcards = {"*": ".*", "?": "."}
    return bool(re.fullmatch("".join(wildcards.get(each, re.escape(each)) for each in pattern), text, re.S))


def epoch_seconds(date):
    if str(date).isdigit():
        return int(date)
    moment = datetime.datetime.fromisoformat(date.replace("Z", "+00:00"))
    return moment.replace(tzinfo=moment.tzinfo or datetime.timezone.utc).timestamp()


def by_date(compare):
    return lambda now, date: compare(now, epoch_seconds(date))


# Each has a twin with "Not" in its name, where IAM has one.
OPERATORS = {
    "StringEquals": operator.eq,
    "StringLike": like,
    "ArnEquals": like,
    "ArnLike": like,
    "Bool": lambda value, wanted: value == str(wanted).lower(),
    "DateEquals": by_date(operator.eq),
    "DateLessThan": by_date(operator.lt),
    "DateLessThanEquals": by_date(operator.le),
    "DateGreaterThan": by_date(operator.gt),
    "DateGreaterThanEquals": by_date(operator.ge),
}


def holds(name, value, wanted):
    """`value` is None for a key that the request lacks, which satisfies every negated operator."""
    if name == "Null":
        return str(value is None).lower() in [str(each).lower() for each in wanted]
    plain = name.removesuffix("IfExists").replace("Not", "")
    assert plain in OPERATORS, f"the proxy does not model the condition operator {name}"
    if value is None:
        return "Not" in name or name.endswith("IfExists")
    return any(OPERATORS[plain](value, each) for each in wanted) != ("Not" in name)


def principals(statement):
    principal = statement["Principal"]
    return ["*"] if principal == "*" else listed(principal.get("AWS", []))


def denies(document, action, resource, context):
    """`context` holds the request's condition keys, in lower case."""
    caller = context["aws:principalarn"]
    names = {"*", caller, f"arn:aws:iam::{caller.split(':')[4]}:root"}
    return any(
        statement["Effect"] == "Deny"
        and any(like(f"dynamodb:{action}".lower(), each.lower()) for each in listed(statement["Action"]))
        and any(like(resource, each) for each in listed(statement["Resource"]))
        and names.intersection(principals(statement))
        and all(
            holds(name, context.get(key.lower()), listed(wanted))
            for name, tests in statement.get("Condition", {}).items()
            for key, wanted in tests.items()
        )
        for statement in document["Statement"]
    )


def respell(value, member=None):
    if isinstance(value, dict):
        names = [name for name in MEMBER_ORDER if name in value] + sorted(set(value) - set(MEMBER_ORDER))
        return {name: respell(value[name], name) for name in names}
    if isinstance(value, list):
        values = [respell(each, member) for each in value]
        return values[0] if len(values) == 1 and member != "Statement" else values
    return f"arn:aws:iam::{value}:root" if member == "AWS" and value.isdigit() else value


def parse(text):
    """The document as GetResourcePolicy would give it. Raises ValueError for one that DynamoDB refuses."""
    if len(text.encode()) > MOST_BYTES:
        raise ValueError(f"Maximum policy size of {MOST_BYTES} bytes exceeded")
    document = json.loads(text)
    if not isinstance(document, dict) or not document.get("Statement"):
        raise ValueError("Could not parse the policy: Statement is empty")
    document = respell({**document, "Statement": listed(document["Statement"])})
    sids = [statement["Sid"] for statement in document["Statement"] if statement.get("Sid")]
    if len(set(sids)) < len(sids):
        raise ValueError("The Statement Ids in the policy are not unique")
    for statement in document["Statement"]:
        assert not any(name.startswith("Not") for name in statement), f"the proxy does not model {statement}"
        if missing := {"Effect", "Principal", "Action", "Resource"} - set(statement):
            raise ValueError(f"Missing required field {min(missing)}")
        if invalid := list(filter(NOT_ACTIONS.fullmatch, listed(statement["Action"]))):
            raise ValueError(f"The following action names are invalid: {invalid}")
        if statement["Effect"] == "Allow" and "*" in principals(statement) and "Condition" not in statement:
            raise ValueError("Resource-based policy grants public access")
    return document
