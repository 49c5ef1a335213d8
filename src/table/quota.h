/* How much of the account's quota of provisioned write units is free in a Region. */
#ifndef GSI_TABLE_QUOTA_H
#define GSI_TABLE_QUOTA_H

#include "table/optional_calls.h"

/* It starts zeroed. */
struct gsi_quota {
    int64_t account_units; /* each is 0 if it could not be read */
    int64_t table_units;
    int64_t used_units; /* by the tables that could be described, with their GSIs */

    struct gsi_optional_calls limits, listing, tables;
    bool begun;
};

/* A step that stays true, and never fails the task. It describes every table of the Region. */
bool gsi_quota_step(struct gsi_quota *quota, struct gsi_client *client);

/* Why the figures are incomplete, or NULL. */
const char *gsi_quota_problem(const struct gsi_quota *quota);

void gsi_quota_free(struct gsi_quota *quota);

#endif
