/* DescribeTable, which may answer as it would have a moment ago. */
#include <inttypes.h>

#include "core/dice.h"
#include "service/habits.h"
#include "service/operations.h"
#include "service/stream.h"

enum { TYPICAL_ITEM_BYTES = 120 };

struct description {
    const char *text; /* NULL once the table is gone */
    micros from;
    struct description *previous;
};

static void write_key(struct request *out, const struct key_schema *key)
{
    reply(out, "'KeySchema':[{'AttributeName':'%s','KeyType':'HASH'}", key->names[0]);
    if (key->names[1])
        reply(out, ",{'AttributeName':'%s','KeyType':'RANGE'}", key->names[1]);
    reply(out, "]");
}

static void write_capacity(struct request *out, struct capacity capacity)
{
    reply(out,
          ",'ProvisionedThroughput':{'NumberOfDecreasesToday':0,'ReadCapacityUnits':%" PRId64
          ",'WriteCapacityUnits':%" PRId64 "}",
          capacity.read, capacity.write);
}

static void write_indexes(struct request *out, const struct table *table, bool local)
{
    bool any = false;
    for (size_t i = 0; i < table->index_count; i++) {
        const struct table_index *index = &table->indexes[i];
        if (!index->status || index->local != local)
            continue;
        if (!any)
            reply(out, ",'%sSecondaryIndexes':[", local ? "Local" : "Global");
        any = true;
        wire_comma(&out->reply);
        reply(out, "{'IndexName':'%s','IndexArn':'%s/index/%s','Projection':%.*s,", index->name, table->arn,
              index->name, SPAN(index->projection));
        write_key(out, &index->key);
        if (!local) {
            reply(out, ",'IndexStatus':'%s'", table_is(table, "CREATING") ? "CREATING" : index->status);
            write_capacity(out, index->capacity);
        }
        if (same(index->status, "CREATING"))
            reply(out, ",'Backfilling':%s", index->backfilling ? "true" : "false");
        reply(out, "}");
    }
    if (any)
        reply(out, "]");
}

static const char *describe(const struct table *table)
{
    struct request out = {0};
    reply(&out,
          "{'TableName':'%s','TableArn':'%s','TableId':'%016" PRIx64
          "','TableStatus':'%s','CreationDateTime':%" PRId64 ",'ItemCount':%" PRId64
          ",'TableSizeBytes':%" PRId64 ",'DeletionProtectionEnabled':%s,",
          table->name, table->arn, table->id, table->status, table->creator.sent / SECOND,
          table->stated_count, table->stated_count * TYPICAL_ITEM_BYTES, table->protected ? "true" : "false");
    write_key(&out, &table->key);
    write_capacity(&out, table->capacity);
    if (!table->capacity.read)
        reply(&out, ",'BillingModeSummary':{'BillingMode':'PAY_PER_REQUEST'}");
    reply(&out,
          ",'WarmThroughput':{'ReadUnitsPerSecond':%" PRId64 ",'WriteUnitsPerSecond':%" PRId64
          ",'Status':'ACTIVE'},'AttributeDefinitions':[",
          table->warm.read, table->warm.write);
    for (size_t i = 0; i < table->definition_count; i++)
        reply(&out, "%s{'AttributeName':'%s','AttributeType':'%s'}", i ? "," : "", table->definitions[i].name,
              table->definitions[i].type);
    reply(&out, "]");
    write_indexes(&out, table, true);
    write_indexes(&out, table, false);
    if (stream_is_on(table->stream))
        reply(&out, ",'StreamSpecification':{'StreamEnabled':true,'StreamViewType':'%s'}",
              table->stream->view);
    if (table->stream)
        reply(&out, ",'LatestStreamArn':'%s','LatestStreamLabel':'%s'", table->stream->arn,
              table->stream->label);
    reply(&out, "}");
    return keep_buf(&out.reply).data;
}

const char *redescribe(struct table *table)
{
    struct description *description = keep(sizeof *description);
    *description = (struct description){table->status ? describe(table) : NULL, now(), table->description};
    table->description = description;
    return description->text;
}

bool describe_table(struct request *request)
{
    const char *name = wire_text(request->body, "TableName");
    const struct table *table = table_find_even_deleted(name);
    micros moment = chance(50) ? now() - roll(0, habits.stale) : now();
    const struct description *description = table ? table->description : NULL;
    while (description && description->from > moment)
        description = description->previous;
    if (!description || !description->text)
        return refuse(request, "ResourceNotFoundException",
                      "Requested resource not found: Table: %s not found", name);
    reply(request, "{'Table':");
    gsi_buf_add_text(&request->reply, description->text);
    reply(request, "}");
    return true;
}
