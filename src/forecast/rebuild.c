#include "forecast/rebuild.h"

#include <math.h>

#include "compare/compare.h"
#include "dataio/spill.h"
#include "forecast/catch_up.h"
#include "table/throughput.h"

enum { STREAM_KEEPS_S = 24 * 3600 };

#define GB 0x1p30

/* Guesses: no measurement of a large export or import has been published. */
#define EXPORT_BYTES_PER_S 300e6
#define IMPORT_BYTES_PER_S 50e6

struct rebuild {
    struct gsi_tally tally;
    const struct gsi_plan_context *context;
    struct gsi_load_options load;
    enum gsi_role role;
    double followed_s; /* the time up to which catch-up has been charged for */
};

static void wait_for(struct rebuild *rebuild, double seconds, const char *what)
{
    gsi_tally_add_time(&rebuild->tally, gsi_work_of(seconds, what));
}

static void wait_for_fence(struct rebuild *rebuild)
{
    wait_for(rebuild, gsi_plan_lead_s(rebuild->context), "the wait for a fence to be enforced");
}

/* Charges for the changes since the last call. */
static void follow(struct rebuild *rebuild, const struct gsi_table *target)
{
    gsi_catch_up_charge(&rebuild->tally, target, rebuild->role, rebuild->tally.seconds - rebuild->followed_s);
    rebuild->followed_s = rebuild->tally.seconds;
}

/* After a load during which nothing read the stream. */
static void apply_backlog(struct rebuild *rebuild, const struct gsi_table *target)
{
    struct gsi_tally *tally = &rebuild->tally;
    double held_s = tally->seconds - rebuild->followed_s;
    tally->outlasts_stream = !rebuild->context->plan->offline && held_s > STREAM_KEEPS_S;
    gsi_tally_add_time(tally, gsi_catch_up_backlog(tally, target, rebuild->role, held_s));
    gsi_catch_up_begin(tally);
    follow(rebuild, target);
}

/* A new copy of the target as the load finds it. The source's warm throughput is not carried. */
static struct gsi_table *first_target(const struct gsi_plan_context *context, bool defers_indexes)
{
    const struct gsi_table *whole = gsi_forecast_target(context);
    struct gsi_table *target = gsi_table_copy(whole);
    if (!context->adopted)
        target->throughput.warm = (struct gsi_units){0};
    gsi_index_list_free(&target->indexes);
    for (size_t i = 0; i < whole->indexes.count; i++)
        if (whole->indexes.at[i].local || !defers_indexes)
            gsi_index_add(&target->indexes, &whole->indexes.at[i]);
    return target;
}

static double hourly(const struct gsi_tally *tally, const struct gsi_table *table)
{
    double dollars = 0;
    for (struct gsi_table_part part = {0}; gsi_table_next_part(table, &part);)
        dollars += gsi_prices_hourly(&tally->prices, part.throughput->provisioned);
    return dollars;
}

/* The run asks DescribeLimits. The plan assumes the default quota, and no provisioned table but the source.
 */
static int64_t spare_write_units(const struct gsi_table *source)
{
    return GSI_ACCOUNT_QUOTA - gsi_throughput_provisioned(source).write;
}

int64_t gsi_forecast_most_wcu(const struct gsi_plan_context *context, struct gsi_load_options load)
{
    const struct gsi_table *target = gsi_forecast_target(context);
    if (target->on_demand && load.kind != GSI_LOAD_PROVISIONED)
        return GSI_TABLE_QUOTA;
    size_t gsis = load.defers_indexes ? 0 : gsi_count_gsis(&target->indexes);
    return GSI_MIN(GSI_TABLE_QUOTA, gsi_load_quota_share(gsis, spare_write_units(context->source)));
}

/* Each unit of warm throughput that is added costs once what a provisioned one does for an hour. */
static void warm_up(struct rebuild *rebuild, struct gsi_table *target)
{
    struct gsi_units added = {0};
    for (struct gsi_table_part part = {0}; gsi_table_next_part(target, &part);) {
        int64_t warm = GSI_MAX(part.throughput->warm.write, GSI_NEW_TABLE_WARM_WRITES);
        added.write += GSI_MAX(rebuild->load.wcu - warm, 0);
        part.throughput->warm.write = GSI_MAX(rebuild->load.wcu, warm);
    }
    rebuild->tally.dollars[GSI_COST_LOAD] += gsi_prices_hourly(&rebuild->tally.prices, added);
    if (added.write)
        wait_for(rebuild, rebuild->context->service->warm_up_s, "pre-warming the table");
}

static void provision(struct rebuild *rebuild, struct gsi_table *target)
{
    const struct gsi_plan_context *context = rebuild->context;
    int64_t wcu = rebuild->load.wcu;
    if (!wcu && rebuild->load.kind == GSI_LOAD_PROVISIONED)
        wcu = GSI_MAX(gsi_load_write_units(context->request, context->plan, context->source,
                                           gsi_count_gsis(&target->indexes),
                                           spare_write_units(context->source)),
                      1);
    if (target->on_demand)
        gsi_load_provision(target, wcu);
    for (struct gsi_table_part part = {0}; gsi_table_next_part(target, &part);) {
        part.throughput->provisioned.write = GSI_MAX(part.throughput->provisioned.write, wcu);
        part.throughput->cap = (struct gsi_units){0};
    }
}

static void copy(struct rebuild *rebuild, const struct gsi_table *as_created)
{
    struct gsi_tally *tally = &rebuild->tally;
    struct gsi_table *target = gsi_table_copy(as_created);
    double began_s = tally->seconds;
    if (target->on_demand && rebuild->load.kind == GSI_LOAD_DIRECT)
        warm_up(rebuild, target);
    else
        provision(rebuild, target);
    bool follows = !rebuild->context->request->share.count; /* workers only copy */
    if (follows)
        gsi_catch_up_begin(tally);
    struct gsi_work reading = gsi_tally_scan(tally, rebuild->context->source, GSI_ROLE_SOURCE);
    gsi_tally_add_time(tally, gsi_work_slower(reading, gsi_tally_write(tally, target, rebuild->role)));
    if (as_created->on_demand && !target->on_demand)
        wait_for(rebuild, rebuild->context->service->change_billing_s, "the change of billing mode");
    tally->dollars[GSI_COST_LOAD] +=
        (hourly(tally, target) - hourly(tally, as_created)) * gsi_billed_hours(tally->seconds - began_s);
    if (follows)
        follow(rebuild, target);
    else
        apply_backlog(rebuild, as_created);
    gsi_table_free(target);
}

/* An export is billed on the table with its LSIs, and an import on the JSON that it reads. */
static void export_and_import(struct rebuild *rebuild, const struct gsi_table *target)
{
    const struct gsi_plan_context *context = rebuild->context;
    struct gsi_tally *tally = &rebuild->tally;
    tally->dollars[GSI_COST_LOAD] +=
        (tally->source.bytes + gsi_source_lsi_bytes(context)) / GB * tally->prices.export_gb +
        gsi_source_export_bytes(context) / GB * tally->prices.import_gb;
    wait_for(rebuild, (double)context->service->export_margin_ms / 1000, "the wait before the export");
    wait_for(rebuild, context->service->export_s + tally->source.bytes / EXPORT_BYTES_PER_S,
             "DynamoDB's export, whose pace it does not promise");
    double import_s = fmax(gsi_source_export_bytes(context) / IMPORT_BYTES_PER_S,
                           gsi_tally_hot_keys(tally, target, rebuild->role).seconds);
    wait_for(rebuild, context->service->import_s + import_s,
             "DynamoDB's import, whose pace it does not promise");
    wait_for_fence(rebuild);
    apply_backlog(rebuild, target);
}

static struct gsi_work scan_both(struct rebuild *rebuild, const struct gsi_table *target)
{
    struct gsi_work source = gsi_tally_scan(&rebuild->tally, rebuild->context->source, GSI_ROLE_SOURCE);
    return gsi_work_slower(source, gsi_tally_scan(&rebuild->tally, target, rebuild->role));
}

/* Both tables are read at once, and then each key that changed meanwhile is read again from both. */
static void compare(struct rebuild *rebuild, const struct gsi_table *target)
{
    struct gsi_tally *tally = &rebuild->tally;
    const struct gsi_plan_context *context = rebuild->context;
    tally->kind = GSI_COST_VERIFICATION;
    struct gsi_work scans = scan_both(rebuild, target);
    if (context->plan->new_key && context->request->verify != GSI_VERIFY_COUNT) {
        double bytes = gsi_compare_spill_bytes(tally->source.items);
        tally->spill_bytes = fmin(bytes, (double)GSI_SPILL_BYTES_MAX);
        if (bytes > tally->spill_bytes && !context->plan->offline) /* to find the keys that changed */
            gsi_tally_add_time(tally, scan_both(rebuild, target));
    }
    double units =
        fmin(tally->changes_per_s * scans.seconds, tally->source.items) * gsi_catch_up_key_units(tally);
    gsi_tally_charge(tally, context->source, units, 0);
    gsi_tally_charge(tally, target, units, 0);
    scans.seconds += units / gsi_budget_rate(&tally->source_reads);
    gsi_tally_add_time(tally, scans);
}

/* One at a time, and then each is counted against the table, whatever --verify says. */
static void build_indexes(struct rebuild *rebuild, const struct gsi_table *target)
{
    struct gsi_tally *tally = &rebuild->tally;
    tally->kind = GSI_COST_VERIFICATION;
    for (size_t i = 0; i < target->indexes.count; i++) {
        const struct gsi_index *index = &target->indexes.at[i];
        if (index->local)
            continue;
        gsi_tally_add_time(tally, gsi_tally_backfill(tally, index));
        gsi_tally_add_time(tally, gsi_tally_scan_index(tally, target, rebuild->role, index));
    }
    gsi_tally_add_time(tally, gsi_tally_scan(tally, target, rebuild->role));
}

static void set_up(struct rebuild *rebuild)
{
    const struct gsi_plan_context *context = rebuild->context;
    if (!context->plan->offline && !gsi_table_stream_arn(context->source))
        wait_for(rebuild, context->service->change_stream_s, "turning on the stream");
    rebuild->followed_s = rebuild->tally.seconds;
    if (context->adopted) {
        wait_for_fence(rebuild);
        return;
    }
    rebuild->tally.dollars_an_hour = hourly(&rebuild->tally, context->plan->result);
    if (rebuild->load.kind != GSI_LOAD_S3)
        wait_for(rebuild, context->service->create_table_s, "creating the table");
}

struct gsi_tally gsi_forecast_rebuild(const struct gsi_plan_context *context, struct gsi_load_options load)
{
    struct rebuild rebuild = {gsi_tally_begin(context), context, load, gsi_forecast_target_role(context)};
    const struct gsi_table *target = gsi_forecast_target(context);
    struct gsi_table *first = first_target(context, load.defers_indexes);
    set_up(&rebuild);
    if (context->compares_first)
        compare(&rebuild, target);
    rebuild.tally.kind = GSI_COST_LOAD;
    (load.kind == GSI_LOAD_S3 ? export_and_import : copy)(&rebuild, first);
    /* An import is always compared, to put back what it lost. Offline, that is not yet the proof. */
    bool imports = load.kind == GSI_LOAD_S3;
    if (imports)
        compare(&rebuild, target);
    if (load.defers_indexes)
        build_indexes(&rebuild, target);
    if (context->plan->offline)
        wait_for_fence(&rebuild);
    if (context->request->verify != GSI_VERIFY_NONE && (!imports || context->plan->offline))
        compare(&rebuild, target);
    follow(&rebuild, target);
    gsi_table_free(first);
    return rebuild.tally;
}
