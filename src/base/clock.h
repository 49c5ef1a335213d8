/* The library's one clock, and waiting on it. The simulator links its own in place of clock.c. */
#ifndef GSI_BASE_CLOCK_H
#define GSI_BASE_CLOCK_H

#include <stdint.h>
#include <uv.h>

/* Monotonic, and as of the start of this turn of the loop or the last refresh. */
uint64_t gsi_clock_ms(uv_loop_t *loop);
void gsi_clock_refresh(uv_loop_t *loop);

/* Seconds since 1970 by this machine's clock, which may be wrong. Ages are measured by gsi_client_time. */
double gsi_clock_wall_s(uv_loop_t *loop);

/* How long the loop has waited with nothing to do, since this was first asked. */
double gsi_clock_idle_s(uv_loop_t *loop);

/* Calls `ring` from the loop. Requests that pile up before a ring collapse into one. */
struct gsi_alarm;

struct gsi_alarm *gsi_alarm_new(uv_loop_t *loop, void (*ring)(void *user), void *user);

/* Rings on the loop's next turn. */
void gsi_alarm_now(struct gsi_alarm *alarm);

/* Rings no later than `at_ms`, which is in the future. A ring by the clock forgets all later times. */
void gsi_alarm_by(struct gsi_alarm *alarm, uint64_t at_ms);

/* Never rings again. Frees the alarm from the loop, and then calls `closed`, which may be NULL. */
void gsi_alarm_close(struct gsi_alarm *alarm, void (*closed)(void *user));

#endif
