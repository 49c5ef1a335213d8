#include "dataio/paced_table.h"

#include <math.h>

#include "dataio/statement.h"
#include "table/metrics.h"
#include "table/status.h"

enum {
    DESCRIBE_EVERY_MS = 15000,
    MINUTE_MS = 60000,
    NEW_TABLE_MS = 15 * MINUTE_MS,
    MINUTES_KEPT = GSI_METRICS_MINUTES + 1, /* CloudWatch's figures are used for a minute */
};

/* How much one reply moves an index's share. */
static const double SHARE_WEIGHT = 0.1;

/* Our own recent use, which CloudWatch's figures include. */
struct own_use {
    double per_s[MINUTES_KEPT];
    double counted;
};

struct gsi_upkeep {
    struct gsi_table *latest;
    struct gsi_call describe;
    uint64_t describe_at_ms;
    double *index_shares; /* by position in `latest` */

    struct gsi_metrics *metrics;
    struct gsi_usage usage;
    struct own_use own_reads;
    struct own_use own_writes;
    size_t minute;
    uint64_t minute_began_ms;
};

static double used_by_others(const struct gsi_paced_table *paced, double total, const struct own_use *own)
{
    double peak = 0;
    for (size_t i = 0; i < MINUTES_KEPT; i++)
        peak = fmax(peak, own->per_s[i]);
    return fmax(total - peak * GSI_MAX(paced->pace.workers, 1), 0);
}

static void set_budgets(struct gsi_paced_table *paced)
{
    const struct gsi_upkeep *upkeep = paced->upkeep;
    double reads = used_by_others(paced, upkeep->usage.read_units_per_s, &upkeep->own_reads);
    double writes = used_by_others(paced, upkeep->usage.write_units_per_s, &upkeep->own_writes);
    paced->reads.budget = gsi_budget_reads(upkeep->latest, &paced->pace, paced->role, reads);
    paced->writes.budget =
        gsi_budget_writes(upkeep->latest, &paced->pace, paced->role, writes, upkeep->index_shares);
}

static void adopt_description(struct gsi_paced_table *paced, const struct gsi_table *table)
{
    struct gsi_upkeep *upkeep = paced->upkeep;
    double *shares = gsi_alloc(table->indexes.count, sizeof *shares);
    for (size_t i = 0; i < table->indexes.count; i++) {
        const struct gsi_index *known =
            upkeep->latest ? gsi_index_find(&upkeep->latest->indexes, table->indexes.at[i].name) : NULL;
        shares[i] = known ? upkeep->index_shares[known - upkeep->latest->indexes.at] : 1;
    }
    free(upkeep->index_shares);
    gsi_table_free(upkeep->latest);
    upkeep->index_shares = shares;
    upkeep->latest = gsi_table_copy(table);
    upkeep->describe_at_ms = gsi_task_now_ms(paced->task) + DESCRIBE_EVERY_MS;
    set_budgets(paced);
}

/* A percentage is of what others leave unused. */
static void watch_usage(struct gsi_paced_table *paced)
{
    if (!paced->upkeep->metrics && paced->role == GSI_ROLE_SOURCE &&
        (paced->pace.max_rcu == 0 || paced->pace.max_wcu == 0))
        paced->upkeep->metrics = gsi_metrics_new(paced->client, paced->table, NULL);
}

struct gsi_paced_table *gsi_paced_table_new(struct gsi_client *client, const char *address,
                                            const struct gsi_table *table, const struct gsi_pace *pace,
                                            enum gsi_role role)
{
    struct gsi_paced_table *paced = gsi_alloc(1, sizeof *paced);
    *paced = (struct gsi_paced_table){.task = gsi_client_task(client),
                                      .client = client,
                                      .table = gsi_table_copy(table),
                                      .takes_statements = gsi_statement_can_name(address),
                                      .pace = *pace,
                                      .role = role,
                                      .items = (double)table->item_count,
                                      .bytes = (double)table->size_bytes,
                                      .upkeep = gsi_alloc(1, sizeof *paced->upkeep)};
    gsi_buf_add_quoted(&paced->address, gsi_span_of(address));
    adopt_description(paced, table);

    uint64_t now_ms = gsi_task_now_ms(paced->task);
    struct gsi_budget reads = paced->reads.budget;
    struct gsi_budget writes = paced->writes.budget;
    gsi_pacer_init(&paced->reads, &reads, now_ms);
    gsi_pacer_init(&paced->writes, &writes, now_ms);
    paced->upkeep->minute_began_ms = now_ms;
    /* A table that took long to create, as an import does, has only just become ACTIVE however old it is. */
    double age_ms =
        (gsi_client_time(client) - gsi_json_number(table->description, "CreationDateTime")) * 1000;
    paced->new_until_ms = now_ms + (uint64_t)GSI_CLAMP(NEW_TABLE_MS - age_ms, MINUTE_MS, NEW_TABLE_MS);
    watch_usage(paced);
    return paced;
}

void gsi_paced_table_set_pace(struct gsi_paced_table *paced, const struct gsi_pace *pace)
{
    if (!paced)
        return;
    paced->pace = *pace;
    paced->pace_changes++;
    watch_usage(paced);
    set_budgets(paced);
    gsi_pacer_drop_burst(&paced->reads);
    gsi_pacer_drop_burst(&paced->writes);
}

void gsi_paced_table_free(struct gsi_paced_table *paced)
{
    if (!paced)
        return;
    gsi_metrics_free(paced->upkeep->metrics);
    gsi_call_free(&paced->upkeep->describe);
    gsi_table_free(paced->upkeep->latest);
    free(paced->upkeep->index_shares);
    free(paced->upkeep);
    gsi_buf_free(&paced->address);
    gsi_table_free(paced->table);
    free(paced);
}

bool gsi_paced_table_refresh(struct gsi_paced_table *paced, const struct gsi_table *table)
{
    if (!gsi_table_check_same(paced->table, table, &paced->task->error))
        return false;
    adopt_description(paced, table);
    return true;
}

const struct gsi_table *gsi_paced_table_latest(const struct gsi_paced_table *paced)
{
    return paced->upkeep->latest;
}

static void tend_description(struct gsi_paced_table *paced)
{
    struct gsi_upkeep *upkeep = paced->upkeep;
    struct gsi_call *call = &upkeep->describe;
    if (!call->busy && gsi_task_reached(paced->task, upkeep->describe_at_ms)) {
        call->body.size = 0;
        gsi_buf_printf(&call->body, "{\"TableName\":%s}", gsi_buf_text(&paced->address));
        gsi_call_start(call, paced->client, GSI_OP_DESCRIBE_TABLE, GSI_CALL_OPTIONAL);
    }
    if (!gsi_call_poll(call))
        return;
    /* Without an answer the old figures stay. If the table is gone, the reads and writes will say so. */
    upkeep->describe_at_ms = gsi_task_now_ms(paced->task) + DESCRIBE_EVERY_MS;
    struct gsi_error unreadable = {0};
    struct gsi_table *table =
        call->error.code ? NULL
                         : gsi_table_from_description(json_object_get(call->json, "Table"), &unreadable);
    if (table) {
        memcpy(table->label, paced->table->label, sizeof table->label);
        gsi_paced_table_refresh(paced, table);
    }
    gsi_table_free(table);
}

static void close_minute(struct own_use *own, size_t minute, double used, double seconds)
{
    own->per_s[minute % MINUTES_KEPT] = (used - own->counted) / seconds;
    own->counted = used;
}

static void tend_usage(struct gsi_paced_table *paced)
{
    struct gsi_upkeep *upkeep = paced->upkeep;
    uint64_t elapsed_ms = gsi_task_now_ms(paced->task) - upkeep->minute_began_ms;
    if (elapsed_ms >= MINUTE_MS) {
        close_minute(&upkeep->own_reads, upkeep->minute, paced->reads.used, (double)elapsed_ms / 1000);
        close_minute(&upkeep->own_writes, upkeep->minute, paced->writes.used, (double)elapsed_ms / 1000);
        upkeep->minute++;
        upkeep->minute_began_ms += elapsed_ms;
    }
    gsi_metrics_step(upkeep->metrics);
    struct gsi_usage usage = gsi_metrics_usage(upkeep->metrics);
    if (usage.read_units_per_s != upkeep->usage.read_units_per_s ||
        usage.write_units_per_s != upkeep->usage.write_units_per_s) {
        upkeep->usage = usage;
        set_budgets(paced);
    }
}

void gsi_paced_table_tend(struct gsi_paced_table *paced)
{
    tend_description(paced);
    if (paced->upkeep->metrics)
        tend_usage(paced);
}

void gsi_paced_table_learn_shares(struct gsi_paced_table *paced, const json_t *consumed)
{
    struct gsi_upkeep *upkeep = paced->upkeep;
    const json_t *by_index = json_object_get(consumed, "GlobalSecondaryIndexes");
    double table_units = gsi_json_number(consumed, "Table.CapacityUnits");
    if (table_units <= 0 || !upkeep->latest->indexes.count)
        return;
    for (size_t i = 0; i < upkeep->latest->indexes.count; i++) {
        const json_t *used = json_object_get(by_index, upkeep->latest->indexes.at[i].name);
        double share = gsi_json_number(used, "CapacityUnits") / table_units;
        upkeep->index_shares[i] += (share - upkeep->index_shares[i]) * SHARE_WEIGHT;
    }
    set_budgets(paced);
}

bool gsi_paced_table_may_spend(struct gsi_paced_table *paced, struct gsi_pacer *pacer)
{
    return !paced->task->paused &&
           gsi_task_reached(paced->task, gsi_pacer_ready_at(pacer, gsi_task_now_ms(paced->task)));
}
