#include "table/fence_probe.h"

#include "aws/reply.h"
#include "base/random.h"

/* Twenty digits are a string, a number and base64 alike. */
static json_t *random_key(const struct gsi_key_schema *schema)
{
    json_t *key = json_object();
    for (size_t i = 0; i < schema->count; i++)
        json_object_set_new(key, schema->parts[i].name,
                            json_pack("{s:o}", gsi_type_name(schema->parts[i].type),
                                      gsi_json_format("9%019llu", (unsigned long long)(gsi_random() >> 1))));
    return key;
}

static json_t *impossible_delete(const struct gsi_table *table)
{
    return json_pack("{s:s,s:o,s:s,s:{s:s}}", "TableName", gsi_table_address(table), "Key",
                     random_key(&table->key), "ConditionExpression",
                     "attribute_exists(#k) AND attribute_not_exists(#k)", "ExpressionAttributeNames", "#k",
                     table->key.parts[0].name);
}

/* A denial by an identity policy says nothing about the table's own. */
enum gsi_fence_verdict gsi_fence_verdict_of(const struct gsi_error *error)
{
    if (gsi_denied_by_table_policy(error))
        return GSI_PROBED_FENCED;
    return !error->code || gsi_error_is(error, "ConditionalCheckFailedException") ? GSI_PROBED_OPEN
                                                                                  : GSI_PROBED_UNCLEAR;
}

bool gsi_fence_probe_step(struct gsi_fence_probe *probe, struct gsi_client *client,
                          const struct gsi_table *table, enum gsi_fence_verdict *verdict)
{
    bool busy = false;
    for (size_t i = 0; i < GSI_FENCE_PROBES; i++) {
        if (!probe->begun)
            gsi_call_start_json(&probe->calls[i], client, GSI_OP_DELETE_ITEM, GSI_CALL_PROBE | GSI_CALL_PACED,
                                impossible_delete(table));
        gsi_call_poll(&probe->calls[i]);
        busy |= probe->calls[i].busy;
    }
    probe->begun = busy;
    if (busy)
        return false;
    *verdict = gsi_fence_verdict_of(&probe->calls[0].error);
    for (size_t i = 1; i < GSI_FENCE_PROBES; i++)
        if (gsi_fence_verdict_of(&probe->calls[i].error) != *verdict)
            *verdict = GSI_PROBED_UNCLEAR;
    return true;
}

void gsi_fence_probe_free(struct gsi_fence_probe *probe)
{
    for (size_t i = 0; i < GSI_FENCE_PROBES; i++)
        gsi_call_free(&probe->calls[i]);
    probe->begun = false;
}
