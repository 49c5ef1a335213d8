"""What CloudWatch says of a table's capacity, and changes of capacity that the service refuses."""

import datetime

from support import faults, order, wait_until
from support.scenes import COPY


def test_reads_get_a_share_of_what_is_unused(db, tool):
    db.create("orders", [order(n, padding={"S": "x" * 100_000}) for n in range(60)], capacity=(100, 100))
    db.create("copy")
    db.service("cloudwatch").put_metric_data(
        Namespace="AWS/DynamoDB",
        MetricData=[
            {
                "MetricName": "ConsumedReadCapacityUnits",
                "Dimensions": [{"Name": "TableName", "Value": "orders"}],
                "Timestamp": datetime.datetime.now(datetime.UTC) - datetime.timedelta(minutes=2),
                "Value": 60 * 80,
            }
        ],
    )
    run = tool.start(*COPY)
    wait_until(lambda: "unused" in run.err or not run.running)
    assert run.running, run


def test_a_refused_decrease_says_how_to_lower_it_later(db, tool, proxy):
    def write_units():
        return db.describe("copy")["ProvisionedThroughput"]["WriteCapacityUnits"]

    db.create("orders", 10)
    db.create("copy", capacity=(100, 7))
    proxy.on(
        "UpdateTable", faults.error("LimitExceededException", "Next decrease can be made at noon"), nth=2
    )
    message = tool.run(*COPY, "--load-wcu", "900", code=1).json["error"]["message"]
    assert "7 write units" in message and write_units() == 900
    tool.run(*COPY, "--load-wcu", "900")
    assert write_units() == 7
    db.assert_same("orders", "copy")
