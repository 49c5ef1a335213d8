/* Moving a resource policy to another table. The service accepts a policy that still names the old table,
 * but such a policy grants and denies nothing. */
#ifndef GSI_TABLE_POLICY_H
#define GSI_TABLE_POLICY_H

#include "table/policy_match.h"
#include "table/setting.h"

/* Makes each ARN in `policy` that means the table `source_arn`, or its indexes or streams, mean the table
 * `target_arn`. Other tables' ARNs stay as they are, and so does a bare wildcard that covers both. */
void gsi_policy_retarget(json_t *policy, const char *source_arn, const char *target_arn);

/* A new string: the document as a request carries it. */
json_t *gsi_policy_text(const json_t *policy);

/* Whether what gsi_policy_ask has brought has the fence of a retired table. */
bool gsi_policy_shows_retired(const struct gsi_setting_reading *reading, const char *own_token);

/* The parts of the setting, as in table/setting.h. Its value is the parsed document, without any fence. */
void gsi_policy_ask(struct gsi_setting_reading *reading);
void gsi_policy_ask_stream(struct gsi_setting_reading *reading);
json_t *gsi_policy_value(const struct gsi_setting_reading *reading);
void gsi_policy_describe(const json_t *value, struct gsi_buf *out);
void gsi_policy_adapt(json_t *value, const struct gsi_table *source, const struct gsi_table *target);
void gsi_policy_write(struct gsi_optional_calls *calls, const struct gsi_setting_reading *target,
                      json_t *wanted);

#endif
