#include "dataio/item_fault.h"

#include <string.h>

/* Phrases of DynamoDB and of the emulators. */
static const struct {
    const char *reason;
    const char *phrases[5];
} faults[] = {
    {"it is larger than the table allows", {"Item size has exceeded", "Item size to update has exceeded"}},
    {"a key attribute of the table or an index has the wrong type",
     {"Type mismatch for Index Key", "Type mismatch for key", "index key to unsupported type"}},
    {"a key attribute of the table or an index is too long",
     {"Size limit exceeded for Index Key", "Size of hashkey has exceeded",
      "size of all range keys has exceeded"}},
    {"a key attribute of the table or an index is empty",
     {"contain an empty string", "contain an empty binary"}},
    {"a key attribute of the table or an index is not valid",
     {"secondary index key is not supported", "secondary index key to a value that is not supported",
      "invalid size for key", "Missing the key"}},
    {"another item has the same key", {"list of item keys contains duplicates"}},
    {"it is nested too deeply", {"Nesting Levels have exceeded"}},
    {"it has a number that DynamoDB cannot store",
     {"significant digits in a Number", "Number overflow", "Number underflow",
      "converted to a numeric value"}},
    {"it has a set that is empty or repeats a member",
     {"may not be empty", "sets should not be empty", "Input collection"}},
    {"it has a value that is not valid", {"Supplied AttributeValue", "Null attribute value types"}},
    {"it has an attribute name that is empty or too long",
     {"Empty attribute name", "Attribute name is too large"}},
};

const char *gsi_item_fault(const struct gsi_error *error)
{
    if (gsi_error_is(error, "ItemCollectionSizeLimitExceededException"))
        return "the items with its partition key would pass the 10 GB that a table with an LSI allows";
    if (error->code && error->http_status == 413)
        return "it is too large for one request";
    for (size_t i = 0; i < GSI_COUNT(faults) && gsi_error_is(error, "ValidationException"); i++)
        for (const char *const *phrase = faults[i].phrases; *phrase; phrase++)
            if (strstr(error->message, *phrase))
                return faults[i].reason;
    return NULL;
}

/* Such as "Value '{...}' at 'requestItems' failed to satisfy constraint". A long message may lack the end. */
void gsi_error_drop_quoted_request(struct gsi_error *error)
{
    char *start = strstr(error->message, "Value '");
    if (!start)
        return;
    const char *rest = "";
    for (const char *at = start; (at = strstr(at + 1, "' failed to satisfy"));) {
        const char *member = memrchr(start, '\'', (size_t)(at - start));
        if (member && member - start > 5 && memcmp(member - 5, "' at ", 5) == 0)
            rest = member - strlen(" at ");
    }
    memmove(start + strlen("Value"), rest, strlen(rest) + 1);
}
