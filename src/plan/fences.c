#include "plan/fences.h"

struct gsi_fence_choice gsi_fences_choose(const struct gsi_request *request,
                                          const struct gsi_settings *settings,
                                          const struct gsi_service_traits *source,
                                          const struct gsi_service_traits *target)
{
    if (request->no_fence)
        return (struct gsi_fence_choice){0};
    const char *problem = gsi_settings_policy_problem(settings);
    if (problem && source->may_lack_fences)
        return (struct gsi_fence_choice){.problem = problem};
    uint64_t usual_ms = GSI_MAX(source->fence_lead_ms, target->fence_lead_ms);
    return (struct gsi_fence_choice){true, request->fence_lead_ms ? request->fence_lead_ms : usual_ms,
                                     problem};
}

bool gsi_fences_check(const struct gsi_fence_choice *choice, const char *source, struct gsi_error *error)
{
    return !choice->fenced || !choice->problem ||
           gsi_fail(error, GSI_E_REFUSED,
                    "the resource policy of %s cannot be read, so it cannot be given a fence: %s. %s", source,
                    choice->problem, GSI_WITHOUT_FENCES);
}
