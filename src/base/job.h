/* Work that may block, such as file I/O, done on libuv's thread pool while the loop keeps running. */
#ifndef GSI_BASE_JOB_H
#define GSI_BASE_JOB_H

#include <stdatomic.h>

#include "base/task.h"

/* A zeroed member of its owner, used for one piece of work at a time. While `running`, the loop must not
 * touch `error`, or anything else that the work uses. */
struct gsi_job {
    bool running;
    struct gsi_error error; /* the work reports its failure here */
    atomic_bool abandoned;  /* nobody wants the result: long work looks at this, and ends early */

    uv_work_t request;
    struct gsi_task *task;
    void *owner;
    void (*work)(void *owner);
    void (*free_owner)(void *owner);
};

/* Calls `work` on another thread, and wakes the task when it has returned. */
void gsi_job_start(struct gsi_job *job, struct gsi_task *task, void (*work)(void *owner), void *owner);

/* A step: true if no work is running and the last did not fail. Its failure becomes the task's. */
bool gsi_job_step(struct gsi_job *job);

/* Calls `free_owner` now or, if work is running, once that has returned. The task may be freed meanwhile. */
void gsi_job_abandon(struct gsi_job *job, void (*free_owner)(void *owner), void *owner);

#endif
