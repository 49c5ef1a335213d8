/* Pairs the entries of one segment of two tables, as their pages arrive. Pure.
 *
 * It supposes that both tables give a segment's items in the same order, without knowing that order: when two
 * entries meet, all that came before them on either side are single. If the orders differ, every entry still
 * comes out exactly once, but most as singles. */
#ifndef GSI_COMPARE_MERGE_H
#define GSI_COMPARE_MERGE_H

#include "compare/entry.h"

enum { GSI_EXPECTED, GSI_ACTUAL }; /* the sides */

struct gsi_merge_side {
    struct gsi_entry_queue waiting;
    bool begun;
    bool ended;
    size_t singles_until;       /* an offset in `waiting` */
    struct gsi_span last_key;   /* of the last entry that came out, while `waiting` still holds its bytes */
    struct gsi_buf kept_cursor; /* otherwise */
};

/* It starts zeroed. */
struct gsi_merge {
    struct gsi_merge_side sides[2];
    struct gsi_idmap actual_offsets; /* made when the first entries of the two sides do not meet */
    bool has_none_in_common;         /* among those that wait */
    bool unsure;                     /* entries were given up since the last pair */
};

/* Takes the entries out of a page of the side with this number. `cursor` is the key that the page follows. */
void gsi_merge_add(struct gsi_merge *merge, unsigned number, struct gsi_entry_queue *page,
                   struct gsi_span cursor, bool ends_segment);

/* Gives the next single or pair, lent until the next call, and returns how many entries that is: 0 if it
 * needs another page. A pair has the expected entry first. */
unsigned gsi_merge_next(struct gsi_merge *merge, struct gsi_entry entries[2]);

/* Both sides have entries that wait, and only further pages can show which side's are single. */
bool gsi_merge_is_stalled(const struct gsi_merge *merge);

/* Lets the entries that wait on one side come out as singles. Singles are GSI_UNSURE until the next pair. */
void gsi_merge_give_up(struct gsi_merge *merge, unsigned side);

bool gsi_merge_is_finished(const struct gsi_merge *merge);

/* The key after which a scan would give just those entries of this side that have not come out. */
struct gsi_span gsi_merge_cursor(const struct gsi_merge *merge, unsigned number);

/* Leaves it zeroed. */
void gsi_merge_free(struct gsi_merge *merge);

#endif
