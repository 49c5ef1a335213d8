/* Every setting that a table can have. */
#ifndef GSI_TABLE_SETTING_TABLE_H
#define GSI_TABLE_SETTING_TABLE_H

#include "table/setting.h"

enum gsi_setting_id {
    GSI_SETTING_BILLING,
    GSI_SETTING_PROVISIONED,
    GSI_SETTING_CAPS,
    GSI_SETTING_WARM,
    GSI_SETTING_INDEXES,
    GSI_SETTING_VECTOR_INDEXES,
    GSI_SETTING_ENCRYPTION,
    GSI_SETTING_CLASS,
    GSI_SETTING_TAGS,
    GSI_SETTING_TTL,
    GSI_SETTING_RECOVERY,
    GSI_SETTING_PROTECTION,
    GSI_SETTING_STREAM,
    GSI_SETTING_POLICY,
    GSI_SETTING_STREAM_POLICY,
    GSI_SETTING_SCALING,
    GSI_SETTING_KINESIS,
    GSI_SETTING_INSIGHTS,
    GSI_SETTING_COUNT
};

extern const struct gsi_setting gsi_setting_table[GSI_SETTING_COUNT];

/* The value of the tags as a new array of {"Key", "Value"}. */
json_t *gsi_setting_tag_list(const json_t *value);

#endif
