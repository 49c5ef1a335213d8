#include "engine/meter.h"

#include <math.h>

#include "engine/bottleneck.h"

enum { MOST_TRAFFIC = 6 }; /* of two tables: writes, reads, and reads of an index */

static const double SMOOTHING_S = 3;
static const double LONGEST_ETA_S = 10 * 365 * 86400.0;

static double units_used(const struct gsi_run *run, bool writes)
{
    const struct gsi_paced_table *tables[] = {run->source.paced, run->target.paced};
    double units = 0;
    for (size_t i = 0; i < GSI_COUNT(tables); i++)
        if (tables[i])
            units += writes ? tables[i]->writes.used : tables[i]->reads.used;
    return units;
}

void gsi_meter_begin_phase(struct gsi_meter *meter, uint64_t now_ms)
{
    meter->phase_began_ms = meter->read_ms = now_ms;
    meter->has_items = meter->has_reading = false;
    meter->first_percent_ms = 0;
    meter->smoothed =
        (struct gsi_progress){.items_per_s = -1, .read_units_per_s = -1, .write_units_per_s = -1};
}

static double smooth(double *rate, double *count, double now, double seconds)
{
    double latest = fmax(now - *count, 0) / seconds;
    *rate = *rate < 0 ? latest : *rate + (latest - *rate) * fmin(seconds / SMOOTHING_S, 1);
    *count = now;
    return *rate;
}

static double time_to_go(struct gsi_meter *meter, const struct gsi_progress *progress, uint64_t now_ms)
{
    if (progress->percent < 0)
        return progress->items_per_s > 0 && progress->total_items > progress->items
                   ? (progress->total_items - progress->items) / progress->items_per_s
                   : -1;
    if (!meter->first_percent_ms || progress->percent < meter->first_percent) {
        meter->first_percent = progress->percent;
        meter->first_percent_ms = now_ms;
    }
    double gained = progress->percent - meter->first_percent;
    return gained > 0 ? (100 - progress->percent) / gained * (double)(now_ms - meter->first_percent_ms) / 1000
                      : -1;
}

static size_t list_traffic(const struct gsi_run *run, bool afresh, struct gsi_traffic *traffic)
{
    struct gsi_paced_table *tables[] = {run->target.paced, run->source.paced};
    size_t count = 0;
    for (size_t i = 0; i < GSI_COUNT(tables); i++) {
        struct gsi_paced_table *paced = tables[i];
        if (!paced)
            continue;
        struct gsi_pacer *pacers[] = {&paced->writes, &paced->reads, paced->index_reads};
        for (size_t k = 0; k < GSI_COUNT(pacers) && pacers[k]; k++) {
            gsi_pacer_review(pacers[k], afresh, gsi_task_now_ms(&run->task));
            bool writes = pacers[k] == &paced->writes;
            traffic[count++] = (struct gsi_traffic){pacers[k], paced->table->label, writes,
                                                    writes && !gsi_task_may_write(&run->task)};
        }
    }
    return count;
}

/* A phase's first reading only sets the marks, so that the phase before it leaves no trace. */
static const char *binding_limit(struct gsi_meter *meter, const struct gsi_run *run, double seconds)
{
    struct gsi_traffic traffic[MOST_TRAFFIC];
    bool afresh = !meter->has_reading;
    size_t count = list_traffic(run, afresh, traffic);
    double idle_share = smooth(&meter->idle_share, &meter->idle_s, gsi_clock_idle_s(run->task.loop), seconds);
    meter->has_reading = true;
    meter->limit.size = 0;
    if (afresh) {
        meter->idle_share = -1;
        return NULL;
    }
    return gsi_bottleneck_name(traffic, count, 1 - idle_share, &meter->limit) ? gsi_buf_text(&meter->limit)
                                                                              : NULL;
}

void gsi_meter_read(struct gsi_meter *meter, const struct gsi_run *run, struct gsi_progress *progress)
{
    uint64_t now_ms = gsi_task_now_ms(&run->task);
    double seconds = fmax((double)(now_ms - meter->read_ms), 1) / 1000;
    struct gsi_progress *smoothed = &meter->smoothed;
    meter->read_ms = now_ms;
    progress->elapsed_s = (double)(now_ms - meter->phase_began_ms) / 1000;

    /* The first count may include earlier runs, so it gives no rate. */
    if (progress->items >= 0 && meter->has_items)
        progress->items_per_s = smooth(&smoothed->items_per_s, &meter->items, progress->items, seconds);
    meter->has_items = progress->items >= 0;
    meter->items = progress->items;
    double reads = smooth(&smoothed->read_units_per_s, &meter->read_units, units_used(run, false), seconds);
    double writes = smooth(&smoothed->write_units_per_s, &meter->write_units, units_used(run, true), seconds);
    if (progress->items >= 0) {
        progress->read_units_per_s = reads;
        progress->write_units_per_s = writes;
    }
    double eta_s = time_to_go(meter, progress, now_ms);
    progress->eta_s = eta_s < LONGEST_ETA_S ? eta_s : -1; /* a run that has stalled has none */

    const char *limit = binding_limit(meter, run, seconds);
    progress->limit = progress->limit ? progress->limit : limit;
}

json_t *gsi_meter_usage(const struct gsi_run *run, uint64_t began_ms)
{
    return json_pack("{s:I,s:I,s:f}", "read_units", (json_int_t)ceil(units_used(run, false)), "write_units",
                     (json_int_t)ceil(units_used(run, true)), "seconds",
                     (double)(gsi_task_now_ms(&run->task) - began_ms) / 1000);
}

void gsi_meter_free(struct gsi_meter *meter)
{
    gsi_buf_free(&meter->limit);
}
