#include "table/throughput.h"

#include <inttypes.h>

#include "schema/rules.h"

enum { NO_CAP = -1 }; /* as UpdateTable spells it; the model has 0 */

/* Of the table for NULL. NULL if it has no such GSI. */
static const struct gsi_throughput *throughput_of(const struct gsi_table *table, const char *index)
{
    const struct gsi_index *found = index ? gsi_index_find(&table->indexes, index) : NULL;
    if (!index)
        return &table->throughput;
    return found && !found->local ? &found->throughput : NULL;
}

/* 0 is no limit: a cap that is not set, or the provisioned units of an on-demand table. */
static bool is_below(int64_t units, int64_t other)
{
    return units && (!other || units < other);
}

static int64_t step_toward(int64_t now, int64_t wanted, bool raise)
{
    return is_below(now, wanted) == raise ? wanted : now;
}

static void add_units(json_t *update, const struct gsi_units_spelling *spelling, struct gsi_units now,
                      struct gsi_units next)
{
    if (next.read != now.read || next.write != now.write)
        json_object_set_new(update, spelling->member,
                            json_pack("{s:I, s:I}", spelling->read,
                                      (json_int_t)(next.read ? next.read : NO_CAP), spelling->write,
                                      (json_int_t)(next.write ? next.write : NO_CAP)));
}

/* A service that reports no warm throughput has none to raise. */
static void add_warm_units(json_t *update, struct gsi_units now, struct gsi_units wanted)
{
    if (now.read && now.write)
        add_units(update, &gsi_warm_spelling, now,
                  (struct gsi_units){GSI_MAX(now.read, wanted.read), GSI_MAX(now.write, wanted.write)});
}

static void add_change(json_t *update, enum gsi_capacity_change change, bool on_demand,
                       const struct gsi_throughput *now, const struct gsi_throughput *wanted)
{
    const struct gsi_units_spelling *spelling = on_demand ? &gsi_cap_spelling : &gsi_provisioned_spelling;
    struct gsi_units from = on_demand ? now->cap : now->provisioned;
    struct gsi_units to = on_demand ? wanted->cap : wanted->provisioned;
    bool raise = change == GSI_CAPACITY_RAISE;
    switch (change) {
    case GSI_CAPACITY_MODE: /* leaving on demand takes capacity for the table and every GSI */
        if (on_demand)
            add_units(update, &gsi_provisioned_spelling, now->provisioned, wanted->provisioned);
        break;
    case GSI_CAPACITY_RAISE:
    case GSI_CAPACITY_LOWER:
        if (on_demand || (to.read && to.write))
            add_units(update, spelling, from,
                      (struct gsi_units){step_toward(from.read, to.read, raise),
                                         step_toward(from.write, to.write, raise)});
        break;
    case GSI_CAPACITY_WARM:
        add_warm_units(update, now->warm, wanted->warm);
        break;
    case GSI_CAPACITY_LOAD:
        if (on_demand)
            add_warm_units(update, now->warm, (struct gsi_units){.write = wanted->warm.write});
        else if (to.write)
            add_units(update, spelling, from, (struct gsi_units){from.read, to.write});
        break;
    }
}

json_t *gsi_throughput_request(enum gsi_capacity_change change, const struct gsi_table *table,
                               const struct gsi_table *wanted)
{
    if ((change == GSI_CAPACITY_MODE) != (table->on_demand != wanted->on_demand))
        return NULL;
    json_t *request = json_object();
    if (change == GSI_CAPACITY_MODE)
        json_object_set_new(request, "BillingMode",
                            json_string(wanted->on_demand ? "PAY_PER_REQUEST" : "PROVISIONED"));
    for (struct gsi_table_part part = {0}; gsi_table_next_part(table, &part);) {
        const struct gsi_throughput *units = throughput_of(wanted, part.index);
        json_t *update = part.index ? json_pack("{s:s}", "IndexName", part.index) : json_incref(request);
        if (units)
            add_change(update, change, table->on_demand, part.throughput, units);
        if (part.index && json_object_size(update) > 1)
            json_array_append_new(gsi_json_array_in(request, "GlobalSecondaryIndexUpdates"),
                                  json_pack("{s:O}", "Update", update));
        json_decref(update);
    }
    if (json_object_size(request))
        return request;
    json_decref(request);
    return NULL;
}

/* For a new GSI: `wanted` if it has its table's units now, else its own. */
static struct gsi_units follow(struct gsi_units own, struct gsi_units table, struct gsi_units wanted)
{
    return (struct gsi_units){own.read == table.read ? wanted.read : own.read,
                              own.write == table.write ? wanted.write : own.write};
}

/* A new GSI takes the table's writes, so it gets the table's warm writes. Its reads cannot be foreseen. */
static struct gsi_throughput new_index_throughput(const struct gsi_table *source,
                                                  const struct gsi_table *target,
                                                  const struct gsi_index *index)
{
    const struct gsi_throughput *now = &index->throughput;
    const struct gsi_throughput *replaced = throughput_of(source, index->name);
    struct gsi_throughput table = source->throughput;
    if (replaced) /* its readers stay, since the name does */
        table.provisioned.read = GSI_MAX(table.provisioned.read, replaced->provisioned.read);
    return (struct gsi_throughput){
        .provisioned = follow(now->provisioned, target->throughput.provisioned, table.provisioned),
        .cap = follow(now->cap, target->throughput.cap, table.cap),
        .warm = {replaced ? replaced->warm.read : 0, table.warm.write},
    };
}

struct gsi_table *gsi_throughput_matching(const struct gsi_table *source, const struct gsi_table *target)
{
    struct gsi_table *wanted = gsi_table_copy(target);
    wanted->on_demand = source->on_demand;
    wanted->throughput = source->throughput;
    for (size_t i = 0; i < wanted->indexes.count; i++) {
        struct gsi_index *index = &wanted->indexes.at[i];
        const struct gsi_index *old = gsi_index_find(&source->indexes, index->name);
        if (!index->local)
            index->throughput = old && gsi_index_equal(old, index)
                                    ? old->throughput
                                    : new_index_throughput(source, target, index);
    }
    return wanted;
}

struct gsi_units gsi_throughput_provisioned(const struct gsi_table *table)
{
    struct gsi_units total = {0};
    for (struct gsi_table_part part = {0}; gsi_table_next_part(table, &part);) {
        total.read += part.throughput->provisioned.read;
        total.write += part.throughput->provisioned.write;
    }
    return total;
}

static void add_shortfall(struct gsi_buf *out, const char *index, const char *kind, int64_t now,
                          int64_t wanted)
{
    if (!is_below(now, wanted))
        return;
    gsi_buf_printf(out, "%s%s%s is limited to %" PRId64 " %s units", out->size ? ", " : "",
                   index ? "index " : "the table", index ? index : "", now, kind);
    if (wanted)
        gsi_buf_printf(out, " and needs %" PRId64, wanted);
    else
        gsi_buf_add_text(out, " and needs no limit");
}

bool gsi_throughput_shortfall(const struct gsi_table *table, const struct gsi_table *wanted,
                              struct gsi_buf *out)
{
    size_t start = out->size;
    bool needs_caps = wanted->on_demand;
    for (struct gsi_table_part part = {0}; gsi_table_next_part(table, &part);) {
        const struct gsi_throughput *units = throughput_of(wanted, part.index);
        if (!units)
            continue;
        struct gsi_units now = table->on_demand ? part.throughput->cap : part.throughput->provisioned;
        struct gsi_units needed = needs_caps ? units->cap : units->provisioned;
        add_shortfall(out, part.index, "read", now.read, needed.read);
        add_shortfall(out, part.index, "write", now.write, needed.write);
    }
    return out->size > start;
}
