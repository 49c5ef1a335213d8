/* Reading the files that users name. A path of "-" is standard input. A fault in one is GSI_E_FILE or
 * GSI_E_USAGE, and names the file and, where there is one, the line and the column. */
#ifndef GSI_SCHEMA_FILE_H
#define GSI_SCHEMA_FILE_H

#include "schema/file_options.h"
#include "schema/wanted.h"

/* Adds what the file asks for to `wanted`. Call it after --gsi, --lsi, --key, --drop-gsi, --derive, --where,
 * --strategy and --target, and before --project and --capacity. A flag's key, strategy and target win over
 * the file's; an index that both name is an error.
 *
 * `table` is for the schema command, and receives the file's table, whose name and key may be empty. With
 * `table` NULL and no name in `options`, the file must give the name, which goes to wanted->table. */
bool gsi_file_read(const struct gsi_file_options *options, struct gsi_wanted *wanted,
                   struct gsi_table **table, struct gsi_error *error);

/* A JSON object or array, under the same rules of size, encoding and duplicates. NULL on failure. */
json_t *gsi_file_read_json(const char *path, const struct gsi_job *job, struct gsi_error *error);

#endif
