/* What a resource policy says. Every author is allowed everything by its role, so only Deny matters. */
#ifndef SIM_SERVICE_POLICY_DOCUMENT_H
#define SIM_SERVICE_POLICY_DOCUMENT_H

#include <jansson.h>

#include "service/request.h"

/* The document as the service would give it back, or NULL with the request refused. */
json_t *policy_document_read(struct request *request, const char *text);

/* `time` is aws:CurrentTime. */
bool policy_document_denies(const json_t *document, const struct request *request, const char *action,
                            const char *resource, micros time);

#endif
