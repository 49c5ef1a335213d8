/* Changing a table's capacity. */
#include <inttypes.h>

#include "table/control.h"
#include "table/converge.h"
#include "table/refusal.h"

/* How long an accepted change may stay out of the description of an idle table. */
enum { SHOW_UP_MS = 15000 };

struct capacity_change {
    enum gsi_capacity_change change;
    const struct gsi_table *wanted;
    struct gsi_error *refusal; /* NULL if a refusal fails the task */
};

static json_t *capacity_request(struct gsi_control *control, const struct gsi_table *table)
{
    const struct capacity_change *capacity = control->wanted;
    return gsi_throughput_request(capacity->change, table, capacity->wanted);
}

static enum gsi_next judge_capacity(struct gsi_control *control, const struct gsi_table *table)
{
    const struct capacity_change *capacity = control->wanted;
    bool warms = capacity->change == GSI_CAPACITY_WARM || capacity->change == GSI_CAPACITY_LOAD;
    if (!gsi_table_is_idle(table) || (warms && gsi_table_is_warming(table)))
        return GSI_NEXT_WAIT;
    json_t *request = capacity_request(control, table);
    if (!request)
        return GSI_NEXT_DONE;
    json_decref(request);
    if (!gsi_converge_accepted_for(control, SHOW_UP_MS))
        return GSI_NEXT_SEND;
    gsi_task_note(control->task, GSI_WARNING,
                  "%s does not have the capacity that was just set; auto scaling may have changed it",
                  table->label);
    return GSI_NEXT_DONE;
}

static enum gsi_next take_refusal(struct gsi_control *control, const struct gsi_table *table,
                                  struct gsi_error *error)
{
    const struct capacity_change *capacity = control->wanted;
    if (capacity->refusal) {
        gsi_fail_with(capacity->refusal, error);
        return GSI_NEXT_DONE;
    }
    if (gsi_refusal_says(error, "LimitExceededException", "decrease"))
        gsi_error_advise(
            error,
            "%s keeps its raised write capacity, and is billed for it. DynamoDB allows another "
            "decrease within an hour: run this command again then, or lower the table to %" PRId64
            " write units, and its indexes likewise, with aws dynamodb update-table",
            table->label, capacity->wanted->throughput.provisioned.write);
    return GSI_NEXT_WAIT;
}

bool gsi_control_set_capacity(struct gsi_control *control, enum gsi_capacity_change change,
                              const struct gsi_table *wanted, struct gsi_table **table,
                              struct gsi_error *refusal)
{
    static const struct gsi_table_change update = {.op = GSI_OP_UPDATE_TABLE,
                                                   .judge = judge_capacity,
                                                   .request = capacity_request,
                                                   .on_refusal = take_refusal};
    return gsi_converge(control, &update, &(struct capacity_change){change, wanted, refusal}, table);
}
