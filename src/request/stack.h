/* A stack: all the tables of one file, or of one saved plan. Each gets a request of its own. */
#ifndef GSI_REQUEST_STACK_H
#define GSI_REQUEST_STACK_H

#include "request/request.h"
#include "schema/file_options.h"

/* Refuses a table, and the options that speak of one, beside --all. */
bool gsi_stack_check_options(const struct gsi_request *request, struct gsi_error *error);

/* Fills request->wanted from the flags, and from the one table that `options` choose. */
typedef bool gsi_change_read_fn(struct gsi_request *request, const struct gsi_file_options *options,
                                struct gsi_error *error);

/* Each fills request->stack. A fault that concerns only one table goes to its entry. */
bool gsi_stack_read_file(struct gsi_request *request, struct gsi_file_options options,
                         gsi_change_read_fn *read, struct gsi_error *error);
bool gsi_stack_read_plan(struct gsi_request *request, const json_t *report, const char *path,
                         struct gsi_error *error);

/* New requests for one table, with the options of `whole`; NULL on failure. The first plans, and takes the
 * entry's change. The second applies `plan`, the first's report, and nothing else. */
struct gsi_request *gsi_stack_request_to_plan(const struct gsi_request *whole, struct gsi_stack_entry *entry,
                                              struct gsi_error *error);
struct gsi_request *gsi_stack_request_to_apply(const struct gsi_request *whole, const json_t *plan,
                                               struct gsi_error *error);

#endif
