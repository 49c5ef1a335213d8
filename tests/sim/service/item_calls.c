#include "service/item_calls.h"

#include "core/dice.h"
#include "service/habits.h"

const struct item *read_key(struct request *request, const struct table *table, struct gsi_span json)
{
    const struct item *key = item_parse(json);
    if (key->count == (table->key.names[1] ? 2 : 1) && table_has_key(table, &table->key, key))
        return key;
    refuse(request, "ValidationException", "The provided key element does not match the schema");
    return NULL;
}

bool check_batch(struct request *request, const struct table *table, const struct item *const *keys,
                 size_t count, size_t most)
{
    if (!count || count > most)
        return refuse(request, "ValidationException", "A batch takes from 1 to %zu items", most);
    uint64_t *positions = keep(count * sizeof *positions);
    const char *sort = table->key.names[1];
    for (size_t i = 0; i < count; i++) {
        positions[i] = table_position(table, keys[i]);
        for (size_t k = 0; k < i; k++)
            if (positions[k] == positions[i] &&
                (!sort || gsi_span_equal(item_get(keys[k], sort), item_get(keys[i], sort))))
                return refuse(request, "ValidationException",
                              "Provided list of item keys contains duplicates");
    }
    return true;
}

bool leaves_unprocessed(const struct request *request)
{
    bool leaves =
        request->from.author == BY_TOOL && habits.unprocessed_left && chance(habits.unprocessed_percent);
    habits.unprocessed_left -= leaves;
    return leaves;
}

bool end_item_reply(struct request *request, const struct table *table, double units)
{
    const char *wanted = wire_text(request->body, "ReturnConsumedCapacity");
    bool batch = starts_with(request->operation, "Batch");
    if (*wanted && !same(wanted, "NONE")) {
        wire_comma(&request->reply);
        reply(request, "'ConsumedCapacity':%s{'TableName':'%s','CapacityUnits':%.1f", batch ? "[" : "",
              table->name, units);
        if (same(wanted, "INDEXES"))
            reply(request, ",'Table':{'CapacityUnits':%.1f}", units);
        reply(request, "}%s", batch ? "]" : "");
    }
    reply(request, "}");
    return true;
}
