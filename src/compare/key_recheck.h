/* Reads keys afresh from both tables and says how the target differs. It changes nothing, and pulls its work.
 */
#ifndef GSI_COMPARE_KEY_RECHECK_H
#define GSI_COMPARE_KEY_RECHECK_H

#include "dataio/mapping.h"

enum gsi_difference {
    GSI_MISSING,
    GSI_EXTRA,
    GSI_DIFFERENT,
    GSI_COLLISION, /* under a new primary key, another source item has the same key and holds the place */
};

struct gsi_verdict {
    enum gsi_difference difference;
    const struct gsi_subject *subject;
    const struct gsi_item *wanted; /* what the target should hold, with its digest; NULL for GSI_EXTRA */
    const char *objection;         /* why it cannot, or NULL */
};

/* All that the callbacks get is lent for the call. */
struct gsi_examiner_spec {
    const struct gsi_route *route;
    bool keys_only;   /* content does not count */
    bool mind_expiry; /* an expired item is as good as none */
    /* The next subject, if there is one now. */
    bool (*take)(void *user, struct gsi_subject *subject);
    void (*on_difference)(void *user, const struct gsi_verdict *verdict);
    /* The source item now has another target key than the subject said, which is to be examined too. */
    void (*on_moved)(void *user, const struct gsi_subject *subject);
    void *user;
};

struct gsi_examiner;

struct gsi_examiner *gsi_examiner_new(const struct gsi_examiner_spec *spec);
void gsi_examiner_free(struct gsi_examiner *examiner);

/* True whenever all that was taken has been judged, and `take` has no more. */
bool gsi_examiner_step(struct gsi_examiner *examiner);

#endif
