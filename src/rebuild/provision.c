#include "rebuild/provision.h"

#include <inttypes.h>

#include "engine/load_capacity.h"
#include "engine/report.h"
#include "engine/worker_share.h"
#include "plan/loads.h"

/* At less than this, a load would take longer than anyone means it to. */
enum { LEAST_USEFUL_UNITS = 100 };

static size_t gsis_during_load(const struct gsi_load_state *load)
{
    return load->route.defers_indexes ? 0 : gsi_count_gsis(&load->planned->indexes);
}

static int64_t spare_units(struct gsi_run *run, const struct gsi_quota *quota)
{
    int64_t account = quota->account_units ? quota->account_units : GSI_ACCOUNT_QUOTA;
    int64_t source = gsi_run_has_two_places(run) ? 0 : gsi_throughput_provisioned(run->source.table).write;
    int64_t used = GSI_MAX(quota->used_units, source);
    if (gsi_quota_problem(quota))
        gsi_task_note(&run->task, GSI_WARNING,
                      "taking the account's quota to be %" PRId64 " write units, of which %" PRId64
                      " are in use, since not all could be read: %s",
                      account, used, gsi_quota_problem(quota));
    return account - used;
}

static int64_t load_units(const struct gsi_run *run)
{
    return run->request->load_wcu ? run->request->load_wcu : gsi_state_of(run)->load.write_units;
}

/* The plan advises a --load-wcu without knowing what the account's other tables take. */
static bool accept_given_rate(struct gsi_run *run, int64_t spare)
{
    struct gsi_load_state *load = &gsi_state_of(run)->load;
    int64_t share = gsi_load_quota_share(gsis_during_load(load), spare);
    load->write_units = load_units(run);
    if (load->write_units > share)
        gsi_report_finding(run, "warning", "load_takes_quota", NULL,
                           "--load-wcu %" PRId64 " takes over half of the %" PRId64
                           " write units that the account's quota has to spare, so auto scaling of other "
                           "tables may be refused during the copy. %" PRId64 " would not",
                           load->write_units, GSI_MAX(spare, 0), share);
    return true;
}

bool gsi_provision_choose_rate(struct gsi_run *run)
{
    struct gsi_rebuild *rebuild = gsi_rebuild_of(run);
    struct gsi_load_state *load = &rebuild->state.load;
    const struct gsi_request *request = run->request;
    struct gsi_quota *quota = &rebuild->loading.quota;
    if (load->write_units) {
        load->write_units = load_units(run);
        return true;
    }
    if (!gsi_quota_step(quota, run->target.client))
        return false;
    int64_t spare = spare_units(run, quota);
    if (request->load_wcu)
        return accept_given_rate(run, spare);
    int64_t units =
        gsi_load_write_units(request, run->plan, run->source.table, gsis_during_load(load), spare);
    if (units < LEAST_USEFUL_UNITS && units < gsi_load_write_units(request, run->plan, run->source.table,
                                                                   gsis_during_load(load), INT64_MAX))
        return gsi_fail(&run->task.error, GSI_E_REFUSED,
                        "the account's quota has only %" PRId64
                        " write units to spare, and production needs half of them. Have the quota raised, "
                        "choose a rate with --load-wcu, or close the rebuild with abort, then load on demand",
                        GSI_MAX(spare, 0));
    load->write_units = quota->table_units ? GSI_MIN(units, quota->table_units) : units;
    gsi_task_note(&run->task, GSI_INFO,
                  "loading at %" PRId64 " provisioned write units; --load-wcu sets that", load->write_units);
    return true;
}

/* At creation, a table and its GSIs share one table's quota. Any more is added afterwards. */
void gsi_provision_prepare(struct gsi_run *run, struct gsi_table *table)
{
    struct gsi_rebuild_state *state = gsi_state_of(run);
    int64_t most = GSI_TABLE_QUOTA / (int64_t)(gsis_during_load(&state->load) + 1);
    if (!state->load.planned->on_demand)
        return;
    gsi_load_capacity_expect_on_demand(&state->capacity_before);
    gsi_load_provision(table, GSI_MIN(state->load.write_units, most));
}

static bool raises(const struct gsi_run *run)
{
    const struct gsi_rebuild_state *state = gsi_state_of(run);
    return load_units(run) && state->load.route.kind != GSI_LOAD_S3 && !gsi_shares_prepared(run) &&
           (state->stage == GSI_STAGE_CREATING || state->stage == GSI_STAGE_COPYING);
}

static void note_unsettled(struct gsi_run *run)
{
    gsi_loading_of(run)->unsettled_until_ms =
        gsi_task_now_ms(&run->task) + gsi_client_service(run->target.client)->description_ms;
}

static bool raise_capacity(struct gsi_run *run)
{
    struct gsi_rebuild_state *state = gsi_state_of(run);
    if (gsi_rebuild_provisions(run)) {
        state->load.write_units = load_units(run);
        /* An abort that was refused may have put the table on demand. */
        if (state->load.planned->on_demand && !state->capacity_before)
            gsi_load_capacity_expect_on_demand(&state->capacity_before);
    }
    if (!gsi_load_capacity_raise(run, &state->capacity_before, load_units(run)))
        return false;
    if (gsi_control_may_have_changed(run->target.control))
        note_unsettled(run);
    return true;
}

const struct gsi_phase gsi_provision_raise_flow[] = {
    {"raise capacity", raise_capacity, raises},
    {0},
};

bool gsi_provision_keep_raised(struct gsi_run *run, bool copied)
{
    bool *raising = &gsi_loading_of(run)->raising;
    const struct gsi_table *latest = gsi_paced_table_latest(run->target.paced);
    if (gsi_rebuild_provisions(run) && !copied && !latest->on_demand &&
        latest->throughput.provisioned.write < load_units(run))
        *raising = true;
    if (*raising)
        *raising = !raise_capacity(run);
    return !*raising;
}

bool gsi_provision_restore(struct gsi_run *run)
{
    struct gsi_rebuild_state *state = gsi_state_of(run);
    /* It was noted for a table that add-gsi meant to create, and this one is someone else's. */
    if (gsi_rebuild_provisions(run) && !state->created_target)
        gsi_json_replace(&state->capacity_before, NULL);
    return gsi_load_capacity_restore(run, &state->capacity_before);
}

static bool has_raised_capacity(const struct gsi_run *run)
{
    return gsi_state_of(run)->capacity_before != NULL;
}

static bool lacks_caps(const struct gsi_run *run)
{
    if (!gsi_rebuild_provisions(run) || !gsi_rebuild_is_verifying(run) || !run->target.table->on_demand)
        return false;
    json_t *request =
        gsi_throughput_request(GSI_CAPACITY_LOWER, run->target.table, gsi_state_of(run)->load.planned);
    bool differs = request != NULL;
    json_decref(request);
    return differs;
}

static bool set_caps(struct gsi_run *run)
{
    return gsi_control_set_capacity(run->target.control, GSI_CAPACITY_LOWER, gsi_state_of(run)->load.planned,
                                    &run->target.table, NULL);
}

const struct gsi_phase gsi_provision_end_flow[] = {
    {"restore capacity", gsi_provision_restore, has_raised_capacity},
    {"restore capacity", set_caps, lacks_caps},
    {0},
};

static bool may_be_in_use(const struct gsi_run *run)
{
    return run->request->keep_target || gsi_state_of(run)->kept_target ||
           gsi_state_of(run)->target_evidence == GSI_TARGET_FOREIGN;
}

/* Without the lease, or with workers, someone else may be loading the table. */
static bool has_stopped_loading(const struct gsi_run *run, enum gsi_code outcome)
{
    const struct gsi_rebuild_state *state = gsi_state_of(run);
    return gsi_rebuild_provisions(run) && state->capacity_before && state->created_target &&
           state->stage != GSI_STAGE_ABORTING && gsi_table_is_tied(&state->target, run->target.table) &&
           outcome != GSI_E_BUSY && outcome != GSI_E_STATE && !gsi_shares_prepared(run);
}

bool gsi_provision_undo(struct gsi_run *run, enum gsi_code outcome)
{
    struct gsi_loading *loading = gsi_loading_of(run);
    if (!has_stopped_loading(run, outcome) || may_be_in_use(run))
        return true;
    if (!loading->lowering) { /* the control may be in the middle of another step, or gone after a restart */
        if (run->target.control && gsi_control_may_be_changing(run->target.control))
            note_unsettled(run);
        gsi_control_free(run->target.control);
        run->target.control = gsi_control_new(run->target.client, run->target.table->name);
        loading->lowering = true;
    }
    if (!gsi_task_reached(&run->task, loading->unsettled_until_ms) ||
        !gsi_load_capacity_lower(run, gsi_state_of(run)->capacity_before))
        return false;
    /* A table that had nothing to lower may still get the raise that was on its way. */
    loading->lowered = !loading->unsettled_until_ms || gsi_control_was_accepted(run->target.control) ||
                       gsi_control_may_have_changed(run->target.control);
    if (loading->lowered)
        gsi_task_note(&run->task, GSI_INFO, "lowered the capacity of %s until the load goes on",
                      run->target.table->label);
    return true;
}

void gsi_provision_conclude(struct gsi_run *run)
{
    const struct gsi_rebuild_state *state = gsi_state_of(run);
    if (!gsi_loading_of(run)->lowered && state->stage != GSI_STAGE_ABORTED)
        gsi_load_capacity_report(run, run->target.table, state->capacity_before);
}
