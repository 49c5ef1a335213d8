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

/* The first date in its conditions that is later than `after`, or NEVER. */
micros policy_document_next_date(const json_t *document, micros after);

/* NULL past the end, and for no document. */
json_t *policy_document_statement(const json_t *document, size_t n);

/* Whether add-gsi has named it as its own. */
bool statement_is_fence(const json_t *statement);

#endif
