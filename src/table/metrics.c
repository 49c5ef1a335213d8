#include "table/metrics.h"

#include "table/refusal.h"

enum {
    PERIOD_S = 60,
    WINDOW_S = GSI_METRICS_MINUTES * 60,
    /* The run waits for the first answer, but not long. */
    FIRST_ANSWER_MS = 3000,
};

struct gsi_metrics {
    struct gsi_client *client;
    json_t *queries;
    struct gsi_call call;
    struct gsi_usage usage;
    uint64_t first_ms; /* when the run stops waiting for the first answer */
    uint64_t next_ms;
};

json_t *gsi_metrics_query(const char *id, enum gsi_metric metric, const char *table, const char *index,
                          int period_s)
{
    static const char *const names[] = {[GSI_METRIC_READS] = "ConsumedReadCapacityUnits",
                                        [GSI_METRIC_WRITES] = "ConsumedWriteCapacityUnits",
                                        [GSI_METRIC_BACKFILL] = "OnlineIndexPercentageProgress",
                                        [GSI_METRIC_EXPIRED] = "TimeToLiveDeletedItemCount"};
    json_t *dimensions = json_pack("[{s:s, s:s}]", "Name", "TableName", "Value", table);
    if (index)
        json_array_append_new(dimensions,
                              json_pack("{s:s, s:s}", "Name", "GlobalSecondaryIndexName", "Value", index));
    return json_pack("{s:s, s:{s:{s:s, s:s, s:o}, s:i, s:s}}", "Id", id, "MetricStat", "Metric", "Namespace",
                     "AWS/DynamoDB", "MetricName", names[metric], "Dimensions", dimensions, "Period",
                     period_s, "Stat", metric == GSI_METRIC_BACKFILL ? "Maximum" : "Sum");
}

struct gsi_metrics *gsi_metrics_new(struct gsi_client *client, const struct gsi_table *table,
                                    const char *index)
{
    struct gsi_metrics *metrics = gsi_alloc(1, sizeof *metrics);
    metrics->client = client;
    metrics->queries = json_pack(
        "[o, o, o*]", gsi_metrics_query("reads", GSI_METRIC_READS, table->name, NULL, PERIOD_S),
        gsi_metrics_query("writes", GSI_METRIC_WRITES, table->name, NULL, PERIOD_S),
        index ? gsi_metrics_query("backfill", GSI_METRIC_BACKFILL, table->name, index, PERIOD_S) : NULL);
    metrics->usage = (struct gsi_usage){-1, -1, -1};
    if (table->in_other_account) /* CloudWatch would answer for the caller's own table of that name */
        metrics->next_ms = UINT64_MAX;
    else
        metrics->first_ms = gsi_task_now_ms(gsi_client_task(client)) + FIRST_ANSWER_MS;
    return metrics;
}

void gsi_metrics_free(struct gsi_metrics *metrics)
{
    if (!metrics)
        return;
    gsi_call_free(&metrics->call);
    json_decref(metrics->queries);
    free(metrics);
}

json_t *gsi_metrics_request(const struct gsi_client *client, json_t *queries, int64_t window_s)
{
    json_int_t end_s = ((json_int_t)gsi_client_time(client) / PERIOD_S + 1) * PERIOD_S;
    return json_pack("{s:O, s:I, s:I, s:s}", "MetricDataQueries", queries, "StartTime", end_s - window_s,
                     "EndTime", end_s, "ScanBy", "TimestampDescending");
}

/* Negative if there are no values. */
static double busiest_per_s(const json_t *values)
{
    double most = -1;
    for (size_t i = 0; i < json_array_size(values); i++)
        most = GSI_MAX(most, json_number_value(json_array_get(values, i)) / PERIOD_S);
    return most;
}

static void take_reply(struct gsi_metrics *metrics)
{
    size_t i = 0;
    const json_t *result = NULL;
    json_array_foreach (json_object_get(metrics->call.json, "MetricDataResults"), i, result) {
        const json_t *values = json_object_get(result, "Values");
        double newest = json_number_value(json_array_get(values, 0));
        if (gsi_json_is(result, "Id", "reads"))
            metrics->usage.read_units_per_s = busiest_per_s(values);
        else if (gsi_json_is(result, "Id", "writes"))
            metrics->usage.write_units_per_s = busiest_per_s(values);
        else if (json_array_size(values))
            metrics->usage.backfill_percent = GSI_CLAMP(newest, 0, 100);
    }
}

bool gsi_metrics_step(struct gsi_metrics *metrics)
{
    struct gsi_task *task = gsi_client_task(metrics->client);
    struct gsi_call *call = &metrics->call;
    if (gsi_call_poll(call)) {
        metrics->first_ms = 0;
        if (!call->error.code)
            take_reply(metrics);
        else if (gsi_refusal_is_denial(&call->error) || gsi_refusal_is_unknown_operation(&call->error))
            metrics->next_ms = UINT64_MAX;
    }
    if (!call->busy && gsi_task_reached(task, metrics->next_ms)) {
        metrics->next_ms = gsi_task_now_ms(task) + PERIOD_S * 1000;
        gsi_call_start_json(call, metrics->client, GSI_OP_GET_METRIC_DATA, GSI_CALL_OPTIONAL,
                            gsi_metrics_request(metrics->client, metrics->queries, WINDOW_S));
    }
    return gsi_task_reached(task, metrics->first_ms);
}

struct gsi_usage gsi_metrics_usage(const struct gsi_metrics *metrics)
{
    return metrics->usage;
}
