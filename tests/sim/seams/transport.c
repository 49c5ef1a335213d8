/* An exchange is sent, lands at the service, and is answered. A fault changes when it lands, and what its
 * sender hears. A sender that gets a proper answer to its only send has nothing else on its way. */
#include "seams/transport.h"

#include <libdeflate.h>
#include <time.h>

#include "core/dice.h"
#include "core/trace.h"
#include "net/http.h"
#include "net/multi.h"
#include "seams/process.h"
#include "service/service.h"

#define SIGNATURE_LIFE (15 * MINUTE)

enum { WRITE_FAULT_FACTOR = 6, TRACED_BYTES = 1500 };

enum landing { LANDS, NEVER_LANDS, LANDS_LATE };
enum answer { REPLY, SLOW_REPLY, RESET, SILENCE, RESEND, SERVER_ERROR, THROTTLE };

static const struct fault {
    const char *name;
    enum landing landing;
    enum answer answer;
} no_fault = {0}, faults[] = {
                      {"the request is lost", NEVER_LANDS, RESET},
                      {"the reply is lost", LANDS, RESET},
                      {"it stalls on the way there", NEVER_LANDS, SILENCE},
                      {"it stalls on the way back", LANDS, SILENCE},
                      {"the connection is reset, and it will land late", LANDS_LATE, RESET},
                      {"it stalls, and will land late", LANDS_LATE, SILENCE},
                      {"it is sent twice", LANDS, RESEND},
                      {"it is sent twice, and the first will land late", LANDS_LATE, RESEND},
                      {"HTTP 500, not applied", NEVER_LANDS, SERVER_ERROR},
                      {"HTTP 500, though applied", LANDS, SERVER_ERROR},
                      {"it is throttled", NEVER_LANDS, THROTTLE},
                      {"the reply is slow", LANDS, SLOW_REPLY},
};

static struct {
    micros latency;
    micros save_latency;  /* of UpdateItem, which is what a state table mostly gets */
    unsigned fault_kinds; /* a bit for each */
    int faults_per_mille;
    int policy_faults_per_mille; /* a cutover changes a policy only four times */
    bool delays_last_words;      /* what a killed process had on its way */
} network;

struct gsi_multi {
    struct process *process;
};

struct gsi_http {
    struct process *process;
    struct gsi_http_owner owner;
    struct gsi_http_request request;
    struct gsi_http_result result;
    int64_t serial; /* of the exchange, so that events of an earlier one pass it by */
    bool busy;
    micros sent;
};

struct flight {
    struct request request;
    struct gsi_buf body;
    const struct fault *fault;
    struct gsi_http *http; /* NULL if the sender hears nothing of the reply */
    micros way_back;
};

void network_choose_faults(void)
{
    network.latency = roll_scale(4 * MS, 64 * MS);
    network.save_latency = chance(4) ? roll(200 * MS, 1900 * MS) : 0;
    network.fault_kinds = chance(50) ? (unsigned)roll_bits() : 0;
    network.faults_per_mille = (int)roll_scale(1, 24);
    network.policy_faults_per_mille = chance(60) ? (int)roll(100, 600) : 0;
    network.delays_last_words = chance(40);
}

void network_end_faults(void)
{
    network.fault_kinds = 0;
    network.delays_last_words = false;
}

struct gsi_multi *gsi_multi_new(uv_loop_t *loop, const char *ca_bundle)
{
    (void)ca_bundle;
    struct gsi_multi *multi = gsi_alloc(1, sizeof *multi);
    multi->process = loop->data;
    return multi;
}

void gsi_multi_free(struct gsi_multi *multi)
{
    free(multi);
}

struct gsi_http *gsi_http_new(struct gsi_multi *multi, struct gsi_http_owner owner)
{
    struct gsi_http *http = keep(sizeof *http);
    http->process = multi->process;
    http->owner = owner;
    http->process->open_handles++;
    return http;
}

void gsi_http_free(struct gsi_http *http)
{
    if (http) {
        http->process->open_handles--;
        *http = (struct gsi_http){.serial = -1};
    }
}

const struct gsi_http_result *gsi_http_result(const struct gsi_http *http)
{
    return http->busy ? NULL : &http->result;
}

static const char *header(const struct gsi_http *http, const char *prefix)
{
    for (size_t i = 0; i < GSI_HTTP_MAX_HEADERS && http->request.headers[i]; i++)
        if (starts_with(http->request.headers[i], prefix))
            return http->request.headers[i] + strlen(prefix);
    return NULL;
}

static void finish(struct gsi_http *http, enum gsi_http_outcome outcome, const char *failure)
{
    http->busy = false;
    http->result.outcome = outcome;
    http->result.failure = failure;
    http->result.latency_us = http->result.sends ? (uint64_t)(now() - http->sent) : 0;
    gsi_buf_text(http->request.reply);
    http->owner.done(http->owner.user);
}

static void on_reset(void *subject, int64_t serial)
{
    struct gsi_http *http = subject;
    if (http->serial == serial && process_enter(http->process, on_reset, http, serial))
        finish(http, GSI_HTTP_FAILED, "Connection reset by peer");
}

static void on_stall(void *subject, int64_t serial)
{
    struct gsi_http *http = subject;
    if (http->serial == serial && process_enter(http->process, on_stall, http, serial))
        finish(http, GSI_HTTP_STALLED, "no answer");
}

static void free_flight(struct flight *flight)
{
    gsi_buf_free(&flight->body);
    gsi_buf_free(&flight->request.reply);
    free(flight);
}

static void write_date(struct gsi_http_result *result)
{
    static char date[sizeof result->date];
    static time_t dated;
    struct tm parts;
    if (dated != now() / SECOND) {
        dated = now() / SECOND;
        strftime(date, sizeof date, "%a, %d %b %Y %H:%M:%S GMT", gmtime_r(&dated, &parts));
    }
    memcpy(result->date, date, sizeof date);
}

static void on_reply(void *subject, int64_t serial)
{
    struct flight *flight = subject;
    struct gsi_http *http = flight->http;
    struct gsi_span body = gsi_buf_span(&flight->request.reply);
    if (http->serial == serial && !process_enter(http->process, on_reply, flight, serial))
        return;
    if (http->serial == serial && body.size > http->request.reply_limit) {
        finish(http, GSI_HTTP_TOO_LARGE, "the reply is too long");
    } else if (http->serial == serial) {
        gsi_buf_add_span(http->request.reply, body);
        http->result.status =
            flight->fault->answer == SERVER_ERROR ? 500 : (flight->request.error ? 400 : 200);
        http->result.has_crc32 = true;
        http->result.crc32 = libdeflate_crc32(0, body.data ? body.data : "", body.size);
        write_date(&http->result);
        finish(http, GSI_HTTP_ANSWERED, NULL);
    }
    free_flight(flight);
}

/* The story has what changes a table other than by its items, and what is out of the ordinary. */
static void trace_landing(const struct request *request)
{
    const char *operation = request->operation, *error = request->error, *who = request->from.process->name;
    bool writes = operation_writes(operation), changes_table = writes && !operation_is_on_items(operation);
    const char *late = request->from.late ? format(", %s late", length_text(now() - request->from.sent)) : "";
    bool routine =
        !error || strstr(error, "NotFound") || strstr(error, "Conditional") || strstr(error, "Throttling");
    struct gsi_span body = request->body, answer = gsi_buf_span(&request->reply);
    body.size = GSI_MIN(body.size, TRACED_BYTES);
    answer.size = GSI_MIN(answer.size, TRACED_BYTES);
    if (trace_level == DETAIL)
        trace_line(who, "%s %.*s%s -> %.*s", operation, SPAN(body), late, SPAN(answer));
    else if (changes_table || !routine || (writes && *late))
        trace_line(who, "%s %s %.*s%s -> %s", operation, request_table(request),
                   SPAN(wire_at(request->body, "StreamSpecification")), late, error ? error : "ok");
}

static void on_landing(void *subject, int64_t serial)
{
    struct flight *flight = subject;
    struct request *request = &flight->request;
    bool orphaned = request->from.process->killed && !request->from.late;
    if (orphaned && chance(30)) { /* it had not all been sent */
        free_flight(flight);
        return;
    }
    if (orphaned && network.delays_last_words && chance(70)) {
        request->from.late = true;
        flight->http = NULL;
        schedule(request->from.sent + roll_scale(SECOND, LATEST_LANDING) - now(), on_landing, flight, serial);
        return;
    }
    if (!request->error && flight->fault->landing != NEVER_LANDS) {
        service_handle(request);
        if (trace_level)
            trace_landing(request);
    }
    if (flight->fault->answer == SERVER_ERROR)
        refuse(request, "InternalServerError", "Internal server error");
    else if (flight->fault->answer == THROTTLE)
        refuse_as_throttled(request);
    if (flight->http)
        schedule(flight->way_back, on_reply, flight, serial);
    else
        free_flight(flight);
}

static const struct fault *choose_fault(const struct request *request)
{
    int per_mille =
        network.faults_per_mille * (operation_writes(request->operation) ? WRITE_FAULT_FACTOR : 1);
    if (operation_changes_policy(request->operation))
        per_mille += network.policy_faults_per_mille;
    if (!network.fault_kinds || roll(0, 999) >= per_mille)
        return &no_fault;
    int64_t kind = roll(0, GSI_COUNT(faults) - 1);
    if (!(network.fault_kinds >> kind & 1))
        return &no_fault;
    TRACE(operation_writes(request->operation) ? STORY : DETAIL, request->from.process->name,
          "fault: %s %s: %s", request->operation, request_table(request), faults[kind].name);
    return &faults[kind];
}

static void check_signature(const struct gsi_http *http, struct request *request)
{
    const char *date = header(http, "X-Amz-Date: ");
    struct tm parts = {0};
    if (http->process->skew && date && strptime(date, "%Y%m%dT%H%M%SZ", &parts) &&
        llabs(timegm(&parts) * SECOND - now()) > SIGNATURE_LIFE)
        refuse(request, "InvalidSignatureException", "Signature expired: %s is too far from the time here",
               date);
}

static struct flight *new_flight(struct gsi_http *http)
{
    static const char *usual_agent;
    if (!usual_agent)
        usual_agent = format("add-gsi/%s", gsi_version());
    const char *target = header(http, "X-Amz-Target: "), *agent = header(http, "User-Agent: ");
    const char *operation = target ? strchr(target, '.') : NULL;
    struct flight *flight = gsi_alloc(1, sizeof *flight);
    gsi_buf_add_span(&flight->body, http->request.body);
    gsi_buf_text(&flight->body);
    flight->request = (struct request){
        .operation = keep_span(gsi_span_of(operation ? operation + 1 : http->request.url)).data,
        .body = gsi_buf_span(&flight->body),
        .from = {BY_TOOL, http->process, now()},
        .user_agent = agent ? keep_span(gsi_span_of(agent)).data : usual_agent,
    };
    check_signature(http, &flight->request);
    return flight;
}

static void on_connected(void *subject, int64_t serial);

static void launch(struct gsi_http *http, struct flight *flight)
{
    const struct fault *fault = flight->fault = choose_fault(&flight->request);
    micros way_there = roll(network.latency / 4, network.latency / 2);
    micros patience = (micros)http->request.stall_ms * MS;
    flight->way_back = fault->answer == SLOW_REPLY ? roll_scale(100 * MS, 3 * SECOND) : way_there;
    if (same(flight->request.operation, "UpdateItem"))
        flight->way_back += network.save_latency;
    http->process->was_held_up |= fault != &no_fault && operation_changes_policy(flight->request.operation);
    if (fault->answer == RESET)
        schedule(2 * way_there, on_reset, http, http->serial);
    else if (fault->answer == RESEND)
        schedule(2 * way_there, on_connected, http, http->serial);
    else if (fault->answer == SILENCE || way_there + flight->way_back > patience)
        schedule(patience, on_stall, http, http->serial);
    else
        flight->http = http;
    flight->request.from.late = fault->landing == LANDS_LATE;
    schedule(flight->request.from.late ? roll_scale(SECOND, LATEST_LANDING) : way_there, on_landing, flight,
             http->serial);
}

static void on_connected(void *subject, int64_t serial)
{
    struct gsi_http *http = subject;
    if (http->serial != serial || !process_enter(http->process, on_connected, http, serial))
        return;
    if (now() < http->process->cut_off_until) {
        http->process->was_held_up = true;
        schedule((micros)http->request.stall_ms * MS, on_stall, http, serial);
    } else if (http->owner.may_send && !http->owner.may_send(http->owner.user)) {
        finish(http, GSI_HTTP_WITHHELD, "withheld");
    } else {
        http->result.sends++;
        http->sent = now();
        struct flight *flight = new_flight(http);
        launch(http, flight);
        http->process->listener->on_send(http->process, &flight->request);
    }
}

void gsi_http_start(struct gsi_http *http, const struct gsi_http_request *request)
{
    http->request = *request;
    http->request.reply->size = 0;
    http->result = (struct gsi_http_result){0};
    http->busy = true;
    schedule(0, on_connected, http, ++http->serial);
}
