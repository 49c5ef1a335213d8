/* The commands that a report suggests, spelled for a POSIX shell. */
#include "request/options.h"

static void add_word(struct gsi_buf *line, const char *word)
{
    static const char plain[] = GSI_LETTERS GSI_DIGITS "_-+=,.:/@%";
    /* zsh expands a word that starts with an equals sign. */
    if (word[0] && word[0] != '=' && !word[strspn(word, plain)]) {
        gsi_buf_add_text(line, word);
        return;
    }
    gsi_buf_add_text(line, "'");
    for (; *word; word++) {
        if (*word == '\'')
            gsi_buf_add_text(line, "'\\''");
        else
            gsi_buf_add(line, word, 1);
    }
    gsi_buf_add_text(line, "'");
}

/* A new string: the URL without any user name and password. */
static char *without_secret(const char *url)
{
    const char *scheme_end = strstr(url, "://");
    const char *host = scheme_end ? scheme_end + 3 : url;
    const char *at = strrchr(host, '@');
    return gsi_format("%.*s%s", (int)(host - url), url, at ? at + 1 : host);
}

static void add_option(struct gsi_buf *line, const struct gsi_option_info *option, const char *value)
{
    gsi_buf_printf(line, " --%s", option->name);
    if (!option->value)
        return;
    char *shown = strcmp(option->value, "URL") == 0 ? without_secret(value) : gsi_strdup(value);
    gsi_buf_add_text(line, strncmp(shown, "--", 2) == 0 ? "=" : " ");
    add_word(line, shown);
    free(shown);
}

static void add_table(struct gsi_buf *line, const char *table)
{
    if (table) {
        gsi_buf_add_text(line, " ");
        add_word(line, table);
    }
}

static bool mentions(const char *extra, const char *name)
{
    size_t length = strlen(name);
    for (const char *at = extra; at && (at = strstr(at, "--")); at += 2)
        if (strncmp(at + 2, name, length) == 0 && (at[2 + length] == ' ' || !at[2 + length]))
            return true;
    return false;
}

/* revert is given the old table, although it then works from the new one. */
static bool as_typed(const struct gsi_request *request, enum gsi_command command)
{
    return command == GSI_COMMAND_REVERT && request->before_turn.given;
}

/* The options of a derivation stay together, in their order. */
static void add_values(struct gsi_buf *line, const struct gsi_request *request,
                       const struct gsi_option_info *option, const json_t *values)
{
    size_t i;
    json_t *value;
    if (gsi_term_named(option->name) == GSI_TERM_KINDS) {
        json_array_foreach (values, i, value)
            add_option(line, option, json_string_value(value));
    } else if (gsi_json_is(json_array_get(request->terms, 0), "name", option->name)) {
        json_array_foreach (request->terms, i, value)
            add_option(line, &gsi_option_find(request->command, gsi_json_text(value, "name"))->info,
                       gsi_json_text(value, "value"));
    }
}

static void add_options(struct gsi_buf *line, const struct gsi_request *request, enum gsi_command command,
                        const char *extra)
{
    bool after_plan = request->command == GSI_COMMAND_PLAN && command == GSI_COMMAND_APPLY;
    const char *saved = after_plan ? gsi_request_get(request, "out") : NULL;
    if (saved)
        add_option(line, &gsi_option_find(command, "plan")->info, saved);

    const char *name;
    json_t *values;
    json_object_foreach (as_typed(request, command) ? request->before_turn.given : request->given, name,
                         values) {
        const struct gsi_option_row *option = gsi_option_find(command, name);
        bool reaches = option->reach == GSI_REACH_CHANGE ? !saved
                       : option->reach == GSI_REACH_SAME ? after_plan || command == request->command
                                                         : option->reach == GSI_REACH_ALL;
        bool replaced = !option->info.repeatable && mentions(extra, name);
        if (reaches && !replaced && gsi_option_is_for(option, command))
            add_values(line, request, &option->info, values);
    }
    if (extra && extra[0])
        gsi_buf_printf(line, " %s", extra);
}

char *gsi_request_command_line(const struct gsi_request *request, enum gsi_command command, const char *table,
                               const char *extra)
{
    if (as_typed(request, command))
        table = request->before_turn.table;
    const char *target = gsi_command_row(command)->table_count == 2 ? request->target : NULL;
    bool looks_like_option = (table && table[0] == '-') || (target && target[0] == '-');
    struct gsi_buf line = {0};
    gsi_buf_printf(&line, "add-gsi %s", gsi_command_name(command));
    if (looks_like_option) {
        add_options(&line, request, command, extra);
        gsi_buf_add_text(&line, " --");
    }
    add_table(&line, table);
    add_table(&line, target);
    if (!looks_like_option)
        add_options(&line, request, command, extra);
    return gsi_buf_text(&line);
}

char *gsi_request_target_options(const struct gsi_request *request)
{
    static const char *const names[] = {"target-profile", "target-region", "target-endpoint-url",
                                        "target-ca-bundle"};
    struct gsi_buf line = {0};
    for (size_t i = 0; i < GSI_COUNT(names); i++)
        if (gsi_request_get(request, names[i]))
            add_option(&line, &gsi_option_find(request->command, names[i])->info,
                       gsi_request_get(request, names[i]));
    gsi_text_make_valid(gsi_buf_text(&line));
    return gsi_buf_text(&line);
}
