#include "actors/application.h"

#include <inttypes.h>

#include "core/dice.h"
#include "core/trace.h"
#include "scenario.h"
#include "service/service.h"

enum { SORT_KEYS = 3, HOT_KEYS = 3, IDLE_WRITES = 12, FULL_SPEED_WRITES = 150 };

/* One key of the source. Under a new primary key, `ref` is the item's key in the target. */
struct slot {
    int ref; /* 0 while there is no item */
    bool is_bad;
};

static struct {
    struct slot *slots;
    int slot_count;
    int refs, spare_ref;
    int writes;

    micros period;
    int hot_percent, delete_percent, bad_percent;

    const char *table;
    bool running;
    int64_t start_count; /* tells the writes that were scheduled before a stop */
    int writes_since_start;
    micros idle_until, idle_period;
} app;

static const char *source_key(int slot)
{
    if (!scenario.has_sort_key)
        return format("'pk':{'S':'k%d'}", slot);
    return format("'pk':{'S':'k%d'},'sk':{'N':'%d'}", slot / SORT_KEYS, slot % SORT_KEYS);
}

/* What a C string, a double or a careless parser would damage. */
static const char *awkward_attribute(void)
{
    static const char *const attributes[] = {
        ",'big':{'N':'" SECRET_DIGITS "123456789012345678901234567891'}",
        ",'text':{'S':'" SECRET_TEXT "\\u0000\\\"\\ud83d\\ude00'}",
        ",'set':{'SS':['','" SECRET_TEXT "']}",
        ",'map':{'M':{'':{'L':[{'NULL':true},{'B':'AAEC'},{'M':{}}]}}}",
    };
    return chance(20) ? PICK(attributes) : "";
}

/* No two are alike. A bad one is of no use to any of the migrations' new keys. */
static const struct item *new_item(int slot, struct slot content, bool labelled)
{
    struct gsi_buf json = {0};
    gsi_buf_printf(&json, "{%s,'note':{'S':'" SECRET_TEXT "-%d'}%s", source_key(slot), ++app.writes,
                   awkward_attribute());
    if (content.is_bad)
        gsi_buf_add_text(&json, ",'created':{'S':'" SECRET_TEXT "'},'group':{'BOOL':true}");
    else if (chance(90))
        gsi_buf_printf(&json, ",'created':{'N':'" SECRET_DIGITS "%d'},'group':{'S':'" SECRET_TEXT "-g%d'}",
                       app.writes, chance(70) ? 0 : app.writes);
    if (scenario.migration->new_key && !content.is_bad)
        gsi_buf_printf(&json, ",'ref':{'S':'r%d'}", content.ref);
    if (scenario.has_gsi)
        gsi_buf_printf(&json, ",'shelf':{'S':'" SECRET_TEXT "-s%d'}", slot);
    if ((scenario.source_ttl || scenario.target_ttl) && chance(30)) {
        micros life = roll_scale(SECOND, 3 * DAY);
        gsi_buf_printf(&json, ",'" TTL_ATTRIBUTE "':{'N':'%" PRId64 "'}",
                       (now() + (chance(30) ? -life : life)) / SECOND);
    }
    gsi_buf_add_text(&json, "}");
    const struct item *item = item_parse(gsi_span_of(requote(gsi_buf_text(&json))));
    gsi_buf_free(&json);
    return labelled ? migrated(item) : item;
}

/* Each returns whether the write was acknowledged. */
static bool put(enum author author, const char *table, const struct item *item)
{
    return !service_call(author, "PutItem", "{'TableName':'%s','Item':%s}", table, item_text(item));
}

static bool erase(enum author author, const char *table, int slot, int ref)
{
    bool by_ref = scenario.migration->new_key && same(table, TARGET);
    return !service_call(author, "DeleteItem", "{'TableName':'%s','Key':{%s}}", table,
                         by_ref ? format("'ref':{'S':'r%d'}", ref) : source_key(slot));
}

/* A ref that one item gives up may go to another, so that two source keys touch one item of the target. */
static void write_source(int slot, bool deletes, bool bad, bool labelled)
{
    struct slot *old = &app.slots[slot], content = {deletes ? 0 : old->ref, bad && !deletes};
    if (!deletes && (!old->ref || chance(20)))
        content.ref = app.spare_ref && chance(70) ? app.spare_ref : ++app.refs;
    if (deletes ? !erase(BY_APPLICATION, SOURCE, slot, 0)
                : !put(BY_APPLICATION, SOURCE, new_item(slot, content, labelled)))
        return;
    if (content.ref != old->ref && (old->ref || content.ref == app.spare_ref))
        app.spare_ref = old->ref;
    *old = content;
}

static void write_target(enum author author, int slot, bool deletes)
{
    int ref = slot < app.slot_count && app.slots[slot].ref ? app.slots[slot].ref : ++app.refs;
    if (deletes)
        erase(author, TARGET, slot, ref);
    else
        put(author, TARGET, new_item(slot, (struct slot){ref}, true));
}

static void write_and_wait(void *subject, int64_t start_count);

/* A fast writer tires, since its thousandth write would show nothing new. It stays too fast to seem stopped.
 */
static void wait_to_write(void)
{
    micros period = app.writes_since_start++ < FULL_SPEED_WRITES ? app.period : GSI_MAX(app.period, SECOND);
    micros delay = roll(period / 2, period * 3 / 2);
    if (now() < app.idle_until)
        delay = GSI_MAX(delay, GSI_MIN(roll(0, app.idle_period * 2), app.idle_until - now()));
    schedule(delay, write_and_wait, NULL, app.start_count);
}

static void write_and_wait(void *subject, int64_t start_count)
{
    (void)subject;
    if (!app.running || start_count != app.start_count)
        return;
    int slot = (int)roll(0, chance(app.hot_percent) ? HOT_KEYS - 1 : app.slot_count - 1);
    bool deletes = chance(app.delete_percent);
    if (application_uses(SOURCE))
        write_source(slot, deletes, chance(app.bad_percent), scenario.migration->route == IN_PLACE);
    else
        write_target(BY_APPLICATION, slot, deletes);
    wait_to_write();
}

void application_begin(void)
{
    app.slot_count = scenario.items + scenario.items / 3 + HOT_KEYS;
    app.slots = keep((size_t)app.slot_count * sizeof *app.slots);
    app.period = roll_scale(40 * MS, 8 * SECOND);
    app.hot_percent = chance(40) ? (int)roll(30, 90) : 0;
    app.delete_percent = chance(80) ? (int)roll(5, 40) : 0;
    app.bad_percent = chance(15) ? (int)roll(1, 8) : 0;
    app.table = SOURCE;
    int bad_percent = chance(30) ? app.bad_percent : 0;
    for (int slot = 0; slot < scenario.items; slot++)
        write_source(slot, false, chance(bad_percent), false);
    TRACE(STORY, "scenario", "the application writes every %s; %d%% deletes, %d%% hot keys, %d%% bad items",
          length_text(app.period), app.delete_percent, app.hot_percent, app.bad_percent);
}

void application_start(void)
{
    if (app.running)
        return;
    TRACE(STORY, "application", "starts on %s", app.table);
    app.running = true;
    app.start_count++;
    app.writes_since_start = 0;
    wait_to_write();
}

void application_stop(void)
{
    if (app.running)
        TRACE(STORY, "application", "stops");
    app.running = false;
}

bool application_is_running(void)
{
    return app.running;
}

void application_move_to(const char *table)
{
    if (!application_uses(table))
        TRACE(STORY, "application", "is pointed at %s", table);
    app.table = table;
}

bool application_uses(const char *table)
{
    return same(app.table, table);
}

void application_idle_for(micros length)
{
    app.idle_until = now() + length;
    app.idle_period = length / IDLE_WRITES;
}

void application_correct_items(bool for_good)
{
    if (for_good)
        app.bad_percent = 0;
    for (int slot = 0; slot < app.slot_count; slot++) {
        if (app.slots[slot].is_bad) {
            TRACE(STORY, "application", "corrects {%s}", source_key(slot));
            write_source(slot, chance(30), false, scenario.migration->route == IN_PLACE);
        }
    }
}

void write_foreign_items(enum author author, int count)
{
    bool shares_keys = chance(60), adds_keys = !shares_keys || chance(50);
    TRACE(STORY, author_name(author), "writes %d items to " TARGET, count);
    while (count--) {
        int64_t slot = roll(shares_keys ? 0 : app.slot_count, app.slot_count * (adds_keys ? 2 : 1) - 1);
        write_target(author, (int)slot, false);
    }
}

void copy_some_items(void)
{
    const struct table *source = table_find(SOURCE);
    int percent = chance(30) ? 100 : (int)roll(10, 90);
    for (size_t i = 0; i < source->row_count; i++)
        if (chance(percent) && row_item(source->rows[i]))
            put(BY_OWNER, TARGET, row_item(source->rows[i]));
}
