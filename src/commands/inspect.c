/* plan, and the start of apply: everything up to the first change.
 *
 * A run with nothing to do ends after one round of reads. Otherwise the settings, the target and the streams
 * are looked at together, the items are checked, and the plan goes into the report. Where a key type is left
 * open, the plan cannot be compared with saved state until the target or the items have given that type. */
#include "commands/crossing.h"
#include "commands/drift_check.h"
#include "commands/item_check.h"
#include "commands/machines.h"
#include "commands/plan_report.h"
#include "commands/target_search.h"
#include "engine/report.h"
#include "engine/tables.h"
#include "engine/turn.h"
#include "plan/hazards.h"
#include "plan/identity.h"
#include "rebuild/machines.h"
#include "rebuild/streams.h"
#include "table/refusal.h"
#include "table/replicas.h"

struct inspection {
    bool described;
    struct gsi_rebuild_lookup lookup;
    struct gsi_replicas replicas;
    bool allowed_checked;
    enum gsi_resume_status resume;
    bool probed;
    bool has_streams;
    bool target_lacks_streams;
    bool target_described;
    struct gsi_target_search search;
    struct gsi_drift_check drift;
    struct gsi_item_check check;
    struct gsi_item_peek peek;
    struct gsi_legacy_check legacy;
    struct gsi_traffic *traffic; /* in the run's Region, then in each replica's; or NULL */
};

static struct inspection *inspection_of(const struct gsi_run *run)
{
    return run->data;
}

static bool rebuilds(const struct gsi_run *run)
{
    return run->plan->strategy == GSI_STRATEGY_REBUILD;
}

static bool is_fresh(const struct gsi_run *run)
{
    return inspection_of(run)->resume == GSI_RESUME_FRESH;
}

static bool has_work(const struct gsi_run *run)
{
    return run->plan->strategy != GSI_STRATEGY_NONE && inspection_of(run)->resume != GSI_RESUME_FINISHED;
}

static bool read_source(struct gsi_run *run)
{
    struct inspection *inspection = inspection_of(run);
    if (!inspection->described)
        inspection->described =
            run->fallback || gsi_control_describe(run->source.control, &run->source.table);
    return gsi_rebuild_look_up(&inspection->lookup, run) && inspection->described;
}

static bool read_replicas(struct gsi_run *run)
{
    struct inspection *inspection = inspection_of(run);
    gsi_replicas_list(&inspection->replicas, run->source.client, run->source.table);
    return gsi_replicas_find_builds(&inspection->replicas, run->source.table);
}

static bool check_allowed(struct gsi_run *run)
{
    struct inspection *inspection = inspection_of(run);
    /* The target of such a rebuild does not show every key type until it is loaded. */
    const struct gsi_rebuild_state *begun = inspection->lookup.as_source;
    if (begun && begun->load.planned && gsi_table_is_tied(&begun->source, run->source.table))
        gsi_plan_adopt_types(run->plan, begun->load.planned);
    if (inspection->allowed_checked || gsi_plan_open_attribute(run->plan))
        return true;
    inspection->allowed_checked = true;
    const char *moving_from = gsi_rebuild_moving_into(&inspection->lookup, run->source.table);
    if (moving_from && run->plan->strategy != GSI_STRATEGY_NONE)
        return gsi_rebuild_refuse_arriving(run, run->source.label, moving_from);
    if (!gsi_check_plan_allowed(run, &inspection->lookup.own, inspection->lookup.as_target,
                                &inspection->resume))
        return false;
    if (!is_fresh(run)) { /* saved state decides which table is the target */
        gsi_control_free(run->target.control);
        gsi_table_free(run->target.table);
        run->target.control = NULL;
        run->target.table = NULL;
    }
    return true;
}

/* After a fallback, the new plan takes over what the first one learnt from the items. */
static void replace_plan(struct gsi_run *run, struct gsi_plan *plan)
{
    if (run->plan) {
        gsi_plan_adopt_types(plan, run->plan->result);
        plan->stats = run->plan->stats;
        run->plan->stats = NULL;
        gsi_plan_free(run->plan);
    }
    if (plan->strategy == GSI_STRATEGY_REBUILD)
        gsi_table_set_place(plan->result, gsi_client_place(run->target.client));
    plan->offline = run->request->offline;
    run->plan = plan;
}

/* Roles may differ between plan and apply, so the profile's name does not count. */
static bool is_planned_place(const json_t *planned, const json_t *now)
{
    return planned && now ? gsi_json_is(planned, "region", gsi_json_text(now, "region")) &&
                                gsi_json_is(planned, "endpoint", gsi_json_text(now, "endpoint")) &&
                                !json_object_get(planned, "profile") == !json_object_get(now, "profile")
                          : planned == now;
}

static bool check_place(struct gsi_run *run)
{
    const struct gsi_request *request = run->request;
    struct gsi_error *error = &run->task.error;
    const json_t *planned = json_object_get(request->saved_plan, "target_aws");
    if (request->separate_target && !gsi_run_has_two_places(run))
        return gsi_fail(error, GSI_E_USAGE,
                        "the --target-... options lead to where %s is already, Region %s at %s. Correct "
                        "them, or leave them out",
                        run->source.label, gsi_client_region(run->source.client),
                        gsi_client_endpoint(run->source.client));
    if (!request->saved_plan || is_planned_place(planned, json_object_get(run->report, "target_aws")))
        return true;
    if (!planned)
        return gsi_fail(
            error, GSI_E_REFUSED,
            "this plan is not for a move. Leave out the --target-... options, or make a new plan");
    return gsi_fail(error, GSI_E_REFUSED,
                    "this plan is for a move to Region %s at %s%s. Give the --target-... options that lead "
                    "there, or make a new plan",
                    gsi_json_text(planned, "region"), gsi_json_text(planned, "endpoint"),
                    json_object_get(planned, "profile") ? ", with --target-profile" : "");
}

static bool make_plan(struct gsi_run *run)
{
    const struct gsi_request *request = run->request;
    struct gsi_error *error = &run->task.error;
    struct gsi_wanted wanted = request->wanted;
    wanted.moves = gsi_run_has_two_places(run);
    gsi_plan_report_begin(run);
    if (!check_place(run))
        return false;
    gsi_drift_check_compare(&inspection_of(run)->drift, run);
    if (run->fallback && wanted.strategy == GSI_STRATEGY_IN_PLACE)
        return gsi_fail(error, GSI_E_REFUSED,
                        "%s, and --strategy in-place rules out a rebuild. Leave that out, and add --yes",
                        run->fallback);
    if (run->fallback)
        wanted.strategy = GSI_STRATEGY_REBUILD;
    if (request->saved_plan && !gsi_basis_check(request->saved_plan, run->source.table, &wanted, error))
        return false;
    struct gsi_plan *plan = gsi_plan_make(run->source.table, &wanted, error);
    if (!plan)
        return false;
    replace_plan(run, plan);
    return check_allowed(run);
}

/* The settings are read beside the later phases, so that they add no time. */
static bool read_settings(struct gsi_run *run)
{
    if (!run->source.settings)
        run->source.settings = gsi_rebuild_new_settings(run, &inspection_of(run)->lookup.own);
    return gsi_settings_read(run->source.settings);
}

static void tend(struct gsi_run *run)
{
    if (run->source.settings)
        gsi_settings_read(run->source.settings);
}

static bool probe_streams(struct gsi_run *run)
{
    struct inspection *inspection = inspection_of(run);
    if (inspection->probed || run->plan->offline)
        return true;
    inspection->probed = gsi_control_probe_streams(run->source.control, &inspection->has_streams);
    run->plan->offline = inspection->probed && !inspection->has_streams;
    return inspection->probed;
}

/* A service without streams has no fences either, so nothing could guard the target. */
static bool probe_target_streams(struct gsi_run *run)
{
    bool available = true;
    if (!gsi_run_has_two_places(run) || run->plan->offline)
        return true;
    if (!gsi_control_probe_streams(run->target.control, &available))
        return false;
    run->plan->offline = inspection_of(run)->target_lacks_streams = !available;
    return true;
}

/* Whoever asks for the IAM policy may lack its permissions. A new target's covers an existing one too. */
static bool ignore_denial(struct gsi_run *run)
{
    if (!run->request->iam_policy || !gsi_refusal_is_denial(&run->task.error))
        return false;
    run->task.error = (struct gsi_error){0};
    gsi_task_note(&run->task, GSI_INFO, "%s may not be described, so the policy is for creating it",
                  run->plan->result->label);
    return true;
}

static bool find_target(struct gsi_run *run)
{
    struct inspection *inspection = inspection_of(run);
    if (!inspection->target_described && !gsi_task_failed(&run->task))
        inspection->target_described =
            gsi_target_search_step(&inspection->search, run, inspection->lookup.store) || ignore_denial(run);
    return inspection->target_described;
}

/* A target that an earlier run made gives the key types that the request leaves open. */
static bool inspect_target(struct gsi_run *run)
{
    read_settings(run);
    if (!rebuilds(run) || !is_fresh(run))
        return true;
    bool probed = probe_streams(run);
    if (!find_target(run) || !probed || !probe_target_streams(run) || !gsi_tables_require_distinct(run))
        return false;
    if (run->target.table)
        gsi_plan_adopt_types(run->plan, run->target.table);
    return check_allowed(run);
}

static bool would_adopt(const struct gsi_run *run)
{
    return run->target.table && !run->request->iam_policy;
}

/* Workers that start together would find each other's items, so they check the target under the lease. */
static bool checks_target_empty(const struct gsi_run *run)
{
    return would_adopt(run) && !run->request->share.count &&
           !gsi_json_is(run->target.table->description, "TableStatus", "CREATING");
}

/* Only a look at every item shows that a derivation has nothing left to do. */
static bool checks_derivation(const struct gsi_run *run)
{
    const struct gsi_plan *plan = run->plan;
    return run->request->check && plan->strategy == GSI_STRATEGY_IN_PLACE && !plan->additions.count &&
           !json_array_size(plan->drops);
}

static bool needs_sample(const struct gsi_run *run)
{
    if (run->plan->stats || run->request->iam_policy)
        return false;
    return gsi_plan_open_attribute(run->plan) || checks_derivation(run) ||
           (has_work(run) && run->request->preview) ||
           (is_fresh(run) && gsi_plan_doubts_template(run->plan)) ||
           gsi_plan_report_checks(run, inspection_of(run)->resume) != GSI_CHECK_NONE;
}

/* A plan looks at every item only if asked to; a new key makes apply do so in any case. */
static enum gsi_sample_depth sample_depth(const struct gsi_run *run)
{
    bool all = gsi_plan_report_checks(run, inspection_of(run)->resume) == GSI_CHECK_ALL &&
               (run->request->command == GSI_COMMAND_APPLY || run->request->check_items == GSI_CHECK_ALL);
    if (!all && !checks_derivation(run))
        return GSI_SAMPLE_SOME;
    return gsi_plan_may_collide(run->plan, run->source.table) ? GSI_SAMPLE_UNIQUE : GSI_SAMPLE_ALL;
}

static bool checks_all(const struct gsi_run *run)
{
    return needs_sample(run) && sample_depth(run) >= GSI_SAMPLE_ALL;
}

static bool take_check_turn(struct gsi_run *run)
{
    return gsi_turn_take(run->request->turn, &run->task, checks_all(run) ? GSI_TURN_WHOLE : GSI_TURN_SAMPLE);
}

static bool shares_check(const struct gsi_run *run)
{
    return run->request->turn && needs_sample(run);
}

static bool check_items(struct gsi_run *run)
{
    return gsi_item_check_step(&inspection_of(run)->check, run, sample_depth(run));
}

static void checkpoint(struct gsi_run *run)
{
    gsi_item_check_checkpoint(&inspection_of(run)->check, run);
}

static bool infer_types(struct gsi_run *run)
{
    if (!run->request->allow_empty_index && !gsi_plan_check_templates(run->plan, &run->task.error))
        return false;
    if (!run->plan->stats || !gsi_plan_open_attribute(run->plan))
        return true;
    if (!gsi_plan_types_agree(run->plan, &run->task.error))
        return false;
    gsi_plan_adopt_types(run->plan, run->plan->stats->table);
    return check_allowed(run);
}

static bool looks_for_hazards(const struct gsi_run *run)
{
    return has_work(run) && is_fresh(run) && !run->request->iam_policy;
}

/* The forecast can do without it. A drop cannot, and an index's readers may be in any Region. */
static bool read_traffic(struct gsi_run *run)
{
    struct inspection *inspection = inspection_of(run);
    const struct gsi_replicas *replicas = &inspection->replicas;
    if (!inspection->traffic)
        inspection->traffic = gsi_alloc(replicas->count + 1, sizeof *inspection->traffic);
    if (!gsi_plan_removes_built_index(run->plan, run->source.table))
        return !gsi_plan_needs_checks(run->plan) ||
               gsi_traffic_glance(inspection->traffic, run->source.client, run->source.table);
    bool done = gsi_traffic_step(inspection->traffic, run->source.client, run->source.table);
    for (size_t i = 0; i < replicas->count; i++) {
        struct gsi_table table = gsi_replica_view(&replicas->at[i], run->source.table);
        done &= gsi_traffic_step(&inspection->traffic[i + 1], replicas->at[i].client, &table);
    }
    return done;
}

/* Signatures are looked for even if no item was checked. */
static bool look_for_hazards(struct gsi_run *run)
{
    struct inspection *inspection = inspection_of(run);
    bool done = gsi_legacy_check_step(&inspection->legacy, run->source.client, run->source.table);
    if (!run->plan->stats && (rebuilds(run) || run->plan->derivation))
        done &= gsi_item_peek_step(&inspection->peek, gsi_tables_pace(run, &run->source, GSI_ROLE_SOURCE));
    return read_traffic(run) && done;
}

static struct gsi_plan_context context_of(const struct gsi_run *run)
{
    const struct inspection *inspection = inspection_of(run);
    struct gsi_plan_context context =
        gsi_plan_report_context(run, inspection->resume, &inspection->lookup.own);
    context.items_seen = run->plan->stats ? run->plan->stats : inspection->peek.stats;
    context.legacy = &inspection->legacy;
    context.traffic = inspection->traffic;
    context.region_count = inspection->traffic ? inspection->replicas.count + 1 : 0;
    return context;
}

static bool report_plan(struct gsi_run *run)
{
    bool needs_settings = has_work(run) || (run->request->iam_policy && rebuilds(run));
    if (needs_settings && !read_settings(run))
        return false;
    const struct gsi_plan_context context = context_of(run);
    return gsi_plan_report_make(run, &context, inspection_of(run)->resume);
}

static bool finish_plan(struct gsi_run *run)
{
    if (inspection_of(run)->drift.differences)
        return gsi_drift_check_fail(&inspection_of(run)->drift, run);
    if (run->request->check && has_work(run) && !gsi_plan_is_met(run->plan))
        return gsi_fail(&run->task.error, GSI_E_PENDING, "%s has changes pending", run->source.table->label);
    return gsi_run_succeed(run);
}

static bool show_or_finish(struct gsi_run *run)
{
    if (run->request->command == GSI_COMMAND_REHEARSE)
        return gsi_run_switch(run, &gsi_rehearse_machine);
    bool idle = run->plan->strategy == GSI_STRATEGY_NONE && !gsi_plan_report_counts(run);
    if (run->request->command == GSI_COMMAND_PLAN || idle)
        return finish_plan(run);
    if (has_work(run))
        gsi_run_emit_report(run, GSI_EVENT_PLAN, NULL);
    return true;
}

static bool is_offline_unasked(const struct gsi_run *run)
{
    return rebuilds(run) && is_fresh(run) && run->plan->offline && !run->request->offline;
}

/* Appends nothing for a change that needs no consent. */
static void add_question(const struct gsi_run *run, struct gsi_buf *out)
{
    const struct gsi_plan_context context = context_of(run);
    const struct gsi_plan *plan = run->plan;
    const char *source = run->source.table->label;
    size_t drops = json_array_size(plan->drops);
    gsi_plan_add_cautions(&context, out);
    if (is_offline_unasked(run))
        gsi_buf_add_text(
            out,
            "This service has no streams, so the rebuild is offline: any write from now on may be lost. ");
    if (rebuilds(run) && (is_fresh(run) || !inspection_of(run)->lookup.own.target.identity))
        gsi_crossing_add_caution(run, out);
    if (rebuilds(run))
        gsi_buf_printf(out, gsi_run_has_two_places(run) ? "Move %s to %s%s?" : "Rebuild %s as %s%s?", source,
                       plan->result->label, plan->offline ? ", while nothing writes to it" : "");
    else if (plan->derivation)
        gsi_buf_printf(out, "%s the items of %s%s?",
                       gsi_derivation_lost_attribute(plan->derivation) ? "Remove attributes, for good, from"
                                                                       : "Write derived attributes to",
                       source, drops ? ", and drop indexes from it" : "");
    else if (drops > 1)
        gsi_buf_printf(out, "Drop %zu indexes from %s?", drops, source);
    else if (drops)
        gsi_buf_printf(out, "Drop the index %s from %s?", json_string_value(json_array_get(plan->drops, 0)),
                       source);
}

static bool foresees_question(const struct gsi_run *run)
{
    return run->request->command == GSI_COMMAND_PLAN && has_work(run) && !run->request->iam_policy;
}

static bool report_question(struct gsi_run *run)
{
    struct gsi_buf question = {0};
    add_question(run, &question);
    gsi_report_set(run, "consent", question.size ? gsi_json_format("%s", gsi_buf_text(&question)) : NULL);
    gsi_buf_free(&question);
    return true;
}

static bool ask_consent(struct gsi_run *run)
{
    struct gsi_buf question = {0};
    if (is_offline_unasked(run) && run->request->yes)
        return gsi_fail(&run->task.error, GSI_E_REFUSED,
                        "%s service has no streams, so a rebuild would miss any write to %s. Stop its "
                        "writers, and add --offline",
                        inspection_of(run)->target_lacks_streams ? "the target's" : "this",
                        run->source.table->label);
    add_question(run, &question);
    bool consented = !question.size || gsi_run_consent(run, "%s", gsi_buf_text(&question));
    gsi_buf_free(&question);
    return consented;
}

static bool moves_items(const struct gsi_run *run)
{
    return has_work(run) && (rebuilds(run) || run->plan->derivation);
}

static bool take_route_turn(struct gsi_run *run)
{
    return gsi_turn_take(run->request->turn, &run->task, GSI_TURN_WHOLE);
}

static bool start_route(struct gsi_run *run)
{
    /* A finished rebuild needs no lease, so its follower is left in peace. */
    if (inspection_of(run)->resume == GSI_RESUME_FINISHED)
        return gsi_run_succeed(run);
    gsi_plan_report_drop_doubts(run);
    return gsi_run_switch(run, rebuilds(run) ? &gsi_apply_machine : &gsi_in_place_machine);
}

static void progress(struct gsi_run *run, struct gsi_progress *progress)
{
    const struct gsi_item_stats *stats = inspection_of(run)->check.sampler ? run->plan->stats : NULL;
    if (!stats)
        return;
    progress->items = (double)stats->items;
    if (!stats->sampled)
        progress->total_items = stats->table_items;
}

static void conclude(struct gsi_run *run)
{
    gsi_drift_check_conclude(&inspection_of(run)->drift, run);
}

static void release(struct gsi_run *run)
{
    struct inspection *inspection = inspection_of(run);
    for (size_t i = 0; inspection->traffic && i <= inspection->replicas.count; i++)
        gsi_traffic_free(&inspection->traffic[i]);
    free(inspection->traffic);
    gsi_replicas_free(&inspection->replicas);
    gsi_optional_calls_free(&inspection->legacy.calls);
    gsi_item_peek_free(&inspection->peek);
    gsi_item_sampler_free(inspection->check.sampler);
    gsi_target_search_free(&inspection->search);
    gsi_rebuild_lookup_free(&inspection->lookup);
}

static const struct gsi_phase flow[] = {
    {"inspect", read_source},
    {"inspect", read_replicas},
    {"inspect", make_plan},
    {"inspect", inspect_target, has_work},
    {"inspect", gsi_check_target_schema, would_adopt},
    {"inspect", gsi_check_target_empty, checks_target_empty},
    {GSI_TURN_PHASE, take_check_turn, shares_check},
    {"check items", gsi_item_check_open, checks_all},
    {"check items", check_items, needs_sample},
    {"plan", infer_types},
    {"plan", look_for_hazards, looks_for_hazards},
    {"plan", report_plan},
    {"plan", report_question, foresees_question},
    {"plan", show_or_finish},
    {"plan", ask_consent, has_work},
    {NULL, take_route_turn, moves_items},
    {"plan", start_route},
    {0},
};

const struct gsi_machine gsi_inspect_machine = {
    .flow = flow,
    .data_size = sizeof(struct inspection),
    .tend = tend,
    .progress = progress,
    .checkpoint = checkpoint,
    .conclude = conclude,
    .release = release,
};
