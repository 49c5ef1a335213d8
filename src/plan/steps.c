#include "plan/context.h"
#include "plan/loads.h"
#include "plan/pause.h"
#include "state/store.h"
#include "table/control.h"

/* UpdateTable keeps an attribute's type for as long as any index uses it, whatever the request says. */
bool gsi_index_displaces(const struct gsi_index *index, const struct gsi_index *old)
{
    for (size_t i = 0; i < index->key.count; i++) {
        enum gsi_type type = gsi_key_schema_type(&old->key, index->key.parts[i].name);
        if (type && type != index->key.parts[i].type)
            return true;
    }
    return strcmp(index->name, old->name) == 0;
}

/* Whether some drop comes after the additions, because none of them needs its place. */
static bool ends_with_drop(const struct gsi_plan_context *context)
{
    const struct gsi_plan *plan = context->plan;
    for (size_t i = 0; i < json_array_size(plan->drops); i++) {
        const struct gsi_index *old =
            gsi_index_find(&context->source->indexes, json_string_value(json_array_get(plan->drops, i)));
        bool displaced = false;
        for (size_t j = 0; old && j < plan->additions.count; j++)
            displaced |= gsi_index_displaces(&plan->additions.at[j], old);
        if (!displaced)
            return true;
    }
    return false;
}

/* An index that an earlier run built may never have been counted. So it is counted on request, and before a
 * drop, since it may be the dropped index's successor. */
bool gsi_plan_counts_index(const struct gsi_plan_context *context, const struct gsi_index *index)
{
    const struct gsi_request *request = context->request;
    const struct gsi_plan *plan = context->plan;
    bool idle_worker = request->share.count && plan->strategy == GSI_STRATEGY_NONE;
    if (gsi_plan_rebuilds(context) || idle_worker || request->verify == GSI_VERIFY_NONE || index->local ||
        !gsi_index_find(&request->wanted.indexes, index->name))
        return false;
    if (ends_with_drop(context))
        return true;
    if (request->no_wait && plan->additions.count)
        return false;
    return gsi_index_find(&plan->additions, index->name) || gsi_request_get(request, "verify") ||
           (!request->no_wait && json_object_get(plan->uncounted, index->name));
}

bool gsi_plan_counts(const struct gsi_plan_context *context)
{
    const struct gsi_index_list *indexes = &context->plan->result->indexes;
    for (size_t i = 0; i < indexes->count; i++)
        if (gsi_plan_counts_index(context, &indexes->at[i]))
            return true;
    return false;
}

#define add_step(steps, action, ...) \
    json_array_append_new(           \
        steps, json_pack("{s:s, s:o}", "action", action, "description", gsi_json_format(__VA_ARGS__)))

static void add_capacity(struct gsi_buf *out, const struct gsi_throughput *throughput)
{
    if (throughput->provisioned.write)
        gsi_buf_printf(out, ", with %lld read and %lld write units", (long long)throughput->provisioned.read,
                       (long long)throughput->provisioned.write);
    if (throughput->cap.read)
        gsi_buf_printf(out, ", reads capped at %lld", (long long)throughput->cap.read);
    if (throughput->cap.write)
        gsi_buf_printf(out, ", writes capped at %lld", (long long)throughput->cap.write);
}

static void add_preparations(const struct gsi_plan_context *context, json_t *steps)
{
    if (context->checks == GSI_CHECK_ALL)
        add_step(steps, "check_items", "Check every item of %s%s", context->source->label,
                 context->plan->new_key ? ", and that each has a new key of its own" : "");
    const char *state_table = gsi_store_needs(context->state).table;
    if (state_table && (gsi_plan_rebuilds(context) || context->plan->derivation ||
                        (context->plan->additions.count && context->request->verify != GSI_VERIFY_NONE)))
        add_step(steps, "keep_state",
                 "Keep progress in the table %s, a small on-demand one that is made on first use",
                 state_table);
}

static void add_derivation(const struct gsi_plan_context *context, json_t *steps)
{
    if (!context->plan->derivation)
        return;
    struct gsi_buf rules = {0};
    gsi_derivation_describe(context->plan->derivation, &rules);
    add_step(steps, "derive", "Derive %s, %s%s", gsi_buf_text(&rules),
             gsi_plan_rebuilds(context) ? "in the copies only"
                                        : "by conditional updates, then check every item",
             context->request->overwrite ? "; replace or remove values that differ" : "");
    gsi_buf_free(&rules);
}

/* With `replaced`, the drops that make way for an index of the same name; without, the others. */
static void add_drops(const struct gsi_plan *plan, json_t *steps, bool replaced)
{
    const char *format = "Drop the index %s from %s";
    if (plan->strategy == GSI_STRATEGY_REBUILD)
        format = "Leave the index %s out of %s";
    else if (replaced)
        format = "Drop the index %s from %s: queries on it fail until it is built again";
    else if (plan->additions.count)
        format = "Drop the index %s from %s: last, unless a new index needs its place";
    for (size_t i = 0; i < json_array_size(plan->drops); i++) {
        const char *name = json_string_value(json_array_get(plan->drops, i));
        if ((gsi_index_find(&plan->additions, name) != NULL) == replaced)
            add_step(steps, "drop_index", format, name, plan->result->label);
    }
}

static void add_additions(const struct gsi_plan *plan, json_t *steps)
{
    add_drops(plan, steps, true);
    for (size_t i = 0; i < plan->additions.count; i++) {
        const struct gsi_index *index = &plan->additions.at[i];
        bool attaches = *index->status && plan->strategy != GSI_STRATEGY_REBUILD;
        struct gsi_buf text = {0};
        gsi_index_text(index, &text);
        add_capacity(&text, &index->throughput);
        add_step(steps, attaches ? "await_index" : "add_index",
                 attaches ? "Wait for the index %s, which %s is building (%s)"
                          : "Add the index %s to %s (%s)",
                 index->name, plan->result->label, gsi_buf_text(&text));
        gsi_buf_free(&text);
    }
}

static void add_count(const struct gsi_plan_context *context, json_t *steps)
{
    const struct gsi_index_list *indexes = &context->plan->result->indexes;
    struct gsi_buf names = {0};
    for (size_t i = 0; i < indexes->count; i++)
        if (gsi_plan_counts_index(context, &indexes->at[i]))
            gsi_buf_printf(&names, "%s%s", names.size ? ", " : "", indexes->at[i].name);
    if (names.size)
        add_step(steps, "count", "Count the items of %s, once ACTIVE, against those of %s",
                 gsi_buf_text(&names), context->source->label);
    gsi_buf_free(&names);
}

static void add_in_place(const struct gsi_plan_context *context, json_t *steps)
{
    add_derivation(context, steps);
    add_additions(context->plan, steps);
    add_count(context, steps);
    add_drops(context->plan, steps, false);
}

static void add_stream(const struct gsi_plan_context *context, json_t *steps)
{
    const char *source = context->source->label;
    if (context->owners_stream)
        add_step(steps, "use_stream", "Read the stream that %s has on", source);
    else
        add_step(steps, "enable_stream", "%s a stream on %s, until cutover or abort",
                 gsi_table_stream_arn(context->source) ? "Keep" : "Turn on", source);
}

static const struct gsi_load_route *load_of(const struct gsi_plan_context *context)
{
    return &context->request->wanted.load;
}

static void add_export(const struct gsi_plan_context *context, json_t *steps)
{
    char *place = gsi_load_route_spelling(load_of(context));
    add_step(steps, "export", "Have DynamoDB export %s to %s. The export stays there until you delete it",
             context->source->label, place);
    free(place);
}

static void add_target(const struct gsi_plan_context *context, json_t *steps)
{
    const struct gsi_table *result = context->plan->result;
    if (context->adopted) {
        add_step(steps, "adopt_table",
                 "Use the empty table %s, which has the wanted schema; its settings stay as they are",
                 result->label);
        return;
    }
    struct gsi_buf text = {0};
    gsi_key_schema_text(&result->key, &text);
    gsi_buf_add_text(&text, result->on_demand ? ", on demand" : "");
    add_capacity(&text, &result->throughput);
    if (load_of(context)->kind == GSI_LOAD_S3)
        add_step(steps, "import", "Import that as the table %s (key %s)", result->label, gsi_buf_text(&text));
    else
        add_step(steps, "create_table", "%s the table %s (key %s)%s",
                 context->resuming ? "Go on with" : "Create", result->label, gsi_buf_text(&text),
                 load_of(context)->defers_indexes ? ", without its GSIs for now" : "");
    gsi_buf_free(&text);
    add_additions(context->plan, steps);
    add_drops(context->plan, steps, false);
}

/* A new string for the end of a step that changes a policy and then depends on it. */
static char *wait_for_lead(const struct gsi_plan_context *context)
{
    double lead_s = gsi_plan_lead_s(context);
    return lead_s > 0 ? gsi_format(", and wait %s for that to be enforced", gsi_duration_text(lead_s).text)
                      : gsi_strdup("");
}

static void add_target_fence(const struct gsi_plan_context *context, json_t *steps)
{
    char *wait = wait_for_lead(context);
    add_step(steps, "fence_target", "Fence %s, so that only add-gsi can write to it until the cutover%s",
             context->plan->result->label,
             context->adopted || load_of(context)->kind == GSI_LOAD_S3 ? wait : "");
    free(wait);
}

static void add_source_fence(const struct gsi_plan_context *context, json_t *steps)
{
    char *wait = wait_for_lead(context);
    add_step(steps, "fence_source", "Close %s to writes with a fence%s", context->source->label, wait);
    free(wait);
}

static void add_cutover(const struct gsi_plan_context *context, json_t *steps)
{
    const char *source = context->source->label;
    const char *target = context->plan->result->label;
    if (context->plan->offline)
        add_step(steps, "cutover", "Hand over to %s, with the remaining settings. %s %s never deleted",
                 target, source, context->fences.fenced ? "stays closed, and is" : "is");
    else if (context->fences.fenced)
        add_step(
            steps, "cutover",
            "Later, by the cutover command: close %s to writes with a fence, prove that %s has them all, "
            "and open it, with the remaining settings. With --switch or --at, the application runs until "
            "the fence falls. %s is never deleted, and revert goes back to it",
            source, target, source);
    else
        add_step(steps, "cutover",
                 "Later, by the cutover command once writers have stopped: hand over to %s, with the "
                 "remaining settings. %s is never deleted",
                 target, source);
}

static void add_copy(const struct gsi_plan_context *context, json_t *steps)
{
    const struct gsi_table *result = context->plan->result;
    const struct gsi_load_route *load = load_of(context);
    long long units = context->request->load_wcu;
    bool provisions = load->kind == GSI_LOAD_PROVISIONED;
    if (provisions)
        add_step(steps, "raise_capacity",
                 "Provision %s with %s%lld write units during the copy, which are billed by the hour",
                 result->label, units ? "" : "up to ",
                 (long long)gsi_load_write_units(context->request, context->plan, context->source,
                                                 load->defers_indexes ? 0 : gsi_count_gsis(&result->indexes),
                                                 GSI_ACCOUNT_QUOTA));
    else if (units)
        add_step(steps, "raise_capacity", "Prepare %s for %lld write units a second during the copy",
                 result->label, units);
    add_step(steps, "copy", "Copy every item from %s to %s", context->source->label, result->label);
    add_derivation(context, steps);
    if (provisions)
        add_step(steps, "restore_capacity", "Give %s the %s of %s, and read that back", result->label,
                 result->on_demand ? "billing mode" : "capacity", context->source->label);
}

static void add_rebuild(const struct gsi_plan_context *context, json_t *steps)
{
    const struct gsi_request *request = context->request;
    const char *source = context->source->label;
    const char *target = context->plan->result->label;
    bool live = !context->plan->offline;
    if (live)
        add_stream(context, steps);
    if (load_of(context)->kind == GSI_LOAD_S3)
        add_export(context, steps);
    add_target(context, steps);
    if (context->fences.fenced)
        add_target_fence(context, steps);
    if (load_of(context)->kind != GSI_LOAD_S3)
        add_copy(context, steps);
    if (live && !context->fences.fenced)
        add_step(steps, "watch_target", "Watch the stream of %s for other writers, until the cutover",
                 target);
    if (live)
        add_step(steps, "catch_up", "Apply the writes that %s took meanwhile", source);
    if (load_of(context)->kind == GSI_LOAD_S3)
        add_step(steps, "repair", "Compare the tables, and copy any item that the import lost");
    if (load_of(context)->defers_indexes)
        add_step(steps, "build_indexes", "Build the GSIs of %s, one at a time, and count their items",
                 target);
    if (!live && context->fences.fenced)
        add_source_fence(context, steps);
    if (request->verify != GSI_VERIFY_NONE && !(live && load_of(context)->kind == GSI_LOAD_S3))
        add_step(steps, "verify", "Read both tables in full, and compare their %s",
                 request->verify == GSI_VERIFY_COUNT ? "counts" : "counts and content");
    add_cutover(context, steps);
}

json_t *gsi_plan_steps(const struct gsi_plan_context *context)
{
    json_t *steps = json_array();
    add_preparations(context, steps);
    if (gsi_plan_rebuilds(context))
        add_rebuild(context, steps);
    else
        add_in_place(context, steps);
    return steps;
}
