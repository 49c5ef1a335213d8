#include "aws/service.h"

enum { SECOND_MS = 1000, MINUTE_MS = 60 * SECOND_MS };

const struct gsi_service_traits gsi_aws_traits = {
    .stamps_records_truly = true,
    .on_demand_ramps_up = true,
    .busy_ms = 5 * MINUTE_MS, /* limits on the whole account can keep an idle table busy */
    .description_ms = 5 * SECOND_MS,
    .index_change_ms = 5 * MINUTE_MS,
    .ignored_change_ms = 5 * MINUTE_MS,
    .late_write_ms = MINUTE_MS,
    .late_record_ms = MINUTE_MS,
    .late_expiry_ms = 35 * MINUTE_MS, /* documented as about 30 */
    .old_record_ms = 10 * MINUTE_MS,
    .stream_swap_ms = 5 * MINUTE_MS,
    .setting_ms = 2 * MINUTE_MS,
    .policy_read_ms = 5 * SECOND_MS,
    .fence_lead_ms = 5 * MINUTE_MS,
    .fence_edge_ms = 3 * SECOND_MS,
    .unlisted_shard_ms = 5 * MINUTE_MS,
    .export_margin_ms = 2 * MINUTE_MS,
    .new_table_ms = MINUTE_MS,
    .create_table_s = 30,
    .build_index_s = 600,
    .change_stream_s = 10,
    .change_billing_s = 150,
    .warm_up_s = 390,
    .export_s = 600,
    .import_s = 180,
};

const struct gsi_service_traits gsi_emulator_traits = {
    .may_lack_streams = true,
    .may_lack_fences = true,         /* dynalite */
    .may_lack_index_changes = true,  /* dynalite */
    .may_fail_index_scans = true,    /* moto */
    .may_misapply_statements = true, /* moto, whose INSERT is a put */
    .may_hide_closed_streams = true, /* moto */
    .busy_ms = 8 * SECOND_MS,
    .description_ms = SECOND_MS,
    .index_change_ms = 20 * SECOND_MS,
    .ignored_change_ms = 3 * SECOND_MS,
    .late_write_ms = 3 * SECOND_MS,
    .late_record_ms = 4 * SECOND_MS,
    .old_record_ms = 4 * SECOND_MS,
    .stream_swap_ms = 10 * SECOND_MS,
    .setting_ms = 5 * SECOND_MS,
    .policy_read_ms = 2 * SECOND_MS,
    .fence_edge_ms = SECOND_MS / 2,
    .unlisted_shard_ms = 10 * SECOND_MS,
    .new_table_ms = 5 * SECOND_MS,
};
