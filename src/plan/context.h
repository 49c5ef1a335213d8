/* What a plan means for its reader: the steps, the findings and the permissions. All pure.
 * Each function that returns JSON returns a new reference, in the shape of schemas/report.schema.json. */
#ifndef GSI_PLAN_CONTEXT_H
#define GSI_PLAN_CONTEXT_H

#include "plan/fences.h"
#include "plan/plan.h"
#include "request/request.h"
#include "stats/item_stats.h"
#include "table/replicas.h"
#include "table/settings.h"
#include "table/traffic.h"

/* A plan and what it was made from, all borrowed. */
struct gsi_plan_context {
    const struct gsi_request *request;
    const struct gsi_plan *plan;
    const struct gsi_table *source;
    const struct gsi_table *adopted; /* an existing table that becomes the target, or NULL */
    const char *state;               /* where the run keeps its state; NULL for the default files */
    const char *stack;               /* the CloudFormation stack that owns the source, or NULL */
    enum gsi_check_items checks;     /* the item checks that apply will make */
    bool resuming;                   /* an earlier run began this rebuild */
    bool reverts;                    /* `adopted` is the table that `source` replaced. Only for the policy */
    bool owners_stream;              /* the source has a stream that add-gsi did not turn on */
    bool has_kinesis;                /* and a Kinesis destination */
    bool retired_elsewhere;          /* the source has the fence of a cutover that the state does not show */
    bool lacks_recovery;             /* the source's point-in-time recovery is off, or unreadable */
    const char *ttl_attribute;       /* the source's; NULL if time to live is off or unreadable */
    const char *target_region;       /* of a move; else NULL */
    bool copies;                     /* the rebuild stands for a copy. Only for the estimate */
    bool compares_first;             /* that copy's target holds items */
    struct gsi_fence_choice fences;
    const struct gsi_service_traits *service;
    double round_trip_s; /* of the plan's own fastest call */

    /* For plan/hazards.h and the forecast. Each is NULL if it was not looked at. */
    const struct gsi_item_stats *items_seen; /* the plan's statistics, or else those of a few items */
    const struct gsi_legacy_check *legacy;
    const struct gsi_traffic *traffic; /* one for each Region of the source, beginning with the run's */
    size_t region_count;
};

static inline bool gsi_plan_rebuilds(const struct gsi_plan_context *context)
{
    return context->plan->strategy == GSI_STRATEGY_REBUILD;
}

static inline double gsi_plan_lead_s(const struct gsi_plan_context *context)
{
    return (double)context->fences.lead_ms / 1000;
}

/* Whether a run in place counts this index of the plan's result against the table, and whether it counts any.
 * The steps, the estimate, the policy and the run all go by these. They need `request`, `plan`, `source`. */
bool gsi_plan_counts_index(const struct gsi_plan_context *context, const struct gsi_index *index);
bool gsi_plan_counts(const struct gsi_plan_context *context);

/* Whether `old` has to be dropped before `index` can be added, whatever room the table has. */
bool gsi_index_displaces(const struct gsi_index *index, const struct gsi_index *old);

json_t *gsi_plan_steps(const struct gsi_plan_context *context);

/* The report's "checks". */
json_t *gsi_plan_checks(const struct gsi_plan_context *context);

/* Fails with GSI_E_USAGE if the items that were read hold a key attribute of open type with several types. */
bool gsi_plan_types_agree(const struct gsi_plan *plan, struct gsi_error *error);

/* Whether what follows a | in a template is no function. It may be part of a name, which only items can tell:
 * the second fails with GSI_E_USAGE if none of those that were read has it. */
bool gsi_plan_doubts_template(const struct gsi_plan *plan);
bool gsi_plan_check_templates(const struct gsi_plan *plan, struct gsi_error *error);

/* Fails with GSI_E_USAGE, asking for the type of a key attribute that is still open. */
bool gsi_plan_ask_type(const struct gsi_plan *plan, const char *attribute, struct gsi_error *error);

/* Each appends to `findings`. One whose severity is "error" refuses the run. */
void gsi_plan_judge_items(const struct gsi_plan_context *context, json_t *findings);
void gsi_plan_advise(const struct gsi_plan_context *context, json_t *findings);
void gsi_plan_warn_of_terraform(const struct gsi_plan_context *context, json_t *findings);

/* The least IAM policy for the whole route. `settings` are the source's, and NULL if there is nothing to do.
 * `rebuild_state` is where rebuilds are looked up. */
json_t *gsi_plan_policy(const struct gsi_plan_context *context, const struct gsi_settings *settings,
                        const char *rebuild_state);

#endif
