"""Copies "source" to "target" with boto3's low-level client, unchecked parameters and a thread per segment.

python copy_boto3.py SEGMENTS
"""

import random
import sys
import time
from concurrent.futures import ThreadPoolExecutor

import boto3
from botocore.config import Config

SEGMENTS = int(sys.argv[1])
client = boto3.client("dynamodb", config=Config(parameter_validation=False, max_pool_connections=SEGMENTS))


def write(items):
    left = {"target": [{"PutRequest": {"Item": item}} for item in items]}
    while left := client.batch_write_item(RequestItems=left)["UnprocessedItems"]:
        time.sleep(random.uniform(0, 0.1))


def copy_segment(segment):
    scan = client.get_paginator("scan")
    for page in scan.paginate(
        TableName="source", ConsistentRead=True, Segment=segment, TotalSegments=SEGMENTS
    ):
        for start in range(0, len(page["Items"]), 25):
            write(page["Items"][start : start + 25])


with ThreadPoolExecutor(SEGMENTS) as pool:
    list(pool.map(copy_segment, range(SEGMENTS)))
