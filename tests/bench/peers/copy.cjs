// Copies "source" to "target" with the AWS SDK for JavaScript v3, tuned for speed: a parallel scan whose items
// are not unmarshalled, concurrent batch writes on warm connections, and the next page fetched meanwhile.
//
//   node copy.cjs SEGMENTS WRITERS
const { Agent } = require("node:https");
const { setTimeout: sleep } = require("node:timers/promises");
const { BatchWriteItemCommand, DynamoDBClient, ScanCommand } = require("@aws-sdk/client-dynamodb");

const [segments, writers] = process.argv.slice(2).map(Number);
const client = new DynamoDBClient({
  cacheMiddleware: true,
  maxAttempts: 1,
  requestHandler: { httpsAgent: new Agent({ keepAlive: true, maxFreeSockets: segments + writers }) },
});

async function write(items) {
  let left = { target: items.map((Item) => ({ PutRequest: { Item } })) };
  for (;;) {
    try {
      left = (await client.send(new BatchWriteItemCommand({ RequestItems: left }))).UnprocessedItems;
    } catch (error) {
      if (error.name !== "ProvisionedThroughputExceededException") throw error;
    }
    if (!left.target) return;
    await sleep(Math.random() * 100);
  }
}

async function copySegment(Segment) {
  const scan = (ExclusiveStartKey) =>
    client.send(
      new ScanCommand({ TableName: "source", ConsistentRead: true, Segment, TotalSegments: segments, ExclusiveStartKey }),
    );
  for (let next = scan(); next; ) {
    const { Items, LastEvaluatedKey } = await next;
    next = LastEvaluatedKey && scan(LastEvaluatedKey);
    const drain = async () => {
      while (Items.length) await write(Items.splice(-25));
    };
    await Promise.all(Array.from({ length: Math.ceil(writers / segments) }, drain));
  }
}

Promise.all(Array.from({ length: segments }, (_, segment) => copySegment(segment))).then(() => client.destroy());
