#include "table/refusal.h"

#include <string.h>

struct saying {
    const char *aws_type;
    const char *words;
};

bool gsi_refusal_says(const struct gsi_error *error, const char *aws_type, const char *words)
{
    return gsi_error_is(error, aws_type) && strcasestr(error->message, words);
}

static bool says_any(const struct gsi_error *error, const struct saying *sayings, size_t count)
{
    for (size_t i = 0; i < count; i++)
        if (gsi_refusal_says(error, sayings[i].aws_type, sayings[i].words))
            return true;
    return false;
}

bool gsi_refusal_passes(const struct gsi_error *error)
{
    /* Any other LimitExceededException is a quota: 20 indexes, the account's capacity, decreases a day. */
    static const struct saying sayings[] = {
        {"ResourceInUseException", ""},
        {"LimitExceededException", "simultaneously"},
        {"LimitExceededException", "too many operations"},
        {"LimitExceededException", "being updated"},
        {"ValidationException", "must be ACTIVE"},
        {"ContinuousBackupsUnavailableException", ""},
        {"ConcurrentUpdateException", ""},
    };
    /* moto gives a table one stream in its life, and says this of any other. */
    bool never = gsi_refusal_says(error, "ResourceInUseException", "Cannot enable stream");
    return says_any(error, sayings, GSI_COUNT(sayings)) && !never && !gsi_refusal_is_repeat(error);
}

bool gsi_refusal_is_repeat(const struct gsi_error *error)
{
    static const struct saying sayings[] = {
        {"ResourceInUseException", "already exists"},
        {"ValidationException", "already exists"},
        {"ValidationException", "will not change"},
        {"ValidationException", "already has an enabled stream"},
        {"ValidationException", "does not have an enabled stream"},
        {"ValidationException", "no stream to disable"},
        {"ValidationException", "is already enabled"},
        {"ValidationException", "must be DISABLED or ENABLE_FAILED"},
    };
    return says_any(error, sayings, GSI_COUNT(sayings));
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

bool gsi_refusal_rules_out_index_changes(const struct gsi_error *error)
{
    static const struct saying sayings[] = {
        {"ValidationException", "not supported"},
        {"ValidationException", "not yet supported"},
        {"ValidationException", "unsupported"},
        {"ValidationException", "not implemented"},
    };
    return gsi_error_is(error, "UnknownOperationException") || (error->code && error->http_status == 501) ||
           (says_any(error, sayings, GSI_COUNT(sayings)) && strcasestr(error->message, "index"));
}
