#include "dataio/pacer.h"

#include <math.h>

enum {
    INTERVAL_MS = 250,
    TOLERANT_MS = 30000,
    RECENT_MS = 3000,
    CALM_MS = 8000,
    /* An exhausted table has eased once both of these have passed. At a low rate we meet few of the throttles
     * that its other users meet, so a short calm shows nothing. */
    EASED_MS = 30000,
    EASED_REPLIES = 50,
    EVIDENCE_INTERVALS = 3,
    EVIDENCE_UNITS = 100,
};

static const double BUCKET_SECONDS = 0.25;
static const double PORTION_SECONDS = 0.05;
/* The rate stays above this share of the budget, so that a run ends even on a table that others saturate. */
static const double SLOWEST_SHARE = 0.02;
static const double TYPICAL_BUDGET = 4000;
static const double NO_LIMIT = 1e7;

/* Refusals up to the larger share may come from a few hot partitions, which load/lane_rate.h handles. */
static const double LEAST_TOLERATED = 0.04;
static const double MOST_TOLERATED = 0.25;
/* Refusals that name no exhausted capacity bring a table in production down to this share of its budget. */
static const double TOLERANT_SHARE_IN_PRODUCTION = 0.25;
/* How much one interval moves the mean share of refusals. */
static const double SHARE_WEIGHT = 0.2;

/* A shared table gets room to spare after a throttle. One that is ours alone is kept just over full. */
static const double ROOM_TO_SPARE = 0.7;
/* A table in production that is used up refuses many of the application's requests for each of ours. */
static const double ROOM_FOR_APPLICATION = 0.5;
static const double GRADUAL_GROWTH = 0.03;
static const double CAUTIOUS_GROWTH = 0.01;
static const double JUST_OVER_FULL = 1.1;
static const double QUICK_GROWTH = 0.1;
static const double DEEPEST_CUT = 0.6;

void gsi_pacer_init(struct gsi_pacer *pacer, const struct gsi_budget *budget, uint64_t now_ms)
{
    *pacer = (struct gsi_pacer){.budget = *budget,
                                .backed_off = INFINITY,
                                .tokens = gsi_budget_first_burst(budget),
                                .refilled_ms = now_ms,
                                .interval_began_ms = now_ms,
                                .strain.faded_ms = now_ms};
}

double gsi_pacer_rate(const struct gsi_pacer *pacer)
{
    double rate = fmin(pacer->budget.units_per_s, pacer->backed_off);
    return pacer->at_capacity ? fmin(rate, pacer->budget.capacity) : rate;
}

uint64_t gsi_pacer_ready_at(struct gsi_pacer *pacer, uint64_t now_ms)
{
    double rate = gsi_pacer_rate(pacer);
    double elapsed_s = (double)(now_ms - pacer->refilled_ms) / 1000;
    pacer->refilled_ms = now_ms;
    if (isinf(rate)) {
        pacer->tokens = 1;
        return now_ms;
    }
    /* What is left of the first burst stays, but idle time does not build up another burst. */
    double depth = fmax(rate * BUCKET_SECONDS, 1);
    if (pacer->tokens < depth) {
        pacer->strain.spent_s += fmin(elapsed_s, (depth - pacer->tokens) / rate); /* until it is full */
        pacer->tokens = fmin(depth, pacer->tokens + rate * elapsed_s);
    }
    if (pacer->tokens > 0)
        return now_ms;
    return now_ms + 1 + (uint64_t)fmin(-pacer->tokens / rate * 1000, 1000);
}

double gsi_pacer_portion(const struct gsi_pacer *pacer)
{
    return fmax(pacer->tokens, gsi_pacer_rate(pacer) * PORTION_SECONDS);
}

void gsi_pacer_drop_burst(struct gsi_pacer *pacer)
{
    pacer->tokens = fmin(pacer->tokens, 0);
}

void gsi_pacer_charge(struct gsi_pacer *pacer, double units)
{
    pacer->tokens -= units;
}

void gsi_pacer_note_exhausted(struct gsi_pacer *pacer, uint64_t now_ms)
{
    pacer->exhausted_ms = now_ms;
    pacer->replies_since = 0;
}

static bool is_exhausted(const struct gsi_pacer *pacer, uint64_t now_ms)
{
    return pacer->exhausted_ms &&
           (now_ms - pacer->exhausted_ms < EASED_MS || pacer->replies_since < EASED_REPLIES);
}

static bool is_hurting_production(const struct gsi_pacer *pacer, uint64_t now_ms)
{
    return pacer->budget.in_production && is_exhausted(pacer, now_ms);
}

static double finite_budget(const struct gsi_pacer *pacer)
{
    double budget = fmin(pacer->budget.units_per_s, pacer->budget.capacity);
    return isfinite(budget) ? budget : TYPICAL_BUDGET;
}

/* The share of refusals that is no reason to slow down. */
static double tolerance(const struct gsi_pacer *pacer, uint64_t now_ms)
{
    if (!pacer->budget.shared)
        return MOST_TOLERATED;
    if (is_exhausted(pacer, now_ms))
        return 0;
    if (pacer->budget.in_production)
        return gsi_pacer_rate(pacer) > finite_budget(pacer) * TOLERANT_SHARE_IN_PRODUCTION ? 0
                                                                                           : MOST_TOLERATED;
    return now_ms < pacer->tolerant_until_ms ? pacer->tolerated_share : 0;
}

static void learn_tolerance(struct gsi_pacer *pacer, uint64_t now_ms)
{
    if (gsi_pacer_rate(pacer) > pacer->rate_before_cuts / 4 || is_exhausted(pacer, now_ms))
        return;
    pacer->accepted_when_slow += pacer->accepted;
    pacer->refused_when_slow += pacer->refused;
    double units = pacer->accepted_when_slow + pacer->refused_when_slow;
    if (++pacer->slow_intervals < EVIDENCE_INTERVALS || units < EVIDENCE_UNITS)
        return;
    double share = pacer->refused_when_slow / units;
    bool persists = share >= LEAST_TOLERATED && share <= MOST_TOLERATED;
    /* Once is no evidence: the rate may still have been on its way down to what others leave. */
    if (persists && pacer->persisted) {
        pacer->tolerated_share = GSI_CLAMP(share * 2, tolerance(pacer, now_ms), MOST_TOLERATED);
        pacer->tolerant_until_ms = now_ms + TOLERANT_MS;
    }
    pacer->persisted = persists;
    pacer->accepted_when_slow = pacer->refused_when_slow = pacer->slow_intervals = 0;
}

static void slow_down(struct gsi_pacer *pacer, double share, uint64_t now_ms)
{
    double rate = gsi_pacer_rate(pacer);
    if (isinf(rate))
        rate = fmax(pacer->accepted_per_s, (pacer->accepted + pacer->refused) * 1000 / INTERVAL_MS);
    pacer->rate_before_cuts = fmax(pacer->rate_before_cuts, rate);
    if (tolerance(pacer, now_ms) > 0)
        rate *= fmax((1 - share) * JUST_OVER_FULL, DEEPEST_CUT);
    else
        rate = GSI_CLAMP(pacer->accepted_per_s, rate * DEEPEST_CUT, rate) *
               (is_hurting_production(pacer, now_ms) ? ROOM_FOR_APPLICATION : ROOM_TO_SPARE);
    pacer->backed_off = fmax(rate, fmax(finite_budget(pacer) * SLOWEST_SHARE, 0.5));
    pacer->tokens = fmin(pacer->tokens, 0);
    pacer->cut_ms = now_ms;
}

static void speed_up(struct gsi_pacer *pacer, double intervals, uint64_t now_ms)
{
    /* A long time without throttles means that others have eased off, so the rate recovers quickly. */
    bool calm = now_ms - pacer->refused_ms > CALM_MS;
    double growth = calm || tolerance(pacer, now_ms) > 0 ? QUICK_GROWTH : GRADUAL_GROWTH;
    if (is_hurting_production(pacer, now_ms))
        pacer->backed_off *= 1 + CAUTIOUS_GROWTH;
    else
        pacer->backed_off *= 1 + growth * fmin(intervals, 4);
    if (pacer->backed_off >= pacer->rate_before_cuts)
        pacer->rate_before_cuts = 0;
    if (pacer->backed_off >= fmin(pacer->budget.units_per_s, NO_LIMIT))
        pacer->backed_off = INFINITY;
}

void gsi_pacer_settle(struct gsi_pacer *pacer, double accepted, double refused, uint64_t now_ms)
{
    pacer->used += accepted;
    pacer->replies_since += pacer->replies_since < EASED_REPLIES;
    pacer->accepted += accepted;
    pacer->refused += refused;
    pacer->strain.accepted_units += accepted;
    pacer->strain.refused_units += refused;
    if (refused > 0) {
        pacer->refused_ms = now_ms;
        pacer->at_capacity = true;
    }

    double elapsed_ms = (double)(now_ms - pacer->interval_began_ms);
    bool just_cut = pacer->cut_ms && now_ms - pacer->cut_ms < INTERVAL_MS;
    if (elapsed_ms >= INTERVAL_MS)
        pacer->accepted_per_s = pacer->accepted * 1000 / elapsed_ms;
    else if (refused == 0 || just_cut || tolerance(pacer, now_ms) > 0)
        return;

    learn_tolerance(pacer, now_ms);
    double share = pacer->refused > 0 ? pacer->refused / (pacer->accepted + pacer->refused) : 0;
    pacer->mean_share += (share - pacer->mean_share) * SHARE_WEIGHT;
    double tolerated = tolerance(pacer, now_ms);
    /* A scan or a slow copy has only a few requests in an interval, so one interval's share says little. */
    bool by_chance = pacer->budget.shared && tolerated > 0 && pacer->mean_share <= tolerated;
    if (share > tolerated && !by_chance)
        slow_down(pacer, share, now_ms);
    else
        speed_up(pacer, elapsed_ms / INTERVAL_MS, now_ms);
    pacer->interval_began_ms = now_ms;
    pacer->accepted = pacer->refused = 0;
}

bool gsi_pacer_was_refused(const struct gsi_pacer *pacer, uint64_t now_ms)
{
    return pacer->refused_ms && now_ms - pacer->refused_ms < CALM_MS;
}

void gsi_pacer_review(struct gsi_pacer *pacer, bool afresh, uint64_t now_ms)
{
    gsi_pacer_ready_at(pacer, now_ms);
    if (afresh)
        pacer->strain = (struct gsi_strain){.awaited_until_ms = now_ms, .faded_ms = now_ms};
    gsi_strain_fade(&pacer->strain, now_ms);
    pacer->strain.has_recent_refusal = now_ms - pacer->refused_ms < RECENT_MS;
}
