#include "rebuild/adoption.h"

bool gsi_adoption_check_schema(struct gsi_run *run)
{
    static const char name_in_messages[] = "the plan";
    struct gsi_table wanted = *run->plan->result;
    struct gsi_buf why = {0};
    memcpy(wanted.name, name_in_messages, sizeof name_in_messages);
    bool same = gsi_table_same_shape(run->target.table, &wanted, &why);
    if (!same)
        gsi_fail(&run->task.error, GSI_E_REFUSED,
                 "%s exists, and does not have the wanted schema: %s. Name another table with --target",
                 run->target.table->name, gsi_buf_text(&why));
    gsi_buf_free(&why);
    return same;
}

bool gsi_adoption_check_empty(struct gsi_run *run, struct gsi_probe *probe)
{
    const char *target = run->target.table->name;
    bool empty = false;
    if (!gsi_probe_emptiness(probe, run->target.client, target, &empty))
        return false;
    return empty ||
           gsi_fail(&run->task.error, GSI_E_REFUSED,
                    "%s already holds items that this rebuild did not put there. Name another table with "
                    "--target, or fill this one with the copy command",
                    target);
}
