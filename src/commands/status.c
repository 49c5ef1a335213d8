/* status: one table's overview, or that of every migration. With --watch, again for as long as any is at
 * work.
 *
 * For a list, each table in turn is the run's table, with a report of its own. */
#include "commands/machines.h"
#include "commands/overview.h"
#include "engine/report.h"
#include "engine/worker_share.h"
#include "rebuild/move.h"
#include "schema/rules.h"

enum { WATCH_EVERY_MS = 2000 };

struct status {
    struct gsi_survey survey;
    struct gsi_overview overview;
    bool lists;
    json_t *tables;     /* that are yet to be listed, in reverse order */
    json_t *migrations; /* listed so far */
    struct gsi_error first_error;
    json_t *last; /* the latest complete report */
};

static struct status *status_of(const struct gsi_run *run)
{
    return run->data;
}

static bool lists(const struct gsi_run *run)
{
    return status_of(run)->lists;
}

static bool names_table(const struct gsi_run *run)
{
    return !lists(run);
}

static void begin_report(struct gsi_run *run)
{
    gsi_overview_free(&status_of(run)->overview, run);
    gsi_json_replace(&run->report, json_object());
    gsi_report_begin(run);
}

static bool begin_look(struct gsi_run *run)
{
    gsi_survey_again(&status_of(run)->survey);
    begin_report(run);
    return true;
}

static bool read_table(struct gsi_run *run)
{
    return gsi_overview_read(&status_of(run)->overview, run, &status_of(run)->survey);
}

static bool knows_nothing(const struct gsi_run *run)
{
    return !run->source.table && !gsi_overview_rebuild(&status_of(run)->overview, run);
}

static bool describe(struct gsi_run *run)
{
    return gsi_control_describe(run->source.control, &run->source.table);
}

static bool report_table(struct gsi_run *run)
{
    struct status *status = status_of(run);
    return gsi_overview_report(&status->overview, run, &status->survey) &&
           gsi_move_require_directed(run, gsi_overview_rebuild(&status->overview, run));
}

static const struct gsi_phase table_flow[] = {
    {NULL, read_table},
    {NULL, describe, knows_nothing},
    {NULL, report_table},
    {0},
};

static void add_table(json_t *tables, const char *name)
{
    size_t at = 0;
    while (at < json_array_size(tables) && strcmp(json_string_value(json_array_get(tables, at)), name) > 0)
        at++;
    if (gsi_name_is_valid(name) && !gsi_text_equal(json_string_value(json_array_get(tables, at)), name))
        json_array_insert_new(tables, at, json_string(name));
}

static bool find_tables(struct gsi_run *run)
{
    static const char *const prefixes[] = {GSI_REBUILD_RECORD "#", GSI_SHARES_POINTER "#"};
    struct status *status = status_of(run);
    if (!gsi_survey_step(&status->survey, run) || !gsi_survey_require_complete(&status->survey, run))
        return false;
    gsi_json_replace(&status->tables, json_array());
    gsi_json_replace(&status->migrations, json_array());
    json_t *runs = gsi_survey_runs(&status->survey, run), *value;
    const char *id;
    json_object_foreach (gsi_notices_found(status->survey.places[0]), id, value)
        for (size_t i = 0; i < GSI_COUNT(prefixes); i++)
            if (strncmp(id, prefixes[i], strlen(prefixes[i])) == 0)
                add_table(status->tables, id + strlen(prefixes[i]));
    for (size_t i = 0; i < json_array_size(runs); i++)
        add_table(status->tables, gsi_json_text(json_array_get(runs, i), "table"));
    json_decref(runs);
    return true;
}

/* NULL for none. */
static void turn_to(struct gsi_run *run, const char *table)
{
    gsi_control_free(run->source.control);
    gsi_table_free(run->source.table);
    free(run->request->table);
    run->request->table = gsi_strdup(table);
    run->source.table = NULL;
    run->source.control = table ? gsi_control_new(run->source.client, table) : NULL;
    begin_report(run);
}

/* A table that cannot be read is listed with its error. Of a revert's two tables, only the source is listed.
 */
static bool list_tables(struct gsi_run *run)
{
    struct status *status = status_of(run);
    for (size_t left; (left = json_array_size(status->tables)); json_array_remove(status->tables, left - 1)) {
        if (!run->request->table)
            turn_to(run, json_string_value(json_array_get(status->tables, left - 1)));
        bool read = read_table(run) && gsi_overview_report(&status->overview, run, &status->survey);
        if (!read && !gsi_task_failed(&run->task))
            return false;
        gsi_report_end(run, &run->task.error);
        if (!read || (!gsi_json_is(run->report, "state", "none") && !status->overview.lookup.as_target))
            json_array_append(status->migrations, run->report);
        if (!read)
            gsi_fail_with(&status->first_error, &run->task.error);
        run->task.error = (struct gsi_error){0};
        turn_to(run, NULL);
    }
    return true;
}

static bool report_list(struct gsi_run *run)
{
    struct status *status = status_of(run);
    size_t count = json_array_size(status->migrations);
    gsi_report_set(run, "migrations", json_incref(status->migrations));
    char *where = gsi_survey_where(&status->survey);
    gsi_report_state(run, "none", "The records %s show %zu migration%s in %s.", where, count,
                     count == 1 ? "" : "s", gsi_client_region(run->source.client));
    free(where);
    return true;
}

static const struct gsi_phase list_flow[] = {
    {NULL, find_tables},
    {NULL, list_tables},
    {NULL, report_list},
    {0},
};

static bool is_at_work(const json_t *report)
{
    const json_t *migrations = json_object_get(report, "migrations");
    bool at_work = gsi_json_flag(report, "running") || gsi_json_is(report, "state", "building");
    for (size_t i = 0; i < json_array_size(migrations) && !at_work; i++)
        at_work = is_at_work(json_array_get(migrations, i));
    return at_work;
}

static void tell_change(struct gsi_run *run, const json_t *report, const json_t *before)
{
    const char *summary = gsi_json_text(report, "summary");
    if (!gsi_json_is(before, "summary", summary))
        gsi_task_note(&run->task, GSI_INFO, "%s", summary);
}

static void tell_changes(struct gsi_run *run)
{
    const json_t *last = status_of(run)->last;
    const json_t *now = json_object_get(run->report, "migrations"),
                 *before = json_object_get(last, "migrations");
    tell_change(run, run->report, last);
    for (size_t i = 0; i < json_array_size(now); i++)
        tell_change(run, json_array_get(now, i), json_array_get(before, i));
}

/* The progress line is that of the run which is being watched; in a list, of the first that is at work. */
static const json_t *watched(const struct status *status)
{
    const json_t *migrations = json_object_get(status->last, "migrations");
    for (size_t i = 0; i < json_array_size(migrations); i++)
        if (json_object_get(json_array_get(migrations, i), "progress"))
            return json_array_get(migrations, i);
    return status->last;
}

static bool end_look(struct gsi_run *run)
{
    struct status *status = status_of(run);
    bool goes_on = run->request->watch && is_at_work(run->report);
    if (goes_on)
        tell_changes(run);
    gsi_json_replace(&status->last, json_incref(run->report));
    if (status->first_error.code)
        return gsi_fail_with(&run->task.error, &status->first_error);
    if (!goes_on)
        return gsi_run_succeed(run);
    const json_t *report = watched(status);
    const char *phase = gsi_json_text(report, "progress.phase");
    char *name = gsi_format("%s: %s", gsi_json_text(report, "table"), *phase ? phase : "waiting");
    gsi_run_rename_phase(run, name);
    free(name);
    return true;
}

static bool wait_and_repeat(struct gsi_run *run)
{
    return gsi_run_phase_has_lasted(run, WATCH_EVERY_MS) && gsi_run_repeat_flow(run);
}

static void progress(struct gsi_run *run, struct gsi_progress *progress)
{
    const json_t *figures = json_object_get(watched(status_of(run)), "progress");
    if (figures)
        *progress = gsi_progress_load(figures);
}

/* A stop may come in the middle of a look. */
static void conclude(struct gsi_run *run)
{
    struct status *status = status_of(run);
    if (status->lists && run->request->table)
        turn_to(run, NULL);
    if (status->last)
        gsi_json_replace(&run->report, json_incref(status->last));
}

static void release(struct gsi_run *run)
{
    struct status *status = status_of(run);
    gsi_overview_free(&status->overview, run);
    gsi_survey_free(&status->survey);
    json_decref(status->tables);
    json_decref(status->migrations);
    json_decref(status->last);
}

static const struct gsi_phase look_flow[] = {
    {NULL, begin_look},
    {.flow = table_flow, .applies = names_table},
    {.flow = list_flow, .applies = lists},
    {NULL, end_look},
    {NULL, wait_and_repeat},
    {0},
};

static bool begin(struct gsi_run *run)
{
    status_of(run)->lists = !run->request->table;
    return true;
}

static const struct gsi_phase flow[] = {
    {"inspect", begin},
    {.flow = look_flow},
    {0},
};

const struct gsi_machine gsi_status_machine = {
    .flow = flow,
    .data_size = sizeof(struct status),
    .progress = progress,
    .conclude = conclude,
    .release = release,
};
