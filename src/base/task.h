/* A task drives all of a run's work from one step function.
 *
 * Callbacks only record a result and wake the task. The task then calls its step function, which polls
 * whatever is under way. Every asynchronous thing in the library therefore has the same shape:
 *
 *   bool gsi_thing_step(thing)   true once complete. False while waiting, having arranged a wake-up, and
 *                                after a failure, which it stores in task->error. Extra calls are harmless.
 *   void gsi_thing_free(thing)   cancels what is under way, at any moment. Accepts NULL.
 *
 * Whatever is under way must be stepped on every wake-up, or its retries stall. */
#ifndef GSI_BASE_TASK_H
#define GSI_BASE_TASK_H

#include <addgsi/run.h>

#include "base/clock.h"
#include "base/error.h"
#include "base/json.h"

/* Until when one lease allows writes. Each renewal moves it on. */
struct gsi_write_deadline {
    uint64_t at_ms;
    struct gsi_write_deadline *next;
};

struct gsi_task {
    uv_loop_t *loop;
    struct gsi_error error; /* the first failure */

    /* Requests that change a table wait while any deadline has passed, and for good once `halted`. */
    struct gsi_write_deadline *write_deadlines;
    bool halted;
    bool paused; /* paced requests, which are all that read or write a table's items, wait meanwhile */
    unsigned writes_in_flight;
    uint64_t unanswered_ms;        /* when a write of items was last left without an answer, or 0 */
    uint64_t unanswered_change_ms; /* the same for a change to a table */
    /* Calls whose outcome the sender has yet to see, and which may still land: changes to a table, and writes
     * of items that ended without a plain answer. */
    int doubts_unread;

    /* By IAM action, the first message with which a call was denied, even one that could be done without. A
     * fence's refusal does not count. NULL for none; a run shares it with its children. */
    json_t *denials;

    struct gsi_spool *spool; /* takes every offending key, for --findings; or NULL. Children borrow it */

    void *owner;
    void (*note)(void *owner, enum gsi_level level, const char *text); /* may be NULL */
    bool verbose; /* whether GSI_DEBUG notes are wanted */

    struct gsi_alarm *alarm; /* NULL once closed */
};

void gsi_task_init(struct gsi_task *task, uv_loop_t *loop, void (*step)(void *owner), void *owner);

/* Calls `closed` from the loop once the task's memory may be freed. No step runs after this call. */
void gsi_task_close(struct gsi_task *task, void (*closed)(void *owner));

/* Has the step function run soon, from the loop. */
void gsi_task_wake(struct gsi_task *task);

/* Whether the clock has reached `at_ms`. If not, the task wakes by then; ask again on each step. */
bool gsi_task_reached(struct gsi_task *task, uint64_t at_ms);

/* When to ask again about something that has been awaited since `since_ms`: the longer ago, the less often.
 */
uint64_t gsi_task_next_poll_ms(const struct gsi_task *task, uint64_t since_ms);

/* A monotonic clock. */
static inline uint64_t gsi_task_now_ms(const struct gsi_task *task)
{
    return gsi_clock_ms(task->loop);
}

static inline bool gsi_task_failed(const struct gsi_task *task)
{
    return task->error.code != GSI_OK;
}

/* Borrows `deadline` until it is set to UINT64_MAX. Wakes the task if this changes anything. */
void gsi_task_set_write_deadline(struct gsi_task *task, struct gsi_write_deadline *deadline, uint64_t at_ms);
bool gsi_task_may_write(const struct gsi_task *task);

void gsi_task_note(struct gsi_task *task, enum gsi_level level, const char *format, ...) GSI_PRINTF(3, 4);

#endif
