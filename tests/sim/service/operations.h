/* The operations that service.c routes to. Each returns whether it succeeded. Where it takes a table, the
 * table exists and the caller is allowed to do this to it. */
#ifndef SIM_SERVICE_OPERATIONS_H
#define SIM_SERVICE_OPERATIONS_H

#include "service/table.h"

typedef bool table_operation(struct request *request, struct table *table);
typedef bool other_operation(struct request *request);

/* reads.c */
table_operation scan, get_item, batch_get_item;

/* writes.c */
table_operation put_item, update_item, delete_item, batch_write_item;
bool insert_item(struct request *request, struct table *table, const struct item *item);
bool check_update(struct request *request, const struct table *table, const struct item *key,
                  const struct item *item, const struct item *old);

/* statements.c */
other_operation batch_execute_statement;

/* control.c */
other_operation create_table, list_tables;
/* The two halves of CreateTable, for an import. The first leaves it CREATING, or refuses and gives NULL. */
struct table *table_begin(struct request *request);
event_fn table_become_active;
table_operation update_table, delete_table;

/* transfers.c */
other_operation export_table, import_table, describe_transfer, list_transfers;

/* description.c */
other_operation describe_table;
/* Call it after any change that DescribeTable shows. Returns the new description. */
const char *redescribe(struct table *table);

/* stream_reads.c */
other_operation describe_stream, get_shard_iterator, get_records;

/* policy.c */
table_operation get_resource_policy, put_resource_policy, delete_resource_policy;

/* settings.c */
table_operation list_tags, tag_resource, describe_ttl, update_ttl, describe_backups, update_backups,
    describe_kinesis, enable_kinesis, describe_insights, update_insights;
other_operation describe_scalable_targets, register_scalable_target, deregister_scalable_target,
    describe_scaling_policies, put_scaling_policy;

/* service.c: the table, once the request has been found fit to do `action` to its items; else NULL. */
struct table *admit_item_call(struct request *request, const char *name, const char *action);

#endif
