"""The application in demo.sh: a shop that keeps its orders in DynamoDB, through boto3.

demo_shop.py seed TABLE COUNT      creates the table and fills it
demo_shop.py trade CONF OPENED     places, pays and cancels orders in the table that the file CONF names, and
                                   says so in the file OPENED. When standard input ends, it checks the table
demo_shop.py compare TABLE OTHER   reads both tables, and fails unless they hold the same items
"""

import random
import select
import sys
import time
from collections import Counter
from decimal import Decimal
from pathlib import Path
from typing import Any

import boto3
from botocore.exceptions import ClientError

DYNAMODB = boto3.resource("dynamodb")
CUSTOMERS = 40
PATIENCE_SECONDS = 60
OVER_PROGRESS = "\r\x1b[K" if sys.stdout.isatty() else ""  # erases add-gsi's progress line


def key(number: int) -> dict[str, Any]:
    return {"customer": f"customer-{number % CUSTOMERS}", "order": number}


def new_order(number: int) -> dict[str, Any]:
    return {
        **key(number),
        "status": random.choice(["open", "paid", "sent"]),
        "created": 1_790_000_000 + 60 * number,
        "total": Decimal(random.randrange(100, 50_000)) / 100,
        "lines": [{"product": f"product-{random.randrange(500)}", "quantity": random.randint(1, 5)}],
    }


def seed(name: str, count: str) -> None:
    table = DYNAMODB.create_table(
        TableName=name,
        BillingMode="PAY_PER_REQUEST",
        KeySchema=[
            {"AttributeName": "customer", "KeyType": "HASH"},
            {"AttributeName": "order", "KeyType": "RANGE"},
        ],
        AttributeDefinitions=[
            {"AttributeName": "customer", "AttributeType": "S"},
            {"AttributeName": "order", "AttributeType": "N"},
        ],
    )
    DYNAMODB.meta.client.get_waiter("table_exists").wait(TableName=name, WaiterConfig={"Delay": 1})
    with table.batch_writer() as batch:
        for number in range(int(count)):
            batch.put_item(new_order(number))
    print(f"shop: {name} holds {count} orders")


class Shop:
    """All that an application needs for a cutover: when a write is denied, it looks up its table again."""

    def __init__(self, conf: Path) -> None:
        self.conf = conf
        self.table = conf.read_text().strip()
        self.writes: Counter[str] = Counter()

    def write(self, operation: str, **request: Any) -> None:
        began, table_before = time.monotonic(), self.table
        while True:
            try:
                getattr(DYNAMODB.Table(self.table), operation)(**request)
                break
            except ClientError as error:
                denied = error.response["Error"]["Code"] == "AccessDeniedException"
                if not denied or time.monotonic() - began > PATIENCE_SECONDS:
                    raise
            time.sleep(0.02)
            self.table = self.conf.read_text().strip() or self.table
        self.writes[self.table] += 1
        if self.table != table_before:
            waited = time.monotonic() - began
            news = f"shop: {table_before} refused a write, and {self.table} took it {waited:.1f} s later"
            print(OVER_PROGRESS + news, flush=True)


def trade(conf: str, opened: str) -> None:
    shop = Shop(Path(conf))
    orders = orders_in(shop.table)  # as the acknowledged writes have left them
    next_number = len(orders)
    Path(opened).write_text("open\n")
    closing = False
    while not closing:
        closing = bool(select.select([sys.stdin], [], [], 0.05)[0])  # after one more write
        action = random.choice(["place", "pay", "cancel"]) if orders else "place"
        number = next_number if action == "place" else random.choice(list(orders))
        if action == "place":
            orders[number] = new_order(number)
            shop.write("put_item", Item=orders[number])
            next_number += 1
        elif action == "pay":
            orders[number]["status"] = "paid"
            shop.write("update_item", Key=key(number), AttributeUpdates={"status": {"Value": "paid"}})
        else:
            del orders[number]
            shop.write("delete_item", Key=key(number))
    if orders != orders_in(shop.table):
        sys.exit(f"shop: {shop.table} has lost a write")
    places = " and ".join(f"{count} to {table}" for table, count in shop.writes.items())
    print(f"shop: made {shop.writes.total()} writes, {places}")
    print(f"shop: {shop.table} holds exactly the {len(orders)} orders that they should leave")


def orders_in(name: str) -> dict[int, Any]:
    pages = DYNAMODB.meta.client.get_paginator("scan").paginate(TableName=name, ConsistentRead=True)
    return {item["order"]: item for page in pages for item in page["Items"]}


def compare(name: str, other: str) -> None:
    orders = orders_in(name)
    if orders != orders_in(other):
        sys.exit(f"shop: {name} and {other} differ")
    print(f"shop: {name} and {other} hold the same {len(orders)} orders")


if __name__ == "__main__":
    command, *arguments = sys.argv[1:]
    {"seed": seed, "trade": trade, "compare": compare}[command](*arguments)
