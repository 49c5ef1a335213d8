#include "engine/places.h"

/* A new string: what sets one side apart from the other. Empty if nothing does. */
static char *place_of(const struct gsi_client *client, const struct gsi_aws_options *options,
                      const struct gsi_client *other, const struct gsi_aws_options *others)
{
    const char *endpoint = gsi_client_endpoint(client);
    if (strcmp(gsi_client_region(client), gsi_client_region(other)) != 0)
        return gsi_strdup(gsi_client_region(client));
    if (strcmp(endpoint, gsi_client_endpoint(other)) != 0)
        return gsi_strdup(endpoint);
    if (gsi_text_equal(options->profile, others->profile))
        return gsi_strdup("");
    return options->profile ? gsi_format("profile %s", options->profile) : gsi_strdup("default credentials");
}

static void name_places(struct gsi_run *run)
{
    const struct gsi_request *request = run->request;
    char *here = place_of(run->source.client, &request->aws, run->target.client, &request->target_aws);
    char *there = place_of(run->target.client, &request->target_aws, run->source.client, &request->aws);
    gsi_client_set_place(run->source.client, here);
    gsi_client_set_place(run->target.client, there);
    if (!*there && gsi_text_equal(request->aws.ca_bundle, request->target_aws.ca_bundle)) {
        gsi_client_free(run->target.client);
        run->target.client = run->source.client;
    }
    free(here);
    free(there);
}

bool gsi_places_connect(struct gsi_run *run)
{
    const struct gsi_request *request = run->request;
    if ((!request->table && request->command != GSI_COMMAND_STATUS) ||
        (request->command == GSI_COMMAND_SCHEMA && request->file_table))
        return true;
    run->source.client = run->target.client = gsi_client_new(&run->task, &request->aws);
    if (run->source.client && request->separate_target)
        run->target.client = gsi_client_new(&run->task, &request->target_aws);
    if (!run->target.client)
        return run->source.client && gsi_error_wrap(&run->task.error, "for the target");
    if (gsi_run_has_two_places(run))
        name_places(run);
    if (request->table)
        run->source.control = gsi_control_new(run->source.client, request->table);
    return true;
}

const char *gsi_places_profile(const struct gsi_run *run, const struct gsi_table_handle *handle)
{
    const char *source = run->request->aws.profile, *target = run->request->target_aws.profile;
    const char *own = handle == &run->source ? source : target;
    return gsi_text_equal(source, target) ? NULL : own ? own : GSI_OPTION_UNSET;
}

json_t *gsi_places_describe_target(const struct gsi_run *run)
{
    if (!gsi_run_has_two_places(run))
        return NULL;
    return json_pack("{s:s,s:o,s:s*}", "region", gsi_client_region(run->target.client), "endpoint",
                     gsi_json_format("%s", gsi_client_endpoint(run->target.client)), "profile",
                     gsi_places_profile(run, &run->target));
}
