/* --preview: keeps some items' derived values and new keys, with every group of rules getting its turn. */
#ifndef GSI_STATS_PREVIEW_H
#define GSI_STATS_PREVIEW_H

#include "base/json.h"
#include "item/deriver.h"

struct gsi_preview;

/* Borrows `derivation`, which may be NULL. */
struct gsi_preview *gsi_preview_new(size_t count, const struct gsi_derivation *derivation,
                                    struct gsi_skimmer *skimmer);
void gsi_preview_free(struct gsi_preview *preview);

/* Without a derivation, the attributes of these keys are shown. */
void gsi_preview_show_key(struct gsi_preview *preview, const struct gsi_key *key);

/* Each item takes both calls, between which it is rewritten. `deriver` has just judged it, or is NULL. The
 * first returns whether the item is wanted, which it never is for NULL. `problem` is why it stays as it is.
 */
bool gsi_preview_begin(struct gsi_preview *preview, const struct gsi_deriver *deriver,
                       const struct gsi_item *item);
void gsi_preview_end(struct gsi_preview *preview, struct gsi_span source_key, const struct gsi_item *result,
                     const char *problem);

/* A new array: the report's "preview.items". */
json_t *gsi_preview_items(const struct gsi_preview *preview);

#endif
