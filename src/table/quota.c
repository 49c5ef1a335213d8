#include "table/quota.h"

#include "table/throughput.h"

static void describe_page(struct gsi_quota *quota, const json_t *page)
{
    size_t i = 0;
    json_t *name = NULL;
    json_array_foreach (json_object_get(page, "TableNames"), i, name)
        gsi_optional_calls_add(&quota->tables, GSI_OP_DESCRIBE_TABLE, json_pack("{s:O}", "TableName", name))
            ->harmless = "ResourceNotFoundException";
    json_t *last = json_object_get(page, "LastEvaluatedTableName");
    if (json_is_string(last))
        gsi_optional_calls_add(&quota->listing, GSI_OP_LIST_TABLES,
                               json_pack("{s:O}", "ExclusiveStartTableName", last));
}

static void add_use(struct gsi_quota *quota, const json_t *reply)
{
    struct gsi_error unreadable = {0};
    struct gsi_table *table = gsi_table_from_description(json_object_get(reply, "Table"), &unreadable);
    if (table)
        quota->used_units += gsi_throughput_provisioned(table).write;
    gsi_table_free(table);
}

bool gsi_quota_step(struct gsi_quota *quota, struct gsi_client *client)
{
    if (!quota->begun) {
        gsi_optional_calls_add(&quota->limits, GSI_OP_DESCRIBE_LIMITS, json_object());
        gsi_optional_calls_add(&quota->listing, GSI_OP_LIST_TABLES, json_object());
        quota->begun = true;
    }
    bool listed = false;
    while ((listed = gsi_optional_calls_step(&quota->listing, client)) &&
           json_array_size(quota->listing.replies)) {
        describe_page(quota, json_array_get(quota->listing.replies, 0));
        json_array_clear(quota->listing.replies);
    }
    bool described = gsi_optional_calls_step(&quota->tables, client);
    for (size_t i = 0; i < json_array_size(quota->tables.replies); i++)
        add_use(quota, json_array_get(quota->tables.replies, i));
    json_array_clear(quota->tables.replies);
    if (!gsi_optional_calls_step(&quota->limits, client))
        return false;
    const json_t *limits = json_array_get(quota->limits.replies, 0);
    quota->account_units = gsi_json_integer(limits, "AccountMaxWriteCapacityUnits");
    quota->table_units = gsi_json_integer(limits, "TableMaxWriteCapacityUnits");
    return listed && described;
}

const char *gsi_quota_problem(const struct gsi_quota *quota)
{
    if (quota->limits.problem)
        return quota->limits.problem;
    return quota->listing.problem ? quota->listing.problem : quota->tables.problem;
}

void gsi_quota_free(struct gsi_quota *quota)
{
    gsi_optional_calls_free(&quota->limits);
    gsi_optional_calls_free(&quota->listing);
    gsi_optional_calls_free(&quota->tables);
    *quota = (struct gsi_quota){0};
}
