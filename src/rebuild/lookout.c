#include "rebuild/lookout.h"

#include "engine/report.h"
#include "rebuild/checking.h"
#include "rebuild/live.h"

/* Before the watch begins, a write that got no answer must have landed, and a stream that was on during the
 * copy must show its last records. Otherwise they would seem someone else's. */
enum { LANDING_MS = 3000 };

static bool aborts(const struct gsi_run *run)
{
    return run->request->command == GSI_COMMAND_ABORT;
}

static bool may_overwrite(const struct gsi_run *run)
{
    return run->request->overwrite && !run->overwrite_spent;
}

static void name_foreign_keys(struct gsi_run *run, const struct gsi_problem_list *keys)
{
    gsi_report_finding(run, "error", "foreign_writes", keys,
                       "someone else wrote these keys of %s, and maybe more", run->target.table->name);
}

static bool refuse(struct gsi_run *run, const char *why)
{
    const char *to_keep =
        gsi_run_stage(run) == GSI_STAGE_COPYING
            ? "Save what they wrote"
            : "If the application has moved there, run cutover --keep-target, which writes no item";
    return gsi_fail(&run->task.error, GSI_E_REFUSED, "%s %s. %s. To discard what is there, add --overwrite",
                    why, run->target.table->name, to_keep);
}

bool gsi_lookout_saw_others(const struct gsi_run *run)
{
    return json_object_get(gsi_run_state(run), "foreign") != NULL;
}

bool gsi_lookout_heed_others(struct gsi_run *run)
{
    json_t *state = gsi_run_state(run);
    if (may_overwrite(run)) {
        json_object_del(state, "foreign");
        json_object_del(state, "compare");
        json_object_del(json_object_get(state, "watch"), "position");
        json_object_update_new(state, json_pack("{s:b,s:b}", "gap", true, "unsure", true));
        return true;
    }
    struct gsi_problem_list keys = {0};
    gsi_problem_list_load(&keys, json_object_get(state, "foreign"));
    name_foreign_keys(run, &keys);
    gsi_problem_list_free(&keys);
    return refuse(run, "someone else has written to");
}

bool gsi_lookout_stream_on(struct gsi_run *run)
{
    static const struct gsi_stream_role role = {"watch", "unsure", "NEW_IMAGE"};
    struct gsi_work *work = gsi_work_of(run);
    if (work->catchup && !work->at_rest) {
        if (!gsi_catchup_between_rounds(work->catchup))
            return false;
        bool holds_the_copy =
            gsi_table_stream_arn(run->target.table) && !gsi_json_at(gsi_run_state(run), "watch.position");
        if ((work->until_ms || holds_the_copy ||
             gsi_reconciler_has_doubts(gsi_catchup_reconciler(work->catchup))) &&
            !gsi_work_pause(run, LANDING_MS))
            return false;
        work->at_rest = true;
    }
    return gsi_live_ensure_stream(run, &run->target, &role);
}

static void begin_watching(struct gsi_run *run)
{
    struct gsi_work *work = gsi_work_of(run);
    work->watching = run->overwrite_spent = true;
    if (work->catchup)
        gsi_reconciler_set_watch(gsi_catchup_reconciler(work->catchup), work->watch);
    gsi_task_wake(&run->task);
}

bool gsi_lookout_check(struct gsi_run *run)
{
    struct gsi_work *work = gsi_work_of(run);
    const json_t *state = gsi_run_state(run);
    if (!work->watch)
        work->watch = gsi_target_watch_new(&(struct gsi_target_watch_spec){
            .route = &work->route,
            .arn = gsi_json_text(state, "watch.arn"),
            .view = gsi_table_stream_view(run->target.table),
            .resume = gsi_json_at(state, "watch.position"),
            .has_history = !gsi_json_flag(state, "watch.own") || gsi_json_flag(state, "unsure")});
    if (!gsi_target_watch_check(work->watch)) {
        if (gsi_target_watch_foreign(work->watch)->count || gsi_target_watch_gap(work->watch))
            gsi_task_wake(&run->task);
        return false;
    }
    if (!gsi_lookout_is_unsure(run))
        begin_watching(run);
    return true;
}

bool gsi_lookout_is_unsure(const struct gsi_run *run)
{
    return gsi_json_flag(gsi_run_state(run), "unsure");
}

static json_t *target_digest(const struct gsi_run *run)
{
    struct gsi_digest digest = gsi_work_of(run)->verification.totals.target_digest;
    return gsi_json_format("%016llx%016llx", (unsigned long long)digest.high, (unsigned long long)digest.low);
}

void gsi_lookout_remember_target(struct gsi_run *run)
{
    if (gsi_work_of(run)->verification.mode == GSI_COMPARE_CONTENT)
        json_object_set_new(gsi_run_state(run), "target_digest", target_digest(run));
}

/* Deleting the target loses nothing by what it lacks. Putting that back might revive what was deleted there.
 */
static bool would_destroy(struct gsi_run *run)
{
    const struct gsi_verification *found = &gsi_work_of(run)->verification;
    json_t *digest = target_digest(run);
    bool unchanged = json_equal(digest, json_object_get(gsi_run_state(run), "target_digest"));
    json_decref(digest);
    /* An extra item may have been someone else's all along, and a retried apply has not asked to delete it.
     */
    if (run->request->command == GSI_COMMAND_APPLY && found->extra.count)
        return true;
    return !unchanged &&
           (found->different.count || found->extra.count || (found->missing.count && !aborts(run)));
}

bool gsi_lookout_prove_untouched(struct gsi_run *run)
{
    json_t *state = gsi_run_state(run);
    if (!may_overwrite(run)) {
        if (!gsi_checking_compare(run, (struct gsi_check){.count_missing = aborts(run)}))
            return false;
        if (would_destroy(run)) {
            gsi_checking_name_keys(run, true);
            return refuse(run,
                          "the tables differ, and there is no telling whether someone else has written to");
        }
    } else if (gsi_state_is_live(state)) {
        json_object_set_new(state, "gap", json_true());
        gsi_work_of(run)->needs_comparison = true;
    }
    json_object_del(state, "unsure");
    if (gsi_work_of(run)->watch)
        begin_watching(run);
    return true;
}

bool gsi_lookout_find_strays(struct gsi_run *run)
{
    struct gsi_work *work = gsi_work_of(run);
    if (!work->catchup)
        gsi_live_start(run, true);
    if (!gsi_checking_compare(run, (struct gsi_check){.hold_strays = true, .count_missing = true}))
        return false;
    /* Only now, so that every key from the stream meets the strays. A gap leaves the rest unexplained. */
    work->closing = true;
    if (work->verification.different.count + work->verification.extra.count &&
        gsi_live_has_stream(run, &run->source, "stream"))
        gsi_live_read_stream(run);
    return true;
}

bool gsi_lookout_judge_strays(struct gsi_run *run)
{
    struct gsi_work *work = gsi_work_of(run);
    struct gsi_problem_list keys = {0};
    if (gsi_catchup_gap(work->catchup))
        gsi_catchup_follow(work->catchup, NULL, NULL, false);
    if (!gsi_unexplained_judge(work->unexplained, &keys))
        return false;
    bool untouched = !keys.count && !gsi_unexplained_overflowed(work->unexplained);
    if (keys.count)
        name_foreign_keys(run, &keys);
    gsi_problem_list_free(&keys);
    return untouched || refuse(run, "someone else may have written to");
}
