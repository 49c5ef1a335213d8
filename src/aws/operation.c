#include "aws/operation.h"

#include <stddef.h>

#define JSON_1_0 "Content-Type: application/x-amz-json-1.0"
#define JSON_1_1 "Content-Type: application/x-amz-json-1.1"
#define FORM "Content-Type: application/x-www-form-urlencoded"

static const struct gsi_service_info services[GSI_SERVICE_COUNT] = {
    [GSI_SERVICE_DYNAMODB] = {"DynamoDB", "dynamodb", "dynamodb", "dynamodb", "dynamodb", JSON_1_0},
    [GSI_SERVICE_STREAMS] = {"DynamoDB Streams", "dynamodb_streams", "streams.dynamodb", "dynamodb",
                             "dynamodb", JSON_1_0},
    [GSI_SERVICE_AUTO_SCALING] = {"Application Auto Scaling", "application_auto_scaling",
                                  "application-autoscaling", "application-autoscaling",
                                  "application-autoscaling", JSON_1_1},
    [GSI_SERVICE_CLOUDWATCH] = {"CloudWatch", "cloudwatch", "monitoring", "monitoring", "cloudwatch",
                                JSON_1_0},
    [GSI_SERVICE_STS] = {"STS", "sts", "sts", "sts", "sts", FORM},
};

#define DYNAMODB(name) name, "X-Amz-Target: DynamoDB_20120810." name, GSI_SERVICE_DYNAMODB
#define STREAMS(name) name, "X-Amz-Target: DynamoDBStreams_20120810." name, GSI_SERVICE_STREAMS
#define AUTO_SCALING(name) name, "X-Amz-Target: AnyScaleFrontendService." name, GSI_SERVICE_AUTO_SCALING
#define CLOUDWATCH(name) name, "X-Amz-Target: GraniteServiceVersion20100801." name, GSI_SERVICE_CLOUDWATCH

static const struct gsi_op_info operations[GSI_OP_COUNT] = {
    [GSI_OP_SCAN] = {DYNAMODB("Scan"), GSI_OP_ON_ITEMS},
    [GSI_OP_QUERY] = {DYNAMODB("Query"), GSI_OP_ON_ITEMS},
    [GSI_OP_BATCH_GET_ITEM] = {DYNAMODB("BatchGetItem"), GSI_OP_ON_ITEMS},
    [GSI_OP_BATCH_WRITE_ITEM] = {DYNAMODB("BatchWriteItem"), GSI_OP_WRITES | GSI_OP_ON_ITEMS},
    [GSI_OP_INSERT_STATEMENTS] = {DYNAMODB("BatchExecuteStatement"), GSI_OP_WRITES | GSI_OP_ON_ITEMS},
    [GSI_OP_UPDATE_STATEMENTS] = {DYNAMODB("BatchExecuteStatement"), GSI_OP_WRITES | GSI_OP_ON_ITEMS},
    [GSI_OP_GET_ITEM] = {DYNAMODB("GetItem"), GSI_OP_ON_ITEMS},
    [GSI_OP_PUT_ITEM] = {DYNAMODB("PutItem"), GSI_OP_WRITES | GSI_OP_ON_ITEMS},
    [GSI_OP_UPDATE_ITEM] = {DYNAMODB("UpdateItem"), GSI_OP_WRITES | GSI_OP_ON_ITEMS},
    [GSI_OP_DELETE_ITEM] = {DYNAMODB("DeleteItem"), GSI_OP_WRITES | GSI_OP_ON_ITEMS},
    [GSI_OP_DESCRIBE_TABLE] = {DYNAMODB("DescribeTable"), 0},
    [GSI_OP_CREATE_TABLE] = {DYNAMODB("CreateTable"), GSI_OP_WRITES},
    [GSI_OP_UPDATE_TABLE] = {DYNAMODB("UpdateTable"), GSI_OP_WRITES},
    [GSI_OP_DELETE_TABLE] = {DYNAMODB("DeleteTable"), GSI_OP_WRITES},
    [GSI_OP_DESCRIBE_GLOBAL_TABLE] = {DYNAMODB("DescribeGlobalTable"), 0},
    [GSI_OP_LIST_TABLES] = {DYNAMODB("ListTables"), 0},
    [GSI_OP_DESCRIBE_LIMITS] = {DYNAMODB("DescribeLimits"), 0},
    [GSI_OP_EXPORT_TABLE] = {DYNAMODB("ExportTableToPointInTime"), GSI_OP_WRITES},
    [GSI_OP_DESCRIBE_EXPORT] = {DYNAMODB("DescribeExport"), GSI_OP_LIMIT_IS_THROTTLE},
    [GSI_OP_LIST_EXPORTS] = {DYNAMODB("ListExports"), GSI_OP_LIMIT_IS_THROTTLE},
    [GSI_OP_IMPORT_TABLE] = {DYNAMODB("ImportTable"), GSI_OP_WRITES},
    [GSI_OP_DESCRIBE_IMPORT] = {DYNAMODB("DescribeImport"), GSI_OP_LIMIT_IS_THROTTLE},
    [GSI_OP_LIST_IMPORTS] = {DYNAMODB("ListImports"), GSI_OP_LIMIT_IS_THROTTLE},
    [GSI_OP_LIST_TAGS_OF_RESOURCE] = {DYNAMODB("ListTagsOfResource"), GSI_OP_LIMIT_IS_THROTTLE},
    [GSI_OP_TAG_RESOURCE] = {DYNAMODB("TagResource"), GSI_OP_WRITES | GSI_OP_LIMIT_IS_THROTTLE},
    [GSI_OP_DESCRIBE_TIME_TO_LIVE] = {DYNAMODB("DescribeTimeToLive"), 0},
    [GSI_OP_UPDATE_TIME_TO_LIVE] = {DYNAMODB("UpdateTimeToLive"), GSI_OP_WRITES},
    [GSI_OP_DESCRIBE_CONTINUOUS_BACKUPS] = {DYNAMODB("DescribeContinuousBackups"), 0},
    [GSI_OP_UPDATE_CONTINUOUS_BACKUPS] = {DYNAMODB("UpdateContinuousBackups"), GSI_OP_WRITES},
    [GSI_OP_GET_RESOURCE_POLICY] = {DYNAMODB("GetResourcePolicy"), 0},
    [GSI_OP_PUT_RESOURCE_POLICY] = {DYNAMODB("PutResourcePolicy"), GSI_OP_WRITES},
    [GSI_OP_DELETE_RESOURCE_POLICY] = {DYNAMODB("DeleteResourcePolicy"), GSI_OP_WRITES},
    [GSI_OP_DESCRIBE_KINESIS_STREAMING_DESTINATION] = {DYNAMODB("DescribeKinesisStreamingDestination"), 0},
    [GSI_OP_ENABLE_KINESIS_STREAMING_DESTINATION] = {DYNAMODB("EnableKinesisStreamingDestination"),
                                                     GSI_OP_WRITES},
    [GSI_OP_DESCRIBE_CONTRIBUTOR_INSIGHTS] = {DYNAMODB("DescribeContributorInsights"), 0},
    [GSI_OP_UPDATE_CONTRIBUTOR_INSIGHTS] = {DYNAMODB("UpdateContributorInsights"), GSI_OP_WRITES},
    [GSI_OP_LIST_STREAMS] = {STREAMS("ListStreams"), GSI_OP_LIMIT_IS_THROTTLE},
    [GSI_OP_DESCRIBE_STREAM] = {STREAMS("DescribeStream"), GSI_OP_LIMIT_IS_THROTTLE},
    [GSI_OP_GET_SHARD_ITERATOR] = {STREAMS("GetShardIterator"), GSI_OP_LIMIT_IS_THROTTLE},
    [GSI_OP_GET_RECORDS] = {STREAMS("GetRecords"), GSI_OP_ON_ITEMS | GSI_OP_LIMIT_IS_THROTTLE},
    [GSI_OP_DESCRIBE_SCALABLE_TARGETS] = {AUTO_SCALING("DescribeScalableTargets"), 0},
    [GSI_OP_DESCRIBE_SCALING_POLICIES] = {AUTO_SCALING("DescribeScalingPolicies"), 0},
    [GSI_OP_REGISTER_SCALABLE_TARGET] = {AUTO_SCALING("RegisterScalableTarget"), GSI_OP_WRITES},
    [GSI_OP_DEREGISTER_SCALABLE_TARGET] = {AUTO_SCALING("DeregisterScalableTarget"), GSI_OP_WRITES},
    [GSI_OP_PUT_SCALING_POLICY] = {AUTO_SCALING("PutScalingPolicy"), GSI_OP_WRITES},
    [GSI_OP_GET_METRIC_DATA] = {CLOUDWATCH("GetMetricData"), 0},
    [GSI_OP_ASSUME_ROLE] = {"AssumeRole", NULL, GSI_SERVICE_STS, 0},
    [GSI_OP_ASSUME_ROLE_WITH_WEB_IDENTITY] = {"AssumeRoleWithWebIdentity", NULL, GSI_SERVICE_STS, 0},
};

const struct gsi_service_info *gsi_service_info(enum gsi_service service)
{
    return &services[service];
}

const struct gsi_op_info *gsi_op_info(enum gsi_op op)
{
    return &operations[op];
}

const char *gsi_op_name(enum gsi_op op)
{
    return operations[op].name;
}

const char *gsi_op_iam_action(enum gsi_op op)
{
    if (op == GSI_OP_INSERT_STATEMENTS)
        return "PartiQLInsert";
    return op == GSI_OP_UPDATE_STATEMENTS ? "PartiQLUpdate" : operations[op].name;
}

const char *gsi_op_iam_prefix(enum gsi_op op)
{
    return services[operations[op].service].iam_prefix;
}
