/* A CloudFormation template, in YAML. */
#include <strings.h>
#include <yaml.h>

#include "schema/write/export.h"

#define RESOURCE_TYPE "AWS::DynamoDB::Table"

/* Whether every YAML parser takes this for text without quotes. libyaml knows syntax, but not types. */
static bool is_plain(const char *text)
{
    static const char *const words[] = {"y", "n", "yes", "no", "on", "off", "true", "false", "null"};
    for (size_t i = 0; i < GSI_COUNT(words); i++)
        if (strcasecmp(text, words[i]) == 0)
            return false;
    size_t length = strspn(text, GSI_LETTERS GSI_DIGITS "_-.:/");
    return strspn(text, GSI_LETTERS) && !text[length] && text[length - 1] != ':';
}

static int add_scalar(yaml_document_t *document, struct gsi_span text, bool plain)
{
    return yaml_document_add_scalar(document, NULL, (const yaml_char_t *)text.data, (int)text.size,
                                    plain ? YAML_PLAIN_SCALAR_STYLE : YAML_DOUBLE_QUOTED_SCALAR_STYLE);
}

static int add_text(yaml_document_t *document, const char *text)
{
    return add_scalar(document, gsi_span_of(text), is_plain(text));
}

static int add_value(yaml_document_t *document, json_t *value)
{
    if (json_is_string(value))
        return add_text(document, json_string_value(value));
    if (json_is_array(value)) {
        int list = yaml_document_add_sequence(document, NULL, YAML_BLOCK_SEQUENCE_STYLE);
        for (size_t i = 0; i < json_array_size(value); i++)
            yaml_document_append_sequence_item(document, list, add_value(document, json_array_get(value, i)));
        return list;
    }
    if (json_is_object(value)) {
        int map = yaml_document_add_mapping(document, NULL, YAML_BLOCK_MAPPING_STYLE);
        for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
            int name = add_text(document, json_object_iter_key(at));
            yaml_document_append_mapping_pair(document, map, name,
                                              add_value(document, json_object_iter_value(at)));
        }
        return map;
    }
    struct gsi_buf spelt = {0};
    gsi_buf_add_json(&spelt, value);
    int scalar = add_scalar(document, gsi_buf_span(&spelt), true);
    gsi_buf_free(&spelt);
    return scalar;
}

static int append(void *out, unsigned char *bytes, size_t size)
{
    gsi_buf_add(out, bytes, size);
    return 1;
}

/* These calls fail only when memory runs out. */
static void add_yaml(struct gsi_buf *out, json_t *value)
{
    yaml_emitter_t emitter;
    yaml_document_t document;
    if (!yaml_emitter_initialize(&emitter) || !yaml_document_initialize(&document, NULL, NULL, NULL, 1, 1))
        abort();
    yaml_emitter_set_output(&emitter, append, out);
    yaml_emitter_set_width(&emitter, -1);
    add_value(&document, value);
    if (!yaml_emitter_dump(&emitter, &document) || !yaml_emitter_close(&emitter))
        abort();
    yaml_emitter_delete(&emitter);
}

/* CreateTable's input is nearly the resource's properties. */
static json_t *new_properties(const struct gsi_export *export)
{
    json_t *properties = gsi_export_request(export, false);
    json_object_del(json_object_get(properties, "StreamSpecification"), "StreamEnabled");
    json_t *encryption = json_object_get(properties, "SSESpecification");
    if (json_object_del(encryption, "Enabled") == 0)
        json_object_set_new(encryption, "SSEEnabled", json_true());
    if (export->ttl_attribute)
        json_object_set_new(properties, "TimeToLiveSpecification",
                            json_pack("{s:s, s:b}", "AttributeName", export->ttl_attribute, "Enabled", true));
    if (export->recovery_days)
        json_object_set_new(properties, "PointInTimeRecoverySpecification",
                            json_pack("{s:b, s:i}", "PointInTimeRecoveryEnabled", true,
                                      "RecoveryPeriodInDays", export->recovery_days));
    return properties;
}

/* orders_v2 gives OrdersV2Table: a logical id has only letters and digits, and 255 at most. */
static void add_logical_id(struct gsi_buf *id, const char *name)
{
    for (const char *at = name; *at && id->size < GSI_NAME_BYTES - sizeof "Table"; at++) {
        bool starts_word = at == name || !strchr(GSI_LETTERS GSI_DIGITS, at[-1]);
        if (strchr(GSI_LETTERS GSI_DIGITS, *at))
            gsi_buf_printf(id, "%c", starts_word && *at >= 'a' ? *at - 'a' + 'A' : *at);
    }
    gsi_buf_add_text(id, "Table");
}

bool gsi_export_cloudformation(const struct gsi_export *export, struct gsi_buf *out, struct gsi_error *error)
{
    if (!gsi_export_check_whole(export->table, error))
        return false;
    struct gsi_buf id = {0};
    add_logical_id(&id, export->table->name);
    /* Importing a table into a stack needs a deletion policy. */
    json_t *template =
        json_pack("{s:s, s:{s:{s:s, s:s, s:s, s:o}}}", "AWSTemplateFormatVersion", "2010-09-09", "Resources",
                  gsi_buf_text(&id), "Type", RESOURCE_TYPE, "DeletionPolicy", "Retain", "UpdateReplacePolicy",
                  "Retain", "Properties", new_properties(export));
    size_t start = out->size;
    add_yaml(out, template);
    json_decref(template);
    gsi_buf_free(&id);
    if (strstr(gsi_buf_text(out) + start, "{{resolve:"))
        return gsi_fail(error, GSI_E_USAGE,
                        "a name in this table holds \"{{resolve:\", which CloudFormation would look up. Use "
                        "another --format");
    return true;
}

bool gsi_export_cloudformation_import(const struct gsi_export *export, struct gsi_buf *out,
                                      struct gsi_error *error)
{
    (void)error;
    struct gsi_buf id = {0};
    add_logical_id(&id, export->table->name);
    gsi_export_add_json(out,
                        json_pack("[{s:s, s:s, s:{s:s}}]", "ResourceType", RESOURCE_TYPE, "LogicalResourceId",
                                  gsi_buf_text(&id), "ResourceIdentifier", "TableName", export->table->name));
    gsi_buf_free(&id);
    return true;
}
