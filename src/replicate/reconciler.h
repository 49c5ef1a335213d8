/* Makes the target match the source at given keys. Catch-up and repair both write through here.
 *
 * It works through the keys of a round in waves: read both tables, journal the writes, read the watch, write.
 * Waves never overlap and hold each key once, so a key has one operation at a time, and the order in which
 * keys arrive does not matter.
 *
 * A round's images come before its keys, and are written with no read. Any that cannot be is taken as a key.
 */
#ifndef GSI_REPLICATE_RECONCILER_H
#define GSI_REPLICATE_RECONCILER_H

#include "compare/key_recheck.h"
#include "replicate/images.h"
#include "replicate/target_watch.h"

/* All that the callbacks get is lent for the call. */
struct gsi_reconciler_spec {
    const struct gsi_route *route;
    struct gsi_unwritten *unwritten;

    /* Whether a put is to be on condition that its key is still free. */
    bool (*inserts_only)(void *user);
    /* Whether images may be written now, over whatever the target holds. Never while there is a watch. */
    bool (*trusts_images)(void *user);
    /* An item is about to be put at these keys. */
    void (*on_put)(void *user, const struct gsi_item_keys *keys);
    /* Whether this difference is to be corrected. */
    bool (*may_write)(void *user, const struct gsi_key_difference *found);
    /* A write has been acknowledged: one that corrects such a difference, or an image for NULL. */
    void (*on_fixed)(void *user, const struct gsi_item_keys *keys, const enum gsi_difference *difference);
    /* A write got no answer. With `may_displace`, it can land on another source item's copy. */
    void (*on_doubt)(void *user, const struct gsi_item_keys *keys, struct gsi_digest mark, bool may_displace);
    /* The target keeps the version with this mark, since it cannot take the source's. */
    void (*on_kept)(void *user, struct gsi_digest mark);
    void *user;
};

struct gsi_reconciler;

struct gsi_reconciler *gsi_reconciler_new(const struct gsi_reconciler_spec *spec);
void gsi_reconciler_free(struct gsi_reconciler *reconciler);

/* Whether two source items can want one place in the target. */
bool gsi_reconciler_shares_places(const struct gsi_reconciler *reconciler);

/* Borrows the watch that every later write must pass, or none for NULL. Only between rounds. */
void gsi_reconciler_set_watch(struct gsi_reconciler *reconciler, struct gsi_target_watch *watch);

/* Begins a round with all of `images` and `keys`, even none, and leaves those sets empty. With a watch, a
 * round ends by reading it. */
void gsi_reconciler_begin_round(struct gsi_reconciler *reconciler, struct gsi_images *images,
                                struct gsi_key_set *keys);

/* True while no round is under way. */
bool gsi_reconciler_step(struct gsi_reconciler *reconciler);

#endif
