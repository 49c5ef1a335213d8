#include "rebuild/stream_intent.h"

#include <time.h>

#include "engine/report.h"

/* From the last saved intent to the stream: a checkpoint, a request, and the clocks. */
enum { PROMPT_S = 10 };

int64_t gsi_stream_turned_on_s(const struct gsi_table *table)
{
    struct tm parts = {0};
    return strptime(gsi_json_text(table->description, "LatestStreamLabel"), "%Y-%m-%dT%H:%M:%S", &parts)
               ? timegm(&parts)
               : 0;
}

static bool follows_intent(const struct gsi_stream_state *stream, const struct gsi_table *table, int within_s)
{
    const char *view = gsi_table_stream_view(table);
    return view && stream->intended_view && strcmp(stream->intended_view, view) == 0 &&
           (!stream->intended_s || gsi_stream_turned_on_s(table) <= stream->intended_s + within_s);
}

/* A table that add-gsi made has no other owner yet. */
bool gsi_stream_is_intended(const struct gsi_rebuild_state *state, const struct gsi_stream_state *stream,
                            const struct gsi_table *table)
{
    return follows_intent(stream, table,
                          stream == &state->watch && state->created_target ? GSI_INTENT_LIFE_S : PROMPT_S);
}

bool gsi_stream_record(struct gsi_stream_state *stream, const struct gsi_table *table, bool own)
{
    gsi_stream_state_free(stream);
    *stream = (struct gsi_stream_state){.arn = gsi_strdup(gsi_table_stream_arn(table)), .own = own};
    return true;
}

void gsi_stream_report_if_doubtful(struct gsi_run *run, const struct gsi_stream_state *stream,
                                   const struct gsi_table *table)
{
    if (table && !gsi_stream_is_intended(gsi_state_of(run), stream, table) &&
        follows_intent(stream, table, GSI_INTENT_LIFE_S))
        gsi_report_finding(
            run, "warning", "stream_left_on", NULL,
            "the stream of %s came on some time after add-gsi had asked for one and got no "
            "answer, so it counts as the owner's: it stays on, and a cutover carries it. If nobody "
            "else turned it on, turn it off once the rebuild is over",
            table->label);
}

static bool record_found_stream(struct gsi_run *run, struct gsi_stream_state *stream,
                                const struct gsi_table *table)
{
    gsi_stream_report_if_doubtful(run, stream, table);
    return gsi_stream_record(stream, table, gsi_stream_is_intended(gsi_state_of(run), stream, table));
}

/* Waiting for a busy table renews no intent, since its owner may be about to turn a stream on. */
bool gsi_stream_request(struct gsi_table_handle *handle, struct gsi_stream_state *stream, const char *view)
{
    bool is_on = gsi_control_set_stream(handle->control, view, &handle->table);
    stream->asked_s = GSI_MAX(stream->asked_s, (int64_t)gsi_control_asked_s(handle->control));
    stream->intended_s =
        gsi_control_is_asking(handle->control) ? (int64_t)gsi_client_time(handle->client) : stream->asked_s;
    free(stream->intended_view);
    stream->intended_view = stream->intended_s ? gsi_strdup(view) : NULL;
    return is_on;
}

/* Each request is held back until its intent is saved, and the outcome is saved at once too. */
bool gsi_stream_turn_on(struct gsi_run *run, struct gsi_table_handle *handle, struct gsi_stream_state *stream,
                        const char *view)
{
    uint64_t *revision = &gsi_rebuild_of(run)->intent_revision;
    if (gsi_run_phase_begins(run)) {
        if (gsi_table_stream_arn(handle->table))
            return record_found_stream(run, stream, handle->table);
        int64_t asked_s = stream->asked_s;
        gsi_stream_state_free(stream);
        stream->asked_s = asked_s;
        *revision = 0;
    }
    gsi_control_hold(handle->control, !*revision || !gsi_record_is_durable(run->record, *revision));
    bool is_on = gsi_stream_request(handle, stream, view);
    gsi_control_hold(handle->control, false);
    if (is_on)
        return record_found_stream(run, stream, handle->table);
    bool is_asking = gsi_control_is_asking(handle->control);
    if (is_asking && !*revision) {
        *revision = gsi_run_checkpoint(run);
        gsi_task_wake(&run->task);
    } else if (!is_asking && *revision) {
        *revision = 0;
        gsi_run_checkpoint(run);
    }
    return false;
}
