/* Up to version 3, the framework reads .env.STAGE or else .env, if useDotenv is true. From version 4 it reads
 * both, unless useDotenv is false, and then any paths that useDotenv names. The environment always wins. */
#include "schema/read/serverless_env.h"

#include "base/text_file.h"
#include "schema/syntax/evaluate.h"
#include "schema/syntax/parse.h"

enum version { VERSION_OPEN, VERSION_OLD, VERSION_NEW };

struct search {
    struct gsi_serverless_env *env;
    struct gsi_document *document;
    struct gsi_place place;
    const char *stage;
    enum version version;
};

static enum version version_of(const struct gsi_node *top)
{
    const struct gsi_node *use = gsi_node_get(top, "useDotenv");
    if (use && !gsi_node_is(use, "", "true") && !gsi_node_is(use, "", "false"))
        return VERSION_NEW;
    const struct gsi_node *range = gsi_node_get(top, "frameworkVersion");
    if (!gsi_node_has_kind(range, GSI_NODE_TEXT) || strchr(range->text, '$'))
        return VERSION_OPEN;
    long major = strtol(range->text + strcspn(range->text, GSI_DIGITS), NULL, 10);
    if (major >= 4 && *range->text != '<')
        return VERSION_NEW;
    return major && !strpbrk(range->text, ">|") ? VERSION_OLD : VERSION_OPEN;
}

bool gsi_serverless_env_is_on(const struct gsi_node *top)
{
    return !gsi_node_is(top, "useDotenv", "false") &&
           (gsi_node_get(top, "useDotenv") || version_of(top) == VERSION_NEW);
}

/* NULL if there is no such file. Python's virtual environments are often folders called .env. */
static const struct gsi_node *load_once(const struct search *search, const char *name)
{
    struct gsi_document *document = search->document;
    struct gsi_children *files = &search->env->files;
    gsi_document_spend(document, search->place, GSI_KB + strlen(name));
    const char *path = gsi_path_beside(document, search->env->reading->options->path, name);
    if (!gsi_children_find(files, path)) {
        struct gsi_node file = {0};
        struct gsi_buf text = {0};
        enum gsi_path_kind kind = gsi_path_kind(path);
        if (kind != GSI_PATH_ABSENT && kind != GSI_PATH_FOLDER)
            file = gsi_parse_dotenv(document, gsi_cursor_start(path, gsi_load_text(document, path, &text)));
        gsi_buf_free(&text);
        gsi_children_add(document, files, gsi_node_named(path, file));
    }
    const struct gsi_node *file = gsi_children_find(files, path);
    return file->kind ? file : NULL;
}

/* `folder` is empty, or ends in a slash. Sets `shadowed` if the value is from .env, and the stage has a file.
 */
static const struct gsi_node *in_folder(const struct search *search, const char *folder, const char *name,
                                        bool *shadowed)
{
    struct gsi_document *document = search->document;
    const struct gsi_node *staged =
        search->stage
            ? load_once(search, gsi_document_take(document, gsi_format("%s.env.%s", folder, search->stage)))
            : NULL;
    const struct gsi_node *found = gsi_evaluate_lookup(document, staged, name);
    *shadowed = staged && !found;
    if (found)
        return found;
    return gsi_evaluate_lookup(
        document, load_once(search, gsi_document_take(document, gsi_format("%s.env", folder))), name);
}

static const struct gsi_node *in_named_paths(const struct search *search, const struct gsi_node *use,
                                             const char *name)
{
    const struct gsi_node *found = NULL;
    bool list = use->kind == GSI_NODE_LIST;
    for (size_t i = 0; !found && i < (list ? use->count : 1); i++) {
        const char *path = gsi_node_text(search->document, list ? &use->children[i] : use);
        if (!path)
            break;
        bool shadowed = false;
        found = gsi_evaluate_lookup(search->document, load_once(search, path), name);
        if (!found)
            found = in_folder(search, gsi_document_take(search->document, gsi_format("%s/", path)), name,
                              &shadowed);
    }
    return found;
}

static bool has_plugin(const struct gsi_node *top)
{
    const struct gsi_node *plugins = gsi_node_member(top, "plugins");
    for (size_t i = 0; plugins && i < plugins->count; i++)
        if (plugins->children[i].kind == GSI_NODE_TEXT && strstr(plugins->children[i].text, "dotenv"))
            return true;
    return false;
}

static void warn_of_unread(const struct search *search, const struct gsi_node *value)
{
    struct gsi_serverless_env *env = search->env;
    if ((search->version == VERSION_OLD && !has_plugin(env->top)) ||
        gsi_children_find(&env->warned, value->name))
        return;
    gsi_children_add(search->document, &env->warned, *value);
    gsi_reading_note(
        env->reading, value->place, "%.200s %s. If the table depends on it, give --param %.200s=VALUE",
        value->name,
        value->text
            ? "is not taken from this file, which only version 4 of the framework or a plugin would read here"
            : "is not set, but the dotenv plugin may find it in a file of its own",
        value->name);
}

static const struct gsi_node *in_files(const struct search *search, const char *name)
{
    const struct gsi_node *top = search->env->top;
    const struct gsi_node *use = gsi_node_get(top, "useDotenv");
    if (!gsi_document_spend(search->document, search->place, 4 * top->count) || gsi_node_is(use, "", "false"))
        return NULL;
    bool shadowed = false;
    const struct gsi_node *found = in_folder(search, "", name, &shadowed);
    if (!found && use && !gsi_node_is(use, "", "true"))
        return in_named_paths(search, use, name);
    if (!found && has_plugin(top))
        warn_of_unread(search, &(struct gsi_node){.place = search->place, .name = name});
    if (!found || search->version == VERSION_NEW || (use && !shadowed))
        return found;
    warn_of_unread(search, found);
    return NULL;
}

static struct gsi_node value_of(const struct search *search, const char *name);

/* Version 3 fills in $NAME and ${NAME}. Versions differ on all else that starts with $, and 4 may fill in
 * none. */
static struct gsi_node expand(const struct search *search, const struct gsi_node *value)
{
    struct gsi_document *document = search->document;
    struct gsi_splice splice = {0};
    bool plain = search->version != VERSION_NEW && !strchr(value->text, '\\');
    const char *at = value->text;
    for (const char *sign = strchr(at, '$'); sign && !splice.unknown.kind && gsi_document_ok(document);
         sign = strchr(at, '$')) {
        gsi_buf_add(&splice.text, at, (size_t)(sign - at));
        size_t brace = sign[1] == '{';
        struct gsi_span name = {sign + 1 + brace, strspn(sign + 1 + brace, GSI_LETTERS GSI_DIGITS "_")};
        at = name.data + name.size;
        plain = plain && name.size && (!brace || *at++ == '}') && !gsi_span_is(name, value->name);
        struct gsi_node part =
            plain ? value_of(search, gsi_document_keep(document, name)) : (struct gsi_node){0};
        if (!part.kind) {
            gsi_buf_free(&splice.text);
            return gsi_reading_require(search->env->reading, value->place, value->name,
                                       "has a $ that only the framework can work out");
        }
        gsi_splice_add(document, &splice, part);
    }
    gsi_buf_add_text(&splice.text, at);
    return gsi_splice_finish(document, &splice, value->place);
}

static struct gsi_node value_of(const struct search *search, const char *name)
{
    struct gsi_document *document = search->document;
    struct gsi_node value = gsi_reading_parameter(search->env->reading, search->place, name);
    const char *exported = getenv(name);
    if (value.kind || exported)
        return value.kind ? value : gsi_node_of_text(document, search->place, gsi_span_of(exported));
    const struct gsi_node *found = in_files(search, name);
    if (found && gsi_document_spend(document, found->place, strlen(found->text)) &&
        gsi_document_enter(document, found->place)) {
        search->env->taken++;
        value = expand(search, found);
        gsi_document_leave(document);
    }
    return value;
}

struct gsi_node gsi_serverless_env_get(struct gsi_serverless_env *env, struct gsi_place place,
                                       const char *stage, const char *name)
{
    return value_of(&(struct search){env, env->reading->document, place, stage, version_of(env->top)}, name);
}

void gsi_serverless_env_free(struct gsi_serverless_env *env)
{
    gsi_children_free(&env->files);
    gsi_children_free(&env->warned);
}
