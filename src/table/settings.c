/* Reads every setting of the source. To carry them: matches the capacity, then copies each in its turn. */
#include "table/settings.h"

#include "table/capacity.h"
#include "table/policy.h"
#include "table/scaling.h"
#include "table/setting_copy.h"
#include "table/setting_table.h"

struct row {
    struct gsi_setting_reading source;
    struct gsi_setting_copy copy;
};

struct gsi_settings {
    struct gsi_client *client;
    struct gsi_destination destination;
    struct gsi_table *table;
    struct row rows[GSI_SETTING_COUNT];
    json_t *tags;
    json_t *former_ttls; /* an array, or NULL: callers may still point into them */

    enum gsi_setting_time done;  /* settings up to this time are left as an earlier step left them */
    enum gsi_setting_time until; /* the last time whose settings are being carried; NEVER before that */
    struct gsi_capacity *capacity;
    bool copies_begun;
};

struct gsi_settings *gsi_settings_new(struct gsi_client *client, const struct gsi_table *table,
                                      enum gsi_settings_scope scope)
{
    struct gsi_settings *settings = gsi_alloc(1, sizeof *settings);
    settings->client = settings->destination.client = client;
    settings->table = gsi_table_copy(table);
    for (size_t i = 0; i < GSI_SETTING_COUNT; i++)
        if (scope == GSI_SETTINGS_ALL || i == GSI_SETTING_TTL ||
            (scope == GSI_SETTINGS_TTL_AND_POLICY && i == GSI_SETTING_POLICY))
            gsi_reading_start(&settings->rows[i].source, &gsi_setting_table[i], settings->table);
    return settings;
}

void gsi_settings_free(struct gsi_settings *settings)
{
    if (!settings)
        return;
    for (size_t i = 0; i < GSI_SETTING_COUNT; i++) {
        struct row *row = &settings->rows[i];
        gsi_reading_free(&row->source);
        gsi_setting_copy_free(&row->copy);
    }
    json_decref(settings->tags);
    json_decref(settings->former_ttls);
    gsi_table_free(settings->table);
    gsi_capacity_free(settings->capacity);
    free(settings);
}

void gsi_settings_set_destination(struct gsi_settings *settings, struct gsi_destination destination)
{
    settings->destination = destination;
}

void gsi_settings_adjust(struct gsi_settings *settings, bool (*adjust)(void *user, size_t id, json_t *value),
                         void *user)
{
    for (size_t id = 0; id < GSI_SETTING_COUNT; id++) {
        json_t **value = &settings->rows[id].source.value;
        if (*value && !adjust(user, id, *value))
            gsi_json_replace(value, NULL);
    }
}

bool gsi_settings_cross(const struct gsi_settings *settings)
{
    return settings->destination.client != settings->client || settings->table->in_other_account;
}

/* Why the setting is not for this destination, or NULL. */
static const char *why_left_behind(const struct gsi_settings *settings, size_t id)
{
    const struct gsi_setting *setting = &gsi_setting_table[id];
    if (setting->stays && gsi_settings_cross(settings))
        return setting->stays;
    if (id == GSI_SETTING_ENCRYPTION && settings->destination.kms_key)
        return "the target has the key given with --target-kms-key";
    return settings->destination.is_copy ? setting->not_copied : NULL;
}

bool gsi_settings_read(struct gsi_settings *settings)
{
    bool done = true;
    for (size_t i = 0; i < GSI_SETTING_COUNT; i++)
        done &= gsi_reading_step(&settings->rows[i].source, settings->client);
    const json_t *tags = settings->rows[GSI_SETTING_TAGS].source.value;
    if (tags && !settings->tags)
        settings->tags = gsi_setting_tag_list(tags);
    return done;
}

const char *gsi_settings_ttl_attribute(const struct gsi_settings *settings)
{
    return json_string_value(settings->rows[GSI_SETTING_TTL].source.value);
}

bool gsi_settings_ttl_is_known(const struct gsi_settings *settings)
{
    return !settings->rows[GSI_SETTING_TTL].source.calls.problem;
}

void gsi_settings_forget_ttl(struct gsi_settings *settings)
{
    if (!settings)
        return;
    struct gsi_setting_reading *reading = &settings->rows[GSI_SETTING_TTL].source;
    if (!settings->former_ttls)
        settings->former_ttls = json_array();
    json_array_append(settings->former_ttls, reading->value);
    gsi_reading_free(reading);
    gsi_reading_start(reading, &gsi_setting_table[GSI_SETTING_TTL], settings->table);
}

int gsi_settings_recovery_days(const struct gsi_settings *settings)
{
    return (int)json_integer_value(settings->rows[GSI_SETTING_RECOVERY].source.value);
}

const json_t *gsi_settings_tags(const struct gsi_settings *settings)
{
    return settings->tags;
}

json_t *gsi_settings_kinesis_streams(const struct gsi_settings *settings, bool *unreadable)
{
    const struct gsi_setting_reading *reading = &settings->rows[GSI_SETTING_KINESIS].source;
    *unreadable = reading->calls.problem != NULL;
    return reading->value;
}

bool gsi_settings_have_policy(const struct gsi_settings *settings)
{
    return settings->rows[GSI_SETTING_POLICY].source.value != NULL;
}

bool gsi_settings_show_retired(const struct gsi_settings *settings, const char *own_token)
{
    return gsi_policy_shows_retired(&settings->rows[GSI_SETTING_POLICY].source, own_token);
}

const char *gsi_settings_policy_problem(const struct gsi_settings *settings)
{
    return settings->rows[GSI_SETTING_POLICY].source.calls.problem;
}

const char *gsi_settings_tag(const struct gsi_settings *settings, const char *key)
{
    size_t page = 0, i = 0;
    const json_t *reply = NULL, *tag = NULL;
    json_array_foreach (settings->rows[GSI_SETTING_TAGS].source.calls.replies, page, reply)
        json_array_foreach (json_object_get(reply, "Tags"), i, tag)
            if (gsi_json_is(tag, "Key", key))
                return gsi_json_text(tag, "Value");
    return NULL;
}

void gsi_settings_add_to_create(const struct gsi_settings *settings, json_t *request)
{
    if (settings->tags)
        json_object_set_new(request, "Tags", json_deep_copy(settings->tags));
    /* Without a key's id, this asks for the AWS managed key, which is the closest to the source's. */
    const char *key = settings->destination.kms_key;
    if (key || (gsi_settings_cross(settings) && json_object_get(request, "SSESpecification")))
        json_object_set_new(
            request, "SSESpecification",
            json_pack("{s:b, s:s, s:s*}", "Enabled", true, "SSEType", "KMS", "KMSMasterKeyId", key));
}

/* A new value, or NULL if nothing of the source's applies to the target. */
static json_t *adapted(const struct gsi_settings *settings, size_t id)
{
    json_t *value = json_deep_copy(settings->rows[id].source.value);
    if (value && gsi_setting_table[id].adapt)
        gsi_setting_table[id].adapt(value, settings->table, gsi_capacity_target(settings->capacity));
    return gsi_setting_unless_empty(value);
}

static void begin_copies(struct gsi_settings *settings, const struct gsi_table *target, bool adopted)
{
    for (size_t i = 0; i < GSI_SETTING_COUNT; i++) {
        if (gsi_setting_table[i].time <= settings->done)
            continue;
        bool is_due = gsi_setting_table[i].time <= settings->until && !why_left_behind(settings, i);
        json_t *wanted = is_due ? adapted(settings, i) : NULL;
        if (i == GSI_SETTING_SCALING && !adopted && !settings->destination.is_copy)
            gsi_scaling_hold(wanted);
        gsi_setting_copy_free(&settings->rows[i].copy);
        if (wanted)
            gsi_setting_copy_start(&settings->rows[i].copy, &gsi_setting_table[i], target, wanted, !adopted);
    }
    settings->copies_begun = true;
}

/* A setting is written once those of earlier times are. The last waits until they are read back. */
static bool step_copies(struct gsi_settings *settings)
{
    bool written = true, ended = true;
    for (enum gsi_setting_time time = 0; time <= settings->until; time++) {
        bool its_turn = time == GSI_SETTING_LAST ? ended : written;
        for (size_t i = 0; i < GSI_SETTING_COUNT; i++) {
            struct gsi_setting_copy *copy = &settings->rows[i].copy;
            if (gsi_setting_table[i].time != time || !copy->stage)
                continue;
            gsi_setting_copy_step(copy, settings->destination.client, its_turn);
            written &= copy->stage > GSI_COPY_WRITING;
            ended &= copy->stage > GSI_COPY_READING_BACK;
        }
    }
    return ended;
}

static bool carry_until(struct gsi_settings *settings, enum gsi_setting_time until,
                        const struct gsi_table *target, bool adopted)
{
    if (!gsi_settings_read(settings))
        return false;
    if (settings->until < until) {
        settings->done = until == GSI_SETTING_LAST ? GSI_SETTING_NEVER : settings->until;
        settings->until = until;
        settings->copies_begun = false;
        if (!settings->done) {
            enum gsi_capacity_scope scope =
                until == GSI_SETTING_BEFORE_PAUSE ? GSI_CAPACITY_MATCH : GSI_CAPACITY_ADD;
            gsi_capacity_free(settings->capacity);
            settings->capacity =
                gsi_capacity_new(settings->client, settings->table, settings->destination.client, target,
                                 adopted || settings->destination.is_copy ? GSI_CAPACITY_COMPARE : scope);
        }
    }
    if (!gsi_capacity_step(settings->capacity))
        return false;
    /* The description of an earlier pass may show a stream that has been turned off since. */
    if (!settings->copies_begun)
        begin_copies(settings, settings->done ? target : gsi_capacity_target(settings->capacity), adopted);
    return step_copies(settings);
}

bool gsi_settings_prepare(struct gsi_settings *settings, const struct gsi_table *target, bool adopted)
{
    return carry_until(settings, GSI_SETTING_BEFORE_PAUSE, target, adopted);
}

bool gsi_settings_start_streams(struct gsi_settings *settings, const struct gsi_table *target, bool adopted)
{
    return carry_until(settings, GSI_SETTING_BY_UPDATE, target, adopted);
}

bool gsi_settings_carry(struct gsi_settings *settings, const struct gsi_table *target, bool adopted)
{
    return carry_until(settings, GSI_SETTING_LAST, target, adopted);
}

json_t *gsi_settings_adapted_policy(const struct gsi_settings *settings)
{
    return adapted(settings, GSI_SETTING_POLICY);
}

const char *gsi_settings_carried_view(const struct gsi_settings *settings)
{
    return settings->rows[GSI_SETTING_STREAM].copy.stage == GSI_COPY_CARRIED
               ? gsi_table_stream_view(settings->table)
               : NULL;
}

const char *gsi_settings_shortfall(const struct gsi_settings *settings)
{
    return gsi_capacity_shortfall(settings->capacity);
}

/* Whether the target has the setting, or some of it, from the tool. */
static bool was_given(const struct gsi_setting_copy *copy)
{
    return copy->may_write && (copy->stage == GSI_COPY_CARRIED || copy->writes.replies);
}

void gsi_settings_list_todo(const struct gsi_settings *settings, json_t *todo)
{
    if (!was_given(&settings->rows[GSI_SETTING_SCALING].copy))
        return;
    const struct gsi_table *target = gsi_capacity_target(settings->capacity);
    json_t *value = adapted(settings, GSI_SETTING_SCALING), *commands = json_array();
    gsi_scaling_list_releases(value, target, gsi_client_region(settings->destination.client), commands);
    for (size_t i = 0; i < json_array_size(commands); i++)
        json_array_append_new(
            todo, gsi_json_format("Once the application has used %s for an hour, resume scale-in: %s",
                                  target->label, json_string_value(json_array_get(commands, i))));
    json_decref(commands);
    json_decref(value);
}

/* NULL if the target has the setting, or will have it. */
static const char *why_not_carried(const struct gsi_settings *settings, size_t id, bool adopted)
{
    static const char left_alone[] = "the target existed already, and its settings are left as they are";
    const struct gsi_setting *setting = &gsi_setting_table[id];
    const struct gsi_setting_copy *copy = &settings->rows[id].copy;
    bool tried = settings->copies_begun && setting->time <= settings->until;
    if (copy->stage == GSI_COPY_CARRIED)
        return NULL;
    if (why_left_behind(settings, id))
        return why_left_behind(settings, id);
    if (setting->time == GSI_SETTING_NEVER || (!tried && !adopted && id == GSI_SETTING_WARM))
        return setting->remark;
    if (!tried)
        return adopted && id != GSI_SETTING_INDEXES ? left_alone : NULL;
    if (!copy->stage)
        return "it applied only to indexes that were dropped or redefined";
    if (copy->problem)
        return copy->problem;
    if (adopted)
        return left_alone;
    if (setting->time == GSI_SETTING_WITH_CAPACITY && gsi_capacity_refusal(settings->capacity))
        return gsi_capacity_refusal(settings->capacity);
    return id == GSI_SETTING_WARM ? setting->remark : "the new table does not have it";
}

static void describe_value(const json_t *value, struct gsi_buf *out)
{
    const char *member = NULL;
    const json_t *unused = NULL;
    json_object_foreach ((json_t *)value, member, unused)
        gsi_setting_name_member(member, out);
    if (json_is_integer(value))
        gsi_buf_printf(out, "%d days", (int)json_integer_value(value));
    else if (!json_is_object(value))
        gsi_buf_add_text(out, json_is_true(value) ? "on" : json_string_value(value));
}

/* Returns the status. */
static const char *describe_row(const struct gsi_settings *settings, size_t id, bool adopted,
                                struct gsi_buf *out)
{
    const struct gsi_setting *setting = &gsi_setting_table[id];
    const struct row *row = &settings->rows[id];
    if (!row->source.value) {
        gsi_buf_add_text(out, row->source.calls.problem);
        return "unreadable";
    }
    const char *reason = why_not_carried(settings, id, adopted);
    const json_t *value = row->copy.wanted ? row->copy.wanted : row->source.value;
    (setting->describe ? setting->describe : describe_value)(value, out);
    if (reason)
        gsi_buf_printf(out, "; %s", reason);
    /* A remark is about what a rebuild sets, even if only in part. */
    bool set_by_tool = reason ? was_given(&row->copy) : !adopted && setting->time != GSI_SETTING_NEVER;
    if (set_by_tool && setting->remark && !settings->destination.is_copy)
        gsi_buf_printf(out, "; %s", setting->remark);
    return reason ? "not_carried" : row->copy.stage == GSI_COPY_CARRIED ? "carried" : "to_carry";
}

json_t *gsi_settings_report(const struct gsi_settings *settings, bool adopted)
{
    json_t *report = json_array();
    for (size_t i = 0; i < GSI_SETTING_COUNT; i++) {
        if (!settings->rows[i].source.value && !settings->rows[i].source.calls.problem)
            continue;
        struct gsi_buf detail = {0};
        const char *status = describe_row(settings, i, adopted, &detail);
        json_array_append_new(report,
                              json_pack("{s:s, s:s, s:o}", "name", gsi_setting_table[i].name, "status",
                                        status, "detail", gsi_json_format("%s", gsi_buf_text(&detail))));
        gsi_buf_free(&detail);
    }
    return report;
}

static void mark_ops(const struct gsi_optional_calls *calls, bool ops[GSI_OP_COUNT])
{
    for (const struct gsi_optional_call *optional = calls->first; optional; optional = optional->next)
        ops[optional->op] = true;
}

void gsi_settings_read_ops(const struct gsi_settings *settings, bool ops[GSI_OP_COUNT])
{
    for (size_t i = 0; i < GSI_SETTING_COUNT; i++)
        mark_ops(&settings->rows[i].source.calls, ops);
}

void gsi_settings_carry_ops(const struct gsi_settings *settings, bool adopted, bool ops[GSI_OP_COUNT])
{
    ops[GSI_OP_UPDATE_TABLE] |= !adopted; /* the source's capacity may change before cutover */
    for (size_t i = 0; i < GSI_SETTING_COUNT; i++) {
        const struct gsi_setting_reading *source = &settings->rows[i].source;
        if ((!source->value && !source->calls.problem) || why_left_behind(settings, i))
            continue;
        mark_ops(&source->calls, ops);
        for (unsigned op = 0; !adopted && op < GSI_OP_COUNT; op++)
            if (gsi_setting_table[i].write_ops & GSI_OP_BIT(op))
                ops[op] = true;
    }
}

void gsi_settings_scaling_ops(const struct gsi_settings *settings, bool ops[GSI_OP_COUNT])
{
    const struct gsi_setting_reading *scaling = &settings->rows[GSI_SETTING_SCALING].source;
    if (settings->table->on_demand)
        return;
    ops[GSI_OP_DESCRIBE_SCALABLE_TARGETS] = ops[GSI_OP_DESCRIBE_SCALING_POLICIES] = true;
    if (json_object_get(scaling->value, "table") || !scaling->calls.replies || scaling->calls.problem)
        ops[GSI_OP_REGISTER_SCALABLE_TARGET] = ops[GSI_OP_PUT_SCALING_POLICY] =
            ops[GSI_OP_DEREGISTER_SCALABLE_TARGET] = true;
}

void gsi_settings_drop_ops(const struct gsi_settings *settings, const char *index, bool ops[GSI_OP_COUNT])
{
    const struct gsi_setting_reading *scaling = &settings->rows[GSI_SETTING_SCALING].source;
    if (json_object_get(scaling->value, gsi_setting_member(index).text) || scaling->calls.problem)
        ops[GSI_OP_DEREGISTER_SCALABLE_TARGET] = true;
}
