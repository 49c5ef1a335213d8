#include "schema/rules.h"

#include <math.h>
#include <strings.h>

enum { MAX_ROLE_PARTS = 4, MAX_LSIS = 5, MAX_INCLUDED = 20, MAX_INCLUDED_IN_TABLE = 100, MIN_NAME_BYTES = 3 };

#define MAX_UNITS 1e12

const struct gsi_units_spelling gsi_provisioned_spelling = {"ProvisionedThroughput", "ReadCapacityUnits",
                                                            "WriteCapacityUnits"};
const struct gsi_units_spelling gsi_cap_spelling = {"OnDemandThroughput", "MaxReadRequestUnits",
                                                    "MaxWriteRequestUnits"};
const struct gsi_units_spelling gsi_warm_spelling = {"WarmThroughput", "ReadUnitsPerSecond",
                                                     "WriteUnitsPerSecond"};

bool gsi_name_is_valid(const char *name)
{
    size_t length = strspn(name, GSI_LETTERS GSI_DIGITS "_.-");
    return !name[length] && length >= MIN_NAME_BYTES && length < GSI_NAME_BYTES;
}

bool gsi_name_check(const char *what, const char *name, struct gsi_error *error)
{
    return gsi_name_is_valid(name) ||
           gsi_fail(
               error, GSI_E_USAGE,
               "%s \"%.300s\" is not a valid name: DynamoDB takes 3 to 255 letters, digits, '_', '-' and '.'",
               what, name);
}

const char *gsi_bare_table_name(const char *name)
{
    const char *resource = strncmp(name, "arn:", 4) == 0 ? strstr(name, ":table/") : NULL;
    return resource ? resource + strlen(":table/") : name;
}

enum gsi_type gsi_key_type_parse(const char *text)
{
    static const enum gsi_type types[] = {GSI_TYPE_S, GSI_TYPE_N, GSI_TYPE_B};
    for (size_t i = 0; i < GSI_COUNT(types); i++)
        if (strcasecmp(text, gsi_type_name(types[i])) == 0)
            return types[i];
    return GSI_TYPE_NONE;
}

const char *gsi_projection_name(enum gsi_projection projection)
{
    static const char *const names[] = {
        [GSI_PROJECT_ALL] = "ALL",
        [GSI_PROJECT_KEYS_ONLY] = "KEYS_ONLY",
        [GSI_PROJECT_INCLUDE] = "INCLUDE",
    };
    return names[projection];
}

bool gsi_projection_parse(const char *text, enum gsi_projection *projection)
{
    if (strcasecmp(text, "keys-only") == 0)
        text = gsi_projection_name(GSI_PROJECT_KEYS_ONLY);
    for (enum gsi_projection each = GSI_PROJECT_ALL; each <= GSI_PROJECT_INCLUDE; each++)
        if (strcasecmp(text, gsi_projection_name(each)) == 0) {
            *projection = each;
            return true;
        }
    return false;
}

bool gsi_units_parse(const char *text, int64_t *units)
{
    /* As JSON, so that 5.0 and 1e3 are read the same in every locale. 1.000 may mean a thousand. */
    const char *point = strchr(text, '.');
    if (point && strspn(point + 1, "0123456789") == 3)
        return false;
    json_t *number = gsi_json_parse(gsi_span_of(text));
    double value = json_is_number(number) ? json_number_value(number) : -1;
    json_decref(number);
    if (value < 0 || value > MAX_UNITS || value != floor(value))
        return false;
    *units = (int64_t)value;
    return true;
}

static bool check_attribute(const char *attribute, struct gsi_error *error)
{
    size_t length = strlen(attribute);
    if (!length)
        return gsi_fail(error, GSI_E_USAGE, "an attribute's name is empty");
    if (length >= GSI_NAME_BYTES)
        return gsi_fail(error, GSI_E_USAGE,
                        "the attribute name \"%.40s...\" has %zu bytes; an index takes 255", attribute,
                        length);
    return gsi_text_is_utf8(attribute) ||
           gsi_fail(error, GSI_E_USAGE, "the attribute name \"%s\" is not UTF-8", attribute);
}

bool gsi_key_schema_add(struct gsi_key_schema *key, const char *attribute, enum gsi_type type, bool hash,
                        bool several, struct gsi_error *error)
{
    if (!check_attribute(attribute, error))
        return false;
    if (gsi_key_schema_has(key, attribute))
        return gsi_fail(error, GSI_E_USAGE, "the key names \"%s\" twice", attribute);
    const char *role = hash ? "partition" : "sort";
    size_t in_role = hash ? key->hash_count : key->count - key->hash_count;
    if (in_role && !several)
        return gsi_fail(error, GSI_E_USAGE, "only a GSI can have several attributes in its %s key", role);
    if (in_role == MAX_ROLE_PARTS)
        return gsi_fail(error, GSI_E_USAGE, "a %s key has at most %d attributes", role, MAX_ROLE_PARTS);

    size_t at = hash ? key->hash_count++ : key->count;
    for (size_t i = key->count++; i > at; i--)
        key->parts[i] = key->parts[i - 1];
    key->parts[at] = (struct gsi_key_part){.type = type};
    memcpy(key->parts[at].name, attribute, strlen(attribute) + 1);
    return true;
}

bool gsi_index_include(struct gsi_index *index, const char *attribute, struct gsi_error *error)
{
    if (!check_attribute(attribute, error))
        return false;
    if (gsi_names_have(index->included, attribute))
        return gsi_fail(error, GSI_E_USAGE, "the projection names \"%s\" twice", attribute);
    if (json_array_size(index->included) == MAX_INCLUDED)
        return gsi_fail(error, GSI_E_USAGE, "an index can list at most %d attributes; project all instead",
                        MAX_INCLUDED);
    if (!index->included)
        index->included = json_array();
    json_array_append_new(index->included, json_string(attribute));
    return true;
}

static bool check_types(const struct gsi_key_schema *key, const struct gsi_index_list *indexes,
                        const struct gsi_key_schema *checked, struct gsi_error *error)
{
    for (size_t i = 0; i < checked->count; i++) {
        const struct gsi_key_part *part = &checked->parts[i];
        enum gsi_type first = gsi_attribute_type(key, indexes, part->name);
        if (part->type && part->type != first)
            return gsi_fail(error, GSI_E_USAGE,
                            "\"%s\" is given as both %s and %s; a table has one type for it", part->name,
                            gsi_type_name(first), gsi_type_name(part->type));
    }
    return true;
}

bool gsi_indexes_check(const struct gsi_key_schema *key, const struct gsi_index_list *indexes, size_t checked,
                       struct gsi_error *error)
{
    size_t locals = 0;
    size_t included = 0;
    for (size_t i = 0; i < indexes->count; i++) {
        if (i >= checked && !check_types(key, indexes, &indexes->at[i].key, error))
            return false;
        locals += indexes->at[i].local;
        included += json_array_size(indexes->at[i].included);
    }
    if (locals > MAX_LSIS)
        return gsi_fail(error, GSI_E_USAGE, "a table can have at most %d LSIs", MAX_LSIS);
    if (included > MAX_INCLUDED_IN_TABLE)
        return gsi_fail(error, GSI_E_USAGE,
                        "the projections list %zu attributes; a table's can list %d in all", included,
                        MAX_INCLUDED_IN_TABLE);
    return true;
}
