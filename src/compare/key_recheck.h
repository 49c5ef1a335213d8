/* Reads keys again from both tables, and says how the target differs. It writes nothing. */
#ifndef GSI_COMPARE_KEY_RECHECK_H
#define GSI_COMPARE_KEY_RECHECK_H

#include "dataio/mapping.h"

enum gsi_difference {
    GSI_MISSING,
    GSI_EXTRA,
    GSI_DIFFERENT,
    GSI_COLLISION, /* under a new primary key, another source item has the same key and holds the place */
};

struct gsi_key_difference {
    enum gsi_difference difference;
    const struct gsi_item_keys *keys;
    const struct gsi_item *wanted; /* what the target should hold, with its digest; NULL for GSI_EXTRA */
    const char *objection;         /* why the target cannot take it, or NULL */
    const struct gsi_digest *held; /* of the item that the target has there, or NULL */
    bool has_no_place;             /* what is wanted lacks the target's key */
    bool held_has_expired;         /* so a scan may have passed over it */
    bool has_expired; /* what is wanted, so the target may have dropped it, or a repair passed it over */
    double read_s;    /* by when both tables had been read */
};

/* All that the callbacks get is lent for the call. */
struct gsi_key_recheck_spec {
    const struct gsi_route *route;
    bool keys_only;   /* content does not count */
    bool mind_expiry; /* a key is no difference if each table that has it will expire it */
    /* Gives the next keys to check, if there are any now. */
    bool (*take)(void *user, struct gsi_item_keys *keys);
    void (*on_difference)(void *user, const struct gsi_key_difference *found);
    /* Under a new primary key, these keys need checking too: an item has moved, or another holds its place.
     */
    void (*on_moved)(void *user, const struct gsi_item_keys *keys);
    void *user;
};

struct gsi_key_recheck;

struct gsi_key_recheck *gsi_key_recheck_new(const struct gsi_key_recheck_spec *spec);
void gsi_key_recheck_free(struct gsi_key_recheck *recheck);

/* True whenever all that was taken has been judged, and `take` has no more. */
bool gsi_key_recheck_step(struct gsi_key_recheck *recheck);

#endif
