/* An operator's view of the notices (notice.h): which runs there are, and what they have been told.
 *
 * It looks in --state or, without that, in both defaults: the state table, and this machine's folder. */
#ifndef GSI_ENGINE_SURVEY_H
#define GSI_ENGINE_SURVEY_H

#include "engine/notice.h"
#include "state/notices.h"

enum { GSI_SURVEY_PLACES = 2 };

/* It starts zeroed. */
struct gsi_survey {
    struct gsi_notices *places[GSI_SURVEY_PLACES]; /* the first has any rebuilds; the second may be NULL */
    bool asked;
    struct gsi_error error; /* why a place could not be listed */
};

/* A step that stays true, until gsi_survey_again. It fails the task only for an invalid --state. */
bool gsi_survey_step(struct gsi_survey *survey, struct gsi_run *run);
void gsi_survey_again(struct gsi_survey *survey);
void gsi_survey_free(struct gsi_survey *survey);

/* Fail the task unless every place was listed, or that one. */
bool gsi_survey_require_complete(const struct gsi_survey *survey, struct gsi_run *run);
bool gsi_survey_require_place(const struct gsi_survey *survey, struct gsi_run *run, size_t place);

/* A new string that goes on from "the records", such as "in dynamodb:jobs". */
char *gsi_survey_where(const struct gsi_survey *survey);

/* A new array of the runs' notices, in the order of their ids, each with `live` and the number of its
 * `place`. It leaves out a run that is not live if it is a rebuild's, or more than a day old. */
json_t *gsi_survey_runs(const struct gsi_survey *survey, const struct gsi_run *run);

/* Borrowed, or NULL. */
json_t *gsi_survey_orders(const struct gsi_survey *survey, size_t place, const char *job);

/* Whether the notice is of work other than a rebuild that reads or writes `table`, which may be NULL. */
bool gsi_notice_is_on(const json_t *notice, const struct gsi_table *table);

#endif
