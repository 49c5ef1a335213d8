/* Someone who edits the tables' resource policies, with or without regard for add-gsi's fences. */
#ifndef SIM_ACTORS_ADMINISTRATOR_H
#define SIM_ACTORS_ADMINISTRATOR_H

#include "core/schedule.h"

void administrator_begin(void);
void administrator_end(void);

/* Makes one edit to either table, as soon after the delay as the service takes it. */
void administrator_edit(micros delay);

/* Whether any edit of this migration may remove a fence. */
bool administrator_tampers(void);

/* Removes the target's fence now. */
void administrator_open_target(void);

#endif
