/* Auto scaling, which belongs to Application Auto Scaling and does not show in a table's description. */
#ifndef GSI_TABLE_SCALING_H
#define GSI_TABLE_SCALING_H

#include "table/setting.h"

/* Giving a new GSI the auto scaling of its table. An index that has some already keeps that. */
struct gsi_scaling;

/* Copies the names. */
struct gsi_scaling *gsi_scaling_new(struct gsi_client *client, const char *table, const char *index);
void gsi_scaling_free(struct gsi_scaling *scaling);

/* A step that stays true. Never fails the task. */
bool gsi_scaling_step(struct gsi_scaling *scaling);

enum gsi_scaling_outcome {
    GSI_SCALING_NONE, /* the table has none */
    GSI_SCALING_GIVEN,
    GSI_SCALING_UNREADABLE,
    GSI_SCALING_REFUSED,
};

/* `*problem` is lent, and NULL unless something failed. */
enum gsi_scaling_outcome gsi_scaling_outcome(const struct gsi_scaling *scaling, const char **problem);

/* The parts of the setting, as in table/setting.h. Each member of its value holds "read", "write" or both. */
void gsi_scaling_ask(struct gsi_reading *reading);
json_t *gsi_scaling_value(const struct gsi_reading *reading);
void gsi_scaling_describe(const json_t *value, struct gsi_buf *out);
void gsi_scaling_adapt(json_t *value, const struct gsi_table *source, const struct gsi_table *target);
void gsi_scaling_write(struct gsi_optional_calls *calls, const struct gsi_reading *target, json_t *wanted);

#endif
