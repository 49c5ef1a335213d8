#include "check/loads.h"

#include <inttypes.h>

#include "check/evidence.h"
#include "check/verdict.h"
#include "service/observer.h"
#include "service/stream.h"

/* Less than a stream keeps, so that a position that was taken since then is still good. */
#define YOUNG_REBUILD (22 * HOUR)

void observe_second_export(const struct request *request, const struct table *table,
                           const struct request *first)
{
    const struct process *oldest = newest_process();
    for (const struct process *each = oldest; each; each = each->older) {
        if (each->command.verb == ABORT)
            return;
        oldest = each;
    }
    bool is_followed = stream_is_on(table->stream) && table->stream->creator.sent < first->from.sent &&
                       now() - oldest->started < YOUNG_REBUILD;
    if (scenario.offline || is_followed)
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

static bool has_finding(const struct process *process, const char *code)
{
    for (struct walk finding = walk_of(wire_at(process->report, "findings")); walk_next(&finding);)
        if (same(wire_text(finding.value, "code"), code))
            return true;
    return false;
}

void loads_check_stop(const struct process *process)
{
    const struct table *target = table_find(scenario.target);
    if (scenario.load != PROVISIONED || scenario.capacity || scenario.shares || !target ||
        process != newest_process() || !process->evidence->first_write || process->suspended_until ||
        !same(wire_text(process->report, "state"), "copying"))
        return;
    if (target->capacity.write == 1)
        verdict_add(REACHED, "a stopped load is lowered");
    else if (target->capacity.write && !has_finding(process, "capacity_raised"))
        violation("capacity_left_in_silence", process, "%" PRId64 " write units", target->capacity.write);
}
