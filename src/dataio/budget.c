#include "dataio/budget.h"

#include <math.h>
#include <stdio.h>

#include "table/throughput.h"

enum {
    SOURCE_PERCENT = 50,
    TARGET_PERCENT = 90,
    BURST_SECONDS = 150,
    BURST_UNITS = 500,
};

/* The share of a table that counts as unused even if others use all of it, so that the run still ends. */
static const double SMALLEST_UNUSED_SHARE = 0.05;

/* One table's or index's figures for reads, or for writes. */
struct levels {
    double ceiling; /* provisioned or capped; INFINITY if neither */
    double usable;  /* the ceiling, or the warm throughput where that is lower */
};

static struct levels levels_of(const struct gsi_throughput *throughput, bool writes)
{
    int64_t provisioned = writes ? throughput->provisioned.write : throughput->provisioned.read;
    int64_t cap = writes ? throughput->cap.write : throughput->cap.read;
    int64_t warm = writes ? throughput->warm.write : throughput->warm.read;
    if (provisioned > 0)
        return (struct levels){(double)provisioned, (double)provisioned};
    if (warm <= 0)
        warm = writes ? GSI_NEW_TABLE_WARM_WRITES : GSI_NEW_TABLE_WARM_READS;
    double ceiling = cap > 0 ? (double)cap : INFINITY;
    return (struct levels){ceiling, fmin(ceiling, (double)warm)};
}

/* Lowers `levels` to what the tightest GSI lets through, and returns that index if it is tighter than the
 * table. */
static const struct gsi_index *limit_by_indexes(const struct gsi_table *table, const double *shares,
                                                struct levels *levels)
{
    const struct gsi_index *tightest = NULL;
    for (size_t i = 0; i < table->indexes.count; i++) {
        const struct gsi_index *index = &table->indexes.at[i];
        double share = shares ? shares[i] : 1;
        if (index->local || share <= 0)
            continue;
        double ceiling = levels_of(&index->throughput, true).ceiling / share;
        levels->ceiling = fmin(levels->ceiling, ceiling);
        if (ceiling < levels->usable) {
            levels->usable = ceiling;
            tightest = index;
        }
    }
    return tightest;
}

static struct gsi_budget budget_for(const struct gsi_table *table, const struct gsi_pace *pace,
                                    enum gsi_role role, bool writes, double used_by_others,
                                    const double *index_shares)
{
    struct levels levels = levels_of(&table->throughput, writes);
    double unused = fmax(levels.usable - used_by_others, levels.usable * SMALLEST_UNUSED_SHARE);
    bool busy = unused < levels.usable;
    levels.usable = unused;
    const struct gsi_index *index = writes ? limit_by_indexes(table, index_shares, &levels) : NULL;

    double maximum = writes ? pace->max_wcu : pace->max_rcu;
    double percent = writes ? pace->write_percent : pace->read_percent;
    if (percent == 0 && role != GSI_ROLE_OWN_TARGET)
        percent = role == GSI_ROLE_SOURCE ? SOURCE_PERCENT : TARGET_PERCENT;

    struct gsi_budget budget = {.workers = GSI_MAX(pace->workers, 1)};
    char share[48] = "";
    if (maximum > 0)
        budget.units_per_s = maximum;
    else
        budget.units_per_s = percent > 0 ? levels.usable * percent / 100 : INFINITY;
    if (isfinite(budget.units_per_s))
        (void)snprintf(share, sizeof share, "%g%% of ", percent);
    char whose[GSI_LABEL_BYTES + 32];
    (void)snprintf(whose, sizeof whose, "%s capacity of %s%s", writes ? "write" : "read",
                   index ? "index " : "", index ? index->name : table->label);
    (void)snprintf(budget.capacity_limit, sizeof budget.capacity_limit, "the %s", whose);
    if (maximum > 0 && isfinite(maximum))
        (void)snprintf(budget.limit, sizeof budget.limit, "--max-%ccu %g", writes ? 'w' : 'r', maximum);
    else
        (void)snprintf(budget.limit, sizeof budget.limit, "%sthe %s%s", share,
                       busy && !index ? "unused " : "", whose);

    bool takes_all = maximum > 0 ? isinf(maximum) : percent >= 100;
    budget.in_production = role == GSI_ROLE_SOURCE;
    budget.shared = budget.in_production || (role == GSI_ROLE_TARGET && !takes_all);
    budget.units_per_s /= budget.workers;
    budget.capacity = levels.ceiling / budget.workers;
    return budget;
}

struct gsi_budget gsi_budget_reads(const struct gsi_table *table, const struct gsi_pace *pace,
                                   enum gsi_role role, double used_by_others)
{
    return budget_for(table, pace, role, false, used_by_others, NULL);
}

struct gsi_budget gsi_budget_index_reads(const struct gsi_index *index, const struct gsi_pace *pace,
                                         enum gsi_role role)
{
    struct gsi_table as_table = {.throughput = index->throughput};
    (void)snprintf(as_table.label, sizeof as_table.label, "index %s", index->name);
    return gsi_budget_reads(&as_table, pace, role, 0);
}

struct gsi_budget gsi_budget_writes(const struct gsi_table *table, const struct gsi_pace *pace,
                                    enum gsi_role role, double used_by_others, const double *index_shares)
{
    return budget_for(table, pace, role, true, used_by_others, index_shares);
}

double gsi_budget_first_burst(const struct gsi_budget *budget)
{
    return fmin(budget->units_per_s * BURST_SECONDS, (double)BURST_UNITS / budget->workers);
}
