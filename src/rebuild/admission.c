#include "rebuild/admission.h"

#include <stdio.h>

#include "engine/report.h"
#include "engine/tables.h"
#include "rebuild/move.h"
#include "rebuild/state_report.h"
#include "schema/rules.h"
#include "table/policy.h"
#include "table/refusal.h"

static bool is_same_change(const struct gsi_run *run, const struct gsi_rebuild_state *state)
{
    const struct gsi_wanted *wanted = &run->request->wanted;
    return strcmp(state->fingerprint, run->plan->fingerprint) == 0 &&
           wanted->strategy != GSI_STRATEGY_IN_PLACE &&
           (!wanted->target || strcmp(state->target.name, wanted->target) == 0);
}

static bool refuse_other_change(struct gsi_run *run, const struct gsi_rebuild_state *state)
{
    const char *source = state->source.label;
    const char *target = gsi_rebuild_successor(state);
    gsi_rebuild_report(run, state);
    gsi_rebuild_report_refused(run, state);
    gsi_report_set(run, "verification", NULL); /* it is of the other change */
    if (state->stage == GSI_STAGE_DONE)
        return gsi_fail(&run->task.error, GSI_E_REFUSED,
                        "%s is retired: %s has replaced it. Make this change to %s", source, target, target);
    if (state->stage == GSI_STAGE_ABORTING)
        return gsi_fail(&run->task.error, GSI_E_REFUSED,
                        "the rebuild of %s as %s is partly undone. Finish that with abort", source, target);
    return gsi_fail(
        &run->task.error, GSI_E_REFUSED,
        "%s is being rebuilt as %s. Finish that with cutover and make this change to %s, or undo it "
        "with abort",
        source, target, target);
}

/* A rerun need not repeat --load and --defer-indexes, but it cannot change them. */
static bool take_load_route(struct gsi_run *run, const struct gsi_rebuild_state *state)
{
    struct gsi_wanted *wanted = &run->request->wanted;
    const struct gsi_load_route *begun = &state->load.route;
    char *was = gsi_load_route_spelling(begun), *asked = gsi_load_route_spelling(&wanted->load);
    bool differs = ((wanted->load_given || wanted->load.kind) && strcmp(was, asked) != 0) ||
                   (wanted->load.defers_indexes && !begun->defers_indexes);
    bool refused = differs && (state->stage == GSI_STAGE_CREATING || state->stage == GSI_STAGE_COPYING);
    if (refused)
        gsi_fail(&run->task.error, GSI_E_REFUSED,
                 "this rebuild was begun with --load %s, and with%s --defer-indexes. Go on that way, or "
                 "abort it and start again",
                 was, begun->defers_indexes ? "" : "out");
    free(was);
    free(asked);
    gsi_load_route_free(&wanted->load);
    wanted->load = gsi_load_route_copy(begun);
    return !refused;
}

/* An earlier run's proof holds for as long as the stream has every change since. */
static bool is_still_in_sync(const struct gsi_run *run, const struct gsi_rebuild_state *state)
{
    return state->stage == GSI_STAGE_IN_SYNC && state->has_every_change &&
           state->target_evidence != GSI_TARGET_FOREIGN &&
           (gsi_rebuild_must_finish(state) ||
            (gsi_stream_is_current(&state->stream, run->source.table) &&
             gsi_client_time(run->source.client) < (double)gsi_rebuild_deadline_s(state)));
}

static bool resume(struct gsi_run *run, const struct gsi_rebuild_state *state, enum gsi_resume_status *status)
{
    struct gsi_plan *plan = run->plan;
    bool finished = state->stage == GSI_STAGE_DONE || is_still_in_sync(run, state) ||
                    (state->live && state->stage == GSI_STAGE_CUTTING_OVER);
    *status = finished ? GSI_RESUME_FINISHED : GSI_RESUME_BEGUN;
    if (plan->strategy != GSI_STRATEGY_REBUILD)
        plan->reason = "this change was begun as a rebuild";
    plan->strategy = GSI_STRATEGY_REBUILD;
    plan->offline = !state->live;
    (void)snprintf(plan->result->name, sizeof plan->result->name, "%s", state->target.name);
    gsi_table_set_place(plan->result, gsi_client_place(run->target.client));
    gsi_rebuild_report(run, state);
    if (!take_load_route(run, state))
        return false;
    if (run->request->no_fence && state->fences.token && state->stage != GSI_STAGE_CREATING &&
        !gsi_rebuild_is_cut_over(state))
        return gsi_fail(
            &run->task.error, GSI_E_REFUSED,
            "this rebuild was begun with fences. Go on without --no-fence, or abort it and start again");
    return gsi_rebuild_is_cut_over(state) || !state->promised_offline || run->request->offline ||
           gsi_fail(&run->task.error, GSI_E_REFUSED,
                    "this rebuild was begun with --offline, so it has no record of writes to %s. Go on with "
                    "--offline, or abort it and start again",
                    run->source.table->label);
}

static const struct gsi_rebuild_state *if_source(const struct gsi_rebuild_state *state,
                                                 const struct gsi_table *table)
{
    return state && gsi_table_is_tied(&state->source, table) ? state : NULL;
}

static bool fills(const struct gsi_rebuild_state *as_target, const struct gsi_table *table)
{
    return as_target &&
           (as_target->stage == GSI_STAGE_CREATING || gsi_table_is_tied(&as_target->target, table));
}

bool gsi_check_default_state(struct gsi_run *run, struct gsi_rebuild_lookup *lookup)
{
    const struct gsi_table *table = run->source.table;
    lookup->in_default_state = true;
    if (!gsi_rebuild_look_up(lookup, run))
        return false;
    const char *moving_from = gsi_rebuild_moving_into(lookup, table);
    const struct gsi_rebuild_state *state =
        fills(lookup->as_target, table) ? lookup->as_target : if_source(lookup->as_source, table);
    if (moving_from)
        return gsi_rebuild_refuse_arriving(run, run->source.label, moving_from);
    if (lookup->denied)
        gsi_task_note(&run->task, GSI_WARNING,
                      "GetItem on %s is denied, so a rebuild of %s that it holds would go unnoticed",
                      gsi_store_name(lookup->store), run->source.label);
    if (!state)
        return true;
    refuse_other_change(run, state);
    gsi_report_set(run, "next", NULL); /* it would have this run's --state */
    return gsi_error_advise(&run->task.error, "That rebuild is in the default state, without --state");
}

static void clear_if_aborted(json_t *document, void *with)
{
    (void)with;
    struct gsi_rebuild_state state = {0};
    gsi_rebuild_state_load(&state, document);
    if (state.stage == GSI_STAGE_ABORTED)
        json_object_clear(document);
    gsi_rebuild_state_free(&state);
}

bool gsi_forget_aborted_rebuild(struct gsi_run *run, struct gsi_rebuild_lookup *lookup)
{
    if (lookup->own.stage != GSI_STAGE_ABORTED || gsi_record_edit(lookup->own_record, clear_if_aborted, NULL))
        return true;
    if (!gsi_refusal_is_denial(&run->task.error))
        return false;
    run->task.error = (struct gsi_error){0};
    return gsi_fail(
        &run->task.error, GSI_E_REFUSED,
        "%s holds an aborted rebuild of %s, which abort would take for this one, and may not be "
        "written to. Allow dynamodb:UpdateItem and dynamodb:DeleteItem there, or delete its item %s",
        gsi_store_name(lookup->store), run->source.label, gsi_record_id(lookup->own_record));
}

bool gsi_check_plan_allowed(struct gsi_run *run, const struct gsi_rebuild_state *own,
                            const struct gsi_rebuild_state *as_target, enum gsi_resume_status *status)
{
    const struct gsi_rebuild_state *state = gsi_rebuild_if_relevant(own);
    *status = GSI_RESUME_FRESH;
    if (run->plan->strategy == GSI_STRATEGY_NONE)
        return true;
    if (fills(as_target, run->source.table))
        return refuse_other_change(run, as_target);
    if (own->stage != GSI_STAGE_ABORTED && gsi_table_is_namesake(&own->source, run->source.table))
        return run->plan->strategy != GSI_STRATEGY_REBUILD || gsi_rebuild_refuse_namesake(run, own);
    if (!state)
        return true;
    bool tied = gsi_table_is_tied(&state->source, run->source.table);
    if (!tied && (state->stage == GSI_STAGE_DONE || run->plan->strategy != GSI_STRATEGY_REBUILD))
        return true;
    if (state->direction != GSI_DIRECTED) {
        gsi_rebuild_report(run, state);
        return state->move ? gsi_move_require_directed(run, state) : refuse_other_change(run, state);
    }
    if (!tied || state->target_is_gone) {
        gsi_rebuild_report(run, state);
        return gsi_rebuild_refuse_lost(run, state, tied ? &state->target : &state->source);
    }
    if (!is_same_change(run, state) || state->stage == GSI_STAGE_ABORTING)
        return refuse_other_change(run, state);
    return resume(run, state, status);
}

bool gsi_check_target_schema(struct gsi_run *run)
{
    return gsi_check_target_shape(run, run->plan->result);
}

bool gsi_check_target_shape(struct gsi_run *run, const struct gsi_table *shape)
{
    static const char name_in_messages[] = "the plan";
    if (!gsi_tables_require_distinct(run))
        return false;
    struct gsi_table wanted = *shape;
    struct gsi_buf why = {0};
    memcpy(wanted.label, name_in_messages, sizeof name_in_messages);
    bool same = gsi_table_same_shape(run->target.table, &wanted, &why);
    if (!same)
        gsi_fail(&run->task.error, GSI_E_REFUSED,
                 "%s exists, and does not have the wanted schema: %s. Name another table with --target",
                 run->target.table->label, gsi_buf_text(&why));
    gsi_buf_free(&why);
    return same;
}

bool gsi_check_target_empty(struct gsi_run *run)
{
    const char *target = run->target.table->label;
    bool empty = false;
    if (!gsi_tables_probe_target(run, &empty))
        return false;
    return empty ||
           gsi_fail(&run->task.error, GSI_E_REFUSED,
                    "%s already holds items that this rebuild did not put there. Name another table with "
                    "--target, or fill this one with the copy command",
                    target);
}

void gsi_write_admission_free(struct gsi_write_admission *admission)
{
    for (size_t i = 0; i < GSI_COUNT(admission->source); i++) {
        gsi_rebuild_lookup_free(&admission->source[i]);
        gsi_rebuild_lookup_free(&admission->target[i]);
    }
    gsi_optional_calls_free(&admission->policy.calls);
}

bool gsi_write_admission_read(struct gsi_write_admission *admission, struct gsi_run *run)
{
    const char *target = gsi_bare_table_name(run->request->target);
    bool read = true;
    for (size_t i = 0; i < (gsi_has_other_state(run) ? 2U : 1U); i++) {
        admission->source[i].in_default_state = admission->target[i].in_default_state = i > 0;
        read &= gsi_rebuild_look_up(&admission->source[i], run);
        read &= gsi_rebuild_lookup_step(&admission->target[i], run, &run->target, target);
    }
    return read;
}

bool gsi_check_write_allowed(struct gsi_run *run, const struct gsi_write_admission *admission)
{
    for (size_t i = 0; i < GSI_COUNT(admission->source); i++) {
        const struct gsi_rebuild_state *of_target =
            if_source(admission->target[i].as_source, run->target.table);
        const struct gsi_rebuild_state *open = admission->target[i].as_target;
        if (open && gsi_table_is_namesake(&open->target, run->target.table))
            open = NULL;
        /* To a live rebuild, a write to its source is like any of the application's. */
        if (!open && of_target && !of_target->live && !gsi_rebuild_is_cut_over(of_target))
            open = of_target;
        if (open)
            return gsi_fail(
                &run->task.error, GSI_E_REFUSED,
                "%s is part of the open rebuild of %s, so this may not write to it. Finish or abort "
                "that first",
                run->target.label, open->source.label);
        const char *moving_from = gsi_rebuild_moving_into(&admission->target[i], run->target.table);
        if (moving_from)
            return gsi_rebuild_refuse_arriving(run, run->target.label, moving_from);
    }
    return true;
}

/* The rebuild's state may be somewhere that this run does not know of, but a fence is on the table itself. */
static bool read_fence(struct gsi_run *run, struct gsi_setting_reading *reading, bool *retired)
{
    if (!reading->table) {
        reading->table = run->source.table;
        gsi_policy_ask(reading);
    }
    if (!gsi_optional_calls_step(&reading->calls, run->source.client))
        return false;
    *retired = gsi_policy_shows_retired(reading, NULL);
    return true;
}

bool gsi_find_write_objections(struct gsi_run *run, struct gsi_write_admission *admission,
                               struct gsi_write_objections *found)
{
    static const char retired[] =
        "the source was retired by a cutover, so it lacks the writes that the application has made since";
    bool source_retired = false, target_retired = false;
    *found = (struct gsi_write_objections){0};
    if (run->request->overwrite)
        return true;
    if (!read_fence(run, &admission->policy, &source_retired))
        return false;
    for (size_t i = 0; i < GSI_COUNT(admission->source); i++) {
        const struct gsi_rebuild_state *of_source =
            if_source(admission->source[i].as_source, run->source.table);
        const struct gsi_rebuild_state *of_target =
            if_source(admission->target[i].as_source, run->target.table);
        source_retired |= gsi_rebuild_is_cut_over(of_source);
        target_retired |= gsi_rebuild_is_cut_over(of_target);
        if (gsi_rebuild_is_cut_over(of_source) && gsi_table_is_tied(&of_source->target, run->target.table))
            found->to_empty_target = retired;
        else if (gsi_rebuild_is_open_into(of_target, run->source.table))
            found->to_empty_target = "the target is in service and the source is its unfinished copy, so the "
                                     "two may be the wrong way round";
    }
    found->to_any_target = source_retired   ? retired
                           : target_retired ? "the target is the retired source of a rebuild"
                                            : found->to_empty_target;
    return true;
}
