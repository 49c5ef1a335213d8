#include "engine/item_report.h"

#include "engine/report.h"

void gsi_report_copy(struct gsi_run *run, const struct gsi_copy_progress *progress)
{
    if (progress->position)
        gsi_report_set(run, "copy",
                       json_pack("{s:O*,s:O*}", "items", json_object_get(progress->position, "items"),
                                 "written", json_object_get(progress->position, "written")));
}

void gsi_report_unwritten(struct gsi_run *run)
{
    const struct gsi_unwritten *items = &run->unwritten;
    const char *target = run->target.label;
    json_object_set_new(json_object_get(run->report, "copy"), "rejected",
                        json_integer((json_int_t)items->rejected.count));
    if (items->rejected.count)
        gsi_report_finding(run, "error", "rejected", &items->rejected, "%s cannot take these items", target);
    if (items->collisions.count)
        gsi_report_finding(run, "error", "duplicate_key", &items->collisions,
                           "these items would replace others under the new key, and are not in %s", target);
}

static bool names_signed_item(const struct gsi_problem_list *items)
{
    for (size_t i = 0; i < json_array_size(items->named); i++)
        if (gsi_json_is(json_array_get(items->named, i), "reason", GSI_SIGNED_OBJECTION))
            return true;
    return false;
}

bool gsi_copy_lacked_consent(const struct gsi_run *run, const struct gsi_copy_progress *progress)
{
    struct gsi_problem_list rejected = {0};
    gsi_problem_list_load(&rejected, progress->rejected);
    bool lacked = run->route.allows_signed && names_signed_item(&rejected);
    gsi_problem_list_free(&rejected);
    return lacked;
}

bool gsi_require_all_written(struct gsi_run *run)
{
    const char *source = run->source.table->label;
    bool consent_helps = !run->route.allows_signed && names_signed_item(&run->unwritten.rejected);
    if (run->unwritten.collisions.count)
        return gsi_fail(
            &run->task.error, GSI_E_REFUSED,
            "items of %s have come to share a new key. Change or delete those named, then run this again",
            source);
    return !run->unwritten.rejected.count ||
           gsi_fail(
               &run->task.error, GSI_E_DATA,
               "%s cannot take %llu of the items; it has the others. Correct those named in %s, then run "
               "this again%s",
               run->target.table->label, (unsigned long long)run->unwritten.rejected.count, source,
               consent_helps ? ". If their signatures will still verify in the target, add --allow-signed"
                             : "");
}

void gsi_report_verification(struct gsi_run *run, const struct gsi_verification *found, bool repaired)
{
    static const char *const modes[] = {
        [GSI_COMPARE_CONTENT] = "content", [GSI_COMPARE_KEYS] = "keys", [GSI_COMPARE_COUNT] = "count"};
    uint64_t differences = gsi_verification_differences(found);
    uint64_t left = repaired ? GSI_MIN(gsi_unwritten_count(&run->unwritten), differences) : 0;
    uint64_t target_items = found->totals.target_items;
    if (repaired)
        target_items += found->missing.count - GSI_MIN(left, found->missing.count) -
                        GSI_MIN(found->extra.count, target_items);
    json_t *figures = json_pack(
        "{s:s,s:I,s:I,s:I,s:I,s:I,s:I}", "mode", modes[found->mode], "source_items",
        (json_int_t)found->totals.source_items, "target_items", (json_int_t)target_items, "missing",
        (json_int_t)(repaired ? left : found->missing.count), "extra",
        (json_int_t)(repaired ? 0 : found->extra.count), "different",
        (json_int_t)(repaired ? 0 : found->different.count), "expired", (json_int_t)found->totals.expired);
    if (repaired)
        json_object_set_new(figures, "repaired", json_integer((json_int_t)(differences - left)));
    gsi_report_set(run, "verification", figures);
}

void gsi_report_differences(struct gsi_run *run, const struct gsi_verification *found, bool extra_is_wrong)
{
    const char *source = run->source.table->label;
    const char *target = run->target.table->label;
    if (found->missing.count)
        gsi_report_finding(run, "error", "missing", &found->missing, "items of %s are missing from %s",
                           source, target);
    if (found->different.count)
        gsi_report_finding(run, "error", "different", &found->different, "items differ between %s and %s",
                           source, target);
    if (found->extra.count && extra_is_wrong)
        gsi_report_finding(run, "error", "extra", &found->extra, "items of %s are not in %s", target, source);
}

bool gsi_require_equal(struct gsi_run *run, const struct gsi_verification *found, bool extra_is_wrong,
                       const char *advice)
{
    if (!found->missing.count && !found->different.count && !(found->extra.count && extra_is_wrong))
        return true;
    gsi_report_differences(run, found, extra_is_wrong);
    return gsi_fail(
        &run->task.error, GSI_E_DATA, "%s differs from %s: %llu missing, %llu extra, %llu different. %s",
        run->target.table->label, run->source.table->label, (unsigned long long)found->missing.count,
        (unsigned long long)found->extra.count, (unsigned long long)found->different.count, advice);
}

enum gsi_compare_mode gsi_requested_mode(const struct gsi_run *run, bool counts_agree)
{
    if (run->request->verify != GSI_VERIFY_COUNT)
        return GSI_COMPARE_CONTENT;
    return counts_agree ? GSI_COMPARE_COUNT : GSI_COMPARE_KEYS;
}

void gsi_checkpoint_comparison(struct gsi_run *run, struct gsi_verifier *verifier)
{
    if (verifier && !gsi_verifier_checkpoint(verifier, run->task.error.code == GSI_E_TIME_LIMIT))
        gsi_run_fail_if_too_short(run, run->control.phase.began_ms,
                                  "compare and recheck a page of each table");
}
