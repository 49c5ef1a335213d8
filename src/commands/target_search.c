#include "commands/target_search.h"

#include "engine/pointer.h"
#include "plan/identity.h"
#include "rebuild/lookup.h"
#include "table/refusal.h"

static bool was_replaced_by_source(const struct gsi_target_search *search, const struct gsi_run *run)
{
    struct gsi_rebuild_state state = {0};
    gsi_rebuild_state_load(&state, gsi_record_document(search->record));
    bool replaced = state.stage == GSI_STAGE_DONE && gsi_table_is_tied(&state.target, run->source.table) &&
                    (search->denial.code || gsi_table_is_tied(&state.source, run->target.table));
    gsi_rebuild_state_free(&state);
    return replaced;
}

static bool take_next_name(struct gsi_run *run)
{
    struct gsi_table *result = run->plan->result;
    char taken[GSI_NAME_BYTES];
    memcpy(taken, result->name, sizeof taken);
    gsi_control_free(run->target.control);
    gsi_table_free(run->target.table);
    run->target.control = NULL;
    run->target.table = NULL;
    if (!gsi_target_name(taken, NULL, result->name, &run->task.error))
        return false;
    gsi_table_set_place(result, gsi_client_place(run->target.client));
    return true;
}

bool gsi_target_search_step(struct gsi_target_search *search, struct gsi_run *run, struct gsi_store *store)
{
    bool may_rename = !run->request->wanted.target && !gsi_run_has_two_places(run);
    do {
        if (!run->target.control)
            run->target.control = gsi_control_new(run->target.client, run->plan->result->name);
        if (!search->record) {
            bool answered = gsi_control_find(run->target.control, &run->target.table);
            if (!may_rename || (answered ? !run->target.table : !gsi_refusal_is_denial(&run->task.error)))
                return answered;
            GSI_SWAP(search->denial, run->task.error);
            search->record = gsi_record_of_table(store, GSI_REBUILD_RECORD, run->plan->result->name);
        }
        if (!gsi_record_read(search->record, true))
            return false;
        if (!was_replaced_by_source(search, run)) {
            run->task.error = search->denial;
            return !search->denial.code;
        }
        gsi_target_search_free(search);
    } while (take_next_name(run));
    return false;
}

void gsi_target_search_free(struct gsi_target_search *search)
{
    gsi_record_free(search->record);
    *search = (struct gsi_target_search){0};
}
