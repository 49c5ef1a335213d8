/* Whether a rebuild has fences, and their lead. The plan and the run both go by this. Pure. */
#ifndef GSI_PLAN_FENCES_H
#define GSI_PLAN_FENCES_H

#include "request/request.h"
#include "table/settings.h"

#define GSI_WITHOUT_FENCES "With --no-fence the rebuild does without, and writers must stop for its cutover"

struct gsi_fence_choice {
    bool fenced;
    uint64_t lead_ms;
    const char *problem; /* why the source's policy cannot be read, if fences were wanted; lent */
};

/* For a new rebuild. `settings` are the source's. */
struct gsi_fence_choice gsi_fences_choose(const struct gsi_request *request,
                                          const struct gsi_settings *settings,
                                          const struct gsi_service_traits *source,
                                          const struct gsi_service_traits *target);

/* Fails with GSI_E_REFUSED if the source is to have a fence, and cannot be given one. */
bool gsi_fences_check(const struct gsi_fence_choice *choice, const char *source, struct gsi_error *error);

#endif
