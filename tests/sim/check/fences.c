#include "check/fences.h"

#include <time.h>

#include "base/json.h"
#include "check/evidence.h"
#include "check/verdict.h"
#include "core/trace.h"
#include "service/habits.h"
#include "service/observer.h"
#include "service/policy.h"
#include "service/policy_document.h"

/* A window is set a little more than a lead ahead, which leaves this long for its two changes. */
#define SETTING_TIME SECOND

/* Dates are whole seconds, by a clock that a run reads from the replies. */
#define ROUNDING (3 * SECOND)

/* What one revision does to the application's writes. */
struct shape {
    enum { OPEN, CLOSED, WINDOW } kind;
    micros falls, lapses;
};

static struct fences {
    bool tampered;
    bool retired;
    micros reopened, fell;
    micros worst_pause; /* as the consent question has it */
    micros settles;     /* until then, a change that both tables need may be enforced on only one */
    micros both_open_since, both_closed_since; /* or 0 */
    const struct process *editor;              /* the last run that changed a policy */
} fences = {.reopened = NEVER, .fell = NEVER};

bool fences_were_tampered_with(void)
{
    return fences.tampered;
}

bool source_was_retired(void)
{
    return fences.retired;
}

micros source_reopened_at(void)
{
    return fences.reopened;
}

micros window_fell_at(void)
{
    return fences.fell;
}

static const json_t *document_of(const struct policy *policy)
{
    return policy ? policy->document : NULL;
}

static struct shape shape_of(const struct policy *policy, const struct table *table)
{
    micros falls = policy_document_next_date(document_of(policy), 0);
    if (falls != NEVER)
        return (struct shape){WINDOW, falls, policy_document_next_date(document_of(policy), falls)};
    return (struct shape){policy_refuses(policy, table, now()) ? CLOSED : OPEN};
}

static struct shape shape_now(const struct table *table)
{
    return shape_of(table->policy, table);
}

/* No request changes two tables, so a run can always die between the halves of a change. */
static bool is_half_changed(const struct table *source, const struct table *target)
{
    struct shape a = shape_now(source), b = shape_now(target);
    if (a.kind == WINDOW || b.kind == WINDOW)
        return a.kind != b.kind || a.lapses != b.lapses;
    return a.kind == b.kind;
}

static void review(void *subject, int64_t tag);

/* Returns whether the condition has held for longer than `limit`. */
static bool has_lasted(micros *since, bool holds, micros limit)
{
    if (holds && !*since)
        schedule(limit + 1, review, NULL, 0);
    *since = holds ? (*since ? *since : now()) : 0;
    return holds && now() - *since > limit;
}

/* It is called whenever the answer of either table may change. */
static void review(void *subject, int64_t tag)
{
    (void)subject, (void)tag;
    const struct table *source = table_find(scenario.source), *target = table_find(scenario.target);
    unsigned shared =
        source && target && !fences.tampered ? policy_answers(source) & policy_answers(target) : 0;
    bool both_open = shared & MAY_TAKE && now() >= fences.settles && !is_half_changed(source, target);
    if (has_lasted(&fences.both_open_since, both_open, LONGEST_POLICY_BLUR))
        violation("both_tables_open", fences.editor, "since %s", moment_text(fences.both_open_since));
    if (has_lasted(&fences.both_closed_since, shared & MAY_REFUSE, fences.worst_pause))
        violation("both_tables_closed", fences.editor, "since %s", moment_text(fences.both_closed_since));
}

static void review_at(micros moment)
{
    if (moment >= now() && moment != NEVER)
        schedule(moment - now(), review, NULL, 0);
}

/* A statement with a Sid may be brought up to date, as when a revert carries the policy back. */
static bool has_statement(const json_t *document, const json_t *wanted, bool exactly)
{
    const char *sid = exactly ? "" : gsi_json_text(wanted, "Sid");
    const json_t *statement = NULL;
    for (size_t i = 0; (statement = policy_document_statement(document, i)); i++)
        if (*sid ? gsi_json_is(statement, "Sid", sid) : json_equal(statement, wanted))
            return true;
    return false;
}

/* A statement of the revision before, add-gsi's or anyone else's, that this one lacks; or NULL. */
static const json_t *dropped_statement(const struct policy *policy, bool is_fence)
{
    const json_t *statement = NULL;
    for (size_t i = 0; (statement = policy_document_statement(document_of(policy->previous), i)); i++)
        if (statement_is_fence(statement) == is_fence &&
            !has_statement(policy->document, statement, is_fence))
            break;
    return statement;
}

static bool has_fence(const struct table *table)
{
    const json_t *statement = NULL;
    for (size_t i = 0; (statement = policy_document_statement(document_of(table->policy), i)); i++)
        if (statement_is_fence(statement))
            return true;
    return false;
}

/* Only a run whose writers have stopped may extend its window. */
static void check_window(const struct process *process, struct shape window)
{
    const struct command *command = &process->command;
    micros worst = max_pause_of(command) + 2 * scenario.lead;
    micros latest = window.falls + worst;
    if (!interrupts(command))
        latest = GSI_MAX(latest, now() + GSI_MAX(max_pause_of(command), scenario.lead) + 2 * scenario.lead);
    if (window.lapses > latest + ROUNDING)
        violation("no_way_back", process, "the source is closed from %s until %s", moment_text(window.falls),
                  moment_text(window.lapses));
    if (window.falls < process->started + command->at - ROUNDING && command->at)
        violation("fence_falls_early", process, "at %s", moment_text(window.falls));
}

static void judge_source_change(const struct process *process, const struct table *source,
                                const struct table *target)
{
    struct shape shape = shape_now(source);
    fences.retired = shape.kind == CLOSED;
    fences.reopened = NEVER;
    if (shape.kind == WINDOW)
        check_window(process, shape);
    else if (fences.retired && (!target || shape_now(target).kind != OPEN))
        violation("no_way_back", process, "the source is closed for good, and the target is not open");
}

static const char *step_name(struct shape before, struct shape after, bool is_source)
{
    if (after.kind == WINDOW)
        return before.kind == WINDOW && before.falls == after.falls ? "extend" : "set";
    if (before.kind != WINDOW)
        return is_source == (after.kind == CLOSED) ? "hand over" : "guard";
    return is_source == (after.kind == CLOSED) ? "commit" : "withdraw";
}

/* A commit and an extension are sent a lead before they matter. The other changes cannot be. */
static void note_settling(const struct table *table, const struct table *other, const char *step)
{
    const struct policy *policy = table->policy, *first_half = other ? other->policy : NULL;
    bool is_second = same(table->name, scenario.source);
    bool is_prompt = !policy->by.process->was_held_up &&
                     (!is_second || (first_half && now() - first_half->changed <= SETTING_TIME));
    is_prompt &= is_second || shape_of(policy->previous, table).kind != OPEN;
    bool has_notice = same(step, "commit") || same(step, "extend") || (same(step, "set") && is_prompt);
    if (!has_notice || policy->by.process->command.keep_target)
        fences.settles = GSI_MAX(fences.settles, policy->enforced_by);
}

static void judge_change(const struct table *table)
{
    const struct policy *policy = table->policy;
    struct process *process = policy->by.process;
    bool is_source = same(table->name, scenario.source);
    const struct table *other = table_find(is_source ? scenario.target : scenario.source);
    const json_t *lost = dropped_statement(policy, false);
    if (lost)
        violation("statement_lost", process, "%s of %s", gsi_json_text(lost, "Sid"), table->name);
    if (!scenario.fenced)
        return;
    struct shape shape = shape_now(table);
    const char *step = step_name(shape_of(policy->previous, table), shape, is_source);
    process->evidence->last_fence_step = format("%s %s", step, is_source ? "source" : "target");
    TRACE(STORY, "fences", "%s%s", process->evidence->last_fence_step,
          shape.kind == WINDOW ? format(": %s to %s", moment_text(shape.falls), moment_text(shape.lapses))
                               : "");
    if (policy->by.late)
        verdict_add(REACHED, format("%s: lands late", process->evidence->last_fence_step));
    fences.editor = process;
    fences.worst_pause = GSI_MAX(fences.worst_pause, max_pause_of(&process->command) + 2 * scenario.lead);
    note_settling(table, other, step);
    if (is_source)
        judge_source_change(process, table, other);
    else if (shape.kind == WINDOW)
        fences.fell = shape.falls;
    review_at(shape.falls);
    review_at(shape.lapses);
}

void observe_policy_change(const struct table *table)
{
    const struct policy *policy = table->policy;
    if (!is_migrated(table))
        return;
    if (policy->by.process) {
        judge_change(table);
    } else if (dropped_statement(policy, true)) {
        verdict_add(REACHED, format("the %s's fence is tampered with",
                                    same(table->name, scenario.source) ? "source" : "target"));
        fences.tampered = true;
        if (same(table->name, scenario.source))
            fences.reopened = GSI_MIN(fences.reopened, now());
    }
    if (!scenario.fenced)
        return;
    review_at(now());
    review_at(policy->enforced_from);
    review_at(policy->enforced_by);
}

static void hold_to_word(void *subject, int64_t tag)
{
    (void)tag;
    const struct process *process = subject;
    const struct table *source = table_find(process->evidence->source);
    const struct policy *policy = source->policy;
    while (policy && !policy->by.process)
        policy = policy->previous;
    if (policy && policy->by.process->number <= process->number && policy_answers(source) != MAY_TAKE)
        violation("reopening_misstated", process, "%s still refuses writes", source->name);
}

/* A run that gives up says when the source takes writes again. */
static void note_promise(struct process *process)
{
    static const char words[] = "takes writes again by ";
    const char *promise = strstr(wire_text(process->report, "error.message"), words);
    struct tm parts = {0};
    if (promise && !process->killed && strptime(promise + strlen(words), "%Y-%m-%dT%H:%M:%S", &parts))
        schedule(timegm(&parts) * SECOND + ROUNDING - now(), hold_to_word, process, 0);
}

/* An exit 0 that leaves a rebuild in sync says that nobody else can write to the target. */
void fences_check_end(struct process *process)
{
    const struct table *source = table_find(scenario.source), *target = table_find(scenario.target);
    const char *step = process->evidence->last_fence_step;
    note_promise(process);
    if (step)
        verdict_add(REACHED,
                    format("%s: then %s", step,
                           process->killed ? "killed" : (process->exit_status ? "fails" : "exit 0")));
    if (process->exit_status || !scenario.fenced || fences.tampered || !source || !target ||
        only_steers(process->command.verb) || process->command.follow || fences.editor != process ||
        !same(wire_text(process->report, "state"), "in_sync"))
        return;
    if (policy_answers(target) != MAY_REFUSE || shape_now(target).kind != CLOSED)
        violation("target_not_fenced", process, "it reports in_sync");
    if (shape_now(source).kind != OPEN)
        violation("fence_left", process, "on the source, of a rebuild in sync");
}

void fences_check_closed_rebuild(const struct process *process, bool handed_over)
{
    const struct table *in_service = table_find(handed_over ? scenario.target : scenario.source);
    const struct table *other = table_find(handed_over ? scenario.source : scenario.target);
    if (in_service && has_fence(in_service))
        violation("fence_left", process, "on %s, which is in service", in_service->name);
    if (!other || table_is(other, "DELETING") || !scenario.fenced)
        return;
    if (!handed_over && !scenario.reverts && has_fence(other))
        violation("fence_left", process, "on %s, which abort has kept", other->name);
    bool is_retired = handed_over ? fences.retired : fences.tampered || shape_now(other).kind == CLOSED;
    if ((handed_over || scenario.reverts) && !is_retired)
        violation("old_table_not_retired", process, "%s", other->name);
}

void fences_turn_around(void)
{
    fences = (struct fences){.tampered = fences.tampered,
                             .settles = fences.settles,
                             .worst_pause = fences.worst_pause,
                             .reopened = NEVER,
                             .fell = NEVER};
}
