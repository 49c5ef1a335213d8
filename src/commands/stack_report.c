/* One report, and one outcome, for all the tables of a stack. */
#include "commands/stack.h"

#include "engine/report.h"
#include "plan/policy_union.h"

enum { LISTED_BYTES = 500 };

const char *gsi_member_name(const struct gsi_member *member)
{
    const struct gsi_stack_entry *entry = member->entry;
    return entry->table ? gsi_bare_table_name(entry->table) : entry->resource ? entry->resource : "(no name)";
}

size_t gsi_stack_list(const struct gsi_stack_run *stack, bool (*is_meant)(const struct gsi_member *member),
                      const struct gsi_member *except, struct gsi_buf *names)
{
    size_t count = 0, unnamed = 0;
    for (const struct gsi_member *member = stack->members; member < stack->members + stack->count; member++) {
        if (member == except || !is_meant(member))
            continue;
        if (names->size < LISTED_BYTES)
            gsi_buf_printf(names, "%s%s", count ? ", " : "", gsi_member_name(member));
        else
            unnamed++;
        count++;
    }
    if (unnamed)
        gsi_buf_printf(names, " and %zu more", unnamed);
    return count;
}

/* An apply knows only its plan, and not the file that the plan came from. */
static void keep_findings_on_file(json_t *report, const json_t *plan)
{
    size_t i;
    json_t *finding;
    json_array_foreach (json_object_get(plan, "findings"), i, finding) {
        const char *code = gsi_json_text(finding, "code");
        if (strcmp(code, "file") == 0 || strncmp(code, "terraform_", strlen("terraform_")) == 0)
            json_array_append(gsi_json_array_in(report, "findings"), finding);
    }
}

static json_t *report_of(const struct gsi_run *run, const struct gsi_member *member)
{
    const json_t *own = member->result ? member->result : member->plan;
    json_t *report =
        own ? json_deep_copy(own)
            : json_pack("{s:O,s:s,s:s*}", "version", json_object_get(run->report, "version"), "state", "none",
                        "table", member->entry->table ? gsi_member_name(member) : NULL);
    json_object_set(report, "command", json_object_get(run->report, "command"));
    if (member->entry->resource)
        json_object_set_new(report, "resource", gsi_json_format("%s", member->entry->resource));
    if (member->result)
        keep_findings_on_file(report, member->plan);
    /* The whole run's command takes the place of each table's. */
    if (!member->result && gsi_json_is(report, "state", "planned"))
        json_object_del(report, "next");
    if (run->request->command == GSI_COMMAND_APPLY)
        json_object_del(report, "basis");
    json_object_del(report, "iam_policy");
    if (member->waits_to_start && member->outcome.code)
        json_object_set_new(report, "begun", json_false());
    if (member->outcome.code)
        json_object_set_new(report, "error", gsi_report_error(&member->outcome));
    return report;
}

void gsi_stack_report_tables(struct gsi_run *run)
{
    const struct gsi_stack_run *stack = run->data;
    json_t *tables = json_array();
    for (size_t i = 0; i < stack->count; i++)
        json_array_append_new(tables, report_of(run, &stack->members[i]));
    gsi_report_set(run, "tables", tables);
    gsi_report_set(run, "findings", json_incref(run->request->stack.left_out));
}

/* Wrong data is the worst. A failure comes before a stop, since running again would not mend it. */
static size_t badness(enum gsi_code code)
{
    static const int statuses[] = {0, 5, 75, 130, 4, 2, 1, 3};
    size_t rank = 0;
    while (rank + 1 < GSI_COUNT(statuses) && statuses[rank] != gsi_code_exit_status(code))
        rank++;
    return rank;
}

/* The state of the table that has come least far. */
static const char *least_state(const json_t *tables)
{
    static const char *const states[] = {"different",    "none",      "planned",    "creating", "copying",
                                         "building",     "verifying", "unverified", "aborting", "in_sync",
                                         "cutting_over", "done",      "verified"};
    for (size_t s = 0; s < GSI_COUNT(states); s++)
        for (size_t i = 0; i < json_array_size(tables); i++)
            if (gsi_json_is(json_array_get(tables, i), "state", states[s]))
                return states[s];
    return "up_to_date";
}

enum standing { AS_WANTED, CHANGED, REBUILT, AWAITS, PLANNED, DIFFERS, UNFINISHED, FAILED, STANDINGS };

static enum standing standing_of(const struct gsi_member *member, const json_t *report)
{
    enum gsi_code code = member->outcome.code;
    if (code == GSI_E_TIME_LIMIT || code == GSI_E_CANCELLED ||
        (code && member->waits_to_start && !member->plan))
        return UNFINISHED;
    if (code == GSI_E_PENDING)
        return DIFFERS;
    if (code && !(code == GSI_E_CONSENT && !member->result))
        return FAILED;
    if (gsi_json_is(report, "state", "up_to_date") || (member->result && member->work == GSI_WORK_COUNT))
        return AS_WANTED;
    if (gsi_json_is(report, "state", "in_sync") || gsi_json_is(report, "state", "cutting_over"))
        return AWAITS;
    if (member->result && gsi_json_is(report, "state", "building"))
        return UNFINISHED;
    if (member->result)
        return CHANGED;
    return gsi_json_is(report, "state", "done") ? REBUILT : PLANNED;
}

static void summarise(struct gsi_run *run, const json_t *tables)
{
    static const char *const words[STANDINGS] = {"as wanted",        "changed",          "rebuilt earlier",
                                                 "awaiting cutover", "to be changed",    "not as wanted",
                                                 "not finished",     "failed or refused"};
    const struct gsi_stack_run *stack = run->data;
    size_t counts[STANDINGS] = {0};
    for (size_t i = 0; i < stack->count; i++)
        counts[standing_of(&stack->members[i], json_array_get(tables, i))]++;
    struct gsi_buf text = {0};
    for (size_t i = 0; i < STANDINGS; i++)
        if (counts[i])
            gsi_buf_printf(&text, "%s%zu %s", text.size ? ", " : "", counts[i], words[i]);
    gsi_report_state(run, least_state(tables), "%zu table%s: %s.%s", stack->count,
                     stack->count > 1 ? "s" : "", gsi_buf_text(&text),
                     stack->applying ? "" : " Nothing has been changed.");
    gsi_buf_free(&text);
}

static void add_up_usage(struct gsi_run *run)
{
    const struct gsi_stack_run *stack = run->data;
    json_int_t reads = 0, writes = 0;
    for (const struct gsi_member *member = stack->members; member < stack->members + stack->count; member++) {
        reads += gsi_json_integer(member->plan, "usage.read_units") +
                 gsi_json_integer(member->result, "usage.read_units");
        writes += gsi_json_integer(member->result, "usage.write_units");
    }
    gsi_report_set(run, "usage",
                   json_pack("{s:I,s:I,s:f}", "read_units", reads, "write_units", writes, "seconds",
                             (double)(gsi_task_now_ms(&run->task) - run->control.began_ms) / 1000));
}

/* Times of one form and zone sort as text. */
static void take_first_deadline(struct gsi_run *run, const json_t *tables)
{
    json_t *first = NULL;
    for (size_t i = 0; i < json_array_size(tables); i++) {
        json_t *deadline = json_object_get(json_array_get(tables, i), "deadline");
        if (deadline && (!first || strcmp(json_string_value(deadline), json_string_value(first)) < 0))
            first = deadline;
    }
    gsi_report_set(run, "deadline", json_incref(first));
}

/* A policy, or a plan to save, is given only if it is for every table. */
static void conclude_plan(struct gsi_run *run)
{
    const struct gsi_stack_run *stack = run->data;
    json_t *policy = json_object();
    size_t planned = 0, policies = 0, with_work = 0;
    for (const struct gsi_member *member = stack->members; member < stack->members + stack->count; member++) {
        json_t *own = json_object_get(member->plan, "iam_policy");
        gsi_policy_unite(policy, own);
        policies += own != NULL;
        planned += json_object_get(member->plan, "basis") != NULL;
        with_work += member->work != GSI_WORK_NONE;
    }
    gsi_report_set(run, "iam_policy", policies == stack->count ? json_incref(policy) : NULL);
    json_decref(policy);
    if (planned == stack->count)
        gsi_report_set(run, "basis", json_pack("{s:I}", "tables", (json_int_t)planned));
    if (with_work && planned == stack->count)
        gsi_report_next(run, GSI_COMMAND_APPLY, NULL);
}

static bool ended_badly(const struct gsi_member *member)
{
    return member->outcome.code != GSI_OK;
}

/* A signal and a refused consent are the whole run's own, and stay its outcome. */
static void take_worst_outcome(struct gsi_run *run)
{
    const struct gsi_stack_run *stack = run->data;
    struct gsi_error *error = &run->task.error;
    const struct gsi_member *worst = NULL;
    for (const struct gsi_member *member = stack->members; member < stack->members + stack->count; member++)
        if (badness(member->outcome.code) > badness(worst ? worst->outcome.code : error->code))
            worst = member;
    if (!worst || error->code == GSI_E_CANCELLED || error->code == GSI_E_CONSENT)
        return;
    *error = worst->outcome;
    const char *name = gsi_member_name(worst);
    if (strncmp(error->message, name, strlen(name)) != 0 || error->message[strlen(name)] != ' ')
        gsi_error_wrap(error, "%s", name);
    struct gsi_buf others = {0};
    if (gsi_stack_list(stack, ended_badly, worst, &others))
        gsi_error_advise(error, "See the report for %s too", gsi_buf_text(&others));
    gsi_buf_free(&others);
}

/* Whatever ended the run before a table was done is that table's outcome, unless it has a failure of its own.
 */
static void mark_unfinished(struct gsi_run *run)
{
    const struct gsi_stack_run *stack = run->data;
    const struct gsi_error *error = &run->task.error;
    for (struct gsi_member *member = stack->members; member < stack->members + stack->count; member++) {
        if (member->waits_to_start)
            gsi_fail(&member->outcome, error->code, "not begun, since the run %s",
                     error->code == GSI_E_CONSENT ? "had no consent" : "ended first");
        /* The driver stops children on request, also at the time limit. */
        if (member->outcome.code == GSI_E_CANCELLED && error->code == GSI_E_TIME_LIMIT)
            member->outcome = *error;
    }
}

void gsi_stack_report_conclude(struct gsi_run *run)
{
    if (!((struct gsi_stack_run *)run->data)->count)
        return;
    mark_unfinished(run);
    gsi_stack_report_tables(run);
    const json_t *tables = json_object_get(run->report, "tables");
    summarise(run, tables);
    add_up_usage(run);
    take_first_deadline(run, tables);
    if (run->request->command == GSI_COMMAND_PLAN)
        conclude_plan(run);
    take_worst_outcome(run);
}
