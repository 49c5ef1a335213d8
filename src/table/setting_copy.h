/* Carrying one setting to a target: compare, write if it differs, then read it back until it is in force.
 *
 * HTTP 200 is no proof. Kinesis and Contributor Insights can fail seconds after it, and other reads lag. */
#ifndef GSI_TABLE_SETTING_COPY_H
#define GSI_TABLE_SETTING_COPY_H

#include "table/setting.h"

enum gsi_copy_stage {
    GSI_COPY_NOT_BEGUN,
    GSI_COPY_COMPARING,
    GSI_COPY_WRITING,
    GSI_COPY_READING_BACK,
    GSI_COPY_CARRIED,
    GSI_COPY_NOT_CARRIED,
};

/* It starts zeroed. */
struct gsi_setting_copy {
    enum gsi_copy_stage stage;
    json_t *wanted;
    char *problem; /* why it is not carried; NULL if the target merely lacks it, and was not to be changed */
    struct gsi_optional_calls writes;

    const struct gsi_setting *setting;
    bool may_write;
    struct gsi_table *target;
    struct gsi_setting_reading reading;
    struct gsi_optional_calls describe;
    uint64_t written_ms;
    uint64_t read_ms; /* when to read it back next */
};

/* Copies `target`, and takes the reference to `wanted`. */
void gsi_setting_copy_start(struct gsi_setting_copy *copy, const struct gsi_setting *setting,
                            const struct gsi_table *target, json_t *wanted, bool may_write);

/* Moves `stage` on. It writes only once `its_turn` holds, and never fails the task. */
void gsi_setting_copy_step(struct gsi_setting_copy *copy, struct gsi_client *client, bool its_turn);

/* Leaves it zeroed. */
void gsi_setting_copy_free(struct gsi_setting_copy *copy);

#endif
