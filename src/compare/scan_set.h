/* The scans of one pass of a comparison: side by side, in turn, or level with each other for a pairing. */
#ifndef GSI_COMPARE_SCAN_SET_H
#define GSI_COMPARE_SCAN_SET_H

#include "compare/pairing.h"
#include "dataio/scan.h"

struct gsi_compared_scan {
    const char *name; /* of its member in a checkpoint */
    struct gsi_paced_table *paced;
    const char *index; /* or NULL */
};

enum gsi_scan_turn { GSI_TURN_WAIT, GSI_TURN_SCAN, GSI_TURN_SKIP };

/* What is read, in every pass. All that it points to is borrowed. */
struct gsi_compared_scans {
    const struct gsi_compared_scan *at;
    size_t count;
    struct gsi_skimmer *skimmer; /* NULL only counts */
    struct gsi_worker_share share;
    /* Adds the entries that the item makes to the page. */
    void (*on_item)(void *user, size_t scan, const struct gsi_item *item, struct gsi_entry_queue *page);
    /* If given, the scans go one after another, and this step is asked before each. */
    enum gsi_scan_turn (*take_turn)(void *user, size_t scan);
    void *user;
};

struct gsi_scan_set_spec {
    const struct gsi_compared_scans *scans;
    const json_t *resume; /* what gsi_scan_set_save has set, or NULL; not kept */
    unsigned segments;
    unsigned items_at_once; /* if not 0, about so many are on their way at most */

    /* Gets the pages of two scans. Without it, `on_entry` gets each entry as its page arrives. */
    struct gsi_pairing *pairing;
    void (*on_entry)(void *user, struct gsi_entry *entry);
    bool (*has_room)(void *user); /* for another page */
    void *user;
};

struct gsi_scan_set;

struct gsi_scan_set *gsi_scan_set_new(const struct gsi_scan_set_spec *spec);
void gsi_scan_set_free(struct gsi_scan_set *set);

/* Stays true once all are complete. Sets `*paired_page` if the pairing got one: step again once that has
 * given its entries, since one scan's page may let the other go on. */
bool gsi_scan_set_step(struct gsi_scan_set *set, bool *paired_page);

/* Sets a member for each scan that has begun. False if the keys are too long to save. */
bool gsi_scan_set_save(const struct gsi_scan_set *set, json_t *saved);

/* In this run. 0 for NULL. */
uint64_t gsi_scan_set_items(const struct gsi_scan_set *set, size_t scan);

#endif
