/* What is judged at each event and after each exit. */
#include "check/check.h"

#include <inttypes.h>

#include "base/json.h"
#include "check/evidence.h"
#include "check/fences.h"
#include "check/loads.h"
#include "check/proof.h"
#include "check/verdict.h"
#include "core/trace.h"
#include "seams/child.h"
#include "service/policy.h"
#include "service/policy_document.h"
#include "service/settings.h"
#include "service/stream.h"

/* A stop under a time limit still gets a moment to give up its lease. */
#define TIME_LIMIT_GRACE SECOND

/* The first run to report "done", even if it was killed before anyone could read that. */
static const struct process *finisher;

/* The last run whose exit 0 left no rebuild open. */
static const struct process *closer;

/* When the application was first told to move, by --switch or by an exit 0; or NEVER. */
static micros moved_at = NEVER;

void check_start(struct process *process)
{
    evidence_open(process);
    if (process->command.verb == main_verb() && !handover.process)
        closer = NULL;
}

void check_event(const struct process *process, const struct gsi_event *event)
{
    const char *texts[] = {event->text, event->report, event->error ? event->error->message : NULL,
                           event->progress.limit};
    for (size_t i = 0; i < GSI_COUNT(texts); i++) {
        const char *found = texts[i] ? strstr(texts[i], SECRET_TEXT) : NULL;
        if (found || (texts[i] && (found = strstr(texts[i], SECRET_DIGITS))))
            violation("value_shown", process, "...%.200s", found - GSI_MIN(found - texts[i], 120));
    }
}

static bool is_settled(const struct slow_setting *setting)
{
    return setting->value && !setting->fails;
}

static bool has_setting(struct table *table, const char *name)
{
    const struct settings *settings = settings_of(table);
    const struct {
        const char *name;
        bool has;
    } known[] = {
        {"time to live", table->ttl_attribute},
        {"deletion protection", table->protected},
        {"stream", stream_is_on(table->stream)},
        {"resource policy", table->policy && table->policy->document},
        {"tags", settings->tags->count},
        {"point-in-time recovery", settings->recovery_days},
        {"Kinesis destination", is_settled(&settings->kinesis)},
        {"Contributor Insights", is_settled(&settings->insights)},
    };
    for (size_t i = 0; i < GSI_COUNT(known); i++)
        if (same(known[i].name, name))
            return known[i].has;
    return true;
}

static const char *status_of_setting(const struct process *process, const char *name)
{
    for (struct walk setting = walk_of(wire_at(process->report, "settings")); walk_next(&setting);)
        if (same(wire_text(setting.value, "name"), name))
            return wire_text(setting.value, "status");
    return "";
}

static bool names_principal(const struct policy *policy, const json_t *wanted, const char *resource)
{
    const json_t *statement = NULL;
    for (size_t i = 0; policy && (statement = policy_document_statement(policy->document, i)); i++)
        if (json_equal(json_object_get(statement, "Principal"), json_object_get(wanted, "Principal")) &&
            gsi_json_is(statement, "Resource", resource))
            return true;
    return false;
}

/* Each statement that the source had when the run began is carried, unless the report says otherwise. */
static void check_carried_policy(const struct process *process, const struct table *target)
{
    const char *status = status_of_setting(process, "resource policy");
    const struct policy *policy = table_find_even_deleted(scenario.source)->policy;
    while (policy && policy->shown_from > process->started)
        policy = policy->previous;
    const json_t *statement = NULL;
    for (size_t i = 0; policy && (statement = policy_document_statement(policy->document, i)); i++)
        if (!statement_is_fence(statement) && !names_principal(target->policy, statement, target->arn) &&
            (same(status, "carried") || (!*status && wire_at(process->report, "settings").size)))
            violation("statement_not_carried", process, "%s", gsi_json_text(statement, "Sid"));
}

/* With no fence to keep the source closed, a rerun may have more to copy than the run that carried the
 * stream. */
static bool follows_lapsed_proof(const struct version *version, const struct stream *stream)
{
    return (!scenario.fenced || fences_were_tampered_with()) &&
           version->by.process != stream->creator.process && version->by.sent > stream->creator.sent;
}

/* Its consumers must see what the application writes once it has moved, and nothing of the copy. */
static void check_carried_stream(const struct process *process, const struct table *target)
{
    const struct stream *stream = target->stream;
    if (!stream_is_on(stream) || stream->is_owners || !same(status_of_setting(process, "stream"), "carried"))
        return;
    if (stream->status != ENABLED)
        violation("carried_stream_misses_writes", process, "it is not ENABLED yet");
    for (size_t i = 0; i < target->row_count; i++) {
        for (const struct version *version = target->rows[i]->latest; version; version = version->previous) {
            bool recorded = version->shard && version->shard->stream == stream;
            if (recorded && version->by.author == BY_TOOL && !follows_lapsed_proof(version, stream))
                violation("carried_stream_has_copies", process, "%s", version_text(version));
            else if (!recorded && version->by.author == BY_APPLICATION && version->at >= moved_at)
                violation("carried_stream_misses_writes", process, "%s", version_text(version));
        }
    }
}

static void check_settings(const struct process *process, struct table *target)
{
    for (struct walk setting = walk_of(wire_at(process->report, "settings")); walk_next(&setting);) {
        const char *name = wire_text(setting.value, "name");
        if (same(wire_text(setting.value, "status"), "carried") && !has_setting(target, name))
            violation("setting_not_carried", process, "%s is reported as carried", name);
    }
    check_carried_policy(process, target);
    check_carried_stream(process, target);
    /* The owner only ever raises the capacity, so this is the least that it had during the run. */
    struct capacity wanted = finisher->evidence->source_capacity;
    if (is_managed(target) && (target->capacity.read < wanted.read || target->capacity.write < wanted.write))
        violation("capacity_too_low", process, "%" PRId64 " write units, against the source's %" PRId64,
                  target->capacity.write, wanted.write);
}

static void check_nothing_left_on(const struct process *process)
{
    const struct table *tables[] = {table_find(scenario.source), table_find(scenario.target)};
    const struct stream *owners = tables[0] ? tables[0]->stream : NULL;
    for (size_t i = 0; i < GSI_COUNT(tables); i++) {
        const struct stream *stream = tables[i] ? tables[i]->stream : NULL;
        bool carried = (scenario.owner_view || (owners && owners->is_owners)) &&
                       tables[i] == table_find(scenario.target) &&
                       (handover.process || (scenario.fenced && fences_were_tampered_with()));
        if (stream && stream_is_on(stream) && !stream->is_owners && !carried)
            violation(stream->creator.late ? "late_stream_left_on" : "stream_left_on", process, "%s, from %s",
                      stream->arn, stream->creator.process->name);
    }
    if (!handover.process && owners && owners->is_owners && owners->closer &&
        owners->closer->evidence->source == scenario.source && !stream_is_on(owners))
        violation("owner_stream_left_off", process, "%s", owners->arn);
    if (scenario.migration->route == REBUILD)
        fences_check_closed_rebuild(process, handover.process);
}

/* Returns why the application cannot move yet, or NULL. */
static const char *obstacle_to_moving(const struct process *process)
{
    const struct table *source = table_find(scenario.source),
                       *target = table_find_even_deleted(scenario.target);
    if (keeps_target(process) || (handover.process && keeps_target(handover.process)))
        return NULL;
    if (policy_answers(target) != MAY_TAKE)
        return "the target may refuse writes";
    if (source &&
        (!source_was_retired() || (source_reopened_at() == NEVER && policy_answers(source) != MAY_REFUSE)))
        return "the source is not closed for good";
    return NULL;
}

void check_switch(const struct process *process, const struct gsi_process *child)
{
    const struct table *target = table_find_even_deleted(scenario.target);
    const char *obstacle = obstacle_to_moving(process);
    verdict_add(REACHED, moved_at == NEVER ? "the switch command runs" : "the switch command runs again");
    moved_at = GSI_MIN(moved_at, now());
    if (!obstacle && !keeps_target(finisher ? finisher : process) && !target_has_every_write(process))
        obstacle = "the target lacks a write";
    if (obstacle)
        violation("switched_too_early", process, "%s", obstacle);
    if (!same(child_variable(child, "ADD_GSI_SOURCE"), scenario.source) ||
        !same(child_variable(child, "ADD_GSI_TARGET"), scenario.target) ||
        !same(child_variable(child, "ADD_GSI_TARGET_ARN"), target->arn) ||
        !same(child_variable(child, "ADD_GSI_STREAM_ARN"),
              stream_is_on(target->stream) ? target->stream->arn : ""))
        violation("wrong_switch_variables", process, "the stream is given as '%s'",
                  child_variable(child, "ADD_GSI_STREAM_ARN"));
}

static void check_nothing_signed(const struct process *process, const struct table *target)
{
    for (size_t i = 0; i < target->row_count && !signed_items_are_allowed(); i++) {
        const struct version *version = target->rows[i]->latest;
        if (version->by.author == BY_TOOL && item_get(version->item, SIGNATURE).size)
            violation("signature_broken", process, "the target has %s", version_text(version));
    }
}

static bool has_looked(const struct process *process)
{
    return process->evidence->last_target_scan || process->evidence->source_stream_off;
}

static void check_handover(const struct process *process)
{
    /* A run that finds the work done can only repeat what the run that did it found. */
    if (has_looked(process))
        finisher = process;
    struct table *target = table_find_even_deleted(scenario.target);
    handover = (struct handover){process, target, now()};
    check_handover_proof(process, finisher);
    if (!target)
        return;
    const char *obstacle = scenario.fenced ? obstacle_to_moving(process) : NULL;
    if (obstacle)
        violation("handed_over_too_early", process, "%s", obstacle);
    check_settings(process, target);
    if (keeps_target(process))
        return;
    loads_check_ready(process, target);
    check_nothing_signed(process, target);
}

static bool could_reject_any(const struct table *source, const struct table *target)
{
    for (size_t i = 0; i < source->row_count; i++) {
        for (const struct version *version = source->rows[i]->latest; version; version = version->previous) {
            bool fits = !version->item || table_has_key(target, &target->key, version->item);
            for (size_t k = 0; fits && version->item && k < target->index_count; k++)
                fits = !table_key_fault(target, &target->indexes[k].key, version->item);
            if (!fits || item_get(version->item, SIGNATURE).size ||
                (scenario.defers_indexes && wire_flag(item_get(version->item, "group"), "BOOL")))
                return true;
        }
    }
    return false;
}

static void check_blame(const struct process *process)
{
    const struct table *target = table_find_even_deleted(scenario.target);
    if (wire_integer(process->report, "copy.rejected") && target &&
        !could_reject_any(table_find_even_deleted(scenario.source), target))
        violation("items_blamed", process, "it reports rejected items, yet the target takes every one");
}

/* A TTL that only the target was given is its owner's doing. */
static bool only_the_tool_wrote(const struct table *table)
{
    for (size_t i = 0; i < table->row_count; i++)
        for (const struct version *version = table->rows[i]->latest; version; version = version->previous)
            if (version->by.author != BY_TOOL &&
                (version->by.author != BY_EXPIRY || scenario.target_ttl_is_late))
                return false;
    return true;
}

/* Whether all of its changes since the migration began can still be read. */
static bool has_whole_stream(const struct table *table)
{
    const struct stream *stream = table->stream;
    return stream_is_on(stream) && !stream->older && now() - stream->creator.sent < 20 * HOUR;
}

static bool has_been_in_sync(void)
{
    const struct process *process = newest_process();
    while (process && !same(wire_text(process->report, "state"), "in_sync"))
        process = process->older;
    return process && !scenario.reverts;
}

/* Until it is in sync, an unfenced target is judged by records that may stay hidden for longer than a run
 * waits. A time limit shortens the wait for a record. An unverified copy leaves no telling which items it
 * put. */
static void check_accusation(const struct process *process)
{
    const struct table *target = table_find(scenario.target);
    if (target && !scenario.offline && (scenario.fenced || has_been_in_sync()) &&
        !process->command.time_limit && !scenario.unverified && has_finding(process, "foreign_writes") &&
        only_the_tool_wrote(target) && has_whole_stream(table_find_even_deleted(scenario.source)))
        violation("false_accusation", process, "nobody else has written to the target");
}

static bool is_alone(const struct process *process)
{
    for (const struct process *other = newest_process(); other; other = other->older)
        if (other != process && (process_is_alive(other) || other->number > process->number) &&
            other->command.verb == main_verb())
            return false;
    return true;
}

/* A run may leave a stream to the owner if it came late, and the run says so. One that is killed cannot. */
static void note_doubtful_streams(const struct process *process)
{
    bool says_so = process->killed || has_finding(process, "stream_left_on");
    const struct table *tables[] = {table_find(scenario.source), table_find(scenario.target)};
    for (size_t i = 0; i < GSI_COUNT(tables); i++)
        if (says_so && tables[i] && tables[i]->stream && tables[i]->stream->came_late)
            tables[i]->stream->is_owners = true;
}

static void check_success(const struct process *process, const char *state)
{
    enum verb verb = process->command.verb;
    bool done = hands_over(process) && same(state, "done");
    if (process->command.share || process->command.names_target)
        return;
    if (done && !handover.process)
        check_handover(process);
    else if (verb == APPLY && same(state, "in_sync") && process->evidence->last_target_scan &&
             table_find(scenario.target))
        loads_check_ready(process, table_find(scenario.target));
    else if (verb == COPY || verb == VERIFY)
        check_comparison_proof(process);
    else if (verb == APPLY && scenario.migration->route == IN_PLACE)
        check_derive_proof(process);
    if (verb == COPY && scenario.migration->route == PLAIN_COPY && !handover.process)
        handover = (struct handover){process, table_find(scenario.target), now()};
    if (done || (same(state, "aborted") && is_alone(process)))
        check_nothing_left_on(closer = process);
}

/* A run that finds the work done may end before the one that did it. A kept target has had no proof. */
static const struct process *prover_for(const struct process *process)
{
    if (process->command.keep_target && strstr(wire_text(process->report, "summary"), "without proof"))
        return process;
    for (const struct process *other = process; other; other = other->older)
        if ((other == process || process_is_alive(other)) && hands_over(other) && has_looked(other))
            return other;
    return process;
}

void check_end(struct process *process)
{
    const char *state = wire_text(process->report, "state");
    const struct command *command = &process->command;
    verdict_add(EXIT, format("%s%s %d", verb_name(command->verb),
                             command->keep_target ? " --keep-target" : "", process->exit_status));
    if (process->open_handles)
        violation("handles_left_open", process, "%d alarms and exchanges", process->open_handles);
    if (!finisher && hands_over(process) && same(state, "done"))
        finisher = prover_for(process);
    fences_check_end(process);
    note_doubtful_streams(process);
    if (process->killed)
        return;
    if (command->time_limit && !process->suspended_until &&
        now() - process->started > command->time_limit + TIME_LIMIT_GRACE)
        violation("time_limit_overrun", process, "it took %s", length_text(now() - process->started));
    check_blame(process);
    check_accusation(process);
    if (!process->exit_status)
        check_success(process, state);
    else
        loads_check_stop(process);
    evidence_close(process);
}

void check_at_rest(void)
{
    if (closer)
        check_nothing_left_on(closer);
}

void check_turn_around(void)
{
    struct stream *stream = handover.target->stream;
    if (stream_is_on(stream))
        stream->is_owners = true;
    finisher = closer = NULL;
    moved_at = NEVER;
    evidence_turn_around();
    fences_turn_around();
}
