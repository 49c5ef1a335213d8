/* The shards of one stream, and how far each has been read.
 *
 * New shards are looked for from the start of the last page that was seen. But listings are not consistent,
 * and a shard may turn up behind that point, so the stream is also listed in full. Every shard is accounted
 * for: it is done, or it is still to be read, or a child has named it as a parent and it is awaited. */
#ifndef GSI_STREAM_SHARD_LIST_H
#define GSI_STREAM_SHARD_LIST_H

#include "aws/client.h"
#include "stream/done_shards.h"

enum { GSI_SHARD_ID_BYTES = 128, GSI_SEQUENCE_BYTES = 64, GSI_SHARD_LIFE_S = 4 * 3600 };

struct gsi_stream_shard {
    char id[GSI_SHARD_ID_BYTES];
    char first[GSI_SEQUENCE_BYTES]; /* its StartingSequenceNumber */
    char last[GSI_SEQUENCE_BYTES];  /* of the last record read; empty before the first */
    int64_t active_s;               /* about when that record was written, or the shard opened */
    bool unlisted;                  /* only a child has named it, at `active_s` */
    bool finished;
    bool has_child;              /* or needs none, since the stream was turned off */
    unsigned childless_listings; /* listings since it finished that showed no child */
    bool from_history;           /* it was open before reading began, and the reader has no place in it yet */
    bool replaying;              /* its next records may be old ones */

    /* The reader's own. */
    char *iterator;
    bool reading;
    bool tried_latest;
    bool yielded;           /* records, in this sweep */
    bool ever_yielded;      /* in this run */
    bool caught_up;         /* an empty page has followed those */
    uint64_t busy_until_ms; /* until then, one empty page is no sign that it has no more */
    unsigned short_pages;   /* in this sweep */
    unsigned empty_pages;   /* pages in a row that suggest there is no more */
    unsigned empty_pages_required;
};

struct gsi_listing {
    struct gsi_call call;
    char after[GSI_SHARD_ID_BYTES];       /* the next page starts after this shard */
    char children_of[GSI_SHARD_ID_BYTES]; /* if not empty, the next page is of this shard's children */
    char status[32];                      /* the stream's, on the first page */
    int64_t began_s;                      /* 0 unless it is under way */
    bool is_full;                         /* it began at the stream's start */
};

/* Set the first members and zero the rest. Shards do not move, but a listing frees those that are done. */
struct gsi_shard_list {
    struct gsi_client *client;
    const char *arn;
    unsigned call_flags;
    bool in_history;  /* the shards that are listed now are from before reading began */
    int64_t listed_s; /* when the last listing began: a shard that is new in the next is younger */

    struct gsi_stream_shard **shards; /* those that are not done */
    size_t count;
    struct gsi_done_shards done;
    uint64_t discoveries; /* shards that listings have added */
    const char *gap;      /* why some shard cannot be accounted for, or NULL */

    /* The saved position did not say which shards were done, so up to this id a new one may not be new. */
    char unknown_through[GSI_SHARD_ID_BYTES];

    struct gsi_listing recent;
    struct gsi_listing full;
    uint64_t next_call_ms;
};

/* A step that takes `recent` or `full` to the stream's last shard, and returns true once. It never fails the
 * task: then the listing's `call.error` is set. */
bool gsi_shard_list_step(struct gsi_shard_list *list, struct gsi_listing *listing);

/* Cancels the full listing, so that the next begins at the start. */
void gsi_shard_list_rewind(struct gsi_shard_list *list);

/* Whether some shard may be missing that only a full listing can show. */
bool gsi_shard_list_has_hole(const struct gsi_shard_list *list);

/* A new value, which has no shards if there are too many to save. */
json_t *gsi_shard_list_save(const struct gsi_shard_list *list);

/* False if `saved` is not such a value, or has no shards. */
bool gsi_shard_list_load(struct gsi_shard_list *list, const json_t *saved);

void gsi_shard_list_free(struct gsi_shard_list *list);

#endif
