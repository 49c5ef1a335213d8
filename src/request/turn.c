/* Turns a request around, so that the commands which a revert suggests start from the table in service. */
#include "request/request.h"
#include "schema/rules.h"

static void give(struct gsi_request *request, const char *name, const char *value)
{
    json_object_del(request->given, name);
    if (value)
        json_object_set_new(request->given, name, json_pack("[o]", json_string_nocheck(value)));
}

/* The target inherits what it is not given, so an option that only the source has must be unset for it. */
static void give_both(struct gsi_request *request, const char *name, const char *source, const char *target)
{
    char *twin = gsi_format("target-%s", name);
    give(request, name, source);
    give(request, twin, gsi_text_equal(source, target) ? NULL : target ? target : GSI_OPTION_UNSET);
    free(twin);
}

void gsi_request_turn_around(struct gsi_request *request, const char *table, const char *source_region,
                             const char *target_region)
{
    request->before_turn.table = request->table;
    request->before_turn.given = json_copy(request->given);
    request->target = gsi_strdup(gsi_bare_table_name(request->table));
    request->table = gsi_strdup(table);
    if (!target_region) {
        give(request, "region", request->aws.region); /* it may have come from an ARN */
        return;
    }
    GSI_SWAP(request->aws, request->target_aws);
    const struct gsi_aws_options *source = &request->aws, *target = &request->target_aws;
    give_both(request, "profile", source->profile, target->profile);
    give_both(request, "region", target_region, source_region);
    give_both(request, "endpoint-url", source->endpoint_url, target->endpoint_url);
    give_both(request, "ca-bundle", source->ca_bundle, target->ca_bundle);
}
