/* plan, and the start of apply: everything up to the first change.
 *
 * A run with nothing to do ends after one round of reads. Otherwise the settings, the target and the streams
 * are looked at together, the items are checked, and the plan goes into the report. Where a key type is left
 * open, the plan cannot be compared with saved state until the target or the items have given that type. */
#include "commands/inspection.h"
#include "commands/machines.h"
#include "commands/owed_counts.h"
#include "engine/report.h"
#include "engine/tables.h"
#include "engine/turn.h"
#include "plan/identity.h"
#include "rebuild/machines.h"
#include "rebuild/streams.h"

static bool read_source(struct gsi_run *run)
{
    struct gsi_inspection *inspection = gsi_inspection_of(run);
    if (!inspection->described)
        inspection->described =
            run->fallback || gsi_control_describe(run->source.control, &run->source.table);
    return gsi_rebuild_look_up(&inspection->lookup, run) && inspection->described;
}

static bool read_replicas(struct gsi_run *run)
{
    struct gsi_inspection *inspection = gsi_inspection_of(run);
    gsi_replicas_list(&inspection->replicas, run->source.client, run->source.table);
    return gsi_replicas_find_builds(&inspection->replicas, run->source.table);
}

bool gsi_inspect_check_allowed(struct gsi_run *run)
{
    struct gsi_inspection *inspection = gsi_inspection_of(run);
    /* A target with deferred indexes does not show every key type until it is loaded. */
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
    if (!gsi_inspect_is_fresh(run)) { /* saved state decides which table is the target */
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
    gsi_drift_check_compare(&gsi_inspection_of(run)->drift, run);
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
    return gsi_inspect_check_allowed(run);
}

static bool may_owe_counts(const struct gsi_run *run)
{
    return !gsi_inspect_rebuilds(run) && run->request->wanted.indexes.count > run->plan->additions.count;
}

/* The settings are read beside the later phases, so that they add no time. */
bool gsi_inspect_read_settings(struct gsi_run *run)
{
    if (!run->source.settings)
        run->source.settings = gsi_rebuild_new_settings(run, &gsi_inspection_of(run)->lookup.own);
    return gsi_settings_read(run->source.settings);
}

static void tend(struct gsi_run *run)
{
    if (run->source.settings)
        gsi_settings_read(run->source.settings);
}

static bool looks_for_hazards(const struct gsi_run *run)
{
    return gsi_inspect_has_work(run) && gsi_inspect_is_fresh(run) && !run->request->iam_policy;
}

static bool may_miss_a_rebuild(const struct gsi_run *run)
{
    return looks_for_hazards(run) && gsi_has_other_state(run);
}

static bool check_default_state(struct gsi_run *run)
{
    return gsi_check_default_state(run, &gsi_inspection_of(run)->in_default_state);
}

static bool forget_aborted_rebuild(struct gsi_run *run)
{
    return gsi_forget_aborted_rebuild(run, &gsi_inspection_of(run)->in_default_state);
}

/* The forecast can do without it. A drop cannot, and an index's readers may be in any Region. */
static bool read_traffic(struct gsi_run *run)
{
    struct gsi_inspection *inspection = gsi_inspection_of(run);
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
    struct gsi_inspection *inspection = gsi_inspection_of(run);
    bool done = gsi_legacy_check_step(&inspection->legacy, run->source.client, run->source.table);
    if (!run->plan->stats && (gsi_inspect_rebuilds(run) || run->plan->derivation))
        done &= gsi_item_peek_step(&inspection->peek, gsi_tables_pace(run, &run->source, GSI_ROLE_SOURCE));
    return read_traffic(run) && done;
}

struct gsi_plan_context gsi_inspect_context(const struct gsi_run *run)
{
    const struct gsi_inspection *inspection = gsi_inspection_of(run);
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
    bool needs_settings =
        gsi_inspect_has_work(run) || (run->request->iam_policy && gsi_inspect_rebuilds(run));
    if (needs_settings && !gsi_inspect_read_settings(run))
        return false;
    const struct gsi_plan_context context = gsi_inspect_context(run);
    return gsi_plan_report_make(run, &context, gsi_inspection_of(run)->resume);
}

static bool finish_plan(struct gsi_run *run)
{
    if (gsi_inspection_of(run)->drift.differences)
        return gsi_drift_check_fail(&gsi_inspection_of(run)->drift, run);
    if (run->request->check && gsi_inspect_has_work(run) && !gsi_plan_is_met(run->plan))
        return gsi_fail(&run->task.error, GSI_E_PENDING, "%s has changes pending", run->source.table->label);
    return gsi_run_succeed(run);
}

static bool is_idle(const struct gsi_run *run)
{
    return run->plan->strategy == GSI_STRATEGY_NONE && !gsi_plan_report_counts(run);
}

static bool is_in_place(const struct gsi_run *run)
{
    return !gsi_inspect_rebuilds(run);
}

static bool finish_earlier_drops(struct gsi_run *run)
{
    struct gsi_inspection *inspection = gsi_inspection_of(run);
    const json_t *names = run->request->wanted.drops;
    for (; inspection->drops_seen < json_array_size(names); inspection->drops_seen++) {
        const char *name = json_string_value(json_array_get(names, inspection->drops_seen));
        if (!gsi_index_find(&run->source.table->indexes, name) &&
            !gsi_index_drop_finish(&inspection->drop, run, name))
            return false;
    }
    return true;
}

static bool show_or_finish(struct gsi_run *run)
{
    if (run->request->command == GSI_COMMAND_REHEARSE)
        return gsi_run_switch(run, &gsi_rehearse_machine);
    if (run->request->command == GSI_COMMAND_PLAN)
        return finish_plan(run);
    if (gsi_inspect_has_work(run))
        gsi_run_emit_report(run, GSI_EVENT_PLAN, NULL);
    return true;
}

static bool moves_items(const struct gsi_run *run)
{
    return gsi_inspect_has_work(run) && (gsi_inspect_rebuilds(run) || run->plan->derivation);
}

static bool take_route_turn(struct gsi_run *run)
{
    return gsi_turn_take(run->request->turn, &run->task, GSI_TURN_WHOLE);
}

static bool start_route(struct gsi_run *run)
{
    /* A finished rebuild needs no lease, so its follower is left in peace. */
    if (gsi_inspection_of(run)->resume == GSI_RESUME_FINISHED)
        return gsi_run_succeed(run);
    gsi_plan_report_drop_doubts(run);
    return gsi_run_switch(run, gsi_inspect_rebuilds(run) ? &gsi_apply_machine : &gsi_in_place_machine);
}

static void conclude(struct gsi_run *run)
{
    gsi_drift_check_conclude(&gsi_inspection_of(run)->drift, run);
}

static void release(struct gsi_run *run)
{
    struct gsi_inspection *inspection = gsi_inspection_of(run);
    for (size_t i = 0; inspection->traffic && i <= inspection->replicas.count; i++)
        gsi_traffic_free(&inspection->traffic[i]);
    free(inspection->traffic);
    gsi_replicas_free(&inspection->replicas);
    gsi_index_drop_free(&inspection->drop);
    gsi_optional_calls_free(&inspection->legacy.calls);
    gsi_item_peek_free(&inspection->peek);
    gsi_item_sampler_free(inspection->check.sampler);
    gsi_target_search_free(&inspection->search);
    gsi_rebuild_lookup_free(&inspection->lookup);
    gsi_rebuild_lookup_free(&inspection->in_default_state);
}

static const struct gsi_phase flow[] = {
    {"inspect", read_source},
    {"inspect", read_replicas},
    {"inspect", make_plan},
    {"inspect", gsi_owed_counts_read, may_owe_counts},
    {.flow = gsi_inspect_target_flow},
    {.flow = gsi_inspect_items_flow},
    {"plan", check_default_state, may_miss_a_rebuild},
    {"plan", look_for_hazards, looks_for_hazards},
    {"plan", report_plan},
    {"plan", gsi_inspect_report_question, gsi_inspect_foresees_question},
    {"plan", show_or_finish},
    {"plan", gsi_inspect_ask_consent, gsi_inspect_has_work},
    {"plan", finish_earlier_drops, is_in_place},
    {"plan", finish_plan, is_idle},
    {"plan", forget_aborted_rebuild, gsi_inspect_rebuilds},
    {NULL, take_route_turn, moves_items},
    {"plan", start_route},
    {0},
};

const struct gsi_machine gsi_inspect_machine = {
    .flow = flow,
    .data_size = sizeof(struct gsi_inspection),
    .tend = tend,
    .progress = gsi_inspect_items_progress,
    .checkpoint = gsi_inspect_items_checkpoint,
    .conclude = conclude,
    .release = release,
};
