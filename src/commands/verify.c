/* verify: compares two tables, and with --repair makes the target match. Saved state says whether they are
 * the two tables of a rebuild: then its derivation applies, and a repair must respect what the application
 * wrote. */
#include "commands/machines.h"
#include "commands/pair.h"
#include "engine/item_report.h"
#include "engine/report.h"
#include "engine/tables.h"
#include "rebuild/lookup.h"
#include "rebuild/machines.h"
#include "replicate/replication.h"
#include "schema/rules.h"

struct verify {
    struct gsi_rebuild_lookup source_lookup;
    struct gsi_rebuild_lookup target_lookup;
    bool described;
    const struct gsi_rebuild_state *rebuild; /* of the source as the target, or NULL */
    const char *protection;                  /* why the target is repaired only with --overwrite, or NULL */
    struct gsi_replication *repair;
    struct gsi_verifier *comparison;
    json_t *saved_comparison;
};

static struct verify *verify_of(const struct gsi_run *run)
{
    return run->data;
}

static bool inspect(struct gsi_run *run)
{
    struct verify *verify = verify_of(run);
    verify->described = verify->described || gsi_pair_describe(run);
    bool target_read =
        !run->request->repair || gsi_rebuild_lookup_step(&verify->target_lookup, run, &run->target,
                                                         gsi_bare_table_name(run->request->target));
    if (!gsi_rebuild_look_up(&verify->source_lookup, run) || !target_read || !verify->described)
        return false;
    const struct gsi_rebuild_state *state = verify->source_lookup.as_source;
    if (state && gsi_table_is_tied(&state->source, run->source.table) &&
        gsi_table_is_tied(&state->target, run->target.table))
        verify->rebuild = state;
    return verify->rebuild || gsi_pair_require_same_key(run);
}

static bool asks_repair(const struct gsi_run *run)
{
    return run->request->repair;
}

static bool admit_repair(struct gsi_run *run)
{
    struct verify *verify = verify_of(run);
    const char *target = run->target.table->name;
    const struct gsi_rebuild_state *as_source = verify->target_lookup.as_source;
    const struct gsi_rebuild_state *as_target = verify->rebuild ? NULL : verify->target_lookup.as_target;
    if (as_source && !gsi_table_is_tied(&as_source->source, run->target.table))
        as_source = NULL;
    if (as_target || (as_source && !gsi_rebuild_is_cut_over(as_source)))
        return gsi_fail(
            &run->task.error, GSI_E_REFUSED,
            "%s is part of the open rebuild of %s, so this may not write to it. Finish or abort that first",
            target, (as_target ? as_target : as_source)->source.name);
    if (!gsi_run_consent(run, "Put and delete items of %s until it matches %s?", target,
                         run->source.table->name))
        return false;
    if (verify->rebuild && !gsi_rebuild_is_cut_over(verify->rebuild))
        return gsi_run_switch(run, &gsi_sync_machine);
    if (run->request->overwrite)
        return true;
    if (verify->rebuild)
        verify->protection = "has been cut over to, so the differences may be the application's writes";
    else if (as_source)
        verify->protection = "is the retired source of a rebuild";
    else if (verify->source_lookup.denied || verify->target_lookup.denied)
        verify->protection = "may be part of a rebuild: dynamodb:GetItem on the state table is denied";
    return true;
}

static bool route(struct gsi_run *run)
{
    const struct gsi_rebuild_state *rebuild = verify_of(run)->rebuild;
    gsi_tables_route(run, gsi_rebuild_target_role(rebuild));
    return !rebuild || gsi_rebuild_state_route(rebuild, &run->route, &run->task.error);
}

/* Reading needs no lease, so progress is saved only where a stop is expected. */
static bool saves_progress(const struct gsi_run *run)
{
    return run->request->time_limit_ms != 0;
}

static bool repairs(const struct gsi_run *run)
{
    return asks_repair(run) && !verify_of(run)->protection;
}

static bool compare(struct gsi_run *run)
{
    struct verify *verify = verify_of(run);
    if (!verify->comparison) {
        struct gsi_verifier_spec spec = {.route = &run->route,
                                         .mode = gsi_requested_mode(run, !asks_repair(run)),
                                         .saved = saves_progress(run) ? &verify->saved_comparison : NULL};
        verify->saved_comparison = json_incref(json_object_get(gsi_run_document(run), "compare"));
        if (repairs(run))
            verify->repair = gsi_replication_new(&(struct gsi_reconciler_spec){
                .route = &run->route, .mode = GSI_REPLICATE_ALL, .unwritten = &run->unwritten});
        verify->comparison =
            verify->repair ? gsi_replication_repair(verify->repair, spec) : gsi_verifier_new(&spec);
    }
    gsi_replication_tend(verify->repair);
    if (!gsi_verifier_step(verify->comparison) || (verify->repair && !gsi_replication_drain(verify->repair)))
        return false;
    gsi_json_replace(&verify->saved_comparison, NULL);
    gsi_report_verification(run, gsi_verifier_result(verify->comparison), repairs(run));
    return true;
}

static bool judge(struct gsi_run *run)
{
    const struct verify *verify = verify_of(run);
    const struct gsi_verification *found = gsi_verifier_result(verify->comparison);
    if (repairs(run))
        return gsi_require_all_written(run);
    if (!verify->protection)
        return gsi_require_equal(run, found, true, "To make the target match, add --repair");
    if (!gsi_verification_differences(found))
        return true;
    gsi_report_differences(run, found, true);
    return gsi_fail(&run->task.error, GSI_E_REFUSED,
                    "%s %s. To make it match %s all the same, add --overwrite", run->target.table->name,
                    verify->protection, run->source.table->name);
}

static bool finish(struct gsi_run *run)
{
    const char *source = run->source.table->name;
    const char *target = run->target.table->name;
    if (!judge(run)) {
        gsi_report_state(run, "different", "%s does not match %s.", target, source);
        return false;
    }
    bool by_content = gsi_verifier_result(verify_of(run)->comparison)->mode == GSI_COMPARE_CONTENT;
    gsi_report_state(run, "verified", "%s %s %s.", target, by_content ? "matches" : "has as many items as",
                     source);
    return true;
}

static void progress(struct gsi_run *run, struct gsi_progress *progress)
{
    gsi_verifier_progress(verify_of(run)->comparison, progress);
}

/* Only a whole comparison finds again the items that a repair has skipped. */
static void checkpoint(struct gsi_run *run)
{
    struct verify *verify = verify_of(run);
    if (!run->record || !verify->comparison)
        return;
    gsi_checkpoint_comparison(run, verify->comparison);
    json_object_clear(gsi_run_document(run));
    if (!gsi_unwritten_count(&run->unwritten))
        json_object_set(gsi_run_document(run), "compare", verify->saved_comparison);
}

static void release(struct gsi_run *run)
{
    struct verify *verify = verify_of(run);
    gsi_verifier_free(verify->comparison);
    gsi_replication_free(verify->repair);
    json_decref(verify->saved_comparison);
    gsi_rebuild_lookup_free(&verify->source_lookup);
    gsi_rebuild_lookup_free(&verify->target_lookup);
}

static const struct gsi_phase flow[] = {
    {"inspect", inspect},
    {"inspect", admit_repair, asks_repair},
    {"inspect", route},
    {"inspect", gsi_tables_read_ttl},
    {"inspect", gsi_pair_open_record, saves_progress},
    {"verify", compare},
    {"verify", gsi_tables_confirm},
    {"verify", finish},
    {0},
};

const struct gsi_machine gsi_verify_machine = {
    .flow = flow,
    .data_size = sizeof(struct verify),
    .progress = progress,
    .checkpoint = checkpoint,
    .conclude = gsi_report_unwritten,
    .release = release,
};
