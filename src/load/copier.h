/* Copies the source's items to the target, and names those that the target cannot take. */
#ifndef GSI_LOAD_COPIER_H
#define GSI_LOAD_COPIER_H

#include "dataio/mapping.h"
#include "dataio/problem_list.h"
#include "load/pump.h"

/* All that it points to is borrowed until the copier is freed, except `resume`. */
struct gsi_copier_spec {
    const struct gsi_route *route;
    struct gsi_worker_share share;
    const json_t *resume; /* a gsi_pump_checkpoint, or NULL */
    struct gsi_problem_list *rejected;

    bool conditional; /* never replaces an item */
    /* Each may be NULL. The first picks items by the id of their target key. */
    bool (*wants)(void *user, struct gsi_digest id);
    void (*on_doubt)(void *user, const struct gsi_item_keys *keys); /* its write may still land, later */
    void *user;
};

struct gsi_copier;

struct gsi_copier *gsi_copier_new(const struct gsi_copier_spec *spec);
void gsi_copier_free(struct gsi_copier *copier);

/* The pump to step, ask and save. */
struct gsi_pump *gsi_copier_pump(const struct gsi_copier *copier);

#endif
