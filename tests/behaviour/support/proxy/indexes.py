"""The life cycle of a GSI that UpdateTable adds or deletes. moto does either at once."""

import dataclasses

from .call import Reply

ONE_AT_A_TIME = (
    "Subscriber limit exceeded: Only 1 online index can be created or deleted simultaneously per table"
)


@dataclasses.dataclass
class Change:
    name: str
    deleted: dict | None  # the last description of an index that is being deleted
    types: list  # the table's AttributeDefinitions before the change
    started: float


class Indexes:
    """Every duration starts at 0. To keep an index in a phase, set that one to math.inf, and later to 0."""

    def __init__(self, clock):
        self.stale_seconds = 0  # at first, DescribeTable does not show a new index
        self.allocate_seconds = 0
        self.backfill_seconds = 0
        self.delete_seconds = 0
        self.quota = 20
        self.clock = clock
        self.changes = {}

    def phase(self, place):
        if not (change := self.changes.get(place)):
            return None
        left = self.clock.now() - change.started
        for phase in ("delete",) if change.deleted else ("stale", "allocate", "backfill"):
            left -= getattr(self, f"{phase}_seconds")
            if left < 0:
                return phase
        del self.changes[place]
        return None

    def __call__(self, call, forward):
        phase = self.phase(call.place)
        if phase and (refusal := self.refusal(call, phase, self.changes[call.place].name)):
            return refusal
        if call.op == "UpdateTable":
            return self.update(call, forward)
        if call.op == "DescribeTable" and phase:
            return forward(call).with_table(lambda table: self.show(table, self.changes[call.place], phase))
        return forward(call)

    @staticmethod
    def refusal(call, phase, name):
        allocating = phase in ("stale", "allocate")
        if call.op == "DeleteTable":
            message = "Cannot delete table while indexes are being created, updated, or deleted"
            return Reply.error("ResourceInUseException", message)
        if call.op in ("Scan", "Query") and call.json.get("IndexName") == name:
            message = "Cannot read from backfilling global secondary index"
            if phase != "backfill":
                message = "The table does not have the specified index"
            return Reply.error("ValidationException", f"{message}: {name}")
        if call.op == "UpdateTable" and "StreamSpecification" in call.json and allocating:
            return Reply.error(
                "ResourceInUseException", "Can't change stream status while an index is created"
            )
        for update in call.json.get("GlobalSecondaryIndexUpdates", []):
            ((action, index),) = update.items()
            if action != "Update" and index["IndexName"] != name:
                return Reply.error("LimitExceededException", ONE_AT_A_TIME)
            if action == "Delete" and phase != "backfill":
                message = (
                    "Index creation is in resource allocation phase"
                    if allocating
                    else "Index is being deleted"
                )
                return Reply.error("ResourceInUseException", f"{message}: {name}")
        return None

    def update(self, call, forward):
        updates = [next(iter(update.items())) for update in call.json.get("GlobalSecondaryIndexUpdates", [])]
        updates = [(action, index["IndexName"]) for action, index in updates if action != "Update"]
        if len(updates) > 1:
            return Reply.error("LimitExceededException", ONE_AT_A_TIME)
        if not updates or not (described := forward(call.but({"TableName": call.table}, "DescribeTable"))).ok:
            return forward(call)
        action, name = updates[0]
        indexes = described.json["Table"].get("GlobalSecondaryIndexes", [])
        existing = next((index for index in indexes if index["IndexName"] == name), None)
        if action == "Create" and existing:
            return Reply.error("ValidationException", "Attempting to create an index which already exists")
        if action == "Create" and len(indexes) >= self.quota:
            message = f"Number of global secondary indexes exceeds per-table limit of {self.quota}"
            return Reply.error("LimitExceededException", message)
        if action == "Delete" and not existing:
            message = f"Requested resource not found: Index {name} for table {call.table}"
            return Reply.error("ResourceNotFoundException", message)
        reply = forward(call)
        if not reply.ok:
            return reply
        change = self.changes[call.place] = Change(
            name, existing, described.json["Table"]["AttributeDefinitions"], self.clock.now()
        )
        return reply.with_table(lambda table: self.show(table, change, "delete" if existing else "allocate"))

    @staticmethod
    def show(table, change, phase):
        indexes = table.setdefault("GlobalSecondaryIndexes", [])
        if phase in ("allocate", "delete"):
            table["TableStatus"] = "UPDATING"
        if phase == "delete":
            indexes.append({**change.deleted, "IndexStatus": "DELETING"})
            known = {each["AttributeName"] for each in table["AttributeDefinitions"]}
            table["AttributeDefinitions"] += [
                each for each in change.types if each["AttributeName"] not in known
            ]
        elif phase == "stale":
            indexes[:] = [index for index in indexes if index["IndexName"] != change.name]
        else:
            (index,) = (index for index in indexes if index["IndexName"] == change.name)
            index.update(IndexStatus="CREATING", Backfilling=phase == "backfill")
