/* One item on the wire, read in a single pass: its span, its size, chosen attributes and its digest.
 * The pass checks the JSON, the types and the numbers. Whether text is UTF-8 or base64 is left to the
 * service. */
#ifndef GSI_ITEM_ITEM_H
#define GSI_ITEM_ITEM_H

#include <stdint.h>

#include "item/reader.h"

enum {
    GSI_ITEM_MAX_BYTES = 409600,
    GSI_ITEM_MAX_DEPTH = 100, /* maps and lists inside each other; DynamoDB allows 32 */
};

/* Equal for values that DynamoDB treats as equal, whatever their order and spelling, on any machine. */
struct gsi_digest {
    uint64_t low;
    uint64_t high;
};

static inline bool gsi_digest_equal(struct gsi_digest a, struct gsi_digest b)
{
    return a.low == b.low && a.high == b.high;
}

enum gsi_type {
    GSI_TYPE_NONE, /* an absent attribute, or a key type that is not known yet */
    GSI_TYPE_S,
    GSI_TYPE_N,
    GSI_TYPE_B,
    GSI_TYPE_BOOL,
    GSI_TYPE_NULL,
    GSI_TYPE_M,
    GSI_TYPE_L,
    GSI_TYPE_SS,
    GSI_TYPE_NS,
    GSI_TYPE_BS,
};

/* Such as "S"; "" for GSI_TYPE_NONE. */
const char *gsi_type_name(enum gsi_type type);
/* GSI_TYPE_NONE for any other name. */
enum gsi_type gsi_type_named(struct gsi_span name);

/* Whether a key may have this type. */
static inline bool gsi_type_is_scalar(enum gsi_type type)
{
    return type == GSI_TYPE_S || type == GSI_TYPE_N || type == GSI_TYPE_B;
}

/* A top-level attribute. Zeroed if it is absent. */
struct gsi_value {
    enum gsi_type type;
    uint32_t size;          /* as DynamoDB counts the value, without its name */
    struct gsi_span member; /* "name":{"S":"text"} */
    struct gsi_span json;   /* {"S":"text"} */
    struct gsi_span text;   /* for S, N and B: between the quotes, still escaped */
};

struct gsi_item {
    struct gsi_span json;
    uint32_t size;                  /* as DynamoDB counts it */
    struct gsi_digest digest;       /* if the skimmer makes digests */
    const struct gsi_value *values; /* by slot; lent until the skimmer's next item or watch */
    const uint32_t *layout;         /* lent too: the number of attributes, then where in `json` each ends */
};

static inline size_t gsi_layout_bytes(const uint32_t *layout)
{
    return (layout[0] + (size_t)1) * sizeof *layout;
}

/* Makes that pass, and finds the attributes that it was asked for. */
struct gsi_skimmer;

struct gsi_skimmer *gsi_skimmer_new(bool digests);
void gsi_skimmer_free(struct gsi_skimmer *skimmer);

/* Asks for this top-level attribute of each item. Returns its slot, the same for the same name. */
size_t gsi_skimmer_watch(struct gsi_skimmer *skimmer, const char *name);

/* Reads the item, or the key, at the reader. Malformed text fails the reader. */
bool gsi_skim(struct gsi_skimmer *skimmer, struct gsi_reader *reader, struct gsi_item *item);

/* The same, for text that holds one item and nothing else. */
bool gsi_skim_text(struct gsi_skimmer *skimmer, struct gsi_span text, struct gsi_item *item);

/* Calls `visit` with each top-level attribute's name, unescaped and lent for the call. */
void gsi_item_names(const struct gsi_item *item, void (*visit)(void *user, struct gsi_span name), void *user);

/* The digest of the value without its name, even if the skimmer makes none. Zero if it is absent. */
struct gsi_digest gsi_value_digest(const struct gsi_value *value);

/* From when the service may delete the item, as of `now_s`; INFINITY for never. `ttl_slot` is SIZE_MAX for a
 * table with no time to live. */
double gsi_item_expiry_s(const struct gsi_item *item, size_t ttl_slot, double now_s);

static inline uint32_t gsi_write_units(uint32_t size)
{
    return size ? (size + 1023) / 1024 : 1;
}

/* For a consistent read. */
static inline uint64_t gsi_read_units(uint64_t size)
{
    return size ? (size + 4095) / 4096 : 1;
}

#endif
