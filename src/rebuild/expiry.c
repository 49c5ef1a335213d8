#include "rebuild/expiry.h"

#include "engine/tables.h"

/* When the deletions of the last such time to live have ended, or 0 if none is known. */
static int64_t end_s(const struct gsi_run *run)
{
    int64_t seen_s = gsi_state_of(run)->target_expired_s;
    return seen_s ? seen_s + (int64_t)(gsi_client_service(run->target.client)->late_expiry_ms / 1000) : 0;
}

bool gsi_expiry_check(struct gsi_run *run)
{
    if (!gsi_tables_read_ttl(run))
        return false;
    int64_t now_s = (int64_t)gsi_client_time(run->target.client);
    if (gsi_settings_ttl_is_known(run->source.settings))
        gsi_rebuild_state_heed_ttl(gsi_state_of(run), run->route.source_ttl, run->route.target_ttl, now_s);
    if (gsi_tables_only_target_expires(run))
        return gsi_run_save(run) &&
               gsi_fail(&run->task.error, GSI_E_REFUSED,
                        "%s expires items by %s and %s does not, so items would vanish from the copy. Turn "
                        "time to live off there until after the cutover",
                        run->target.table->label, run->route.target_ttl, run->source.table->label);
    if (run->route.target_ttl || now_s >= end_s(run))
        return true;
    return gsi_run_save(run) &&
           gsi_fail(
               &run->task.error, GSI_E_REFUSED,
               "%s has had a time to live that %s lacks, and DynamoDB goes on deleting items for a while "
               "after it is turned off. Run this again after %s, to put them back",
               run->target.table->label, run->source.table->label, gsi_time_text(end_s(run)).text);
}

bool gsi_expiry_look_back(struct gsi_run *run)
{
    struct gsi_rebuild *rebuild = gsi_rebuild_of(run);
    if (!gsi_tables_read_ttl(run))
        return false;
    if (run->route.target_ttl)
        return true;
    int64_t expired_s = 0;
    if (!gsi_traffic_last_expiry(&rebuild->traffic, run->target.client, run->target.table,
                                 GSI_MAX(end_s(run), rebuild->state.target.created_ms / 1000), &expired_s))
        return false;
    if (expired_s) {
        gsi_task_note(&run->task, GSI_WARNING, "CloudWatch shows that a time to live has deleted items of %s",
                      run->target.table->label);
        gsi_rebuild_state_note_expiry(&rebuild->state, expired_s);
    }
    return true;
}
