/* An item's primary key in the source and in the target, and a set of such pairs. */
#ifndef GSI_DATAIO_ITEM_KEYS_H
#define GSI_DATAIO_ITEM_KEYS_H

#include "dataio/idmap.h"
#include "schema/table.h"

struct gsi_key_ref {
    struct gsi_span json; /* as requests spell it; empty if there is none */
    struct gsi_digest id;
};

/* The two keys are the same unless the target has a new primary key. Then the target key is empty while it is
 * not known, and the source key is empty for a target item that cannot have come from the source. */
struct gsi_item_keys {
    struct gsi_key_ref source;
    struct gsi_key_ref target;
};

/* The key to show a person. */
static inline struct gsi_span gsi_item_keys_name(const struct gsi_item_keys *keys)
{
    return keys->source.json.size ? keys->source.json : keys->target.json;
}

/* Identifies the pair. */
struct gsi_digest gsi_item_keys_id(const struct gsi_item_keys *keys);

/* A new object with the attributes of both keys. */
json_t *gsi_item_keys_join(const struct gsi_item_keys *keys);

/* The item's values for two keys, each empty unless it is valid. The result points into `text`. */
struct gsi_item_keys gsi_item_keys_of(const struct gsi_item *item, const struct gsi_key *source,
                                      const struct gsi_key *target, struct gsi_buf *text);

/* A new array with the key of each index, tied to the skimmer. */
struct gsi_key *gsi_index_keys_watch(struct gsi_skimmer *skimmer, const struct gsi_index_list *indexes);

/* Appends the keys in a form that only gsi_item_keys_unpack reads, whose result points into `packed`. */
void gsi_item_keys_pack(const struct gsi_item_keys *keys, struct gsi_buf *out);
struct gsi_item_keys gsi_item_keys_unpack(const char *packed);

/* Keeps copies in the order of arrival, each once. It starts zeroed. */
struct gsi_key_set {
    struct gsi_buf packed;
    struct gsi_idmap seen;
    size_t taken_bytes;
};

void gsi_key_set_add(struct gsi_key_set *set, const struct gsi_item_keys *keys);

/* The next member that has not been taken, lent until the set changes. It stays in the set. */
bool gsi_key_set_take(struct gsi_key_set *set, struct gsi_item_keys *keys);

static inline bool gsi_key_set_all_taken(const struct gsi_key_set *set)
{
    return set->taken_bytes == set->packed.size;
}

/* Moves all of `from` to `to`, in place of what that held. */
void gsi_key_set_move(struct gsi_key_set *to, struct gsi_key_set *from);

/* Leaves it empty and usable. */
void gsi_key_set_free(struct gsi_key_set *set);

#endif
