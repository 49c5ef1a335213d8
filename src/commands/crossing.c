#include "commands/crossing.h"

#include "engine/report.h"

static const char *key_of(const struct gsi_table *table)
{
    return gsi_json_text(table->description, "SSEDescription.KMSMasterKeyArn");
}

/* DescribeTable does not tell a customer's key from the AWS managed one, so any key counts. */
static bool weakens_encryption(const struct gsi_run *run)
{
    const struct gsi_table *target = run->target.table;
    return gsi_settings_cross(run->source.settings) && *key_of(run->source.table) &&
           (target ? !*key_of(target) : !run->request->target_kms_key);
}

void gsi_crossing_add_caution(const struct gsi_run *run, struct gsi_buf *out)
{
    if (weakens_encryption(run))
        gsi_buf_printf(out, "The KMS key of %s cannot go along, so its items will be under %s. ",
                       run->source.label,
                       run->target.table ? "an AWS owned key, until you give the target another"
                                         : "the AWS managed key, unless you give --target-kms-key");
}

void gsi_crossing_report(struct gsi_run *run)
{
    const char *target = run->target.label;
    struct gsi_buf caution = {0};
    gsi_crossing_add_caution(run, &caution);
    if (caution.size)
        gsi_report_finding(run, "warning", "weaker_encryption", NULL, "%sThe key is %s",
                           gsi_buf_text(&caution), key_of(run->source.table));
    gsi_buf_free(&caution);
    if (run->target.table && run->request->target_kms_key)
        gsi_report_finding(run, "warning", "key_ignored", NULL,
                           "%s exists and keeps its encryption, so --target-kms-key has no effect", target);
    if (!run->target.table && gsi_settings_cross(run->source.settings) &&
        gsi_settings_have_policy(run->source.settings))
        gsi_report_finding(run, "warning", "policy_crosses", NULL,
                           "%s gets the resource policy of %s with the same principals and conditions. Check "
                           "that it grants no more than you want there, and that no Deny, such as on a VPC "
                           "endpoint, shuts the application out",
                           target, run->source.label);
}
