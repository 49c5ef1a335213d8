#include "commands/overview.h"

#include "engine/index_build.h"
#include "engine/item_report.h"
#include "engine/report.h"
#include "engine/worker_share.h"
#include "rebuild/state_report.h"

const struct gsi_rebuild_state *gsi_overview_rebuild(const struct gsi_overview *overview,
                                                     const struct gsi_run *run)
{
    const struct gsi_rebuild_state *own = overview->lookup.as_source;
    bool of_a_namesake = own && own->stage == GSI_STAGE_DONE && run->source.table &&
                         !gsi_table_is_tied(&own->source, run->source.table);
    return overview->lookup.as_target ? overview->lookup.as_target : of_a_namesake ? NULL : own;
}

const char *gsi_overview_open_job(const struct gsi_overview *overview, const struct gsi_run *run)
{
    const struct gsi_rebuild_state *rebuild = gsi_overview_rebuild(overview, run);
    const struct gsi_rebuild_lookup *lookup = &overview->lookup;
    if (!rebuild || rebuild->stage == GSI_STAGE_DONE)
        return NULL;
    return gsi_record_id(lookup->as_target ? lookup->other_record : lookup->own_record);
}

bool gsi_overview_read(struct gsi_overview *overview, struct gsi_run *run, struct gsi_survey *survey)
{
    if (!overview->described)
        overview->described = gsi_control_find(run->source.control, &run->source.table);
    bool surveyed = gsi_survey_step(survey, run);
    bool read = gsi_rebuild_look_up(&overview->lookup, run);
    return overview->lookup.store && gsi_shares_report(run, overview->lookup.store) && read && surveyed &&
           overview->described;
}

bool gsi_overview_is_leased(const struct gsi_overview *overview, const struct gsi_run *run)
{
    const json_t *shards = json_object_get(run->report, "shards");
    for (size_t i = 0; i < json_array_size(shards); i++)
        if (gsi_json_flag(json_array_get(shards, i), "running"))
            return true;
    return overview->lookup.running;
}

json_t *gsi_overview_runs(const struct gsi_overview *overview, const struct gsi_run *run,
                          const struct gsi_survey *survey)
{
    json_t *all = gsi_survey_runs(survey, run), *runs = json_array(), *notice;
    const char *job = gsi_overview_open_job(overview, run);
    size_t i;
    json_array_foreach (all, i, notice)
        if (gsi_json_is(notice, "job", job ? job : gsi_record_id(overview->lookup.own_record)) ||
            gsi_notice_is_on(notice, run->source.table))
            json_array_append(runs, notice);
    json_decref(all);
    return runs;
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

static void report_rebuild(const struct gsi_overview *overview, struct gsi_run *run,
                           const struct gsi_rebuild_state *rebuild)
{
    int64_t read_s = gsi_json_integer(rebuild->stream.position, "read_at");
    gsi_report_set(run, "running", json_boolean(overview->lookup.running));
    gsi_rebuild_report(run, rebuild);
    gsi_rebuild_report_fences(run, rebuild);
    gsi_report_copy(run, &rebuild->copy);
    if (read_s)
        gsi_report_set(run, "sync", json_pack("{s:o}", "caught_up_at", gsi_json_time(read_s)));
}

bool gsi_overview_report(const struct gsi_overview *overview, struct gsi_run *run,
                         const struct gsi_survey *survey)
{
    const struct gsi_index *changing = list_indexes(run);
    const struct gsi_rebuild_state *rebuild = gsi_overview_rebuild(overview, run);
    const char *table = run->source.label;
    const char *moving_from = gsi_rebuild_moving_into(&overview->lookup, run->source.table);
    if (moving_from) {
        gsi_report_state(
            run, "copying",
            "%s is the target of an open move from %s. The status of that table tells how far it has come.",
            table, moving_from);
    } else if (rebuild) {
        report_rebuild(overview, run, rebuild);
    } else if (json_object_get(run->report, "shards")) {
        gsi_report_state(run, "copying",
                         "A sharded job on %s is open. Once all shards have finished, its command "
                         "without --shard does the rest.",
                         table);
    } else if (changing) {
        gsi_report_state(run, "building", "Index %s of %s is %s.", changing->name, table, changing->status);
    } else {
        char *where = gsi_survey_where(survey);
        gsi_report_state(run, "none", "No migration of %s is under way, as far as the records %s show.",
                         table, where);
        free(where);
    }
    gsi_overview_report_runs(overview, run, survey);
    gsi_overview_report_bill(overview, run, moving_from ? NULL : rebuild);
    if (survey->error.code && (!overview->lookup.denied || json_object_get(run->report, "runs")))
        gsi_report_finding(run, "warning", "runs_unknown", NULL, "there may be runs that are not shown: %s",
                           survey->error.message);
    return changing || json_object_get(run->report, "runs") ||
           gsi_rebuild_lookup_require_readable(&overview->lookup, run);
}

void gsi_overview_free(struct gsi_overview *overview, struct gsi_run *run)
{
    gsi_shares_free(run->shares); /* its records are in the lookup's store */
    run->shares = NULL;
    gsi_rebuild_lookup_free(&overview->lookup);
    overview->described = false;
}
