/* The interface between the credential cache and the places that keys come from. */
#ifndef GSI_AWS_SOURCE_H
#define GSI_AWS_SOURCE_H

#include "aws/session.h"

enum gsi_answer {
    GSI_PENDING, /* a wake-up is arranged */
    GSI_FOUND,
    GSI_ABSENT, /* not configured; only this answer moves on to the next source */
    GSI_BROKEN, /* the task's error says why */
};

/* Which sources may be asked. */
enum gsi_scope {
    GSI_SCOPE_ENVIRONMENT = 1,
    GSI_SCOPE_ROLE = 2,
    GSI_SCOPE_PROFILE = 4,
    GSI_SCOPE_CONTAINER = 8,
    GSI_SCOPE_INSTANCE = 16,
};

struct gsi_credential_lookup {
    struct gsi_task *task;
    struct gsi_session *session;
    const struct gsi_credential_lookup *parent; /* the role that these keys are to assume, or NULL */
    unsigned scope;
    const char *profile_name;
    const json_t *profile; /* may be NULL */
    bool is_renewal;
    void *state; /* the source's own; NULL at first */
    struct gsi_keys keys;
};

struct gsi_source {
    const char *name;
    enum gsi_scope scope;
    /* Called on every wake-up until it answers. The call after an answer begins a new fetch. */
    enum gsi_answer (*step)(struct gsi_credential_lookup *lookup);
    /* Cancels, and frees a state that is not NULL. */
    void (*release)(void *state);
    bool keeps_state; /* from one fetch to the next */
};

extern const struct gsi_source gsi_source_environment, gsi_source_role, gsi_source_web_identity,
    gsi_source_sso, gsi_source_credentials_file, gsi_source_login, gsi_source_process, gsi_source_config_file,
    gsi_source_container, gsi_source_instance, gsi_source_mfa;

/* Checks and copies the keys. The last three may be NULL or empty; `expiration` is ISO 8601. */
enum gsi_answer gsi_source_found(struct gsi_credential_lookup *lookup, const char *id, const char *secret,
                                 const char *token, const char *expiration);

/* Likewise, from an object with AccessKeyId, SecretAccessKey, Expiration and `token_member`. */
enum gsi_answer gsi_source_found_in(struct gsi_credential_lookup *lookup, const json_t *object,
                                    const char *token_member);

enum gsi_answer gsi_source_fail(struct gsi_credential_lookup *lookup, const char *format, ...)
    GSI_PRINTF(2, 3);

/* A new string: the file's text, without white space at its end. NULL with the task's error set. */
char *gsi_source_read_token(struct gsi_credential_lookup *lookup, const char *path);

#endif
