/* Pairs entries by id, in whatever order they come, through a spill of bounded size. */
#ifndef GSI_COMPARE_ENTRY_LIST_H
#define GSI_COMPARE_ENTRY_LIST_H

#include "compare/entry.h"
#include "dataio/spill.h"

/* Zeroed, it is lost: it takes no entries, and gives none. */
struct gsi_entry_list {
    struct gsi_spill *spill; /* NULL once lost, and once all have been taken */
    uint64_t most_bytes;
    uint64_t count;
    struct gsi_buf record;
    struct gsi_spill_group group;
    size_t group_left; /* payloads of `group` that are still to be taken */
};

/* It is lost when it outgrows `most_bytes`. */
struct gsi_entry_list gsi_entry_list_of(struct gsi_task *task, uint64_t most_bytes);
void gsi_entry_list_free(struct gsi_entry_list *list);

void gsi_entry_list_add(struct gsi_entry_list *list, const struct gsi_entry *entry);

/* The next entry that has no equal counterpart, lent until the next call. False at the end, and when the loop
 * is due a turn. One that is alone in the list keeps its standing, unless the list `is_complete`. */
bool gsi_entry_list_take(struct gsi_entry_list *list, bool is_complete, struct gsi_entry *entry);

/* About how much a list of so many entries takes, with keys of usual length. */
static inline double gsi_entry_list_bytes(double entries)
{
    return 200 * entries;
}

#endif
