"""A table's resource policy: its three calls, their delays, and Deny statements on writes of items.

moto stores a policy without most of the rules, and no emulator enforces one.
"""

import dataclasses
import json
import math
import re

from .call import Reply, table_name
from .policy_language import denies, parse
from .statements import failure

TABLE_ARN = re.compile(r"arn:[\w-]+:dynamodb:[\w-]+:\d{12}:table/[\w.-]+")
PENDING_SHARE = 2 / 15  # the first part of the cooldown, which has an error of its own
NO_POLICY = Reply.error(
    "PolicyNotFoundException", "Resource-based policy not found for the provided ResourceArn"
)


@dataclasses.dataclass
class Version:
    document: dict | None = None
    revision: str = "NO_POLICY"
    time: float = -math.inf  # a table's first version holds from its first request


def writes_of(call):
    """The IAM action and the table of each write that the call makes."""
    if call.op in ("PutItem", "UpdateItem", "DeleteItem"):
        return [(call.op, call.table)]
    if call.op == "BatchWriteItem":
        return [(call.op, table_name(table)) for table in call.json["RequestItems"]]
    if call.op == "TransactWriteItems":
        parts = [part for entry in call.json["TransactItems"] for part in entry.items()]
        return [
            (f"{kind}Item", table_name(part["TableName"])) for kind, part in parts if kind != "ConditionCheck"
        ]
    return [(f"PartiQL{each.verb}", each.table) for each in call.statements if each.verb != "Select"]


class Policies:
    """The delays are by proxy.clock and start at 0. On AWS they are about 2, 15 and up to 300 seconds."""

    def __init__(self, clock, tables):
        self.get_lag_seconds = 0  # GetResourcePolicy gives the version before
        self.cooldown_seconds = 0  # another change is refused
        self.enforcement_lag_seconds = 0  # writes are judged by the version before
        self.enforced = False
        self.denies_each_statement = False  # a batch of statements then gets HTTP 200; AWS may do either
        self.principals = {}  # ARNs by access key; any other key is the IAM user of that name
        self.denied = []  # the calls, the witness's too
        self.clock, self.tables = clock, tables
        self.versions = {}
        self.last_revision = 0

    def enforce(self, lag=0, get_lag=0, cooldown=0):
        """From now on a Deny stops writes, also the witness's, which stand for the application's."""
        self.enforced = True
        self.enforcement_lag_seconds, self.get_lag_seconds, self.cooldown_seconds = lag, get_lag, cooldown

    def version(self, place, lag=0):
        """The newest version that is at least `lag` seconds old."""
        first, *later = self.versions.get(place, [Version()])
        return [first, *(each for each in later if not lag or each.time + lag <= self.clock.now())][-1]

    def begin(self, place, document, revision):
        self.versions[place] = [Version(document, revision)]

    def new_revision(self, document):
        self.last_revision = max(self.last_revision + 1, int(self.clock.now() * 1000))
        return str(self.last_revision) if document else "NO_POLICY"

    def __call__(self, call, forward):
        serve = {
            "GetResourcePolicy": self.get,
            "PutResourcePolicy": self.put,
            "DeleteResourcePolicy": self.delete,
        }
        if call.op in serve and "/stream/" not in call.json["ResourceArn"]:
            if not TABLE_ARN.fullmatch(call.json["ResourceArn"]):
                return Reply.error("ValidationException", "Invalid resource arn provided")
            if call.json["ResourceArn"] != self.tables.descriptions.get(call.place, {}).get("TableArn"):
                return Reply.error("ResourceNotFoundException", "Requested resource not found")
            return serve[call.op](call)
        if call.op == "CreateTable":
            return self.create_table(call, forward)
        return (self.enforced and self.refuse_write(call)) or forward(call)

    def denial(self, call, document, action, table):
        """AWS's message if the document denies the caller this action, or None."""
        if not document or not (description := self.tables.descriptions.get((call.region, table))):
            return None
        arn = description["TableArn"]
        caller = self.principals.get(
            call.access_key, f"arn:aws:iam::{arn.split(':')[4]}:user/{call.access_key}"
        )
        context = {
            "aws:currenttime": self.clock.now(),
            "aws:principalarn": caller,
            "aws:useragent": call.headers.get("user-agent"),
        }
        if not denies(document, action, arn, context):
            return None
        return (
            f"User: {caller} is not authorized to perform: dynamodb:{action} on resource: {arn} "
            "with an explicit deny in a resource-based policy"
        )

    def refuse_write(self, call):
        for action, table in writes_of(call):
            document = self.version((call.region, table), self.enforcement_lag_seconds).document
            if message := self.denial(call, document, action, table):
                self.denied.append(call)
                if call.op == "BatchExecuteStatement" and self.denies_each_statement:
                    return Reply.of(
                        {"Responses": [failure(call, "AccessDenied", message)] * len(call.statements)}
                    )
                return Reply.error("AccessDeniedException", message)
        return None

    def create_table(self, call, forward):
        request, document = dict(call.json), None
        if "ResourcePolicy" in request:
            try:
                document = parse(request.pop("ResourcePolicy"))
            except ValueError as fault:
                return Reply.error("ValidationException", f"Invalid policy document: {fault}")
        reply = forward(call.but(request))
        if reply.ok:
            self.begin(call.place, document, self.new_revision(document))
        return reply

    def get(self, call):
        version = self.version(call.place, self.get_lag_seconds)
        if not version.document:
            return NO_POLICY
        return Reply.of(
            {"Policy": json.dumps(version.document, separators=(",", ":")), "RevisionId": version.revision}
        )

    def put(self, call):
        try:
            document = parse(call.json["Policy"])
        except ValueError as fault:
            return Reply.error("ValidationException", f"Invalid policy document: {fault}")
        if self.denial(call, document, call.op, call.table) and not call.json.get(
            "ConfirmRemoveSelfResourceAccess"
        ):
            message = "The new resource policy will not allow you to update the resource policy in the future"
            return Reply.error("AccessDeniedException", message)
        return self.change(call, document) or Reply.of({"RevisionId": self.version(call.place).revision})

    def delete(self, call):
        old = self.version(call.place)
        if not old.document and "ExpectedRevisionId" in call.json:
            return NO_POLICY
        return self.change(call, None) or Reply.of({"RevisionId": old.revision} if old.document else {})

    def change(self, call, document):
        """Returns the refusal, if there is one."""
        old, now = self.version(call.place), self.clock.now()
        if call.json.get("ExpectedRevisionId", old.revision) != old.revision:
            return NO_POLICY
        if document == old.document:
            return None
        if 0 <= now - old.time < PENDING_SHARE * self.cooldown_seconds:
            message = f"Table {call.table} is pending previous resource-based policy update"
            return Reply.error("ResourceInUseException", message)
        if 0 <= now - old.time < self.cooldown_seconds:
            within = f"{self.cooldown_seconds * 1000:.0f} milliseconds"
            message = f"Resource-based policy for table {call.table} modified within the previous {within}"
            return Reply.error("ThrottlingException", message)
        self.versions[call.place].append(Version(document, self.new_revision(document), now))
        return None
