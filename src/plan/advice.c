/* Findings that follow from the plan and the table, whatever the items hold. */
#include "plan/context.h"
#include "plan/finding.h"
#include "plan/pause.h"

enum { DEFAULT_GSI_QUOTA = 20 };

/* No call tells an account's quota, so only DynamoDB's answer can settle it. */
static void advise_on_quota(const struct gsi_plan_context *context, json_t *findings)
{
    size_t count = gsi_count_gsis(&context->plan->result->indexes);
    if (count > GSI_MAX(gsi_count_gsis(&context->source->indexes), DEFAULT_GSI_QUOTA))
        gsi_finding_warn(findings, "index_quota",
                         "%s would have %zu GSIs. DynamoDB refuses more than %d, unless the account's quota "
                         "has been raised",
                         context->plan->result->label, count, DEFAULT_GSI_QUOTA);
}

static void advise_on_capacity(const struct gsi_plan_context *context, const struct gsi_index *index,
                               json_t *findings)
{
    const struct gsi_table *source = context->source;
    const struct gsi_index *wanted = gsi_index_find(&context->request->wanted.indexes, index->name);
    if (index->local || *index->status)
        return;
    if (source->on_demand && wanted->throughput.provisioned.write)
        gsi_finding_note(findings, "capacity_ignored",
                         "%s is on demand, so the capacity given for the index %s does not apply",
                         source->label, index->name);
    struct gsi_units written = wanted->throughput.provisioned;
    struct gsi_units kept = gsi_wanted_capacity(wanted, source);
    if (kept.read != written.read || kept.write != written.write)
        gsi_finding_note(findings, "seed_capacity",
                         "%s has outgrown the capacity in the file, so the index %s gets %lld read and "
                         "%lld write units, not %lld and %lld. --capacity overrides that",
                         source->label, index->name, (long long)index->throughput.provisioned.read,
                         (long long)index->throughput.provisioned.write, (long long)written.read,
                         (long long)written.write);
    if (!source->on_demand && index->throughput.provisioned.write < source->throughput.provisioned.write)
        gsi_finding_warn(findings, "starved_index",
                         "the index %s gets %lld write units and the table has %lld. An index "
                         "that runs short throttles the table's writes",
                         index->name, (long long)index->throughput.provisioned.write,
                         (long long)source->throughput.provisioned.write);
}

/* Every index holds its table's key, so readers may rely on attributes that its projection never named. */
static void advise_on_old_key(const struct gsi_plan_context *context, const struct gsi_index *index,
                              json_t *findings)
{
    const struct gsi_key_schema *old_key = &context->source->key;
    if (!*index->status || index->projection == GSI_PROJECT_ALL)
        return;
    struct gsi_buf lost = {0};
    for (size_t i = 0; i < old_key->count; i++) {
        const char *name = old_key->parts[i].name;
        if (!gsi_key_schema_has(&context->plan->result->key, name) &&
            !gsi_key_schema_has(&index->key, name) && !gsi_names_have(index->included, name))
            gsi_buf_printf(&lost, "%s\"%s\"", lost.size ? " and " : "", name);
    }
    if (lost.size)
        gsi_finding_warn(findings, "old_key_not_projected",
                         "under the new key, the index %s no longer holds %s. If its readers need "
                         "that, add --drop-gsi %s and define it again with a wider --project",
                         index->name, gsi_buf_text(&lost), index->name);
    gsi_buf_free(&lost);
}

static bool has_lsi(const struct gsi_table *table)
{
    return gsi_count_gsis(&table->indexes) < table->indexes.count;
}

/* A changed item may move to another new key, and only its old image tells where it was. */
static void advise_on_stream(const struct gsi_plan_context *context, json_t *findings)
{
    const char *source = context->source->label;
    const char *view = gsi_table_stream_view(context->source);
    if (context->plan->offline) {
        gsi_finding_add(
            findings, context->request->offline ? "note" : "warning", "writers_stop", NULL,
            gsi_json_format("%snothing may write to %s from the start of apply to its end%s",
                            context->request->offline ? "" : "this service has no streams, so ", source,
                            context->request->offline ? "" : ". With --yes, confirm that with --offline"));
    } else if (view && context->plan->new_key && !gsi_view_has_old_images(view)) {
        gsi_finding_add(
            findings, "error", "stream_lacks_old_images", NULL,
            gsi_json_format("a new key under live writes needs old images, and the stream of %s is "
                            "%s. Stop the writers and add --offline",
                            source, view));
    } else if (context->owners_stream && !context->resuming) {
        gsi_finding_note(findings, "shared_stream",
                         "%s already has a stream. The run is one more reader of it, where DynamoDB serves "
                         "two. While it stays on, cutover compares both tables in full during the pause%s",
                         source,
                         context->fences.fenced
                             ? ". cutover --close-stream turns it off instead, which leaves "
                               "its consumers 24 hours to finish"
                             : "");
    }
}

static void advise_on_no_fence(const struct gsi_plan_context *context, json_t *findings)
{
    const char *source = context->source->label;
    const char *problem = context->fences.problem;
    char *cause = problem
                      ? gsi_format("the resource policy of %s cannot be read (%s), so there are no fences",
                                   source, problem)
                      : gsi_strdup("there are no fences");
    gsi_finding_note(
        findings, "no_fence", "%s. A writer that is forgotten goes on writing to %s, unnoticed%s", cause,
        source, context->plan->offline ? "" : ", and cutover cannot take --switch, --at or --close-stream");
    free(cause);
}

static void advise_on_fences(const struct gsi_plan_context *context, json_t *findings)
{
    const struct gsi_service_traits *service = context->service;
    double lead_s = gsi_plan_lead_s(context);
    struct gsi_error refusal = {0};
    if (!gsi_fences_check(&context->fences, context->source->label, &refusal))
        gsi_finding_add(findings, "error", "policy_unreadable", NULL, gsi_json_format("%s", refusal.message));
    if (service->may_lack_fences)
        gsi_finding_note(findings, "fence_untried",
                         "this endpoint is not AWS's, and may enforce no fence. apply finds out, and if need "
                         "be goes on as with --no-fence: writers must then stop for the cutover");
    if (context->fences.lead_ms < service->fence_lead_ms)
        gsi_finding_warn(findings, "short_lead",
                         "AWS allows itself %s to enforce a change of policy. With a shorter --fence-lead, a "
                         "fence may fall late, or lapse before its commit is in force, which can lose writes",
                         gsi_duration_text((double)service->fence_lead_ms / 1000).text);
    if (lead_s > 0 && !context->plan->offline)
        gsi_finding_note(findings, "fence_lead",
                         "cutover's fences take %s to be enforced. Writers that are stopped first wait that "
                         "long too, so name the moment with cutover --at, or use --switch. If a cutover "
                         "fails, writes may be refused for up to %s",
                         gsi_duration_text(lead_s).text,
                         gsi_duration_text(GSI_PAUSE_USUAL_MOST_S + 2 * lead_s).text);
}

static void advise_on_stack(const struct gsi_plan_context *context, json_t *findings)
{
    const struct gsi_plan *plan = context->plan;
    const char *consequence = NULL;
    if (gsi_plan_rebuilds(context))
        consequence =
            "Its next deploy leaves the new table alone and keeps every reference on the old one, and "
            "a template with the new key or LSI would replace the old table by an empty one. After "
            "cutover, import the new table into the stack";
    else if (plan->additions.count || json_array_size(plan->drops))
        consequence = "The stack will have drifted, and a deploy that makes the same index change can fail, "
                      "since it is made already. Bring the template in line by retaining the table and "
                      "importing it again";
    if (consequence)
        gsi_finding_warn(findings, "cloudformation",
                         "the CloudFormation stack %s owns %s. %s; schema --format cloudformation prints the "
                         "template, and with --import what to import",
                         context->stack, context->source->label, consequence);
}

void gsi_plan_advise(const struct gsi_plan_context *context, json_t *findings)
{
    const struct gsi_plan *plan = context->plan;
    if (gsi_plan_rebuilds(context))
        advise_on_stream(context, findings);
    if (gsi_plan_rebuilds(context) && !context->resuming)
        (context->fences.fenced ? advise_on_fences : advise_on_no_fence)(context, findings);
    for (size_t i = 0; !context->adopted && i < plan->additions.count; i++)
        advise_on_capacity(context, &plan->additions.at[i], findings);
    for (size_t i = 0; plan->new_key && i < plan->result->indexes.count; i++)
        advise_on_old_key(context, &plan->result->indexes.at[i], findings);
    if (has_lsi(plan->result) && !has_lsi(context->source))
        gsi_finding_note(findings, "lsi_limit",
                         "with an LSI, the items and LSI entries of one partition key are "
                         "limited to 10 GB, and DynamoDB cannot split a hot key");
    advise_on_quota(context, findings);
    if (context->stack)
        advise_on_stack(context, findings);
}
