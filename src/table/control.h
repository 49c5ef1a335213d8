/* Describing, creating, changing and deleting one table, and waiting for it.
 *
 * Each function is a step (base/task.h) that starts on its first call and returns true once; the control is
 * then free for the next. `*table` is replaced by each fresh description, and the old one freed. */
#ifndef GSI_TABLE_CONTROL_H
#define GSI_TABLE_CONTROL_H

#include "aws/client.h"
#include "table/status.h"
#include "table/throughput.h"

struct gsi_control;

/* Copies `name`. For an ARN, the first description also finds out whether the account is the caller's. */
struct gsi_control *gsi_control_new(struct gsi_client *client, const char *name);
void gsi_control_free(struct gsi_control *control);

/* Leaves `*table` NULL if there is no such table. */
bool gsi_control_find(struct gsi_control *control, struct gsi_table **table);

/* Fails, naming the Region and the endpoint, if there is no such table. */
bool gsi_control_describe(struct gsi_control *control, struct gsi_table **table);

/* Waits until the table and all of its indexes are ACTIVE. */
bool gsi_control_await_active(struct gsi_control *control, struct gsi_table **table);

/* Sends CreateTable (borrowed), then waits as above. A table that already exists is no failure, since a lost
 * reply looks the same: the caller compares it. */
bool gsi_control_create(struct gsi_control *control, const json_t *request, struct gsi_table **table);

/* After a step has failed: whether the service refused its request, which therefore changed nothing. */
bool gsi_control_was_refused(const struct gsi_control *control);

/* During a step: whether the service has accepted its request. */
bool gsi_control_was_accepted(const struct gsi_control *control);

/* During a step: whether its request has been accepted, or may yet be. */
bool gsi_control_may_be_changing(const struct gsi_control *control);

/* While it is held, a step sends no request. */
void gsi_control_hold(struct gsi_control *control, bool held);

/* During a step: whether its request is under way, or is only held back. */
bool gsi_control_is_asking(const struct gsi_control *control);

/* During or after gsi_control_set_stream: when its last request ended that may have been applied, or 0. */
double gsi_control_asked_s(const struct gsi_control *control);

/* After a step has ended well: whether its own request may have made the change. If not, someone else did. */
bool gsi_control_may_have_changed(const struct gsi_control *control);

/* Sends DeleteTable, and waits until the table is gone. */
bool gsi_control_delete(struct gsi_control *control);

/* Turns the stream on with this view type and waits until it records, or off for NULL. Waits out other
 * changes to the table. A stream that is already as asked, or on with any view type, is left alone. So
 * is one that was turned on after the one that is to go off. */
bool gsi_control_set_stream(struct gsi_control *control, const char *view, struct gsi_table **table);

/* Changes nothing. Ends with a description that shows no stream, or one that is really recording. */
bool gsi_control_confirm_stream(struct gsi_control *control, struct gsi_table **table);

/* Sets `*available` to whether the service has DynamoDB Streams at all. A denied permission means it has. */
bool gsi_control_probe_streams(struct gsi_control *control, bool *available);

/* Makes one change of capacity toward `wanted`, if it differs, and waits until that is in force. A refusal
 * goes to `refusal` and ends the step; if that is NULL, it fails the task. */
bool gsi_control_set_capacity(struct gsi_control *control, enum gsi_capacity_change change,
                              const struct gsi_table *wanted, struct gsi_table **table,
                              struct gsi_error *refusal);

/* Requests the GSI, once no other change is under way, and ends when the description shows it. An index that
 * is there already must have the same definition. If the service cannot add an index at all, that is no
 * failure: `*unsupported` then says so, in static text, and is otherwise NULL. If `full` is given, the quota
 * of GSIs is no failure either, and sets it. */
bool gsi_control_add_index(struct gsi_control *control, const struct gsi_index *index,
                           struct gsi_table **table, const char **unsupported, bool *full);

/* Waits, however long, until the index's own status is ACTIVE. */
bool gsi_control_await_index(struct gsi_control *control, const char *name, struct gsi_table **table);

enum gsi_drop_flags {
    GSI_DROP_ONLY_BUILDING = 1, /* one that is built fails as in gsi_index_check_cancellable */
    GSI_DROP_NO_WAIT = 2,       /* ends once it is being deleted */
};

/* Deletes the GSI, which cancels its build, and waits until it is gone; `unsupported` is as above. */
bool gsi_control_drop_index(struct gsi_control *control, const char *name, unsigned flags,
                            struct gsi_table **table, const char **unsupported);

#endif
