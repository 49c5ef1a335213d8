#include "item/item.h"

#include <math.h>

#include "item/number.h"
#include "item/text.h"

/* The service ignores an expiry that is older than five years. */
static const double TTL_HORIZON_S = 5 * 365.25 * 24 * 3600;

static const char type_names[][sizeof "BOOL"] = {
    [GSI_TYPE_NONE] = "",     [GSI_TYPE_S] = "S",       [GSI_TYPE_N] = "N",   [GSI_TYPE_B] = "B",
    [GSI_TYPE_BOOL] = "BOOL", [GSI_TYPE_NULL] = "NULL", [GSI_TYPE_M] = "M",   [GSI_TYPE_L] = "L",
    [GSI_TYPE_SS] = "SS",     [GSI_TYPE_NS] = "NS",     [GSI_TYPE_BS] = "BS",
};

const char *gsi_type_name(enum gsi_type type)
{
    return type_names[type];
}

enum gsi_type gsi_type_named(struct gsi_span name)
{
    for (size_t type = 0; type < GSI_COUNT(type_names); type++) {
        if (name.size && name.data[0] == type_names[type][0] && gsi_span_is(name, type_names[type]))
            return (enum gsi_type)type;
    }
    return GSI_TYPE_NONE;
}

void gsi_item_names(const struct gsi_item *item, void (*visit)(void *user, struct gsi_span name), void *user)
{
    struct gsi_buf scratch = {0};
    struct gsi_reader reader = gsi_reader_of(item->json);
    struct gsi_span name;
    for (gsi_reader_object(&reader); gsi_reader_member(&reader, &name); gsi_reader_skip(&reader))
        visit(user, gsi_unescaped(name, &scratch));
    gsi_buf_free(&scratch);
}

double gsi_item_expiry_s(const struct gsi_item *item, size_t ttl_slot, double now_s)
{
    if (ttl_slot == SIZE_MAX || item->values[ttl_slot].type != GSI_TYPE_N)
        return INFINITY;
    struct gsi_buf scratch = {0};
    struct gsi_number number;
    gsi_number_parse(gsi_unescaped(item->values[ttl_slot].text, &scratch), &number);
    double expiry_s = gsi_number_approximate(&number);
    gsi_buf_free(&scratch);
    return expiry_s >= now_s - TTL_HORIZON_S ? expiry_s : INFINITY;
}
