/* plan --all and apply --all: every table of a file, each in a run of its own.
 *
 * All tables are planned first. apply then asks once, and has each table's run carry out its plan as
 * apply --plan would, so the consent covers nothing that was not shown. One table's failure stops no other.
 */
#include "commands/stack.h"

#include "aws/pools.h"
#include "commands/machines.h"
#include "request/stack.h"

enum {
    /* An account may have 500 table operations under way, 250 creations of a table with indexes, and 50
     * imports. Others use it too. */
    MOST_OPEN = 25,
    /* Each takes half a megabyte with its connections, and the largest rebuilds leave about 10 MB. */
    MOST_BESIDE_REBUILD = 8,
    SMALL_TABLE_BYTES = 1024 * 1024,
    SHOWN_MS = 2000,
    QUESTION_BYTES = 1000,
};

static struct gsi_stack_run *stack_of(const struct gsi_run *run)
{
    return run->data;
}

static bool changes(const struct gsi_run *run)
{
    return run->request->command == GSI_COMMAND_APPLY;
}

static void relay(const struct gsi_member *member, struct gsi_event event)
{
    event.table = gsi_member_name(member);
    member->whole->control.on_event(member->whole->control.user, member->whole, &event);
}

/* An event has only the start of a very long question. */
static bool was_shown(const struct gsi_member *member, const char *question)
{
    return strncmp(gsi_json_text(member->plan, "consent"), question, QUESTION_BYTES) == 0;
}

/* Every table's planning, and each wait for a turn, would bury the phases that matter. */
static bool is_worth_showing(const struct gsi_member *member, const struct gsi_event *event)
{
    const struct gsi_stack_run *stack = stack_of(member->whole);
    if (event->kind == GSI_EVENT_PHASE)
        return member->under_way && strcmp(event->phase, GSI_TURN_PHASE) != 0;
    return event->kind == GSI_EVENT_NOTE || member == &stack->members[stack->shown];
}

static void on_child_event(void *user, struct gsi_child_run *child, const struct gsi_event *event)
{
    struct gsi_member *member = user;
    if (event->kind == GSI_EVENT_PLAN)
        member->under_way = true;
    else if (event->kind == GSI_EVENT_QUESTION)
        gsi_child_run_answer(child, was_shown(member, event->text));
    else if (event->kind == GSI_EVENT_DONE)
        gsi_turn_end(&member->turn);
    else if (is_worth_showing(member, event))
        relay(member, *event);
}

static bool is_at_work(const struct gsi_member *member)
{
    return member->child && !member->turn.wanted;
}

/* There is one progress line, so the tables that are at work have it one after another. */
static void pass_progress_on(struct gsi_run *run)
{
    struct gsi_stack_run *stack = stack_of(run);
    if (is_at_work(&stack->members[stack->shown]) && !gsi_task_reached(&run->task, stack->shown_until_ms))
        return;
    for (size_t tried = 0; tried < stack->count; tried++) {
        stack->shown = (stack->shown + 1) % stack->count;
        if (is_at_work(&stack->members[stack->shown]))
            break;
    }
    stack->shown_until_ms = gsi_task_now_ms(&run->task) + SHOWN_MS;
}

static void end_member(struct gsi_stack_run *stack, struct gsi_member *member)
{
    enum gsi_code code = member->outcome.code;
    stack->left--;
    stack->out_of_time |= code == GSI_E_TIME_LIMIT;
    gsi_turn_end(&member->turn);
    if (!stack->applying || code == GSI_E_TIME_LIMIT || code == GSI_E_CANCELLED)
        return;
    char *text = gsi_format("%s (%zu of %zu tables have ended)",
                            code ? member->outcome.message : gsi_json_text(member->result, "summary"),
                            stack->total - stack->left, stack->total);
    relay(member, (struct gsi_event){.kind = GSI_EVENT_NOTE,
                                     .phase = member->whole->control.phase_name,
                                     .level = code ? GSI_WARNING : GSI_INFO,
                                     .text = text});
    free(text);
}

/* Until one table has been reached, a fault of the credentials or the network would be every table's. */
static void judge_connection(struct gsi_run *run, const struct gsi_member *member)
{
    enum gsi_code code = member->outcome.code;
    if (!stack_of(run)->connected && (code == GSI_E_CREDENTIALS || code == GSI_E_NETWORK))
        gsi_fail_with(&run->task.error, &member->outcome);
    stack_of(run)->connected = true;
}

static void collect(struct gsi_run *run)
{
    struct gsi_stack_run *stack = stack_of(run);
    for (struct gsi_member *member = stack->members; member < stack->members + stack->count; member++) {
        if (!member->child || !gsi_child_run_step(member->child))
            continue;
        *(stack->applying ? &member->result : &member->plan) =
            json_incref(gsi_child_run_report(member->child));
        member->outcome = *gsi_child_run_error(member->child);
        gsi_child_run_free(member->child);
        member->child = NULL;
        stack->open--;
        judge_connection(run, member);
        end_member(stack, member);
    }
}

static void start(struct gsi_run *run, struct gsi_member *member, struct gsi_request *request)
{
    member->waits_to_start = false;
    if (!request) {
        end_member(stack_of(run), member);
        return;
    }
    request->turn = &member->turn;
    request->aws.shared_pools = request->target_aws.shared_pools = &stack_of(run)->pools;
    member->child = gsi_child_run_start(run, request, on_child_event, member);
    stack_of(run)->open++;
}

/* The end of a pass's step. A child's time runs out a little before its parent's. */
static bool pass_is_over(struct gsi_run *run)
{
    struct gsi_stack_run *stack = stack_of(run);
    pass_progress_on(run);
    if (stack->out_of_time && !stack->open)
        return gsi_fail(&run->task.error, GSI_E_TIME_LIMIT,
                        "stopped at the time limit. The same command continues");
    return !stack->left;
}

static bool list_members(struct gsi_run *run)
{
    struct gsi_stack_run *stack = stack_of(run);
    stack->count = stack->total = stack->left = run->request->stack.count;
    stack->members = gsi_alloc(stack->count, sizeof *stack->members);
    for (size_t i = 0; i < stack->count; i++)
        stack->members[i] = (struct gsi_member){.whole = run,
                                                .entry = &run->request->stack.at[i],
                                                .turn = {.among = &stack->turns},
                                                .waits_to_start = true,
                                                .work = GSI_WORK_NONE};
    return true;
}

/* Each table's apply checks its items again. So a full check is left to that, and under a time limit any
 * check is: every run has to plan all tables before it gets any further. */
static enum gsi_check_items first_check(const struct gsi_run *run)
{
    enum gsi_check_items asked = run->request->check_items;
    if (!changes(run))
        return asked;
    return run->request->time_limit_ms || asked == GSI_CHECK_NONE ? GSI_CHECK_NONE : GSI_CHECK_SAMPLE;
}

/* The first goes alone, so that a helper that asks for a password or a code does so once. */
static bool plan_all(struct gsi_run *run)
{
    struct gsi_stack_run *stack = stack_of(run);
    collect(run);
    for (struct gsi_member *member = stack->members; member < stack->members + stack->count; member++) {
        if (stack->open >= (stack->connected ? MOST_OPEN : 1) || stack->out_of_time ||
            gsi_task_failed(&run->task))
            break;
        if (!member->waits_to_start)
            continue;
        struct gsi_request *request =
            gsi_stack_request_to_plan(run->request, member->entry, &member->outcome);
        if (request)
            request->check_items = first_check(run);
        start(run, member, request);
    }
    return pass_is_over(run);
}

static bool has_step(const json_t *plan, const char *action)
{
    const json_t *steps = json_object_get(plan, "steps");
    for (size_t i = 0; i < json_array_size(steps); i++)
        if (gsi_json_is(json_array_get(steps, i), "action", action))
            return true;
    return false;
}

static enum gsi_member_work work_of(const struct gsi_member *member)
{
    const json_t *plan = member->plan;
    bool is_pending = member->outcome.code == GSI_E_PENDING && json_object_get(plan, "basis");
    if ((member->outcome.code && !is_pending) || !json_array_size(json_object_get(plan, "steps")))
        return GSI_WORK_NONE;
    if (gsi_json_is(plan, "strategy", "rebuild"))
        return GSI_WORK_REBUILD;
    if (has_step(plan, "derive"))
        return GSI_WORK_DERIVE;
    return gsi_json_is(plan, "strategy", "none") ? GSI_WORK_COUNT : GSI_WORK_INDEXES;
}

/* A rebuild fences its target, so that must not be a table that the file keeps in service, or another's. */
static void check_target(const struct gsi_stack_run *stack, struct gsi_member *member)
{
    const char *target = gsi_json_text(member->plan, "target");
    if (member->work != GSI_WORK_REBUILD || !gsi_json_is(member->plan, "state", "planned"))
        return;
    for (const struct gsi_member *other = stack->members; other < stack->members + stack->count; other++) {
        bool shares = other != member && gsi_json_is(other->plan, "strategy", "rebuild") &&
                      gsi_json_is(other->plan, "target", target);
        bool is_it =
            !json_object_get(member->plan, "target_aws") && strcmp(gsi_member_name(other), target) == 0;
        if (!shares && !is_it)
            continue;
        member->work = GSI_WORK_NONE;
        member->outcome = (struct gsi_error){0};
        gsi_fail(&member->outcome, member->whole->request->check ? GSI_E_PENDING : GSI_E_REFUSED,
                 "its rebuild would fill %s, %s%s. Rebuild it in a run of its own, where --target can name "
                 "another",
                 target, is_it ? "which is another table of the file" : "as would that of ",
                 is_it ? "" : gsi_member_name(other));
        json_object_del(member->plan, "basis");
        json_object_del(member->plan, "next");
    }
}

static bool sort_work(struct gsi_run *run)
{
    struct gsi_stack_run *stack = stack_of(run);
    stack->total = 0;
    for (struct gsi_member *member = stack->members; member < stack->members + stack->count; member++) {
        member->work = work_of(member);
        check_target(stack, member);
        member->waits_to_start = changes(run) && member->work != GSI_WORK_NONE;
        member->turn.small_table = gsi_json_flag(member->plan, "checks.complete") &&
                                   gsi_json_number(member->plan, "estimate.bytes") <= SMALL_TABLE_BYTES;
        stack->total += member->waits_to_start;
    }
    stack->left = stack->total;
    return true;
}

static bool has_work(const struct gsi_run *run)
{
    return stack_of(run)->left > 0;
}

static bool show_plans(struct gsi_run *run)
{
    gsi_stack_report_tables(run);
    gsi_run_emit_report(run, GSI_EVENT_PLAN, NULL);
    return true;
}

static bool waits_to_start(const struct gsi_member *member)
{
    return member->waits_to_start;
}

/* Like a run for one table, it asks nothing if it only adds GSIs. */
static bool ask_consent(struct gsi_run *run)
{
    const struct gsi_stack_run *stack = stack_of(run);
    struct gsi_buf names = {0};
    size_t asking = 0, failed = 0;
    for (const struct gsi_member *member = stack->members; member < stack->members + stack->count; member++) {
        failed += member->outcome.code != GSI_OK;
        asking += member->waits_to_start && json_object_get(member->plan, "consent");
    }
    gsi_stack_list(stack, waits_to_start, NULL, &names);
    if (failed)
        gsi_buf_printf(&names, ", and leave out the %zu that cannot go ahead", failed);
    bool consented = !asking || gsi_run_consent(run, "Carry out the plan%s for %s?",
                                                stack->left > 1 ? "s" : "", gsi_buf_text(&names));
    gsi_buf_free(&names);
    return consented;
}

static struct gsi_member *next_to_apply(const struct gsi_stack_run *stack)
{
    struct gsi_member *next = NULL;
    for (struct gsi_member *member = stack->members; member < stack->members + stack->count; member++)
        if (member->waits_to_start && (!next || member->work < next->work))
            next = member;
    return next;
}

/* A step. A rebuild or a derive keeps its turn for long, so it lets the others check their items and request
 * their indexes first. It waits before its run starts, so that the run sees the table as it is then. */
static bool may_start(struct gsi_run *run, struct gsi_member *member)
{
    const struct gsi_stack_run *stack = stack_of(run);
    if (stack->open >= MOST_OPEN || stack->out_of_time)
        return false;
    /* Counts start last, perhaps beside a rebuild, and take turns in any case. */
    bool needs_room =
        member->work == GSI_WORK_COUNT || (member->work == GSI_WORK_REBUILD && !member->turn.small_table);
    if (needs_room && stack->open > MOST_BESIDE_REBUILD)
        return false;
    if (member->work != GSI_WORK_REBUILD && member->work != GSI_WORK_DERIVE)
        return true;
    for (const struct gsi_member *other = stack->members; other < stack->members + stack->count; other++)
        if (other->child && other->work == GSI_WORK_INDEXES && !other->under_way)
            return false;
    return gsi_turn_take(&member->turn, &run->task, GSI_TURN_WHOLE);
}

static bool apply_all(struct gsi_run *run)
{
    struct gsi_stack_run *stack = stack_of(run);
    stack->applying = true;
    /* Counting every table again would not fit a time limit, so there each table's report has its own
     * command. */
    if (!run->request->time_limit_ms && !gsi_request_get(run->request, "verify"))
        run->resume_options = "--verify content";
    collect(run);
    struct gsi_member *member;
    while ((member = next_to_apply(stack)) && may_start(run, member))
        start(run, member, gsi_stack_request_to_apply(run->request, member->plan, &member->outcome));
    if (member && stack->out_of_time)
        gsi_turn_end(&member->turn);
    return pass_is_over(run);
}

/* A later run repeats a derive or a count that has ended, so with nothing else to do it gets no further. */
static bool would_repeat_itself(const struct gsi_stack_run *stack)
{
    bool any_ended = false;
    for (const struct gsi_member *member = stack->members; member < stack->members + stack->count; member++) {
        if (member->work == GSI_WORK_INDEXES || member->work == GSI_WORK_REBUILD ||
            (member->work == GSI_WORK_DERIVE && has_step(member->plan, "count")))
            return false;
        any_ended |= member->result && !member->outcome.code;
    }
    return any_ended;
}

static void conclude(struct gsi_run *run)
{
    collect(run);
    if (would_repeat_itself(stack_of(run)))
        gsi_run_fail_if_too_short(run, run->control.began_ms, "derive or count for every table");
    gsi_stack_report_conclude(run);
}

static void release(struct gsi_run *run)
{
    struct gsi_stack_run *stack = stack_of(run);
    for (size_t i = 0; i < stack->count; i++) {
        json_decref(stack->members[i].plan);
        json_decref(stack->members[i].result);
    }
    free(stack->members);
    gsi_pools_free(stack->pools);
}

static const struct gsi_phase flow[] = {
    {"plan every table", list_members},
    {NULL, plan_all, .starts_over = "plan every table"},
    {NULL, sort_work},
    {NULL, show_plans, has_work},
    {NULL, ask_consent, has_work},
    {"apply every plan", apply_all, has_work},
    {0},
};

const struct gsi_machine gsi_stack_machine = {
    .flow = flow,
    .data_size = sizeof(struct gsi_stack_run),
    .relays_progress = true,
    .conclude = conclude,
    .release = release,
};
