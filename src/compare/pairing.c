#include "compare/pairing.h"

enum {
    ALIKE_PARTITIONS = 32,
    PARTITIONS_PER_SINGLE = 4, /* tables that hash differently have more singles than pairs, on both sides */
    STALLED_BYTES = 1024 * 1024,      /* on each side of one segment */
    WAITING_BYTES = 16 * 1024 * 1024, /* of all segments; past this only the sides that lag get pages */
};

static struct gsi_pairing_segment *find(const struct gsi_pairing *pairing, unsigned position)
{
    for (size_t i = 0; i < pairing->count; i++)
        if (pairing->segments[i].position == position)
            return &pairing->segments[i];
    return NULL;
}

void gsi_pairing_add(struct gsi_pairing *pairing, unsigned position, unsigned side,
                     struct gsi_entry_queue *page, struct gsi_span cursor, bool ends_segment)
{
    struct gsi_pairing_segment *segment = find(pairing, position);
    if (!segment) {
        pairing->segments = gsi_realloc(pairing->segments, pairing->count + 1, sizeof *segment);
        segment = &pairing->segments[pairing->count++];
        *segment = (struct gsi_pairing_segment){position};
    }
    /* Only a segment that a checkpoint had open begins at a cursor. */
    if (!segment->merge.sides[side].begun && cursor.size)
        segment->merge.unsure |= pairing->begins_unsure;
    gsi_merge_add(&segment->merge, side, page, cursor, ends_segment);
}

static size_t bytes_of(const struct gsi_merge *merge, unsigned side)
{
    return gsi_entry_queue_bytes(&merge->sides[side].waiting);
}

static bool is_full(const struct gsi_pairing *pairing)
{
    size_t bytes = 0;
    for (size_t i = 0; i < pairing->count; i++)
        for (unsigned side = 0; side < 2; side++)
            bytes += pairing->segments[i].merge.sides[side].waiting.packed.size;
    return bytes > WAITING_BYTES;
}

/* Returns whether it gave up any entries. A few that wait against many are most likely the end of a page. */
static bool end_stall(const struct gsi_pairing *pairing, struct gsi_merge *merge)
{
    size_t expected = bytes_of(merge, GSI_EXPECTED), actual = bytes_of(merge, GSI_ACTUAL);
    if (!pairing->trusted) {
        gsi_merge_give_up(merge, GSI_EXPECTED);
        gsi_merge_give_up(merge, GSI_ACTUAL);
        return true;
    }
    if (!pairing->hurried && GSI_MIN(expected, actual) < STALLED_BYTES && !is_full(pairing))
        return false;
    gsi_merge_give_up(merge, 2 * expected < actual   ? GSI_EXPECTED
                             : 2 * actual < expected ? GSI_ACTUAL
                                                     : pairing->larger_side);
    return true;
}

static void weigh(struct gsi_pairing *pairing, struct gsi_pairing_segment *segment,
                  const struct gsi_entry *entry, unsigned count)
{
    if (count == 1) {
        pairing->singles[entry->expected ? GSI_EXPECTED : GSI_ACTUAL] += !entry->ignored;
    } else if (entry->partition != segment->last_partition) {
        /* The items of one partition key are in the same order in any table. */
        segment->last_partition = entry->partition;
        pairing->partitions++;
    }
}

unsigned gsi_pairing_next(struct gsi_pairing *pairing, struct gsi_entry entries[2])
{
    for (size_t idle = 0; idle < pairing->count;) {
        pairing->current %= pairing->count;
        struct gsi_pairing_segment *segment = &pairing->segments[pairing->current];
        unsigned count = gsi_merge_next(&segment->merge, entries);
        if (count && !pairing->trusted)
            weigh(pairing, segment, entries, count);
        if (count)
            return count;
        if (gsi_merge_is_finished(&segment->merge)) {
            gsi_merge_free(&segment->merge);
            *segment = pairing->segments[--pairing->count];
            idle = 0;
        } else if (!gsi_merge_is_stalled(&segment->merge) || !end_stall(pairing, &segment->merge)) {
            pairing->current++;
            idle++;
        }
    }
    return 0;
}

bool gsi_pairing_wants(const struct gsi_pairing *pairing, unsigned position, unsigned side)
{
    const struct gsi_pairing_segment *segment = find(pairing, position);
    size_t own = segment ? bytes_of(&segment->merge, side) : 0;
    size_t other = segment ? bytes_of(&segment->merge, !side) : 0;
    if (own)
        return gsi_merge_is_stalled(&segment->merge) && own <= other && own < STALLED_BYTES;
    return other || !is_full(pairing);
}

bool gsi_pairing_holds(const struct gsi_pairing *pairing, unsigned position, unsigned side,
                       struct gsi_buf *cursor)
{
    const struct gsi_pairing_segment *segment = find(pairing, position);
    if (!segment || !segment->merge.sides[side].begun || gsi_merge_is_finished(&segment->merge))
        return false;
    if (cursor)
        gsi_buf_add_span(cursor, gsi_merge_cursor(&segment->merge, side));
    return true;
}

bool gsi_pairing_seems_alike(const struct gsi_pairing *pairing)
{
    uint64_t singles = GSI_MIN(pairing->singles[GSI_EXPECTED], pairing->singles[GSI_ACTUAL]);
    return pairing->partitions >= ALIKE_PARTITIONS && singles * PARTITIONS_PER_SINGLE <= pairing->partitions;
}

json_t *gsi_pairing_save(const struct gsi_pairing *pairing)
{
    /* A segment that a checkpoint had open may have had no page yet in this run. */
    bool unsure = pairing->begins_unsure;
    for (size_t i = 0; i < pairing->count; i++)
        unsure |= pairing->segments[i].merge.unsure;
    return json_pack("{s:b,s:b,s:I,s:I,s:I}", "trusted", pairing->trusted, "unsure", unsure, "partitions",
                     (json_int_t)pairing->partitions, "source_singles",
                     (json_int_t)pairing->singles[GSI_EXPECTED], "target_singles",
                     (json_int_t)pairing->singles[GSI_ACTUAL]);
}

void gsi_pairing_load(struct gsi_pairing *pairing, const json_t *saved)
{
    pairing->begins_unsure = gsi_json_flag(saved, "unsure");
    pairing->partitions += (uint64_t)gsi_json_integer(saved, "partitions");
    pairing->singles[GSI_EXPECTED] += (uint64_t)gsi_json_integer(saved, "source_singles");
    pairing->singles[GSI_ACTUAL] += (uint64_t)gsi_json_integer(saved, "target_singles");
}

void gsi_pairing_free(struct gsi_pairing *pairing)
{
    for (size_t i = 0; i < pairing->count; i++)
        gsi_merge_free(&pairing->segments[i].merge);
    free(pairing->segments);
    *pairing = (struct gsi_pairing){0};
}
