/* The DynamoDB store: a lease on one item (row.h), with one call under way at a time.
 *
 *   claim -> HELD: save or renew ... -> release
 *     | no table -> create it, claim again until it answers
 *     | held     -> watch the beat: it moves -> busy, ask, or wait;  still for a whole lease -> claim it
 *
 * No two clocks are ever compared. A contender times the lease from when it first saw a beat, and the holder
 * from when it sent that beat, which is earlier. */
#include <stdio.h>
#include <time.h>

#include "base/random.h"
#include "state/row.h"

enum {
    LEASE_MS = 10000,
    WRITE_DEADLINE_MS = 7000, /* the rest of the lease is for writes already on their way to land */
    RENEW_MS = 2000,
    YIELDING_RENEW_MS = 1000,
    FIRST_POLL_MS = 50,
    LONGEST_POLL_MS = 400,
    RECREATE_MS = 15000, /* the table that was in the way may have been on its way out */
    CREATE_PATIENCE_MS = 5 * 60 * 1000,
    CLAIM_PATIENCE_MS = 2000, /* on the way out */
};

enum action { IDLE, READ, CLAIM, CREATE, WATCH, ASK, RENEW, RELEASE };

struct moment {
    uint64_t ms;
    time_t wall_s;
};

struct lease_state {
    struct gsi_lease ours;
    bool owned; /* the item names us, even if its document could not be read */
    bool damaged;
    bool stray_claim; /* one went unanswered, and may have landed or may yet */
    bool stalled;     /* a write failed for good; only the release is still tried */
    bool asked;
    struct moment sent;      /* of the write under way, or of a stray claim */
    struct moment confirmed; /* when the last acknowledged write was sent */
    uint64_t sent_revision;

    struct gsi_lease seen;
    uint64_t seen_at_ms;
    bool lapsed;
    uint64_t poll_ms;
    uint64_t missing_since_ms;
    uint64_t create_at_ms;
    uint64_t abandon_at_ms;
};

struct dynamo_record {
    struct gsi_call call;
    enum action action; /* under way if the call is busy, else due at `due_ms` */
    uint64_t due_ms;
    struct lease_state *state; /* from the start of an acquire to the end of the release */
};

static struct moment now(const struct gsi_record *record)
{
    return (struct moment){gsi_task_now_ms(record->task), (time_t)gsi_clock_wall_s(record->task->loop)};
}

static void send_request(struct gsi_record *record, enum action action, enum gsi_op op, json_t *request)
{
    struct dynamo_record *row = record->data;
    row->action = action;
    gsi_call_start_json(&row->call, record->store->client, op, GSI_CALL_VITAL, request);
}

static void schedule(struct gsi_record *record, enum action action, uint64_t delay_ms)
{
    struct dynamo_record *row = record->data;
    row->action = action;
    row->due_ms = gsi_task_now_ms(record->task) + delay_ms;
}

/* Backs off, with jitter, since many shards may be waiting for the same thing. */
static void schedule_poll(struct gsi_record *record, struct lease_state *state, enum action action)
{
    state->poll_ms = GSI_CLAMP(state->poll_ms * 2, FIRST_POLL_MS, LONGEST_POLL_MS);
    schedule(record, action, state->poll_ms / 2 + gsi_random() % state->poll_ms);
}

static bool was_refused(const struct gsi_call *call)
{
    return gsi_error_is(&call->error, "ConditionalCheckFailedException");
}

static bool found_no_table(const struct gsi_call *call)
{
    return gsi_error_is(&call->error, "ResourceNotFoundException");
}

static bool fail_call(struct gsi_record *record)
{
    struct dynamo_record *row = record->data;
    struct gsi_error *error = &row->call.error;
    gsi_error_wrap(error, "state table %s", record->store->table);
    if (gsi_error_is(error, "ValidationException")) {
        error->code = GSI_E_STATE;
        gsi_error_advise(error,
                         "A state table's only key is the string add_gsi_id; give --state dynamodb:NAME "
                         "with a new name, and add-gsi makes one");
    }
    return gsi_fail_with(&record->task->error, error);
}

static void cancel(struct gsi_record *record)
{
    struct dynamo_record *row = record->data;
    gsi_call_free(&row->call);
    free(row->state);
    *row = (struct dynamo_record){0};
}

static bool load(struct gsi_record *record, const json_t *item, bool held)
{
    json_t *records = gsi_row_records(record, item);
    if (!records)
        return false;
    record->held = held;
    gsi_record_load(record, records);
    json_decref(records);
    return true;
}

static bool read_record(struct gsi_record *record, bool optional)
{
    struct dynamo_record *row = record->data;
    struct gsi_call *call = &row->call;
    if (row->action == IDLE && !row->state)
        send_request(record, READ, GSI_OP_GET_ITEM, gsi_row_get(record));
    if (row->action != READ || !gsi_call_poll(call))
        return false;
    record->denied = optional && gsi_error_is(&call->error, "AccessDeniedException");
    if (call->error.code && !found_no_table(call) && !record->denied)
        return fail_call(record);
    const json_t *item = json_object_get(call->json, "Item");
    record->seems_held = (double)gsi_row_lease(item).held_until_s > gsi_client_time(record->store->client);
    if (!load(record, item, false))
        return false;
    cancel(record);
    return true;
}

static struct lease_state *new_lease_state(void)
{
    struct lease_state *state = gsi_alloc(1, sizeof *state);
    unsigned long long token = gsi_random();
    (void)snprintf(state->ours.holder, sizeof state->ours.holder, "%016llx%016llx", token,
                   (unsigned long long)gsi_random());
    char host[UV_MAXHOSTNAMESIZE] = "an unknown host";
    size_t size = sizeof host;
    uv_os_gethostname(host, &size);
    (void)snprintf(state->ours.runner, sizeof state->ours.runner, "pid %d on %s", (int)uv_os_getpid(), host);
    return state;
}

static const struct gsi_lease *stamped(const struct gsi_record *record, struct lease_state *state)
{
    state->ours.held_until_s = (int64_t)gsi_client_time(record->store->client) + LEASE_MS / 1000;
    return &state->ours;
}

static void confirm(struct gsi_record *record, struct lease_state *state)
{
    state->confirmed = state->sent;
    gsi_record_set_write_deadline(record, state->confirmed.ms + WRITE_DEADLINE_MS);
}

/* A table that is still being created answers as one that does not exist, so claims double as the wait. */
static void on_no_table(struct gsi_record *record, struct lease_state *state)
{
    uint64_t now_ms = gsi_task_now_ms(record->task);
    if (!state->missing_since_ms) {
        state->missing_since_ms = now_ms;
        gsi_task_note(record->task, GSI_INFO, "creating the state table %s", record->store->table);
    }
    if (now_ms - state->missing_since_ms > CREATE_PATIENCE_MS)
        gsi_fail(&record->task->error, GSI_E_STATE,
                 "the state table %s has not become ACTIVE. Run the same command again",
                 record->store->table);
    else if (now_ms >= state->create_at_ms)
        schedule(record, CREATE, 0);
    else
        schedule_poll(record, state, CLAIM);
}

static void on_claim(struct gsi_record *record, struct lease_state *state, const struct gsi_call *call)
{
    state->stray_claim |= call->unanswered;
    if (was_refused(call)) {
        schedule(record, WATCH, 0);
    } else if (found_no_table(call)) {
        on_no_table(record, state);
    } else if (call->error.code) {
        fail_call(record);
    } else {
        const json_t *item = json_object_get(call->json, "Attributes");
        state->owned = true;
        state->ours.heartbeat = gsi_row_lease(item).heartbeat;
        state->damaged = !load(record, item, true);
        confirm(record, state);
        schedule(record, RENEW, 0);
    }
}

static void on_watch(struct gsi_record *record, struct lease_state *state, const json_t *item,
                     enum gsi_contest contest)
{
    struct gsi_lease lease = gsi_row_lease(item);
    if (!*lease.holder || strcmp(lease.holder, state->ours.holder) == 0) {
        schedule_poll(record, state, CLAIM);
        return;
    }
    uint64_t now_ms = gsi_task_now_ms(record->task);
    bool first = !*state->seen.holder;
    bool moved = strcmp(lease.holder, state->seen.holder) != 0 || lease.heartbeat != state->seen.heartbeat;
    bool may_ask = contest == GSI_CONTEST_HANDOVER && lease.yields;
    if (moved)
        state->seen_at_ms = now_ms;
    state->seen = lease;
    state->lapsed = now_ms - state->seen_at_ms >= LEASE_MS;
    if (first)
        gsi_task_note(record->task, GSI_INFO, "%s holds the lease; %s", lease.runner,
                      may_ask ? "asking it to hand over"
                      : contest == GSI_CONTEST_WAIT
                          ? "waiting for it"
                          : "waiting up to 10 s to see whether it is still running");

    if (moved && !first && !may_ask && contest != GSI_CONTEST_WAIT)
        gsi_fail(
            &record->task->error, GSI_E_BUSY,
            "another run (%s) is working on this migration. Wait for it to end, or stop it, then run the "
            "same command",
            lease.runner);
    else if (state->lapsed)
        schedule(record, CLAIM, 0);
    else if (may_ask && !lease.asked)
        schedule(record, ASK, 0);
    else
        schedule_poll(record, state, WATCH);
}

static void on_contest_reply(struct gsi_record *record, enum gsi_contest contest)
{
    struct dynamo_record *row = record->data;
    const struct gsi_call *call = &row->call;
    if (row->action == CLAIM) {
        on_claim(record, row->state, call);
    } else if (call->error.code && !was_refused(call) && !found_no_table(call) &&
               !gsi_error_is(&call->error, "ResourceInUseException")) {
        fail_call(record);
    } else if (row->action == WATCH) {
        on_watch(record, row->state, json_object_get(call->json, "Item"), contest);
    } else if (row->action == CREATE) {
        row->state->create_at_ms = gsi_task_now_ms(record->task) + RECREATE_MS;
        schedule(record, CLAIM, 0);
    } else {
        schedule_poll(record, row->state, WATCH);
    }
}

static void send_contest_request(struct gsi_record *record, struct lease_state *state, enum action action)
{
    if (!state->stray_claim)
        state->sent = now(record);
    if (action == CLAIM)
        send_request(record, CLAIM, GSI_OP_UPDATE_ITEM,
                     gsi_row_claim(record, stamped(record, state), state->lapsed ? &state->seen : NULL));
    else if (action == CREATE)
        send_request(record, CREATE, GSI_OP_CREATE_TABLE, gsi_row_create_table(record->store));
    else if (action == WATCH)
        send_request(record, WATCH, GSI_OP_GET_ITEM, gsi_row_get_lease(record));
    else
        send_request(record, ASK, GSI_OP_UPDATE_ITEM, gsi_row_ask(record, &state->seen));
}

static bool acquire(struct gsi_record *record, enum gsi_contest contest)
{
    struct dynamo_record *row = record->data;
    if (!row->state) {
        cancel(record);
        row->state = new_lease_state();
        row->action = CLAIM;
    }
    if (gsi_call_poll(&row->call))
        on_contest_reply(record, contest);
    if (!row->state->owned && !row->call.busy && !gsi_task_failed(record->task) &&
        gsi_task_reached(record->task, row->due_ms))
        send_contest_request(record, row->state, row->action);
    return record->held;
}

static void lose(struct gsi_record *record, struct lease_state *state)
{
    record->held = state->owned = false;
    record->task->halted = true;
    gsi_fail(&record->task->error, GSI_E_BUSY,
             "this run lost its lease in the state table %s: another took over while it was paused or cut "
             "off. Let that run finish, or run the same command again",
             record->store->table);
}

/* The wall clock can only shorten the lease. It notices a suspended machine, whose other clock stands still.
 */
static bool surely_ours(const struct gsi_record *record, const struct lease_state *state)
{
    struct moment moment = now(record);
    return moment.ms < state->confirmed.ms + WRITE_DEADLINE_MS &&
           moment.wall_s - state->confirmed.wall_s <= WRITE_DEADLINE_MS / 1000;
}

/* The client rides out an outage, and a write that gets through after it proves that nobody took over. */
static void on_renewal(struct gsi_record *record, struct lease_state *state, const struct gsi_call *call)
{
    if (!call->error.code) {
        record->durable_revision = state->sent_revision;
        state->asked |= gsi_row_lease(json_object_get(call->json, "Attributes")).asked;
        confirm(record, state);
    } else if (was_refused(call)) {
        lose(record, state);
    } else if (found_no_table(call) && state->missing_since_ms && surely_ours(record, state)) {
        schedule_poll(record, state, RENEW); /* not every server knows of a new table at once */
    } else {
        state->stalled = true;
        fail_call(record);
    }
}

/* A save renews the lease too, so a run that saves often sends nothing else. */
static void tend(struct gsi_record *record)
{
    struct dynamo_record *row = record->data;
    struct lease_state *state = row->state;
    if (gsi_call_poll(&row->call))
        on_renewal(record, state, &row->call);
    bool in_doubt = !surely_ours(record, state);
    if (in_doubt)
        gsi_record_set_write_deadline(record, 0);
    if (!record->held || state->stalled || row->call.busy || !gsi_task_reached(record->task, row->due_ms))
        return;
    uint64_t renew_at_ms = state->confirmed.ms + (state->ours.yields ? YIELDING_RENEW_MS : RENEW_MS);
    if (!in_doubt && !gsi_record_is_dirty(record) && !gsi_task_reached(record->task, renew_at_ms))
        return;
    state->ours.heartbeat++;
    state->sent = now(record);
    state->sent_revision = record->revision;
    send_request(record, RENEW, GSI_OP_UPDATE_ITEM, gsi_row_renew(record, stamped(record, state)));
}

static bool offer(struct gsi_record *record)
{
    struct dynamo_record *row = record->data;
    if (!row->state->ours.yields)
        gsi_task_wake(record->task);
    row->state->ours.yields = true;
    return row->state->asked;
}

/* A claim that has been sent may succeed, and would then make the next run wait out the lease. */
static bool claim_has_settled(struct gsi_record *record, struct lease_state *state)
{
    struct dynamo_record *row = record->data;
    if (row->action != CLAIM || !row->call.busy)
        return true;
    if (!state->abandon_at_ms)
        state->abandon_at_ms = gsi_task_now_ms(record->task) + CLAIM_PATIENCE_MS;
    if (!gsi_call_poll(&row->call))
        return gsi_task_reached(record->task, state->abandon_at_ms);
    if (!row->call.error.code)
        on_claim(record, state, &row->call);
    record->held = false;
    return true;
}

/* It need not wait for a write under way: it carries the same save or a newer one, under a higher beat. */
static void send_release(struct gsi_record *record, struct lease_state *state)
{
    struct dynamo_record *row = record->data;
    gsi_call_free(&row->call);
    state->ours.heartbeat++;
    /* A stray claim must find the beat, or it would let a stray save in after it. */
    if (record->sealed.size || state->damaged || state->stray_claim)
        send_request(record, RELEASE, GSI_OP_UPDATE_ITEM, gsi_row_release(record, &state->ours));
    else
        send_request(record, RELEASE, GSI_OP_DELETE_ITEM, gsi_row_delete(record, &state->ours));
}

static bool on_release(struct gsi_record *record, struct lease_state *state, const struct gsi_call *call)
{
    /* Nobody can have taken a lease that has not run out, so what refused this attempt was an earlier one. */
    if (!call->error.code || (was_refused(call) && surely_ours(record, state)))
        record->durable_revision = record->revision;
    if (!gsi_record_is_dirty(record))
        return true; /* a lease that could not be given up runs out by itself */
    if (was_refused(call))
        lose(record, state);
    else
        fail_call(record);
    return false;
}

static bool release(struct gsi_record *record)
{
    struct dynamo_record *row = record->data;
    struct lease_state *state = row->state;
    if (state && !claim_has_settled(record, state))
        return false;
    bool ok = true;
    if (state && state->owned) {
        if (row->action != RELEASE)
            send_release(record, state);
        if (!gsi_call_poll(&row->call))
            return false;
        ok = on_release(record, state, &row->call);
    }
    cancel(record);
    gsi_record_set_write_deadline(record, UINT64_MAX); /* which wakes the task */
    return ok;
}

const struct gsi_backend gsi_dynamo_backend = {
    sizeof(struct dynamo_record), read_record, acquire, tend, offer, release, cancel,
};
