#include "rebuild/through_s3.h"

#include <inttypes.h>

#include "base/random.h"
#include "engine/item_report.h"
#include "engine/report.h"
#include "engine/tables.h"
#include "rebuild/catch_up.h"
#include "rebuild/expiry.h"
#include "rebuild/fences.h"
#include "rebuild/reopen.h"
#include "rebuild/state_report.h"
#include "rebuild/target_check.h"

static struct gsi_load_state *load_of(const struct gsi_run *run)
{
    return &gsi_state_of(run)->load;
}

/* The saved state of the selected transfer: the export, or the import. */
static struct gsi_transfer_state *transfer_state(const struct gsi_run *run)
{
    return gsi_loading_of(run)->importing ? &load_of(run)->import : &load_of(run)->export;
}

static bool select_transfer(struct gsi_run *run, enum gsi_transfer_kind kind)
{
    struct gsi_loading *loading = gsi_loading_of(run);
    loading->importing = kind == GSI_IMPORT;
    loading->resumed_transfer = transfer_state(run)->token != NULL;
    gsi_transfer_free(loading->transfer);
    const struct gsi_rebuild_state *state = gsi_state_of(run);
    struct gsi_span source = gsi_tied_arn(&state->source);
    char *table = loading->importing ? gsi_strdup(state->target.name)
                                     : gsi_format("%.*s", (int)source.size, source.data);
    loading->transfer = gsi_transfer_new((loading->importing ? &run->target : &run->source)->client, kind,
                                         table, transfer_state(run));
    free(table);
    return true;
}

static bool select_export(struct gsi_run *run)
{
    return select_transfer(run, GSI_EXPORT);
}

static bool select_import(struct gsi_run *run)
{
    return select_transfer(run, GSI_IMPORT);
}

static bool is_unstarted(const struct gsi_run *run)
{
    return !transfer_state(run)->arn;
}

static bool is_started(const struct gsi_run *run)
{
    return !is_unstarted(run);
}

static bool may_have_lost_reply(const struct gsi_run *run)
{
    return transfer_state(run)->token && is_unstarted(run);
}

/* If the search is refused, the token still keeps a recent job from being started twice. */
static bool find_job(struct gsi_run *run)
{
    struct gsi_error refusal = {0};
    if (!gsi_transfer_find(gsi_loading_of(run)->transfer, &refusal))
        return false;
    if (refusal.code)
        gsi_task_note(&run->task, GSI_WARNING, "cannot look for an earlier run's job: %s", refusal.message);
    return true;
}

static bool save_intent(struct gsi_run *run)
{
    if (!transfer_state(run)->token)
        transfer_state(run)->token = gsi_format("add-gsi-%016" PRIx64, gsi_random());
    return gsi_run_save(run);
}

/* Takes the reference to `request`. */
static bool start_job(struct gsi_run *run, json_t *request)
{
    struct gsi_loading *loading = gsi_loading_of(run);
    if (gsi_transfer_start(loading->transfer, request))
        return true;
    if (gsi_task_failed(&run->task) && gsi_transfer_was_refused(loading->transfer) &&
        !loading->resumed_transfer)
        gsi_transfer_state_free(transfer_state(run));
    return false;
}

static bool await_job(struct gsi_run *run)
{
    if (gsi_run_phase_begins(run))
        gsi_task_note(&run->task, GSI_INFO, "waiting for %s; DynamoDB goes on with it if this run is stopped",
                      transfer_state(run)->arn);
    return gsi_run_save(run) && gsi_transfer_await(gsi_loading_of(run)->transfer);
}

/* The export. */

static bool lacks_position(const struct gsi_run *run)
{
    const json_t *position = gsi_state_of(run)->stream.position;
    return gsi_rebuild_is_live(run) &&
           (!position || (double)gsi_stream_deadline(position) < gsi_rebuild_now_s(run));
}

static void ignore_change(void *user, const struct gsi_change *change)
{
    (void)user, (void)change;
}

/* The replication would take its own position, but it needs the target. An export from before the position
 * is of no use, since no record would explain how it differs from the source. */
static bool take_position(struct gsi_run *run)
{
    struct gsi_rebuild_state *state = gsi_state_of(run);
    struct gsi_stream **stream = &gsi_loading_of(run)->stream;
    if (!*stream) {
        *stream = gsi_stream_new(&(struct gsi_stream_spec){.client = run->source.client,
                                                           .arn = state->stream.arn,
                                                           .start = GSI_START_NOW,
                                                           .on_change = ignore_change});
        gsi_stream_sweep(*stream, GSI_SWEEP_UNTIL_QUIET);
    }
    if (!gsi_stream_step(*stream, true)) {
        if (gsi_stream_gap(*stream))
            gsi_run_restart(run, "the source's stream has changed");
        return false;
    }
    if (state->load.export.token)
        gsi_task_note(&run->task, GSI_WARNING,
                      "the stream of %s no longer goes back to its export, so it is exported again",
                      run->source.table->label);
    gsi_json_replace(&state->stream.position, gsi_stream_position(*stream));
    gsi_transfer_state_free(&state->load.export);
    state->load.followed_since_s = 0;
    gsi_stream_free(*stream);
    *stream = NULL;
    return true;
}

/* An export may be of a slightly earlier moment than the one at which it is asked for. */
static bool await_margin(struct gsi_run *run)
{
    int64_t *since_s = &load_of(run)->followed_since_s;
    double margin_s = (double)gsi_client_service(run->source.client)->export_margin_ms / 1000;
    if (!*since_s)
        *since_s = (int64_t)gsi_rebuild_now_s(run) + 1;
    return gsi_rebuild_time_reached(run, (double)*since_s + margin_s);
}

static bool start_export(struct gsi_run *run)
{
    return start_job(run, gsi_transfer_export_request(&load_of(run)->route, run->source.table));
}

static bool note_location(struct gsi_run *run)
{
    struct gsi_load_state *load = load_of(run);
    char *location = gsi_transfer_location(&load->route, load->export.arn);
    if (!load->left_in_bucket)
        load->left_in_bucket = json_array();
    if (!gsi_names_have(load->left_in_bucket, location))
        json_array_append_new(load->left_in_bucket, json_string(location));
    free(location);
    return true;
}

static bool judge_export(struct gsi_run *run)
{
    struct gsi_load_state *load = load_of(run);
    const struct gsi_transfer *transfer = gsi_loading_of(run)->transfer;
    char *failure = gsi_transfer_failure(transfer);
    load->exported_items = gsi_json_integer(gsi_transfer_description(transfer), "ItemCount");
    if (!failure)
        return true;
    gsi_transfer_state_free(&load->export);
    gsi_fail(&run->task.error, GSI_E_SERVICE,
             "the export of %s to the bucket %s failed (%s). Correct that, and the same command exports "
             "again. For another bucket, abort first",
             run->source.table->label, load->route.bucket, failure);
    free(failure);
    return false;
}

/* The stream may have lost the position during a long export, or between two runs. */
static bool confirm_position(struct gsi_run *run)
{
    return !lacks_position(run) || gsi_run_repeat_flow(run);
}

const struct gsi_phase gsi_export_find_flow[] = {
    {NULL, select_export},
    {NULL, find_job, may_have_lost_reply},
    {NULL, note_location, is_started},
    {0},
};

static const struct gsi_phase export_flow[] = {
    {.flow = gsi_export_find_flow},
    {"export", take_position, lacks_position},
    {"export", await_margin, is_unstarted},
    {"export", save_intent, is_unstarted},
    {"export", start_export, is_unstarted},
    {"export", note_location},
    {"export", await_job},
    {"export", judge_export},
    {"export", confirm_position},
    {0},
};

/* The import. */

static bool start_import(struct gsi_run *run)
{
    const struct gsi_load_state *load = load_of(run);
    json_t *create = gsi_tables_create_request(run, run->plan->result);
    bool started = start_job(
        run, gsi_transfer_import_request(&load->route, run->source.table, load->export.arn, create));
    json_decref(create);
    if (gsi_error_is(&run->task.error, "ResourceInUseException")) {
        run->task.error.code = GSI_E_REFUSED;
        gsi_error_advise(&run->task.error, "An import needs a new table: delete that one, or abort and name "
                                           "another table with --target");
    }
    return started;
}

static bool is_being_created_or_deleted(const struct gsi_table *table)
{
    return gsi_json_is(table->description, "TableStatus", "CREATING") ||
           gsi_json_is(table->description, "TableStatus", "DELETING");
}

/* An import that fails may leave a table or none, and the name may have passed to another table since. */
static bool tie_imported_table(struct gsi_run *run)
{
    struct gsi_rebuild_state *state = gsi_state_of(run);
    struct gsi_table_handle *target = &run->target;
    uint64_t *describe_ms = &gsi_rebuild_of(run)->describe_ms;
    if (!target->control)
        target->control = gsi_control_new(target->client, state->target.name);
    while (gsi_task_reached(&run->task, *describe_ms) && gsi_control_find(target->control, &target->table)) {
        const char *id = gsi_json_text(gsi_transfer_description(gsi_loading_of(run)->transfer), "TableId");
        bool ours = target->table && *id && gsi_json_is(target->table->description, "TableId", id);
        if (ours ? !is_being_created_or_deleted(target->table)
                 : gsi_run_phase_has_lasted(run, gsi_client_service(target->client)->description_ms)) {
            state->created_target = ours;
            if (ours)
                gsi_table_tie(&state->target, target->table);
            return true;
        }
        *describe_ms = gsi_task_next_poll_ms(&run->task, run->control.phase.began_ms);
    }
    return false;
}

#define START_AGAIN "Close the rebuild with abort, then start again"

/* Items that the target cannot take make an import fail, but it keeps the rest. The comparison names them. */
static bool require_table(struct gsi_run *run, const json_t *import, const char *failure)
{
    const struct gsi_rebuild_state *state = gsi_state_of(run);
    const char *target = state->target.label;
    struct gsi_error *error = &run->task.error;
    if (!state->created_target && state->target.identity)
        return gsi_rebuild_refuse_lost(run, state, &state->target);
    if (!state->created_target) {
        gsi_transfer_state_free(transfer_state(run));
        return gsi_fail(error, GSI_E_SERVICE,
                        "the import has left no table %s (%s). Correct that, and the same command imports "
                        "again from the same export",
                        target, failure ? failure : "someone has deleted it");
    }
    if (failure && !gsi_json_is(import, "FailureCode", "ItemValidationError"))
        return gsi_fail(error, GSI_E_REFUSED, "the import into %s failed part way (%s). " START_AGAIN, target,
                        failure);
    return gsi_json_integer(import, "ProcessedItemCount") || !state->load.exported_items ||
           gsi_fail(error, GSI_E_REFUSED,
                    "the import into %s found none of the %" PRId64
                    " items that were exported. Check what removes objects from the bucket %s. " START_AGAIN,
                    target, state->load.exported_items, state->load.route.bucket);
}

static bool judge_import(struct gsi_run *run)
{
    const json_t *import = gsi_transfer_description(gsi_loading_of(run)->transfer);
    int64_t exported = load_of(run)->exported_items, imported = gsi_json_integer(import, "ImportedItemCount");
    char *failure = gsi_transfer_failure(gsi_loading_of(run)->transfer);
    bool usable = require_table(run, import, failure);
    free(failure);
    if (usable && imported < exported)
        gsi_report_finding(
            run, "warning", "import_incomplete", NULL,
            "The import took %" PRId64 " of the %" PRId64
            " items that were exported. The comparison copies the rest, or names those that %s cannot take.",
            imported, exported, run->target.table->label);
    return usable;
}

static bool lacks_import(const struct gsi_run *run)
{
    return !gsi_rebuild_has_import(run);
}

const struct gsi_phase gsi_through_s3_flow[] = {
    {.flow = export_flow, .applies = lacks_import},
    {"import", select_import},
    {"import", find_job, may_have_lost_reply},
    {"import", save_intent, is_unstarted},
    {"import", start_import, is_unstarted},
    {"import", await_job},
    {"import", tie_imported_table},
    {"import", judge_import},
    {0},
};

/* Only the search can show that a request which got no answer made no table. */
static bool find_job_for_certain(struct gsi_run *run)
{
    return gsi_transfer_find(gsi_loading_of(run)->transfer, &run->task.error) && !gsi_task_failed(&run->task);
}

static bool forget_import_without_table(struct gsi_run *run)
{
    if (!gsi_state_of(run)->created_target)
        gsi_transfer_state_free(transfer_state(run));
    return gsi_run_save(run);
}

const struct gsi_phase gsi_import_await_flow[] = {
    {"wait for import", select_import},
    {"wait for import", find_job_for_certain, may_have_lost_reply},
    {"wait for import", await_job, is_started},
    {"wait for import", tie_imported_table, is_started},
    {"wait for import", forget_import_without_table},
    {0},
};

/* The next run looks again for the items that the target has rejected. */
static bool note_checked(struct gsi_run *run)
{
    if (gsi_run_phase_begins(run) && gsi_unwritten_count(&run->unwritten))
        gsi_rebuild_note(run, GSI_ON_COMPARED_UNEQUAL, NULL);
    return gsi_rebuild_advance(run, GSI_ON_IMPORT_CHECKED);
}

const struct gsi_phase gsi_import_repair_flow[] = {
    {.flow = gsi_target_check_flow},
    {.flow = gsi_repair_flow},
    {"verify", note_checked},
    {"verify", gsi_require_all_written},
    {0},
};

/* The stream is left where it is, and a watch would take these inserts for someone else's. */
static bool begin_filling(struct gsi_run *run)
{
    gsi_rebuild_start_replication(run, GSI_REPLICATE_MISSING);
    gsi_replication_follow(gsi_rebuild_of(run)->replication, (struct gsi_source_stream){0});
    gsi_replication_hold(gsi_rebuild_of(run)->replication, false);
    gsi_json_replace(&gsi_state_of(run)->watch.position, NULL);
    return true;
}

static bool end_filling(struct gsi_run *run)
{
    gsi_rebuild_stop_jobs(run);
    gsi_report_set(run, "verification", NULL);
    return true;
}

const struct gsi_phase gsi_import_fill_flow[] = {
    {"prepare", gsi_reopen_tables},
    {"prepare", gsi_expiry_check},
    {"verify", begin_filling},
    {.flow = gsi_repair_flow},
    {"verify", end_filling},
    {"verify", note_checked},
    {0},
};

void gsi_through_s3_progress(const struct gsi_run *run, struct gsi_progress *progress)
{
    const struct gsi_loading *loading = gsi_loading_of(run);
    const json_t *import = loading->importing ? gsi_transfer_description(loading->transfer) : NULL;
    if (!gsi_json_is(import, "ImportStatus", "IN_PROGRESS"))
        return;
    progress->items = gsi_json_number(import, "ProcessedItemCount");
    progress->total_items = (double)load_of(run)->exported_items;
}

void gsi_through_s3_conclude(struct gsi_run *run)
{
    const struct gsi_rebuild_state *state = gsi_state_of(run);
    enum gsi_command command = run->request->command;
    bool is_over = state->stage != GSI_STAGE_CREATING && state->stage != GSI_STAGE_ABORTING;
    size_t i = 0;
    const json_t *location = NULL;
    json_array_foreach (is_over &&command != GSI_COMMAND_SYNC ? state->load.left_in_bucket : NULL, i,
                        location)
        gsi_report_finding(run, "note", "export_left", NULL,
                           "%s holds an export of %s, which is no longer needed. add-gsi never deletes from "
                           "a bucket: remove it with aws s3 rm --recursive once the export has ended.",
                           json_string_value(location), state->source.label);
}
