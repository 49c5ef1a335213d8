/* From a file to its nodes. Failures go to the document. */
#ifndef GSI_SCHEMA_SYNTAX_PARSE_H
#define GSI_SCHEMA_SYNTAX_PARSE_H

#include "schema/syntax/node.h"

/* The file's name for messages, which for "-" is "standard input". */
const char *gsi_path_label(const char *path);

/* Whether the path ends in this, in any letter case. */
bool gsi_path_ends(const char *path, const char *suffix);

/* The path of `name`, which unless absolute starts in the folder of the file at `path`. */
const char *gsi_path_beside(struct gsi_document *document, const char *path, const char *name);

/* The last part of the path. */
const char *gsi_path_name(const char *path);

/* Reads the file into `buf`, and returns its text without a UTF-8 byte order mark. A NUL follows the text. */
struct gsi_span gsi_load_text(struct gsi_document *document, const char *path, struct gsi_buf *buf);

/* A list of the file's top values: one, unless it is YAML with several documents. */
struct gsi_node gsi_load(struct gsi_document *document, const char *path);

/* The same, but the text stays in `buf`. */
struct gsi_node gsi_load_kept(struct gsi_document *document, const char *path, struct gsi_buf *buf);

/* The same for a value that was part of the file at `path`. Its nodes have no line or column. */
struct gsi_node gsi_load_value(struct gsi_document *document, const char *path, const json_t *value);

/* Keeps track of the place while a parser moves forward through UTF-8 text. */
struct gsi_cursor {
    const char *at;
    const char *end;
    struct gsi_place place;
};

struct gsi_cursor gsi_cursor_start(const char *file, struct gsi_span text);
/* Stops at the end. */
void gsi_cursor_advance(struct gsi_cursor *cursor, size_t bytes);

/* Each takes a cursor on text from gsi_load_text. */

/* A new value, or NULL. `flags` are Jansson's. */
json_t *gsi_parse_json_value(struct gsi_document *document, struct gsi_cursor cursor, size_t flags);
struct gsi_node gsi_parse_json(struct gsi_document *document, struct gsi_cursor cursor);
/* One string, with its quotes. */
struct gsi_node gsi_parse_json_string(struct gsi_document *document, struct gsi_place place,
                                      struct gsi_span quoted);

/* A .env file, as a map. Lines that are no assignment are passed over, as Node's dotenv does. */
struct gsi_node gsi_parse_dotenv(struct gsi_document *document, struct gsi_cursor cursor);

/* A list of the documents that are not empty. A short tag such as !Ref becomes the map that it stands for. */
struct gsi_node gsi_parse_yaml(struct gsi_document *document, struct gsi_cursor cursor);

/* Terraform's native syntax, in the shape of its JSON syntax: blocks of a type form a list, labels become
 * nested maps. An attribute's value is the source of its expression: see hcl_expression.h. */
struct gsi_node gsi_parse_hcl(struct gsi_document *document, struct gsi_cursor cursor);

/* Whether the text opens with a block, such as `resource "a" "b" {`. */
bool gsi_looks_like_hcl(struct gsi_cursor cursor);

/* Files that are parsed once, for several readings. It starts zeroed, and its nodes last until it is freed.
 */
struct gsi_kept_file {
    struct gsi_buf text; /* of the one that the user named */
    struct gsi_document document;
    struct gsi_children files; /* their top values, named by their paths */
};

/* Call it before each reading: `reader` gives the job, and takes any failure that the kept nodes cause. */
void gsi_kept_file_lend(struct gsi_kept_file *file, const struct gsi_document *reader);

/* As gsi_load_kept, but `text` is filled only the first time, and may be NULL. */
struct gsi_node gsi_kept_file_load(struct gsi_kept_file *file, const char *path, struct gsi_buf *text);
void gsi_kept_file_free(struct gsi_kept_file *file);

#endif
