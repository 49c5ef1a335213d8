#include "item/key.h"

#include "item/hash.h"

bool gsi_key_schema_equal(const struct gsi_key_schema *a, const struct gsi_key_schema *b)
{
    if (a->count != b->count || a->hash_count != b->hash_count)
        return false;
    for (size_t i = 0; i < a->count; i++) {
        if (a->parts[i].type != b->parts[i].type || strcmp(a->parts[i].name, b->parts[i].name) != 0)
            return false;
    }
    return true;
}

struct gsi_key gsi_key_watch(struct gsi_skimmer *skimmer, const struct gsi_key_schema *schema)
{
    struct gsi_key key = {schema};
    for (size_t i = 0; i < schema->count; i++)
        key.slots[i] = gsi_skimmer_watch(skimmer, schema->parts[i].name);
    return key;
}

static const struct gsi_value *value_of(const struct gsi_key *key, const struct gsi_item *item, size_t part)
{
    return &item->values[key->slots[part]];
}

/* The partition key or the sort key, which share one limit among their parts. */
struct group {
    const char *role;
    size_t first;
    size_t end;
    size_t max_bytes;
};

static struct group group_of(const struct gsi_key_schema *schema, size_t part)
{
    if (part < schema->hash_count)
        return (struct group){"partition", 0, schema->hash_count, GSI_PARTITION_KEY_MAX_BYTES};
    return (struct group){"sort", schema->hash_count, schema->count, GSI_SORT_KEY_MAX_BYTES};
}

static enum gsi_key_verdict check_part(enum gsi_type wanted, const struct gsi_value *value)
{
    if (value->type == GSI_TYPE_NONE)
        return GSI_KEY_ABSENT;
    if (wanted == GSI_TYPE_NONE ? !gsi_type_is_scalar(value->type) : value->type != wanted)
        return GSI_KEY_WRONG_TYPE;
    return value->size ? GSI_KEY_VALID : GSI_KEY_EMPTY;
}

enum gsi_key_verdict gsi_key_check(const struct gsi_key *key, const struct gsi_item *item, size_t *part)
{
    const struct gsi_key_schema *schema = key->schema;
    enum gsi_key_verdict worst = GSI_KEY_VALID;
    size_t group_bytes = 0;
    for (size_t i = 0; i < schema->count && worst <= GSI_KEY_ABSENT; i++) {
        const struct gsi_value *value = value_of(key, item, i);
        enum gsi_key_verdict verdict = check_part(schema->parts[i].type, value);
        struct group group = group_of(schema, i);
        group_bytes = (i == group.first ? 0 : group_bytes) + value->size;
        if (verdict == GSI_KEY_VALID && group_bytes > group.max_bytes)
            verdict = GSI_KEY_TOO_LONG;
        if (verdict > worst) {
            worst = verdict;
            if (part)
                *part = i;
        }
    }
    return worst;
}

static void explain_length(const struct gsi_key *key, const struct gsi_item *item, size_t part,
                           struct gsi_buf *out)
{
    struct group group = group_of(key->schema, part);
    size_t bytes = 0;
    for (size_t i = group.first; i < group.end; i++) {
        gsi_buf_printf(out, "%s%s", i == group.first ? "" : "+", key->schema->parts[i].name);
        bytes += value_of(key, item, i)->size;
    }
    gsi_buf_printf(out, " is too long: %zu bytes, where a %s key takes %zu", bytes, group.role,
                   group.max_bytes);
}

void gsi_key_explain(const struct gsi_key *key, const struct gsi_item *item, struct gsi_buf *out)
{
    size_t at = 0;
    enum gsi_key_verdict verdict = gsi_key_check(key, item, &at);
    const struct gsi_key_part *part = &key->schema->parts[at];
    switch (verdict) {
    case GSI_KEY_VALID:
        break;
    case GSI_KEY_ABSENT:
        gsi_buf_printf(out, "%s is missing", part->name);
        break;
    case GSI_KEY_WRONG_TYPE:
        gsi_buf_printf(out, "%s is %s, not %s", part->name, gsi_type_name(value_of(key, item, at)->type),
                       part->type == GSI_TYPE_NONE ? "S, N or B" : gsi_type_name(part->type));
        break;
    case GSI_KEY_EMPTY:
        gsi_buf_printf(out, "%s is empty", part->name);
        break;
    case GSI_KEY_TOO_LONG:
        explain_length(key, item, at, out);
        break;
    }
}

void gsi_key_json(const struct gsi_key *key, const struct gsi_item *item, struct gsi_buf *out)
{
    gsi_buf_add_text(out, "{");
    size_t start = out->size;
    for (size_t i = 0; i < key->schema->count; i++) {
        const struct gsi_value *value = value_of(key, item, i);
        if (value->type == GSI_TYPE_NONE)
            continue;
        if (out->size > start)
            gsi_buf_add_text(out, ",");
        gsi_buf_add_span(out, value->member);
    }
    gsi_buf_add_text(out, "}");
}

static struct gsi_digest identify(const struct gsi_key *key, const struct gsi_item *item, size_t count)
{
    struct gsi_digest id = {0};
    for (size_t i = 0; i < count; i++)
        id = gsi_hash_join(id, gsi_value_digest(value_of(key, item, i)));
    return id;
}

struct gsi_digest gsi_key_id(const struct gsi_key *key, const struct gsi_item *item)
{
    return identify(key, item, key->schema->count);
}

struct gsi_digest gsi_key_partition_id(const struct gsi_key *key, const struct gsi_item *item)
{
    return identify(key, item, key->schema->hash_count);
}
