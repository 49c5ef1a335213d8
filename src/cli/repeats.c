#include "repeats.h"

#include <string.h>

#include "render_counts.h"
#include "report.h"

static bool has_element(const json_t *array, const json_t *element)
{
    for (size_t i = 0; i < json_array_size(array); i++)
        if (json_equal(json_array_get(array, i), element))
            return true;
    return false;
}

static void remove_shown(json_t *array, const json_t *shown)
{
    for (size_t i = json_array_size(array); i-- > 0;)
        if (has_element(shown, json_array_get(array, i)))
            json_array_remove(array, i);
}

/* A setting whose status has changed since the plan is still named. */
static void remove_shown_details(json_t *settings, const json_t *shown)
{
    for (size_t i = 0; i < json_array_size(settings); i++) {
        json_t *setting = json_array_get(settings, i);
        for (size_t k = 0; k < json_array_size(shown); k++)
            if (cli_member_is(json_array_get(shown, k), "name", cli_member_text(setting, "name")) &&
                cli_member_is(json_array_get(shown, k), "detail", cli_member_text(setting, "detail")))
                json_object_del(setting, "detail");
    }
}

static void remove_plan(json_t *report, const json_t *plan)
{
    if (json_equal(json_object_get(report, "checks"), json_object_get(plan, "checks")))
        json_object_del(report, "checks");
    remove_shown(json_object_get(report, "findings"), json_object_get(plan, "findings"));
    remove_shown(json_object_get(report, "settings"), json_object_get(plan, "settings"));
    remove_shown_details(json_object_get(report, "settings"), json_object_get(plan, "settings"));
}

/* A refusal is both a finding, which has the keys, and the error. */
static void word_refusal_once(json_t *report, bool stands_alone)
{
    json_t *findings = json_object_get(report, "findings"), *error = json_object_get(report, "error");
    for (size_t i = 0; error && i < json_array_size(findings); i++) {
        json_t *finding = json_array_get(findings, i);
        if (!cli_member_is(finding, "message", cli_member_text(error, "message")))
            continue;
        if (stands_alone)
            json_object_del(error, "message");
        else if (json_array_size(json_object_get(finding, "items")))
            json_object_set_new(finding, "message", json_string("these items, for the reason below"));
        else
            json_array_remove(findings, i);
        return;
    }
}

static bool has_failed(const json_t *report, enum gsi_code code)
{
    return cli_member_is(json_object_get(report, "error"), "code", gsi_code_name(code));
}

/* Where tables differ, the error says so and gives the figures. */
static void word_difference_once(json_t *report)
{
    json_t *found = json_object_get(report, "verification"), *findings = json_object_get(report, "findings");
    if (cli_member_is(report, "state", "different") &&
        (has_failed(report, GSI_E_DATA) || has_failed(report, GSI_E_REFUSED)))
        json_object_del(report, "summary");
    if (!has_failed(report, GSI_E_DATA) || !cli_member_is(report, "command", "verify") ||
        json_object_get(found, "repaired") || cli_totals_apart(found) != 0)
        return;
    json_object_del(found, "missing");
    json_object_del(found, "extra");
    json_object_del(found, "different");
    for (size_t i = json_array_size(findings); cli_member_is(found, "mode", "count") && i-- > 0;)
        if (cli_member_is(json_array_get(findings, i), "severity", "error"))
            json_array_remove(findings, i); /* a count has no keys to add */
}

/* The final count of an index has the same columns as the check before it. */
static void remove_checks_if_counted(json_t *report)
{
    const json_t *indexes = json_object_get(report, "indexes");
    if (json_object_get(json_array_get(indexes, 0), "indexed"))
        json_object_del(report, "checks");
}

/* The summary of a paused rebuild gives the deadline with its meaning. */
static void word_deadline_once(json_t *report)
{
    if (strstr(cli_member_text(report, "summary"), cli_member_text(report, "deadline")))
        json_object_del(report, "deadline");
}

/* The error quotes the first check of a rehearsal that failed. */
static void word_failed_check_once(json_t *report)
{
    const char *message = cli_member_text(json_object_get(report, "error"), "message");
    size_t i;
    json_t *check;
    json_array_foreach (json_object_get(report, "checklist"), i, check)
        if (cli_member_is(check, "status", "failed") && strstr(message, cli_member_text(check, "observed")))
            json_object_set_new(check, "observed", json_string("see the error"));
}

json_t *cli_without_repeats(const json_t *report, const json_t *plan_shown, bool stands_alone)
{
    json_t *rest = cli_checked(json_deep_copy(report));
    remove_plan(rest, plan_shown);
    remove_checks_if_counted(rest);
    word_refusal_once(rest, stands_alone);
    word_deadline_once(rest);
    if (!stands_alone) {
        word_difference_once(rest);
        word_failed_check_once(rest);
    }
    return rest;
}
