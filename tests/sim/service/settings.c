/* Tags, TTL, recovery, Kinesis, Contributor Insights, and Application Auto Scaling, which only remembers. */
#include "service/settings.h"

#include <inttypes.h>

#include "core/dice.h"
#include "service/habits.h"
#include "service/operations.h"

struct settings *settings_of(struct table *table)
{
    if (!table->settings) {
        table->settings = keep(sizeof *table->settings);
        table->settings->tags = item_parse(gsi_span_of("{}"));
    }
    return table->settings;
}

bool list_tags(struct request *request, struct table *table)
{
    const struct item *tags = settings_of(table)->tags;
    reply(request, "{'Tags':[");
    for (size_t i = 0; i < tags->count; i++)
        reply(request, "%s{'Key':'%.*s','Value':%.*s}", i ? "," : "", SPAN(tags->attributes[i].name),
              SPAN(tags->attributes[i].value));
    reply(request, "]}");
    return true;
}

bool tag_resource(struct request *request, struct table *table)
{
    struct settings *settings = settings_of(table);
    for (struct walk tag = walk_of(wire_at(request->body, "Tags")); walk_next(&tag);)
        settings->tags =
            item_with(settings->tags, wire_text(tag.value, "Key"), keep_span(wire_at(tag.value, "Value")));
    return true;
}

bool describe_ttl(struct request *request, struct table *table)
{
    if (table->ttl_attribute)
        reply(request, "{'TimeToLiveDescription':{'TimeToLiveStatus':'ENABLED','AttributeName':'%s'}}",
              table->ttl_attribute);
    else
        reply(request, "{'TimeToLiveDescription':{'TimeToLiveStatus':'DISABLED'}}");
    return true;
}

bool update_ttl(struct request *request, struct table *table)
{
    struct gsi_span wanted = wire_at(request->body, "TimeToLiveSpecification");
    bool on = wire_flag(wanted, "Enabled");
    if (on == (table->ttl_attribute != NULL))
        return refuse(request, "ValidationException", "TimeToLive is already %s",
                      on ? "enabled" : "disabled");
    table_set_ttl(table, on ? wire_text(wanted, "AttributeName") : NULL);
    reply(request, "{'TimeToLiveSpecification':%.*s}", SPAN(wanted));
    return true;
}

bool describe_backups(struct request *request, struct table *table)
{
    int64_t days = settings_of(table)->recovery_days;
    reply(request,
          "{'ContinuousBackupsDescription':{'ContinuousBackupsStatus':'ENABLED','"
          "PointInTimeRecoveryDescription':{"
          "'PointInTimeRecoveryStatus':'%s'",
          days ? "ENABLED" : "DISABLED");
    if (days)
        reply(request, ",'RecoveryPeriodInDays':%" PRId64, days);
    reply(request, "}}}");
    return true;
}

bool update_backups(struct request *request, struct table *table)
{
    enum { DEFAULT_DAYS = 35 };
    struct gsi_span wanted = wire_at(request->body, "PointInTimeRecoverySpecification");
    int64_t days = wire_integer(wanted, "RecoveryPeriodInDays");
    settings_of(table)->recovery_days =
        wire_flag(wanted, "PointInTimeRecoveryEnabled") ? (days ? days : DEFAULT_DAYS) : 0;
    return describe_backups(request, table);
}

static void begin(const struct request *request, struct slow_setting *setting, const char *value)
{
    setting->value = value;
    setting->settles = now() + roll(0, habits.table_change);
    setting->fails = request->from.author == BY_TOOL && chance(habits.setting_failure_percent);
}

static const char *status_of(const struct slow_setting *setting, const char *on, const char *failed)
{
    if (!setting->value)
        return "DISABLED";
    return now() < setting->settles ? "ENABLING" : (setting->fails ? failed : on);
}

bool describe_kinesis(struct request *request, struct table *table)
{
    const struct slow_setting *kinesis = &settings_of(table)->kinesis;
    reply(request, "{'TableName':'%s','KinesisDataStreamDestinations':[", table->name);
    if (kinesis->value)
        reply(request, "{'StreamArn':'%s','DestinationStatus':'%s'}", kinesis->value,
              status_of(kinesis, "ACTIVE", "ENABLE_FAILED"));
    reply(request, "]}");
    return true;
}

bool enable_kinesis(struct request *request, struct table *table)
{
    struct slow_setting *kinesis = &settings_of(table)->kinesis;
    if (kinesis->value && !(kinesis->fails && now() >= kinesis->settles))
        return refuse(request, "ValidationException",
                      "Table is not in a valid state to enable Kinesis Streaming Destination: "
                      "EnableKinesisStreamingDestination must be DISABLED or ENABLE_FAILED to perform ENABLE "
                      "operation.");
    begin(request, kinesis, wire_text(request->body, "StreamArn"));
    reply(request, "{'TableName':'%s','StreamArn':'%s','DestinationStatus':'ENABLING'}", table->name,
          kinesis->value);
    return true;
}

/* Only the table's own: an index never has any. */
bool describe_insights(struct request *request, struct table *table)
{
    const char *index = wire_text(request->body, "IndexName");
    reply(request, "{'TableName':'%s',", table->name);
    if (*index)
        reply(request, "'IndexName':'%s',", index);
    reply(request, "'ContributorInsightsStatus':'%s'}",
          *index ? "DISABLED" : status_of(&settings_of(table)->insights, "ENABLED", "FAILED"));
    return true;
}

bool update_insights(struct request *request, struct table *table)
{
    if (wire_at(request->body, "IndexName").size)
        return refuse_unmodelled(request, "Contributor Insights for an index");
    bool on = same(wire_text(request->body, "ContributorInsightsAction"), "ENABLE");
    begin(request, &settings_of(table)->insights, on ? "on" : NULL);
    return describe_insights(request, table);
}

/* A scalable target or a scaling policy, as it was given. */
struct scaling_entry {
    const char *resource, *dimension;
    const struct item *members; /* NULL once deregistered */
    struct scaling_entry *next;
};

static struct scaling_entry *scalable_targets, *scaling_policies;

static struct scaling_entry *entry_for(struct scaling_entry **list, const struct request *request)
{
    const char *resource = wire_text(request->body, "ResourceId");
    const char *dimension = wire_text(request->body, "ScalableDimension");
    while (*list && !(same((*list)->resource, resource) && same((*list)->dimension, dimension)))
        list = &(*list)->next;
    if (!*list) {
        *list = keep(sizeof **list);
        **list = (struct scaling_entry){resource, dimension};
    }
    return *list;
}

static bool list_entries(struct request *request, const char *member, const struct scaling_entry *entry,
                         struct gsi_span wanted)
{
    reply(request, "{'%s':[", member);
    for (; entry; entry = entry->next) {
        const char *quoted = format("\"%s\"", entry->resource);
        if (entry->members && (!wanted.size || memmem(wanted.data, wanted.size, quoted, strlen(quoted)))) {
            wire_comma(&request->reply);
            item_write(entry->members, 0, &request->reply);
        }
    }
    reply(request, "]}");
    return true;
}

bool describe_scalable_targets(struct request *request)
{
    return list_entries(request, "ScalableTargets", scalable_targets, wire_at(request->body, "ResourceIds"));
}

bool describe_scaling_policies(struct request *request)
{
    return list_entries(request, "ScalingPolicies", scaling_policies, wire_at(request->body, "ResourceId"));
}

/* A member that is left out keeps its value. */
bool register_scalable_target(struct request *request)
{
    struct scaling_entry *entry = entry_for(&scalable_targets, request);
    if (!entry->members)
        entry->members = item_parse(request->body);
    for (struct walk member = walk_of(request->body); walk_next(&member);)
        entry->members = item_with(entry->members, keep_span(member.name).data, keep_span(member.value));
    reply(request, "{}");
    return true;
}

static bool require_target(struct request *request)
{
    return entry_for(&scalable_targets, request)->members ||
           refuse(request, "ObjectNotFoundException", "No scalable target registered");
}

bool deregister_scalable_target(struct request *request)
{
    if (!require_target(request))
        return false;
    entry_for(&scalable_targets, request)->members = NULL;
    entry_for(&scaling_policies, request)->members = NULL;
    reply(request, "{}");
    return true;
}

bool put_scaling_policy(struct request *request)
{
    if (!require_target(request))
        return false;
    entry_for(&scaling_policies, request)->members = item_parse(request->body);
    reply(request, "{}");
    return true;
}
