/* What the readers of all formats do alike. */
#include "schema/read/reading.h"

#include <stdio.h>
#include <strings.h>

#include "base/nearest.h"
#include "base/text_file.h"

enum { MAX_INDEXES = 200 };

struct gsi_node gsi_reading_parameter(struct gsi_reading *reading, struct gsi_place place, const char *name)
{
    json_object_set_new_nocheck(reading->parameters, name, json_true());
    size_t length = strlen(name);
    for (size_t i = json_array_size(reading->options->params); i--;) {
        const char *given = json_string_value(json_array_get(reading->options->params, i));
        if (strncmp(given, name, length) == 0 && given[length] == '=')
            return gsi_node_of_text(reading->document, place, gsi_span_of(given + length + 1));
    }
    return (struct gsi_node){.place = place};
}

struct gsi_node gsi_reading_require(struct gsi_reading *reading, struct gsi_place place, const char *name,
                                    const char *why)
{
    struct gsi_node value = gsi_reading_parameter(reading, place, name);
    if (value.kind)
        return value;
    return gsi_node_unknown(reading->document, place, "%.300s %s; supply it with --param %.300s=VALUE", name,
                            why, name);
}

void gsi_reading_note(struct gsi_reading *reading, struct gsi_place place, const char *format, ...)
{
    char text[2 * GSI_KB] = "";
    GSI_APPEND_ARGUMENTS(text, format);
    if (!reading->wanted->notes)
        reading->wanted->notes = json_array();
    json_array_append_new(reading->wanted->notes,
                          place.line ? gsi_json_format("%s, line %u: %s", place.file, place.line, text)
                                     : gsi_json_format("%s: %s", place.file, text));
}

const char *gsi_reading_glance(struct gsi_reading *reading, const char *path)
{
    struct gsi_document *document = reading->document;
    struct gsi_buf text = {0};
    bool read = gsi_path_kind(path) == GSI_PATH_FILE &&
                gsi_text_file_read(path, 2 * GSI_MB, document->job, &text) == 0 &&
                gsi_document_spend(document, (struct gsi_place){.file = path}, text.size);
    const char *kept = read ? gsi_document_keep(document, gsi_buf_span(&text)) : NULL;
    gsi_buf_free(&text);
    return kept;
}

void gsi_reading_fail_at(struct gsi_reading *reading, struct gsi_place place, const struct gsi_error *fault)
{
    if (fault->code)
        gsi_document_fail(reading->document, place, "%s", fault->message);
}

/* Whether the node is the word `yes` rather than the word `no`. */
static bool read_choice(struct gsi_reading *reading, const struct gsi_node *node, const char *yes,
                        const char *no)
{
    const char *text = gsi_node_text(reading->document, node);
    if (text && strcasecmp(text, yes) != 0 && strcasecmp(text, no) != 0)
        gsi_document_fail(reading->document, node->place, "%s is \"%.300s\"; it must be %s or %s", node->name,
                          text, yes, no);
    return text && strcasecmp(text, yes) == 0;
}

void gsi_read_billing(struct gsi_reading *reading, const struct gsi_node *mode)
{
    /* The live table's mode decides, so one that is unknown is not needed. */
    if (!gsi_node_has_kind(mode, GSI_NODE_UNKNOWN))
        reading->table->on_demand = read_choice(reading, mode, "PAY_PER_REQUEST", "PROVISIONED");
}

bool gsi_read_boolean(struct gsi_reading *reading, const struct gsi_node *value)
{
    if (gsi_node_is(value, "", "yes") || gsi_node_is(value, "", "no"))
        return gsi_node_is(value, "", "yes");
    return read_choice(reading, value, "true", "false");
}

bool gsi_read_role(struct gsi_reading *reading, const struct gsi_node *role)
{
    return read_choice(reading, role, "HASH", "RANGE");
}

int64_t gsi_read_capacity(struct gsi_reading *reading, const struct gsi_node *units)
{
    if (gsi_node_has_kind(units, GSI_NODE_UNKNOWN)) {
        gsi_reading_note(reading, units->place,
                         "this capacity is left out, and a new index gets the table's: %s", units->text);
        reading->capacity_unknown = true;
        return 0;
    }
    const char *text = gsi_node_text(reading->document, units);
    int64_t value = 0;
    if (text && *text && strcmp(text, "-1") != 0 && !gsi_units_parse(text, &value)) /* -1 is "no cap" */
        gsi_document_fail(reading->document, units->place,
                          "%s is \"%.300s\"; it must be a whole number, such as 1000", units->name, text);
    return value;
}

static enum gsi_type read_type(struct gsi_reading *reading, const struct gsi_node *node,
                               const char *attribute)
{
    const char *text = gsi_node_text(reading->document, node);
    enum gsi_type type = text ? gsi_key_type_parse(text) : GSI_TYPE_NONE;
    if (text && !type)
        gsi_document_fail(reading->document, node->place,
                          "the key attribute \"%.300s\" has the type \"%.300s\"; it must be S, N or B",
                          attribute, text);
    return type;
}

static enum gsi_type defined_type(struct gsi_reading *reading, const char *attribute)
{
    const struct gsi_definitions *definitions = &reading->definitions;
    struct gsi_node list = gsi_node_list(reading->document, definitions->list);
    const struct gsi_node *unknown = NULL;
    enum gsi_type found = GSI_TYPE_NONE;
    for (size_t i = 0; i < list.count; i++) {
        const struct gsi_node *entry = &list.children[i];
        const struct gsi_node *name = gsi_node_get(entry, definitions->name);
        if (gsi_node_has_kind(name, GSI_NODE_UNKNOWN)) {
            unknown = name;
            continue;
        }
        const char *text =
            gsi_node_text(reading->document, gsi_node_need(reading->document, entry, definitions->name));
        if (!text || strcmp(text, attribute) != 0)
            continue;
        enum gsi_type type =
            read_type(reading, gsi_node_need(reading->document, entry, definitions->type), attribute);
        if (found && type != found)
            gsi_document_fail(reading->document, entry->place, "\"%s\" is defined as both %s and %s",
                              attribute, gsi_type_name(found), gsi_type_name(type));
        found = type;
    }
    if (!found)
        gsi_node_expect(reading->document, unknown, GSI_NODE_TEXT);
    return found;
}

void gsi_read_key_part(struct gsi_reading *reading, struct gsi_index *index, const struct gsi_node *attribute,
                       const struct gsi_node *type, bool hash)
{
    const char *name = gsi_node_text(reading->document, attribute);
    if (!name)
        return;
    struct gsi_error fault = {0};
    gsi_key_schema_add(index ? &index->key : &reading->table->key, name,
                       type ? read_type(reading, type, name) : defined_type(reading, name), hash,
                       index && !index->local, &fault);
    gsi_reading_fail_at(reading, attribute->place, &fault);
}

struct gsi_index *gsi_read_index(struct gsi_reading *reading, const struct gsi_node *name, bool local)
{
    struct gsi_index_list *indexes = &reading->table->indexes;
    const char *text = gsi_node_text(reading->document, name);
    if (!text)
        return NULL;
    struct gsi_error fault = {0};
    gsi_name_check("the index name", text, &fault);
    if (gsi_index_find(indexes, text))
        gsi_fail(&fault, GSI_E_FILE, "the index %s is defined twice", text);
    if (indexes->count == MAX_INDEXES)
        gsi_fail(&fault, GSI_E_FILE, "the table is past the limit of %d indexes", MAX_INDEXES);
    gsi_reading_fail_at(reading, name->place, &fault);
    if (fault.code)
        return NULL;
    struct gsi_index *index = gsi_index_add(indexes, &(struct gsi_index){.local = local});
    (void)snprintf(index->name, sizeof index->name, "%s", text);
    return index;
}

void gsi_read_projection(struct gsi_reading *reading, struct gsi_index *index, const struct gsi_node *type,
                         const struct gsi_node *attributes)
{
    struct gsi_document *document = reading->document;
    const char *text = gsi_node_text(document, type);
    if (text && !gsi_projection_parse(text, &index->projection))
        gsi_document_fail(document, type->place, "%s is \"%.300s\"; it must be ALL, KEYS_ONLY or INCLUDE",
                          type->name, text);
    bool unneeded =
        text && index->projection != GSI_PROJECT_INCLUDE && gsi_node_has_kind(attributes, GSI_NODE_UNKNOWN);
    struct gsi_node list = gsi_node_list(document, unneeded ? NULL : attributes);
    for (size_t i = 0; i < list.count && gsi_node_expect(document, &list.children[i], GSI_NODE_TEXT); i++) {
        struct gsi_error fault = {0};
        gsi_index_include(index, list.children[i].text, &fault);
        gsi_reading_fail_at(reading, list.children[i].place, &fault);
    }
    if (!text)
        index->projection = list.count ? GSI_PROJECT_INCLUDE : GSI_PROJECT_ALL;
    else if (list.count && index->projection != GSI_PROJECT_INCLUDE)
        gsi_document_fail(document, list.place, "the index %s lists attributes, which needs INCLUDE, not %s",
                          index->name, text);
    else if (!list.count && index->projection == GSI_PROJECT_INCLUDE)
        gsi_document_fail(document, type->place,
                          "the index %s is INCLUDE but lists no attributes; list some, or use KEYS_ONLY",
                          index->name);
}

/* An LSI's partition key is the table's, so a file may leave it out. */
static void complete_local_key(const struct gsi_table *table, struct gsi_index *index,
                               struct gsi_error *fault)
{
    struct gsi_key_schema *key = &index->key;
    const struct gsi_key_part *partition = &table->key.parts[0];
    if (key->count == key->hash_count) {
        gsi_fail(fault, GSI_E_FILE, "the LSI %s has no sort (RANGE) key", index->name);
    } else if (!key->hash_count) {
        *key = (struct gsi_key_schema){.count = 2, .hash_count = 1, .parts = {*partition, key->parts[0]}};
    } else if (table->key.count && strcmp(key->parts[0].name, partition->name) != 0) {
        gsi_fail(fault, GSI_E_FILE,
                 "the LSI %s must have the table's partition key, \"%s\"; or make it a GSI", index->name,
                 partition->name);
    }
}

void gsi_read_index_end(struct gsi_reading *reading, struct gsi_index *index, struct gsi_place place)
{
    struct gsi_error fault = {0};
    if (index->local)
        complete_local_key(reading->table, index, &fault);
    else if (!index->key.hash_count)
        gsi_fail(&fault, GSI_E_FILE, "the index %s has no partition (HASH) key", index->name);
    gsi_indexes_check(&reading->table->key, &reading->table->indexes, reading->table->indexes.count - 1,
                      &fault);
    gsi_reading_fail_at(reading, place, &fault);
}

static const char *first_untyped(const struct gsi_key_schema *key)
{
    for (size_t i = 0; i < key->count; i++)
        if (!key->parts[i].type && *key->parts[i].name)
            return key->parts[i].name;
    return NULL;
}

void gsi_read_table_end(struct gsi_reading *reading)
{
    const struct gsi_table *table = reading->table;
    const char *untyped = first_untyped(&table->key);
    for (size_t i = 0; !untyped && i < table->indexes.count; i++)
        untyped = first_untyped(&table->indexes.at[i].key);
    struct gsi_node list = gsi_node_list(reading->document, untyped ? reading->definitions.list : NULL);
    for (size_t i = 0; i < list.count && gsi_document_ok(reading->document); i++) {
        const struct gsi_node *name = gsi_node_get(&list.children[i], reading->definitions.name);
        if (!gsi_node_has_kind(name, GSI_NODE_TEXT) ||
            gsi_attribute_type(&table->key, &table->indexes, name->text))
            continue;
        /* A file without the table's key may define that key's attributes, or another index's. */
        struct gsi_nearest nearest = {.typed = untyped};
        gsi_nearest_offer(&nearest, name->text);
        if (table->key.count || nearest.name)
            gsi_document_fail(
                reading->document, name->place,
                "\"%.300s\" is defined but in no key, and \"%s\" is in a key but not defined; correct "
                "the one, or define the other",
                name->text, untyped);
    }
}

void gsi_read_settle_billing(struct gsi_reading *reading, struct gsi_place place)
{
    struct gsi_table *table = reading->table;
    struct gsi_units units = table->throughput.provisioned;
    if (!table->key.count || table->on_demand || reading->capacity_unknown || (units.read && units.write))
        return;
    for (size_t i = 0; i < table->indexes.count; i++)
        if (table->indexes.at[i].throughput.provisioned.read)
            return;
    table->on_demand = true;
    gsi_reading_note(reading, place,
                     "the table lacks read or write capacity, so it is printed as PAY_PER_REQUEST");
}
