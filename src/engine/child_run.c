#include "engine/child_run.h"

struct gsi_child_run {
    struct gsi_run *parent;
    struct gsi_child_run *next; /* among the parent's children that are at work */
    struct gsi_run *run;        /* NULL once it has ended */
    bool cancelled;
    bool abandoned;
    gsi_child_event_fn *on_event;
    void *user;

    char *phase;
    char *limit; /* for progress.limit, which an event only lends */
    struct gsi_progress progress;
    char *question;
    json_t *report;
    struct gsi_error error;
};

static void replace_text(char **slot, const char *text)
{
    free(*slot);
    *slot = gsi_strdup(text);
}

static void begin_phase(struct gsi_child_run *child, const char *name)
{
    replace_text(&child->phase, name);
    child->progress = (struct gsi_progress){-1, -1, -1, -1, -1, -1, -1, -1, -1, NULL};
}

static void end(struct gsi_child_run *child, const struct gsi_error *error)
{
    struct gsi_child_run **link = &child->parent->control.children;
    while (*link != child)
        link = &(*link)->next;
    *link = child->next;
    uint64_t *unanswered_ms = &child->parent->task.unanswered_change_ms;
    *unanswered_ms = GSI_MAX(*unanswered_ms, child->run->task.unanswered_change_ms);
    child->run = NULL;
    replace_text(&child->question, NULL);
    if (error)
        child->error = *error;
}

static void on_child_event(void *user, struct gsi_run *run, const struct gsi_event *event)
{
    (void)run;
    struct gsi_child_run *child = user;
    if (event->report)
        gsi_json_replace(&child->report, gsi_json_parse(gsi_span_of(event->report)));
    if (event->kind == GSI_EVENT_PHASE) {
        begin_phase(child, event->phase);
    } else if (event->kind == GSI_EVENT_PROGRESS) {
        replace_text(&child->limit, event->progress.limit);
        child->progress = event->progress;
        child->progress.limit = child->limit;
    } else if (event->kind == GSI_EVENT_QUESTION) {
        replace_text(&child->question, event->text);
    } else if (event->kind == GSI_EVENT_DONE) {
        end(child, event->error);
    }
    gsi_task_wake(&child->parent->task);
    if (child->abandoned && !child->run)
        gsi_child_run_free(child);
    else if (child->on_event)
        child->on_event(child->user, child, event);
}

struct gsi_child_run *gsi_child_run_start(struct gsi_run *parent, struct gsi_request *request,
                                          gsi_child_event_fn *on_event, void *user)
{
    uint64_t stop_ms = parent->control.stop_ms;
    uint64_t now_ms = gsi_task_now_ms(&parent->task);
    uint64_t left_ms = stop_ms > now_ms ? stop_ms - now_ms : 1;
    if (stop_ms != UINT64_MAX && (!request->time_limit_ms || left_ms < request->time_limit_ms))
        request->time_limit_ms = left_ms;
    request->parents_limit_ms = parent->request->time_limit_ms;

    struct gsi_child_run *child = gsi_alloc(1, sizeof *child);
    *child = (struct gsi_child_run){
        .parent = parent, .next = parent->control.children, .on_event = on_event, .user = user};
    parent->control.children = child;
    begin_phase(child, "start");
    child->run = gsi_run_start(parent->task.loop, request, on_child_event, child);
    if (!parent->task.denials)
        parent->task.denials = json_object();
    child->run->task.denials = json_incref(parent->task.denials);
    child->run->task.spool = parent->task.spool;
    return child;
}

bool gsi_child_run_step(const struct gsi_child_run *child)
{
    return !child->run;
}

json_t *gsi_child_run_report(const struct gsi_child_run *child)
{
    return child->report;
}

const struct gsi_error *gsi_child_run_error(const struct gsi_child_run *child)
{
    return &child->error;
}

const struct gsi_progress *gsi_child_run_progress(const struct gsi_child_run *child)
{
    return &child->progress;
}

const char *gsi_child_run_phase(const struct gsi_child_run *child)
{
    return child->phase;
}

const char *gsi_child_run_question(const struct gsi_child_run *child)
{
    return child->question;
}

void gsi_child_run_answer(struct gsi_child_run *child, bool consent)
{
    if (child->question)
        gsi_run_answer(child->run, consent);
    replace_text(&child->question, NULL);
}

void gsi_child_run_cancel(struct gsi_child_run *child)
{
    /* Only once: each request wakes the child, whose events wake the parent, which would ask again. */
    if (child->run && !child->cancelled)
        gsi_run_cancel(child->run);
    child->cancelled = true;
}

void gsi_child_run_free(struct gsi_child_run *child)
{
    if (!child)
        return;
    if (child->run) {
        child->abandoned = true;
        child->on_event = NULL;
        gsi_child_run_cancel(child);
        return;
    }
    free(child->phase);
    free(child->limit);
    json_decref(child->report);
    free(child);
}

bool gsi_child_runs_stop(struct gsi_run *parent)
{
    for (struct gsi_child_run *child = parent->control.children; child; child = child->next)
        gsi_child_run_cancel(child);
    return !parent->control.children;
}
