/* The two tables' resource policies, and the fence that keeps everyone else out of the target until cutover.
 */
#ifndef GSI_REBUILD_FENCES_H
#define GSI_REBUILD_FENCES_H

#include "rebuild/context.h"

/* The rebuild's fence of that kind, with its token and its window. */
struct gsi_fence gsi_fence_of(const struct gsi_run *run, enum gsi_fence_kind kind);

/* Each is made on first use. A change by anyone else to the target's policy is a gap in its guard. */
struct gsi_policy_editor *gsi_source_policy(struct gsi_run *run);
struct gsi_policy_editor *gsi_target_policy(struct gsi_run *run);

/* A step: makes the policy hold the rebuild's fence of that kind, and no other. */
bool gsi_fence_set(struct gsi_run *run, struct gsi_policy_editor *policy, enum gsi_fence_kind kind);

/* A step: probes the table until it gives one of these verdicts, or until the phase has lasted too long. The
 * last verdict is then in the run's gsi_fences. */
bool gsi_fence_await_verdict(struct gsi_run *run, const struct gsi_table_handle *handle, unsigned verdicts,
                             uint64_t patience_ms);

/* Whether nobody else can write to the target now. */
bool gsi_fence_guards_target(const struct gsi_run *run);

/* A step: waits until the last change to the target's policy is sure to be enforced. */
bool gsi_fence_await_target(struct gsi_run *run);

/* What a replication may do, given what is known of the target. */
enum gsi_replication_mode gsi_fence_allowed_mode(const struct gsi_run *run);

/* For when a comparison has found nothing of anyone else's in the target. That counts only under a guard. */
bool gsi_fence_note_target_cleared(struct gsi_run *run);

/* Refuses unless a cutover could set and remove its fences: the role may, and the source's policy has room.
 */
extern const struct gsi_phase gsi_fences_check_flow[];

/* Turns a denial, which the task has just failed with, into a refusal that names --no-fence. */
void gsi_fences_advise(struct gsi_run *run);

/* Whether the run relies on a reading of the target's policy that is too old, as after the computer has
 * slept. */
bool gsi_fences_are_stale(const struct gsi_run *run);

void gsi_fences_tend(struct gsi_run *run);
void gsi_fences_free(struct gsi_run *run);

#endif
