#include "rebuild/copying.h"

#include "engine/report.h"
#include "engine/worker_share.h"

/* A bit that two ids share only costs a put that its condition refuses. */
enum { MISSING_BITS = 1 << 26, WORD_BITS = 64 };

void gsi_copying_note_missing(void *user, struct gsi_digest target_key_id)
{
    struct gsi_work *work = gsi_work_of(user);
    if (!work->missing)
        work->missing = gsi_alloc(MISSING_BITS / WORD_BITS, sizeof *work->missing);
    work->missing[target_key_id.high % MISSING_BITS / WORD_BITS] |= (uint64_t)1
                                                                    << target_key_id.high % WORD_BITS;
}

static bool is_missing(void *user, struct gsi_digest id)
{
    return gsi_work_of(user)->missing[id.high % MISSING_BITS / WORD_BITS] >> id.high % WORD_BITS & 1;
}

/* Calls `visit` for the table and each GSI, with the name under which its capacity is saved. */
static void each_throughput(struct gsi_run *run, struct gsi_table *table,
                            void (*visit)(struct gsi_run *run, const char *name,
                                          struct gsi_throughput *throughput))
{
    visit(run, "", &table->throughput);
    for (size_t i = 0; i < table->indexes.count; i++)
        if (!table->indexes.at[i].local)
            visit(run, table->indexes.at[i].name, &table->indexes.at[i].throughput);
}

/* Warm throughput never goes down, so there is nothing to put back. */
static void raise_one(struct gsi_run *run, const char *name, struct gsi_throughput *throughput)
{
    int64_t *write = throughput->provisioned.write ? &throughput->provisioned.write : &throughput->warm.write;
    if (*write >= run->request->load_wcu)
        return;
    if (throughput->provisioned.write) {
        json_t *before = gsi_json_object_in(gsi_run_state(run), "capacity_before");
        if (!json_object_get(before, name))
            json_object_set_new(before, name, json_integer(*write));
    }
    *write = run->request->load_wcu;
}

static void restore_one(struct gsi_run *run, const char *name, struct gsi_throughput *throughput)
{
    const json_t *before = json_object_get(json_object_get(gsi_run_state(run), "capacity_before"), name);
    if (before && throughput->provisioned.write)
        throughput->provisioned.write = json_integer_value(before);
}

/* What was there before is saved first, so that any later run can put it back. */
static bool change_capacity(struct gsi_run *run, void (*change)(struct gsi_run *run, const char *name,
                                                                struct gsi_throughput *throughput))
{
    struct gsi_work *work = gsi_work_of(run);
    if (!work->capacity) {
        work->capacity = gsi_table_copy(run->target.table);
        each_throughput(run, work->capacity, change);
        work->saving = true;
        gsi_record_save(run->record);
    }
    if ((work->saving && !gsi_work_save(run)) ||
        !gsi_control_set_write_capacity(run->target.control, work->capacity, &run->target.table))
        return false;
    gsi_table_free(work->capacity);
    work->capacity = NULL;
    return !run->target.paced || gsi_paced_table_refresh(run->target.paced, run->target.table);
}

bool gsi_copying_raises(const struct gsi_run *run)
{
    return run->request->load_wcu && gsi_run_stage(run) <= GSI_STAGE_COPYING && !gsi_shards_prepared(run);
}

bool gsi_copying_raise_capacity(struct gsi_run *run)
{
    return change_capacity(run, raise_one);
}

bool gsi_copying_has_raised(const struct gsi_run *run)
{
    return json_object_get(gsi_run_state(run), "capacity_before") != NULL;
}

bool gsi_copying_restore_capacity(struct gsi_run *run)
{
    if (!change_capacity(run, restore_one))
        return false;
    json_object_del(gsi_run_state(run), "capacity_before");
    return true;
}

bool gsi_copying_is_shard(const struct gsi_run *run)
{
    return run->request->share.count != 0;
}

bool gsi_copying_enter_shard(struct gsi_run *run)
{
    struct gsi_work *work = gsi_work_of(run);
    if (!gsi_shards_entered(run)) {
        work->conditional = gsi_json_flag(gsi_run_state(run), "conditional");
        /* The stream waits for the run that follows the shards. */
        gsi_work_checkpoint(run);
        gsi_catchup_free(work->catchup);
        work->catchup = NULL;
    }
    return gsi_shards_enter(run);
}

bool gsi_copying_is_due(const struct gsi_run *run)
{
    return gsi_copying_is_shard(run) || gsi_run_stage(run) == GSI_STAGE_COPYING;
}

static void on_doubt(void *user, const struct gsi_item_keys *keys)
{
    struct gsi_work *work = gsi_work_of(user);
    if (work->catchup)
        gsi_reconciler_add_later(gsi_catchup_reconciler(work->catchup), keys);
}

static bool pump(struct gsi_run *run)
{
    struct gsi_work *work = gsi_work_of(run);
    const json_t *state = gsi_run_state(run);
    if (!work->copier) {
        gsi_problem_list_load(&work->rejected, json_object_get(state, "rejected"));
        work->copier = gsi_copier_new(
            &(struct gsi_copier_spec){.route = &work->route,
                                      .share = run->request->share,
                                      .resume = json_object_get(state, "copy"),
                                      .rejected = &work->rejected,
                                      .conditional = work->conditional || gsi_json_flag(state, "conditional"),
                                      .wants = work->missing ? is_missing : NULL,
                                      .on_doubt = on_doubt,
                                      .user = run});
    }
    if (!gsi_pump_step(gsi_copier_pump(work->copier)))
        return false;
    gsi_copying_checkpoint(run);
    gsi_copier_free(work->copier);
    work->copier = NULL;
    /* A catch-up may have been waiting for these writes. */
    gsi_task_wake(&run->task);
    return true;
}

static void add_shard(struct gsi_run *run, const json_t *share)
{
    struct gsi_work *work = gsi_work_of(run);
    json_t *copy = gsi_json_object_in(run->report, "copy");
    static const char *const counts[] = {"items", "written"};
    for (size_t i = 0; i < GSI_COUNT(counts); i++) {
        int64_t sum =
            gsi_json_integer(copy, counts[i]) + gsi_json_integer(json_object_get(share, "copy"), counts[i]);
        json_object_set_new(copy, counts[i], json_integer(sum));
    }
    gsi_problem_list_merge(&work->rejected, json_object_get(share, "rejected"));
}

static bool copy_share(struct gsi_run *run)
{
    if (!gsi_shards_finished(run) && !pump(run))
        return false;
    if (!gsi_shards_finish(run))
        return false;
    gsi_problem_list_load(&gsi_work_of(run)->rejected, json_object_get(gsi_run_state(run), "rejected"));
    return gsi_copying_verdict(run) && gsi_run_succeed(run);
}

bool gsi_copying_copy(struct gsi_run *run)
{
    if (gsi_copying_is_shard(run))
        return copy_share(run);
    if (!gsi_shards_prepared(run))
        return pump(run);
    if (!gsi_shards_gather(run, add_shard))
        return false;
    json_object_set_new(gsi_run_state(run), "rejected", gsi_problem_list_save(&gsi_work_of(run)->rejected));
    return true;
}

void gsi_copying_checkpoint(struct gsi_run *run)
{
    struct gsi_work *work = gsi_work_of(run);
    json_t *position = work->copier ? gsi_pump_checkpoint(gsi_copier_pump(work->copier)) : NULL;
    if (!position)
        return;
    gsi_shards_count(run, (uint64_t)gsi_json_integer(position, "items"));
    json_object_set_new(gsi_run_state(run), "copy", position);
    json_object_set_new(gsi_run_state(run), "rejected", gsi_problem_list_save(&work->rejected));
    gsi_report_set(run, "copy",
                   json_pack("{s:O,s:O}", "items", json_object_get(position, "items"), "written",
                             json_object_get(position, "written")));
}

void gsi_copying_report(struct gsi_run *run)
{
    const struct gsi_work *work = gsi_work_of(run);
    const char *target = gsi_json_text(run->report, "target");
    json_object_set_new(json_object_get(run->report, "copy"), "rejected",
                        json_integer((json_int_t)work->rejected.count));
    if (work->rejected.count)
        gsi_report_finding(run, "error", "rejected", &work->rejected, "%s cannot take these items", target);
    if (work->collisions.count)
        gsi_report_finding(run, "error", "duplicate_key", &work->collisions,
                           "these items would replace others under the new key, and are not in %s", target);
    if (gsi_copying_has_raised(run) && !gsi_copying_is_shard(run))
        gsi_report_finding(
            run, "warning", "capacity_raised", NULL,
            "%s may still have the write capacity of --load-wcu, which is billed by the hour. It is "
            "put back when the copy ends",
            target);
}

bool gsi_copying_verdict(struct gsi_run *run)
{
    const struct gsi_work *work = gsi_work_of(run);
    const char *source = run->source.table->name;
    if (work->collisions.count)
        return gsi_fail(
            &run->task.error, GSI_E_REFUSED,
            "items of %s have come to share a new key. Change or delete those named, then run this again",
            source);
    if (work->rejected.count)
        return gsi_fail(
            &run->task.error, GSI_E_DATA,
            "%s cannot take %llu of the items; it has the others. Correct those named in %s, then run "
            "this again",
            run->target.table->name, (unsigned long long)work->rejected.count, source);
    return true;
}
