#include "table/capacity.h"

#include <inttypes.h>
#include <math.h>

#include "table/control.h"
#include "table/traffic.h"

/* CloudWatch averages over minutes, and so understates a peak. The margin also keeps a slightly higher peak
 * from causing a second pre-warming, which takes minutes. */
#define PEAK_MARGIN 1.5

struct gsi_capacity {
    struct gsi_client *source_client;
    struct gsi_task *task;
    const struct gsi_table *source;
    enum gsi_capacity_scope scope;
    struct gsi_control *control;
    struct gsi_table *target;
    struct gsi_table *wanted; /* NULL until the target is described */
    struct gsi_traffic traffic;
    bool warm_chosen;

    enum gsi_capacity_change change; /* the next one */
    bool changing;
    struct gsi_error refusal;
    struct gsi_error refused_decrease;
    struct gsi_buf shortfall;
};

struct gsi_capacity *gsi_capacity_new(struct gsi_client *source_client, const struct gsi_table *source,
                                      struct gsi_client *target_client, const struct gsi_table *target,
                                      enum gsi_capacity_scope scope)
{
    struct gsi_capacity *capacity = gsi_alloc(1, sizeof *capacity);
    capacity->source_client = source_client;
    capacity->task = gsi_client_task(target_client);
    capacity->source = source;
    capacity->scope = scope;
    capacity->control = gsi_control_new(target_client, gsi_table_address(target));
    capacity->target = gsi_table_copy(target);
    return capacity;
}

void gsi_capacity_free(struct gsi_capacity *capacity)
{
    if (!capacity)
        return;
    gsi_control_free(capacity->control);
    gsi_table_free(capacity->target);
    gsi_table_free(capacity->wanted);
    gsi_traffic_free(&capacity->traffic);
    gsi_buf_free(&capacity->shortfall);
    free(capacity);
}

static bool differs(const struct gsi_capacity *capacity, enum gsi_capacity_change change)
{
    json_t *request = gsi_throughput_request(change, capacity->target, capacity->wanted);
    bool any = request != NULL;
    json_decref(request);
    return any;
}

/* The warm units to have, given those of the source; 0 if the target has enough. */
static int64_t warm_units(int64_t source, int64_t target, struct gsi_traffic_summary traffic)
{
    double peak = traffic.known ? traffic.peak_per_s : (double)source;
    return fmin(peak, (double)source) > (double)target
               ? (int64_t)fmin(ceil(PEAK_MARGIN * peak), (double)source)
               : 0;
}

/* Pre-warming is billed, so the source's warm throughput is cut down to what its traffic needs. A new GSI
 * goes by the table's writes. */
static void limit_warm_throughput(struct gsi_capacity *capacity)
{
    for (struct gsi_table_part part = {0}; gsi_table_next_part(capacity->wanted, &part);) {
        const struct gsi_index *index =
            part.index ? gsi_index_find(&capacity->target->indexes, part.index) : NULL;
        const struct gsi_index *old = index ? gsi_index_find(&capacity->source->indexes, part.index) : NULL;
        struct gsi_units now = (index ? &index->throughput : &capacity->target->throughput)->warm;
        struct gsi_units *warm = &part.throughput->warm;
        const char *writer = old && gsi_index_equal(old, index) ? part.index : NULL;
        warm->read = warm_units(warm->read, GSI_MAX(now.read, GSI_NEW_TABLE_WARM_READS),
                                gsi_traffic_of(&capacity->traffic, part.index, GSI_TRAFFIC_READS));
        warm->write = warm_units(warm->write, GSI_MAX(now.write, GSI_NEW_TABLE_WARM_WRITES),
                                 gsi_traffic_of(&capacity->traffic, writer, GSI_TRAFFIC_WRITES));
    }
}

/* CloudWatch is asked only if the source's warm throughput is more than the target's. */
static bool choose_warm_throughput(struct gsi_capacity *capacity)
{
    if (capacity->warm_chosen)
        return true;
    limit_warm_throughput(capacity);
    if (differs(capacity, GSI_CAPACITY_WARM) &&
        !gsi_traffic_step(&capacity->traffic, capacity->source_client, capacity->source))
        return false;
    limit_warm_throughput(capacity);
    capacity->warm_chosen = true;
    return true;
}

static bool is_due(const struct gsi_capacity *capacity)
{
    enum gsi_capacity_change change = capacity->change;
    bool reduces =
        change == GSI_CAPACITY_LOWER || (change == GSI_CAPACITY_MODE && !capacity->wanted->on_demand);
    if (reduces && capacity->scope != GSI_CAPACITY_MATCH)
        return false;
    return differs(capacity, change) ||
           (change == GSI_CAPACITY_WARM && gsi_table_is_warming(capacity->target));
}

static bool make_change(struct gsi_capacity *capacity)
{
    static const char *const doing[] = {
        [GSI_CAPACITY_MODE] = "switching the billing mode",
        [GSI_CAPACITY_RAISE] = "raising the capacity",
        [GSI_CAPACITY_LOWER] = "lowering the capacity",
        [GSI_CAPACITY_WARM] = "raising the warm throughput, which is billed and takes minutes,",
    };
    enum gsi_capacity_change change = capacity->change;
    if (change == GSI_CAPACITY_WARM && !choose_warm_throughput(capacity))
        return false;
    if (!capacity->changing && !is_due(capacity))
        return true;
    if (!capacity->changing)
        gsi_task_note(capacity->task, GSI_INFO, "%s of %s to match %s", doing[change],
                      capacity->target->label, capacity->source->label);
    capacity->changing = !gsi_control_set_capacity(
        capacity->control, change, capacity->wanted, &capacity->target,
        change == GSI_CAPACITY_LOWER ? &capacity->refused_decrease : &capacity->refusal);
    return !capacity->changing;
}

/* The plan warned of such an index too, but against the table's capacity of that day. */
static void warn_of_starved_indexes(const struct gsi_capacity *capacity)
{
    const struct gsi_table *target = capacity->target;
    for (struct gsi_table_part part = {0}; gsi_table_next_part(target, &part);)
        if (part.index && !gsi_index_find(&capacity->source->indexes, part.index) &&
            part.throughput->provisioned.write < target->throughput.provisioned.write)
            gsi_task_note(capacity->task, GSI_WARNING,
                          "index %s keeps the %" PRId64
                          " write units that were chosen for it, and %s has %" PRId64
                          ". An index that runs short throttles the table's writes",
                          part.index, part.throughput->provisioned.write, target->label,
                          target->throughput.provisioned.write);
}

static void conclude(struct gsi_capacity *capacity)
{
    if (capacity->refused_decrease.code)
        gsi_task_note(capacity->task, GSI_WARNING, "%s keeps more capacity than %s, and is billed for it: %s",
                      capacity->target->label, capacity->source->label, capacity->refused_decrease.message);
    if (capacity->scope != GSI_CAPACITY_COMPARE)
        warn_of_starved_indexes(capacity);
    if (gsi_throughput_shortfall(capacity->target, capacity->wanted, &capacity->shortfall) &&
        capacity->refusal.code)
        gsi_buf_printf(&capacity->shortfall, " (%s)", capacity->refusal.message);
    gsi_buf_text(&capacity->shortfall);
}

bool gsi_capacity_step(struct gsi_capacity *capacity)
{
    if (!capacity->wanted) {
        if (!gsi_control_describe(capacity->control, &capacity->target))
            return false;
        capacity->wanted = gsi_throughput_matching(capacity->source, capacity->target);
    }
    for (; capacity->change <= GSI_CAPACITY_WARM; capacity->change++) {
        if (capacity->scope != GSI_CAPACITY_COMPARE && !make_change(capacity))
            return false;
        if (capacity->change == GSI_CAPACITY_WARM)
            conclude(capacity);
    }
    return true;
}

const struct gsi_table *gsi_capacity_target(const struct gsi_capacity *capacity)
{
    return capacity->target;
}

const char *gsi_capacity_refusal(const struct gsi_capacity *capacity)
{
    return capacity->refusal.code ? capacity->refusal.message : NULL;
}

const char *gsi_capacity_shortfall(const struct gsi_capacity *capacity)
{
    return capacity->shortfall.size ? capacity->shortfall.data : NULL;
}
