/* A table whose items are read or written: its description, and a pacer each way, kept up to date. */
#ifndef GSI_DATAIO_PACED_TABLE_H
#define GSI_DATAIO_PACED_TABLE_H

#include "aws/client.h"
#include "dataio/pacer.h"
#include "schema/table.h"

struct gsi_paced_table {
    struct gsi_task *task;
    struct gsi_client *client;
    struct gsi_table *table; /* a copy that does not change, so keys and indexes may be borrowed */
    struct gsi_buf address;  /* the name or ARN that requests use, as a JSON string */
    bool takes_statements;   /* a PartiQL statement can name it by that address */
    uint64_t new_until_ms;   /* until then, it may be too new for item calls to find it */
    struct gsi_pace pace;
    unsigned pace_changes; /* counts the calls of gsi_paced_table_set_pace */
    enum gsi_role role;
    struct gsi_pacer reads;
    struct gsi_pacer writes;
    struct gsi_pacer *index_reads; /* lent by the scan of a GSI that is under way, or NULL */

    /* The size as best known. It starts as the service's stale figures, which scans and writers raise. */
    double items;
    double bytes;
    bool measured; /* by a probe or a scan of this run */

    struct gsi_upkeep *upkeep;
};

/* Copies all that it is given. */
struct gsi_paced_table *gsi_paced_table_new(struct gsi_client *client, const char *address,
                                            const struct gsi_table *table, const struct gsi_pace *pace,
                                            enum gsi_role role);
void gsi_paced_table_free(struct gsi_paced_table *paced);

/* Takes effect at once. Accepts NULL. */
void gsi_paced_table_set_pace(struct gsi_paced_table *paced, const struct gsi_pace *pace);

/* Keeps the budgets in step with the table. Scans and writers call it. Fails the task if the table was
 * replaced by another of the same name. */
void gsi_paced_table_tend(struct gsi_paced_table *paced);

/* Takes the budgets from a newer description, and fails the task if it describes another table. */
bool gsi_paced_table_refresh(struct gsi_paced_table *paced, const struct gsi_table *table);

/* The newest description. Lent until the next step. */
const struct gsi_table *gsi_paced_table_latest(const struct gsi_paced_table *paced);

/* Learns from a write's ConsumedCapacity what each index takes for each unit of the table's. */
void gsi_paced_table_learn_shares(struct gsi_paced_table *paced, const json_t *consumed);

/* Whether one of its pacers lets a request go now. If not, the task wakes when it may. */
bool gsi_paced_table_may_spend(struct gsi_paced_table *paced, struct gsi_pacer *pacer);

#endif
