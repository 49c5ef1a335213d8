/* copy: into a table that exists. An empty one is simply filled. Any other is compared first, and then given
 * the missing items by conditional puts, so nothing in it is replaced. Nothing is ever deleted. */
#include "commands/pair.h"
#include "engine/report.h"
#include "engine/worker_share.h"
#include "rebuild/checking.h"
#include "rebuild/copying.h"

/* After this long, a target that was empty when the copy began may have come into use. */
enum { CHECKPOINT_LIFE_S = 24 * 3600 };

struct copy {
    struct gsi_work work;
    bool begun; /* by this run */
    bool target_is_empty;
    bool nothing_missing; /* the first comparison is then the proof as well */
};

static struct copy *copy_of(const struct gsi_run *run)
{
    return run->data;
}

static bool describe(struct gsi_run *run)
{
    return gsi_pair_describe(run) && gsi_pair_require_same_key(run) && gsi_work_route(run, NULL);
}

static void forget_progress(json_t *state)
{
    json_t *capacity = json_incref(json_object_get(state, "capacity_before"));
    json_object_clear(state);
    if (capacity)
        json_object_set_new(state, "capacity_before", capacity);
}

static bool open_record(struct gsi_run *run)
{
    if (!gsi_pair_open_record(run))
        return false;
    json_t *state = gsi_run_state(run);
    bool stale = gsi_client_time(run->source.client) - gsi_json_number(state, "saved_at") > CHECKPOINT_LIFE_S;
    /* A run replaces items only by its own --overwrite, never by an earlier run's. */
    bool replaced = !gsi_json_flag(state, "conditional") && !gsi_json_flag(state, "was_empty");
    bool disagrees = run->request->overwrite ? gsi_json_flag(state, "conditional") : replaced;
    if (!gsi_shards_prepared(run) && (stale || disagrees))
        forget_progress(state);
    else if (disagrees && gsi_copying_is_shard(run))
        return gsi_fail(&run->task.error, GSI_E_REFUSED,
                        "this copy was begun %s --overwrite. Give every shard the same options",
                        replaced ? "with" : "without");
    if (gsi_copying_is_shard(run) && gsi_run_stage(run) == GSI_STAGE_VERIFYING)
        return gsi_run_succeed(run);
    return true;
}

static bool is_fresh(const struct gsi_run *run)
{
    return gsi_run_stage(run) == GSI_STAGE_NONE;
}

static bool look_into_target(struct gsi_run *run)
{
    struct copy *copy = copy_of(run);
    return gsi_probe_emptiness(&copy->work.probe, run->target.client, run->request->target,
                               &copy->target_is_empty);
}

static bool compares_first(const struct gsi_run *run)
{
    return is_fresh(run) && !copy_of(run)->target_is_empty && !run->request->overwrite;
}

static bool compare_first(struct gsi_run *run)
{
    const struct gsi_verification *found = &gsi_work_of(run)->verification;
    if (!gsi_checking_compare(run, (struct gsi_check){.resumable = true,
                                                      .count_missing = true,
                                                      .count_extra = true,
                                                      .on_counted_missing = gsi_copying_note_missing}))
        return false;
    copy_of(run)->nothing_missing = !found->missing.count;
    if (!found->different.count)
        return true;
    gsi_report_finding(run, "error", "different", &found->different, "%s holds other items under these keys",
                       run->target.table->name);
    return gsi_fail(
        &run->task.error, GSI_E_REFUSED,
        "the copy would replace %llu items of %s by different ones, so nothing was written. To replace "
        "them, add --overwrite",
        (unsigned long long)found->different.count, run->target.table->name);
}

static bool begin(struct gsi_run *run)
{
    struct copy *copy = copy_of(run);
    json_object_update_new(gsi_run_state(run), json_pack("{s:b,s:b}", "conditional", compares_first(run),
                                                         "was_empty", copy->target_is_empty));
    gsi_stage_set(run, copy->nothing_missing && !gsi_copying_is_shard(run) ? GSI_STAGE_VERIFYING
                                                                           : GSI_STAGE_COPYING);
    copy->begun = true;
    if (!copy->nothing_missing) {
        copy->work.compared = false;
        gsi_report_set(run, "verification", NULL);
    }
    return true;
}

static bool end_copy(struct gsi_run *run)
{
    json_object_del(gsi_run_state(run), "copy");
    gsi_stage_set(run, GSI_STAGE_VERIFYING);
    return true;
}

static bool verifies(const struct gsi_run *run)
{
    return run->request->verify != GSI_VERIFY_NONE && !copy_of(run)->nothing_missing;
}

static bool verify(struct gsi_run *run)
{
    enum gsi_compare_mode mode = gsi_checking_mode(run, gsi_json_flag(gsi_run_state(run), "was_empty"));
    return gsi_checking_compare(run,
                                (struct gsi_check){.mode = mode, .resumable = true, .count_extra = true});
}

/* Whatever the verdict, the job is over: a rerun finds a target that is not empty, and compares first. */
static bool finish(struct gsi_run *run)
{
    struct gsi_work *work = gsi_work_of(run);
    const char *source = run->source.table->name;
    const char *target = run->target.table->name;
    gsi_problem_list_load(&work->rejected, json_object_get(gsi_run_state(run), "rejected"));
    json_object_clear(gsi_run_state(run));
    if (!gsi_copying_verdict(run) ||
        (work->compared &&
         !gsi_checking_verdict(run, false,
                               "One of them was written to during the copy. Stop the writers, "
                               "then copy again with --overwrite"))) {
        gsi_report_state(run, "different", "%s does not have every item of %s.", target, source);
        return false;
    }
    if (work->compared)
        gsi_report_state(run, "verified", "%s has every item of %s.", target, source);
    else
        gsi_report_state(run, "unverified", "The items of %s were copied to %s, and not verified.", source,
                         target);
    return true;
}

static void checkpoint(struct gsi_run *run)
{
    gsi_work_checkpoint(run);
    if (json_object_size(gsi_run_state(run)) && !gsi_shards_entered(run))
        json_object_set_new(gsi_run_state(run), "saved_at",
                            json_integer((json_int_t)gsi_client_time(run->source.client)));
}

static bool has_begun(const struct gsi_run *run)
{
    return copy_of(run)->begun;
}

/* Before the first write, or a rerun would take the items for someone else's. */
static bool save(struct gsi_run *run)
{
    checkpoint(run);
    return gsi_work_save(run);
}

static void conclude(struct gsi_run *run)
{
    enum gsi_stage stage = gsi_run_stage(run);
    bool unfinished_shard = gsi_shards_entered(run) && !gsi_shards_finished(run);
    if (stage != GSI_STAGE_NONE || unfinished_shard) {
        gsi_report_state(run, stage == GSI_STAGE_VERIFYING ? "verifying" : "copying",
                         "The copy of %s to %s is not finished.", run->source.table->name,
                         run->target.table->name);
        gsi_report_next(run, GSI_COMMAND_COPY, NULL);
    }
    gsi_copying_report(run);
}

static const struct gsi_phase phases[] = {
    {"inspect", describe},
    {"inspect", open_record},
    {"inspect", look_into_target, is_fresh},
    {"compare", gsi_work_read_ttl, compares_first},
    {"compare", compare_first, compares_first},
    {"copy", begin, is_fresh},
    {"copy", save, has_begun},
    {"raise capacity", gsi_copying_raise_capacity, gsi_copying_raises},
    {"copy", gsi_copying_enter_shard, gsi_copying_is_shard},
    {"copy", gsi_copying_copy, gsi_copying_is_due},
    {"copy", end_copy},
    {"restore capacity", gsi_copying_restore_capacity, gsi_copying_has_raised},
    {"verify", gsi_work_read_ttl, verifies},
    {"verify", verify, verifies},
    {"finish", gsi_work_confirm_tables},
    {"finish", finish},
};

const struct gsi_machine gsi_copy_machine = {
    .phases = phases,
    .phase_count = GSI_COUNT(phases),
    .data_size = sizeof(struct copy),
    .progress = gsi_work_progress,
    .checkpoint = checkpoint,
    .conclude = conclude,
    .release = gsi_work_release,
};
