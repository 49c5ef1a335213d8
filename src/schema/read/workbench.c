/* Data models that NoSQL Workbench exports. */
#include "schema/read/reading.h"

static void read_key(struct gsi_reading *reading, struct gsi_index *index, const struct gsi_node *owner)
{
    static const char *const roles[] = {"PartitionKey", "SortKey", NULL};
    struct gsi_document *document = reading->document;
    const struct gsi_node *key = gsi_node_need(document, owner, "KeyAttributes");
    gsi_node_check(document, key, roles, true);
    gsi_node_need(document, key, roles[0]);
    for (size_t role = 0; roles[role]; role++) {
        struct gsi_node parts = gsi_node_list(document, gsi_node_get(key, roles[role]));
        for (size_t i = 0; i < parts.count; i++)
            gsi_read_key_part(reading, index, gsi_node_need(document, &parts.children[i], "AttributeName"),
                              gsi_node_get(&parts.children[i], "AttributeType"), role == 0);
    }
}

static void read_table(struct gsi_reading *reading, const struct gsi_candidate *candidate)
{
    static const char *const members[] = {"TableName", "GlobalSecondaryIndexes", "BillingMode", NULL};
    struct gsi_document *document = reading->document;
    const struct gsi_node *table = &candidate->body;
    gsi_node_check(document, table, members, false);
    gsi_read_billing(reading, gsi_node_get(table, "BillingMode"));
    gsi_read_api_throughput(reading, gsi_node_get(table, "ProvisionedCapacitySettings"),
                            &reading->table->throughput);
    read_key(reading, NULL, table);

    struct gsi_node entries = gsi_node_list(document, gsi_node_get(table, "GlobalSecondaryIndexes"));
    for (size_t i = 0; i < entries.count; i++) {
        const struct gsi_node *entry = &entries.children[i];
        struct gsi_index *index = gsi_read_index(reading, gsi_node_need(document, entry, "IndexName"), false);
        if (!index)
            return;
        read_key(reading, index, entry);
        gsi_read_api_projection(reading, index, entry);
        gsi_read_index_end(reading, index, entry->place);
    }
}

bool gsi_offer_workbench(struct gsi_reading *reading, const struct gsi_node *top)
{
    const struct gsi_node *model = gsi_node_get(top, "DataModel");
    struct gsi_node tables = gsi_node_list(reading->document, model);
    for (size_t i = 0; i < tables.count; i++) {
        const struct gsi_node *name = gsi_node_need(reading->document, &tables.children[i], "TableName");
        if (name)
            gsi_reading_offer(reading, (struct gsi_candidate){
                                           .name = *name, .body = tables.children[i], .read = read_table});
    }
    return model != NULL;
}
