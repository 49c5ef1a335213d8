#include "aws/source.h"

#include <time.h>

#include "net/url.h"

enum gsi_answer gsi_source_fail(struct gsi_credential_lookup *lookup, const char *format, ...)
{
    char text[sizeof lookup->task->error.message] = "";
    GSI_APPEND_ARGUMENTS(text, format);
    gsi_fail(&lookup->task->error, GSI_E_CREDENTIALS, "%s", text);
    return GSI_BROKEN;
}

/* Such as "2027-01-02T08:00:00.5+01:00". A time without a zone is in UTC. */
static bool parse_time(const char *text, double *epoch_s)
{
    struct tm parts = {0}, zone = {0};
    const char *rest = strptime(text, "%Y-%m-%d", &parts);
    rest = rest && *rest && strchr("Tt ", *rest) ? strptime(rest + 1, "%H:%M:%S", &parts) : NULL;
    if (rest && *rest == '.')
        rest += 1 + strspn(rest + 1, "0123456789");
    if (rest && *rest && strcmp(rest, "UTC") != 0 && strcmp(rest, "z") != 0) {
        rest = strptime(rest, "%z", &zone);
        rest = rest && *rest ? NULL : rest;
    }
    *epoch_s = (double)(timegm(&parts) - zone.tm_gmtoff);
    return rest != NULL;
}

enum gsi_answer gsi_source_found(struct gsi_credential_lookup *lookup, const char *id, const char *secret,
                                 const char *token, const char *expiration)
{
    if (!*id)
        return gsi_source_fail(lookup, "the access key id is missing");
    if (!secret || !*secret)
        return gsi_source_fail(lookup, "the secret access key is missing. Set it beside the access key id");
    if (!gsi_http_is_word(id) || (token && !gsi_http_is_word(token)))
        return gsi_source_fail(lookup,
                               "the %s holds a space or another character that cannot be sent. Remove it",
                               gsi_http_is_word(id) ? "session token" : "access key id");
    double expires_s = 0;
    if (expiration && *expiration && !parse_time(expiration, &expires_s))
        return gsi_source_fail(lookup, "the expiration is not a time such as 2027-01-02T08:00:00Z");
    lookup->keys = (struct gsi_keys){.id = gsi_strdup(id),
                                     .secret = gsi_strdup(secret),
                                     .token = token && *token ? gsi_strdup(token) : NULL,
                                     .expires_s = expires_s};
    return GSI_FOUND;
}

enum gsi_answer gsi_source_found_in(struct gsi_credential_lookup *lookup, const json_t *object,
                                    const char *token_member)
{
    return gsi_source_found(lookup, gsi_json_text(object, "AccessKeyId"),
                            gsi_json_text(object, "SecretAccessKey"), gsi_json_text(object, token_member),
                            gsi_json_text(object, "Expiration"));
}

char *gsi_source_read_token(struct gsi_credential_lookup *lookup, const char *path)
{
    struct gsi_buf text = {0};
    char *full_path = gsi_config_path(path);
    bool ok = gsi_config_read_file(full_path, false, &text, &lookup->task->error);
    free(full_path);
    while (ok && text.size && strchr(" \t\r\n", text.data[text.size - 1]))
        text.size--;
    if (ok && text.size)
        return gsi_buf_text(&text);
    gsi_source_fail(lookup, "the token file %s is empty", path);
    gsi_buf_free(&text);
    return NULL;
}
