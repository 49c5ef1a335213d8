/* verify: compares two tables, and with --repair makes the target match. Saved state says whether they are
 * the two tables of a rebuild: then its derivation applies, and a repair must respect what the application
 * wrote. */
#include "commands/pair.h"
#include "engine/report.h"
#include "rebuild/checking.h"
#include "rebuild/copying.h"
#include "rebuild/live.h"
#include "rebuild/lookup.h"
#include "schema/rules.h"

struct verify {
    struct gsi_work work;
    struct gsi_ledger *target_ledger;
    bool described;
    const json_t *rebuild;  /* of the source as the target, or NULL */
    const char *protection; /* why the target is repaired only with --overwrite, or NULL */
};

static struct verify *verify_of(const struct gsi_run *run)
{
    return run->data;
}

static bool inspect(struct gsi_run *run)
{
    struct verify *verify = verify_of(run);
    if (run->request->repair && !verify->target_ledger)
        verify->target_ledger =
            gsi_ledger_new(run, run->target.client, gsi_bare_table_name(run->request->target));
    verify->described = verify->described || gsi_pair_describe(run);
    bool target_read = !verify->target_ledger || gsi_ledger_step(verify->target_ledger);
    if (!gsi_ledger_read(run) || !target_read || !verify->described)
        return false;
    const json_t *state = gsi_ledger_as_source(run->ledger);
    if (gsi_state_is_tied(state, "source", run->source.table) &&
        gsi_state_is_tied(state, "target", run->target.table))
        verify->rebuild = state;
    return verify->rebuild || gsi_pair_require_same_key(run);
}

static bool asks_repair(const struct gsi_run *run)
{
    return run->request->repair;
}

static bool is_cut_over(const json_t *state)
{
    return gsi_stage_of(state) == GSI_STAGE_CUTTING_OVER || gsi_stage_of(state) == GSI_STAGE_DONE;
}

static bool admit_repair(struct gsi_run *run)
{
    struct verify *verify = verify_of(run);
    const char *target = run->target.table->name;
    const json_t *as_source = gsi_ledger_as_source(verify->target_ledger);
    const json_t *as_target = verify->rebuild ? NULL : gsi_ledger_as_target(verify->target_ledger);
    if (!gsi_state_is_tied(as_source, "source", run->target.table))
        as_source = NULL;
    if (as_target || (as_source && !is_cut_over(as_source)))
        return gsi_fail(
            &run->task.error, GSI_E_REFUSED,
            "%s is part of the open rebuild of %s, so this may not write to it. Finish or abort that first",
            target, gsi_json_text(as_target ? as_target : as_source, "source.name"));
    if (!gsi_run_consent(run, "Put and delete items of %s until it matches %s?", target,
                         run->source.table->name))
        return false;
    if (verify->rebuild && !is_cut_over(verify->rebuild))
        return gsi_run_switch(run, &gsi_sync_machine);
    if (run->request->overwrite)
        return true;
    if (verify->rebuild)
        verify->protection = "has been cut over to, so the differences may be the application's writes";
    else if (as_source)
        verify->protection = "is the retired source of a rebuild";
    else if (gsi_ledger_denied(run->ledger) || gsi_ledger_denied(verify->target_ledger))
        verify->protection = "may be part of a rebuild: dynamodb:GetItem on the state table is denied";
    return true;
}

static bool route(struct gsi_run *run)
{
    return gsi_work_route(run, verify_of(run)->rebuild);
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
    if (repairs(run) && !gsi_work_of(run)->catchup)
        gsi_live_start(run, false);
    return gsi_checking_compare(run, (struct gsi_check){.mode = gsi_checking_mode(run, !asks_repair(run)),
                                                        .resumable = saves_progress(run),
                                                        .repair = repairs(run)});
}

static bool judge(struct gsi_run *run)
{
    const struct verify *verify = verify_of(run);
    if (repairs(run))
        return gsi_copying_verdict(run);
    if (!verify->protection)
        return gsi_checking_verdict(run, true, "To make the target match, add --repair");
    if (!gsi_verification_differences(&verify->work.verification))
        return true;
    gsi_checking_name_keys(run, true);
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
    bool by_content = gsi_work_of(run)->verification.mode == GSI_COMPARE_CONTENT;
    gsi_report_state(run, "verified", "%s %s %s.", target, by_content ? "matches" : "has as many items as",
                     source);
    return true;
}

static void release(struct gsi_run *run)
{
    gsi_ledger_free(verify_of(run)->target_ledger);
    gsi_work_release(run);
}

static const struct gsi_phase phases[] = {
    {"inspect", inspect},
    {"inspect", admit_repair, asks_repair},
    {"inspect", route},
    {"inspect", gsi_work_read_ttl},
    {"inspect", gsi_pair_open_record, saves_progress},
    {"verify", compare},
    {"verify", gsi_work_confirm_tables},
    {"verify", finish},
};

const struct gsi_machine gsi_verify_machine = {
    .phases = phases,
    .phase_count = GSI_COUNT(phases),
    .data_size = sizeof(struct verify),
    .tend = gsi_live_tend,
    .progress = gsi_work_progress,
    .checkpoint = gsi_work_checkpoint,
    .conclude = gsi_copying_report,
    .release = release,
};
