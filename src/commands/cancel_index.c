/* abort TABLE --index NAME: cancels the build of a GSI. An index that is built is never touched. */
#include "commands/in_place.h"
#include "commands/machines.h"
#include "engine/report.h"

static const struct gsi_index *live_index(const struct gsi_run *run)
{
    return run->source.table ? gsi_index_find(&run->source.table->indexes, run->request->index) : NULL;
}

/* A repeated abort finds nothing, and succeeds. But if another build is running, the name is a typo. */
static bool end_without_index(struct gsi_run *run)
{
    const struct gsi_table *table = run->source.table;
    for (size_t i = 0; i < table->indexes.count; i++)
        if (gsi_index_is_building(&table->indexes.at[i]))
            return gsi_fail(&run->task.error, GSI_E_USAGE, "%s has no index %s. The one being built is %s",
                            table->name, run->request->index, table->indexes.at[i].name);
    gsi_report_state(run, "none", "%s has no index %s, so there is nothing to cancel.", table->name,
                     run->request->index);
    return gsi_run_succeed(run);
}

static bool inspect(struct gsi_run *run)
{
    if (!gsi_control_describe(run->source.control, &run->source.table))
        return false;
    const struct gsi_index *index = live_index(run);
    return index ? gsi_index_check_cancellable(index, &run->task.error) : end_without_index(run);
}

static bool is_building(const struct gsi_run *run)
{
    return gsi_index_is_building(live_index(run));
}

static bool ask(struct gsi_run *run)
{
    return gsi_run_consent(run, "Cancel the build of index %s on %s? Its progress is lost.",
                           run->request->index, run->source.table->name);
}

static bool cancel(struct gsi_run *run)
{
    const char *unsupported = NULL;
    if (!gsi_index_drop_step(run->data, run, run->request->index, GSI_DROP_ONLY_BUILDING, &unsupported))
        return false;
    if (unsupported)
        return gsi_fail(&run->task.error, GSI_E_SERVICE, "UpdateTable of %s at %s: %s. Check the endpoint",
                        run->source.table->name, gsi_client_endpoint(run->source.client), unsupported);
    gsi_report_state(run, "aborted", "The build of index %s was cancelled, and the index is gone.",
                     run->request->index);
    return true;
}

static void conclude(struct gsi_run *run)
{
    const struct gsi_index *index = live_index(run);
    if (!index)
        return;
    gsi_report_set(run, "indexes", json_pack("[o]", gsi_index_build_entry(index->name, index, NULL)));
    if (gsi_index_is_deleting(index)) {
        gsi_report_state(run, "aborting", "DynamoDB is deleting index %s.", index->name);
    } else if (gsi_index_is_building(index)) {
        gsi_report_state(run, "building", "Index %s is still being built.", index->name);
        gsi_report_next(run, GSI_COMMAND_ABORT, run->task.error.code == GSI_E_CONSENT ? "--yes" : NULL);
    } else {
        gsi_report_state(run, "done", "Index %s is built, and was left as it is.", index->name);
    }
}

static void release(struct gsi_run *run)
{
    gsi_index_drop_free(run->data);
}

static const struct gsi_phase flow[] = {
    {"inspect", inspect},
    {"inspect", ask, is_building},
    {"cancel index", cancel},
    {0},
};

const struct gsi_machine gsi_cancel_index_machine = {
    .flow = flow,
    .data_size = sizeof(struct gsi_index_drop),
    .conclude = conclude,
    .release = release,
};
