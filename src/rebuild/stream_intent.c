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

void gsi_stream_intend(struct gsi_stream_state *stream, const char *view, int64_t at_s)
{
    free(stream->intended_view);
    stream->intended_view = at_s ? gsi_strdup(view) : NULL;
    stream->intended_s = at_s;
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
        gsi_report_finding(run, "warning", "stream_left_on", NULL,
                           "the stream of %s came on some time after add-gsi had asked for one and got no "
                           "answer, so it counts as the owner's. If nobody else turned it on, turn it off "
                           "once the rebuild is over",
                           table->label);
}

static bool record_found_stream(struct gsi_run *run, struct gsi_stream_state *stream,
                                const struct gsi_table *table)
{
    gsi_stream_report_if_doubtful(run, stream, table);
    return gsi_stream_record(stream, table, gsi_stream_is_intended(gsi_state_of(run), stream, table));
}

/* While the table is busy there is no intent, since its owner may be about to turn a stream on. */
bool gsi_stream_turn_on(struct gsi_run *run, struct gsi_table_handle *handle, struct gsi_stream_state *stream,
                        const char *view)
{
    struct gsi_rebuild *rebuild = gsi_rebuild_of(run);
    struct gsi_control *control = handle->control;
    uint64_t *revision = &rebuild->intent_revision;
    if (gsi_run_phase_begins(run)) {
        if (gsi_table_stream_arn(handle->table))
            return record_found_stream(run, stream, handle->table);
        rebuild->earlier_intent_s = stream->intended_s;
        *revision = 0;
        gsi_stream_state_free(stream);
    }
    gsi_control_hold(control, !*revision || !gsi_record_is_durable(run->record, *revision));
    bool is_on = gsi_control_set_stream(control, view, &handle->table);
    bool asks = gsi_control_hold(control, false) ||
                (is_on ? gsi_control_may_have_changed(control) : gsi_control_may_be_changing(control));
    gsi_stream_intend(stream, view,
                      asks ? (int64_t)gsi_client_time(handle->client) : rebuild->earlier_intent_s);
    if (is_on)
        return record_found_stream(run, stream, handle->table);
    if (asks != (*revision != 0)) {
        uint64_t saved = gsi_run_checkpoint(run);
        *revision = asks ? saved : 0;
        gsi_task_wake(&run->task);
    }
    return false;
}
