/* What the stream's records show of the source's writers: how fast they write, and whether they have stopped.
 */
#ifndef GSI_REPLICATE_ACTIVITY_H
#define GSI_REPLICATE_ACTIVITY_H

#include "aws/client.h"
#include "dataio/problem_list.h"
#include "stream/records.h"

/* Set the first two members, and zero the rest. All times are by the service's clock. */
struct gsi_activity {
    const struct gsi_client *client;
    double began_s;

    uint64_t changes;
    uint64_t fresh_changes; /* made since `began_s` */
    double last_change_s; /* the latest time at which a user's change that has been read may have been made */

    uint64_t quiet_drain; /* the first drain after quiet was expected, or 0 */
    double quiet_since_s;
    struct gsi_problem_list still_written;
};

/* `read_drain` is the id of the last drain whose reading is over. */
void gsi_activity_note(struct gsi_activity *activity, const struct gsi_change *change, uint64_t read_drain);

/* From now on, the key of any change by a user is listed as still written. Where records have no true time,
 * that is any change which this drain does not find. */
void gsi_activity_expect_quiet(struct gsi_activity *activity, uint64_t next_drain);

double gsi_activity_changes_per_s(const struct gsi_activity *activity);

#endif
