/* The one table of commands and options, with what the library knows of each beyond the public view. */
#ifndef GSI_REQUEST_OPTIONS_H
#define GSI_REQUEST_OPTIONS_H

#include "request/request.h"

struct gsi_command_row {
    struct gsi_command_info info;
    size_t table_count;
};

/* How a value is read, and so the type of the request's member that it goes to. */
enum gsi_value_kind {
    GSI_VALUE_KEPT,     /* none: it is only looked up later */
    GSI_VALUE_SWITCH,   /* bool */
    GSI_VALUE_TEXT,     /* char * */
    GSI_VALUE_CHOICE,   /* an enum in the order of the choices */
    GSI_VALUE_PERCENT,  /* double */
    GSI_VALUE_RATE,     /* double; may be INFINITY */
    GSI_VALUE_UNITS,    /* int64_t */
    GSI_VALUE_FEW,      /* int64_t, up to 1,000 */
    GSI_VALUE_DURATION, /* uint64_t, in milliseconds */
    GSI_VALUE_MOMENT,   /* struct gsi_moment */
    GSI_VALUE_SHARD,    /* struct gsi_worker_share */
    GSI_VALUE_PRICE,    /* struct gsi_prices */
};

/* A report suggests next commands. This says in which of them an option is repeated. */
enum gsi_reach {
    GSI_REACH_ALL,
    GSI_REACH_SAME,   /* only the command that it was given to, or apply after plan */
    GSI_REACH_CHANGE, /* it describes the change: all, unless a saved plan stands for it */
    GSI_REACH_NONE,
};

struct gsi_option_row {
    struct gsi_option_info info;
    unsigned commands; /* a bit for each enum gsi_command */
    enum gsi_reach reach;
    enum gsi_value_kind kind;
    size_t offset; /* in struct gsi_request */
};

/* Each gives NULL past the end. */
const struct gsi_command_row *gsi_command_row(size_t index);
const struct gsi_option_row *gsi_option_row(size_t index);

enum gsi_command gsi_command_of(const struct gsi_command_info *info);

/* The command's option of that name, else another command's, else NULL. */
const struct gsi_option_row *gsi_option_find(enum gsi_command command, const char *name);

/* Fails with GSI_E_USAGE, suggesting the nearest option. */
bool gsi_option_fail_unknown(const char *name, struct gsi_error *error);

/* Fails with GSI_E_USAGE, naming the commands that take the option. */
bool gsi_request_fail_misplaced(const struct gsi_request *request, const char *name, struct gsi_error *error);

static inline bool gsi_option_is_for(const struct gsi_option_row *option, enum gsi_command command)
{
    return option->commands & (1U << command);
}

#endif
