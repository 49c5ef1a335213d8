#include "forecast/tally.h"

#include <math.h>
#include <stdio.h>

#include "compare/compare.h"
#include "dataio/spill.h"
#include "table/throughput.h"

enum {
    DOUBLING_S = 1800,
    HOUR_S = 3600,
};

/* What a copy uses of a capacity that it has to itself, by `tests/bench/run limits`. */
#define FULL_USE 0.95

struct gsi_work gsi_work_of(double seconds, const char *limit)
{
    struct gsi_work work = {.seconds = seconds};
    (void)snprintf(work.limit.text, sizeof work.limit.text, "%s", limit);
    return work;
}

struct gsi_work gsi_work_slower(struct gsi_work a, struct gsi_work b)
{
    return b.seconds > a.seconds ? b : a;
}

void gsi_tally_add_time(struct gsi_tally *tally, struct gsi_work work)
{
    tally->seconds += work.seconds;
    tally->longest = gsi_work_slower(tally->longest, work);
}

void gsi_tally_charge(struct gsi_tally *tally, const struct gsi_table *table, double reads, double writes)
{
    tally->read_units += reads;
    tally->write_units += writes;
    if (table->on_demand)
        tally->dollars[tally->kind] +=
            (reads * tally->prices.million_reads + writes * tally->prices.million_writes) / 1e6;
}

double gsi_billed_hours(double seconds)
{
    return fmax(1, ceil(seconds / HOUR_S));
}

double gsi_tally_dollars(const struct gsi_tally *tally, enum gsi_cost_kind kind)
{
    return kind == GSI_COST_CAPACITY ? tally->dollars_an_hour * gsi_billed_hours(tally->seconds)
                                     : tally->dollars[kind];
}

double gsi_tally_total(const struct gsi_tally *tally)
{
    double total = 0;
    for (enum gsi_cost_kind kind = 0; kind < GSI_COST_COUNT; kind++)
        total += gsi_tally_dollars(tally, kind);
    return total;
}

double gsi_budget_rate(const struct gsi_budget *budget)
{
    return fmin(budget->units_per_s, budget->capacity);
}

struct gsi_budget gsi_tally_read_budget(const struct gsi_tally *tally, const struct gsi_table *table,
                                        enum gsi_role role)
{
    return role == GSI_ROLE_SOURCE ? tally->source_reads : gsi_budget_reads(table, &tally->pace, role, 0);
}

/* A table that the run has just made has saved up no burst. */
static double burst_of(const struct gsi_budget *budget, enum gsi_role role)
{
    return role == GSI_ROLE_OWN_TARGET ? 0 : gsi_budget_first_burst(budget);
}

static struct gsi_work paced(double units, const struct gsi_budget *budget, double burst)
{
    double rate = fmin(budget->units_per_s, FULL_USE * budget->capacity);
    return gsi_work_of(fmax(0, units - burst) / rate, budget->limit);
}

/* The same work on `amount`, when catch-up takes `taken_per_s` of its pace. */
static struct gsi_work beside_catch_up(struct gsi_work work, double amount, double taken_per_s)
{
    work.seconds /= fmax(1 - taken_per_s * work.seconds / fmax(amount, 1), GSI_LEAST_SHARE);
    return work;
}

static struct gsi_work hot_key(double seconds, const struct gsi_table *table, const struct gsi_index *index)
{
    struct gsi_work work = {.seconds = seconds >= 1 ? seconds : 0}; /* every table has a largest key */
    (void)snprintf(work.limit.text, sizeof work.limit.text, "the largest partition key of %s%s",
                   index ? "index " : "", index ? index->name : table->label);
    return work;
}

/* A partition key is in one segment, whose pages come one after another. */
static struct gsi_work read_hot_key(const struct gsi_tally *tally, struct gsi_volume volume, double units,
                                    const struct gsi_table *table, const struct gsi_index *index)
{
    double pages_s = gsi_scan_pages(volume.bytes) * 2 * tally->context->round_trip_s;
    return hot_key(volume.hot_share * fmax(units / GSI_PARTITION_READS_PER_S, pages_s), table, index);
}

static struct gsi_work download(const struct gsi_tally *tally, struct gsi_volume volume)
{
    unsigned machines = tally->kind == GSI_COST_CHECKS ? 1 : GSI_MAX(tally->context->request->share.count, 1);
    return gsi_work_of(volume.bytes / GSI_MACHINE_BYTES_PER_S / machines, "this machine and its network");
}

/* Capacity or warm throughput above the default quota shows that the quota was raised. */
static struct gsi_work read_quota(double units, const struct gsi_throughput *throughput)
{
    int64_t most = GSI_MAX(GSI_MAX(throughput->provisioned.read, throughput->warm.read), GSI_TABLE_QUOTA);
    return gsi_work_of(units / (double)most, "the default quota of 40,000 read units a table");
}

static struct gsi_work scan_volume(struct gsi_tally *tally, const struct gsi_table *table, enum gsi_role role,
                                   struct gsi_volume volume)
{
    double units = gsi_scan_read_units(volume.items, volume.bytes);
    struct gsi_budget budget = gsi_tally_read_budget(tally, table, role);
    struct gsi_work reading =
        paced(units, &budget, role == GSI_ROLE_SOURCE ? tally->burst_left : burst_of(&budget, role));
    if (role == GSI_ROLE_SOURCE) {
        tally->burst_left = fmax(0, tally->burst_left - units);
        reading = gsi_work_slower(reading, read_quota(units, &table->throughput));
    }
    gsi_tally_charge(tally, table, units, 0);
    reading = beside_catch_up(reading, units, tally->catch_up_reads_per_s);
    return gsi_work_slower(gsi_work_slower(reading, download(tally, volume)),
                           read_hot_key(tally, volume, units, table, NULL));
}

struct gsi_work gsi_tally_scan(struct gsi_tally *tally, const struct gsi_table *table, enum gsi_role role)
{
    return scan_volume(tally, table, role,
                       role == GSI_ROLE_SOURCE ? tally->source : gsi_result_volume(tally->context, NULL));
}

/* An index is read with eventual consistency, at half the cost. */
struct gsi_work gsi_tally_scan_index(struct gsi_tally *tally, const struct gsi_table *table,
                                     enum gsi_role role, const struct gsi_index *index)
{
    tally->spill_bytes =
        fmin(tally->spill_bytes + gsi_compare_spill_bytes(tally->source.items), (double)GSI_SPILL_BYTES_MAX);
    struct gsi_volume volume = gsi_result_volume(tally->context, index);
    double units = gsi_scan_read_units(volume.items, volume.bytes) / 2;
    struct gsi_budget budget = gsi_budget_index_reads(index, &tally->pace, role);
    gsi_tally_charge(tally, table, units, 0);
    struct gsi_work reading = paced(units, &budget, burst_of(&budget, role));
    return gsi_work_slower(gsi_work_slower(reading, download(tally, volume)),
                           read_hot_key(tally, volume, units, table, index));
}

static bool holds_derived(const struct gsi_plan *plan, const struct gsi_index *index)
{
    bool holds =
        index->projection == GSI_PROJECT_ALL || gsi_derivation_changes_key(plan->derivation, &index->key);
    for (size_t i = 0; i < json_array_size(index->included); i++)
        holds |=
            gsi_derivation_changes(plan->derivation, json_string_value(json_array_get(index->included, i)));
    return holds;
}

/* For an index, or the table alone if NULL. */
static double units_to_write(const struct gsi_tally *tally, const struct gsi_index *index, enum gsi_role role)
{
    struct gsi_volume volume = gsi_result_volume(tally->context, index);
    if (role != GSI_ROLE_SOURCE)
        return volume.write_units;
    return !index || holds_derived(tally->context->plan, index) ? volume.rewritten_units : 0;
}

struct gsi_writes gsi_tally_writes(const struct gsi_tally *tally, const struct gsi_table *table,
                                   enum gsi_role role)
{
    struct gsi_writes writes = {.table_units = units_to_write(tally, NULL, role)};
    double *shares = gsi_alloc(table->indexes.count + 1, sizeof *shares);
    for (size_t i = 0; i < table->indexes.count; i++) {
        shares[i] = units_to_write(tally, &table->indexes.at[i], role);
        *(table->indexes.at[i].local ? &writes.table_units : &writes.all_units) += shares[i];
    }
    writes.all_units += writes.table_units;
    for (size_t i = 0; i < table->indexes.count; i++)
        shares[i] /= fmax(writes.table_units, 1);
    double used_by_others = role == GSI_ROLE_SOURCE ? tally->application.write_units_per_s : 0;
    writes.budget = gsi_budget_writes(table, &tally->pace, role, used_by_others, shares);
    free(shares);
    return writes;
}

/* For writing `units` to new partitions, which begin at `units_per_s` and double that each half hour. */
static double growth_s(double units, double units_per_s)
{
    double seconds = 0;
    while (units > units_per_s * DOUBLING_S && units_per_s < GSI_TABLE_QUOTA) {
        units -= units_per_s * DOUBLING_S;
        seconds += DOUBLING_S;
        units_per_s = fmin(2 * units_per_s, GSI_TABLE_QUOTA);
    }
    return seconds + units / units_per_s;
}

static struct gsi_work write_hot_key(const struct gsi_tally *tally, double units,
                                     const struct gsi_table *table, const struct gsi_index *index)
{
    double share = gsi_result_volume(tally->context, index).hot_share;
    return hot_key(share * units / GSI_PARTITION_WRITES_PER_S, table, index);
}

struct gsi_work gsi_tally_hot_keys(const struct gsi_tally *tally, const struct gsi_table *table,
                                   enum gsi_role role)
{
    struct gsi_work work =
        write_hot_key(tally, gsi_tally_writes(tally, table, role).table_units, table, NULL);
    for (size_t i = 0; i < table->indexes.count; i++) {
        const struct gsi_index *index = &table->indexes.at[i];
        if (!index->local)
            work =
                gsi_work_slower(work, write_hot_key(tally, units_to_write(tally, index, role), table, index));
    }
    return work;
}

struct gsi_work gsi_tally_write(struct gsi_tally *tally, const struct gsi_table *table, enum gsi_role role)
{
    struct gsi_writes writes = gsi_tally_writes(tally, table, role);
    struct gsi_work work = paced(writes.table_units, &writes.budget, burst_of(&writes.budget, role));
    gsi_tally_charge(tally, table, 0, writes.all_units);
    if (role != GSI_ROLE_SOURCE && table->on_demand && tally->context->service->on_demand_ramps_up) {
        double warm = (double)GSI_MAX(table->throughput.warm.write, GSI_NEW_TABLE_WARM_WRITES);
        work = gsi_work_slower(work, gsi_work_of(growth_s(writes.table_units, warm),
                                                 "the write throughput of the new on-demand table"));
    }
    work = gsi_work_slower(work, gsi_tally_hot_keys(tally, table, role));
    return beside_catch_up(work, tally->source.items, tally->changes_per_s);
}

/* DynamoDB's guide says that a backfill's writes are not billed. Its pace is a guess. */
struct gsi_work gsi_tally_backfill(struct gsi_tally *tally, const struct gsi_index *index)
{
    double units = gsi_result_volume(tally->context, index).write_units;
    int64_t first_per_s = GSI_MAX(GSI_MAX(index->throughput.provisioned.write, index->throughput.warm.write),
                                  GSI_NEW_TABLE_WARM_WRITES);
    double seconds =
        fmax(growth_s(units, (double)first_per_s), write_hot_key(tally, units, NULL, index).seconds);
    tally->backfill_units += units;
    return gsi_work_of(tally->context->service->build_index_s + seconds,
                       "DynamoDB's backfill, whose pace it does not promise");
}

static struct gsi_application application_of(const struct gsi_traffic *traffic)
{
    if (!traffic)
        return (struct gsi_application){0};
    struct gsi_traffic_summary reads = gsi_traffic_of(traffic, NULL, GSI_TRAFFIC_READS);
    struct gsi_traffic_summary writes = gsi_traffic_of(traffic, NULL, GSI_TRAFFIC_WRITES);
    return (struct gsi_application){writes.known, reads.known ? reads.mean_per_s : 0,
                                    writes.known ? writes.mean_per_s : 0};
}

struct gsi_tally gsi_tally_begin(const struct gsi_plan_context *context)
{
    const struct gsi_item_stats *stats = context->plan->stats;
    struct gsi_tally tally = {.context = context,
                              .pace = context->request->pace,
                              .prices = gsi_prices_for(context->source, &context->request->prices),
                              .source = gsi_source_volume(context),
                              .application = application_of(context->traffic),
                              .kind = GSI_COST_CHECKS};
    tally.pace.workers = 0;
    tally.source_reads =
        gsi_budget_reads(context->source, &tally.pace, GSI_ROLE_SOURCE, tally.application.read_units_per_s);
    tally.burst_left = gsi_budget_first_burst(&tally.source_reads);
    if (context->checks == GSI_CHECK_ALL) {
        gsi_tally_add_time(&tally, gsi_tally_scan(&tally, context->source, GSI_ROLE_SOURCE));
    } else if (stats && !context->copies) {
        struct gsi_volume sample = {(double)stats->items, (double)stats->bytes};
        gsi_tally_add_time(&tally, scan_volume(&tally, context->source, GSI_ROLE_SOURCE, sample));
    }
    return tally;
}
