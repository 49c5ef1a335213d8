/* The owner of the tables, who changes them without asking add-gsi. */
#ifndef SIM_ACTORS_OWNER_H
#define SIM_ACTORS_OWNER_H

#include <stdbool.h>

/* Makes the scenario's tables and lets them age. Not for use inside an event. */
void owner_set_up(void);

/* Turns the source's stream off, and a little later on again. */
void owner_replace_stream(void);

void owner_raise_capacity(void);

/* Gives the source the TTL of the target, which would otherwise keep losing items that the source keeps. */
void owner_match_ttl(void);

void owner_set_target_ttl(bool on);

void owner_unprotect_target(void);

/* Deletes the target, and makes it anew if it is the owner's own. */
void owner_clear_target(void);

/* Whether one of those is still under way. */
bool owner_is_busy(void);

#endif
