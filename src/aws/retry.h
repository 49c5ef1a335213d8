/* How long to wait for a reply, and whether and when to try again. Time and randomness are passed in. */
#ifndef GSI_AWS_RETRY_H
#define GSI_AWS_RETRY_H

#include <stdbool.h>
#include <stdint.h>

#include "aws/operation.h"

enum gsi_call_flags {
    /* Leave the reply unparsed: it holds items. */
    GSI_CALL_RAW = 1,
    /* End at a throttle instead of retrying: the caller paces. */
    GSI_CALL_PACED = 2,
    /* The caller can do without an answer, so a service that lacks the operation (an HTML 500, a 404, no
     * route to it) ends the call within a second or so. Throttles and passing faults are still retried. */
    GSI_CALL_OPTIONAL = 4,
    /* For the lease and the checkpoint. Sent even past the write deadline, not counted in writes_in_flight,
     * and retried quickly for as long as that can save the lease. */
    GSI_CALL_VITAL = 8,
    /* The table may be new. Calls on its items may not find it for a while, even once it is ACTIVE. */
    GSI_CALL_NEW_TABLE = 16,
    /* A write that cannot change anything, and tests a fence. It goes on a new connection, without the token
     * that passes fences. */
    GSI_CALL_PROBE = 32,
};

enum gsi_fault {
    GSI_FAULT_NONE,
    GSI_FAULT_FINAL,     /* a refusal that would only be repeated */
    GSI_FAULT_THROTTLE,  /* not applied */
    GSI_FAULT_CONFLICT,  /* not applied: something else had the item or the setting for a moment */
    GSI_FAULT_TOO_NEW,   /* not applied: a table that may be new was not found */
    GSI_FAULT_EXPIRED,   /* not applied: the credentials have run out */
    GSI_FAULT_SIGNATURE, /* not applied: perhaps because of our clock */
    GSI_FAULT_UNTRUSTED, /* a certificate that does not verify */
    /* From here on, a request that was sent may have been applied. */
    GSI_FAULT_SERVER,  /* the service's own 5xx */
    GSI_FAULT_GATEWAY, /* a 5xx from something else: a proxy, or an emulator that lacks the operation */
    GSI_FAULT_GARBLED, /* a reply that is cut short, fails its checksum or is not JSON */
    GSI_FAULT_NETWORK,
    GSI_FAULT_STALLED,
};

/* The recent worst latency of one operation, or of all vital calls. It starts zeroed. */
struct gsi_latency {
    uint64_t peak_us;
    unsigned samples;
};

/* One call's history. Set the first four members and zero the rest. */
struct gsi_retry {
    enum gsi_op op;
    unsigned flags;        /* gsi_call_flags */
    bool reached;          /* the service has answered at this endpoint before */
    unsigned new_table_ms; /* how long GSI_FAULT_TOO_NEW may last */

    unsigned failures;
    unsigned stalls;
    uint64_t first_failure_ms;
    enum gsi_fault fault; /* the last one */
    unsigned repeats;     /* of it, in a row */
    uint64_t fault_since_ms;
};

void gsi_latency_add(struct gsi_latency *latency, uint64_t latency_us, unsigned flags);

/* How long the next attempt may go without a byte moving. */
uint64_t gsi_retry_stall_ms(const struct gsi_retry *retry, const struct gsi_latency *latency);

/* Records a failed attempt. False to give up; else `delay_ms` is the wait before the next. */
bool gsi_retry_again(struct gsi_retry *retry, enum gsi_fault fault, uint64_t now_ms, uint32_t random,
                     uint64_t *delay_ms);

#endif
