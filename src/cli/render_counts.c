#include "render_counts.h"

#include <math.h>
#include <stdlib.h>

#include "report.h"

/* How one figure is worded in a line of counts. */
struct count_label {
    const char *name;
    const char *words; /* %s stands for a plural's s */
    bool even_zero;
};

/* A new string, which may be empty. */
static char *spell_counts(const json_t *counts, const struct count_label *labels)
{
    struct cli_text text;
    cli_text_open(&text);
    for (const char *separator = ""; labels->name; labels++) {
        if (cli_member_number(counts, labels->name) > 0 ||
            (labels->even_zero && json_object_get(counts, labels->name))) {
            struct cli_figure count = cli_member_count(counts, labels->name);
            fprintf(text.out, "%s%s ", separator, count.text);
            fprintf(text.out, labels->words, strcmp(count.text, "1") == 0 ? "" : "s");
            separator = ", ";
        }
    }
    return cli_text_close(&text);
}

static void counts_field(struct cli_page *page, const char *label, const json_t *counts,
                         const struct count_label *labels)
{
    char *text = spell_counts(counts, labels);
    if (text[0])
        cli_page_entry(page, CLI_FAINT, label, "%s", text);
    free(text);
}

static void render_copy(struct cli_page *page, const json_t *copy)
{
    bool all_written = cli_member_number(copy, "items") == cli_member_number(copy, "written");
    counts_field(page, "Copied", copy,
                 (const struct count_label[]){{"items", "item%s", true},
                                              {"rejected", "rejected"},
                                              {all_written ? NULL : "written", "written", true},
                                              {NULL}});
}

double cli_totals_apart(const json_t *found)
{
    return fabs(cli_member_number(found, "source_items") - cli_member_number(found, "missing") +
                cli_member_number(found, "extra") - cli_member_number(found, "target_items"));
}

/* The totals are what two scans met, at different moments. What is missing or extra was settled by key. */
static void explain_totals(struct cli_page *page, const json_t *report, const json_t *found)
{
    double extra = cli_member_number(found, "extra"), apart = cli_totals_apart(found);
    if (!json_object_get(found, "missing") || cli_member_number(found, "missing") > 0)
        return;
    if (apart != 0)
        cli_page_entry(
            page, CLI_FAINT, "Totals",
            "are %s apart%s, because items were added, deleted or expired while the tables were read",
            cli_count(apart).text, extra > 0 ? " besides" : "");
    if (extra > 0 && cli_member_is(report, "command", "copy"))
        cli_page_entry(page, CLI_FAINT, "Extra", "items are the target's own, and a copy deletes nothing");
}

static void render_verification(struct cli_page *page, const json_t *report)
{
    static const struct count_label sizes[] = {
        {"source_items", "item%s in the source", true}, {"target_items", "in the target", true}, {NULL}};
    static const struct count_label differences[] = {
        {"missing", "missing", true}, {"extra", "extra", true}, {"different", "different", true},
        {"expired", "expired"},       {"repaired", "repaired"}, {NULL}};
    const json_t *found = json_object_get(report, "verification");
    bool by_count = cli_member_is(found, "mode", "count");
    counts_field(page, by_count ? "Counted" : "Compared", found, sizes);
    if (by_count)
        return;
    counts_field(page, "Found", found, differences);
    explain_totals(page, report, found);
}

static void render_sync(struct cli_page *page, const json_t *report)
{
    const json_t *sync = json_object_get(report, "sync");
    counts_field(page, "Synced", sync, (const struct count_label[]){{"changes", "change%s", true}, {NULL}});
    if (cli_member_is(report, "state", "done"))
        return;
    if (json_object_get(sync, "lag_seconds"))
        cli_page_entry(page, CLI_FAINT, "Lag", "%s",
                       cli_duration(cli_member_number(sync, "lag_seconds")).text);
    if (json_object_get(sync, "caught_up_at") && !cli_member_is(report, "state", "copying"))
        cli_page_entry(page, CLI_FAINT, "Caught up", "%s", cli_member_text(sync, "caught_up_at"));
}

static void render_usage(struct cli_page *page, const json_t *usage)
{
    static const struct count_label units[] = {
        {"read_units", "read unit%s"}, {"write_units", "write unit%s"}, {NULL}};
    if (!json_object_get(usage, "target")) {
        counts_field(page, "Used", usage, units);
        return;
    }
    char *source = spell_counts(json_object_get(usage, "source"), units);
    char *target = spell_counts(json_object_get(usage, "target"), units);
    if (source[0] || target[0])
        cli_page_entry(page, CLI_FAINT, "Used", "%s%s%s%s%s", source[0] ? "source: " : "", source,
                       source[0] && target[0] ? "; " : "", target[0] ? "target: " : "", target);
    free(source);
    free(target);
}

static void render_pause(struct cli_page *page, const json_t *pause)
{
    if (!pause)
        return;
    double seconds = cli_member_number(pause, "seconds");
    struct cli_figure length = cli_duration(seconds);
    if (seconds < 60)
        snprintf(length.text, sizeof length.text, "%.2fs", seconds);
    cli_page_entry(page, CLI_FAINT, "Writes", "paused for %s, from %s", length.text,
                   cli_member_text(pause, "began"));
}

static bool has_counts(const json_t *report)
{
    static const char *const members[] = {"derive", "copy", "verification", "sync", "pause"};
    for (size_t i = 0; i < CLI_COUNT(members); i++)
        if (json_object_size(json_object_get(report, members[i])))
            return true;
    return !json_object_get(report, "error") &&
           cli_member_number(json_object_get(report, "usage"), "read_units") > 0;
}

void cli_render_counts(struct cli_page *page, const json_t *report)
{
    static const struct count_label derived[] = {{"scanned", "item%s read", true},
                                                 {"written", "written", true},
                                                 {"missing", "missing", true},
                                                 {"different", "different", true},
                                                 {NULL}};
    if (!has_counts(report))
        return;
    cli_page_heading(page, "Counts");
    cli_page_list(page, CLI_FIELD_COLUMNS);
    counts_field(page, "Derived", json_object_get(report, "derive"), derived);
    render_copy(page, json_object_get(report, "copy"));
    render_verification(page, report);
    render_sync(page, report);
    render_usage(page, json_object_get(report, "usage"));
    render_pause(page, json_object_get(report, "pause"));
}
