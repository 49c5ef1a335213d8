/* The question that apply asks before a change that needs consent. */
#include "commands/crossing.h"
#include "commands/inspection.h"
#include "engine/report.h"

static bool is_offline_unasked(const struct gsi_run *run)
{
    return gsi_inspect_rebuilds(run) && gsi_inspect_is_fresh(run) && run->plan->offline &&
           !run->request->offline;
}

/* Appends nothing for a change that needs no consent. */
static void add_question(const struct gsi_run *run, struct gsi_buf *out)
{
    const struct gsi_plan_context context = gsi_inspect_context(run);
    const struct gsi_plan *plan = run->plan;
    const char *source = run->source.table->label;
    size_t drops = json_array_size(plan->drops);
    gsi_plan_add_cautions(&context, out);
    if (is_offline_unasked(run))
        gsi_buf_add_text(
            out,
            "This service has no streams, so the rebuild is offline: any write from now on may be lost. ");
    if (gsi_inspect_rebuilds(run) &&
        (gsi_inspect_is_fresh(run) || !gsi_inspection_of(run)->lookup.own.target.identity))
        gsi_crossing_add_caution(run, out);
    if (gsi_inspect_rebuilds(run))
        gsi_buf_printf(out, gsi_run_has_two_places(run) ? "Move %s to %s%s?" : "Rebuild %s as %s%s?", source,
                       plan->result->label, plan->offline ? ", while nothing writes to it" : "");
    else if (plan->derivation)
        gsi_buf_printf(out, "%s the items of %s%s?",
                       gsi_derivation_lost_attribute(plan->derivation) ? "Remove attributes, for good, from"
                                                                       : "Write derived attributes to",
                       source, drops ? ", and drop indexes from it" : "");
    else if (drops > 1)
        gsi_buf_printf(out, "Drop %zu indexes from %s?", drops, source);
    else if (drops)
        gsi_buf_printf(out, "Drop the index %s from %s?", json_string_value(json_array_get(plan->drops, 0)),
                       source);
}

bool gsi_inspect_foresees_question(const struct gsi_run *run)
{
    return run->request->command == GSI_COMMAND_PLAN && gsi_inspect_has_work(run) &&
           !run->request->iam_policy;
}

bool gsi_inspect_report_question(struct gsi_run *run)
{
    struct gsi_buf question = {0};
    add_question(run, &question);
    gsi_report_set(run, "consent", question.size ? gsi_json_format("%s", gsi_buf_text(&question)) : NULL);
    gsi_buf_free(&question);
    return true;
}

bool gsi_inspect_ask_consent(struct gsi_run *run)
{
    struct gsi_buf question = {0};
    if (is_offline_unasked(run) && run->request->yes)
        return gsi_fail(&run->task.error, GSI_E_REFUSED,
                        "%s service has no streams, so a rebuild would miss any write to %s. Stop its "
                        "writers, and add --offline",
                        gsi_inspection_of(run)->target_lacks_streams ? "the target's" : "this",
                        run->source.table->label);
    add_question(run, &question);
    bool consented = !question.size || gsi_run_consent(run, "%s", gsi_buf_text(&question));
    gsi_buf_free(&question);
    return consented;
}
