/* Which file to read, and what the command line adds to it. */
#ifndef GSI_SCHEMA_FILE_OPTIONS_H
#define GSI_SCHEMA_FILE_OPTIONS_H

#include "base/job.h"
#include "base/json.h"

/* Text that was not given is NULL. */
struct gsi_file_options {
    const char *path;
    const json_t *document;     /* if given, it is read in place of the file at `path`, which it came from */
    struct gsi_kept_file *kept; /* if given, keeps the file for later readings: a pipe gives it only once */
    const char *resource;       /* --resource */
    const json_t *params;       /* --param: an array of "NAME=VALUE" strings, or NULL */
    const char *table;          /* the name or the ARN on the command line, which also chooses among tables */
    const char *region;         /* --region, for a template's AWS::Region */
    const struct gsi_job *job;  /* the job that is reading: see gsi_text_file_read */

    /* For reading several tables of one file, any of which may be the one that uses a --param. */
    json_t *parameters; /* an object that gathers the names that the readings ask for */
    bool more_follow;   /* so a --param that none has used yet is no fault */
};

#endif
