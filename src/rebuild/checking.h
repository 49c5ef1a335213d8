/* Comparing the two tables within a machine: resuming, repairing, and the verdict. */
#ifndef GSI_REBUILD_CHECKING_H
#define GSI_REBUILD_CHECKING_H

#include "rebuild/work.h"

struct gsi_check {
    enum gsi_compare_mode mode;
    bool resumable;     /* its progress is saved in run->record */
    bool repair;        /* what differs goes to the catch-up, which must be running */
    bool spare_strays;  /* but not an extra item that the stream does not explain:
                           replicate/unexplained_items.h */
    bool hold_strays;   /* what differs goes to the work's strays, which the caller judges */
    bool count_missing; /* see gsi_verifier_spec */
    bool count_extra;
    void (*on_counted_missing)(void *run, struct gsi_digest target_key_id);
};

/* How --verify asks for tables to be compared. Counts prove nothing if they are not expected to be equal. */
enum gsi_compare_mode gsi_checking_mode(const struct gsi_run *run, bool counts_agree);

/* A step that returns true once, with the result in the work's `verification`, and in the report. */
bool gsi_checking_compare(struct gsi_run *run, struct gsi_check check);

/* Adds the keys at which the tables differ to the report. */
void gsi_checking_name_keys(struct gsi_run *run, bool extra_is_wrong);

/* True if the last comparison found the tables equal. Otherwise names the keys, and fails the task with
 * GSI_E_DATA and `advice`. */
bool gsi_checking_verdict(struct gsi_run *run, bool extra_is_wrong, const char *advice);

void gsi_checking_checkpoint(struct gsi_run *run);

#endif
