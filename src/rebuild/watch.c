#include "rebuild/watch.h"

#include "rebuild/streams.h"

/* For the last records of the copy to show in a stream that was on during it. */
enum { HISTORY_MS = 3000 };

static bool finish_round(struct gsi_run *run)
{
    struct gsi_replication *replication = gsi_rebuild_of(run)->replication;
    if (replication && gsi_run_phase_begins(run))
        gsi_replication_hold(replication, true);
    return !replication || gsi_replication_between_rounds(replication);
}

/* A write of ours that no journal lists would seem someone else's. */
static bool has_no_journal(const struct gsi_run *run)
{
    const struct gsi_stream_state *watch = &gsi_state_of(run)->watch;
    return !watch->position || !gsi_stream_is_current(watch, run->target.table);
}

static bool has_history(const struct gsi_run *run)
{
    const struct gsi_rebuild_state *state = gsi_state_of(run);
    return has_no_journal(run) && gsi_table_stream_arn(run->target.table) &&
           !(state->watch.own && gsi_rebuild_target_is_ours(state));
}

static bool await_history(struct gsi_run *run)
{
    gsi_rebuild_of(run)->skips_history = true;
    return gsi_run_phase_has_lasted(run, HISTORY_MS);
}

static bool save_journal(void *user)
{
    struct gsi_run *run = user;
    uint64_t *revision = &gsi_rebuild_of(run)->journal_revision;
    if (!*revision)
        *revision = gsi_run_checkpoint(run);
    if (gsi_record_is_durable(run->record, *revision))
        *revision = 0;
    return !*revision;
}

static bool read_watch(struct gsi_run *run)
{
    struct gsi_rebuild *rebuild = gsi_rebuild_of(run);
    const struct gsi_stream_state *stream = &rebuild->state.watch;
    if (!rebuild->watch) {
        rebuild->watch = gsi_target_watch_new(
            &(struct gsi_target_watch_spec){.route = &run->route,
                                            .arn = stream->arn,
                                            .view = gsi_table_stream_view(run->target.table),
                                            .resume = stream->position,
                                            .has_history = rebuild->skips_history,
                                            .save_journal = save_journal,
                                            .user = run});
        rebuild->skips_history = false;
        if (rebuild->replication)
            gsi_replication_set_watch(rebuild->replication, rebuild->watch);
    }
    return gsi_target_watch_check(rebuild->watch);
}

const struct gsi_phase gsi_watch_open_flow[] = {
    {NULL, finish_round},
    {NULL, gsi_late_writes_await, has_no_journal},
    {NULL, await_history, has_history},
    {.flow = gsi_watch_stream_on_flow},
    {NULL, read_watch},
    {0},
};

static bool is_own(const struct gsi_run *run)
{
    return gsi_state_of(run)->watch.own;
}

static bool read_to_the_end(struct gsi_run *run)
{
    struct gsi_rebuild *rebuild = gsi_rebuild_of(run);
    return is_own(run) ? gsi_target_watch_read_to_end(rebuild->watch, &rebuild->watch_proved)
                       : gsi_target_watch_check(rebuild->watch);
}

static const char proving[] = "turn the target's stream off and read it to its end";

const struct gsi_phase gsi_watch_close_flow[] = {
    {NULL, finish_round},
    {NULL, gsi_late_writes_await},
    {NULL, gsi_watch_stream_off, is_own, .starts_over = proving},
    {NULL, read_to_the_end, .starts_over = proving},
    {0},
};

static bool drop_watch(struct gsi_run *run)
{
    struct gsi_rebuild *rebuild = gsi_rebuild_of(run);
    gsi_replication_set_watch(rebuild->replication, NULL);
    gsi_target_watch_free(rebuild->watch);
    rebuild->watch = NULL;
    return rebuild->watch_proved || gsi_rebuild_note(run, GSI_ON_TARGET_GAP, NULL);
}

static bool take_snapshot(struct gsi_run *run)
{
    struct gsi_rebuild *rebuild = gsi_rebuild_of(run);
    if (!rebuild->snapshot) {
        gsi_task_note(&run->task, GSI_INFO,
                      "reading %s twice, to see that it holds nobody else's items; --overwrite skips this",
                      run->target.table->label);
        rebuild->snapshot = gsi_snapshot_new(run->route.target, run->route.target_ttl);
    }
    return gsi_snapshot_take(rebuild->snapshot);
}

static bool was_proved(const struct gsi_run *run)
{
    return gsi_rebuild_of(run)->watch_proved;
}

static bool check_snapshot(struct gsi_run *run)
{
    struct gsi_rebuild *rebuild = gsi_rebuild_of(run);
    return gsi_snapshot_check(rebuild->snapshot, &rebuild->watch_proved);
}

static const char scanning[] = "read the whole target (--overwrite skips that)";

/* A table has one stream at a time, so nothing watches it between the two. A scan under each shows whether
 * anyone wrote meanwhile. */
const struct gsi_phase gsi_watch_renew_flow[] = {
    {NULL, finish_round},
    {NULL, gsi_late_writes_await},
    {NULL, take_snapshot, is_own, .starts_over = scanning},
    {.flow = gsi_watch_close_flow},
    {NULL, drop_watch},
    {.flow = gsi_watch_open_flow},
    {NULL, check_snapshot, was_proved, .starts_over = scanning},
    {0},
};
