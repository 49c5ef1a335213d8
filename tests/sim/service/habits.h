/* How the service behaves under this seed. Zeroed, it is prompt and orderly. Each length is the longest. */
#ifndef SIM_SERVICE_HABITS_H
#define SIM_SERVICE_HABITS_H

#include "core/schedule.h"

/* The limits within which a correct tool has to work. */
#define LONGEST_RECORD_DELAY (2500 * MS)
#define LONGEST_POLICY_LAG (5 * MINUTE)
#define LONGEST_POLICY_READ_LAG (3 * SECOND)
#define LONGEST_POLICY_BLUR (3 * SECOND)

struct habits {
    /* Tables. */
    micros table_change;    /* to create, update or delete one */
    micros stale;           /* the age of a description */
    micros new_table_blind; /* for which item calls do not find an ACTIVE table */
    micros expiry_delay;
    bool hash_alike;         /* a key has the same place in every table */
    int short_page_percent;  /* of scans; such a page may be empty */
    int unprocessed_percent; /* of the items in a batch */
    int unprocessed_left;    /* or the table would be starved for good */
    int setting_failure_percent;

    /* Exports and imports. */
    micros transfer;
    int transfer_failures_left;
    int import_loss_percent; /* of items, in silence */

    /* Streams. */
    int partitions;
    int shards_per_page;
    int split_percent; /* of shards that end */
    int heat_percent;  /* of the application's writes, after which their shard splits */
    micros stream_change;
    micros record_delay;
    micros listing_delay;
    int cold_pages;     /* empty ones, from a fresh iterator */
    micros page_stride; /* how much of an idle shard one page crosses */
    micros trim_delay;  /* beyond 24 hours */
    bool latest_misses; /* a LATEST iterator may miss the writes of its first second */

    /* Policies. */
    micros policy_lag;
    micros policy_blur; /* by which aws:CurrentTime is behind */
};

extern struct habits habits;

#endif
