/* An item to look at again, known by its key in each table, and a set of them. */
#ifndef GSI_DATAIO_ITEM_KEYS_H
#define GSI_DATAIO_ITEM_KEYS_H

#include "dataio/idmap.h"

struct gsi_key_ref {
    struct gsi_span json; /* as requests spell it; empty if there is none */
    struct gsi_digest id;
};

/* The two are the same unless the target has a new primary key. Then the target's may be empty, if it is not
 * known yet; or the source's, for an item of the target that cannot have come from the source. */
struct gsi_item_keys {
    struct gsi_key_ref source;
    struct gsi_key_ref target;
};

/* The key to show a person. */
static inline struct gsi_span gsi_item_keys_name(const struct gsi_item_keys *keys)
{
    return keys->source.json.size ? keys->source.json : keys->target.json;
}

/* Appends a subject in a form that only gsi_item_keys_unpack reads, whose result points into `packed`. */
void gsi_item_keys_pack(const struct gsi_item_keys *keys, struct gsi_buf *out);
struct gsi_item_keys gsi_item_keys_unpack(const char *packed);

/* Keeps copies in the order of arrival, each once. It starts zeroed. */
struct gsi_key_set {
    struct gsi_buf packed;
    struct gsi_idmap seen;
    size_t taken_bytes;
};

void gsi_key_set_add(struct gsi_key_set *set, const struct gsi_item_keys *keys);

/* The next that has not been taken, lent until the set changes. It still counts as a member. */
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
