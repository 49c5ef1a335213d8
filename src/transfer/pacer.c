#include "transfer/pacer.h"

#include <math.h>

enum {
    INTERVAL_MS = 250,
    TOLERANT_MS = 30000,
    RECENT_MS = 2000,
};

static const double BUCKET_SECONDS = 0.25;
static const double PORTION_SECONDS = 0.05;
static const double SLOWEST_RATE = 0.5;

/* Up to this share, refusals may come from a few hot partitions, which the writers slow by themselves. */
static const double TOLERATED_SHARE = 0.25;

/* A shared table gets room to spare after a throttle. One that is ours alone is kept just over full. */
static const double SHARED_CUT = 0.7;
static const double SHARED_GROWTH = 0.03;
static const double SOLE_CUT = 1.1;
static const double SOLE_GROWTH = 0.1;

void gsi_pacer_init(struct gsi_pacer *pacer, const struct gsi_budget *budget, uint64_t now_ms)
{
    *pacer = (struct gsi_pacer){.budget = *budget,
                                .backed_off = INFINITY,
                                .tokens = gsi_budget_first_burst(budget),
                                .refilled_ms = now_ms,
                                .interval_began_ms = now_ms};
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
    /* What is left of the first burst stays, but idleness earns no second one. */
    double depth = fmax(rate * BUCKET_SECONDS, 1);
    if (pacer->tokens < depth)
        pacer->tokens = fmin(depth, pacer->tokens + rate * elapsed_s);
    if (pacer->tokens > 0)
        return now_ms;
    pacer->waited_ms = now_ms;
    return now_ms + 1 + (uint64_t)fmin(-pacer->tokens / rate * 1000, 1000);
}

double gsi_pacer_portion(const struct gsi_pacer *pacer)
{
    return fmax(pacer->tokens, gsi_pacer_rate(pacer) * PORTION_SECONDS);
}

void gsi_pacer_charge(struct gsi_pacer *pacer, double units)
{
    pacer->tokens -= units;
}

static bool is_tolerant(const struct gsi_pacer *pacer, uint64_t now_ms)
{
    return !pacer->budget.shared || now_ms < pacer->tolerant_until_ms;
}

/* If we caused the refusals, a quarter of the rate more than halves their share. */
static bool cuts_are_futile(const struct gsi_pacer *pacer, double share)
{
    return gsi_pacer_rate(pacer) <= pacer->rate_before_cuts / 4 && share >= pacer->share_before_cuts / 2 &&
           share <= TOLERATED_SHARE;
}

static void slow_down(struct gsi_pacer *pacer, double share, uint64_t now_ms)
{
    if (cuts_are_futile(pacer, share)) {
        pacer->tolerant_until_ms = now_ms + TOLERANT_MS;
        pacer->backed_off = pacer->rate_before_cuts;
        pacer->rate_before_cuts = 0;
        return;
    }
    double rate = gsi_pacer_rate(pacer);
    if (isinf(rate))
        rate = fmax(pacer->accepted_per_s, (pacer->accepted + pacer->refused) * 1000 / INTERVAL_MS);
    if (pacer->rate_before_cuts == 0)
        pacer->rate_before_cuts = rate;
    /* The first verdict is hasty, so the share to beat is the one of the first whole interval. */
    if (rate >= pacer->rate_before_cuts * SHARED_CUT / 3 && pacer->share_before_cuts == 0 &&
        now_ms - pacer->interval_began_ms >= INTERVAL_MS)
        pacer->share_before_cuts = share;
    double taken = pacer->accepted_per_s > 0 ? GSI_CLAMP(pacer->accepted_per_s, rate / 3, rate) : rate / 2;
    pacer->backed_off = fmax(taken * (pacer->budget.shared ? SHARED_CUT : SOLE_CUT), SLOWEST_RATE);
    pacer->tokens = fmin(pacer->tokens, 0);
}

static void speed_up(struct gsi_pacer *pacer, double intervals, uint64_t now_ms)
{
    double growth = is_tolerant(pacer, now_ms) ? SOLE_GROWTH : SHARED_GROWTH;
    double budget = pacer->budget.units_per_s;
    /* The step follows the budget too, or a deep cut would take minutes to make good. */
    double base = fmax(pacer->backed_off, isfinite(budget) ? fmin(budget / 3, pacer->backed_off * 4) : 0);
    pacer->backed_off += base * growth * fmin(intervals, 4);
    if (pacer->backed_off >= budget || pacer->backed_off > 1e7)
        pacer->backed_off = INFINITY;
    pacer->rate_before_cuts = pacer->share_before_cuts = 0;
}

void gsi_pacer_settle(struct gsi_pacer *pacer, double accepted, double refused, uint64_t now_ms)
{
    pacer->used += accepted;
    pacer->accepted += accepted;
    pacer->refused += refused;
    if (refused > 0) {
        pacer->refused_ms = now_ms;
        pacer->at_capacity = true;
    }

    double elapsed_ms = (double)(now_ms - pacer->interval_began_ms);
    bool urgent = refused > 0 && !is_tolerant(pacer, now_ms) && pacer->rate_before_cuts == 0;
    if (elapsed_ms >= INTERVAL_MS)
        pacer->accepted_per_s = pacer->accepted * 1000 / elapsed_ms;
    else if (!urgent)
        return;

    double share = pacer->refused > 0 ? pacer->refused / (pacer->accepted + pacer->refused) : 0;
    if (share > (is_tolerant(pacer, now_ms) ? TOLERATED_SHARE : 0))
        slow_down(pacer, share, now_ms);
    else
        speed_up(pacer, elapsed_ms / INTERVAL_MS, now_ms);
    pacer->interval_began_ms = now_ms;
    pacer->accepted = pacer->refused = 0;
}

enum gsi_hold gsi_pacer_hold(const struct gsi_pacer *pacer, uint64_t now_ms)
{
    bool waited = pacer->waited_ms && now_ms - pacer->waited_ms < RECENT_MS;
    bool refused = pacer->refused_ms && now_ms - pacer->refused_ms < RECENT_MS;
    if (refused || (waited && gsi_pacer_rate(pacer) < pacer->budget.units_per_s))
        return GSI_HOLD_THROTTLED;
    return waited ? GSI_HOLD_BUDGET : GSI_HOLD_NONE;
}
