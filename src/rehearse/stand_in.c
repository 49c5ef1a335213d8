#include "rehearse/stand_in.h"

#include <stdio.h>

#include "schema/wire.h"
#include "table/replicas.h"
#include "table/setting_table.h"

enum { ITEMS = 200 };

/* An index that is still being built is left for apply to add. */
static struct gsi_table *new_stand_in(const struct gsi_run *run)
{
    const struct gsi_table *real = run->source.table;
    struct gsi_table *table = gsi_table_copy(real);
    (void)snprintf(table->name, sizeof table->name, "%s",
                   gsi_scratch_name(gsi_rehearsal_of(run)->scratch, GSI_SCRATCH_SOURCE));
    gsi_index_list_free(&table->indexes);
    for (const struct gsi_index *index = real->indexes.at; index < real->indexes.at + real->indexes.count;
         index++)
        if (!gsi_index_is_deleting(index) &&
            !(gsi_index_is_building(index) && gsi_index_find(&run->plan->additions, index->name)))
            gsi_index_add(&table->indexes, index);
    for (struct gsi_table_part part = {0}; gsi_table_next_part(table, &part);)
        part.throughput->provisioned = (struct gsi_units){GSI_STAND_IN_READ_UNITS, GSI_STAND_IN_WRITE_UNITS};
    return table;
}

static void shrink_scaling(json_t *value)
{
    const char *member, *kind;
    json_t *entries, *entry;
    json_object_foreach (value, member, entries)
        json_object_foreach (entries, kind, entry) {
            int units = strcmp(kind, "read") == 0 ? GSI_STAND_IN_READ_UNITS : GSI_STAND_IN_WRITE_UNITS;
            json_object_update_new(gsi_json_object_in(entry, "target"),
                                   json_pack("{s:i, s:i}", "MinCapacity", units, "MaxCapacity", 2 * units));
        }
}

/* Returns whether it had any. */
static bool drop_denials(json_t *policy)
{
    json_t *given = json_object_get(policy, "Statement"), *allowed = json_array();
    size_t count = json_is_array(given) ? json_array_size(given) : 1;
    for (size_t i = 0; i < count; i++) {
        json_t *statement = json_is_array(given) ? json_array_get(given, i) : given;
        if (gsi_json_is(statement, "Effect", "Allow"))
            json_array_append(allowed, statement);
    }
    size_t kept = json_array_size(allowed);
    json_object_set_new(policy, "Statement", allowed);
    if (!kept)
        json_object_clear(policy);
    return kept < count;
}

static bool adjust_setting(void *user, size_t id, json_t *value)
{
    static const char *const reasons[GSI_SETTING_COUNT] = {
        [GSI_SETTING_KINESIS] = "its consumers would get made-up items",
        [GSI_SETTING_PROTECTION] = "it would keep the scratch tables from being removed",
        [GSI_SETTING_STREAM_POLICY] = "no rebuild carries it",
        [GSI_SETTING_WARM] = "pre-warming is billed",
    };
    if (reasons[id])
        gsi_rehearsal_leave_out(user, gsi_setting_table[id].name, reasons[id]);
    if (id == GSI_SETTING_SCALING)
        shrink_scaling(value);
    if (id == GSI_SETTING_POLICY && drop_denials(value))
        gsi_rehearsal_leave_out(user, "the resource policy's Deny statements",
                                "they could keep the scratch tables from being removed");
    return !reasons[id] && (id != GSI_SETTING_POLICY || json_object_size(value));
}

static bool create(struct gsi_run *run)
{
    struct gsi_rehearsal *rehearsal = gsi_rehearsal_of(run);
    struct gsi_settings *settings = run->source.settings;
    struct gsi_table *wanted = new_stand_in(run);
    if (gsi_run_phase_begins(run)) {
        rehearsal->old = (struct gsi_rehearsed_table){run->source.client,
                                                      gsi_control_new(run->source.client, wanted->name)};
        gsi_settings_set_destination(settings,
                                     (struct gsi_destination){.client = run->source.client, .is_copy = true});
        gsi_settings_adjust(settings, adjust_setting, rehearsal);
        if (gsi_table_has_replicas(run->source.table))
            gsi_rehearsal_leave_out(rehearsal, "replicas", "the scratch tables are in one Region");
    }
    json_t *request = gsi_wire_create_table(wanted);
    gsi_settings_add_to_create(settings, request);
    bool created = gsi_control_create(rehearsal->old.control, request, &rehearsal->old.table);
    json_decref(request);
    gsi_table_free(wanted);
    return created;
}

static bool make_items(struct gsi_run *run)
{
    struct gsi_rehearsal *rehearsal = gsi_rehearsal_of(run);
    struct gsi_made_up_items items =
        gsi_made_up_items_make(rehearsal->old.table, run->plan, gsi_scratch_token(rehearsal->scratch), ITEMS);
    rehearsal->application = gsi_application_new(&run->task, items);
    gsi_application_move(rehearsal->application, rehearsal->old.client, rehearsal->old.table, false);
    return items.count ||
           gsi_fail(&run->task.error, GSI_E_USAGE,
                    "no item could be made up that suits these keys and rules. Rehearse with simpler rules");
}

static bool fill(struct gsi_run *run)
{
    return gsi_application_fill(gsi_rehearsal_of(run)->application);
}

static bool carry_settings(struct gsi_run *run)
{
    return gsi_settings_carry(run->source.settings, gsi_rehearsal_of(run)->old.table, false);
}

/* Capacity differs on purpose, and so may the indexes. Another account's key cannot be used. */
static bool is_meant_to_be_carried(const struct gsi_run *run, const char *name)
{
    for (size_t id = 0; id < GSI_SETTING_COUNT; id++)
        if (strcmp(gsi_setting_table[id].name, name) == 0)
            return gsi_setting_table[id].time > GSI_SETTING_WITH_CAPACITY &&
                   !(gsi_setting_table[id].stays && run->source.table->in_other_account);
    return false;
}

static bool judge_settings(struct gsi_run *run)
{
    struct gsi_rehearsal *rehearsal = gsi_rehearsal_of(run);
    json_t *report = gsi_settings_report(run->source.settings, false), *setting;
    struct gsi_buf carried = {0};
    size_t i;
    json_array_foreach (report, i, setting) {
        const char *name = gsi_json_text(setting, "name"), *detail = gsi_json_text(setting, "detail");
        if (gsi_json_is(setting, "status", "carried"))
            gsi_buf_printf(&carried, "%s%s", carried.size ? ", " : "", name);
        else if (gsi_json_is(setting, "status", "unreadable"))
            gsi_rehearsal_leave_out(rehearsal, name, detail);
        else if (is_meant_to_be_carried(run, name))
            gsi_checklist_observe(&rehearsal->checklist, GSI_ASSUME_SETTINGS, GSI_OBSERVED_FAILED, -1,
                                  "%s: %s", name, detail);
    }
    gsi_checklist_observe(&rehearsal->checklist, GSI_ASSUME_SETTINGS, GSI_OBSERVED_HELD, -1, "%s",
                          gsi_buf_text(&carried));
    gsi_buf_free(&carried);
    json_decref(report);
    return true;
}

const struct gsi_phase gsi_stand_in_flow[] = {
    {NULL, create}, {NULL, make_items}, {NULL, fill}, {NULL, carry_settings}, {NULL, judge_settings}, {0},
};
