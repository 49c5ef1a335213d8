/* What each run had the chance to see, which sets what it can be held to. */
#ifndef SIM_CHECK_EVIDENCE_H
#define SIM_CHECK_EVIDENCE_H

#include "seams/process.h"

/* A comparison may pause for 15 minutes. The rest is for a run to start and stop. */
#define LONGEST_PAUSE (16 * MINUTE)

/* Each moment is 0 until it has come. */
struct evidence {
    const char *source;    /* of its migration */
    micros scanning_since; /* by this run, or by the stopped ones that it continues */
    micros last_target_scan;
    micros source_stream_off, target_stream_off;
    micros first_write, last_write;  /* when each was sent */
    struct capacity source_capacity; /* at its start */
    bool continues;
    const char *last_fence_step; /* such as "commit target", or NULL */
};

/* The first exit 0 that put the target in service. */
struct handover {
    const struct process *process; /* NULL until then */
    const struct table *target;
    micros at;
};

extern struct handover handover;

void evidence_open(struct process *process);
void evidence_close(const struct process *process);

void evidence_turn_around(void);

/* Whether any run so far has had --allow-signed. */
bool signed_items_are_allowed(void);

/* Whether it is the source or the target. */
bool is_migrated(const struct table *table);

/* Whether add-gsi gives it the source's capacity and settings. */
bool is_managed(const struct table *table);

/* The later of the start of its comparison and `stream_off`; 0 if it has done neither. */
micros last_look(const struct evidence *evidence, micros stream_off);

/* Whether it is a cutover, or an apply that includes one. */
bool hands_over(const struct process *process);

/* Whether the two work on one migration, or on one copy. */
bool same_job(const struct process *a, const struct process *b);

bool has_finding(const struct process *process, const char *code);

/* Whether a finding of the report names this row. */
bool report_names(const struct process *process, const struct table *table, const struct row *row);

/* Whether the table, if left alone, will delete the item as expired. */
bool will_expire(const struct table *table, const struct item *item);

const char *version_text(const struct version *version);

#endif
