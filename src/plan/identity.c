#include "plan/identity.h"

#include <inttypes.h>
#include <stdio.h>
#include <xxhash.h>

#include "schema/rules.h"

enum { MAX_VERSION_DIGITS = 9 };

/* The N of a name that ends in _vN, with the length of what comes before. Any other name is version 1. */
static unsigned long version_of(const char *name, size_t *stem)
{
    const char *suffix = strrchr(name, '_');
    *stem = strlen(name);
    if (!suffix || suffix[1] != 'v' || suffix[2] == '0')
        return 1;
    size_t digits = strspn(suffix + 2, "0123456789");
    if (!digits || digits > MAX_VERSION_DIGITS || suffix[2 + digits])
        return 1;
    *stem = (size_t)(suffix - name);
    return strtoul(suffix + 2, NULL, 10);
}

bool gsi_target_name(const char *source, const char *given, char name[GSI_NAME_BYTES],
                     struct gsi_error *error)
{
    if (given) {
        if (strcmp(given, source) == 0)
            return gsi_fail(error, GSI_E_REFUSED,
                            "the target of a rebuild must differ from its source, %s. Give another --target",
                            source);
        snprintf(name, GSI_NAME_BYTES, "%s", given);
        return gsi_name_check("the target", given, error);
    }
    size_t stem;
    unsigned long version = version_of(source, &stem) + 1;
    if (snprintf(name, GSI_NAME_BYTES, "%.*s_v%lu", (int)stem, source, version) < GSI_NAME_BYTES)
        return true;
    return gsi_fail(error, GSI_E_USAGE,
                    "with _v%lu, the table's name is too long for DynamoDB. Name the new table with --target",
                    version);
}

char *gsi_former_name(const char *target)
{
    size_t stem;
    unsigned long version = version_of(target, &stem);
    if (version < 2 || !stem)
        return NULL;
    return version == 2 ? gsi_format("%.*s", (int)stem, target)
                        : gsi_format("%.*s_v%lu", (int)stem, target, version - 1);
}

static json_t *key_outline(const struct gsi_key_schema *key)
{
    json_t *parts = json_array();
    for (size_t i = 0; i < key->count; i++)
        json_array_append_new(parts,
                              json_pack("[s, s, s]", key->parts[i].name, gsi_type_name(key->parts[i].type),
                                        i < key->hash_count ? "HASH" : "RANGE"));
    return parts;
}

/* Sets are objects here, so that their order does not count. */
static json_t *index_outline(const struct gsi_index *index)
{
    json_t *included = json_object();
    for (size_t i = 0; i < json_array_size(index->included); i++)
        json_object_set_new(included, json_string_value(json_array_get(index->included, i)), json_true());
    return json_pack("{s:b, s:o, s:s, s:o}", "local", index->local, "key", key_outline(&index->key),
                     "projection", gsi_projection_name(index->projection), "included", included);
}

static json_t *table_outline(const struct gsi_table *table)
{
    json_t *indexes = json_object();
    for (size_t i = 0; i < table->indexes.count; i++)
        json_object_set_new(indexes, table->indexes.at[i].name, index_outline(&table->indexes.at[i]));
    return json_pack("{s:o, s:o}", "key", key_outline(&table->key), "indexes", indexes);
}

void gsi_fingerprint(const struct gsi_table *result, const struct gsi_derivation *derivation, char hex[33])
{
    struct gsi_buf text = {0};
    json_t *outline = table_outline(result);
    char *sorted = json_dumps(outline, JSON_COMPACT | JSON_SORT_KEYS);
    gsi_buf_add_text(&text, sorted);
    if (derivation)
        gsi_derivation_describe(derivation, &text);
    XXH128_hash_t hash = XXH3_128bits(text.data, text.size);
    snprintf(hex, 33, "%016" PRIx64 "%016" PRIx64, hash.high64, hash.low64);
    free(sorted);
    json_decref(outline);
    gsi_buf_free(&text);
}

json_t *gsi_basis_new(const struct gsi_table *table)
{
    struct gsi_buf identity = {0};
    gsi_table_identity(table, &identity);
    json_t *basis =
        json_pack("{s:s, s:o}", "identity", gsi_buf_text(&identity), "schema", table_outline(table));
    gsi_buf_free(&identity);
    return basis;
}

static bool refuse_stale(struct gsi_error *error, const char *kind, const char *name, const char *change)
{
    return gsi_fail(error, GSI_E_REFUSED,
                    "the %s %s was %s after this plan was made. Make a new plan, and have that approved",
                    kind, name, change);
}

static bool check_indexes(json_t *before, const json_t *now, const struct gsi_table *table,
                          const struct gsi_wanted *wanted, struct gsi_error *error)
{
    for (size_t i = 0; i < table->indexes.count; i++) {
        const struct gsi_index *index = &table->indexes.at[i];
        const struct gsi_index *planned = gsi_index_find(&wanted->indexes, index->name);
        const json_t *was = json_object_get(before, index->name);
        if (!json_equal(was, json_object_get(now, index->name)) &&
            !(planned && gsi_index_equal(planned, index)))
            return refuse_stale(error, "index", index->name, was ? "redefined" : "added");
    }
    const char *name;
    const json_t *was;
    json_object_foreach (before, name, was)
        if (!json_object_get(now, name) && !gsi_names_have(wanted->drops, name))
            return refuse_stale(error, "index", name, "dropped");
    return true;
}

bool gsi_basis_check(const json_t *basis, const struct gsi_table *table, const struct gsi_wanted *wanted,
                     struct gsi_error *error)
{
    json_t *before = gsi_json_at(basis, "schema.indexes");
    if (!json_is_object(before) || !*gsi_json_text(basis, "identity"))
        return gsi_fail(
            error, GSI_E_FILE,
            "the saved plan does not say which table it was made for. Make a new one with plan --out");
    json_t *now = gsi_basis_new(table);
    bool same = gsi_json_is(basis, "identity", gsi_json_text(now, "identity")) &&
                json_equal(gsi_json_at(basis, "schema.key"), gsi_json_at(now, "schema.key"));
    if (same)
        same = check_indexes(before, gsi_json_at(now, "schema.indexes"), table, wanted, error);
    else
        gsi_fail(
            error, GSI_E_REFUSED,
            "this plan was made for another table than this %s: one in another account or Region, or one "
            "that was deleted since. Check the profile and the Region, or make a new plan",
            table->name);
    json_decref(now);
    return same;
}
