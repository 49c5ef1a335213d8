"""DynamoDB Streams as AWS serves them, fed by moto's records.

moto keeps one endless shard, and cannot read a stream that was turned off or turn it on again. So moto's own
stream stays on from first use, with both images, and its records are dealt out to the streams modelled here.
"""

import base64
import itertools
import random

from .call import ITEM_WRITES, Reply
from .shards import Stream, sequence_of
from .tables import DESCRIBING

EVERYTHING = {"StreamEnabled": True, "StreamViewType": "NEW_AND_OLD_IMAGES"}
BY_TTL = {"Type": "Service", "PrincipalId": "dynamodb.amazonaws.com"}
NOT_FOUND = Reply.error("ResourceNotFoundException", "Requested resource not found")
TRIMMED = Reply.error("TrimmedDataAccessException", "The requested data is beyond the trim horizon")
EXPIRED = Reply.error("ExpiredIteratorException", "Iterator expired")


def mend_binary(values, nested=False):
    """moto's stream encodes binary sets twice, and binary values too unless they are in a list or a map."""
    for value in values:
        if "B" in value and not nested:
            value["B"] = base64.b64decode(value["B"]).decode()
        if "BS" in value:
            value["BS"] = [base64.b64decode(member).decode() for member in value["BS"]]
        mend_binary([*value.get("L", ()), *value.get("M", {}).values()], nested=True)


class Feed:
    """Reads moto's stream of one table."""

    def __init__(self, call, forward, arn):
        self.ask = lambda op, **request: forward(call.but(request, op)).json
        shard = self.ask("DescribeStream", StreamArn=arn)["StreamDescription"]["Shards"][0]["ShardId"]
        found = self.ask("GetShardIterator", StreamArn=arn, ShardId=shard, ShardIteratorType="TRIM_HORIZON")
        self.iterator = found["ShardIterator"]
        self.written = False
        self.clock_offset = 0  # as it was when the records that are waiting were written

    def take(self):
        """New records, without moto's oddities: a write that changes nothing, and an upsert's empty item."""
        records = []
        while self.written:
            page = self.ask("GetRecords", ShardIterator=self.iterator, Limit=1000)
            self.iterator, self.written = page["NextShardIterator"], len(page["Records"]) == 1000
            records += page["Records"]
        for record, following in itertools.pairwise([*records, None]):
            change = record["dynamodb"]
            inserts = following and record["eventName"] == following["eventName"] == "INSERT"
            if change["OldImage"] == change["NewImage"] or (
                inserts and change["Keys"] == following["dynamodb"]["Keys"]
            ):
                continue
            change["ApproximateCreationDateTime"] = int(
                change["ApproximateCreationDateTime"] + self.clock_offset
            )
            for part in ("Keys", "NewImage", "OldImage"):
                mend_binary(change[part].values())
            yield record


class Streams:
    def __init__(self, clock, lock):
        self.shards_per_page = 100
        self.records_per_page = 1000
        self.records_per_shard = None  # a shard splits when it has this many
        self.empty_pages = 0.0  # the chance that GetRecords gives nothing although there is more
        self.expired_iterators = 0.0  # the chance that it finds its iterator expired
        self.random = random.Random(0)
        self.clock, self.lock = clock, lock
        self.feeds, self.latest, self.by_arn = {}, {}, {}
        self.generation = 0
        self.identity = None

    def turbulent(self, seed):
        """Turns on everything that makes a stream hard to read."""
        self.shards_per_page, self.records_per_page, self.records_per_shard = 3, 7, 15
        self.empty_pages, self.expired_iterators, self.random = 0.2, 0.05, random.Random(seed)

    def split(self, table, region="us-east-1"):
        """Closes every open shard."""
        with self.lock:
            stream = self.fill((region, table))
            for shard in stream.open_shards:
                stream.split(shard)

    def trim(self, table, region="us-east-1"):
        """Drops every record so far, and every closed shard, as a day's wait would."""
        with self.lock:
            self.fill((region, table)).trim()

    def expire_iterators(self):
        self.generation += 1

    def as_ttl(self, table, delete, region="us-east-1"):
        """Calls delete(), and marks the records of that as the work of TTL. Nothing else may be writing."""
        with self.lock:
            self.fill((region, table))
            self.identity = BY_TTL
        delete()
        with self.lock:
            self.fill((region, table))
            self.identity = None

    def history(self, place):
        """Every stream that the table has had, the latest last."""
        with self.lock:
            if place not in self.feeds:
                return []
            table_arn = self.fill(place).arn.rpartition("/")[0]
            return [stream for arn, stream in self.by_arn.items() if arn.startswith(f"{table_arn}/")]

    def replace_history(self, place, streams):
        """Puts these in place of the table's stream, which must have been turned on."""
        with self.lock:
            del self.by_arn[self.latest[place].arn]
            self.by_arn.update((stream.arn, stream) for stream in streams)
            self.latest[place] = streams[-1]

    def fill(self, place):
        stream = self.latest[place]
        for record in self.feeds[place].take():
            if self.identity:
                record["userIdentity"] = self.identity
            if stream.open_shards and len((shard := stream.append(record)).records) == self.records_per_shard:
                stream.split(shard)
        return stream

    def __call__(self, call, forward):
        serve = {
            "ListStreams": self.list_streams,
            "DescribeStream": self.describe_stream,
            "GetShardIterator": self.get_shard_iterator,
            "GetRecords": self.get_records,
        }.get(call.op)
        if serve:
            if call.place in self.feeds:
                self.fill(call.place)
            return serve(call.json)
        if call.op in ITEM_WRITES:
            for place, feed in self.feeds.items():
                if feed.clock_offset != self.clock.offset:
                    self.fill(place)
                    feed.clock_offset = self.clock.offset
                feed.written |= call.table is None or place == call.place
        if call.op not in DESCRIBING:
            return forward(call)
        if call.op == "DeleteTable" and call.place in self.feeds:
            self.fill(call.place)
        reply = self.toggle(call, forward) if "StreamSpecification" in call.json else forward(call)
        return reply.with_table(lambda table: self.show(call, table))

    def toggle(self, call, forward):
        request = dict(call.json)
        wanted = request.pop("StreamSpecification")
        fed = call.op == "UpdateTable" and call.place in self.feeds
        enabled = fed and bool(self.fill(call.place).open_shards)
        if wanted["StreamEnabled"] != ("StreamViewType" in wanted):
            return Reply.error(
                "ValidationException", "StreamViewType goes with an enabled stream, and only then"
            )
        if call.op == "UpdateTable" and wanted["StreamEnabled"] == enabled:
            state = "already has an enabled stream" if enabled else "has no enabled stream"
            return Reply.error("ValidationException", f"Table {state}: TableName: {call.table}")
        if wanted["StreamEnabled"] and not fed:
            request["StreamSpecification"] = EVERYTHING
        reply = forward(call.but(request))
        if reply.ok and wanted["StreamEnabled"]:
            table = reply.json["TableDescription"]
            if not fed:
                self.feeds[call.place] = Feed(call, forward, table["LatestStreamArn"])
            stream = Stream(table, wanted["StreamViewType"], self.clock.now())
            self.latest[call.place] = self.by_arn[stream.arn] = stream
        elif reply.ok and enabled:
            self.latest[call.place].disable()
        return reply

    def show(self, call, table):
        table.pop("StreamSpecification", None)
        if stream := self.latest.get(call.place):
            table.update(LatestStreamArn=stream.arn, LatestStreamLabel=stream.label)
            if stream.open_shards:
                table["StreamSpecification"] = {"StreamEnabled": True, "StreamViewType": stream.view}
            if call.op == "DeleteTable":
                stream.disable()
                del self.latest[call.place], self.feeds[call.place]

    def list_streams(self, request):
        streams = [each for each in self.by_arn.values() if request.get("TableName") in (None, each.table)]
        return Reply.of(
            {"Streams": [{"StreamArn": s.arn, "StreamLabel": s.label, "TableName": s.table} for s in streams]}
        )

    def describe_stream(self, request):
        if not (stream := self.by_arn.get(request["StreamArn"])):
            return NOT_FOUND
        shards = [
            each for each in stream.shards.values() if each.id > request.get("ExclusiveStartShardId", "")
        ]
        if "ShardFilter" in request:
            shards = [each for each in shards if each.parent == request["ShardFilter"]["ShardId"]]
        page = shards[: min(self.shards_per_page, request.get("Limit", 100))]
        description = {
            "StreamArn": stream.arn,
            "StreamLabel": stream.label,
            "StreamStatus": "ENABLED" if stream.open_shards else "DISABLED",
            "StreamViewType": stream.view,
            "CreationRequestDateTime": stream.created,
            "TableName": stream.table,
            "KeySchema": stream.key_schema,
            "Shards": [shard.describe() for shard in page],
        }
        if len(page) < len(shards):
            description["LastEvaluatedShardId"] = page[-1].id
        return Reply.of({"StreamDescription": description})

    def iterator(self, stream, shard, start):
        return f"{stream.arn}|{shard.id}|{start}|{self.generation}"

    def get_shard_iterator(self, request):
        stream = self.by_arn.get(request["StreamArn"])
        if not stream or not (shard := stream.shards.get(request["ShardId"])):
            return NOT_FOUND
        kind = request["ShardIteratorType"]
        if kind in ("TRIM_HORIZON", "LATEST"):
            start = (stream.sequence if kind == "LATEST" else shard.trimmed_through) + 1
        elif shard.first <= int(request["SequenceNumber"]) <= (shard.last or stream.sequence):
            start = int(request["SequenceNumber"]) + (kind == "AFTER_SEQUENCE_NUMBER")
        else:
            return Reply.error("ValidationException", "Invalid SequenceNumber for the shard")
        if start <= shard.trimmed_through:
            return TRIMMED
        return Reply.of({"ShardIterator": self.iterator(stream, shard, start)})

    def get_records(self, request):
        arn, shard_id, start, generation = request["ShardIterator"].split("|")
        stream, start = self.by_arn[arn], int(start)
        if request.get("Limit", 1000) > 1000:
            return Reply.error("LimitExceededException", "Limit must be at most 1000")
        if int(generation) != self.generation or self.random.random() < self.expired_iterators:
            return EXPIRED
        if not (shard := stream.shards.get(shard_id)) or start <= shard.trimmed_through:
            return TRIMMED
        waiting = [record for record in shard.records if sequence_of(record) >= start]
        size = (
            0
            if self.random.random() < self.empty_pages
            else min(self.records_per_page, request.get("Limit", 1000))
        )
        page = {"Records": waiting[:size]}
        if page["Records"]:
            start = sequence_of(page["Records"][-1]) + 1
        if not shard.last or len(waiting) > size:
            page["NextShardIterator"] = self.iterator(stream, shard, start)
        return Reply.of(page)
