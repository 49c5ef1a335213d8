/* A limit binds if it is met nearly all the time. Having met it lately shows nothing, since pages arrive in
 * bursts. The causes are tried in an order in which each would bring the later ones' signs with it: requests
 * are always awaited while the CPU is busy, for instance. */
#include "engine/bottleneck.h"

#include <math.h>

static const double NEARLY_ALWAYS = 0.8;
static const double CLEARLY_MORE = 1.05;
/* A slowed lane has about one write in eight refused. A few stray refusals hold nothing back. */
static const double TELLING_REFUSALS = 0.03;

static double share_of(double part, double whole)
{
    return whole > 0 ? part / whole : 0;
}

static double spent_share(const struct gsi_strain *strain)
{
    return share_of(strain->spent_s, strain->elapsed_s);
}

static double awaited_share(const struct gsi_strain *strain)
{
    return share_of(strain->awaited_s, strain->elapsed_s);
}

static double refused_share(const struct gsi_strain *strain)
{
    return strain->has_recent_refusal
               ? share_of(strain->refused_units, strain->accepted_units + strain->refused_units)
               : 0;
}

/* NULL if no share is over `least`. The earlier of two that are about equal wins. */
static const struct gsi_paced_traffic *most(const struct gsi_paced_traffic *traffic, size_t count,
                                            double (*share)(const struct gsi_strain *strain), double least)
{
    const struct gsi_paced_traffic *found = NULL;
    for (size_t i = 0; i < count; i++) {
        if (share(&traffic[i].pacer->strain) > least) {
            found = &traffic[i];
            least = share(&found->pacer->strain) * CLEARLY_MORE;
        }
    }
    return found;
}

/* Of the traffic that is awaited most, that with the slowest replies; NULL if little is awaited at all. */
static const struct gsi_paced_traffic *slowest(const struct gsi_paced_traffic *traffic, size_t count)
{
    const struct gsi_paced_traffic *found = most(traffic, count, awaited_share, 0);
    double often = found ? awaited_share(&found->pacer->strain) * NEARLY_ALWAYS : INFINITY;
    double total = 0;
    for (size_t i = 0; found && i < count; i++) {
        const struct gsi_strain *strain = &traffic[i].pacer->strain;
        total += awaited_share(strain);
        if (awaited_share(strain) > often &&
            gsi_strain_latency_s(strain) > gsi_strain_latency_s(&found->pacer->strain))
            found = &traffic[i];
    }
    return total > NEARLY_ALWAYS ? found : NULL;
}

static void name_throttling(const struct gsi_paced_traffic *traffic, struct gsi_buf *out)
{
    const struct gsi_strain *strain = &traffic->pacer->strain;
    gsi_buf_printf(out, "%s%s throttles %s",
                   strain->hot_units > strain->refused_units / 2 ? "a hot partition of " : "", traffic->table,
                   traffic->writes ? "writes" : "reads");
}

static void name_pace(const struct gsi_paced_traffic *traffic, struct gsi_buf *out)
{
    const struct gsi_budget *budget = &traffic->pacer->budget;
    double rate = gsi_pacer_rate(traffic->pacer);
    if (rate >= budget->units_per_s)
        gsi_buf_add_text(out, budget->limit);
    else if (rate >= budget->capacity)
        gsi_buf_add_text(out, budget->capacity_limit);
    else
        name_throttling(traffic, out);
}

static void name_latency(const struct gsi_paced_traffic *traffic, struct gsi_buf *out)
{
    if (traffic->is_held)
        gsi_buf_printf(out, "a hold on writes to %s", traffic->table);
    else
        gsi_buf_printf(out, "the latency of %s %s, %.0f ms", traffic->writes ? "writes to" : "reads from",
                       traffic->table, gsi_strain_latency_s(&traffic->pacer->strain) * 1000);
}

bool gsi_bottleneck_name(const struct gsi_paced_traffic *traffic, size_t count, double cpu_share,
                         struct gsi_buf *out)
{
    const struct gsi_paced_traffic *paced = most(traffic, count, spent_share, NEARLY_ALWAYS);
    const struct gsi_paced_traffic *throttled = most(traffic, count, refused_share, TELLING_REFUSALS);
    const struct gsi_paced_traffic *slow = slowest(traffic, count);
    size_t before = out->size;
    if (paced)
        name_pace(paced, out);
    else if (cpu_share > NEARLY_ALWAYS)
        gsi_buf_add_text(out, "this machine's CPU");
    else if (throttled)
        name_throttling(throttled, out);
    else if (slow)
        name_latency(slow, out);
    return out->size > before;
}
