#include <errno.h>
#include <fcntl.h>
#include <limits.h>
#include <poll.h>
#include <strings.h>
#include <unistd.h>
#include <uv.h>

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

/* As poll does, but only until the document's deadline. */
static int await_input(const struct gsi_document *document, int file)
{
    uint64_t now_ms = uv_hrtime() / 1000000;
    uint64_t left_ms = document->deadline_ms > now_ms ? document->deadline_ms - now_ms : 0;
    struct pollfd input = {.fd = file, .events = POLLIN};
    return poll(&input, 1, document->deadline_ms && left_ms <= INT_MAX ? (int)left_ms : -1);
}

static void read_all(struct gsi_document *document, struct gsi_place place, int file, struct gsi_buf *buf)
{
    while (gsi_document_ok(document)) {
        int ready = await_input(document, file);
        ssize_t size = ready > 0 ? read(file, gsi_buf_reserve(buf, 64 * GSI_KB), 64 * GSI_KB) : -1;
        if (!size)
            return;
        if (size > 0) {
            buf->size += (size_t)size;
            document->bytes += (size_t)size;
        } else if (!ready) {
            gsi_fail(document->error, GSI_E_TIME_LIMIT,
                     "stopped at the time limit, still waiting for the end of %s. Check what writes to it",
                     place.file);
        } else if (errno != EINTR && errno != EAGAIN) {
            gsi_document_fail(document, place, "cannot read it: %s", strerror(errno));
        }
        if (document->bytes > MAX_MB * GSI_MB)
            gsi_document_fail(document, place, "the file is larger than the limit of %d MB", MAX_MB);
    }
}

struct gsi_span gsi_load_text(struct gsi_document *document, const char *path, struct gsi_buf *buf)
{
    static const char mark[] = "\xEF\xBB\xBF";
    struct gsi_place place = {.file = gsi_path_label(path)};
    bool piped = strcmp(path, "-") == 0;
    /* Without O_NONBLOCK, opening a FIFO would wait for its writer. */
    int file = piped ? STDIN_FILENO : open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (file >= 0)
        read_all(document, place, file, buf);
    else
        gsi_document_fail(document, place, "cannot open it: %s", strerror(errno));
    if (file >= 0 && !piped)
        close(file);

    const char *text = gsi_buf_text(buf);
    size_t skipped = strncmp(text, mark, strlen(mark)) == 0 ? strlen(mark) : 0;
    return (struct gsi_span){text + skipped, buf->size - skipped};
}

static struct gsi_node list_of_one(struct gsi_document *document, struct gsi_node node)
{
    struct gsi_node list = gsi_node_wrap(document, NULL, node);
    list.kind = GSI_NODE_LIST;
    return list;
}

static struct gsi_node parse(struct gsi_document *document, const char *path, struct gsi_cursor cursor)
{
    if (gsi_path_ends(path, ".tf") || gsi_looks_like_hcl(cursor))
        return list_of_one(document, gsi_parse_hcl(document, cursor));
    /* A slash starts a comment, which JSON's parser explains better than YAML's would. */
    char first = cursor.at[strspn(cursor.at, " \t\r\n")];
    if (first && strchr("{[/", first) && !gsi_path_ends(path, ".yaml") && !gsi_path_ends(path, ".yml"))
        return list_of_one(document, gsi_parse_json(document, cursor));
    return gsi_parse_yaml(document, cursor);
}

/* Text from a web page has them, and no editor shows them. */
static void point_at_no_break_space(struct gsi_document *document, struct gsi_cursor cursor)
{
    const char *space = strstr(cursor.at, "\xC2\xA0");
    if (!space)
        return;
    gsi_cursor_advance(&cursor, (size_t)(space - cursor.at));
    gsi_error_advise(document->error, "The cause may be the no-break space (U+00A0) at line %u, column %u",
                     cursor.place.line, cursor.place.column);
}

struct gsi_node gsi_load(struct gsi_document *document, const char *path)
{
    struct gsi_buf buf = {0};
    struct gsi_span text = gsi_load_text(document, path, &buf);
    struct gsi_node tops = {0};
    if (gsi_document_ok(document)) {
        struct gsi_cursor cursor = gsi_cursor_start(gsi_path_label(path), text);
        tops = parse(document, path, cursor);
        if (!gsi_document_ok(document))
            point_at_no_break_space(document, cursor);
    }
    gsi_buf_free(&buf);
    return gsi_document_ok(document) ? tops : (struct gsi_node){.kind = GSI_NODE_LIST};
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
