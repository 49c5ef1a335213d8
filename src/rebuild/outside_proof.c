#include "rebuild/outside_proof.h"

#include "engine/pointer.h"
#include "engine/report.h"

static const char KIND[] = "verified";

bool gsi_outside_proof_would_count(const struct gsi_rebuild_state *state)
{
    return state->live && state->stage == GSI_STAGE_IN_SYNC && !state->compared && state->fences.token &&
           gsi_rebuild_target_is_ours(state) && !gsi_rebuild_needs_repair(state);
}

bool gsi_outside_proof_leave(struct gsi_run *run, const struct gsi_rebuild_state *state, bool equal)
{
    json_t *members = equal ? json_pack("{s:s,s:O}", "token", state->fences.token, "verification",
                                        json_object_get(run->report, "verification"))
                            : NULL;
    bool left = gsi_pointer_put(run, run->store, KIND, state->source.name, members);
    json_decref(members);
    return left;
}

static bool would_count(const struct gsi_run *run)
{
    return gsi_outside_proof_would_count(gsi_state_of(run));
}

/* The token tells this rebuild from any other of the same tables. */
static bool take(struct gsi_run *run)
{
    struct gsi_rebuild *rebuild = gsi_rebuild_of(run);
    if (!rebuild->outside_proof)
        rebuild->outside_proof = gsi_record_of_table(run->store, KIND, rebuild->state.source.name);
    if (!gsi_record_read(rebuild->outside_proof, false))
        return false;
    const json_t *left = gsi_record_document(rebuild->outside_proof);
    if (!would_count(run) || !gsi_json_is(left, "token", rebuild->state.fences.token))
        return true;
    gsi_task_note(&run->task, GSI_INFO, "verify has compared the tables, so they are not compared again");
    gsi_report_set(run, "verification", json_deep_copy(json_object_get(left, "verification")));
    return gsi_rebuild_note_equal(run);
}

static bool was_left(const struct gsi_run *run)
{
    const struct gsi_record *record = gsi_rebuild_of(run)->outside_proof;
    return record && json_object_size(gsi_record_document(record));
}

static bool remove_record(struct gsi_run *run)
{
    return gsi_outside_proof_leave(run, gsi_state_of(run), false);
}

const struct gsi_phase gsi_outside_proof_flow[] = {
    {NULL, take, would_count},
    {NULL, gsi_run_save, was_left},
    {NULL, remove_record, was_left},
    {0},
};
