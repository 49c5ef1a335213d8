#include "table/status.h"

#include "aws/arn.h"

const struct gsi_index *gsi_table_changing_index(const struct gsi_table *table)
{
    for (size_t i = 0; i < table->indexes.count; i++) {
        const struct gsi_index *index = &table->indexes.at[i];
        if (!index->local && index->status[0] && strcmp(index->status, "ACTIVE") != 0)
            return index;
    }
    return NULL;
}

bool gsi_table_is_idle(const struct gsi_table *table)
{
    return gsi_json_is(table->description, "TableStatus", "ACTIVE") && !gsi_table_changing_index(table);
}

bool gsi_table_is_warming(const struct gsi_table *table)
{
    size_t i = 0;
    const json_t *index = NULL;
    json_array_foreach (gsi_json_at(table->description, "GlobalSecondaryIndexes"), i, index)
        if (gsi_json_is(index, "WarmThroughput.Status", "UPDATING"))
            return true;
    return gsi_json_is(table->description, "WarmThroughput.Status", "UPDATING");
}

bool gsi_table_check_own(const struct gsi_table *table, const char *action, struct gsi_error *error)
{
    struct gsi_span account = gsi_arn_field(gsi_table_address(table), GSI_ARN_ACCOUNT);
    return !table->in_other_account ||
           gsi_fail(
               error, GSI_E_REFUSED,
               "%s is in account %.*s, and these credentials are another account's. To %s, use credentials "
               "of that account, such as a --profile that assumes a role there",
               table->name, (int)account.size, account.data, action);
}

bool gsi_table_check_same(const struct gsi_table *before, const struct gsi_table *now,
                          struct gsi_error *error)
{
    return gsi_table_is_same(before, now) ||
           gsi_fail(error, GSI_E_SERVICE,
                    "table %s was deleted and created again during this run. Check that it is the table you "
                    "mean, then run this again",
                    now->label);
}

bool gsi_index_is_building(const struct gsi_index *index)
{
    return strcmp(index->status, "CREATING") == 0 || (index->backfilling && !gsi_index_is_deleting(index));
}

bool gsi_index_is_deleting(const struct gsi_index *index)
{
    return strcmp(index->status, "DELETING") == 0;
}

bool gsi_index_check_cancellable(const struct gsi_index *index, struct gsi_error *error)
{
    return gsi_index_is_building(index) || gsi_index_is_deleting(index) ||
           gsi_fail(error, GSI_E_REFUSED,
                    "index %s is built and may be in use, so there is no build to cancel. To delete it, use "
                    "apply with --drop-gsi %s%s",
                    index->name, index->name, index->local ? " and --strategy rebuild" : "");
}
