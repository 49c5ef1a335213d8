/* Telling add-gsi's own items in the target from anyone else's, by the records in the source's stream.
 *
 * A copy that is merely behind holds a version that the source once had, and a record that has not been
 * applied shows that version as its old image. Such a record explains the difference. A record without an old
 * image explains any item that the target holds under its key. That the target lacks an item is explained by
 * a change that brings it to that key, unless the target has had that change already (ahead.h), and otherwise
 * only once the item may have expired. A mark stands for one version of one item. */
#ifndef GSI_REPLICATE_UNEXPLAINED_H
#define GSI_REPLICATE_UNEXPLAINED_H

#include "compare/key_recheck.h"
#include "replicate/ahead.h"

/* The mark of one version of an item; of its absence for NULL. */
struct gsi_digest gsi_mark_of_version(const struct gsi_item_keys *keys, const struct gsi_item *item);

/* The mark of what the target holds at a key that differs. */
struct gsi_digest gsi_mark_of(const struct gsi_key_difference *found);

/* The mark that explains every version at these keys. */
static inline struct gsi_digest gsi_mark_of_any(const struct gsi_item_keys *keys)
{
    return keys->target.id;
}

/* The mark for a doubtful delete that can remove only the item with both of these keys. */
static inline struct gsi_digest gsi_mark_of_own_absence(const struct gsi_item_keys *keys)
{
    return gsi_item_keys_id(keys);
}

#define GSI_NEVER (GSI_NO_ID - 1)

/* A version that the target may hold. */
struct gsi_explanation {
    struct gsi_digest mark;
    size_t from_s;       /* by the service's clock; may be 0 or GSI_NEVER */
    size_t except_place; /* if not 0, it stands for a key of the target at which this does not hold */
};

/* A set of marks holds, for each, the widest of its explanations. */
void gsi_marks_add(struct gsi_idmap *marks, struct gsi_explanation explanation);
bool gsi_marks_explain(const struct gsi_idmap *marks, const struct gsi_key_difference *found);

struct gsi_change_reader {
    struct gsi_mapping mapping; /* with digests */
    bool has_old_images;
    struct gsi_ahead *ahead;
    /* Called for each item of the target that a change bears on, once for each version that it explains. */
    void (*visit)(void *user, const struct gsi_item_keys *keys, struct gsi_explanation explanation);
    /* May be NULL. Called after those, with what the change leaves at the keys: an item, or NULL for none. */
    void (*leaves)(void *user, const struct gsi_item_keys *keys, const struct gsi_item *item);
    void *user;
};

/* Whether the record alone says what the target should hold, wherever the change bears on it. */
bool gsi_change_reader_has_image(const struct gsi_change_reader *reader, const struct gsi_change *change);

void gsi_change_reader_visit(struct gsi_change_reader *reader, const struct gsi_change *change);

/* Differences that wait for an explanation. It starts zeroed. */
struct gsi_unexplained {
    struct gsi_buf entries;
    struct gsi_idmap wanted;    /* the marks that would explain one */
    struct gsi_idmap explained; /* those of them that have come */
    uint64_t dropped;           /* past a few megabytes of keys */
};

/* `has_arrived` is only kept with it. */
void gsi_unexplained_add(struct gsi_unexplained *set, const struct gsi_key_difference *found,
                         bool has_arrived);
void gsi_unexplained_explain(struct gsi_unexplained *set, struct gsi_explanation explanation);

/* Whether this very difference was added, and has had no explanation since. */
bool gsi_unexplained_has(const struct gsi_unexplained *set, const struct gsi_key_difference *found);

struct gsi_unexplained_entry {
    struct gsi_item_keys keys; /* they point into the set */
    bool is_explained;
    bool has_arrived; /* a record that brings the wanted item to these keys had been read */
};

/* Gives each entry in turn, from `*at` being 0. */
bool gsi_unexplained_next(const struct gsi_unexplained *set, size_t *at, struct gsi_unexplained_entry *next);

/* Whether any entry has had no explanation. */
bool gsi_unexplained_remains(const struct gsi_unexplained *set);

/* Leaves it empty and usable. */
void gsi_unexplained_free(struct gsi_unexplained *set);

#endif
