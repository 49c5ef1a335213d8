#include "table/replicas.h"

#include "table/control.h"
#include "table/optional_calls.h"

struct region {
    struct gsi_client *client; /* NULL once it has answered */
    struct gsi_optional_calls calls;
};

struct gsi_replica_check {
    size_t count;
    struct region *regions;
};

json_t *gsi_replicas_list(const struct gsi_client *client, const struct gsi_table *table)
{
    json_t *list = json_array();
    size_t i = 0;
    const json_t *replica = NULL;
    json_array_foreach (gsi_json_at(table->description, "Replicas"), i, replica) {
        const char *region = gsi_json_text(replica, "RegionName");
        const char *arn = gsi_json_text(replica, "ReplicaArn");
        if (strcmp(region, gsi_client_region(client)) != 0 &&
            !gsi_json_is(replica, "ReplicaStatus", "DELETING") &&
            !gsi_json_is(replica, "ReplicaStatus", "CREATION_FAILED"))
            json_array_append_new(
                list, json_pack("{s:s, s:s}", "region", region, "address", *arn ? arn : table->name));
    }
    return list;
}

struct gsi_replica_check *gsi_replica_check_new(struct gsi_client *client, const struct gsi_table *table)
{
    struct gsi_replica_check *check = gsi_alloc(1, sizeof *check);
    json_t *list = gsi_replicas_list(client, table);
    check->count = json_array_size(list);
    check->regions = gsi_alloc(check->count, sizeof *check->regions);
    for (size_t i = 0; i < check->count; i++) {
        const json_t *replica = json_array_get(list, i);
        check->regions[i].client = gsi_client_in_region(client, gsi_json_text(replica, "region"));
        gsi_optional_calls_add(&check->regions[i].calls, GSI_OP_DESCRIBE_TABLE,
                               json_pack("{s:s}", "TableName", gsi_json_text(replica, "address")));
    }
    json_decref(list);
    return check;
}

static void free_region(struct region *region)
{
    gsi_optional_calls_free(&region->calls);
    gsi_client_free(region->client);
    region->client = NULL;
}

void gsi_replica_check_free(struct gsi_replica_check *check)
{
    if (!check)
        return;
    for (size_t i = 0; i < check->count; i++)
        free_region(&check->regions[i]);
    free(check->regions);
    free(check);
}

static void mark_building(const struct region *region, struct gsi_table *table)
{
    struct gsi_error error = {0};
    json_t *description = json_object_get(json_array_get(region->calls.replies, 0), "Table");
    struct gsi_table *replica = description ? gsi_table_from_description(description, &error) : NULL;
    if (!replica)
        gsi_task_note(gsi_client_task(region->client), GSI_WARNING,
                      "cannot tell whether %s is still building an index in %s: %s", table->name,
                      gsi_client_region(region->client),
                      region->calls.problem ? region->calls.problem : error.message);
    for (size_t i = 0; replica && i < table->indexes.count; i++) {
        struct gsi_index *index = &table->indexes.at[i];
        const struct gsi_index *there = gsi_index_find(&replica->indexes, index->name);
        if (there && gsi_index_is_building(there) && strcmp(index->status, "ACTIVE") == 0)
            index->backfilling = true;
    }
    gsi_table_free(replica);
}

bool gsi_replica_check_step(struct gsi_replica_check *check, struct gsi_table *table)
{
    bool done = true;
    for (size_t i = 0; i < check->count; i++) {
        struct region *region = &check->regions[i];
        if (region->client && gsi_optional_calls_step(&region->calls, region->client)) {
            mark_building(region, table);
            free_region(region);
        }
        done &= !region->client;
    }
    return done;
}
