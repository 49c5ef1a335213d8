/* The tokens of Terraform's native syntax. A NUL follows the text, and none is in it. */
#ifndef GSI_SCHEMA_SYNTAX_HCL_SCAN_H
#define GSI_SCHEMA_SYNTAX_HCL_SCAN_H

#include "schema/syntax/parse.h"

#define GSI_HCL_NAME GSI_LETTERS GSI_DIGITS "_-"

struct gsi_hcl_parser {
    struct gsi_document *document;
    struct gsi_cursor cursor;
};

bool gsi_hcl_looking_at(const struct gsi_cursor *cursor, const char *text);
/* Moves past `text`, if that comes next. */
bool gsi_hcl_take(struct gsi_cursor *cursor, const char *text);
/* Empty if no name comes next. */
struct gsi_span gsi_hcl_take_name(struct gsi_cursor *cursor);

/* Skips spaces and comments, and line ends too if `lines`. */
void gsi_hcl_skip_blanks(struct gsi_cursor *cursor, bool lines);

/* A string, a heredoc and all between two brackets each count as one token. */
void gsi_hcl_skip_token(struct gsi_hcl_parser *parser);

/* Skips to a comma, a closing bracket, a colon that is not the expression's own or, unless `lines`, the end
 * of the line. Returns where the last token ended. */
const char *gsi_hcl_skip_expression(struct gsi_hcl_parser *parser, bool lines);

/* `problem` never quotes the text, which may hold secrets. */
void gsi_hcl_reject(struct gsi_hcl_parser *parser, struct gsi_place place, const char *problem);

#endif
