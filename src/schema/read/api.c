/* The service's own shapes: CreateTable and UpdateTable input, DescribeTable output, and indexes or index
 * updates on their own. The migration file is CreateTable's input with a few more members. */
#include <strings.h>

#include "base/nearest.h"
#include "schema/read/derivation.h"

static const char *const table_members[] = {"TableName",
                                            "AttributeDefinitions",
                                            "KeySchema",
                                            "GlobalSecondaryIndexes",
                                            "LocalSecondaryIndexes",
                                            "GlobalSecondaryIndexUpdates",
                                            "DropIndexes",
                                            "Derive",
                                            "Remove",
                                            "Groups",
                                            "Where",
                                            "Strategy",
                                            "Target",
                                            "Offline",
                                            "Load",
                                            "DeferIndexes",
                                            "BillingMode",
                                            "ProvisionedThroughput",
                                            "OnDemandThroughput",
                                            "WarmThroughput",
                                            "StreamSpecification",
                                            "SSESpecification",
                                            "Tags",
                                            "TableClass",
                                            "DeletionProtectionEnabled",
                                            "ResourcePolicy",
                                            "VectorIndexes",
                                            "VectorIndexUpdates",
                                            "ReplicaUpdates",
                                            "MultiRegionConsistency",
                                            "GlobalTableWitnessUpdates",
                                            "GlobalTableSourceArn",
                                            "GlobalTableSettingsReplicationMode",
                                            "$schema",
                                            NULL};

static const char *const index_members[] = {
    "IndexName",          "KeySchema",      "Projection", "ProvisionedThroughput",
    "OnDemandThroughput", "WarmThroughput", NULL};

static const char *const update_members[] = {"Create", "Delete", "Update", NULL};

/* The service adds members to its replies over time, so a reply's are not all known. */
static bool is_reply(const struct gsi_node *node)
{
    static const char *const signs[] = {"TableArn", "TableStatus", "IndexArn", "IndexStatus", "ItemCount"};
    for (size_t i = 0; i < GSI_COUNT(signs); i++)
        if (gsi_node_member(node, signs[i]))
            return true;
    return false;
}

static struct gsi_units read_pair(struct gsi_reading *reading, const struct gsi_node *owner,
                                  const struct gsi_units_spelling *spelling)
{
    const struct gsi_node *pair = gsi_node_get(owner, spelling->member);
    if (gsi_node_has_kind(pair, GSI_NODE_UNKNOWN))
        return (struct gsi_units){.read = gsi_read_capacity(reading, pair)};
    const char *const members[] = {spelling->read, spelling->write, "NumberOfDecreasesToday", NULL};
    gsi_node_check(reading->document, pair, members, reading->strict);
    int64_t reads = gsi_read_capacity(reading, gsi_node_get(pair, spelling->read));
    return (struct gsi_units){reads, gsi_read_capacity(reading, gsi_node_get(pair, spelling->write))};
}

void gsi_read_api_throughput(struct gsi_reading *reading, const struct gsi_node *owner,
                             struct gsi_throughput *throughput)
{
    if (!reading->table->on_demand)
        throughput->provisioned = read_pair(reading, owner, &gsi_provisioned_spelling);
    throughput->cap = read_pair(reading, owner, &gsi_cap_spelling);
    /* A reply reports warm throughput that nobody asked for, and asking for it costs money. */
    if (!is_reply(owner) && !gsi_node_get(owner, "WarmThroughput.Status"))
        throughput->warm = read_pair(reading, owner, &gsi_warm_spelling);
}

void gsi_read_api_projection(struct gsi_reading *reading, struct gsi_index *index,
                             const struct gsi_node *owner)
{
    static const char *const members[] = {"ProjectionType", "NonKeyAttributes", NULL};
    const struct gsi_node *projection = gsi_node_get(owner, "Projection");
    gsi_node_check(reading->document, projection, members, true);
    gsi_read_projection(reading, index, gsi_node_get(projection, "ProjectionType"),
                        gsi_node_get(projection, "NonKeyAttributes"));
}

static void read_key(struct gsi_reading *reading, struct gsi_index *index, const struct gsi_node *schema)
{
    static const char *const members[] = {"AttributeName", "KeyType", NULL};
    struct gsi_document *document = reading->document;
    struct gsi_node list = gsi_node_list(document, schema);
    for (size_t i = 0; i < list.count && gsi_node_check(document, &list.children[i], members, true); i++) {
        bool hash = gsi_read_role(reading, gsi_node_need(document, &list.children[i], "KeyType"));
        gsi_read_key_part(reading, index, gsi_node_need(document, &list.children[i], "AttributeName"), NULL,
                          hash);
    }
    if (schema && !index && !reading->table->key.hash_count)
        gsi_document_fail(document, schema->place, "the table has no partition (HASH) key");
}

static void read_index(struct gsi_reading *reading, const struct gsi_node *entry, bool local)
{
    struct gsi_document *document = reading->document;
    bool strict = reading->strict;
    reading->strict = strict && !is_reply(entry);
    struct gsi_index *index = NULL;
    if (gsi_node_check(document, entry, index_members, reading->strict) &&
        !gsi_node_is(entry, "IndexStatus", "DELETING"))
        index = gsi_read_index(reading, gsi_node_need(document, entry, "IndexName"), local);
    if (index) {
        read_key(reading, index, gsi_node_need(document, entry, "KeySchema"));
        gsi_read_api_projection(reading, index, entry);
        if (!local)
            gsi_read_api_throughput(reading, entry, &index->throughput);
        gsi_read_index_end(reading, index, entry->place);
    }
    reading->strict = strict;
}

static void read_indexes(struct gsi_reading *reading, const struct gsi_node *entries, bool local)
{
    struct gsi_node list = gsi_node_list(reading->document, entries);
    for (size_t i = 0; i < list.count; i++)
        read_index(reading, &list.children[i], local);
}

static void read_definitions(struct gsi_reading *reading, const struct gsi_node *definitions)
{
    static const char *const members[] = {"AttributeName", "AttributeType", NULL};
    reading->definitions = (struct gsi_definitions){definitions, members[0], members[1]};
    struct gsi_node list = gsi_node_list(reading->document, definitions);
    for (size_t i = 0; i < list.count; i++)
        if (list.children[i].kind != GSI_NODE_UNKNOWN)
            gsi_node_check(reading->document, &list.children[i], members, reading->strict);
}

void gsi_read_api_table(struct gsi_reading *reading, const struct gsi_node *table)
{
    if (!gsi_node_check(reading->document, table, table_members, reading->strict))
        return;
    const struct gsi_node *mode = gsi_node_get(table, "BillingMode");
    gsi_read_billing(reading, mode ? mode : gsi_node_get(table, "BillingModeSummary.BillingMode"));
    gsi_read_api_throughput(reading, table, &reading->table->throughput);
    read_definitions(reading, gsi_node_get(table, "AttributeDefinitions"));
    read_key(reading, NULL, gsi_node_get(table, "KeySchema"));
    read_indexes(reading, gsi_node_get(table, "GlobalSecondaryIndexes"), false);
    read_indexes(reading, gsi_node_get(table, "LocalSecondaryIndexes"), true);
}

static void read_drop(struct gsi_reading *reading, const struct gsi_node *name)
{
    struct gsi_error fault = {0};
    if (!gsi_node_expect(reading->document, name, GSI_NODE_TEXT))
        return;
    if (gsi_document_spend(reading->document, name->place, json_array_size(reading->wanted->drops)))
        gsi_wanted_add_drop(reading->wanted, name->text, &fault);
    gsi_reading_fail_at(reading, name->place, &fault);
}

static void read_update(struct gsi_reading *reading, const struct gsi_node *update)
{
    struct gsi_document *document = reading->document;
    if (!gsi_node_check(document, update, update_members, true))
        return;
    read_indexes(reading, gsi_node_get(update, "Create"), false);
    read_drop(reading, gsi_node_need(document, gsi_node_get(update, "Delete"), "IndexName"));
    const struct gsi_node *change = gsi_node_get(update, "Update");
    if (change)
        gsi_reading_note(reading, change->place,
                         "Update is left out: add-gsi does not change an existing index's capacity");
}

/* In UpdateTable's input these members ask for changes, which add-gsi does not make. */
static void note_other_changes(struct gsi_reading *reading, const struct gsi_node *top)
{
    static const char *const changes[] = {
        "BillingMode",         "ProvisionedThroughput", "OnDemandThroughput", "WarmThroughput",
        "StreamSpecification", "SSESpecification",      "TableClass",         "DeletionProtectionEnabled",
        "ReplicaUpdates",      "VectorIndexUpdates"};
    for (size_t i = 0; i < GSI_COUNT(changes); i++) {
        const struct gsi_node *change = gsi_node_get(top, changes[i]);
        if (change)
            gsi_reading_note(reading, change->place,
                             "%s is not applied: add-gsi changes only keys and indexes", changes[i]);
    }
}

static void read_load(struct gsi_reading *reading, const struct gsi_node *top)
{
    struct gsi_wanted *wanted = reading->wanted;
    const struct gsi_node *node = gsi_node_get(top, "Load");
    struct gsi_load_route load = {.defers_indexes =
                                      gsi_read_boolean(reading, gsi_node_get(top, "DeferIndexes"))};
    struct gsi_error fault = {0};
    wanted->load.defers_indexes = load.defers_indexes;
    if (!gsi_node_expect(reading->document, node, GSI_NODE_TEXT))
        return;
    if (!gsi_load_route_parse(&load, node->text, &fault))
        gsi_error_wrap(&fault, "Load");
    else if (!wanted->load_given)
        GSI_SWAP(wanted->load, load);
    gsi_load_route_free(&load);
    gsi_reading_fail_at(reading, node->place, &fault);
}

static void read_route(struct gsi_reading *reading, const struct gsi_node *top)
{
    struct gsi_wanted *wanted = reading->wanted;
    const struct gsi_node *strategy = gsi_node_get(top, "Strategy");
    enum gsi_strategy route = GSI_STRATEGY_AUTO;
    if (gsi_node_text(reading->document, strategy) && !gsi_strategy_parse(strategy->text, &route))
        gsi_document_fail(reading->document, strategy->place,
                          "Strategy is \"%.300s\"; it must be auto, in-place or rebuild", strategy->text);
    if (wanted->strategy == GSI_STRATEGY_AUTO)
        wanted->strategy = route;
    wanted->offline = gsi_read_boolean(reading, gsi_node_get(top, "Offline"));
    read_load(reading, top);

    const struct gsi_node *target = gsi_node_get(top, "Target");
    if (!gsi_node_expect(reading->document, target, GSI_NODE_TEXT))
        return;
    struct gsi_error fault = {0};
    if (gsi_name_check("the target", target->text, &fault) && !wanted->target)
        wanted->target = gsi_strdup(target->text);
    gsi_reading_fail_at(reading, target->place, &fault);
}

static void read_table(struct gsi_reading *reading, const struct gsi_candidate *candidate)
{
    const struct gsi_node *top = &candidate->body;
    reading->strict = !is_reply(top) && !top->name;
    gsi_read_api_table(reading, top);

    struct gsi_node updates =
        gsi_node_list(reading->document, gsi_node_get(top, "GlobalSecondaryIndexUpdates"));
    for (size_t i = 0; i < updates.count; i++)
        read_update(reading, &updates.children[i]);
    if (!gsi_node_get(top, "KeySchema"))
        note_other_changes(reading, top);

    struct gsi_node drops = gsi_node_list(reading->document, gsi_node_get(top, "DropIndexes"));
    for (size_t i = 0; i < drops.count; i++)
        read_drop(reading, &drops.children[i]);
    gsi_read_derivation(reading, top);
    read_route(reading, top);
}

/* Whether some member of the map is, or resembles, one of `known`. Two of those are in files of any kind. */
static bool resembles(const struct gsi_node *map, const char *const *known)
{
    for (size_t i = 0; map->kind == GSI_NODE_MAP && i < map->count && i < GSI_COUNT(table_members); i++) {
        struct gsi_nearest nearest = {.typed = map->children[i].name};
        for (const char *const *name = known; *name; name++)
            gsi_nearest_offer(&nearest, *name);
        if (nearest.name && strcmp(nearest.typed, "$schema") != 0 && strcmp(nearest.name, "Tags") != 0)
            return true;
    }
    return false;
}

static void read_entries(struct gsi_reading *reading, const struct gsi_candidate *candidate)
{
    reading->strict = true;
    struct gsi_node list = gsi_node_list(reading->document, &candidate->body);
    for (size_t i = 0; i < list.count && gsi_document_ok(reading->document); i++) {
        if (resembles(&list.children[i], update_members))
            read_update(reading, &list.children[i]);
        else
            read_index(reading, &list.children[i], false);
    }
}

bool gsi_offer_api(struct gsi_reading *reading, const struct gsi_node *top)
{
    const struct gsi_node *reply =
        gsi_node_get(top, gsi_node_get(top, "Table") ? "Table" : "TableDescription");
    if (gsi_node_has_kind(reply, GSI_NODE_MAP))
        top = reply;
    struct gsi_candidate candidate = {.body = *top, .read = read_entries};
    if (!gsi_node_get(top, "IndexName") && resembles(top, table_members)) {
        const struct gsi_node *name = gsi_node_get(top, "TableName");
        candidate.name = name ? *name : candidate.name;
        candidate.read = read_table;
    } else if (!resembles(top, index_members) && !resembles(top, update_members) &&
               top->kind != GSI_NODE_LIST) {
        return false;
    }
    if (top->count)
        gsi_reading_offer(reading, candidate);
    return true;
}
