#include "dataio/strain.h"

#include <math.h>

#include "base/memory.h"

static const double FADING_S = 2;

void gsi_strain_await(struct gsi_strain *strain, uint64_t began_ms, uint64_t now_ms)
{
    if (strain->awaited_until_ms == now_ms)
        return;
    double seconds = (double)(now_ms - GSI_MAX(began_ms, strain->awaited_until_ms)) / 1000;
    strain->awaited_s += seconds;
    strain->silent_s += seconds;
    if (seconds > 0)
        strain->awaited_until_ms = now_ms;
}

void gsi_strain_reply(struct gsi_strain *strain, uint64_t began_ms, uint64_t now_ms)
{
    strain->replies++;
    strain->reply_s += (double)(now_ms - began_ms) / 1000;
    strain->silent_s = 0;
}

void gsi_strain_fade(struct gsi_strain *strain, uint64_t now_ms)
{
    double seconds = (double)(now_ms - strain->faded_ms) / 1000;
    double *sums[] = {&strain->elapsed_s,     &strain->spent_s,  &strain->awaited_s,
                      &strain->replies,       &strain->reply_s,  &strain->accepted_units,
                      &strain->refused_units, &strain->hot_units};
    double weight = FADING_S / (FADING_S + seconds);
    strain->elapsed_s += seconds;
    strain->faded_ms = now_ms;
    for (size_t i = 0; i < GSI_COUNT(sums); i++)
        *sums[i] *= weight;
}

double gsi_strain_latency_s(const struct gsi_strain *strain)
{
    return fmax(strain->replies > 0 ? strain->reply_s / strain->replies : 0, strain->silent_s);
}
