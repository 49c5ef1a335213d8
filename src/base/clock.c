#include "base/clock.h"

#include <time.h>

#include "base/memory.h"

struct gsi_alarm {
    uv_idle_t idle;
    uv_timer_t timer;
    uint64_t due_ms;
    void (*ring)(void *user);
    void (*closed)(void *user);
    void *user;
    unsigned open_handles;
};

uint64_t gsi_clock_ms(uv_loop_t *loop)
{
    return uv_now(loop);
}

void gsi_clock_refresh(uv_loop_t *loop)
{
    uv_update_time(loop);
}

double gsi_clock_wall_s(uv_loop_t *loop)
{
    (void)loop;
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (double)now.tv_sec + (double)now.tv_nsec / 1e9;
}

double gsi_clock_idle_s(uv_loop_t *loop)
{
    uv_loop_configure(loop, UV_METRICS_IDLE_TIME);
    return (double)uv_metrics_idle_time(loop) / 1e9;
}

struct gsi_alarm *gsi_alarm_new(uv_loop_t *loop, void (*ring)(void *user), void *user)
{
    struct gsi_alarm *alarm = gsi_alloc(1, sizeof *alarm);
    *alarm = (struct gsi_alarm){.due_ms = UINT64_MAX, .ring = ring, .user = user, .open_handles = 2};
    uv_idle_init(loop, &alarm->idle);
    uv_timer_init(loop, &alarm->timer);
    alarm->idle.data = alarm->timer.data = alarm;
    return alarm;
}

static void on_idle(uv_idle_t *idle)
{
    struct gsi_alarm *alarm = idle->data;
    uv_idle_stop(idle);
    uv_update_time(idle->loop);
    alarm->ring(alarm->user);
}

void gsi_alarm_now(struct gsi_alarm *alarm)
{
    uv_idle_start(&alarm->idle, on_idle);
}

static void on_timer(uv_timer_t *timer)
{
    struct gsi_alarm *alarm = timer->data;
    alarm->due_ms = UINT64_MAX;
    gsi_alarm_now(alarm);
}

void gsi_alarm_by(struct gsi_alarm *alarm, uint64_t at_ms)
{
    if (at_ms < alarm->due_ms) {
        alarm->due_ms = at_ms;
        uv_timer_start(&alarm->timer, on_timer, at_ms - uv_now(alarm->timer.loop), 0);
    }
}

static void on_closed(uv_handle_t *handle)
{
    struct gsi_alarm *alarm = handle->data;
    if (--alarm->open_handles)
        return;
    if (alarm->closed)
        alarm->closed(alarm->user);
    free(alarm);
}

void gsi_alarm_close(struct gsi_alarm *alarm, void (*closed)(void *user))
{
    alarm->closed = closed;
    uv_close((uv_handle_t *)&alarm->idle, on_closed);
    uv_close((uv_handle_t *)&alarm->timer, on_closed);
}
