/* What refuses a copy before it has written anything. */
#include "commands/copy.h"
#include "commands/signed_items.h"
#include "engine/hook.h"
#include "engine/item_report.h"
#include "engine/report.h"
#include "engine/tables.h"
#include "engine/worker_share.h"

enum {
    /* Where any absent item may be put, a bit that two ids share only costs a put that its condition refuses.
     */
    MISSING_BITS = 1 << 26,
    MOST_ADDITIONS = 250000,
};

bool gsi_copy_check_signatures(struct gsi_run *run)
{
    struct gsi_copy *copy = gsi_copy_of(run);
    copy->signatures_checked = copy->signatures_checked || gsi_check_signed_copy(run, &copy->peek);
    return copy->signatures_checked;
}

bool gsi_copy_probe_target(struct gsi_run *run)
{
    struct gsi_copy *copy = gsi_copy_of(run);
    copy->was_empty = !run->target.table;
    return copy->was_empty || gsi_tables_probe_target(run, &copy->was_empty);
}

/* That the target was empty excuses only a retirement from before the copy began. */
bool gsi_copy_heed_objection(struct gsi_run *run)
{
    struct gsi_copy *copy = gsi_copy_of(run);
    struct gsi_write_objections found;
    if (!gsi_find_write_objections(run, &copy->admission, &found))
        return false;
    if (copy->stage == GSI_COPY_FRESH)
        copy->from_retired = found.to_any_target != NULL;
    copy->objection = copy->was_empty && copy->from_retired ? found.to_empty_target : found.to_any_target;
    return !copy->objection ||
           gsi_fail(&run->task.error, GSI_E_REFUSED, "%s. To copy %s into %s all the same, add --overwrite",
                    copy->objection, run->source.label, run->target.label);
}

static void note_missing(void *user, struct gsi_digest id)
{
    struct gsi_copy *copy = user;
    if (copy->completed && copy->additions.count < MOST_ADDITIONS)
        gsi_idmap_add(&copy->additions, id, 0);
    if (!copy->missing)
        copy->missing = gsi_alloc(MISSING_BITS / 8, 1);
    copy->missing[id.high % MISSING_BITS / 8] |= 1 << id.high % 8;
}

bool gsi_copy_is_missing(void *user, struct gsi_digest id)
{
    const struct gsi_copy *copy = user;
    if (gsi_copy_only_adds(copy))
        return gsi_idmap_find(&copy->additions, id) != GSI_NO_ID;
    return copy->missing[id.high % MISSING_BITS / 8] >> id.high % 8 & 1;
}

/* A missing item may have been deleted from the target during the copy, unless the tables share every key
 * that the copy met and could put. */
json_t *gsi_copy_new_completion(const struct gsi_run *run)
{
    const struct gsi_copy *copy = gsi_copy_of(run);
    uint64_t keys = 0;
    bool is_whole =
        gsi_verifier_shared_keys(copy->comparison, &keys) &&
        (!gsi_verifier_result(copy->comparison)->missing.count || (copy->sums_keys && keys == copy->key_sum));
    return json_pack("{s:I,s:o*}", "at", (json_int_t)gsi_client_time(run->source.client), "keys",
                     is_whole ? gsi_json_format("%016llx", (unsigned long long)keys) : NULL);
}

/* If the tables share the very keys that the last copy left them with, the target has lost none of those. */
static bool lacks_only_new_items(const struct gsi_copy *copy)
{
    const char *left = json_string_value(json_object_get(copy->completed, "keys"));
    uint64_t keys = 0;
    return left && gsi_verifier_shared_keys(copy->comparison, &keys) && keys == strtoull(left, NULL, 16) &&
           copy->additions.count < MOST_ADDITIONS;
}

static bool refuse_repetition(struct gsi_run *run)
{
    return gsi_fail(&run->task.error, GSI_E_REFUSED,
                    "this copy was made before, at %s. What %s lacks may have been deleted there since, so "
                    "nothing was written. To put it all the same, add --refill",
                    gsi_time_text(gsi_json_integer(gsi_copy_of(run)->completed, "at")).text,
                    run->target.label);
}

static bool require_nothing_replaced(struct gsi_run *run, const struct gsi_problem_list *different)
{
    if (!different->count)
        return true;
    gsi_report_finding(run, "error", "different", different, "%s holds other items under these keys",
                       run->target.table->label);
    return gsi_fail(&run->task.error, GSI_E_REFUSED,
                    "the copy would replace %llu %s of %s, so nothing was written. To replace what "
                    "differs, add --overwrite; to keep it and copy the rest, add --keep-target",
                    (unsigned long long)different->count, gsi_items_word(different->count),
                    run->target.table->label);
}

/* If a cutover has retired the source, what the target lacks is what the application has deleted since. */
static bool require_known_source(struct gsi_run *run, uint64_t missing)
{
    const struct gsi_rebuild_lookup *lookup = gsi_copy_of(run)->admission.source;
    return !missing || !lookup->denied || run->request->refill ||
           gsi_fail(
               &run->task.error, GSI_E_REFUSED,
               "GetItem on %s is denied, so there is no telling whether a cutover has retired %s, and the "
               "copy would revive deleted items. Allow dynamodb:GetItem there, or add --refill to put "
               "the %llu %s that %s lacks",
               gsi_store_name(lookup->store), run->source.label, (unsigned long long)missing,
               gsi_items_word(missing), run->target.label);
}

bool gsi_copy_compare_first(struct gsi_run *run)
{
    struct gsi_copy *copy = gsi_copy_of(run);
    bool repeats = copy->completed && !run->request->refill;
    if (repeats && gsi_run_is_worker(run)) /* the other shards would not know which items are missing */
        return refuse_repetition(run);
    gsi_run_enter_state(run, "verifying");
    if (!gsi_copy_compare(
            run, (struct gsi_verifier_spec){.count_missing = true, .on_counted_missing = note_missing}))
        return false;
    if (gsi_verifier_was_resumed(copy->comparison)) { /* it knows only this run's missing keys */
        free(copy->missing);
        copy->missing = NULL;
    }
    const struct gsi_verification *found = gsi_verifier_result(copy->comparison);
    return (run->request->keep_target || (require_nothing_replaced(run, &found->different) &&
                                          require_known_source(run, found->missing.count))) &&
           (!repeats || !found->missing.count || lacks_only_new_items(copy) || refuse_repetition(run));
}
