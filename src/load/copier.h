/* Copies the source's items to the target, and names those that the target cannot take. */
#ifndef GSI_LOAD_COPIER_H
#define GSI_LOAD_COPIER_H

#include "dataio/mapping.h"
#include "dataio/problem_list.h"
#include "dataio/segments.h"

/* How far a copy has come, as it is saved. It starts zeroed. */
struct gsi_copy_progress {
    json_t *position;
    json_t *rejected;
};

void gsi_copy_progress_load(struct gsi_copy_progress *progress, const json_t *document);
void gsi_copy_progress_save(const struct gsi_copy_progress *progress, json_t *document);
void gsi_copy_progress_free(struct gsi_copy_progress *progress);

/* All that it points to is borrowed until the copier is freed. */
struct gsi_copier_spec {
    const struct gsi_route *route;
    struct gsi_worker_share share;
    struct gsi_copy_progress *progress; /* where it begins; each checkpoint and the end move it on */
    uint64_t *key_sum; /* or NULL: gains id.low of each key that is scanned, unless it is rejected */
    struct gsi_problem_list *rejected;
    bool shares_memory; /* see gsi_pump_spec */

    /* Each may be NULL. The first picks items by the id of their target key. */
    bool (*wants)(void *user, struct gsi_digest id);
    void (*on_doubt)(void *user, struct gsi_span source_item); /* its write may still land, later */
    void *user;
};

struct gsi_copier;

struct gsi_copier *gsi_copier_new(const struct gsi_copier_spec *spec);
void gsi_copier_free(struct gsi_copier *copier);

/* Stays true once complete. */
bool gsi_copier_step(struct gsi_copier *copier);

/* These accept NULL, and do nothing for a copy that is complete. */
void gsi_copier_checkpoint(struct gsi_copier *copier);
void gsi_copier_progress(const struct gsi_copier *copier, struct gsi_progress *progress);

/* See gsi_pump_hold. */
void gsi_copier_hold(struct gsi_copier *copier, bool held);

/* Whether all that was read from the source up to `at_ms` has been written. True for NULL. */
bool gsi_copier_has_written(const struct gsi_copier *copier, uint64_t at_ms);

#endif
