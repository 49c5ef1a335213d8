/* Turns a machine's counts into rates, a time to go, and the limit that holds the run back. */
#ifndef GSI_ENGINE_METER_H
#define GSI_ENGINE_METER_H

#include "engine/passes.h"
#include "engine/run.h"

/* A count that only grows, and how fast. */
struct gsi_rate {
    double count;
    double per_s;
    double watched_s; /* negative until the first count is known */
};

/* It starts zeroed. */
struct gsi_meter {
    uint64_t phase_began_ms;
    uint64_t read_ms;
    struct gsi_rate items;
    bool has_total; /* of the latest count */
    struct gsi_passes passes;
    double first_percent;
    uint64_t first_percent_ms; /* 0 until a percentage is seen */
    struct gsi_rate source_reads, source_writes, target_reads, target_writes;
    bool has_reading;     /* in this phase */
    struct gsi_rate idle; /* in seconds */
    struct gsi_buf limit;
};

void gsi_meter_begin_phase(struct gsi_meter *meter, uint64_t now_ms);

/* Completes `progress`, in which the machine has set what it knows. */
void gsi_meter_read(struct gsi_meter *meter, const struct gsi_run *run, struct gsi_progress *progress);

/* A new value for a report's "usage". */
json_t *gsi_meter_usage(const struct gsi_run *run, uint64_t began_ms);

void gsi_meter_free(struct gsi_meter *meter);

#endif
