/* Compares two tables, and reports a suspect only if it still differs when it is read again. */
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

    bool pauses_are_covered; /* see gsi_compare_spec */

    /* Each may be NULL. */
    void (*on_counted_missing)(void *user, struct gsi_digest target_key_id);
    void (*on_difference)(void *user, const struct gsi_key_difference *found);
    bool (*has_room)(void *user); /* for more differences */
    void *user;
};

struct gsi_verifier;

struct gsi_verifier *gsi_verifier_new(const struct gsi_verifier_spec *spec);
void gsi_verifier_free(struct gsi_verifier *verifier);

/* Stays true once the result is complete. */
bool gsi_verifier_step(struct gsi_verifier *verifier);

const struct gsi_verification *gsi_verifier_result(const struct gsi_verifier *verifier);

/* Whether it went on from what an earlier run had saved. */
bool gsi_verifier_was_resumed(const struct gsi_verifier *verifier);

/* Updates `*saved` every ten seconds, or `at_once`. False if a resumed comparison has nothing new to save,
 * because it is past the first scans. */
bool gsi_verifier_checkpoint(struct gsi_verifier *verifier, bool at_once);

/* Does nothing for NULL, or once it is complete. */
void gsi_verifier_progress(const struct gsi_verifier *verifier, struct gsi_progress *progress);

#endif
