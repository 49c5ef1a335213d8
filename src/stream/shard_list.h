/* The shards of one stream that still matter, and how far each has been read.
 *
 * Listing goes on from the start of the last page that was seen. A shard is forgotten once it has been read
 * to its end, a child of it is known, and no listing will bring it up again. */
#ifndef GSI_STREAM_SHARD_LIST_H
#define GSI_STREAM_SHARD_LIST_H

#include "aws/client.h"

enum { GSI_SHARD_ID_BYTES = 128, GSI_SEQUENCE_BYTES = 64 };

struct gsi_stream_shard {
    char id[GSI_SHARD_ID_BYTES];
    char first[GSI_SEQUENCE_BYTES]; /* its StartingSequenceNumber */
    char last[GSI_SEQUENCE_BYTES];  /* of the last record read; empty before the first */
    int64_t active_s;               /* about when that record was written, or the shard opened */
    bool finished;
    bool has_child;

    bool closed;                 /* when it was first listed */
    uint64_t page;               /* the last that listed it */
    unsigned childless_listings; /* listings since it finished that showed no child */

    /* The reader's own. */
    char *iterator;
    bool reading;
    bool from_history; /* it was open before reading began, and has not had an iterator yet */
    bool skipped; /* its iterator began at the end, so until a record comes there is no place to go back to */
    bool replaying;         /* and now it reads from the start after all */
    bool yielded;           /* records, in this sweep */
    uint64_t busy_until_ms; /* until then, one empty page is no sign that it has no more */
    unsigned short_pages;   /* in this sweep */
    unsigned empty_pages;   /* pages in a row that suggest there is no more */
    unsigned empty_pages_required;
};

/* It starts zeroed. Shards do not move, but a listing that ends frees those that it forgets. */
struct gsi_shard_list {
    struct gsi_stream_shard **shards;
    size_t count;
    char status[32]; /* the stream's, at the start of the last listing */

    int64_t listed_s; /* when the last whole listing began: a new shard is younger */
    int64_t listing_s;

    struct gsi_call call;
    char anchor[GSI_SHARD_ID_BYTES]; /* listing goes on after this shard */
    uint64_t pages;
    uint64_t last_page;
    bool listing;
    struct gsi_stream_shard *parent; /* whose children are being asked for */
    uint64_t next_call_ms;
};

/* A step that lists to the end, and returns true once. It never fails the task: then `call.error` is set. */
bool gsi_shard_list_step(struct gsi_shard_list *list, struct gsi_client *client, const char *arn,
                         unsigned flags);

/* A new value; NULL if there are too many shards to save. */
json_t *gsi_shard_list_save(const struct gsi_shard_list *list);

/* False if `saved` is not such a value. */
bool gsi_shard_list_load(struct gsi_shard_list *list, const json_t *saved);

void gsi_shard_list_free(struct gsi_shard_list *list);

#endif
