#include "commands/plan_report.h"

#include "aws/arn.h"
#include "commands/crossing.h"
#include "engine/places.h"
#include "engine/report.h"
#include "forecast/estimate.h"
#include "plan/hazards.h"
#include "plan/identity.h"
#include "plan/loads.h"
#include "plan/skew.h"
#include "schema/wire.h"

void gsi_plan_report_begin(struct gsi_run *run)
{
    struct gsi_span account = gsi_arn_field(gsi_table_arn(run->source.table), GSI_ARN_ACCOUNT);
    json_t *aws = json_object();
    if (account.size)
        json_object_set_new(aws, "account", json_stringn(account.data, account.size));
    json_object_set_new(aws, "region", gsi_json_format("%s", gsi_client_region(run->source.client)));
    json_object_set_new(aws, "endpoint", gsi_json_format("%s", gsi_client_endpoint(run->source.client)));
    gsi_report_set(run, "aws", aws);
    gsi_report_set(run, "target_aws", gsi_places_describe_target(run));

    const json_t *notes = run->request->wanted.notes;
    json_object_del(run->report, "findings"); /* after a fallback, those of the first plan */
    for (size_t i = 0; i < json_array_size(notes); i++)
        gsi_report_finding(run, "warning", "file", NULL, "%s", json_string_value(json_array_get(notes, i)));
}

enum gsi_check_items gsi_plan_report_checks(const struct gsi_run *run, enum gsi_resume_status resume)
{
    const struct gsi_request *request = run->request;
    if (resume != GSI_RESUME_FRESH || !gsi_plan_needs_checks(run->plan))
        return GSI_CHECK_NONE;
    if (run->plan->new_key)
        return GSI_CHECK_ALL;
    return request->share.count && request->check_items == GSI_CHECK_ALL ? GSI_CHECK_SAMPLE
                                                                         : request->check_items;
}

const char *gsi_plan_report_rebuild_state(const struct gsi_run *run)
{
    return run->request->state ? run->request->state : GSI_DEFAULT_STATE;
}

static struct gsi_fence_choice fences_of(const struct gsi_run *run, const struct gsi_rebuild_state *resumed)
{
    if (resumed)
        return (struct gsi_fence_choice){resumed->fences.token != NULL, resumed->fences.lead_ms};
    if (run->plan->strategy != GSI_STRATEGY_REBUILD || !run->source.settings)
        return (struct gsi_fence_choice){0};
    struct gsi_fence_choice choice =
        gsi_fences_choose(run->request, run->source.settings, gsi_client_service(run->source.client),
                          gsi_client_service(run->target.client));
    /* Whoever asks for the IAM policy may lack its permissions. */
    choice.fenced |= run->request->iam_policy && choice.problem;
    return choice;
}

struct gsi_plan_context gsi_plan_report_context(const struct gsi_run *run, enum gsi_resume_status resume,
                                                const struct gsi_rebuild_state *saved)
{
    const struct gsi_settings *settings = run->source.settings;
    const struct gsi_rebuild_state *resumed = resume == GSI_RESUME_FRESH ? NULL : saved;
    bool own_stream =
        resumed && resumed->stream.own && gsi_stream_is_current(&resumed->stream, run->source.table);
    bool knows_cutover =
        gsi_rebuild_is_cut_over(saved) && gsi_table_is_tied(&saved->source, run->source.table);
    bool unreadable = false;
    return (struct gsi_plan_context){
        .request = run->request,
        .plan = run->plan,
        .source = run->source.table,
        .adopted = run->target.table,
        .state = run->plan->strategy == GSI_STRATEGY_REBUILD ? gsi_plan_report_rebuild_state(run)
                                                             : run->request->state,
        .stack = settings ? gsi_settings_tag(settings, "aws:cloudformation:stack-name") : NULL,
        .checks = gsi_plan_report_checks(run, resume),
        .target_region = gsi_run_has_two_places(run) ? gsi_client_region(run->target.client) : NULL,
        .resuming = resume != GSI_RESUME_FRESH,
        .owners_stream = gsi_table_stream_arn(run->source.table) && !own_stream,
        .has_kinesis = settings && gsi_settings_kinesis_streams(settings, &unreadable),
        .retired_elsewhere = settings && gsi_settings_show_retired(settings, NULL) && !knows_cutover,
        .lacks_recovery = !settings || !gsi_settings_recovery_days(settings),
        .ttl_attribute = settings ? gsi_settings_ttl_attribute(settings) : NULL,
        .fences = fences_of(run, resumed),
        .service = gsi_client_service(run->source.client),
        .round_trip_s = (double)gsi_client_round_trip_us(run->source.client) / 1e6,
    };
}

bool gsi_plan_report_counts(const struct gsi_run *run)
{
    const struct gsi_plan_context context = gsi_plan_report_context(run, GSI_RESUME_FRESH, NULL);
    return gsi_plan_counts(&context);
}

static void report_route(struct gsi_run *run, const struct gsi_plan_context *context)
{
    static const char *const names[] = {[GSI_STRATEGY_NONE] = "none",
                                        [GSI_STRATEGY_IN_PLACE] = "in-place",
                                        [GSI_STRATEGY_REBUILD] = "rebuild"};
    const struct gsi_plan *plan = run->plan;
    const char *reason = run->fallback ? run->fallback : plan->reason;
    gsi_report_set(run, "strategy", json_string(names[plan->strategy]));
    gsi_report_set(
        run, "reason",
        gsi_json_format("%s", context->resuming ? "an earlier run began this as a rebuild" : reason));
    gsi_report_table(run, &run->target, plan->result->name);
    if (!gsi_plan_rebuilds(context))
        return;
    gsi_report_set(run, "offline", json_boolean(plan->offline));
    gsi_report_set(run, "fenced", json_boolean(context->fences.fenced));
    if (context->fences.fenced)
        gsi_report_set(run, "fence_lead_seconds", json_real(gsi_plan_lead_s(context)));
}

/* The request with the types that were settled. It includes indexes that exist, which apply checks again. */
static json_t *resolved_change(const struct gsi_run *run)
{
    const struct gsi_plan *plan = run->plan;
    const struct gsi_index_list *asked = &run->request->wanted.indexes;
    struct gsi_wanted wanted = run->request->wanted;
    wanted.indexes = (struct gsi_index_list){0};
    for (size_t i = 0; i < asked->count; i++)
        gsi_index_add(&wanted.indexes, gsi_index_find(&plan->result->indexes, asked->at[i].name));
    wanted.offline = run->request->offline;
    wanted.key = plan->result->key;
    if (plan->strategy == GSI_STRATEGY_REBUILD) {
        wanted.strategy = GSI_STRATEGY_REBUILD;
        wanted.target = plan->result->name;
    }
    json_t *change = gsi_wanted_to_json(&wanted, run->source.table->name);
    gsi_index_list_free(&wanted.indexes);
    return change;
}

static void report_basis(struct gsi_run *run)
{
    json_t *basis = gsi_basis_new(run->source.table);
    json_object_set_new(basis, "table", gsi_json_format("%s", run->request->table));
    json_object_set_new(basis, "change", resolved_change(run));
    if (run->request->no_fence)
        json_object_set_new(basis, "no_fence", json_true());
    if (run->request->fence_lead_ms)
        json_object_set_new(basis, "fence_lead_ms", json_integer((json_int_t)run->request->fence_lead_ms));
    json_object_set_new(basis, "target_aws", gsi_places_describe_target(run));
    gsi_report_set(run, "basis", basis);
}

/* Returns the first finding that refuses the run, or NULL. */
static const json_t *report_work(struct gsi_run *run, const struct gsi_plan_context *context)
{
    json_t *findings = gsi_json_array_in(run->report, "findings");
    gsi_plan_judge_load(context, findings);
    gsi_plan_find_hazards(context, findings);
    gsi_plan_judge_items(context, findings);
    gsi_plan_advise(context, findings);
    if (gsi_plan_rebuilds(context) && !context->resuming)
        gsi_crossing_report(run);
    gsi_report_set(run, "steps", gsi_plan_steps(context));
    gsi_report_set(run, "checks", gsi_plan_checks(context));
    gsi_report_set(run, "preview", gsi_plan_preview(context));
    gsi_forecast_report(context, run->report);
    if (gsi_plan_rebuilds(context))
        gsi_report_set(run, "settings", gsi_settings_report(run->source.settings, context->adopted != NULL));
    for (size_t i = 0; i < json_array_size(findings); i++)
        if (gsi_json_is(json_array_get(findings, i), "severity", "error"))
            return json_array_get(findings, i);
    return NULL;
}

static void report_fresh_state(struct gsi_run *run)
{
    const struct gsi_plan *plan = run->plan;
    const char *source = run->source.table->label;
    if (plan->strategy == GSI_STRATEGY_NONE || (run->request->check && gsi_plan_is_met(plan))) {
        gsi_report_state(run, "up_to_date", "%s is as wanted. There is nothing to do%s.", source,
                         gsi_plan_report_counts(run) ? " but count its indexes" : "");
        return;
    }
    if (plan->strategy == GSI_STRATEGY_REBUILD)
        gsi_report_state(run, "planned", "%s is to be %s %s. Nothing has been changed.", source,
                         gsi_run_has_two_places(run) ? "moved to" : "rebuilt as", plan->result->label);
    else
        gsi_report_state(run, "planned", "%s is to be changed in place. Nothing has been changed.", source);
    if (run->request->command == GSI_COMMAND_PLAN)
        gsi_report_next(run, GSI_COMMAND_APPLY, NULL);
}

static bool refuse(struct gsi_run *run, const json_t *finding)
{
    gsi_report_state(run, "planned", "Nothing has been changed.");
    return gsi_fail(&run->task.error, GSI_E_REFUSED, "%s", gsi_json_text(finding, "message"));
}

bool gsi_plan_report_make(struct gsi_run *run, const struct gsi_plan_context *context,
                          enum gsi_resume_status resume)
{
    const struct gsi_request *request = run->request;
    const struct gsi_plan *plan = run->plan;
    const char *open = gsi_plan_open_attribute(plan);
    report_route(run, context);
    if (request->share.count && plan->strategy == GSI_STRATEGY_IN_PLACE && !plan->derivation)
        return gsi_fail(
            &run->task.error, GSI_E_USAGE,
            "DynamoDB makes this change by itself, so there is nothing to share. Leave out --shard");
    /* Also with nothing left to do: the danger lasts until the configuration is changed. */
    if (!request->iam_policy && (request->wanted.terraform.table || request->wanted.terraform.deletions))
        gsi_plan_warn_of_terraform(context, gsi_json_array_in(run->report, "findings"));
    if (request->iam_policy) {
        gsi_report_set(run, "iam_policy",
                       gsi_plan_policy(context, run->source.settings, gsi_plan_report_rebuild_state(run)));
    } else if (plan->strategy != GSI_STRATEGY_NONE && resume != GSI_RESUME_FINISHED) {
        const json_t *refusal = report_work(run, context);
        if (refusal)
            return refuse(run, refusal);
        if (open)
            return gsi_plan_ask_type(plan, open, &run->task.error);
    } else if (gsi_plan_counts(context)) {
        gsi_report_set(run, "steps", gsi_plan_steps(context));
        gsi_forecast_report(context, run->report);
    }
    if (request->command != GSI_COMMAND_APPLY && !open)
        report_basis(run);
    if (resume == GSI_RESUME_FRESH)
        report_fresh_state(run);
    return true;
}

void gsi_plan_report_drop_doubts(struct gsi_run *run)
{
    json_t *findings = json_object_get(run->report, "findings");
    for (size_t i = json_array_size(findings); i-- > 0;)
        if (gsi_json_is(json_array_get(findings, i), "code", "fence_untried"))
            json_array_remove(findings, i);
}
