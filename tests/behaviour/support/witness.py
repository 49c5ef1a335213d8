"""boto3 as the independent witness of what is in the tables. Items are in boto3's low-level form."""

import contextlib
import decimal
import json
import threading
from types import SimpleNamespace

import boto3
import botocore.config
import botocore.exceptions

from .waiting import wait_until

SESSION = boto3.Session("witness", "witness-secret")
SESSION_LOCK = threading.Lock()
CONFIG = botocore.config.Config(retries={"total_max_attempts": 1}, read_timeout=120, proxies={})
EXACT = decimal.Context(prec=200)


def key(number):
    return {"pk": {"S": f"order#{number:05}"}, "sk": {"N": str(number)}}


def order(number, **attributes):
    """A plain item. Orders share 7 customers and 3 statuses; `created` is unique. None leaves one out."""
    item = {
        **key(number),
        "customer": {"S": f"customer#{number % 7}"},
        "status": {"S": ("OPEN", "PAID", "SENT")[number % 3]},
        "created": {"N": str(1_700_000_000 + number)},
        **attributes,
    }
    return {name: value for name, value in item.items() if value is not None}


def index(name, keys, projection="ALL"):
    """An index for Witness.create, such as index("by-customer", "customer:S,created:N")."""
    return {"IndexName": name, "KeySchema": keys, "Projection": {"ProjectionType": projection}}


def canonical(value):
    """A hashable form of an attribute value that ignores only order in maps and sets, and number spelling."""
    ((kind, content),) = value.items()
    if kind == "N":
        return kind, decimal.Decimal(content).normalize(EXACT)
    if kind == "M":
        return kind, frozenset((name, canonical(member)) for name, member in content.items())
    if kind == "L":
        return kind, tuple(map(canonical, content))
    if kind in ("SS", "NS", "BS"):
        return kind, frozenset(canonical({kind[0]: member}) for member in content)
    return kind, content


def assert_same_items(actual, expected):
    got, wanted = ({canonical({"M": item}): item for item in items} for items in (actual, expected))
    if got.keys() != wanted.keys():
        lacking = [wanted[form] for form in wanted.keys() - got.keys()]
        surplus = [got[form] for form in got.keys() - wanted.keys()]
        raise AssertionError(
            f"{len(lacking)} lacking: {lacking!r:.1500}\n{len(surplus)} not expected: {surplus!r:.1500}"
        )


@contextlib.contextmanager
def unless_denied():
    """Ends the block quietly if a policy denies a call in it, and then sets `denied`."""
    outcome = SimpleNamespace(denied=False)
    try:
        yield outcome
    except botocore.exceptions.ClientError as error:
        if error.response["Error"]["Code"] != "AccessDeniedException":
            raise
        outcome.denied = True


class Witness:
    def __init__(self, url, region="us-east-1"):
        self.url, self.region = url, region
        self.client = self.service("dynamodb")

    def service(self, name):
        """A boto3 client for another service of the same account, such as "cloudwatch"."""
        with SESSION_LOCK:
            return SESSION.client(name, self.region, endpoint_url=self.url, config=CONFIG)

    def in_region(self, region):
        return Witness(self.url, region)

    def create(self, name, items=0, keys="pk:S,sk:N", gsis=(), lsis=(), capacity=None, stream=None, **more):
        """`items` is a list, or a number of orders; `capacity` is (read, write); `stream` is a view type.

        Other keywords are members of the CreateTable request.
        """
        types = {}

        def key_schema(text):
            schema = []
            for kind, group in zip(("HASH", "RANGE"), text.split(","), strict=False):
                for attribute, type_ in (part.rsplit(":", 1) for part in group.split("+")):
                    types[attribute] = type_
                    schema.append({"AttributeName": attribute, "KeyType": kind})
            return schema

        request = {"TableName": name, "KeySchema": key_schema(keys)}
        units = {}
        if capacity:
            units["ProvisionedThroughput"] = {
                "ReadCapacityUnits": capacity[0],
                "WriteCapacityUnits": capacity[1],
            }
        request.update(units or {"BillingMode": "PAY_PER_REQUEST"})
        if gsis:
            request["GlobalSecondaryIndexes"] = [
                {**units, **each, "KeySchema": key_schema(each["KeySchema"])} for each in gsis
            ]
        if lsis:
            request["LocalSecondaryIndexes"] = [
                {**each, "KeySchema": key_schema(each["KeySchema"])} for each in lsis
            ]
        if stream:
            request["StreamSpecification"] = {"StreamEnabled": True, "StreamViewType": stream}
        request["AttributeDefinitions"] = [{"AttributeName": n, "AttributeType": t} for n, t in types.items()]
        self.client.create_table(**{**request, **more})
        wait_until(lambda: self.describe(name)["TableStatus"] == "ACTIVE", f"{name} to be active")
        self.put(name, *(map(order, range(items)) if isinstance(items, int) else items))

    def back_up(self, name):
        """Turns point-in-time recovery on."""
        self.client.update_continuous_backups(
            TableName=name, PointInTimeRecoverySpecification={"PointInTimeRecoveryEnabled": True}
        )

    def enable_ttl(self, name, attribute="expires"):
        self.client.update_time_to_live(
            TableName=name, TimeToLiveSpecification={"Enabled": True, "AttributeName": attribute}
        )

    def drop(self, name):
        self.client.delete_table(TableName=name)
        wait_until(lambda: name not in self.tables(), f"{name} to go")

    def tables(self):
        return sorted(self.client.list_tables()["TableNames"])

    def describe(self, name):
        return self.client.describe_table(TableName=name)["Table"]

    def indexes(self, name):
        """Global and local indexes, by name."""
        table = self.describe(name)
        both = table.get("GlobalSecondaryIndexes", []) + table.get("LocalSecondaryIndexes", [])
        return {each["IndexName"]: each for each in both}

    def stream(self, name):
        """The view type of the table's stream, or None while it is off."""
        specification = self.describe(name).get("StreamSpecification", {})
        return specification["StreamViewType"] if specification.get("StreamEnabled") else None

    def policy(self, name):
        """The statements of the table's resource policy; none if it has no policy."""
        try:
            found = self.client.get_resource_policy(ResourceArn=self.describe(name)["TableArn"])
        except self.client.exceptions.PolicyNotFoundException:
            return []
        return json.loads(found["Policy"])["Statement"]

    def set_policy(self, name, *statements):
        """Statements are about the table unless they say otherwise. With none, the policy is deleted."""
        arn = self.describe(name)["TableArn"]
        if not statements:
            self.client.delete_resource_policy(ResourceArn=arn)
            return
        document = {"Version": "2012-10-17", "Statement": [{"Resource": arn, **each} for each in statements]}
        self.client.put_resource_policy(ResourceArn=arn, Policy=json.dumps(document))

    def takes_writes(self, name):
        """Asks by deleting a key that no item has."""
        table = self.describe(name)
        types = {each["AttributeName"]: each["AttributeType"] for each in table["AttributeDefinitions"]}
        names = [each["AttributeName"] for each in table["KeySchema"]]
        with unless_denied() as outcome:
            self.delete(name, {each: {types[each]: "-1234567"} for each in names})
        return not outcome.denied

    def put(self, name, *items):
        for start in range(0, len(items), 25):
            batch = [{"PutRequest": {"Item": item}} for item in items[start : start + 25]]
            assert not self.client.batch_write_item(RequestItems={name: batch})["UnprocessedItems"]

    def get(self, name, key):
        return self.client.get_item(TableName=name, Key=key, ConsistentRead=True).get("Item")

    def delete(self, name, key):
        self.client.delete_item(TableName=name, Key=key)

    def items(self, name):
        pages = self.client.get_paginator("scan").paginate(TableName=name, ConsistentRead=True)
        return [item for page in pages for item in page["Items"]]

    def records(self, name):
        """A state table's items, less the notices that lie beside them."""
        return [item for item in self.items(name) if "notice" not in item]

    def assert_holds(self, name, items):
        assert_same_items(self.items(name), items)

    def assert_same(self, source, target):
        self.assert_holds(target, self.items(source))
