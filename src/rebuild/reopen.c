#include "rebuild/reopen.h"

#include "rebuild/lookup.h"

bool gsi_reopen_peek(struct gsi_run *run, bool optional, const json_t **state)
{
    if (!gsi_ledger_read(run) || !gsi_ledger_require_readable(run))
        return false;
    const json_t *other = gsi_ledger_as_target(run->ledger);
    *state = gsi_ledger_as_source(run->ledger);
    gsi_stage_report(run, other ? other : *state);
    if (other)
        return gsi_fail(&run->task.error, GSI_E_REFUSED, "%s is the target of a rebuild. Name its source, %s",
                        gsi_run_table_name(run), gsi_json_text(other, "source.name"));
    return *state || optional ||
           gsi_fail(&run->task.error, GSI_E_STATE,
                    "%s shows no rebuild of %s in %s. Start one with apply, or give the "
                    "--state "
                    "and Region that it was started with",
                    gsi_store_name(gsi_ledger_store(run->ledger)), gsi_run_table_name(run),
                    gsi_client_region(run->source.client));
}

bool gsi_reopen_acquire(struct gsi_run *run)
{
    enum gsi_command command = run->request->command;
    bool ends_it = command == GSI_COMMAND_CUTOVER || command == GSI_COMMAND_ABORT;
    char *id = gsi_ledger_record_id(gsi_run_table_name(run));
    bool usable = gsi_run_use_record(run, GSI_DEFAULT_STATE, id);
    free(id);
    return usable && gsi_record_acquire(run->record, ends_it ? GSI_CONTEST_HANDOVER : GSI_CONTEST_REFUSE);
}

bool gsi_reopen_require(struct gsi_run *run, const json_t *state, enum gsi_stage stage)
{
    const char *source = gsi_run_table_name(run);
    if (gsi_stage_of(state) == GSI_STAGE_ABORTING || gsi_stage_of(state) == GSI_STAGE_NONE)
        return gsi_fail(&run->task.error, GSI_E_REFUSED,
                        "the rebuild of %s has been called off. Finish that with abort, then start again",
                        source);
    return gsi_stage_of(state) >= stage || gsi_fail(&run->task.error, GSI_E_REFUSED,
                                                    "the rebuild of %s has not been copied and verified yet. "
                                                    "Finish it with the same apply command",
                                                    source);
}

bool gsi_reopen_target(struct gsi_run *run)
{
    const json_t *state = gsi_run_state(run);
    if (!gsi_work_describe(run, false))
        return false;
    if (!gsi_state_is_tied(state, "target", run->target.table))
        return gsi_state_refuse_lost(run, state, "target");
    if (gsi_state_is_tied(state, "source", run->source.table))
        return gsi_work_route(run, state);
    gsi_table_free(run->source.table);
    run->source.table = NULL;
    return true;
}

bool gsi_reopen_tables(struct gsi_run *run)
{
    return gsi_reopen_target(run) &&
           (run->source.table || gsi_state_refuse_lost(run, gsi_run_state(run), "source"));
}
