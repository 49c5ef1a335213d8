#include "compare/entry_list.h"

struct gsi_entry_list gsi_entry_list_of(struct gsi_task *task, uint64_t most_bytes)
{
    return (struct gsi_entry_list){.spill = gsi_spill_new(task), .most_bytes = most_bytes};
}

void gsi_entry_list_free(struct gsi_entry_list *list)
{
    gsi_spill_free(list->spill);
    gsi_buf_free(&list->record);
    *list = (struct gsi_entry_list){0};
}

void gsi_entry_list_add(struct gsi_entry_list *list, const struct gsi_entry *entry)
{
    if (list->spill && !gsi_spill_has_room(list->spill, list->most_bytes))
        gsi_entry_list_free(list);
    if (!list->spill)
        return;
    list->record.size = 0;
    gsi_entry_pack(entry, &list->record);
    gsi_spill_add(list->spill, entry->id, gsi_buf_span(&list->record));
    list->count++;
}

/* Leaves the records that are to be taken at the front of the group, and returns how many they are: none
 * of an equal pair, or else the expected ones, or else one actual one. */
static size_t sift(struct gsi_spill_group *group)
{
    if (group->count == 2) {
        struct gsi_entry first = gsi_entry_unpack(group->payloads[0].data);
        struct gsi_entry second = gsi_entry_unpack(group->payloads[1].data);
        if (first.expected != second.expected && gsi_digest_equal(first.digest, second.digest))
            return 0;
    }
    size_t expected = 0;
    for (size_t i = 0; i < GSI_MIN(group->count, GSI_SPILL_GROUP_MAX); i++)
        if (gsi_entry_unpack(group->payloads[i].data).expected) {
            GSI_SWAP(group->payloads[expected], group->payloads[i]);
            expected++;
        }
    return GSI_MAX(expected, 1);
}

bool gsi_entry_list_take(struct gsi_entry_list *list, bool is_complete, struct gsi_entry *entry)
{
    bool is_first = !list->group_left;
    while (!list->group_left) {
        enum gsi_spill_status status =
            list->spill ? gsi_spill_next(list->spill, &list->group) : GSI_SPILL_END;
        if (status == GSI_SPILL_END)
            gsi_entry_list_free(list);
        if (status != GSI_SPILL_GROUP)
            return false;
        list->group_left = sift(&list->group);
    }
    *entry = gsi_entry_unpack(list->group.payloads[--list->group_left].data);
    bool is_pair = list->group.count == 2 && is_first && !list->group_left && entry->expected;
    if (is_pair)
        entry->twin_digest = gsi_entry_unpack(list->group.payloads[1].data).digest.low;
    if (list->group.count > 1)
        entry->standing = is_pair ? GSI_DIFFERS : GSI_UNSURE;
    else if (is_complete)
        entry->standing = GSI_ALONE;
    return true;
}
