/* What the service tells of itself. The checker defines these. */
#ifndef SIM_SERVICE_OBSERVER_H
#define SIM_SERVICE_OBSERVER_H

#include "service/request.h"

struct row;
struct stream;
struct table;

/* The row's latest version is the new one. */
void observe_item_change(const struct table *table, const struct row *row);

void observe_scan(const struct request *request, const struct table *table);
void observe_table_deletion(const struct request *request, const struct table *table);
void observe_stream_on(const struct request *request, struct stream *stream);
void observe_stream_off(const struct request *request, struct stream *stream);

/* The table's policy is the new one. */
void observe_policy_change(const struct table *table);

/* Any request that made, changed or deleted a table, or one of its settings. */
void observe_table_change(const struct request *request, const struct table *table);

/* A table is exported again, although an earlier export did not fail. */
void observe_second_export(const struct request *request, const struct table *table,
                           const struct request *first);

void observe_unmodelled(const struct request *request, const char *what);

#endif
