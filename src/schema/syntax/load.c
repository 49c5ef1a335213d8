#include <errno.h>
#include <strings.h>

#include "base/text_file.h"
#include "schema/syntax/parse.h"

enum { MAX_MB = 64 };

const char *gsi_path_label(const char *path)
{
    return strcmp(path, "-") == 0 ? "standard input" : path;
}

bool gsi_path_ends(const char *path, const char *suffix)
{
    size_t length = strlen(path);
    return length >= strlen(suffix) && strcasecmp(path + length - strlen(suffix), suffix) == 0;
}

const char *gsi_path_name(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? slash + 1 : path;
}

const char *gsi_path_beside(struct gsi_document *document, const char *path, const char *name)
{
    int folder = *name == '/' ? 0 : (int)(gsi_path_name(path) - path);
    return gsi_document_take(document, gsi_format("%.*s%s", folder, path, name));
}

struct gsi_cursor gsi_cursor_start(const char *file, struct gsi_span text)
{
    return (struct gsi_cursor){text.data, text.data + text.size, {file, 1, 1}};
}

void gsi_cursor_advance(struct gsi_cursor *cursor, size_t bytes)
{
    for (; bytes && cursor->at < cursor->end; bytes--) {
        unsigned char byte = (unsigned char)*cursor->at++;
        if (byte == '\n') {
            cursor->place.line++;
            cursor->place.column = 1;
        } else if ((byte & 0xC0U) != 0x80) {
            cursor->place.column++;
        }
    }
}

struct gsi_span gsi_load_text(struct gsi_document *document, const char *path, struct gsi_buf *buf)
{
    struct gsi_place place = {.file = gsi_path_label(path)};
    size_t room = MAX_MB * GSI_MB - GSI_MIN(document->bytes, MAX_MB * GSI_MB);
    int failure = gsi_text_file_read(strcmp(path, "-") == 0 ? NULL : path, room, document->job, buf);
    if (failure == EFBIG)
        gsi_document_fail(document, place, "the file is larger than the limit of %d MB", MAX_MB);
    else if (failure)
        gsi_document_fail(document, place, "cannot read it: %s", strerror(failure));
    document->bytes += buf->size;
    return gsi_buf_span(buf);
}

static struct gsi_node list_of_one(struct gsi_document *document, struct gsi_node node)
{
    struct gsi_node list = gsi_node_wrap(document, NULL, node);
    list.kind = GSI_NODE_LIST;
    return list;
}

static struct gsi_node parse(struct gsi_document *document, const char *path, struct gsi_cursor cursor)
{
    if (gsi_path_ends(path, ".tfvars.json"))
        return list_of_one(document, gsi_parse_json(document, cursor));
    if (gsi_path_ends(path, ".tf") || gsi_path_ends(path, ".tofu") || gsi_path_ends(path, ".tfvars") ||
        gsi_looks_like_hcl(cursor))
        return list_of_one(document, gsi_parse_hcl(document, cursor));
    /* A slash starts a comment, which JSON's parser explains better than YAML's would. */
    char first = cursor.at[strspn(cursor.at, " \t\r\n")];
    if (first && strchr("{[/", first) && !gsi_path_ends(path, ".yaml") && !gsi_path_ends(path, ".yml"))
        return list_of_one(document, gsi_parse_json(document, cursor));
    return gsi_parse_yaml(document, cursor);
}

/* Text pasted from a web page may hold no-break spaces, which editors do not show. */
static void point_at_no_break_space(struct gsi_document *document, struct gsi_cursor cursor)
{
    const char *space = strstr(cursor.at, "\xC2\xA0");
    if (!space)
        return;
    gsi_cursor_advance(&cursor, (size_t)(space - cursor.at));
    gsi_error_advise(document->error, "The cause may be the no-break space (U+00A0) at line %u, column %u",
                     cursor.place.line, cursor.place.column);
}

struct gsi_node gsi_load_kept(struct gsi_document *document, const char *path, struct gsi_buf *buf)
{
    struct gsi_span text = gsi_load_text(document, path, buf);
    struct gsi_node tops = {0};
    if (gsi_document_ok(document)) {
        struct gsi_cursor cursor = gsi_cursor_start(gsi_path_label(path), text);
        tops = parse(document, path, cursor);
        if (!gsi_document_ok(document))
            point_at_no_break_space(document, cursor);
    }
    return gsi_document_ok(document) ? tops : (struct gsi_node){.kind = GSI_NODE_LIST};
}

struct gsi_node gsi_load(struct gsi_document *document, const char *path)
{
    struct gsi_buf buf = {0};
    struct gsi_node tops = gsi_load_kept(document, path, &buf);
    gsi_buf_free(&buf);
    return tops;
}

void gsi_kept_file_lend(struct gsi_kept_file *file, const struct gsi_document *reader)
{
    file->document.error = reader->error;
    file->document.job = reader->job;
}

struct gsi_node gsi_kept_file_load(struct gsi_kept_file *file, const char *path, struct gsi_buf *text)
{
    struct gsi_document *document = &file->document;
    const struct gsi_node *earlier = gsi_children_find(&file->files, path);
    if (earlier)
        return *earlier;
    path = gsi_document_keep(document, gsi_span_of(path));
    struct gsi_node tops = text ? gsi_load_kept(document, path, text) : gsi_load(document, path);
    if (gsi_document_ok(document))
        gsi_children_add(document, &file->files, gsi_node_named(path, tops));
    return tops;
}

void gsi_kept_file_free(struct gsi_kept_file *file)
{
    gsi_buf_free(&file->text);
    gsi_children_free(&file->files);
    gsi_document_free(&file->document);
}

struct gsi_node gsi_load_value(struct gsi_document *document, const char *path, const json_t *value)
{
    struct gsi_buf buf = {0};
    gsi_buf_add_json(&buf, value);
    struct gsi_cursor cursor = gsi_cursor_start(gsi_path_label(path), gsi_span_of(gsi_buf_text(&buf)));
    cursor.place.line = 0; /* and compact JSON stays on it */
    struct gsi_node top = gsi_parse_json(document, cursor);
    gsi_buf_free(&buf);
    return list_of_one(document, top);
}
