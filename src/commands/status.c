/* status: what the table and the saved state say, in a round trip or two. It takes no lease. */
#include "commands/machines.h"
#include "engine/index_build.h"
#include "engine/item_report.h"
#include "engine/load_capacity.h"
#include "engine/report.h"
#include "engine/worker_share.h"
#include "rebuild/lookup.h"
#include "rebuild/move.h"
#include "rebuild/state_report.h"

struct status {
    bool described;
    struct gsi_rebuild_lookup lookup;
};

static struct gsi_rebuild_lookup *lookup_of(const struct gsi_run *run)
{
    return &((struct status *)run->data)->lookup;
}

static const struct gsi_rebuild_state *rebuild_of(const struct gsi_run *run)
{
    const struct gsi_rebuild_state *own = lookup_of(run)->as_source;
    bool of_a_namesake = own && own->stage == GSI_STAGE_DONE && run->source.table &&
                         !gsi_table_is_tied(&own->source, run->source.table);
    return lookup_of(run)->as_target ? lookup_of(run)->as_target : of_a_namesake ? NULL : own;
}

static bool read_all(struct gsi_run *run)
{
    struct status *status = run->data;
    if (!status->described)
        status->described = gsi_control_find(run->source.control, &run->source.table);
    bool read = gsi_rebuild_look_up(&status->lookup, run);
    return status->lookup.store && gsi_shares_report(run, status->lookup.store) && read && status->described;
}

static bool knows_nothing(const struct gsi_run *run)
{
    return !run->source.table && !rebuild_of(run);
}

static bool describe(struct gsi_run *run)
{
    return gsi_control_describe(run->source.control, &run->source.table);
}

/* Returns an index that is not ACTIVE, or NULL. */
static const struct gsi_index *list_indexes(struct gsi_run *run)
{
    const struct gsi_index *changing = NULL;
    for (size_t i = 0; run->source.table && i < run->source.table->indexes.count; i++) {
        const struct gsi_index *index = &run->source.table->indexes.at[i];
        json_array_append_new(gsi_json_array_in(run->report, "indexes"),
                              gsi_index_build_entry(index->name, index, NULL));
        if (!index->local && strcmp(index->status, "ACTIVE") != 0)
            changing = index;
    }
    return changing;
}

/* What a run that was killed during its load is costing. */
static void report_idle_capacity(struct gsi_run *run, const struct gsi_rebuild_state *rebuild)
{
    const struct gsi_rebuild_lookup *lookup = lookup_of(run);
    const struct gsi_table *target = lookup->as_target ? run->source.table : lookup->target;
    if (!lookup->running && !rebuild->target_is_gone &&
        (!target || gsi_load_capacity_is_raised(target, rebuild->capacity_before)))
        gsi_load_capacity_report(run, target, rebuild->capacity_before);
}

static bool report(struct gsi_run *run)
{
    const struct gsi_index *changing = list_indexes(run);
    const struct gsi_rebuild_state *rebuild = rebuild_of(run);
    const char *table = run->source.label;
    if (!changing && !gsi_rebuild_lookup_require_readable(lookup_of(run), run))
        return false;
    const char *moving_from = gsi_rebuild_moving_into(lookup_of(run), run->source.table);
    if (moving_from) {
        gsi_report_state(
            run, "copying",
            "%s is the target of an open move from %s. The status of that table tells how far it has come.",
            table, moving_from);
    } else if (rebuild) {
        int64_t read_s = gsi_json_integer(rebuild->stream.position, "read_at");
        gsi_rebuild_report(run, rebuild);
        if (!gsi_move_require_directed(run, rebuild))
            return false;
        gsi_report_set(run, "running", json_boolean(lookup_of(run)->running));
        gsi_report_copy(run, &rebuild->copy);
        report_idle_capacity(run, rebuild);
        if (read_s)
            gsi_report_set(run, "sync", json_pack("{s:o}", "caught_up_at", gsi_json_time(read_s)));
    } else if (json_object_get(run->report, "shards")) {
        gsi_report_state(run, "copying",
                         "A sharded job on %s is open. Once all shards have finished, its command "
                         "without --shard does the rest.",
                         table);
    } else if (changing) {
        gsi_report_state(run, "building", "Index %s of %s is %s.", changing->name, table, changing->status);
    } else {
        gsi_report_state(run, "none", "No migration of %s is under way.", table);
    }
    return true;
}

static void release(struct gsi_run *run)
{
    gsi_shares_free(run->shares); /* its records are in the lookup's store */
    run->shares = NULL;
    gsi_rebuild_lookup_free(lookup_of(run));
}

static const struct gsi_phase flow[] = {
    {"inspect", read_all},
    {"inspect", describe, knows_nothing},
    {"inspect", report},
    {0},
};

const struct gsi_machine gsi_status_machine = {
    .flow = flow,
    .data_size = sizeof(struct status),
    .release = release,
};
