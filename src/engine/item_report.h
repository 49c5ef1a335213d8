/* What a copy and a comparison add to the report, and whether they fail the run. */
#ifndef GSI_ENGINE_ITEM_REPORT_H
#define GSI_ENGINE_ITEM_REPORT_H

#include "compare/verifier.h"
#include "engine/run.h"
#include "load/copier.h"

/* Does nothing if the copy has no position. */
void gsi_report_copy(struct gsi_run *run, const struct gsi_copy_progress *progress);

/* Names the items in run->unwritten. */
void gsi_report_unwritten(struct gsi_run *run);

/* Fails the task if there are any. */
bool gsi_require_all_written(struct gsi_run *run);

/* Whether an earlier run or a shard left out signed items that this run may write. */
bool gsi_copy_lacked_consent(const struct gsi_run *run, const struct gsi_copy_progress *progress);

/* Once `repaired`, the figures are of the tables as they now are. */
void gsi_report_verification(struct gsi_run *run, const struct gsi_verification *found, bool repaired);

/* Names the keys at which the tables differ. */
void gsi_report_differences(struct gsi_run *run, const struct gsi_verification *found, bool extra_is_wrong);

/* Unless the tables were found equal, names the keys and fails the task with GSI_E_DATA and `advice`. */
bool gsi_require_equal(struct gsi_run *run, const struct gsi_verification *found, bool extra_is_wrong,
                       const char *advice);

/* How --verify asks for tables to be compared. Counts prove nothing if they are not expected to be equal. */
enum gsi_compare_mode gsi_requested_mode(const struct gsi_run *run, bool counts_agree);

/* For a machine's checkpoint. Accepts NULL. */
void gsi_checkpoint_comparison(struct gsi_run *run, struct gsi_verifier *verifier);

#endif
