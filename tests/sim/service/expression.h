/* A request's expressions, on top-level attributes. What else DynamoDB takes is reported as not modelled.
 *
 *   condition    a = b, <>, <, <=, >, >=, attribute_exists, attribute_not_exists, begins_with, NOT, AND, OR
 *   update       SET a = b, b + c, b - c or if_not_exists(b, c); REMOVE a
 *   projection   a, b */
#ifndef SIM_SERVICE_EXPRESSION_H
#define SIM_SERVICE_EXPRESSION_H

#include "service/item.h"
#include "service/request.h"

/* Refuses a request that has a placeholder which none of its expressions uses. */
bool expressions_check(struct request *request);

/* Each takes the name of the request's member, which may be absent. A fault refuses the request. */
bool expression_holds(struct request *request, const char *member, const struct item *item);
const struct item *expression_update(struct request *request, const struct item *item);

/* `owner` is the object that has the ProjectionExpression. */
const struct item *expression_project(struct request *request, struct gsi_span owner,
                                      const struct item *item);

#endif
