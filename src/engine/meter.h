/* Turns a machine's counts into rates, a time to go, and the limit that holds the run back. */
#ifndef GSI_ENGINE_METER_H
#define GSI_ENGINE_METER_H

#include "engine/run.h"

/* It starts zeroed. */
struct gsi_meter {
    uint64_t phase_began_ms;
    uint64_t read_ms;
    bool has_items; /* a count was seen in this phase */
    double items;
    double first_percent;
    uint64_t first_percent_ms; /* 0 until a percentage is seen */
    struct gsi_progress smoothed;
    double read_units;
    double write_units;
    bool has_reading; /* in this phase */
    double idle_s;
    double idle_share;
    struct gsi_buf limit;
};

void gsi_meter_begin_phase(struct gsi_meter *meter, uint64_t now_ms);

/* Completes `progress`, in which the machine has set what it knows. */
void gsi_meter_read(struct gsi_meter *meter, const struct gsi_run *run, struct gsi_progress *progress);

/* A new value for a report's "usage". */
json_t *gsi_meter_usage(const struct gsi_run *run, uint64_t began_ms);

void gsi_meter_free(struct gsi_meter *meter);

#endif
