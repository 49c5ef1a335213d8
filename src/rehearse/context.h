/* What every phase of a rehearsal works on. run->source and run->plan are the real table's, and are only
 * read. */
#ifndef GSI_REHEARSE_CONTEXT_H
#define GSI_REHEARSE_CONTEXT_H

#include "engine/child_run.h"
#include "rehearse/application.h"
#include "rehearse/scratch.h"
#include "rehearse/trial.h"
#include "table/fence_probe.h"

/* One of the two scratch tables that hold items. */
struct gsi_rehearsed_table {
    struct gsi_client *client;
    struct gsi_control *control;
    struct gsi_table *table;
};

struct gsi_rehearsal {
    json_t *change; /* the plan's, as a migration file */
    struct gsi_checklist checklist;
    json_t *left_out; /* the report's "not_rehearsed" */

    struct gsi_slots {
        unsigned at;
        unsigned taken; /* a bit for each that was seen in use */
        bool held;
    } slots;
    struct gsi_scratch *scratch; /* of run->record: an earlier rehearsal's, until this one has begun */
    bool has_begun;

    struct gsi_rehearsed_table old, new;
    struct gsi_application *application;
    struct gsi_service_trial *trial;
    struct gsi_fence_probe probe;
    struct gsi_child_run *child;
    struct gsi_error route_error; /* of the command that ended the route early */

    /* The plan's forecast, until apply has shown what the service allows. */
    struct {
        bool rebuilds, is_live, is_fenced;
        uint64_t lead_ms;
    } route;
    bool has_reverted;
};

static inline struct gsi_rehearsal *gsi_rehearsal_of(const struct gsi_run *run)
{
    return run->data;
}

/* Notes a part of the real migration that this rehearsal says nothing about. */
static inline void gsi_rehearsal_leave_out(struct gsi_rehearsal *rehearsal, const char *what, const char *why)
{
    json_array_append_new(rehearsal->left_out, json_pack("{s:s, s:s}", "name", what, "reason", why));
}

#endif
