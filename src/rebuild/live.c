#include "rebuild/live.h"

#include "engine/report.h"
#include "engine/worker_share.h"
#include "rebuild/checking.h"
#include "rebuild/copying.h"

enum { ROUNDS_PER_TIME_LIMIT = 8 };

bool gsi_live_has_stream(const struct gsi_run *run, const struct gsi_table_handle *handle, const char *member)
{
    const char *arn = handle->table ? gsi_table_stream_arn(handle->table) : NULL;
    return arn && gsi_json_is(json_object_get(gsi_run_state(run), member), "arn", arn);
}

/* The intent to turn a stream on is saved with its view type. A stream that matches it was our doing. */
static bool is_intended(const json_t *recorded, const struct gsi_table *table)
{
    const char *view = gsi_table_stream_view(table);
    return view && !json_object_get(recorded, "arn") && gsi_json_is(recorded, "intended_view", view);
}

bool gsi_live_ensure_stream(struct gsi_run *run, struct gsi_table_handle *handle,
                            const struct gsi_stream_role *role)
{
    struct gsi_work *work = gsi_work_of(run);
    json_t *state = gsi_run_state(run);
    json_t *recorded = gsi_json_object_in(state, role->member);
    if (gsi_live_has_stream(run, handle, role->member))
        return true;
    if (!work->opening_stream) {
        if (json_object_get(recorded, "arn")) {
            json_object_set_new(state, role->lost_flag, json_true());
            json_object_del(state, "compare");
            json_object_clear(recorded);
        }
        if (!gsi_table_stream_arn(handle->table))
            json_object_set_new(recorded, "intended_view", json_string(role->view));
        if (!gsi_work_save(run))
            return false;
        work->opening_stream = true;
    }
    if (!gsi_control_set_stream(handle->control, role->view, &handle->table)) {
        /* Or a stream that its owner turns on afterwards would be taken for ours. */
        if (gsi_task_failed(&run->task) && gsi_control_was_refused(handle->control))
            json_object_del(recorded, "intended_view");
        return false;
    }
    work->opening_stream = false;
    json_object_set_new(state, role->member,
                        json_pack("{s:s*,s:b}", "arn", gsi_table_stream_arn(handle->table), "own",
                                  is_intended(recorded, handle->table)));
    return true;
}

bool gsi_live_end_stream(struct gsi_run *run, struct gsi_table_handle *handle, const char *member)
{
    struct gsi_work *work = gsi_work_of(run);
    const json_t *recorded = json_object_get(gsi_run_state(run), member);
    if (!work->ending_stream)
        work->ending_stream = (gsi_json_flag(recorded, "own") && gsi_live_has_stream(run, handle, member)) ||
                              is_intended(recorded, handle->table);
    if (work->ending_stream && gsi_control_set_stream(handle->control, NULL, &handle->table))
        work->ending_stream = false;
    return !work->ending_stream;
}

static bool copy_landed(void *user, uint64_t at_ms)
{
    const struct gsi_work *work = gsi_work_of(user);
    return !work->copier || gsi_pump_landed(gsi_copier_pump(work->copier), at_ms);
}

static void on_key(void *user, const struct gsi_item_keys *keys)
{
    struct gsi_work *work = gsi_work_of(user);
    if (work->unexplained)
        gsi_unexplained_explain(work->unexplained, keys);
}

static bool save_journal(void *user)
{
    struct gsi_run *run = user;
    struct gsi_work *work = gsi_work_of(run);
    if (!work->saving_journal) {
        gsi_live_checkpoint(run);
        gsi_record_save(run->record);
    }
    work->saving_journal = !gsi_record_saved(run->record);
    return !work->saving_journal;
}

void gsi_live_start(struct gsi_run *run, bool withhold)
{
    struct gsi_work *work = gsi_work_of(run);
    work->withholds = withhold;
    /* The position in the stream is saved by whole rounds, so several must fit within a time limit. */
    double round_s = (double)run->request->time_limit_ms / 1000 / ROUNDS_PER_TIME_LIMIT;
    work->catchup =
        gsi_catchup_new(&(struct gsi_reconciler_spec){.route = &work->route,
                                                      .rejected = &work->rejected,
                                                      .collisions = &work->collisions,
                                                      .withheld = withhold ? &work->withheld : NULL,
                                                      .round_s = round_s,
                                                      .copy_landed = copy_landed,
                                                      .on_key = on_key,
                                                      .save_journal = save_journal,
                                                      .user = run});
    if (work->watching)
        gsi_reconciler_set_watch(gsi_catchup_reconciler(work->catchup), work->watch);
}

void gsi_live_read_stream(struct gsi_run *run)
{
    struct gsi_work *work = gsi_work_of(run);
    const json_t *state = gsi_run_state(run);
    const json_t *position = gsi_json_at(state, "stream.position");
    work->needs_comparison =
        gsi_json_flag(state, "gap") || (!position && gsi_stage_of(state) > GSI_STAGE_CREATING);
    gsi_catchup_follow(work->catchup, gsi_json_text(state, "stream.arn"), position,
                       !gsi_json_flag(state, "stream.own"));
}

bool gsi_live_applies(const struct gsi_run *run)
{
    return gsi_state_is_live(gsi_run_state(run)) && gsi_run_stage(run) <= GSI_STAGE_IN_SYNC &&
           !(gsi_copying_is_shard(run) && gsi_shards_prepared(run));
}

bool gsi_live_stream_on(struct gsi_run *run)
{
    bool new_key = gsi_json_flag(gsi_run_state(run), "new_key");
    struct gsi_stream_role role = {"stream", "gap", new_key ? "NEW_AND_OLD_IMAGES" : "KEYS_ONLY"};
    if (!gsi_live_ensure_stream(run, &run->source, &role))
        return false;
    const char *view = gsi_table_stream_view(run->source.table);
    return !new_key || (view && strstr(view, "OLD")) ||
           gsi_fail(
               &run->task.error, GSI_E_REFUSED,
               "the stream of %s has no old images, which a new primary key needs. Abort this rebuild, and "
               "make it with --offline",
               run->source.table->name);
}

static void start_following(struct gsi_run *run)
{
    gsi_live_start(run, false);
    gsi_live_read_stream(run);
    gsi_task_wake(&run->task);
}

bool gsi_live_read_ahead(struct gsi_run *run)
{
    if (gsi_live_has_stream(run, &run->source, "stream"))
        start_following(run);
    return true;
}

bool gsi_live_follow(struct gsi_run *run)
{
    struct gsi_work *work = gsi_work_of(run);
    if (!work->catchup)
        start_following(run);
    if (!gsi_catchup_position(work->catchup))
        return false;
    gsi_live_checkpoint(run);
    return true;
}

bool gsi_live_drain(struct gsi_run *run)
{
    return gsi_catchup_drain(gsi_work_of(run)->catchup);
}

bool gsi_live_needs_comparison(const struct gsi_run *run)
{
    return gsi_work_of(run)->needs_comparison;
}

bool gsi_live_compare(struct gsi_run *run)
{
    struct gsi_work *work = gsi_work_of(run);
    /* An update that the stream missed leaves the keys as they were. */
    enum gsi_compare_mode mode = work->needs_comparison ? GSI_COMPARE_CONTENT : gsi_checking_mode(run, false);
    bool spare_strays = run->request->command == GSI_COMMAND_APPLY && !work->needs_comparison;
    if (!gsi_checking_compare(
            run, (struct gsi_check){
                     .mode = mode, .resumable = true, .repair = true, .spare_strays = spare_strays}))
        return false;
    if (json_object_get(gsi_run_state(run), "foreign")) {
        gsi_work_checkpoint(run);
        gsi_work_drop_jobs(run);
        gsi_run_restart(run, "the target holds items that did not come from the source");
        return false;
    }
    work->needs_comparison = false;
    json_object_del(gsi_run_state(run), "unproved");
    json_object_set(gsi_run_state(run), "verification", json_object_get(run->report, "verification"));
    return true;
}

/* Notes the loss of a stream's position, and with it of any comparison that relied on the stream. */
static void lose(struct gsi_run *run, const char *member, const char *flag, const char *table,
                 const char *why)
{
    json_t *state = gsi_run_state(run);
    gsi_work_checkpoint(run);
    json_object_del(json_object_get(state, member), "position");
    json_object_del(state, "compare");
    json_object_set_new(state, flag, json_true());
    char *message = gsi_format("the stream of %s has a gap, since %s", table, why);
    gsi_work_drop_jobs(run);
    gsi_run_restart(run, message);
    free(message);
}

static void heed_trouble(struct gsi_run *run)
{
    struct gsi_work *work = gsi_work_of(run);
    if (work->watch && gsi_target_watch_foreign(work->watch)->count) {
        gsi_work_checkpoint(run);
        gsi_work_drop_jobs(run);
        gsi_run_restart(run, "someone else has written to the target");
    } else if (work->watch && gsi_target_watch_gap(work->watch)) {
        lose(run, "watch", "unsure", run->target.table->name, gsi_target_watch_gap(work->watch));
    } else if (work->catchup && gsi_catchup_gap(work->catchup) && !work->closing) {
        lose(run, "stream", "gap", run->source.table->name, gsi_catchup_gap(work->catchup));
    }
}

void gsi_live_tend(struct gsi_run *run)
{
    struct gsi_work *work = gsi_work_of(run);
    /* Until the state says that the copy has begun, a rerun would take any item for someone else's. Once the
     * copy is over, the target is written only under the watch. */
    bool may_write =
        work->copier || work->watching || work->withholds || !gsi_state_is_live(gsi_run_state(run));
    if (work->catchup)
        gsi_catchup_tend(work->catchup, may_write);
    heed_trouble(run);
}

void gsi_live_checkpoint(struct gsi_run *run)
{
    const struct gsi_work *work = gsi_work_of(run);
    json_t *state = gsi_run_state(run);
    json_t *position = work->catchup ? gsi_catchup_position(work->catchup) : NULL;
    /* Changes that were only looked at must be read again if the run ends early. */
    if (position && !work->withholds) {
        json_object_set(json_object_get(state, "stream"), "position", position);
        json_object_set_new(
            state, "gap",
            json_boolean(work->needs_comparison || work->rejected.count || work->collisions.count));
    }
    json_t *watched = work->watch ? gsi_target_watch_checkpoint(work->watch) : NULL;
    if (watched)
        json_object_set_new(json_object_get(state, "watch"), "position", watched);
    if (work->watch && gsi_target_watch_foreign(work->watch)->count)
        json_object_set_new(state, "foreign", gsi_problem_list_save(gsi_target_watch_foreign(work->watch)));
}

void gsi_live_report(struct gsi_run *run)
{
    const struct gsi_work *work = gsi_work_of(run);
    if (work->catchup && gsi_catchup_position(work->catchup)) {
        struct gsi_catchup_totals totals = gsi_catchup_totals(work->catchup);
        gsi_report_set(run, "sync",
                       json_pack("{s:I,s:o*}", "changes", (json_int_t)totals.changes, "lag_seconds",
                                 totals.lag_s >= 0 ? json_real(totals.lag_s) : NULL));
    }
}

void gsi_live_conclude(struct gsi_run *run)
{
    gsi_live_report(run);
    if (!gsi_shards_entered(run))
        gsi_stage_report(run, gsi_run_state(run));
    if (run->task.error.code == GSI_E_DATA && !gsi_shards_entered(run))
        gsi_report_state(run, "different", "%s does not match %s.", gsi_json_text(run->report, "target"),
                         gsi_run_table_name(run));
    gsi_copying_report(run);
}
