#include "render_status.h"

#include <math.h>
#include <stdlib.h>

#include "report.h"

/* Beyond this many, the table of shards says enough. */
enum { MOST_RUNS_SHOWN = 16 };

/* A new string; empty if nothing is counted. */
static char *describe_done(const json_t *progress)
{
    double items = cli_member_number(progress, "items"), total = cli_member_number(progress, "total_items");
    if (json_object_get(progress, "percent"))
        return cli_safe("%.0f%%", cli_member_number(progress, "percent"));
    if (total > 0 && total >= items)
        return cli_safe("%s of about %s items (%.0f%%)", cli_rough(items).text, cli_rough(total).text,
                        floor(100 * items / total));
    bool are_changes = !json_object_get(progress, "total_items") && json_object_get(progress, "lag_seconds");
    return items > 0 ? cli_safe("%s %s%s so far", cli_count(items).text, are_changes ? "change" : "item",
                                items == 1 ? "" : "s")
                     : cli_safe("%s", "");
}

static void duration_field(struct cli_page *page, const char *label, const json_t *progress, const char *name)
{
    if (json_object_get(progress, name))
        cli_page_entry(page, CLI_FAINT, label, "%s", cli_duration(cli_member_number(progress, name)).text);
}

static void render_progress(struct cli_page *page, const json_t *report)
{
    const json_t *progress = json_object_get(report, "progress");
    if (!progress && !json_object_get(report, "pace"))
        return;
    cli_page_heading(page, "Progress");
    cli_page_list(page, CLI_FIELD_COLUMNS);
    if (progress)
        cli_page_entry(page, CLI_FAINT, "Phase", "%s", cli_member_text(progress, "phase"));
    char *done = describe_done(progress);
    if (*done)
        cli_page_entry(page, CLI_FAINT, "Done", "%s", done);
    free(done);
    double rate = cli_member_number(progress, "items_per_second");
    if (rate >= 0.5)
        cli_page_entry(page, CLI_FAINT, "Rate", "%s a second", cli_rough(rate).text);
    duration_field(page, "ETA", progress, "eta_seconds");
    duration_field(page, "Lag", progress, "lag_seconds");
    if (json_object_get(progress, "limit") && !cli_member_flag(report, "paused"))
        cli_page_entry(page, CLI_FAINT, "Limit", "%s", cli_member_text(progress, "limit"));
    if (json_object_get(report, "pace"))
        cli_page_entry(page, CLI_FAINT, "Pace", "%s, set by add-gsi pace", cli_member_text(report, "pace"));
}

static void render_runs(struct cli_page *page, const json_t *runs)
{
    if (!json_array_size(runs))
        return;
    cli_page_heading(page, "Runs");
    cli_page_list(page, CLI_FIELD_COLUMNS);
    for (size_t i = 0; i < json_array_size(runs) && i < MOST_RUNS_SHOWN; i++) {
        const json_t *run = json_array_get(runs, i);
        const char *shard = cli_member_text(run, "shard");
        bool stopped = cli_member_is(run, "activity", "stopped");
        cli_page_entry(page, CLI_FAINT,
                       cli_member_is(run, "activity", "working")  ? "working"
                       : cli_member_is(run, "activity", "paused") ? "paused"
                       : stopped                                  ? "stopped"
                                                                  : "stopping",
                       "%s%s%s, %s%s%s", cli_member_text(run, "command"), *shard ? " --shard " : "", shard,
                       cli_member_text(run, "runner"), stopped ? ", last seen at " : "",
                       stopped ? cli_member_text(run, "seen_at") : "");
    }
    if (json_array_size(runs) > MOST_RUNS_SHOWN)
        cli_page_entry(page, CLI_FAINT, "-", "and %zu more, which --json lists",
                       json_array_size(runs) - MOST_RUNS_SHOWN);
}

static void render_fences(struct cli_page *page, const json_t *fences)
{
    if (json_array_size(fences)) {
        cli_page_heading(page, "Fences");
        cli_page_list(page, 1);
    }
    for (size_t i = 0; i < json_array_size(fences); i++) {
        const json_t *fence = json_array_get(fences, i);
        const char *from = cli_member_text(fence, "from");
        cli_page_entry(page, CLI_FAINT, "-", "%s %s the application's writes%s%s%s%s",
                       cli_member_text(fence, "table"), cli_member_flag(fence, "open") ? "takes" : "refuses",
                       *from ? " from " : "", from, *from ? " until " : "", cli_member_text(fence, "until"));
    }
}

static void render_billing(struct cli_page *page, const json_t *lines)
{
    if (json_array_size(lines)) {
        cli_page_heading(page, "Being billed");
        cli_page_list(page, 1);
    }
    for (size_t i = 0; i < json_array_size(lines); i++) {
        const json_t *line = json_array_get(lines, i);
        const char *what = cli_member_text(line, "what");
        double dollars = cli_member_number(line, "dollars_per_hour");
        if (dollars >= 0.005)
            cli_page_entry(page, CLI_FAINT, "-", "%s: about $%.2f an hour", what, dollars);
        else
            cli_page_entry(page, CLI_FAINT, "-", "%s", what);
    }
}

static json_t *describe_migration(const json_t *report)
{
    const json_t *progress = json_object_get(report, "progress");
    const json_t *first = json_array_get(json_object_get(report, "runs"), 0);
    const char *target = cli_member_text(json_object_get(report, "target") ? report : first, "target");
    const char *activity = cli_member_flag(report, "paused")    ? "paused"
                           : cli_member_flag(report, "running") ? cli_member_text(first, "runner")
                                                                : "no";
    char *done = describe_done(progress);
    json_t *row =
        json_pack("[ssssss]", cli_member_text(report, "table"), target,
                  json_object_get(report, "error") ? "unknown" : cli_member_text(report, "state"), done,
                  json_object_get(progress, "eta_seconds")
                      ? cli_duration(cli_member_number(progress, "eta_seconds")).text
                      : "",
                  *activity ? activity : "yes");
    free(done);
    return row;
}

static void render_migrations(struct cli_page *page, const json_t *migrations)
{
    if (!json_array_size(migrations))
        return;
    json_t *rows = json_pack("[[ssssss]]", "Table", "Target", "State", "Done", "ETA", "Running");
    for (size_t i = 0; i < json_array_size(migrations); i++)
        json_array_append_new(rows, describe_migration(json_array_get(migrations, i)));
    cli_page_heading(page, "Migrations");
    cli_page_table(page, "llllll", rows);
}

void cli_render_status(struct cli_page *page, const json_t *report)
{
    render_migrations(page, json_object_get(report, "migrations"));
    render_progress(page, report);
    render_runs(page, json_object_get(report, "runs"));
    render_fences(page, json_object_get(report, "fences"));
    render_billing(page, json_object_get(report, "billing"));
}
