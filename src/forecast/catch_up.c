#include "forecast/catch_up.h"

#include <math.h>

#include "plan/finding.h"
#include "plan/pause.h"

/* GetRecords calls a second on one shard, as stream/shard_pace.c makes them. */
#define IDLE_CALLS_PER_S 0.5
#define TRICKLE_CALLS_PER_S 1.0
#define BUSY_CALLS_PER_S 4.0
#define BUSY_SHARED_CALLS_PER_S 2.0 /* on the owner's stream */
#define RECORDS_A_BUSY_CALL 10.0

/* The most changes a second that catch-up can apply, and what holds it there. */
struct ceiling {
    double changes_per_s;
    struct gsi_budget budget;
    bool by_reads;
};

/* add-gsi's own stream has both images. */
static bool lacks_new_images(const struct gsi_plan_context *context)
{
    return context->owners_stream && !gsi_view_has_new_images(gsi_table_stream_view(context->source));
}

static bool reads_both_tables(const struct gsi_plan_context *context)
{
    return lacks_new_images(context) || !context->fences.fenced;
}

double gsi_catch_up_changes_per_s(const struct gsi_tally *tally)
{
    return tally->context->plan->offline
               ? 0
               : tally->application.write_units_per_s / gsi_source_units_an_item(tally->context);
}

double gsi_catch_up_key_units(const struct gsi_tally *tally)
{
    return fmax(ceil(tally->source.bytes / fmax(tally->source.items, 1) / 4096), 1);
}

void gsi_catch_up_begin(struct gsi_tally *tally)
{
    tally->changes_per_s = gsi_catch_up_changes_per_s(tally);
    if (reads_both_tables(tally->context))
        tally->catch_up_reads_per_s = tally->changes_per_s * gsi_catch_up_key_units(tally);
}

/* Without a fence, the target's stream is read as well. */
static double stream_calls_per_s(const struct gsi_tally *tally, double changes_per_s)
{
    double shards = gsi_pause_guess_shards(tally->context->source, tally->source.bytes);
    double streams = tally->context->fences.fenced ? 1 : 2;
    double records_per_s = changes_per_s / shards;
    double least = GSI_CLAMP(records_per_s, IDLE_CALLS_PER_S, TRICKLE_CALLS_PER_S);
    double most = tally->context->owners_stream ? BUSY_SHARED_CALLS_PER_S : BUSY_CALLS_PER_S;
    return streams * shards * GSI_CLAMP(records_per_s / RECORDS_A_BUSY_CALL, least, most);
}

/* Of `units` that write every item. An empty table's items are taken to be small. */
static double units_a_change(const struct gsi_tally *tally, double units)
{
    return fmax(units / fmax(tally->source.items, 1), 1);
}

void gsi_catch_up_charge(struct gsi_tally *tally, const struct gsi_table *target, enum gsi_role role,
                         double seconds)
{
    if (tally->context->plan->offline)
        return;
    enum gsi_cost_kind interrupted = tally->kind;
    double changes_per_s = gsi_catch_up_changes_per_s(tally);
    double changes = changes_per_s * seconds;
    double reads = reads_both_tables(tally->context) ? changes * gsi_catch_up_key_units(tally) : 0;
    double calls = stream_calls_per_s(tally, changes_per_s) * seconds;
    tally->kind = GSI_COST_CATCH_UP;
    gsi_tally_charge(tally, tally->context->source, reads, 0);
    gsi_tally_charge(tally, target, reads,
                     changes * units_a_change(tally, gsi_tally_writes(tally, target, role).all_units));
    tally->dollars[GSI_COST_CATCH_UP] += calls * tally->prices.million_stream_calls / 1e6;
    tally->changes += changes;
    tally->stream_calls += calls;
    tally->kind = interrupted;
}

static void lower(struct ceiling *ceiling, struct gsi_budget budget, double units_a_change, bool by_reads)
{
    double changes_per_s = gsi_budget_rate(&budget) / units_a_change;
    if (changes_per_s < ceiling->changes_per_s)
        *ceiling = (struct ceiling){changes_per_s, budget, by_reads};
}

static struct ceiling ceiling_of(const struct gsi_tally *tally, const struct gsi_table *target,
                                 enum gsi_role role)
{
    struct ceiling ceiling = {.changes_per_s = INFINITY};
    struct gsi_writes writes = gsi_tally_writes(tally, target, role);
    lower(&ceiling, writes.budget, units_a_change(tally, writes.table_units), false);
    if (reads_both_tables(tally->context)) {
        lower(&ceiling, tally->source_reads, gsi_catch_up_key_units(tally), true);
        lower(&ceiling, gsi_tally_read_budget(tally, target, role), gsi_catch_up_key_units(tally), true);
    }
    return ceiling;
}

struct gsi_work gsi_catch_up_backlog(const struct gsi_tally *tally, const struct gsi_table *target,
                                     enum gsi_role role, double seconds)
{
    struct ceiling ceiling = ceiling_of(tally, target, role);
    double arriving_per_s = gsi_catch_up_changes_per_s(tally);
    double units = units_a_change(tally, gsi_tally_writes(tally, target, role).table_units);
    if (ceiling.changes_per_s * units > GSI_TABLE_QUOTA && target->on_demand)
        ceiling =
            (struct ceiling){GSI_TABLE_QUOTA / units, {.limit = "the changes that wait for the load to end"}};
    double spare_per_s =
        fmax(ceiling.changes_per_s - arriving_per_s, GSI_LEAST_SHARE * ceiling.changes_per_s);
    return gsi_work_of(arriving_per_s * seconds / spare_per_s, ceiling.budget.limit);
}

static const char *why_it_reads(const struct gsi_plan_context *context)
{
    return lacks_new_images(context)
               ? "the table's stream has no new images, so each change is read from both tables, and "
               : "there are no fences, so each change is read from both tables, and ";
}

void gsi_catch_up_judge(const struct gsi_tally *tally, const struct gsi_table *target, enum gsi_role role,
                        json_t *findings)
{
    const struct gsi_plan_context *context = tally->context;
    const struct gsi_table *source = context->source;
    struct ceiling ceiling = ceiling_of(tally, target, role);
    if (context->plan->offline || context->resuming || isinf(ceiling.changes_per_s))
        return;
    const char *cause = ceiling.by_reads ? why_it_reads(context) : "";
    const char *remedy = ceiling.by_reads
                             ? "Raise that capacity, --read-percent or --max-rcu, or use --offline"
                             : "Raise that limit, which a new table takes from the source, or use --offline";
    double changes_per_s = gsi_catch_up_changes_per_s(tally);
    int64_t most_units =
        source->on_demand ? source->throughput.cap.write : source->throughput.provisioned.write;
    double most_per_s = most_units ? (double)most_units / gsi_source_units_an_item(context) : INFINITY;
    if (changes_per_s >= ceiling.changes_per_s)
        gsi_finding_warn(
            findings, "catch_up_too_slow",
            "catch-up will not converge: %s%s follows about %.0f changes a second, where %s took "
            "about %.0f over the last day. %s",
            cause, ceiling.budget.limit, floor(ceiling.changes_per_s), source->label, ceil(changes_per_s),
            remedy);
    else if (!tally->application.known && most_per_s > ceiling.changes_per_s)
        gsi_finding_add(
            findings, lacks_new_images(context) && ceiling.by_reads && most_units ? "warning" : "note",
            "catch_up_limit", NULL,
            gsi_json_format(
                "catch-up will not converge above about %.0f changes a second: %s%s allows no more. "
                "CloudWatch does not tell how many %s takes",
                ceil(ceiling.changes_per_s), cause, ceiling.budget.limit, source->label));
}
