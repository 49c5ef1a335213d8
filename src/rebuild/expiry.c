#include "rebuild/expiry.h"

#include "engine/report.h"
#include "engine/tables.h"
#include "rebuild/catch_up.h"

/* When the deletions of the last such time to live have ended, or 0 if none is known. */
static int64_t end_s(const struct gsi_run *run)
{
    int64_t seen_s = gsi_state_of(run)->target_expired_s;
    return seen_s ? seen_s + (int64_t)(gsi_client_service(run->target.client)->late_expiry_ms / 1000) : 0;
}

bool gsi_expiry_check(struct gsi_run *run)
{
    struct gsi_rebuild_state *state = gsi_state_of(run);
    const char *source = run->source.table->label, *target = run->target.table->label;
    if (!gsi_tables_read_ttl(run))
        return false;
    int64_t now_s = (int64_t)gsi_client_time(run->target.client);
    bool is_known = gsi_settings_ttl_is_known(run->target.settings);
    const char *attribute = is_known ? run->route.target_ttl : state->target_ttl;
    if (gsi_settings_ttl_is_known(run->source.settings))
        gsi_rebuild_state_heed_ttl(state, run->route.source_ttl, attribute, now_s);
    if (gsi_tables_source_never_expires_by(run, attribute))
        return gsi_run_save(run) &&
               gsi_fail(&run->task.error, GSI_E_REFUSED,
                        "%s expires items by %s and %s does not, so items would vanish from the copy. Turn "
                        "time to live off there until after the cutover%s",
                        target, attribute, source,
                        is_known ? "" : ", and allow DescribeTimeToLive to show that");
    return attribute || now_s >= end_s(run) ||
           (gsi_run_save(run) &&
            gsi_fail(
                &run->task.error, GSI_E_REFUSED,
                "%s has had a time to live that %s lacks, and DynamoDB goes on deleting items for a while "
                "after it is turned off. Run this again after %s",
                target, source, gsi_time_text(end_s(run)).text));
}

bool gsi_expiry_check_afresh(struct gsi_run *run)
{
    if (gsi_run_phase_begins(run))
        gsi_tables_forget_ttl(run);
    bool had_gap = gsi_rebuild_has_source_gap(run);
    if (!gsi_expiry_check(run))
        return false;
    if (!gsi_rebuild_is_live(run) || had_gap || !gsi_rebuild_has_source_gap(run))
        return true;
    gsi_rebuild_stop_jobs(run);
    gsi_run_restart(run, "someone has changed a time to live");
    return false;
}

bool gsi_expiry_look_back(struct gsi_run *run)
{
    struct gsi_rebuild *rebuild = gsi_rebuild_of(run);
    struct gsi_traffic *traffic = &rebuild->traffic;
    const struct gsi_table *target = run->target.table;
    if (!gsi_tables_read_ttl(run))
        return false;
    if (!run->route.target_lacks_ttl)
        return true;
    int64_t expired_s = 0;
    int64_t begun_s = GSI_MAX(rebuild->state.begun_s, rebuild->state.target.created_ms / 1000);
    if (!gsi_traffic_last_expiry(traffic, run->target.client, target, GSI_MAX(end_s(run), begun_s),
                                 &expired_s))
        return false;
    if (expired_s) {
        gsi_task_note(&run->task, GSI_WARNING, "CloudWatch shows that a time to live has deleted items of %s",
                      target->label);
        gsi_rebuild_state_note_expiry(&rebuild->state, expired_s);
    } else if (!traffic->done || traffic->calls.problem) {
        gsi_report_finding(
            run, "warning", "expiry_unknown", NULL,
            "CloudWatch cannot tell whether %s has had a time to live between two runs: %s. If "
            "someone gave it one, add-gsi verify shows what has expired",
            target->label, traffic->done ? traffic->calls.problem : "it is slow to answer");
    }
    gsi_traffic_free(traffic);
    return true;
}
