#include "engine/load_capacity.h"

#include <inttypes.h>

#include "engine/report.h"
#include "forecast/prices.h"
#include "plan/loads.h"

static const char *name_of(const struct gsi_table_part *part)
{
    return part->index ? part->index : "";
}

bool gsi_load_capacity_ends_on_demand(const json_t *before)
{
    const json_t *units = json_object_get(before, "");
    return units && !json_integer_value(units);
}

void gsi_load_capacity_expect_on_demand(json_t **before)
{
    gsi_json_replace(before, json_pack("{s:i}", "", 0));
}

/* Warm throughput never goes down, so there is nothing to put back. */
static void raise_part(const struct gsi_table_part *part, json_t **before, int64_t units)
{
    struct gsi_throughput *throughput = part->throughput;
    int64_t *write = throughput->provisioned.write ? &throughput->provisioned.write : &throughput->warm.write;
    if (*write >= units)
        return;
    if (throughput->provisioned.write && !json_object_get(*before, name_of(part))) {
        *before = *before ? *before : json_object();
        json_object_set_new(*before, name_of(part), json_integer(*write));
    }
    *write = units;
}

/* A new copy of `table` with the capacity that it needs between two runs. */
static struct gsi_table *at_rest(const struct gsi_table *table, const json_t *before)
{
    struct gsi_table *wanted = gsi_table_copy(table);
    for (struct gsi_table_part part = {0}; !table->on_demand && gsi_table_next_part(wanted, &part);) {
        const json_t *units = json_object_get(before, name_of(&part));
        if (gsi_load_capacity_ends_on_demand(before))
            part.throughput->provisioned = (struct gsi_units){1, 1};
        else if (units)
            part.throughput->provisioned.write = json_integer_value(units);
    }
    return wanted;
}

/* A step. Frees `wanted`. */
static bool change_capacity(struct gsi_run *run, enum gsi_capacity_change change, struct gsi_table *wanted)
{
    struct gsi_table_handle *target = &run->target;
    bool changed =
        gsi_run_save(run) && gsi_control_set_capacity(target->control, change, wanted, &target->table, NULL);
    gsi_table_free(wanted);
    return changed && (!target->paced || gsi_paced_table_refresh(target->paced, target->table));
}

bool gsi_load_capacity_raise(struct gsi_run *run, json_t **before, int64_t units)
{
    struct gsi_table *wanted = gsi_table_copy(run->target.table);
    if (gsi_load_capacity_ends_on_demand(*before)) {
        gsi_load_provision(wanted, units);
        return change_capacity(run, run->target.table->on_demand ? GSI_CAPACITY_MODE : GSI_CAPACITY_RAISE,
                               wanted);
    }
    for (struct gsi_table_part part = {0}; gsi_table_next_part(wanted, &part);)
        raise_part(&part, before, units);
    return change_capacity(run, GSI_CAPACITY_LOAD, wanted);
}

/* DynamoDB may accept the switch and drop it, so only the description counts. */
static bool switch_to_on_demand(struct gsi_run *run)
{
    struct gsi_table *wanted = gsi_table_copy(run->target.table);
    wanted->on_demand = true;
    return change_capacity(run, GSI_CAPACITY_MODE, wanted) &&
           (run->target.table->on_demand ||
            gsi_fail(
                &run->task.error, GSI_E_SERVICE,
                "DynamoDB accepted the switch of %s to on demand, but the table is still provisioned. Run "
                "this again",
                run->target.table->label));
}

bool gsi_load_capacity_restore(struct gsi_run *run, json_t **before)
{
    if (*before && !(gsi_load_capacity_ends_on_demand(*before)
                         ? switch_to_on_demand(run)
                         : change_capacity(run, GSI_CAPACITY_LOAD, at_rest(run->target.table, *before))))
        return false;
    gsi_json_replace(before, NULL);
    return true;
}

bool gsi_load_capacity_lower(struct gsi_run *run, const json_t *before)
{
    struct gsi_table_handle *target = &run->target;
    struct gsi_table *wanted = at_rest(target->table, before);
    enum gsi_capacity_change change =
        gsi_load_capacity_ends_on_demand(before) ? GSI_CAPACITY_LOWER : GSI_CAPACITY_LOAD;
    bool lowered = gsi_control_set_capacity(target->control, change, wanted, &target->table, NULL);
    gsi_table_free(wanted);
    return lowered || gsi_control_was_accepted(target->control);
}

bool gsi_load_capacity_is_raised(const struct gsi_table *table, const json_t *before)
{
    struct gsi_table *resting = at_rest(table, before);
    bool raised = gsi_throughput_provisioned(table).write > gsi_throughput_provisioned(resting).write;
    gsi_table_free(resting);
    return raised;
}

void gsi_load_capacity_report(struct gsi_run *run, const struct gsi_table *table, const json_t *before)
{
    if (!before)
        return;
    if (!table || !gsi_load_capacity_is_raised(table, before)) {
        gsi_report_finding(run, "warning", "capacity_raised", NULL,
                           "%s may still have the write capacity of its load, which is billed by the hour. "
                           "It is put back when the copy ends",
                           run->target.label);
        return;
    }
    struct gsi_units units = gsi_throughput_provisioned(table);
    struct gsi_prices prices = gsi_prices_for(table, &run->request->prices);
    double dollars = gsi_prices_hourly(&prices, units);
    gsi_report_finding(
        run, "warning", "capacity_raised", NULL,
        "%s still has the capacity of its load, %" PRId64
        " write units in all, and costs about $%.2f an hour, or $%.2f a day. That ends with the copy",
        run->target.label, units.write, dollars, 24 * dollars);
}
