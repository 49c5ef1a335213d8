/* Reads every setting of the source. To carry them: reads the target's, compares, and sets what differs. */
#include "table/settings.h"

#include "table/setting_table.h"

struct row {
    struct gsi_reading source;
    struct gsi_reading target;
    json_t *wanted;
    bool matched; /* the target had it already */
    struct gsi_optional_calls writes;
};

struct gsi_settings {
    struct gsi_client *client;
    struct gsi_table *table;
    struct row rows[GSI_SETTING_COUNT];
    json_t *tags;

    struct gsi_table *target;
    bool compared;
    enum gsi_setting_time time; /* of the settings that are being set */
};

struct gsi_settings *gsi_settings_new(struct gsi_client *client, const struct gsi_table *table,
                                      enum gsi_settings_scope scope)
{
    struct gsi_settings *settings = gsi_alloc(1, sizeof *settings);
    settings->client = client;
    settings->table = gsi_table_copy(table);
    for (size_t i = 0; i < GSI_SETTING_COUNT; i++)
        if (scope == GSI_SETTINGS_ALL || i == GSI_SETTING_TTL)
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
        gsi_reading_free(&row->target);
        gsi_optional_calls_free(&row->writes);
        json_decref(row->wanted);
    }
    json_decref(settings->tags);
    gsi_table_free(settings->table);
    gsi_table_free(settings->target);
    free(settings);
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
    const struct gsi_reading *reading = &settings->rows[GSI_SETTING_KINESIS].source;
    *unreadable = reading->calls.problem != NULL;
    return reading->value;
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
}

static void begin_carrying(struct gsi_settings *settings, const struct gsi_table *target)
{
    settings->target = gsi_table_copy(target);
    for (size_t i = 0; i < GSI_SETTING_COUNT; i++) {
        const struct gsi_setting *setting = &gsi_setting_table[i];
        struct row *row = &settings->rows[i];
        row->wanted = json_deep_copy(row->source.value);
        if (row->wanted && setting->adapt)
            setting->adapt(row->wanted, settings->table, target);
        row->wanted = gsi_setting_unless_empty(row->wanted);
        if (row->wanted)
            gsi_reading_start(&row->target, setting, settings->target);
    }
}

static bool compare(struct gsi_settings *settings, bool adopted)
{
    bool done = true;
    for (size_t i = 0; i < GSI_SETTING_COUNT; i++)
        done &= gsi_reading_step(&settings->rows[i].target, settings->client);
    for (size_t i = 0; done && i < GSI_SETTING_COUNT; i++) {
        const struct gsi_setting *setting = &gsi_setting_table[i];
        struct row *row = &settings->rows[i];
        if (!row->wanted)
            continue;
        row->matched =
            (setting->suffices ? setting->suffices : gsi_setting_covers)(row->target.value, row->wanted);
        if (!row->matched && !adopted && setting->write)
            setting->write(&row->writes, &row->target, row->wanted);
    }
    return done;
}

bool gsi_settings_carry(struct gsi_settings *settings, const struct gsi_table *target, bool adopted)
{
    if (!gsi_settings_read(settings))
        return false;
    if (!settings->target)
        begin_carrying(settings, target);
    if (!settings->compared)
        settings->compared = compare(settings, adopted);
    while (settings->compared && settings->time <= GSI_SETTING_LAST) {
        bool done = true;
        for (size_t i = 0; i < GSI_SETTING_COUNT; i++)
            if (gsi_setting_table[i].time == settings->time)
                done &= gsi_optional_calls_step(&settings->rows[i].writes, settings->client);
        if (!done)
            return false;
        settings->time++;
    }
    return settings->compared;
}

/* NULL if the target has the setting, or will have it. */
static const char *why_not_carried(const struct gsi_settings *settings, size_t id, bool adopted)
{
    static const char left_alone[] = "the target existed already, and its settings are left as they are";
    const struct gsi_setting *setting = &gsi_setting_table[id];
    const struct row *row = &settings->rows[id];
    if (row->matched)
        return NULL;
    if (setting->time == GSI_SETTING_NEVER)
        return setting->remark;
    if (settings->time <= GSI_SETTING_LAST)
        return adopted && id != GSI_SETTING_INDEXES ? left_alone : NULL;
    if (!row->wanted)
        return "it applied only to indexes that were dropped";
    if (adopted)
        return row->target.calls.problem ? row->target.calls.problem : left_alone;
    return setting->write ? row->writes.problem : "the new table does not have it";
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

json_t *gsi_settings_report(const struct gsi_settings *settings, bool adopted)
{
    json_t *report = json_array();
    struct gsi_buf detail = {0};
    for (size_t i = 0; i < GSI_SETTING_COUNT; i++) {
        const struct gsi_setting *setting = &gsi_setting_table[i];
        const struct row *row = &settings->rows[i];
        const char *status = "unreadable";
        detail.size = 0;
        if (row->source.value) {
            const char *reason = why_not_carried(settings, i, adopted);
            const char *remark = reason                               ? reason
                                 : setting->time != GSI_SETTING_NEVER ? setting->remark
                                                                      : NULL;
            status = reason ? "not_carried" : "carried";
            (setting->describe ? setting->describe
                               : describe_value)(row->wanted ? row->wanted : row->source.value, &detail);
            if (remark)
                gsi_buf_printf(&detail, "; %s", remark);
        } else if (row->source.calls.problem) {
            gsi_buf_add_text(&detail, row->source.calls.problem);
        } else {
            continue;
        }
        json_array_append_new(report, json_pack("{s:s, s:s, s:o}", "name", setting->name, "status", status,
                                                "detail", gsi_json_format("%s", gsi_buf_text(&detail))));
    }
    gsi_buf_free(&detail);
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
    for (size_t i = 0; i < GSI_SETTING_COUNT; i++) {
        const struct gsi_reading *source = &settings->rows[i].source;
        if (!source->value && !source->calls.problem)
            continue;
        mark_ops(&source->calls, ops);
        for (unsigned op = 0; !adopted && op < GSI_OP_COUNT; op++)
            if (gsi_setting_table[i].write_ops & GSI_OP_BIT(op))
                ops[op] = true;
    }
}

void gsi_settings_scaling_ops(const struct gsi_settings *settings, bool ops[GSI_OP_COUNT])
{
    const struct gsi_reading *scaling = &settings->rows[GSI_SETTING_SCALING].source;
    if (settings->table->on_demand)
        return;
    ops[GSI_OP_DESCRIBE_SCALABLE_TARGETS] = ops[GSI_OP_DESCRIBE_SCALING_POLICIES] = true;
    if (json_object_get(scaling->value, "table") || !scaling->calls.replies || scaling->calls.problem)
        ops[GSI_OP_REGISTER_SCALABLE_TARGET] = ops[GSI_OP_PUT_SCALING_POLICY] = true;
}
