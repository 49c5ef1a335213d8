"""A request and its reply, as the proxy's layers see them.

A layer, like a fault, is a function (call, forward) -> Reply, where forward(call) asks the layers behind it.
"""

import copy
import functools
import json
import re
import time
import types
import urllib.parse
import zlib

BATCH_WRITES = ("BatchWriteItem", "BatchExecuteStatement")
TRANSACTIONS = ("TransactWriteItems", "ExecuteTransaction")
ITEM_WRITES = (*BATCH_WRITES, *TRANSACTIONS, "PutItem", "UpdateItem", "DeleteItem", "ExecuteStatement")
OF_TRANSFERS = ("TableArn", "ExportArn", "ImportArn")
READ_PREFIXES = ("Describe", "List", "Get", "BatchGet", "Scan", "Query", "Assume")


def table_name(name_or_arn):
    return name_or_arn.split("/")[1] if "/" in name_or_arn else name_or_arn


class Statement:
    """One PartiQL statement. `item` is what an INSERT of parameters inserts, and otherwise None.

    An UPDATE of parameters has `changes` and `conditions`, in which None is an absent attribute. A condition
    on a part of an attribute is under a tuple of the name and the steps.
    """

    HEAD = re.compile(
        r'''\s*(INSERT|UPDATE|DELETE|SELECT)\b(?:.*?\b(?:INTO|FROM))??\s*"([^"]+)"''', re.I | re.S
    )
    MEMBER = r"\s*'((?:[^']|'')+)'\s*:\s*\?\s*"

    NAME = r' "[^"]+"'
    STEP = r'\."[^"]+"|\[\d+\]'
    UPDATE = rf"( SET{NAME}=\?| REMOVE{NAME})+ WHERE{NAME}=\?( AND{NAME}(({STEP})*=\?| IS MISSING))*"

    def __init__(self, request):
        self.text, self.item, self.changes, self.conditions = request["Statement"], None, {}, {}
        head = self.HEAD.match(self.text)
        assert head, f"the proxy models only statements that quote their table: {self.text}"
        self.verb, self.table = head[1].title(), head[2]
        rest, values = self.text[head.end() :], request.get("Parameters", [])
        if re.fullmatch(rf"\s*VALUE\s*\{{{self.MEMBER}(,{self.MEMBER})*\}}\s*", rest, re.I):
            names = [name.replace("''", "'") for name in re.findall(self.MEMBER, rest)]
            if len(set(names)) == len(names) == len(values):
                self.item = dict(zip(names, values, strict=True))
        elif self.verb == "Update" and re.fullmatch(self.UPDATE, rest):
            unused = list(values)
            for word, root, path, equals in re.findall(rf'(\w+) "([^"]+)"((?:{self.STEP})*)(=?)', rest):
                steps = [s[2:-1] if s[0] == "." else int(s[1:-1]) for s in re.findall(self.STEP, path)]
                name = (root, *steps) if steps else root
                terms = self.changes if word in ("SET", "REMOVE") else self.conditions
                assert name not in terms, f"an attribute is named twice: {self.text}"
                terms[name] = unused.pop(0) if equals else None
            assert not unused, f"parameters are left over: {self.text}"


class Call:
    def __init__(self, method, path, headers, body, witness=False):
        self.method, self.path, self.body, self.witness = method, path, body, witness
        self.headers = {name.lower(): value for name, value in headers.items()}
        self.time = time.monotonic()
        self.reply = None  # until it is answered
        scope = re.search(r"Credential=([^/]*)/\d+/([^/]*)/([^/]*)/", self.headers.get("authorization", ""))
        self.access_key, self.region, self.service = scope.groups() if scope else (None, None, None)
        if "x-amz-target" in self.headers:
            self.op = self.headers["x-amz-target"].rpartition(".")[2]
        else:
            self.op = urllib.parse.parse_qs(body.decode("latin-1")).get("Action", [path.rpartition("/")[2]])[
                0
            ]

    def __repr__(self):
        return f"{self.op}({self.table or ''})"

    @functools.cached_property
    def json(self):
        return json.loads(self.body) if "json" in self.headers.get("content-type", "") else {}

    @functools.cached_property
    def table(self):
        """The name of the table that the call is about, also for a stream's calls, or None."""
        for member in ("TableName", "ResourceArn", "StreamArn", "ShardIterator", "ResourceId", *OF_TRANSFERS):
            if member in self.json:
                return table_name(self.json[member])
        if self.op == "ImportTable":
            return self.json["TableCreationParameters"]["TableName"]
        if self.statements:
            return self.statements[0].table
        return next(map(table_name, self.json.get("RequestItems", ())), None)

    @functools.cached_property
    def statements(self):
        if self.op == "ExecuteStatement":
            return [Statement(self.json)]
        member = {"BatchExecuteStatement": "Statements", "ExecuteTransaction": "TransactStatements"}.get(
            self.op
        )
        return [Statement(each) for each in self.json[member]] if member else []

    @property
    def items(self):
        """The items that the call puts or inserts, whichever way it does so."""
        if self.op == "BatchWriteItem":
            entries = [entry for entries in self.json["RequestItems"].values() for entry in entries]
            return [entry["PutRequest"]["Item"] for entry in entries if "PutRequest" in entry]
        return (
            [self.json["Item"]]
            if self.op == "PutItem"
            else [each.item for each in self.statements if each.item]
        )

    @property
    def updated(self):
        """For each item that the call updates, whichever way it does so, its key and perhaps more."""
        if self.op == "UpdateItem":
            return [self.json["Key"]]
        return [each.conditions for each in self.statements if each.changes]

    @property
    def place(self):
        return self.region, self.table

    @property
    def mutates(self):
        return not self.op.startswith(READ_PREFIXES)

    def but(self, request, op=None):
        """The same caller asking something else."""
        other = copy.copy(self)
        for cached in ("table", "statements"):
            other.__dict__.pop(cached, None)
        other.json, other.body = request, json.dumps(request).encode()
        if op:
            streams = op in ("DescribeStream", "GetShardIterator", "GetRecords")
            target = f"DynamoDB{'Streams' if streams else ''}_20120810.{op}"
            other.op, other.headers = op, {**self.headers, "x-amz-target": target}
        return other


class Reply:
    """`body` is bytes, or an iterator of them for a reply with no stated length."""

    def __init__(self, status, body, headers):
        self.status, self.body = status, body
        self.headers = types.MappingProxyType(headers)  # some replies are constants that all tests share

    @classmethod
    def of(cls, document, status=200):
        body = json.dumps(document).encode()
        headers = {"content-type": "application/x-amz-json-1.0", "x-amz-crc32": str(zlib.crc32(body))}
        return cls(status, body, headers)

    @classmethod
    def error(cls, type_, message, status=400, **members):
        document = {"__type": f"com.amazonaws.dynamodb.v20120810#{type_}", "message": message, **members}
        return cls.of(document, status)

    @property
    def ok(self):
        return self.status == 200

    @property
    def json(self):
        return json.loads(self.body)

    def edited(self, change):
        """A successful reply after change(document), which works in place."""
        if not self.ok:
            return self
        document = self.json
        change(document)
        return Reply.of(document)

    def with_table(self, change):
        """The same for the table's description, under either of its names."""
        return self.edited(lambda document: change(document.get("Table") or document["TableDescription"]))


class Hangup(Exception):
    """Closes the connection without an answer."""
