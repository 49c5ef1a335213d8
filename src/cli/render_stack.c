#include "render_stack.h"

#include "render.h"
#include "render_forecast.h"
#include "repeats.h"
#include "report.h"

bool cli_is_stack(const json_t *report)
{
    return json_is_array(json_object_get(report, "tables"));
}

static const char *name_of(const json_t *table)
{
    return cli_member_text(table, json_object_get(table, "table") ? "table" : "resource");
}

static bool ended_with(const json_t *table, enum gsi_code code)
{
    return cli_member_is(json_object_get(table, "error"), "code", gsi_code_name(code));
}

static bool was_not_begun(const json_t *table)
{
    return json_is_false(json_object_get(table, "begun"));
}

static const char *standing(const json_t *table)
{
    static const char *const states[][2] = {{"up_to_date", "as wanted"},
                                            {"in_sync", "in sync, awaits cutover"},
                                            {"cutting_over", "cutting over"}};
    if (was_not_begun(table))
        return "not begun";
    if (ended_with(table, GSI_E_TIME_LIMIT) || ended_with(table, GSI_E_CANCELLED))
        return "stopped";
    if (ended_with(table, GSI_E_PENDING))
        return json_object_get(table, "aws") ? "differs" : "missing";
    if (ended_with(table, GSI_E_REFUSED) || ended_with(table, GSI_E_CONSENT) || ended_with(table, GSI_E_BUSY))
        return "refused";
    if (json_object_get(table, "error"))
        return "failed";
    if (cli_member_is(table, "state", "planned"))
        return cli_member_is(table, "strategy", "rebuild") ? "to be rebuilt" : "to be changed in place";
    for (size_t i = 0; i < CLI_COUNT(states); i++)
        if (cli_member_is(table, "state", states[i][0]))
            return states[i][1];
    return cli_member_text(table, "state");
}

static json_t *cost_of(const json_t *estimate)
{
    if (!json_object_get(estimate, "dollars"))
        return json_string("");
    return json_string(cli_money(cli_member_number(estimate, "dollars")).text);
}

static void render_overview(struct cli_page *page, const json_t *tables, bool forecasts)
{
    json_t *rows = json_pack("[[ssss]]", "Table", "State", "Cost", "Time");
    bool any_estimate = false;
    size_t i;
    json_t *table;
    json_array_foreach (tables, i, table) {
        const json_t *estimate = json_object_get(table, "estimate");
        any_estimate |= estimate != NULL;
        json_array_append_new(rows, json_pack("[ssos]", name_of(table), standing(table), cost_of(estimate),
                                              json_object_get(estimate, "seconds")
                                                  ? cli_duration(cli_member_number(estimate, "seconds")).text
                                                  : ""));
    }
    cli_page_title(page, "All tables");
    cli_page_table(page, forecasts && any_estimate ? "llrr" : "ll", rows);
}

/* The overview says all that there is to say of any other table. */
static bool has_details(const json_t *table)
{
    if (json_object_get(table, "error"))
        return !was_not_begun(table);
    return !cli_member_is(table, "state", "up_to_date") || json_array_size(json_object_get(table, "steps")) ||
           json_array_size(json_object_get(table, "findings"));
}

static void render_error(struct cli_page *page, const json_t *table)
{
    const json_t *error = json_object_get(table, "error");
    /* A plan is no error, and says what differs. */
    if (error && !(ended_with(table, GSI_E_PENDING) && cli_member_is(table, "state", "planned")))
        cli_page_paragraph(page, CLI_BAD, "Error: %s", cli_member_text(error, "message"));
}

static void render_consents(struct cli_page *page, const json_t *tables)
{
    bool begun = false;
    size_t i;
    json_t *table;
    json_array_foreach (tables, i, table) {
        if (!json_object_get(table, "consent") || json_object_get(table, "error"))
            continue;
        if (!begun) {
            cli_page_heading(page, "What needs consent");
            cli_page_list(page, 1);
        }
        begun = true;
        cli_page_entry(page, CLI_FAINT, "-", "%s", cli_member_text(table, "consent"));
    }
}

void cli_render_stack_plan(struct cli_page *page, const json_t *report)
{
    const json_t *tables = json_object_get(report, "tables");
    size_t i;
    json_t *table;
    json_array_foreach (tables, i, table) {
        if (!has_details(table))
            continue;
        if (!json_object_get(table, "strategy"))
            cli_page_title(page, "%s", name_of(table));
        cli_render_plan(page, table);
        render_error(page, table);
    }
    render_overview(page, tables, true);
    cli_render_plan(page, report);
    render_consents(page, tables);
}

void cli_render_stack_result(struct cli_page *page, const json_t *report, const json_t *plan_shown)
{
    const json_t *tables = json_object_get(report, "tables");
    bool plans = cli_member_is(report, "command", "plan");
    /* A page is read from its top, and a terminal from its end. */
    if (page->markdown)
        render_overview(page, tables, plans);
    size_t i;
    json_t *table;
    json_array_foreach (tables, i, table) {
        if (!has_details(table))
            continue;
        if (!plans || !json_object_get(table, "strategy"))
            cli_page_title(page, "%s", name_of(table));
        json_t *rest = cli_without_repeats(table, json_array_get(json_object_get(plan_shown, "tables"), i),
                                           page->markdown);
        cli_render_result(page, rest);
        json_decref(rest);
        if (!page->markdown)
            render_error(page, table);
    }
    if (page->markdown)
        cli_page_title(page, "In all");
    else
        render_overview(page, tables, plans);
    cli_render_result(page, report);
}
