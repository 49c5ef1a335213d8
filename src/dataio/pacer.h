/* A token bucket that backs off when the table throttles, and recovers gradually. Time is an input.
 *
 * A request may go whenever there is any token, and may leave a debt, so no request is too large to go. */
#ifndef GSI_DATAIO_PACER_H
#define GSI_DATAIO_PACER_H

#include "dataio/budget.h"
#include "dataio/strain.h"

struct gsi_pacer {
    struct gsi_budget budget;
    double backed_off; /* the rate since a throttle, in units a second; INFINITY if there was none */
    bool at_capacity;  /* the table has refused something, so its burst capacity is used up */
    double tokens;
    uint64_t refilled_ms;
    double used; /* units so far */

    /* The interval over which refusals are judged. */
    uint64_t interval_began_ms;
    double accepted;
    double refused;
    double accepted_per_s; /* in the last interval */
    double mean_share;     /* of refusals, over the last few intervals */
    uint64_t cut_ms;       /* of the last cut, or 0 */

    /* The table has said that its capacity is used up, so others are being throttled too. */
    uint64_t exhausted_ms;  /* when it last did, or 0 */
    unsigned replies_since; /* counted only up to EASED_REPLIES */

    /* A target's other refusals are tolerated if they go on far below the rate at which they began. */
    double rate_before_cuts;   /* 0 once that rate has been regained */
    double accepted_when_slow; /* units, in the intervals spent below a quarter of that rate */
    double refused_when_slow;
    unsigned slow_intervals;
    bool persisted; /* the last such intervals had a tolerable share of refusals */
    double tolerated_share;
    uint64_t tolerant_until_ms;

    uint64_t refused_ms; /* of the last refusal, or 0 */
    struct gsi_strain strain;
};

void gsi_pacer_init(struct gsi_pacer *pacer, const struct gsi_budget *budget, uint64_t now_ms);

/* Units a second now; may be INFINITY. */
double gsi_pacer_rate(const struct gsi_pacer *pacer);

/* When the next request may go: `now_ms`, or later. */
uint64_t gsi_pacer_ready_at(struct gsi_pacer *pacer, uint64_t now_ms);

/* The most units that one request should ask for now. */
double gsi_pacer_portion(const struct gsi_pacer *pacer);

/* Forgets tokens that were saved up under an earlier budget. */
void gsi_pacer_drop_burst(struct gsi_pacer *pacer);

/* Spends units; a negative number corrects an estimate that was too high. */
void gsi_pacer_charge(struct gsi_pacer *pacer, double units);

/* Reports how many of the charged units the table accepted and refused. Refused units stay spent. */
void gsi_pacer_settle(struct gsi_pacer *pacer, double accepted, double refused, uint64_t now_ms);

/* Reports, before settling, that a refusal was for lack of capacity that others need as well. */
void gsi_pacer_note_exhausted(struct gsi_pacer *pacer, uint64_t now_ms);

/* Whether the table has refused anything in the last few seconds. */
bool gsi_pacer_was_refused(const struct gsi_pacer *pacer, uint64_t now_ms);

/* Brings `strain` up to date. With `afresh`, it forgets all that came before. */
void gsi_pacer_review(struct gsi_pacer *pacer, bool afresh, uint64_t now_ms);

#endif
