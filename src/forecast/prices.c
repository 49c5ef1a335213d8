#include "forecast/prices.h"

/* US East (N. Virginia), Standard table class. */
static const struct gsi_prices list = {
    .million_reads = 0.125,
    .million_writes = 0.625,
    .rcu_hour = 0.00013,
    .wcu_hour = 0.00065,
    .million_stream_calls = 0.2,
    .export_gb = 0.10,
    .import_gb = 0.15,
};

#define INFREQUENT_ACCESS_FACTOR 1.25

static double given_or(double given, double listed)
{
    return given > 0 ? given : listed;
}

struct gsi_prices gsi_prices_for(const struct gsi_table *table, const struct gsi_prices *given)
{
    bool infrequent =
        gsi_json_is(table->description, "TableClassSummary.TableClass", "STANDARD_INFREQUENT_ACCESS");
    double factor = infrequent ? INFREQUENT_ACCESS_FACTOR : 1;
    return (struct gsi_prices){
        .million_reads = given_or(given->million_reads, factor * list.million_reads),
        .million_writes = given_or(given->million_writes, factor * list.million_writes),
        .rcu_hour = given_or(given->rcu_hour, factor * list.rcu_hour),
        .wcu_hour = given_or(given->wcu_hour, factor * list.wcu_hour),
        .million_stream_calls = given_or(given->million_stream_calls, list.million_stream_calls),
        .export_gb = given_or(given->export_gb, list.export_gb),
        .import_gb = given_or(given->import_gb, list.import_gb),
    };
}

double gsi_prices_hourly(const struct gsi_prices *prices, struct gsi_units units)
{
    return (double)units.read * prices->rcu_hour + (double)units.write * prices->wcu_hour;
}
