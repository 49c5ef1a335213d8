#include "engine/late_writes.h"

#include <math.h>

enum { WORTH_A_NOTE_MS = 5000 };

struct gsi_late_writes gsi_late_writes_load(const json_t *document)
{
    return (struct gsi_late_writes){gsi_json_flag(document, "running"),
                                    gsi_json_integer(document, "writes_land_by")};
}

void gsi_late_writes_save(struct gsi_late_writes late, json_t *document)
{
    json_object_del(document, "running");
    json_object_del(document, "writes_land_by");
    if (late.running || late.land_by_s)
        json_object_update_new(document, json_pack("{s:b,s:I}", "running", late.running, "writes_land_by",
                                                   (json_int_t)late.land_by_s));
}

void gsi_late_writes_expect(struct gsi_run *run, struct gsi_late_writes late)
{
    double longest_ms = (double)gsi_client_service(run->target.client)->late_write_ms;
    double left_ms =
        late.running ? longest_ms : ((double)late.land_by_s - gsi_client_time(run->target.client)) * 1000;
    if (left_ms > 0)
        run->earlier_writes_land_ms = GSI_MAX(
            run->earlier_writes_land_ms, gsi_task_now_ms(&run->task) + (uint64_t)fmin(left_ms, longest_ms));
}

/* Of the earlier runs' requests, and of one of this run's that was left unanswered then, if ever. */
static uint64_t lands_ms(const struct gsi_run *run, uint64_t unanswered_ms)
{
    uint64_t own_ms =
        unanswered_ms ? unanswered_ms + gsi_client_service(run->target.client)->late_write_ms : 0;
    return GSI_MAX(own_ms, run->earlier_writes_land_ms);
}

static uint64_t all_land_ms(const struct gsi_run *run)
{
    const struct gsi_task *task = &run->task;
    return lands_ms(run, task->halted && (task->writes_in_flight || task->doubts_unread)
                             ? gsi_task_now_ms(task)
                             : GSI_MAX(task->unanswered_ms, task->unanswered_change_ms));
}

struct gsi_late_writes gsi_late_writes_now(const struct gsi_run *run, bool writes)
{
    double left_s = ((double)all_land_ms(run) - (double)gsi_task_now_ms(&run->task)) / 1000;
    return (struct gsi_late_writes){writes && !run->task.halted,
                                    left_s > 0 ? (int64_t)ceil(gsi_client_time(run->target.client) + left_s)
                                               : 0};
}

static bool await_landing(struct gsi_run *run, uint64_t at_ms)
{
    uint64_t now_ms = gsi_task_now_ms(&run->task);
    if (gsi_run_phase_begins(run) && at_ms > now_ms + WORTH_A_NOTE_MS)
        gsi_task_note(&run->task, GSI_INFO, "waiting %u s, since a request that got no answer may still land",
                      (unsigned)((at_ms - now_ms) / 1000));
    return gsi_task_reached(&run->task, at_ms);
}

bool gsi_late_writes_await(struct gsi_run *run)
{
    return await_landing(run, lands_ms(run, run->task.unanswered_ms));
}

bool gsi_late_changes_await(struct gsi_run *run)
{
    return await_landing(run, all_land_ms(run));
}

bool gsi_late_others_await(struct gsi_run *run)
{
    return await_landing(run, lands_ms(run, run->task.unanswered_change_ms));
}
