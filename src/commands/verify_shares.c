#include "commands/verify_shares.h"

#include "engine/worker_share.h"

/* By the service's clock. Within it, the share never stood still for long. */
struct gsi_busy_time {
    double began_s;
    double ended_s;
};

bool gsi_verify_share_enter(struct gsi_run *run, json_t **saved)
{
    if (!gsi_shares_entered(run) && !gsi_shares_prepared(run))
        json_object_clear(gsi_run_document(run)); /* of a comparison on one machine */
    if (!gsi_shares_enter(run))
        return false;
    json_t *share = gsi_run_document(run);
    if (gsi_client_time(run->source.client) - gsi_json_number(share, "compare.saved_at") >
        GSI_COMPARE_PAUSE_S)
        json_object_del(share, "finished");
    gsi_json_replace(saved, json_incref(json_object_get(share, "compare")));
    return true;
}

static void add_share(struct gsi_run *run, const json_t *document, void *user)
{
    (void)run;
    struct gsi_verify_gathering *gathering = user;
    const json_t *saved = json_object_get(document, "compare");
    gathering->mismatched |= !gsi_verifier_add_share(gathering->verifier, saved);
    gathering->times = gsi_realloc(gathering->times, gathering->count + 1, sizeof *gathering->times);
    gathering->times[gathering->count++] =
        (struct gsi_busy_time){gsi_json_number(saved, "began_at"), gsi_json_number(saved, "saved_at")};
}

static int by_beginning(const void *left, const void *right)
{
    double a = ((const struct gsi_busy_time *)left)->began_s,
           b = ((const struct gsi_busy_time *)right)->began_s;
    return (a > b) - (a < b);
}

/* The comparison as a whole moves for as long as any share does. */
static bool has_paused(struct gsi_verify_gathering *gathering, double now_s)
{
    qsort(gathering->times, gathering->count, sizeof *gathering->times, by_beginning);
    double moved_s = gathering->times[0].ended_s;
    for (size_t i = 1; i < gathering->count && gathering->times[i].began_s - moved_s <= GSI_COMPARE_PAUSE_S;
         i++)
        moved_s = GSI_MAX(moved_s, gathering->times[i].ended_s);
    return now_s - moved_s > GSI_COMPARE_PAUSE_S;
}

bool gsi_verify_shares_gather(struct gsi_verify_gathering *gathering, struct gsi_run *run,
                              struct gsi_verifier *verifier)
{
    gathering->verifier = verifier;
    if (!gsi_shares_gather(run, add_share, gathering))
        return false;
    if (!gathering->mismatched && !has_paused(gathering, gsi_client_time(run->source.client)))
        return true;
    json_object_clear(gsi_run_document(run));
    return gsi_fail(
        &run->task.error, GSI_E_REFUSED,
        "the shards' results are no proof, since %s. Run every shard again and then this, or only "
        "this to compare the tables here",
        gathering->mismatched
            ? "they ran with another --verify, or before a change of the tables' time to live or rebuild"
            : "the comparison stood still for over 15 minutes");
}

void gsi_verify_gathering_free(struct gsi_verify_gathering *gathering)
{
    free(gathering->times);
    *gathering = (struct gsi_verify_gathering){0};
}
