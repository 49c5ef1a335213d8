/* The watch on the target: reads its stream, and tells the tool's own writes from anyone else's.
 *
 * Each write is entered in a journal, which must be saved before the write is sent. A record that matches no
 * entry is someone else's. */
#ifndef GSI_REPLICATE_TARGET_WATCH_H
#define GSI_REPLICATE_TARGET_WATCH_H

#include "dataio/mapping.h"
#include "dataio/problem_list.h"
#include "stream/stream.h"

struct gsi_target_watch_spec {
    const struct gsi_route *route;
    const char *arn;
    const char *view;
    const json_t *resume; /* a gsi_target_watch_checkpoint, or NULL; not kept */
    bool has_history;     /* the stream holds writes from before the watch */

    /* A step: saves gsi_target_watch_checkpoint, and returns true once, when that is durable. */
    bool (*save_journal)(void *user);
    void *user;
};

struct gsi_target_watch;

struct gsi_target_watch *gsi_target_watch_new(const struct gsi_target_watch_spec *spec);
void gsi_target_watch_free(struct gsi_target_watch *watch);

/* A step that reads the watch up to now, and returns true once, if it found nothing. It never completes after
 * a foreign write or a gap, and does not fail the task for them. */
bool gsi_target_watch_check(struct gsi_target_watch *watch);

/* A step, once the stream has been turned off: reads it to its end, which proves that nothing was missed.
 * Sets `*proved` to whether the service showed it that far. It never completes after a foreign write. */
bool gsi_target_watch_read_to_end(struct gsi_target_watch *watch, bool *proved);

/* The keys that others have written. */
const struct gsi_problem_list *gsi_target_watch_foreign(const struct gsi_target_watch *watch);

/* When an item last expired in the target, although the route knows it to have no time to live; or 0. */
int64_t gsi_target_watch_expired_s(const struct gsi_target_watch *watch);

/* Why it cannot tell any more, or NULL. */
const char *gsi_target_watch_gap(const struct gsi_target_watch *watch);

/* How many more writes the journal can take. */
size_t gsi_target_watch_room(const struct gsi_target_watch *watch);

/* Enters a write: of an item with a digest, or a delete for NULL. Returns its id, for the two below. */
uint64_t gsi_target_watch_expect(struct gsi_target_watch *watch, const struct gsi_key_ref *key,
                                 const struct gsi_item *item);
/* A step that returns true once: when the journal, as it is now, has been saved. */
bool gsi_target_watch_save_journal(struct gsi_target_watch *watch);

/* The write may land more than once, or late. */
void gsi_target_watch_doubt(struct gsi_target_watch *watch, uint64_t id);
/* The write will not land. */
void gsi_target_watch_withdraw(struct gsi_target_watch *watch, uint64_t id);

/* Moves out the keys at which a doubtful write has shown up: it may have undone a later one. */
void gsi_target_watch_take_doubts(struct gsi_target_watch *watch, struct gsi_key_set *into);

/* A new value with the position and the journal; NULL before the first check of a new watch. */
json_t *gsi_target_watch_checkpoint(const struct gsi_target_watch *watch);

#endif
