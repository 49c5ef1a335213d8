/* The operator: hostile, but law-abiding, and knowing only exit statuses and reports. It makes its moves at
 * random. Then the faults stop and it follows add-gsi's advice, which must finish the migration. */
#ifndef SIM_ACTORS_OPERATOR_H
#define SIM_ACTORS_OPERATOR_H

#include <stdbool.h>

void operator_begin(void);
bool operator_has_finished(void);

#endif
