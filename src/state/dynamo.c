/* The DynamoDB store: a lease on one item (row.h), with one call to it under way at a time.
 *
 * A run claims the item, saves or renews while it holds the lease, and then releases it. If the table is
 * missing, it creates that and claims again. If another run holds the lease, it watches that run's heartbeat.
 * One that moves means fail, ask for a handover, or wait. One that stands still for a whole lease means
 * claim.
 *
 * A large save first has its parts written (parts.h), beside the renewals, and the next renewal commits it.
 *
 * Two machines' own clocks are never compared. A contender times the lease from when it first saw a
 * heartbeat, and the holder from when it sent that heartbeat, which is earlier. */
#include <inttypes.h>
#include <stdio.h>
#include <time.h>

#include "base/random.h"
#include "state/parts.h"
#include "state/row.h"
#include "state/store.h"

enum {
    LEASE_MS = 10000,
    WRITE_DEADLINE_MS = 7000, /* the rest of the lease is for writes already on their way to land */
    RENEW_MS = 2000,
    /* A lease that ended this long ago, far more than two ideas of the service's clock can differ by, is
     * watched only briefly. Otherwise a run whose time limit is shorter than a lease could never follow a
     * killed one. */
    LONG_OVER_S = 20,
    LONG_OVER_WATCH_MS = RENEW_MS + 100,
    MAX_SLOW_RENEWALS = 3, /* in a row, each answered only after the write deadline that it set */
    YIELDING_RENEW_MS = 1000,
    MOST_READS = 5, /* of a document whose parts keep being replaced meanwhile */
    FIRST_POLL_MS = 50,
    LONGEST_POLL_MS = 400,
    RECREATE_MS = 15000, /* CreateTable may have been refused because the old table was being deleted */
    CREATE_PATIENCE_MS = 5 * 60 * 1000,
    CLAIM_PATIENCE_MS = 2000, /* how long a run that is stopping waits for its claim */
};

enum action { READ, CLAIM, LOAD, CREATE, WATCH, ASK, RENEW, RELEASE, CHECK_RELEASE };

struct moment {
    uint64_t ms;
    time_t wall_s;
};

/* Lives from the start of a read or an acquire to the end of that read or of the release. */
struct row_state {
    struct gsi_call call;
    enum action action; /* under way if the call is busy, else due at `due_ms` */
    uint64_t due_ms;

    /* Our lease. */
    struct gsi_lease ours;
    struct gsi_write_deadline write_deadline;
    bool owned;              /* the item names us, even if its document could not be read */
    bool damaged;            /* that document is unread, so the item must outlast the release */
    bool claim_unanswered;   /* such a claim may have been applied, or may still be */
    bool write_failed;       /* for good: only the release is still tried */
    bool asked;              /* another run wants a handover */
    struct moment sent;      /* of the write under way, or of an unanswered claim */
    struct moment confirmed; /* when the last acknowledged write was sent */
    uint64_t sent_revision;  /* 0 if the write under way carries no save */
    unsigned slow_renewals;

    /* The document. */
    struct gsi_parts parts;
    struct gsi_manifest in_use; /* as the item last confirmed */
    unsigned reads;
    uint64_t staged_revision; /* of the save that is on its way, or 0 */
    json_t *envelope;         /* of that save; NULL while its parts are being written */
    bool deletes_parts;

    /* Waiting for another run's lease, or for the table. */
    struct gsi_lease seen;
    uint64_t seen_at_ms; /* when its heartbeat last moved */
    bool lapsed;
    uint64_t poll_ms;
    uint64_t missing_since_ms; /* since when the table has not been found, or 0 */
    uint64_t create_at_ms;
    uint64_t abandon_at_ms; /* when a run that is stopping gives up on its claim, or 0 */
};

static struct moment now(const struct gsi_record *record)
{
    return (struct moment){gsi_task_now_ms(record->task), (time_t)gsi_clock_wall_s(record->task->loop)};
}

static void send_request(struct gsi_record *record, enum action action, enum gsi_op op, json_t *request)
{
    struct row_state *row = record->data;
    row->action = action;
    gsi_call_start_json(&row->call, record->store->client, op, GSI_CALL_VITAL, request);
}

static void schedule(struct gsi_record *record, enum action action, uint64_t delay_ms)
{
    struct row_state *row = record->data;
    row->action = action;
    row->due_ms = gsi_task_now_ms(record->task) + delay_ms;
}

/* Backs off, with jitter, since many workers may be waiting for the same thing. */
static void schedule_poll(struct gsi_record *record, struct row_state *row, enum action action)
{
    row->poll_ms = GSI_CLAMP(row->poll_ms * 2, FIRST_POLL_MS, LONGEST_POLL_MS);
    schedule(record, action, row->poll_ms / 2 + gsi_random() % row->poll_ms);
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
    struct row_state *row = record->data;
    struct gsi_error *error = row->parts.call.error.code ? &row->parts.call.error : &row->call.error;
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
    struct row_state *row = record->data;
    if (row) {
        gsi_task_set_write_deadline(record->task, &row->write_deadline, UINT64_MAX);
        gsi_call_free(&row->call);
        gsi_parts_free(&row->parts);
        json_decref(row->envelope);
    }
    free(row);
    record->data = NULL;
}

/* Reading. */

static void begin_load(struct row_state *row, const json_t *item)
{
    row->action = LOAD;
    row->in_use = gsi_manifest_load(json_object_get(item, "envelope"));
    gsi_parts_begin_read(&row->parts, row->in_use);
}

/* Loads the document, once any parts have been read. If one was outdated, it fails as damaged. */
static bool load(struct gsi_record *record, struct row_state *row, const json_t *item, bool held)
{
    if (row->parts.call.error.code)
        return fail_call(record);
    json_t *records = gsi_row_records(record, item, gsi_buf_span(&row->parts.packed));
    if (!records)
        return false;
    record->held = held;
    gsi_record_load(record, records);
    json_decref(records);
    return true;
}

static bool read_record(struct gsi_record *record, bool optional)
{
    if (!record->data) {
        record->data = gsi_alloc(1, sizeof(struct row_state));
        send_request(record, READ, GSI_OP_GET_ITEM, gsi_row_get(record->store, record->id));
    }
    struct row_state *row = record->data;
    struct gsi_call *call = &row->call;
    if (row->action == READ && gsi_call_poll(call)) {
        record->denied = optional && gsi_error_is(&call->error, "AccessDeniedException");
        if (call->error.code && !found_no_table(call) && !record->denied)
            return fail_call(record);
        begin_load(row, json_object_get(call->json, "Item"));
    }
    if (row->action != LOAD || row->owned || !gsi_parts_step(&row->parts, record))
        return false;
    if (row->parts.outdated && ++row->reads < MOST_READS) { /* the holder has saved twice since */
        send_request(record, READ, GSI_OP_GET_ITEM, gsi_row_get(record->store, record->id));
        return false;
    }
    const json_t *item = json_object_get(call->json, "Item");
    record->seems_held = (double)gsi_row_lease(item).held_until_s > gsi_client_time(record->store->client);
    if (!load(record, row, item, false))
        return false;
    cancel(record);
    return true;
}

/* Taking the lease. */

static struct row_state *new_claim(void)
{
    struct row_state *row = gsi_alloc(1, sizeof *row);
    row->action = CLAIM;
    uint64_t first_half = gsi_random();
    (void)snprintf(row->ours.holder, sizeof row->ours.holder, "%016" PRIx64 "%016" PRIx64, first_half,
                   gsi_random());
    char *runner = gsi_runner_name();
    (void)snprintf(row->ours.runner, sizeof row->ours.runner, "%s", runner);
    free(runner);
    return row;
}

static const struct gsi_lease *lease_from_now(const struct gsi_record *record, struct row_state *row)
{
    row->ours.held_until_s = (int64_t)gsi_client_time(record->store->client) + LEASE_MS / 1000;
    return &row->ours;
}

static void confirm(struct gsi_record *record, struct row_state *row)
{
    row->confirmed = row->sent;
    gsi_task_set_write_deadline(record->task, &row->write_deadline, row->confirmed.ms + WRITE_DEADLINE_MS);
}

/* A table that is still being created answers as one that does not exist, so keep claiming. */
static void on_no_table(struct gsi_record *record, struct row_state *row)
{
    uint64_t now_ms = gsi_task_now_ms(record->task);
    if (!row->missing_since_ms) {
        row->missing_since_ms = now_ms;
        gsi_task_note(record->task, GSI_INFO, "creating the state table %s", record->store->table);
    }
    if (now_ms - row->missing_since_ms > CREATE_PATIENCE_MS)
        gsi_fail(&record->task->error, GSI_E_STATE,
                 "the state table %s has not become ACTIVE. Run the same command again",
                 record->store->table);
    else if (now_ms >= row->create_at_ms)
        schedule(record, CREATE, 0);
    else
        schedule_poll(record, row, CLAIM);
}

static void on_claim(struct gsi_record *record, struct row_state *row)
{
    const struct gsi_call *call = &row->call;
    row->claim_unanswered |= call->unanswered;
    if (was_refused(call)) {
        schedule(record, WATCH, 0);
    } else if (found_no_table(call)) {
        on_no_table(record, row);
    } else if (call->error.code) {
        fail_call(record);
    } else {
        const json_t *item = json_object_get(call->json, "Attributes");
        row->owned = true;
        row->ours.heartbeat = gsi_row_lease(item).heartbeat;
        row->damaged = true; /* until it has been loaded */
        confirm(record, row);
        begin_load(row, item);
    }
}

static void on_watch(struct gsi_record *record, struct row_state *row, const json_t *item,
                     enum gsi_contest contest)
{
    struct gsi_lease lease = gsi_row_lease(item);
    if (!*lease.holder || strcmp(lease.holder, row->ours.holder) == 0) {
        schedule_poll(record, row, CLAIM);
        return;
    }
    uint64_t now_ms = gsi_task_now_ms(record->task);
    bool first = !*row->seen.holder;
    bool moved = strcmp(lease.holder, row->seen.holder) != 0 || lease.heartbeat != row->seen.heartbeat;
    bool may_ask = contest == GSI_CONTEST_HANDOVER && lease.yields;
    if (moved)
        row->seen_at_ms = now_ms;
    row->seen = lease;
    bool is_long_over = lease.held_until_s &&
                        gsi_client_time(record->store->client) > (double)lease.held_until_s + LONG_OVER_S;
    row->lapsed = now_ms - row->seen_at_ms >= (is_long_over ? LONG_OVER_WATCH_MS : LEASE_MS);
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
    else if (row->lapsed)
        schedule(record, CLAIM, 0);
    else if (may_ask && !lease.asked)
        schedule(record, ASK, 0);
    else
        schedule_poll(record, row, WATCH);
}

static void on_contest_reply(struct gsi_record *record, struct row_state *row, enum gsi_contest contest)
{
    const struct gsi_call *call = &row->call;
    if (row->action == CLAIM) {
        on_claim(record, row);
    } else if (call->error.code && !was_refused(call) && !found_no_table(call) &&
               !gsi_error_is(&call->error, "ResourceInUseException")) {
        fail_call(record);
    } else if (row->action == WATCH) {
        on_watch(record, row, json_object_get(call->json, "Item"), contest);
    } else if (row->action == CREATE) {
        row->create_at_ms = gsi_task_now_ms(record->task) + RECREATE_MS;
        schedule(record, CLAIM, 0);
    } else {
        schedule_poll(record, row, WATCH);
    }
}

static void send_contest_request(struct gsi_record *record, struct row_state *row)
{
    enum action action = row->action;
    if (!row->claim_unanswered)
        row->sent = now(record);
    if (action == CLAIM)
        send_request(record, CLAIM, GSI_OP_UPDATE_ITEM,
                     gsi_row_claim(record, lease_from_now(record, row), row->lapsed ? &row->seen : NULL));
    else if (action == CREATE)
        send_request(record, CREATE, GSI_OP_CREATE_TABLE, gsi_row_create_table(record->store));
    else if (action == WATCH)
        send_request(record, WATCH, GSI_OP_GET_ITEM, gsi_row_get_lease(record));
    else
        send_request(record, ASK, GSI_OP_UPDATE_ITEM, gsi_row_ask(record, &row->seen));
}

static bool acquire(struct gsi_record *record, enum gsi_contest contest)
{
    struct row_state *row = record->data;
    if (!row || !*row->ours.holder) {
        cancel(record);
        row = record->data = new_claim();
    }
    if (gsi_call_poll(&row->call))
        on_contest_reply(record, row, contest);
    if (row->action == LOAD && gsi_parts_step(&row->parts, record)) {
        row->damaged = !load(record, row, json_object_get(row->call.json, "Attributes"), true);
        schedule(record, RENEW, 0);
    }
    if (!row->owned && !row->call.busy && !gsi_task_failed(record->task) &&
        gsi_task_reached(record->task, row->due_ms))
        send_contest_request(record, row);
    return record->held;
}

/* Holding it. */

static void lose(struct gsi_record *record, struct row_state *row)
{
    record->held = row->owned = false;
    record->task->halted = true;
    gsi_fail(&record->task->error, GSI_E_BUSY,
             "this run lost its lease in the state table %s: another took over while it was paused or cut "
             "off. Let that run finish, or run the same command again",
             record->store->table);
}

/* The wall clock is checked too, because the monotonic one stands still while a machine is suspended. */
static bool surely_ours(const struct gsi_record *record, const struct row_state *row)
{
    struct moment moment = now(record);
    return moment.ms < row->confirmed.ms + WRITE_DEADLINE_MS &&
           moment.wall_s - row->confirmed.wall_s <= WRITE_DEADLINE_MS / 1000;
}

/* Calls are retried through an outage. A renewal that succeeds after one proves that nobody took over. */
static void on_renewal(struct gsi_record *record, struct row_state *row)
{
    const struct gsi_call *call = &row->call;
    if (!call->error.code) {
        if (row->sent_revision) {
            record->durable_revision = row->sent_revision;
            row->in_use = gsi_manifest_load(row->envelope);
            row->staged_revision = 0;
        }
        row->asked |= gsi_row_lease(json_object_get(call->json, "Attributes")).asked;
        confirm(record, row);
        uint64_t took_ms = GSI_MAX(call->latency_us / 1000, 1);
        record->save_ms = record->save_ms ? GSI_MIN(record->save_ms, took_ms) : took_ms;
        row->slow_renewals = took_ms >= WRITE_DEADLINE_MS ? row->slow_renewals + 1 : 0;
        if (row->slow_renewals == MAX_SLOW_RENEWALS)
            gsi_fail(&record->task->error, GSI_E_STATE,
                     "the state table %s takes %d s or more to answer, which is too slow to hold a lease. "
                     "Run the same command again once it is faster",
                     record->store->table, WRITE_DEADLINE_MS / 1000);
    } else if (was_refused(call)) {
        lose(record, row);
    } else if (found_no_table(call) && row->missing_since_ms && surely_ours(record, row)) {
        schedule_poll(record, row, RENEW); /* not every server knows of a new table at once */
    } else {
        row->write_failed = true;
        fail_call(record);
    }
}

/* A step: gets the newest save ready for the item, unless an earlier one is on its way. */
static bool stage(struct gsi_record *record, struct row_state *row)
{
    struct gsi_parts *parts = &row->parts;
    if (!row->staged_revision) {
        if (!gsi_record_is_dirty(record) || row->call.busy || !surely_ours(record, row))
            return false;
        row->staged_revision = record->revision;
        gsi_json_replace(&row->envelope, gsi_row_envelope(record, &parts->packed));
        if (!row->envelope)
            gsi_parts_begin_write(parts, record, row->in_use);
    }
    if (row->envelope || !gsi_parts_step(parts, record))
        return row->envelope != NULL;
    if (parts->outdated) { /* the last holder's idea of the service's clock was a little ahead */
        row->staged_revision = 0;
        gsi_call_free(&parts->call);
        gsi_task_wake(record->task);
        schedule(record, RENEW, LONGEST_POLL_MS);
        return false;
    }
    row->write_failed = parts->call.error.code;
    if (row->write_failed)
        return fail_call(record);
    row->envelope = gsi_manifest_save(parts->manifest);
    return true;
}

/* A save renews the lease too, so a run that saves often sends nothing else. */
static void tend(struct gsi_record *record)
{
    struct row_state *row = record->data;
    if (gsi_call_poll(&row->call))
        on_renewal(record, row);
    bool in_doubt = !surely_ours(record, row);
    if (in_doubt)
        gsi_task_set_write_deadline(record->task, &row->write_deadline, 0);
    if (!row->owned || row->write_failed || !gsi_task_reached(record->task, row->due_ms))
        return;
    bool saves = stage(record, row);
    uint64_t renew_at_ms = row->confirmed.ms + (row->ours.yields ? YIELDING_RENEW_MS : RENEW_MS);
    if (row->call.busy || (!in_doubt && !saves && !gsi_task_reached(record->task, renew_at_ms)))
        return;
    row->ours.heartbeat++;
    row->sent = now(record);
    row->sent_revision = saves ? row->staged_revision : 0;
    send_request(record, RENEW, GSI_OP_UPDATE_ITEM,
                 gsi_row_renew(record, lease_from_now(record, row), saves ? row->envelope : NULL));
}

static bool offer(struct gsi_record *record)
{
    struct row_state *row = record->data;
    if (!row->ours.yields)
        gsi_task_wake(record->task);
    row->ours.yields = true;
    return row->asked;
}

/* Releasing it. */

/* A claim that has been sent may succeed, and would then make the next run wait out the lease. */
static bool claim_has_settled(struct gsi_record *record, struct row_state *row)
{
    if (row->action != CLAIM || !row->call.busy)
        return true;
    if (!row->abandon_at_ms)
        row->abandon_at_ms = gsi_task_now_ms(record->task) + CLAIM_PATIENCE_MS;
    if (!gsi_call_poll(&row->call))
        return gsi_task_reached(record->task, row->abandon_at_ms);
    if (!row->call.error.code)
        on_claim(record, row);
    return true;
}

/* Whether the release can carry all that is unsaved, with no parts to write or to delete first. If so, any
 * save is left in `envelope`. */
static bool needs_no_parts(struct gsi_record *record, struct row_state *row)
{
    if (row->parts.most_count)
        return false;
    if (!gsi_record_is_dirty(record))
        return true;
    gsi_json_replace(&row->envelope, gsi_row_envelope(record, &row->parts.packed));
    if (row->envelope)
        return true;
    row->staged_revision = row->sent_revision = 0; /* an earlier save's envelope has just been dropped */
    row->parts.most_count = 1;
    return false;
}

/* A step: has a renewal commit any save, and then deletes the parts if the document no longer has any. */
static bool settle_parts(struct gsi_record *record, struct row_state *row)
{
    if (!row->deletes_parts) {
        if (!row->damaged && gsi_record_is_dirty(record))
            tend(record);
        if (gsi_record_is_dirty(record) && row->owned && !row->write_failed)
            return false;
        row->deletes_parts = !row->damaged && !gsi_record_is_dirty(record) && !row->in_use.count;
        if (row->deletes_parts)
            gsi_parts_begin_delete(&row->parts);
    }
    /* A failure is ignored, since parts that stay behind do no harm. */
    if (row->deletes_parts && !gsi_parts_step(&row->parts, record))
        return false;
    gsi_json_replace(&row->envelope, NULL);
    return true;
}

/* The release need not wait for a renewal: it has a higher heartbeat, and a save at least as new. */
static void send_release(struct gsi_record *record, struct row_state *row)
{
    gsi_call_free(&row->call);
    row->ours.heartbeat++;
    /* After an unanswered claim, keep the item. If that claim arrived late and found none, it would start
     * the heartbeat from 0, and a late save could then succeed too. */
    if (record->sealed.size || row->damaged || row->claim_unanswered)
        send_request(record, RELEASE, GSI_OP_UPDATE_ITEM,
                     gsi_row_release(record, &row->ours, gsi_record_is_dirty(record) ? row->envelope : NULL));
    else
        send_request(record, RELEASE, GSI_OP_DELETE_ITEM, gsi_row_delete(record, &row->ours));
}

/* A refusal may come from an earlier attempt of the same release, whose reply was lost. */
static bool has_saved(const struct gsi_record *record, const struct row_state *row)
{
    const struct gsi_call *call = &row->call;
    if (!row->envelope)
        return false;
    if (row->action == CHECK_RELEASE)
        return !call->error.code && gsi_row_holds(json_object_get(call->json, "Item"), row->envelope);
    /* Nobody else can take a lease that has not run out. */
    return !call->error.code || (was_refused(call) && surely_ours(record, row));
}

/* Returns whether all is saved. If that is in doubt, it starts a read of the item. */
static bool on_release(struct gsi_record *record, struct row_state *row)
{
    const struct gsi_call *call = &row->call;
    if (has_saved(record, row))
        record->durable_revision = record->revision;
    if (!gsi_record_is_dirty(record) || !row->envelope)
        return !gsi_record_is_dirty(record); /* a lease that could not be given up runs out by itself */
    if (was_refused(call))
        send_request(record, CHECK_RELEASE, GSI_OP_GET_ITEM, gsi_row_get(record->store, record->id));
    else if (call->error.code)
        fail_call(record);
    else
        lose(record, row);
    return false;
}

static bool release(struct gsi_record *record)
{
    struct row_state *row = record->data;
    if (!row)
        return true;
    if (!claim_has_settled(record, row))
        return false;
    bool ok = true;
    if (row->owned && row->action != RELEASE && row->action != CHECK_RELEASE) {
        if (!needs_no_parts(record, row) && !settle_parts(record, row))
            return false;
        ok = row->owned; /* a renewal may have just found the lease lost */
        if (ok)
            send_release(record, row);
    }
    if (row->owned) {
        if (!gsi_call_poll(&row->call))
            return false;
        ok = on_release(record, row);
        if (row->call.busy)
            return false;
    }
    cancel(record);
    return ok;
}

const struct gsi_backend gsi_dynamo_backend = {
    read_record, acquire, tend, offer, release, cancel,
};
