"""CloudWatch's view of a table, as the witness sets it."""

import datetime


def consume(db, kind, per_second, table="orders", index=None, hours_ago=1):
    """Records five minutes of "Read" or "Write" traffic."""
    names = {"TableName": table, **({"GlobalSecondaryIndexName": index} if index else {})}
    db.service("cloudwatch").put_metric_data(
        Namespace="AWS/DynamoDB",
        MetricData=[
            {
                "MetricName": f"Consumed{kind}CapacityUnits",
                "Dimensions": [{"Name": name, "Value": value} for name, value in names.items()],
                "Timestamp": datetime.datetime.now(datetime.UTC) - datetime.timedelta(hours=hours_ago),
                "Value": per_second * 300,
            }
        ],
    )
