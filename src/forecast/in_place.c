#include "forecast/in_place.h"

static struct gsi_work scan_table(struct gsi_tally *tally)
{
    return gsi_tally_scan(tally, tally->context->source, GSI_ROLE_SOURCE);
}

/* A derive ends with a pass that finds nothing to write, which may be its first. */
static void derive(struct gsi_tally *tally)
{
    tally->kind = GSI_COST_LOAD;
    struct gsi_work writing = gsi_tally_write(tally, tally->context->source, GSI_ROLE_SOURCE);
    gsi_tally_add_time(tally, gsi_work_slower(scan_table(tally), writing));
    tally->kind = GSI_COST_VERIFICATION;
    if (tally->write_units > 0)
        gsi_tally_add_time(tally, scan_table(tally));
}

struct gsi_tally gsi_forecast_in_place(const struct gsi_plan_context *context)
{
    const struct gsi_index_list *additions = &context->plan->additions;
    const struct gsi_index_list *indexes = &context->plan->result->indexes;
    struct gsi_tally tally = gsi_tally_begin(context);
    if (context->plan->derivation)
        derive(&tally);
    for (size_t i = 0; i < additions->count; i++) {
        tally.dollars_an_hour += gsi_prices_hourly(&tally.prices, additions->at[i].throughput.provisioned);
        gsi_tally_add_time(&tally, gsi_tally_backfill(&tally, &additions->at[i]));
    }
    tally.kind = GSI_COST_VERIFICATION;
    for (size_t i = 0; i < indexes->count; i++)
        if (gsi_plan_counts_index(context, &indexes->at[i]))
            gsi_tally_add_time(
                &tally, gsi_tally_scan_index(&tally, context->source, GSI_ROLE_SOURCE, &indexes->at[i]));
    if (gsi_plan_counts(context))
        gsi_tally_add_time(&tally, scan_table(&tally));
    return tally;
}
