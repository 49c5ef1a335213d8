/* A table's resource policy: its revisions, and how long each takes to be shown and to be enforced. */
#ifndef SIM_SERVICE_POLICY_H
#define SIM_SERVICE_POLICY_H

#include <jansson.h>

#include "service/table.h"

struct policy {
    json_t *document; /* NULL after a deletion */
    const char *text, *revision;
    struct origin by;
    micros changed;
    micros shown_from;
    micros enforced_from, enforced_by; /* between the two, for some requests */
    const struct policy *previous;
};

/* The policy in a CreateTable request, which holds at once. */
bool policy_set_at_creation(struct request *request, struct table *table);

/* Refuses the request if the policy that it meets denies `action`, such as "PutItem". */
bool policy_allows(struct request *request, const struct table *table, const char *action);

/* What the application's writes would meet now, at one front end or another. The clock's blur is left out. */
enum { MAY_TAKE = 1, MAY_REFUSE = 2 };
unsigned policy_answers(const struct table *table);

/* Whether this revision, which may be NULL, denies the application's writes at that time. */
bool policy_refuses(const struct policy *policy, const struct table *table, micros time);

#endif
