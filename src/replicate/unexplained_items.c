#include "replicate/unexplained_items.h"

#include "compare/key_recheck.h"

enum {
    HELD_BYTES = 8 * 1024 * 1024,
    /* Long enough for a record to show in the stream, and for a key with an unanswered write to come up
       again. */
    PATIENCE_MS = 2000,
    PATIENCE_WITH_DOUBTS_MS = 7000,
};

struct gsi_unexplained {
    struct gsi_task *task;
    struct gsi_replication *replication;
    struct gsi_key_recheck *recheck;
    struct gsi_key_set held;
    struct gsi_idmap held_ids;
    struct gsi_idmap explained_ids;
    bool overflowed;

    struct gsi_key_set remaining;
    uint64_t judge_at_ms; /* 0 until they have been read again */
};

static bool take(void *user, struct gsi_item_keys *keys)
{
    return gsi_key_set_take(&((struct gsi_unexplained *)user)->held, keys);
}

static void on_difference(void *user, const struct gsi_key_difference *found)
{
    if (found->difference != GSI_MISSING && !found->objection)
        gsi_key_set_add(&((struct gsi_unexplained *)user)->remaining, found->keys);
}

/* The source item has changed, so the stream brings its keys. */
static void on_moved(void *user, const struct gsi_item_keys *keys)
{
    (void)user, (void)keys;
}

struct gsi_unexplained *gsi_unexplained_new(const struct gsi_route *route,
                                            struct gsi_replication *replication)
{
    struct gsi_unexplained *unexplained = gsi_alloc(1, sizeof *unexplained);
    unexplained->task = route->source->task;
    unexplained->replication = replication;
    unexplained->recheck = gsi_key_recheck_new(&(struct gsi_key_recheck_spec){.route = route,
                                                                              .mind_expiry = true,
                                                                              .take = take,
                                                                              .on_difference = on_difference,
                                                                              .on_moved = on_moved,
                                                                              .user = unexplained});
    return unexplained;
}

void gsi_unexplained_free(struct gsi_unexplained *unexplained)
{
    if (!unexplained)
        return;
    gsi_key_recheck_free(unexplained->recheck);
    gsi_key_set_free(&unexplained->held);
    gsi_key_set_free(&unexplained->remaining);
    gsi_idmap_free(&unexplained->held_ids);
    gsi_idmap_free(&unexplained->explained_ids);
    free(unexplained);
}

void gsi_unexplained_add(struct gsi_unexplained *unexplained, const struct gsi_item_keys *keys)
{
    if (unexplained->held.packed.size >= HELD_BYTES)
        unexplained->overflowed = true;
    else if (gsi_idmap_add(&unexplained->held_ids, keys->target.id, 0))
        gsi_key_set_add(&unexplained->held, keys);
}

bool gsi_unexplained_overflowed(const struct gsi_unexplained *unexplained)
{
    return unexplained->overflowed;
}

void gsi_unexplained_explain(struct gsi_unexplained *unexplained, const struct gsi_item_keys *keys)
{
    if (gsi_idmap_find(&unexplained->held_ids, keys->target.id) != GSI_NO_ID)
        gsi_idmap_add(&unexplained->explained_ids, keys->target.id, 0);
}

bool gsi_unexplained_judge(struct gsi_unexplained *unexplained, struct gsi_problem_list *foreign)
{
    if (!unexplained->judge_at_ms) {
        if (!gsi_key_recheck_step(unexplained->recheck))
            return false;
        bool doubts = gsi_reconciler_has_doubts(gsi_replication_reconciler(unexplained->replication));
        unexplained->judge_at_ms =
            gsi_task_now_ms(unexplained->task) + (doubts ? PATIENCE_WITH_DOUBTS_MS : PATIENCE_MS);
    }
    if (unexplained->remaining.packed.size &&
        (!gsi_task_reached(unexplained->task, unexplained->judge_at_ms) ||
         !gsi_replication_drain(unexplained->replication)))
        return false;
    struct gsi_item_keys keys;
    while (gsi_key_set_take(&unexplained->remaining, &keys))
        if (gsi_idmap_find(&unexplained->explained_ids, keys.target.id) == GSI_NO_ID)
            gsi_problem_list_add(foreign, keys.target.json, "no change to the source explains it");
    return true;
}
