#include "rebuild/recheck.h"

enum { LOOK_AGAIN_MS = 500 };

bool gsi_recheck_target_replicas(struct gsi_run *run)
{
    return gsi_rebuild_is_unfenced(run) || !gsi_table_has_replicas(run->target.table) ||
           gsi_fail(&run->task.error, GSI_E_REFUSED,
                    "%s has replicas, and a write in another Region would pass its fence and could be lost. "
                    "Remove the replicas until after the cutover, and run this again",
                    run->target.table->label);
}

bool gsi_recheck_replicas(struct gsi_run *run)
{
    /* A legacy global table has its owner's stream, and 0.1.0 began rebuilds of such tables. */
    struct gsi_legacy_check *legacy = &gsi_rebuild_of(run)->legacy;
    if (!gsi_state_of(run)->stream.own &&
        !gsi_legacy_check_step(legacy, run->source.client, run->source.table))
        return false;
    if (!gsi_table_has_replicas(run->source.table) && legacy->answer != GSI_LEGACY_YES)
        return gsi_recheck_target_replicas(run);
    return gsi_fail(&run->task.error, GSI_E_REFUSED,
                    "%s has replicas, whose writes would be lost after a cutover in this Region. Remove the "
                    "replicas first, and run this again",
                    run->source.table->label);
}

/* A planned GSI that the target cannot be queried by, or NULL. */
static const struct gsi_index *unusable_index(const struct gsi_run *run)
{
    const struct gsi_table *planned = gsi_state_of(run)->load.planned;
    for (size_t i = 0; planned && i < planned->indexes.count; i++) {
        const struct gsi_index *wanted = &planned->indexes.at[i];
        const struct gsi_index *index = gsi_index_find(&run->target.table->indexes, wanted->name);
        if (!wanted->local && (!index || !gsi_index_equal(index, wanted) || gsi_index_is_building(index) ||
                               gsi_index_is_deleting(index)))
            return wanted;
    }
    return NULL;
}

static bool refuse_unusable(struct gsi_run *run, const struct gsi_index *wanted)
{
    struct gsi_buf definition = {0};
    gsi_index_text(wanted, &definition);
    gsi_fail(&run->task.error, GSI_E_REFUSED,
             "%s was to have the index %s (%s), which is missing, different or not ACTIVE. Add it again with "
             "aws dynamodb update-table, and run this once it is ACTIVE; or abort and start again",
             run->target.table->label, wanted->name, gsi_buf_text(&definition));
    gsi_buf_free(&definition);
    return false;
}

/* No fence keeps a deployment from dropping an index. A stale description may lack one that was just built.
 */
static bool require_planned_indexes(struct gsi_run *run)
{
    uint64_t *describe_ms = &gsi_rebuild_of(run)->describe_ms;
    while (unusable_index(run)) {
        if (gsi_run_phase_has_lasted(run, gsi_client_service(run->target.client)->description_ms))
            return refuse_unusable(run, unusable_index(run));
        if (!gsi_task_reached(&run->task, *describe_ms) ||
            !gsi_control_describe(run->target.control, &run->target.table))
            return false;
        *describe_ms = gsi_task_now_ms(&run->task) + LOOK_AGAIN_MS;
    }
    return true;
}

static bool is_lost(const struct gsi_run *run, const struct gsi_index *index)
{
    return !gsi_index_is_deleting(index) && !gsi_index_find(&run->target.table->indexes, index->name) &&
           !gsi_names_have(gsi_state_of(run)->dropped_indexes, index->name);
}

/* Where the state does not say which indexes were given up, any may have been. */
static bool require_source_indexes(struct gsi_run *run)
{
    const struct gsi_table *source = run->source.table, *target = run->target.table;
    for (size_t i = 0; i < source->indexes.count; i++) {
        const struct gsi_index *index = &source->indexes.at[i];
        if (!is_lost(run, index))
            continue;
        if (gsi_state_of(run)->dropped_indexes && !run->request->allow_index_in_use)
            return gsi_fail(
                &run->task.error, GSI_E_REFUSED,
                "%s has the index %s and %s does not, so its queries would fail after the cutover. "
                "Add it there with aws dynamodb update-table. If its readers have moved, or may "
                "fail, add --allow-index-in-use",
                source->label, index->name, target->label);
        gsi_task_note(&run->task, GSI_WARNING, "%s lacks the index %s of %s", target->label, index->name,
                      source->label);
    }
    return true;
}

bool gsi_recheck_indexes(struct gsi_run *run)
{
    return require_planned_indexes(run) && require_source_indexes(run);
}

bool gsi_next_gsi_given_up(const struct gsi_run *run, struct gsi_table_part *part)
{
    while (gsi_table_next_part(run->source.table, part))
        if (part->index && !gsi_index_find(&run->target.table->indexes, part->index))
            return true;
    return false;
}

bool gsi_recheck_index_reads(struct gsi_run *run)
{
    struct gsi_traffic *traffic = &gsi_rebuild_of(run)->traffic;
    const struct gsi_table *source = run->source.table, *target = run->target.table;
    if (run->request->allow_index_in_use || gsi_state_of(run)->allows_index_in_use ||
        !gsi_state_of(run)->dropped_indexes)
        return true;
    for (struct gsi_table_part part = {0}; gsi_next_gsi_given_up(run, &part);) {
        if (!gsi_traffic_step(traffic, run->source.client, source))
            return false;
        if (gsi_traffic_of(traffic, part.index, GSI_TRAFFIC_READS).peak_per_s > 0)
            return gsi_fail(
                &run->task.error, GSI_E_REFUSED,
                "CloudWatch shows reads of the index %s of %s in the last %d hours, and %s lacks it. "
                "Move its readers first. If they have moved or may fail, or the reads were add-gsi's count "
                "of the index, add --allow-index-in-use",
                part.index, source->label, GSI_TRAFFIC_HOURS, target->label);
    }
    gsi_traffic_free(traffic);
    return true;
}

bool gsi_recheck_retirement(struct gsi_run *run)
{
    struct gsi_settings *settings = gsi_rebuild_of(run)->settings;
    return gsi_settings_read(settings) &&
           (!gsi_settings_show_retired(settings, gsi_state_of(run)->fences.token) ||
            gsi_fail(&run->task.error, GSI_E_REFUSED,
                     "another rebuild has retired %s, so %s would lack the writes made since that cutover. "
                     "Abort this one",
                     run->source.table->label, run->target.table->label));
}
