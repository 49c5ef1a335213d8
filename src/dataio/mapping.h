/* What a source item becomes in the target. Copy, comparison and catch-up all ask here, so they agree. */
#ifndef GSI_DATAIO_MAPPING_H
#define GSI_DATAIO_MAPPING_H

#include "dataio/item_keys.h"
#include "dataio/paced_table.h"
#include "item/deriver.h"
#include "item/key.h"
#include "item/signature.h"

#define GSI_SIGNED_OBJECTION "signed on the client, and may not verify in the target"

/* The two tables, and how items change between them. Its users borrow it, and all that it points to. */
struct gsi_route {
    struct gsi_paced_table *source;
    struct gsi_paced_table *target;
    bool copy_replaces;                /* a copy may replace the target's items; otherwise it only inserts */
    struct gsi_derivation *derivation; /* or NULL */
    bool replace_derived;              /* whether a derived value replaces one that the item has */
    bool allows_signed;                /* whether the target takes an item whose signature it could break */
    /* The attribute by which each table expires its items, or NULL. It excuses only that table's items. */
    const char *source_ttl;
    const char *target_ttl;
    bool target_lacks_ttl;  /* as against one that has not been read */
    uint64_t time_limit_ms; /* of the run, or 0: long work is cut into pieces that fit within it */
};

struct gsi_mapping {
    struct gsi_skimmer *skimmer;
    struct gsi_key source_key;
    struct gsi_key target_key;
    bool same_key;

    const struct gsi_route *route;
    struct gsi_deriver *deriver;
    struct gsi_key *index_keys; /* one for each index of the target */
    size_t source_ttl_slot;     /* SIZE_MAX if there is none */
    size_t target_ttl_slot;
    struct gsi_skimmer *key_skimmer; /* for restored keys; NULL unless the rules change the source's key */
    struct gsi_key restored_key;
    struct gsi_signature signature;
    bool misplaces_signed; /* the target has another name or key, so no signature is sure to hold there */

    /* Of the item that was mapped last. */
    unsigned needs;
    bool breaks_signature; /* and the route does not allow that */
    struct gsi_item derived;
    struct gsi_buf derived_text;
    struct gsi_buf key_text;
    struct gsi_buf reason;
};

void gsi_mapping_init(struct gsi_mapping *mapping, const struct gsi_route *route, bool digests);
void gsi_mapping_free(struct gsi_mapping *mapping);

/* Items come from the mapping's skimmer. Each result is lent until the next call of the same function. */

/* The source item as the target should hold it: `item` itself if nothing changes. */
const struct gsi_item *gsi_mapping_apply(struct gsi_mapping *mapping, const struct gsi_item *item);

/* Why the target cannot take this item, which is the one that was mapped last; or NULL. */
const char *gsi_mapping_objection(struct gsi_mapping *mapping, const struct gsi_item *item);

/* Whether the item has a valid key for the target. */
bool gsi_mapping_has_target_key(const struct gsi_mapping *mapping, const struct gsi_item *item);

/* The keys of a target item, a mapped source item or a bare key. A key that it lacks is left empty. */
struct gsi_item_keys gsi_mapping_keys(struct gsi_mapping *mapping, const struct gsi_item *item);

/* From when the source may delete this unmapped item for its time to live. INFINITY for never. */
double gsi_mapping_source_expiry_s(const struct gsi_mapping *mapping, const struct gsi_item *item,
                                   double now_s);

/* The same for the target, and an item that it holds or should hold. */
double gsi_mapping_target_expiry_s(const struct gsi_mapping *mapping, const struct gsi_item *item,
                                   double now_s);

#endif
