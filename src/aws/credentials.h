/* One identity's keys: found by the chain of sources, cached, and renewed in the background before they
 * expire. Once a source has given keys, no other is ever asked. */
#ifndef GSI_AWS_CREDENTIALS_H
#define GSI_AWS_CREDENTIALS_H

#include "base/task.h"

struct gsi_session;
struct gsi_credentials;

struct gsi_keys {
    char *id, *secret;
    char *token;         /* or NULL */
    double expires_s;    /* since 1970; 0 for never */
    unsigned generation; /* from 1; it differs after each renewal */
};

/* Borrows the session. Wakes `task` whenever a fetch ends. */
struct gsi_credentials *gsi_credentials_new(struct gsi_task *task, struct gsi_session *session);

/* Cancels any fetch. Accepts NULL. */
void gsi_credentials_free(struct gsi_credentials *credentials);

/* The keys, lent until the loop next runs. NULL while they are being fetched, or with `error` set. */
const struct gsi_keys *gsi_credentials_get(struct gsi_credentials *credentials, struct gsi_error *error);

/* The service has called those keys expired. */
void gsi_credentials_reject(struct gsi_credentials *credentials, unsigned generation);

/* Where the keys came from, such as `the environment`. */
const char *gsi_credentials_origin(const struct gsi_credentials *credentials);

#endif
