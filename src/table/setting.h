/* One kind of setting: how it is read, described, and set on another table.
 *
 * A setting's value is JSON in one fixed spelling, so that the values of two tables can be compared. A value
 * that differs by index is an object with the members "table" and "index/NAME". */
#ifndef GSI_TABLE_SETTING_H
#define GSI_TABLE_SETTING_H

#include "schema/table.h"
#include "table/optional_calls.h"

/* When a setting reaches the new table, in order. */
enum gsi_setting_time {
    GSI_SETTING_NEVER,
    GSI_SETTING_AT_CREATION,
    GSI_SETTING_WITH_CAPACITY, /* by table/capacity.h */
    GSI_SETTING_BEFORE_PAUSE,
    /* The rest would stop an abort, or pass copied items on to consumers. */
    GSI_SETTING_AT_HANDOVER,
    GSI_SETTING_BY_UPDATE,    /* UpdateTable keeps the table busy, so it comes after those */
    GSI_SETTING_AFTER_UPDATE, /* a second UpdateTable, which the application need not wait for */
    GSI_SETTING_LAST,         /* a resource policy may take away the tool's own access */
};

/* One setting of one table. */
struct gsi_setting_reading {
    const struct gsi_setting *setting; /* NULL if it is not being read */
    const struct gsi_table *table;
    struct gsi_optional_calls calls;
    json_t *value; /* NULL if the table lacks the setting, or if calls.problem says why it is unknown */
    bool done;
};

struct gsi_setting {
    const char *name;
    enum gsi_setting_time time;
    const char *remark; /* what the user should know, in addition to the value; may be NULL */

    const char *stays;      /* why it cannot go to another account or Region, or NULL */
    const char *not_copied; /* why a copy, which stands beside its source, does not get it; or NULL */

    /* Adds the calls that read it. NULL if DescribeTable shows it. */
    void (*ask)(struct gsi_setting_reading *reading);
    enum gsi_op read_op;   /* for an `ask` that several settings share */
    bool crosses_accounts; /* its calls can be made on a table in another account */
    /* A new value from the replies. NULL or an empty object if the table does not have the setting. */
    json_t *(*value)(const struct gsi_setting_reading *reading);
    /* Appends the value for a report. If NULL, its type decides: text, "on", days, or member names. */
    void (*describe)(const json_t *value, struct gsi_buf *out);

    /* Turns the source's value into the one that `target` should have. NULL if they are the same. */
    void (*adapt)(json_t *value, const struct gsi_table *source, const struct gsi_table *target);
    /* Whether `present` is good enough. NULL means gsi_setting_covers. */
    bool (*suffices)(const json_t *present, const json_t *wanted);
    /* Adds the calls that set it on the table of `target`. NULL if no call can. */
    void (*write)(struct gsi_optional_calls *calls, const struct gsi_setting_reading *target, json_t *wanted);
    uint64_t write_ops; /* a GSI_OP_BIT for each operation that `write` uses */
    /* Whether it is still being turned on. May be NULL. */
    bool (*is_pending)(const struct gsi_setting_reading *reading);
    /* A new message if the service has failed to turn on some of `wanted`; else NULL. May be NULL. */
    char *(*failure)(const struct gsi_setting_reading *reading, const json_t *wanted);
};

#define GSI_OP_BIT(op) ((uint64_t)1 << (op))
_Static_assert(GSI_OP_COUNT <= 64, "write_ops has a bit for each operation");

/* Starts `reading`, which is zeroed. Borrows the setting and the table. */
void gsi_reading_start(struct gsi_setting_reading *reading, const struct gsi_setting *setting,
                       const struct gsi_table *table);
/* A step that stays true, and is true at once for a reading that was never started. */
bool gsi_reading_step(struct gsi_setting_reading *reading, struct gsi_client *client);
/* Leaves it zeroed. */
void gsi_reading_free(struct gsi_setting_reading *reading);

/* Takes the reference to `value`, and gives it back unless it is an empty object. */
json_t *gsi_setting_unless_empty(json_t *value);

/* Whether `present` has all that `wanted` has. An object may have more members. */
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

/* Appends "table" or "index NAME", after a comma unless `out` is empty. */
void gsi_setting_name_member(const char *member, struct gsi_buf *out);

#endif
