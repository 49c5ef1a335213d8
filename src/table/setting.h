/* One kind of setting: how it is read, put in words, and given to another table.
 *
 * A setting's value is JSON in one fixed spelling, so that two tables' can be compared. A value that differs
 * by index is an object with the members "table" and "index/NAME". */
#ifndef GSI_TABLE_SETTING_H
#define GSI_TABLE_SETTING_H

#include "schema/table.h"
#include "table/optional_calls.h"

/* When a setting reaches the new table. Those of cutover go in this order. */
enum gsi_setting_time {
    GSI_SETTING_NEVER,
    GSI_SETTING_AT_CREATION,
    GSI_SETTING_AT_CUTOVER,
    GSI_SETTING_BY_UPDATE,    /* UpdateTable keeps the table busy, so it comes after the rest */
    GSI_SETTING_AFTER_UPDATE, /* and one at a time */
    GSI_SETTING_LAST,         /* it may take away the tool's own access */
};

struct gsi_setting {
    const char *name;
    enum gsi_setting_time time;
    const char *remark; /* what the user should know, in addition to the value; may be NULL */

    /* Adds the calls that read it. NULL if the description holds it. */
    void (*ask)(struct gsi_optional_calls *calls, const struct gsi_table *table);
    /* A new value, or NULL or an empty object if the table does not have this setting. */
    json_t *(*value)(const struct gsi_table *table, const json_t *replies);
    void (*words)(const json_t *value, struct gsi_buf *out);

    /* Turns the source's value into the one that `target` should have. NULL if they are the same. */
    void (*adapt)(json_t *value, const struct gsi_table *source, const struct gsi_table *target);
    /* Whether `present` will do. NULL asks for all that `wanted` has. */
    bool (*suffices)(const json_t *present, const json_t *wanted);
    /* Adds the calls that set it. `present` may be NULL. NULL if no call can. */
    void (*give)(struct gsi_optional_calls *calls, const struct gsi_table *target, json_t *wanted,
                 const json_t *present);
    uint64_t writes; /* a GSI_OP_BIT for each operation that `give` uses */
};

#define GSI_OP_BIT(op) ((uint64_t)1 << (op))

enum gsi_setting_id {
    GSI_SETTING_BILLING,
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

/* Whether `present` has all that `wanted` has; of an object it may have more. */
bool gsi_setting_covers(const json_t *present, const json_t *wanted);

/* The index that a member of a value stands for, or NULL for the table. */
const char *gsi_setting_index_of(const char *member);

/* The member for an index, or for the table if `index` is NULL or empty. */
struct gsi_setting_member {
    char text[GSI_NAME_BYTES + sizeof "index/"];
};

struct gsi_setting_member gsi_setting_member(const char *index);

/* Removes the members for indexes that `target` does not have. */
void gsi_setting_keep_shared(json_t *value, const struct gsi_table *source, const struct gsi_table *target);

/* Appends "table" or "index NAME", after `separator` unless `out` is empty. */
void gsi_setting_name_member(const char *member, const char *separator, struct gsi_buf *out);

#endif
