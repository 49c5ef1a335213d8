#include "table/replicas.h"

#include "aws/arn.h"

/* A table with one Region may list itself. */
static bool lists_other_region(const json_t *replicas, struct gsi_span own)
{
    for (size_t i = 0; i < json_array_size(replicas); i++)
        if (!gsi_span_is(own, gsi_json_text(json_array_get(replicas, i), "RegionName")))
            return true;
    return false;
}

static struct gsi_span region_of(const struct gsi_table *table)
{
    return gsi_arn_field(gsi_table_arn(table), GSI_ARN_REGION);
}

bool gsi_table_has_replicas(const struct gsi_table *table)
{
    const json_t *replicas = gsi_json_at(table->description, "Replicas");
    return lists_other_region(replicas, region_of(table)) ||
           (!replicas && gsi_json_is(table->description, "GlobalTableVersion", "2017.11.29"));
}

/* A new string: the replica's ARN, or its name where that means the same table. */
static char *address_of(const struct gsi_table *table, const json_t *listed)
{
    const char *arn = gsi_table_arn(table);
    struct gsi_span region = region_of(table);
    if (*gsi_json_text(listed, "ReplicaArn"))
        return gsi_strdup(gsi_json_text(listed, "ReplicaArn"));
    if (!table->in_other_account)
        return gsi_strdup(table->name);
    return gsi_format("%.*s%s%s", (int)(region.data - arn), arn, gsi_json_text(listed, "RegionName"),
                      region.data + region.size);
}

static void open_replica(struct gsi_replica *replica, struct gsi_client *client,
                         const struct gsi_table *table, const json_t *listed)
{
    char *address = address_of(table, listed);
    struct gsi_span account = gsi_arn_field(gsi_table_arn(table), GSI_ARN_ACCOUNT);
    replica->client = gsi_client_in_region(client, gsi_json_text(listed, "RegionName"));
    replica->control = gsi_control_new(replica->client, address);
    replica->in_other_account =
        table->in_other_account ||
        (gsi_is_arn(address) && !gsi_span_equal(account, gsi_arn_field(address, GSI_ARN_ACCOUNT)));
    gsi_optional_calls_add(&replica->describe, GSI_OP_DESCRIBE_TABLE,
                           json_pack("{s:s}", "TableName", address));
    free(address);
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

struct gsi_table gsi_replica_view(const struct gsi_replica *replica, const struct gsi_table *table)
{
    struct gsi_table view = *table;
    view.in_other_account |= replica && replica->in_other_account;
    return view;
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

bool gsi_table_may_be_legacy(const struct gsi_table *table)
{
    return gsi_text_equal(gsi_table_stream_view(table), "NEW_AND_OLD_IMAGES") &&
           !gsi_json_is(table->description, "GlobalTableVersion", "2019.11.21");
}

bool gsi_legacy_check_step(struct gsi_legacy_check *check, struct gsi_client *client,
                           const struct gsi_table *table)
{
    struct gsi_optional_calls *calls = &check->calls;
    if (!gsi_table_may_be_legacy(table))
        return true;
    if (table->in_other_account) /* the call takes no ARN */
        gsi_optional_calls_fail(calls, gsi_strdup("the table is in another account"));
    else if (!calls->first)
        gsi_optional_calls_add(calls, GSI_OP_DESCRIBE_GLOBAL_TABLE,
                               json_pack("{s:s}", "GlobalTableName", table->name))
            ->harmless = "GlobalTableNotFoundException";
    if (!gsi_optional_calls_step(calls, client))
        return false;
    const json_t *group =
        gsi_json_at(json_array_get(calls->replies, 0), "GlobalTableDescription.ReplicationGroup");
    check->answer = calls->problem                                ? GSI_LEGACY_UNKNOWN
                    : lists_other_region(group, region_of(table)) ? GSI_LEGACY_YES
                                                                  : GSI_LEGACY_NO;
    return true;
}
