/* The front door of the model of DynamoDB: routing and permissions. A request takes no time in here. */
#ifndef SIM_SERVICE_SERVICE_H
#define SIM_SERVICE_SERVICE_H

#include "service/request.h"

/* Fills in the reply. Returns whether the request succeeded. */
bool service_handle(struct request *request);

/* The same for anyone but the tool. In `form` and its arguments, ' stands for ". Gives the error's type, or
 * NULL. */
const char *service_call(enum author author, const char *operation, const char *form, ...) GSI_PRINTF(3, 4);

bool operation_writes(const char *operation);
bool operation_is_on_items(const char *operation);
bool operation_changes_policy(const char *operation);

/* The name or ARN of the table that a request is about, or "". */
const char *request_table(const struct request *request);

/* Trouble that meets the tool alone, until `until` is reached or lowered. */
struct denial {
    const char *operation; /* that its role lacks; NULL if the table's KMS key is disabled instead */
    const char *table;     /* "" for all */
    micros until;
    struct denial *next;
};

struct denial *service_deny(const char *operation, const char *table, micros length);
void service_end_denials(void);

#endif
