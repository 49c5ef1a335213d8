#include "base/task.h"

enum { FIRST_POLL_MS = 50, SLOWEST_POLL_MS = 5000 };

void gsi_task_init(struct gsi_task *task, uv_loop_t *loop, void (*step)(void *owner), void *owner)
{
    *task = (struct gsi_task){.loop = loop, .owner = owner, .alarm = gsi_alarm_new(loop, step, owner)};
}

void gsi_task_close(struct gsi_task *task, void (*closed)(void *owner))
{
    gsi_alarm_close(task->alarm, closed);
    task->alarm = NULL;
    gsi_json_replace(&task->denials, NULL);
}

void gsi_task_wake(struct gsi_task *task)
{
    if (task->alarm)
        gsi_alarm_now(task->alarm);
}

bool gsi_task_reached(struct gsi_task *task, uint64_t at_ms)
{
    if (gsi_task_now_ms(task) >= at_ms)
        return true;
    if (task->alarm)
        gsi_alarm_by(task->alarm, at_ms);
    return false;
}

uint64_t gsi_task_next_poll_ms(const struct gsi_task *task, uint64_t since_ms)
{
    uint64_t now_ms = gsi_task_now_ms(task);
    return now_ms + GSI_CLAMP((now_ms - since_ms) / 6, FIRST_POLL_MS, SLOWEST_POLL_MS);
}

void gsi_task_set_write_deadline(struct gsi_task *task, struct gsi_write_deadline *deadline, uint64_t at_ms)
{
    struct gsi_write_deadline **link = &task->write_deadlines;
    while (*link && *link != deadline)
        link = &(*link)->next;
    if (at_ms != (*link ? deadline->at_ms : UINT64_MAX))
        gsi_task_wake(task);
    *deadline = (struct gsi_write_deadline){at_ms, *link ? deadline->next : NULL};
    *link = at_ms == UINT64_MAX ? deadline->next : deadline;
}

bool gsi_task_may_write(const struct gsi_task *task)
{
    const struct gsi_write_deadline *passed = task->write_deadlines;
    while (passed && gsi_task_now_ms(task) < passed->at_ms)
        passed = passed->next;
    return !passed && !task->halted;
}

void gsi_task_note(struct gsi_task *task, enum gsi_level level, const char *format, ...)
{
    if (!task->note || (level == GSI_DEBUG && !task->verbose))
        return;
    char text[sizeof task->error.message] = "";
    GSI_APPEND_ARGUMENTS(text, format);
    task->note(task->owner, level, text);
}
