#include "replicate/activity.h"

#include <math.h>

/* Any number of empty pages may come before an old record, so its own time is the better witness. */
static bool breaks_quiet(const struct gsi_activity *activity, const struct gsi_change *change,
                         uint64_t read_drain)
{
    if (!activity->quiet_drain)
        return false;
    if (gsi_client_service(activity->client)->stamps_records_truly && isfinite(change->written_s))
        return change->written_s > activity->quiet_since_s;
    return read_drain >= activity->quiet_drain && !change->replayed;
}

void gsi_activity_note(struct gsi_activity *activity, const struct gsi_change *change, uint64_t read_drain)
{
    activity->changes++;
    activity->fresh_changes += change->written_s >= activity->began_s;
    if (change->expired)
        return;
    if (breaks_quiet(activity, change, read_drain))
        gsi_problem_list_add(&activity->still_written, NULL, change->keys, NULL);
    /* A record's time is cut to the second. */
    if (!change->replayed)
        activity->last_change_s =
            fmax(activity->last_change_s, fmin(change->written_s + 1, gsi_client_time(activity->client)));
}

void gsi_activity_expect_quiet(struct gsi_activity *activity, uint64_t next_drain)
{
    gsi_problem_list_free(&activity->still_written);
    activity->quiet_drain = next_drain;
    activity->quiet_since_s = gsi_client_time(activity->client);
}

double gsi_activity_changes_per_s(const struct gsi_activity *activity)
{
    return (double)activity->fresh_changes / fmax(gsi_client_time(activity->client) - activity->began_s, 1);
}
