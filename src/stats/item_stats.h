/* Counts how a table's items, after any derivation, fit the keys of the table as it will be. Does no I/O. */
#ifndef GSI_STATS_ITEM_STATS_H
#define GSI_STATS_ITEM_STATS_H

#include "dataio/problem_list.h"
#include "dataio/spill.h"
#include "schema/table.h"
#include "stats/heavy_hitters.h"
#include "stats/key_census.h"
#include "stats/preview.h"
#include "stats/rule_stats.h"

/* One attribute of some key. */
struct gsi_item_stats_attribute {
    const char *name;
    size_t slot;
    bool open;                       /* its type was not given, and no item has shown one yet */
    enum gsi_type settled;           /* the type that an item showed, if it was open */
    uint64_t items[GSI_TYPE_BS + 1]; /* by the type that they hold; GSI_TYPE_NONE counts those without */
};

/* The primary key, or one index. */
struct gsi_item_stats_key {
    const struct gsi_index *index; /* NULL for the primary key */
    uint64_t eligible;
    uint64_t sparse; /* an item without the primary key is invalid instead */
    struct gsi_problem_list invalid;
    uint64_t bytes;
    uint64_t write_units;             /* to write each eligible item once */
    uint64_t rewritten_units;         /* the part of those that is for items that the derivation changes */
    struct gsi_heavy_hitters busiest; /* its partition keys; a label is one item's source key */
    bool has_source_partitions;       /* its partition key is the source's, so only new values are counted */

    struct gsi_key_census census; /* in this run, if it gets new values */
    struct gsi_key key;
    bool is_new;
    bool gets_new_values; /* it is new, or the rules change a part of it */
    bool was_used;        /* an existing index that holds some item which meets the derivation's conditions */
    struct gsi_item_stats_member *projected; /* unless it projects all */
    size_t projected_count;
};

/* item_stats_json.c must pass every member that is counted, here and above. */
struct gsi_item_stats {
    /* A copy of the result. A key type that was open is that of the first item that had one. */
    struct gsi_table *table;

    uint64_t items;
    uint64_t bytes; /* as they are in the source */
    uint64_t json_bytes;
    uint64_t write_units;
    struct gsi_heavy_hitters source_partitions;
    uint64_t rewritten;                /* items that the derivation changes */
    struct gsi_problem_list different; /* hold another value than the derivation gives */
    struct gsi_problem_list unfit;     /* see gsi_derive_need. These two are counted under no key */
    struct gsi_problem_list conflicts;
    struct gsi_problem_list oversized;
    struct gsi_problem_list collisions;   /* counts the items beyond the first of each new key */
    struct gsi_problem_list signed_items; /* by a client-side encryption library */
    uint64_t legacy_replicated;           /* items that a legacy global table has marked */
    struct gsi_item_stats_key primary;
    struct gsi_item_stats_key *indexes; /* in the order of the table's */
    struct gsi_item_stats_attribute *attributes;
    size_t attribute_count;
    struct gsi_rule_stats *rules; /* in the order of the derivation's */
    size_t rule_count;

    /* Set by whoever supplied the items. */
    struct gsi_spool *spool; /* for every offending key; or NULL */
    bool sampled;
    bool complete;
    double table_items;
    double coverage;          /* the share of the table's segments that the items come from */
    bool rough;               /* table_items is estimated from few partition keys */
    bool may_hide_collisions; /* not every new key was held against every other */

    struct gsi_preview *preview; /* of this run, or NULL */
    struct gsi_skimmer *skimmer; /* for the items that are added */
    struct gsi_item_stats_scratch *scratch;
};

/* Copies the tables, and borrows `derivation`, which may be NULL. An index without a status is new. */
struct gsi_item_stats *gsi_item_stats_new(const struct gsi_table *source, const struct gsi_table *result,
                                          const struct gsi_derivation *derivation, bool overwrite);
void gsi_item_stats_free(struct gsi_item_stats *stats);

/* Before any item is added: sets `preview`. */
void gsi_item_stats_preview(struct gsi_item_stats *stats, size_t count);

/* Uses the skimmer, so `item->values` is stale afterwards. With `keys`, adds the item's new key to it. */
void gsi_item_stats_add(struct gsi_item_stats *stats, const struct gsi_item *item, struct gsi_spill *keys);

/* Gives an attribute that is open this type, if a key can have it. */
void gsi_item_stats_settle(struct gsi_item_stats *stats, struct gsi_item_stats_attribute *attribute,
                           enum gsi_type type);

/* Counts the items of one group from that spill, if they collide. */
void gsi_item_stats_add_group(struct gsi_item_stats *stats, const struct gsi_spill_group *group);

/* Each is NULL if there is none. */
const struct gsi_item_stats_key *gsi_item_stats_index(const struct gsi_item_stats *stats, const char *name);
const struct gsi_item_stats_attribute *gsi_item_stats_attribute(const struct gsi_item_stats *stats,
                                                                const char *name);

/* Of the first items' attribute names, the one most like `name`; `name` itself if they have it; or NULL.
 * Names are gathered only while a misspelling is possible: while a new key or a derived attribute is in no
 * item. */
const char *gsi_item_stats_nearest(const struct gsi_item_stats *stats, const char *name);

#endif
