/* AWS's settings: the environment and the two shared files, read as the AWS CLI reads them.
 * An empty value counts as unset. Every result is borrowed from the configuration or the environment. */
#ifndef GSI_AWS_CONFIG_H
#define GSI_AWS_CONFIG_H

#include "base/error.h"
#include "base/json.h"

enum { GSI_AWS_FILE_MAX_MB = 8 }; /* for the shared files, token files and a CA bundle */

/* A section is an object of lower-case keys, whose values are strings or sub-tables. It starts zeroed. */
struct gsi_config {
    char *profile_name;
    bool profile_from_flag; /* which, unlike AWS_PROFILE, outranks keys in the environment */
    json_t *profiles;       /* by name; from both files, the credentials file winning key by key */
    json_t *credentials;    /* by name; from the credentials file alone */
    json_t *services;       /* by name */
};

/* `profile` is the --profile flag, or NULL. Free the configuration after a failure, too. */
bool gsi_config_load(struct gsi_config *config, const char *profile, struct gsi_error *error);
void gsi_config_free(struct gsi_config *config);

/* These give NULL for what is unset. `section` and `variable` may be NULL. */
const char *gsi_env(const char *variable);
const char *gsi_section_text(const json_t *section, const char *key);
/* The variable, else the chosen profile's key. */
const char *gsi_config_text(const struct gsi_config *config, const char *variable, const char *key);

/* Whether that setting is "true", in any case. */
bool gsi_config_flag(const struct gsi_config *config, const char *variable, const char *key);

/* A new string, in which a leading "~/" has become the home folder. NULL stays NULL. */
char *gsi_config_path(const char *path);

/* Fills the empty `text` from a file. An `optional` file that is missing reads as empty. */
bool gsi_config_read_file(const char *path, bool optional, struct gsi_buf *text, struct gsi_error *error);

#endif
