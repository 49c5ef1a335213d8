/* Finds out whether a GSI has an entry for one item, in a few reads however many items share its key there.
 */
#ifndef GSI_COMPARE_INDEX_QUERY_H
#define GSI_COMPARE_INDEX_QUERY_H

#include "dataio/item_keys.h"
#include "dataio/paced_call.h"

/* All is borrowed until the query has its answer. */
struct gsi_index_question {
    struct gsi_paced_table *paced;
    const char *index;
    struct gsi_skimmer *skimmer;
    const struct gsi_key *table_key;
    const struct gsi_key *index_key;
    const struct gsi_item_keys *keys; /* the source key is the table's, and the target key the index's */
};

/* It starts zeroed. */
struct gsi_index_query {
    struct gsi_index_question question;
    enum gsi_index_query_stage {
        GSI_QUERY_FIRST,
        GSI_QUERY_AFTER,
        GSI_QUERY_BEFORE,
        GSI_QUERY_BETWEEN,
        GSI_QUERY_ALL,
        GSI_QUERY_ANSWERED,
    } stage;
    bool indexed; /* the answer */
    struct gsi_paced_call request;
    struct gsi_buf cursor;
    struct gsi_buf met; /* the whole key of the entry that the last page held, if any */
    struct gsi_digest met_id;
    struct gsi_digest next_id; /* of the entry after the item's place; zero if there is none */
};

void gsi_index_query_begin(struct gsi_index_query *query, const struct gsi_index_question *question);

/* Stays true once it has the answer. */
bool gsi_index_query_step(struct gsi_index_query *query);

void gsi_index_query_free(struct gsi_index_query *query);

#endif
