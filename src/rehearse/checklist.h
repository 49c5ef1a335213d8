/* What a rehearsal found out: the report's "checklist", in which each entry is an assumption and what was
 * observed. */
#ifndef GSI_REHEARSE_CHECKLIST_H
#define GSI_REHEARSE_CHECKLIST_H

#include "engine/run.h"

/* In the order of the report, which has causes before their effects. */
enum gsi_assumption {
    GSI_ASSUME_PERMISSIONS,
    GSI_ASSUME_APPLY,
    GSI_ASSUME_PROBE,
    GSI_ASSUME_LEAD,
    GSI_ASSUME_TOKEN,
    GSI_ASSUME_STREAM_CLOSE,
    GSI_ASSUME_CUTOVER,
    GSI_ASSUME_EDGE,
    GSI_ASSUME_PAUSE,
    GSI_ASSUME_OLD_CLOSED,
    GSI_ASSUME_REVERT,
    GSI_ASSUME_CUTOVER_BACK,
    GSI_ASSUME_SERVING,
    GSI_ASSUME_WRITES,
    GSI_ASSUME_SETTINGS,
    GSI_ASSUME_REMOVED,
    GSI_ASSUMPTIONS
};

enum gsi_observed { GSI_OBSERVED_NOT_TRIED, GSI_OBSERVED_HELD, GSI_OBSERVED_FAILED };

/* It starts zeroed. */
struct gsi_checklist {
    struct gsi_check_entry {
        bool listed;
        enum gsi_observed status;
        char *observed;
        double seconds; /* negative for none */
    } entries[GSI_ASSUMPTIONS];
};

static inline enum gsi_observed gsi_held_if(bool held)
{
    return held ? GSI_OBSERVED_HELD : GSI_OBSERVED_FAILED;
}

/* Lists the check as one that the rehearsal has not reached. */
void gsi_checklist_expect(struct gsi_checklist *list, enum gsi_assumption check);

/* A check that is observed twice keeps the worse: a failure, or else the longer time. */
void gsi_checklist_observe(struct gsi_checklist *list, enum gsi_assumption check, enum gsi_observed status,
                           double seconds, const char *format, ...) GSI_PRINTF(5, 6);

/* Gives this reason to every listed check from `first` to `last` that has no observation. */
void gsi_checklist_skip(struct gsi_checklist *list, enum gsi_assumption first, enum gsi_assumption last,
                        const char *why);

size_t gsi_checklist_count(const struct gsi_checklist *list, enum gsi_observed status);

/* Appends the first assumption that failed, and what was observed. False if none did. */
bool gsi_checklist_explain(const struct gsi_checklist *list, struct gsi_buf *out);

/* A new array. */
json_t *gsi_checklist_report(const struct gsi_checklist *list);
void gsi_checklist_free(struct gsi_checklist *list);

#endif
