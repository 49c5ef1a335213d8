#include "aws/retry.h"

#include "base/memory.h"

enum {
    SECOND = 1000,
    MINUTE = 60 * SECOND,

    STALL_MS = 10 * SECOND,
    FIRST_CONTACT_STALL_MS = 3 * SECOND,
    SHORT_STALL_MS = 2 * SECOND,
    SHORT_WRITE_STALL_MS = 5 * SECOND, /* an abandoned write may still land, which costs more than waiting */
    STALL_PER_PEAK = 10,
    TRUSTED_SAMPLES = 16,
    PEAK_DECAY = 64,
    VITAL_PEAK_DECAY = 4, /* such calls are few, and a lost one must be noticed soon */

    FIRST_DELAY_MS = 25,
    FIRST_THROTTLE_DELAY_MS = 100,
    URGENT_MS = 10 * SECOND, /* a lease has run out by then, so a vital call backs off like any other */
    LONGEST_CALL_MS = 20 * MINUTE,
};

/* A call gives up once one kind of fault has come `attempts` times in a row and has lasted `lasting_ms`. */
struct limits {
    unsigned attempts;
    unsigned lasting_ms;
    unsigned longest_delay_ms;
};

void gsi_latency_add(struct gsi_latency *latency, uint64_t latency_us, unsigned flags)
{
    uint64_t decay = flags & GSI_CALL_VITAL ? VITAL_PEAK_DECAY : PEAK_DECAY;
    /* A process that was suspended can measure hours. */
    latency_us = GSI_MIN(latency_us, (uint64_t)STALL_MS * 1000);
    latency->peak_us = GSI_MAX(latency_us, latency->peak_us - latency->peak_us / decay);
    latency->samples += latency->samples < TRUSTED_SAMPLES;
}

static uint64_t first_stall_ms(const struct gsi_retry *retry, const struct gsi_latency *latency)
{
    unsigned traits = gsi_op_info(retry->op)->traits;
    if (!retry->reached)
        return retry->flags & GSI_CALL_OPTIONAL ? SHORT_STALL_MS : FIRST_CONTACT_STALL_MS;
    if (retry->flags & GSI_CALL_VITAL)
        return SHORT_STALL_MS + latency->peak_us / 1000;
    if (!(traits & GSI_OP_ON_ITEMS) || latency->samples < TRUSTED_SAMPLES)
        return STALL_MS;
    uint64_t shortest_ms = traits & GSI_OP_WRITES ? SHORT_WRITE_STALL_MS : SHORT_STALL_MS;
    return GSI_CLAMP(latency->peak_us * STALL_PER_PEAK / 1000, shortest_ms, STALL_MS);
}

/* The limit doubles after each stall, so that a service that is merely slow gets its reply through. Once
 * their latency is known, vital calls double it half as often, so that more attempts fit in a lease. */
uint64_t gsi_retry_stall_ms(const struct gsi_retry *retry, const struct gsi_latency *latency)
{
    unsigned doublings =
        retry->flags & GSI_CALL_VITAL && latency->samples ? retry->stalls / 2 : retry->stalls;
    return first_stall_ms(retry, latency) << GSI_MIN(doublings, 3);
}

/* An endpoint that has never answered is more likely wrong than down. */
static struct limits first_contact_limits(const struct gsi_retry *retry)
{
    bool optional = retry->flags & GSI_CALL_OPTIONAL;
    if (retry->fault == GSI_FAULT_UNTRUSTED)
        return (struct limits){1, 0, 0};
    if (retry->fault == GSI_FAULT_STALLED)
        return (struct limits){optional ? 1 : 2, 0, SECOND / 2};
    return (struct limits){3, optional ? 0 : 2 * SECOND, SECOND / 2};
}

static struct limits limits_for(const struct gsi_retry *retry)
{
    enum gsi_fault fault = retry->fault;
    bool optional = retry->flags & GSI_CALL_OPTIONAL;
    if (fault == GSI_FAULT_FINAL)
        return (struct limits){1, 0, 0};
    if (fault == GSI_FAULT_EXPIRED || fault == GSI_FAULT_SIGNATURE)
        return (struct limits){2, 0, 0}; /* once more, with new credentials or a corrected clock */
    if (fault == GSI_FAULT_TOO_NEW)
        return (struct limits){2, retry->new_table_ms, SECOND};
    if (!retry->reached)
        return first_contact_limits(retry);
    if (optional && fault == GSI_FAULT_GATEWAY)
        return (struct limits){3, 0, SECOND / 2};
    if (fault == GSI_FAULT_THROTTLE)
        return (struct limits){10, optional ? MINUTE : 15 * MINUTE, 5 * SECOND};
    if (optional && fault == GSI_FAULT_STALLED)
        return (struct limits){2, 0, SECOND};
    if (optional || fault == GSI_FAULT_GARBLED)
        return (struct limits){10, 10 * SECOND, SECOND};
    /* DynamoDB answers some table changes that it can never make with a 500. */
    bool changes_table =
        (gsi_op_info(retry->op)->traits & (GSI_OP_WRITES | GSI_OP_ON_ITEMS)) == GSI_OP_WRITES;
    if (changes_table && (fault == GSI_FAULT_SERVER || fault == GSI_FAULT_GATEWAY))
        return (struct limits){10, 20 * SECOND, 5 * SECOND};
    return (struct limits){5, 5 * MINUTE, 5 * SECOND};
}

bool gsi_retry_again(struct gsi_retry *retry, enum gsi_fault fault, uint64_t now_ms, uint32_t random,
                     uint64_t *delay_ms)
{
    if (retry->failures++ == 0)
        retry->first_failure_ms = now_ms;
    if (fault != retry->fault) {
        retry->fault = fault;
        retry->repeats = 0;
        retry->fault_since_ms = now_ms;
    }
    retry->repeats++;
    retry->stalls += fault == GSI_FAULT_STALLED;

    struct limits limits = limits_for(retry);
    /* Until the endpoint has answered, faults of every kind count together. */
    unsigned attempts = retry->reached ? retry->repeats : retry->failures;
    uint64_t since_ms = retry->reached ? retry->fault_since_ms : retry->first_failure_ms;
    if ((attempts >= limits.attempts && now_ms - since_ms >= limits.lasting_ms) ||
        now_ms - retry->first_failure_ms >= LONGEST_CALL_MS)
        return false;

    uint64_t first_ms = fault == GSI_FAULT_THROTTLE ? FIRST_THROTTLE_DELAY_MS : FIRST_DELAY_MS;
    uint64_t ceiling_ms = GSI_MIN(first_ms << GSI_MIN(retry->failures - 1, 16), limits.longest_delay_ms);
    if (retry->flags & GSI_CALL_VITAL && now_ms - retry->first_failure_ms < URGENT_MS)
        ceiling_ms = GSI_MIN(ceiling_ms, SECOND / 2);
    *delay_ms = random % (ceiling_ms + 1);
    return true;
}
