/* abort: undoes an open rebuild. The target is deleted only if add-gsi created it, nobody else has written
 * to it, and the source is still there. */
#include "engine/report.h"
#include "engine/tables.h"
#include "rebuild/catch_up.h"
#include "rebuild/handover.h"
#include "rebuild/machines.h"
#include "rebuild/reopen.h"
#include "rebuild/streams.h"
#include "rebuild/target_check.h"

/* A write takes a moment to show in a stream. */
enum { STREAM_DELAY_MS = 1000 };

struct undoing {
    struct gsi_rebuild rebuild;
    bool has_source; /* each is the very table of the rebuild */
    bool has_target;
    bool deletes;
};

static struct undoing *undoing_of(const struct gsi_run *run)
{
    return run->data;
}

static bool admit(struct gsi_run *run, const struct gsi_rebuild_state *state)
{
    if (!state) {
        gsi_report_state(run, "none",
                         "%s has no open rebuild. To cancel the build of an index, add --index NAME.",
                         gsi_run_table_name(run));
        return gsi_run_succeed(run);
    }
    return gsi_rebuild_state_allows(state, GSI_ON_ABORT_BEGUN) ||
           gsi_fail(&run->task.error, GSI_E_REFUSED,
                    "%s has been cut over to %s, which the application may be using. To go back, %sdelete %s "
                    "yourself",
                    state->source.name, state->target.name,
                    state->stage == GSI_STAGE_DONE ? "" : "finish the cutover, then ", state->target.name);
}

static bool peek(struct gsi_run *run)
{
    return gsi_reopen_peek(run, admit);
}

static bool ask_consent(struct gsi_run *run)
{
    const struct gsi_rebuild_state *state = gsi_rebuild_of(run)->lookup.as_source;
    return gsi_run_consent(run, "Abort the rebuild of %s, and %s %s?", state->source.name,
                           state->created_target ? "delete" : "stop filling", state->target.name);
}

static bool acquire(struct gsi_run *run)
{
    return gsi_reopen_acquire(run, admit);
}

static bool is_filling(const struct gsi_rebuild_state *state)
{
    return state->stage == GSI_STAGE_COPYING || state->stage == GSI_STAGE_VERIFYING;
}

static bool find_tables(struct gsi_run *run)
{
    struct undoing *undoing = undoing_of(run);
    const struct gsi_rebuild_state *state = gsi_state_of(run);
    if (!gsi_tables_describe(run, state->target.name, false))
        return false;
    /* A run that stopped during CreateTable has not tied the table yet. */
    bool untied = run->target.table && !state->target.identity;
    undoing->has_source = gsi_table_is_tied(&state->source, run->source.table);
    undoing->has_target = untied || gsi_table_is_tied(&state->target, run->target.table);
    undoing->deletes =
        undoing->has_target && state->created_target && (undoing->has_source || run->request->overwrite);
    if (!undoing->has_source || !undoing->has_target)
        return true;
    if (state->live ? state->watch.arn && !gsi_stream_is_current(&state->watch, &run->target)
                    : is_filling(state))
        gsi_rebuild_note(run, GSI_ON_WATCH_GAP, NULL);
    return gsi_reopen_route(run);
}

static bool has_status(const struct gsi_table *table, const char *status)
{
    return gsi_json_is(table->description, "TableStatus", status);
}

static bool looks_first(const struct gsi_run *run)
{
    const struct undoing *undoing = undoing_of(run);
    bool under_way = gsi_state_of(run)->stage == GSI_STAGE_ABORTING &&
                     (!undoing->deletes || has_status(run->target.table, "DELETING"));
    return undoing->has_source && undoing->has_target && !run->request->overwrite && !under_way;
}

static bool deletes(const struct gsi_run *run)
{
    return undoing_of(run)->deletes;
}

/* Before the copy began, any item in the table is someone else's. */
static bool must_be_empty(const struct gsi_run *run)
{
    return deletes(run) && !gsi_state_of(run)->target.identity && !has_status(run->target.table, "CREATING");
}

static bool spare_if_filled(struct gsi_run *run)
{
    return gsi_tables_probe_target(run, &undoing_of(run)->deletes);
}

static bool has_watch(const struct gsi_run *run)
{
    return gsi_stream_is_current(&gsi_state_of(run)->watch, &run->target) && !gsi_target_is_unknown(run);
}

static bool read_watch(struct gsi_run *run)
{
    return gsi_run_pause(run, STREAM_DELAY_MS) && gsi_target_read_watch(run);
}

static bool compares(const struct gsi_run *run)
{
    return deletes(run) && (gsi_target_is_unknown(run) || is_filling(gsi_state_of(run)));
}

static bool announce_comparison(struct gsi_run *run)
{
    if (gsi_run_phase_begins(run))
        gsi_task_note(
            &run->task, GSI_INFO,
            "comparing the tables, to see that %s holds nobody else's items; --overwrite skips this",
            run->target.table->name);
    return gsi_tables_read_ttl(run);
}

static bool can_explain(const struct gsi_run *run)
{
    return !gsi_target_is_unknown(run);
}

static void hold_difference(void *run, const struct gsi_key_difference *found)
{
    gsi_unexplained_add(gsi_rebuild_of(run)->unexplained, found->keys);
}

static bool find_differences(struct gsi_run *run)
{
    struct gsi_rebuild *rebuild = gsi_rebuild_of(run);
    if (!rebuild->replication) {
        gsi_rebuild_start_replication(run, GSI_REPLICATE_NOTHING);
        rebuild->unexplained = gsi_unexplained_new(&run->route, rebuild->replication);
    }
    if (!gsi_rebuild_compare(run, (struct gsi_verifier_spec){
                                      .count_missing = true, .on_difference = hold_difference, .user = run}))
        return false;
    /* Only now, so that every key from the stream meets the differences. A gap leaves the rest unexplained.
     */
    rebuild->tolerates_source_gap = true;
    if (gsi_rebuild_found(run)->different.count + gsi_rebuild_found(run)->extra.count &&
        gsi_stream_is_current(&rebuild->state.stream, &run->source))
        gsi_catch_up_read_stream(run);
    return true;
}

static bool judge_differences(struct gsi_run *run)
{
    struct gsi_rebuild *rebuild = gsi_rebuild_of(run);
    struct gsi_problem_list keys = {0};
    if (gsi_replication_gap(rebuild->replication))
        gsi_replication_follow(rebuild->replication, NULL, NULL, false);
    if (!gsi_unexplained_judge(rebuild->unexplained, &keys))
        return false;
    bool untouched = (!keys.count && !gsi_unexplained_overflowed(rebuild->unexplained)) ||
                     gsi_target_refuse(run, &keys, "someone else may have written to");
    gsi_problem_list_free(&keys);
    return untouched;
}

static const struct gsi_phase compare_flow[] = {
    {NULL, announce_comparison},
    {NULL, find_differences, can_explain},
    {NULL, judge_differences, can_explain},
    {NULL, gsi_target_prove_untouched, gsi_target_is_unknown},
    {0},
};

static const struct gsi_phase look_flow[] = {
    {"check target", spare_if_filled, must_be_empty},
    {"check target", gsi_target_refuse_foreign},
    {"check target", read_watch, has_watch},
    {.flow = compare_flow, .applies = compares},
    {0},
};

static bool begin(struct gsi_run *run)
{
    gsi_rebuild_stop_jobs(run);
    return gsi_rebuild_advance(run, GSI_ON_ABORT_BEGUN);
}

static bool delete_target(struct gsi_run *run)
{
    return gsi_control_delete(run->target.control);
}

static bool keeps(const struct gsi_run *run)
{
    return undoing_of(run)->has_target && !deletes(run);
}

static bool finish(struct gsi_run *run)
{
    const struct undoing *undoing = undoing_of(run);
    if (gsi_run_phase_begins(run) && gsi_rebuild_note(run, GSI_ON_ABORTED, NULL))
        json_object_clear(gsi_run_document(run));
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

static const struct gsi_phase flow[] = {
    {"prepare", peek},
    {"prepare", ask_consent},
    {"prepare", acquire},
    {"prepare", find_tables},
    {.flow = look_flow, .applies = looks_first},
    {"undo", begin},
    {"undo", delete_target, deletes},
    {.flow = gsi_watch_stream_off_flow, .applies = keeps},
    {"undo", gsi_handover_restore_capacity, keeps},
    {.flow = gsi_source_stream_off_flow},
    {"undo", gsi_handover_free_target},
    {"undo", finish},
    {0},
};

const struct gsi_machine gsi_abort_machine = GSI_REBUILD_MACHINE(flow, struct undoing, gsi_rebuild_tend);
