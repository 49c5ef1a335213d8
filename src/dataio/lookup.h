/* Reads a handful of items by key, consistently and paced. */
#ifndef GSI_DATAIO_LOOKUP_H
#define GSI_DATAIO_LOOKUP_H

#include "dataio/item_keys.h"
#include "dataio/paced_call.h"

enum { GSI_LOOKUP_KEYS = 100 }; /* in one request */

struct gsi_lookup {
    struct gsi_paced_table *paced;
    struct gsi_skimmer *skimmer;
    const struct gsi_key *key;
    struct gsi_paced_call request;
    struct gsi_lookup_entry *entries;
    struct gsi_idmap by_id; /* the number of each key's entry */
    struct gsi_buf text;    /* keys and items */
    size_t item_bytes;
    bool too_large; /* the items passed `most_bytes`, and some were not read */
};

/* Borrows all three. `key` is the table's, tied to the skimmer. */
struct gsi_lookup gsi_lookup_of(struct gsi_paced_table *paced, struct gsi_skimmer *skimmer,
                                const struct gsi_key *key);

/* Takes up to twice GSI_LOOKUP_KEYS. A repeated or an empty key is ignored. */
void gsi_lookup_add(struct gsi_lookup *lookup, const struct gsi_key_ref *key);

/* True when every key so far has its answer, or `too_large` is set. `most_bytes` is 0 for no limit. */
bool gsi_lookup_step(struct gsi_lookup *lookup, size_t most_bytes);

/* Skims the key's item, which is lent until the lookup changes. False if the table has none. */
bool gsi_lookup_item(const struct gsi_lookup *lookup, const struct gsi_key_ref *key, struct gsi_item *item);

/* Forgets keys and items, and stays usable. */
void gsi_lookup_clear(struct gsi_lookup *lookup);
void gsi_lookup_free(struct gsi_lookup *lookup);

#endif
