/* Reads a handful of items by key, consistently and paced. It starts zeroed. */
#ifndef GSI_DATAIO_LOOKUP_H
#define GSI_DATAIO_LOOKUP_H

#include "dataio/item_keys.h"
#include "dataio/paced_table.h"
#include "item/key.h"

enum { GSI_LOOKUP_KEYS = 100 }; /* in one request */

struct gsi_lookup {
    struct gsi_call call;
    struct gsi_lookup_entry *entries;
    size_t count;
    size_t asked;
    struct gsi_idmap by_id;
    struct gsi_buf text; /* keys and items */
    size_t item_bytes;
    double charged_units;
    uint64_t rest_until_ms;
    bool too_large; /* the items passed `most_bytes`, and some were not read */
};

/* Takes up to twice GSI_LOOKUP_KEYS. A repeated or an empty key is ignored. */
void gsi_lookup_add(struct gsi_lookup *lookup, const struct gsi_key_ref *key);

/* Where to look, and with what to read the reply. */
struct gsi_lookup_source {
    struct gsi_paced_table *paced;
    struct gsi_skimmer *skimmer;
    const struct gsi_key *key;
    size_t most_bytes; /* 0 for no limit */
};

/* True when every key so far has its answer, or `too_large` is set. */
bool gsi_lookup_step(struct gsi_lookup *lookup, const struct gsi_lookup_source *source);

/* The item, or an empty span if the table has none. Lent until the lookup changes. */
struct gsi_span gsi_lookup_item(const struct gsi_lookup *lookup, const struct gsi_key_ref *key);

/* Forgets keys and items, and stays usable. */
void gsi_lookup_clear(struct gsi_lookup *lookup);
void gsi_lookup_free(struct gsi_lookup *lookup);

#endif
