/* Turning a table's stream on and off. */
#include <stdio.h>

#include "table/control.h"
#include "table/converge.h"
#include "table/refusal.h"

/* A new stream may not be found at first. */
enum { NEW_STREAM_GRACE_MS = 60000 };

/* The time at which the table's stream was turned on, in a form that sorts. Empty if it has none. */
static const char *stream_label(const struct gsi_table *table)
{
    return table && gsi_table_stream_arn(table) ? gsi_json_text(table->description, "LatestStreamLabel") : "";
}

static enum gsi_next judge_stream(struct gsi_control *control, const struct gsi_table *table)
{
    const struct gsi_converge_progress *progress = &control->progress;
    /* The stream has gone off, and someone else has turned on the next. */
    if (!control->wanted && *progress->first_stream &&
        strcmp(stream_label(table), progress->first_stream) > 0)
        return GSI_NEXT_DONE;
    /* A stream that goes before it was asked to may be missing only from a stale description. */
    bool may_be_stale = !control->wanted && *progress->first_stream && !progress->accepted_ms &&
                        gsi_task_now_ms(control->task) - progress->since_ms <
                            gsi_client_service(control->client)->description_ms;
    if ((control->wanted != NULL) == (gsi_table_stream_arn(table) != NULL))
        return may_be_stale ? GSI_NEXT_WAIT : GSI_NEXT_DONE;
    return gsi_json_is(table->description, "TableStatus", "ACTIVE") ? GSI_NEXT_SEND : GSI_NEXT_WAIT;
}

static json_t *stream_request(struct gsi_control *control, const struct gsi_table *table)
{
    (void)table;
    const char *view = control->wanted;
    return json_pack("{s:{s:b, s:s*}}", "StreamSpecification", "StreamEnabled", view != NULL,
                     "StreamViewType", view);
}

enum stream_state { STREAM_PENDING, STREAM_RECORDING, STREAM_TURNED_OFF };

static enum stream_state poll_stream(struct gsi_control *control, const char *arn)
{
    struct gsi_call *call = &control->describe;
    struct gsi_task *task = control->task;
    if (!call->busy && gsi_task_reached(task, control->stream_describe_ms))
        gsi_call_start_json(call, control->client, GSI_OP_DESCRIBE_STREAM, 0,
                            json_pack("{s:s, s:i}", "StreamArn", arn, "Limit", 1));
    if (!gsi_call_poll(call))
        return STREAM_PENDING;

    bool too_new = gsi_error_is(&call->error, "ResourceNotFoundException") &&
                   gsi_task_now_ms(task) - control->stream_since_ms < NEW_STREAM_GRACE_MS;
    if (!too_new && !gsi_call_ok(call))
        return STREAM_PENDING;
    const char *status = too_new ? "ENABLING" : gsi_json_text(call->json, "StreamDescription.StreamStatus");
    if (strcmp(status, "ENABLED") == 0)
        return STREAM_RECORDING;
    control->stream_describe_ms = gsi_task_next_poll_ms(task, control->stream_since_ms);
    (void)gsi_task_reached(task, control->stream_describe_ms);
    return strcmp(status, "ENABLING") == 0 ? STREAM_PENDING : STREAM_TURNED_OFF;
}

static enum gsi_next judge_anything(struct gsi_control *control, const struct gsi_table *table)
{
    (void)control, (void)table;
    return GSI_NEXT_DONE;
}

static bool settle_stream(struct gsi_control *control, const struct gsi_table_change *change,
                          const char *view, struct gsi_table **table)
{
    if (!control->stream_since_ms) {
        if (!gsi_converge(control, change, view, table))
            return false;
        control->may_have_changed |= control->stream_was_requested;
        control->stream_was_requested = false;
        if (!gsi_table_stream_arn(*table))
            return true;
        control->stream_since_ms = gsi_task_now_ms(control->task);
    }
    if (gsi_task_failed(control->task))
        return false;
    enum stream_state state = poll_stream(control, gsi_table_stream_arn(*table));
    if (state != STREAM_PENDING)
        control->stream_since_ms = 0;
    /* A stale description named a stream that has been turned off since: start over. */
    if (state == STREAM_TURNED_OFF) {
        control->progress.describe_ms = control->stream_describe_ms;
        control->stream_was_requested = control->may_have_changed;
    }
    return state == STREAM_RECORDING;
}

bool gsi_control_set_stream(struct gsi_control *control, const char *view, struct gsi_table **table)
{
    static const struct gsi_table_change change = {
        .op = GSI_OP_UPDATE_TABLE, .judge = judge_stream, .request = stream_request};
    char *first = control->progress.first_stream;
    if (!control->progress.since_ms && !control->stream_since_ms && !control->stream_was_requested)
        control->asked_s = 0;
    if (!*first)
        (void)snprintf(first, sizeof control->progress.first_stream, "%s", stream_label(*table));
    return view ? settle_stream(control, &change, view, table) : gsi_converge(control, &change, NULL, table);
}

bool gsi_control_confirm_stream(struct gsi_control *control, struct gsi_table **table)
{
    static const struct gsi_table_change change = {.judge = judge_anything};
    return settle_stream(control, &change, NULL, table);
}

bool gsi_control_probe_streams(struct gsi_control *control, bool *available)
{
    struct gsi_call *call = &control->describe;
    *available = true;
    if (!gsi_client_service(control->client)->may_lack_streams)
        return true;
    if (!call->busy)
        gsi_call_start_json(call, control->client, GSI_OP_LIST_STREAMS, GSI_CALL_OPTIONAL,
                            json_pack("{s:i}", "Limit", 1));
    if (!gsi_call_poll(call))
        return false;
    /* Any other trouble must not turn a live rebuild into one that ignores writes. */
    *available = !gsi_refusal_is_unknown_operation(&call->error);
    return true;
}
