#include "commands/signed_items.h"

#include "engine/tables.h"
#include "plan/hazards.h"

bool gsi_check_signed_copy(struct gsi_run *run, struct gsi_item_peek *peek)
{
    bool allowed = run->request->allow_signed;
    if (strcmp(run->source.table->name, gsi_bare_table_name(run->request->target)) == 0)
        return true;
    if (!gsi_item_peek_step(peek, gsi_tables_pace(run, &run->source, GSI_ROLE_SOURCE)))
        return false;
    if (!peek->stats->signed_items.count)
        return true;
    const json_t *finding = gsi_find_signed_items(peek->stats, "a table of another name", allowed,
                                                  gsi_json_array_in(run->report, "findings"));
    return allowed || gsi_fail(&run->task.error, GSI_E_REFUSED, "%s", gsi_json_text(finding, "message"));
}
