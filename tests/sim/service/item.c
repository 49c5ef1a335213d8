#include "service/item.h"

static int compare_names(struct gsi_span a, struct gsi_span b)
{
    int order = memcmp(a.data, b.data, GSI_MIN(a.size, b.size));
    return order ? order : (a.size > b.size) - (a.size < b.size);
}

static struct item *new_item(size_t room)
{
    return keep(sizeof(struct item) + room * sizeof(struct attribute));
}

static void add(struct item *item, struct attribute attribute)
{
    size_t at = item->count++;
    for (; at && compare_names(attribute.name, item->attributes[at - 1].name) < 0; at--)
        item->attributes[at] = item->attributes[at - 1];
    item->attributes[at] = attribute;
    item->bytes += attribute.name.size + attribute.value.size;
}

const struct item *item_parse(struct gsi_span json)
{
    size_t count = 0;
    for (struct walk walk = walk_of(json); walk.in_object && walk_next(&walk);)
        count++;
    struct item *item = new_item(count);
    for (struct walk walk = walk_of(keep_span(json)); walk.in_object && walk_next(&walk);)
        add(item, (struct attribute){walk.name, walk.value});
    return item;
}

struct gsi_span item_get(const struct item *item, const char *name)
{
    struct gsi_span wanted = gsi_span_of(name);
    for (size_t i = 0; item && i < item->count; i++)
        if (gsi_span_equal(item->attributes[i].name, wanted))
            return item->attributes[i].value;
    return (struct gsi_span){0};
}

const struct item *item_with(const struct item *item, const char *name, struct gsi_span value)
{
    struct item *copy = new_item(item->count + 1);
    for (size_t i = 0; i < item->count; i++)
        if (!gsi_span_is(item->attributes[i].name, name))
            add(copy, item->attributes[i]);
    if (value.size)
        add(copy, (struct attribute){gsi_span_of(name), value});
    return copy;
}

bool item_equal(const struct item *a, const struct item *b)
{
    if (a == b || !a || !b)
        return a == b;
    bool equal = a->count == b->count;
    for (size_t i = 0; equal && i < a->count; i++)
        equal = gsi_span_equal(a->attributes[i].name, b->attributes[i].name) &&
                gsi_span_equal(a->attributes[i].value, b->attributes[i].value);
    return equal;
}

void item_write(const struct item *item, size_t first, struct gsi_buf *out)
{
    gsi_buf_add_text(out, "{");
    for (size_t i = 0; i < item->count; i++) {
        const struct attribute *attribute = &item->attributes[(first + i) % item->count];
        gsi_buf_add_text(out, i ? ",\"" : "\"");
        gsi_buf_add_span(out, attribute->name);
        gsi_buf_add_text(out, "\":");
        gsi_buf_add_span(out, attribute->value);
    }
    gsi_buf_add_text(out, "}");
}

const char *item_text(const struct item *item)
{
    if (!item)
        return "nothing";
    struct gsi_buf text = {0};
    item_write(item, 0, &text);
    return keep_buf(&text).data;
}
