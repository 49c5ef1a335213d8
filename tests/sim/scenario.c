/* Most hostility is off in most seeds, so that no one failure ends them all the same way. */
#include "scenario.h"

#include <inttypes.h>

#include "core/dice.h"
#include "core/trace.h"
#include "service/habits.h"

#define DERIVE "--derive label=L#{group}"

static const struct migration migrations[] = {
    {"lsi", 35, REBUILD, "--lsi by-time=created:N", .needs_sort_key = true, .index = "by-time",
     .index_attribute = "created", .index_type = "N", .index_is_local = true},
    {"gsi", 10, REBUILD, "--gsi by-group=group:S --strategy rebuild", .index = "by-group",
     .index_attribute = "group", .index_type = "S"},
    {"derived lsi", 12, REBUILD, "--lsi by-label=label:S " DERIVE, .needs_sort_key = true, .derives = true,
     .index = "by-label", .index_attribute = "label", .index_type = "S", .index_is_local = true},
    {"new key", 18, REBUILD, "--key ref:S", .new_key = true},
    {"derived gsi in place", 5, IN_PLACE, "--gsi by-label=label:S " DERIVE, .derives = true},
    {"copy", 20, PLAIN_COPY, .index = "by-time", .index_attribute = "created", .index_type = "N"},
};

struct scenario scenario;

static void choose_migration(void)
{
    int weights[GSI_COUNT(migrations)];
    for (size_t i = 0; i < GSI_COUNT(migrations); i++)
        weights[i] = migrations[i].weight;
    const struct migration *migration = scenario.migration =
        &migrations[roll_weighted(weights, GSI_COUNT(weights))];
    bool rebuilds = migration->route == REBUILD;
    scenario.offline = rebuilds && chance(15);
    scenario.fenced = rebuilds && chance(60);
    scenario.shares = chance(rebuilds ? 10 : 25) ? (int)roll(2, 3) : 0;
    scenario.adopts = migration->route == PLAIN_COPY || (rebuilds && chance(15));
    scenario.unverified = rebuilds && !scenario.offline && chance(8);
    scenario.load_wcu = migration->route != IN_PLACE && chance(10) ? 5000 : 0;
    scenario.max_rate = chance(10) ? (int)roll(2, 20) : 0;
}

static void choose_table(void)
{
    static const char *const views[] = {"NEW_AND_OLD_IMAGES", "OLD_IMAGE", "NEW_IMAGE", "KEYS_ONLY"};
    const struct migration *migration = scenario.migration;
    scenario.items = (int)roll_scale(4, chance(5) ? 600 : 100);
    scenario.has_sort_key = migration->needs_sort_key || chance(50);
    scenario.has_gsi = chance(20);
    /* A new key needs old images, unless nobody writes. */
    if (chance(40))
        scenario.owner_view = views[roll(0, migration->new_key && !scenario.offline ? 1 : 3)];
    scenario.source_ttl = chance(25);
    scenario.target_ttl = scenario.adopts && chance(25);
    scenario.capacity = chance(30) ? (int)roll_scale(50, 2000) : 0;
    scenario.has_settings = chance(25);
}

/* `usual` in most seeds, and in the others anything up to `worst`. */
static int64_t sometimes(int percent, int64_t usual, int64_t worst)
{
    return chance(percent) ? roll_scale(GSI_MAX(usual, 1), worst) : usual;
}

static void choose_habits(void)
{
    habits.table_change = sometimes(15, SECOND, 20 * SECOND);
    habits.stale = chance(25) ? roll(100 * MS, 2 * SECOND) : 0;
    habits.new_table_blind = chance(15) ? roll(100 * MS, 2 * SECOND) : 0;
    habits.expiry_delay = roll_scale(10 * SECOND, 2 * DAY);
    habits.hash_alike = chance(70);
    habits.short_page_percent = chance(40) ? (int)roll(10, 90) : 0;
    habits.unprocessed_percent = chance(30) ? (int)roll(5, 50) : 0;
    habits.unprocessed_left = (int)roll(1, 40);
    habits.setting_failure_percent = chance(30) ? 50 : 0;

    habits.partitions = (int)sometimes(40, 1, 4);
    habits.shards_per_page = chance(40) ? (int)roll(1, 3) : 0;
    habits.split_percent = (int)roll(0, 50);
    habits.heat_percent = chance(25) ? (int)roll(2, 20) : 0;
    habits.stream_change = sometimes(12, SECOND, 2 * MINUTE);
    habits.record_delay = sometimes(30, 200 * MS, LONGEST_RECORD_DELAY);
    habits.listing_delay = chance(50) ? roll_scale(2 * SECOND, MINUTE) : 0;
    habits.cold_pages = (int)sometimes(20, 2, 250);
    habits.page_stride = chance(25) ? roll_scale(MINUTE, HOUR) : 0;
    habits.trim_delay = chance(50) ? roll(0, 6 * HOUR) : 0;
    habits.latest_misses = chance(20);

    habits.policy_lag = chance(50) ? LONGEST_POLICY_LAG : roll(2 * SECOND, LONGEST_POLICY_LAG);
    habits.policy_blur = chance(50) ? roll(0, LONGEST_POLICY_BLUR) : 0;
}

static void trace_choices(void)
{
    trace_line("scenario", "%s%s%s%s; %d items, %s stream, %s%s%s", scenario.migration->name,
               scenario.fenced ? ", fenced" : "", scenario.offline ? ", offline" : "",
               scenario.adopts ? ", into a table that exists" : "", scenario.items,
               scenario.owner_view ? scenario.owner_view : "no",
               scenario.capacity ? "provisioned" : "on demand", scenario.source_ttl ? ", TTL" : "",
               scenario.target_ttl ? ", TTL on the target" : "");
    trace_line("scenario", "tables change in %s, are described as of %s ago, and are not found for %s",
               length_text(habits.table_change), length_text(habits.stale),
               length_text(habits.new_table_blind));
    trace_line("scenario", "streams change in %s; records show after %s and shards after %s, %d a page",
               length_text(habits.stream_change), length_text(habits.record_delay),
               length_text(habits.listing_delay), habits.shards_per_page ? habits.shards_per_page : 100);
    trace_line("scenario", "a fresh iterator gives up to %d empty pages, and a page crosses %s%s",
               habits.cold_pages, habits.page_stride ? length_text(habits.page_stride) : "any time",
               habits.latest_misses ? "; LATEST may miss a write" : "");
}

void scenario_choose(void)
{
    choose_migration();
    choose_table();
    choose_habits();
    if (trace_level)
        trace_choices();
}

const struct item *migrated(const struct item *item)
{
    const char *group = scenario.migration->derives ? wire_text(item_get(item, "group"), "S") : "";
    return *group ? item_with(item, "label", gsi_span_of(format("{\"S\":\"L#%s\"}", group))) : item;
}

const char *verb_name(enum verb verb)
{
    static const char *const names[VERB_COUNT] = {"apply",  "sync",   "cutover", "abort",
                                                  "status", "verify", "copy"};
    return names[verb];
}

const char *command_line(const struct command *command)
{
    enum verb verb = command->verb;
    struct gsi_buf line = {0};
    gsi_buf_printf(&line, "%s " SOURCE "%s", verb_name(verb),
                   verb == VERIFY || verb == COPY ? " " TARGET : "");
    if (verb == APPLY)
        gsi_buf_printf(&line, " %s%s%s", scenario.migration->options, scenario.offline ? " --offline" : "",
                       scenario.migration->route == REBUILD && !scenario.fenced ? " --no-fence" : "");
    if (scenario.unverified && (verb == APPLY || verb == CUTOVER))
        gsi_buf_printf(&line, " --verify %s", verb == APPLY ? "none" : "content");
    if (scenario.load_wcu && (verb == APPLY || verb == COPY))
        gsi_buf_printf(&line, " --load-wcu %d", scenario.load_wcu);
    if (scenario.max_rate && verb != STATUS)
        gsi_buf_printf(&line, " --max-rcu %d --max-wcu %d", scenario.max_rate, scenario.max_rate);
    if (command->share)
        gsi_buf_printf(&line, " --shard %d/%d", command->share - 1, scenario.shares);
    if (command->time_limit)
        gsi_buf_printf(&line, " --time-limit %" PRId64 "s", command->time_limit / SECOND);
    gsi_buf_printf(&line, "%s%s%s%s%s", command->follow ? " --follow" : "",
                   command->repair ? " --repair" : "", command->keep_target ? " --keep-target" : "",
                   command->overwrite ? " --overwrite" : "", command->asks ? "" : " --yes");
    return keep_buf(&line).data;
}
