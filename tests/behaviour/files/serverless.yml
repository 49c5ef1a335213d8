service: shop
provider:
  name: aws
  stage: ${opt:stage, 'prod'}
custom:
  names:
    prod: orders
    test: ${self:service}-${sls:stage}-orders
  table: ${env:ORDERS_TABLE, self:custom.names.${self:provider.stage}}
  shown: [status, no]
  hash: &hash {KeyType: HASH}
resources:
  Resources:
    Orders:
      Type: AWS::DynamoDB::Table
      Properties:
        TableName: ${self:custom.table}
        BillingMode: PAY_PER_REQUEST
        Tags: [{Key: owner, Value: "${ssm:/shop/owner}"}]
        AttributeDefinitions:
          - {AttributeName: pk, AttributeType: S}
          - {AttributeName: sk, AttributeType: N}
          - {AttributeName: customer, AttributeType: S}
          - {AttributeName: created, AttributeType: N}
        KeySchema:
          - {<<: *hash, AttributeName: pk}
          - {<<: *hash, AttributeName: sk, KeyType: RANGE}
        GlobalSecondaryIndexes:
          - IndexName: ${self:custom.index, "by-customer"}
            KeySchema:
              - {<<: *hash, AttributeName: customer}
              - {AttributeName: created, KeyType: RANGE}
            Projection:
              ProjectionType: INCLUDE
              NonKeyAttributes: ${self:custom.shown}
