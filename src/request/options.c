#include "request/options.h"

#include "base/nearest.h"

enum {
    PLAN = 1 << GSI_COMMAND_PLAN,
    REHEARSE = 1 << GSI_COMMAND_REHEARSE,
    REAL_APPLY = PLAN | 1 << GSI_COMMAND_APPLY, /* a plan takes all that apply takes */
    APPLY = REAL_APPLY | REHEARSE,              /* and a rehearsal nearly all */
    SYNC = 1 << GSI_COMMAND_SYNC,
    CUTOVER = 1 << GSI_COMMAND_CUTOVER,
    REVERT = 1 << GSI_COMMAND_REVERT,
    STATUS = 1 << GSI_COMMAND_STATUS,
    PACING = 1 << GSI_COMMAND_PACE,
    STEERING = 1 << GSI_COMMAND_PAUSE | 1 << GSI_COMMAND_RESUME | PACING,
    ABORT = 1 << GSI_COMMAND_ABORT,
    COPY = 1 << GSI_COMMAND_COPY,
    VERIFY = 1 << GSI_COMMAND_VERIFY,
    SCHEMA = 1 << GSI_COMMAND_SCHEMA,
    WITH_ITEMS = APPLY | SYNC | CUTOVER | REVERT | ABORT | COPY | VERIFY,
    WITH_TARGET = WITH_ITEMS | STATUS,
    EVERY = WITH_TARGET | STEERING | SCHEMA,
};

#define INTO(how, member) .kind = GSI_VALUE_##how, .offset = offsetof(struct gsi_request, member)

/* The formatter would spread each row over many lines. */
/* clang-format off */
#define OPTION(group_name, option_name, value_name, ...) \
    {.name = (option_name), .value = (value_name), .group = (group_name), .help = __VA_ARGS__}
#define WANTED(...) OPTION("Wanted schema", __VA_ARGS__)
#define ROUTE(...) OPTION("Route", __VA_ARGS__)
#define SWITCHING(...) OPTION("Switching", __VA_ARGS__)
#define CHECKS(...) OPTION("Checks", __VA_ARGS__)
#define CONSENT(...) OPTION("Consent", __VA_ARGS__)
#define PACE(...) OPTION("Pace", __VA_ARGS__)
#define RUNNING(...) OPTION("Running", __VA_ARGS__)
#define OUTPUT(...) OPTION("Output", __VA_ARGS__)
#define AWS(...) OPTION("AWS", __VA_ARGS__)

static const struct gsi_option_row options[] = {
    {WANTED("gsi", "NAME=HASH[:T][,RANGE[:T]]",
            "Add a global secondary index. T is S, N or B; left out, it comes from the table or its items. "
            "a+b joins the attributes of a multi-attribute key, and \\ escapes : , + in a name",
            .repeatable = true),
     APPLY, GSI_REACH_CHANGE},
    {WANTED("lsi", "NAME=RANGE[:T]", "Add a local secondary index, which takes a rebuild", .repeatable = true),
     APPLY, GSI_REACH_CHANGE},
    {WANTED("key", "HASH[:T][,RANGE[:T]]", "Change the primary key, which takes a rebuild"),
     APPLY, GSI_REACH_CHANGE},
    {WANTED("project", "NAME=all|keys-only|A,B", "What a new index holds (default: all)", .repeatable = true),
     APPLY, GSI_REACH_CHANGE},
    {WANTED("capacity", "NAME=READ,WRITE", "A new GSI's provisioned capacity (default: the table's)",
            .repeatable = true),
     APPLY, GSI_REACH_CHANGE},
    {WANTED("drop-gsi", "NAME", "Delete a global secondary index", .repeatable = true), APPLY, GSI_REACH_CHANGE},
    {WANTED("derive", "ATTR=TEMPLATE",
            "Fill an attribute from others, as in 'gsi1pk=CUSTOMER#{customer}'. {a.b|f} is a path and a function: "
            "lower, upper, left:N, pad:N, bucket:N, number or string",
            .repeatable = true),
     APPLY, GSI_REACH_CHANGE},
    {WANTED("remove", "ATTR", "Remove an attribute, after any rule has read it", .repeatable = true),
     APPLY, GSI_REACH_CHANGE},
    {WANTED("when", "ATTR=VALUE",
            "Start a group: the --derive and --remove that follow are only for items that match", .repeatable = true),
     APPLY, GSI_REACH_CHANGE},
    {WANTED("where", "ATTR=VALUE", "Apply every rule only to items that match; VALUE* matches a prefix",
            .repeatable = true),
     APPLY, GSI_REACH_CHANGE},
    {WANTED("file", "FILE",
            "Read the schema from a migration file, CloudFormation, Terraform or the like; "
            "- is standard input", .letter = 'f', .is_path = true),
     APPLY | SCHEMA, GSI_REACH_CHANGE},
    {WANTED("resource", "ID", "Which of the file's tables to read"), APPLY | SCHEMA, GSI_REACH_CHANGE},
    {WANTED("all", NULL, "Work on every table of the file, side by side"), REAL_APPLY, GSI_REACH_CHANGE, INTO(SWITCH, all)},
    {WANTED("param", "NAME=VALUE", "Supply a value that the file leaves open", .repeatable = true),
     APPLY | SCHEMA, GSI_REACH_CHANGE},
    {WANTED("plan", "FILE",
            "Take the table and the change from what plan --out saved; refused if the table has changed since",
            .is_path = true),
     APPLY, GSI_REACH_CHANGE},

    {ROUTE("strategy", "auto|in-place|rebuild", "The route to take (default: auto, in place where it can be)",
           .is_choice = true),
     APPLY, GSI_REACH_CHANGE},
    {ROUTE("target", "NAME", "The table that a rebuild fills (default: TABLE_v2, then TABLE_v3; in a move, TABLE)"),
     APPLY, GSI_REACH_CHANGE},
    {ROUTE("create", NULL, "Make the target like the source, if it does not exist"),
     COPY, GSI_REACH_ALL, INTO(SWITCH, create)},
    {ROUTE("target-kms-key", "KEY", "The KMS key for a table that a move or copy --create makes"),
     APPLY | COPY, GSI_REACH_ALL, INTO(TEXT, target_kms_key)},
    {ROUTE("offline", NULL, "Nobody writes to the source: use no stream, and end with the cutover"),
     APPLY, GSI_REACH_CHANGE, INTO(SWITCH, offline)},
    {ROUTE("load", "direct|provisioned|s3://BUCKET/PREFIX",
           "How a new table is filled: by writes, by writes at a provisioned rate, or by export and import (default: direct)"),
     APPLY, GSI_REACH_CHANGE},
    {ROUTE("defer-indexes", NULL, "Create the new table's GSIs after the load, which then does not pay for them"),
     APPLY, GSI_REACH_CHANGE},
    {ROUTE("no-fence", NULL, "Put no fence in either table's resource policy; writers must then stop for the cutover"),
     APPLY, GSI_REACH_CHANGE, INTO(SWITCH, no_fence)},
    {ROUTE("fence-lead", "DURATION", "How long a change of policy may take to be enforced (default: 5m on AWS, else 0)"),
     APPLY, GSI_REACH_CHANGE, INTO(DURATION, fence_lead_ms)},

    {SWITCHING("switch", "CMD", "Fence the running application out, prove, then run CMD, which moves it to the new table"),
     CUTOVER, GSI_REACH_NONE, INTO(TEXT, switch_command)},
    {SWITCHING("at", "TIME", "Fence the application out then, such as 2027-03-01T02:00:00Z or +10m; a lead from now at the earliest"),
     CUTOVER, GSI_REACH_NONE, INTO(MOMENT, at)},
    {SWITCHING("max-pause", "DURATION", "With --switch or --at: refuse if writes are forecast to pause for longer (default: 1m)"),
     CUTOVER, GSI_REACH_NONE, INTO(DURATION, max_pause_ms)},
    {SWITCHING("close-stream", NULL, "Prove by turning the table's own stream off, in place of a comparison; its consumers have 24 hours to finish"),
     CUTOVER, GSI_REACH_SAME, INTO(SWITCH, close_stream)},

    {CHECKS("check-items", "sample|all|none", "Which items to check against new keys first (default: sample)",
            .is_choice = true),
     APPLY, GSI_REACH_ALL, INTO(CHOICE, check_items)},
    {CHECKS("preview", "N", "Show N items' derived values, and the heaviest keys of each new or filled index"),
     APPLY, GSI_REACH_NONE, INTO(FEW, preview)},
    {CHECKS("allow-invalid", NULL, "Go on although some items hold values that an index or a rule cannot take"),
     APPLY, GSI_REACH_ALL, INTO(SWITCH, allow_invalid)},
    {CHECKS("allow-empty-index", NULL, "Go on although no item would be in a new index"),
     APPLY, GSI_REACH_ALL, INTO(SWITCH, allow_empty_index)},
    {CHECKS("allow-signed", NULL, "Go on although items are signed on the client, and may then fail to verify"),
     WITH_ITEMS & ~ABORT, GSI_REACH_ALL, INTO(SWITCH, allow_signed)},
    {CHECKS("allow-index-in-use", NULL, "Drop or replace an index although it may be in use"),
     APPLY | CUTOVER, GSI_REACH_ALL, INTO(SWITCH, allow_index_in_use)},
    {CHECKS("allow-less-capacity", NULL, "Cut over although the new table could not be given the old one's capacity"),
     APPLY | CUTOVER, GSI_REACH_SAME, INTO(SWITCH, allow_less_capacity)},
    {CHECKS("verify", "content|count|none", "How to prove the result (default: content)", .is_choice = true),
     WITH_ITEMS, GSI_REACH_SAME, INTO(CHOICE, verify)},
    {CHECKS("repair", NULL, "Put and delete items in the target until it equals the source"),
     VERIFY, GSI_REACH_SAME, INTO(SWITCH, repair)},
    {CHECKS("check", NULL, "Exit with 5 if the table is missing, differs in its keys or indexes, or has changes to make"),
     PLAN, GSI_REACH_ALL, INTO(SWITCH, check)},
    {CHECKS("exact", NULL, "With --check: an index that the file lacks is a difference too"),
     PLAN, GSI_REACH_ALL, INTO(SWITCH, exact)},

    {CONSENT("yes", NULL, "Consent without being asked; needed where there is no terminal", .letter = 'y'),
     EVERY, GSI_REACH_SAME, INTO(SWITCH, yes)},
    {CONSENT("overwrite", NULL, "Replace or delete items that add-gsi did not write; with apply, derived values too"),
     WITH_ITEMS, GSI_REACH_SAME, INTO(SWITCH, overwrite)},
    {CONSENT("keep-target", NULL,
             "Keep the target's items where they differ. cutover then writes no item, and copy puts the rest"),
     CUTOVER | COPY, GSI_REACH_SAME, INTO(SWITCH, keep_target)},
    {CONSENT("refill", NULL, "Put what the target lacks, even if it may have been deleted there since the last copy"),
     COPY, GSI_REACH_SAME, INTO(SWITCH, refill)},

    {PACE("read-percent", "PERCENT", "The share of a table's read capacity to use (default: 50 of the source's)"),
     WITH_ITEMS | PACING, GSI_REACH_ALL, INTO(PERCENT, pace.read_percent)},
    {PACE("write-percent", "PERCENT",
          "The share of a table's write capacity to use (default: 50 of the source's, 90 of an existing "
          "target's, all of a new one's)"),
     WITH_ITEMS | PACING, GSI_REACH_ALL, INTO(PERCENT, pace.write_percent)},
    {PACE("max-rcu", "N|unlimited", "Read units a second for each table, in place of the percentage"),
     WITH_ITEMS | PACING, GSI_REACH_ALL, INTO(RATE, pace.max_rcu)},
    {PACE("max-wcu", "N|unlimited", "Write units a second for each table, in place of the percentage"),
     WITH_ITEMS | PACING, GSI_REACH_ALL, INTO(RATE, pace.max_wcu)},
    {PACE("reset", NULL, "Forget what pace has set, so that each run's own options hold again"), PACING, GSI_REACH_SAME},
    {PACE("load-wcu", "N",
          "Raise a provisioned target to N write units for the load and restore it, or pre-warm one on demand"),
     APPLY | COPY, GSI_REACH_ALL, INTO(UNITS, load_wcu)},

    {RUNNING("dry-run", NULL, "Change nothing: the same as plan"), REAL_APPLY, GSI_REACH_NONE},
    {RUNNING("dry-run", NULL, "Change nothing: forecast cost and time, and refuse what the copy would"),
     COPY, GSI_REACH_SAME, INTO(SWITCH, dry_run)},
    {RUNNING("follow", NULL, "Keep the new table current until stopped, or until cutover takes over"),
     SYNC, GSI_REACH_SAME, INTO(SWITCH, follow)},
    {RUNNING("watch", NULL, "Follow the progress for as long as a run is at work or an index is being built"),
     STATUS, GSI_REACH_SAME, INTO(SWITCH, watch)},
    {RUNNING("hook", "CMD", "Run CMD at each change of state and on failure, with the report on standard input. If it fails at cutting_over, the cutover does not begin"),
     WITH_ITEMS, GSI_REACH_NONE, INTO(TEXT, hook)},
    {RUNNING("index", "NAME", "Cancel the build of this GSI"), ABORT, GSI_REACH_SAME, INTO(TEXT, index)},
    {RUNNING("no-wait", NULL, "Exit once the last index has been requested"),
     REAL_APPLY, GSI_REACH_NONE, INTO(SWITCH, no_wait)},
    {RUNNING("time-limit", "DURATION", "Stop cleanly within this time, such as 90s, 14m or 1h30m, and exit with 75"),
     EVERY, GSI_REACH_SAME, INTO(DURATION, time_limit_ms)},
    {RUNNING("state", "FILE|dynamodb:TABLE",
             "Where progress is kept (default: dynamodb:add-gsi-state for a rebuild, else a file under "
             "$XDG_STATE_HOME)", .is_path = true),
     EVERY, GSI_REACH_ALL, INTO(TEXT, state)},
    {RUNNING("shard", "I/N",
             "Copy, derive or verify only share I of N, from 0; the same command without it then does the rest"),
     REAL_APPLY | COPY | VERIFY, GSI_REACH_NONE, INTO(SHARD, share)},

    {OUTPUT("json", NULL, "Print the result as one JSON document, whatever the outcome"), EVERY, GSI_REACH_NONE},
    {OUTPUT("format", "text|markdown", "How to print the plan (default: text)", .is_choice = true),
     PLAN, GSI_REACH_NONE},
    {OUTPUT("format", "json|cloudformation|terraform", "How to print the schema (default: json)",
            .is_choice = true),
     SCHEMA, GSI_REACH_NONE, INTO(CHOICE, schema_format)},
    {OUTPUT("import", NULL, "Print what adopts the table: Terraform's import and removed blocks, or a change set's resources to import"),
     SCHEMA, GSI_REACH_NONE, INTO(SWITCH, imports)},
    {OUTPUT("replaces", "ADDRESS", "The old table's resource, which Terraform is to forget (default: for orders_v2, aws_dynamodb_table.orders)"),
     SCHEMA, GSI_REACH_NONE, INTO(TEXT, replaces)},
    {OUTPUT("out", "FILE", "Also save the plan, for apply --plan", .is_path = true), PLAN, GSI_REACH_NONE},
    {OUTPUT("iam-policy", NULL, "Print only the least IAM policy that the whole route needs"),
     PLAN | REHEARSE | REVERT, GSI_REACH_NONE, INTO(SWITCH, iam_policy)},
    {OUTPUT("price", "NAME=DOLLARS",
            "Replace a price in the forecast: million-reads, million-writes, rcu-hour, wcu-hour, million-stream-calls, export-gb or import-gb",
            .repeatable = true),
     APPLY | COPY, GSI_REACH_ALL, INTO(PRICE, prices)},
    {OUTPUT("findings", "FILE", "Write every offending key to this file as JSON lines, not only the first 20", .is_path = true),
     REAL_APPLY | SYNC | CUTOVER | REVERT | COPY | VERIFY, GSI_REACH_SAME, INTO(TEXT, findings)},
    {OUTPUT("log", "FILE", "Append events to this file as JSON lines, as they happen", .is_path = true),
     EVERY, GSI_REACH_SAME},
    {OUTPUT("quiet", NULL, "Print no progress: only warnings, questions and the result", .letter = 'q'),
     EVERY, GSI_REACH_NONE},
    {OUTPUT("verbose", NULL, "Also print details, such as retries", .letter = 'v'),
     EVERY, GSI_REACH_NONE, INTO(SWITCH, verbose)},

    {AWS("profile", "NAME", "The profile in the shared AWS files"), EVERY, GSI_REACH_ALL, INTO(TEXT, aws.profile)},
    {AWS("region", "REGION", "The Region (default: that of a table's ARN, else the configured one)"),
     EVERY, GSI_REACH_ALL, INTO(TEXT, aws.region)},
    {AWS("endpoint-url", "URL", "Send requests here, such as to an emulator"),
     EVERY, GSI_REACH_ALL, INTO(TEXT, aws.endpoint_url)},
    {AWS("ca-bundle", "FILE", "The certificates to trust", .is_path = true),
     EVERY, GSI_REACH_ALL, INTO(TEXT, aws.ca_bundle)},
    {AWS("target-profile", "NAME", "The target's profile (default: the source's; - for none, as if --profile were left out)"),
     WITH_TARGET, GSI_REACH_ALL, INTO(TEXT, target_aws.profile)},
    {AWS("target-region", "REGION", "The target's Region (default: that of its ARN, else the source's)"),
     WITH_TARGET, GSI_REACH_ALL, INTO(TEXT, target_aws.region)},
    {AWS("target-endpoint-url", "URL", "The target's endpoint (default: the source's; - for the usual one)"),
     WITH_TARGET, GSI_REACH_ALL, INTO(TEXT, target_aws.endpoint_url)},
    {AWS("target-ca-bundle", "FILE", "The certificates to trust for the target (default: the source's)",
         .is_path = true),
     WITH_TARGET, GSI_REACH_ALL, INTO(TEXT, target_aws.ca_bundle)},
};
/* clang-format on */

const struct gsi_option_row *gsi_option_row(size_t index)
{
    return index < GSI_COUNT(options) ? &options[index] : NULL;
}

const struct gsi_option_info *gsi_option_at(size_t index)
{
    return index < GSI_COUNT(options) ? &options[index].info : NULL;
}

const struct gsi_option_row *gsi_option_find(enum gsi_command command, const char *name)
{
    const struct gsi_option_row *found = NULL;
    for (size_t i = 0; i < GSI_COUNT(options); i++)
        if (strcmp(options[i].info.name, name) == 0 && (!found || gsi_option_is_for(&options[i], command)))
            found = &options[i];
    return found;
}

bool gsi_option_fail_unknown(const char *name, struct gsi_error *error)
{
    struct gsi_nearest nearest = {.typed = name};
    for (size_t i = 0; i < GSI_COUNT(options); i++)
        gsi_nearest_offer(&nearest, options[i].info.name);
    /* Abbreviations are not accepted, since a later option could make one ambiguous. */
    for (size_t i = 0; !nearest.name && i < GSI_COUNT(options); i++)
        if (strncmp(options[i].info.name, name, strlen(name)) == 0)
            nearest.name = options[i].info.name;
    gsi_fail(error, GSI_E_USAGE, "unknown option --%s", name);
    return nearest.name ? gsi_error_advise(error, "Did you mean --%s?", nearest.name)
                        : gsi_error_advise(error, "See add-gsi COMMAND --help");
}

bool gsi_command_takes(const struct gsi_command_info *command, const struct gsi_option_info *option)
{
    return gsi_option_is_for((const struct gsi_option_row *)option, gsi_command_of(command));
}
