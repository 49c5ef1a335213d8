/* How the service behind an endpoint behaves: DynamoDB itself, or an emulator.
 *
 * Code that has to allow for a difference asks for the trait. It never asks which service this is. */
#ifndef GSI_AWS_SERVICE_H
#define GSI_AWS_SERVICE_H

#include <stdbool.h>
#include <stdint.h>

struct gsi_service_traits {
    bool may_lack_streams;
    bool may_lack_fences;         /* it may have no resource policies, or not enforce them */
    bool may_lack_index_changes;  /* it may refuse to add or delete a GSI, or accept and do nothing */
    bool may_fail_index_scans;    /* with HTTP 500, while any item has the wrong type for the index */
    bool on_demand_ramps_up;      /* a new on-demand table takes only so many writes a second at first */
    bool may_misapply_statements; /* it may apply a PartiQL write whose condition does not hold */
    bool may_hide_closed_streams; /* it may answer with HTTP 500 for a stream that was turned off */
    bool stamps_records_truly;    /* a stream record's time is by the same clock as the Date header */

    /* The longest waits. */
    uint64_t busy_ms;           /* for "busy" to pass, on a table that shows no change under way */
    uint64_t description_ms;    /* for DescribeTable to show a stream that was turned on */
    uint64_t index_change_ms;   /* for an accepted index change to show in DescribeTable */
    uint64_t ignored_change_ms; /* the same, where not even UpdateTable's reply showed the change */
    uint64_t late_write_ms;     /* for a write that got no answer to land, if it ever does */
    uint64_t late_record_ms;    /* for a change to show in the table's stream */
    uint64_t late_expiry_ms;    /* for deletions to end once a time to live has been turned off */
    uint64_t old_record_ms;     /* for a fresh iterator to get through its empty pages to an old record */
    uint64_t stream_swap_ms;    /* for a table's owner to turn a stream on again, after turning one off */
    uint64_t setting_ms;        /* for a setting that was accepted to be in force */
    uint64_t policy_read_ms;    /* for GetResourcePolicy to show a change */
    uint64_t fence_lead_ms; /* for a change of policy to be enforced, unless --fence-lead says otherwise */
    uint64_t fence_edge_ms; /* for the last write that a falling fence let through */
    uint64_t unlisted_shard_ms; /* for a shard to show in DescribeStream once its child has */
    uint64_t export_margin_ms;  /* for a write to be in any export that is asked for */
    unsigned new_table_ms;      /* for item calls to find a table that has just become ACTIVE */

    /* Typical times for an empty table, for the plan's estimate. */
    double create_table_s;
    double build_index_s;
    double change_stream_s; /* to turn one on or off */
    double change_billing_s;
    double warm_up_s; /* to raise warm throughput */
    double export_s;
    double import_s;
};

extern const struct gsi_service_traits gsi_aws_traits;
extern const struct gsi_service_traits gsi_emulator_traits;

#endif
