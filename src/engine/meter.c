#include "engine/meter.h"

#include <math.h>

#include "engine/bottleneck.h"

enum { MOST_TRAFFIC = 6 }; /* of two tables: writes, reads, and reads of an index */

static const double SMOOTHING_S = 3;
static const double LONGEST_ETA_S = 10 * 365 * 86400.0;

static const struct gsi_rate UNWATCHED = {.per_s = -1, .watched_s = -1};

static double reads_of(const struct gsi_table_handle *handle)
{
    return handle->paced ? handle->paced->reads.used : 0;
}

static double writes_of(const struct gsi_table_handle *handle)
{
    return handle->paced ? handle->paced->writes.used : 0;
}

void gsi_meter_begin_phase(struct gsi_meter *meter, uint64_t now_ms)
{
    meter->phase_began_ms = meter->read_ms = now_ms;
    meter->has_reading = false;
    meter->first_percent_ms = 0;
    meter->passes = (struct gsi_passes){0};
    meter->items = meter->idle = UNWATCHED;
    meter->source_reads = meter->source_writes = meter->target_reads = meter->target_writes = UNWATCHED;
}

/* The first count includes earlier phases or runs, so it gives no rate. The next few are averaged, since
 * pages arrive in bursts. */
static double watch(struct gsi_rate *rate, double count, double seconds)
{
    if (rate->watched_s < 0) {
        rate->watched_s = 0;
    } else {
        rate->watched_s += seconds;
        double latest = fmax(count - rate->count, 0) / seconds;
        double weight = fmin(seconds / fmin(rate->watched_s, SMOOTHING_S), 1);
        rate->per_s = fmax(rate->per_s + (latest - rate->per_s) * weight, 0);
    }
    rate->count = count;
    return rate->per_s;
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

static size_t list_traffic(const struct gsi_run *run, bool afresh, struct gsi_paced_traffic *traffic)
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
            traffic[count++] = (struct gsi_paced_traffic){pacers[k], paced->table->label, writes,
                                                          writes && !gsi_task_may_write(&run->task)};
        }
    }
    return count;
}

/* A phase's first reading only sets the marks, so that the phase before it leaves no trace. */
static const char *binding_limit(struct gsi_meter *meter, const struct gsi_run *run, double seconds)
{
    struct gsi_paced_traffic traffic[MOST_TRAFFIC];
    bool afresh = !meter->has_reading;
    size_t count = list_traffic(run, afresh, traffic);
    double idle_share = watch(&meter->idle, gsi_clock_idle_s(run->task.loop), seconds);
    meter->has_reading = true;
    meter->limit.size = 0;
    if (afresh)
        return NULL;
    return gsi_bottleneck_name(traffic, count, 1 - idle_share, &meter->limit) ? gsi_buf_text(&meter->limit)
                                                                              : NULL;
}

static void read_units(struct gsi_meter *meter, const struct gsi_run *run, double seconds,
                       struct gsi_progress *progress)
{
    double source_reads = watch(&meter->source_reads, reads_of(&run->source), seconds);
    double source_writes = watch(&meter->source_writes, writes_of(&run->source), seconds);
    double target_reads = watch(&meter->target_reads, reads_of(&run->target), seconds);
    double target_writes = watch(&meter->target_writes, writes_of(&run->target), seconds);
    bool known = progress->items >= 0 && source_reads >= 0;
    progress->read_units_per_s = known ? source_reads + target_reads : -1;
    progress->write_units_per_s = known ? source_writes + target_writes : -1;
    progress->source_read_units_per_s = known ? source_reads : -1;
    progress->source_write_units_per_s = known ? source_writes : -1;
    progress->target_read_units_per_s = known && run->target.paced ? target_reads : -1;
    progress->target_write_units_per_s = known && run->target.paced ? target_writes : -1;
}

static void read_items(struct gsi_meter *meter, double seconds, struct gsi_progress *progress)
{
    gsi_passes_add_up(&meter->passes, progress);
    /* A rebuild counts changes, which have no total, whenever it is not counting items. */
    bool has_total = progress->total_items >= 0;
    if (progress->items < 0 || has_total != meter->has_total)
        meter->items = UNWATCHED;
    meter->has_total = has_total;
    if (progress->items >= 0)
        progress->items_per_s = watch(&meter->items, progress->items, seconds);
}

void gsi_meter_read(struct gsi_meter *meter, const struct gsi_run *run, struct gsi_progress *progress)
{
    uint64_t now_ms = gsi_task_now_ms(&run->task);
    double seconds = fmax((double)(now_ms - meter->read_ms), 1) / 1000;
    meter->read_ms = now_ms;
    progress->elapsed_s = (double)(now_ms - meter->phase_began_ms) / 1000;

    read_items(meter, seconds, progress);
    read_units(meter, run, seconds, progress);
    double eta_s = time_to_go(meter, progress, now_ms);
    progress->eta_s = eta_s < LONGEST_ETA_S ? eta_s : -1; /* a run that has stalled has none */

    const char *limit = binding_limit(meter, run, seconds);
    progress->limit = progress->limit ? progress->limit : limit;
}

static json_t *describe_units(double reads, double writes)
{
    return json_pack("{s:I,s:I}", "read_units", (json_int_t)ceil(reads), "write_units",
                     (json_int_t)ceil(writes));
}

json_t *gsi_meter_usage(const struct gsi_run *run, uint64_t began_ms)
{
    const struct gsi_table_handle *source = &run->source, *target = &run->target;
    json_t *usage =
        describe_units(reads_of(source) + reads_of(target), writes_of(source) + writes_of(target));
    json_object_set_new(usage, "seconds", json_real((double)(gsi_task_now_ms(&run->task) - began_ms) / 1000));
    if (target->paced) {
        json_object_set_new(usage, "source", describe_units(reads_of(source), writes_of(source)));
        json_object_set_new(usage, "target", describe_units(reads_of(target), writes_of(target)));
    }
    return usage;
}

void gsi_meter_free(struct gsi_meter *meter)
{
    gsi_buf_free(&meter->limit);
}
