#include "render.h"

#include <stdlib.h>

#include "render_counts.h"
#include "render_forecast.h"
#include "render_items.h"
#include "render_rehearsal.h"
#include "render_status.h"
#include "report.h"

static void text_field(struct cli_page *page, const char *label, const json_t *object, const char *name)
{
    if (cli_member_text(object, name)[0])
        cli_page_entry(page, CLI_FAINT, label, "%s", cli_member_text(object, name));
}

static void render_route(struct cli_page *page, const json_t *report)
{
    const char *table = cli_member_text(report, "table");
    bool refused = cli_member_is(json_object_get(report, "error"), "code", gsi_code_name(GSI_E_REFUSED));
    const char *plan = refused ? "Refused plan" : "Plan";
    if (cli_member_is(report, "strategy", "rebuild"))
        cli_page_title(page, "%s for %s: %s %s, %s", plan, table,
                       json_object_get(report, "target_aws") ? "move to" : "rebuild into",
                       cli_member_text(report, "target"),
                       cli_member_flag(report, "offline") ? "with no writers" : "while it stays live");
    else
        cli_page_title(page, "%s for %s: %s", plan, table,
                       cli_member_is(report, "strategy", "none") ? "nothing to do" : "change it in place");
    const json_t *aws = json_object_get(report, "aws");
    cli_page_list(page, CLI_FIELD_COLUMNS);
    text_field(page, "Account", aws, "account");
    text_field(page, "Region", aws, "region");
    text_field(page, "Endpoint", aws, "endpoint");
    const json_t *there = json_object_get(report, "target_aws");
    const char *profile = cli_member_text(there, "profile");
    if (there)
        cli_page_entry(page, CLI_FAINT, "Target", "%s at %s%s%s", cli_member_text(there, "region"),
                       cli_member_text(there, "endpoint"), profile[0] ? ", with profile " : "", profile);
    text_field(page, "Why", report, "reason");
    double lead_s = cli_member_number(report, "fence_lead_seconds");
    if (cli_member_flag(report, "fenced"))
        cli_page_entry(page, CLI_FAINT, "Fences", "in both tables' resource policies, with %s%s",
                       lead_s > 0 ? "a lead of " : "no lead", lead_s > 0 ? cli_duration(lead_s).text : "");
    else if (json_object_get(report, "fenced"))
        cli_page_entry(page, CLI_FAINT, "Fences", "none");
}

/* Returns the array, having begun a list under `heading` unless it is empty. */
static const json_t *begin_list(struct cli_page *page, const json_t *report, const char *name,
                                const char *heading, size_t label_columns)
{
    const json_t *array = json_object_get(report, name);
    if (json_array_size(array)) {
        cli_page_heading(page, "%s", heading);
        cli_page_list(page, label_columns);
    }
    return array;
}

static void render_steps(struct cli_page *page, const json_t *report)
{
    bool many = json_array_size(json_object_get(report, "steps")) > 9;
    const json_t *steps = begin_list(page, report, "steps", "Steps", many ? 3 : 2);
    for (size_t i = 0; i < json_array_size(steps); i++) {
        char number[24];
        snprintf(number, sizeof number, "%zu.", i + 1);
        text_field(page, number, json_array_get(steps, i), "description");
    }
}

static void render_checks(struct cli_page *page, const json_t *checks)
{
    const json_t *indexes = json_object_get(checks, "indexes");
    if (!json_array_size(indexes) || cli_member_is(checks, "mode", "none"))
        return;
    cli_page_heading(page, "Items checked: %s %s",
                     cli_member_flag(checks, "complete") ? "all" : "a sample of",
                     cli_member_count(checks, "items").text);
    json_t *rows = json_pack("[[ssss]]", "Index", "Eligible", "Sparse", "Invalid");
    size_t i;
    json_t *index;
    json_array_foreach (indexes, i, index)
        json_array_append_new(rows, json_pack("[ssss]", cli_member_text(index, "name"),
                                              cli_member_count(index, "eligible").text,
                                              cli_member_count(index, "sparse").text,
                                              cli_member_count(index, "invalid").text));
    cli_page_table(page, "lrrr", rows);
}

/* Those with no detail share a line. */
static void render_settings_of(struct cli_page *page, const json_t *settings, const char *status,
                               const char *label, enum cli_tone tone)
{
    struct cli_text names;
    cli_text_open(&names);
    const char *separator = "";
    size_t i;
    json_t *setting;
    json_array_foreach (settings, i, setting) {
        const char *name = cli_member_text(setting, "name"), *detail = cli_member_text(setting, "detail");
        if (!cli_member_is(setting, "status", status))
            continue;
        if (detail[0]) {
            cli_page_entry(page, tone, label, "%s: %s", name, detail);
        } else {
            fprintf(names.out, "%s%s", separator, name);
            separator = ", ";
        }
    }
    if (cli_text_close(&names)[0])
        cli_page_entry(page, tone, label, "%s", names.data);
    free(names.data);
}

static void render_settings(struct cli_page *page, const json_t *report)
{
    const json_t *settings =
        begin_list(page, report, "settings", "Settings of the source", strlen("not carried"));
    render_settings_of(page, settings, "carried", "carried", CLI_GOOD);
    render_settings_of(page, settings, "to_carry", "to carry", CLI_FAINT);
    render_settings_of(page, settings, "not_carried", "not carried", CLI_WARN);
    render_settings_of(page, settings, "unreadable", "unreadable", CLI_WARN);
}

/* A new string. DynamoDB gives a key's attributes in any order, so a list keeps to that of its first key. */
static char *spell_key(json_t *key, json_t *first)
{
    json_t *ordered = cli_checked(json_object());
    const char *name;
    json_t *value;
    json_object_foreach (first, name, value)
        json_object_set(ordered, name, json_object_get(key, name));
    json_object_update(ordered, key);
    char *text = cli_spell_attributes(ordered);
    json_decref(ordered);
    return text;
}

static void render_finding(struct cli_page *page, const json_t *finding, enum cli_tone tone,
                           const char *label)
{
    cli_page_entry(page, tone, label, "%s", cli_member_text(finding, "message"));
    const json_t *items = json_object_get(finding, "items");
    size_t i;
    json_t *item;
    json_array_foreach (items, i, item) {
        char *key = spell_key(json_object_get(item, "key"), json_object_get(json_array_get(items, 0), "key"));
        cli_page_detail(page, key, cli_member_text(item, "reason"));
        free(key);
    }
    double unnamed = cli_member_number(finding, "count") - (double)json_array_size(items);
    if (json_array_size(items) && unnamed > 0) {
        char *more = cli_safe("and %s more", cli_count(unnamed).text);
        cli_page_detail(page, "", more);
        free(more);
    }
}

static void render_findings(struct cli_page *page, const json_t *report)
{
    static const struct {
        const char *name;
        enum cli_tone tone;
    } severities[] = {{"error", CLI_BAD}, {"warning", CLI_WARN}, {"note", CLI_FAINT}};
    const json_t *findings = begin_list(page, report, "findings", "Findings", strlen("warning"));
    for (size_t severity = 0; severity < CLI_COUNT(severities); severity++) {
        size_t i;
        json_t *finding;
        json_array_foreach (findings, i, finding)
            if (cli_member_is(finding, "severity", severities[severity].name))
                render_finding(page, finding, severities[severity].tone, severities[severity].name);
    }
}

void cli_render_plan(struct cli_page *page, const json_t *report)
{
    if (json_object_get(report, "strategy"))
        render_route(page, report);
    render_steps(page, report);
    render_checks(page, json_object_get(report, "checks"));
    cli_render_preview(page, json_object_get(report, "preview"));
    cli_render_forecast(page, report);
    render_settings(page, report);
    render_findings(page, report);
}

static json_t *index_status(const json_t *index)
{
    const char *status = cli_member_text(index, "status");
    const char *backfilling = cli_member_flag(index, "backfilling") ? ", backfilling" : "";
    if (json_object_get(index, "percent"))
        return json_sprintf("%s%s %.0f%%", status, backfilling, cli_member_number(index, "percent"));
    return json_sprintf("%s%s", status, backfilling);
}

static void render_indexes(struct cli_page *page, const json_t *indexes)
{
    if (!json_array_size(indexes))
        return;
    json_t *rows = json_pack("[[ssssss]]", "Index", "Status", "Eligible", "Indexed", "Sparse", "Invalid");
    bool counted = false;
    size_t i;
    json_t *index;
    json_array_foreach (indexes, i, index) {
        counted = counted || json_object_get(index, "eligible") || json_object_get(index, "indexed");
        json_array_append_new(
            rows, json_pack("[sossss]", cli_member_text(index, "name"), index_status(index),
                            cli_member_count(index, "eligible").text, cli_member_count(index, "indexed").text,
                            cli_member_count(index, "sparse").text, cli_member_count(index, "invalid").text));
    }
    cli_page_heading(page, "Indexes");
    cli_page_table(page, counted ? "llrrrr" : "ll", rows);
}

static void render_shards(struct cli_page *page, const json_t *shards)
{
    if (!json_array_size(shards))
        return;
    json_t *rows = json_pack("[[ssss]]", "Shard", "State", "Items", "Running");
    size_t i;
    json_t *shard;
    json_array_foreach (shards, i, shard)
        json_array_append_new(
            rows, json_pack("[osss]", json_sprintf("%.0f", cli_member_number(shard, "index")),
                            cli_member_text(shard, "state"), cli_member_count(shard, "items").text,
                            cli_member_flag(shard, "running") ? "yes" : "no"));
    cli_page_heading(page, "Shards");
    cli_page_table(page, "rlrl", rows);
}

static void render_next_steps(struct cli_page *page, const json_t *report)
{
    const json_t *todo = begin_list(page, report, "todo", "Left to you", 1);
    for (size_t i = 0; i < json_array_size(todo); i++)
        cli_page_entry(page, CLI_FAINT, "-", "%s", json_string_value(json_array_get(todo, i)));

    const json_t *error = json_object_get(report, "error");
    if (cli_member_text(report, "summary")[0])
        cli_page_paragraph(page, error ? CLI_PLAIN : CLI_GOOD, "%s", cli_member_text(report, "summary"));
    if (json_object_get(report, "running") && !json_object_get(report, "runs") &&
        (cli_member_flag(report, "running") || !cli_member_is(report, "state", "done")))
        cli_page_paragraph(page, CLI_PLAIN, "%s run is working on it now.",
                           cli_member_flag(report, "running") ? "A" : "No");
    /* Markdown is read far from standard error, where the message goes too. */
    if (cli_member_text(error, "message")[0] && page->markdown)
        cli_page_paragraph(page, CLI_BAD, "add-gsi: %s", cli_member_text(error, "message"));

    const char *deadline = cli_member_text(report, "deadline");
    if (cli_member_text(report, "next")[0]) {
        cli_page_heading(page, "Next%s%s", deadline[0] ? ", before " : "", deadline);
        cli_page_command(page, cli_member_text(report, "next"));
    } else if (deadline[0]) {
        cli_page_paragraph(page, CLI_WARN, "Deadline: %s", deadline);
    }
}

void cli_render_result(struct cli_page *page, const json_t *report)
{
    bool forecasts_copy = cli_member_is(report, "command", "copy") && json_object_get(report, "estimate");
    if (cli_member_is(report, "command", "plan") || forecasts_copy) {
        cli_render_plan(page, report);
    } else if (cli_member_is(report, "command", "pause") || cli_member_is(report, "command", "resume") ||
               cli_member_is(report, "command", "pace")) {
        render_findings(page, report);
    } else {
        render_checks(page, json_object_get(report, "checks"));
        if (!cli_member_is(report, "state", "planned")) /* a plan that was not begun has carried nothing */
            render_settings(page, report);
        render_indexes(page, json_object_get(report, "indexes"));
        cli_render_status(page, report);
        if (!cli_member_is(report, "state", "in_sync")) /* by which time all have finished */
            render_shards(page, json_object_get(report, "shards"));
        /* Progress is newer than the counts, and those of a rehearsal are only of its plan. */
        if (!json_object_get(report, "progress") && !cli_member_is(report, "command", "rehearse"))
            cli_render_counts(page, report);
        cli_render_rehearsal(page, report);
        render_findings(page, report);
    }
    render_next_steps(page, report);
}
