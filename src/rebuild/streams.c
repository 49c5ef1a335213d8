#include "rebuild/streams.h"

#include "engine/late_writes.h"
#include "engine/tables.h"
#include "rebuild/stream_intent.h"
#include "stream/stream.h"

enum { OWNER_POLL_MS = 1000, YOUNG_STREAM_S = 1800 };

static bool source_stream_is_new(const struct gsi_run *run)
{
    return !gsi_stream_is_current(&gsi_state_of(run)->stream, run->source.table);
}

void gsi_source_stream_expect(struct gsi_rebuild_state *state, const struct gsi_table *source)
{
    if (state->live && gsi_table_stream_arn(source))
        gsi_stream_record(&state->stream, source, false);
}

/* A stream that was only seen in a description may not be recording yet, or any more. */
static bool source_stream_is_unproven(const struct gsi_run *run)
{
    return source_stream_is_new(run) || !gsi_state_of(run)->stream.position;
}

static bool confirm_source_stream(struct gsi_run *run)
{
    return gsi_control_confirm_stream(run->source.control, &run->source.table);
}

static const char *last_stream_arn(const struct gsi_run *run)
{
    return json_string_value(json_object_get(run->source.table->description, "LatestStreamArn"));
}

/* In a revert without fences, that stream was the watch. */
static bool may_have_missed_owners_stream(const struct gsi_run *run)
{
    const struct gsi_rebuild_state *state = gsi_state_of(run);
    return last_stream_arn(run) && !gsi_table_stream_arn(run->source.table) && !state->stream.arn &&
           !state->stream.intended_view && !gsi_text_equal(last_stream_arn(run), state->ended_stream) &&
           !(state->reverts && gsi_rebuild_is_unfenced(run));
}

/* A stream can be described for a day after it went off, and nothing shows when that was. */
static bool find_owners_last_stream(struct gsi_run *run)
{
    struct gsi_optional_calls *calls = &gsi_rebuild_of(run)->last_stream;
    if (gsi_run_phase_begins(run))
        gsi_optional_calls_add(calls, GSI_OP_DESCRIBE_STREAM,
                               json_pack("{s:s,s:i}", "StreamArn", last_stream_arn(run), "Limit", 1));
    if (!gsi_optional_calls_step(calls, run->source.client))
        return false;
    if (*gsi_json_text(json_array_get(calls->replies, 0), "StreamDescription.StreamViewType"))
        gsi_state_of(run)->stream.arn = gsi_strdup(last_stream_arn(run));
    gsi_optional_calls_free(calls);
    return true;
}

/* A view type is changed by turning the stream off and on again. A stream of ours in between would make the
 * second step fail. A follower never puts its own in place of the owner's. */
static bool owner_may_be_swapping(const struct gsi_run *run)
{
    const struct gsi_stream_state *stream = &gsi_state_of(run)->stream;
    int64_t swap_s = (int64_t)gsi_client_service(run->source.client)->stream_swap_ms / 1000;
    return stream->arn && !stream->closing && !gsi_table_stream_arn(run->source.table) &&
           (!stream->off_since_s || (int64_t)gsi_rebuild_now_s(run) < stream->off_since_s + swap_s ||
            (run->request->follow && !stream->own));
}

static bool await_owner(struct gsi_run *run)
{
    struct gsi_stream_state *stream = &gsi_state_of(run)->stream;
    if (!stream->off_since_s) {
        stream->off_since_s = (int64_t)gsi_rebuild_now_s(run);
        gsi_task_note(&run->task, GSI_WARNING,
                      "a stream of %s has gone off, and its owner may be replacing it; waiting for them. If "
                      "none comes, %s turns on add-gsi's own",
                      run->source.table->label, run->request->follow ? "sync without --follow" : "this run");
    }
    return gsi_run_phase_has_lasted(run, OWNER_POLL_MS) && gsi_run_repeat_flow(run);
}

static bool turn_source_stream_on(struct gsi_run *run)
{
    struct gsi_rebuild_state *state = gsi_state_of(run);
    if (gsi_run_phase_begins(run) && !source_stream_is_new(run)) {
        state->stream.off_since_s = 0;
        state->stream.closing = false;
        return true;
    }
    if (state->stream.arn && (state->stream.position || state->stage != GSI_STAGE_CREATING))
        gsi_rebuild_note(run, GSI_ON_SOURCE_GAP, NULL);
    return gsi_stream_turn_on(run, &run->source, &state->stream, GSI_OWN_VIEW);
}

bool gsi_source_stream_require_old_images(struct gsi_run *run, bool new_key)
{
    const char *view = gsi_table_stream_view(run->source.table);
    return !new_key || !view || gsi_view_has_old_images(view) ||
           gsi_fail(
               &run->task.error, GSI_E_REFUSED,
               "the stream of %s has no old images, which a change of primary key needs. Change its view "
               "type to " GSI_OWN_VIEW ", or %srebuild the table with apply --offline",
               run->source.table->label, gsi_rebuild_is_absent(gsi_state_of(run)) ? "" : "abort, and ");
}

static bool check_view(struct gsi_run *run)
{
    return gsi_source_stream_require_old_images(run, gsi_state_of(run)->new_key);
}

/* Unless the owner's stream is saved, a later run that finds it off while the owner replaces it would turn
 * on its own. */
static bool has_found_owners_stream(const struct gsi_run *run)
{
    const struct gsi_stream_state *stream = &gsi_state_of(run)->stream;
    return !stream->own && !stream->position;
}

const struct gsi_phase gsi_source_stream_on_flow[] = {
    {NULL, confirm_source_stream, source_stream_is_unproven},
    {NULL, find_owners_last_stream, may_have_missed_owners_stream},
    {"wait for stream", await_owner, owner_may_be_swapping},
    {NULL, turn_source_stream_on},
    {NULL, check_view},
    {NULL, gsi_run_save, has_found_owners_stream},
    {0},
};

void gsi_source_stream_start_at_first(struct gsi_run *run)
{
    struct gsi_rebuild_state *state = gsi_state_of(run);
    int64_t on_s = gsi_stream_turned_on_s(run->source.table);
    if (state->stage == GSI_STAGE_CREATING && state->stream.own && !state->stream.position &&
        (int64_t)gsi_rebuild_now_s(run) - on_s < YOUNG_STREAM_S)
        state->stream.position = gsi_stream_first_position(GSI_MIN(on_s, (int64_t)gsi_rebuild_now_s(run)));
}

static bool watch_is_new(const struct gsi_run *run)
{
    return !gsi_stream_is_current(&gsi_state_of(run)->watch, run->target.table);
}

static bool confirm_watch(struct gsi_run *run)
{
    return gsi_control_confirm_stream(run->target.control, &run->target.table);
}

static bool turn_watch_on(struct gsi_run *run)
{
    struct gsi_rebuild_state *state = gsi_state_of(run);
    if (state->watch.arn || gsi_rebuild_target_is_ours(state))
        gsi_rebuild_note(run, GSI_ON_TARGET_GAP, NULL);
    return gsi_stream_turn_on(run, &run->target, &state->watch, "NEW_IMAGE");
}

/* Whether add-gsi turned on the table's present stream. */
static bool is_ours(const struct gsi_rebuild_state *state, const struct gsi_stream_state *stream,
                    const struct gsi_table_handle *handle)
{
    return handle->table && ((stream->own && gsi_stream_is_current(stream, handle->table)) ||
                             gsi_stream_is_intended(state, stream, handle->table));
}

static bool source_stream_is_ours(const struct gsi_run *run)
{
    const struct gsi_rebuild_state *state = gsi_state_of(run);
    return gsi_table_is_tied(&state->source, run->source.table) &&
           is_ours(state, &state->stream, &run->source);
}

struct gsi_settings *gsi_rebuild_new_settings(const struct gsi_run *run,
                                              const struct gsi_rebuild_state *state)
{
    struct gsi_table source = *run->source.table;
    bool is_tied = gsi_table_is_tied(&state->source, &source);
    source.description = json_copy(source.description);
    if (is_tied && state->closed_view)
        json_object_set_new(
            source.description, "StreamSpecification",
            json_pack("{s:b,s:s}", "StreamEnabled", true, "StreamViewType", state->closed_view));
    else if (is_tied && is_ours(state, &state->stream, &run->source))
        json_object_del(source.description, "StreamSpecification");
    struct gsi_settings *settings = gsi_tables_new_settings(run, &source);
    json_decref(source.description);
    return settings;
}

static bool watch_is_ours(const struct gsi_run *run)
{
    return is_ours(gsi_state_of(run), &gsi_state_of(run)->watch, &run->target);
}

bool gsi_source_stream_off(struct gsi_run *run)
{
    struct gsi_stream_state *stream = &gsi_state_of(run)->stream;
    /* The intent would fit the owner's next stream too. */
    if (gsi_stream_is_intended(gsi_state_of(run), stream, run->source.table))
        gsi_stream_record(stream, run->source.table, true);
    stream->closing = true;
    return gsi_run_save(run) && gsi_control_set_stream(run->source.control, NULL, &run->source.table);
}

bool gsi_watch_stream_off(struct gsi_run *run)
{
    /* A later run has to know that this one may have had a request under way. */
    return gsi_run_save(run) && gsi_control_set_stream(run->target.control, NULL, &run->target.table);
}

/* The watch is forgotten, or a rerun might take the target's next stream for it. */
static bool forget_watch(struct gsi_run *run)
{
    gsi_stream_state_free(&gsi_state_of(run)->watch);
    return gsi_run_save(run);
}

/* The description may be from before a stream that the last run turned on. */
static bool may_be_hidden(const struct gsi_stream_state *stream, const struct gsi_table_handle *handle)
{
    return handle->table && !gsi_table_stream_arn(handle->table) &&
           (stream->intended_view || (stream->own && !stream->closing));
}

static bool describe_again(struct gsi_run *run, struct gsi_table_handle *handle)
{
    return gsi_task_reached(&run->task,
                            run->control.began_ms + gsi_client_service(handle->client)->description_ms) &&
           gsi_control_confirm_stream(handle->control, &handle->table);
}

static bool source_stream_may_be_hidden(const struct gsi_run *run)
{
    return may_be_hidden(&gsi_state_of(run)->stream, &run->source);
}

static bool describe_source_again(struct gsi_run *run)
{
    return describe_again(run, &run->source);
}

static bool watch_may_be_hidden(const struct gsi_run *run)
{
    return !gsi_rebuild_is_cut_over(gsi_state_of(run)) &&
           may_be_hidden(&gsi_state_of(run)->watch, &run->target);
}

static bool describe_target_again(struct gsi_run *run)
{
    return describe_again(run, &run->target);
}

static bool report_doubtful_source_stream(struct gsi_run *run)
{
    gsi_stream_report_if_doubtful(run, &gsi_state_of(run)->stream, run->source.table);
    return true;
}

static bool report_doubtful_watch(struct gsi_run *run)
{
    gsi_stream_report_if_doubtful(run, &gsi_state_of(run)->watch, run->target.table);
    return true;
}

const struct gsi_phase gsi_source_stream_off_flow[] = {
    {NULL, describe_source_again, source_stream_may_be_hidden},
    {NULL, report_doubtful_source_stream},
    {NULL, gsi_source_stream_off, source_stream_is_ours},
    {0},
};

bool gsi_source_stream_restore(struct gsi_run *run)
{
    struct gsi_rebuild_state *state = gsi_state_of(run);
    struct gsi_stream_state *stream = &state->stream;
    bool own = stream->own;
    if (!stream->closing || (!own && !state->closed_view))
        return true;
    int64_t intended_s = stream->intended_s;
    bool is_on = own ? gsi_stream_request(&run->source, stream, GSI_OWN_VIEW)
                     : gsi_control_set_stream(run->source.control, state->closed_view, &run->source.table);
    if (stream->intended_s != intended_s) /* the application cannot wait for this to be saved */
        gsi_run_checkpoint(run);
    if (!is_on)
        return false;
    gsi_stream_report_if_doubtful(run, stream, run->source.table);
    own = is_ours(state, stream, &run->source);
    json_t *position = json_incref(stream->position);
    if (!gsi_stream_is_current(stream, run->source.table)) {
        gsi_json_replace(&position, gsi_stream_first_position((int64_t)gsi_rebuild_now_s(run)));
        gsi_rebuild_state_apply(state, GSI_ON_SOURCE_GAP, NULL);
    }
    gsi_stream_record(stream, run->source.table, own);
    stream->position = position;
    gsi_run_checkpoint(run);
    return true;
}

static bool may_have_closed_stream(const struct gsi_run *run)
{
    const struct gsi_rebuild_state *state = gsi_state_of(run);
    return state->stream.closing && state->fences.window.falls_s &&
           gsi_table_is_tied(&state->source, run->source.table);
}

const struct gsi_phase gsi_source_stream_restore_flow[] = {
    {NULL, gsi_late_changes_await, may_have_closed_stream},
    {NULL, gsi_source_stream_restore, may_have_closed_stream},
    {NULL, gsi_run_save},
    {0},
};

const struct gsi_phase gsi_watch_stream_on_flow[] = {
    {NULL, describe_target_again, watch_may_be_hidden},
    {NULL, confirm_watch, watch_is_new},
    {NULL, turn_watch_on, watch_is_new},
    {0},
};

const struct gsi_phase gsi_watch_stream_off_flow[] = {
    {NULL, describe_target_again, watch_may_be_hidden},
    {NULL, report_doubtful_watch},
    {NULL, gsi_watch_stream_off, watch_is_ours},
    {NULL, forget_watch},
    {0},
};
