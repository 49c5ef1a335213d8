#include "item/update.h"

void gsi_update_begin(struct gsi_buf *out, const struct gsi_key *key, const struct gsi_item *item)
{
    gsi_buf_add_text(out, "[");
    gsi_key_json(key, item, out);
    gsi_buf_add_text(out, ",{");
}

static void add_value(struct gsi_buf *out, struct gsi_span value)
{
    gsi_buf_add_span(out, value.size ? value : gsi_span_of("null"));
}

void gsi_update_add(struct gsi_buf *out, const struct gsi_update_attribute *attribute)
{
    gsi_buf_add_text(out, "\"");
    gsi_buf_add_span(out, attribute->name);
    gsi_buf_add_text(out, "\":[");
    add_value(out, attribute->as_read);
    if (attribute->changes) {
        gsi_buf_add_text(out, ",");
        add_value(out, attribute->new_value);
    } else if (attribute->parts.size) {
        gsi_buf_add_text(out, ",");
        gsi_buf_add_span(out, attribute->parts);
    }
    gsi_buf_add_text(out, "],");
}

void gsi_update_end(struct gsi_buf *out)
{
    out->size--;
    gsi_buf_add_text(out, "}]");
}

static struct gsi_span read_value(struct gsi_reader *reader)
{
    return gsi_reader_null(reader) ? (struct gsi_span){0} : gsi_reader_skip(reader);
}

void gsi_update_read(struct gsi_span text, struct gsi_update *update)
{
    struct gsi_reader reader = gsi_reader_of(text);
    gsi_reader_array(&reader);
    gsi_reader_element(&reader);
    update->key = gsi_reader_skip(&reader);
    update->count = 0;
    gsi_reader_element(&reader);
    struct gsi_span name;
    for (gsi_reader_object(&reader); gsi_reader_member(&reader, &name);) {
        struct gsi_update_attribute *attribute = &update->attributes[update->count++];
        gsi_reader_array(&reader);
        gsi_reader_element(&reader);
        *attribute = (struct gsi_update_attribute){name, read_value(&reader)};
        while (gsi_reader_element(&reader)) {
            attribute->changes = *reader.at != '[';
            *(attribute->changes ? &attribute->new_value : &attribute->parts) = read_value(&reader);
        }
    }
}

/* In UpdateItem, #k is an attribute of the key, #aN attribute N, :aN its value as read, and :dN its new one.
 */

static void add_actions(const struct gsi_update *update, struct gsi_buf *out)
{
    gsi_buf_add_text(out, ",\"UpdateExpression\":\"");
    size_t set = 0;
    for (size_t i = 0; i < update->count; i++) {
        if (update->attributes[i].new_value.size)
            gsi_buf_printf(out, "%s #a%zu = :d%zu", set++ ? "," : "SET", i, i);
    }
    const char *lead = set ? " REMOVE" : "REMOVE";
    for (size_t i = 0; i < update->count; i++) {
        if (update->attributes[i].changes && !update->attributes[i].new_value.size) {
            gsi_buf_printf(out, "%s #a%zu", lead, i);
            lead = ",";
        }
    }
    gsi_buf_add_text(out, "\"");
}

static void add_conditions(const struct gsi_update *update, struct gsi_buf *out)
{
    gsi_buf_add_text(out, ",\"ConditionExpression\":\"attribute_exists(#k)");
    for (size_t i = 0; i < update->count; i++) {
        if (update->attributes[i].as_read.size)
            gsi_buf_printf(out, " AND #a%zu = :a%zu", i, i);
        else
            gsi_buf_printf(out, " AND attribute_not_exists(#a%zu)", i);
    }
    gsi_buf_add_text(out, "\"");
}

static void add_names(const struct gsi_update *update, struct gsi_buf *out)
{
    struct gsi_reader key = gsi_reader_of(update->key);
    struct gsi_span key_name = {0};
    gsi_reader_object(&key);
    gsi_reader_member(&key, &key_name);
    gsi_buf_add_text(out, ",\"ExpressionAttributeNames\":{\"#k\":\"");
    gsi_buf_add_span(out, key_name);
    for (size_t i = 0; i < update->count; i++) {
        gsi_buf_printf(out, "\",\"#a%zu\":\"", i);
        gsi_buf_add_span(out, update->attributes[i].name);
    }
    gsi_buf_add_text(out, "\"}");
}

static void add_placeholder(char kind, size_t number, struct gsi_span value, struct gsi_buf *out)
{
    if (value.size) {
        gsi_buf_printf(out, "\":%c%zu\":", kind, number);
        gsi_buf_add_span(out, value);
        gsi_buf_add_text(out, ",");
    }
}

/* Never empty, which the service refuses: a change either sets a value or removes one that was read. */
static void add_values(const struct gsi_update *update, struct gsi_buf *out)
{
    gsi_buf_add_text(out, ",\"ExpressionAttributeValues\":{");
    for (size_t i = 0; i < update->count; i++) {
        add_placeholder('a', i, update->attributes[i].as_read, out);
        add_placeholder('d', i, update->attributes[i].new_value, out);
    }
    out->data[out->size - 1] = '}';
}

void gsi_update_add_members(const struct gsi_update *update, struct gsi_buf *out)
{
    gsi_buf_add_text(out, "\"Key\":");
    gsi_buf_add_span(out, update->key);
    add_actions(update, out);
    add_conditions(update, out);
    add_names(update, out);
    add_values(update, out);
}
