#include "schema/write/export.h"

#include "schema/wire.h"

json_t *gsi_export_request(const struct gsi_export *export, bool vector_indexes)
{
    struct gsi_table staying = *export->table;
    staying.indexes = (struct gsi_index_list){0};
    for (size_t i = 0; i < export->table->indexes.count; i++)
        if (strcmp(export->table->indexes.at[i].status, "DELETING") != 0)
            gsi_index_add(&staying.indexes, &export->table->indexes.at[i]);
    staying.description = json_copy(staying.description);
    if (!vector_indexes)
        json_object_del(staying.description, "VectorIndexes");
    json_t *request = gsi_wire_create_table(&staying);
    json_decref(staying.description);
    gsi_index_list_free(&staying.indexes);

    const char *view = gsi_table_stream_view(export->table);
    if (view)
        json_object_set_new(request, "StreamSpecification",
                            json_pack("{s:b, s:s}", "StreamEnabled", true, "StreamViewType", view));
    if (gsi_json_flag(export->table->description, "DeletionProtectionEnabled"))
        json_object_set_new(request, "DeletionProtectionEnabled", json_true());
    if (json_array_size(export->tags))
        json_object_set_new(request, "Tags", json_deep_copy(export->tags));
    return request;
}

static bool check_types(const struct gsi_key_schema *key, struct gsi_error *error)
{
    for (size_t i = 0; i < key->count; i++)
        if (!key->parts[i].type)
            return gsi_fail(
                error, GSI_E_USAGE,
                "this format needs the type of \"%s\", which the table's definitions lack. Use --format json",
                key->parts[i].name);
    return true;
}

bool gsi_export_check_whole(const struct gsi_table *table, struct gsi_error *error)
{
    if (!table->key.count)
        return gsi_fail(
            error, GSI_E_USAGE,
            "this format needs a whole table, and the file has no table key. Use --format json, or "
            "apply the file and print the live table");
    bool whole = check_types(&table->key, error);
    for (size_t i = 0; whole && i < table->indexes.count; i++)
        whole = check_types(&table->indexes.at[i].key, error);
    return whole;
}

void gsi_export_add_json(struct gsi_buf *out, json_t *value)
{
    char *text = json_dumps(value, JSON_INDENT(2) | JSON_ENSURE_ASCII);
    gsi_buf_printf(out, "%s\n", text);
    free(text);
    json_decref(value);
}

bool gsi_export_json(const struct gsi_export *export, struct gsi_buf *out, struct gsi_error *error)
{
    (void)error;
    gsi_export_add_json(out, gsi_export_request(export, true));
    return true;
}
