#include "compare/matcher.h"

#include "item/hash.h"

/* A listed record is the entry up to its keys, and then the keys, packed. */
enum { HEAD_BYTES = offsetof(struct gsi_entry, keys) };

struct gsi_matcher gsi_matcher_of(struct gsi_task *task, size_t buckets, bool may_fit)
{
    return (struct gsi_matcher){.task = task,
                                .sums = gsi_alloc(buckets, sizeof(struct gsi_digest)),
                                .buckets = buckets,
                                .listed = may_fit ? gsi_spill_new(task) : NULL};
}

static void drop_list(struct gsi_matcher *matcher)
{
    gsi_spill_free(matcher->listed);
    matcher->listed = NULL;
}

void gsi_matcher_free(struct gsi_matcher *matcher)
{
    gsi_spill_free(matcher->listed);
    gsi_buf_free(&matcher->record);
    free(matcher->sums);
    *matcher = (struct gsi_matcher){0};
}

bool gsi_matcher_add(struct gsi_matcher *matcher, struct gsi_digest id, const struct gsi_entry *entry)
{
    struct gsi_digest *sum = &matcher->sums[gsi_matcher_bucket(matcher, id)];
    if (matcher->second_pass)
        return sum->low || sum->high;
    struct gsi_digest negated = {-entry->digest.low, -entry->digest.high};
    *sum = gsi_hash_add(*sum, entry->expected ? entry->digest : negated);
    if (matcher->listed && !gsi_spill_has_room(matcher->listed))
        drop_list(matcher);
    return matcher->listed != NULL;
}

void gsi_matcher_list(struct gsi_matcher *matcher, struct gsi_digest id, const struct gsi_entry *entry)
{
    matcher->record.size = 0;
    gsi_buf_add(&matcher->record, entry, HEAD_BYTES);
    gsi_item_keys_pack(&entry->keys, &matcher->record);
    gsi_spill_add(matcher->listed, id, gsi_buf_span(&matcher->record));
}

bool gsi_matcher_needs_another_pass(struct gsi_matcher *matcher)
{
    uint64_t difference = 0;
    for (size_t i = 0; i < matcher->buckets; i++)
        difference |= matcher->sums[i].low | matcher->sums[i].high;
    if (!difference)
        drop_list(matcher);
    if (!difference || matcher->listed)
        return false;
    matcher->second_pass = true;
    matcher->listed = gsi_spill_new(matcher->task);
    return true;
}

static struct gsi_entry unpack(struct gsi_span record)
{
    struct gsi_entry entry = {.keys = gsi_item_keys_unpack(record.data + HEAD_BYTES)};
    memcpy(&entry, record.data, HEAD_BYTES);
    return entry;
}

/* Leaves the records that are to be taken at the front of the group, and returns how many they are: none
 * of an equal pair, or else the expected ones, or else one actual one. */
static size_t sift(struct gsi_spill_group *group)
{
    if (group->count == 2) {
        struct gsi_entry first = unpack(group->payloads[0]);
        struct gsi_entry second = unpack(group->payloads[1]);
        if (first.expected != second.expected && gsi_digest_equal(first.digest, second.digest))
            return 0;
    }
    size_t expected = 0;
    for (size_t i = 0; i < GSI_MIN(group->count, GSI_SPILL_GROUP_MAX); i++)
        if (unpack(group->payloads[i]).expected)
            group->payloads[expected++] = group->payloads[i];
    return GSI_MAX(expected, 1);
}

bool gsi_matcher_take(struct gsi_matcher *matcher, struct gsi_entry *entry)
{
    while (!matcher->group_left) {
        enum gsi_spill_status status =
            matcher->listed ? gsi_spill_next(matcher->listed, &matcher->group) : GSI_SPILL_END;
        if (status == GSI_SPILL_END)
            drop_list(matcher);
        if (status != GSI_SPILL_GROUP)
            return false;
        matcher->group_left = sift(&matcher->group);
    }
    *entry = unpack(matcher->group.payloads[--matcher->group_left]);
    entry->alone = matcher->group.count == 1;
    return true;
}
