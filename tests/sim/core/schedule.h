/* Virtual time, and the queue of everything that is going to happen. */
#ifndef SIM_CORE_SCHEDULE_H
#define SIM_CORE_SCHEDULE_H

#include <stdbool.h>
#include <stdint.h>

/* Microseconds: a moment since 1970 by the service's clock, or a length of time. */
typedef int64_t micros;

#define MS ((micros)1000)
#define SECOND (1000 * MS)
#define MINUTE (60 * SECOND)
#define HOUR (60 * MINUTE)
#define DAY (24 * HOUR)
#define NEVER (INT64_MAX / 2)
#define FIRST_MOMENT (1800057600 * SECOND) /* 2027-01-16T00:00:00Z */

micros now(void);

/* Events cannot be cancelled: a handler uses `tag` to tell whether it is still wanted. */
typedef void event_fn(void *subject, int64_t tag);

/* Events of the same moment happen in the order in which they were scheduled. */
void schedule(micros delay, event_fn *handler, void *subject, int64_t tag);

/* Lets the next event happen, if it is due by `limit`. */
bool happen_next(micros limit);

/* Lets everything happen that is due within this time. Not for use inside an event. */
void pass_time(micros length);

#endif
