#include "table/replicas.h"

static void open_replica(struct gsi_replica *replica, struct gsi_client *client,
                         const struct gsi_table *table, const json_t *listed)
{
    const char *arn = gsi_json_text(listed, "ReplicaArn");
    const char *address = *arn ? arn : table->name;
    replica->client = gsi_client_in_region(client, gsi_json_text(listed, "RegionName"));
    replica->control = gsi_control_new(replica->client, address);
    gsi_optional_calls_add(&replica->describe, GSI_OP_DESCRIBE_TABLE,
                           json_pack("{s:s}", "TableName", address));
}

void gsi_replicas_list(struct gsi_replicas *replicas, struct gsi_client *client,
                       const struct gsi_table *table)
{
    if (replicas->listed)
        return;
    size_t i = 0;
    const json_t *all = gsi_json_at(table->description, "Replicas"), *listed = NULL;
    replicas->at = gsi_alloc(json_array_size(all), sizeof *replicas->at);
    replicas->listed = true;
    json_array_foreach (all, i, listed)
        if (!gsi_json_is(listed, "RegionName", gsi_client_region(client)) &&
            !gsi_json_is(listed, "ReplicaStatus", "DELETING") &&
            !gsi_json_is(listed, "ReplicaStatus", "CREATION_FAILED"))
            open_replica(&replicas->at[replicas->count++], client, table, listed);
}

void gsi_replicas_free(struct gsi_replicas *replicas)
{
    for (size_t i = 0; i < replicas->count; i++) {
        gsi_optional_calls_free(&replicas->at[i].describe);
        gsi_control_free(replicas->at[i].control);
        gsi_table_free(replicas->at[i].table);
        gsi_client_free(replicas->at[i].client);
    }
    free(replicas->at);
    *replicas = (struct gsi_replicas){0};
}

static void mark_builds(struct gsi_replica *replica, struct gsi_table *table)
{
    struct gsi_error error = {0};
    json_t *description = json_object_get(json_array_get(replica->describe.replies, 0), "Table");
    struct gsi_table *described = gsi_table_from_description(description, &error);
    if (!described)
        gsi_task_note(gsi_client_task(replica->client), GSI_WARNING,
                      "cannot tell whether %s is still building an index in %s: %s", table->name,
                      gsi_client_region(replica->client),
                      replica->describe.problem ? replica->describe.problem : error.message);
    for (size_t i = 0; described && i < table->indexes.count; i++) {
        struct gsi_index *index = &table->indexes.at[i];
        const struct gsi_index *there = gsi_index_find(&described->indexes, index->name);
        if (there && gsi_index_is_building(there) && strcmp(index->status, "ACTIVE") == 0)
            index->backfilling = true;
    }
    gsi_table_free(described);
}

bool gsi_replicas_find_builds(struct gsi_replicas *replicas, struct gsi_table *table)
{
    bool done = true;
    for (struct gsi_replica *replica = replicas->at; replica < replicas->at + replicas->count; replica++) {
        if (replica->describe.first && gsi_optional_calls_step(&replica->describe, replica->client)) {
            mark_builds(replica, table);
            gsi_optional_calls_free(&replica->describe);
        }
        done &= !replica->describe.first;
    }
    return done;
}
