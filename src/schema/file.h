/* Reading the files that users name. A path of "-" is standard input. A fault in one is GSI_E_FILE or
 * GSI_E_USAGE, and names the file and, where there is one, the line and the column. */
#ifndef GSI_SCHEMA_FILE_H
#define GSI_SCHEMA_FILE_H

#include "base/job.h"
#include "schema/wanted.h"

/* Text that was not given is NULL. */
struct gsi_file_options {
    const char *path;
    const json_t *document;    /* if given, it is read in place of the file at `path`, which it came from */
    const char *resource;      /* --resource */
    const json_t *params;      /* --param: an array of "NAME=VALUE" strings, or NULL */
    const char *table;         /* the name or the ARN on the command line, which also chooses among tables */
    const char *region;        /* --region, for a template's AWS::Region */
    const struct gsi_job *job; /* the job that is reading: see gsi_text_file_read */
};

/* Adds what the file asks for to `wanted`. Call it after --gsi, --lsi, --key, --drop-gsi, --derive, --where,
 * --strategy and --target, and before --project and --capacity. A flag's key, strategy and target win over
 * the file's; an index that both name is an error.
 *
 * `table` is for the schema command, and receives the file's table, whose name and key may be empty. With
 * `table` NULL and no name in `options`, the file must settle the name, which goes to wanted->table. */
bool gsi_file_read(const struct gsi_file_options *options, struct gsi_wanted *wanted,
                   struct gsi_table **table, struct gsi_error *error);

/* A JSON object or array, under the same rules of size, encoding and duplicates. NULL on failure. */
json_t *gsi_file_read_json(const char *path, const struct gsi_job *job, struct gsi_error *error);

#endif
