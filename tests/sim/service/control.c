/* CreateTable, UpdateTable and DeleteTable, and the time that each takes. */
#include "core/dice.h"
#include "core/trace.h"
#include "service/habits.h"
#include "service/observer.h"
#include "service/operations.h"
#include "service/policy.h"
#include "service/stream.h"

static const struct capacity NEW_ON_DEMAND_WARMTH = {12000, 4000};

static micros change_time(void)
{
    return roll(habits.table_change / 4, habits.table_change);
}

static bool answer(struct request *request, struct table *table)
{
    reply(request, "{'TableDescription':%s}", redescribe(table));
    return true;
}

static struct key_schema read_key_schema(struct gsi_span owner)
{
    struct key_schema key = {{"", NULL}};
    for (struct walk part = walk_of(wire_at(owner, "KeySchema")); walk_next(&part);)
        key.names[same(wire_text(part.value, "KeyType"), "RANGE")] = wire_text(part.value, "AttributeName");
    return key;
}

static struct capacity read_capacity(struct gsi_span owner)
{
    return (struct capacity){wire_integer(owner, "ProvisionedThroughput.ReadCapacityUnits"),
                             wire_integer(owner, "ProvisionedThroughput.WriteCapacityUnits")};
}

/* Warm throughput never falls. */
static void warm_up(struct table *table, struct gsi_span body)
{
    struct capacity least = table->capacity.read ? table->capacity : NEW_ON_DEMAND_WARMTH;
    int64_t read = wire_integer(body, "WarmThroughput.ReadUnitsPerSecond");
    int64_t write = wire_integer(body, "WarmThroughput.WriteUnitsPerSecond");
    table->warm.read = GSI_MAX(table->warm.read, GSI_MAX(least.read, read));
    table->warm.write = GSI_MAX(table->warm.write, GSI_MAX(least.write, write));
}

/* A type that conflicts with the one already defined is ignored. */
static void add_definitions(struct table *table, struct gsi_span body)
{
    for (struct walk walk = walk_of(wire_at(body, "AttributeDefinitions")); walk_next(&walk);) {
        struct definition definition = {wire_text(walk.value, "AttributeName"),
                                        wire_text(walk.value, "AttributeType")};
        if (!table_type_of(table, definition.name) && table->definition_count < MOST_DEFINITIONS)
            table->definitions[table->definition_count++] = definition;
    }
}

static bool check_key_and_capacity(struct request *request, const struct table *table, struct key_schema key,
                                   struct capacity capacity)
{
    if (!table_type_of(table, key.names[0]) || (key.names[1] && !table_type_of(table, key.names[1])))
        return refuse(request, "ValidationException",
                      "Some key attributes are not defined in AttributeDefinitions");
    return !capacity.read == !table->capacity.read ||
           refuse(request, "ValidationException", "ProvisionedThroughput does not suit the BillingMode");
}

static bool add_index(struct request *request, struct table *table, struct gsi_span entry, bool local,
                      const char *status)
{
    struct table_index index = {wire_text(entry, "IndexName"),
                                read_key_schema(entry),
                                keep_span(wire_at(entry, "Projection")),
                                local,
                                status,
                                false,
                                local ? table->capacity : read_capacity(entry)};
    if (table_find_index(table, index.name))
        return refuse(request, "ValidationException", "Attempting to create an index which already exists");
    if (table->index_count == MOST_INDEXES)
        return refuse_unmodelled(request, "so many indexes");
    if (!check_key_and_capacity(request, table, index.key, index.capacity))
        return false;
    table->indexes[table->index_count++] = index;
    return true;
}

void table_become_active(void *subject, int64_t tag)
{
    (void)tag;
    struct table *table = subject;
    if (table_is(table, "CREATING"))
        table->found_from = now() + roll(0, habits.new_table_blind);
    table->status = "ACTIVE";
    table->leaves_on_demand = false;
    redescribe(table);
    TRACE(DETAIL, "service", "%s is ACTIVE", table->name);
}

static void keep_busy(struct table *table, const char *status)
{
    table->status = status;
    schedule(change_time(), table_become_active, table, 0);
}

static bool define_table(struct request *request, struct table *table)
{
    struct gsi_span body = request->body;
    table->key = read_key_schema(body);
    table->capacity = read_capacity(body);
    table->protected = wire_flag(body, "DeletionProtectionEnabled");
    add_definitions(table, body);
    warm_up(table, body);
    struct capacity billed = {!same(wire_text(body, "BillingMode"), "PAY_PER_REQUEST")};
    if (!check_key_and_capacity(request, table, table->key, billed))
        return false;
    for (int local = 0; local < 2; local++)
        for (struct walk entry =
                 walk_of(wire_at(body, local ? "LocalSecondaryIndexes" : "GlobalSecondaryIndexes"));
             walk_next(&entry);)
            if (!add_index(request, table, entry.value, local, "ACTIVE"))
                return false;
    return !wire_at(body, "ResourcePolicy").size || policy_set_at_creation(request, table);
}

struct table *table_begin(struct request *request)
{
    const char *name = wire_text(request->body, "TableName");
    if (table_find(name)) {
        refuse(request, "ResourceInUseException", "Table already exists: %s", name);
        return NULL;
    }
    struct table *table = table_new(name, request->from); /* without a status, it does not exist yet */
    if (!define_table(request, table))
        return NULL;
    table->status = "CREATING";
    return table;
}

bool create_table(struct request *request)
{
    struct gsi_span body = request->body;
    struct table *table = table_begin(request);
    if (!table)
        return false;
    keep_busy(table, "CREATING");
    tag_resource(request, table);
    if (wire_flag(body, "StreamSpecification.StreamEnabled"))
        stream_turn_on(table, wire_text(body, "StreamSpecification.StreamViewType"), request);
    observe_table_change(request, table);
    return answer(request, table);
}

bool list_tables(struct request *request)
{
    reply(request, "{'TableNames':[");
    for (const struct table *table = newest_table(); table; table = table->older) {
        if (table->status) {
            wire_comma(&request->reply);
            reply(request, "'%s'", table->name);
        }
    }
    reply(request, "]}");
    return true;
}

static bool is_changing_an_index(const struct table *table)
{
    for (size_t i = 0; i < table->index_count; i++)
        if (table->indexes[i].status && !same(table->indexes[i].status, "ACTIVE"))
            return true;
    return false;
}

/* Takes the index whose place is `tag` one stage further. */
static void advance_index(void *subject, int64_t tag)
{
    struct table *table = subject;
    struct table_index *index = &table->indexes[tag];
    if (!index->status || !table->status)
        return;
    if (same(index->status, "DELETING"))
        index->status = NULL;
    else if (index->backfilling)
        index->status = "ACTIVE";
    else
        schedule(4 * change_time(), advance_index, table, tag);
    index->backfilling = !index->backfilling;
    redescribe(table);
}

static bool update_index(struct request *request, struct table *table, struct gsi_span update)
{
    struct walk action = walk_of(update);
    walk_next(&action);
    const char *name = wire_text(action.value, "IndexName");
    struct table_index *index = table_find_index(table, name);
    if (gsi_span_is(action.name, "Create")) {
        if (!index && is_changing_an_index(table))
            return refuse(request, "LimitExceededException",
                          "Only 1 online index can be created or deleted simultaneously per table");
        add_definitions(table, request->body);
        if (!add_index(request, table, action.value, false, "CREATING"))
            return false;
        schedule(habits.table_change, advance_index, table, (int64_t)table->index_count - 1);
    } else if (!index) {
        return refuse(request, "ResourceNotFoundException",
                      "Requested resource not found: Index %s for table %s", name, table->name);
    } else if (gsi_span_is(action.name, "Delete")) {
        if (same(index->status, "CREATING") && !index->backfilling)
            return refuse(request, "ResourceInUseException",
                          "Index creation is in resource allocation phase");
        index->status = "DELETING";
        schedule(change_time(), advance_index, table, index - table->indexes);
    } else if (read_capacity(action.value).read) {
        index->capacity = read_capacity(action.value);
    }
    return true;
}

static bool update_stream(struct request *request, struct table *table, struct gsi_span wanted)
{
    bool on = wire_flag(wanted, "StreamEnabled");
    if (on == stream_is_on(table->stream))
        return refuse(request, "ValidationException", "Table %s an enabled stream: TableName: %s",
                      on ? "already has" : "does not have", table->name);
    if (on) {
        stream_turn_on(table, wire_text(wanted, "StreamViewType"), request);
    } else {
        observe_stream_off(request, table->stream);
        stream_turn_off(table->stream);
    }
    return true;
}

/* After four in a day, another is allowed once `spacing` has passed since the last. */
static bool draw_on(struct ration *ration, micros spacing)
{
    size_t most = GSI_COUNT(ration->last);
    if (now() - ration->last[most - 1] < DAY && now() - ration->last[0] < spacing)
        return false;
    memmove(ration->last + 1, ration->last, (most - 1) * sizeof *ration->last);
    ration->last[0] = now();
    return true;
}

static bool check_rations(struct request *request, struct table *table, struct capacity wanted,
                          const char *mode)
{
    if (same(mode, "PAY_PER_REQUEST") && table->capacity.read)
        return draw_on(&table->switches_to_on_demand, DAY) ||
               refuse(
                   request, "LimitExceededException",
                   "Subscriber limit exceeded: Update to PayPerRequest mode are limited to 4 in 1 day(s).");
    bool lowers = wanted.read && (wanted.read < table->capacity.read || wanted.write < table->capacity.write);
    return !lowers || draw_on(&table->decreases, HOUR) ||
           refuse(
               request, "LimitExceededException",
               "Subscriber limit exceeded: Provisioned throughput decreases are limited within a given UTC "
               "day. Next decrease can be made at a later time.");
}

static bool update_capacity(struct request *request, struct table *table, struct gsi_span updates)
{
    struct capacity wanted = read_capacity(request->body);
    const char *mode = wire_text(request->body, "BillingMode");
    if (!*mode && wanted.read && !table->capacity.read)
        return refuse(request, "ValidationException", "ProvisionedThroughput does not suit the BillingMode");
    if (wanted.read && wanted.read == table->capacity.read && wanted.write == table->capacity.write &&
        !updates.size)
        return refuse(request, "ValidationException",
                      "The provisioned throughput for the table will not change.");
    if (!check_rations(request, table, wanted, mode))
        return false;
    table->leaves_on_demand = wanted.read && !table->capacity.read;
    if (wanted.read || *mode)
        table->capacity = wanted;
    for (size_t i = 0; i < table->index_count && !table->capacity.read; i++)
        table->indexes[i].capacity = wanted;
    warm_up(table, request->body);
    return true;
}

bool update_table(struct request *request, struct table *table)
{
    struct gsi_span stream = wire_at(request->body, "StreamSpecification");
    struct gsi_span updates = wire_at(request->body, "GlobalSecondaryIndexUpdates");
    if (table->leaves_on_demand && same(wire_text(request->body, "BillingMode"), "PAY_PER_REQUEST"))
        return answer(request, table); /* and drops it */
    if (!table_is(table, "ACTIVE"))
        return refuse(request, "ResourceInUseException",
                      "Attempt to change a resource which is still in use: Table is %s", table->status);
    if (wire_at(request->body, "DeletionProtectionEnabled").size) {
        table->protected = wire_flag(request->body, "DeletionProtectionEnabled");
        return answer(request, table);
    }
    if (stream.size ? !update_stream(request, table, stream) : !update_capacity(request, table, updates))
        return false;
    for (struct walk update = walk_of(updates); walk_next(&update);)
        if (!update_index(request, table, update.value))
            return false;
    keep_busy(table, "UPDATING");
    return answer(request, table);
}

static void vanish(void *subject, int64_t tag)
{
    (void)tag;
    struct table *table = subject;
    table->status = NULL;
    redescribe(table);
    TRACE(STORY, "service", "%s is gone", table->name);
}

bool delete_table(struct request *request, struct table *table)
{
    if (table->protected)
        return refuse(request, "ValidationException",
                      "Resource cannot be deleted as it is currently protected against deletion.");
    if (!table_is(table, "ACTIVE") || is_changing_an_index(table))
        return refuse(request, "ResourceInUseException",
                      "Attempt to change a resource which is still in use: Table is %s", table->status);
    observe_table_deletion(request, table);
    table->status = "DELETING";
    table->found_from = NEVER;
    if (stream_is_on(table->stream))
        stream_turn_off(table->stream);
    schedule(change_time(), vanish, table, 0);
    return answer(request, table);
}
