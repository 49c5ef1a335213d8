"""One stream: records spread by partition key over shards that close, split and are trimmed."""

import dataclasses
import datetime
import json
import zlib

MOST_OPEN_SHARDS = 4
IMAGES = {
    "KEYS_ONLY": (),
    "NEW_IMAGE": ("NewImage",),
    "OLD_IMAGE": ("OldImage",),
    "NEW_AND_OLD_IMAGES": ("NewImage", "OldImage"),
}


def sequence_of(record):
    return int(record["dynamodb"]["SequenceNumber"])


@dataclasses.dataclass
class Shard:
    id: str
    parent: str | None
    hashes: range
    first: int
    last: int | None = None  # set once it is closed
    trimmed_through: int = 0
    records: list = dataclasses.field(default_factory=list)

    def describe(self):
        numbers = {"StartingSequenceNumber": str(self.first)}
        if self.last:
            numbers["EndingSequenceNumber"] = str(self.last)
        parent = {"ParentShardId": self.parent} if self.parent else {}
        return {"ShardId": self.id, "SequenceNumberRange": numbers, **parent}


class Stream:
    def __init__(self, table, view, created):
        self.table, self.key_schema, self.view = table["TableName"], table["KeySchema"], view
        self.created = created
        self.label = datetime.datetime.fromtimestamp(created, datetime.timezone.utc).strftime(
            "%Y-%m-%dT%H:%M:%S.%f"
        )
        self.arn = f"{table['TableArn']}/stream/{self.label}"
        self.sequence = 10**39 - 2000  # grows from 39 digits to 40, which defeats comparison as text
        self.shards = {}
        self.add_shard(None, range(2**32))

    def save(self):
        shards = [
            {**vars(each), "hashes": [each.hashes.start, each.hashes.stop]} for each in self.shards.values()
        ]
        return {"view": self.view, "created": self.created, "sequence": self.sequence, "shards": shards}

    @classmethod
    def load(cls, table, saved):
        stream = cls(table, saved["view"], saved["created"])
        stream.sequence = saved["sequence"]
        stream.shards = {
            each["id"]: Shard(**{**each, "hashes": range(*each["hashes"])}) for each in saved["shards"]
        }
        return stream

    @property
    def open_shards(self):
        return [shard for shard in self.shards.values() if not shard.last]

    def next_sequence(self):
        self.sequence += 100
        return self.sequence

    def add_shard(self, parent, hashes):
        first = self.next_sequence()
        name = f"shardId-{(first + 2000) % 10**20:020}-{zlib.crc32(f'{self.arn}{first}'.encode()):08x}"
        self.shards[name] = Shard(name, parent, hashes, first)

    def append(self, record):
        """Takes a record with both images, and returns the shard that it went to."""
        change = record["dynamodb"]
        partition = zlib.crc32(json.dumps(change["Keys"][self.key_schema[0]["AttributeName"]]).encode())
        for image in ("NewImage", "OldImage"):
            if image not in IMAGES[self.view] or not change.get(image):
                change.pop(image, None)
        change.update(SequenceNumber=str(self.next_sequence()), StreamViewType=self.view)
        (shard,) = (shard for shard in self.open_shards if partition in shard.hashes)
        shard.records.append(record)
        return shard

    def split(self, shard):
        """Closes the shard. It gets two children, or one where there are enough shards already."""
        middle = len(shard.hashes) // 2
        crowded = len(self.open_shards) >= MOST_OPEN_SHARDS
        shard.last = self.next_sequence()
        for hashes in [shard.hashes] if crowded else [shard.hashes[:middle], shard.hashes[middle:]]:
            self.add_shard(shard.id, hashes)

    def disable(self):
        for shard in self.open_shards:
            shard.last = self.next_sequence()

    def trim(self):
        self.shards = {shard.id: shard for shard in self.open_shards}
        for shard in self.shards.values():
            if shard.records:
                shard.trimmed_through, shard.records = sequence_of(shard.records[-1]), []
