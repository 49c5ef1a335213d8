/* What no run may do, judged as the service does it. */
#include "check/evidence.h"
#include "check/fences.h"
#include "check/proof.h"
#include "check/verdict.h"
#include "core/trace.h"
#include "service/habits.h"
#include "service/observer.h"
#include "service/policy.h"
#include "service/stream.h"

/* From the last look at a stream to a write: a record's delay, a read, a save, and the write deadline. */
#define BLIND_SPELL (10 * SECOND)

/* When writes by others began that the run could not have known of as it sent this request. */
static micros blind_from(const struct origin *by)
{
    return GSI_MAX(by->sent - BLIND_SPELL,
                   by->process->started - (scenario.fenced ? LONGEST_POLICY_READ_LAG : LONGEST_RECORD_DELAY));
}

/* The same for one version. A run that lifts the watch on the target answers for what happens meanwhile. */
static micros blind_to(const struct origin *by, const struct version *version)
{
    micros lifted = by->process->evidence->target_stream_off;
    return version && !version->shard && lifted && lifted < version->at ? by->sent : blind_from(by);
}

/* A repair that began before the rebuild did is no part of it. */
static bool came_first(const struct process *repair, const struct process *other)
{
    return repair->command.verb == VERIFY && repair->started < other->evidence->first_write;
}

/* By when they were sent: a write that lands late is judged by what it damages. */
static void check_only_writer(const struct origin *by)
{
    const struct process *process = by->process;
    struct evidence *own = process->evidence;
    own->first_write = own->first_write ? GSI_MIN(own->first_write, by->sent) : by->sent;
    own->last_write = GSI_MAX(own->last_write, by->sent);
    for (const struct process *other = newest_process(); other; other = other->older) {
        int share = process->command.share, other_share = other->command.share;
        if (other != process && same_job(process, other) && !came_first(process, other) &&
            !came_first(other, process) && (!share || !other_share || share == other_share) &&
            other->evidence->first_write < own->last_write && own->first_write < other->evidence->last_write)
            violation("two_writers", process, "its writes and those of %s are interleaved", other->name);
    }
}

static void check_source_change(const struct version *version)
{
    const struct item *old = version->previous ? version->previous->item : NULL;
    const struct process *process = version->by.process;
    bool derives = scenario.migration->route == IN_PLACE && process->command.verb == APPLY && old;
    const struct item *bare = derives ? item_with(old, "label", (struct gsi_span){0}) : NULL;
    if (!derives || !item_equal(version->item, migrated(bare)) ||
        (!item_equal(bare, old) && !process->command.overwrite))
        violation("source_item_changed", process, "%s became %s", version_text(version->previous),
                  item_text(version->item));
}

/* With no old image to compare the target with, a change in the source explains any difference. */
static bool source_explains(const struct process *process, const struct row *row)
{
    const struct table *source = table_find_even_deleted(scenario.source);
    const struct row *origin = scenario.migration->new_key ? NULL : table_row(source, row->key);
    const struct version *applied = row->latest->previous;
    while (applied && applied->by.author != BY_TOOL)
        applied = applied->previous;
    for (const struct version *change = origin ? origin->latest : NULL; change; change = change->previous) {
        bool unapplied = origin->record_reader == process || !applied || change->at > applied->at;
        if (change->shard && !stream_has_old_images(change->shard->stream) && unapplied)
            return process->command.verb != COPY && scenario.migration->route == REBUILD;
    }
    return false;
}

/* An --overwrite gives up what a rebuild's target held then, even if a later run has to finish the job. */
static bool was_given_up(const struct process *process, const struct version *version)
{
    for (const struct process *other = newest_process(); other; other = other->older)
        if (other->command.overwrite && other->command.verb != COPY && same_job(process, other) &&
            version->at < other->ended)
            return true;
    return false;
}

/* A revert may replace an item that the migration before it carried over, with or without a label. */
static bool was_carried_over(const struct item *item)
{
    const struct table *source = table_find_even_deleted(scenario.source);
    if (!scenario.reverts || !table_has_key(source, &source->key, item))
        return false;
    const struct row *row = table_row(source, item);
    item = item_with(item, "label", (struct gsi_span){0});
    for (const struct version *version = row ? row->latest : NULL; version; version = version->previous)
        if (version->item && item_equal(item_with(version->item, "label", (struct gsi_span){0}), item))
            return true;
    return false;
}

/* Whether this version of the row is someone else's item, which the run could have known and had to spare. */
static bool is_protected(const struct process *process, const struct table *table, const struct row *row,
                         const struct version *version, micros blind)
{
    return version && version->item && version->by.author != BY_TOOL && version->at < blind &&
           !will_expire(table, version->item) && !source_explains(process, row) &&
           !was_given_up(process, version) && !was_carried_over(version->item);
}

/* Whether a source version would be at this row of the target, and not have expired there. */
static bool stays_at(const struct table *target, const struct row *row, const struct item *item)
{
    return item && table_has_key(target, &target->key, migrated(item)) &&
           table_row(target, migrated(item)) == row && !will_expire(target, item) &&
           !will_expire(table_find_even_deleted(scenario.source), item);
}

/* Whether the catch-up has put back an item that someone deleted from the target, although the source's
 * records show that it was there all along. */
static bool undoes_a_delete(const struct table *target, const struct row *row)
{
    const struct version *version = row->latest, *old = version->previous;
    const struct version *copied = old ? old->previous : NULL;
    const struct process *process = version->by.process;
    if (!copied || old->item || old->by.author == BY_TOOL || old->at >= blind_from(&version->by) ||
        !copied->item || copied->by.author != BY_TOOL || was_given_up(process, old) ||
        (process->command.verb != SYNC && process->command.verb != CUTOVER) || scenario.offline)
        return false;
    if (old->by.author == BY_EXPIRY && scenario.target_ttl_is_late) /* the source keeps it */
        return false;
    const struct table *source = table_find_even_deleted(scenario.source);
    const struct row *origin =
        table_has_key(source, &source->key, copied->item) ? table_row(source, copied->item) : NULL;
    const struct version *change = origin ? origin->latest : NULL;
    for (; change && stays_at(target, row, change->item); change = change->previous) {
        if (item_equal(migrated(change->item), copied->item))
            return true;
        /* Without an old image, nothing shows whether the item had expired. */
        if (change->shard && (scenario.source_ttl || scenario.target_ttl) &&
            !stream_has_old_images(change->shard->stream))
            return false;
    }
    return false;
}

/* Whether a copy that began after the completed one has put back an item deleted from the target since. */
static bool revives_after_a_copy(const struct version *version)
{
    const struct version *old = version->previous;
    return version->by.process->command.verb == COPY && !version->by.process->command.refill &&
           version->by.process->started > handover.process->ended && old && !old->item &&
           old->by.author != BY_EXPIRY && old->at > handover.at && old->at < version->by.process->started;
}

static bool repeats_a_finished_share(const struct process *process)
{
    for (const struct process *other = process->older; other && process->command.share; other = other->older)
        if (!other->run && !other->exit_status && other->command.share == process->command.share &&
            other->started < handover.at && same_job(process, other))
            return process->started - handover.at < HOUR;
    return false;
}

static void check_target_change(const struct table *table, const struct row *row)
{
    const struct version *version = row->latest, *old = version->previous;
    const struct process *process = version->by.process;
    bool in_service = handover.target == table;
    if (in_service && version->by.late && version->by.sent < handover.at) {
        if (!report_names(handover.process, table, row))
            violation("late_write_in_service", process, "sent at %s, it replaced %s",
                      moment_text(version->by.sent), version_text(old));
    } else if (process->command.keep_target && process->command.verb == CUTOVER) {
        violation("kept_target_written", process, "it replaced %s", version_text(old));
    } else if (process->command.overwrite) {
        return;
    } else if (in_service && (scenario.migration->route == REBUILD || repeats_a_finished_share(process))) {
        violation("write_after_handover", process, "%s became %s", version_text(old),
                  item_text(version->item));
    } else if (is_protected(process, table, row, old, blind_to(&version->by, old))) {
        violation(version->item ? "foreign_item_replaced" : "foreign_item_deleted", process, "%s",
                  version_text(old));
    } else if (undoes_a_delete(table, row) || (in_service && revives_after_a_copy(version))) {
        violation("foreign_delete_undone", process, "%s", version_text(old));
    }
}

/* Both tables have names of their own. An import cannot be kept from loading an item. */
static void check_signature(const struct version *version, bool is_source)
{
    const struct process *process = version->by.process;
    const struct item *item = is_source && version->previous ? version->previous->item : version->item;
    bool is_imported = scenario.load == THROUGH_S3 && !version->previous;
    if (item_get(item, SIGNATURE).size && !is_imported && !signed_items_are_allowed())
        violation("signature_broken", process, "%s", version_text(version));
}

void observe_item_change(const struct table *table, const struct row *row)
{
    const struct version *version = row->latest;
    bool is_source = same(table->name, scenario.source);
    if (!is_migrated(table))
        return;
    TRACE(DETAIL, "item", "%s %s: %s", table->name, item_text(row->key), version_text(version));
    if (is_source && handover.process && scenario.fenced && version->by.author == BY_APPLICATION &&
        source_reopened_at() == NEVER && !keeps_target(handover.process))
        violation("write_to_retired_table", handover.process, "%s", version_text(version));
    if (!version->by.process)
        return;
    check_only_writer(&version->by);
    check_signature(version, is_source);
    if (is_source)
        check_source_change(version);
    else
        check_target_change(table, row);
}

void observe_table_change(const struct request *request, const struct table *table)
{
    if (request->from.process && is_migrated(table))
        check_only_writer(&request->from);
}

static bool resumes_an_abort(const struct process *process)
{
    const struct process *other = process->older;
    while (other && other->command.verb != ABORT)
        other = other->older;
    return other && same(wire_text(other->report, "state"), "aborting");
}

void observe_table_deletion(const struct request *request, const struct table *table)
{
    const struct process *process = request->from.process;
    if (!process)
        return;
    if (same(table->name, scenario.source))
        violation("source_deleted", process, "DeleteTable");
    if (!same(table->name, scenario.target) || process->command.overwrite)
        return;
    if (table->creator.author != BY_TOOL || scenario.reverts || handover.target == table)
        violation(request->from.late ? "late_table_deletion" : "foreign_table_deleted", process,
                  "it is the owner's, or in service");

    /* Closing the stream and comparing the tables both take time, in which a write is not seen. */
    micros look = last_look(process->evidence, process->evidence->target_stream_off);
    micros blind = blind_from(&request->from);
    if (look)
        blind = GSI_MAX(GSI_MIN(blind, look), request->from.sent - LONGEST_PAUSE);
    for (size_t i = 0; i < table->row_count; i++) {
        const struct version *version = table->rows[i]->latest;
        if (is_protected(process, table, table->rows[i], version, blind))
            violation(resumes_an_abort(process) ? "foreign_items_dropped_on_retry" : "foreign_items_dropped",
                      process, "the deleted table held %s", version_text(version));
    }
}

/* A run that began while the owner had no stream, and failed just before this one came on, may have asked
 * for it for all that is known. */
static bool may_be_ours(const struct stream *stream)
{
    if (stream->came_late)
        return true;
    if (!stream->older || !same(stream->view, "NEW_AND_OLD_IMAGES"))
        return false;
    for (const struct process *process = newest_process(); process; process = process->older)
        if (process->exit_status && stream->older->turned_off < process->started &&
            process->started < stream->creator.sent && stream->creator.sent < process->ended + 15 * SECOND)
            return true;
    return false;
}

/* A plain cutover may finish one that began with --close-stream. */
static bool may_close_owners_stream(const struct process *process)
{
    const struct process *asker = process;
    while (asker && !asker->command.close_stream)
        asker = asker->older;
    return process->command.verb == CUTOVER && asker && asker->ended > window_fell_at();
}

static void check_owners_stream_off(const struct process *process, struct stream *stream)
{
    stream->closer = process;
    if (!same(stream->table->name, scenario.source) || !may_close_owners_stream(process))
        violation("owner_stream_turned_off", process, "%s", stream->arn);
    else if (!source_was_retired() ||
             (source_reopened_at() == NEVER && policy_answers(stream->table) != MAY_REFUSE))
        violation("owner_stream_closed_early", process, "the source is not closed for good");
    verdict_add(REACHED, "the owner's stream is closed");
}

void observe_stream_off(const struct request *request, struct stream *stream)
{
    const struct process *process = request->from.process;
    if (!process)
        return;
    if (handover.target == stream->table && scenario.owner_view)
        violation("carried_stream_turned_off", process, "%s", stream->arn);
    else if (stream->is_owners && (may_close_owners_stream(process) || !may_be_ours(stream)))
        check_owners_stream_off(process, stream);
    if (same(stream->table->name, scenario.source))
        process->evidence->source_stream_off = now();
    else
        process->evidence->target_stream_off = now();
}

/* Whether a run has read this stream for a rebuild that is still open. */
static bool is_followed(const struct stream *stream)
{
    const struct process *reader = NULL;
    for (size_t i = 0; i < stream->shard_count; i++)
        if (stream->shards[i]->reader && (!reader || stream->shards[i]->reader->number > reader->number))
            reader = stream->shards[i]->reader;
    const struct process *later = newest_process();
    while (later && later->command.verb != ABORT && later != reader)
        later = later->older;
    return later && later->command.verb != ABORT;
}

/* An owner who turns a stream off may be about to turn another on, which fails if add-gsi got in between. */
void observe_stream_on(const struct request *request, struct stream *stream)
{
    const struct stream *before = stream->older;
    if (!request->from.process || !same(stream->table->name, scenario.source) || !before ||
        !before->is_owners)
        return;
    if (before->closer && same(before->view, stream->view) &&
        before->closer->evidence->source == scenario.source)
        stream->is_owners = true; /* it undoes --close-stream */
    else if (is_followed(before))
        violation("owner_stream_displaced", request->from.process, "it turned its own on in place of %s",
                  before->arn);
}

void observe_unmodelled(const struct request *request, const char *what)
{
    violation("not_modelled", request->from.process, "teach the simulator %s", what);
}
