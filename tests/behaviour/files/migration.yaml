TableName: orders
AttributeDefinitions:
  - {AttributeName: pk, AttributeType: S}
  - {AttributeName: sk, AttributeType: N}
  - {AttributeName: customer, AttributeType: S}
  - {AttributeName: created, AttributeType: N}
KeySchema:
  - {AttributeName: pk, KeyType: HASH}
  - {AttributeName: sk, KeyType: RANGE}
BillingMode: PAY_PER_REQUEST
GlobalSecondaryIndexes:
  - IndexName: by-customer
    KeySchema:
      - {AttributeName: customer, KeyType: HASH}
      - {AttributeName: created, KeyType: RANGE}
    Projection:
      NonKeyAttributes: [status, no]
Strategy: in-place
