/* Makes the target match the source at given keys. Catch-up, suspects and repair all write through here.
 *
 * It takes all keys that are waiting as one round, and works through them in waves: read both tables, journal
 * the writes, read the watch, write. Waves never overlap and hold each key once, so a key has one operation
 * at a time, and the order in which keys arrive does not matter. */
#ifndef GSI_REPLICATE_RECONCILER_H
#define GSI_REPLICATE_RECONCILER_H

#include "replicate/target_watch.h"

enum gsi_replication_mode {
    GSI_REPLICATE_NOTHING, /* only lists what would be written */
    GSI_REPLICATE_ALL,
};

struct gsi_reconciler_spec {
    const struct gsi_route *route;
    enum gsi_replication_mode mode;
    struct gsi_unwritten *unwritten;
    double round_s; /* if not 0, a round takes only about this long's worth of reads */

    /* Whether the writes of a copy that read the source up to `at_ms` have landed. May be NULL. */
    bool (*copy_landed)(void *user, uint64_t at_ms);
    /* Sees each key as it is added. May be NULL. */
    void (*on_key)(void *user, const struct gsi_item_keys *keys);
    /* Needed with a guard. A step: saves gsi_target_watch_checkpoint, and returns true once, when that is
     * durable.
     */
    bool (*save_journal)(void *user);
    void *user;
};

struct gsi_reconciler;

struct gsi_reconciler *gsi_reconciler_new(const struct gsi_reconciler_spec *spec);
void gsi_reconciler_free(struct gsi_reconciler *reconciler);

/* Borrows the watch that every later write must pass. Only between rounds. */
void gsi_reconciler_set_watch(struct gsi_reconciler *reconciler, struct gsi_target_watch *watch);

void gsi_reconciler_add(struct gsi_reconciler *reconciler, const struct gsi_item_keys *keys);

/* Adds the key a few seconds from now, when a write to it that got no answer has landed if it ever will. */
void gsi_reconciler_add_later(struct gsi_reconciler *reconciler, const struct gsi_item_keys *keys);

/* Whether those who add keys may go on; and how many a round should have at most, which may be INFINITY. */
bool gsi_reconciler_has_room(const struct gsi_reconciler *reconciler);
double gsi_reconciler_round_keys(const struct gsi_reconciler *reconciler);

/* Whether keys wait for a round; and whether any are still to be added later. */
bool gsi_reconciler_has_work(struct gsi_reconciler *reconciler);
bool gsi_reconciler_has_doubts(const struct gsi_reconciler *reconciler);

/* What GSI_REPLICATE_NOTHING has not written. */
const struct gsi_problem_list *gsi_reconciler_withheld(const struct gsi_reconciler *reconciler);

/* Begins a round with the keys that wait, even none. With a guard, a round ends by reading the watch. */
void gsi_reconciler_begin_round(struct gsi_reconciler *reconciler);

/* True while no round is under way. */
bool gsi_reconciler_step(struct gsi_reconciler *reconciler);

#endif
