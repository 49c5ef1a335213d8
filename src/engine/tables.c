#include "engine/tables.h"

static bool describe(struct gsi_table_handle *handle, bool required)
{
    if (!handle->described)
        handle->described = required ? gsi_control_describe(handle->control, &handle->table)
                                     : gsi_control_find(handle->control, &handle->table);
    return handle->described;
}

bool gsi_tables_describe(struct gsi_run *run, const char *target, bool required)
{
    if (!run->target.control)
        run->target.control = gsi_control_new(run->target.client, target);
    describe(&run->source, required);
    if (!describe(&run->target, required) || !run->source.described)
        return false;
    run->source.described = run->target.described = false;
    return true;
}

/* An ARN may name another account's table, so it is never cut down to the name. */
static const char *address_of(const struct gsi_run *run, const struct gsi_table_handle *handle)
{
    const char *given = handle == &run->source ? run->request->table : run->request->target;
    return given ? given : handle->table->name;
}

struct gsi_paced_table *gsi_tables_pace(struct gsi_run *run, struct gsi_table_handle *handle,
                                        enum gsi_role role)
{
    if (!handle->paced)
        handle->paced = gsi_paced_table_new(handle->client, address_of(run, handle), handle->table,
                                            &run->request->pace, role);
    return handle->paced;
}

void gsi_tables_route(struct gsi_run *run, enum gsi_role target_role)
{
    gsi_derivation_free(run->route.derivation);
    run->route = (struct gsi_route){.source = gsi_tables_pace(run, &run->source, GSI_ROLE_SOURCE),
                                    .target = gsi_tables_pace(run, &run->target, target_role)};
}

static bool read_ttl(struct gsi_table_handle *handle)
{
    if (!handle->settings)
        handle->settings = gsi_settings_new(handle->client, handle->table, GSI_SETTINGS_TTL);
    return gsi_settings_read(handle->settings);
}

bool gsi_tables_read_ttl(struct gsi_run *run)
{
    bool source_read = read_ttl(&run->source);
    if (!read_ttl(&run->target) || !source_read)
        return false;
    run->route.source_ttl = gsi_settings_ttl_attribute(run->source.settings);
    run->route.target_ttl = gsi_settings_ttl_attribute(run->target.settings);
    return true;
}

bool gsi_tables_confirm(struct gsi_run *run)
{
    return gsi_tables_describe(run, NULL, true) &&
           gsi_paced_table_refresh(run->source.paced, run->source.table) &&
           gsi_paced_table_refresh(run->target.paced, run->target.table);
}

bool gsi_tables_probe_target(struct gsi_run *run, bool *empty)
{
    return gsi_probe_emptiness(&run->target.probe, run->target.client, address_of(run, &run->target), empty);
}
