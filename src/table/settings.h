/* Reading a table's settings (table/setting_table.h), and carrying them to another table. */
#ifndef GSI_TABLE_SETTINGS_H
#define GSI_TABLE_SETTINGS_H

#include "aws/client.h"
#include "schema/table.h"

struct gsi_settings;

enum gsi_settings_scope { GSI_SETTINGS_TTL, GSI_SETTINGS_TTL_AND_POLICY, GSI_SETTINGS_ALL };

/* Keeps its own copy of `table`. */
struct gsi_settings *gsi_settings_new(struct gsi_client *client, const struct gsi_table *table,
                                      enum gsi_settings_scope scope);
void gsi_settings_free(struct gsi_settings *settings);

/* Where the settings go. Until this is set, it is to the source's successor, in the same place. */
struct gsi_destination {
    struct gsi_client *client;
    const char *kms_key; /* borrowed; for a table that is yet to be created, or NULL */
    bool is_copy;        /* the source stays in service */
};

void gsi_settings_set_destination(struct gsi_settings *settings, struct gsi_destination destination);

/* Whether the destination is in another account or Region than the source, or at another endpoint. */
bool gsi_settings_cross(const struct gsi_settings *settings);

/* Once they are read: offers each setting that the table has, by its gsi_setting_id, to be changed in place.
 * One for which `adjust` returns false is forgotten. */
void gsi_settings_adjust(struct gsi_settings *settings, bool (*adjust)(void *user, size_t id, json_t *value),
                         void *user);

/* Reads them all at once; a step that stays true. A setting whose call the service lacks, or the role
 * may not make, is unreadable, which is no failure. */
bool gsi_settings_read(struct gsi_settings *settings);

/* NULL if time to live is off or unreadable. */
const char *gsi_settings_ttl_attribute(const struct gsi_settings *settings);

bool gsi_settings_ttl_is_known(const struct gsi_settings *settings);
/* Has gsi_settings_read ask for it again. An attribute that was given out stays valid. `settings` may be
 * NULL. */
void gsi_settings_forget_ttl(struct gsi_settings *settings);

/* The period of point-in-time recovery; 0 if that is off or unreadable. */
int gsi_settings_recovery_days(const struct gsi_settings *settings);

/* An array of {"Key", "Value"} without AWS's own tags, or NULL for none. */
const json_t *gsi_settings_tags(const struct gsi_settings *settings);

/* An object whose names are the ARNs of the table's Kinesis destinations. NULL if there is none, or if they
 * are `unreadable`. */
json_t *gsi_settings_kinesis_streams(const struct gsi_settings *settings, bool *unreadable);

bool gsi_settings_have_policy(const struct gsi_settings *settings);

/* gsi_fence_shows_retired, of the resource policy. */
bool gsi_settings_show_retired(const struct gsi_settings *settings, const char *own_token);

/* Why the resource policy could not be read, or NULL. */
const char *gsi_settings_policy_problem(const struct gsi_settings *settings);

/* The value of a tag, also of one of AWS's own, or NULL. */
const char *gsi_settings_tag(const struct gsi_settings *settings, const char *key);

/* Adds to CreateTable's input what is safe during a copy, and chooses the encryption key. */
void gsi_settings_add_to_create(const struct gsi_settings *settings, json_t *request);

/* Carrying the rest to `target` takes three steps, each of which stays true. All are safe to repeat in a new
 * run. A setting that cannot be set is not carried, which is no failure. An `adopted` target is only
 * compared, never changed. The table given to gsi_settings_new should be freshly described, since its
 * capacity counts. */

/* What can be done while the copy is still being kept current, and leaves the rebuild abortable: capacity,
 * tags, time to live, recovery, auto scaling and Contributor Insights. It can take many minutes. */
bool gsi_settings_prepare(struct gsi_settings *settings, const struct gsi_table *target, bool adopted);

/* What must hold no copied item, and miss none of the application's: Kinesis and the stream. */
bool gsi_settings_start_streams(struct gsi_settings *settings, const struct gsi_table *target, bool adopted);

/* Deletion protection and the resource policy, after whatever the other two would still do. It never takes
 * capacity away. Neither table may have one of the tool's own streams in its description. */
bool gsi_settings_carry(struct gsi_settings *settings, const struct gsi_table *target, bool adopted);

/* The next four need one of those steps to be true. */

/* A new document: the source's resource policy as the target should have it; or NULL. */
json_t *gsi_settings_adapted_policy(const struct gsi_settings *settings);

/* The view type of the stream, if that counts as carried; else NULL. */
const char *gsi_settings_carried_view(const struct gsi_settings *settings);

/* Where the target can take less traffic than the source, and why; NULL if nowhere. Lent. */
const char *gsi_settings_shortfall(const struct gsi_settings *settings);

/* Appends to a report's "todo" any commands that let the target scale in again. */
void gsi_settings_list_todo(const struct gsi_settings *settings, json_t *todo);

/* A new array for a report's "settings": what was carried or, before it is tried, what will be. */
json_t *gsi_settings_report(const struct gsi_settings *settings, bool adopted);

/* For an IAM policy, once the settings are read. Each sets ops[op] for the operations that are called, and
 * counts an unreadable setting as present. */

/* By gsi_settings_read, on the table. GetResourcePolicy is also called on its stream. */
void gsi_settings_read_ops(const struct gsi_settings *settings, bool ops[GSI_OP_COUNT]);
/* By the steps of carrying, and by removing auto scaling after an abort, on the target. */
void gsi_settings_carry_ops(const struct gsi_settings *settings, bool adopted, bool ops[GSI_OP_COUNT]);
/* When a GSI that is added in place gets the table's auto scaling, and loses it if it is cancelled. */
void gsi_settings_scaling_ops(const struct gsi_settings *settings, bool ops[GSI_OP_COUNT]);
/* When a GSI is dropped in place, and its auto scaling removed. */
void gsi_settings_drop_ops(const struct gsi_settings *settings, const char *index, bool ops[GSI_OP_COUNT]);

#endif
