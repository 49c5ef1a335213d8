#include "table/setting.h"

#include <stdio.h>

#define INDEX_PREFIX "index/"

void gsi_reading_start(struct gsi_setting_reading *reading, const struct gsi_setting *setting,
                       const struct gsi_table *table)
{
    *reading = (struct gsi_setting_reading){.setting = setting, .table = table};
    if (setting->ask)
        setting->ask(reading);
    /* A call by name would be answered for the caller's own table of that name. */
    if (table->in_other_account && reading->calls.first && !setting->crosses_accounts) {
        gsi_optional_calls_free(&reading->calls);
        gsi_optional_calls_fail(&reading->calls, gsi_strdup("the table is in another account"));
    }
}

bool gsi_reading_step(struct gsi_setting_reading *reading, struct gsi_client *client)
{
    if (reading->setting && !reading->done && gsi_optional_calls_step(&reading->calls, client)) {
        reading->done = true;
        if (!reading->calls.problem)
            reading->value = gsi_setting_unless_empty(reading->setting->value(reading));
    }
    return reading->done || !reading->setting;
}

void gsi_reading_free(struct gsi_setting_reading *reading)
{
    gsi_optional_calls_free(&reading->calls);
    json_decref(reading->value);
    *reading = (struct gsi_setting_reading){0};
}

json_t *gsi_setting_unless_empty(json_t *value)
{
    if (!json_is_object(value) || json_object_size(value))
        return value;
    json_decref(value);
    return NULL;
}

bool gsi_setting_covers(const json_t *present, const json_t *wanted)
{
    if (!json_is_object(wanted))
        return json_is_number(wanted) && json_is_number(present)
                   ? json_number_value(wanted) == json_number_value(present)
                   : json_equal(present, wanted);
    const char *name = NULL;
    const json_t *member = NULL;
    json_object_foreach ((json_t *)wanted, name, member)
        if (!gsi_setting_covers(json_object_get(present, name), member))
            return false;
    return json_is_object(present);
}

const char *gsi_setting_index_of(const char *member)
{
    return gsi_after(member, INDEX_PREFIX);
}

struct gsi_setting_member gsi_setting_member(const char *index)
{
    struct gsi_setting_member member = {"table"};
    if (index && *index)
        (void)snprintf(member.text, sizeof member.text, INDEX_PREFIX "%s", index);
    return member;
}

void gsi_setting_keep_shared(json_t *value, const struct gsi_table *source, const struct gsi_table *target)
{
    for (size_t i = 0; i < source->indexes.count; i++) {
        const char *name = source->indexes.at[i].name;
        if (!gsi_index_find(&target->indexes, name))
            json_object_del(value, gsi_setting_member(name).text);
    }
}

void gsi_setting_name_member(const char *member, struct gsi_buf *out)
{
    const char *index = gsi_setting_index_of(member);
    gsi_buf_printf(out, "%s%s%s", out->size ? ", " : "", index ? "index " : "", index ? index : member);
}
