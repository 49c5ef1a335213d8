/* copy --create: makes the target like the source, and gives it the source's settings once it is full.
 *
 * The copy's own record is tied to the target's identity, so the intent to create is a record of its own. It
 * is saved before CreateTable, and removed once the settings are carried. */
#include <stdio.h>

#include "aws/arn.h"
#include "commands/copy.h"
#include "commands/crossing.h"
#include "engine/pointer.h"
#include "engine/report.h"
#include "engine/tables.h"

/* Limits on the whole account can hold CreateTable up. */
enum { CREATION_S = 3600 };

static const char INTENT_KIND[] = "create";

static bool find_tables(struct gsi_run *run)
{
    gsi_write_admission_read(&gsi_copy_of(run)->admission, run);
    return gsi_tables_describe(run, run->request->target, false) && gsi_tables_require_distinct(run);
}

static bool lacks_source(const struct gsi_run *run)
{
    return !run->source.table;
}

static bool require_source(struct gsi_run *run)
{
    return gsi_control_describe(run->source.control, &run->source.table);
}

static bool open_intent(struct gsi_run *run)
{
    struct gsi_copy *copy = gsi_copy_of(run);
    if (!gsi_run_use_store(run, NULL))
        return false;
    struct gsi_buf key = {0};
    gsi_table_identity(run->source.table, &key);
    gsi_buf_printf(&key, "#%s#%s", gsi_client_region(run->target.client),
                   gsi_bare_table_name(run->request->target));
    copy->intent_key = gsi_buf_text(&key);
    copy->intent = gsi_record_of_table(run->store, INTENT_KIND, copy->intent_key);
    return true;
}

static bool read_intent(struct gsi_run *run)
{
    struct gsi_copy *copy = gsi_copy_of(run);
    if (!gsi_record_read(copy->intent, false) || !gsi_write_admission_read(&copy->admission, run))
        return false;
    if (!run->target.table)
        return !gsi_is_arn(run->request->target) ||
               gsi_fail(&run->task.error, GSI_E_USAGE,
                        "--create makes a table in the account of the target's credentials, so it takes a "
                        "name and not an ARN. Give the name, with --target-region or --target-profile");
    double after_s = gsi_json_number(run->target.table->description, "CreationDateTime") -
                     gsi_json_number(gsi_record_document(copy->intent), "creating_at");
    copy->made_target = after_s > -GSI_INTENT_LIFE_S && after_s < CREATION_S;
    if (!copy->made_target)
        gsi_report_finding(run, "note", "target_exists", NULL,
                           "%s exists already, so its schema and its settings stay as they are",
                           run->target.label);
    return true;
}

static bool is_ours_to_set_up(const struct gsi_run *run)
{
    return !run->target.table || gsi_copy_of(run)->made_target;
}

static bool has_rebuilds_stream(const struct gsi_run *run)
{
    const struct gsi_write_admission *admission = &gsi_copy_of(run)->admission;
    for (size_t i = 0; i < GSI_COUNT(admission->source); i++) {
        const struct gsi_stream_state *stream = &admission->source[i].own.stream;
        if (stream->own && gsi_stream_is_current(stream, run->source.table))
            return true;
    }
    return false;
}

static bool plan_target(struct gsi_run *run)
{
    struct gsi_table source = *run->source.table;
    run->plan = gsi_plan_make(&source, &run->request->wanted, &run->task.error);
    if (!run->plan)
        return false;
    struct gsi_table *result = run->plan->result;
    (void)snprintf(result->name, sizeof result->name, "%s", gsi_bare_table_name(run->request->target));
    result->in_other_account = false;
    gsi_table_set_place(result, gsi_client_place(run->target.client));

    source.description = json_copy(source.description);
    if (has_rebuilds_stream(run))
        json_object_del(source.description, "StreamSpecification");
    run->source.settings = gsi_tables_new_settings(run, &source);
    json_decref(source.description);
    return true;
}

static bool read_settings(struct gsi_run *run)
{
    if (!gsi_settings_read(run->source.settings))
        return false;
    if (!run->target.table)
        gsi_crossing_report(run);
    return true;
}

/* Another worker may have just asked for it. */
static bool is_being_created(const struct gsi_run *run)
{
    return run->target.table && !run->request->dry_run &&
           gsi_json_is(run->target.table->description, "TableStatus", "CREATING");
}

static bool await_target(struct gsi_run *run)
{
    return gsi_control_await_active(run->target.control, &run->target.table);
}

const struct gsi_phase gsi_copy_find_target_flow[] = {
    {"inspect", find_tables},
    {"inspect", require_source, lacks_source},
    {"inspect", open_intent},
    {"inspect", read_intent},
    {"inspect", plan_target, is_ours_to_set_up},
    {"inspect", read_settings, is_ours_to_set_up},
    {"create target", await_target, is_being_created},
    {0},
};

static bool ask_consent(struct gsi_run *run)
{
    struct gsi_buf caution = {0};
    gsi_crossing_add_caution(run, &caution);
    bool consented =
        !caution.size || gsi_run_consent(run, "%sCreate %s?", gsi_buf_text(&caution), run->target.label);
    gsi_buf_free(&caution);
    return consented;
}

static bool save_intent(struct gsi_run *run)
{
    json_t *intent = json_pack("{s:I}", "creating_at", (json_int_t)gsi_client_time(run->target.client));
    bool saved = gsi_pointer_put(run, run->store, INTENT_KIND, gsi_copy_of(run)->intent_key, intent);
    json_decref(intent);
    return saved;
}

static bool create(struct gsi_run *run)
{
    json_t *request = gsi_tables_create_request(run, run->plan->result);
    gsi_copy_of(run)->made_target = gsi_control_create(run->target.control, request, &run->target.table);
    json_decref(request);
    return gsi_copy_of(run)->made_target;
}

const struct gsi_phase gsi_copy_create_flow[] = {
    {"create target", ask_consent},
    {"create target", save_intent},
    {"create target", create},
    {0},
};

/* A table of another shape is someone else's, whenever it was made. */
static bool carry(struct gsi_run *run)
{
    bool adopted = !gsi_table_same_shape(run->target.table, run->plan->result, NULL);
    if (!gsi_settings_carry(run->source.settings, run->target.table, adopted))
        return false;
    gsi_report_set(run, "settings", gsi_settings_report(run->source.settings, adopted));
    return true;
}

static bool remove_intent(struct gsi_run *run)
{
    return gsi_pointer_put(run, run->store, INTENT_KIND, gsi_copy_of(run)->intent_key, NULL);
}

const struct gsi_phase gsi_copy_settings_flow[] = {
    {"carry settings", carry},
    {"carry settings", remove_intent},
    {0},
};
