/* Reads the records of one GetRecords reply. */
#ifndef GSI_STREAM_RECORDS_H
#define GSI_STREAM_RECORDS_H

#include "base/task.h"
#include "item/reader.h"

/* An image is empty if the record has none. */
struct gsi_change {
    struct gsi_span keys;
    struct gsi_span old_image;
    struct gsi_span new_image;
    double written_s; /* about when; INFINITY if the record does not say */
    bool modified;    /* the item was there before, and still is */
    bool removed;
    bool expired;  /* removed by the service, for its time to live */
    bool replayed; /* it may be from before the reader began */
    bool in_order; /* every later change to the item will follow it */
};

struct gsi_record_page {
    size_t count;
    struct gsi_span last_sequence; /* of the last record */
    double last_written_s;
    struct gsi_span next_iterator; /* a JSON string with its quotes; empty at the end of the shard */
};

typedef void gsi_change_fn(void *user, const struct gsi_change *change);

/* Fails the task if the reply is not a page of records. */
bool gsi_changes_read(struct gsi_span reply, gsi_change_fn *on_change, void *user,
                      struct gsi_record_page *page, struct gsi_task *task);

#endif
