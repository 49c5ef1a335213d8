/* rehearse against the simulator's service, at AWS's pace and with its five-minute lead. A seed chooses a
 * table, a change, the service's habits, and a mishap for a first rehearsal; a second one then meets no
 * fault.
 *
 *   test_rehearsal              the usual seeds
 *   test_rehearsal FIRST LAST   those; a single one tells its story */
#include <inttypes.h>
#include <stdio.h>
#include <sys/wait.h>
#include <unistd.h>

#include "core/dice.h"
#include "core/trace.h"
#include "seams/process.h"
#include "seams/transport.h"
#include "service/habits.h"
#include "service/observer.h"
#include "service/service.h"

#define LONGEST_REHEARSAL (2 * HOUR)

enum { USUAL_SEEDS = 12, EXIT_CANCELLED = 130 };

static uint64_t seed;
static const char *change;

GSI_PRINTF(2, 3) static void require(bool holds, const char *form, ...)
{
    if (holds)
        return;
    va_list args;
    va_start(args, form);
    printf("seed %" PRIu64 ": %s\n", seed, format_list(form, args));
    va_end(args);
    fflush(stdout);
    _exit(EXIT_FAILURE);
}

const char *command_line(const struct command *command)
{
    (void)command;
    return format("rehearse " FIRST_TABLE " --yes %s", change);
}

static void forbid_on_real_table(const struct origin *by, const struct table *table, const char *what)
{
    require(!by->process || !same(table->name, FIRST_TABLE), "the real table was changed: %s", what);
}

void observe_item_change(const struct table *table, const struct row *row)
{
    forbid_on_real_table(&row->latest->by, table, "an item");
}

void observe_table_change(const struct request *request, const struct table *table)
{
    forbid_on_real_table(&request->from, table, request->operation);
}

void observe_table_deletion(const struct request *request, const struct table *table)
{
    require(strstr(table->name, "_rehearsal_"), "%s on %s", request->operation, table->name);
}

void observe_unmodelled(const struct request *request, const char *what)
{
    require(false, "%s: teach the simulator %s", request->operation, what);
}

/* NOLINTBEGIN(misc-unused-parameters) */
#pragma GCC diagnostic push
#pragma GCC diagnostic ignored "-Wunused-parameter"
void observe_scan(const struct request *request, const struct table *table)
{
}
void observe_stream_on(const struct request *request, struct stream *stream)
{
}
void observe_stream_off(const struct request *request, struct stream *stream)
{
}
void observe_policy_change(const struct table *table)
{
}
void observe_second_export(const struct request *request, const struct table *table,
                           const struct request *first)
{
}
static void on_event(struct process *process, const struct gsi_event *event)
{
}
static void on_send(struct process *process, const struct request *request)
{
}
static void on_child(struct process *process, struct gsi_process *child)
{
}
#pragma GCC diagnostic pop
/* NOLINTEND(misc-unused-parameters) */

static void on_end(struct process *process)
{
    require(!process->open_handles, "%s left requests open", process->name);
}

static void make_real_table(void)
{
    bool provisioned = chance(40), has_stream = chance(40);
    require(!service_call(
                BY_OWNER, "CreateTable",
                "{'TableName':'" FIRST_TABLE "',%s%s'KeySchema':[{'AttributeName':'pk','KeyType':'HASH'},"
                "{'AttributeName':'sk','KeyType':'RANGE'}],'AttributeDefinitions':[{'AttributeName':'pk',"
                "'AttributeType':'S'},{'AttributeName':'sk','AttributeType':'N'}]}",
                provisioned ? "'ProvisionedThroughput':{'ReadCapacityUnits':900,'WriteCapacityUnits':900},"
                            : "'BillingMode':'PAY_PER_REQUEST',",
                has_stream
                    ? "'StreamSpecification':{'StreamEnabled':true,'StreamViewType':'NEW_AND_OLD_IMAGES'},"
                    : ""),
            "no real table");
    pass_time(HOUR);
    service_call(BY_OWNER, "PutItem",
                 "{'TableName':'" FIRST_TABLE "','Item':{'pk':{'S':'a'},'sk':{'N':'1'},'group':{'S':'b'}}}");
    if (provisioned)
        service_call(BY_OWNER, "RegisterScalableTarget",
                     "{'ServiceNamespace':'dynamodb','ResourceId':'table/" FIRST_TABLE
                     "','ScalableDimension':"
                     "'dynamodb:table:WriteCapacityUnits','MinCapacity':900,'MaxCapacity':9000}");
    pass_time(HOUR);
}

static void choose_habits(void)
{
    habits.table_change = roll(5 * SECOND, 30 * SECOND);
    habits.stream_change = roll(SECOND, 15 * SECOND);
    habits.stale = chance(40) ? roll(0, 2 * SECOND) : 0;
    habits.new_table_blind = chance(40) ? roll(0, 2 * SECOND) : 0;
    habits.short_page_percent = chance(40) ? 50 : 0;
    habits.record_delay = roll(0, LONGEST_RECORD_DELAY);
    habits.partitions = (int)roll(1, 4);
    habits.policy_lag = chance(50) ? LONGEST_POLICY_LAG : roll(SECOND, LONGEST_POLICY_LAG);
    habits.policy_blur = roll(0, LONGEST_POLICY_BLUR);
}

static struct process *start(void)
{
    static const struct process_listener listener = {on_event, on_send, on_child, on_end};
    return process_start((struct command){0}, 0, &listener);
}

static void run_for(const struct process *process, micros length)
{
    for (micros until = now() + length; process_is_alive(process) && happen_next(until);)
        ;
}

static void await_end(const struct process *process)
{
    run_for(process, LONGEST_REHEARSAL);
    require(!process_is_alive(process), "%s is still in the phase %s", process->name, process->phase);
}

/* A claim that lands late leaves a lease on nothing, which the next claim takes over. */
static bool has_document(const struct item *record)
{
    return record && strstr(item_text(record), "envelope");
}

static void require_nothing_left(void)
{
    pass_time(LATEST_LANDING + MINUTE);
    for (const struct table *table = newest_table(); table; table = table->older) {
        if (!strstr(table->name, "_rehearsal_"))
            continue;
        require(!table->status, "%s is left", table->name);
        struct request request = {
            "DescribeScalableTargets",
            gsi_span_of(
                requote(format("{'ServiceNamespace':'dynamodb','ResourceIds':['table/%s']}", table->name))),
            {BY_OWNER, .sent = now()},
            "sdk"};
        service_handle(&request);
        require(!strstr(keep_buf(&request.reply).data, table->name), "auto scaling of %s is left",
                table->name);
    }
    const struct table *state = table_find("add-gsi-state");
    for (size_t i = 0; state && i < state->row_count; i++)
        require(!has_document(row_item(state->rows[i])), "the record %s is left",
                item_text(state->rows[i]->key));
}

/* Faults may fail it, but must not make it claim that a write was lost. */
static void rehearse_with_mishap(void)
{
    struct process *process = start();
    bool kills = chance(50);
    run_for(process, roll_scale(2 * SECOND, 30 * MINUTE));
    if (kills) {
        process_kill(process);
        pass_time(roll_scale(SECOND, HOUR));
        return;
    }
    process_terminate(process);
    await_end(process);
    require(!strstr(process->report.data, "last acknowledged write had left"), "%s", process->report.data);
    if (process->exit_status == 0 || process->exit_status == EXIT_CANCELLED)
        require_nothing_left();
}

static void rehearse_within_limit(void)
{
    const char *unlimited = change;
    int64_t seconds = roll_scale(10, 40 * 60);
    change = format("%s --time-limit %" PRId64 "s", change, seconds);
    struct process *process = start();
    run_for(process, (seconds + 1) * SECOND);
    require(!process_is_alive(process), "it overran its time limit in the phase %s", process->phase);
    require(process->exit_status != EXIT_TIME_LIMIT, "it says that it can be continued");
    change = unlimited;
}

static void play(void)
{
    static const char *const changes[] = {
        "--lsi by-group=group:S",
        "--lsi by-group=group:S --no-fence",
        "--lsi by-group=group:S --offline",
        "--key ref:S --derive ref={pk}/{sk}",
        "--gsi by-group=group:S --strategy rebuild --defer-indexes",
        "--gsi by-label=label:S --derive label=G{group}",
    };
    dice_seed(seed);
    change = changes[seed % GSI_COUNT(changes)];
    choose_habits();
    make_real_table();
    network_choose_faults();
    if (chance(25))
        rehearse_within_limit();
    else
        rehearse_with_mishap();

    network_end_faults();
    struct process *process = start();
    await_end(process);
    require(process->exit_status == 0, "exit %d: %s", process->exit_status,
            wire_text(process->report, "error.message"));
    TRACE(STORY, process->name, "took %s: %s", length_text(process->ended - process->started),
          process->report.data);
    require_nothing_left();

    if (change != changes[0])
        return;
    habits.policy_lag = LONGEST_POLICY_LAG;
    change = format("%s --fence-lead 10s", change);
    await_end(process = start());
    require(process->exit_status != 0, "a lead that is too short passed");
    require_nothing_left();
}

int main(int count, char **words)
{
    uint64_t first = count > 1 ? strtoull(words[1], NULL, 10) : 1;
    uint64_t last = count > 1 ? strtoull(words[count - 1], NULL, 10) : USUAL_SEEDS;
    char home[] = "/tmp/add-gsi-sim-XXXXXX";
    require(mkdtemp(home), "no scratch home");
    process_prepare_environment(home);
    trace_level = first == last ? STORY : SILENT;
    int failures = 0;
    for (seed = first; seed <= last; seed++) {
        pid_t pid = fork();
        if (!pid) {
            play();
            return EXIT_SUCCESS;
        }
        int status = 1;
        waitpid(pid, &status, 0);
        failures += status != 0;
    }
    rmdir(home);
    printf("%d of %" PRIu64 " seeds failed\n", failures, last - first + 1);
    return failures ? EXIT_FAILURE : EXIT_SUCCESS;
}
