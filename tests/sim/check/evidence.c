#include "check/evidence.h"

#include "core/trace.h"
#include "service/observer.h"

/* The service's clock reaches a run only to within this. */
#define CLOCK_DOUBT (10 * SECOND)

struct handover handover;

static bool had_consent_for_signed;

/* For each verb: the stretch of scans without a long pause, and whether its last run left work undone. */
static struct {
    micros since, last;
    bool unfinished;
} scanning[VERB_COUNT];

static void note_scanning(const struct process *process)
{
    enum verb verb = process->command.verb;
    struct evidence *evidence = process->evidence;
    if (now() - scanning[verb].last > LONGEST_PAUSE)
        scanning[verb].since = now();
    scanning[verb].last = now();
    if (evidence->continues)
        evidence->scanning_since = scanning[verb].since;
    else
        evidence->scanning_since =
            GSI_MAX(evidence->scanning_since ? evidence->scanning_since : now(), scanning[verb].since);
}

void evidence_open(struct process *process)
{
    enum verb verb = process->command.verb;
    process->evidence = keep(sizeof *process->evidence);
    process->evidence->source_capacity = table_find_even_deleted(scenario.source)->capacity;
    process->evidence->source = scenario.source;
    had_consent_for_signed |= process->command.allow_signed;
    process->evidence->continues = scanning[verb].unfinished;
    scanning[verb].unfinished = true;
    if (process->evidence->continues && now() - scanning[verb].last <= LONGEST_PAUSE)
        note_scanning(process);
}

void evidence_close(const struct process *process)
{
    if (!process->exit_status && !process->command.share && process->evidence->last_target_scan)
        scanning[process->command.verb].unfinished = false;
}

void evidence_turn_around(void)
{
    handover = (struct handover){0};
    memset(scanning, 0, sizeof scanning);
}

bool signed_items_are_allowed(void)
{
    return had_consent_for_signed;
}

bool is_migrated(const struct table *table)
{
    return same(table->name, scenario.source) || same(table->name, scenario.target);
}

bool is_managed(const struct table *table)
{
    return same(table->name, scenario.target) && (table->creator.author == BY_TOOL || scenario.reverts);
}

void observe_scan(const struct request *request, const struct table *table)
{
    const struct process *process = request->from.process;
    if (!process || !is_migrated(table))
        return;
    note_scanning(process);
    if (same(table->name, scenario.target))
        process->evidence->last_target_scan = now();
}

micros last_look(const struct evidence *evidence, micros stream_off)
{
    return GSI_MAX(stream_off, evidence->last_target_scan ? evidence->scanning_since : 0);
}

bool hands_over(const struct process *process)
{
    const struct command *command = &process->command;
    return (command->verb == CUTOVER && !command->names_target) ||
           (command->verb == APPLY && scenario.offline);
}

/* A repair is part of a rebuild that is open, and otherwise a job by itself. */
static int job_of(const struct process *process)
{
    enum verb verb = process->command.verb;
    if (verb == VERIFY && (scenario.migration->route != REBUILD || handover.process))
        return VERB_COUNT + process->number;
    return verb == COPY ? COPY : APPLY;
}

bool same_job(const struct process *a, const struct process *b)
{
    return a && b && a->evidence->source == b->evidence->source && job_of(a) == job_of(b);
}

bool has_finding(const struct process *process, const char *code)
{
    for (struct walk finding = walk_of(wire_at(process->report, "findings")); walk_next(&finding);)
        if (same(wire_text(finding.value, "code"), code))
            return true;
    return false;
}

bool report_names(const struct process *process, const struct table *table, const struct row *row)
{
    for (struct walk finding = walk_of(wire_at(process->report, "findings")); walk_next(&finding);) {
        for (struct walk named = walk_of(wire_at(finding.value, "items")); walk_next(&named);) {
            const struct item *key = item_parse(wire_at(named.value, "key"));
            if (table_has_key(table, &table->key, key) && table_row(table, key) == row)
                return true;
        }
    }
    return false;
}

/* A managed target gets the source's TTL at cutover. */
bool will_expire(const struct table *table, const struct item *item)
{
    if (is_managed(table) && !table->ttl_attribute)
        table = table_find_even_deleted(scenario.source);
    return item_expiry(item, table->ttl_attribute) <= now() + CLOCK_DOUBT;
}

const char *version_text(const struct version *version)
{
    if (!version)
        return "nothing, ever";
    const struct process *process = version->by.process;
    return format("%s (by %s at %s)", item_text(version->item),
                  process ? process->name : author_name(version->by.author), moment_text(version->at));
}
