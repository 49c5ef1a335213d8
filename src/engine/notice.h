/* What runs and operators tell each other through state/notices.h.
 *
 * A job is the work that one set of orders applies to: a rebuild with all of its commands and shards, a
 * change in place, a copy or a comparison. Each of its runs keeps a notice up, and reads the job's orders.
 *
 * | run#JOB#SHARD | job, kind, table, target, identities   what it works on
 * |               | adds                                   the names of the indexes that it is to add
 * |               | command, follows, shard, runner        who it is
 * |               | state, phase, progress, seen_at        how far it has come
 * |               | obeyed, paused, stopping               the orders' revision, and what it made of them
 * |               | ended                                  it stopped with its job unfinished
 * | orders#JOB    | revision                               a random token, new with each change
 * |               | serial                                 rises with each change: see state/notices.h
 * |               | paused, pace                           `pace` has the text of each pace option
 * |               | stop                                   runs end when this token changes */
#ifndef GSI_ENGINE_NOTICE_H
#define GSI_ENGINE_NOTICE_H

#include "engine/run.h"

#define GSI_RUN_NOTICE "run#"
#define GSI_ORDERS_NOTICE "orders#"

enum {
    GSI_NOTICE_EVERY_MS = 2000,
    /* A run that has been silent for this long has lost its lease too, and writes no more. */
    GSI_NOTICE_LIFE_S = 10,
};

/* New orders: `orders`, which may be NULL, with the members of `change` and a new revision. */
json_t *gsi_orders_changed(const json_t *orders, const json_t *change);

/* Whether the change would make no difference to them. */
bool gsi_orders_have(const json_t *orders, const json_t *change);

/* A new change, for the pace options that `request` was given. */
json_t *gsi_orders_pace_change(const struct gsi_request *request);

/* `given` with the orders' pace laid over it. */
struct gsi_pace gsi_orders_pace(const json_t *orders, struct gsi_pace given);

/* A new string such as "--max-wcu 500"; empty if the orders set no pace. */
char *gsi_orders_pace_text(const json_t *orders);

/* A new value for a notice or a report, without the figures that are unknown; and the way back, which borrows
 * from `saved`. */
json_t *gsi_progress_save(const struct gsi_progress *progress);
struct gsi_progress gsi_progress_load(const json_t *saved);

#endif
