/* Keys that are written down: in the environment, or in one of the shared files. */
#include "aws/source.h"

static enum gsi_answer ask_environment(struct gsi_credential_lookup *lookup)
{
    const char *id = gsi_env("AWS_ACCESS_KEY_ID");
    if (!id)
        return GSI_ABSENT;
    const char *token = gsi_env("AWS_SECURITY_TOKEN");
    return gsi_source_found(lookup, id, gsi_env("AWS_SECRET_ACCESS_KEY"),
                            token ? token : gsi_env("AWS_SESSION_TOKEN"),
                            gsi_env("AWS_CREDENTIAL_EXPIRATION"));
}

static enum gsi_answer ask_section(struct gsi_credential_lookup *lookup, const json_t *section)
{
    const char *id = gsi_section_text(section, "aws_access_key_id");
    if (!id)
        return GSI_ABSENT;
    const char *token = gsi_section_text(section, "aws_security_token");
    return gsi_source_found(lookup, id, gsi_section_text(section, "aws_secret_access_key"),
                            token ? token : gsi_section_text(section, "aws_session_token"), NULL);
}

static enum gsi_answer ask_credentials_file(struct gsi_credential_lookup *lookup)
{
    return ask_section(lookup, json_object_get(lookup->session->config.credentials, lookup->profile_name));
}

static enum gsi_answer ask_config_file(struct gsi_credential_lookup *lookup)
{
    return ask_section(lookup, lookup->profile);
}

const struct gsi_source gsi_source_environment = {"the environment", GSI_SCOPE_ENVIRONMENT, ask_environment,
                                                  NULL};
const struct gsi_source gsi_source_credentials_file = {"the credentials file", GSI_SCOPE_PROFILE,
                                                       ask_credentials_file, NULL};
const struct gsi_source gsi_source_config_file = {"the config file", GSI_SCOPE_PROFILE, ask_config_file,
                                                  NULL};
