/* How much a table and its indexes hold: by the items that were read, or else by DescribeTable. */
#ifndef GSI_FORECAST_VOLUME_H
#define GSI_FORECAST_VOLUME_H

#include "plan/context.h"

/* The whole of a table or of an index. */
struct gsi_volume {
    double items;
    double bytes;
    double write_units;     /* to write each item once */
    double rewritten_units; /* the part of those that is for items that the derivation changes */
    double hot_share;       /* of its items, under its largest partition key; 0 if unknown */
};

struct gsi_volume gsi_source_volume(const struct gsi_plan_context *context);

/* Of an index of the plan's result, or of its table for NULL. With no items read, each is a full copy. */
struct gsi_volume gsi_result_volume(const struct gsi_plan_context *context, const struct gsi_index *index);

/* The source's items as the lines of an export. */
double gsi_source_export_bytes(const struct gsi_plan_context *context);

/* The write units that the source's table is charged for an average item, with its LSI entries. */
double gsi_source_units_an_item(const struct gsi_plan_context *context);

/* What the source's LSIs hold. */
double gsi_source_lsi_bytes(const struct gsi_plan_context *context);

#endif
