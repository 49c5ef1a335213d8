#include <inttypes.h>
#include <math.h>

#include "commands/overview.h"
#include "engine/load_capacity.h"
#include "forecast/prices.h"
#include "table/throughput.h"

/* Takes over `what`. `dollars` is for an hour, and negative where there is no price. */
static void add_line(struct gsi_run *run, double dollars, char *what)
{
    json_array_append_new(gsi_json_array_in(run->report, "billing"),
                          json_pack("{s:o,s:o*}", "what", gsi_json_take_text(what), "dollars_per_hour",
                                    dollars >= 0 ? json_real(round(dollars * 1e4) / 1e4) : NULL));
}

/* A table that exists only because of the migration: the new one until the cutover, and the old one after. */
static void add_second_table(struct gsi_run *run, const struct gsi_table *table, const char *label)
{
    if (table && !table->on_demand) {
        struct gsi_units units = gsi_throughput_provisioned(table);
        struct gsi_prices prices = gsi_prices_for(table, &run->request->prices);
        add_line(run, gsi_prices_hourly(&prices, units),
                 gsi_format("the provisioned capacity of %s: %" PRId64 " read and %" PRId64 " write units",
                            label, units.read, units.write));
    }
    add_line(run, -1, gsi_format("the storage of %s", label));
}

/* Units of a provisioned table are paid for already. `side` is "source" or "target". */
static void add_traffic(struct gsi_run *run, const struct gsi_table *table, const char *label,
                        const char *side)
{
    for (int writes = 0; writes <= 1 && (!table || table->on_demand); writes++) {
        const char *kind = writes ? "write" : "read";
        char *path = gsi_format("progress.%s_%s_units_per_second", side, kind);
        double units = gsi_json_number(run->report, path);
        free(path);
        struct gsi_prices prices =
            table ? gsi_prices_for(table, &run->request->prices) : (struct gsi_prices){0};
        if (units >= 1)
            add_line(run,
                     table ? units * 3600 / 1e6 * (writes ? prices.million_writes : prices.million_reads)
                           : -1,
                     gsi_format("%.0f %s units a second of %s%s", units, kind, label,
                                writes && table && table->indexes.count ? ", not counting its indexes" : ""));
    }
}

static void add_rebuild(const struct gsi_overview *overview, struct gsi_run *run,
                        const struct gsi_rebuild_state *rebuild)
{
    const struct gsi_rebuild_lookup *lookup = &overview->lookup;
    const struct gsi_table *source = lookup->as_target ? NULL : run->source.table;
    const struct gsi_table *target = lookup->as_target ? run->source.table : lookup->target;
    bool running = gsi_json_flag(run->report, "running");
    if (rebuild->stage != GSI_STAGE_DONE) {
        add_traffic(run, source, rebuild->source.label, "source");
        add_traffic(run, target, rebuild->target.label, "target");
    }
    if (rebuild->stage == GSI_STAGE_DONE && source)
        add_second_table(run, source, rebuild->source.label);
    else if (rebuild->stage != GSI_STAGE_DONE && rebuild->target.identity && !rebuild->target_is_gone)
        add_second_table(run, target, rebuild->target.label);
    if (running && rebuild->live && !gsi_rebuild_is_cut_over(rebuild))
        add_line(run, -1, gsi_format("the calls that read the stream of %s", rebuild->source.label));
    for (size_t i = 0; i < json_array_size(rebuild->load.left_in_bucket); i++)
        add_line(run, -1,
                 gsi_format("the export in %s, until you delete it",
                            json_string_value(json_array_get(rebuild->load.left_in_bucket, i))));
    bool is_idle = !running || gsi_json_flag(run->report, "paused");
    if (is_idle && !rebuild->target_is_gone &&
        (!target || gsi_load_capacity_is_raised(target, rebuild->capacity_before)))
        gsi_load_capacity_report(run, target, rebuild->capacity_before);
}

void gsi_overview_report_bill(const struct gsi_overview *overview, struct gsi_run *run,
                              const struct gsi_rebuild_state *rebuild)
{
    if (rebuild)
        add_rebuild(overview, run, rebuild);
    if (rebuild && rebuild->stage != GSI_STAGE_DONE)
        return;
    const json_t *first = json_array_get(json_object_get(run->report, "runs"), 0);
    const char *source = gsi_json_text(first, "table"), *target = gsi_json_text(first, "target");
    bool is_source = strcmp(source, gsi_run_table_name(run)) == 0;
    add_traffic(run, is_source ? run->source.table : NULL, source, "source");
    add_traffic(run, is_source ? NULL : run->source.table, target, "target");
}
