/* One table as the data plane uses it: its description, and the budgets for reading and writing, kept fresh.
 */
#ifndef GSI_DATAIO_PACED_TABLE_H
#define GSI_DATAIO_PACED_TABLE_H

#include "aws/client.h"
#include "dataio/pacer.h"
#include "schema/table.h"

struct gsi_side {
    struct gsi_task *task;
    struct gsi_client *client;
    struct gsi_table *table; /* its own copy; does not change, so keys and indexes may be borrowed */
    struct gsi_buf address;  /* the name or ARN that requests use, as a JSON string */
    struct gsi_pace pace;
    enum gsi_role role;
    struct gsi_pacer reads;
    struct gsi_pacer writes;

    /* The size as best known. It starts as the service's stale figures, which scans and writers raise. */
    double items;
    double bytes;
    bool measured;

    struct gsi_upkeep *upkeep;
};

/* Copies all that it is given. */
struct gsi_side *gsi_side_new(struct gsi_client *client, const char *address, const struct gsi_table *table,
                              const struct gsi_pace *pace, enum gsi_role role);
void gsi_side_free(struct gsi_side *side);

/* Keeps the budgets in step with the table. Scans and writers call it. Fails the task if the table was
 * replaced by another of the same name. */
void gsi_side_tend(struct gsi_side *side);

/* Takes the budgets from a newer description, and fails the task if that is of another table. */
bool gsi_side_refresh(struct gsi_side *side, const struct gsi_table *table);

/* The newest description. Lent until the next step. */
const struct gsi_table *gsi_side_latest(const struct gsi_side *side);

/* Learns from a write's ConsumedCapacity what each index takes for each unit of the table's. */
void gsi_side_learn_shares(struct gsi_side *side, const json_t *consumed);

/* Whether one of its pacers lets a request go now. If not, the task wakes when it may. */
bool gsi_side_may_spend(struct gsi_side *side, struct gsi_pacer *pacer);

/* Appends what has held requests back lately, if anything. */
bool gsi_side_explain_hold(const struct gsi_side *side, struct gsi_buf *out);

#endif
