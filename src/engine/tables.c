#include "engine/tables.h"

#include "schema/wire.h"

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
                                    .target = gsi_tables_pace(run, &run->target, target_role),
                                    .allows_signed = run->request->allow_signed,
                                    .time_limit_ms = run->request->time_limit_ms};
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
    run->route.target_lacks_ttl = !run->route.target_ttl && gsi_settings_ttl_is_known(run->target.settings);
    return true;
}

void gsi_tables_forget_ttl(struct gsi_run *run)
{
    run->route.target_lacks_ttl = false;
    gsi_settings_forget_ttl(run->source.settings);
    gsi_settings_forget_ttl(run->target.settings);
}

bool gsi_tables_source_never_expires_by(const struct gsi_run *run, const char *attribute)
{
    return attribute && gsi_settings_ttl_is_known(run->source.settings) &&
           !gsi_text_equal(run->route.source_ttl, attribute);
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

/* Two emulators may give out the same ARN and id. */
static bool is_one_table(const struct gsi_table *a, const struct gsi_table *b)
{
    return gsi_table_is_same(a, b) && gsi_json_number(a->description, "CreationDateTime") ==
                                          gsi_json_number(b->description, "CreationDateTime");
}

bool gsi_tables_require_distinct(struct gsi_run *run)
{
    return !run->source.table || !run->target.table || !is_one_table(run->source.table, run->target.table) ||
           gsi_fail(&run->task.error, GSI_E_USAGE, "the source and the target are the same table, %s. %s",
                    run->source.table->name,
                    gsi_run_has_two_places(run)
                        ? "Both sets of options lead to it: check the profiles, the Regions and the endpoints"
                        : "Name two different tables");
}

struct gsi_settings *gsi_tables_new_settings(const struct gsi_run *run, const struct gsi_table *source)
{
    struct gsi_settings *settings = gsi_settings_new(run->source.client, source, GSI_SETTINGS_ALL);
    gsi_settings_set_destination(settings,
                                 (struct gsi_destination){run->target.client, run->request->target_kms_key,
                                                          run->request->command == GSI_COMMAND_COPY});
    return settings;
}

json_t *gsi_tables_create_request(const struct gsi_run *run, const struct gsi_table *table)
{
    json_t *request = gsi_wire_create_table(table);
    gsi_settings_add_to_create(run->source.settings, request);
    return request;
}
