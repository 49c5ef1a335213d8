/* An export of a table to S3, or an import from there: a job that DynamoDB does by itself, and that cannot be
 * cancelled. Each function that returns bool is a step, unless it only looks at the description. */
#ifndef GSI_LOAD_TRANSFER_H
#define GSI_LOAD_TRANSFER_H

#include "aws/client.h"
#include "schema/load_route.h"
#include "schema/table.h"

enum gsi_transfer_kind { GSI_EXPORT, GSI_IMPORT };

/* What has to be saved, so that any later run finds the job again. */
struct gsi_transfer_state {
    char *token; /* saved before the job is requested */
    char *arn;   /* NULL until the job is known to exist */
};

/* Leaves it zeroed. */
void gsi_transfer_state_free(struct gsi_transfer_state *state);

struct gsi_transfer;

/* Borrows `state`, and sets its ARN. `table` is the ARN of the table to export, or the name to import to. */
struct gsi_transfer *gsi_transfer_new(struct gsi_client *client, enum gsi_transfer_kind kind,
                                      const char *table, struct gsi_transfer_state *state);
void gsi_transfer_free(struct gsi_transfer *transfer);

/* Looks for the job that was requested with the token, and sets the ARN if there is one. Sending the token
 * again would not do: it lasts eight hours, and an import's only until that has ended. If the role may not
 * look, or the service cannot, that goes to `*refusal` and is no failure. */
bool gsi_transfer_find(struct gsi_transfer *transfer, struct gsi_error *refusal);

/* Requests the job with the token. Takes the reference to `request`. */
bool gsi_transfer_start(struct gsi_transfer *transfer, json_t *request);

/* After that has failed: whether the service refused the request, which therefore started nothing. */
bool gsi_transfer_was_refused(const struct gsi_transfer *transfer);

/* Waits, however long, until the job has ended, well or not. Stays true. */
bool gsi_transfer_await(struct gsi_transfer *transfer);

/* The latest description, or NULL. Lent. */
const json_t *gsi_transfer_description(const struct gsi_transfer *transfer);

/* For a job that has ended: a new string that says why it did not complete, or NULL if it did. */
char *gsi_transfer_failure(const struct gsi_transfer *transfer);

/* New requests. `create` is CreateTable's input, of which an import takes a part. The bucket belongs to the
 * account of `source`. */
json_t *gsi_transfer_export_request(const struct gsi_load_route *route, const struct gsi_table *source);
json_t *gsi_transfer_import_request(const struct gsi_load_route *route, const struct gsi_table *source,
                                    const char *export_arn, const json_t *create);

/* A new string: the s3:// address of the folder that holds all of this export. */
char *gsi_transfer_location(const struct gsi_load_route *route, const char *export_arn);

#endif
