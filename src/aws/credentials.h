/* One identity's keys: found by the chain of sources, cached, and renewed in the background before they
 * expire. Once a source has given keys, no other is ever asked. */
#ifndef GSI_AWS_CREDENTIALS_H
#define GSI_AWS_CREDENTIALS_H

#include "aws/source.h"

/* Borrows the session. Wakes `task` whenever a fetch ends. */
struct gsi_identity *gsi_credentials_new(struct gsi_task *task, struct gsi_session *session);

/* The keys with which `parent` assumes its role. Borrows both arguments. */
struct gsi_identity *gsi_credentials_for_role(const struct gsi_credential_lookup *parent,
                                              const char *profile_name, unsigned scope);

/* Cancels any fetch. Accepts NULL. */
void gsi_credentials_free(struct gsi_identity *identity);

#endif
