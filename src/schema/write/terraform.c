/* An aws_dynamodb_table resource, laid out as `terraform fmt` would.
 *
 * A block is first built as a JSON object. An array of objects in it stands for nested blocks, and an object
 * for a map. */
#include "schema/rules.h"
#include "schema/write/export.h"

#define RESOURCE_TYPE "aws_dynamodb_table"

/* HCL has JSON's \u escapes but not its \b and \f, and takes "${" and "%{" for the start of a template. */
static void add_string(struct gsi_buf *out, const char *text)
{
    gsi_buf_add_text(out, "\"");
    for (const unsigned char *at = (const unsigned char *)text; *at; at++) {
        bool c1_control = *at == 0xC2 && at[1] < 0xA0;
        at += c1_control;
        if (*at < ' ' || *at == 0x7F || c1_control)
            gsi_buf_printf(out, "\\u%04x", *at);
        else if (*at == '"' || *at == '\\')
            gsi_buf_printf(out, "\\%c", *at);
        else if ((*at == '$' || *at == '%') && at[1] == '{')
            gsi_buf_printf(out, "%c%c", *at, *at);
        else
            gsi_buf_add(out, at, 1);
    }
    gsi_buf_add_text(out, "\"");
}

static void add_value(struct gsi_buf *out, const json_t *value)
{
    if (json_is_string(value)) {
        add_string(out, json_string_value(value));
    } else if (json_is_array(value)) {
        gsi_buf_add_text(out, "[");
        for (size_t i = 0; i < json_array_size(value); i++) {
            gsi_buf_add_text(out, i ? ", " : "");
            add_value(out, json_array_get(value, i));
        }
        gsi_buf_add_text(out, "]");
    } else {
        gsi_buf_add_json(out, value);
    }
}

static bool takes_lines(const json_t *value)
{
    return json_is_object(value) ||
           (json_is_array(value) && json_typeof(json_array_get(value, 0)) == JSON_OBJECT);
}

static int count_characters(const char *text)
{
    int count = 0;
    for (; *text; text++)
        count += ((unsigned char)*text & 0xC0U) != 0x80;
    return count;
}

static void add_body(struct gsi_buf *out, json_t *body, int indent);

static void add_nested(struct gsi_buf *out, const char *name, const char *sign, json_t *body, int indent)
{
    gsi_buf_printf(out, "\n%*s%s %s{\n", indent, "", name, sign);
    add_body(out, body, indent + 2);
    gsi_buf_printf(out, "%*s}\n", indent, "");
}

static void add_body(struct gsi_buf *out, json_t *body, int indent)
{
    const char *name;
    json_t *value;
    int width = 0;
    json_object_foreach (body, name, value)
        if (!takes_lines(value))
            width = GSI_MAX(width, count_characters(name));
    json_object_foreach (body, name, value) {
        if (takes_lines(value))
            continue;
        gsi_buf_printf(out, "%*s%s%*s = ", indent, "", name, width - count_characters(name), "");
        add_value(out, value);
        gsi_buf_add_text(out, "\n");
    }
    json_object_foreach (body, name, value) {
        if (json_is_object(value))
            add_nested(out, name, "= ", value, indent);
        for (size_t i = 0; takes_lines(value) && i < json_array_size(value); i++)
            add_nested(out, name, "", json_array_get(value, i), indent);
    }
}

/* Sets an argument to what `source` has at `path`, if it has anything. */
static void carry(json_t *block, const char *argument, const json_t *source, const char *path)
{
    json_t *value = gsi_json_at(source, path);
    if (value)
        json_object_set(block, argument, value);
}

static json_t *new_block(json_t *parent, const char *type)
{
    json_t *block = json_object();
    json_array_append_new(gsi_json_array_in(parent, type), block);
    return block;
}

/* key_schema needs a newer provider, so it is used only where hash_key and range_key will not do. */
static void carry_key(json_t *block, const json_t *owner, bool local)
{
    const json_t *key = json_object_get(owner, "KeySchema");
    bool several = json_array_size(key) > 2 || gsi_json_is(json_array_get(key, 1), "KeyType", "HASH");
    for (size_t i = local ? 1 : 0; i < json_array_size(key); i++) {
        json_t *holder = several ? new_block(block, "key_schema") : block;
        const char *classic = i ? "range_key" : "hash_key";
        carry(holder, several ? "attribute_name" : classic, json_array_get(key, i), "AttributeName");
        if (several)
            carry(holder, "key_type", json_array_get(key, i), "KeyType");
    }
}

static void carry_throughput(json_t *block, const json_t *owner)
{
    const json_t *provisioned = json_object_get(owner, gsi_provisioned_spelling.member);
    carry(block, "read_capacity", provisioned, gsi_provisioned_spelling.read);
    carry(block, "write_capacity", provisioned, gsi_provisioned_spelling.write);
    const json_t *cap = json_object_get(owner, gsi_cap_spelling.member);
    if (cap) {
        json_t *limits = new_block(block, "on_demand_throughput");
        carry(limits, "max_read_request_units", cap, gsi_cap_spelling.read);
        carry(limits, "max_write_request_units", cap, gsi_cap_spelling.write);
    }
}

static void carry_indexes(json_t *table, const json_t *entries, bool local)
{
    for (size_t i = 0; i < json_array_size(entries); i++) {
        const json_t *entry = json_array_get(entries, i);
        json_t *block = new_block(table, local ? "local_secondary_index" : "global_secondary_index");
        carry(block, "name", entry, "IndexName");
        carry_key(block, entry, local);
        carry(block, "projection_type", entry, "Projection.ProjectionType");
        carry(block, "non_key_attributes", entry, "Projection.NonKeyAttributes");
        carry_throughput(block, entry);
    }
}

static json_t *new_enabled_block(json_t *table, const char *type)
{
    json_t *block = new_block(table, type);
    json_object_set_new(block, "enabled", json_true());
    return block;
}

static void carry_settings(json_t *table, const json_t *request, const struct gsi_export *export)
{
    enum { DEFAULT_RECOVERY_DAYS = 35 }; /* left out, since older providers lack the argument */
    carry(table, "table_class", request, "TableClass");
    carry(table, "deletion_protection_enabled", request, "DeletionProtectionEnabled");
    carry(table, "stream_enabled", request, "StreamSpecification.StreamEnabled");
    carry(table, "stream_view_type", request, "StreamSpecification.StreamViewType");
    if (export->ttl_attribute)
        json_object_set_new(new_enabled_block(table, "ttl"), "attribute_name",
                            json_string(export->ttl_attribute));
    json_t *recovery = export->recovery_days ? new_enabled_block(table, "point_in_time_recovery") : NULL;
    if (recovery && export->recovery_days != DEFAULT_RECOVERY_DAYS)
        json_object_set_new(recovery, "recovery_period_in_days", json_integer(export->recovery_days));
    if (json_object_get(request, "SSESpecification"))
        carry(new_enabled_block(table, "server_side_encryption"), "kms_key_arn", request,
              "SSESpecification.KMSMasterKeyId");
    for (size_t i = 0; i < json_array_size(export->tags); i++) {
        const json_t *tag = json_array_get(export->tags, i);
        struct gsi_buf key = {0};
        add_string(&key, gsi_json_text(tag, "Key"));
        json_object_set_new(gsi_json_object_in(table, "tags"), gsi_buf_text(&key),
                            json_string(gsi_json_text(tag, "Value")));
        gsi_buf_free(&key);
    }
}

static json_t *new_resource(const struct gsi_export *export)
{
    json_t *request = gsi_export_request(export, false);
    json_t *table = json_object();
    carry(table, "name", request, "TableName");
    carry(table, "billing_mode", request, "BillingMode");
    carry_key(table, request, false);
    const json_t *definitions = json_object_get(request, "AttributeDefinitions");
    for (size_t i = 0; i < json_array_size(definitions); i++) {
        json_t *block = new_block(table, "attribute");
        carry(block, "name", json_array_get(definitions, i), "AttributeName");
        carry(block, "type", json_array_get(definitions, i), "AttributeType");
    }
    carry_indexes(table, json_object_get(request, "GlobalSecondaryIndexes"), false);
    carry_indexes(table, json_object_get(request, "LocalSecondaryIndexes"), true);
    carry_throughput(table, request);
    carry_settings(table, request, export);
    json_decref(request);
    return table;
}

/* A label starts with a letter or '_', and has no dots. */
char *gsi_terraform_address(const char *table)
{
    char *address = gsi_format(RESOURCE_TYPE ".%s%s", strchr("0123456789-", *table) ? "_" : "", table);
    for (char *dot = address + sizeof RESOURCE_TYPE; (dot = strchr(dot, '.'));)
        *dot = '_';
    return address;
}

bool gsi_export_terraform(const struct gsi_export *export, struct gsi_buf *out, struct gsi_error *error)
{
    const char *name = export->table->name;
    if (!gsi_export_check_whole(export->table, error))
        return false;
    if (!*name)
        return gsi_fail(error, GSI_E_USAGE,
                        "Terraform needs the table's name, which the file does not settle. Give it: add-gsi "
                        "schema TABLE -f FILE");

    char *address = gsi_terraform_address(name);
    gsi_buf_printf(out, "resource \"" RESOURCE_TYPE "\" \"%s\" {\n", address + sizeof RESOURCE_TYPE);
    free(address);
    json_t *resource = new_resource(export);
    add_body(out, resource, 2);
    json_decref(resource);
    gsi_buf_add_text(out, "}\n");
    return true;
}

/* What follows a label at the start of `text`; NULL if there is none. */
static const char *after_label(const char *text)
{
    return text && strspn(text, GSI_LETTERS "_") ? text + strspn(text, GSI_LETTERS GSI_DIGITS "_-") : NULL;
}

/* A removed block takes no instance keys. */
static bool is_table_address(const char *address)
{
    while (address && gsi_after(address, "module.")) {
        address = after_label(gsi_after(address, "module."));
        address = address ? gsi_after(address, ".") : NULL;
    }
    const char *end = address ? after_label(gsi_after(address, RESOURCE_TYPE ".")) : NULL;
    return end && !*end;
}

static bool check_replaced(const char *replaced, const char *address, struct gsi_error *error)
{
    if (!is_table_address(replaced))
        return gsi_fail(error, GSI_E_USAGE,
                        "--replaces takes an address such as " RESOURCE_TYPE
                        ".orders or module.shop." RESOURCE_TYPE
                        ".orders. Terraform forgets one instance of several only by terraform state rm");
    return strcmp(replaced, address) != 0 ||
           gsi_fail(error, GSI_E_USAGE,
                    "%s is the new table's address too. Rename the old resource with a moved block first",
                    address);
}

bool gsi_export_terraform_import(const struct gsi_export *export, struct gsi_buf *out,
                                 struct gsi_error *error)
{
    char *address = gsi_terraform_address(export->table->name);
    bool written = (!export->replaced || check_replaced(export->replaced, address, error)) &&
                   gsi_export_terraform(export, out, error);
    gsi_buf_printf(out, "\nimport {\n  to = %s\n  id = \"%s\"\n}\n", address, export->table->name);
    if (export->replaced)
        gsi_buf_printf(out, "\nremoved {\n  from = %s\n\n  lifecycle {\n    destroy = false\n  }\n}\n",
                       export->replaced);
    free(address);
    return written;
}
