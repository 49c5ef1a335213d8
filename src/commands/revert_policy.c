/* revert --iam-policy. It works before the cutover too, so that the way back can be approved in advance. */
#include "commands/machines.h"
#include "commands/plan_report.h"
#include "engine/report.h"
#include "engine/tables.h"
#include "rebuild/move.h"
#include "rebuild/reopen.h"

static const struct gsi_rebuild_state *rebuild_of(const struct gsi_run *run)
{
    return gsi_rebuild_of(run)->lookup.as_source;
}

static bool look_up(struct gsi_run *run)
{
    struct gsi_rebuild_lookup *lookup = &gsi_rebuild_of(run)->lookup;
    return gsi_rebuild_look_up(lookup, run) && gsi_rebuild_lookup_require_readable(lookup, run) &&
           (lookup->as_source || gsi_reopen_fail_absent(run)) &&
           gsi_move_require_directed(run, lookup->as_source);
}

static bool describe(struct gsi_run *run)
{
    return gsi_tables_describe(run, rebuild_of(run)->target.name, true);
}

/* The table whose settings a revert would carry. Until the cutover is over, the new one lacks some. */
static struct gsi_table_handle *in_service(struct gsi_run *run)
{
    return rebuild_of(run)->stage == GSI_STAGE_DONE ? &run->target : &run->source;
}

static bool read_settings(struct gsi_run *run)
{
    struct gsi_table_handle *handle = in_service(run);
    if (!handle->settings)
        handle->settings = gsi_settings_new(handle->client, handle->table, GSI_SETTINGS_ALL);
    const struct gsi_table_handle *other = handle == &run->source ? &run->target : &run->source;
    gsi_settings_set_destination(handle->settings, (struct gsi_destination){.client = other->client});
    return gsi_settings_read(handle->settings);
}

static bool print(struct gsi_run *run)
{
    struct gsi_table *old = run->source.table;
    const struct gsi_plan_context context = {
        .request = run->request,
        .plan = &(struct gsi_plan){.strategy = GSI_STRATEGY_REBUILD, .result = old},
        .source = run->target.table,
        .adopted = old,
        .reverts = true,
        .target_region = rebuild_of(run)->move ? gsi_client_region(run->source.client) : NULL,
        .state = gsi_plan_report_rebuild_state(run),
        .fences = {.fenced = rebuild_of(run)->fences.token != NULL},
    };
    gsi_report_set(run, "iam_policy", gsi_plan_policy(&context, in_service(run)->settings, context.state));
    gsi_report_state(run, "none",
                     "This is the policy for going back from %s to %s. Nothing has been changed.",
                     context.source->label, old->label);
    return true;
}

static void release(struct gsi_run *run)
{
    gsi_rebuild_lookup_free(&gsi_rebuild_of(run)->lookup);
}

static const struct gsi_phase flow[] = {
    {"inspect", look_up}, {"inspect", describe}, {"inspect", read_settings}, {"inspect", print}, {0},
};

const struct gsi_machine gsi_revert_policy_machine = {
    .flow = flow,
    .data_size = sizeof(struct gsi_rebuild),
    .release = release,
};
