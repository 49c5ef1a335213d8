/* The variables that serverless.yml gets from the environment and from .env files. */
#ifndef GSI_SCHEMA_READ_SERVERLESS_ENV_H
#define GSI_SCHEMA_READ_SERVERLESS_ENV_H

#include "schema/read/reading.h"

/* Set `reading` and `top`, and leave the rest zeroed. */
struct gsi_serverless_env {
    struct gsi_reading *reading;
    const struct gsi_node *top;
    struct gsi_children files;  /* those read so far, named by their paths */
    struct gsi_children warned; /* named by variables */
    size_t taken;               /* how many values have come from files */
};

/* Whether the service is known to read .env files. */
bool gsi_serverless_env_is_on(const struct gsi_node *top);

/* The value of ${env:NAME}, or a null node. `stage` is NULL where it is not known. */
struct gsi_node gsi_serverless_env_get(struct gsi_serverless_env *env, struct gsi_place place,
                                       const char *stage, const char *name);
void gsi_serverless_env_free(struct gsi_serverless_env *env);

#endif
