#include "schema/wire.h"

static void define(json_t *request, const char *attribute, enum gsi_type type)
{
    if (type && !gsi_description_type(request, attribute))
        json_array_append_new(
            gsi_json_array_in(request, "AttributeDefinitions"),
            json_pack("{s:s, s:s}", "AttributeName", attribute, "AttributeType", gsi_type_name(type)));
}

static void define_key(json_t *request, const struct gsi_key_schema *key)
{
    for (size_t i = 0; i < key->count; i++)
        define(request, key->parts[i].name, key->parts[i].type);
}

/* A request with the table's name and the definitions of its key attributes. */
static json_t *new_request(const struct gsi_table *table)
{
    json_t *request = json_pack("{s:s*}", "TableName", *table->name ? table->name : NULL);
    define_key(request, &table->key);
    for (size_t i = 0; i < table->indexes.count; i++)
        define_key(request, &table->indexes.at[i].key);
    return request;
}

static void add_key(json_t *owner, const struct gsi_key_schema *key)
{
    /* A file without the table's key leaves an LSI's partition key without a name. */
    for (size_t i = *key->parts[0].name ? 0 : 1; i < key->count; i++)
        json_array_append_new(gsi_json_array_in(owner, "KeySchema"),
                              json_pack("{s:s, s:s}", "AttributeName", key->parts[i].name, "KeyType",
                                        i < key->hash_count ? "HASH" : "RANGE"));
}

/* The service rejects a zero, so one is left out. */
static void add_units(json_t *owner, const struct gsi_units_spelling *spelling, struct gsi_units units)
{
    if (units.read)
        json_object_set_new(gsi_json_object_in(owner, spelling->member), spelling->read,
                            json_integer(units.read));
    if (units.write)
        json_object_set_new(gsi_json_object_in(owner, spelling->member), spelling->write,
                            json_integer(units.write));
}

static void add_throughput(json_t *owner, const struct gsi_table *table, const struct gsi_throughput *own)
{
    struct gsi_units provisioned = {
        own->provisioned.read ? own->provisioned.read : table->throughput.provisioned.read,
        own->provisioned.write ? own->provisioned.write : table->throughput.provisioned.write,
    };
    if (table->on_demand)
        add_units(owner, &gsi_cap_spelling, own->cap);
    else
        add_units(owner, &gsi_provisioned_spelling, provisioned);
}

static json_t *new_index(const struct gsi_table *table, const struct gsi_index *index)
{
    json_t *entry = json_pack("{s:s}", "IndexName", index->name);
    add_key(entry, &index->key);
    json_t *included = index->projection == GSI_PROJECT_INCLUDE ? json_deep_copy(index->included) : NULL;
    json_object_set_new(entry, "Projection",
                        json_pack("{s:s, s:o*}", "ProjectionType", gsi_projection_name(index->projection),
                                  "NonKeyAttributes", included));
    if (!index->local)
        add_throughput(entry, table, &index->throughput);
    return entry;
}

static json_t *list_for(json_t *request, const struct gsi_index *index)
{
    return gsi_json_array_in(request, index->local ? "LocalSecondaryIndexes" : "GlobalSecondaryIndexes");
}

static void add_vector_indexes(json_t *request, const json_t *description)
{
    static const char *const members[] = {"IndexName",        "VectorAttribute", "Dimensions",
                                          "DistanceFunction", "Projection",      "SearchSchema"};
    const json_t *described = json_object_get(description, "VectorIndexes");
    for (size_t i = 0; i < json_array_size(described); i++) {
        const json_t *source = json_array_get(described, i);
        if (gsi_json_is(source, "IndexStatus", "DELETING"))
            continue;
        json_t *entry = json_object();
        for (size_t m = 0; m < GSI_COUNT(members); m++) {
            const json_t *value = json_object_get(source, members[m]);
            if (value && !(json_is_array(value) && !json_array_size(value)))
                json_object_set_new(entry, members[m], json_deep_copy(value));
        }
        const json_t *search = json_object_get(source, "SearchSchema");
        for (size_t s = 0; s < json_array_size(search); s++) {
            const char *attribute = gsi_json_text(json_array_get(search, s), "AttributeName");
            define(request, attribute, gsi_description_type(description, attribute));
        }
        json_array_append_new(gsi_json_array_in(request, "VectorIndexes"), entry);
    }
}

static void add_storage(json_t *request, const json_t *description)
{
    const char *key = gsi_json_text(description, "SSEDescription.KMSMasterKeyArn");
    bool disabled = gsi_json_is(description, "SSEDescription.Status", "DISABLED");
    if (!disabled && (*key || gsi_json_is(description, "SSEDescription.SSEType", "KMS")))
        json_object_set_new(request, "SSESpecification",
                            json_pack("{s:b, s:s, s:s*}", "Enabled", true, "SSEType", "KMS", "KMSMasterKeyId",
                                      *key ? key : NULL));
    const char *table_class = gsi_json_text(description, "TableClassSummary.TableClass");
    if (*table_class && strcmp(table_class, "STANDARD") != 0)
        json_object_set_new(request, "TableClass", json_string(table_class));
}

json_t *gsi_wire_create_table(const struct gsi_table *table)
{
    json_t *request = new_request(table);
    add_key(request, &table->key);
    if (table->on_demand || table->throughput.provisioned.read)
        json_object_set_new(request, "BillingMode",
                            json_string(table->on_demand ? "PAY_PER_REQUEST" : "PROVISIONED"));
    add_throughput(request, table, &table->throughput);
    for (size_t i = 0; i < table->indexes.count; i++) {
        const struct gsi_index *index = &table->indexes.at[i];
        json_array_append_new(list_for(request, index), new_index(table, index));
    }
    add_vector_indexes(request, table->description);
    add_storage(request, table->description);
    return request;
}

json_t *gsi_wire_create_index(const struct gsi_table *table, const struct gsi_index *index)
{
    json_t *request = new_request(table);
    define_key(request, &index->key);
    json_t *entry = new_index(table, index);
    add_units(entry, &gsi_warm_spelling, index->throughput.warm);
    json_object_set_new(request, "GlobalSecondaryIndexUpdates", json_pack("[{s:o}]", "Create", entry));
    return request;
}

static void add_term(void *file, const struct gsi_term *term)
{
    static const char *const members[] = {[GSI_TERM_DERIVE] = "Derive",
                                          [GSI_TERM_REMOVE] = "Remove",
                                          [GSI_TERM_WHEN] = "When",
                                          [GSI_TERM_WHERE] = "Where"};
    json_t *holder = file;
    if (term->group) {
        json_t *groups = gsi_json_array_in(file, "Groups");
        if (json_array_size(groups) < term->group)
            json_array_append_new(groups, json_object());
        holder = json_array_get(groups, term->group - 1);
    }
    if (term->kind == GSI_TERM_REMOVE)
        json_array_append_new(gsi_json_array_in(holder, members[term->kind]), json_string(term->attribute));
    else
        json_object_set_new(gsi_json_object_in(holder, members[term->kind]), term->attribute,
                            json_string(term->text + strlen(term->attribute) + 1));
}

json_t *gsi_wanted_to_json(const struct gsi_wanted *wanted, const char *table)
{
    const struct gsi_table shape = {.key = wanted->key, .indexes = wanted->indexes};
    json_t *file = json_pack("{s:s*}", "TableName", table);
    json_object_update_new(file, new_request(&shape));
    add_key(file, &wanted->key);
    for (size_t i = 0; i < wanted->indexes.count; i++) {
        const struct gsi_index *index = &wanted->indexes.at[i];
        json_t *entry = new_index(&shape, index);
        add_units(entry, &gsi_cap_spelling, index->throughput.cap);
        add_units(entry, &gsi_warm_spelling, index->throughput.warm);
        json_array_append_new(list_for(file, index), entry);
    }
    gsi_derivation_visit(wanted->derivation, add_term, file);
    const char *strategy = gsi_strategy_name(wanted->strategy);
    json_object_update_new(file, json_pack("{s:o*, s:s, s:s*, s:o*}", "DropIndexes",
                                           json_deep_copy(wanted->drops), "Strategy", strategy, "Target",
                                           wanted->target, "Offline", wanted->offline ? json_true() : NULL));
    char *load = gsi_load_route_spelling(&wanted->load);
    if (wanted->load.kind != GSI_LOAD_DIRECT)
        json_object_set_new(file, "Load", json_string(load));
    if (wanted->load.defers_indexes)
        json_object_set_new(file, "DeferIndexes", json_true());
    free(load);
    return file;
}
