#include "render_rehearsal.h"

#include "report.h"

/* Checks in a row that were not tried for one reason give it once. */
static void render_check(struct cli_page *page, const json_t *check, const json_t *before)
{
    const char *observed = cli_member_text(check, "observed");
    bool repeats = cli_member_is(check, "status", "not_tried") && cli_member_is(before, "observed", observed);
    bool held = cli_member_is(check, "status", "held"), failed = cli_member_is(check, "status", "failed");
    cli_page_entry(page,
                   held     ? CLI_GOOD
                   : failed ? CLI_BAD
                            : CLI_WARN,
                   held     ? "held"
                   : failed ? "FAILED"
                            : "not tried",
                   "%s%s%s", cli_member_text(check, "assumption"), repeats ? "" : ": ",
                   repeats ? "" : observed);
}

void cli_render_rehearsal(struct cli_page *page, const json_t *report)
{
    const json_t *checklist = json_object_get(report, "checklist"),
                 *left_out = json_object_get(report, "not_rehearsed");
    if (!checklist)
        return;
    cli_page_heading(page, "Rehearsal of %s %s",
                     cli_member_is(report, "strategy", "rebuild") ? "a rebuild of" : "a change in place to",
                     cli_member_text(report, "table"));
    cli_page_list(page, CLI_FIELD_COLUMNS);
    for (size_t i = 0; i < json_array_size(checklist); i++)
        render_check(page, json_array_get(checklist, i), i ? json_array_get(checklist, i - 1) : NULL);
    if (!json_array_size(left_out))
        return;
    cli_page_heading(page, "Not rehearsed");
    cli_page_list(page, 1);
    for (size_t i = 0; i < json_array_size(left_out); i++)
        cli_page_entry(page, CLI_PLAIN, "-", "%s: %s", cli_member_text(json_array_get(left_out, i), "name"),
                       cli_member_text(json_array_get(left_out, i), "reason"));
}
