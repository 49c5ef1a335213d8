/* What the reads or the writes of one table have met lately, from which the progress line names the limit
 * that binds. Pure. */
#ifndef GSI_DATAIO_STRAIN_H
#define GSI_DATAIO_STRAIN_H

#include <stdbool.h>
#include <stdint.h>

/* Sums that fade over a few seconds. It starts zeroed. */
struct gsi_strain {
    double elapsed_s;
    double spent_s;   /* in which all that the pace allowed was put to use */
    double awaited_s; /* in which a request was waiting for its reply */
    double replies;
    double reply_s; /* of all those replies, retries included */
    double accepted_units;
    double refused_units;
    double hot_units; /* of those refused: by one partition, while the rest of the table had room */

    bool has_recent_refusal; /* a share of refusals stays as it is when the traffic stops */
    double silent_s;         /* awaited since the last reply; it does not fade */
    uint64_t awaited_until_ms;
    uint64_t faded_ms;
};

/* For a request that began at `began_ms` and has no reply yet, or got it just now. */
void gsi_strain_await(struct gsi_strain *strain, uint64_t began_ms, uint64_t now_ms);
void gsi_strain_reply(struct gsi_strain *strain, uint64_t began_ms, uint64_t now_ms);

/* Brings `elapsed_s` up to date, and gives what is older less weight. */
void gsi_strain_fade(struct gsi_strain *strain, uint64_t now_ms);

/* The mean time to a reply, or the present silence if that is longer. */
double gsi_strain_latency_s(const struct gsi_strain *strain);

#endif
