#include "rebuild/lookup.h"

#include <stdio.h>

#include "engine/pointer.h"
#include "rebuild/stage.h"

struct gsi_ledger {
    struct gsi_client *client;
    struct gsi_store *store;
    char *table;
    struct gsi_record *own;
    struct gsi_pointer pointer;
    struct gsi_record *other; /* where the pointer leads */

    /* The target of its rebuild. If that is gone after the cutover, the user has gone back. */
    struct gsi_control *successor_control;
    struct gsi_table *successor;
    bool successor_sought;
};

char *gsi_ledger_record_id(const char *table)
{
    return gsi_format("rebuild#%s", table);
}

static struct gsi_record *record_of(struct gsi_store *store, const char *table)
{
    char *id = gsi_ledger_record_id(table);
    struct gsi_record *record = gsi_record_new(store, id);
    free(id);
    return record;
}

struct gsi_ledger *gsi_ledger_new(struct gsi_run *run, struct gsi_client *client, const char *table)
{
    struct gsi_ledger *ledger = gsi_alloc(1, sizeof *ledger);
    ledger->client = client;
    ledger->table = gsi_strdup(table);
    ledger->store = gsi_store_new(client, run->request->state ? run->request->state : GSI_DEFAULT_STATE);
    if (ledger->store)
        ledger->own = record_of(ledger->store, table);
    return ledger;
}

void gsi_ledger_free(struct gsi_ledger *ledger)
{
    if (!ledger)
        return;
    gsi_control_free(ledger->successor_control);
    gsi_table_free(ledger->successor);
    gsi_record_free(ledger->own);
    gsi_record_free(ledger->other);
    gsi_pointer_free(&ledger->pointer);
    gsi_store_free(ledger->store);
    free(ledger->table);
    free(ledger);
}

static bool read_as_source(struct gsi_ledger *ledger)
{
    const json_t *state = gsi_record_document(ledger->own);
    if (!gsi_record_read(ledger->own, true))
        return false;
    if (!gsi_json_at(state, "target.identity") || ledger->successor_sought)
        return true;
    if (!ledger->successor_control)
        ledger->successor_control = gsi_control_new(ledger->client, gsi_json_text(state, "target.name"));
    ledger->successor_sought = gsi_control_find(ledger->successor_control, &ledger->successor);
    return ledger->successor_sought;
}

static bool read_as_target(struct gsi_ledger *ledger)
{
    if (!gsi_pointer_read(&ledger->pointer, ledger->store, GSI_TARGET_POINTER, ledger->table))
        return false;
    const char *source = gsi_pointer_target(&ledger->pointer);
    if (source && !ledger->other)
        ledger->other = record_of(ledger->store, source);
    return !source || gsi_record_read(ledger->other, true);
}

bool gsi_ledger_step(struct gsi_ledger *ledger)
{
    if (!ledger->store)
        return false;
    bool read = read_as_source(ledger);
    return read_as_target(ledger) && read;
}

bool gsi_ledger_read(struct gsi_run *run)
{
    if (!run->ledger)
        run->ledger = gsi_ledger_new(run, run->source.client, gsi_run_table_name(run));
    return gsi_ledger_step(run->ledger);
}

bool gsi_ledger_lost_target(const struct gsi_ledger *ledger, const json_t *state)
{
    const json_t *as_read = json_object_get(gsi_record_document(ledger->own), "target");
    return ledger->successor_sought && json_equal(as_read, json_object_get(state, "target")) &&
           gsi_stage_of(state) != GSI_STAGE_ABORTING &&
           !gsi_state_is_tied(state, "target", ledger->successor);
}

bool gsi_ledger_denied(const struct gsi_ledger *ledger)
{
    return gsi_record_denied(ledger->own);
}

bool gsi_ledger_require_readable(struct gsi_run *run)
{
    return !gsi_ledger_denied(run->ledger) ||
           gsi_fail(&run->task.error, GSI_E_STATE,
                    "GetItem on %s is denied, so there is no telling whether %s is being rebuilt. Allow "
                    "dynamodb:GetItem there, or give the --state that is in use",
                    gsi_store_name(run->ledger->store), gsi_run_table_name(run));
}

static const json_t *unless_void(const struct gsi_ledger *ledger, const json_t *state)
{
    bool gone_back = gsi_stage_of(state) == GSI_STAGE_DONE && gsi_ledger_lost_target(ledger, state);
    return gsi_stage_of(state) == GSI_STAGE_NONE || gone_back ? NULL : state;
}

const json_t *gsi_ledger_as_source(const struct gsi_ledger *ledger)
{
    return unless_void(ledger, gsi_record_document(ledger->own));
}

const json_t *gsi_ledger_as_target(const struct gsi_ledger *ledger)
{
    const json_t *state = ledger->other ? gsi_record_document(ledger->other) : NULL;
    return gsi_json_is(state, "target.name", ledger->table) && gsi_stage_of(state) != GSI_STAGE_DONE ? state
                                                                                                     : NULL;
}

bool gsi_ledger_running(const struct gsi_ledger *ledger)
{
    return gsi_record_seems_held(ledger->own) ||
           (gsi_ledger_as_target(ledger) && gsi_record_seems_held(ledger->other));
}

struct gsi_store *gsi_ledger_store(const struct gsi_ledger *ledger)
{
    return ledger->store;
}

static bool is_same_change(const struct gsi_run *run, const json_t *state)
{
    const struct gsi_wanted *wanted = &run->request->wanted;
    return gsi_json_is(state, "fingerprint", run->plan->fingerprint) &&
           wanted->strategy != GSI_STRATEGY_IN_PLACE &&
           (!wanted->target || gsi_json_is(state, "target.name", wanted->target));
}

static bool refuse_other_change(struct gsi_run *run, const json_t *state)
{
    const char *source = gsi_json_text(state, "source.name");
    const char *target = gsi_json_text(state, "target.name");
    gsi_stage_report(run, state);
    if (gsi_stage_of(state) == GSI_STAGE_DONE)
        return gsi_fail(&run->task.error, GSI_E_REFUSED,
                        "%s is retired: %s has replaced it. Make this change to %s", source, target, target);
    if (gsi_stage_of(state) == GSI_STAGE_ABORTING)
        return gsi_fail(&run->task.error, GSI_E_REFUSED,
                        "the rebuild of %s as %s is partly undone. Finish that with abort", source, target);
    return gsi_fail(
        &run->task.error, GSI_E_REFUSED,
        "%s is being rebuilt as %s. Finish that with cutover and make this change to %s, or undo it "
        "with abort",
        source, target, target);
}

static bool take_up(struct gsi_run *run, const json_t *state, enum gsi_standing *standing)
{
    struct gsi_plan *plan = run->plan;
    enum gsi_stage stage = gsi_stage_of(state);
    bool live = gsi_state_is_live(state);
    *standing =
        stage >= (live ? GSI_STAGE_IN_SYNC : GSI_STAGE_DONE) ? GSI_STANDING_FINISHED : GSI_STANDING_RESUME;
    if (plan->strategy != GSI_STRATEGY_REBUILD)
        plan->reason = "this change was begun as a rebuild";
    plan->strategy = GSI_STRATEGY_REBUILD;
    plan->offline = !live;
    (void)snprintf(plan->result->name, sizeof plan->result->name, "%s", gsi_json_text(state, "target.name"));
    gsi_stage_report(run, state);
    if (stage < GSI_STAGE_CUTTING_OVER && gsi_json_flag(state, "promised_offline") && !run->request->offline)
        return gsi_fail(
            &run->task.error, GSI_E_REFUSED,
            "this rebuild was begun with --offline, so it has no record of writes to %s. Go on with "
            "--offline, or abort it and start again",
            run->source.table->name);
    return true;
}

bool gsi_ledger_admit_again(struct gsi_run *run, const json_t *state, enum gsi_standing *standing)
{
    *standing = GSI_STANDING_FRESH;
    state = unless_void(run->ledger, state);
    if (!state || run->plan->strategy == GSI_STRATEGY_NONE)
        return true;
    bool tied = gsi_state_is_tied(state, "source", run->source.table);
    if (!tied && (gsi_stage_of(state) == GSI_STAGE_DONE || run->plan->strategy != GSI_STRATEGY_REBUILD))
        return true;
    if (!tied || gsi_ledger_lost_target(run->ledger, state)) {
        gsi_stage_report(run, state);
        return gsi_state_refuse_lost(run, state, tied ? "target" : "source");
    }
    if (!is_same_change(run, state) || gsi_stage_of(state) == GSI_STAGE_ABORTING)
        return refuse_other_change(run, state);
    return take_up(run, state, standing);
}

bool gsi_ledger_admit(struct gsi_run *run, enum gsi_standing *standing)
{
    const json_t *other = gsi_ledger_as_target(run->ledger);
    bool is_that_target = other && (gsi_stage_of(other) == GSI_STAGE_CREATING ||
                                    gsi_state_is_tied(other, "target", run->source.table));
    if (is_that_target && run->plan->strategy != GSI_STRATEGY_NONE)
        return refuse_other_change(run, other);
    return gsi_ledger_admit_again(run, gsi_record_document(run->ledger->own), standing);
}
