/* Every service operation that the tool calls. */
#ifndef GSI_AWS_OPERATION_H
#define GSI_AWS_OPERATION_H

enum gsi_op {
    GSI_OP_SCAN,
    GSI_OP_QUERY,
    GSI_OP_BATCH_GET_ITEM,
    GSI_OP_BATCH_WRITE_ITEM,
    GSI_OP_INSERT_STATEMENTS, /* both are BatchExecuteStatement, but need different IAM actions */
    GSI_OP_UPDATE_STATEMENTS,
    GSI_OP_GET_ITEM,
    GSI_OP_PUT_ITEM,
    GSI_OP_UPDATE_ITEM,
    GSI_OP_DELETE_ITEM,

    GSI_OP_DESCRIBE_TABLE,
    GSI_OP_CREATE_TABLE,
    GSI_OP_UPDATE_TABLE,
    GSI_OP_DELETE_TABLE,
    GSI_OP_DESCRIBE_GLOBAL_TABLE,
    GSI_OP_LIST_TABLES,
    GSI_OP_DESCRIBE_LIMITS,

    GSI_OP_EXPORT_TABLE,
    GSI_OP_DESCRIBE_EXPORT,
    GSI_OP_LIST_EXPORTS,
    GSI_OP_IMPORT_TABLE,
    GSI_OP_DESCRIBE_IMPORT,
    GSI_OP_LIST_IMPORTS,

    GSI_OP_LIST_TAGS_OF_RESOURCE,
    GSI_OP_TAG_RESOURCE,
    GSI_OP_DESCRIBE_TIME_TO_LIVE,
    GSI_OP_UPDATE_TIME_TO_LIVE,
    GSI_OP_DESCRIBE_CONTINUOUS_BACKUPS,
    GSI_OP_UPDATE_CONTINUOUS_BACKUPS,
    GSI_OP_GET_RESOURCE_POLICY,
    GSI_OP_PUT_RESOURCE_POLICY,
    GSI_OP_DELETE_RESOURCE_POLICY,
    GSI_OP_DESCRIBE_KINESIS_STREAMING_DESTINATION,
    GSI_OP_ENABLE_KINESIS_STREAMING_DESTINATION,
    GSI_OP_DESCRIBE_CONTRIBUTOR_INSIGHTS,
    GSI_OP_UPDATE_CONTRIBUTOR_INSIGHTS,

    GSI_OP_LIST_STREAMS,
    GSI_OP_DESCRIBE_STREAM,
    GSI_OP_GET_SHARD_ITERATOR,
    GSI_OP_GET_RECORDS,

    GSI_OP_DESCRIBE_SCALABLE_TARGETS,
    GSI_OP_DESCRIBE_SCALING_POLICIES,
    GSI_OP_REGISTER_SCALABLE_TARGET,
    GSI_OP_DEREGISTER_SCALABLE_TARGET,
    GSI_OP_PUT_SCALING_POLICY,

    GSI_OP_GET_METRIC_DATA,

    GSI_OP_ASSUME_ROLE,
    GSI_OP_ASSUME_ROLE_WITH_WEB_IDENTITY,

    GSI_OP_COUNT
};

enum gsi_service {
    GSI_SERVICE_DYNAMODB,
    GSI_SERVICE_STREAMS,
    GSI_SERVICE_AUTO_SCALING,
    GSI_SERVICE_CLOUDWATCH,
    GSI_SERVICE_STS,
    GSI_SERVICE_COUNT
};

struct gsi_service_info {
    const char *title;
    const char *setting; /* its name in a [services] section and, in capitals, after AWS_ENDPOINT_URL_ */
    const char *host_prefix;
    const char *signing_name;
    const char *iam_prefix;
    const char *content_type; /* the whole header */
};

enum gsi_op_trait {
    GSI_OP_WRITES = 1,            /* changes a table or its settings */
    GSI_OP_ON_ITEMS = 2,          /* the data plane */
    GSI_OP_LIMIT_IS_THROTTLE = 4, /* its LimitExceededException is about a rate, not a quota */
};

struct gsi_op_info {
    const char *name;
    const char *target; /* the whole X-Amz-Target header; NULL where the body is a form and the reply XML */
    enum gsi_service service;
    unsigned traits;
};

const struct gsi_service_info *gsi_service_info(enum gsi_service service);
const struct gsi_op_info *gsi_op_info(enum gsi_op op);

/* Such as "DescribeTable". */
const char *gsi_op_name(enum gsi_op op);

/* The IAM action that allows it, without the prefix: usually its name. */
const char *gsi_op_iam_action(enum gsi_op op);

/* The service's prefix in IAM actions, such as "dynamodb". */
const char *gsi_op_iam_prefix(enum gsi_op op);

#endif
