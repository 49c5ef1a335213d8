#include "rehearse/requests.h"

#include "rehearse/stand_in.h"

/* Takes over `value`, and does nothing for NULL. The user's values have passed the same checks already. */
static void set(struct gsi_run *run, struct gsi_request *request, const char *name, char *value)
{
    if (value)
        gsi_request_set(request, name, *value ? value : NULL, &run->task.error);
    free(value);
}

static void turn_on(struct gsi_run *run, struct gsi_request *request, const char *name)
{
    gsi_request_set(request, name, NULL, &run->task.error);
}

static void pass_on(struct gsi_run *run, struct gsi_request *request, const char *name)
{
    set(run, request, name, gsi_strdup(gsi_request_get(run->request, name)));
}

static char *or_unset(const char *value)
{
    return gsi_strdup(value ? value : GSI_OPTION_UNSET);
}

static void set_places(struct gsi_run *run, struct gsi_request *request, bool goes_back)
{
    const struct gsi_aws_options *here = &run->request->aws, *there = &run->request->target_aws;
    const struct gsi_client *source = run->source.client, *target = run->target.client;
    if (goes_back && gsi_run_has_two_places(run)) {
        GSI_SWAP(here, there);
        GSI_SWAP(source, target);
    }
    set(run, request, "profile", gsi_strdup(here->profile));
    set(run, request, "region", gsi_strdup(gsi_client_region(source)));
    set(run, request, "endpoint-url", gsi_strdup(here->endpoint_url));
    set(run, request, "ca-bundle", gsi_strdup(here->ca_bundle));
    if (!gsi_run_has_two_places(run))
        return;
    set(run, request, "target-profile", or_unset(there->profile));
    set(run, request, "target-region", gsi_strdup(gsi_client_region(target)));
    set(run, request, "target-endpoint-url", or_unset(there->endpoint_url));
    set(run, request, "target-ca-bundle", or_unset(there->ca_bundle));
}

static struct gsi_request *new_request(struct gsi_run *run, enum gsi_command command, bool goes_back)
{
    const struct gsi_scratch *scratch = gsi_rehearsal_of(run)->scratch;
    struct gsi_request *request = gsi_request_new(gsi_command_name(command), &run->task.error);
    gsi_request_add_table(request,
                          gsi_scratch_name(scratch, goes_back ? GSI_SCRATCH_TARGET : GSI_SCRATCH_SOURCE),
                          &run->task.error);
    set_places(run, request, goes_back);
    set(run, request, "state", gsi_format("dynamodb:%s", gsi_scratch_name(scratch, GSI_SCRATCH_STATE)));
    turn_on(run, request, "yes");
    pass_on(run, request, "verify");
    pass_on(run, request, "verbose");
    return request;
}

/* A new index then gets the stand-in's capacity. */
static void drop_capacity(json_t *change)
{
    size_t i;
    json_t *index;
    json_array_foreach (json_object_get(change, "GlobalSecondaryIndexes"), i, index) {
        json_object_del(index, "ProvisionedThroughput");
        json_object_del(index, "WarmThroughput");
    }
}

static json_t *new_change(struct gsi_run *run)
{
    const struct gsi_rehearsal *rehearsal = gsi_rehearsal_of(run);
    json_t *change = json_deep_copy(rehearsal->change);
    json_object_del(change, "TableName");
    json_object_del(change, "Target");
    if (rehearsal->route.rebuilds)
        json_object_set_new(change, "Target",
                            json_string(gsi_scratch_name(rehearsal->scratch, GSI_SCRATCH_TARGET)));
    if (run->plan->offline)
        json_object_set_new(change, "Offline", json_true());
    if (run->request->wanted.load.kind == GSI_LOAD_S3)
        json_object_del(change, "Load");
    drop_capacity(change);
    return change;
}

struct gsi_request *gsi_rehearsal_apply(struct gsi_run *run)
{
    const struct gsi_request *given = run->request;
    struct gsi_request *request = new_request(run, GSI_COMMAND_APPLY, false);
    request->change = new_change(run);
    pass_on(run, request, "target-kms-key");
    pass_on(run, request, "overwrite");
    /* These judge the real table's items and traffic, and the plan has done so. */
    turn_on(run, request, "allow-empty-index");
    turn_on(run, request, "allow-index-in-use");
    request->no_fence = given->no_fence;
    request->fence_lead_ms = gsi_rehearsal_of(run)->route.lead_ms;
    if (given->load_wcu || given->wanted.load.kind == GSI_LOAD_PROVISIONED)
        set(run, request, "load-wcu", gsi_format("%d", 2 * GSI_STAND_IN_WRITE_UNITS));
    return request;
}

struct gsi_request *gsi_rehearsal_cutover(struct gsi_run *run)
{
    const struct gsi_rehearsal *rehearsal = gsi_rehearsal_of(run);
    struct gsi_request *request = new_request(run, GSI_COMMAND_CUTOVER, rehearsal->has_reverted);
    pass_on(run, request, "allow-less-capacity");
    if (rehearsal->route.is_fenced)
        set(run, request, "at", gsi_strdup("+1s")); /* which is a lead from now at the earliest */
    return request;
}

struct gsi_request *gsi_rehearsal_revert(struct gsi_run *run)
{
    struct gsi_request *request = new_request(run, GSI_COMMAND_REVERT, false);
    if (!gsi_rehearsal_of(run)->route.is_fenced) /* nothing then shows whose the old table's items are */
        turn_on(run, request, "overwrite");
    return request;
}
