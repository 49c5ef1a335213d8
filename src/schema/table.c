#include "schema/table.h"

#include <stdio.h>

struct gsi_table *gsi_table_copy(const struct gsi_table *table)
{
    struct gsi_table *copy = gsi_alloc(1, sizeof *copy);
    *copy = *table;
    copy->indexes = (struct gsi_index_list){0};
    for (size_t i = 0; i < table->indexes.count; i++)
        gsi_index_add(&copy->indexes, &table->indexes.at[i]);
    json_incref(copy->description);
    return copy;
}

void gsi_table_free(struct gsi_table *table)
{
    if (!table)
        return;
    gsi_index_list_free(&table->indexes);
    json_decref(table->description);
    free(table);
}

void gsi_label_make(char label[GSI_LABEL_BYTES], const char *name, const char *place)
{
    (void)snprintf(label, GSI_LABEL_BYTES, *place ? "%.255s (%.120s)" : "%.255s%s", name, place);
    gsi_text_make_valid(label);
}

void gsi_table_set_place(struct gsi_table *table, const char *place)
{
    gsi_label_make(table->label, table->name, !*place && table->in_other_account ? "other account" : place);
}

const char *gsi_table_arn(const struct gsi_table *table)
{
    return gsi_json_text(table->description, "TableArn");
}

const char *gsi_table_address(const struct gsi_table *table)
{
    return table->in_other_account ? gsi_table_arn(table) : table->name;
}

bool gsi_table_next_part(const struct gsi_table *table, struct gsi_table_part *part)
{
    if (!part->throughput) {
        part->throughput = (struct gsi_throughput *)&table->throughput;
        return true;
    }
    while (part->next < table->indexes.count) {
        struct gsi_index *index = &table->indexes.at[part->next++];
        *part = (struct gsi_table_part){index->name, &index->throughput, part->next};
        if (!index->local)
            return true;
    }
    return false;
}

bool gsi_names_have(const json_t *names, const char *name)
{
    for (size_t i = 0; i < json_array_size(names); i++) {
        const char *each = json_string_value(json_array_get(names, i));
        if (each && strcmp(each, name) == 0)
            return true;
    }
    return false;
}

struct gsi_index *gsi_index_find(const struct gsi_index_list *list, const char *name)
{
    for (size_t i = 0; i < list->count; i++)
        if (strcmp(list->at[i].name, name) == 0)
            return &list->at[i];
    return NULL;
}

struct gsi_index *gsi_index_add(struct gsi_index_list *list, const struct gsi_index *index)
{
    struct gsi_index copy = *index; /* `index` may lie in the list, which is about to move */
    copy.included = json_deep_copy(index->included);
    list->at = gsi_realloc(list->at, list->count + 1, sizeof *list->at);
    list->at[list->count] = copy;
    return &list->at[list->count++];
}

void gsi_index_list_free(struct gsi_index_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        json_decref(list->at[i].included);
    free(list->at);
    *list = (struct gsi_index_list){0};
}

bool gsi_key_schema_has(const struct gsi_key_schema *key, const char *attribute)
{
    for (size_t i = 0; i < key->count; i++)
        if (strcmp(key->parts[i].name, attribute) == 0)
            return true;
    return false;
}

bool gsi_key_schema_match(const struct gsi_key_schema *a, const struct gsi_key_schema *b)
{
    if (a->count != b->count || a->hash_count != b->hash_count)
        return false;
    for (size_t i = 0; i < a->count; i++) {
        const struct gsi_key_part *ours = &a->parts[i];
        const struct gsi_key_part *theirs = &b->parts[i];
        if (*ours->name && *theirs->name && strcmp(ours->name, theirs->name) != 0)
            return false;
        if (ours->type && theirs->type && ours->type != theirs->type)
            return false;
    }
    return true;
}

enum gsi_type gsi_key_schema_type(const struct gsi_key_schema *key, const char *attribute)
{
    for (size_t i = 0; i < key->count; i++)
        if (strcmp(key->parts[i].name, attribute) == 0)
            return key->parts[i].type;
    return GSI_TYPE_NONE;
}

enum gsi_type gsi_attribute_type(const struct gsi_key_schema *key, const struct gsi_index_list *indexes,
                                 const char *attribute)
{
    enum gsi_type type = gsi_key_schema_type(key, attribute);
    for (size_t i = 0; !type && i < indexes->count; i++)
        type = gsi_key_schema_type(&indexes->at[i].key, attribute);
    return type;
}

static void add_attribute(struct gsi_buf *out, const char *name)
{
    for (const char *at = name; *at; at++) {
        if (strchr("\\:,+", *at) || (*at == ' ' && (at == name || !at[1])))
            gsi_buf_add_text(out, "\\");
        gsi_buf_add(out, at, 1);
    }
}

static void add_parts(struct gsi_buf *out, const struct gsi_key_schema *key, size_t first)
{
    for (size_t i = first; i < key->count; i++) {
        if (i > first)
            gsi_buf_add_text(out, i == key->hash_count ? "," : "+");
        add_attribute(out, key->parts[i].name);
        if (key->parts[i].type)
            gsi_buf_printf(out, ":%s", gsi_type_name(key->parts[i].type));
    }
}

void gsi_key_schema_text(const struct gsi_key_schema *key, struct gsi_buf *out)
{
    add_parts(out, key, 0);
}

void gsi_index_text(const struct gsi_index *index, struct gsi_buf *out)
{
    gsi_buf_add_text(out, index->local ? "LSI " : "GSI ");
    add_parts(out, &index->key, index->local ? index->key.hash_count : 0);
    gsi_buf_add_text(out, ", projecting ");
    if (index->projection != GSI_PROJECT_INCLUDE)
        gsi_buf_add_text(out, index->projection == GSI_PROJECT_ALL ? "all" : "keys-only");
    for (size_t i = 0; i < json_array_size(index->included); i++) {
        gsi_buf_add_text(out, i ? "," : "");
        add_attribute(out, json_string_value(json_array_get(index->included, i)));
    }
}

static bool has_all(const json_t *names, const json_t *others)
{
    for (size_t i = 0; i < json_array_size(others); i++)
        if (!gsi_names_have(names, json_string_value(json_array_get(others, i))))
            return false;
    return true;
}

bool gsi_index_equal(const struct gsi_index *a, const struct gsi_index *b)
{
    return a->local == b->local && gsi_key_schema_match(&a->key, &b->key) && a->projection == b->projection &&
           has_all(a->included, b->included) && has_all(b->included, a->included);
}

/* Whether `other` has every index of `table`, and the same. */
static bool indexes_within(const struct gsi_table *table, const struct gsi_table *other, struct gsi_buf *why)
{
    for (size_t i = 0; i < table->indexes.count; i++) {
        const struct gsi_index *index = &table->indexes.at[i];
        const struct gsi_index *twin = gsi_index_find(&other->indexes, index->name);
        if (!twin) {
            gsi_buf_printf(why, "%s has the index %s and %s does not", table->label, index->name,
                           other->label);
            return false;
        }
        if (!gsi_index_equal(index, twin)) {
            gsi_buf_printf(why, "the index %s is (", index->name);
            gsi_index_text(index, why);
            gsi_buf_printf(why, ") in %s and (", table->label);
            gsi_index_text(twin, why);
            gsi_buf_printf(why, ") in %s", other->label);
            return false;
        }
    }
    return true;
}

static bool keys_match(const struct gsi_table *a, const struct gsi_table *b, struct gsi_buf *why)
{
    if (gsi_key_schema_match(&a->key, &b->key))
        return true;
    gsi_buf_add_text(why, "the key is (");
    gsi_key_schema_text(&a->key, why);
    gsi_buf_printf(why, ") in %s and (", a->label);
    gsi_key_schema_text(&b->key, why);
    gsi_buf_printf(why, ") in %s", b->label);
    return false;
}

bool gsi_table_same_shape(const struct gsi_table *a, const struct gsi_table *b, struct gsi_buf *why)
{
    struct gsi_buf unwanted = {0};
    if (!why)
        why = &unwanted;
    bool same = keys_match(a, b, why) && indexes_within(a, b, why) && indexes_within(b, a, why);
    gsi_buf_free(&unwanted);
    return same;
}
