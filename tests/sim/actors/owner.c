#include "actors/owner.h"

#include "actors/application.h"
#include "check/evidence.h"
#include "core/dice.h"
#include "core/trace.h"
#include "scenario.h"
#include "service/operations.h"
#include "service/service.h"
#include "service/stream.h"

#define RETRY (2 * SECOND)

static int jobs;

static const char *throughput(int units)
{
    return units ? format(",'ProvisionedThroughput':{'ReadCapacityUnits':%d,'WriteCapacityUnits':%d}", units,
                          units)
                 : "";
}

static const char *key_schema(const char *hash, const char *range)
{
    return format("'KeySchema':[{'AttributeName':'%s','KeyType':'HASH'}%s]", hash,
                  range ? format(",{'AttributeName':'%s','KeyType':'RANGE'}", range) : "");
}

static const char *definition(const char *name, const char *type)
{
    return format("{'AttributeName':'%s','AttributeType':'%s'}", name, type);
}

static const char *index_entry(const char *name, const char *attribute, bool local)
{
    return format("{'IndexName':'%s',%s,'Projection':{'ProjectionType':'ALL'}%s}", name,
                  local ? key_schema("pk", attribute) : key_schema(attribute, NULL),
                  throughput(local ? 0 : scenario.capacity));
}

static const char *joined(const char *list, const char *entry)
{
    return *list ? format("%s,%s", list, entry) : entry;
}

/* `change` is NULL for a table like the source. */
static void create(const char *name, const struct migration *change)
{
    bool by_ref = change && change->new_key, sorted = scenario.has_sort_key && !by_ref;
    const char *hash = by_ref ? "ref" : "pk", *definitions = definition(hash, "S"), *global = "", *local = "";
    if (sorted)
        definitions = joined(definitions, definition("sk", "N"));
    if (scenario.has_gsi) {
        definitions = joined(definitions, definition("shelf", "S"));
        global = index_entry("by-shelf", "shelf", false);
    }
    if (change && change->index) {
        const char **list = change->index_is_local ? &local : &global;
        definitions = joined(definitions, definition(change->index_attribute, change->index_type));
        *list = joined(*list, index_entry(change->index, change->index_attribute, change->index_is_local));
    }
    service_call(BY_OWNER, "CreateTable",
                 "{'TableName':'%s','BillingMode':'%s',%s,'AttributeDefinitions':[%s]%s%s%s}", name,
                 scenario.capacity ? "PROVISIONED" : "PAY_PER_REQUEST",
                 key_schema(hash, sorted ? "sk" : NULL), definitions, throughput(scenario.capacity),
                 *global ? format(",'GlobalSecondaryIndexes':[%s]", global) : "",
                 *local ? format(",'LocalSecondaryIndexes':[%s]", local) : "");
}

static void set_ttl(const char *table, bool on)
{
    service_call(BY_OWNER, "UpdateTimeToLive",
                 "{'TableName':'%s','TimeToLiveSpecification':{'Enabled':%s,'AttributeName':'" TTL_ATTRIBUTE
                 "'}}",
                 table, on ? "true" : "false");
}

static const char *turn_stream_on(const char *table, const char *view)
{
    return service_call(
        BY_OWNER, "UpdateTable",
        "{'TableName':'%s','StreamSpecification':{'StreamEnabled':true,'StreamViewType':'%s'}}", table, view);
}

static void give_settings(const char *arn)
{
#define ABOUT_SOURCE "{'TableName':'" FIRST_TABLE "',"
#define SCALED                                                        \
    "{'ServiceNamespace':'dynamodb','ResourceId':'table/" FIRST_TABLE \
    "','ScalableDimension':'dynamodb:table:WriteCapacityUnits',"
    service_call(BY_OWNER, "TagResource", "{'ResourceArn':'%s','Tags':[{'Key':'team','Value':'shop'}]}", arn);
    service_call(BY_OWNER, "UpdateTable", ABOUT_SOURCE "'DeletionProtectionEnabled':true}");
    service_call(BY_OWNER, "EnableKinesisStreamingDestination",
                 ABOUT_SOURCE "'StreamArn':'arn:aws:kinesis:" REGION ":" ACCOUNT ":stream/audit'}");
    service_call(BY_OWNER, "UpdateContributorInsights", ABOUT_SOURCE "'ContributorInsightsAction':'ENABLE'}");
    service_call(BY_OWNER, "PutResourcePolicy",
                 "{'ResourceArn':'%s','Policy':'{\\'Version\\':\\'2012-10-17\\',\\'Statement\\':[{\\'Sid\\':"
                 "\\'Audit\\',"
                 "\\'Effect\\':\\'Allow\\',\\'Principal\\':{\\'AWS\\':\\'444455556666\\'},\\'Action\\':\\'"
                 "dynamodb:Scan\\',"
                 "\\'Resource\\':\\'%s\\'}]}'}",
                 arn, arn);
    if (!scenario.capacity)
        return;
    service_call(BY_OWNER, "RegisterScalableTarget", SCALED "'MinCapacity':5,'MaxCapacity':20000}");
    service_call(
        BY_OWNER, "PutScalingPolicy",
        SCALED
        "'PolicyName':'writes','PolicyType':'TargetTrackingScaling',"
        "'TargetTrackingScalingPolicyConfiguration':{'TargetValue':70,'PredefinedMetricSpecification':{"
        "'PredefinedMetricType':'DynamoDBWriteCapacityUtilization'}}}");
}

void owner_set_up(void)
{
    create(scenario.source, NULL);
    if (scenario.adopts)
        create(scenario.target, scenario.migration);
    pass_time(MINUTE);
    struct table *source = table_find(scenario.source);
    if (scenario.has_settings)
        give_settings(source->arn);
    if (scenario.has_settings || scenario.load == THROUGH_S3)
        service_call(BY_OWNER, "UpdateContinuousBackups",
                     ABOUT_SOURCE "'PointInTimeRecoverySpecification':{'PointInTimeRecoveryEnabled':true}}");
    if (scenario.owner_view)
        turn_stream_on(scenario.source, scenario.owner_view);
    if (scenario.adopts && chance(20))
        turn_stream_on(scenario.target, chance(50) ? "KEYS_ONLY" : "NEW_AND_OLD_IMAGES");
    pass_time(chance(50) ? 0 : 5 * MINUTE);
    application_begin();
    if (scenario.migration->route == PLAIN_COPY && chance(40))
        copy_some_items();
    if (scenario.migration->route == PLAIN_COPY && chance(25))
        write_foreign_items(BY_OWNER, (int)roll(1, 5));
    source->stated_count = chance(70) ? scenario.items : 0;
    redescribe(source);
    pass_time(roll_scale(10 * MINUTE, 2 * DAY));
    if (scenario.source_ttl)
        set_ttl(scenario.source, true);
    if (scenario.target_ttl && !scenario.target_ttl_is_late)
        set_ttl(scenario.target, true);
}

bool owner_is_busy(void)
{
    return jobs > 0;
}

static bool is_in_use(const char *error)
{
    return error && same(error, "ResourceInUseException");
}

static void restore_stream(void *subject, int64_t tag)
{
    const char *error = turn_stream_on(scenario.source, scenario.owner_view);
    if (is_in_use(error)) {
        schedule(RETRY, restore_stream, subject, tag);
        return;
    }
    TRACE(STORY, "owner", "turns its stream on again: %s", error ? error : "ok");
    jobs--;
}

void owner_replace_stream(void)
{
    const struct stream *stream = table_find_even_deleted(scenario.source)->stream;
    if (!stream || !stream->is_owners ||
        service_call(BY_OWNER, "UpdateTable",
                     "{'TableName':'%s','StreamSpecification':{'StreamEnabled':false}}", scenario.source))
        return;
    TRACE(STORY, "owner", "turns its stream off, to replace it");
    jobs++;
    schedule(roll(SECOND, 30 * SECOND), restore_stream, NULL, 0);
}

void owner_match_ttl(void)
{
    const struct table *target = table_find(scenario.target);
    if (!target || !target->ttl_attribute || table_find_even_deleted(scenario.source)->ttl_attribute)
        return;
    TRACE(STORY, "owner", "turns TTL on for %s", scenario.source);
    set_ttl(scenario.source, true);
}

void owner_set_target_ttl(bool on)
{
    TRACE(STORY, "owner", "turns TTL %s for %s", on ? "on" : "off", scenario.target);
    set_ttl(scenario.target, on);
}

void owner_raise_capacity(void)
{
    int units = (int)(table_find_even_deleted(scenario.source)->capacity.write + roll(1, 1000));
    if (!service_call(BY_OWNER, "UpdateTable", "{'TableName':'%s'%s}", scenario.source, throughput(units)))
        TRACE(STORY, "owner", "raises %s to %d units", scenario.source, units);
}

void owner_unprotect_target(void)
{
    const struct table *target = table_find(scenario.target);
    if (target && target->protected)
        service_call(BY_OWNER, "UpdateTable", "{'TableName':'%s','DeletionProtectionEnabled':false}",
                     target->name);
}

/* `subject` is the table that has to go. */
static void clear_target(void *subject, int64_t tag)
{
    const struct table *doomed = subject;
    if (doomed->status) {
        owner_unprotect_target();
        service_call(BY_OWNER, "DeleteTable", "{'TableName':'%s'}", scenario.target);
    } else if (scenario.adopts && !table_find(scenario.target)) {
        create(scenario.target, scenario.migration);
    } else if (!table_is(table_find(scenario.target), "CREATING")) {
        jobs--;
        return;
    }
    schedule(RETRY, clear_target, subject, tag);
}

void owner_clear_target(void)
{
    struct table *target = table_find(scenario.target);
    if (!target || handover.target == target)
        return;
    TRACE(STORY, "owner", "deletes %s%s", scenario.target, scenario.adopts ? ", and makes it anew" : "");
    jobs++;
    clear_target(target, 0);
}
