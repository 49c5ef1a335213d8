"""Exports to S3, imports from there, and the account's quota. moto's own are too far from DynamoDB's.

The bucket is a list of items for each export. A job ends when it is next described, once its time is up.
"""

import dataclasses
import uuid

from .call import Reply
from .tables import index_key_fault

IMPORTABLE = {
    *("TableName", "AttributeDefinitions", "KeySchema", "BillingMode", "ProvisionedThroughput"),
    *("OnDemandThroughput", "SSESpecification", "GlobalSecondaryIndexes", "VectorIndexes"),
}
TOKEN_SECONDS = 8 * 3600


@dataclasses.dataclass
class Job:
    kind: str  # Export or Import
    description: dict
    started: float
    folder: str  # the bucket and the prefix of the data files
    items: list = dataclasses.field(default_factory=list)

    @property
    def running(self):
        return self.description[f"{self.kind}Status"] == "IN_PROGRESS"

    def end(self, failure, **counts):
        self.description.update(counts, **{f"{self.kind}Status": "FAILED" if failure else "COMPLETED"})
        if failure:
            self.description.update(FailureCode=failure, FailureMessage="as the test has it")

    def reply(self):
        return Reply.of(
            {"ExportDescription" if self.kind == "Export" else "ImportTableDescription": self.description}
        )


class Transfers:
    """To keep a job running, set its duration to math.inf, and later to 0."""

    def __init__(self, clock, account):
        self.export_seconds = self.import_seconds = 0
        self.export_failure = self.import_failure = None  # a FailureCode. The import then makes no table
        self.loses = lambda item: False  # whether an import drops the item in silence
        self.account_quota = 80000
        self.clock, self.account = clock, account
        self.jobs = {}

    def of_kind(self, kind):
        return [job for job in self.jobs.values() if job.kind == kind]

    def __call__(self, call, forward):
        def ask(op, **request):
            own = call.but(request, op)
            own.witness = True  # a job uses no capacity
            return forward(own)

        kind = "Import" if "Import" in call.op else "Export"
        if call.op == "DescribeLimits":
            return Reply.of(
                {"AccountMaxWriteCapacityUnits": self.account_quota, "TableMaxWriteCapacityUnits": 40000}
            )
        if call.op in ("ExportTableToPointInTime", "ImportTable"):
            start = self.start_export if kind == "Export" else self.start_import
            return self.repeat(kind, call) or start(call, ask)
        if call.op == f"Describe{kind}":
            job = self.jobs[call.json[f"{kind}Arn"]]
            if job.running and self.clock.now() >= job.started + getattr(self, f"{kind.lower()}_seconds"):
                (self.end_export if kind == "Export" else self.end_import)(job, ask)
            return job.reply()
        if call.op == f"List{kind}s":
            summaries = [
                {name: job.description[name] for name in (f"{kind}Arn", "TableArn")}
                for job in self.of_kind(kind)
            ]
            return Reply.of({"ExportSummaries" if kind == "Export" else "ImportSummaryList": summaries})
        return forward(call)

    def repeat(self, kind, call):
        for job in self.of_kind(kind):
            lasts = self.clock.now() < job.started + TOKEN_SECONDS and (kind == "Export" or job.running)
            if lasts and job.description["ClientToken"] == call.json["ClientToken"]:
                return job.reply()
        return None

    def add(self, kind, call, table_arn):
        arn = f"{table_arn}/{kind.lower()}/{uuid.uuid4().hex}"
        description = {**call.json, f"{kind}Arn": arn, f"{kind}Status": "IN_PROGRESS", "TableArn": table_arn}
        self.jobs[arn] = Job(kind, description, self.clock.now(), "")
        return self.jobs[arn]

    def start_export(self, call, ask):
        backups = ask("DescribeContinuousBackups", TableName=call.table).json["ContinuousBackupsDescription"]
        if backups["PointInTimeRecoveryDescription"]["PointInTimeRecoveryStatus"] != "ENABLED":
            return Reply.error("PointInTimeRecoveryUnavailableException", "Point in time recovery is off")
        job = self.add("Export", call, call.json["TableArn"])
        export_id = job.description["ExportArn"].rpartition("/")[2]
        parts = (call.json["S3Bucket"], call.json.get("S3Prefix"), "AWSDynamoDB", export_id, "data/")
        job.folder = "/".join(filter(None, parts))
        page = ask("Scan", TableName=call.table).json
        assert "LastEvaluatedKey" not in page, "the proxy exports only a table of one page"
        job.items = page["Items"]
        return job.reply()

    def end_export(self, job, ask):
        job.end(self.export_failure, ItemCount=len(job.items))

    def start_import(self, call, ask):
        wanted, source = call.json["TableCreationParameters"], call.json["S3BucketSource"]
        assert set(wanted) <= IMPORTABLE and call.json["InputCompressionType"] == "GZIP"
        if ask("DescribeTable", TableName=call.table).ok:
            return Reply.error("ResourceInUseException", f"Table already exists: {call.table}")
        job = self.add("Import", call, f"arn:aws:dynamodb:{call.region}:{self.account}:table/{call.table}")
        job.folder = f"{source['S3Bucket']}/{source['S3KeyPrefix']}"
        return job.reply()

    def end_import(self, job, ask):
        created = (
            None if self.import_failure else ask("CreateTable", **job.description["TableCreationParameters"])
        )
        if not created or not created.ok:
            job.end(self.import_failure or "TableAlreadyExists")
            return
        table = created.json["TableDescription"]
        items = [item for each in self.of_kind("Export") if each.folder == job.folder for item in each.items]
        errors = 0
        for item in items:
            if index_key_fault(table, item):
                errors += 1
            elif not self.loses(item):
                errors += not ask("PutItem", TableName=table["TableName"], Item=item).ok
        job.end(
            "ItemValidationError" if errors else None,
            TableId=table["TableId"],
            ProcessedItemCount=len(items),
            ImportedItemCount=len(items) - errors,
        )
