#include "table/setting_table.h"

#include <inttypes.h>

#include "schema/wire.h"
#include "table/policy.h"
#include "table/scaling.h"
#include "table/throughput.h"

/* The recovery period where none is reported. */
enum { DEFAULT_RECOVERY_DAYS = 35 };

/* A new request about the table, with one more member unless `value` is NULL. */
static json_t *by_name(const struct gsi_table *table, const char *member, json_t *value)
{
    return json_pack("{s:s, s:o*}", "TableName", gsi_table_address(table), member, value);
}

static json_t *by_arn(const struct gsi_table *table, const char *member, json_t *value)
{
    return json_pack("{s:s, s:o*}", "ResourceArn", gsi_table_arn(table), member, value);
}

static json_t *text_or_null(const char *text)
{
    return text && *text ? json_string(text) : NULL;
}

static bool is_on(const json_t *root, const char *path)
{
    return gsi_json_is(root, path, "ENABLED") || gsi_json_is(root, path, "ENABLING");
}

static void ask_by_name(struct gsi_setting_reading *reading)
{
    gsi_optional_calls_add(&reading->calls, reading->setting->read_op, by_name(reading->table, "", NULL));
}

static const json_t *reply_at(const struct gsi_setting_reading *reading, const char *path)
{
    return gsi_json_at(json_array_get(reading->calls.replies, 0), path);
}

/* Capacity. */

static json_t *billing_value(const struct gsi_setting_reading *reading)
{
    return json_string(reading->table->on_demand ? "on demand" : "provisioned");
}

static void add_units(json_t *value, const char *index, struct gsi_units units)
{
    if (units.read || units.write)
        json_object_set_new(value, gsi_setting_member(index).text,
                            json_pack("{s:o*, s:o*}", "read", units.read ? json_integer(units.read) : NULL,
                                      "write", units.write ? json_integer(units.write) : NULL));
}

static void describe_units(const json_t *value, struct gsi_buf *out)
{
    const char *member = NULL, *kind = NULL;
    json_t *units = NULL, *count = NULL;
    json_object_foreach ((json_t *)value, member, units) {
        gsi_setting_name_member(member, out);
        json_object_foreach (units, kind, count)
            gsi_buf_printf(out, " %s %" PRId64, kind, (int64_t)json_integer_value(count));
    }
}

static json_t *provisioned_value(const struct gsi_setting_reading *reading)
{
    json_t *value = json_object();
    for (struct gsi_table_part part = {0}; gsi_table_next_part(reading->table, &part);)
        add_units(value, part.index, part.throughput->provisioned);
    return value;
}

/* A new or redefined index has the capacity that was planned for it. */
static void keep_unchanged_indexes(json_t *value, const struct gsi_table *source,
                                   const struct gsi_table *target)
{
    for (size_t i = 0; i < source->indexes.count; i++) {
        const struct gsi_index *old = &source->indexes.at[i],
                               *kept = gsi_index_find(&target->indexes, old->name);
        if (!kept || !gsi_index_equal(old, kept))
            json_object_del(value, gsi_setting_member(old->name).text);
    }
}

static json_t *caps_value(const struct gsi_setting_reading *reading)
{
    json_t *value = json_object();
    for (struct gsi_table_part part = {0};
         reading->table->on_demand && gsi_table_next_part(reading->table, &part);)
        add_units(value, part.index, part.throughput->cap);
    return value;
}

/* Every table reports warm throughput. It counts only above what a new table would have anyway. */
static json_t *warm_value(const struct gsi_setting_reading *reading)
{
    json_t *value = json_object();
    for (struct gsi_table_part part = {0}; gsi_table_next_part(reading->table, &part);) {
        struct gsi_units warm = part.throughput->warm, provisioned = part.throughput->provisioned;
        add_units(value, part.index,
                  (struct gsi_units){
                      warm.read > GSI_MAX(provisioned.read, GSI_NEW_TABLE_WARM_READS) ? warm.read : 0,
                      warm.write > GSI_MAX(provisioned.write, GSI_NEW_TABLE_WARM_WRITES) ? warm.write : 0});
    }
    return value;
}

static bool has_units(const json_t *present, const json_t *wanted)
{
    const char *member = NULL;
    const json_t *units = NULL;
    json_object_foreach ((json_t *)wanted, member, units) {
        const json_t *own = json_object_get(present, member);
        if (gsi_json_integer(own, "read") < gsi_json_integer(units, "read") ||
            gsi_json_integer(own, "write") < gsi_json_integer(units, "write"))
            return false;
    }
    return true;
}

/* What CreateTable sets. */

static json_t *indexes_value(const struct gsi_setting_reading *reading)
{
    json_t *value = json_object();
    for (size_t i = 0; i < reading->table->indexes.count; i++)
        json_object_set_new(value, gsi_setting_member(reading->table->indexes.at[i].name).text, json_true());
    return value;
}

/* A new reference to a part of the CreateTable input that makes a table like this one, or NULL. */
static json_t *as_created(const struct gsi_table *table, const char *path)
{
    json_t *request = gsi_wire_create_table(table);
    json_t *part = json_incref(gsi_json_at(request, path));
    json_decref(request);
    return part;
}

static json_t *vector_indexes_value(const struct gsi_setting_reading *reading)
{
    json_t *value = json_object();
    json_t *indexes = as_created(reading->table, "VectorIndexes");
    size_t i = 0;
    json_t *index = NULL;
    json_array_foreach (indexes, i, index)
        json_object_set_new(value, gsi_setting_member(gsi_json_text(index, "IndexName")).text, json_true());
    json_decref(indexes);
    return value;
}

static json_t *encryption_value(const struct gsi_setting_reading *reading)
{
    json_t *key = as_created(reading->table, "SSESpecification.KMSMasterKeyId");
    return key ? key : as_created(reading->table, "SSESpecification.SSEType");
}

static json_t *class_value(const struct gsi_setting_reading *reading)
{
    return as_created(reading->table, "TableClass");
}

/* An import cannot be given a class. */
static void class_write(struct gsi_optional_calls *calls, const struct gsi_setting_reading *target,
                        json_t *wanted)
{
    gsi_optional_calls_add(calls, GSI_OP_UPDATE_TABLE,
                           by_name(target->table, "TableClass", json_incref(wanted)));
}

/* Tags: an object of keys and values. */

static void tags_ask(struct gsi_setting_reading *reading)
{
    gsi_optional_calls_add(&reading->calls, GSI_OP_LIST_TAGS_OF_RESOURCE, by_arn(reading->table, "", NULL));
}

static json_t *tags_value(const struct gsi_setting_reading *reading)
{
    json_t *value = json_object();
    size_t page = 0, i = 0;
    const json_t *reply = NULL, *tag = NULL;
    json_array_foreach (reading->calls.replies, page, reply)
        json_array_foreach (json_object_get(reply, "Tags"), i, tag)
            if (strncasecmp(gsi_json_text(tag, "Key"), "aws:", strlen("aws:")) != 0)
                json_object_set_new(value, gsi_json_text(tag, "Key"),
                                    json_string(gsi_json_text(tag, "Value")));
    return value;
}

static void describe_tags(const json_t *value, struct gsi_buf *out)
{
    gsi_buf_printf(out, "%zu tag%s", json_object_size(value), json_object_size(value) == 1 ? "" : "s");
}

json_t *gsi_setting_tag_list(const json_t *value)
{
    json_t *tags = json_array();
    const char *key = NULL;
    json_t *text = NULL;
    json_object_foreach ((json_t *)value, key, text)
        json_array_append_new(tags, json_pack("{s:s, s:O}", "Key", key, "Value", text));
    return tags;
}

static void tags_write(struct gsi_optional_calls *calls, const struct gsi_setting_reading *target,
                       json_t *wanted)
{
    gsi_optional_calls_add(calls, GSI_OP_TAG_RESOURCE,
                           by_arn(target->table, "Tags", gsi_setting_tag_list(wanted)));
}

/* Time to live: the attribute's name. */

static json_t *ttl_value(const struct gsi_setting_reading *reading)
{
    const json_t *ttl = reply_at(reading, "TimeToLiveDescription");
    return is_on(ttl, "TimeToLiveStatus") ? text_or_null(gsi_json_text(ttl, "AttributeName")) : NULL;
}

static void ttl_write(struct gsi_optional_calls *calls, const struct gsi_setting_reading *target,
                      json_t *wanted)
{
    if (target->value)
        gsi_optional_calls_fail(calls, gsi_format("%s expires items by %s", target->table->label,
                                                  json_string_value(target->value)));
    else
        gsi_optional_calls_add(calls, GSI_OP_UPDATE_TIME_TO_LIVE,
                               by_name(target->table, "TimeToLiveSpecification",
                                       json_pack("{s:b, s:O}", "Enabled", true, "AttributeName", wanted)));
}

/* Point-in-time recovery: its period in days. */

static json_t *recovery_value(const struct gsi_setting_reading *reading)
{
    const json_t *recovery = reply_at(reading, "ContinuousBackupsDescription.PointInTimeRecoveryDescription");
    int64_t days = gsi_json_integer(recovery, "RecoveryPeriodInDays");
    return is_on(recovery, "PointInTimeRecoveryStatus") ? json_integer(days ? days : DEFAULT_RECOVERY_DAYS)
                                                        : NULL;
}

static void recovery_write(struct gsi_optional_calls *calls, const struct gsi_setting_reading *target,
                           json_t *wanted)
{
    gsi_optional_calls_add(
        calls, GSI_OP_UPDATE_CONTINUOUS_BACKUPS,
        by_name(target->table, "PointInTimeRecoverySpecification",
                json_pack("{s:b, s:O}", "PointInTimeRecoveryEnabled", true, "RecoveryPeriodInDays", wanted)));
}

/* What UpdateTable sets. */

static json_t *protection_value(const struct gsi_setting_reading *reading)
{
    return gsi_json_flag(reading->table->description, "DeletionProtectionEnabled") ? json_true() : NULL;
}

static void protection_write(struct gsi_optional_calls *calls, const struct gsi_setting_reading *target,
                             json_t *wanted)
{
    gsi_optional_calls_add(calls, GSI_OP_UPDATE_TABLE,
                           by_name(target->table, "DeletionProtectionEnabled", json_incref(wanted)));
}

static json_t *stream_value(const struct gsi_setting_reading *reading)
{
    return text_or_null(gsi_table_stream_view(reading->table));
}

/* The application's first writes to the new table must reach the stream, so cutover waits for it. */
static bool stream_is_pending(const struct gsi_setting_reading *reading)
{
    return !gsi_json_is(reading->table->description, "TableStatus", "ACTIVE");
}

static void stream_write(struct gsi_optional_calls *calls, const struct gsi_setting_reading *target,
                         json_t *wanted)
{
    if (target->value)
        gsi_optional_calls_fail(
            calls, gsi_format("%s has a %s stream", target->table->label, json_string_value(target->value)));
    else
        gsi_optional_calls_add(
            calls, GSI_OP_UPDATE_TABLE,
            by_name(target->table, "StreamSpecification",
                    json_pack("{s:b, s:O}", "StreamEnabled", true, "StreamViewType", wanted)));
}

/* Kinesis: an object of stream ARNs and their configurations. */

static json_t *kinesis_value(const struct gsi_setting_reading *reading)
{
    static const char precision[] = "ApproximateCreationDateTimePrecision";
    json_t *value = json_object();
    size_t i = 0;
    const json_t *destination = NULL;
    json_array_foreach (reply_at(reading, "KinesisDataStreamDestinations"), i, destination) {
        const char *status = gsi_json_text(destination, "DestinationStatus");
        if (strcmp(status, "ACTIVE") == 0 || strcmp(status, "ENABLING") == 0 ||
            strcmp(status, "UPDATING") == 0)
            json_object_set_new(value, gsi_json_text(destination, "StreamArn"),
                                json_pack("{s:O*}", precision, json_object_get(destination, precision)));
    }
    return value;
}

static bool kinesis_is_pending(const struct gsi_setting_reading *reading)
{
    size_t i = 0;
    const json_t *destination = NULL;
    json_array_foreach (reply_at(reading, "KinesisDataStreamDestinations"), i, destination)
        if (gsi_json_is(destination, "DestinationStatus", "ENABLING"))
            return true;
    return false;
}

/* An earlier failure may linger beside the entry that replaces it. */
static char *kinesis_failure(const struct gsi_setting_reading *reading, const json_t *wanted)
{
    size_t i = 0;
    const json_t *destination = NULL;
    json_array_foreach (reply_at(reading, "KinesisDataStreamDestinations"), i, destination) {
        const char *arn = gsi_json_text(destination, "StreamArn");
        if (gsi_json_is(destination, "DestinationStatus", "ENABLE_FAILED") && json_object_get(wanted, arn) &&
            !json_object_get(reading->value, arn))
            return gsi_format("its status is ENABLE_FAILED: %s",
                              gsi_json_text(destination, "DestinationStatusDescription"));
    }
    return NULL;
}

static void kinesis_write(struct gsi_optional_calls *calls, const struct gsi_setting_reading *target,
                          json_t *wanted)
{
    const char *arn = NULL;
    json_t *configuration = NULL;
    json_object_foreach (wanted, arn, configuration) {
        json_t *request = by_name(target->table, "StreamArn", json_string(arn));
        if (json_object_size(configuration))
            json_object_set(request, "EnableKinesisStreamingConfiguration", configuration);
        gsi_optional_calls_add(calls, GSI_OP_ENABLE_KINESIS_STREAMING_DESTINATION, request);
    }
}

/* Contributor Insights: for the table and each GSI, its mode. */

static void insights_ask(struct gsi_setting_reading *reading)
{
    for (struct gsi_table_part part = {0}; gsi_table_next_part(reading->table, &part);)
        gsi_optional_calls_add(&reading->calls, GSI_OP_DESCRIBE_CONTRIBUTOR_INSIGHTS,
                               by_name(reading->table, "IndexName", text_or_null(part.index)))
            ->harmless = part.index ? "ResourceNotFoundException" : NULL;
}

static json_t *insights_value(const struct gsi_setting_reading *reading)
{
    static const char mode[] = "ContributorInsightsMode";
    json_t *value = json_object();
    size_t i = 0;
    const json_t *reply = NULL;
    json_array_foreach (reading->calls.replies, i, reply)
        if (is_on(reply, "ContributorInsightsStatus"))
            json_object_set_new(value, gsi_setting_member(gsi_json_text(reply, "IndexName")).text,
                                json_pack("{s:O*}", mode, json_object_get(reply, mode)));
    return value;
}

static bool insights_is_pending(const struct gsi_setting_reading *reading)
{
    size_t i = 0;
    const json_t *reply = NULL;
    json_array_foreach (reading->calls.replies, i, reply)
        if (gsi_json_is(reply, "ContributorInsightsStatus", "ENABLING"))
            return true;
    return false;
}

static char *insights_failure(const struct gsi_setting_reading *reading, const json_t *wanted)
{
    size_t i = 0;
    const json_t *reply = NULL;
    json_array_foreach (reading->calls.replies, i, reply) {
        struct gsi_setting_member member = gsi_setting_member(gsi_json_text(reply, "IndexName"));
        if (gsi_json_is(reply, "ContributorInsightsStatus", "FAILED") && json_object_get(wanted, member.text))
            return gsi_format("its status for %s is FAILED: %s", member.text,
                              gsi_json_text(reply, "FailureException.ExceptionDescription"));
    }
    return NULL;
}

static void insights_write(struct gsi_optional_calls *calls, const struct gsi_setting_reading *target,
                           json_t *wanted)
{
    const char *member = NULL;
    json_t *mode = NULL;
    json_object_foreach (wanted, member, mode) {
        if (gsi_setting_covers(json_object_get(target->value, member), mode))
            continue;
        json_t *request = by_name(target->table, "IndexName", text_or_null(gsi_setting_index_of(member)));
        json_object_set_new(request, "ContributorInsightsAction", json_string("ENABLE"));
        json_object_update(request, mode);
        gsi_optional_calls_add(calls, GSI_OP_UPDATE_CONTRIBUTOR_INSIGHTS, request);
    }
}

const struct gsi_setting gsi_setting_table[GSI_SETTING_COUNT] = {
    [GSI_SETTING_BILLING] = {"billing mode", GSI_SETTING_WITH_CAPACITY, .value = billing_value},
    [GSI_SETTING_PROVISIONED] = {"provisioned capacity", GSI_SETTING_WITH_CAPACITY,
                                 .value = provisioned_value, .describe = describe_units,
                                 .adapt = keep_unchanged_indexes, .suffices = has_units},
    [GSI_SETTING_CAPS] = {"on-demand caps", GSI_SETTING_WITH_CAPACITY, .value = caps_value,
                          .describe = describe_units, .adapt = keep_unchanged_indexes},
    [GSI_SETTING_WARM] =
        {"warm throughput", GSI_SETTING_WITH_CAPACITY,
         "pre-warming is billed, so cutover buys only as much as the source's peak of the last day needs",
         .not_copied = "pre-warming is billed, so a copy does it only for --load-wcu", .value = warm_value,
         .describe = describe_units, .adapt = keep_unchanged_indexes, .suffices = has_units},
    [GSI_SETTING_INDEXES] = {"indexes", GSI_SETTING_AT_CREATION, "all but any that are dropped",
                             .value = indexes_value, .adapt = gsi_setting_keep_shared},
    [GSI_SETTING_VECTOR_INDEXES] = {"vector indexes", GSI_SETTING_AT_CREATION, .value = vector_indexes_value},
    [GSI_SETTING_ENCRYPTION] = {"encryption key", GSI_SETTING_AT_CREATION, .value = encryption_value,
                                .stays =
                                    "a KMS key belongs to its account and Region, so the target has another"},
    [GSI_SETTING_CLASS] = {"table class", GSI_SETTING_AT_CREATION, .value = class_value, .write = class_write,
                           .write_ops = GSI_OP_BIT(GSI_OP_UPDATE_TABLE)},
    [GSI_SETTING_TAGS] = {"tags", GSI_SETTING_BEFORE_PAUSE, .ask = tags_ask, .crosses_accounts = true,
                          .value = tags_value, .describe = describe_tags, .write = tags_write,
                          .write_ops = GSI_OP_BIT(GSI_OP_TAG_RESOURCE)},
    [GSI_SETTING_TTL] = {"time to live", GSI_SETTING_BEFORE_PAUSE, .ask = ask_by_name,
                         .read_op = GSI_OP_DESCRIBE_TIME_TO_LIVE, .value = ttl_value, .write = ttl_write,
                         .write_ops = GSI_OP_BIT(GSI_OP_UPDATE_TIME_TO_LIVE)},
    [GSI_SETTING_RECOVERY] = {"point-in-time recovery", GSI_SETTING_BEFORE_PAUSE,
                              "earlier history stays with the old table", .ask = ask_by_name,
                              .read_op = GSI_OP_DESCRIBE_CONTINUOUS_BACKUPS, .value = recovery_value,
                              .write = recovery_write,
                              .write_ops = GSI_OP_BIT(GSI_OP_UPDATE_CONTINUOUS_BACKUPS)},
    [GSI_SETTING_PROTECTION] = {"deletion protection", GSI_SETTING_AFTER_UPDATE, .value = protection_value,
                                .write = protection_write, .write_ops = GSI_OP_BIT(GSI_OP_UPDATE_TABLE)},
    [GSI_SETTING_STREAM] = {"stream", GSI_SETTING_BY_UPDATE, "consumers must move to the new table's stream",
                            .value = stream_value, .write = stream_write, .is_pending = stream_is_pending,
                            .write_ops = GSI_OP_BIT(GSI_OP_UPDATE_TABLE)},
    [GSI_SETTING_POLICY] = {"resource policy", GSI_SETTING_LAST, "its ARNs are rewritten for the new table",
                            .ask = gsi_policy_ask, .value = gsi_policy_value, .describe = gsi_policy_describe,
                            .adapt = gsi_policy_adapt, .suffices = gsi_policy_covers,
                            .write = gsi_policy_write, .write_ops = GSI_OP_BIT(GSI_OP_PUT_RESOURCE_POLICY)},
    [GSI_SETTING_STREAM_POLICY] = {"stream's resource policy", GSI_SETTING_NEVER,
                                   "attach it to the new stream when you move the consumers",
                                   .ask = gsi_policy_ask_stream, .value = gsi_policy_value,
                                   .describe = gsi_policy_describe},
    [GSI_SETTING_SCALING] =
        {"auto scaling", GSI_SETTING_BEFORE_PAUSE,
         "a new GSI gets the table's. Scale-in is suspended, or it would cut the idle table. Once the "
         "application has used the table for an hour, resume it for each target with aws "
         "application-autoscaling "
         "register-scalable-target --suspended-state DynamicScalingInSuspended=false",
         .ask = gsi_scaling_ask, .value = gsi_scaling_value, .describe = gsi_scaling_describe,
         .adapt = gsi_scaling_adapt, .write = gsi_scaling_write,
         .write_ops = GSI_OP_BIT(GSI_OP_REGISTER_SCALABLE_TARGET) | GSI_OP_BIT(GSI_OP_PUT_SCALING_POLICY) |
                      GSI_OP_BIT(GSI_OP_DEREGISTER_SCALABLE_TARGET)},
    [GSI_SETTING_KINESIS] = {"Kinesis destination", GSI_SETTING_AT_HANDOVER, .ask = ask_by_name,
                             .read_op = GSI_OP_DESCRIBE_KINESIS_STREAMING_DESTINATION,
                             .stays =
                                 "a destination must be in its table's account and Region: enable one there",
                             .not_copied = "its consumers would get the changes of two tables",
                             .value = kinesis_value, .write = kinesis_write, .is_pending = kinesis_is_pending,
                             .failure = kinesis_failure,
                             .write_ops = GSI_OP_BIT(GSI_OP_ENABLE_KINESIS_STREAMING_DESTINATION)},
    [GSI_SETTING_INSIGHTS] = {"Contributor Insights", GSI_SETTING_BEFORE_PAUSE, .ask = insights_ask,
                              .value = insights_value, .adapt = gsi_setting_keep_shared,
                              .write = insights_write, .is_pending = insights_is_pending,
                              .failure = insights_failure,
                              .write_ops = GSI_OP_BIT(GSI_OP_UPDATE_CONTRIBUTOR_INSIGHTS)},
};
