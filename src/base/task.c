#include "base/task.h"

#include <stdarg.h>
#include <stdio.h>

static void on_idle(uv_idle_t *idle)
{
    struct gsi_task *task = idle->data;
    uv_idle_stop(idle);
    uv_update_time(task->loop);
    task->step(task->owner);
}

static void on_alarm(uv_timer_t *timer)
{
    struct gsi_task *task = timer->data;
    task->alarm_ms = UINT64_MAX;
    gsi_task_wake(task);
}

static void on_closed(uv_handle_t *handle)
{
    struct gsi_task *task = handle->data;
    if (--task->open_handles == 0 && task->closed)
        task->closed(task->owner);
}

void gsi_task_init(struct gsi_task *task, uv_loop_t *loop, void (*step)(void *owner), void *owner)
{
    *task = (struct gsi_task){
        .loop = loop, .write_deadline_ms = UINT64_MAX, .owner = owner, .step = step, .alarm_ms = UINT64_MAX};
    uv_idle_init(loop, &task->idle);
    uv_timer_init(loop, &task->timer);
    task->idle.data = task->timer.data = task;
    task->open_handles = 2;
}

void gsi_task_close(struct gsi_task *task, void (*closed)(void *owner))
{
    task->closed = closed;
    uv_close((uv_handle_t *)&task->idle, on_closed);
    uv_close((uv_handle_t *)&task->timer, on_closed);
}

static bool is_closing(const struct gsi_task *task)
{
    return uv_is_closing((const uv_handle_t *)&task->idle);
}

void gsi_task_wake(struct gsi_task *task)
{
    if (!is_closing(task))
        uv_idle_start(&task->idle, on_idle);
}

bool gsi_task_reached(struct gsi_task *task, uint64_t at_ms)
{
    uint64_t now_ms = gsi_task_now_ms(task);
    if (now_ms >= at_ms)
        return true;
    if (at_ms < task->alarm_ms && !is_closing(task)) {
        task->alarm_ms = at_ms;
        uv_timer_start(&task->timer, on_alarm, at_ms - now_ms, 0);
    }
    return false;
}

void gsi_task_note(struct gsi_task *task, enum gsi_level level, const char *format, ...)
{
    if (!task->note || (level == GSI_DEBUG && !task->verbose))
        return;
    char text[sizeof task->error.message];
    va_list args;
    va_start(args, format);
    (void)vsnprintf(text, sizeof text, format, args);
    va_end(args);
    gsi_text_make_valid(text);
    task->note(task->owner, level, text);
}
