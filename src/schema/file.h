/* Reading the files that users name. A path of "-" is standard input. A fault in one is GSI_E_FILE or
 * GSI_E_USAGE, and names the file and, where there is one, the line and the column. */
#ifndef GSI_SCHEMA_FILE_H
#define GSI_SCHEMA_FILE_H

#include "schema/file_options.h"
#include "schema/wanted.h"

/* Adds what the file asks for to `wanted`. Call it after --gsi, --lsi, --key, --drop-gsi, the derivation's
 * flags,
 * --strategy and --target, and before --project and --capacity. A flag's key, strategy and target win over
 * the file's; an index that both name is an error.
 *
 * `table` is for the schema command, and receives the file's table, whose name and key may be empty. With
 * `table` NULL and no name in `options`, the file must give the name, which goes to wanted->table. */
bool gsi_file_read(const struct gsi_file_options *options, struct gsi_wanted *wanted,
                   struct gsi_table **table, struct gsi_error *error);

/* The file's tables in its own order, as a new array that is not empty; NULL on failure. `resource` and
 * `table` in `options` play no part. Each entry is an object:
 *   resource  what --resource takes to choose it. Absent if it has neither an id nor a name
 *   name      its name. Absent if the file gives none, or it cannot be worked out
 *   why       if the name cannot be worked out: why, and how to supply it
 *   disabled  true if a condition or a count leaves it out of a deploy
 *   unseen    true for a part that may hold tables but cannot be looked into, such as a Terraform module.
 *             `why` explains, and reading it fails
 *   unlikely  true for such a part if nothing suggests that it holds a table
 *   elsewhere   the neighbour that it is in, if the file that was asked for has tables of its own
 *   takes_name  true if --param RESOURCE=NAME gives its name */
json_t *gsi_file_list_tables(const struct gsi_file_options *options, struct gsi_error *error);

/* A JSON object or array, under the same rules of size, encoding and duplicates. NULL on failure. */
json_t *gsi_file_read_json(const char *path, const struct gsi_job *job, struct gsi_error *error);

#endif
