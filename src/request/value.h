/* Reading an option's value: numbers, durations, choices. Independent of the locale. */
#ifndef GSI_REQUEST_VALUE_H
#define GSI_REQUEST_VALUE_H

#include "request/options.h"

#define GSI_LONGEST_DURATION_MS (365 * 86400e3)

/* Checks `text` and stores it in the option's member of `request`, if it has one. Fails with GSI_E_USAGE. */
bool gsi_value_store(struct gsi_request *request, const struct gsi_option_row *option, const char *text,
                     struct gsi_error *error);

#endif
