/* copy: it only inserts, unless --overwrite, and never deletes. A table that holds
 * items is compared first, so that a copy which could not succeed writes nothing. */
#include "commands/copy.h"

#include "commands/machines.h"
#include "engine/hook.h"
#include "engine/item_report.h"
#include "engine/late_writes.h"
#include "engine/load_capacity.h"
#include "engine/report.h"
#include "engine/share_copy.h"
#include "engine/steering.h"
#include "engine/tables.h"
#include "engine/worker_share.h"

/* After this long, too much may have changed behind the checkpoint. */
enum { CHECKPOINT_LIFE_S = 24 * 3600 };

static bool describe(struct gsi_run *run)
{
    gsi_write_admission_read(&gsi_copy_of(run)->admission, run);
    if (!gsi_pair_describe(run) || !gsi_pair_require_same_key(run))
        return false;
    gsi_tables_route(run, gsi_copy_of(run)->made_target ? GSI_ROLE_OWN_TARGET : GSI_ROLE_TARGET);
    run->route.copy_replaces = run->request->overwrite;
    return true;
}

static bool admit(struct gsi_run *run)
{
    struct gsi_copy *copy = gsi_copy_of(run);
    return gsi_write_admission_read(&copy->admission, run) && gsi_check_write_allowed(run, &copy->admission);
}

static bool read_history(struct gsi_run *run)
{
    struct gsi_copy *copy = gsi_copy_of(run);
    if (!gsi_pair_read_history(run, &copy->history))
        return false;
    copy->completed = json_incref(json_object_get(gsi_pair_own_history(run, &copy->history), "completed"));
    return true;
}

static void load(struct gsi_copy *copy, const json_t *saved)
{
    copy->stage = gsi_json_is(saved, "stage", "copying")     ? GSI_COPY_COPYING
                  : gsi_json_is(saved, "stage", "verifying") ? GSI_COPY_VERIFYING
                                                             : GSI_COPY_FRESH;
    copy->replaces = copy->stage != GSI_COPY_FRESH && !gsi_json_flag(saved, "conditional");
    copy->refills = gsi_json_flag(saved, "refills");
    copy->was_empty = gsi_json_flag(saved, "was_empty");
    copy->from_retired = gsi_json_flag(saved, "from_retired");
    gsi_copy_progress_load(&copy->progress, saved);
    gsi_json_replace(&copy->saved_comparison, json_incref(json_object_get(saved, "compare")));
}

static void checkpoint(struct gsi_run *run)
{
    struct gsi_copy *copy = gsi_copy_of(run);
    json_t *saved = gsi_run_document(run);
    if (!copy->loaded)
        return;
    gsi_copier_checkpoint(copy->copier);
    gsi_checkpoint_comparison(run, copy->comparison);
    if (copy->copier)
        gsi_report_copy(run, &copy->progress);
    gsi_shares_clear_job(saved);
    gsi_copy_progress_save(&copy->progress, saved);
    json_object_update_new(saved,
                           json_pack("{s:O*,s:O*,s:O*}", "compare", copy->saved_comparison, "capacity_before",
                                     copy->capacity_before, "completed", copy->completed));
    if (copy->stage != GSI_COPY_FRESH)
        json_object_update_new(saved,
                               json_pack("{s:s,s:b,s:b}", "stage",
                                         copy->stage == GSI_COPY_COPYING ? "copying" : "verifying",
                                         "conditional", !copy->replaces, "was_empty", copy->was_empty));
    if (copy->stage != GSI_COPY_FRESH && copy->from_retired)
        json_object_set_new(saved, "from_retired", json_true());
    if (copy->refills)
        json_object_set_new(saved, "refills", json_true());
    gsi_late_writes_save(gsi_late_writes_now(run, copy->stage != GSI_COPY_FRESH), saved);
    if (copy->stage != GSI_COPY_FRESH || copy->saved_comparison)
        json_object_set_new(saved, "saved_at", json_integer((json_int_t)gsi_client_time(run->source.client)));
}

static bool open_record(struct gsi_run *run)
{
    struct gsi_copy *copy = gsi_copy_of(run);
    if (!gsi_pair_open_record(run))
        return false;
    gsi_steering_join(run, "copy");
    const json_t *saved = gsi_run_document(run);
    load(copy, saved);
    copy->capacity_before = json_incref(json_object_get(saved, "capacity_before"));
    gsi_json_replace(&copy->completed, json_incref(json_object_get(saved, "completed")));
    copy->loaded = true;
    gsi_late_writes_expect(run, gsi_late_writes_load(saved));
    bool stale = gsi_client_time(run->source.client) - gsi_json_number(saved, "saved_at") > CHECKPOINT_LIFE_S;
    stale |= gsi_copy_only_adds(copy) && copy->stage == GSI_COPY_COPYING;
    /* A run replaces items only by its own --overwrite, never by an earlier run's. */
    bool disagrees = copy->stage != GSI_COPY_FRESH && copy->replaces != run->request->overwrite &&
                     !(copy->replaces && copy->was_empty);
    if (!gsi_shares_prepared(run) && (stale || disagrees))
        load(copy, NULL);
    else if (disagrees && gsi_run_is_worker(run))
        return gsi_fail(&run->task.error, GSI_E_REFUSED,
                        "this copy was begun %s --overwrite. Give every shard the same options",
                        copy->replaces ? "with" : "without");
    if (!gsi_run_is_worker(run))
        return true;
    if (copy->stage == GSI_COPY_VERIFYING)
        return gsi_run_succeed(run);
    return !copy->refills || run->request->refill ||
           gsi_fail(
               &run->task.error, GSI_E_REFUSED,
               "a shard with --refill has begun this copy again, to put what may have been deleted from %s. "
               "If that is what you want, give every shard --refill",
               run->target.label);
}

bool gsi_copy_compare(struct gsi_run *run, struct gsi_verifier_spec spec)
{
    struct gsi_copy *copy = gsi_copy_of(run);
    if (!gsi_tables_read_ttl(run))
        return false;
    if (!copy->comparison) {
        spec.route = &run->route;
        spec.saved = &copy->saved_comparison;
        spec.count_extra = true;
        spec.user = copy;
        copy->comparison = gsi_verifier_new(&spec);
    }
    if (!gsi_verifier_step(copy->comparison))
        return false;
    gsi_json_replace(&copy->saved_comparison, NULL);
    gsi_report_verification(run, gsi_verifier_result(copy->comparison), false);
    return true;
}

/* If nothing is missing, the first comparison is the proof as well. */
static bool begin(struct gsi_run *run)
{
    struct gsi_copy *copy = gsi_copy_of(run);
    bool complete = copy->comparison && !gsi_verifier_result(copy->comparison)->missing.count;
    copy->refills = copy->completed && !copy->was_empty && run->request->refill && !run->request->overwrite;
    if (copy->was_empty || run->request->refill)
        gsi_json_replace(&copy->completed, NULL);
    copy->replaces = run->request->overwrite;
    copy->stage = complete && !gsi_run_is_worker(run) ? GSI_COPY_VERIFYING : GSI_COPY_COPYING;
    if (!complete) {
        json_object_del(copy->completed, "keys"); /* they would not cover what is about to be put */
        run->resume_options = gsi_copy_only_adds(copy) ? "--refill" : NULL;
        gsi_verifier_free(copy->comparison);
        copy->comparison = NULL;
        gsi_report_set(run, "verification", NULL);
    }
    return true;
}

static const struct gsi_phase begin_flow[] = {
    {"inspect", gsi_late_writes_await},
    {"inspect", gsi_copy_check_signatures},
    {"inspect", gsi_copy_probe_target},
    {"inspect", gsi_copy_heed_objection},
    {"look for conflicts", gsi_copy_compare_first, gsi_copy_compares_first},
    {"copy", begin},
    {"copy", gsi_run_save}, /* before the first write, or a rerun would take the items for someone else's */
    {0},
};

static bool raises_capacity(const struct gsi_run *run)
{
    return run->request->load_wcu && !gsi_shares_prepared(run);
}

static bool raise_capacity(struct gsi_run *run)
{
    return gsi_load_capacity_raise(run, &gsi_copy_of(run)->capacity_before, run->request->load_wcu);
}

static bool copy_items(struct gsi_run *run)
{
    struct gsi_copy *copy = gsi_copy_of(run);
    gsi_run_enter_state(run, "copying");
    if (gsi_run_is_worker(run)) {
        gsi_load_capacity_report(run, run->target.table, copy->capacity_before);
        return gsi_run_switch(run, &gsi_share_copy_machine);
    }
    if (gsi_shares_prepared(run))
        return gsi_share_copy_gather(run);
    if (!copy->copier) {
        copy->sums_keys = !copy->progress.position && run->request->verify != GSI_VERIFY_NONE;
        copy->key_sum = 0;
        copy->copier =
            gsi_copier_new(&(struct gsi_copier_spec){.route = &run->route,
                                                     .progress = &copy->progress,
                                                     .key_sum = copy->sums_keys ? &copy->key_sum : NULL,
                                                     .rejected = &run->unwritten.rejected,
                                                     .wants = copy->missing ? gsi_copy_is_missing : NULL,
                                                     .user = copy});
    }
    return gsi_copier_step(copy->copier);
}

static bool end_copy(struct gsi_run *run)
{
    struct gsi_copy *copy = gsi_copy_of(run);
    gsi_report_copy(run, &copy->progress);
    gsi_json_replace(&copy->progress.position, NULL);
    gsi_json_replace(&copy->progress.rejected, gsi_problem_list_save(&run->unwritten.rejected));
    copy->stage = GSI_COPY_VERIFYING;
    run->resume_options = NULL;
    return true;
}

static const struct gsi_phase copy_flow[] = {
    {"raise capacity", raise_capacity, raises_capacity},
    {"copy", copy_items},
    {"copy", end_copy},
    {0},
};

static bool restore_capacity(struct gsi_run *run)
{
    return gsi_load_capacity_restore(run, &gsi_copy_of(run)->capacity_before);
}

static bool verify(struct gsi_run *run)
{
    gsi_run_enter_state(run, "verifying");
    return gsi_copy_compare(
        run, (struct gsi_verifier_spec){
                 .mode = gsi_requested_mode(run, gsi_copy_of(run)->was_empty && !run->request->keep_target)});
}

static bool judge(struct gsi_run *run)
{
    struct gsi_verification found = *gsi_verifier_result(gsi_copy_of(run)->comparison);
    if (run->request->keep_target && found.different.count) {
        gsi_report_finding(run, "warning", "kept", &found.different,
                           "%s keeps its own items under these keys", run->target.table->label);
        found.different = (struct gsi_problem_list){0};
    }
    return gsi_require_equal(
        run, &found, false,
        "One of them was written to during the copy. Copy again with --keep-target to keep "
        "the target's items, or with --overwrite to replace them. A missing item that may have been deleted "
        "there is put only with --refill");
}

/* Whatever the verdict, the job is over: a rerun finds a target that is not empty, and compares first. */
static void end_job(struct gsi_run *run)
{
    load(gsi_copy_of(run), NULL);
    gsi_shares_close_job(gsi_run_document(run));
}

static bool lacked_consent(const struct gsi_run *run)
{
    return gsi_copy_lacked_consent(run, &gsi_copy_of(run)->progress);
}

static bool start_over(struct gsi_run *run)
{
    struct gsi_copy *copy = gsi_copy_of(run);
    gsi_copier_free(copy->copier);
    free(copy->missing);
    copy->copier = NULL;
    copy->missing = NULL;
    gsi_idmap_free(&copy->additions);
    gsi_unwritten_free(&run->unwritten);
    end_job(run);
    return true;
}

static void complete_job(struct gsi_run *run)
{
    gsi_json_replace(&gsi_copy_of(run)->completed, gsi_copy_new_completion(run));
    end_job(run);
}

static bool require_complete(struct gsi_run *run)
{
    struct gsi_copy *copy = gsi_copy_of(run);
    gsi_problem_list_load(&run->unwritten.rejected, copy->progress.rejected);
    if (gsi_require_all_written(run) && (!copy->comparison || judge(run)))
        return true;
    complete_job(run);
    gsi_report_state(run, "different", "%s does not have every item of %s.", run->target.label,
                     run->source.label);
    return false;
}

static bool finish(struct gsi_run *run)
{
    struct gsi_copy *copy = gsi_copy_of(run);
    const char *source = run->source.label;
    const char *target = run->target.label;
    complete_job(run);
    if (gsi_tables_source_never_expires_by(run, run->route.target_ttl))
        gsi_report_finding(run, "warning", "target_expires", NULL,
                           "%s expires items by %s and %s does not, so copied items may vanish", target,
                           run->route.target_ttl, source);
    const struct gsi_verification *found = copy->comparison ? gsi_verifier_result(copy->comparison) : NULL;
    if (found)
        gsi_report_state(run, "verified", "%s has %s %s.", target,
                         found->mode == GSI_COMPARE_COUNT ? "at least as many items as"
                         : found->mode == GSI_COMPARE_KEYS || found->different.count
                             ? "an item under every key of"
                             : "every item of",
                         source);
    else
        gsi_report_state(run, "unverified", "The items of %s were copied to %s, and not verified.", source,
                         target);
    return true;
}

static void progress(struct gsi_run *run, struct gsi_progress *progress)
{
    gsi_copier_progress(gsi_copy_of(run)->copier, progress);
    gsi_verifier_progress(gsi_copy_of(run)->comparison, progress);
}

static void conclude(struct gsi_run *run)
{
    const struct gsi_copy *copy = gsi_copy_of(run);
    if (copy->stage != GSI_COPY_FRESH) {
        gsi_report_state(run, copy->stage == GSI_COPY_VERIFYING ? "verifying" : "copying",
                         "The copy of %s to %s is not finished.", run->source.table->label,
                         run->target.table->label);
        if (!copy->objection)
            gsi_report_next(run, GSI_COMMAND_COPY, run->resume_options);
    }
    if (run->request->dry_run && run->task.error.code == GSI_E_REFUSED)
        gsi_report_state(run, "planned", "This copy would be refused. Nothing has been changed.");
    gsi_report_unwritten(run);
    gsi_load_capacity_report(run, run->target.table, copy->capacity_before);
}

static void release(struct gsi_run *run)
{
    struct gsi_copy *copy = gsi_copy_of(run);
    gsi_copier_free(copy->copier);
    gsi_verifier_free(copy->comparison);
    load(copy, NULL);
    json_decref(copy->capacity_before);
    json_decref(copy->completed);
    gsi_pair_history_free(&copy->history);
    free(copy->missing);
    gsi_idmap_free(&copy->additions);
    gsi_write_admission_free(&copy->admission);
    gsi_item_peek_free(&copy->peek);
    gsi_item_sampler_free(copy->sampler);
    gsi_traffic_free(&copy->traffic);
    gsi_record_free(copy->intent);
    free(copy->intent_key);
}

static bool is_fresh(const struct gsi_run *run)
{
    return gsi_copy_of(run)->stage == GSI_COPY_FRESH;
}

static bool is_copying(const struct gsi_run *run)
{
    return gsi_copy_of(run)->stage == GSI_COPY_COPYING;
}

static bool has_raised_capacity(const struct gsi_run *run)
{
    return gsi_copy_of(run)->capacity_before != NULL;
}

static bool verifies(const struct gsi_run *run)
{
    return run->request->verify != GSI_VERIFY_NONE && !gsi_copy_of(run)->comparison;
}

static bool creates(const struct gsi_run *run)
{
    return run->request->create;
}

static bool lacks_target(const struct gsi_run *run)
{
    return run->request->create && !run->target.table;
}

static bool expects_target(const struct gsi_run *run)
{
    return !lacks_target(run);
}

static bool has_made_target(const struct gsi_run *run)
{
    return gsi_copy_of(run)->made_target;
}

/* What would refuse the copy does so before there is a table to clean up. */
static const struct gsi_phase create_flow[] = {
    {"inspect", admit},
    {"inspect", gsi_copy_check_signatures},
    {.flow = gsi_copy_create_flow},
    {0},
};

static bool is_dry_run(const struct gsi_run *run)
{
    return run->request->dry_run;
}

static bool compares_in_dry_run(const struct gsi_run *run)
{
    return gsi_copy_compares_first(run) && gsi_copy_is_small(run);
}

static bool end_dry_run(struct gsi_run *run)
{
    gsi_report_state(run, "planned", "%s is to be copied to %s%s. Nothing has been changed.",
                     run->source.label, run->target.label,
                     run->target.table ? "" : ", which is to be created");
    json_object_del(run->request->given, "dry-run");
    gsi_report_next(run, GSI_COMMAND_COPY, NULL);
    return gsi_run_succeed(run);
}

/* The checks are those of begin_flow. They come after the forecast, so that a refusal has it too. */
static const struct gsi_phase dry_run_flow[] = {
    {"inspect", describe, expects_target},
    {"inspect", gsi_copy_probe_target},
    {.flow = gsi_copy_forecast_flow},
    {"plan", admit},
    {"plan", gsi_copy_check_signatures},
    {"plan", gsi_copy_heed_objection},
    {"plan", read_history, compares_in_dry_run},
    {"look for conflicts", gsi_copy_compare_first, compares_in_dry_run},
    {NULL, end_dry_run},
    {0},
};

static const struct gsi_phase second_pass_flow[] = {
    {NULL, start_over},
    {.flow = begin_flow},
    {.flow = copy_flow, .applies = is_copying},
    {0},
};

static const struct gsi_phase flow[] = {
    {.flow = gsi_copy_find_target_flow, .applies = creates},
    {.flow = dry_run_flow, .applies = is_dry_run},
    {.flow = create_flow, .applies = lacks_target},
    {"inspect", describe},
    {"inspect", admit},
    {"inspect", read_history},
    {"inspect", open_record},
    {"inspect", gsi_copy_heed_objection, is_copying}, /* a cutover may have come since the last run */
    {.flow = begin_flow, .applies = is_fresh},
    {.flow = copy_flow, .applies = is_copying},
    {.flow = second_pass_flow, .applies = lacked_consent},
    {"restore capacity", restore_capacity, has_raised_capacity},
    {NULL, gsi_late_writes_await},
    {"verify", verify, verifies},
    {"finish", gsi_tables_confirm},
    {"finish", require_complete},
    {.flow = gsi_copy_settings_flow, .applies = has_made_target},
    {"finish", finish},
    {0},
};

const struct gsi_machine gsi_copy_machine = {
    .flow = flow,
    .data_size = sizeof(struct gsi_copy),
    .progress = progress,
    .checkpoint = checkpoint,
    .conclude = conclude,
    .release = release,
};
