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
    char first[GSI_SEQUENCE_BYTES];  /* its StartingSequenceNumber */
    char last[GSI_SEQUENCE_BYTES];   /* of the last record read; empty before the first */
    struct gsi_stream_shard *parent; /* NULL once that is done, and if there is none */
    int64_t active_s;                /* about when that record was written, or the shard opened */
    bool unlisted;                   /* only a child has named it, at `active_s` */
    bool finished;
    bool has_child;              /* or needs none, since the stream was turned off */
    unsigned childless_listings; /* listings since it finished that showed no child */
    bool from_history;           /* it was open before reading began, and the reader has no place in it yet */
    bool replaying;              /* its next records may be old ones */
    double read_through_s;       /* all that was written to it before then has been read; 0 if not known */
    bool swept;                  /* the sweep under way needs no more of it, nor of its children */

    /* The reader's own. */
    char *iterator;
    struct gsi_stream_shard *next; /* in a queue */
    bool busy;                     /* queued, or being read */
    bool is_light;                 /* its last page was a small one */
    uint64_t rests_from_ms;        /* when its last page came, if that was short; else 0 */
    unsigned rest_ms;
    uint64_t latest_until_ms; /* when its LATEST iterator is given up; 0 before it has had one */
    bool ever_yielded;        /* records, in this run */
    bool caught_up;           /* an empty page has followed those */
    unsigned short_pages;     /* in this sweep */
    unsigned empty_pages;     /* in this sweep: pages in a row that suggest there is no more */
    unsigned silent_pages;    /* pages in a row without a record */
    unsigned warm_pages;      /* that suggested there is no more, since the iterator was made */
    unsigned cold_pages;      /* how many of those a fresh iterator may give although there is more */
    unsigned idle_pages;      /* and how many more, for the time since its last record */
};

/* A child is read only after its parent, so that each item's records come in order. */
static inline bool gsi_shard_awaits_parent(const struct gsi_stream_shard *shard)
{
    return shard->parent && !shard->parent->finished;
}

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
    struct gsi_idmap by_id;
    struct gsi_done_shards done;
    uint64_t pages;       /* of listings */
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

/* A new value. */
json_t *gsi_shard_list_save(const struct gsi_shard_list *list);

/* False if `saved` is not such a value. */
bool gsi_shard_list_load(struct gsi_shard_list *list, const json_t *saved);

void gsi_shard_list_free(struct gsi_shard_list *list);

#endif
