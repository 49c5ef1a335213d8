#include "forecast/estimate.h"

#include <math.h>

#include "forecast/catch_up.h"
#include "forecast/in_place.h"
#include "forecast/prices.h"
#include "forecast/routes.h"
#include "plan/finding.h"
#include "plan/pause.h"
#include "table/throughput.h"

#define HOURS_A_MONTH 730.0
#define UNSEEN_SHARE 0.3 /* three times the error at which a sample is still trusted */

static void set_whole(json_t *estimate, const char *name, double figure)
{
    json_object_set_new(estimate, name, gsi_forecast_whole(figure));
}

/* As cutover works it out, so that it refuses no pause that the plan has called short. */
static double comparison_in_pause_s(const struct gsi_tally *tally)
{
    const struct gsi_plan_context *context = tally->context;
    struct gsi_budget reads =
        gsi_tally_read_budget(tally, gsi_forecast_target(context), gsi_forecast_target_role(context));
    double units_per_s = fmin(gsi_budget_rate(&tally->source_reads), gsi_budget_rate(&reads));
    return fmax(gsi_pause_comparison_s(tally->source.items, tally->source.bytes, units_per_s),
                tally->source.bytes / GSI_MACHINE_BYTES_PER_S);
}

static void add_live_pause(const struct gsi_tally *tally, json_t *estimate, json_t *findings)
{
    const struct gsi_plan_context *context = tally->context;
    struct gsi_pause_basis basis = {
        .service = context->service,
        .round_trip_s = context->round_trip_s,
        .shards = gsi_pause_guess_shards(context->source, tally->source.bytes),
        .carries_stream = !context->adopted && (context->owners_stream || context->has_kinesis),
    };
    double by_stream_s = gsi_pause_forecast_s(&basis);
    basis.comparison_s = context->owners_stream ? comparison_in_pause_s(tally) : 0;
    double pause_s = gsi_pause_forecast_s(&basis);
    double stopped_s = pause_s + GSI_PAUSE_QUIET_MS / 1000.0;
    json_object_set_new(estimate, "cutover", json_string(context->owners_stream ? "compare" : "stream"));
    set_whole(estimate, "stream_shards", basis.shards);
    if (!context->fences.fenced) { /* the watch is turned off too */
        set_whole(estimate, "writer_pause_seconds", stopped_s + context->service->change_stream_s);
        return;
    }
    set_whole(estimate, "writer_pause_seconds", pause_s);
    set_whole(estimate, "stopped_pause_seconds", stopped_s + gsi_plan_lead_s(context));
    if (context->owners_stream)
        set_whole(estimate, "close_stream_pause_seconds", by_stream_s);
    if (pause_s > GSI_PAUSE_USUAL_MOST_S)
        gsi_finding_warn(findings, "long_pause",
                         "writes would pause for about %s, so cutover --switch or --at will need %s",
                         gsi_duration_text(pause_s).text,
                         by_stream_s <= GSI_PAUSE_USUAL_MOST_S ? "--close-stream, or a longer --max-pause"
                                                               : "a longer --max-pause");
}

static void add_pause(const struct gsi_tally *tally, json_t *estimate, json_t *findings)
{
    const struct gsi_plan_context *context = tally->context;
    if (gsi_plan_rebuilds(context) && !context->plan->offline) {
        add_live_pause(tally, estimate, findings);
        return;
    }
    set_whole(estimate, "writer_pause_seconds", gsi_plan_rebuilds(context) ? tally->seconds : 0);
    json_object_set_new(estimate, "cutover", json_string("none"));
}

/* A sample finds a huge partition key only if it happens on that key's segment. */
static void note_unseen_items(const struct gsi_tally *tally, json_t *findings)
{
    const struct gsi_plan_context *context = tally->context;
    const struct gsi_item_stats *stats = context->plan->stats;
    double unseen = (double)context->source->item_count - tally->source.items;
    if (!stats || stats->complete || stats->rough || unseen <= UNSEEN_SHARE * tally->source.items)
        return;
    gsi_finding_note(
        findings, "rough_estimate",
        "the sample suggests %.0f items, but the table's ItemCount is %lld. Unless that is out of "
        "date, the sample missed some huge partition keys. If it is one, writing its items takes at least "
        "%s%s",
        tally->source.items, (long long)context->source->item_count,
        gsi_duration_text(unseen / GSI_PARTITION_WRITES_PER_S).text,
        context->copies ? "" : ". --check-items all settles it");
}

static void add_caveats(const struct gsi_tally *tally, json_t *findings)
{
    const struct gsi_plan_context *context = tally->context;
    if (!context->plan->stats && gsi_plan_needs_checks(context->plan))
        gsi_finding_note(findings, "rough_estimate",
                         "no items were read, so the estimate rests on the table's ItemCount, "
                         "which may be six hours old");
    if (context->plan->stats && context->plan->stats->rough)
        gsi_finding_note(findings, "rough_estimate",
                         "the sample holds few partition keys and disagrees with the table's ItemCount, "
                         "so the estimate is rough%s",
                         context->copies ? "" : ". --check-items all makes the size exact");
    note_unseen_items(tally, findings);
    if (tally->outlasts_stream)
        gsi_finding_warn(findings, "outlasts_stream",
                         "nothing reads the stream during this load, which may take longer than the 24 hours "
                         "for which a stream keeps a change. What is lost must then be repaired by comparing "
                         "the tables, which this forecast leaves out");
    if (tally->dollars_an_hour > 0)
        gsi_finding_note(findings, "running_cost",
                         "the provisioned capacity that this adds costs about $%.2f a month",
                         tally->dollars_an_hour * HOURS_A_MONTH);
}

/* Only the parts that cost anything. */
static json_t *costs_of(const struct gsi_tally *tally)
{
    static const char *const names[GSI_COST_COUNT] = {[GSI_COST_CHECKS] = "checks",
                                                      [GSI_COST_LOAD] = "load",
                                                      [GSI_COST_CATCH_UP] = "catch_up",
                                                      [GSI_COST_VERIFICATION] = "verification",
                                                      [GSI_COST_CAPACITY] = "capacity"};
    json_t *costs = json_object();
    for (enum gsi_cost_kind kind = 0; kind < GSI_COST_COUNT; kind++)
        if (gsi_tally_dollars(tally, kind) > 0)
            json_object_set_new(costs, names[kind], gsi_forecast_dollars(gsi_tally_dollars(tally, kind)));
    return costs;
}

static json_t *estimate_of(const struct gsi_tally *tally)
{
    const struct gsi_plan_context *context = tally->context;
    json_t *estimate = json_object();
    set_whole(estimate, "items", round(tally->source.items));
    set_whole(estimate, "bytes", tally->source.bytes);
    set_whole(estimate, "read_units", tally->read_units);
    set_whole(estimate, "write_units", tally->write_units);
    if (tally->backfill_units > 0)
        set_whole(estimate, "backfill_units", tally->backfill_units);
    if (tally->spill_bytes > 0)
        set_whole(estimate, "spill_bytes", tally->spill_bytes);
    json_object_set_new(estimate, "dollars", gsi_forecast_dollars(gsi_tally_total(tally)));
    json_object_set_new(estimate, "costs", costs_of(tally));
    json_object_set_new(estimate, "prices_dated", json_string(GSI_PRICES_DATED));
    set_whole(estimate, "seconds", fmax(tally->seconds, 1));
    if (*tally->longest.limit.text)
        json_object_set_new(estimate, "limit", gsi_json_format("%s", tally->longest.limit.text));
    if (!gsi_plan_rebuilds(context) || context->plan->offline)
        return estimate;
    set_whole(estimate, "stream_calls", tally->stream_calls);
    if (tally->application.known) {
        set_whole(estimate, "changes_per_second", gsi_catch_up_changes_per_s(tally));
        set_whole(estimate, "changes", tally->changes);
    }
    return estimate;
}

void gsi_forecast_report(const struct gsi_plan_context *context, json_t *report)
{
    json_t *findings = gsi_json_array_in(report, "findings");
    bool rebuilds = gsi_plan_rebuilds(context);
    struct gsi_tally tally =
        rebuilds ? gsi_forecast_rebuild(context, gsi_routes_chosen(context)) : gsi_forecast_in_place(context);
    json_t *estimate = estimate_of(&tally);
    json_object_set_new(report, "estimate", estimate);
    if (rebuilds) {
        gsi_catch_up_judge(&tally, gsi_forecast_target(context), gsi_forecast_target_role(context), findings);
        gsi_routes_advise_wcu(context, findings);
    }
    if (rebuilds && !context->copies && !context->resuming)
        gsi_routes_report(context, report);
    add_caveats(&tally, findings);
    if (!context->copies)
        add_pause(&tally, estimate, findings);
}
