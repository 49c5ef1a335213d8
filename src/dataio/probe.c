#include "dataio/probe.h"

#include <math.h>

#include "dataio/reply.h"

/* Each level splits the table into this many slices, and counts up to PROBE_ITEMS of the first. If the slice
 * has more, the next level tries a thinner one. */
static const unsigned SLICES[] = {16, 1024, 65536, 1000000};

enum {
    PROBE_ITEMS = 400,
    UNEVEN_FACTOR = 64,
    BYTES_PER_UNIT = 8192, /* of an eventually consistent read */
    /* The size assumed if a quick probe does not exhaust its slice: enough to fill every lane. */
    LARGE_TABLE_ITEMS = 131072,
};

static void count_slice(struct gsi_probe *probe, struct gsi_paced_table *paced)
{
    probe->request.call.body.size = 0;
    gsi_buf_printf(&probe->request.call.body,
                   "{\"TableName\":%s,\"Select\":\"COUNT\",\"Limit\":%d,\"Segment\":0,\"TotalSegments\":%u,"
                   "\"ReturnConsumedCapacity\":\"TOTAL\"}",
                   gsi_buf_text(&paced->address), PROBE_ITEMS, SLICES[probe->level]);
    gsi_paced_call_start(&probe->request, paced, &paced->reads, GSI_OP_SCAN, 1);
}

bool gsi_probe_step(struct gsi_probe *probe, struct gsi_paced_table *paced, bool thorough)
{
    struct gsi_paced_call *request = &probe->request;
    struct gsi_page page;
    if (gsi_paced_call_poll(request) && gsi_paced_call_ok(request) &&
        gsi_page_read(&request->call, NULL, &page, paced->task)) {
        gsi_paced_call_settle(request, page.units, 0);
        probe->items_read += page.items;
        double slices = SLICES[probe->level];
        double items = (double)page.items * slices;
        bool exhausted = !page.cursor.size;
        /* Keep the reported count, unless the slice shows that it is too low. */
        if (items > paced->items * (exhausted ? 2 : 1)) {
            paced->items = exhausted || thorough ? items : fmax(items, LARGE_TABLE_ITEMS);
            paced->bytes = fmax(paced->bytes, fmax(page.units - 0.5, 0) * BYTES_PER_UNIT * slices);
        }
        if (exhausted)
            probe->most_partition_keys = (items + slices) * UNEVEN_FACTOR;
        paced->measured = exhausted || !thorough || ++probe->level == GSI_COUNT(SLICES);
    }
    if (!paced->measured && !request->busy && !gsi_task_failed(paced->task) &&
        gsi_paced_table_may_spend(paced, &paced->reads))
        count_slice(probe, paced);
    return paced->measured;
}

bool gsi_probe_emptiness(struct gsi_probe *probe, struct gsi_client *client, const char *table, bool *empty)
{
    struct gsi_call *call = &probe->request.call;
    struct gsi_page page = {0};
    if (call->busy) {
        if (!gsi_call_poll(call) || !gsi_call_ok(call) ||
            !gsi_page_read(call, NULL, &page, gsi_client_task(client)))
            return false;
        *empty = !page.items;
        if (page.items || !page.cursor.size)
            return true;
    }
    gsi_call_start_json(call, client, GSI_OP_SCAN, GSI_CALL_RAW | GSI_CALL_NEW_TABLE,
                        json_pack("{s:s,s:s,s:i,s:b,s:o*}", "TableName", table, "Select", "COUNT", "Limit", 1,
                                  "ConsistentRead", true, "ExclusiveStartKey", gsi_json_parse(page.cursor)));
    return false;
}

void gsi_probe_free(struct gsi_probe *probe)
{
    gsi_call_free(&probe->request.call);
}
