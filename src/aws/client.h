/* A signing, retrying client for one identity in one Region. */
#ifndef GSI_AWS_CLIENT_H
#define GSI_AWS_CLIENT_H

#include "aws/call.h"
#include "aws/service.h"

/* What the user gave; NULL leaves a member to the environment and the shared files. */
struct gsi_aws_options {
    char *profile;
    char *region;
    char *endpoint_url;
    char *ca_bundle;
    struct gsi_pool **shared_pools; /* borrowed: see pools.h. NULL for connections of its own */
};

/* Reads the configuration; the first call fetches credentials. NULL with task->error set on failure. */
struct gsi_client *gsi_client_new(struct gsi_task *task, const struct gsi_aws_options *options);

/* The same identity and connections in another Region, for a replica. Free it before `client`. */
struct gsi_client *gsi_client_in_region(struct gsi_client *client, const char *region);

/* Free its calls first. */
void gsi_client_free(struct gsi_client *client);

/* From now on requests carry this token in their User-Agent, which passes a fence that names it. A client
 * keeps its first token, since requests under way borrow it. */
void gsi_client_set_token(struct gsi_client *client, const char *token);

/* A place is the text, such as a Region, by which messages tell this client's tables from those of the run's
 * other client. It is empty until it is set. */
void gsi_client_set_place(struct gsi_client *client, const char *place);
const char *gsi_client_place(const struct gsi_client *client);

struct gsi_task *gsi_client_task(const struct gsi_client *client);
const char *gsi_client_region(const struct gsi_client *client);
/* DynamoDB's URL, without any user name or password. */
const char *gsi_client_endpoint(const struct gsi_client *client);
/* AWS's traits if that URL is one of AWS's own, or if a test sets ADD_GSI_SERVICE=aws; else an emulator's. */
const struct gsi_service_traits *gsi_client_service(const struct gsi_client *client);
/* Seconds since 1970, by the service's clock. */
double gsi_client_time(const struct gsi_client *client);
enum { GSI_CLOCK_PRECISION_S = 2 }; /* of that time, which comes from the Date header */

/* The shortest time that any answer has taken, as a measure of distance. 0 before the first. */
uint64_t gsi_client_round_trip_us(const struct gsi_client *client);

#endif
