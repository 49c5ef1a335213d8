#include "rehearse/application.h"

#include <math.h>

#include "base/random.h"
#include "table/fence_probe.h"

enum { LANES = 4, BRISK_MS = 100, CALM_MS = 500, ABSENT = 0 };

struct entry {
    int64_t version; /* as acknowledged, or ABSENT */
    int64_t sent;    /* what its latest write would make it */
    bool busy;
    bool frozen;    /* an attempt got no answer and may yet land, so nothing may follow it */
    bool uncertain; /* and none was acknowledged: either version is right */
    bool lost;
    int64_t found; /* by the final scan */
};

struct lane {
    struct gsi_call call;
    struct entry *entry;
    double sent_s;
};

struct gsi_application {
    struct gsi_task *task;
    struct gsi_made_up_items items;
    struct entry *entries;
    int64_t last_version;
    size_t filled;
    struct gsi_ledger ledger;

    struct gsi_client *client;
    struct gsi_table *table;
    bool derived;
    struct gsi_stay stay;

    struct lane lanes[LANES];
    size_t turn; /* lanes take turns, so that several connections meet a fence */
    bool running;
    uint64_t next_ms, calm_ms, brisk_ms;

    struct gsi_call scan;
    bool checked;
};

struct gsi_application *gsi_application_new(struct gsi_task *task, struct gsi_made_up_items items)
{
    struct gsi_application *application = gsi_alloc(1, sizeof *application);
    application->task = task;
    application->items = items;
    application->entries = gsi_alloc(items.count, sizeof *application->entries);
    return application;
}

void gsi_application_free(struct gsi_application *application)
{
    if (!application)
        return;
    for (size_t i = 0; i < LANES; i++)
        gsi_call_free(&application->lanes[i].call);
    gsi_call_free(&application->scan);
    gsi_made_up_items_free(&application->items);
    gsi_table_free(application->table);
    free(application->entries);
    free(application);
}

static json_t *new_version(int64_t version)
{
    return json_pack("{s:o}", "N", gsi_json_format("%lld", (long long)version));
}

static void send_write(struct gsi_application *application, struct lane *lane, size_t number, bool deletes)
{
    struct entry *entry = &application->entries[number];
    const struct gsi_made_up_item *forms = &application->items.at[number];
    json_t *item = json_copy(application->derived ? forms->derived : forms->before);
    entry->busy = true;
    entry->sent = deletes ? ABSENT : ++application->last_version;
    json_object_set_new(item, GSI_MADE_UP_VERSION, new_version(entry->sent));
    json_t *request = json_pack(
        "{s:s, s:o, s:s, s:o*}", "TableName", application->table->name, deletes ? "Key" : "Item",
        deletes ? gsi_made_up_key(item, &application->table->key) : json_incref(item), "ConditionExpression",
        entry->version ? GSI_MADE_UP_VERSION " = :v" : "attribute_not_exists(" GSI_MADE_UP_VERSION ")",
        "ExpressionAttributeValues",
        entry->version ? json_pack("{s:o}", ":v", new_version(entry->version)) : NULL);
    json_decref(item);
    lane->entry = entry;
    lane->sent_s = gsi_client_time(application->client);
    gsi_call_start_json(&lane->call, application->client, deletes ? GSI_OP_DELETE_ITEM : GSI_OP_PUT_ITEM,
                        GSI_CALL_NEW_TABLE, request);
}

static void note_acknowledged(struct gsi_application *application, const struct lane *lane)
{
    struct gsi_stay *stay = &application->stay;
    lane->entry->version = lane->entry->sent;
    application->ledger.acknowledged++;
    stay->last_acknowledged_s = gsi_client_time(application->client);
    stay->last_accepted_s = fmax(stay->last_accepted_s, lane->sent_s);
    if (!stay->acknowledged++)
        stay->first_acknowledged_s = stay->last_acknowledged_s;
}

static void take_reply(struct gsi_application *application, struct lane *lane)
{
    struct entry *entry = lane->entry;
    const struct gsi_error *error = &lane->call.error;
    entry->busy = false;
    entry->frozen = lane->call.unanswered;
    entry->uncertain = entry->frozen && error->code;
    if (!error->code) {
        note_acknowledged(application, lane);
    } else if (gsi_fence_verdict_of(error) == GSI_PROBED_FENCED) {
        if (!application->stay.refused++)
            application->stay.first_refused_s = gsi_client_time(application->client);
    } else if (gsi_error_is(error, "ConditionalCheckFailedException")) {
        entry->lost = !entry->frozen;
    } else {
        gsi_call_ok(&lane->call);
    }
}

/* Returns whether every lane is idle. */
static bool take_replies(struct gsi_application *application)
{
    bool idle = true;
    for (struct lane *lane = application->lanes; lane < application->lanes + LANES; lane++) {
        if (gsi_call_poll(&lane->call))
            take_reply(application, lane);
        idle &= !lane->call.busy;
    }
    return idle && !gsi_task_failed(application->task);
}

bool gsi_application_stop(struct gsi_application *application)
{
    application->running = false;
    return take_replies(application);
}

void gsi_application_move(struct gsi_application *application, struct gsi_client *client,
                          const struct gsi_table *table, bool derived)
{
    gsi_table_free(application->table);
    application->table = gsi_table_copy(table);
    application->client = client;
    application->derived = derived;
    application->stay = (struct gsi_stay){0};
}

bool gsi_application_fill(struct gsi_application *application)
{
    size_t wanted = application->items.count - application->items.count / 4;
    bool idle = take_replies(application);
    if (application->filled == wanted)
        return idle;
    for (size_t i = 0; i < LANES && application->filled < wanted; i++)
        if (!application->lanes[i].call.busy)
            send_write(application, &application->lanes[i], application->filled++, false);
    return false;
}

void gsi_application_run(struct gsi_application *application, uint64_t calm_ms, uint64_t brisk_ms)
{
    application->running = true;
    application->calm_ms = calm_ms;
    application->brisk_ms = brisk_ms;
    gsi_task_wake(application->task);
}

static void write_any(struct gsi_application *application)
{
    struct lane *lane = &application->lanes[application->turn++ % LANES];
    size_t number = gsi_random() % application->items.count;
    const struct entry *entry = &application->entries[number];
    if (!lane->call.busy && !entry->busy && !entry->frozen && !entry->lost)
        send_write(application, lane, number, entry->version && gsi_random() % 3 == 0);
}

void gsi_application_tend(struct gsi_application *application)
{
    if (!application || !application->running)
        return;
    take_replies(application);
    uint64_t now_ms = gsi_task_now_ms(application->task);
    bool calm = now_ms >= application->calm_ms && now_ms < application->brisk_ms;
    for (; gsi_task_reached(application->task, application->next_ms); write_any(application))
        application->next_ms = now_ms + (calm ? CALM_MS : BRISK_MS);
}

struct gsi_stay gsi_application_stay(const struct gsi_application *application)
{
    return application->stay;
}

static void take_page(struct gsi_application *application, const json_t *items)
{
    for (size_t i = 0; i < json_array_size(items); i++) {
        const json_t *item = json_array_get(items, i);
        size_t number = gsi_made_up_number(item);
        if (number < application->items.count)
            application->entries[number].found =
                strtoll(gsi_json_text(item, GSI_MADE_UP_VERSION ".N"), NULL, 10);
    }
}

static void count_losses(struct gsi_application *application)
{
    for (const struct entry *entry = application->entries;
         entry < application->entries + application->items.count; entry++)
        application->ledger.lost += entry->lost || (entry->found != entry->version &&
                                                    !(entry->uncertain && entry->found == entry->sent));
    application->checked = true;
}

bool gsi_application_check(struct gsi_application *application)
{
    struct gsi_call *scan = &application->scan;
    while (!application->checked && gsi_application_stop(application)) {
        if (!scan->busy)
            gsi_call_start_json(scan, application->client, GSI_OP_SCAN, 0,
                                json_pack("{s:s, s:b, s:O*}", "TableName", application->table->name,
                                          "ConsistentRead", true, "ExclusiveStartKey",
                                          json_object_get(scan->json, "LastEvaluatedKey")));
        if (!gsi_call_poll(scan) || !gsi_call_ok(scan))
            return false;
        take_page(application, json_object_get(scan->json, "Items"));
        if (!json_object_size(json_object_get(scan->json, "LastEvaluatedKey")))
            count_losses(application);
    }
    return application->checked;
}

struct gsi_ledger gsi_application_ledger(const struct gsi_application *application)
{
    return application->ledger;
}
