/* Reads a sample of a table, or all of it, into a census. */
#ifndef GSI_STATS_ITEM_SAMPLER_H
#define GSI_STATS_ITEM_SAMPLER_H

#include "dataio/scan.h"
#include "stats/item_stats.h"

enum gsi_survey_depth {
    GSI_SURVEY_SAMPLE,
    GSI_SURVEY_ALL,
    GSI_SURVEY_UNIQUE, /* all, and whether two items have the same new key */
};

struct gsi_survey;

/* Borrows both. */
struct gsi_survey *gsi_survey_new(struct gsi_side *side, struct gsi_census *census,
                                  enum gsi_survey_depth depth);
void gsi_survey_free(struct gsi_survey *survey);

/* Stays true once complete. */
bool gsi_survey_step(struct gsi_survey *survey);

#endif
