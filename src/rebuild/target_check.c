#include "rebuild/target_check.h"

#include "engine/item_report.h"
#include "engine/report.h"
#include "engine/tables.h"
#include "rebuild/catch_up.h"
#include "rebuild/streams.h"

/* Before the watch begins, a write that got no answer must have landed, and a stream that was on during the
 * copy must show its last records. Otherwise they would seem someone else's. */
enum { LANDING_MS = 3000 };

static bool may_overwrite(const struct gsi_run *run)
{
    return run->request->overwrite && !run->overwrite_spent;
}

bool gsi_target_refuse(struct gsi_run *run, const struct gsi_problem_list *keys, const char *why)
{
    const char *target = run->target.table->name;
    if (keys && keys->count)
        gsi_report_finding(run, "error", "foreign_writes", keys,
                           "someone else wrote these keys of %s, and maybe more", target);
    return gsi_fail(
        &run->task.error, GSI_E_REFUSED, "%s %s. %s. To discard what is there, add --overwrite", why, target,
        gsi_rebuild_state_allows(gsi_state_of(run), GSI_ON_TARGET_KEPT)
            ? "If the application has moved there, run cutover --keep-target, which writes no item"
            : "Save what they wrote");
}

bool gsi_target_refuse_foreign(struct gsi_run *run)
{
    if (gsi_state_of(run)->target_evidence != GSI_TARGET_FOREIGN)
        return true;
    if (may_overwrite(run))
        return gsi_rebuild_note(run, GSI_ON_OVERWRITE, NULL);
    struct gsi_problem_list keys = {0};
    gsi_problem_list_load(&keys, gsi_state_of(run)->foreign_writes);
    gsi_target_refuse(run, &keys, "someone else has written to");
    gsi_problem_list_free(&keys);
    return false;
}

static bool is_replicating(const struct gsi_run *run)
{
    return gsi_rebuild_of(run)->replication != NULL;
}

static bool finish_round(struct gsi_run *run)
{
    return gsi_replication_between_rounds(gsi_rebuild_of(run)->replication);
}

static bool has_writes_to_land(const struct gsi_run *run)
{
    const struct gsi_rebuild *rebuild = gsi_rebuild_of(run);
    return rebuild->replication &&
           ((gsi_table_stream_arn(run->target.table) && !rebuild->state.watch.position) ||
            gsi_reconciler_has_doubts(gsi_replication_reconciler(rebuild->replication)));
}

static bool let_writes_land(struct gsi_run *run)
{
    return gsi_run_pause(run, LANDING_MS);
}

static bool can_read_ahead(const struct gsi_run *run)
{
    return !is_replicating(run) && gsi_stream_is_current(&gsi_state_of(run)->stream, &run->source);
}

/* The source's stream is read, though not applied, while the watch is being checked. */
static bool read_ahead(struct gsi_run *run)
{
    gsi_catch_up_enter_stream(run);
    return true;
}

bool gsi_target_read_watch(struct gsi_run *run)
{
    struct gsi_rebuild *rebuild = gsi_rebuild_of(run);
    const struct gsi_stream_state *stream = &rebuild->state.watch;
    if (!rebuild->watch)
        rebuild->watch = gsi_target_watch_new(
            &(struct gsi_target_watch_spec){.route = &run->route,
                                            .arn = stream->arn,
                                            .view = gsi_table_stream_view(run->target.table),
                                            .resume = stream->position,
                                            .has_history = !stream->own || gsi_target_is_unknown(run)});
    return gsi_target_watch_check(rebuild->watch);
}

json_t *gsi_target_digest(const struct gsi_run *run)
{
    struct gsi_digest digest = gsi_rebuild_found(run)->totals.target_digest;
    return gsi_json_format("%016llx%016llx", (unsigned long long)digest.high, (unsigned long long)digest.low);
}

static bool would_destroy(struct gsi_run *run)
{
    const struct gsi_verification *found = gsi_rebuild_found(run);
    const char *remembered = gsi_state_of(run)->target_digest;
    json_t *digest = gsi_target_digest(run);
    bool unchanged = remembered && strcmp(remembered, json_string_value(digest)) == 0;
    json_decref(digest);
    /* An extra item may have been someone else's all along, and a retried apply has not asked to delete it.
     */
    if (run->request->command == GSI_COMMAND_APPLY && found->extra.count)
        return true;
    /* Abort may ignore items missing from the target. Repair may not: the application may have deleted them.
     */
    bool minds_missing = run->request->command != GSI_COMMAND_ABORT;
    return !unchanged &&
           (found->different.count || found->extra.count || (found->missing.count && minds_missing));
}

bool gsi_target_prove_untouched(struct gsi_run *run)
{
    if (may_overwrite(run))
        return gsi_rebuild_note(run, GSI_ON_SOURCE_GAP, NULL) &&
               gsi_rebuild_note(run, GSI_ON_TARGET_CLEARED, NULL);
    if (!gsi_rebuild_compare(
            run, (struct gsi_verifier_spec){.count_missing = run->request->command == GSI_COMMAND_ABORT}))
        return false;
    if (!would_destroy(run))
        return gsi_rebuild_note(run, GSI_ON_TARGET_CLEARED, NULL);
    gsi_report_differences(run, gsi_rebuild_found(run), true);
    return gsi_target_refuse(
        run, NULL, "the tables differ, and there is no telling whether someone else has written to");
}

static bool write_under_watch(struct gsi_run *run)
{
    struct gsi_rebuild *rebuild = gsi_rebuild_of(run);
    rebuild->writes_under_watch = run->overwrite_spent = true;
    if (rebuild->replication) {
        gsi_reconciler_set_watch(gsi_replication_reconciler(rebuild->replication), rebuild->watch);
        gsi_replication_hold(rebuild->replication, false);
    }
    return true;
}

static const struct gsi_phase watch_flow[] = {
    {NULL, finish_round, is_replicating}, {NULL, let_writes_land, has_writes_to_land},
    {NULL, gsi_watch_stream_on},          {NULL, read_ahead, can_read_ahead},
    {NULL, gsi_target_read_watch},        {0},
};

const struct gsi_phase gsi_target_check_flow[] = {
    {"check target", gsi_target_refuse_foreign},
    {.flow = watch_flow, .applies = gsi_rebuild_is_live},
    {"check target", gsi_tables_read_ttl},
    {"check target", gsi_target_prove_untouched, gsi_target_is_unknown},
    {"check target", write_under_watch, gsi_rebuild_is_live},
    {0},
};
