#include "shapes.h"

static unsigned below(unsigned limit)
{
    static uint64_t draws;
    return (unsigned)(scatter(++draws * UINT64_C(0x9E3779B97F4A7C15)) % limit);
}

static void add_words(struct gsi_buf *out, size_t size)
{
    static const char letters[] = "eeettaaooiinnsshrdlucmfwyp     ";
    for (size_t i = 0; i < size; i++)
        gsi_buf_add(out, &letters[below(sizeof letters - 1)], 1);
}

static void add_text_member(struct gsi_buf *out, const char *lead, const char *name, size_t size)
{
    gsi_buf_printf(out, "%s\"%s\":{\"S\":\"", lead, name);
    add_words(out, size);
    gsi_buf_add_text(out, "\"}");
}

static void add_nothing(struct gsi_buf *out)
{
    (void)out;
}

static void add_order(struct gsi_buf *out)
{
    add_text_member(out, ",\"shipping\":{\"M\":{", "street", 16 + below(24));
    gsi_buf_printf(out, ",\"town\":{\"S\":\"Malmö\"},\"postcode\":{\"N\":\"%u\"}}}", below(100000));
    for (unsigned i = 0, count = 3 + below(5); i < count; i++) {
        add_text_member(out, i ? ",{\"M\":{" : ",\"basket\":{\"L\":[{\"M\":{", "article", 8 + below(8));
        gsi_buf_printf(out, ",\"count\":{\"N\":\"%u\"}", 1 + below(30));
        gsi_buf_printf(out, ",\"price\":{\"N\":\"%u.99\"}", below(300));
        gsi_buf_printf(out, ",\"wrap\":{\"BOOL\":%s}}}", below(4) ? "false" : "true");
    }
    gsi_buf_printf(out, "]},\"labels\":{\"SS\":[\"web\",\"eu\",\"wave-%u\"]}", below(100));
    gsi_buf_add_text(out, ",\"remarks\":{\"S\":\"");
    add_words(out, 380 + below(160));
    gsi_buf_add_text(out, "\\nRing \\\"twice\\\"\"}");
}

static void add_document(struct gsi_buf *out)
{
    add_text_member(out, ",", "document", below(8) ? 20000 + below(60000) : 400000);
}

static void add_columns(struct gsi_buf *out)
{
    for (unsigned i = 0; i < 300; i++) {
        gsi_buf_printf(out, ",\"column_%u\":", i);
        if (below(3))
            gsi_buf_printf(out, "{\"%s\":\"%u\"}", i % 2 ? "S" : "N", below(100000));
        else
            gsi_buf_printf(out, "{\"%s\":true}", i % 2 ? "BOOL" : "NULL");
    }
}

static void add_nest(struct gsi_buf *out)
{
    unsigned pairs = 10 + below(6);
    gsi_buf_add_text(out, ",\"tree\":");
    for (unsigned i = 0; i < pairs; i++)
        gsi_buf_printf(out, "{\"M\":{\"id\":{\"N\":\"%u\"},\"children\":{\"L\":[", below(1000));
    for (unsigned i = 0; i < pairs; i++)
        gsi_buf_add_text(out, "]}}}");
}

static void add_sets(struct gsi_buf *out)
{
    for (unsigned i = 0; i < 200; i++)
        gsi_buf_printf(out, "%s\"user-%u-%u\"", i ? "," : ",\"followers\":{\"SS\":[", below(100000), i);
    for (unsigned i = 0; i < 200; i++)
        gsi_buf_printf(out, "%s\"%u\"", i ? "," : "]},\"seen\":{\"NS\":[", i * 5000 + below(5000));
    for (unsigned i = 0; i < 50; i++)
        gsi_buf_printf(out, "%s\"%04uc2Fs+/8=\"", i ? "," : "]},\"hashes\":{\"BS\":[", i);
    gsi_buf_add_text(out, "]}");
}

static void add_embedded_json(struct gsi_buf *out)
{
    gsi_buf_add_text(out, ",\"payload\":{\"S\":\"{");
    for (unsigned i = 0; i < 80; i++) {
        gsi_buf_printf(out, "\\n\\t\\\"field%u\\\": \\\"", i);
        add_words(out, below(12));
        gsi_buf_add_text(out, "\\\",");
    }
    gsi_buf_add_text(out, "}\"}");
}

static void add_escaped_unicode(struct gsi_buf *out)
{
    gsi_buf_add_text(out, ",\"message\":{\"S\":\"");
    for (unsigned word = 0; word < 60; word++) {
        unsigned alphabet = word < 30 ? 0x0430 : 0x3042;
        for (unsigned letters = 2 + below(8); letters; letters--)
            gsi_buf_printf(out, "\\u%04x", alphabet + below(32));
        gsi_buf_add_text(out, below(10) ? " " : "\\ud83d\\ude80");
    }
    gsi_buf_add_text(out, "\"}");
}

static void add_readings(struct gsi_buf *out)
{
    for (unsigned i = 0; i < 200; i++) {
        gsi_buf_printf(out, "%s{\"N\":\"%s", i ? "," : ",\"readings\":{\"L\":[", below(2) ? "-" : "");
        gsi_buf_printf(out, "%u.", below(3) ? below(1000) : 0);
        for (unsigned groups = below(4); groups; groups--)
            gsi_buf_printf(out, "%05u", below(100000));
        gsi_buf_printf(out, "%u\"}", 1 + below(9));
    }
    gsi_buf_add_text(out, "]}");
}

static const struct shape {
    const char *name;
    void (*add_members)(struct gsi_buf *out);
    struct data_set set;
} shapes[] = {
    {"small", add_nothing, {2, 0, 4093}},
    {"typical", add_order, {2, 0, 1021}},
    {"large", add_document, {2, 0, 61}},
    {"wide", add_columns, {2, 0, 251}},
    {"deep", add_nest, {2, 0, 1021}},
    {"sets", add_sets, {2, 0, 251}},
    {"long-keys", add_nothing, {2, 1900, 4093}},
    {"escapes", add_embedded_json, {2, 0, 1021}},
    {"unicode", add_escaped_unicode, {2, 0, 1021}},
    {"numbers", add_readings, {2, 0, 251}},
    {"one-key", add_order, {UINT32_MAX, 0, 1021}},
};

const char *shape_name(size_t index)
{
    return index < GSI_COUNT(shapes) ? shapes[index].name : NULL;
}

bool data_set_init(struct data_set *set, const char *name)
{
    const struct shape *shape = shapes;
    while (strcmp(shape->name, name) != 0) {
        if (++shape == shapes + GSI_COUNT(shapes))
            return false;
    }
    *set = shape->set;
    set->bodies = gsi_alloc(set->body_count, sizeof *set->bodies);
    for (struct gsi_buf *body = set->bodies; body < set->bodies + set->body_count; body++) {
        gsi_buf_printf(body, ",\"customer\":{\"S\":\"u%u\"}", below(100000));
        gsi_buf_printf(body, ",\"placed\":{\"N\":\"%u\"}", 1700000000 + below(90000000));
        gsi_buf_printf(body, ",\"state\":{\"S\":\"%s\"}", below(3) ? "DELIVERED" : "NEW");
        shape->add_members(body);
        gsi_buf_add_text(body, "}");
    }
    return true;
}

void data_set_free(struct data_set *set)
{
    for (size_t i = 0; i < set->body_count; i++)
        gsi_buf_free(&set->bodies[i]);
    free(set->bodies);
}

/* printf would be most of what the server does for a small item. */
static void add_decimal(struct gsi_buf *out, uint64_t number)
{
    char digits[20];
    size_t first = sizeof digits;
    do {
        digits[--first] = (char)('0' + number % 10);
        number /= 10;
    } while (number);
    gsi_buf_add(out, digits + first, sizeof digits - first);
}

void data_set_add_key(const struct data_set *set, uint64_t number, struct gsi_buf *out)
{
    gsi_buf_add_text(out, "{\"pk\":{\"S\":\"cart#");
    memset(gsi_buf_reserve(out, set->key_padding), '0', set->key_padding);
    out->size += set->key_padding;
    add_decimal(out, number / set->items_per_partition_key);
    gsi_buf_add_text(out, "\"},\"sk\":{\"N\":\"");
    add_decimal(out, number);
    gsi_buf_add_text(out, "\"}");
}

void data_set_add_item(const struct data_set *set, uint64_t number, struct gsi_buf *out)
{
    data_set_add_key(set, number, out);
    gsi_buf_add_span(out, data_set_body(set, number));
}
