#include "rebuild/catch_up.h"

#include "engine/item_report.h"
#include "rebuild/fences.h"
#include "rebuild/streams.h"

enum { LONGEST_WAIT_MS = 10000 };

static bool enter_stream(struct gsi_run *run)
{
    if (gsi_run_phase_begins(run)) {
        gsi_source_stream_start_at_first(run);
        gsi_rebuild_start_replication(run, gsi_fence_allowed_mode(run));
    }
    return gsi_replication_position(gsi_rebuild_of(run)->replication) != NULL;
}

const struct gsi_phase gsi_enter_stream_flow[] = {
    {.flow = gsi_source_stream_on_flow},
    {NULL, enter_stream, .starts_over = "list the shards of the stream and find a place in each"},
    {0},
};

bool gsi_catch_up_drain(struct gsi_run *run)
{
    return gsi_replication_drain(gsi_rebuild_of(run)->replication);
}

bool gsi_catch_up_settle(struct gsi_run *run)
{
    return gsi_replication_settle(gsi_rebuild_of(run)->replication);
}

/* On a busy table, the catch-up may go on pushing keys off the list. */
static bool await_briefly(struct gsi_run *run, double until_s)
{
    return gsi_rebuild_time_reached(run, until_s) || gsi_run_phase_has_lasted(run, LONGEST_WAIT_MS);
}

static bool await_unlisted(struct gsi_run *run)
{
    return await_briefly(run, gsi_ahead_awaited_s(&gsi_state_of(run)->ahead) + 1);
}

/* A run that was stopped here would be repeated for nothing. The next catch-up does the same anyway. */
static bool has_time_for_unlisted(const struct gsi_run *run)
{
    return gsi_ahead_awaited_s(&gsi_state_of(run)->ahead) > 0 &&
           gsi_task_now_ms(&run->task) + LONGEST_WAIT_MS + LONGEST_WAIT_MS < run->control.stop_ms;
}

static const struct gsi_phase cover_flow[] = {
    {"catch up", await_unlisted},
    {"catch up", gsi_catch_up_settle},
    {0},
};

const struct gsi_phase gsi_cover_unlisted_flow[] = {
    {.flow = cover_flow, .applies = has_time_for_unlisted},
    {0},
};

/* A repair that may be resumed keeps the time at which it first began, and a kill may have lost the keys that
 * it put. An image from before that time is written first, or it might undo what the repair has seen. */
static bool begin_repair(struct gsi_run *run)
{
    struct gsi_rebuild_state *state = gsi_state_of(run);
    if (gsi_run_phase_begins(run) && state->comparison)
        gsi_ahead_add_unlisted(&state->ahead, run->source.client);
    else if (gsi_run_phase_begins(run) && gsi_client_service(run->source.client)->stamps_records_truly)
        state->ahead.repair_s = (int64_t)gsi_rebuild_now_s(run);
    return gsi_replication_flush_images(gsi_rebuild_of(run)->replication);
}

/* A repair covers only inserts that are some seconds old as it begins. Waiting for that makes it cover every
 * item of the copy. */
static bool pass_unlisted(struct gsi_run *run)
{
    const struct gsi_rebuild_state *state = gsi_state_of(run);
    return state->comparison || await_briefly(run, (double)state->ahead.unlisted_s);
}

static bool compare(struct gsi_run *run)
{
    struct gsi_rebuild *rebuild = gsi_rebuild_of(run);
    struct gsi_rebuild_state *state = &rebuild->state;
    if (gsi_run_phase_begins(run)) {
        /* Items that were skipped are found again, unless they have been corrected. */
        gsi_run_checkpoint(run);
        gsi_unwritten_free(&run->unwritten);
        /* An update that the stream missed leaves the keys as they were, so only content shows it. */
        enum gsi_compare_mode mode =
            gsi_rebuild_needs_repair(state) ? GSI_COMPARE_CONTENT : gsi_requested_mode(run, false);
        gsi_verifier_free(rebuild->comparison);
        rebuild->comparison = gsi_replication_repair(
            rebuild->replication, (struct gsi_verifier_spec){.mode = mode,
                                                             .saved = &state->comparison,
                                                             .pauses_are_covered = state->live});
    }
    return gsi_rebuild_step_comparison(run);
}

static bool note_repair(struct gsi_run *run)
{
    gsi_report_verification(run, gsi_rebuild_found(run), true);
    if (gsi_replication_mode(gsi_rebuild_of(run)->replication) == GSI_REPLICATE_MISSING ||
        !gsi_rebuild_is_live(run))
        return gsi_rebuild_note(run, GSI_ON_SOURCE_GAP, NULL); /* no stream keeps the result true */
    if (!gsi_unwritten_count(&run->unwritten))
        gsi_ahead_note_repaired(&gsi_state_of(run)->ahead);
    if (gsi_rebuild_found(run)->mode == GSI_COMPARE_CONTENT)
        gsi_fence_note_target_cleared(run);
    gsi_replication_set_mode(gsi_rebuild_of(run)->replication, gsi_fence_allowed_mode(run));
    return gsi_rebuild_note_equal(run);
}

const struct gsi_phase gsi_repair_flow[] = {
    {"verify", pass_unlisted, gsi_rebuild_is_live},
    {"verify", begin_repair, gsi_rebuild_is_live},
    {"verify", compare},
    {"verify", gsi_catch_up_settle},
    {"verify", note_repair},
    {0},
};
