#include "render_forecast.h"

#include <stdlib.h>

#include "report.h"

enum { NOTABLE_DISK_BYTES = 10 * 1024 * 1024 };

struct cli_figure cli_money(double dollars)
{
    struct cli_figure figure = {"under $0.01"};
    if (dollars >= 100)
        snprintf(figure.text, sizeof figure.text, "$%.40s", cli_count(dollars).text);
    else if (dollars >= 0.01)
        snprintf(figure.text, sizeof figure.text, "$%.2f", dollars);
    return figure;
}

/* With the parts that come to a dollar, if there are several. */
static void render_cost(struct cli_page *page, const json_t *estimate)
{
    static const char *const parts[][2] = {{"checks", "item checks"},
                                           {"load", "load"},
                                           {"catch_up", "catch-up"},
                                           {"verification", "verification"},
                                           {"capacity", "new capacity"}};
    if (!json_object_get(estimate, "dollars"))
        return;
    struct cli_text text;
    size_t count = 0;
    cli_text_open(&text);
    for (size_t i = 0; i < CLI_COUNT(parts); i++) {
        double dollars = cli_member_number(json_object_get(estimate, "costs"), parts[i][0]);
        if (dollars >= 1)
            fprintf(text.out, "%s %s %s", count++ ? "," : ":", parts[i][1], cli_money(dollars).text);
    }
    char *breakdown = cli_text_close(&text);
    double dollars = cli_member_number(estimate, "dollars");
    const char *dated = cli_member_text(estimate, "prices_dated");
    cli_page_entry(page, CLI_FAINT, "Cost", "%s%s%s%s%s", dollars >= 0.01 ? "about " : "",
                   cli_money(dollars).text, dated[0] ? " at the prices of " : "", dated,
                   count > 1 ? breakdown : "");
    free(breakdown);
}

static void render_changes(struct cli_page *page, const json_t *estimate)
{
    if (json_object_get(estimate, "changes"))
        cli_page_entry(page, CLI_FAINT, "Changes", "about %s to catch up with, at the last day's %s a second",
                       cli_member_count(estimate, "changes").text,
                       cli_member_count(estimate, "changes_per_second").text);
    else if (json_object_get(estimate, "stream_calls"))
        cli_page_entry(page, CLI_FAINT, "Changes", "not included, since the table's write rate is unknown");
}

static struct cli_figure duration_of(const json_t *object, const char *name)
{
    return cli_duration(cli_member_number(object, name));
}

static void render_writers(struct cli_page *page, const json_t *estimate)
{
    struct cli_figure pause = duration_of(estimate, "writer_pause_seconds");
    const char *during = cli_member_is(estimate, "cutover", "stream") ? "while cutover copies the last writes"
                         : cli_member_is(estimate, "cutover", "compare")
                             ? "while cutover compares both tables"
                             : "the whole run";
    if (json_object_get(estimate, "stopped_pause_seconds")) {
        cli_page_entry(
            page, CLI_FAINT, "Writers",
            "pause for about %s with --switch or --at, %s, and then for as long as they take to move",
            pause.text, during);
        if (json_object_get(estimate, "close_stream_pause_seconds"))
            cli_page_entry(page, CLI_FAINT, "Or", "for about %s with --close-stream as well",
                           duration_of(estimate, "close_stream_pause_seconds").text);
        cli_page_entry(page, CLI_FAINT, "Or", "for about %s if they stop before a plain cutover",
                       duration_of(estimate, "stopped_pause_seconds").text);
    } else if (cli_member_number(estimate, "writer_pause_seconds") > 0) {
        cli_page_entry(page, CLI_FAINT, "Writers", "must stop for about %s, %s", pause.text, during);
    } else if (json_object_get(estimate, "writer_pause_seconds")) {
        cli_page_entry(page, CLI_FAINT, "Writers", "need not stop");
    }
    if (json_object_get(estimate, "stream_shards"))
        cli_page_entry(page, CLI_FAINT, "Shards",
                       "about %s, a guess from size and capacity. The pause grows with them",
                       cli_member_count(estimate, "stream_shards").text);
}

static void render_estimate(struct cli_page *page, const json_t *estimate)
{
    if (!estimate)
        return;
    cli_page_heading(page, "Forecast");
    cli_page_list(page, CLI_FIELD_COLUMNS);
    if (json_object_get(estimate, "items"))
        cli_page_entry(page, CLI_FAINT, "Table", "%s items, %s", cli_member_count(estimate, "items").text,
                       cli_bytes(cli_member_number(estimate, "bytes")).text);
    struct cli_figure backfill = cli_member_count(estimate, "backfill_units");
    cli_page_entry(page, CLI_FAINT, "Capacity", "%s read units, %s write units%s%s%s",
                   cli_member_count(estimate, "read_units").text,
                   cli_member_count(estimate, "write_units").text, backfill.text[0] ? ", and " : "",
                   backfill.text, backfill.text[0] ? " for a backfill, which AWS documents as free" : "");
    render_cost(page, estimate);
    const char *limit = cli_member_text(estimate, "limit");
    if (json_object_get(estimate, "seconds"))
        cli_page_entry(page, CLI_FAINT, "Time", "about %s%s%s",
                       cli_duration(cli_member_number(estimate, "seconds")).text, limit[0] ? ", set by " : "",
                       limit);
    if (cli_member_number(estimate, "spill_bytes") >= NOTABLE_DISK_BYTES)
        cli_page_entry(page, CLI_FAINT, "Disk", "up to %s in $TMPDIR, to find any differences in one pass",
                       cli_bytes(cli_member_number(estimate, "spill_bytes")).text);
    render_changes(page, estimate);
    render_writers(page, estimate);
}

static json_t *spell_flags(const json_t *flags)
{
    struct cli_text text;
    cli_text_open(&text);
    for (size_t i = 0; i < json_array_size(flags); i++) {
        const char *word = json_string_value(json_array_get(flags, i));
        fprintf(text.out, "%s%s", i ? " " : "", word ? word : "");
    }
    json_t *spelling = json_string(cli_text_close(&text)[0] ? text.data : "(none)");
    free(text.data);
    return spelling;
}

static const char *remark_on(const json_t *route)
{
    bool chosen = cli_member_flag(route, "chosen");
    if (cli_member_flag(route, "recommended"))
        return chosen ? "this plan, recommended" : "recommended";
    if (chosen)
        return "this plan";
    return cli_member_flag(route, "outlasts_stream") ? "too slow for the stream" : "";
}

/* apply has made its choice, and hears of the others only if one of them is better. */
static bool offers_choice(const json_t *report, const json_t *routes)
{
    for (size_t i = 0; cli_member_is(report, "command", "apply") && i < json_array_size(routes); i++)
        if (cli_member_flag(json_array_get(routes, i), "chosen") &&
            cli_member_flag(json_array_get(routes, i), "recommended"))
            return false;
    return json_array_size(routes) > 1;
}

static void render_routes(struct cli_page *page, const json_t *report)
{
    const json_t *routes = json_object_get(report, "routes");
    if (!offers_choice(report, routes))
        return;
    json_t *rows = json_pack("[[ssss]]", "Options", "Cost", "Time", "");
    size_t i;
    json_t *route;
    json_array_foreach (routes, i, route)
        json_array_append_new(rows, json_pack("[osss]", spell_flags(json_object_get(route, "flags")),
                                              cli_money(cli_member_number(route, "dollars")).text,
                                              duration_of(route, "seconds").text, remark_on(route)));
    cli_page_heading(page, "Ways to fill the new table");
    cli_page_table(page, "lrrl", rows);
    json_array_foreach (json_object_get(report, "routes_ruled_out"), i, route)
        cli_page_paragraph(page, CLI_FAINT, "Not --load %s: %s.", cli_member_text(route, "load"),
                           cli_member_text(route, "reason"));
}

void cli_render_forecast(struct cli_page *page, const json_t *report)
{
    render_estimate(page, json_object_get(report, "estimate"));
    render_routes(page, report);
}
