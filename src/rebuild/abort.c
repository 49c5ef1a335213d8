/* abort: undoes an open rebuild. The target is deleted only if the tool created it, nobody else has written
 * to it, and the source is still there. */
#include "engine/report.h"
#include "rebuild/copying.h"
#include "rebuild/handover.h"
#include "rebuild/live.h"
#include "rebuild/lookout.h"
#include "rebuild/lookup.h"
#include "rebuild/reopen.h"

/* A write takes a moment to show in a stream. */
enum { STREAM_DELAY_MS = 1000 };

struct undoing {
    struct gsi_work work;
    bool has_source; /* each is the very table of the rebuild */
    bool has_target;
    bool deletes;
};

static struct undoing *undoing_of(const struct gsi_run *run)
{
    return run->data;
}

static bool admit(struct gsi_run *run, const json_t *state)
{
    enum gsi_stage stage = gsi_stage_of(state);
    if (stage == GSI_STAGE_NONE) {
        gsi_report_state(run, "none",
                         "%s has no open rebuild. To cancel the build of an index, add --index NAME.",
                         gsi_run_table_name(run));
        return gsi_run_succeed(run);
    }
    if ((stage != GSI_STAGE_CUTTING_OVER && stage != GSI_STAGE_DONE) ||
        gsi_ledger_lost_target(run->ledger, state))
        return true;
    const char *target = gsi_json_text(state, "target.name");
    return gsi_fail(
        &run->task.error, GSI_E_REFUSED,
        "%s has been cut over to %s, which the application may be using. To go back, %sdelete %s yourself",
        gsi_run_table_name(run), target, stage == GSI_STAGE_DONE ? "" : "finish the cutover, then ", target);
}

static bool peek(struct gsi_run *run)
{
    const json_t *state = NULL;
    if (!gsi_reopen_peek(run, true, &state) || !admit(run, state))
        return false;
    return !state || gsi_run_consent(run, "Abort the rebuild of %s, and %s %s?", gsi_run_table_name(run),
                                     gsi_json_flag(state, "target.created") ? "delete" : "stop filling",
                                     gsi_json_text(state, "target.name"));
}

static bool acquire(struct gsi_run *run)
{
    return gsi_reopen_acquire(run) && admit(run, gsi_run_state(run));
}

static bool find_tables(struct gsi_run *run)
{
    struct undoing *undoing = undoing_of(run);
    json_t *state = gsi_run_state(run);
    if (!gsi_work_describe(run, false))
        return false;
    /* A run that stopped during CreateTable has not tied the table yet. */
    bool untied = run->target.table && !gsi_json_at(state, "target.identity");
    undoing->has_source = gsi_state_is_tied(state, "source", run->source.table);
    undoing->has_target = untied || gsi_state_is_tied(state, "target", run->target.table);
    undoing->deletes = undoing->has_target && gsi_json_flag(state, "target.created") &&
                       (undoing->has_source || run->request->overwrite);
    if (!undoing->has_source || !undoing->has_target)
        return true;
    if (gsi_state_is_live(state)
            ? gsi_json_at(state, "watch.arn") && !gsi_live_has_stream(run, &run->target, "watch")
            : gsi_run_stage(run) == GSI_STAGE_COPYING || gsi_run_stage(run) == GSI_STAGE_VERIFYING)
        json_object_set_new(state, "unsure", json_true());
    return gsi_work_route(run, state);
}

static bool has_status(const struct gsi_table *table, const char *status)
{
    return gsi_json_is(table->description, "TableStatus", status);
}

static bool checks(const struct gsi_run *run)
{
    const struct undoing *undoing = undoing_of(run);
    bool under_way = gsi_run_stage(run) == GSI_STAGE_ABORTING &&
                     (!undoing->deletes || has_status(run->target.table, "DELETING"));
    return undoing->has_source && undoing->has_target && !run->request->overwrite && !under_way;
}

/* Before the copy began, any item in the table is someone else's. */
static bool must_be_empty(const struct gsi_run *run)
{
    return checks(run) && undoing_of(run)->deletes && !gsi_json_at(gsi_run_state(run), "target.identity") &&
           !has_status(run->target.table, "CREATING");
}

static bool spare_if_filled(struct gsi_run *run)
{
    return gsi_probe_emptiness(&gsi_work_of(run)->probe, run->target.client, run->target.table->name,
                               &undoing_of(run)->deletes);
}

static bool saw_others(const struct gsi_run *run)
{
    return checks(run) && gsi_lookout_saw_others(run);
}

static bool has_watch(const struct gsi_run *run)
{
    return checks(run) && gsi_live_has_stream(run, &run->target, "watch") && !gsi_lookout_is_unsure(run);
}

static bool await_records(struct gsi_run *run)
{
    return gsi_work_pause(run, STREAM_DELAY_MS);
}

static bool is_unsure(const struct gsi_run *run)
{
    return checks(run) && undoing_of(run)->deletes && gsi_lookout_is_unsure(run);
}

static bool is_unwatched(const struct gsi_run *run)
{
    const json_t *state = gsi_run_state(run);
    enum gsi_stage stage = gsi_run_stage(run);
    return checks(run) && undoing_of(run)->deletes && gsi_state_is_live(state) && !is_unsure(run) &&
           (stage == GSI_STAGE_COPYING || stage == GSI_STAGE_VERIFYING);
}

static bool compares(const struct gsi_run *run)
{
    return is_unsure(run) || is_unwatched(run);
}

static bool announce_comparison(struct gsi_run *run)
{
    gsi_task_note(&run->task, GSI_INFO,
                  "comparing the tables, to see that %s holds nobody else's items; --overwrite skips this",
                  run->target.table->name);
    return true;
}

static bool begin(struct gsi_run *run)
{
    gsi_work_checkpoint(run);
    gsi_work_drop_jobs(run);
    return gsi_stage_reach(run, GSI_STAGE_ABORTING);
}

static bool deletes(const struct gsi_run *run)
{
    return undoing_of(run)->deletes;
}

static bool delete_target(struct gsi_run *run)
{
    return gsi_control_delete(run->target.control);
}

static bool keeps(const struct gsi_run *run)
{
    return undoing_of(run)->has_target && !deletes(run);
}

static bool keeps_raised(const struct gsi_run *run)
{
    return keeps(run) && gsi_copying_has_raised(run);
}

static bool has_source(const struct gsi_run *run)
{
    return undoing_of(run)->has_source;
}

static bool finish(struct gsi_run *run)
{
    struct undoing *undoing = undoing_of(run);
    json_object_clear(gsi_run_state(run));
    if (!gsi_record_release(run->record) || gsi_task_failed(&run->task))
        return false;
    const char *fate = undoing->deletes       ? "has been deleted"
                       : !undoing->has_target ? "was not the tool's to delete, or is gone"
                       : undoing->has_source
                           ? "was not created by the tool, and keeps the items that were copied"
                           : "has been kept, since its source is gone";
    gsi_report_state(run, "aborted", "The rebuild of %s is undone. %s %s.", gsi_run_table_name(run),
                     gsi_json_text(run->report, "target"), fate);
    gsi_report_set(run, "next", NULL);
    gsi_report_set(run, "deadline", NULL);
    return true;
}

static const struct gsi_phase phases[] = {
    {"prepare", peek},
    {"prepare", acquire},
    {"prepare", find_tables},
    {"check target", spare_if_filled, must_be_empty},
    {"check target", gsi_lookout_heed_others, saw_others},
    {"check target", await_records, has_watch},
    {"check target", gsi_lookout_check, has_watch},
    {"check target", announce_comparison, compares},
    {"check target", gsi_work_read_ttl, compares},
    {"check target", gsi_lookout_find_strays, is_unwatched},
    {"check target", gsi_lookout_judge_strays, is_unwatched},
    {"check target", gsi_lookout_prove_untouched, is_unsure},
    {"undo", begin},
    {"undo", delete_target, deletes},
    {"undo", gsi_handover_end_watch, keeps},
    {"undo", gsi_copying_restore_capacity, keeps_raised},
    {"undo", gsi_handover_end_stream, has_source},
    {"undo", gsi_handover_free_target},
    {"undo", finish},
};

const struct gsi_machine gsi_abort_machine = {
    .phases = phases,
    .phase_count = GSI_COUNT(phases),
    .data_size = sizeof(struct undoing),
    .tend = gsi_live_tend,
    .progress = gsi_work_progress,
    .checkpoint = gsi_work_checkpoint,
    .conclude = gsi_live_conclude,
    .release = gsi_work_release,
};
