#include "table/refusal.h"

#include <ctype.h>
#include <string.h>

struct pattern {
    const char *aws_type;
    const char *phrase;
};

static bool continues_name(char character)
{
    return isalnum((unsigned char)character) || character == '_' || character == '-';
}

/* Messages repeat the user's names, so a match inside a longer name does not count. */
static const char *find_phrase(const char *message, const char *phrase)
{
    for (const char *at = strcasestr(message, phrase); at; at = strcasestr(at + 1, phrase))
        if (!*phrase || ((at == message || !continues_name(at[-1])) && !continues_name(at[strlen(phrase)])))
            return at;
    return NULL;
}

bool gsi_refusal_says(const struct gsi_error *error, const char *aws_type, const char *phrase)
{
    return gsi_error_is(error, aws_type) && find_phrase(error->message, phrase);
}

static bool matches_any(const struct gsi_error *error, const struct pattern *patterns, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (gsi_refusal_says(error, patterns[i].aws_type, patterns[i].phrase))
            return true;
    return false;
}

bool gsi_refusal_is_temporary(const struct gsi_error *error)
{
    /* Any other LimitExceededException is a quota: 20 indexes, the account's capacity, decreases a day. */
    static const struct pattern patterns[] = {
        {"ResourceInUseException", ""},
        {"LimitExceededException", "simultaneously"},
        {"LimitExceededException", "too many operations"},
        {"LimitExceededException", "being updated"},
        {"ValidationException", "must be ACTIVE"},
        {"ValidationException", "is in UPDATING state"},
        {"ValidationException", "while the replica is being added"},
        {"ContinuousBackupsUnavailableException", ""},
        {"ConcurrentUpdateException", ""},
    };
    /* moto gives a table one stream in its life, and says this when asked for a second. */
    bool never = gsi_refusal_says(error, "ResourceInUseException", "Cannot enable stream");
    return matches_any(error, patterns, GSI_COUNT(patterns)) && !never && !gsi_refusal_is_repeat(error);
}

bool gsi_refusal_is_repeat(const struct gsi_error *error)
{
    static const struct pattern patterns[] = {
        {"ResourceInUseException", "already exists"},
        {"ValidationException", "already exists"},
        {"ValidationException", "will not change"},
        {"ValidationException", "already has an enabled stream"},
        {"ValidationException", "does not have an enabled stream"},
        {"ValidationException", "no stream to disable"},
        {"ValidationException", "is already enabled"},
        {"ValidationException", "must be DISABLED or ENABLE_FAILED"},
    };
    return matches_any(error, patterns, GSI_COUNT(patterns));
}

bool gsi_refusal_is_denial(const struct gsi_error *error)
{
    return gsi_error_is(error, "AccessDeniedException") || gsi_error_is(error, "AccessDenied") ||
           (error->code && error->http_status == 403);
}

bool gsi_refusal_is_unknown_operation(const struct gsi_error *error)
{
    return gsi_error_is(error, "UnknownOperationException") || gsi_error_is(error, "InvalidAction") ||
           (error->code && (error->http_status == 404 || error->http_status == 501));
}

/* Blanks out each string of `value`, at any depth, wherever the message echoes it. */
static void blank_echoes(char *message, json_t *value)
{
    const char *text = json_string_value(value);
    size_t length = json_string_length(value);
    for (const char *at = message; length && (at = find_phrase(at, text)); at += length)
        memset(message + (at - message), ' ', length);
    for (size_t i = 0; i < json_array_size(value); i++)
        blank_echoes(message, json_array_get(value, i));
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at))
        blank_echoes(message, json_object_iter_value(at));
}

bool gsi_refusal_rules_out_index_changes(const struct gsi_error *error, json_t *request)
{
    static const struct pattern patterns[] = {
        {"ValidationException", "not supported"},
        {"ValidationException", "not yet supported"},
        {"ValidationException", "unsupported"},
        {"ValidationException", "not implemented"},
    };
    struct gsi_error unechoed = *error;
    blank_echoes(unechoed.message, request);
    return gsi_error_is(error, "UnknownOperationException") || (error->code && error->http_status == 501) ||
           (matches_any(&unechoed, patterns, GSI_COUNT(patterns)) && strcasestr(unechoed.message, "index"));
}
