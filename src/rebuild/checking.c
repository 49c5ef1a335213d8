#include "rebuild/checking.h"

#include "engine/report.h"

enum {
    /* A shorter comparison starts over, which keeps its proof fresh, unless a time limit says to expect a
       stop. */
    SAVE_EVERY_MS = 10000,
    SAVED_LIFE_S = 24 * 3600,
};

enum gsi_compare_mode gsi_checking_mode(const struct gsi_run *run, bool counts_agree)
{
    if (run->request->verify != GSI_VERIFY_COUNT)
        return GSI_COMPARE_CONTENT;
    return counts_agree ? GSI_COMPARE_COUNT : GSI_COMPARE_KEYS;
}

static void pass_on(void *user, const struct gsi_key_difference *found)
{
    struct gsi_work *work = gsi_work_of(user);
    if (work->unexplained && (work->withholds || found->difference == GSI_EXTRA))
        gsi_unexplained_add(work->unexplained, found->keys);
    else
        gsi_reconciler_add(gsi_catchup_reconciler(work->catchup), found->keys);
}

/* The catch-up has passed over these for good. Only a whole comparison of content finds them again. */
static bool has_passed_over_items(const struct gsi_work *work)
{
    return work->catchup && (work->rejected.count || work->collisions.count);
}

static bool has_room(void *user)
{
    return gsi_reconciler_has_room(gsi_catchup_reconciler(gsi_work_of(user)->catchup));
}

static void start(struct gsi_run *run, const struct gsi_check *check)
{
    struct gsi_work *work = gsi_work_of(run);
    const json_t *saved = check->resumable ? json_object_get(gsi_run_state(run), "compare") : NULL;
    if (gsi_client_time(run->source.client) - gsi_json_number(saved, "began_at") > SAVED_LIFE_S ||
        has_passed_over_items(work))
        saved = NULL;
    enum gsi_compare_mode mode = has_passed_over_items(work) ? GSI_COMPARE_CONTENT : check->mode;
    work->compared = work->drained = false;
    work->comparison_resumed = saved != NULL;
    work->comparison_began_ms = gsi_task_now_ms(&run->task);
    work->compare_save_ms = check->resumable ? gsi_task_now_ms(&run->task) + SAVE_EVERY_MS : 0;
    if (check->repair) {
        gsi_problem_list_free(&work->rejected);
        gsi_problem_list_free(&work->collisions);
    }
    if (check->spare_strays || check->hold_strays)
        work->unexplained = gsi_unexplained_new(&work->route, work->catchup);
    work->verifier = gsi_verifier_new(
        &(struct gsi_verifier_spec){.route = &work->route,
                                    .mode = mode,
                                    .resume = saved,
                                    .result = &work->verification,
                                    .count_missing = check->count_missing,
                                    .count_extra = check->count_extra,
                                    .on_counted_missing = check->on_counted_missing,
                                    .on_difference = check->repair || work->unexplained ? pass_on : NULL,
                                    .has_room = check->repair ? has_room : NULL,
                                    .user = run});
}

/* After a repair, the figures are of the tables as they now are. */
static void report(struct gsi_run *run, bool repaired)
{
    static const char *const modes[] = {
        [GSI_COMPARE_CONTENT] = "content", [GSI_COMPARE_KEYS] = "keys", [GSI_COMPARE_COUNT] = "count"};
    const struct gsi_work *work = gsi_work_of(run);
    const struct gsi_verification *found = &work->verification;
    uint64_t differences = gsi_verification_differences(found);
    uint64_t left = repaired ? GSI_MIN(work->rejected.count + work->collisions.count, differences) : 0;
    uint64_t target_items = found->totals.target_items;
    if (repaired)
        target_items += found->missing.count - GSI_MIN(left, found->missing.count) -
                        GSI_MIN(found->extra.count, target_items);
    json_t *figures = json_pack(
        "{s:s,s:I,s:I,s:I,s:I,s:I,s:I}", "mode", modes[found->mode], "source_items",
        (json_int_t)found->totals.source_items, "target_items", (json_int_t)target_items, "missing",
        (json_int_t)(repaired ? left : found->missing.count), "extra",
        (json_int_t)(repaired ? 0 : found->extra.count), "different",
        (json_int_t)(repaired ? 0 : found->different.count), "expired", (json_int_t)found->totals.expired);
    if (repaired)
        json_object_set_new(figures, "repaired", json_integer((json_int_t)(differences - left)));
    gsi_report_set(run, "verification", figures);
}

/* Notes someone else's items in the state, as the watch would. */
static bool judge_strays(struct gsi_run *run)
{
    struct gsi_work *work = gsi_work_of(run);
    struct gsi_problem_list foreign = {0};
    if (!gsi_unexplained_judge(work->unexplained, &foreign))
        return false;
    if (foreign.count)
        json_object_set_new(gsi_run_state(run), "foreign", gsi_problem_list_save(&foreign));
    else if (gsi_unexplained_overflowed(work->unexplained))
        gsi_fail(
            &run->task.error, GSI_E_DATA,
            "%s was too far behind the deletes in %s to be verified. Run this again, with a higher --max-rcu",
            run->target.table->name, run->source.table->name);
    gsi_problem_list_free(&foreign);
    gsi_unexplained_free(work->unexplained);
    work->unexplained = NULL;
    return !gsi_task_failed(&run->task);
}

bool gsi_checking_compare(struct gsi_run *run, struct gsi_check check)
{
    struct gsi_work *work = gsi_work_of(run);
    if (!work->verifier)
        start(run, &check);
    if (!work->compared)
        work->compared = gsi_verifier_step(work->verifier);
    if (work->compared && !work->drained)
        work->drained = !check.repair || gsi_catchup_drain(work->catchup);
    if (!work->drained || (check.spare_strays && !judge_strays(run)))
        return false;
    gsi_verifier_free(work->verifier);
    work->verifier = NULL;
    if (check.resumable)
        json_object_del(gsi_run_state(run), "compare");
    report(run, check.repair && !json_object_get(gsi_run_state(run), "foreign"));
    return true;
}

void gsi_checking_name_keys(struct gsi_run *run, bool extra_is_wrong)
{
    const struct gsi_verification *found = &gsi_work_of(run)->verification;
    const char *source = run->source.table->name;
    const char *target = run->target.table->name;
    if (found->missing.count)
        gsi_report_finding(run, "error", "missing", &found->missing, "items of %s are missing from %s",
                           source, target);
    if (found->different.count)
        gsi_report_finding(run, "error", "different", &found->different, "items differ between %s and %s",
                           source, target);
    if (found->extra.count && extra_is_wrong)
        gsi_report_finding(run, "error", "extra", &found->extra, "items of %s are not in %s", target, source);
}

bool gsi_checking_verdict(struct gsi_run *run, bool extra_is_wrong, const char *advice)
{
    const struct gsi_verification *found = &gsi_work_of(run)->verification;
    if (!found->missing.count && !found->different.count && !(found->extra.count && extra_is_wrong))
        return true;
    gsi_checking_name_keys(run, extra_is_wrong);
    return gsi_fail(
        &run->task.error, GSI_E_DATA, "%s differs from %s: %llu missing, %llu extra, %llu different. %s",
        run->target.table->name, run->source.table->name, (unsigned long long)found->missing.count,
        (unsigned long long)found->extra.count, (unsigned long long)found->different.count, advice);
}

void gsi_checking_checkpoint(struct gsi_run *run)
{
    struct gsi_work *work = gsi_work_of(run);
    uint64_t now_ms = gsi_task_now_ms(&run->task);
    bool at_limit = run->task.error.code == GSI_E_TIME_LIMIT;
    if (has_passed_over_items(work)) {
        json_object_del(gsi_run_state(run), "compare");
        return;
    }
    if (!work->verifier || !work->compare_save_ms || (now_ms < work->compare_save_ms && !at_limit))
        return;
    work->compare_save_ms = now_ms + SAVE_EVERY_MS;
    json_t *position = gsi_compare_checkpoint(gsi_verifier_compare(work->verifier));
    /* Only the first scans are saved, so a position that has not moved is past them. */
    if (work->comparison_resumed && json_equal(position, json_object_get(gsi_run_state(run), "compare")))
        gsi_run_refuse_to_go_round(run, work->comparison_began_ms,
                                   "list the keys at which the tables differ");
    if (position)
        json_object_set_new(gsi_run_state(run), "compare", position);
}
