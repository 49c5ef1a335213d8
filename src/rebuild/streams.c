#include "rebuild/streams.h"

bool gsi_stream_is_current(const struct gsi_stream_state *stream, const struct gsi_table_handle *handle)
{
    const char *arn = handle->table ? gsi_table_stream_arn(handle->table) : NULL;
    return arn && stream->arn && strcmp(stream->arn, arn) == 0;
}

/* The intent to turn a stream on is saved with its view type. A stream that matches it was our doing. */
static bool is_intended(const struct gsi_stream_state *stream, const struct gsi_table *table)
{
    const char *view = gsi_table_stream_view(table);
    return view && stream->intended_view && strcmp(stream->intended_view, view) == 0;
}

static bool turn_on(struct gsi_run *run, struct gsi_table_handle *handle, struct gsi_stream_state *stream,
                    const char *view, enum gsi_rebuild_event gap)
{
    if (gsi_stream_is_current(stream, handle))
        return true;
    if (stream->arn) {
        gsi_stream_state_free(stream);
        gsi_rebuild_note(run, gap, NULL);
    }
    if (gsi_run_phase_begins(run) && !gsi_table_stream_arn(handle->table)) {
        gsi_stream_state_free(stream);
        stream->intended_view = gsi_strdup(view);
    }
    if (!gsi_run_save(run))
        return false;
    if (!gsi_control_set_stream(handle->control, view, &handle->table)) {
        /* Forget the intent, or a stream that the owner turns on afterwards would be taken for ours. */
        if (gsi_task_failed(&run->task) && gsi_control_was_refused(handle->control))
            gsi_stream_state_free(stream);
        return false;
    }
    bool own = is_intended(stream, handle->table);
    gsi_stream_state_free(stream);
    *stream = (struct gsi_stream_state){.arn = gsi_strdup(gsi_table_stream_arn(handle->table)), .own = own};
    return true;
}

bool gsi_source_stream_on(struct gsi_run *run)
{
    struct gsi_rebuild_state *state = gsi_state_of(run);
    if (!turn_on(run, &run->source, &state->stream, state->new_key ? "NEW_AND_OLD_IMAGES" : "KEYS_ONLY",
                 GSI_ON_SOURCE_GAP))
        return false;
    const char *view = gsi_table_stream_view(run->source.table);
    return !state->new_key || (view && strstr(view, "OLD")) ||
           gsi_fail(
               &run->task.error, GSI_E_REFUSED,
               "the stream of %s has no old images, which a new primary key needs. Abort this rebuild, and "
               "make it with --offline",
               run->source.table->name);
}

bool gsi_watch_stream_on(struct gsi_run *run)
{
    return turn_on(run, &run->target, &gsi_state_of(run)->watch, "NEW_IMAGE", GSI_ON_WATCH_GAP);
}

static bool is_ours(const struct gsi_stream_state *stream, const struct gsi_table_handle *handle)
{
    return handle->table &&
           ((stream->own && gsi_stream_is_current(stream, handle)) || is_intended(stream, handle->table));
}

static bool source_stream_is_ours(const struct gsi_run *run)
{
    const struct gsi_rebuild_state *state = gsi_state_of(run);
    return gsi_table_is_tied(&state->source, run->source.table) && is_ours(&state->stream, &run->source);
}

static bool watch_is_ours(const struct gsi_run *run)
{
    return is_ours(&gsi_state_of(run)->watch, &run->target);
}

static bool turn_source_stream_off(struct gsi_run *run)
{
    return gsi_control_set_stream(run->source.control, NULL, &run->source.table);
}

static bool turn_watch_off(struct gsi_run *run)
{
    return gsi_control_set_stream(run->target.control, NULL, &run->target.table);
}

/* Or a rerun might take the stream that the target is given next for the watch. */
static bool forget_watch(struct gsi_run *run)
{
    gsi_stream_state_free(&gsi_state_of(run)->watch);
    return gsi_run_save(run);
}

const struct gsi_phase gsi_source_stream_off_flow[] = {
    {NULL, turn_source_stream_off, source_stream_is_ours},
    {0},
};

const struct gsi_phase gsi_watch_stream_off_flow[] = {
    {NULL, turn_watch_off, watch_is_ours},
    {NULL, forget_watch},
    {0},
};
