/* The model from DescribeTable's reply. */
#include <math.h>
#include <stdio.h>

#include "schema/rules.h"

static struct gsi_units read_units(const json_t *owner, const struct gsi_units_spelling *spelling)
{
    const json_t *units = json_object_get(owner, spelling->member);
    int64_t reads = gsi_json_integer(units, spelling->read);
    int64_t writes = gsi_json_integer(units, spelling->write);
    return (struct gsi_units){GSI_MAX(reads, 0), GSI_MAX(writes, 0)}; /* a cap that was removed is -1 */
}

static struct gsi_throughput read_throughput(const json_t *owner)
{
    return (struct gsi_throughput){
        .provisioned = read_units(owner, &gsi_provisioned_spelling),
        .cap = read_units(owner, &gsi_cap_spelling),
        .warm = read_units(owner, &gsi_warm_spelling),
    };
}

enum gsi_type gsi_description_type(const json_t *description, const char *attribute)
{
    const json_t *definitions = json_object_get(description, "AttributeDefinitions");
    for (size_t i = 0; i < json_array_size(definitions); i++) {
        const json_t *definition = json_array_get(definitions, i);
        if (gsi_json_is(definition, "AttributeName", attribute))
            return gsi_key_type_parse(gsi_json_text(definition, "AttributeType"));
    }
    return GSI_TYPE_NONE;
}

static bool read_key(const json_t *description, const json_t *owner, struct gsi_key_schema *key,
                     struct gsi_error *error)
{
    const json_t *elements = json_object_get(owner, "KeySchema");
    for (size_t i = 0; i < json_array_size(elements); i++) {
        const json_t *element = json_array_get(elements, i);
        const char *name = gsi_json_text(element, "AttributeName");
        if (!gsi_key_schema_add(key, name, gsi_description_type(description, name),
                                gsi_json_is(element, "KeyType", "HASH"), true, error))
            return false;
    }
    return key->hash_count || gsi_fail(error, GSI_E_USAGE, "it has no partition key");
}

static void read_projection(const json_t *entry, struct gsi_index *index)
{
    if (!gsi_projection_parse(gsi_json_text(entry, "Projection.ProjectionType"), &index->projection) ||
        index->projection != GSI_PROJECT_INCLUDE)
        return;
    const json_t *names = gsi_json_at(entry, "Projection.NonKeyAttributes");
    index->included = json_array();
    for (size_t i = 0; i < json_array_size(names); i++)
        if (json_is_string(json_array_get(names, i)))
            json_array_append(index->included, json_array_get(names, i));
}

static bool read_indexes(struct gsi_table *table, bool local, struct gsi_error *error)
{
    const json_t *entries =
        json_object_get(table->description, local ? "LocalSecondaryIndexes" : "GlobalSecondaryIndexes");
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        struct gsi_index *index = gsi_index_add(&table->indexes, &(struct gsi_index){.local = local});
        (void)snprintf(index->name, sizeof index->name, "%s", gsi_json_text(entry, "IndexName"));
        /* An LSI has no status: it is ready when its table is. */
        const char *status = gsi_json_text(entry, "IndexStatus");
        (void)snprintf(index->status, sizeof index->status, "%s", *status ? status : "ACTIVE");
        index->backfilling = gsi_json_flag(entry, "Backfilling");
        index->throughput = read_throughput(entry);
        read_projection(entry, index);
        if (!read_key(table->description, entry, &index->key, error))
            return gsi_error_wrap(error, "index %s", index->name);
    }
    return true;
}

/* A table that was never on demand has no summary. No provisioned table is without capacity. */
static bool is_on_demand(const struct gsi_table *table)
{
    const char *mode = gsi_json_text(table->description, "BillingModeSummary.BillingMode");
    return *mode ? strcmp(mode, "PAY_PER_REQUEST") == 0 : !table->throughput.provisioned.read;
}

struct gsi_table *gsi_table_from_description(json_t *description, struct gsi_error *error)
{
    struct gsi_table *table = gsi_alloc(1, sizeof *table);
    table->description = json_incref(description);
    (void)snprintf(table->name, sizeof table->name, "%s", gsi_json_text(description, "TableName"));
    gsi_table_set_place(table, "");
    table->throughput = read_throughput(description);
    table->on_demand = is_on_demand(table);
    table->item_count = gsi_json_integer(description, "ItemCount");
    table->size_bytes = gsi_json_integer(description, "TableSizeBytes");

    struct gsi_error fault = {0};
    if (!*table->name)
        gsi_fail(&fault, GSI_E_USAGE, "it has no name");
    else if (read_key(description, description, &table->key, &fault) && read_indexes(table, false, &fault))
        read_indexes(table, true, &fault);
    if (fault.code) {
        gsi_fail(error, GSI_E_NETWORK, "the endpoint's description of the table cannot be used: %s",
                 fault.message);
        gsi_table_free(table);
        return NULL;
    }
    /* Emulators keep reporting the capacity that a table had before it went on demand. */
    for (struct gsi_table_part part = {0}; table->on_demand && gsi_table_next_part(table, &part);)
        part.throughput->provisioned = (struct gsi_units){0};
    return table;
}

void gsi_table_identity(const struct gsi_table *table, struct gsi_buf *out)
{
    const char *arn = gsi_table_arn(table);
    const char *id = gsi_json_text(table->description, "TableId");
    gsi_buf_printf(out, "%s#%s", *arn ? arn : table->name, id);
    if (!*id)
        gsi_buf_printf(out, "%lld", llround(gsi_json_number(table->description, "CreationDateTime") * 1e6));
}

bool gsi_table_is_same(const struct gsi_table *a, const struct gsi_table *b)
{
    struct gsi_buf first = {0}, second = {0};
    gsi_table_identity(a, &first);
    gsi_table_identity(b, &second);
    bool same = gsi_span_equal(gsi_buf_span(&first), gsi_buf_span(&second));
    gsi_buf_free(&first);
    gsi_buf_free(&second);
    return same;
}

/* LatestStreamArn stays in the description after its stream is turned off. */
static const char *while_streaming(const struct gsi_table *table, const char *path)
{
    const char *text = gsi_json_text(table->description, path);
    return *text && gsi_json_flag(table->description, "StreamSpecification.StreamEnabled") ? text : NULL;
}

const char *gsi_table_stream_arn(const struct gsi_table *table)
{
    return while_streaming(table, "LatestStreamArn");
}

const char *gsi_table_stream_view(const struct gsi_table *table)
{
    return while_streaming(table, "StreamSpecification.StreamViewType");
}
