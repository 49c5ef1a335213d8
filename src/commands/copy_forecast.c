/* copy --dry-run: what a copy from the start would use, cost and take. It samples the items as a plan does.
 */
#include "commands/copy.h"
#include "engine/report.h"
#include "engine/tables.h"
#include "forecast/estimate.h"
#include "plan/finding.h"

enum { SMALL_TARGET_BYTES = 16 << 20 };

bool gsi_copy_is_small(const struct gsi_run *run)
{
    return run->plan->stats->complete && run->target.table->size_bytes <= SMALL_TARGET_BYTES;
}

/* To the estimate, a copy is an offline rebuild with no change of schema. */
static bool plan_copy(struct gsi_run *run)
{
    if (!run->plan) {
        run->plan = gsi_alloc(1, sizeof *run->plan);
        run->plan->result = gsi_table_copy(run->target.table);
    }
    struct gsi_plan *plan = run->plan;
    plan->strategy = GSI_STRATEGY_REBUILD;
    plan->offline = true;
    plan->stats = gsi_item_stats_new(run->source.table, plan->result, NULL, false);
    gsi_copy_of(run)->sampler = gsi_item_sampler_new(gsi_tables_pace(run, &run->source, GSI_ROLE_SOURCE),
                                                     plan->stats, GSI_SAMPLE_SOME);
    return true;
}

static bool sample(struct gsi_run *run)
{
    bool looked = gsi_traffic_glance(&gsi_copy_of(run)->traffic, run->source.client, run->source.table);
    return gsi_item_sampler_step(gsi_copy_of(run)->sampler) && looked;
}

static void warn_of_rejections(struct gsi_run *run)
{
    const struct gsi_item_stats *stats = run->plan->stats;
    for (size_t i = 0; i < stats->table->indexes.count; i++) {
        if (!stats->indexes[i].invalid.count)
            continue;
        gsi_report_finding(run, "warning", "would_be_rejected", &stats->indexes[i].invalid,
                           "the index %s of %s cannot take these of the %llu items read, so the copy "
                           "would skip them and exit with 3",
                           stats->table->indexes.at[i].name, run->target.label,
                           (unsigned long long)stats->items);
        gsi_finding_name_index(json_object_get(run->report, "findings"), stats->table->indexes.at[i].name);
    }
}

static bool forecast(struct gsi_run *run)
{
    const struct gsi_plan_context context = {
        .request = run->request,
        .plan = run->plan,
        .source = run->source.table,
        .adopted = run->target.table,
        .checks = GSI_CHECK_NONE,
        .service = gsi_client_service(run->target.client),
        .round_trip_s = (double)gsi_client_round_trip_us(run->source.client) / 1e6,
        .traffic = &gsi_copy_of(run)->traffic,
        .region_count = 1,
        .copies = true,
        .compares_first = gsi_copy_compares_first(run),
    };
    gsi_forecast_report(&context, run->report);
    if (!run->target.table)
        gsi_report_set(run, "settings", gsi_settings_report(run->source.settings, false));
    warn_of_rejections(run);
    if (context.compares_first && !gsi_copy_is_small(run))
        gsi_report_finding(run, "warning", "not_compared", NULL,
                           "%s holds items, so the copy compares the tables first%s. The forecast is for "
                           "putting every item; add-gsi verify shows how many differ or are missing. A copy "
                           "that was made before may need --refill",
                           run->target.label,
                           run->request->keep_target ? ""
                                                     : ", and is refused if a key holds another item there");
    return true;
}

const struct gsi_phase gsi_copy_forecast_flow[] = {
    {"check items", plan_copy},
    {"check items", sample},
    {"plan", forecast},
    {0},
};
