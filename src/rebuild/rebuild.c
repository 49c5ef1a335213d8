/* apply, as a rebuild: create the target, copy, verify. A live rebuild then stands in sync; an offline one
 * goes on to hand over. Each phase applies by the saved stage, so a rerun takes the same way and passes what
 * is done. */
#include "engine/report.h"
#include "engine/worker_share.h"
#include "rebuild/adoption.h"
#include "rebuild/checking.h"
#include "rebuild/copying.h"
#include "rebuild/handover.h"
#include "rebuild/live.h"
#include "rebuild/lookout.h"
#include "rebuild/lookup.h"
#include "rebuild/reopen.h"
#include "schema/wire.h"

struct rebuild {
    struct gsi_work work;
    struct gsi_ledger *target_ledger;
    json_t *create_request;
    bool fresh;
    bool repairs; /* offline, and the last run reported a difference */
};

static struct rebuild *rebuild_of(const struct gsi_run *run)
{
    return run->data;
}

/* A finished rebuild needs no lease, so its follower is left in peace. */
static bool skip_if_finished(struct gsi_run *run)
{
    enum gsi_standing standing;
    return gsi_ledger_admit(run, &standing) && (standing != GSI_STANDING_FINISHED || gsi_run_succeed(run));
}

static void record_plan(struct gsi_run *run)
{
    const struct gsi_plan *plan = run->plan;
    json_t *state = gsi_run_state(run);
    char *command = gsi_request_command_line(run->request, GSI_COMMAND_APPLY, run->request->table, NULL);
    json_object_clear(state);
    json_object_update_new(
        state, json_pack("{s:s,s:o,s:b,s:b,s:b,s:b,s:{s:s},s:o*}", "fingerprint", plan->fingerprint,
                         "command", gsi_json_format("%s", command), "live", !plan->offline,
                         "promised_offline", run->request->offline, "new_key", plan->new_key, "unproved",
                         true, "target", "name", plan->result->name, "derive",
                         gsi_work_save_derivation(plan->derivation, run->request->overwrite)));
    gsi_state_tie(state, "source", run->source.table);
    free(command);
}

static bool open_record(struct gsi_run *run)
{
    char *id = gsi_ledger_record_id(gsi_run_table_name(run));
    bool opened = gsi_shards_open(run, GSI_DEFAULT_STATE, id);
    free(id);
    enum gsi_standing standing;
    if (!opened || !gsi_ledger_admit_again(run, gsi_run_state(run), &standing))
        return false;
    if (standing == GSI_STANDING_FINISHED || (standing == GSI_STANDING_RESUME && gsi_copying_is_shard(run) &&
                                              gsi_run_stage(run) > GSI_STAGE_COPYING))
        return gsi_run_succeed(run);
    rebuild_of(run)->fresh = standing == GSI_STANDING_FRESH;
    return true;
}

static bool is_fresh(const struct gsi_run *run)
{
    return rebuild_of(run)->fresh;
}

static bool check_target_is_free(struct gsi_run *run)
{
    struct rebuild *rebuild = rebuild_of(run);
    const char *target = run->plan->result->name;
    if (!rebuild->target_ledger)
        rebuild->target_ledger = gsi_ledger_new(run, run->target.client, target);
    if (!gsi_ledger_step(rebuild->target_ledger))
        return false;
    const json_t *other = gsi_ledger_as_target(rebuild->target_ledger);
    if (!other && gsi_stage_of(gsi_ledger_as_source(rebuild->target_ledger)) != GSI_STAGE_DONE)
        other = gsi_ledger_as_source(rebuild->target_ledger);
    if (other)
        return gsi_fail(&run->task.error, GSI_E_REFUSED,
                        "%s is part of the open rebuild of %s. Name another table with --target", target,
                        gsi_json_text(other, "source.name"));
    return true;
}

static bool is_setting_up(const struct gsi_run *run)
{
    return is_fresh(run) || gsi_run_stage(run) == GSI_STAGE_CREATING;
}

static bool find_tables(struct gsi_run *run)
{
    if (!run->target.control)
        run->target.control = gsi_control_new(run->target.client, run->plan->result->name);
    return gsi_work_describe(run, false) &&
           (run->source.table ||
            gsi_fail(&run->task.error, GSI_E_SERVICE, "%s has just been deleted", gsi_run_table_name(run)));
}

static bool has_target(const struct gsi_run *run)
{
    return is_setting_up(run) && run->target.table;
}

static bool await_target(struct gsi_run *run)
{
    return gsi_control_await_active(run->target.control, &run->target.table);
}

/* Also for a table that we created: a lost reply to CreateTable looks like someone else's table. */
static bool check_target(struct gsi_run *run)
{
    return gsi_adoption_check_schema(run) && gsi_adoption_check_empty(run, &gsi_work_of(run)->probe);
}

static bool save_intent(struct gsi_run *run)
{
    if (!gsi_work_of(run)->saving) {
        if (is_fresh(run))
            record_plan(run);
        gsi_stage_set(run, GSI_STAGE_CREATING);
    }
    return gsi_work_save(run);
}

static bool claim_target(struct gsi_run *run)
{
    return gsi_pointer_write(&gsi_work_of(run)->pointer, run, GSI_TARGET_POINTER, run->plan->result->name,
                             gsi_run_table_name(run));
}

static bool lacks_target(const struct gsi_run *run)
{
    return is_setting_up(run) && !run->target.table;
}

static bool intend_to_create(struct gsi_run *run)
{
    json_object_set_new(json_object_get(gsi_run_state(run), "target"), "created", json_true());
    return gsi_work_save(run);
}

/* A table of that name is then someone else's, which abort must not delete. */
static void disown_target(struct gsi_run *run)
{
    json_object_set_new(json_object_get(gsi_run_state(run), "target"), "created", json_false());
}

static bool create_target(struct gsi_run *run)
{
    struct rebuild *rebuild = rebuild_of(run);
    if (!rebuild->create_request) {
        rebuild->create_request = gsi_wire_create_table(run->plan->result);
        gsi_settings_add_to_create(run->source.settings, rebuild->create_request);
    }
    if (gsi_control_create(run->target.control, rebuild->create_request, &run->target.table))
        return true;
    if (gsi_task_failed(&run->task) && gsi_control_was_refused(run->target.control))
        disown_target(run);
    return false;
}

static bool has_created(const struct gsi_run *run)
{
    return rebuild_of(run)->create_request != NULL;
}

static bool check_created(struct gsi_run *run)
{
    if (check_target(run))
        return true;
    if (run->task.error.code == GSI_E_REFUSED)
        disown_target(run);
    return false;
}

static bool tie_target(struct gsi_run *run)
{
    gsi_state_tie(gsi_run_state(run), "target", run->target.table);
    return gsi_work_route(run, gsi_run_state(run));
}

static bool is_resumed(const struct gsi_run *run)
{
    return !is_setting_up(run);
}

static bool begin_copy(struct gsi_run *run)
{
    return gsi_stage_reach(run, GSI_STAGE_COPYING);
}

static bool end_copy(struct gsi_run *run)
{
    json_object_del(gsi_run_state(run), "copy");
    return gsi_stage_reach(run, GSI_STAGE_VERIFYING);
}

static bool is_verifying(const struct gsi_run *run)
{
    return gsi_run_stage(run) == GSI_STAGE_VERIFYING;
}

static bool compares_live(const struct gsi_run *run)
{
    return gsi_live_applies(run) &&
           (run->request->verify != GSI_VERIFY_NONE || gsi_live_needs_comparison(run));
}

static bool reach_sync(struct gsi_run *run)
{
    if (!gsi_copying_verdict(run))
        return false;
    gsi_work_checkpoint(run);
    return gsi_stage_reach(run, GSI_STAGE_IN_SYNC) && gsi_run_succeed(run);
}

/* Nobody writes to the source, so a difference is first reported. Only the run after that repairs it. */
static bool decide_on_repair(struct gsi_run *run)
{
    json_t *state = gsi_run_state(run);
    rebuild_of(run)->repairs = gsi_json_flag(state, "differed") || gsi_lookout_is_unsure(run);
    if (rebuild_of(run)->repairs)
        json_object_set_new(state, "unsure", json_true());
    else if (run->request->verify == GSI_VERIFY_NONE)
        gsi_problem_list_load(&gsi_work_of(run)->rejected, json_object_get(state, "rejected"));
    return true;
}

static bool is_offline_and_verifying(const struct gsi_run *run)
{
    return is_verifying(run) && !gsi_state_is_live(gsi_run_state(run));
}

static bool repairs(const struct gsi_run *run)
{
    return rebuild_of(run)->repairs;
}

static bool repair(struct gsi_run *run)
{
    if (!gsi_work_of(run)->catchup)
        gsi_live_start(run, false);
    return gsi_checking_compare(run, (struct gsi_check){.repair = true});
}

static bool compares_offline(const struct gsi_run *run)
{
    return is_offline_and_verifying(run) && (run->request->verify != GSI_VERIFY_NONE || repairs(run));
}

static bool compare_offline(struct gsi_run *run)
{
    return gsi_checking_compare(run,
                                (struct gsi_check){.mode = gsi_checking_mode(run, true), .resumable = true});
}

static bool judge_offline(struct gsi_run *run)
{
    json_t *state = gsi_run_state(run);
    struct gsi_work *work = gsi_work_of(run);
    if (!gsi_copying_verdict(run) ||
        !gsi_checking_verdict(run, true,
                              work->verification.extra.count
                                  ? "One of them was written to. With all writers stopped, add --overwrite "
                                    "to make the target match, which deletes the extra items"
                                  : "One of them was written to, or the target cannot take some items. With "
                                    "all writers stopped, the same command makes the target match")) {
        json_object_set_new(state, "differed", json_true());
        if (work->compared)
            gsi_lookout_remember_target(run);
        return false;
    }
    if (work->compared) {
        json_object_del(state, "unproved");
        json_object_set(state, "verification", json_object_get(run->report, "verification"));
    }
    return true;
}

static void release(struct gsi_run *run)
{
    gsi_ledger_free(rebuild_of(run)->target_ledger);
    json_decref(rebuild_of(run)->create_request);
    gsi_work_release(run);
}

static const struct gsi_phase phases[] = {
    {"prepare", skip_if_finished},
    {"prepare", open_record},
    {"prepare", check_target_is_free, is_fresh},
    {"prepare", find_tables, is_setting_up},
    {"prepare", await_target, has_target},
    {"prepare", check_target, has_target},
    {"prepare", save_intent, is_setting_up},
    {"prepare", claim_target, is_setting_up},
    {"prepare", gsi_reopen_tables, is_resumed},
    {"prepare", gsi_lookout_heed_others, gsi_lookout_saw_others},
    {"stream on", gsi_live_stream_on, gsi_live_applies},
    {"create target", intend_to_create, lacks_target},
    {"create target", create_target, lacks_target},
    {"create target", check_created, has_created},
    {"create target", tie_target, is_setting_up},
    {"raise capacity", gsi_copying_raise_capacity, gsi_copying_raises},
    {"enter stream", gsi_live_follow, gsi_live_applies},

    {"copy", begin_copy, is_setting_up},
    {"copy", gsi_copying_enter_shard, gsi_copying_is_shard},
    {"copy", gsi_copying_copy, gsi_copying_is_due},
    {"copy", end_copy, gsi_copying_is_due},
    {"restore capacity", gsi_copying_restore_capacity, gsi_copying_has_raised},

    {"watch on", gsi_lookout_stream_on, gsi_live_applies},
    {"watch on", gsi_lookout_check, gsi_live_applies},
    {"verify", gsi_work_read_ttl, is_verifying},
    {"verify", decide_on_repair, is_offline_and_verifying},
    {"check target", gsi_lookout_prove_untouched, gsi_lookout_is_unsure},
    {"catch up", gsi_live_drain, gsi_live_applies},
    {"verify", gsi_live_compare, compares_live},
    {"repair", repair, repairs},
    {"verify", compare_offline, compares_offline},
    {"verify", gsi_work_confirm_tables, is_verifying},
    {"verify", reach_sync, gsi_live_applies},
    {"verify", judge_offline, is_verifying},

    {"hand over", gsi_handover_begin},
    {"hand over", gsi_handover_carry_settings},
    {"hand over", gsi_handover_free_target},
    {"hand over", gsi_handover_finish},
};

const struct gsi_machine gsi_rebuild_machine = {
    .phases = phases,
    .phase_count = GSI_COUNT(phases),
    .data_size = sizeof(struct rebuild),
    .tend = gsi_live_tend,
    .progress = gsi_work_progress,
    .checkpoint = gsi_work_checkpoint,
    .conclude = gsi_live_conclude,
    .release = release,
};
