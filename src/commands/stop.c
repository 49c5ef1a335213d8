/* abort, first: stops work on the table that is no rebuild, and cancels the index that it was building. If
 * there is none, or the table has an open rebuild, that has a machine of its own. */
#include "commands/machines.h"
#include "commands/overview.h"
#include "engine/order.h"
#include "engine/report.h"
#include "rebuild/machines.h"

enum { LOOK_AGAIN_MS = 250 };

struct stop {
    struct gsi_survey survey;
    struct gsi_overview overview;
    struct gsi_order order;
    json_t *notice; /* of one of the runs */
    uint64_t describe_ms;
};

static struct stop *stop_of(const struct gsi_run *run)
{
    return run->data;
}

/* Which runs are live is judged later, once a reply has told the service's time. */
static bool survey(struct gsi_run *run)
{
    if (!gsi_survey_step(&stop_of(run)->survey, run))
        return false;
    json_t *runs = gsi_survey_runs(&stop_of(run)->survey, run), *notice;
    bool has_other_work = false;
    size_t i;
    json_array_foreach (runs, i, notice)
        has_other_work |= !gsi_json_flag(notice, "ended") && !gsi_json_is(notice, "kind", "rebuild");
    json_decref(runs);
    return has_other_work || gsi_run_switch(run, &gsi_abort_machine);
}

static bool choose_jobs(struct gsi_run *run)
{
    struct stop *stop = stop_of(run);
    if (!gsi_overview_read(&stop->overview, run, &stop->survey))
        return false;
    json_t *runs = gsi_overview_runs(&stop->overview, run, &stop->survey), *notice;
    size_t i;
    json_array_foreach (runs, i, notice) {
        if (!gsi_json_flag(notice, "live") || gsi_json_is(notice, "kind", "rebuild"))
            continue;
        gsi_order_add_job(&stop->order, gsi_json_text(notice, "job"),
                          (size_t)gsi_json_integer(notice, "place"));
        if (!stop->notice || gsi_json_is(notice, "kind", "apply"))
            gsi_json_replace(&stop->notice, json_incref(notice));
    }
    json_decref(runs);
    gsi_report_set(run, "shards", NULL);
    gsi_order_begin(&stop->order, gsi_order_stop_change());
    return (stop->notice && !gsi_overview_open_job(&stop->overview, run)) ||
           gsi_run_switch(run, &gsi_abort_machine);
}

static bool ask(struct gsi_run *run)
{
    const struct stop *stop = stop_of(run);
    return gsi_run_consent(run, "Stop the %s that %s is running on %s%s?",
                           gsi_json_text(stop->notice, "command"), gsi_json_text(stop->notice, "runner"),
                           run->source.label,
                           json_array_size(stop->order.jobs) > 1 ? ", and all other work on that table" : "");
}

static bool give_order(struct gsi_run *run)
{
    return gsi_order_step(&stop_of(run)->order, run, &stop_of(run)->survey);
}

/* A shard leaves its job's orders to the others, so a pause would outlast the abort. */
static bool remove_orders(struct gsi_run *run)
{
    if (gsi_run_phase_begins(run))
        gsi_order_begin(&stop_of(run)->order, NULL);
    return give_order(run);
}

/* The index that the run was building, or NULL. Any other build may be someone else's. */
static const struct gsi_index *own_build(const struct gsi_run *run)
{
    const struct gsi_index_list *indexes = &run->source.table->indexes;
    for (size_t i = 0; i < indexes->count; i++)
        if (gsi_index_is_building(&indexes->at[i]) &&
            gsi_names_have(json_object_get(stop_of(run)->notice, "adds"), indexes->at[i].name))
            return &indexes->at[i];
    return NULL;
}

static bool lacks_an_addition(const struct gsi_run *run)
{
    const json_t *names = json_object_get(stop_of(run)->notice, "adds");
    for (size_t i = 0; i < json_array_size(names); i++)
        if (!gsi_index_find(&run->source.table->indexes, json_string_value(json_array_get(names, i))))
            return true;
    return false;
}

/* The run may have only just asked for an index, which a description does not show at first. */
static bool find_build(struct gsi_run *run)
{
    struct stop *stop = stop_of(run);
    uint64_t shown_ms = run->control.phase.began_ms + gsi_client_service(run->source.client)->description_ms;
    while (gsi_task_reached(&run->task, stop->describe_ms) &&
           gsi_control_describe(run->source.control, &run->source.table)) {
        if (own_build(run) || !lacks_an_addition(run) || stop->describe_ms >= shown_ms)
            return true;
        stop->describe_ms = gsi_task_now_ms(&run->task) + LOOK_AGAIN_MS;
    }
    return false;
}

static bool undo(struct gsi_run *run)
{
    const struct gsi_index *index = own_build(run);
    gsi_report_state(run, "aborted", "The %s has been stopped. Any items that it wrote stay as they are.",
                     gsi_json_text(stop_of(run)->notice, "command"));
    return !index || (gsi_request_set(run->request, "index", index->name, &run->task.error) &&
                      gsi_run_switch(run, &gsi_cancel_index_machine));
}

static void release(struct gsi_run *run)
{
    struct stop *stop = stop_of(run);
    gsi_overview_free(&stop->overview, run);
    gsi_order_free(&stop->order);
    gsi_survey_free(&stop->survey);
    json_decref(stop->notice);
}

static const struct gsi_phase flow[] = {
    {"prepare", survey},   {NULL, choose_jobs}, {NULL, ask},  {"stop the run", give_order},
    {NULL, remove_orders}, {NULL, find_build},  {NULL, undo}, {0},
};

const struct gsi_machine gsi_stop_machine = {
    .flow = flow,
    .data_size = sizeof(struct stop),
    .release = release,
};
