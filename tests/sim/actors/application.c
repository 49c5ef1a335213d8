#include "actors/application.h"

#include <inttypes.h>

#include "core/dice.h"
#include "core/trace.h"
#include "scenario.h"
#include "service/service.h"

enum { SORT_KEYS = 3, HOT_KEYS = 3, IDLE_WRITES = 12, FULL_SPEED_WRITES = 150 };

struct writer {
    const char *name, *table;
    micros period;
    bool running;
    int64_t start_count; /* tells the writes that were scheduled before a stop */
    int writes_since_start;
};

/* A slot is one key of the first table. Under a new primary key, an item's `ref` is its key in the second. */
static struct {
    int slot_count;
    int refs, spare_ref;
    int writes;
    int hot_percent, delete_percent, bad_percent, signed_percent;
    struct writer main, forgotten;
    micros idle_until, idle_period;
} app = {.main = {"application"}, .forgotten = {"forgotten"}};

static const char *slot_key(int slot)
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

/* No two are alike. A bad one is of no use to any of the migrations' new keys. `ref` may be 0. */
static const struct item *new_item(int slot, int ref, bool is_bad, bool labelled)
{
    struct gsi_buf json = {0};
    gsi_buf_printf(&json, "{%s,'note':{'S':'" SECRET_TEXT "-%d'}%s", slot_key(slot), ++app.writes,
                   awkward_attribute());
    if (is_bad)
        gsi_buf_add_text(&json, ",'created':{'S':'" SECRET_TEXT "'},'group':{'BOOL':true}");
    else if (chance(90))
        gsi_buf_printf(&json, ",'created':{'N':'" SECRET_DIGITS "%d'},'group':{'S':'" SECRET_TEXT "-g%d'}",
                       app.writes, chance(70) ? 0 : app.writes);
    if (chance(app.signed_percent))
        gsi_buf_add_text(&json, ",'" SIGNATURE "':{'B':'AAEC'}");
    if (scenario.migration->new_key && ref)
        gsi_buf_printf(&json, ",'ref':{'S':'r%d'}", ref);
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
    /* Where the derive is in place, it is for the signed items that the application has yet to learn it. */
    bool lags = scenario.migration->route == IN_PLACE && item_get(item, SIGNATURE).size;
    return labelled && !lags ? migrated(item) : item;
}

/* Each returns whether the write was acknowledged. One that a fence refuses is not, and is not tried again.
 */
static bool put(enum author author, const char *table, const struct item *item)
{
    return !service_call(author, "PutItem", "{'TableName':'%s','Item':%s}", table, item_text(item));
}

static bool erase(enum author author, const struct table *table, const struct row *row)
{
    return !service_call(author, "DeleteItem", "{'TableName':'%s','Key':%s}", table->name,
                         item_text(row->key));
}

static bool is_keyed_by_ref(const struct table *table)
{
    return same(table->key.names[0], "ref");
}

static bool same_attribute(const struct item *a, const struct item *b, const char *name)
{
    struct gsi_span left = item_get(a, name), right = item_get(b, name);
    return left.size == right.size && (!left.size || !memcmp(left.data, right.data, left.size));
}

static bool same_slot(const struct item *a, const struct item *b)
{
    return same_attribute(a, b, "pk") && same_attribute(a, b, "sk");
}

/* The row of the slot's item, or NULL if it has none. */
static const struct row *row_of(const struct table *table, int slot)
{
    const struct item *key = item_parse(gsi_span_of(requote(format("{%s}", slot_key(slot)))));
    const struct row *row = is_keyed_by_ref(table) ? NULL : table_row(table, key);
    for (size_t i = 0; is_keyed_by_ref(table) && !row && i < table->row_count; i++)
        row = same_slot(row_item(table->rows[i]), key) ? table->rows[i] : NULL;
    return row_item(row) ? row : NULL;
}

/* 0 if it has none. Accepts NULL. */
static int ref_of(const struct row *row)
{
    struct gsi_span ref = item_get(row_item(row), "ref");
    return ref.size ? (int)strtol(wire_text(ref, "S") + 1, NULL, 10) : 0;
}

/* A ref that one item gives up may go to another, so that two source keys touch one item of the target. */
static int take_ref(const struct table *table)
{
    bool reuses = app.spare_ref && chance(70);
    for (size_t i = 0; reuses && i < table->row_count; i++)
        reuses = ref_of(table->rows[i]) != app.spare_ref;
    return reuses ? app.spare_ref : ++app.refs;
}

/* Where the key is the ref, a bad item lacks the other key or shares it, which only a revert minds. */
static void write_slot(const char *name, int slot, bool deletes, bool bad, bool labelled)
{
    const struct table *table = table_find(name);
    if (!table)
        return;
    const struct row *old = row_of(table, slot);
    bool by_ref = is_keyed_by_ref(table), collides = by_ref && bad && chance(50);
    int old_ref = ref_of(old), ref = 0;
    if (!deletes && (by_ref || !bad))
        ref = old_ref && !collides && chance(80) ? old_ref : take_ref(table);
    if (old && (deletes || (by_ref && ref != old_ref && !collides)) && !erase(BY_APPLICATION, table, old))
        return;
    if (old_ref && ref != old_ref)
        app.spare_ref = old_ref;
    if (deletes)
        return;
    const struct item *item = new_item(slot, ref, bad, labelled);
    put(BY_APPLICATION, name,
        by_ref && bad && !collides ? item_with(item, "pk", (struct gsi_span){0}) : item);
}

static void write_and_wait(void *subject, int64_t start_count);

/* A fast writer tires, since its thousandth write would show nothing new. It stays too fast to seem stopped.
 */
static void wait_to_write(struct writer *writer)
{
    micros period =
        writer->writes_since_start++ < FULL_SPEED_WRITES ? writer->period : GSI_MAX(writer->period, SECOND);
    micros delay = roll(period / 2, period * 3 / 2);
    if (now() < app.idle_until)
        delay = GSI_MAX(delay, GSI_MIN(roll(0, app.idle_period * 2), app.idle_until - now()));
    schedule(delay, write_and_wait, writer, writer->start_count);
}

static void write_and_wait(void *subject, int64_t start_count)
{
    struct writer *writer = subject;
    if (!writer->running || start_count != writer->start_count)
        return;
    int slot = (int)roll(0, chance(app.hot_percent) ? HOT_KEYS - 1 : app.slot_count - 1);
    bool deletes = chance(app.delete_percent), on_source = same(writer->table, scenario.source);
    write_slot(writer->table, slot, deletes, on_source && chance(app.bad_percent),
               !on_source || scenario.migration->route == IN_PLACE);
    wait_to_write(writer);
}

static void start(struct writer *writer)
{
    if (writer->running)
        return;
    TRACE(STORY, writer->name, "starts on %s, with a write every %s", writer->table,
          length_text(writer->period));
    writer->running = true;
    writer->start_count++;
    writer->writes_since_start = 0;
    wait_to_write(writer);
}

static void stop(struct writer *writer)
{
    if (writer->running)
        TRACE(STORY, writer->name, "stops");
    writer->running = false;
}

void application_begin(void)
{
    app.slot_count = scenario.items + scenario.items / 3 + HOT_KEYS;
    app.main.period = roll_scale(40 * MS, 8 * SECOND);
    if (scenario.scale == LONG) /* well within what the run may write */
        app.main.period = MINUTE;
    app.hot_percent = chance(40) ? (int)roll(30, 90) : 0;
    app.delete_percent = chance(80) ? (int)roll(5, 40) : 0;
    app.main.table = scenario.source;
    application_choose_bad_items();
    int bad_percent = chance(30) ? app.bad_percent : 0;
    for (int slot = 0; slot < scenario.items; slot++)
        write_slot(scenario.source, slot, false, chance(bad_percent), false);
    app.signed_percent =
        chance(12) ? (int)roll(1, 15) : 0; /* only now, or the plan's sample would always tell */
    TRACE(STORY, "scenario",
          "the application has %d%% deletes, %d%% hot keys, %d%% bad items and %d%% signed ones",
          app.delete_percent, app.hot_percent, app.bad_percent, app.signed_percent);
}

void application_choose_bad_items(void)
{
    app.bad_percent = chance(15) ? (int)roll(1, 8) : 0;
}

void application_start(void)
{
    start(&app.main);
}

void application_stop(void)
{
    stop(&app.main);
}

bool application_is_running(void)
{
    return app.main.running;
}

void application_move_to(const char *table)
{
    if (!application_uses(table))
        TRACE(STORY, "application", "is pointed at %s", table);
    app.main.table = table;
}

bool application_uses(const char *table)
{
    return same(app.main.table, table);
}

void forgotten_writer_start(void)
{
    if (app.forgotten.running)
        return;
    app.forgotten.table = scenario.source;
    app.forgotten.period = roll_scale(scenario.scale == LONG ? MINUTE : SECOND, 10 * MINUTE);
    start(&app.forgotten);
}

void forgotten_writer_stop(void)
{
    stop(&app.forgotten);
}

void application_idle_for(micros length)
{
    app.idle_until = now() + length;
    app.idle_period = length / IDLE_WRITES;
}

/* Only what an earlier migration let into the table can share a key of the other one. */
static bool collides(const struct table *table, size_t index)
{
    const struct item *item = row_item(table->rows[index]);
    for (size_t i = 0; scenario.reverts && scenario.migration->new_key && i < index; i++) {
        const struct item *other = row_item(table->rows[i]);
        if (other && (same_slot(item, other) || same_attribute(item, other, "ref")))
            return true;
    }
    return false;
}

void application_correct_items(bool for_good)
{
    const struct table *table = table_find_even_deleted(scenario.source);
    if (for_good)
        app.bad_percent = 0;
    for (size_t i = 0; i < table->row_count; i++) {
        const struct row *row = table->rows[i];
        const struct item *item = row_item(row);
        if (!item || !(wire_flag(item_get(item, "group"), "BOOL") || collides(table, i)))
            continue;
        TRACE(STORY, "application", "corrects %s", item_text(row->key));
        if (is_keyed_by_ref(table) || chance(30)) {
            erase(BY_APPLICATION, table, row);
            continue;
        }
        item = item_with(item_with(item, "group", (struct gsi_span){0}), "created", (struct gsi_span){0});
        if (scenario.migration->new_key)
            item = item_with(item, "ref", gsi_span_of(format("{\"S\":\"r%d\"}", ++app.refs)));
        put(BY_APPLICATION, scenario.source, item);
    }
}

void application_stop_signing(void)
{
    const struct table *table = table_find_even_deleted(scenario.source);
    TRACE(STORY, "application", "stops signing");
    app.signed_percent = 0;
    for (size_t i = 0; i < table->row_count; i++) {
        const struct item *item = row_item(table->rows[i]);
        if (item_get(item, SIGNATURE).size)
            put(BY_APPLICATION, scenario.source, item_with(item, SIGNATURE, (struct gsi_span){0}));
    }
}

void write_foreign_items(enum author author, int count)
{
    bool shares_keys = chance(60), adds_keys = !shares_keys || chance(50);
    TRACE(STORY, author_name(author), "writes %d items to %s", count, scenario.target);
    while (count--) {
        int slot = (int)roll(shares_keys ? 0 : app.slot_count, app.slot_count * (adds_keys ? 2 : 1) - 1);
        int ref = ref_of(row_of(table_find_even_deleted(scenario.source), slot));
        put(author, scenario.target, new_item(slot, ref ? ref : ++app.refs, false, true));
    }
}

void delete_foreign_item(void)
{
    const struct table *target = table_find(scenario.target);
    int slot = (int)roll(0, app.slot_count - 1);
    const struct row *row = target ? row_of(target, slot) : NULL;
    if (!row || !erase(BY_STRANGER, target, row))
        return;
    TRACE(STORY, author_name(BY_STRANGER), "deletes %s from %s", item_text(row->key), target->name);
    if (application_is_running() && application_uses(scenario.source))
        write_slot(scenario.source, slot, false, false, false);
}

void copy_some_items(void)
{
    const struct table *source = table_find(scenario.source);
    int percent = chance(30) ? 100 : (int)roll(10, 90);
    for (size_t i = 0; i < source->row_count; i++)
        if (chance(percent) && row_item(source->rows[i]))
            put(BY_OWNER, scenario.target, row_item(source->rows[i]));
}
