#include "check/loads.h"

#include <inttypes.h>

#include "check/evidence.h"
#include "check/verdict.h"
#include "service/observer.h"
#include "service/stream.h"

/* Less than a stream keeps, so that a position that was taken since then is still good. */
#define YOUNG_REBUILD (22 * HOUR)

/* Whether the source's stream has every change since the first run, and no abort has begun another rebuild.
 */
static bool is_followed_throughout(const struct table *source)
{
    micros began = now();
    for (const struct process *each = newest_process(); each; each = each->older) {
        if (each->command.verb == ABORT)
            return false;
        began = each->started;
    }
    const struct stream *stream = source->stream;
    return scenario.offline || (stream_is_on(stream) && !stream->older && now() - began < YOUNG_REBUILD);
}

void observe_second_export(const struct request *request, const struct table *table,
                           const struct request *first)
{
    if (is_followed_throughout(table))
        violation("exported_twice", request->from.process, "the first was %s's", first->from.process->name);
}

static void check_index(const struct process *process, struct table *target, const char *name)
{
    const struct table_index *index = table_find_index(target, name);
    if (!index || !same(index->status, "ACTIVE")) {
        violation("index_not_ready", process, "%s is %s", name, index ? index->status : "missing");
        return;
    }
    for (size_t i = 0; i < target->row_count; i++) {
        const struct version *version = target->rows[i]->latest;
        if (version->item && version->by.author == BY_TOOL &&
            table_key_fault(target, &index->key, version->item))
            violation("left_out_of_index", process, "%s lacks %s", name, version_text(version));
    }
}

void loads_check_ready(const struct process *process, struct table *target)
{
    const struct table *source = table_find_even_deleted(scenario.source);
    if (scenario.reverts || !is_managed(target))
        return;
    if (!source->capacity.read && target->capacity.read)
        violation("left_provisioned", process, "at %" PRId64 " write units", target->capacity.write);
    if (scenario.migration->index)
        check_index(process, target, scenario.migration->index);
    if (scenario.has_gsi)
        check_index(process, target, "by-shelf");
    if (scenario.load != DIRECT || scenario.defers_indexes)
        verdict_add(REACHED,
                    format("in sync by %s%s", load_text(), scenario.defers_indexes ? ", deferred" : ""));
}

static bool holds_only_ours(const struct table *target)
{
    for (size_t i = 0; i < target->row_count; i++)
        for (const struct version *version = target->rows[i]->latest; version; version = version->previous)
            if (version->by.author != BY_TOOL || !same_job(version->by.process, target->creator.process) ||
                version->by.late)
                return false;
    return true;
}

/* What an import has lost, and what the source has changed since the export, is repaired without asking.
 * A time limit shortens the wait for a record, so a run that has one may refuse. */
static void check_import_is_trusted(const struct process *process, const struct table *target)
{
    if (process->command.verb == APPLY && !scenario.offline && has_finding(process, "foreign_writes") &&
        !process->command.time_limit && same(wire_text(process->report, "state"), "verifying") &&
        is_followed_throughout(table_find_even_deleted(scenario.source)) && holds_only_ours(target))
        violation("import_taken_for_foreign", process, "%s", wire_text(process->report, "error.message"));
}

void loads_check_stop(const struct process *process)
{
    const struct table *target = table_find(scenario.target);
    if (target && scenario.load == THROUGH_S3)
        check_import_is_trusted(process, target);
    if (scenario.load != PROVISIONED || scenario.capacity || scenario.shares || !target ||
        process != newest_process() || !process->evidence->first_write || process->suspended_until ||
        !same(wire_text(process->report, "state"), "copying"))
        return;
    if (target->capacity.write == 1)
        verdict_add(REACHED, "a stopped load is lowered");
    else if (target->capacity.write && !has_finding(process, "capacity_raised"))
        violation("capacity_left_in_silence", process, "%" PRId64 " write units", target->capacity.write);
}
