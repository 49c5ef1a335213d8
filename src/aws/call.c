/* A call waits until its delay is over, it has keys and, if it writes, the write deadline allows it. Then it
 * is signed afresh and sent. The transport only notes that the exchange is over; the owner's next poll judges
 * it, and the call either ends or waits again. */
#include "aws/call.h"

#include <math.h>

#include "aws/reply.h"
#include "aws/session.h"
#include "base/random.h"

#define RAW_REPLY_LIMIT (128 * GSI_MB)
#define PARSED_REPLY_LIMIT (16 * GSI_MB)

/* AWS accepts a clock that is five minutes off, so a small clock error cannot explain a refused signature. */
enum { HARMLESS_SKEW_S = 60 };

struct gsi_attempt {
    struct gsi_call *call;
    struct gsi_client *client;
    struct gsi_task *task;
    struct gsi_multi *multi; /* the pool that `http` belongs to */
    struct gsi_http *http;
    struct gsi_service_route *route; /* NULL if the call cannot be sent at all */
    struct gsi_retry retry;
    uint64_t send_at_ms;
    uint64_t sent_ms;
    bool sent;       /* and not yet judged */
    bool is_counted; /* in the task's writes_in_flight */
    bool is_doubted; /* in the task's doubts_unread */

    bool has_body_hash;
    char body_hash[GSI_SHA256_HEX_SIZE];
    struct gsi_buf date_header, token_header, authorization_header;
    unsigned generation; /* of the keys that signed it */
    double skew_s;       /* when it was signed */
};

static const char token_prefix[] = "X-Amz-Security-Token: ";

static bool has_write_deadline(const struct gsi_attempt *attempt)
{
    return gsi_op_info(attempt->retry.op)->traits & GSI_OP_WRITES &&
           !(attempt->retry.flags & (GSI_CALL_VITAL | GSI_CALL_PROBE));
}

static bool may_send(const struct gsi_attempt *attempt)
{
    if (attempt->task->paused && attempt->retry.flags & GSI_CALL_PACED)
        return false;
    return !has_write_deadline(attempt) || gsi_task_may_write(attempt->task);
}

/* Connecting takes time, and so may the step that started the call: check the write deadline again. */
static bool on_about_to_send(void *user)
{
    const struct gsi_attempt *attempt = user;
    gsi_clock_refresh(attempt->task->loop);
    return may_send(attempt);
}

static void uncount(struct gsi_attempt *attempt)
{
    if (attempt->is_counted) {
        attempt->task->writes_in_flight--;
        gsi_task_wake(attempt->task);
    }
    attempt->is_counted = false;
}

static bool changes_table(enum gsi_op op)
{
    return op == GSI_OP_CREATE_TABLE || op == GSI_OP_UPDATE_TABLE || op == GSI_OP_DELETE_TABLE ||
           op == GSI_OP_PUT_RESOURCE_POLICY || op == GSI_OP_DELETE_RESOURCE_POLICY;
}

static bool changes_items(const struct gsi_attempt *attempt)
{
    return has_write_deadline(attempt) && gsi_op_info(attempt->retry.op)->traits & GSI_OP_ON_ITEMS;
}

static void set_doubted(struct gsi_attempt *attempt, bool doubted)
{
    if (doubted != attempt->is_doubted)
        attempt->task->doubts_unread += doubted ? 1 : -1;
    attempt->is_doubted = doubted;
}

static void set_sent(struct gsi_attempt *attempt, bool sent)
{
    set_doubted(attempt, sent && changes_table(attempt->retry.op));
    if (sent)
        attempt->sent_ms = gsi_task_now_ms(attempt->task);
    attempt->sent = sent;
}

static void note_unanswered(struct gsi_attempt *attempt)
{
    attempt->call->unanswered = true;
    struct gsi_task *task = attempt->task;
    if (changes_items(attempt))
        task->unanswered_ms = gsi_task_now_ms(task);
    if (changes_table(attempt->retry.op))
        task->unanswered_change_ms = gsi_task_now_ms(task);
}

/* A run that is stopping judges no more results, yet its last checkpoint must know of a write that may land.
 */
static void on_exchange_over(void *user)
{
    struct gsi_attempt *attempt = user;
    const struct gsi_http_result *result = gsi_http_result(attempt->http);
    bool is_plain = result->outcome == GSI_HTTP_ANSWERED && (result->status == 200 || result->status == 400);
    if (changes_items(attempt) && result->sends > (is_plain ? 1U : 0U))
        set_doubted(attempt, true);
    uncount(attempt);
    attempt->call->needs_poll = true;
    gsi_task_wake(attempt->task);
}

static const char *set_header(struct gsi_buf *header, const char *prefix, const char *value)
{
    header->size = 0;
    gsi_buf_add_text(header, prefix);
    gsi_buf_add_text(header, value);
    return gsi_buf_text(header);
}

static struct gsi_signer *signer_for(const struct gsi_attempt *attempt, const struct gsi_keys *keys)
{
    struct gsi_service_route *route = attempt->route;
    if (route->signer_generation != keys->generation) {
        const char *service = gsi_service_info(gsi_op_info(attempt->retry.op)->service)->signing_name;
        gsi_signer_free(route->signer);
        route->signer = gsi_signer_new(keys->id, keys->secret, attempt->client->region, service);
        route->signer_generation = keys->generation;
    }
    return route->signer;
}

/* Fills in the headers that follow Content-Type, in the order in which they are signed. */
static void sign(struct gsi_attempt *attempt, const struct gsi_keys *keys, struct gsi_http_request *request)
{
    struct gsi_signer *signer = signer_for(attempt, keys);
    if (!attempt->has_body_hash)
        gsi_signer_hash(signer, request->body, attempt->body_hash);
    attempt->has_body_hash = true;
    attempt->generation = keys->generation;
    attempt->skew_s = attempt->client->session->skew_s;

    const char *timestamp = gsi_client_timestamp(attempt->client);
    const char *target = gsi_op_info(attempt->retry.op)->target;
    size_t count = 1;
    request->headers[count++] = attempt->route->endpoint.host_header;
    request->headers[count++] = set_header(&attempt->date_header, "X-Amz-Date: ", timestamp);
    if (keys->token)
        request->headers[count++] = set_header(&attempt->token_header, token_prefix, keys->token);
    if (target)
        request->headers[count++] = target;
    struct gsi_signable signable = {.path = attempt->route->endpoint.signed_path,
                                    .headers = request->headers,
                                    .header_count = count,
                                    .timestamp = timestamp,
                                    .body_hash = attempt->body_hash};
    attempt->authorization_header.size = 0;
    gsi_signer_sign(signer, &signable, &attempt->authorization_header);
    request->headers[count++] = gsi_buf_text(&attempt->authorization_header);
    if (!request->fresh)
        request->headers[count] = attempt->client->agent_header;
}

static struct gsi_latency *latency_of(const struct gsi_attempt *attempt)
{
    struct gsi_client *client = attempt->client;
    return attempt->retry.flags & GSI_CALL_VITAL ? &client->vital_latency
                                                 : &client->latencies[attempt->retry.op];
}

static void send_attempt(struct gsi_attempt *attempt, const struct gsi_keys *keys)
{
    struct gsi_call *call = attempt->call;
    struct gsi_retry *retry = &attempt->retry;
    size_t usual_limit = retry->flags & GSI_CALL_RAW ? RAW_REPLY_LIMIT : PARSED_REPLY_LIMIT;
    retry->reached = attempt->route->reached;
    struct gsi_http_request request = {
        .url = attempt->route->endpoint.url,
        .fresh = (retry->flags & GSI_CALL_PROBE) != 0,
        .headers = {gsi_service_info(gsi_op_info(retry->op)->service)->content_type},
        .body = gsi_buf_span(&call->body),
        .reply = &call->reply,
        .reply_limit = call->reply_limit ? call->reply_limit : usual_limit,
        .stall_ms = gsi_retry_stall_ms(retry, latency_of(attempt)),
    };
    if (keys)
        sign(attempt, keys, &request);
    gsi_http_start(attempt->http, &request);
    set_sent(attempt, true);
    attempt->is_counted = has_write_deadline(attempt);
    attempt->task->writes_in_flight += attempt->is_counted;
    call->needs_poll = false;
}

/* Sends if nothing holds the call back. False if it can never be sent. */
static bool try_to_send(struct gsi_attempt *attempt)
{
    struct gsi_error *error = &attempt->call->error;
    if (!attempt->route || error->code)
        return false;
    if (!gsi_task_reached(attempt->task, attempt->send_at_ms) || !may_send(attempt))
        return true;
    struct gsi_identity *identity = attempt->client->identity;
    const struct gsi_keys *keys = identity ? identity->get_keys(identity, error) : NULL;
    if (keys || !identity)
        send_attempt(attempt, keys);
    return !error->code;
}

/* Zeroing the whole error would be slow: it is large, and this runs for every request. */
static void clear_result(struct gsi_call *call)
{
    call->error.code = GSI_OK;
    call->error.http_status = 0;
    call->error.aws_type[0] = call->error.message[0] = '\0';
    call->throttle = call->too_large = false;
}

/* An answer from the service itself shows that it is reachable, how fast it is, and its clock. */
static void learn(struct gsi_attempt *attempt, const struct gsi_http_result *result, enum gsi_fault fault)
{
    struct gsi_client *client = attempt->client;
    enum gsi_op op = attempt->retry.op;
    /* Not the latency: an answer may lie unread for minutes, and its date would set the clock back. */
    uint64_t age_ms = gsi_task_now_ms(attempt->task) - attempt->sent_ms;
    if (!(gsi_op_info(op)->traits & GSI_OP_ON_ITEMS) || fault == GSI_FAULT_SIGNATURE ||
        !attempt->route->reached)
        gsi_session_set_clock(client->session, result->date, age_ms,
                              fault == GSI_FAULT_SIGNATURE || !attempt->route->reached);
    attempt->route->reached = true;
    /* A refusal may be quicker than a success, but it is the usual answer to a contested claim. */
    if (fault == GSI_FAULT_NONE || attempt->retry.flags & GSI_CALL_VITAL)
        gsi_latency_add(latency_of(attempt), result->latency_us, attempt->retry.flags);
    if (fault == GSI_FAULT_NONE && (!client->fastest_us || result->latency_us < client->fastest_us))
        client->fastest_us = result->latency_us;
}

/* False if another attempt would fail the same way. Has expired keys renewed. */
static bool prepare_retry(struct gsi_attempt *attempt, enum gsi_fault fault)
{
    struct gsi_client *client = attempt->client;
    if (fault == GSI_FAULT_SIGNATURE)
        return fabs(client->session->skew_s - attempt->skew_s) > HARMLESS_SKEW_S;
    if (fault != GSI_FAULT_EXPIRED)
        return true;
    if (client->identity)
        client->identity->reject_keys(client->identity, attempt->generation);
    return client->identity != NULL;
}

/* Sets the time of the next attempt, or completes the error and returns false. */
static bool plan_retry(struct gsi_attempt *attempt, enum gsi_fault fault)
{
    struct gsi_call *call = attempt->call;
    struct gsi_retry *retry = &attempt->retry;
    call->throttle = fault == GSI_FAULT_THROTTLE && retry->flags & GSI_CALL_PACED;
    if (call->throttle)
        return false;
    uint64_t now_ms = gsi_task_now_ms(attempt->task), delay_ms = 0;
    retry->reached = attempt->route->reached;
    if (gsi_retry_again(retry, fault, now_ms, (uint32_t)gsi_random(), &delay_ms) &&
        prepare_retry(attempt, fault)) {
        gsi_task_note(attempt->task, GSI_DEBUG, "%s (attempt %u; trying again in %u ms)", call->error.message,
                      retry->failures, (unsigned)delay_ms);
        attempt->send_at_ms = now_ms + delay_ms;
        clear_result(call);
        return true;
    }
    if (retry->reached && retry->repeats > 2)
        gsi_error_advise(&call->error, "Gave up after %u attempts in %u s", retry->failures,
                         (unsigned)((now_ms - retry->first_failure_ms) / 1000));
    const struct gsi_identity *identity = attempt->client->identity;
    gsi_reply_advise(&call->error, retry->op, fault, retry->reached,
                     identity ? identity->origin : "the web identity token");
    return false;
}

/* ListStreams only asks an emulator whether it has streams, and a denial answers that. */
static void note_denial(struct gsi_attempt *attempt)
{
    const struct gsi_error *error = &attempt->call->error;
    enum gsi_op op = attempt->retry.op;
    bool may_be_fence = gsi_op_info(op)->traits & GSI_OP_ON_ITEMS && gsi_op_info(op)->traits & GSI_OP_WRITES;
    if (!gsi_after(error->aws_type, "AccessDenied") || op == GSI_OP_LIST_STREAMS ||
        (may_be_fence && gsi_denied_by_table_policy(error)))
        return;
    json_t **denials = &attempt->task->denials;
    char *action = gsi_format("%s:%s", gsi_op_iam_prefix(op), gsi_op_iam_action(op));
    *denials = *denials ? *denials : json_object();
    if (!json_object_get(*denials, action))
        json_object_set_new(*denials, action, gsi_json_format("%s", error->message));
    free(action);
}

/* True if the exchange ends the call. */
static bool judge(struct gsi_attempt *attempt, const struct gsi_http_result *result)
{
    struct gsi_call *call = attempt->call;
    set_sent(attempt, false);
    if (result->outcome == GSI_HTTP_WITHHELD) {
        if (result->sends)
            note_unanswered(attempt);
        return false;
    }
    struct gsi_exchange exchange = {
        .op = attempt->retry.op,
        .flags = attempt->retry.flags,
        .url = attempt->route->endpoint.url,
        .token = attempt->token_header.size ? attempt->token_header.data + strlen(token_prefix) : NULL,
        .result = result,
        .body = &call->reply,
        .error = &call->error,
    };
    enum gsi_fault fault = gsi_reply_judge(&exchange);
    call->json = exchange.json;
    call->too_large = result->outcome == GSI_HTTP_TOO_LARGE;
    call->latency_us = result->latency_us;
    bool is_clear = fault < GSI_FAULT_SERVER && !call->too_large;
    if (result->sends > (is_clear ? 1U : 0U))
        note_unanswered(attempt);
    if (call->error.code)
        note_denial(attempt);
    if (call->error.code != GSI_E_NETWORK)
        learn(attempt, result, fault);
    return fault == GSI_FAULT_NONE || !plan_retry(attempt, fault);
}

bool gsi_call_advance(struct gsi_call *call)
{
    struct gsi_attempt *attempt = call->attempt;
    if (attempt->sent) {
        const struct gsi_http_result *result = gsi_http_result(attempt->http);
        if (!result)
            return false;
        call->busy = !judge(attempt, result);
    }
    call->busy = call->busy && try_to_send(attempt);
    return !call->busy;
}

static void drop_transport(struct gsi_attempt *attempt)
{
    if (attempt->sent)
        note_unanswered(attempt);
    uncount(attempt);
    gsi_http_free(attempt->http);
    attempt->http = NULL;
    set_sent(attempt, false);
}

void gsi_call_start(struct gsi_call *call, struct gsi_client *client, enum gsi_op op, unsigned flags)
{
    if (!call->attempt)
        call->attempt = gsi_alloc(1, sizeof *call->attempt);
    struct gsi_attempt *attempt = call->attempt;
    if (attempt->sent || attempt->multi != client->session->multi)
        drop_transport(attempt);
    attempt->multi = client->session->multi;
    if (!attempt->http)
        attempt->http = gsi_http_new(attempt->multi,
                                     (struct gsi_http_owner){attempt, on_exchange_over, on_about_to_send});
    attempt->call = call;
    attempt->client = client;
    attempt->task = client->task;
    attempt->retry = (struct gsi_retry){
        .op = op, .flags = flags, .new_table_ms = gsi_session_traits(client)->new_table_ms};
    attempt->send_at_ms = 0;
    attempt->has_body_hash = false;

    clear_result(call);
    gsi_json_replace(&call->json, NULL);
    call->reply.size = 0;
    call->latency_us = 0;
    call->unanswered = false;
    call->busy = call->needs_poll = true;
    attempt->route = gsi_client_route(client, gsi_op_info(op)->service, &call->error);
    if (!try_to_send(attempt))
        gsi_task_wake(client->task);
}

void gsi_call_start_json(struct gsi_call *call, struct gsi_client *client, enum gsi_op op, unsigned flags,
                         json_t *request)
{
    call->body.size = 0;
    gsi_buf_add_json(&call->body, request);
    json_decref(request);
    gsi_call_start(call, client, op, flags);
}

bool gsi_call_ok(struct gsi_call *call)
{
    return !call->error.code || gsi_fail_with(&call->attempt->task->error, &call->error);
}

void gsi_call_free(struct gsi_call *call)
{
    struct gsi_attempt *attempt = call->attempt;
    if (attempt) {
        drop_transport(attempt);
        gsi_buf_free(&attempt->date_header);
        gsi_buf_free(&attempt->token_header);
        gsi_buf_free(&attempt->authorization_header);
        free(attempt);
    }
    gsi_buf_free(&call->body);
    gsi_buf_free(&call->reply);
    json_decref(call->json);
    *call = (struct gsi_call){0};
}
