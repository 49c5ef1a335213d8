AWSTemplateFormatVersion: 2010-09-09
Transform: AWS::Serverless-2016-10-31
Parameters:
  Stage: {Type: String, Default: prod, AllowedValues: [prod, test]}
  Shown: {Type: CommaDelimitedList, Default: "status, no"}
  KeyArn: {Type: String}
Mappings:
  Stages:
    prod: {Suffix: ""}
    test: {Suffix: _test}
Conditions:
  IsProd: !Equals [!Ref Stage, prod]
  IsTest: !Not [!Condition IsProd]
Resources:
  Queue:
    Type: AWS::SQS::Queue
  Orders:
    Type: AWS::DynamoDB::Table
    Properties:
      TableName: !Sub ["orders${Suffix}", {Suffix: !FindInMap [Stages, !Ref Stage, Suffix]}]
      BillingMode: PAY_PER_REQUEST
      SSESpecification: {SSEEnabled: true, KMSMasterKeyId: !Ref KeyArn}
      AttributeDefinitions:
        - {AttributeName: pk, AttributeType: S}
        - {AttributeName: sk, AttributeType: N}
        - {AttributeName: customer, AttributeType: S}
        - {AttributeName: created, AttributeType: N}
        - !If [IsTest, {AttributeName: trace, AttributeType: S}, !Ref AWS::NoValue]
      KeySchema:
        - {AttributeName: pk, KeyType: HASH}
        - {AttributeName: sk, KeyType: RANGE}
      GlobalSecondaryIndexes:
        - IndexName: !Join ["-", [by, !Select [1, !Split ["/", shop/customer]]]]
          KeySchema:
            - {AttributeName: customer, KeyType: HASH}
            - {AttributeName: created, KeyType: RANGE}
          Projection: {ProjectionType: INCLUDE, NonKeyAttributes: !Ref Shown}
          ProvisionedThroughput: {ReadCapacityUnits: !ImportValue reads, WriteCapacityUnits: "5"}
        - !If
          - IsTest
          - IndexName: by-trace
            KeySchema: [{AttributeName: trace, KeyType: HASH}]
            Projection: {ProjectionType: KEYS_ONLY}
          - !Ref AWS::NoValue
