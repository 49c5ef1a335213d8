/* Auto scaling, which belongs to Application Auto Scaling and does not show in a table's description. */
#ifndef GSI_TABLE_SCALING_H
#define GSI_TABLE_SCALING_H

#include "table/setting.h"

/* Giving a GSI auto scaling, or removing it. */
struct gsi_scaling;

enum gsi_scaling_action {
    GSI_SCALING_GIVE,   /* gives the index its table's, unless it has some already */
    GSI_SCALING_REMOVE, /* scalable targets outlive an index or a table, and a later namesake inherits them */
};

/* Copies its arguments. To remove those of the table and all of its GSIs, `index` is NULL. */
struct gsi_scaling *gsi_scaling_new(struct gsi_client *client, const struct gsi_table *table,
                                    const char *index, enum gsi_scaling_action action);
void gsi_scaling_free(struct gsi_scaling *scaling);

/* A step that stays true. Never fails the task. */
bool gsi_scaling_step(struct gsi_scaling *scaling);

enum gsi_scaling_outcome {
    GSI_SCALING_NONE, /* there was none to give or to remove */
    GSI_SCALING_DONE,
    GSI_SCALING_UNREADABLE,
    GSI_SCALING_REFUSED,
};

/* `*problem` is lent, and NULL unless something failed. */
enum gsi_scaling_outcome gsi_scaling_outcome(const struct gsi_scaling *scaling, const char **problem);

/* Suspends scale-in wherever `value` has a policy. A table that nobody uses yet would be cut to its minimum
 * within minutes, and scale out again only after the application had been throttled. */
void gsi_scaling_hold(json_t *value);

/* Appends the AWS CLI commands that end that hold on `target`, given the value from before it. */
void gsi_scaling_list_releases(const json_t *value, const struct gsi_table *target, const char *region,
                               json_t *commands);

/* The parts of the setting, as in table/setting.h. Each member of its value holds "read", "write" or both. */
void gsi_scaling_ask(struct gsi_setting_reading *reading);
json_t *gsi_scaling_value(const struct gsi_setting_reading *reading);
void gsi_scaling_describe(const json_t *value, struct gsi_buf *out);
void gsi_scaling_adapt(json_t *value, const struct gsi_table *source, const struct gsi_table *target);
void gsi_scaling_write(struct gsi_optional_calls *calls, const struct gsi_setting_reading *target,
                       json_t *wanted);

#endif
