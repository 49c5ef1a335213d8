/* The figures follow the reader in src/stream and DynamoDB's documented limits, unless marked as guesses.
 * None has been measured on AWS. */
#include "plan/pause.h"

#include <math.h>
#include <stdio.h>

#include "stream/readers.h"
#include "stream/stream.h"
#include "table/throughput.h"

enum {
    CALLS_IN_A_ROW = 25,    /* to probe, commit and save */
    USUAL_OVER_FASTEST = 2, /* a call's round trip; a guess */

    SWEEPS_TO_QUIET = 2,    /* the one that finds the last write, and the one under way when the quiet ends */
    CALLS_A_SECOND = 10000, /* that one core makes */
    CALLS_TO_END_A_SHARD = 5, /* from one report */

    CLOSING_LISTINGS = 2,      /* the second shows that the first left nothing out */
    LISTED_PER_OPEN_SHARD = 7, /* a stream keeps 24 hours, and a shard lasts about four */
    SHARDS_A_PAGE = 100,
    PAGES_A_SECOND = 10,

    ITEMS_COMPARED_A_SECOND = 100000, /* a guess at the machine */
    BYTES_A_READ_UNIT = 4096,
};

#define PARTITION_BYTES 10e9

static double call_s(const struct gsi_pause_basis *basis)
{
    return USUAL_OVER_FASTEST * basis->round_trip_s;
}

/* For one call on each shard. */
static double pass_s(const struct gsi_pause_basis *basis)
{
    return fmax(fmax(basis->shards / GSI_LIGHT_READERS, 1) * call_s(basis), basis->shards / CALLS_A_SECOND);
}

static double close_stream_s(const struct gsi_pause_basis *basis)
{
    double listed = basis->listed_shards > 0 ? basis->listed_shards : LISTED_PER_OPEN_SHARD * basis->shards;
    double pages = ceil(listed / SHARDS_A_PAGE);
    return basis->service->change_stream_s + CALLS_TO_END_A_SHARD * pass_s(basis) +
           CLOSING_LISTINGS * pages * fmax(call_s(basis), 1.0 / PAGES_A_SECOND);
}

double gsi_pause_forecast_s(const struct gsi_pause_basis *basis)
{
    const struct gsi_service_traits *service = basis->service;
    double sweep_s = GSI_STREAM_QUIET_PAGES * pass_s(basis);
    double quiet_s = (double)service->fence_edge_ms / 1000 + SWEEPS_TO_QUIET * sweep_s;
    double proof_s = basis->comparison_s > 0 ? sweep_s + basis->comparison_s : close_stream_s(basis);
    return quiet_s + proof_s + CALLS_IN_A_ROW * call_s(basis) +
           (basis->carries_stream ? service->change_stream_s : 0);
}

/* Partitions are never merged, and warm throughput records the most that they have been split for. */
double gsi_pause_guess_shards(const struct gsi_table *table, double bytes)
{
    const struct gsi_throughput *units = &table->throughput;
    int64_t reads =
        GSI_MAX(units->warm.read, table->on_demand ? GSI_NEW_TABLE_WARM_READS : units->provisioned.read);
    int64_t writes =
        GSI_MAX(units->warm.write, table->on_demand ? GSI_NEW_TABLE_WARM_WRITES : units->provisioned.write);
    double for_traffic =
        fmax((double)reads / GSI_PARTITION_READS_PER_S, (double)writes / GSI_PARTITION_WRITES_PER_S);
    /* A partition splits when it is full, so on average it is three quarters full. */
    return ceil(fmax(fmax(for_traffic, bytes / (0.75 * PARTITION_BYTES)), 1));
}

struct gsi_duration_text gsi_duration_text(double seconds)
{
    struct gsi_duration_text duration;
    if (seconds < 2 * 60)
        (void)snprintf(duration.text, sizeof duration.text, "%.0f s", ceil(seconds));
    else if (seconds < 2 * 3600)
        (void)snprintf(duration.text, sizeof duration.text, "%.0f minutes", ceil(seconds / 60));
    else
        (void)snprintf(duration.text, sizeof duration.text, "%.1f hours", fmin(seconds / 3600, 1e9));
    return duration;
}

double gsi_pause_comparison_s(double items, double bytes, double read_units_per_s)
{
    return fmax(fmax(items, 1) / ITEMS_COMPARED_A_SECOND, bytes / BYTES_A_READ_UNIT / read_units_per_s);
}
