/* status: what the table and the saved state say, in a round trip or two. It takes no lease. */
#include "commands/in_place.h"
#include "engine/report.h"
#include "engine/worker_share.h"
#include "rebuild/lookup.h"
#include "rebuild/stage.h"

struct status {
    bool described;
};

static const json_t *rebuild_of(const struct gsi_run *run)
{
    const json_t *as_target = gsi_ledger_as_target(run->ledger);
    const json_t *own = gsi_ledger_as_source(run->ledger);
    bool of_a_namesake = gsi_stage_of(own) == GSI_STAGE_DONE && run->source.table &&
                         !gsi_state_is_tied(own, "source", run->source.table);
    return as_target ? as_target : of_a_namesake ? NULL : own;
}

static bool read_all(struct gsi_run *run)
{
    struct status *status = run->data;
    if (!status->described)
        status->described = gsi_control_find(run->source.control, &run->source.table);
    bool read = gsi_ledger_read(run);
    struct gsi_store *store = gsi_ledger_store(run->ledger);
    return store && gsi_shards_report(run, store) && read && status->described;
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
                              gsi_in_place_index_entry(index->name, index));
        if (!index->local && strcmp(index->status, "ACTIVE") != 0)
            changing = index;
    }
    return changing;
}

static bool report(struct gsi_run *run)
{
    const struct gsi_index *changing = list_indexes(run);
    const json_t *rebuild = rebuild_of(run);
    const char *table = gsi_run_table_name(run);
    if (!changing && !gsi_ledger_require_readable(run))
        return false;
    if (rebuild) {
        const json_t *copy = json_object_get(rebuild, "copy");
        int64_t read_s = gsi_json_integer(rebuild, "stream.position.read_at");
        gsi_stage_report(run, rebuild);
        gsi_report_set(run, "running", json_boolean(gsi_ledger_running(run->ledger)));
        if (copy)
            gsi_report_set(run, "copy",
                           json_pack("{s:O*,s:O*}", "items", json_object_get(copy, "items"), "written",
                                     json_object_get(copy, "written")));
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

static const struct gsi_phase phases[] = {
    {"inspect", read_all},
    {"inspect", describe, knows_nothing},
    {"inspect", report},
};

const struct gsi_machine gsi_status_machine = {
    .phases = phases,
    .phase_count = GSI_COUNT(phases),
    .data_size = sizeof(struct status),
};
