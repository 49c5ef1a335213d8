/* A paced, parallel scan in bounded memory, which hands each item to a callback. */
#ifndef GSI_DATAIO_SCAN_H
#define GSI_DATAIO_SCAN_H

#include "dataio/paced_table.h"
#include "dataio/segments.h"
#include "item/item.h"

/* For a consumer that keeps pages after it was handed their items. Each callback gets the spec's `user`. */
struct gsi_page_keeper {
    unsigned lanes; /* how many it wants open at once; it may raise this later */

    /* Whether a lane's next page may be fetched, when the pages on their way come to `expected_bytes`. */
    bool (*wants)(void *user, unsigned lane, size_t expected_bytes);
    /* Comes after the page's items. Takes over `*reply`. `cursor` is the key that the page follows. */
    void (*take)(void *user, unsigned lane, struct gsi_buf *reply, struct gsi_span cursor, uint64_t asked_ms);
    /* Whether it holds unfinished items of the lane. If so, and `cursor` is given, appends the key that they
     * follow. */
    bool (*holds)(void *user, unsigned lane, struct gsi_buf *cursor);

    size_t lanes_bytes; /* if not 0, one page of each lane should come to no more */
    bool counts_items;  /* so it must not get any again after a resume */
};

/* All that it points to is borrowed until the scan is freed, except `resume`. */
struct gsi_scan_spec {
    struct gsi_paced_table *paced;
    const char *index; /* scans this GSI instead, without consistent reads */
    struct gsi_worker_share share;
    const json_t *resume; /* a gsi_scan_checkpoint, or NULL */
    unsigned segments;    /* if not 0, a power of two: so many, unless it is resumed or a share */
    unsigned page_items;  /* if not 0, no page has more */

    /* If not 0, reads at most this many items, spread over the table; all of a table that has fewer. */
    uint64_t sample_items;

    struct gsi_skimmer *skimmer; /* NULL only counts */
    void (*on_item)(void *user, const struct gsi_item *item);
    const struct gsi_page_keeper *keeper; /* or NULL */
    void *user;
};

struct gsi_scan_totals {
    uint64_t items; /* in this run */
    uint64_t bytes; /* as DynamoDB counts them; 0 when only counting */
    bool complete;  /* every segment was read to its end */
    /* The table's size: exact if complete and not resumed, else the best estimate. A sample gives its own
     * estimate, unless that rests on few partition keys and ItemCount is plausible. */
    double table_items;
    double coverage; /* the share of the segments that were opened */
    bool rough;      /* the estimate rests on few partition keys, and ItemCount is not plausible */
};

struct gsi_scan;

struct gsi_scan *gsi_scan_new(const struct gsi_scan_spec *spec);
void gsi_scan_free(struct gsi_scan *scan);

/* Stays true once complete, which includes that the keeper holds nothing. */
bool gsi_scan_step(struct gsi_scan *scan);

struct gsi_scan_totals gsi_scan_totals(const struct gsi_scan *scan);

/* Room for the cursors in the checkpoint of a scan whose consumer must see each item once. */
enum { GSI_SCAN_CURSOR_BYTES = 48 * 1024 };

/* A new value that covers the items handed over so far, less those that the keeper holds. NULL before the
 * scan has chosen its segments. Where keys are too long to save, a keeper may get some items again after a
 * resume; other consumers must see each item once, and get NULL. */
json_t *gsi_scan_checkpoint(const struct gsi_scan *scan);

/* Lent. It tells whether the lane has a segment open, and which. */
const struct gsi_lane *gsi_scan_lane(const struct gsi_scan *scan, unsigned lane);

/* When the oldest page that is still on its way was asked for; UINT64_MAX if none is. */
uint64_t gsi_scan_oldest_ask_ms(const struct gsi_scan *scan);

/* About how many pages this many bytes of items take. */
double gsi_scan_pages(double bytes);

/* What a full consistent scan of a table of this size costs, rounding of pages included. */
double gsi_scan_read_units(double items, double bytes);

#endif
