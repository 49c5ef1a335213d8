#include "base/job.h"

static void on_thread(uv_work_t *request)
{
    struct gsi_job *job = request->data;
    job->work(job->owner);
}

static void on_returned(uv_work_t *request, int status)
{
    (void)status;
    struct gsi_job *job = request->data;
    job->running = false;
    if (job->abandoned)
        job->free_owner(job->owner);
    else
        gsi_task_wake(job->task);
}

void gsi_job_start(struct gsi_job *job, struct gsi_task *task, void (*work)(void *owner), void *owner)
{
    *job = (struct gsi_job){.running = true, .request.data = job, .task = task, .owner = owner, .work = work};
    uv_queue_work(task->loop, &job->request, on_thread, on_returned);
}

bool gsi_job_step(struct gsi_job *job)
{
    return !job->running && (!job->error.code || gsi_fail_with(&job->task->error, &job->error));
}

void gsi_job_abandon(struct gsi_job *job, void (*free_owner)(void *owner), void *owner)
{
    job->free_owner = free_owner;
    job->abandoned = true;
    if (!job->running)
        free_owner(owner);
}
