#include "commands/drop_index.h"

#include "engine/report.h"

static bool remove_scaling(struct gsi_index_drop *drop, struct gsi_run *run, const char *name,
                           const struct gsi_replica *replica)
{
    struct gsi_client *client = replica ? replica->client : run->source.client;
    struct gsi_table table = gsi_replica_view(replica, run->source.table);
    if (!drop->scaling)
        drop->scaling = gsi_scaling_new(client, &table, name, GSI_SCALING_REMOVE);
    if (!gsi_scaling_step(drop->scaling))
        return false;
    const char *problem = NULL;
    enum gsi_scaling_outcome outcome = gsi_scaling_outcome(drop->scaling, &problem);
    if (problem && (drop->requested || outcome == GSI_SCALING_REFUSED))
        gsi_report_finding(
            run, "warning", "auto_scaling", NULL,
            "Auto scaling of index %s may be left in %s (%s). Remove it with aws "
            "application-autoscaling deregister-scalable-target --resource-id table/%s/index/%s.",
            name, gsi_client_region(client), problem, table.name, name);
    gsi_scaling_free(drop->scaling);
    drop->scaling = NULL;
    return true;
}

static bool remove_scaling_everywhere(struct gsi_index_drop *drop, struct gsi_run *run, const char *name)
{
    gsi_replicas_list(&drop->replicas, run->source.client, run->source.table);
    for (; drop->regions_done <= drop->replicas.count; drop->regions_done++)
        if (!remove_scaling(drop, run, name,
                            drop->regions_done ? &drop->replicas.at[drop->regions_done - 1] : NULL))
            return false;
    return true;
}

bool gsi_index_drop_finish(struct gsi_index_drop *drop, struct gsi_run *run, const char *name)
{
    if (!remove_scaling_everywhere(drop, run, name))
        return false;
    gsi_index_drop_free(drop);
    return true;
}

/* The scaling cannot go before the drop is under way, since that may be refused. */
bool gsi_index_drop_step(struct gsi_index_drop *drop, struct gsi_run *run, const char *name, unsigned flags,
                         const char **unsupported)
{
    struct gsi_table_handle *source = &run->source;
    *unsupported = NULL;
    if (!drop->requested &&
        !gsi_control_drop_index(source->control, name, flags | GSI_DROP_NO_WAIT, &source->table, unsupported))
        return false;
    if (*unsupported)
        return true;
    drop->requested = true;
    if (!remove_scaling_everywhere(drop, run, name))
        return false;
    bool waits = !(flags & GSI_DROP_NO_WAIT) && gsi_index_find(&source->table->indexes, name);
    if (waits && !gsi_control_drop_index(source->control, name, flags, &source->table, unsupported))
        return false;
    gsi_index_drop_free(drop);
    return true;
}

void gsi_index_drop_free(struct gsi_index_drop *drop)
{
    gsi_scaling_free(drop->scaling);
    gsi_replicas_free(&drop->replicas);
    *drop = (struct gsi_index_drop){0};
}
