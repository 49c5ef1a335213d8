/* Where each service is, from the Region and the user's overrides. Does no I/O. */
#ifndef GSI_AWS_ENDPOINT_H
#define GSI_AWS_ENDPOINT_H

#include "aws/config.h"
#include "aws/operation.h"

/* It starts zeroed. No member holds a user name or a password. */
struct gsi_endpoint {
    char *url; /* with no slash at the end, unless it has a path */
    char *host;
    char *host_header; /* the whole header */
    char *signed_path;
    bool is_aws; /* DynamoDB itself, and not merely something hosted on AWS */
};

struct gsi_endpoint_query {
    const struct gsi_config *config;
    const char *flag_url; /* --endpoint-url, or NULL */
    const char *region;
    bool is_replica; /* then an override that names AWS is ignored: it is for the main Region */
};

bool gsi_endpoint_resolve(struct gsi_endpoint *endpoint, const struct gsi_endpoint_query *query,
                          enum gsi_service service, struct gsi_error *error);

/* `origin` names the setting that gave the URL, for the error. */
bool gsi_endpoint_parse(struct gsi_endpoint *endpoint, const char *url, const char *origin,
                        struct gsi_error *error);

/* Leaves it zeroed. */
void gsi_endpoint_free(struct gsi_endpoint *endpoint);

#endif
