#include "aws/config.h"

#include <ctype.h>
#include <errno.h>
#include <limits.h>
#include <strings.h>

#include "base/text_file.h"

#define BLANKS " \t"
#define NO_BREAK_SPACE "\xC2\xA0"

enum { LINE_LIMIT = 64 * 1024, MAX_ENTRIES = 200000 };

/* The dialect is that of Python's configparser, which the AWS CLI uses: a line that is indented more deeply
 * than a setting continues its value or, if that is empty, is a setting of its sub-table. */
struct parser {
    json_t *sections; /* by heading */
    json_t *section;
    json_t *value; /* of the last setting that was not nested */
    size_t value_indent;
    struct gsi_buf joined; /* that value with the lines that continue it, once there are any */
    size_t entries;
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

bool gsi_config_read_file(const char *path, bool optional, struct gsi_buf *text, struct gsi_error *error)
{
    int cause = gsi_text_file_read(path, GSI_AWS_FILE_MAX_MB * GSI_MB, NULL, text);
    if (cause == EFBIG)
        return gsi_fail(error, GSI_E_CREDENTIALS, "%s is larger than the limit of %d MB", path,
                        GSI_AWS_FILE_MAX_MB);
    if (cause && !(optional && (cause == ENOENT || cause == ENOTDIR)))
        return gsi_fail(error, GSI_E_CREDENTIALS, "cannot read %s: %s", path, strerror(cause));
    return strlen(text->data) == text->size ||
           gsi_fail(error, GSI_E_CREDENTIALS, "%s is not UTF-8 text. Save it as UTF-8", path);
}

/* Unlike gsi_json_object_in, this takes names that are not UTF-8. */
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

/* Some SDKs allow quotes and a comment after the value, and a value pasted from a web page may come with a
 * no-break space. No setting that is read here holds any of them, except a command. */
static struct gsi_span bare_value(const char *key, const char *text)
{
    if (strcmp(key, "credential_process") == 0)
        return strip(gsi_span_of(text), BLANKS);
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

static void end_value(struct parser *parser)
{
    if (parser->joined.size)
        json_string_setn_nocheck(parser->value, parser->joined.data, parser->joined.size);
    parser->joined.size = 0;
}

/* Returns what is wrong with the line, or NULL. Errors never quote a line: it may hold a secret. */
static const char *read_line(struct parser *parser, char *line)
{
    size_t indent = strspn(line, BLANKS);
    char *text = line + indent;
    bool nested = parser->value && indent > parser->value_indent;
    if (!*text || *text == '#' || *text == ';')
        return NULL;
    if (nested && json_is_string(parser->value)) {
        gsi_buf_printf(&parser->joined, "%s\n%s", parser->joined.size ? "" : json_string_value(parser->value),
                       text);
        return parser->joined.size < LINE_LIMIT ? NULL : "the value is longer than 64 KB";
    }
    end_value(parser);
    if (++parser->entries > MAX_ENTRIES)
        return "the file is past the limit of 200,000 sections and settings";
    size_t end = strcspn(text, *text == '[' ? "]" : "=:");
    if (!end || !text[end])
        return "expected [section] or name = value";
    if (*text == '[') {
        parser->section =
            section_named(parser->sections, strip((struct gsi_span){text + 1, end - 1}, BLANKS));
        parser->value = NULL;
        return NULL;
    }
    json_t *table = nested ? parser->value : parser->section;
    if (!table)
        return "a setting comes before the first [section]";

    text[strip((struct gsi_span){text, end}, BLANKS).size] = '\0';
    for (char *at = text; *at; at++)
        *at = (char)tolower((unsigned char)*at);
    struct gsi_span bare = bare_value(text, text + end + 1 + strspn(text + end + 1, BLANKS));
    const char *earlier = gsi_section_text(table, text);
    if (earlier && !gsi_span_is(bare, earlier))
        return "this setting already has another value in the same section";
    json_t *value = bare.size ? json_stringn_nocheck(bare.data, bare.size) : json_object();
    json_object_set_new_nocheck(table, text, value);
    if (!nested) {
        parser->value = value;
        parser->value_indent = indent;
    }
    return NULL;
}

/* A missing file has no sections. */
static bool load_sections(const char *variable, const char *usual_path, json_t *sections,
                          struct gsi_error *error)
{
    char *path = gsi_config_path(gsi_env(variable) ? gsi_env(variable) : usual_path);
    struct gsi_buf text = {0};
    struct parser parser = {.sections = sections};
    bool ok = gsi_config_read_file(path, true, &text, error);
    char *rest = text.data;
    for (unsigned number = 1; ok && *rest; number++) {
        char *line = rest;
        size_t length = strcspn(line, "\r\n");
        rest += length + (line[length] == '\r');
        rest += *rest == '\n';
        line[length] = '\0';
        const char *problem =
            length < LINE_LIMIT ? read_line(&parser, line) : "the line is longer than 64 KB";
        ok = !problem ||
             gsi_fail(error, GSI_E_CREDENTIALS, "%s:%u: %s. Correct that line", path, number, problem);
    }
    end_value(&parser);
    gsi_buf_free(&parser.joined);
    gsi_buf_free(&text);
    free(path);
    return ok;
}

/* Adds `section` to `by_name` under NAME, if its heading is `kind NAME`. */
static void add_if_kind(json_t *by_name, const char *kind, const char *heading, json_t *section)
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
        add_if_kind(config->profiles, "profile", heading, section);
        add_if_kind(config->services, "services", heading, section);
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
