/* Roles, assumed with other keys or with a web identity token. The other keys have their own cache
 * (credentials.h), and may in turn come from a role, which is how roles are chained. */
#include <strings.h>

#include "aws/call.h"
#include "aws/credentials.h"
#include "net/url.h"

struct role {
    struct gsi_identity *source; /* NULL for a web identity */
    struct gsi_client *client;
    struct gsi_call call;
};

static const struct {
    const char *name;
    enum gsi_scope scope;
} credential_sources[] = {
    {"Environment", GSI_SCOPE_ENVIRONMENT},
    {"EcsContainer", GSI_SCOPE_CONTAINER},
    {"Ec2InstanceMetadata", GSI_SCOPE_INSTANCE},
};

static void release(void *state)
{
    struct role *role = state;
    gsi_call_free(&role->call);
    gsi_client_close(role->client);
    gsi_credentials_free(role->source);
    free(role);
}

static struct role *open_role(struct gsi_credential_lookup *lookup, struct gsi_identity *source)
{
    struct role *role = gsi_alloc(1, sizeof *role);
    role->source = source;
    role->client = gsi_client_open(lookup->task, lookup->session, source, lookup->session->region);
    lookup->state = role;
    return role;
}

static void add_field(struct gsi_buf *form, const char *name, const char *value)
{
    if (value) {
        gsi_buf_printf(form, "&%s=", name);
        gsi_buf_add_escaped(form, value, "");
    }
}

static struct gsi_buf *begin_form(struct role *role, enum gsi_op op, const char *arn,
                                  const char *session_name)
{
    struct gsi_buf *form = &role->call.body;
    form->size = 0;
    gsi_buf_printf(form, "Action=%s&Version=2011-06-15", gsi_op_name(op));
    add_field(form, "RoleArn", arn);
    if (session_name)
        add_field(form, "RoleSessionName", session_name);
    else
        gsi_buf_printf(form, "&RoleSessionName=add-gsi-%.0f", gsi_session_time(role->client->session));
    return form;
}

static enum gsi_answer await_keys(struct gsi_credential_lookup *lookup)
{
    struct role *role = lookup->state;
    if (!gsi_call_poll(&role->call))
        return GSI_PENDING;
    return gsi_call_ok(&role->call) ? gsi_source_found_in(lookup, role->call.json, "SessionToken")
                                    : GSI_BROKEN;
}

/* The sources that may give the keys to assume the role with; 0 with the task's error set. */
static unsigned scope_of_source_profile(struct gsi_credential_lookup *lookup, const char *name)
{
    const json_t *profile = json_object_get(lookup->session->config.profiles, name);
    if (!profile) {
        gsi_source_fail(lookup, "its source_profile \"%s\" does not exist. Add it, or correct the name",
                        name);
        return 0;
    }
    if (gsi_section_text(profile, "aws_access_key_id"))
        return GSI_SCOPE_PROFILE; /* a source's own keys outrank its role, so a profile may name itself */
    for (const struct gsi_credential_lookup *link = lookup; link; link = link->parent) {
        if (strcmp(link->profile_name, name) == 0) {
            gsi_source_fail(
                lookup, "source_profile leads in a loop back to \"%s\". End it at a profile with keys", name);
            return 0;
        }
    }
    return GSI_SCOPE_PROFILE | GSI_SCOPE_ROLE;
}

static unsigned scope_of_credential_source(struct gsi_credential_lookup *lookup, const char *name)
{
    for (size_t i = 0; i < GSI_COUNT(credential_sources); i++)
        if (strcasecmp(name, credential_sources[i].name) == 0)
            return credential_sources[i].scope;
    gsi_source_fail(
        lookup, "credential_source is \"%s\". Use Environment, EcsContainer or Ec2InstanceMetadata", name);
    return 0;
}

static struct role *open_role_with_source(struct gsi_credential_lookup *lookup)
{
    const char *profile = gsi_section_text(lookup->profile, "source_profile");
    const char *source = gsi_section_text(lookup->profile, "credential_source");
    if (!profile == !source) {
        gsi_source_fail(lookup, "role_arn needs either source_profile or credential_source. Set exactly one");
        return NULL;
    }
    unsigned scope =
        profile ? scope_of_source_profile(lookup, profile) : scope_of_credential_source(lookup, source);
    if (!scope)
        return NULL;
    return open_role(lookup,
                     gsi_credentials_for_role(lookup, profile ? profile : lookup->profile_name, scope));
}

static enum gsi_answer ask_role(struct gsi_credential_lookup *lookup)
{
    const json_t *profile = lookup->profile;
    const char *arn = gsi_section_text(profile, "role_arn");
    if (!arn || gsi_section_text(profile, "web_identity_token_file"))
        return GSI_ABSENT;
    struct role *role = lookup->state ? lookup->state : open_role_with_source(lookup);
    if (!role)
        return GSI_BROKEN;
    if (!role->call.busy) {
        struct gsi_buf *form =
            begin_form(role, GSI_OP_ASSUME_ROLE, arn, gsi_section_text(profile, "role_session_name"));
        add_field(form, "ExternalId", gsi_section_text(profile, "external_id"));
        add_field(form, "DurationSeconds", gsi_section_text(profile, "duration_seconds"));
        gsi_call_start(&role->call, role->client, GSI_OP_ASSUME_ROLE, 0);
    }
    return await_keys(lookup);
}

/* Environment variables count only if keys in the environment would. */
static const char *web_setting(const struct gsi_credential_lookup *lookup, const char *variable,
                               const char *key)
{
    const char *value = lookup->scope & GSI_SCOPE_ENVIRONMENT ? gsi_env(variable) : NULL;
    return value ? value : gsi_section_text(lookup->profile, key);
}

static enum gsi_answer ask_web_identity(struct gsi_credential_lookup *lookup)
{
    const char *path = web_setting(lookup, "AWS_WEB_IDENTITY_TOKEN_FILE", "web_identity_token_file");
    const char *arn = web_setting(lookup, "AWS_ROLE_ARN", "role_arn");
    if (!path)
        return GSI_ABSENT;
    if (!arn)
        return gsi_source_fail(lookup, "there is a token file but no role. Set AWS_ROLE_ARN or role_arn");
    struct role *role = lookup->state ? lookup->state : open_role(lookup, NULL);
    if (!role->call.busy) {
        char *token = gsi_source_read_token(lookup, path); /* each time: it is rotated */
        if (!token)
            return GSI_BROKEN;
        struct gsi_buf *form = begin_form(role, GSI_OP_ASSUME_ROLE_WITH_WEB_IDENTITY, arn,
                                          web_setting(lookup, "AWS_ROLE_SESSION_NAME", "role_session_name"));
        add_field(form, "WebIdentityToken", token);
        free(token);
        gsi_call_start(&role->call, role->client, GSI_OP_ASSUME_ROLE_WITH_WEB_IDENTITY, 0);
    }
    return await_keys(lookup);
}

const struct gsi_source gsi_source_role = {"an assumed role", GSI_SCOPE_ROLE, ask_role, release, true};
const struct gsi_source gsi_source_web_identity = {"a web identity", GSI_SCOPE_PROFILE, ask_web_identity,
                                                   release, true};
