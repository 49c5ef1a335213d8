/* CloudFormation's intrinsic functions and conditions, as far as they can be worked out without a stack. */
#ifndef GSI_SCHEMA_READ_INTRINSIC_H
#define GSI_SCHEMA_READ_INTRINSIC_H

#include "schema/read/reading.h"

/* Makes the template's parameters known to the reading, and checks the values that --param gives them. */
void gsi_intrinsic_declare(struct gsi_reading *reading, const struct gsi_node *template);

/* `node`, which may be NULL, with each function replaced by its value. AWS::NoValue leaves nothing. */
struct gsi_node gsi_intrinsic_resolve(struct gsi_reading *reading, const struct gsi_node *template,
                                      const struct gsi_node *node);

/* The condition of this name: "true", "false" or unknown. NULL is true. */
struct gsi_node gsi_intrinsic_condition(struct gsi_reading *reading, const struct gsi_node *template,
                                        const struct gsi_node *condition);

#endif
