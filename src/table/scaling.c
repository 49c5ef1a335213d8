#include "table/scaling.h"

#include <inttypes.h>

#define TRACKING "TargetTrackingScalingPolicyConfiguration"
#define SCALE_IN_SUSPENDED "DynamicScalingInSuspended"
#define METRIC "PredefinedMetricSpecification.PredefinedMetricType"

struct gsi_scaling {
    struct gsi_client *client;
    enum gsi_scaling_action action;
    struct gsi_table *table; /* with only the index in question, if there is one */
    bool whole_table;
    struct gsi_setting_reading reading;
    struct gsi_optional_calls writes;
    bool planned;
    bool found; /* there is scaling to give or to remove */
};

/* A new string such as "table/orders/index/by-customer". */
static json_t *resource_id(const struct gsi_table *table, const char *member)
{
    return gsi_setting_index_of(member) ? gsi_json_format("table/%s/%s", table->name, member)
                                        : gsi_json_format("table/%s", table->name);
}

void gsi_scaling_ask(struct gsi_setting_reading *reading)
{
    const struct gsi_table *table = reading->table;
    if (table->on_demand)
        return;
    json_t *ids = json_array();
    gsi_optional_calls_add(&reading->calls, GSI_OP_DESCRIBE_SCALABLE_TARGETS,
                           json_pack("{s:s, s:o}", "ServiceNamespace", "dynamodb", "ResourceIds", ids));
    for (struct gsi_table_part part = {0}; gsi_table_next_part(table, &part);) {
        json_t *id = resource_id(table, gsi_setting_member(part.index).text);
        json_array_append_new(ids, id);
        gsi_optional_calls_add(&reading->calls, GSI_OP_DESCRIBE_SCALING_POLICIES,
                               json_pack("{s:s, s:O}", "ServiceNamespace", "dynamodb", "ResourceId", id));
    }
}

/* The part of `value` for a described target or policy, or NULL if that is another table's. */
static json_t *entry_for(json_t *value, const struct gsi_table *table, const json_t *described)
{
    const char *name = strchr(gsi_json_text(described, "ResourceId"), '/');
    size_t length = strlen(table->name);
    if (!name || strncmp(name + 1, table->name, length) != 0)
        return NULL;
    const char *rest = name + 1 + length;
    if (*rest && *rest != '/')
        return NULL;
    bool read = strstr(gsi_json_text(described, "ScalableDimension"), "ReadCapacityUnits") != NULL;
    return gsi_json_object_in(gsi_json_object_in(value, *rest ? rest + 1 : "table"), read ? "read" : "write");
}

static void add_target(json_t *entry, const json_t *target)
{
    static const char *const members[] = {"MinCapacity", "MaxCapacity", "SuspendedState"};
    for (size_t i = 0; entry && i < GSI_COUNT(members); i++) {
        json_t *member = json_object_get(target, members[i]);
        if (member && !json_is_null(member))
            json_object_set(gsi_json_object_in(entry, "target"), members[i], member);
    }
}

/* The service allows one policy on a predefined metric. Any other kind names its own table's metrics. */
static void add_policy(json_t *entry, const json_t *policy)
{
    if (*gsi_json_text(policy, TRACKING "." METRIC))
        json_object_set(entry, "tracking", json_object_get(policy, TRACKING));
    else
        json_object_set(entry, "custom", json_object_get(policy, "PolicyName"));
}

json_t *gsi_scaling_value(const struct gsi_setting_reading *reading)
{
    json_t *value = json_object();
    size_t page = 0, i = 0;
    const json_t *reply = NULL, *described = NULL;
    json_array_foreach (reading->calls.replies, page, reply) {
        json_array_foreach (json_object_get(reply, "ScalableTargets"), i, described)
            add_target(entry_for(value, reading->table, described), described);
        json_array_foreach (json_object_get(reply, "ScalingPolicies"), i, described)
            add_policy(entry_for(value, reading->table, described), described);
    }
    return value;
}

void gsi_scaling_describe(const json_t *value, struct gsi_buf *out)
{
    const char *member = NULL, *kind = NULL;
    json_t *entries = NULL, *entry = NULL;
    json_object_foreach ((json_t *)value, member, entries) {
        gsi_setting_name_member(member, out);
        json_object_foreach (entries, kind, entry)
            gsi_buf_printf(out, " %s %" PRId64 "-%" PRId64, kind,
                           gsi_json_integer(entry, "target.MinCapacity"),
                           gsi_json_integer(entry, "target.MaxCapacity"));
    }
}

void gsi_scaling_adapt(json_t *value, const struct gsi_table *source, const struct gsi_table *target)
{
    gsi_setting_keep_shared(value, source, target);
    for (size_t i = 0; i < target->indexes.count; i++) {
        const struct gsi_index *index = &target->indexes.at[i];
        if (!index->local && !gsi_index_find(&source->indexes, index->name))
            json_object_set(value, gsi_setting_member(index->name).text, json_object_get(value, "table"));
    }
}

/* A new request that names one scalable target. */
static json_t *new_dimension(const struct gsi_table *table, const char *member, const char *kind)
{
    return json_pack("{s:s, s:o, s:o}", "ServiceNamespace", "dynamodb", "ResourceId",
                     resource_id(table, member), "ScalableDimension",
                     gsi_json_format("dynamodb:%s:%sCapacityUnits",
                                     gsi_setting_index_of(member) ? "index" : "table",
                                     strcmp(kind, "read") == 0 ? "Read" : "Write"));
}

static bool may_scale_in(const json_t *entry)
{
    return json_object_get(entry, "tracking") &&
           !gsi_json_flag(entry, "target.SuspendedState." SCALE_IN_SUSPENDED);
}

void gsi_scaling_hold(json_t *value)
{
    const char *member = NULL, *kind = NULL;
    json_t *entries = NULL, *entry = NULL;
    json_object_foreach (value, member, entries)
        json_object_foreach (entries, kind, entry)
            if (may_scale_in(entry))
                json_object_set_new(gsi_json_object_in(gsi_json_object_in(entry, "target"), "SuspendedState"),
                                    SCALE_IN_SUSPENDED, json_true());
}

void gsi_scaling_list_releases(const json_t *value, const struct gsi_table *target, const char *region,
                               json_t *commands)
{
    const char *member = NULL, *kind = NULL;
    json_t *entries = NULL, *entry = NULL;
    json_object_foreach ((json_t *)value, member, entries)
        json_object_foreach (entries, kind, entry) {
            json_t *dimension = new_dimension(target, member, kind);
            if (may_scale_in(entry))
                json_array_append_new(
                    commands,
                    gsi_json_format(
                        "aws application-autoscaling register-scalable-target --region %s "
                        "--service-namespace dynamodb "
                        "--resource-id %s --scalable-dimension %s --suspended-state " SCALE_IN_SUSPENDED
                        "=false",
                        region, gsi_json_text(dimension, "ResourceId"),
                        gsi_json_text(dimension, "ScalableDimension")));
            json_decref(dimension);
        }
}

static void write_entry(struct gsi_optional_calls *calls, const struct gsi_table *table, const char *member,
                        const char *kind, const json_t *entry)
{
    json_t *dimension = new_dimension(table, member, kind);
    json_t *target = json_copy(dimension);
    json_object_update(target, json_object_get(entry, "target"));
    gsi_optional_calls_add(calls, GSI_OP_REGISTER_SCALABLE_TARGET, target);

    json_t *tracking = json_object_get(entry, "tracking");
    if (tracking) {
        json_t *name = gsi_json_format("%.40s:%.200s", gsi_json_text(tracking, METRIC),
                                       gsi_json_text(dimension, "ResourceId"));
        json_t *policy = json_pack("{s:o, s:s, s:O}", "PolicyName", name, "PolicyType",
                                   "TargetTrackingScaling", TRACKING, tracking);
        json_object_update(policy, dimension);
        gsi_optional_calls_add(calls, GSI_OP_PUT_SCALING_POLICY, policy)->follows = true;
    }
    if (json_object_get(entry, "custom"))
        gsi_optional_calls_fail(calls,
                                gsi_format("policy %s is tied to its own table's metrics: write it anew",
                                           gsi_json_text(entry, "custom")));
    json_decref(dimension);
}

void gsi_scaling_write(struct gsi_optional_calls *calls, const struct gsi_setting_reading *target,
                       json_t *wanted)
{
    const char *member = NULL, *kind = NULL;
    json_t *entries = NULL, *entry = NULL;
    json_object_foreach (wanted, member, entries)
        json_object_foreach (entries, kind, entry)
            if (!gsi_setting_covers(json_object_get(json_object_get(target->value, member), kind), entry))
                write_entry(calls, target->table, member, kind, entry);
}

struct gsi_scaling *gsi_scaling_new(struct gsi_client *client, const struct gsi_table *table,
                                    const char *index, enum gsi_scaling_action action)
{
    static const struct gsi_setting setting = {.ask = gsi_scaling_ask, .value = gsi_scaling_value};
    struct gsi_scaling *scaling = gsi_alloc(1, sizeof *scaling);
    *scaling = (struct gsi_scaling){client, action, gsi_table_copy(table), .whole_table = !index};
    if (index) {
        struct gsi_index only = {0};
        (void)snprintf(only.name, sizeof only.name, "%s", index);
        gsi_index_list_free(&scaling->table->indexes);
        gsi_index_add(&scaling->table->indexes, &only);
    }
    gsi_reading_start(&scaling->reading, &setting, scaling->table);
    return scaling;
}

void gsi_scaling_free(struct gsi_scaling *scaling)
{
    if (!scaling)
        return;
    gsi_reading_free(&scaling->reading);
    gsi_optional_calls_free(&scaling->writes);
    gsi_table_free(scaling->table);
    free(scaling);
}

static void plan_giving(struct gsi_scaling *scaling, const char *member)
{
    json_t *value = scaling->reading.value;
    const char *kind = NULL;
    json_t *entry = NULL;
    json_object_foreach (json_object_get(value, "table"), kind, entry) {
        /* A run that was killed between the two calls has left a target without a policy. */
        const json_t *own = json_object_get(json_object_get(value, member), kind);
        if (!json_object_get(own, "tracking") && !json_object_get(own, "custom"))
            write_entry(&scaling->writes, scaling->table, member, kind, entry);
        scaling->found = true;
    }
}

/* Deregistering a target also deletes its policies. */
static void plan_removal(struct gsi_scaling *scaling, const char *member)
{
    const char *kind = NULL;
    json_t *entry = NULL;
    json_object_foreach (json_object_get(scaling->reading.value, member), kind, entry) {
        gsi_optional_calls_add(&scaling->writes, GSI_OP_DEREGISTER_SCALABLE_TARGET,
                               new_dimension(scaling->table, member, kind))
            ->harmless = "ObjectNotFoundException";
        scaling->found = true;
    }
}

static void plan_writes(struct gsi_scaling *scaling)
{
    for (struct gsi_table_part part = {0}; gsi_table_next_part(scaling->table, &part);)
        if (part.index || scaling->whole_table)
            (scaling->action == GSI_SCALING_GIVE ? plan_giving : plan_removal)(
                scaling, gsi_setting_member(part.index).text);
}

bool gsi_scaling_step(struct gsi_scaling *scaling)
{
    if (!gsi_reading_step(&scaling->reading, scaling->client))
        return false;
    if (!scaling->planned)
        plan_writes(scaling);
    scaling->planned = true;
    return gsi_optional_calls_step(&scaling->writes, scaling->client);
}

enum gsi_scaling_outcome gsi_scaling_outcome(const struct gsi_scaling *scaling, const char **problem)
{
    *problem = scaling->reading.calls.problem ? scaling->reading.calls.problem : scaling->writes.problem;
    if (*problem)
        return scaling->reading.calls.problem ? GSI_SCALING_UNREADABLE : GSI_SCALING_REFUSED;
    return scaling->found ? GSI_SCALING_DONE : GSI_SCALING_NONE;
}
