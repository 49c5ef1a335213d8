/* Finds out, without writing, whether a target that has stood unguarded holds anything of anyone else's.
 *
 * It compares the tables, and then reads the source's stream for records that explain the differences. */
#ifndef GSI_REPLICATE_AUDIT_H
#define GSI_REPLICATE_AUDIT_H

#include "replicate/replication.h"

struct gsi_audit_spec {
    const struct gsi_route *route;
    struct gsi_source_stream stream;     /* from the position up to which it has been applied */
    const json_t *doubts;                /* a gsi_replication_doubts, or NULL; not kept */
    struct gsi_ahead *ahead;             /* borrowed */
    json_t **saved;                      /* as for a verifier */
    uint64_t patience_ms;                /* for a record that explains a difference */
    struct gsi_replication *replication; /* is given each record that is read; may be NULL */
    bool is_guarded;                     /* a fence or a watch notices writes to the target meanwhile */
    bool ignores_missing;                /* items that the target lacks are no difference */
    bool target_may_be_small; /* since the copy is not over, so it may pay to scan only the target */
};

struct gsi_audit;

struct gsi_audit *gsi_audit_new(const struct gsi_audit_spec *spec);
void gsi_audit_free(struct gsi_audit *audit);

/* Stays true once complete. */
bool gsi_audit_step(struct gsi_audit *audit);

struct gsi_verifier *gsi_audit_comparison(const struct gsi_audit *audit);

/* The keys at which the target differs, with no explanation. */
const struct gsi_problem_list *gsi_audit_unexplained(const struct gsi_audit *audit);

#endif
