/* Keeps one table current with another: gathers changes from the source's stream and keys from comparisons,
 * and has the reconciler work through them in rounds. Without a stream it reconciles only what a comparison
 * finds. */
#ifndef GSI_REPLICATE_REPLICATION_H
#define GSI_REPLICATE_REPLICATION_H

#include "compare/verifier.h"
#include "replicate/activity.h"
#include "replicate/target_watch.h"
#include "replicate/unexplained.h"
#include "replicate/write_rules.h"

/* The source's stream. Nothing of it is kept. */
struct gsi_source_stream {
    const char *arn; /* NULL for none */
    const char *view;
    const json_t *position; /* NULL starts now */
    bool has_other_readers; /* it is then read sparingly */
};

struct gsi_replication *gsi_replication_new(const struct gsi_replication_spec *spec);
void gsi_replication_free(struct gsi_replication *replication);

/* Reads this stream in place of any other. */
void gsi_replication_follow(struct gsi_replication *replication, struct gsi_source_stream stream);

bool gsi_replication_has_stream(const struct gsi_replication *replication);

/* While it is held, it goes on reading the stream but begins no round. */
void gsi_replication_hold(struct gsi_replication *replication, bool held);
bool gsi_replication_between_rounds(const struct gsi_replication *replication);

/* How many rounds have ended that had changes to carry. */
uint64_t gsi_replication_busy_rounds(const struct gsi_replication *replication);

/* Borrows the watch that every later write must pass, or none for NULL. Only between rounds. */
void gsi_replication_set_watch(struct gsi_replication *replication, struct gsi_target_watch *watch);

/* Call on every wake-up. Accepts NULL. */
void gsi_replication_tend(struct gsi_replication *replication);

/* A record that another reader of the stream has found, as a gsi_change_reader gives it. */
void gsi_replication_add_change(struct gsi_replication *replication, const struct gsi_item_keys *keys,
                                struct gsi_explanation explanation);

/* A comparison whose differences the replication corrects, as far as its mode allows. */
struct gsi_verifier *gsi_replication_repair(struct gsi_replication *replication,
                                            struct gsi_verifier_spec spec);

bool gsi_replication_has_doubts(const struct gsi_replication *replication);
/* See gsi_doubts_save. */
json_t *gsi_replication_doubts(const struct gsi_replication *replication);

/* A step that returns true once: when every change up to its first call, as far as the stream can tell, and
 * every key given before, has been reconciled or found unexplained. */
bool gsi_replication_drain(struct gsi_replication *replication);

/* A step that returns true once: when no image that was read before its first call is left to write. */
bool gsi_replication_flush_images(struct gsi_replication *replication);

/* A drain that also waits until each of those that were unexplained has been corrected or listed. */
bool gsi_replication_settle(struct gsi_replication *replication);

/* Whether some differences are still on trial. */
bool gsi_replication_has_unexplained(const struct gsi_replication *replication);

/* The differences that its mode has kept it from correcting. */
const struct gsi_problem_list *gsi_replication_withheld(const struct gsi_replication *replication);

/* A step before the stream is turned off. From then on it is read only for a drain, and to its end. */
bool gsi_replication_await_end(struct gsi_replication *replication);

/* Why changes may have been missed, or NULL. */
const char *gsi_replication_gap(const struct gsi_replication *replication);

/* Borrowed. It covers only changes that were reconciled. NULL until a fresh stream has been entered. */
json_t *gsi_replication_position(const struct gsi_replication *replication);

/* As the records of this run show it. */
const struct gsi_activity *gsi_replication_activity(const struct gsi_replication *replication);

/* See gsi_activity_expect_quiet. */
void gsi_replication_expect_quiet(struct gsi_replication *replication);

/* Negative without a position. */
double gsi_replication_lag_s(const struct gsi_replication *replication);

/* Whether changes are piling up, and it is minutes behind. False for NULL. */
bool gsi_replication_is_far_behind(const struct gsi_replication *replication);

#endif
