/* No scan is a snapshot, and without a fence anyone may write after a run's last look. So a key passes if
 * some version that the source had from that look on matches some version that the target had. */
#include "check/proof.h"

#include "check/evidence.h"
#include "check/fences.h"
#include "check/verdict.h"
#include "core/trace.h"
#include "service/stream.h"

struct claim {
    const struct process *process;
    const struct table *source, *target;
    micros source_from, target_from;
    bool migrates;         /* items are derived, as the migration says */
    bool allows_extra;     /* items in the target */
    bool allows_outsiders; /* whatever they did to the target stands */
    bool any_ttl_excuses;  /* only to tell the cause of a difference */
    bool unproved;         /* the run has not looked at all */
    bool silent;           /* only count what is wrong */
    size_t wrong;
};

static const struct item *item_of(const struct version *version)
{
    return version ? version->item : NULL;
}

static bool is_outsiders(const struct claim *claim, const struct version *version)
{
    return version && !same_job(version->by.process, claim->process);
}

/* Steps back to the version before, if the run may have seen that one instead. NULL is the absence of any. */
static bool step_back(const struct claim *claim, const struct table *table, const struct version **version)
{
    const struct version *later = *version;
    /* No fence stops TTL. */
    bool expired = later && later->by.author == BY_EXPIRY && later->at >= window_fell_at();
    if (!later ||
        (!expired && later->at < (table == claim->source ? claim->source_from : claim->target_from)))
        return false;
    *version = later->previous;
    return hands_over(claim->process) ? is_outsiders(claim, later) : later->by.process != claim->process;
}

static const struct item *as_in_target(const struct claim *claim, const struct table *table,
                                       const struct item *item)
{
    return table == claim->source && claim->migrates ? migrated(item) : item;
}

static const struct row *counterpart(const struct table *other, const struct item *item)
{
    return item && table_has_key(other, &other->key, item) ? table_row(other, item) : NULL;
}

static bool has_had(const struct claim *claim, const struct table *table, const struct item *wanted)
{
    const struct row *row = counterpart(table, wanted);
    const struct version *version = row ? row->latest : NULL;
    if (claim->allows_outsiders && table == claim->target && is_outsiders(claim, version))
        return true;
    do {
        if (item_equal(as_in_target(claim, table, item_of(version)), wanted))
            return true;
    } while (step_back(claim, table, &version));
    return false;
}

static bool is_accounted_for(const struct claim *claim, const struct table *table, const struct row *row)
{
    const struct table *other = table == claim->source ? claim->target : claim->source;
    const struct version *version = row->latest;
    do {
        const struct item *item = item_of(version);
        bool excused =
            will_expire(table, item) || (claim->any_ttl_excuses && item_expiry(item, TTL_ATTRIBUTE) <= now());
        if (!item || excused || has_had(claim, other, as_in_target(claim, table, item)))
            return true;
    } while (step_back(claim, table, &version));
    return false;
}

static const char *name_of_difference(const struct claim *claim, const struct version *in_source,
                                      const struct version *in_target)
{
    if (in_target && in_target->by.late && hands_over(claim->process))
        return "late_write_before_exit";
    if (claim->unproved)
        return "exit_0_without_proof";
    if (!hands_over(claim->process))
        return "false_match";
    if (is_outsiders(claim, in_target) && in_target->by.author != BY_EXPIRY)
        return "foreign_write_missed";
    return in_source && in_source->shard && !in_source->shard->reader ? "shard_never_read" : "write_lost";
}

static void check_rows(struct claim *claim, const struct table *table)
{
    bool is_source = table == claim->source;
    for (size_t i = 0; i < table->row_count; i++) {
        const struct row *row = table->rows[i];
        if (is_accounted_for(claim, table, row))
            continue;
        const struct row *other = counterpart(is_source ? claim->target : claim->source, row_item(row));
        const struct row *source_row = is_source ? row : other, *target_row = is_source ? other : row;
        const struct version *in_source = source_row ? source_row->latest : NULL;
        const struct version *in_target = target_row ? target_row->latest : NULL;
        if (in_target && in_target->by.late && report_names(claim->process, claim->target, target_row))
            continue;
        claim->wrong++;
        struct claim lenient = *claim;
        lenient.any_ttl_excuses = true;
        if (!claim->silent)
            violation(is_accounted_for(&lenient, table, row)
                          ? "wrong_ttl_excuse"
                          : name_of_difference(claim, in_source, in_target),
                      claim->process, "the source has %s, and the target %s. Changes count until %s",
                      version_text(in_source), version_text(in_target),
                      moment_text(GSI_MIN(claim->source_from, now())));
    }
}

/* Returns the number of keys for which it is false. */
static size_t check_claim(struct claim claim)
{
    claim.source = table_find_even_deleted(scenario.source);
    claim.target = table_find_even_deleted(scenario.target);
    if (!claim.target) {
        violation("false_match", claim.process, "there has never been a target");
        return 0;
    }
    check_rows(&claim, claim.source);
    if (!claim.allows_extra)
        check_rows(&claim, claim.target);
    return claim.wrong;
}

static bool warns(const struct process *process)
{
    for (struct walk finding = walk_of(wire_at(process->report, "findings")); walk_next(&finding);)
        if (!same(wire_text(finding.value, "severity"), "note"))
            return true;
    return false;
}

/* A plain cutover may finish one that began with --keep-target, provided that it says so in a finding. */
bool keeps_target(const struct process *prover)
{
    for (const struct process *process = prover; process; process = process->older)
        if (process->command.keep_target)
            return process == prover || warns(prover);
    return false;
}

/* Fences leave no excuse. What others write to the target once it is open is in the table in service. */
static struct claim fenced_claim(const struct process *process)
{
    return (struct claim){.process = process,
                          .source_from = source_reopened_at(),
                          .target_from = window_fell_at(),
                          .migrates = true};
}

bool target_has_every_write(const struct process *process)
{
    struct claim claim = fenced_claim(process);
    claim.silent = true;
    return !check_claim(claim);
}

void check_handover_proof(const struct process *process, const struct process *prover)
{
    const struct evidence *evidence = prover->evidence;
    micros source_look = last_look(evidence, evidence->source_stream_off);
    micros target_look = last_look(evidence, evidence->target_stream_off);
    struct claim claim = {.process = process,
                          .source_from = source_look ? source_look : prover->started,
                          .target_from = target_look ? target_look : prover->started,
                          .migrates = true,
                          .unproved = !source_look};
    if (!keeps_target(prover)) {
        check_claim(scenario.fenced ? fenced_claim(process) : claim);
        return;
    }
    claim.source_from = prover->started;
    claim.allows_extra = claim.allows_outsiders = claim.silent = true;
    if (!warns(process) && !warns(prover) && check_claim(claim))
        violation("loss_not_reported", process,
                  "the kept target lacks changes of the source, and no finding says so");
}

void check_comparison_proof(const struct process *process)
{
    micros since = process->evidence->scanning_since ? process->evidence->scanning_since : process->started;
    struct claim claim = {.process = process,
                          .source_from = since,
                          .target_from = since,
                          .allows_extra = process->command.verb == COPY,
                          .allows_outsiders = process->command.keep_target};
    /* Whether verify derives depends on whether it finds a rebuild in the saved state. */
    if (process->command.verb == VERIFY && scenario.migration->derives) {
        struct claim plain = claim, derived = claim;
        plain.silent = derived.silent = derived.migrates = true;
        claim.migrates = check_claim(derived) < check_claim(plain);
    }
    check_claim(claim);
}

void check_derive_proof(const struct process *process)
{
    struct table *table = table_find_even_deleted(scenario.source);
    const struct table_index *index = table_find_index(table, "by-label");
    if (!index || !same(index->status, "ACTIVE"))
        violation("index_not_ready", process, "by-label is %s", index ? index->status : "missing");
    for (size_t i = 0; i < table->row_count; i++) {
        const struct version *version = table->rows[i]->latest;
        if (version->at < process->evidence->scanning_since && !will_expire(table, version->item) &&
            !item_equal(version->item, migrated(version->item)))
            violation("item_not_derived", process, "%s", version_text(version));
    }
}
