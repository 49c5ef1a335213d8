#include "replicate/unexplained_items.h"

#include "compare/key_recheck.h"

enum {
    HELD_BYTES = 8 * 1024 * 1024,
    /* Long enough for a record to show in the stream, and for a key with an unanswered write to come up
       again. */
    PATIENCE_MS = 2000,
    PATIENCE_WITH_DOUBTS_MS = 7000,
};

struct gsi_strays {
    struct gsi_task *task;
    struct gsi_catchup *catchup;
    struct gsi_examiner *examiner;
    struct gsi_subjects held;
    struct gsi_idmap held_ids;
    struct gsi_idmap explained_ids;
    bool overflowed;

    struct gsi_subjects remaining;
    uint64_t judge_at_ms; /* 0 until they have been read again */
};

static bool take(void *user, struct gsi_subject *subject)
{
    return gsi_subjects_take(&((struct gsi_strays *)user)->held, subject);
}

static void on_difference(void *user, const struct gsi_verdict *verdict)
{
    if (verdict->difference != GSI_MISSING && !verdict->objection)
        gsi_subjects_add(&((struct gsi_strays *)user)->remaining, verdict->subject);
}

/* The source item has changed, so the stream brings its keys. */
static void on_moved(void *user, const struct gsi_subject *subject)
{
    (void)user, (void)subject;
}

struct gsi_strays *gsi_strays_new(const struct gsi_route *route, struct gsi_catchup *catchup)
{
    struct gsi_strays *strays = gsi_alloc(1, sizeof *strays);
    strays->task = route->source->task;
    strays->catchup = catchup;
    strays->examiner = gsi_examiner_new(&(struct gsi_examiner_spec){.route = route,
                                                                    .mind_expiry = true,
                                                                    .take = take,
                                                                    .on_difference = on_difference,
                                                                    .on_moved = on_moved,
                                                                    .user = strays});
    return strays;
}

void gsi_strays_free(struct gsi_strays *strays)
{
    if (!strays)
        return;
    gsi_examiner_free(strays->examiner);
    gsi_subjects_free(&strays->held);
    gsi_subjects_free(&strays->remaining);
    gsi_idmap_free(&strays->held_ids);
    gsi_idmap_free(&strays->explained_ids);
    free(strays);
}

void gsi_strays_add(struct gsi_strays *strays, const struct gsi_subject *subject)
{
    if (strays->held.packed.size >= HELD_BYTES)
        strays->overflowed = true;
    else if (gsi_idmap_add(&strays->held_ids, subject->target.id, 0))
        gsi_subjects_add(&strays->held, subject);
}

bool gsi_strays_overflowed(const struct gsi_strays *strays)
{
    return strays->overflowed;
}

void gsi_strays_explain(struct gsi_strays *strays, const struct gsi_subject *subject)
{
    if (gsi_idmap_find(&strays->held_ids, subject->target.id) != GSI_NO_ID)
        gsi_idmap_add(&strays->explained_ids, subject->target.id, 0);
}

bool gsi_strays_judge(struct gsi_strays *strays, struct gsi_tally *foreign)
{
    if (!strays->judge_at_ms) {
        if (!gsi_examiner_step(strays->examiner))
            return false;
        bool doubts = gsi_reconciler_has_doubts(gsi_catchup_reconciler(strays->catchup));
        strays->judge_at_ms =
            gsi_task_now_ms(strays->task) + (doubts ? PATIENCE_WITH_DOUBTS_MS : PATIENCE_MS);
    }
    if (strays->remaining.packed.size &&
        (!gsi_task_reached(strays->task, strays->judge_at_ms) || !gsi_catchup_drain(strays->catchup)))
        return false;
    struct gsi_subject subject;
    while (gsi_subjects_take(&strays->remaining, &subject))
        if (gsi_idmap_find(&strays->explained_ids, subject.target.id) == GSI_NO_ID)
            gsi_tally_add(foreign, subject.target.json, "no change to the source explains it");
    return true;
}
