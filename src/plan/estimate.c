/* What a run will use, cost and take. docs/plan.md gives the method. */
#include <math.h>
#include <stdio.h>

#include "plan/context.h"
#include "plan/finding.h"
#include "plan/pause.h"

/* US East (N. Virginia), Standard table class. */
#define PRICES_DATED "2027-01"
static const struct gsi_prices list_prices = {0.125, 0.625, 0.00013, 0.00065};
#define INFREQUENT_ACCESS_FACTOR 1.25

/* A new on-demand table takes this many write units a second, and double its peak half an hour later. */
#define NEW_TABLE_WRITES_PER_S 4000.0
#define DOUBLING_S 1800.0
#define TABLE_QUOTA_PER_S 40000.0

/* An allowance for what cannot be known beforehand. */
#define MACHINE_BYTES_PER_S 50e6

#define WORTH_SAVING_S 300.0
#define HOURS_A_MONTH 730.0

/* The whole of a table or of an index. */
struct volume {
    double items;
    double bytes;
    double write_units;
    double rewritten_units; /* for the items that the derivation changes */
};

struct stage {
    double seconds;
    char limit[sizeof((struct gsi_budget *)NULL)->limit];
};

struct forecast {
    const struct gsi_plan_context *context;
    json_t *findings;
    struct gsi_pace pace;
    struct gsi_prices prices;
    struct volume source;
    struct gsi_budget source_reads;
    double burst_left;

    double read_units;
    double write_units;
    double dollars;
    double dollars_an_hour; /* for provisioned capacity that the run adds */
    double seconds;
    struct stage longest;
};

static struct gsi_prices choose_prices(const struct gsi_plan_context *context)
{
    const struct gsi_prices *given = &context->request->prices;
    bool infrequent = gsi_json_is(context->source->description, "TableClassSummary.TableClass",
                                  "STANDARD_INFREQUENT_ACCESS");
    double factor = infrequent ? INFREQUENT_ACCESS_FACTOR : 1;
    return (struct gsi_prices){
        given->million_reads > 0 ? given->million_reads : factor * list_prices.million_reads,
        given->million_writes > 0 ? given->million_writes : factor * list_prices.million_writes,
        given->rcu_hour > 0 ? given->rcu_hour : factor * list_prices.rcu_hour,
        given->wcu_hour > 0 ? given->wcu_hour : factor * list_prices.wcu_hour,
    };
}

/* How many items of the table each item that was read stands for. */
static double sample_scale(const struct gsi_item_stats *stats)
{
    return stats->items ? stats->table_items / (double)stats->items : 0;
}

static struct volume source_volume(const struct gsi_plan_context *context)
{
    const struct gsi_item_stats *stats = context->plan->stats;
    if (stats)
        return (struct volume){stats->table_items, (double)stats->bytes * sample_scale(stats)};
    double items = (double)GSI_MAX(context->source->item_count, 0);
    double bytes = (double)GSI_MAX(context->source->size_bytes, 0);
    double units = items > 0 ? items * fmax(1, ceil(bytes / items / 1024)) : 0;
    return (struct volume){items, bytes, units, context->plan->derivation ? units : 0};
}

/* Of an index of the result, or of its table for NULL. With no items read, an index counts as a full copy. */
static struct volume result_volume(const struct forecast *forecast, const struct gsi_index *index)
{
    const struct gsi_item_stats *stats = forecast->context->plan->stats;
    if (!stats)
        return forecast->source;
    const struct gsi_item_stats_key *key = index ? gsi_item_stats_index(stats, index->name) : &stats->primary;
    if (!key)
        return (struct volume){0};
    double scale = sample_scale(stats);
    return (struct volume){(double)key->eligible * scale, (double)key->bytes * scale,
                           (double)key->write_units * scale, (double)key->rewritten_units * scale};
}

static struct stage stage_of(double seconds, const char *limit)
{
    struct stage stage = {.seconds = seconds};
    snprintf(stage.limit, sizeof stage.limit, "%s", limit);
    return stage;
}

static struct stage slower(struct stage a, struct stage b)
{
    return b.seconds > a.seconds ? b : a;
}

static void add_stage(struct forecast *forecast, struct stage stage)
{
    forecast->seconds += stage.seconds;
    forecast->longest = slower(forecast->longest, stage);
}

static double rate_of(const struct gsi_budget *budget)
{
    return fmin(budget->units_per_s, budget->capacity);
}

static struct stage paced(double units, const struct gsi_budget *budget, double burst)
{
    return stage_of(fmax(0, units - burst) / rate_of(budget), budget->limit);
}

static void charge(struct forecast *forecast, const struct gsi_table *table, double reads, double writes)
{
    forecast->read_units += reads;
    forecast->write_units += writes;
    if (table->on_demand)
        forecast->dollars +=
            (reads * forecast->prices.million_reads + writes * forecast->prices.million_writes) / 1e6;
}

static void charge_capacity(struct forecast *forecast, struct gsi_units units)
{
    forecast->dollars_an_hour +=
        (double)units.read * forecast->prices.rcu_hour + (double)units.write * forecast->prices.wcu_hour;
}

static struct stage download(struct volume volume)
{
    return stage_of(volume.bytes / MACHINE_BYTES_PER_S, "this machine and its network");
}

/* Charges a scan of that much of the source, and says how long it takes. */
static struct stage scan_source(struct forecast *forecast, struct volume volume)
{
    double units = gsi_scan_read_units(volume.items, volume.bytes);
    struct stage reading = paced(units, &forecast->source_reads, forecast->burst_left);
    forecast->burst_left = fmax(0, forecast->burst_left - units);
    charge(forecast, forecast->context->source, units, 0);
    return slower(reading, download(volume));
}

static void forecast_checks(struct forecast *forecast)
{
    const struct gsi_item_stats *stats = forecast->context->plan->stats;
    if (forecast->context->checks == GSI_CHECK_ALL)
        add_stage(forecast, scan_source(forecast, forecast->source));
    else if (stats && !forecast->context->copies)
        add_stage(forecast,
                  scan_source(forecast, (struct volume){(double)stats->items, (double)stats->bytes}));
}

static bool holds_derived(const struct gsi_plan *plan, const struct gsi_index *index)
{
    bool holds = index->projection == GSI_PROJECT_ALL || gsi_plan_derives_key(plan, &index->key);
    for (size_t i = 0; i < json_array_size(index->included); i++)
        holds |= gsi_plan_derives(plan, json_string_value(json_array_get(index->included, i)));
    return holds;
}

/* For an index, or the table if NULL. The source is written only where the derivation changes it. */
static double units_to_write(const struct forecast *forecast, const struct gsi_index *index,
                             enum gsi_role role)
{
    struct volume volume = result_volume(forecast, index);
    if (role != GSI_ROLE_SOURCE)
        return volume.write_units;
    return !index || holds_derived(forecast->context->plan, index) ? volume.rewritten_units : 0;
}

/* An LSI draws on its table's capacity. */
static double table_units(const struct forecast *forecast, const struct gsi_table *table, enum gsi_role role)
{
    double units = units_to_write(forecast, NULL, role);
    for (size_t i = 0; i < table->indexes.count; i++)
        if (table->indexes.at[i].local)
            units += units_to_write(forecast, &table->indexes.at[i], role);
    return units;
}

/* Charges the writes to the table and its indexes, and says how long they take. */
static struct stage write_items(struct forecast *forecast, const struct gsi_table *table, enum gsi_role role)
{
    double units = table_units(forecast, table, role);
    double *shares = gsi_alloc(table->indexes.count + 1, sizeof *shares);
    charge(forecast, table, 0, units);
    for (size_t i = 0; i < table->indexes.count; i++) {
        const struct gsi_index *index = &table->indexes.at[i];
        double index_units = index->local ? 0 : units_to_write(forecast, index, role);
        charge(forecast, table, 0, index_units);
        shares[i] = index_units / fmax(units, 1);
    }
    struct gsi_budget budget = gsi_budget_writes(table, &forecast->pace, role, 0, shares);
    free(shares);
    return paced(units, &budget, gsi_budget_first_burst(&budget));
}

/* A derive ends with a pass that finds nothing to write, which may be its first. */
static void forecast_derive(struct forecast *forecast)
{
    struct stage writing = write_items(forecast, forecast->context->source, GSI_ROLE_SOURCE);
    add_stage(forecast, slower(scan_source(forecast, forecast->source), writing));
    if (units_to_write(forecast, NULL, GSI_ROLE_SOURCE) > 0)
        add_stage(forecast, scan_source(forecast, forecast->source));
}

/* An index is read with eventual consistency, at half the cost. */
static void forecast_index_scan(struct forecast *forecast, const struct gsi_index *index)
{
    struct volume volume = result_volume(forecast, index);
    double units = gsi_scan_read_units(volume.items, volume.bytes) / 2;
    struct gsi_budget budget = gsi_budget_index_reads(index, &forecast->pace, GSI_ROLE_SOURCE);
    charge(forecast, forecast->context->source, units, 0);
    add_stage(forecast, slower(paced(units, &budget, gsi_budget_first_burst(&budget)), download(volume)));
}

static void forecast_in_place(struct forecast *forecast)
{
    const struct gsi_plan_context *context = forecast->context;
    const struct gsi_index_list *additions = &context->plan->additions;
    const struct gsi_index_list *indexes = &context->plan->result->indexes;
    if (context->plan->derivation)
        forecast_derive(forecast);
    for (size_t i = 0; i < additions->count; i++) {
        struct gsi_units capacity = additions->at[i].throughput.provisioned;
        struct volume volume = result_volume(forecast, &additions->at[i]);
        double backfill_s = volume.write_units / fmax((double)capacity.write, NEW_TABLE_WRITES_PER_S);
        charge(forecast, context->source, 0, volume.write_units);
        charge_capacity(forecast, capacity);
        add_stage(forecast, stage_of(backfill_s + context->service->build_index_s,
                                     "DynamoDB's backfill, whose pace it does not promise"));
    }
    for (size_t i = 0; i < indexes->count; i++)
        if (gsi_plan_counts_index(context, &indexes->at[i]))
            forecast_index_scan(forecast, &indexes->at[i]);
    if (gsi_plan_counts(context))
        add_stage(forecast, scan_source(forecast, forecast->source));
}

static struct stage on_demand_growth(double units, double units_per_s)
{
    double seconds = 0;
    while (units > units_per_s * DOUBLING_S && units_per_s < TABLE_QUOTA_PER_S) {
        units -= units_per_s * DOUBLING_S;
        seconds += DOUBLING_S;
        units_per_s = fmin(2 * units_per_s, TABLE_QUOTA_PER_S);
    }
    return stage_of(seconds + units / units_per_s, "the warm write throughput of the new on-demand table");
}

/* A new copy of the target as it is during the load. The source's warm throughput is not carried. */
static struct gsi_table *loaded_target(const struct gsi_plan_context *context)
{
    struct gsi_table *target = gsi_table_copy(context->adopted ? context->adopted : context->plan->result);
    if (!context->adopted)
        target->throughput.warm = (struct gsi_units){0};
    for (struct gsi_table_part part = {0}; gsi_table_next_part(target, &part);) {
        int64_t *raised =
            target->on_demand ? &part.throughput->warm.write : &part.throughput->provisioned.write;
        *raised = GSI_MAX(*raised, context->request->load_wcu);
    }
    return target;
}

static enum gsi_role target_role(const struct gsi_plan_context *context)
{
    return context->adopted ? GSI_ROLE_TARGET : GSI_ROLE_OWN_TARGET;
}

static void suggest_load(struct forecast *forecast, double units, struct stage reading, struct stage writing)
{
    const struct gsi_request *request = forecast->context->request;
    double load = fmin(TABLE_QUOTA_PER_S, 1000 * ceil(units / fmax(reading.seconds, 60) / 1000));
    double seconds = fmax(reading.seconds, units / fmax(load, 1));
    bool set_by_user = request->load_wcu || request->pace.max_wcu > 0 || request->pace.write_percent > 0;
    if (set_by_user || forecast->context->source->throughput.cap.write ||
        writing.seconds < fmax(1.5 * seconds, seconds + WORTH_SAVING_S))
        return;
    gsi_finding_note(forecast->findings, "load_wcu",
                     "with --load-wcu %.0f the copy would take about %.0f minutes instead of %.0f", load,
                     ceil(seconds / 60), ceil(writing.seconds / 60));
}

static void forecast_copy(struct forecast *forecast, const struct gsi_table *target, enum gsi_role role)
{
    double units = table_units(forecast, target, role);
    struct stage reading = scan_source(forecast, forecast->source);
    struct stage writing = write_items(forecast, target, role);
    if (target->on_demand && forecast->context->service->on_demand_ramps_up)
        writing = slower(writing, on_demand_growth(units, fmax((double)target->throughput.warm.write,
                                                               NEW_TABLE_WRITES_PER_S)));
    add_stage(forecast, slower(reading, writing));
    suggest_load(forecast, units, reading, writing);
}

/* Both tables are read at once. */
static void forecast_comparison(struct forecast *forecast, const struct gsi_table *target, enum gsi_role role)
{
    struct volume volume = result_volume(forecast, NULL);
    double units = gsi_scan_read_units(volume.items, volume.bytes);
    struct gsi_budget budget = gsi_budget_reads(target, &forecast->pace, role, 0);
    charge(forecast, target, units, 0);
    add_stage(forecast, slower(scan_source(forecast, forecast->source),
                               paced(units, &budget, gsi_budget_first_burst(&budget))));
}

static void forecast_rebuild(struct forecast *forecast)
{
    const struct gsi_plan_context *context = forecast->context;
    struct stage lead = stage_of(gsi_plan_lead_s(context), "the wait for a fence to be enforced");
    struct gsi_table *target = loaded_target(context);
    if (!context->plan->offline && !gsi_table_stream_arn(context->source))
        add_stage(forecast, stage_of(context->service->change_stream_s, "turning on the stream"));
    if (context->adopted) {
        add_stage(forecast, lead);
    } else {
        for (struct gsi_table_part part = {0}; gsi_table_next_part(target, &part);)
            charge_capacity(forecast, part.throughput->provisioned);
        add_stage(forecast, stage_of(context->service->create_table_s, "creating the table"));
    }
    if (context->compares_first)
        forecast_comparison(forecast, target, target_role(context));
    forecast_copy(forecast, target, target_role(context));
    if (context->plan->offline)
        add_stage(forecast, lead);
    if (context->request->verify != GSI_VERIFY_NONE)
        forecast_comparison(forecast, target, target_role(context));
    gsi_table_free(target);
}

static json_t *whole(double figure)
{
    return json_integer((json_int_t)fmin(ceil(figure), 0x1p62));
}

static void set_whole(json_t *estimate, const char *name, double figure)
{
    json_object_set_new(estimate, name, whole(figure));
}

/* As cutover works it out, so that it refuses no pause that the plan has called short. */
static double comparison_in_pause_s(const struct forecast *forecast)
{
    const struct gsi_plan_context *context = forecast->context;
    const struct gsi_table *target = context->adopted ? context->adopted : context->plan->result;
    struct gsi_budget reads = gsi_budget_reads(target, &forecast->pace, target_role(context), 0);
    double units_per_s = fmin(rate_of(&forecast->source_reads), rate_of(&reads));
    return fmax(gsi_pause_comparison_s(forecast->source.items, forecast->source.bytes, units_per_s),
                download(forecast->source).seconds);
}

static void add_live_pause(const struct forecast *forecast, json_t *estimate)
{
    const struct gsi_plan_context *context = forecast->context;
    struct gsi_pause_basis basis = {
        .service = context->service,
        .round_trip_s = context->round_trip_s,
        .shards = gsi_pause_guess_shards(context->source, forecast->source.bytes),
        .carries_stream = !context->adopted && (context->owners_stream || context->has_kinesis),
    };
    double by_stream_s = gsi_pause_forecast_s(&basis);
    basis.comparison_s = context->owners_stream ? comparison_in_pause_s(forecast) : 0;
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
        gsi_finding_warn(forecast->findings, "long_pause",
                         "writes would pause for about %s, so cutover --switch or --at will need %s",
                         gsi_duration_text(pause_s).text,
                         by_stream_s <= GSI_PAUSE_USUAL_MOST_S ? "--close-stream, or a longer --max-pause"
                                                               : "a longer --max-pause");
}

static void add_pause(const struct forecast *forecast, json_t *estimate)
{
    const struct gsi_plan_context *context = forecast->context;
    if (gsi_plan_rebuilds(context) && !context->plan->offline) {
        add_live_pause(forecast, estimate);
        return;
    }
    set_whole(estimate, "writer_pause_seconds", gsi_plan_rebuilds(context) ? forecast->seconds : 0);
    json_object_set_new(estimate, "cutover", json_string("none"));
}

static void add_caveats(const struct forecast *forecast)
{
    const struct gsi_plan_context *context = forecast->context;
    if (!context->plan->stats && gsi_plan_needs_checks(context->plan))
        gsi_finding_note(forecast->findings, "rough_estimate",
                         "no items were read, so the estimate rests on the table's ItemCount, "
                         "which may be six hours old");
    if (context->plan->stats && context->plan->stats->rough)
        gsi_finding_note(forecast->findings, "rough_estimate",
                         "the sample holds few partition keys and disagrees with the table's ItemCount, "
                         "so the estimate is rough%s",
                         context->copies ? "" : ". --check-items all makes the size exact");
    if (forecast->dollars_an_hour > 0 && !context->request->load_wcu)
        gsi_finding_note(forecast->findings, "running_cost",
                         "the provisioned capacity that this adds costs about $%.2f a month",
                         forecast->dollars_an_hour * HOURS_A_MONTH);
}

json_t *gsi_plan_estimate(const struct gsi_plan_context *context, json_t *findings)
{
    struct forecast forecast = {.context = context,
                                .findings = findings,
                                .pace = context->request->pace,
                                .prices = choose_prices(context),
                                .source = source_volume(context)};
    forecast.pace.workers = 0; /* the estimate is for all shards together */
    forecast.source_reads = gsi_budget_reads(context->source, &forecast.pace, GSI_ROLE_SOURCE, 0);
    forecast.burst_left = gsi_budget_first_burst(&forecast.source_reads);

    forecast_checks(&forecast);
    if (gsi_plan_rebuilds(context))
        forecast_rebuild(&forecast);
    else
        forecast_in_place(&forecast);
    add_caveats(&forecast);

    double dollars = forecast.dollars + forecast.dollars_an_hour * fmax(1, ceil(forecast.seconds / 3600));
    json_t *estimate = json_pack(
        "{s:o, s:o, s:o, s:o, s:f, s:s, s:o, s:s*}", "items", whole(round(forecast.source.items)), "bytes",
        whole(forecast.source.bytes), "read_units", whole(forecast.read_units), "write_units",
        whole(forecast.write_units), "dollars", round(dollars * 1e4) / 1e4, "prices_dated", PRICES_DATED,
        "seconds", whole(forecast.seconds), "limit", *forecast.longest.limit ? forecast.longest.limit : NULL);
    if (!context->copies)
        add_pause(&forecast, estimate);
    return estimate;
}
