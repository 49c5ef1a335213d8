/* base/clock.h on virtual time. Each process has its own two clocks. */
#include "base/clock.h"

#include "seams/process.h"

/* A turn of the loop takes time, so a run that keeps waking itself still sees the clock move. */
#define TURN ((micros)50)

struct gsi_alarm {
    struct process *process;
    void (*ring)(void *user);
    void (*closed)(void *user);
    void *user;
    bool is_open, ring_is_queued;
    uint64_t due_ms;
};

/* No machine has been up for no time at all. */
static micros monotonic(const struct process *process)
{
    return now() - process->started - process->slept + HOUR;
}

uint64_t gsi_clock_ms(uv_loop_t *loop)
{
    return (uint64_t)(monotonic(loop->data) / MS);
}

void gsi_clock_refresh(uv_loop_t *loop)
{
    (void)loop;
}

double gsi_clock_wall_s(uv_loop_t *loop)
{
    const struct process *process = loop->data;
    return (double)(now() + process->skew) / SECOND;
}

/* Work takes no virtual time. */
double gsi_clock_idle_s(uv_loop_t *loop)
{
    return (double)monotonic(loop->data) / SECOND;
}

struct gsi_alarm *gsi_alarm_new(uv_loop_t *loop, void (*ring)(void *user), void *user)
{
    struct gsi_alarm *alarm = keep(sizeof *alarm);
    *alarm = (struct gsi_alarm){loop->data, ring, NULL, user, .is_open = true, .due_ms = UINT64_MAX};
    alarm->process->open_handles++;
    return alarm;
}

static void on_turn(void *subject, int64_t tag)
{
    struct gsi_alarm *alarm = subject;
    if (alarm->is_open && process_enter(alarm->process, on_turn, alarm, tag)) {
        alarm->ring_is_queued = false;
        alarm->ring(alarm->user);
    }
}

void gsi_alarm_now(struct gsi_alarm *alarm)
{
    if (!alarm->ring_is_queued)
        schedule(TURN, on_turn, alarm, 0);
    alarm->ring_is_queued = true;
}

/* `tag` is the time that it was set for. It is early after a sleep that the monotonic clock missed. */
static void on_time(void *subject, int64_t tag)
{
    struct gsi_alarm *alarm = subject;
    if (!alarm->is_open || alarm->due_ms != (uint64_t)tag ||
        !process_enter(alarm->process, on_time, alarm, tag))
        return;
    micros left = tag * MS - monotonic(alarm->process);
    if (left > 0) {
        schedule(left, on_time, alarm, tag);
    } else {
        alarm->due_ms = UINT64_MAX;
        gsi_alarm_now(alarm);
    }
}

void gsi_alarm_by(struct gsi_alarm *alarm, uint64_t at_ms)
{
    if (at_ms < alarm->due_ms && at_ms < (uint64_t)(NEVER / MS)) {
        alarm->due_ms = at_ms;
        schedule((micros)at_ms * MS - monotonic(alarm->process), on_time, alarm, (int64_t)at_ms);
    }
}

static void on_closed(void *subject, int64_t tag)
{
    struct gsi_alarm *alarm = subject;
    if (!process_enter(alarm->process, on_closed, alarm, tag))
        return;
    if (alarm->closed)
        alarm->closed(alarm->user);
    alarm->user = NULL; /* or a leak would look reachable */
}

void gsi_alarm_close(struct gsi_alarm *alarm, void (*closed)(void *user))
{
    alarm->is_open = false;
    alarm->closed = closed;
    alarm->process->open_handles--;
    schedule(TURN, on_closed, alarm, 0);
}
