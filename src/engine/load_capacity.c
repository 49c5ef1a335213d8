#include "engine/load_capacity.h"

#include "engine/report.h"

/* `name` is an index's, or empty for the table. */
typedef void change_fn(const struct gsi_run *run, json_t **before, const char *name,
                       struct gsi_throughput *throughput);

/* Warm throughput never goes down, so there is nothing to put back. */
static void raise_one(const struct gsi_run *run, json_t **before, const char *name,
                      struct gsi_throughput *throughput)
{
    int64_t *write = throughput->provisioned.write ? &throughput->provisioned.write : &throughput->warm.write;
    if (*write >= run->request->load_wcu)
        return;
    if (throughput->provisioned.write && !json_object_get(*before, name)) {
        *before = *before ? *before : json_object();
        json_object_set_new(*before, name, json_integer(*write));
    }
    *write = run->request->load_wcu;
}

static void restore_one(const struct gsi_run *run, json_t **before, const char *name,
                        struct gsi_throughput *throughput)
{
    (void)run;
    if (json_object_get(*before, name) && throughput->provisioned.write)
        throughput->provisioned.write = json_integer_value(json_object_get(*before, name));
}

static bool change_capacity(struct gsi_run *run, json_t **before, change_fn *change)
{
    struct gsi_table_handle *target = &run->target;
    struct gsi_table *wanted = gsi_table_copy(target->table);
    change(run, before, "", &wanted->throughput);
    for (size_t i = 0; i < wanted->indexes.count; i++)
        if (!wanted->indexes.at[i].local)
            change(run, before, wanted->indexes.at[i].name, &wanted->indexes.at[i].throughput);
    bool changed =
        gsi_run_save(run) && gsi_control_set_write_capacity(target->control, wanted, &target->table);
    gsi_table_free(wanted);
    return changed && (!target->paced || gsi_paced_table_refresh(target->paced, target->table));
}

bool gsi_load_capacity_raise(struct gsi_run *run, json_t **before)
{
    return change_capacity(run, before, raise_one);
}

bool gsi_load_capacity_restore(struct gsi_run *run, json_t **before)
{
    if (*before && !change_capacity(run, before, restore_one))
        return false;
    gsi_json_replace(before, NULL);
    return true;
}

void gsi_load_capacity_report(struct gsi_run *run, const json_t *before)
{
    if (before && !run->request->share.count)
        gsi_report_finding(run, "warning", "capacity_raised", NULL,
                           "%s may still have the write capacity of --load-wcu, which is billed by the hour. "
                           "It is put back when the copy ends",
                           run->target.label);
}
