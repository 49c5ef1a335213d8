/* Compares two tables. A suspect counts only if it still differs when it is read again, until so many of its
 * kind have that the verdict is settled: the rest of that kind count as the scans saw them. */
#ifndef GSI_COMPARE_VERIFIER_H
#define GSI_COMPARE_VERIFIER_H

#include "compare/compare.h"
#include "compare/key_recheck.h"
#include "dataio/problem_list.h"

struct gsi_verification {
    enum gsi_compare_mode mode;
    struct gsi_compare_totals totals;
    struct gsi_problem_list missing;
    struct gsi_problem_list extra;
    struct gsi_problem_list different;
    struct gsi_problem_list signed_items; /* of the source, whether or not the target has them */
};

static inline uint64_t gsi_verification_differences(const struct gsi_verification *verification)
{
    return verification->missing.count + verification->extra.count + verification->different.count;
}

struct gsi_verifier_spec {
    const struct gsi_route *route;
    enum gsi_compare_mode mode;
    json_t **saved; /* where its progress is kept between runs, or NULL; the caller clears it after the end */

    /* Keys that only one table has can be merely counted, which spares reading them again. */
    bool count_missing;
    bool count_extra;

    bool rereads_all; /* since `on_difference` needs the items; otherwise it may get only the keys */

    /* See gsi_compare_spec. */
    bool pauses_are_covered;
    bool tries_target_only;

    struct gsi_worker_share share; /* once complete, `*saved` is what gsi_verifier_add_share takes */
    bool adds_shares;

    /* If not 0, a follower elsewhere may be up to this far behind, and suspects wait so long. */
    uint64_t follower_lag_ms;
    /* A suspect that keeps changing is left to the follower, if that can vouch for the target.
     * This is polled for the time until which it does. NULL if none is running. */
    double (*followed_until_s)(void *user);

    /* For a repair: its items are saved with the checkpoints, and restored. NULL otherwise. */
    struct gsi_unwritten *unwritten;

    /* Each may be NULL. */
    void (*on_counted_missing)(void *user, struct gsi_digest target_key_id); /* of this run only */
    void (*on_difference)(void *user, const struct gsi_key_difference *found);
    bool (*has_room)(void *user); /* for more differences */
    /* A step that returns true once, when the differences so far have been dealt with. */
    bool (*settle)(void *user);
    /* Whether some differences are known only to this run, so that no checkpoint may pass them. */
    bool (*holds_differences)(void *user);
    void (*on_restart)(void *user); /* the differences so far will be found again */
    void *user;
};

struct gsi_verifier;

struct gsi_verifier *gsi_verifier_new(const struct gsi_verifier_spec *spec);
void gsi_verifier_free(struct gsi_verifier *verifier);

/* Before the first step. False, adding nothing, if the share is of another kind of comparison. */
bool gsi_verifier_add_share(struct gsi_verifier *verifier, const json_t *saved);

/* Stays true once the result is complete. */
bool gsi_verifier_step(struct gsi_verifier *verifier);

/* As far as it has come. */
const struct gsi_verification *gsi_verifier_result(const struct gsi_verifier *verifier);

/* Whether it went on from what an earlier run had saved. */
bool gsi_verifier_was_resumed(const struct gsi_verifier *verifier);

/* Once complete, the sum of the low halves of the ids of the keys that both tables have. False for NULL, for
 * a count, and if it was resumed. */
bool gsi_verifier_shared_keys(const struct gsi_verifier *verifier, uint64_t *sum);

/* Whether a checkpoint is of a comparison that only reports, or of one that repairs. */
bool gsi_verifier_only_reported(const json_t *saved);
bool gsi_verifier_was_repairing(const json_t *saved);

/* Updates `*saved` every ten seconds, or `at_once`. False if this run has read the tables, and yet the next
 * would begin where this one did. */
bool gsi_verifier_checkpoint(struct gsi_verifier *verifier, bool at_once);

/* Does nothing for NULL, or once it is complete. */
void gsi_verifier_progress(const struct gsi_verifier *verifier, struct gsi_progress *progress);

#endif
