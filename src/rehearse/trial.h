/* Times what a route only relies on: how long a stream takes to close, and a new fence to be enforced. It has
 * an empty table of its own, so it runs beside the route and adds no time. */
#ifndef GSI_REHEARSE_TRIAL_H
#define GSI_REHEARSE_TRIAL_H

#include "rehearse/checklist.h"

struct gsi_service_trial_spec {
    struct gsi_client *client;
    const char *table;  /* borrowed; the trial creates it, and leaves it */
    const json_t *tags; /* likewise borrowed, or NULL */
    bool streams;
    bool fences;
    uint64_t lead_ms;
    struct gsi_checklist *checklist;
};

struct gsi_service_trial;

struct gsi_service_trial *gsi_service_trial_new(const struct gsi_service_trial_spec *spec);
void gsi_service_trial_free(struct gsi_service_trial *trial);

/* A step that stays true. */
bool gsi_service_trial_step(struct gsi_service_trial *trial);

#endif
