/* The library's entry: which machine a request starts with. */
#include "commands/machines.h"
#include "engine/driver.h"
#include "rebuild/machines.h"

static const struct gsi_machine *first_machine(const struct gsi_request *request)
{
    static const struct gsi_machine *const machines[] = {
        [GSI_COMMAND_PLAN] = &gsi_inspect_machine,     [GSI_COMMAND_APPLY] = &gsi_inspect_machine,
        [GSI_COMMAND_SYNC] = &gsi_sync_machine,        [GSI_COMMAND_CUTOVER] = &gsi_cutover_machine,
        [GSI_COMMAND_STATUS] = &gsi_status_machine,    [GSI_COMMAND_ABORT] = &gsi_stop_machine,
        [GSI_COMMAND_PAUSE] = &gsi_steer_machine,      [GSI_COMMAND_RESUME] = &gsi_steer_machine,
        [GSI_COMMAND_PACE] = &gsi_steer_machine,       [GSI_COMMAND_COPY] = &gsi_copy_machine,
        [GSI_COMMAND_VERIFY] = &gsi_verify_machine,    [GSI_COMMAND_SCHEMA] = &gsi_schema_machine,
        [GSI_COMMAND_REHEARSE] = &gsi_inspect_machine, [GSI_COMMAND_REVERT] = &gsi_revert_machine,
    };
    if (request->all)
        return &gsi_stack_machine;
    if (request->command == GSI_COMMAND_CUTOVER && request->keep_target)
        return &gsi_keep_target_machine;
    if (request->command == GSI_COMMAND_REVERT && request->iam_policy)
        return &gsi_revert_policy_machine;
    return request->index ? &gsi_cancel_index_machine : machines[request->command];
}

struct gsi_run *gsi_run_start(uv_loop_t *loop, struct gsi_request *request, gsi_event_fn *on_event,
                              void *user)
{
    return gsi_driver_start(loop, request, first_machine, on_event, user);
}

const char *gsi_version(void)
{
    return GSI_VERSION;
}
