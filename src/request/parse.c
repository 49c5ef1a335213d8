/* A command line, word by word. Options may come before the command, as they may with the AWS CLI. */
#include <stdio.h>

#include "request/options.h"

enum { NAME_BYTES = 64 };

struct cursor {
    char *const *at;
    char *const *end;
    bool options_ended;
};

/* An option, or without a name an argument. */
struct term {
    char name[NAME_BYTES];
    const char *value;
};

static bool read_short(const char *word, struct term *term, struct gsi_error *error)
{
    const struct gsi_option_info *option;
    for (size_t i = 0; (option = gsi_option_at(i)); i++) {
        if (option->letter == word[1] && !word[2]) {
            (void)snprintf(term->name, sizeof term->name, "%s", option->name);
            return true;
        }
    }
    if (gsi_option_find(GSI_COMMAND_APPLY, word + 1))
        return gsi_fail(error, GSI_E_USAGE, "unknown option %s. Did you mean -%s?", word, word);
    return gsi_fail(error, GSI_E_USAGE,
                    "unknown option %s. A table whose name starts with a dash goes after --", word);
}

static bool read_long(const char *word, struct term *term, struct gsi_error *error)
{
    const char *name = word + 2;
    size_t length = strcspn(name, "=");
    if (!length)
        return gsi_fail(error, GSI_E_USAGE, "an option has no name before its =");
    (void)snprintf(term->name, sizeof term->name, "%.*s", (int)length, name);
    term->value = name[length] ? name + length + 1 : NULL;
    return true;
}

/* False at the end, and on failure. */
static bool read_term(struct cursor *cursor, struct term *term, struct gsi_error *error)
{
    *term = (struct term){0};
    if (!cursor->options_ended && cursor->at < cursor->end && strcmp(*cursor->at, "--") == 0) {
        cursor->options_ended = true;
        cursor->at++;
    }
    if (cursor->at == cursor->end)
        return false;
    const char *word = *cursor->at++;
    if (cursor->options_ended || word[0] != '-' || !word[1]) {
        term->value = word;
        return true;
    }
    if (!(word[1] == '-' ? read_long : read_short)(word, term, error))
        return false;

    /* An option is never taken for a value: `--log $UNSET --dry-run` must not apply anything. */
    const struct gsi_option_row *option = gsi_option_find(GSI_COMMAND_APPLY, term->name);
    if (option && option->info.value && !term->value && cursor->at < cursor->end &&
        strncmp(*cursor->at, "--", 2) != 0)
        term->value = *cursor->at++;
    return true;
}

struct gsi_request *gsi_request_parse(size_t count, char *const *words, struct gsi_error *error)
{
    const struct cursor start = {words, words + count};
    struct cursor cursor = start;
    struct term term;
    /* An unknown option ends the search, since the word after it may be its value. */
    while (read_term(&cursor, &term, error) && term.name[0])
        if (!gsi_option_find(GSI_COMMAND_APPLY, term.name))
            gsi_option_fail_unknown(term.name, error);
    if (error->code)
        return NULL;
    struct gsi_request *request = gsi_request_new(term.value ? term.value : "", error);

    char *const *after_command = cursor.at;
    for (cursor = start; !error->code && read_term(&cursor, &term, error);) {
        if (term.name[0])
            gsi_request_set(request, term.name, term.value, error);
        else if (cursor.at != after_command)
            gsi_request_add_table(request, term.value, error);
    }
    if (!error->code)
        return request;
    gsi_request_free(request);
    return NULL;
}
