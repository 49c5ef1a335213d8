/* The in-place route: derive, add each GSI and wait for it, count, and only then drop the old ones.
 *
 * The live table is the only state, but for the progress of a derive and the counts that are still to be
 * made. A later run plans again, and finds any running build. */
#include "commands/in_place.h"

#include "commands/machines.h"
#include "commands/owed_counts.h"
#include "engine/hook.h"
#include "engine/report.h"
#include "engine/saved_progress.h"
#include "engine/steering.h"
#include "engine/tables.h"
#include "engine/turn.h"
#include "plan/context.h"

static const struct gsi_index *addition(const struct gsi_run *run)
{
    const struct gsi_in_place *data = run->data;
    return data->added < data->indexes.count ? &data->indexes.at[data->added] : NULL;
}

/* The first drop that is still to be made and does not make way for an index of its name, or NULL. */
static const char *next_plain_drop(const struct gsi_run *run)
{
    const struct gsi_in_place *data = run->data;
    for (size_t i = 0; i < json_array_size(run->plan->drops); i++) {
        const char *name = json_string_value(json_array_get(run->plan->drops, i));
        if (!gsi_names_have(data->dropped, name) && !gsi_index_find(&run->plan->additions, name))
            return name;
    }
    return NULL;
}

/* An index that must go before the next one can be added, or NULL. */
static const char *drop_for_room(const struct gsi_run *run)
{
    const struct gsi_in_place *data = run->data;
    const struct gsi_index *index = addition(run);
    const struct gsi_index_list *live = &run->source.table->indexes;
    if (!index)
        return NULL;
    for (size_t i = 0; i < json_array_size(run->plan->drops); i++) {
        const char *name = json_string_value(json_array_get(run->plan->drops, i));
        const struct gsi_index *old = gsi_index_find(live, name);
        if (!gsi_names_have(data->dropped, name) &&
            (strcmp(name, index->name) == 0 || (old && gsi_index_displaces(index, old))))
            return name;
    }
    return data->table_full ? next_plain_drop(run) : NULL;
}

static bool derives(const struct gsi_run *run)
{
    return ((const struct gsi_in_place *)run->data)->derive != NULL;
}

static bool needs_room(const struct gsi_run *run)
{
    return drop_for_room(run) != NULL;
}

static bool adds(const struct gsi_run *run)
{
    return addition(run) != NULL;
}

static bool scales(const struct gsi_run *run)
{
    return adds(run) && !run->source.table->on_demand;
}

/* A table takes one index change at a time, so --no-wait skips only the wait for the last one, and only if
 * no drop follows. */
static bool waits(const struct gsi_run *run)
{
    const struct gsi_in_place *data = run->data;
    bool last = data->added + 1 == data->indexes.count && !next_plain_drop(run);
    return adds(run) && !(run->request->no_wait && last);
}

static bool scales_again(const struct gsi_run *run)
{
    return waits(run) && ((const struct gsi_in_place *)run->data)->scaling_refused;
}

/* With --no-wait, it is left to a later run. */
static bool wants_count(const struct gsi_run *run)
{
    return ((const struct gsi_in_place *)run->data)->indexes.count && run->request->verify != GSI_VERIFY_NONE;
}

static bool counts(const struct gsi_run *run)
{
    return ((const struct gsi_in_place *)run->data)->counts && !adds(run);
}

static bool drops(const struct gsi_run *run)
{
    return next_plain_drop(run) != NULL;
}

/* Indexes that are only counted come first, then a running build, since that holds up the others. */
static void list_indexes(struct gsi_run *run, const struct gsi_plan_context *context)
{
    struct gsi_in_place *data = run->data;
    const struct gsi_index_list *additions = &run->plan->additions;
    const struct gsi_index_list *result = &run->plan->result->indexes;
    for (size_t i = 0; i < result->count; i++)
        if (!gsi_index_find(additions, result->at[i].name) && gsi_plan_counts_index(context, &result->at[i]))
            gsi_index_add(&data->indexes, &result->at[i]);
    data->added = data->indexes.count;
    for (size_t i = 0; i < additions->count; i++) {
        const struct gsi_index *live = gsi_index_find(&run->source.table->indexes, additions->at[i].name);
        if (live && gsi_index_is_building(live))
            gsi_index_add(&data->indexes, &additions->at[i]);
    }
    for (size_t i = 0; i < additions->count; i++)
        if (!gsi_index_find(&data->indexes, additions->at[i].name))
            gsi_index_add(&data->indexes, &additions->at[i]);
}

static bool prepare(struct gsi_run *run)
{
    struct gsi_in_place *data = run->data;
    const struct gsi_plan_context context = {
        .request = run->request, .plan = run->plan, .source = run->source.table};
    data->dropped = json_array();
    data->derive = gsi_derive_new(run);
    data->derive_reports = data->derive != NULL;
    data->counts = gsi_plan_counts(&context);
    list_indexes(run, &context);
    gsi_steering_join(run, "apply");

    /* A run on another machine may find the indexes ACTIVE, and then counts them only if told to. */
    if (data->indexes.count && !gsi_request_get(run->request, "verify") && !run->request->share.count)
        run->resume_options = "--verify content";
    return true;
}

static bool fill_derived(struct gsi_run *run)
{
    gsi_run_enter_state(run, "copying");
    return gsi_derive_fill(((struct gsi_in_place *)run->data)->derive);
}

static bool check_derived(struct gsi_run *run)
{
    struct gsi_in_place *data = run->data;
    data->derive_reports = !gsi_derive_check(data->derive);
    return !data->derive_reports;
}

/* No index is dropped while derived values are missing: the new indexes would lack items of the old ones. */
static bool judge_derived(struct gsi_run *run)
{
    struct gsi_in_place *data = run->data;
    data->derive_reports = !gsi_derive_verdict(data->derive);
    if (data->derive_reports && json_array_size(run->plan->drops))
        gsi_report_finding(run, "note", "drop_withheld", NULL,
                           "No index is dropped until every item has its derived values.");
    return !data->derive_reports;
}

/* The service cannot make the change in place. */
static bool fall_back(struct gsi_run *run, const char *reason)
{
    run->resume_options = NULL;
    run->fallback = reason;
    return gsi_run_switch(run, &gsi_inspect_machine);
}

static bool drop(struct gsi_run *run, const char *name, unsigned flags, const char **unsupported)
{
    struct gsi_in_place *data = run->data;
    if (!gsi_index_drop_step(&data->drop, run, name, flags, unsupported))
        return false;
    if (!*unsupported)
        json_array_append_new(data->dropped, json_string(name));
    return true;
}

static bool make_room(struct gsi_run *run)
{
    struct gsi_in_place *data = run->data;
    const char *unsupported = NULL;
    if (!data->making_room)
        data->making_room = drop_for_room(run);
    if (!judge_derived(run) || !drop(run, data->making_room, 0, &unsupported))
        return false;
    data->making_room = NULL;
    data->table_full = false;
    return unsupported ? fall_back(run, unsupported) : gsi_run_repeat_flow(run);
}

/* Only DynamoDB knows the account's quota of GSIs, so no index is dropped for room until it says so. */
static bool request_index(struct gsi_run *run)
{
    struct gsi_in_place *data = run->data;
    const char *unsupported = NULL;
    gsi_run_enter_state(run, "building");
    if (!gsi_control_add_index(run->source.control, addition(run), &run->source.table, &unsupported,
                               next_plain_drop(run) ? &data->table_full : NULL))
        return false;
    if (unsupported)
        return fall_back(run, unsupported);
    return !data->table_full || gsi_run_repeat_flow(run);
}

/* A step. A refusal is reported only if this is the `final` attempt. */
static bool copy_scaling(struct gsi_run *run, struct gsi_client *client, const struct gsi_table *table,
                         bool final)
{
    struct gsi_in_place *data = run->data;
    const char *name = addition(run)->name;
    if (!data->scaling)
        data->scaling = gsi_scaling_new(client, table, name, GSI_SCALING_GIVE);
    if (!gsi_scaling_step(data->scaling))
        return false;

    const char *problem = NULL;
    enum gsi_scaling_outcome outcome = gsi_scaling_outcome(data->scaling, &problem);
    data->scaling_refused = outcome == GSI_SCALING_REFUSED;
    if (outcome == GSI_SCALING_DONE)
        gsi_report_finding(run, "note", "auto_scaling", NULL,
                           "Index %s has auto scaling in %s, like the table.", name,
                           gsi_client_region(client));
    else if (outcome == GSI_SCALING_UNREADABLE || (data->scaling_refused && final))
        gsi_report_finding(
            run, "warning", "auto_scaling", NULL,
            "Index %s has fixed capacity in %s (%s). If the table scales, give the index auto scaling "
            "too, or it will throttle the table's writes.",
            name, gsi_client_region(client), problem);
    gsi_scaling_free(data->scaling);
    data->scaling = NULL;
    return true;
}

/* Scaling is given before the build ends, since the run may be stopped, or may not wait for it. */
static bool give_scaling(struct gsi_run *run)
{
    return copy_scaling(run, run->source.client, run->source.table, !waits(run));
}

static bool give_scaling_again(struct gsi_run *run)
{
    return copy_scaling(run, run->source.client, run->source.table, true);
}

static bool await_index(struct gsi_run *run)
{
    struct gsi_in_place *data = run->data;
    return gsi_index_build_await(run, &run->source, addition(run)->name, &data->metrics);
}

static bool await_replica(struct gsi_run *run, struct gsi_replica *replica)
{
    struct gsi_in_place *data = run->data;
    if (!data->replica_built)
        data->replica_built = gsi_control_await_index(replica->control, addition(run)->name, &replica->table);
    if (gsi_task_failed(&run->task))
        return gsi_error_wrap(&run->task.error, "the replica in %s", gsi_client_region(replica->client));
    if (!data->replica_built || (scales(run) && !copy_scaling(run, replica->client, replica->table, true)))
        return false;
    data->replica_built = false;
    return true;
}

static bool await_replicas(struct gsi_run *run)
{
    struct gsi_in_place *data = run->data;
    struct gsi_replicas *replicas = &data->replicas;
    const char *name = data->indexes.at[data->added].name;
    gsi_replicas_list(replicas, run->source.client, run->source.table);
    for (size_t i = 0; gsi_run_phase_begins(run) && i < replicas->count; i++)
        gsi_task_note(&run->task, GSI_INFO, "waiting for index %s in %s", name,
                      gsi_client_region(replicas->at[i].client));
    for (; data->replicas_done < replicas->count; data->replicas_done++)
        if (!await_replica(run, &replicas->at[data->replicas_done]))
            return false;
    gsi_replicas_free(replicas);
    data->replicas_done = 0;
    gsi_task_note(&run->task, GSI_INFO, "index %s is ACTIVE", name);
    data->added++;
    return gsi_run_repeat_flow(run);
}

static bool shares_count(const struct gsi_run *run)
{
    return run->request->turn && counts(run);
}

static bool take_turn(struct gsi_run *run)
{
    return gsi_turn_take(run->request->turn, &run->task, GSI_TURN_WHOLE);
}

/* DynamoDB does the work that follows, so other tables may be read meanwhile. */
static bool end_turn(struct gsi_run *run)
{
    gsi_turn_end(run->request->turn);
    return true;
}

static bool owe_counts(struct gsi_run *run)
{
    return gsi_owed_counts_set(run, &((struct gsi_in_place *)run->data)->indexes, true);
}

static bool settle_counts(struct gsi_run *run)
{
    return gsi_owed_counts_set(run, &((struct gsi_in_place *)run->data)->indexes, false);
}

static bool open_count(struct gsi_run *run)
{
    gsi_run_enter_state(run, "verifying");
    return gsi_saved_progress_open(run, NULL, "count");
}

static bool count_items(struct gsi_run *run)
{
    struct gsi_in_place *data = run->data;
    if (!data->count) {
        struct gsi_paced_table *paced = gsi_tables_pace(run, &run->source, GSI_ROLE_SOURCE);
        if (!gsi_paced_table_refresh(paced, run->source.table))
            return false;
        /* An index that has just been built is not the one that an earlier run counted. */
        const json_t *saved =
            run->plan->additions.count ? NULL : json_object_get(gsi_run_document(run), "count");
        data->count = gsi_index_count_new(paced, &data->indexes, saved, run->request->time_limit_ms);
    }
    data->counted = data->counted || gsi_index_count_step(data->count);
    if (!data->counted || !gsi_saved_progress_close(run) ||
        !gsi_index_build_judge(run, &data->indexes, data->count))
        return false;
    run->resume_options = NULL;
    return true;
}

static bool drop_the_rest(struct gsi_run *run)
{
    const struct gsi_in_place *data = run->data;
    for (const char *name = NULL; (name = next_plain_drop(run));) {
        const char *unsupported = NULL;
        bool last = json_array_size(data->dropped) + 1 == json_array_size(run->plan->drops);
        if (!drop(run, name, last && run->request->no_wait ? GSI_DROP_NO_WAIT : 0, &unsupported))
            return false;
        /* Nobody expects a mere drop to fall back to a new table. */
        if (unsupported)
            return gsi_fail(
                &run->task.error, GSI_E_SERVICE,
                "cannot drop index %s at %s: %s. Add --strategy rebuild to make a table without it", name,
                gsi_client_endpoint(run->source.client), unsupported);
    }
    return true;
}

static bool finish(struct gsi_run *run)
{
    ((struct gsi_in_place *)run->data)->finished = true;
    return true;
}

static void progress(struct gsi_run *run, struct gsi_progress *progress)
{
    const struct gsi_in_place *data = run->data;
    gsi_derive_progress(data->derive, progress);
    if (data->metrics)
        progress->percent = gsi_metrics_usage(data->metrics).backfill_percent;
    if (data->count && !data->counted)
        gsi_index_count_progress(data->count, progress);
}

static void checkpoint(struct gsi_run *run)
{
    struct gsi_in_place *data = run->data;
    if (!data->count)
        gsi_derive_checkpoint(data->derive);
    else if (!data->counted && gsi_saved_progress_is_due(run, &data->count_due_ms))
        json_object_set_new(gsi_run_document(run), "count", gsi_index_count_checkpoint(data->count));
}

static void release(struct gsi_run *run)
{
    struct gsi_in_place *data = run->data;
    gsi_index_count_free(data->count);
    gsi_index_list_free(&data->indexes);
    gsi_scaling_free(data->scaling);
    gsi_metrics_free(data->metrics);
    gsi_replicas_free(&data->replicas);
    gsi_index_drop_free(&data->drop);
    gsi_derive_free(data->derive);
    json_decref(data->dropped);
}

/* Repeated for each addition. */
static const struct gsi_phase addition_flow[] = {
    {NULL, gsi_steering_await_go, adds},    {"drop index", make_room, needs_room},
    {"add index", request_index, adds},     {"add index", give_scaling, scales},
    {"build index", await_index, waits},    {"build index", give_scaling_again, scales_again},
    {"build index", await_replicas, waits}, {0},
};

static const struct gsi_phase flow[] = {
    {"plan", prepare},
    {"derive", fill_derived, derives},
    {"check derived values", check_derived, derives},
    {NULL, end_turn},
    {NULL, owe_counts, wants_count},
    {.flow = addition_flow},
    {GSI_TURN_PHASE, take_turn, shares_count},
    {"count index items", open_count, counts},
    {"count index items", count_items, counts},
    {NULL, settle_counts, counts},
    {NULL, end_turn},
    {NULL, judge_derived, derives},
    {NULL, gsi_steering_await_go, drops},
    {"drop index", drop_the_rest, drops},
    {"finish", finish},
    {0},
};

const struct gsi_machine gsi_in_place_machine = {
    .flow = flow,
    .data_size = sizeof(struct gsi_in_place),
    .progress = progress,
    .checkpoint = checkpoint,
    .conclude = gsi_in_place_report,
    .release = release,
};
