/* verify: compares two tables. With --repair it counts the differences first, and then puts the missing
 * items; replacing or deleting any takes --overwrite. Saved state says whether they are the two tables of a
 * rebuild: then its derivation applies, and the repair of an open one is that rebuild's business. */
#include "commands/machines.h"
#include "commands/pair.h"
#include "commands/verify_advice.h"
#include "commands/verify_follower.h"
#include "commands/verify_shares.h"
#include "engine/hook.h"
#include "engine/item_report.h"
#include "engine/late_writes.h"
#include "engine/report.h"
#include "engine/steering.h"
#include "engine/tables.h"
#include "engine/worker_share.h"
#include "rebuild/admission.h"
#include "rebuild/machines.h"
#include "rebuild/outside_proof.h"
#include "replicate/replication.h"

enum { FOLLOWER_LAG_MS = 5000, LAGS_PER_TIME_LIMIT = 4 };

struct verify {
    struct gsi_write_admission admission;
    bool described;
    bool compares;                           /* or has */
    const struct gsi_rebuild_state *rebuild; /* of the source as the target, or NULL */
    const char *objection; /* why even a missing item is put only with --overwrite, or NULL */
    bool counted;          /* saved: a repair has had its count */
    struct gsi_pair_history history;
    bool gathers; /* the workers' shares, until the comparison has a checkpoint of its own */
    struct gsi_verify_gathering gathering;
    struct gsi_verify_follower follower;
    bool loaded;
    json_t *saved_comparison;
    json_t *doubts; /* of the repair that saved that */
    struct gsi_verifier *comparison;
    struct gsi_replication *repair;
    bool writes;
};

static struct verify *verify_of(const struct gsi_run *run)
{
    return run->data;
}

static bool asks_repair(const struct gsi_run *run)
{
    return run->request->repair;
}

static bool inspect(struct gsi_run *run)
{
    struct verify *verify = verify_of(run);
    verify->described = verify->described || gsi_pair_describe(run);
    bool read = asks_repair(run) ? gsi_write_admission_read(&verify->admission, run)
                                 : gsi_rebuild_look_up(verify->admission.source, run);
    if (!read || !verify->described)
        return false;
    const struct gsi_rebuild_state *state = verify->admission.source->as_source;
    if (state && gsi_table_is_tied(&state->source, run->source.table) &&
        gsi_table_is_tied(&state->target, run->target.table))
        verify->rebuild = state;
    gsi_tables_route(run, gsi_rebuild_target_role(verify->rebuild));
    run->route.allows_signed |= !asks_repair(run); /* reading breaks no signature */
    return verify->rebuild ? gsi_rebuild_state_route(state, &run->route, &run->task.error)
                           : gsi_pair_require_same_key(run);
}

static bool admit_repair(struct gsi_run *run)
{
    struct verify *verify = verify_of(run);
    if (verify->rebuild && !gsi_rebuild_is_cut_over(verify->rebuild))
        return gsi_run_consent(run, "Put and delete items of %s until it matches %s?",
                               run->target.table->label, run->source.table->label) &&
               gsi_run_switch(run, &gsi_sync_machine);
    struct gsi_write_objections found;
    if (!gsi_check_write_allowed(run, &verify->admission) ||
        !gsi_find_write_objections(run, &verify->admission, &found))
        return false;
    verify->objection = found.to_any_target;
    if (!verify->objection && (verify->admission.source->denied || verify->admission.target->denied))
        verify->objection =
            "dynamodb:GetItem on the state table is denied, so either table may be part of a rebuild";
    return true;
}

/* Reading needs no lease, so its progress is saved only where a stop is expected, or the work is shared. */
static bool saves_progress(const struct gsi_run *run)
{
    return asks_repair(run) || run->request->time_limit_ms || gsi_run_is_worker(run) ||
           gsi_shares_are_in(gsi_pair_own_history(run, &verify_of(run)->history));
}

static bool read_history(struct gsi_run *run)
{
    return gsi_pair_read_history(run, &verify_of(run)->history) || gsi_run_does_without_files(run);
}

static bool open_record(struct gsi_run *run)
{
    struct verify *verify = verify_of(run);
    if (!gsi_pair_open_record(run))
        return false;
    if (gsi_run_is_worker(run))
        return gsi_verify_share_enter(run, &verify->saved_comparison);
    verify->gathers = gsi_shares_prepared(run);
    const json_t *saved = gsi_run_document(run);
    bool repairing = gsi_json_flag(saved, "repairing");
    bool is_recent =
        gsi_client_time(run->source.client) - gsi_json_number(saved, "saved_at") <= GSI_COMPARE_PAUSE_S;
    verify->counted = repairing && is_recent && asks_repair(run) && run->request->yes &&
                      (!verify->objection || run->request->overwrite);
    verify->doubts = json_incref(json_object_get(saved, "doubts"));
    if (repairing == verify->counted && !json_is_true(verify->doubts))
        verify->saved_comparison = json_incref(json_object_get(saved, "compare"));
    gsi_late_writes_expect(run, gsi_late_writes_load(saved));
    return verify->loaded = true;
}

/* With both --yes and --overwrite, no count would change what happens. */
static bool counts_first(const struct gsi_run *run)
{
    return !verify_of(run)->counted && !(asks_repair(run) && run->request->yes && run->request->overwrite);
}

/* A live rebuild's target is always a little behind. */
static uint64_t follower_lag_ms(const struct gsi_run *run)
{
    const struct gsi_rebuild_state *state = verify_of(run)->rebuild;
    uint64_t limit_ms = run->request->time_limit_ms;
    if (!state || !state->live || state->stage != GSI_STAGE_IN_SYNC)
        return 0;
    return limit_ms ? GSI_CLAMP(limit_ms / LAGS_PER_TIME_LIMIT, 1, FOLLOWER_LAG_MS) : FOLLOWER_LAG_MS;
}

static double followed_until_s(void *run)
{
    return gsi_verify_follower_poll(&verify_of(run)->follower, run);
}

static struct gsi_verifier_spec spec_of(struct gsi_run *run)
{
    bool is_followed = verify_of(run)->admission.source->running;
    return (struct gsi_verifier_spec){.route = &run->route,
                                      .mode = gsi_requested_mode(run, !asks_repair(run)),
                                      .saved = saves_progress(run) ? &verify_of(run)->saved_comparison : NULL,
                                      .share = run->request->share,
                                      .follower_lag_ms = follower_lag_ms(run),
                                      .followed_until_s = is_followed ? followed_until_s : NULL,
                                      .user = run};
}

static const struct gsi_verification *found_by(const struct gsi_run *run)
{
    return gsi_verifier_result(verify_of(run)->comparison);
}

static bool end_comparison(struct gsi_run *run, bool repaired)
{
    gsi_json_replace(&verify_of(run)->saved_comparison, NULL);
    verify_of(run)->counted = verify_of(run)->gathers = false;
    gsi_report_verification(run, found_by(run), repaired);
    return true;
}

static struct gsi_verifier *comparison_of(struct gsi_run *run)
{
    struct verify *verify = verify_of(run);
    if (!verify->comparison) {
        struct gsi_verifier_spec spec = spec_of(run);
        spec.adds_shares = verify->gathers;
        verify->comparison = gsi_verifier_new(&spec);
    }
    return verify->comparison;
}

static bool is_unfinished(const struct gsi_run *run)
{
    return !gsi_shares_finished(run);
}

static bool compare_share(struct gsi_run *run)
{
    return gsi_verifier_step(comparison_of(run));
}

static const struct gsi_phase share_flow[] = {
    {"verify", compare_share, is_unfinished},
    {"verify", gsi_tables_confirm},
    {"verify", gsi_shares_finish},
    {NULL, gsi_run_succeed},
    {0},
};

static bool gathers(const struct gsi_run *run)
{
    return verify_of(run)->gathers && counts_first(run);
}

static bool gather(struct gsi_run *run)
{
    return gsi_verify_shares_gather(&verify_of(run)->gathering, run, comparison_of(run));
}

static bool compare(struct gsi_run *run)
{
    verify_of(run)->compares = true;
    return gsi_verifier_step(comparison_of(run)) && end_comparison(run, false);
}

static bool repairs(const struct gsi_run *run)
{
    return asks_repair(run) && (!verify_of(run)->comparison || gsi_verification_differences(found_by(run)));
}

static bool refuse_repair(struct gsi_run *run, const char *why)
{
    const struct gsi_verification *found = found_by(run);
    gsi_report_differences(run, found, true);
    return gsi_fail(&run->task.error, GSI_E_REFUSED,
                    "to match %s, %s would have %llu %s put, %llu replaced and %llu deleted, and %s. "
                    "Only if that is what you want, add --overwrite",
                    run->source.table->label, run->target.table->label,
                    (unsigned long long)found->missing.count, gsi_items_word(found->missing.count),
                    (unsigned long long)found->different.count, (unsigned long long)found->extra.count, why);
}

static bool allow_repair(struct gsi_run *run)
{
    struct verify *verify = verify_of(run);
    if (!verify->comparison)
        return true;
    const struct gsi_verification *found = found_by(run);
    if (!run->request->overwrite && (verify->objection || found->different.count || found->extra.count))
        return refuse_repair(run, verify->objection ? verify->objection : "nothing shows that those may go");
    return gsi_run_consent(run, "Put %llu %s into %s, replace %llu and delete %llu, so that it matches %s?",
                           (unsigned long long)found->missing.count, gsi_items_word(found->missing.count),
                           run->target.table->label, (unsigned long long)found->different.count,
                           (unsigned long long)found->extra.count, run->source.table->label);
}

/* Saved before the first write, so that the next run waits for any that a kill leaves unanswered. */
static bool begin_repair(struct gsi_run *run)
{
    struct verify *verify = verify_of(run);
    verify->counted = verify->compares = verify->writes = true;
    return gsi_run_save(run);
}

static bool repair(struct gsi_run *run)
{
    struct verify *verify = verify_of(run);
    if (!verify->repair) {
        verify->repair = gsi_replication_new(&(struct gsi_replication_spec){
            .route = &run->route,
            .mode = run->request->overwrite ? GSI_REPLICATE_ALL : GSI_REPLICATE_MISSING,
            .unwritten = &run->unwritten,
            .doubts = verify->doubts});
        gsi_verifier_free(verify->comparison);
        verify->comparison = gsi_replication_repair(verify->repair, spec_of(run));
    }
    return gsi_verifier_step(verify->comparison) && !gsi_replication_has_doubts(verify->repair);
}

static bool finish_repair(struct gsi_run *run)
{
    struct gsi_replication *repair = verify_of(run)->repair;
    if (!gsi_replication_drain(repair))
        return false;
    if (gsi_replication_has_doubts(repair))
        return gsi_run_repeat_flow(run);
    bool withheld = gsi_replication_withheld(repair)->count != 0;
    return end_comparison(run, !withheld) &&
           (withheld ? refuse_repair(run, "only the missing ones were put") : gsi_require_all_written(run));
}

static const struct gsi_phase repair_flow[] = {
    {"repair", repair},
    {"repair", finish_repair},
    {0},
};

static bool stands_in_for_rebuild(const struct gsi_run *run)
{
    const struct gsi_rebuild_state *state = verify_of(run)->rebuild;
    return state && gsi_outside_proof_would_count(state) && run->record && gsi_store_is_shared(run->store) &&
           found_by(run)->mode == GSI_COMPARE_CONTENT;
}

static bool tell_rebuild(struct gsi_run *run)
{
    return gsi_outside_proof_leave(run, verify_of(run)->rebuild,
                                   !gsi_verification_differences(found_by(run)));
}

static bool has_differences(const struct gsi_run *run)
{
    return !asks_repair(run) && gsi_verification_differences(found_by(run));
}

static bool report_differences(struct gsi_run *run)
{
    struct verify *verify = verify_of(run);
    if (!gsi_write_admission_read(&verify->admission, run))
        return false;
    char *advice = gsi_verify_advice(run, &verify->admission);
    bool equal = gsi_require_equal(run, found_by(run), true, advice);
    free(advice);
    return equal;
}

static bool finish(struct gsi_run *run)
{
    gsi_report_state(run, "verified", "%s %s %s.", run->target.table->label,
                     found_by(run)->mode == GSI_COMPARE_CONTENT ? "matches" : "has as many items as",
                     run->source.table->label);
    return true;
}

static void tend(struct gsi_run *run)
{
    gsi_replication_tend(verify_of(run)->repair);
}

static void conclude(struct gsi_run *run)
{
    enum gsi_code code = run->task.error.code;
    if (verify_of(run)->compares && (code == GSI_E_DATA || code == GSI_E_REFUSED || code == GSI_E_CONSENT))
        gsi_report_state(run, "different", "%s does not match %s.", run->target.table->label,
                         run->source.table->label);
    gsi_report_unwritten(run);
}

static void progress(struct gsi_run *run, struct gsi_progress *progress)
{
    gsi_verifier_progress(verify_of(run)->comparison, progress);
}

static void checkpoint(struct gsi_run *run)
{
    struct verify *verify = verify_of(run);
    json_t *saved = gsi_run_document(run);
    gsi_checkpoint_comparison(run, saved ? verify->comparison : NULL);
    if (gsi_run_is_worker(run) && verify->comparison) {
        json_object_set(saved, "compare", verify->saved_comparison);
        gsi_shares_count(run, found_by(run)->totals.source_items);
    }
    if (!verify->loaded)
        return;
    if (verify->repair)
        gsi_json_replace(&verify->doubts, gsi_replication_doubts(verify->repair));
    if ((verify->comparison || verify->writes) && (!verify->gathers || verify->saved_comparison)) {
        json_object_clear(saved);
        json_object_set(saved, "compare", verify->saved_comparison);
        if (verify->counted)
            json_object_update_new(saved, json_pack("{s:b,s:I,s:O*}", "repairing", true, "saved_at",
                                                    (json_int_t)gsi_client_time(run->source.client), "doubts",
                                                    verify->doubts));
    }
    gsi_late_writes_save(gsi_late_writes_now(run, verify->writes), saved);
}

static void release(struct gsi_run *run)
{
    struct verify *verify = verify_of(run);
    gsi_verifier_free(verify->comparison);
    gsi_replication_free(verify->repair);
    json_decref(verify->saved_comparison);
    json_decref(verify->doubts);
    gsi_verify_gathering_free(&verify->gathering);
    gsi_rebuild_lookup_free(&verify->follower.lookup);
    gsi_pair_history_free(&verify->history);
    gsi_write_admission_free(&verify->admission);
}

static bool join(struct gsi_run *run)
{
    gsi_steering_join(run, "verify");
    gsi_run_enter_state(run, "verifying");
    return true;
}

static const struct gsi_phase flow[] = {
    {"inspect", inspect},
    {"inspect", admit_repair, asks_repair},
    {"inspect", gsi_tables_read_ttl},
    {"inspect", read_history},
    {"inspect", open_record, saves_progress},
    {NULL, join},
    {"verify", gsi_late_writes_await},
    {.flow = share_flow, .applies = gsi_run_is_worker},
    {"verify", gather, gathers},
    {"verify", compare, counts_first},
    {"verify", allow_repair, repairs},
    {"repair", begin_repair, repairs},
    {.flow = repair_flow, .applies = repairs},
    {NULL, gsi_tables_confirm},
    {NULL, tell_rebuild, stands_in_for_rebuild},
    {NULL, report_differences, has_differences},
    {NULL, finish},
    {0},
};

const struct gsi_machine gsi_verify_machine = {
    .flow = flow,
    .data_size = sizeof(struct verify),
    .progress = progress,
    .checkpoint = checkpoint,
    .tend = tend,
    .conclude = conclude,
    .release = release,
};
