/* A table as text for other tools. gsi_file_read reads each format back. */
#ifndef GSI_SCHEMA_WRITE_EXPORT_H
#define GSI_SCHEMA_WRITE_EXPORT_H

#include "schema/table.h"

/* The table, and the settings that its description lacks. Each may be zero. All are borrowed. */
struct gsi_export {
    const struct gsi_table *table;
    const json_t *tags; /* an array of {"Key", "Value"} */
    const char *ttl_attribute;
    int recovery_days;
    const char *replaced; /* for a Terraform import: the address of the resource to forget */
};

/* Each appends text that ends in a newline, or fails with GSI_E_USAGE if the format cannot hold the table. */
bool gsi_export_json(const struct gsi_export *export, struct gsi_buf *out, struct gsi_error *error);
bool gsi_export_cloudformation(const struct gsi_export *export, struct gsi_buf *out, struct gsi_error *error);
bool gsi_export_terraform(const struct gsi_export *export, struct gsi_buf *out, struct gsi_error *error);

/* Likewise, what makes infrastructure code adopt the table: a change set's ResourcesToImport, for the
 * template above; and the resource above, with its import block and a removed block. */
bool gsi_export_cloudformation_import(const struct gsi_export *export, struct gsi_buf *out,
                                      struct gsi_error *error);
bool gsi_export_terraform_import(const struct gsi_export *export, struct gsi_buf *out,
                                 struct gsi_error *error);

/* A new string: the address that gsi_export_terraform gives a table of that name. */
char *gsi_terraform_address(const char *table);

/* What the writers share. */

/* Appends `value` as indented ASCII, and takes the reference to it. */
void gsi_export_add_json(struct gsi_buf *out, json_t *value);

/* A new CreateTable input, with the stream, deletion protection and tags that a rebuild adds only later. */
json_t *gsi_export_request(const struct gsi_export *export, bool vector_indexes);

/* Infrastructure code needs the table's key and every key's type, which a file may lack. */
bool gsi_export_check_whole(const struct gsi_table *table, struct gsi_error *error);

#endif
