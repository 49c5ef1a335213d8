#include "request/options.h"

#define EXAMPLES(...) ((const char *const[]){__VA_ARGS__, NULL})

static const struct gsi_command_row commands[] = {
    [GSI_COMMAND_PLAN] =
        {{"plan", "TABLE", "Show what apply would do, cost and take; changes nothing",
          "Checks a sample of the items against the wanted indexes, chooses the route, and forecasts cost "
          "and time. It only reads, and takes every option of apply.",
          EXAMPLES("add-gsi plan orders --gsi by-customer=customer,created:N",
                   "add-gsi plan -f template.yaml --resource Orders --format markdown",
                   "add-gsi plan -f template.yaml --all --check --exact",
                   "add-gsi plan orders --lsi by-time=created:N --out plan.json",
                   "add-gsi plan orders --lsi by-time=created:N --iam-policy")},
         1},
    [GSI_COMMAND_REHEARSE] =
        {{"rehearse", "TABLE", "Try the whole route on scratch tables, in your own account",
          "Takes the options of apply. Makes scratch tables with this one's schema and settings and made-up "
          "items, and runs apply, cutover, revert and the cutover back under a writer of its own. It lists "
          "what it "
          "observed of the service, and deletes what it made. The table itself is only read. On AWS it takes "
          "about 20 minutes, and costs cents.",
          EXAMPLES("add-gsi rehearse orders --lsi by-time=created:N",
                   "add-gsi rehearse --plan plan.json --yes --json",
                   "add-gsi rehearse orders --lsi by-time=created:N --iam-policy")},
         1},
    [GSI_COMMAND_APPLY] =
        {{"apply", "TABLE", "Change a table's indexes, in place or by a rebuild",
          "Adds and drops GSIs in place. For an LSI or a new primary key it makes a new table, copies the "
          "items, catches up with live writes and verifies; sync and cutover then finish the rebuild. With "
          "--target-profile, --target-region or --target-endpoint-url the new table is made there, and later "
          "commands take the same options. Stopped anywhere, the same command continues.",
          EXAMPLES("add-gsi apply orders --gsi by-customer=customer,created:N",
                   "add-gsi apply orders --lsi by-time=created:N --yes",
                   "add-gsi apply orders --gsi gsi1=gsi1pk:S --derive 'gsi1pk=CUSTOMER#{customer}'",
                   "add-gsi apply orders --target-profile prod --target-region eu-west-1",
                   "add-gsi apply --plan plan.json --yes --time-limit 14m")},
         1},
    [GSI_COMMAND_SYNC] = {{"sync", "TABLE", "Bring a rebuilt table up to date with its source",
                           "Applies the source's recent writes to the new table. A stream keeps 24 hours, so "
                           "run it at least daily until cutover, or leave it following.",
                           EXAMPLES("add-gsi sync orders", "add-gsi sync orders --follow")},
                          1},
    [GSI_COMMAND_CUTOVER] =
        {{"cutover", "TABLE", "Finish a rebuild, and put the new table in service",
          "Closes the old table to writes, proves that the new one has them all, and opens it. With --switch "
          "or --at the application runs until then; without, its writers must have stopped. The old table is "
          "never deleted.",
          EXAMPLES("add-gsi cutover orders --switch ./point-at-new-table.sh",
                   "add-gsi cutover orders --at 2027-03-01T02:00:00Z --max-pause 30s --close-stream",
                   "add-gsi cutover orders", "add-gsi cutover orders --keep-target --yes")},
         1},
    [GSI_COMMAND_REVERT] =
        {{"revert", "TABLE", "After a cutover, prepare to go back to the old table",
          "Brings the old table up to date with every write made since the cutover, while the "
          "new one serves. A cutover of the new table then moves the application back.",
          EXAMPLES("add-gsi revert orders", "add-gsi revert orders --iam-policy")},
         1},
    [GSI_COMMAND_STATUS] =
        {{"status", "[TABLE]", "Show where a migration stands, or list them all",
          "Shows the phase, progress, rate, ETA and lag, what limits the pace, who is running it, the "
          "fences, what "
          "is being billed, and the next command. With no table it lists every migration. It only reads, and "
          "works from any machine that shares the state.",
          EXAMPLES("add-gsi status orders", "add-gsi status orders --watch", "add-gsi status --json")},
         1},
    [GSI_COMMAND_PAUSE] =
        {{"pause", "TABLE", "Hold back all reads and writes of a migration, from any machine",
          "Returns once every run on the table has paused, shards included. The pause outlasts a restart. A "
          "cutover is stopped instead, unless it has set its fences.",
          EXAMPLES("add-gsi pause orders", "add-gsi pause orders --state dynamodb:jobs")},
         1},
    [GSI_COMMAND_RESUME] = {{"resume", "TABLE", "End a pause",
                             "Returns once every run on the table is at work again. It starts no run.",
                             EXAMPLES("add-gsi resume orders")},
                            1},
    [GSI_COMMAND_PACE] =
        {{"pace", "TABLE", "Change a migration's pace while it runs",
          "Returns once every run on the table has the new pace. It takes the place of the runs' own pace "
          "options, also after a restart, until the migration is over or --reset is given.",
          EXAMPLES("add-gsi pace orders --max-wcu 500", "add-gsi pace orders --read-percent 10",
                   "add-gsi pace orders --reset")},
         1},
    [GSI_COMMAND_ABORT] = {{"abort", "TABLE", "Stop a migration and undo it, or cancel an index build",
                            "Stops any run, on whichever machine, and puts the source back as it was. It "
                            "deletes the new table only if add-gsi "
                            "created it and nobody else has written to it.",
                            EXAMPLES("add-gsi abort orders", "add-gsi abort orders --index by-customer")},
                           1},
    [GSI_COMMAND_COPY] =
        {{"copy", "SOURCE TARGET", "Copy items into another table, in any Region or account",
          "Copies every item, then verifies. It never deletes, and refuses to replace an item by a different "
          "one unless told to. Stopped anywhere, the same command continues.",
          EXAMPLES("add-gsi copy restored orders",
                   "add-gsi copy orders orders --create --target-profile staging --target-region eu-west-1",
                   "add-gsi copy orders archive --dry-run",
                   "add-gsi copy orders archive --shard 0/8 --state dynamodb:jobs")},
         2},
    [GSI_COMMAND_VERIFY] = {{"verify", "SOURCE TARGET", "Compare two tables, item by item",
                             "Reads both tables with consistent reads, and names the items that are missing "
                             "from the target, extra in it, or different.",
                             EXAMPLES("add-gsi verify orders orders_v2",
                                      "add-gsi verify orders orders_v2 --repair --yes",
                                      "add-gsi verify orders archive --shard 0/8 --state dynamodb:jobs")},
                            2},
    [GSI_COMMAND_SCHEMA] = {{"schema", "TABLE", "Print a table's schema as infrastructure code",
                             "Prints a live table, or with --file a file's without calling AWS, so that "
                             "infrastructure code can follow a migration. The json format is CreateTable's "
                             "input.",
                             EXAMPLES("add-gsi schema orders_v2 --format terraform",
                                      "add-gsi schema orders_v2 --format terraform --import",
                                      "add-gsi schema -f template.yaml --resource Orders")},
                            1},
};

const struct gsi_command_row *gsi_command_row(size_t index)
{
    return index < GSI_COUNT(commands) ? &commands[index] : NULL;
}

const struct gsi_command_info *gsi_command_at(size_t index)
{
    return index < GSI_COUNT(commands) ? &commands[index].info : NULL;
}

const struct gsi_command_info *gsi_command_find(const char *name)
{
    for (size_t i = 0; i < GSI_COUNT(commands); i++)
        if (strcmp(commands[i].info.name, name) == 0)
            return &commands[i].info;
    return NULL;
}

enum gsi_command gsi_command_of(const struct gsi_command_info *info)
{
    return (enum gsi_command)((const struct gsi_command_row *)info - commands);
}

const char *gsi_command_name(enum gsi_command command)
{
    return commands[command].info.name;
}
