#include "compare/merge.h"

static void keep_cursor(struct gsi_merge_side *side, struct gsi_span cursor)
{
    side->kept_cursor.size = 0;
    gsi_buf_add_span(&side->kept_cursor, cursor);
    side->last_key = (struct gsi_span){0};
}

void gsi_merge_add(struct gsi_merge *merge, unsigned number, struct gsi_entry_queue *page,
                   struct gsi_span cursor, bool ends_segment)
{
    struct gsi_merge_side *side = &merge->sides[number];
    if (!side->waiting.count)
        keep_cursor(side, cursor);
    else if (side->last_key.size)
        keep_cursor(side, side->last_key);
    side->singles_until -= GSI_MIN(side->singles_until, side->waiting.at);
    gsi_entry_queue_append(&side->waiting, page);
    side->begun = true;
    side->ended = ends_segment;
    merge->has_none_in_common = false;
    if (number == GSI_ACTUAL)
        gsi_idmap_free(&merge->actual_offsets);
}

static void pop(struct gsi_merge_side *side, struct gsi_entry *entry)
{
    gsi_entry_queue_pop(&side->waiting, entry);
    side->last_key = entry->keys.source.json;
}

static bool both_wait(const struct gsi_merge *merge)
{
    return merge->sides[GSI_EXPECTED].waiting.count && merge->sides[GSI_ACTUAL].waiting.count;
}

static bool first_entries_meet(const struct gsi_merge *merge)
{
    const struct gsi_entry_queue *expected = &merge->sides[GSI_EXPECTED].waiting;
    const struct gsi_entry_queue *actual = &merge->sides[GSI_ACTUAL].waiting;
    return both_wait(merge) && gsi_digest_equal(gsi_entry_queue_id_at(expected, expected->at),
                                                gsi_entry_queue_id_at(actual, actual->at));
}

/* Marks all that comes before the first two entries that meet. False if none do. */
static bool mark_until_pair(struct gsi_merge *merge)
{
    const struct gsi_entry_queue *expected = &merge->sides[GSI_EXPECTED].waiting;
    const struct gsi_entry_queue *actual = &merge->sides[GSI_ACTUAL].waiting;
    if (!merge->actual_offsets.count)
        for (size_t at = actual->at; at < actual->packed.size; at = gsi_entry_queue_after(actual, at))
            gsi_idmap_add(&merge->actual_offsets, gsi_entry_queue_id_at(actual, at), at);
    for (size_t at = expected->at; at < expected->packed.size; at = gsi_entry_queue_after(expected, at)) {
        size_t twin = gsi_idmap_find(&merge->actual_offsets, gsi_entry_queue_id_at(expected, at));
        if (twin != GSI_NO_ID && twin >= actual->at) {
            merge->sides[GSI_EXPECTED].singles_until = at;
            merge->sides[GSI_ACTUAL].singles_until = twin;
            return true;
        }
    }
    return false;
}

static void mark_singles(struct gsi_merge *merge)
{
    if (both_wait(merge) && !merge->has_none_in_common && mark_until_pair(merge))
        return;
    merge->has_none_in_common = true;
    for (unsigned i = 0; i < 2; i++)
        if (merge->sides[!i].ended)
            merge->sides[i].singles_until = merge->sides[i].waiting.packed.size;
}

static bool pop_single(struct gsi_merge *merge, struct gsi_entry *entry)
{
    for (unsigned i = 0; i < 2; i++) {
        if (merge->sides[i].waiting.at < merge->sides[i].singles_until) {
            pop(&merge->sides[i], entry);
            entry->standing = merge->unsure ? GSI_UNSURE : GSI_ALONE;
            return true;
        }
    }
    return false;
}

/* Most segments wait for a page most of the time, and need no memory then. */
static void release_empty_queues(struct gsi_merge *merge)
{
    for (unsigned i = 0; i < 2; i++) {
        struct gsi_merge_side *side = &merge->sides[i];
        if (side->waiting.count || !side->last_key.size)
            continue;
        keep_cursor(side, side->last_key);
        gsi_entry_queue_free(&side->waiting);
        side->singles_until = 0;
    }
    if (!merge->sides[GSI_ACTUAL].waiting.count)
        gsi_idmap_free(&merge->actual_offsets);
}

unsigned gsi_merge_next(struct gsi_merge *merge, struct gsi_entry entries[2])
{
    if (pop_single(merge, entries))
        return 1;
    if (first_entries_meet(merge)) {
        pop(&merge->sides[GSI_EXPECTED], &entries[0]);
        pop(&merge->sides[GSI_ACTUAL], &entries[1]);
        merge->unsure = false;
        return 2;
    }
    mark_singles(merge);
    if (pop_single(merge, entries))
        return 1;
    release_empty_queues(merge);
    return 0;
}

bool gsi_merge_is_stalled(const struct gsi_merge *merge)
{
    return both_wait(merge) && merge->has_none_in_common && !merge->sides[GSI_EXPECTED].ended &&
           !merge->sides[GSI_ACTUAL].ended;
}

void gsi_merge_give_up(struct gsi_merge *merge, unsigned side)
{
    merge->sides[side].singles_until = merge->sides[side].waiting.packed.size;
    merge->unsure = true;
}

bool gsi_merge_is_finished(const struct gsi_merge *merge)
{
    const struct gsi_merge_side *sides = merge->sides;
    return sides[0].ended && sides[1].ended && !sides[0].waiting.count && !sides[1].waiting.count;
}

struct gsi_span gsi_merge_cursor(const struct gsi_merge *merge, unsigned number)
{
    const struct gsi_merge_side *side = &merge->sides[number];
    return side->last_key.size ? side->last_key : gsi_buf_span(&side->kept_cursor);
}

void gsi_merge_free(struct gsi_merge *merge)
{
    for (unsigned i = 0; i < 2; i++) {
        gsi_entry_queue_free(&merge->sides[i].waiting);
        gsi_buf_free(&merge->sides[i].kept_cursor);
    }
    gsi_idmap_free(&merge->actual_offsets);
    *merge = (struct gsi_merge){0};
}
