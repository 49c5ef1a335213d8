#include "plan/pause.h"

#include <math.h>
#include <stdio.h>

enum {
    CALLS_IN_A_ROW = 25, /* to probe, drain, commit and save */
    CALLS_A_SHARD = 6,
    SHARDS_AT_ONCE = 32,
    SHARDS_LISTED_A_SECOND = 1000, /* ten pages of a hundred */
    LISTINGS = 3,
    ITEMS_COMPARED_A_SECOND = 100000,
    BYTES_A_READ_UNIT = 4096,
};

double gsi_pause_forecast_s(const struct gsi_pause_basis *basis)
{
    const struct gsi_service_traits *service = basis->service;
    double calls = CALLS_IN_A_ROW + CALLS_A_SHARD * ceil(basis->shards / SHARDS_AT_ONCE);
    double proof_s = basis->comparison_s > 0
                         ? basis->comparison_s
                         : service->change_stream_s + LISTINGS * basis->shards / SHARDS_LISTED_A_SECOND;
    return (double)service->fence_edge_ms / 1000 + calls * basis->round_trip_s + proof_s +
           (basis->carries_stream ? service->change_stream_s : 0);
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
