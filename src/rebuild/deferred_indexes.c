#include "rebuild/deferred_indexes.h"

#include "engine/index_build.h"
#include "engine/report.h"
#include "engine/saved_progress.h"
#include "rebuild/catch_up.h"

static void add_indexes(struct gsi_index_list *to, const struct gsi_index_list *from, bool local)
{
    for (size_t i = 0; i < from->count; i++)
        if (from->at[i].local == local)
            gsi_index_add(to, &from->at[i]);
}

void gsi_deferred_indexes_leave_out(struct gsi_table *table)
{
    struct gsi_index_list local = {0};
    add_indexes(&local, &table->indexes, true);
    gsi_index_list_free(&table->indexes);
    table->indexes = local;
}

static bool list_indexes(struct gsi_run *run)
{
    add_indexes(&gsi_loading_of(run)->indexes, &gsi_state_of(run)->load.planned->indexes, false);
    return true;
}

static const struct gsi_index *next_index(const struct gsi_run *run)
{
    return &gsi_loading_of(run)->indexes.at[gsi_loading_of(run)->indexes_built];
}

static bool request_index(struct gsi_run *run)
{
    const char *unsupported = NULL;
    return gsi_control_add_index(run->target.control, next_index(run), &run->target.table, &unsupported,
                                 NULL) &&
           (!unsupported ||
            gsi_fail(&run->task.error, GSI_E_REFUSED,
                     "cannot add index %s to %s: %s. Close the rebuild with abort, then start again without "
                     "--defer-indexes",
                     next_index(run)->name, run->target.table->label, unsupported));
}

static bool await_index(struct gsi_run *run)
{
    struct gsi_loading *loading = gsi_loading_of(run);
    const struct gsi_index *live = gsi_index_find(&run->target.table->indexes, next_index(run)->name);
    if (live && gsi_index_is_building(live)) /* it is not the one that an earlier run counted */
        gsi_json_replace(&gsi_state_of(run)->load.count, NULL);
    if (!gsi_index_build_await(run, &run->target, next_index(run)->name, &loading->backfill))
        return false;
    gsi_task_note(&run->task, GSI_INFO, "index %s is ACTIVE", next_index(run)->name);
    return ++loading->indexes_built == loading->indexes.count || gsi_run_repeat_flow(run);
}

/* A table builds one index at a time. */
static const struct gsi_phase build_flow[] = {
    {"add index", request_index},
    {"build index", await_index},
    {0},
};

static void report_count(struct gsi_run *run)
{
    const struct gsi_loading *loading = gsi_loading_of(run);
    json_t *entries = json_array();
    for (size_t i = 0; i < loading->indexes.count; i++) {
        const char *name = loading->indexes.at[i].name;
        json_array_append_new(entries,
                              gsi_index_build_entry(name, gsi_index_find(&run->target.table->indexes, name),
                                                    gsi_index_count_totals(loading->count, i)));
    }
    gsi_report_set(run, "indexes", entries);
}

/* A backfill leaves out an item with an invalid key and says nothing, so no --verify spares the count. */
static bool count_items(struct gsi_run *run)
{
    struct gsi_loading *loading = gsi_loading_of(run);
    json_t **saved = &gsi_state_of(run)->load.count;
    if (!loading->count) {
        if (!gsi_paced_table_refresh(run->target.paced, run->target.table))
            return false;
        loading->count =
            gsi_index_count_new(run->target.paced, &loading->indexes, *saved, run->request->time_limit_ms);
    }
    if (!gsi_index_count_step(loading->count))
        return false;
    report_count(run);
    bool sound = gsi_index_build_judge(run, &loading->indexes, loading->count);
    gsi_index_count_free(loading->count);
    loading->count = NULL;
    gsi_json_replace(saved, NULL);
    return sound;
}

static bool note_counted(struct gsi_run *run)
{
    return gsi_rebuild_advance(run, GSI_ON_INDEXED);
}

const struct gsi_phase gsi_deferred_indexes_flow[] = {
    {NULL, list_indexes},
    {.flow = build_flow},
    {"catch up", gsi_catch_up_settle, gsi_rebuild_is_live},
    {"count index items", count_items},
    {"count index items", note_counted},
    {0},
};

void gsi_deferred_indexes_checkpoint(struct gsi_run *run)
{
    struct gsi_loading *loading = gsi_loading_of(run);
    if (loading->count && gsi_saved_progress_is_due(run, &loading->count_due_ms))
        gsi_json_replace(&gsi_state_of(run)->load.count, gsi_index_count_checkpoint(loading->count));
}

void gsi_deferred_indexes_progress(const struct gsi_run *run, struct gsi_progress *progress)
{
    const struct gsi_loading *loading = gsi_loading_of(run);
    if (loading->backfill)
        progress->percent = gsi_metrics_usage(loading->backfill).backfill_percent;
    if (loading->count)
        gsi_index_count_progress(loading->count, progress);
}

bool gsi_deferred_indexes_cancel(struct gsi_run *run)
{
    struct gsi_index_list *building = &gsi_loading_of(run)->indexes;
    const struct gsi_index_list *live = &run->target.table->indexes;
    const char *unsupported = NULL;
    for (size_t i = 0; gsi_run_phase_begins(run) && i < live->count; i++)
        if (gsi_index_is_building(&live->at[i]))
            gsi_index_add(building, &live->at[i]);
    return !building->count || gsi_control_drop_index(run->target.control, building->at[0].name, 0,
                                                      &run->target.table, &unsupported);
}

void gsi_deferred_indexes_conclude(struct gsi_run *run)
{
    const struct gsi_rebuild_state *state = gsi_state_of(run);
    if (state->kept_target && state->load.indexes_pending)
        gsi_report_finding(run, "warning", "indexes_pending", NULL,
                           "%s was kept before its GSIs had been built and counted. Give apply that table, "
                           "every GSI and --verify content to add and count them in place",
                           state->target.label);
}
