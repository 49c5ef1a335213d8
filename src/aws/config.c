#include "aws/config.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <stdio.h>
#include <strings.h>

#include <ini.h>
#include <uv.h>

#define FILE_LIMIT (8 * GSI_MB)
#define BLANKS " \t"
#define NO_BREAK_SPACE "\xC2\xA0"

enum { LINE_LIMIT = 64 * 1024 };

/* inih cuts section names at 49 bytes and does not tell how far a line is indented, so the function that
 * feeds it lines keeps track of both. */
struct parser {
    const char *rest;
    int line;
    json_t *sections; /* by heading */
    json_t *section;
    json_t *value; /* of the last key that was not nested, to which deeper lines belong */
    size_t value_indent;
    size_t indent;
    const char *problem;
};

const char *gsi_env(const char *variable)
{
    const char *value = variable ? getenv(variable) : NULL;
    return value && *value ? value : NULL;
}

const char *gsi_section_text(const json_t *section, const char *key)
{
    const char *value = json_string_value(json_object_get(section, key));
    return value && *value ? value : NULL;
}

const char *gsi_config_text(const struct gsi_config *config, const char *variable, const char *key)
{
    const char *value = gsi_env(variable);
    return value || !key ? value
                         : gsi_section_text(json_object_get(config->profiles, config->profile_name), key);
}

bool gsi_config_flag(const struct gsi_config *config, const char *variable, const char *key)
{
    const char *value = gsi_config_text(config, variable, key);
    return value && strcasecmp(value, "true") == 0;
}

char *gsi_config_path(const char *path)
{
    char home[PATH_MAX];
    size_t size = sizeof home;
    if (path && strncmp(path, "~/", 2) == 0 && uv_os_homedir(home, &size) == 0)
        return gsi_format("%s%s", home, path + 1);
    return gsi_strdup(path);
}

bool gsi_config_read_file(const char *path, struct gsi_buf *text, struct gsi_error *error)
{
    FILE *file = fopen(path, "rbe");
    int cause = file ? 0 : errno;
    while (!cause && !feof(file)) {
        text->size += fread(gsi_buf_reserve(text, BUFSIZ), 1, BUFSIZ, file);
        cause = ferror(file) ? errno : text->size > FILE_LIMIT ? EFBIG : 0;
    }
    if (file)
        (void)fclose(file);
    if (cause) {
        gsi_fail(error, GSI_E_CREDENTIALS, "cannot read %s: %s", path, strerror(cause));
    } else if (strlen(gsi_buf_text(text)) != text->size) {
        gsi_fail(error, GSI_E_CREDENTIALS, "%s is not UTF-8 text. Save it as UTF-8", path);
        cause = EILSEQ;
    } else if (strncmp(text->data, "\xEF\xBB\xBF", 3) == 0) {
        text->size -= 3;
        memmove(text->data, text->data + 3, text->size + 1);
    }
    errno = cause;
    return !cause;
}

/* Unlike gsi_json_object_in, it takes names that are not UTF-8. */
static json_t *section_named(json_t *sections, struct gsi_span name)
{
    if (!json_object_getn(sections, name.data, name.size))
        json_object_setn_new_nocheck(sections, name.data, name.size, json_object());
    return json_object_getn(sections, name.data, name.size);
}

static struct gsi_span strip(struct gsi_span text, const char *characters)
{
    while (text.size && strchr(characters, text.data[text.size - 1]))
        text.size--;
    while (text.size && strchr(characters, text.data[0]))
        text.data++, text.size--;
    return text;
}

static bool is_nested(const struct parser *parser)
{
    return parser->value && parser->indent > parser->value_indent;
}

/* Notes the line's place, and returns whether inih is to see it. */
static bool place_line(struct parser *parser, const char *line)
{
    parser->indent = strspn(line, BLANKS);
    const char *text = line + parser->indent;
    if (!*text || *text == '#' || *text == ';')
        return false;
    if (is_nested(parser) && json_is_string(parser->value)) {
        char *joined = gsi_format("%s\n%s", json_string_value(parser->value), text);
        if (strlen(joined) >= LINE_LIMIT)
            parser->problem = "the value is longer than 64 KB";
        json_string_set_nocheck(parser->value, joined);
        free(joined);
        return false;
    }
    if (*text == '[') {
        struct gsi_span heading = {text + 1, strcspn(text + 1, "]")};
        parser->section = section_named(parser->sections, strip(heading, BLANKS));
        parser->value = NULL;
    }
    return true;
}

static char *on_line_wanted(char *line, int room, void *user)
{
    struct parser *parser = user;
    if (!*parser->rest || parser->problem)
        return NULL;
    parser->line++;
    size_t length = strcspn(parser->rest, "\r\n");
    if (length + 1 >= (size_t)room) {
        parser->problem = "the line is longer than 64 KB";
        return NULL;
    }
    memcpy(line, parser->rest, length);
    line[length] = '\0';
    parser->rest += length;
    parser->rest += *parser->rest == '\r';
    parser->rest += *parser->rest == '\n';
    if (!place_line(parser, line))
        line[0] = '\0';
    return line;
}

/* Some SDKs allow quotes and a comment after the value, and a value pasted from a web page may come with a
 * no-break space. No setting that is read here holds any of them, except a command. */
static struct gsi_span bare_value(const char *key, const char *text)
{
    if (strcmp(key, "credential_process") == 0)
        return gsi_span_of(text);
    while (strncmp(text, NO_BREAK_SPACE, 2) == 0)
        text += 2;
    size_t end = 0;
    while (text[end] && !(strchr("#;", text[end]) && (end == 0 || strchr(BLANKS, text[end - 1]))))
        end++;
    struct gsi_span value = strip((struct gsi_span){text, end}, BLANKS);
    while (value.size >= 2 && memcmp(value.data + value.size - 2, NO_BREAK_SPACE, 2) == 0)
        value.size -= 2;
    return strip(value, BLANKS "\"'");
}

static int on_setting(void *user, const char *cut_section, const char *name, const char *text)
{
    (void)cut_section;
    struct parser *parser = user;
    json_t *table = is_nested(parser) ? parser->value : parser->section;
    if (!table) {
        parser->problem = "a setting comes before the first [section]";
        return 1;
    }
    char *key = gsi_strdup(name);
    for (char *at = key; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    struct gsi_span bare = bare_value(key, text);
    const char *earlier = gsi_section_text(table, key);
    if (earlier && !gsi_span_is(bare, earlier))
        parser->problem = "this setting already has another value in the same section";
    json_t *value = bare.size ? json_stringn_nocheck(bare.data, bare.size) : json_object();
    json_object_set_new_nocheck(table, key, value);
    if (!is_nested(parser)) {
        parser->value = value;
        parser->value_indent = parser->indent;
    }
    free(key);
    return 1;
}

/* inih's options are global, and the program around this library may have its own. */
static int run_inih(struct parser *parser)
{
    bool multiline = ini_allow_multiline, comments = ini_allow_inline_comments, stack = ini_use_stack;
    int max_line = ini_max_line;
    ini_allow_multiline = ini_allow_inline_comments = false;
    ini_use_stack = true;
    ini_max_line = LINE_LIMIT;
    int bad_line = ini_parse_stream(on_line_wanted, parser, on_setting, parser);
    ini_allow_multiline = multiline;
    ini_allow_inline_comments = comments;
    ini_use_stack = stack;
    ini_max_line = max_line;
    return bad_line;
}

/* A missing file has no sections. Errors never quote a line: it may hold a secret. */
static bool load_sections(const char *variable, const char *usual_path, json_t *sections,
                          struct gsi_error *error)
{
    char *path = gsi_config_path(gsi_env(variable) ? gsi_env(variable) : usual_path);
    struct gsi_buf text = {0};
    struct gsi_error failure = {0};
    if (gsi_config_read_file(path, &text, &failure)) {
        struct parser parser = {.rest = text.data, .sections = sections};
        int bad_line = run_inih(&parser);
        if (bad_line || parser.problem)
            gsi_fail(&failure, GSI_E_CREDENTIALS, "%s:%d: %s. Correct that line", path,
                     bad_line ? bad_line : parser.line,
                     bad_line ? "expected [section] or name = value" : parser.problem);
    } else if (errno == ENOENT || errno == ENOTDIR) {
        failure.code = GSI_OK;
    }
    gsi_buf_free(&text);
    free(path);
    return !failure.code || gsi_fail_with(error, &failure);
}

/* Files `section` under NAME if its heading is `kind NAME`. */
static void file_section(json_t *by_name, const char *kind, const char *heading, json_t *section)
{
    size_t length = strlen(kind);
    if (strncmp(heading, kind, length) == 0 && strspn(heading + length, BLANKS))
        json_object_update(section_named(by_name, strip(gsi_span_of(heading + length), BLANKS "\"'")),
                           section);
}

static bool load_files(struct gsi_config *config, struct gsi_error *error)
{
    json_t *sections = json_object();
    bool ok = load_sections("AWS_CONFIG_FILE", "~/.aws/config", sections, error) &&
              load_sections("AWS_SHARED_CREDENTIALS_FILE", "~/.aws/credentials", config->credentials, error);
    const char *heading;
    json_t *section;
    json_object_foreach (sections, heading, section) {
        if (strcmp(heading, "default") == 0)
            json_object_update(gsi_json_object_in(config->profiles, heading), section);
        file_section(config->profiles, "profile", heading, section);
        file_section(config->services, "services", heading, section);
    }
    json_object_foreach (config->credentials, heading, section)
        json_object_update(section_named(config->profiles, gsi_span_of(heading)), section);
    json_decref(sections);
    return ok;
}

bool gsi_config_load(struct gsi_config *config, const char *profile, struct gsi_error *error)
{
    config->profile_from_flag = profile != NULL;
    if (!profile)
        profile = gsi_env("AWS_PROFILE") ? gsi_env("AWS_PROFILE") : gsi_env("AWS_DEFAULT_PROFILE");
    config->profile_name = gsi_strdup(profile ? profile : "default");
    config->profiles = json_object();
    config->credentials = json_object();
    config->services = json_object();
    if (!load_files(config, error))
        return false;
    if (strcmp(config->profile_name, "default") != 0 &&
        !json_object_get(config->profiles, config->profile_name))
        return gsi_fail(error, GSI_E_CREDENTIALS,
                        "there is no profile \"%s\" in the AWS config or credentials file. "
                        "`aws configure list-profiles` shows the names",
                        config->profile_name);
    return true;
}

void gsi_config_free(struct gsi_config *config)
{
    free(config->profile_name);
    json_decref(config->profiles);
    json_decref(config->credentials);
    json_decref(config->services);
    *config = (struct gsi_config){0};
}
