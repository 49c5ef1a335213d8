/* Most hostility is off in most seeds, so that no one failure ends them all the same way. */
#include "scenario.h"

#include <inttypes.h>
#include <time.h>

#include "core/dice.h"
#include <ctype.h>

#include "core/trace.h"
#include "service/habits.h"
#include "service/stream.h"

#define DERIVE "--when group=* --derive label=L#{group|upper}"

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

struct scenario scenario = {.source = FIRST_TABLE, .target = SECOND_TABLE};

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
    /* Waiting takes most of a fenced seed's time, so half of them have a quicker service. */
    scenario.lead = scenario.fenced && chance(50) ? MINUTE : LONGEST_POLICY_LAG;
    scenario.reverts_left = rebuilds && chance(scenario.fenced ? 35 : 15) ? 1 + chance(10) : 0;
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
    scenario.target_ttl_is_late = scenario.target_ttl && !scenario.source_ttl &&
                                  migration->route == REBUILD && !scenario.offline && chance(70);
    scenario.capacity = chance(30) ? (int)roll_scale(50, 2000) : 0;
    scenario.has_settings = chance(25);
}

static void choose_load(void)
{
    const struct migration *migration = scenario.migration;
    if (migration->route != REBUILD || scenario.adopts)
        return;
    if (!migration->index_is_local && !scenario.shares && chance(35))
        scenario.load = THROUGH_S3;
    else if (chance(20))
        scenario.load = PROVISIONED;
    bool has_gsi = scenario.has_gsi || (migration->index && !migration->index_is_local);
    scenario.defers_indexes = has_gsi && scenario.load != THROUGH_S3 && chance(50);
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

    habits.transfer = roll_scale(4 * SECOND, 5 * MINUTE);
    habits.transfer_failures_left = chance(25) ? (int)roll(1, 2) : 0;
    habits.import_loss_percent = chance(60) ? (int)roll_scale(1, 50) : 0;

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

    habits.policy_lag = chance(50) ? scenario.lead : roll(2 * SECOND, scenario.lead);
    habits.policy_blur = chance(50) ? roll(0, LONGEST_POLICY_BLUR) : 0;
}

/* A live rebuild behind fences. Every call takes real time, so the habits that multiply calls are mild. */
static void enlarge(void)
{
    enum { WIDE_SHARDS = 5000, LONG_ITEMS = 30000 };
    if (scenario.migration->route != REBUILD || (scenario.scale == LONG && scenario.migration->new_key))
        scenario.migration = &migrations[0];
    if (scenario.migration->new_key && scenario.owner_view)
        scenario.owner_view = "NEW_AND_OLD_IMAGES";
    scenario.has_sort_key = scenario.fenced = true;
    scenario.offline = false;
    scenario.reverts_left = scenario.shares = scenario.max_rate = 0;
    scenario.lead = habits.policy_lag = MINUTE;
    scenario.items = scenario.scale == LONG ? LONG_ITEMS : scenario.items;
    if (scenario.scale == WIDE) {
        habits.partitions = WIDE_SHARDS;
        habits.shards_per_page = 0;
        habits.cold_pages = GSI_MIN(habits.cold_pages, 5);
    }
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
    trace_line("scenario", "a policy is enforced within %s, and its clock is up to %s behind",
               length_text(habits.policy_lag), length_text(habits.policy_blur));
}

void scenario_choose(enum scale scale)
{
    scenario.scale = scale;
    choose_migration();
    choose_table();
    choose_load();
    choose_habits();
    if (scale != SMALL)
        enlarge();
    if (trace_level)
        trace_choices();
}

void scenario_turn_around(void)
{
    static struct migration back;
    const struct table *source = table_find(scenario.target);
    back = (struct migration){scenario.migration->name, .route = REBUILD,
                              .new_key = scenario.migration->new_key};
    scenario.migration = &back;
    scenario.target = scenario.source;
    scenario.source = source->name;
    scenario.reverts = true;
    scenario.reverts_left--;
    scenario.offline = scenario.adopts = scenario.unverified = scenario.target_ttl_is_late = false;
    scenario.shares = scenario.load_wcu = 0;
    scenario.load = DIRECT;
    scenario.defers_indexes = false;
    scenario.owner_view = stream_is_on(source->stream) ? source->stream->view : NULL;
}

const struct item *migrated(const struct item *item)
{
    const char *group = scenario.migration->derives ? wire_text(item_get(item, "group"), "S") : "";
    if (!*group)
        return item;
    char *label = (char *)format("{\"S\":\"L#%s\"}", group);
    for (char *at = label; *at; at++)
        *at = (char)toupper((unsigned char)*at);
    return item_with(item, "label", gsi_span_of(label));
}

const char *load_text(void)
{
    static const char *const texts[] = {"direct", "provisioned", "s3://exports/orders"};
    return texts[scenario.load];
}

enum verb main_verb(void)
{
    if (scenario.reverts)
        return REVERT;
    return scenario.migration->route == PLAIN_COPY ? COPY : APPLY;
}

bool interrupts(const struct command *command)
{
    return command->switches || command->at;
}

micros max_pause_of(const struct command *command)
{
    if (scenario.offline)
        return 15 * MINUTE;
    return command->max_pause ? command->max_pause : MINUTE;
}

const char *verb_name(enum verb verb)
{
    static const char *const names[VERB_COUNT] = {"apply", "sync",   "cutover", "abort",  "status", "verify",
                                                  "copy",  "revert", "pause",   "resume", "pace"};
    return names[verb];
}

static void add_apply_options(struct gsi_buf *line)
{
    gsi_buf_printf(line, " %s%s", scenario.migration->options, scenario.offline ? " --offline" : "");
    if (scenario.migration->route == REBUILD && !scenario.fenced)
        gsi_buf_add_text(line, " --no-fence");
    if (scenario.load != DIRECT)
        gsi_buf_printf(line, " --load %s", load_text());
    if (scenario.defers_indexes)
        gsi_buf_add_text(line, " --defer-indexes");
    if (scenario.lead != LONGEST_POLICY_LAG)
        gsi_buf_printf(line, " --fence-lead %" PRId64 "s", scenario.lead / SECOND);
}

static void add_cutover_options(struct gsi_buf *line, const struct command *command)
{
    gsi_buf_printf(line, "%s%s", command->switches ? " --switch ./move-application" : "",
                   command->close_stream ? " --close-stream" : "");
    if (command->at && command->at_is_a_date) {
        char date[32];
        struct tm parts;
        strftime(date, sizeof date, "%Y-%m-%dT%H:%M:%SZ",
                 gmtime_r(&(time_t){(now() + command->at) / SECOND}, &parts));
        gsi_buf_printf(line, " --at %s", date);
    } else if (command->at) {
        gsi_buf_printf(line, " --at +%" PRId64 "s", command->at / SECOND);
    }
    if (command->max_pause)
        gsi_buf_printf(line, " --max-pause %" PRId64 "s", command->max_pause / SECOND);
}

const char *command_line(const struct command *command)
{
    enum verb verb = command->verb;
    struct gsi_buf line = {0};
    if (command->names_no_table)
        return command->time_limit ? format("status --time-limit %" PRId64 "s", command->time_limit / SECOND)
                                   : "status";
    gsi_buf_printf(&line, "%s %s", verb_name(verb),
                   verb == REVERT || command->names_target ? scenario.target : scenario.source);
    if (verb == VERIFY || verb == COPY)
        gsi_buf_printf(&line, " %s", scenario.target);
    else if (verb == APPLY)
        add_apply_options(&line);
    else if (verb == CUTOVER)
        add_cutover_options(&line, command);
    else if (verb == PACE && command->rate)
        gsi_buf_printf(&line, " --max-rcu %d --max-wcu %d", command->rate, command->rate);
    else if (verb == PACE)
        gsi_buf_add_text(&line, " --reset");
    if (command->allow_signed)
        gsi_buf_add_text(&line, " --allow-signed");
    if (command->hook)
        gsi_buf_add_text(&line, " --hook ./notify");
    if (scenario.unverified && (verb == APPLY || verb == CUTOVER))
        gsi_buf_printf(&line, " --verify %s", verb == APPLY ? "none" : "content");
    if (scenario.load_wcu && (verb == APPLY || verb == COPY))
        gsi_buf_printf(&line, " --load-wcu %d", scenario.load_wcu);
    if (scenario.max_rate && !only_steers(verb))
        gsi_buf_printf(&line, " --max-rcu %d --max-wcu %d", scenario.max_rate, scenario.max_rate);
    if (scenario.scale == LONG && verb == APPLY)
        gsi_buf_add_text(&line, " --max-wcu 0.1");
    if (command->share)
        gsi_buf_printf(&line, " --shard %d/%d", command->share - 1, scenario.shares);
    if (command->time_limit)
        gsi_buf_printf(&line, " --time-limit %" PRId64 "s", command->time_limit / SECOND);
    gsi_buf_printf(&line, "%s%s%s%s%s%s", command->follow ? " --follow" : "",
                   command->repair ? " --repair" : "", command->keep_target ? " --keep-target" : "",
                   command->refill ? " --refill" : "", command->overwrite ? " --overwrite" : "",
                   command->asks ? "" : " --yes");
    return keep_buf(&line).data;
}
