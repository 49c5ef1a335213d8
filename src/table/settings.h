/* The settings of a table that CreateTable does not copy, and carrying them to another table. */
#ifndef GSI_TABLE_SETTINGS_H
#define GSI_TABLE_SETTINGS_H

#include "aws/client.h"
#include "schema/table.h"

struct gsi_settings;

enum gsi_settings_scope { GSI_SETTINGS_TTL, GSI_SETTINGS_ALL };

/* Keeps its own copy of `table`. */
struct gsi_settings *gsi_settings_new(struct gsi_client *client, const struct gsi_table *table,
                                      enum gsi_settings_scope scope);
void gsi_settings_free(struct gsi_settings *settings);

/* Reads them all at once; a step that stays true. What the service or the role lacks is unreadable, which is
 * no failure. */
bool gsi_settings_read(struct gsi_settings *settings);

/* NULL if time to live is off or unreadable. */
const char *gsi_settings_ttl_attribute(const struct gsi_settings *settings);

/* The value of a tag, or NULL. */
const char *gsi_settings_tag(const struct gsi_settings *settings, const char *key);

/* Adds to CreateTable's input what is safe during a copy. */
void gsi_settings_add_to_create(const struct gsi_settings *settings, json_t *request);

/* Gives `target` the rest; a step, safe to repeat after a kill. A setting that cannot be set is not carried,
 * which is no failure. An `adopted` target is only compared, never changed. */
bool gsi_settings_carry(struct gsi_settings *settings, const struct gsi_table *target, bool adopted);

/* A new array for a report's "settings": what will be carried or, after gsi_settings_carry, what was. */
json_t *gsi_settings_report(const struct gsi_settings *settings, bool adopted);

#endif
