#include "table/traffic.h"

#include <math.h>
#include <stdio.h>

#include "table/metrics.h"

enum {
    PERIOD_S = 300,
    LONG_PERIOD_S = 3600, /* CloudWatch keeps no finer sums for more than 63 days */
    ROUNDING_S = 60,      /* a request's window ends at the next full minute */
    GLANCE_MS = 3000,
};

struct query_id {
    char text[32];
};

static struct query_id query_id(const struct gsi_table_part *part, enum gsi_traffic_kind kind)
{
    struct query_id id;
    (void)snprintf(id.text, sizeof id.text, "%s%zu", kind == GSI_TRAFFIC_READS ? "reads" : "writes",
                   part->next);
    return id;
}

static void ask(struct gsi_traffic *traffic, struct gsi_client *client)
{
    const struct gsi_table *table = traffic->table;
    if (table->in_other_account) {
        gsi_optional_calls_fail(&traffic->calls, gsi_strdup("the table is in another account"));
        return;
    }
    json_t *queries = json_array();
    for (struct gsi_table_part part = {0}; gsi_table_next_part(table, &part);) {
        json_array_append_new(queries,
                              gsi_metrics_query(query_id(&part, GSI_TRAFFIC_READS).text, GSI_METRIC_READS,
                                                table->name, part.index, PERIOD_S));
        json_array_append_new(queries,
                              gsi_metrics_query(query_id(&part, GSI_TRAFFIC_WRITES).text, GSI_METRIC_WRITES,
                                                table->name, part.index, PERIOD_S));
    }
    gsi_optional_calls_add(&traffic->calls, GSI_OP_GET_METRIC_DATA,
                           gsi_metrics_request(client, queries, GSI_TRAFFIC_HOURS * 3600L));
    json_decref(queries);
}

/* True the first time. */
static bool begin(struct gsi_traffic *traffic, struct gsi_client *client, const struct gsi_table *table)
{
    if (traffic->table)
        return false;
    traffic->table = gsi_table_copy(table);
    traffic->asked_ms = gsi_task_now_ms(gsi_client_task(client));
    return true;
}

bool gsi_traffic_step(struct gsi_traffic *traffic, struct gsi_client *client, const struct gsi_table *table)
{
    if (begin(traffic, client, table))
        ask(traffic, client);
    traffic->done = gsi_optional_calls_step(&traffic->calls, client);
    return traffic->done;
}

bool gsi_traffic_glance(struct gsi_traffic *traffic, struct gsi_client *client, const struct gsi_table *table)
{
    return gsi_traffic_step(traffic, client, table) ||
           gsi_task_reached(gsi_client_task(client), traffic->asked_ms + GLANCE_MS);
}

void gsi_traffic_free(struct gsi_traffic *traffic)
{
    gsi_optional_calls_free(&traffic->calls);
    gsi_table_free(traffic->table);
    *traffic = (struct gsi_traffic){0};
}

struct sum {
    double units;
    double first_s;
    double last_s;
};

static void add_result(struct gsi_traffic_summary *summary, struct sum *sum, const json_t *result)
{
    size_t i = 0;
    const json_t *value = NULL;
    json_array_foreach (json_object_get(result, "Values"), i, value) {
        double at_s = json_number_value(json_array_get(json_object_get(result, "Timestamps"), i));
        summary->known = true;
        *sum = (struct sum){sum->units + fmax(json_number_value(value), 0), fmin(sum->first_s, at_s),
                            fmax(sum->last_s, at_s)};
        summary->mean_per_s = sum->units / (sum->last_s - sum->first_s + PERIOD_S);
        summary->peak_per_s = GSI_MAX(summary->peak_per_s, json_number_value(value) / PERIOD_S);
        if (json_number_value(value) > 0 && at_s < 0x1p40)
            summary->last_s = GSI_MAX(summary->last_s, (int64_t)GSI_MAX(at_s, 0));
    }
}

static struct gsi_traffic_summary summary_of(const struct gsi_traffic *traffic, const char *id)
{
    struct gsi_traffic_summary summary = {0};
    struct sum sum = {0, INFINITY, -INFINITY};
    size_t page = 0, i = 0;
    const json_t *reply = NULL, *result = NULL;
    json_array_foreach (traffic->calls.replies, page, reply)
        json_array_foreach (json_object_get(reply, "MetricDataResults"), i, result)
            if (gsi_json_is(result, "Id", id))
                add_result(&summary, &sum, result);
    summary.known &= !traffic->calls.problem; /* a later page may be missing */
    return summary;
}

struct gsi_traffic_summary gsi_traffic_of(const struct gsi_traffic *traffic, const char *index,
                                          enum gsi_traffic_kind kind)
{
    for (struct gsi_table_part part = {0}; traffic->done && gsi_table_next_part(traffic->table, &part);)
        if (!index || (part.index && strcmp(part.index, index) == 0))
            return summary_of(traffic, query_id(&part, kind).text);
    return (struct gsi_traffic_summary){0};
}

bool gsi_traffic_last_expiry(struct gsi_traffic *traffic, struct gsi_client *client,
                             const struct gsi_table *table, int64_t since_s, int64_t *at_s)
{
    int64_t now_s = (int64_t)gsi_client_time(client);
    if (begin(traffic, client, table)) {
        json_t *queries = json_pack(
            "[o]", gsi_metrics_query("expired", GSI_METRIC_EXPIRED, table->name, NULL, LONG_PERIOD_S));
        gsi_optional_calls_add(
            &traffic->calls, GSI_OP_GET_METRIC_DATA,
            gsi_metrics_request(client, queries, GSI_MAX(now_s - since_s, 0) + ROUNDING_S));
        json_decref(queries);
    }
    if (!gsi_traffic_glance(traffic, client, table))
        return false;
    int64_t began_s = summary_of(traffic, "expired").last_s;
    *at_s = began_s ? GSI_MIN(began_s + LONG_PERIOD_S, now_s) : 0;
    return true;
}
