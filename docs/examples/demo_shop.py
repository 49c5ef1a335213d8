"""The application in demo.sh: a shop that keeps its orders in DynamoDB, through boto3.

demo_shop.py seed TABLE COUNT      creates the table and fills it
demo_shop.py trade TABLE COUNT     places, pays and cancels orders until standard input ends
demo_shop.py compare TABLE OTHER   reads both tables, and fails unless they hold the same items
"""

import random
import select
import sys
from decimal import Decimal
from typing import Any

import boto3

DYNAMODB = boto3.resource("dynamodb")
CUSTOMERS = 40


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


def trade(name: str, count: str) -> None:
    table = DYNAMODB.Table(name)
    live, next_number, writes = list(range(int(count))), int(count), 0
    while not select.select([sys.stdin], [], [], 0.05)[0]:
        action = random.choice(["place", "pay", "cancel"]) if live else "place"
        if action == "place":
            table.put_item(Item=new_order(next_number))
            live.append(next_number)
            next_number += 1
        elif action == "pay":
            table.update_item(Key=key(random.choice(live)), AttributeUpdates={"status": {"Value": "paid"}})
        else:
            table.delete_item(Key=key(live.pop(random.randrange(len(live)))))
        writes += 1
    print(f"shop: stopped after {writes} writes to {name}")


def orders_in(name: str) -> dict[int, Any]:
    pages = DYNAMODB.meta.client.get_paginator("scan").paginate(TableName=name, ConsistentRead=True)
    return {item["order"]: item for page in pages for item in page["Items"]}


def compare(name: str, other: str) -> None:
    orders = orders_in(name)
    if orders != orders_in(other):
        sys.exit(f"shop: {name} and {other} differ")
    print(f"shop: {name} and {other} hold the same {len(orders)} orders")


if __name__ == "__main__":
    command, table_name, argument = sys.argv[1:]
    {"seed": seed, "trade": trade, "compare": compare}[command](table_name, argument)
