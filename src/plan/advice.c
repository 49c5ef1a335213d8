/* Findings that follow from the plan and the table, whatever the items hold. */
#include "plan/context.h"
#include "plan/finding.h"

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
        gsi_finding_add(findings, context->request->offline ? "note" : "warning", "writers_stop", NULL,
                        gsi_json_format("%snothing may write to %s from the start of apply to its end",
                                        context->request->offline ? "" : "this service has no streams, so ",
                                        source));
    } else if (view && context->plan->new_key && !strstr(view, "OLD_IMAGE")) {
        gsi_finding_add(
            findings, "error", "stream_lacks_old_images", NULL,
            gsi_json_format("a new key under live writes needs old images, and the stream of %s is "
                            "%s. Stop the writers and add --offline",
                            source, view));
    } else if (view && !context->resuming) {
        gsi_finding_note(findings, "shared_stream",
                         "%s already has a stream, which stays on. The run is one more reader of "
                         "it, where DynamoDB serves two, and cutover compares both tables in full "
                         "while writers are stopped",
                         source);
    }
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
                         "the CloudFormation stack %s owns %s. %s; the schema command prints "
                         "the template",
                         context->stack, context->source->label, consequence);
}

void gsi_plan_advise(const struct gsi_plan_context *context, json_t *findings)
{
    const struct gsi_plan *plan = context->plan;
    if (gsi_plan_rebuilds(context))
        advise_on_stream(context, findings);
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
