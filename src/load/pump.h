/* Scans one table and turns its items into writes, spread evenly over the partitions that take them.
 * A copy and a derive are both pumps. */
#ifndef GSI_LOAD_PUMP_H
#define GSI_LOAD_PUMP_H

#include "dataio/scan.h"
#include "dataio/write.h"

/* All that it points to is borrowed until the pump is freed, except `resume`. */
struct gsi_pump_spec {
    struct gsi_paced_table *source;
    struct gsi_paced_table *target; /* may be the source */
    struct gsi_worker_share share;
    const json_t *resume; /* a gsi_pump_checkpoint, or NULL */
    struct gsi_skimmer *skimmer;
    bool shares_memory; /* with catch-up, so it holds fewer bytes */

    /* Says what to write for an item, or returns false for nothing. `write` arrives as a put of the item as
     * it is; text appended to `rewritten`, which arrives empty, replaces its json. */
    bool (*map)(void *user, const struct gsi_item *item, struct gsi_write *write, struct gsi_buf *rewritten);

    /* Called with the scanned item for each write that failed or is doubtful. A write that was refused for
     * lack of capacity has not failed: the pump sends it again. The callback may use the skimmer. */
    void (*on_trouble)(void *user, struct gsi_span item, const struct gsi_write_outcome *outcome);
    void *user;
};

/* Earlier runs are included, as far as their checkpoints go. */
struct gsi_pump_totals {
    uint64_t items;   /* scanned and dealt with */
    uint64_t written; /* acknowledged */
    double table_items;
};

struct gsi_pump;

struct gsi_pump *gsi_pump_new(const struct gsi_pump_spec *spec);
void gsi_pump_free(struct gsi_pump *pump);

/* While it is held, it asks for no more pages, and writes those that it has. */
void gsi_pump_hold(struct gsi_pump *pump, bool held);

/* Stays true once complete. */
bool gsi_pump_step(struct gsi_pump *pump);

struct gsi_pump_totals gsi_pump_totals(const struct gsi_pump *pump);

/* A new value that covers only acknowledged writes, or NULL before the scan has chosen its segments. */
json_t *gsi_pump_checkpoint(struct gsi_pump *pump);

/* Whether the items of every page that was requested up to `at_ms` have been written. */
bool gsi_pump_has_written(const struct gsi_pump *pump, uint64_t at_ms);

#endif
