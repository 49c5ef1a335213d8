#include "plan/loads.h"

#include <math.h>

#include "plan/finding.h"

/* Capacity is billed by the hour. A load aims at fifty minutes, so that the hour also holds the table's
 * creation, its change of billing mode, and a wrong guess. A small table gets one partition's worth. */
enum { LOAD_SECONDS = 3000, LEAST_LOAD_UNITS = 1000, READ_UNIT_BYTES = 4096, WRITE_UNIT_BYTES = 1024 };

/* During a load, only the catch-up reads the table, and nothing reads its indexes. */
enum { WRITES_PER_READ = 10, LEAST_READS = 100 };

static const char needs_recovery[] =
    "an export needs point-in-time recovery, which is off for the table or could not be read";

static const char needs_new_table[] =
    "the target exists already, and this is only for a table that add-gsi creates";

static const char *import_obstacle(const struct gsi_plan_context *context)
{
    const struct gsi_index_list *indexes = &context->plan->result->indexes;
    if (gsi_count_gsis(indexes) < indexes->count)
        return "an import cannot make an LSI";
    if (context->plan->derivation)
        return "an import takes items as they are, and cannot derive attributes";
    if (context->request->share.count)
        return "DynamoDB does an import by itself, so there is nothing for --shard to share";
    if (context->lacks_recovery)
        return needs_recovery;
    return NULL;
}

const char *gsi_load_obstacle(const struct gsi_plan_context *context, enum gsi_load_kind kind,
                              bool defers_indexes)
{
    if (!gsi_plan_rebuilds(context))
        return "a change in place fills no new table";
    if (kind == GSI_LOAD_DIRECT && !defers_indexes)
        return NULL;
    if (context->copies || (context->adopted && !context->resuming))
        return needs_new_table;
    if (defers_indexes && kind == GSI_LOAD_S3)
        return "an import builds the GSIs at no charge, so deferring them saves nothing";
    if (defers_indexes && !gsi_count_gsis(&context->plan->result->indexes))
        return "the new table has no GSI, and an LSI cannot be added later";
    return kind == GSI_LOAD_S3 ? import_obstacle(context) : NULL;
}

struct load_size {
    double items;
    double item_bytes;
    double item_units; /* of the table's own write capacity, which its LSIs draw on too */
};

static struct load_size sampled_size(const struct gsi_item_stats *stats)
{
    uint64_t units = stats->primary.write_units;
    for (size_t i = 0; i < stats->table->indexes.count; i++)
        units += stats->table->indexes.at[i].local ? stats->indexes[i].write_units : 0;
    double items = (double)stats->items;
    return (struct load_size){stats->table_items, (double)stats->bytes / items,
                              fmax((double)units / items, 1)};
}

/* Each LSI counts as a full copy. */
static struct load_size described_size(const struct gsi_table *source, const struct gsi_table *result)
{
    double items = (double)source->item_count;
    double item_bytes =
        items > 0 && source->size_bytes ? (double)source->size_bytes / items : WRITE_UNIT_BYTES;
    size_t copies = 1 + result->indexes.count - gsi_count_gsis(&result->indexes);
    return (struct load_size){items, item_bytes, ceil(item_bytes / WRITE_UNIT_BYTES) * (double)copies};
}

int64_t gsi_load_quota_share(size_t gsis, int64_t spare_units)
{
    return GSI_MAX(spare_units, 0) / 2 / (int64_t)(gsis + 1);
}

int64_t gsi_load_write_units(const struct gsi_request *request, const struct gsi_plan *plan,
                             const struct gsi_table *source, size_t gsis, int64_t spare_units)
{
    if (request->load_wcu)
        return request->load_wcu;
    struct load_size size =
        plan->stats && plan->stats->items ? sampled_size(plan->stats) : described_size(source, plan->result);
    struct gsi_pace pace = request->pace;
    pace.workers = 0;
    double read_per_s = gsi_budget_reads(source, &pace, GSI_ROLE_SOURCE, 0).units_per_s;
    double units = fmin(fmax(size.items * size.item_units / LOAD_SECONDS, LEAST_LOAD_UNITS),
                        read_per_s * READ_UNIT_BYTES / size.item_bytes * size.item_units);
    if (pace.max_wcu > 0)
        units = fmin(units, pace.max_wcu);
    return GSI_MIN((int64_t)ceil(fmin(units, GSI_TABLE_QUOTA)), gsi_load_quota_share(gsis, spare_units));
}

void gsi_load_provision(struct gsi_table *table, int64_t units)
{
    table->on_demand = false;
    for (struct gsi_table_part part = {0}; gsi_table_next_part(table, &part);)
        part.throughput->provisioned =
            (struct gsi_units){part.index ? 1 : GSI_MAX(units / WRITES_PER_READ, LEAST_READS), units};
}

static const char *advice_on(const char *obstacle)
{
    if (obstacle == needs_recovery)
        return "Turn that on, or leave the option out";
    return obstacle == needs_new_table ? "Name another table with --target, or leave the option out"
                                       : "Leave the option out";
}

void gsi_plan_judge_load(const struct gsi_plan_context *context, json_t *findings)
{
    const struct gsi_load_route *load = &context->request->wanted.load;
    if (context->resuming || gsi_load_route_is_default(load))
        return;
    const char *of_kind = load->kind ? gsi_load_obstacle(context, load->kind, false) : NULL;
    const char *obstacle = of_kind ? of_kind : gsi_load_obstacle(context, load->kind, load->defers_indexes);
    const char *option = of_kind ? "--load" : "--defer-indexes";
    /* A pipeline may give every change the same options, and only some of those changes are rebuilds. */
    if (!gsi_plan_rebuilds(context))
        gsi_finding_note(findings, "load_unfit", "%s has no effect: %s", option, obstacle);
    else if (!obstacle && load->kind == GSI_LOAD_S3 && context->request->load_wcu)
        gsi_finding_note(findings, "load_unfit",
                         "--load-wcu has no effect: an import uses no write capacity");
    else if (obstacle)
        gsi_finding_add(findings, "error", "load_unfit", NULL,
                        gsi_json_format("%s does not suit this rebuild of %s: %s. %s", option,
                                        context->source->label, obstacle, advice_on(obstacle)));
}
