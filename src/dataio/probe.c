#include "dataio/probe.h"

#include <math.h>

#include "dataio/page.h"

/* Each level counts one slice in so many, up to PROBE_ITEMS. A slice that is not exhausted calls for the
 * next. */
static const unsigned SLICES[] = {16, 1024, 65536, 1000000};

enum {
    PROBE_ITEMS = 400,
    BYTES_PER_UNIT = 8192, /* of an eventually consistent read */
    /* What a table is taken for if a quick probe does not exhaust its slice: enough to fill every lane. */
    LARGE_TABLE_ITEMS = 131072,
};

static void start(struct gsi_probe *probe, struct gsi_paced_table *paced)
{
    probe->call.body.size = 0;
    gsi_buf_printf(&probe->call.body,
                   "{\"TableName\":%s,\"Select\":\"COUNT\",\"Limit\":%d,\"Segment\":0,\"TotalSegments\":%u,"
                   "\"ReturnConsumedCapacity\":\"TOTAL\"}",
                   gsi_buf_text(&paced->address), PROBE_ITEMS, SLICES[probe->level]);
    gsi_call_start(&probe->call, paced->client, GSI_OP_SCAN, GSI_CALL_RAW);
}

bool gsi_probe_step(struct gsi_probe *probe, struct gsi_paced_table *paced, bool thorough)
{
    while (!paced->measured) {
        if (!probe->call.busy && gsi_paced_table_may_spend(paced, &paced->reads))
            start(probe, paced);
        struct gsi_page_facts page;
        if (!gsi_call_poll(&probe->call) || !gsi_call_ok(&probe->call) ||
            !gsi_page_read(gsi_buf_span(&probe->call.reply), NULL, &page, paced->task))
            return false;
        gsi_pacer_charge(&paced->reads, page.units);
        gsi_pacer_settle(&paced->reads, page.units, 0, gsi_task_now_ms(paced->task));
        probe->items_read += page.items;

        double slices = SLICES[probe->level];
        double items = (double)page.items * slices;
        bool exhausted = !page.cursor.size;
        /* The reported count is better than a lower bound, and than a slice that roughly agrees with it. */
        if (items > paced->items * (exhausted ? 2 : 1)) {
            paced->items = exhausted || thorough ? items : fmax(items, LARGE_TABLE_ITEMS);
            paced->bytes = fmax(paced->bytes, fmax(page.units - 0.5, 0) * BYTES_PER_UNIT * slices);
        }
        paced->measured = exhausted || !thorough || ++probe->level == GSI_COUNT(SLICES);
    }
    return true;
}

bool gsi_probe_emptiness(struct gsi_probe *probe, struct gsi_client *client, const char *table, bool *empty)
{
    struct gsi_call *call = &probe->call;
    struct gsi_page_facts page = {0};
    if (call->busy) {
        if (!gsi_call_poll(call) || !gsi_call_ok(call) ||
            !gsi_page_read(gsi_buf_span(&call->reply), NULL, &page, gsi_client_task(client)))
            return false;
        *empty = !page.items;
        if (page.items || !page.cursor.size)
            return true;
    }
    gsi_call_start_json(call, client, GSI_OP_SCAN, GSI_CALL_RAW,
                        json_pack("{s:s,s:s,s:i,s:b,s:o*}", "TableName", table, "Select", "COUNT", "Limit", 1,
                                  "ConsistentRead", true, "ExclusiveStartKey", gsi_json_parse(page.cursor)));
    return false;
}

void gsi_probe_free(struct gsi_probe *probe)
{
    gsi_call_free(&probe->call);
}
