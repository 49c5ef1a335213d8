/* A request as the library reads it. Callers build one through addgsi/request.h. */
#ifndef GSI_REQUEST_REQUEST_H
#define GSI_REQUEST_REQUEST_H

#include <addgsi/request.h>

#include "aws/client.h"
#include "base/job.h"
#include "dataio/scan.h"
#include "schema/wanted.h"

enum gsi_command {
    GSI_COMMAND_PLAN,
    GSI_COMMAND_REHEARSE,
    GSI_COMMAND_APPLY,
    GSI_COMMAND_SYNC,
    GSI_COMMAND_CUTOVER,
    GSI_COMMAND_REVERT,
    GSI_COMMAND_STATUS,
    GSI_COMMAND_PAUSE,
    GSI_COMMAND_RESUME,
    GSI_COMMAND_PACE,
    GSI_COMMAND_ABORT,
    GSI_COMMAND_COPY,
    GSI_COMMAND_VERIFY,
    GSI_COMMAND_SCHEMA,
};

enum gsi_check_items { GSI_CHECK_SAMPLE, GSI_CHECK_ALL, GSI_CHECK_NONE };
enum gsi_verify { GSI_VERIFY_CONTENT, GSI_VERIFY_COUNT, GSI_VERIFY_NONE };
enum gsi_schema_format { GSI_FORMAT_JSON, GSI_FORMAT_CLOUDFORMATION, GSI_FORMAT_TERRAFORM };

/* Dollars; 0 leaves a price at its dated default. */
struct gsi_prices {
    double million_reads;
    double million_writes;
    double rcu_hour;
    double wcu_hour;
    double million_stream_calls;
    double export_gb;
    double import_gb;
};

/* A moment, given outright or as a delay from the start of the run. Zeroed if it was not given. */
struct gsi_moment {
    int64_t epoch_s;
    uint64_t delay_ms;
};

/* As the value of a --target-... option: neither the source's nor any other. */
#define GSI_OPTION_UNSET "-"

/* One table of a request for all that a file has: see stack.h. */
struct gsi_stack_entry {
    char *resource; /* each may be NULL */
    char *table;
    struct gsi_wanted wanted;
    json_t *plan;           /* in place of `wanted`: its report in a saved plan */
    struct gsi_error fault; /* why it cannot be worked on */
};

struct gsi_stack {
    struct gsi_stack_entry *at;
    size_t count;
    json_t *left_out; /* findings on the parts of the file that have no entry, or NULL */
};

/* Text that was not given is NULL. */
struct gsi_request {
    enum gsi_command command; /* apply --dry-run is GSI_COMMAND_PLAN */
    bool verbose;
    bool separate_target; /* the target may need another client: a --target-... option, or its ARN's Region */
    char *table;          /* a name or an ARN */
    char *target;         /* the second table of copy and verify */

    struct gsi_wanted wanted;
    bool all;
    struct gsi_stack stack;
    struct gsi_table *file_table; /* for schema -f */
    enum gsi_schema_format schema_format;
    bool imports;   /* schema --import */
    char *replaces; /* the address of the old table's resource */
    bool offline;
    bool create;
    char *target_kms_key;
    bool no_fence;
    uint64_t fence_lead_ms;

    char *switch_command;
    struct gsi_moment at;
    uint64_t max_pause_ms;
    bool close_stream;

    enum gsi_check_items check_items;
    int64_t preview;
    char *findings;
    bool allow_invalid;
    bool allow_empty_index;
    bool allow_signed;
    bool allow_index_in_use;
    bool allow_less_capacity;
    enum gsi_verify verify;
    bool repair;
    bool check;
    bool exact;
    bool iam_policy;
    struct gsi_prices prices;
    json_t *change;     /* from a parent run: a migration file that stands for the flags; or NULL */
    json_t *saved_plan; /* apply --plan: the "basis" of the plan that was approved */

    bool yes;
    bool overwrite;
    bool keep_target;
    bool refill;
    bool dry_run; /* of copy */
    bool follow;
    bool watch;
    char *hook;
    bool no_wait;
    char *index; /* abort --index */

    struct gsi_pace pace;
    int64_t load_wcu;

    uint64_t time_limit_ms;
    char *state;
    struct gsi_worker_share share;

    struct gsi_aws_options aws;
    struct gsi_aws_options target_aws; /* complete: what was not given is as for the source */

    /* For a run inside a run. */
    bool change_is_read;       /* the file is not to be read again */
    uint64_t parents_limit_ms; /* the time limit, of which `time_limit_ms` is what was left */
    struct gsi_turn *turn;     /* borrowed; NULL if it need not take turns at reading items */

    json_t *given; /* the options as they were set */
    json_t *terms; /* those of the derivation again, since their order matters: {name, value} each; or NULL */
    struct {
        char *table;
        json_t *given;
    } before_turn; /* what the user typed, once gsi_request_turn_around has replaced it */

    /* Files are read on another thread, into a copy of the request, since the run may end meanwhile. */
    struct gsi_request *draft;
    struct gsi_job job; /* of a draft */
};

/* A step (base/task.h), not to be called again once complete. Checks the options together, reads the files
 * that they name, and fills in the members above. A file still unread at `stop_ms` is GSI_E_TIME_LIMIT. */
bool gsi_request_finish(struct gsi_request *request, struct gsi_task *task, uint64_t stop_ms);

const char *gsi_command_name(enum gsi_command command);

/* status, and the commands that end by showing it. */
static inline bool gsi_command_shows_status(enum gsi_command command)
{
    return command >= GSI_COMMAND_STATUS && command <= GSI_COMMAND_PACE;
}

/* A new string that a shell reads as `command` on `table`, with those of this request's options that the
 * command takes, except --dry-run, --shard, --no-wait and those that shape output, and then `extra` if given.
 * Consent to one command is never passed on to another, and after plan --out the apply is `apply --plan
 * FILE`. */
char *gsi_request_command_line(const struct gsi_request *request, enum gsi_command command, const char *table,
                               const char *extra);

/* A new string: the --target-... options that lead to the target, each after a space. */
char *gsi_request_target_options(const struct gsi_request *request);

/* For revert: makes `table` the source, and the source the target. For a move, the two sides' Regions are
 * given, and their options are swapped too; otherwise both are NULL. */
void gsi_request_turn_around(struct gsi_request *request, const char *table, const char *source_region,
                             const char *target_region);

#endif
