#include "base/error.h"

#include <string.h>

static const struct {
    const char *name;
    int exit_status;
} codes[] = {
    [GSI_OK] = {"ok", 0},
    [GSI_E_USAGE] = {"usage", 2},
    [GSI_E_FILE] = {"file", 2},
    [GSI_E_CREDENTIALS] = {"credentials", 1},
    [GSI_E_NETWORK] = {"network", 1},
    [GSI_E_SERVICE] = {"service", 1},
    [GSI_E_STATE] = {"state", 1},
    [GSI_E_SYSTEM] = {"system", 1},
    [GSI_E_DATA] = {"data", 3},
    [GSI_E_REFUSED] = {"refused", 4},
    [GSI_E_CONSENT] = {"needs_consent", 4},
    [GSI_E_BUSY] = {"busy", 4},
    [GSI_E_PENDING] = {"changes_pending", 5},
    [GSI_E_TIME_LIMIT] = {"time_limit", 75},
    [GSI_E_CANCELLED] = {"cancelled", 130},
};

const char *gsi_code_name(enum gsi_code code)
{
    return codes[code].name;
}

int gsi_code_exit_status(enum gsi_code code)
{
    return codes[code].exit_status;
}

GSI_PRINTF(2, 3) static void append(struct gsi_error *error, const char *format, ...)
{
    GSI_APPEND_ARGUMENTS(error->message, format);
}

bool gsi_fail(struct gsi_error *error, enum gsi_code code, const char *format, ...)
{
    if (error->code)
        return false;
    *error = (struct gsi_error){.code = code};
    GSI_APPEND_ARGUMENTS(error->message, format);
    return false;
}

bool gsi_fail_with(struct gsi_error *error, const struct gsi_error *cause)
{
    if (!error->code)
        *error = *cause;
    return false;
}

bool gsi_error_wrap(struct gsi_error *error, const char *format, ...)
{
    struct gsi_error inner = *error;
    error->message[0] = '\0';
    GSI_APPEND_ARGUMENTS(error->message, format);
    append(error, ": %s", inner.message);
    return false;
}

bool gsi_error_advise(struct gsi_error *error, const char *format, ...)
{
    size_t used = strlen(error->message);
    append(error, "%s ", used && error->message[used - 1] == '.' ? "" : ".");
    GSI_APPEND_ARGUMENTS(error->message, format);
    return false;
}

bool gsi_error_is(const struct gsi_error *error, const char *aws_type)
{
    return error->code && strcmp(error->aws_type, aws_type) == 0;
}
