"""CloudWatch's view of a table, as the witness sets it."""

import datetime


def record(db, metric, value, table, index=None, hours_ago=0):
    names = {"TableName": table, **({"GlobalSecondaryIndexName": index} if index else {})}
    db.service("cloudwatch").put_metric_data(
        Namespace="AWS/DynamoDB",
        MetricData=[
            {
                "MetricName": metric,
                "Dimensions": [{"Name": name, "Value": value} for name, value in names.items()],
                "Timestamp": datetime.datetime.now(datetime.UTC) - datetime.timedelta(hours=hours_ago),
                "Value": value,
            }
        ],
    )


def consume(db, kind, per_second, table="orders", index=None, hours_ago=1):
    """Records five minutes of "Read" or "Write" traffic."""
    record(db, f"Consumed{kind}CapacityUnits", per_second * 300, table, index, hours_ago)
