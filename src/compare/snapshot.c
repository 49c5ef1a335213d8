/* Each scan adds up the digests of the items. Only at the end is it known which may have expired, so there is
 * a sum for each length of remaining life. */
#include "compare/snapshot.h"

#include <math.h>

#include "dataio/scan.h"
#include "item/hash.h"

enum { LIVES = 256, LIVES_PER_DOUBLING = 8 };

enum pass { BEFORE, AFTER, PASSES };

struct gsi_snapshot {
    struct gsi_paced_table *paced;
    struct gsi_skimmer *skimmer;
    size_t ttl_slot; /* SIZE_MAX if there is none */
    double began_s;  /* by the service's clock */
    struct gsi_scan *scan;
    enum pass pass;
    struct gsi_digest sums[PASSES][LIVES];
};

struct gsi_snapshot *gsi_snapshot_new(struct gsi_paced_table *paced, const char *ttl)
{
    struct gsi_snapshot *snapshot = gsi_alloc(1, sizeof *snapshot);
    snapshot->paced = paced;
    snapshot->skimmer = gsi_skimmer_new(true);
    snapshot->ttl_slot = ttl ? gsi_skimmer_watch(snapshot->skimmer, ttl) : SIZE_MAX;
    snapshot->began_s = gsi_client_time(paced->client);
    return snapshot;
}

void gsi_snapshot_free(struct gsi_snapshot *snapshot)
{
    if (!snapshot)
        return;
    gsi_scan_free(snapshot->scan);
    gsi_skimmer_free(snapshot->skimmer);
    free(snapshot);
}

/* Which sum is for items that expire at this time. */
static size_t life_of(const struct gsi_snapshot *snapshot, double expiry_s)
{
    if (expiry_s == INFINITY)
        return LIVES - 1;
    return (size_t)fmin(LIVES_PER_DOUBLING * log2(fmax(expiry_s - snapshot->began_s, 1)), LIVES - 1);
}

static void on_item(void *user, const struct gsi_item *item)
{
    struct gsi_snapshot *snapshot = user;
    double expiry_s = gsi_item_expiry_s(item, snapshot->ttl_slot, snapshot->began_s);
    struct gsi_digest *sum = &snapshot->sums[snapshot->pass][life_of(snapshot, expiry_s)];
    *sum = gsi_hash_add(*sum, item->digest);
}

static bool scan(struct gsi_snapshot *snapshot, enum pass pass)
{
    snapshot->pass = pass;
    if (!snapshot->scan)
        snapshot->scan = gsi_scan_new(&(struct gsi_scan_spec){
            .paced = snapshot->paced, .skimmer = snapshot->skimmer, .on_item = on_item, .user = snapshot});
    if (!gsi_scan_step(snapshot->scan))
        return false;
    gsi_scan_free(snapshot->scan);
    snapshot->scan = NULL;
    return true;
}

bool gsi_snapshot_take(struct gsi_snapshot *snapshot)
{
    return scan(snapshot, BEFORE);
}

bool gsi_snapshot_check(struct gsi_snapshot *snapshot, bool *unchanged)
{
    if (!scan(snapshot, AFTER))
        return false;
    size_t last_expired = life_of(snapshot, gsi_client_time(snapshot->paced->client) + GSI_CLOCK_PRECISION_S);
    *unchanged = true;
    for (size_t life = last_expired + 1; life < LIVES; life++)
        *unchanged &= gsi_digest_equal(snapshot->sums[BEFORE][life], snapshot->sums[AFTER][life]);
    return true;
}

void gsi_snapshot_progress(const struct gsi_snapshot *snapshot, struct gsi_progress *progress)
{
    if (snapshot && snapshot->scan) {
        struct gsi_scan_totals totals = gsi_scan_totals(snapshot->scan);
        progress->items = (double)totals.items;
        progress->total_items = totals.table_items;
    }
}
