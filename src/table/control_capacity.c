/* Raising a table's write throughput for a load, and lowering it again. */
#include <inttypes.h>

#include "table/control.h"
#include "table/converge.h"
#include "table/refusal.h"

/* How long an accepted change may stay out of the description of an idle table. */
enum { SHOW_UP_MS = 15000 };

/* Adds to `update` what takes `now` to `wanted`, if anything does. */
static bool add_difference(json_t *update, bool on_demand, const struct gsi_throughput *now,
                           const struct gsi_throughput *wanted)
{
    if (!on_demand && wanted->provisioned.write && wanted->provisioned.write != now->provisioned.write) {
        json_object_set_new(update, "ProvisionedThroughput",
                            json_pack("{s:I, s:I}", "ReadCapacityUnits", (json_int_t)now->provisioned.read,
                                      "WriteCapacityUnits", (json_int_t)wanted->provisioned.write));
        return true;
    }
    /* Warm throughput never decreases, and a service that reports none has none to raise. */
    if (on_demand && now->warm.write && wanted->warm.write > now->warm.write) {
        json_object_set_new(update, "WarmThroughput",
                            json_pack("{s:I, s:I}", "ReadUnitsPerSecond", (json_int_t)now->warm.read,
                                      "WriteUnitsPerSecond", (json_int_t)wanted->warm.write));
        return true;
    }
    return false;
}

/* Empty if nothing differs. */
static json_t *capacity_request(struct gsi_control *control, const struct gsi_table *table)
{
    const struct gsi_table *wanted = control->wanted;
    json_t *request = json_object();
    add_difference(request, table->on_demand, &table->throughput, &wanted->throughput);
    for (size_t i = 0; i < table->indexes.count; i++) {
        const struct gsi_index *index = &table->indexes.at[i];
        const struct gsi_index *twin = gsi_index_find(&wanted->indexes, index->name);
        json_t *update = json_pack("{s:s}", "IndexName", index->name);
        if (twin && !index->local &&
            add_difference(update, table->on_demand, &index->throughput, &twin->throughput))
            json_array_append_new(gsi_json_array_in(request, "GlobalSecondaryIndexUpdates"),
                                  json_pack("{s:O}", "Update", update));
        json_decref(update);
    }
    return request;
}

static bool is_warming(const struct gsi_table *table)
{
    size_t i = 0;
    const json_t *index = NULL;
    json_array_foreach (gsi_json_at(table->description, "GlobalSecondaryIndexes"), i, index)
        if (gsi_json_is(index, "WarmThroughput.Status", "UPDATING"))
            return true;
    return gsi_json_is(table->description, "WarmThroughput.Status", "UPDATING");
}

static enum gsi_next judge_capacity(struct gsi_control *control, const struct gsi_table *table)
{
    if (!gsi_table_is_idle(table) || is_warming(table))
        return GSI_NEXT_WAIT;
    json_t *request = capacity_request(control, table);
    bool differs = json_object_size(request) > 0;
    json_decref(request);
    if (!differs)
        return GSI_NEXT_DONE;
    if (!gsi_converge_accepted_for(control, SHOW_UP_MS))
        return GSI_NEXT_SEND;
    gsi_task_note(control->task, GSI_WARNING,
                  "%s does not have the write capacity that was just set; auto scaling may have changed it",
                  table->name);
    return GSI_NEXT_DONE;
}

static enum gsi_next explain_refused_decrease(struct gsi_control *control, const struct gsi_table *table,
                                              struct gsi_error *error)
{
    const struct gsi_table *wanted = control->wanted;
    if (gsi_refusal_says(error, "LimitExceededException", "decrease"))
        gsi_error_advise(
            error,
            "%s keeps its raised write capacity, and is billed for it. DynamoDB allows another "
            "decrease within an hour: run this command again then, or lower the table to %" PRId64
            " write units, and its indexes likewise, with aws dynamodb update-table",
            table->name, wanted->throughput.provisioned.write);
    return GSI_NEXT_WAIT;
}

bool gsi_control_set_write_capacity(struct gsi_control *control, const struct gsi_table *wanted,
                                    struct gsi_table **table)
{
    static const struct gsi_table_change change = {.op = GSI_OP_UPDATE_TABLE,
                                                   .judge = judge_capacity,
                                                   .request = capacity_request,
                                                   .on_refusal = explain_refused_decrease};
    return gsi_converge(control, &change, wanted, table);
}
