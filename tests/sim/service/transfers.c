/* Exports to S3 and imports from there. The bucket is only the exports' lists of items. */
#include <inttypes.h>

#include "core/dice.h"
#include "core/trace.h"
#include "service/habits.h"
#include "service/observer.h"
#include "service/operations.h"
#include "service/settings.h"

#define TOKEN_LIFE (8 * HOUR)
#define LONGEST_EXPORT_SKEW MINUTE
#define LONGEST_UNSEEN_IMPORT (30 * SECOND)

struct transfer {
    bool imports;
    const char *arn, *token, *table_arn;
    const char *folder; /* bucket and prefix of the data files */
    struct request request;
    micros started;
    const char *status, *failure;

    const struct item **items;
    int64_t count, errors;
    struct table *table; /* that an import has made */
    struct transfer *older;
};

static struct transfer *newest;

static const char *kind_of(const struct transfer *transfer)
{
    return transfer->imports ? "Import" : "Export";
}

static bool is_running(const struct transfer *transfer)
{
    return same(transfer->status, "IN_PROGRESS");
}

static bool describe(struct request *request, const struct transfer *transfer)
{
    const char *kind = kind_of(transfer);
    reply(request, "{'%s':{'%sArn':'%s','%sStatus':'%s','ClientToken':'%s','TableArn':'%s'",
          transfer->imports ? "ImportTableDescription" : "ExportDescription", kind, transfer->arn, kind,
          transfer->status, transfer->token, transfer->table_arn);
    if (transfer->table)
        reply(request, ",'TableId':'%016" PRIx64 "'", transfer->table->id);
    if (!is_running(transfer) && transfer->failure)
        reply(request, ",'FailureCode':'%s'", transfer->failure);
    if (!is_running(transfer) && transfer->imports)
        reply(request, ",'ProcessedItemCount':%" PRId64 ",'ImportedItemCount':%" PRId64, transfer->count,
              transfer->count - transfer->errors);
    else if (same(transfer->status, "COMPLETED"))
        reply(request, ",'ItemCount':%" PRId64, transfer->count);
    reply(request, "}}");
    return true;
}

/* An import's token is spent once the import has ended. */
static struct transfer *repeated_by(const struct request *request, bool imports)
{
    for (struct transfer *each = newest; each; each = each->older)
        if (each->imports == imports && same(each->token, wire_text(request->body, "ClientToken")) &&
            now() - each->started < TOKEN_LIFE && (!imports || is_running(each)))
            return each;
    return NULL;
}

static struct transfer *begin(const struct request *request, bool imports, const char *table)
{
    struct transfer *transfer = keep(sizeof *transfer);
    const char *table_arn = format("arn:aws:dynamodb:" REGION ":" ACCOUNT ":table/%s", table);
    *transfer =
        (struct transfer){imports,
                          format("%s/%s/%" PRIx64, table_arn, imports ? "import" : "export", roll_bits()),
                          wire_text(request->body, "ClientToken"),
                          table_arn,
                          .started = now(),
                          .status = "IN_PROGRESS",
                          .older = newest};
    transfer->request = (struct request){request->operation, keep_span(request->body), request->from};
    if (habits.transfer_failures_left && chance(40)) {
        habits.transfer_failures_left--;
        transfer->failure = "S3AccessDenied";
    }
    return newest = transfer;
}

static void end(void *subject, int64_t tag)
{
    (void)tag;
    struct transfer *transfer = subject;
    transfer->status = transfer->failure ? "FAILED" : "COMPLETED";
    TRACE(STORY, "service", "%s: %s", transfer->arn, transfer->failure ? transfer->failure : "COMPLETED");
}

static micros transfer_time(void)
{
    return roll(habits.transfer / 4, habits.transfer);
}

static const struct transfer *last_sound_export(const struct table *table)
{
    const struct transfer *each = newest;
    while (each && (each->imports || each->failure || !same(each->table_arn, table->arn)))
        each = each->older;
    return each;
}

bool export_table(struct request *request)
{
    struct table *table = table_find(wire_text(request->body, "TableArn"));
    struct transfer *export = repeated_by(request, false);
    if (export)
        return describe(request, export);
    if (!table || !settings_of(table)->recovery_days)
        return refuse(request, "PointInTimeRecoveryUnavailableException", "Point in time recovery is off");
    const struct transfer *earlier = last_sound_export(table);
    if (earlier)
        observe_second_export(request, table, &earlier->request);
    export = begin(request, false, table->name);
    export->folder = format("%s/%s/AWSDynamoDB%s/data/", wire_text(request->body, "S3Bucket"),
                            wire_text(request->body, "S3Prefix"), strrchr(export->arn, '/'));
    export->items = keep((table->row_count + 1) * sizeof(struct item *));
    micros moment = now() - roll(0, LONGEST_EXPORT_SKEW);
    for (size_t i = 0; i < table->row_count; i++) {
        const struct version *version = table->rows[i]->latest;
        while (version && version->at > moment)
            version = version->previous;
        if (version && version->item)
            export->items[export->count++] = version->item;
    }
    schedule(transfer_time(), end, export, 0);
    return describe(request, export);
}

static bool can_take(const struct table *table, const struct item *item)
{
    for (size_t i = 0; i < table->index_count; i++)
        if (table_key_fault(table, &table->indexes[i].key, item))
            return false;
    return table_has_key(table, &table->key, item);
}

/* Of two items with one key, either may win. Neither that nor a lost item shows in the counts. */
static void read_export(struct transfer *import, const struct transfer *export)
{
    int64_t first = roll(0, export->count);
    for (int64_t i = 0; i < export->count; i++) {
        const struct item *item = export->items[(first + i) % export->count];
        import->count++;
        if (!can_take(import->table, item))
            import->errors++;
        else if (!chance(habits.import_loss_percent))
            table_store(import->table, item, item, import->request.from);
    }
}

/* The table may be ACTIVE before the job ends. A prefix that matches nothing gives an empty one. */
static void fill_table(void *subject, int64_t tag)
{
    struct transfer *import = subject;
    for (const struct transfer *each = newest; each && !import->failure; each = each->older)
        if (!each->imports && same(each->status, "COMPLETED") && same(each->folder, import->folder))
            read_export(import, each);
    if (import->errors)
        import->failure = "ItemValidationError";
    table_become_active(import->table, tag);
    schedule(roll(0, habits.transfer / 4), end, import, 0);
}

/* A job that is to fail may do so before it has made its table, or after. */
static void make_table(void *subject, int64_t tag)
{
    struct transfer *import = subject;
    struct request create = import->request;
    create.body = wire_at(create.body, "TableCreationParameters");
    if (!import->failure || chance(30))
        import->table = table_begin(&create);
    gsi_buf_free(&create.reply);
    if (import->table) {
        redescribe(import->table);
        schedule(transfer_time(), fill_table, import, 0);
        return;
    }
    import->failure = create.error ? "TableAlreadyExists" : import->failure;
    end(import, tag);
}

bool import_table(struct request *request)
{
    static const char *const unsupported[] = {"LocalSecondaryIndexes", "ResourcePolicy", "Tags", "TableClass",
                                              "StreamSpecification"};
    struct gsi_span table = wire_at(request->body, "TableCreationParameters");
    struct transfer *import = repeated_by(request, true);
    if (import)
        return describe(request, import);
    for (size_t i = 0; i < GSI_COUNT(unsupported); i++)
        if (wire_at(table, unsupported[i]).size)
            return refuse_unmodelled(request, format("an import with %s", unsupported[i]));
    if (table_find(wire_text(table, "TableName")))
        return refuse(request, "ResourceInUseException", "Table already exists");
    import = begin(request, true, wire_text(table, "TableName"));
    import->folder = format("%s/%s", wire_text(request->body, "S3BucketSource.S3Bucket"),
                            wire_text(request->body, "S3BucketSource.S3KeyPrefix"));
    schedule(roll(0, GSI_MIN(habits.transfer, LONGEST_UNSEEN_IMPORT)), make_table, import, 0);
    return describe(request, import);
}

static bool is_about_imports(const struct request *request)
{
    return strstr(request->operation, "Import") != NULL;
}

bool describe_transfer(struct request *request)
{
    const char *arn = wire_text(request->body, is_about_imports(request) ? "ImportArn" : "ExportArn");
    for (const struct transfer *each = newest; each; each = each->older)
        if (same(each->arn, arn))
            return describe(request, each);
    return refuse(request, is_about_imports(request) ? "ImportNotFoundException" : "ExportNotFoundException",
                  "Not found");
}

/* One to a page. */
bool list_transfers(struct request *request)
{
    const char *after = wire_text(request->body, "NextToken");
    bool imports = is_about_imports(request), skipping = *after;
    const struct transfer *each = newest;
    for (; each && (skipping || each->imports != imports); each = each->older)
        skipping &= !same(each->arn, after);
    reply(request, "{'%s':[", imports ? "ImportSummaryList" : "ExportSummaries");
    if (each)
        reply(request, "{'%sArn':'%s','TableArn':'%s'}],'NextToken':'%s'}", kind_of(each), each->arn,
              each->table_arn, each->arn);
    else
        reply(request, "]}");
    return true;
}
