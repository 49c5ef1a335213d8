/* A page of blocks, laid out for a terminal or as Markdown. All text is made safe on the way in. */
#ifndef CLI_PAGE_H
#define CLI_PAGE_H

#include <jansson.h>

#include "text.h"

enum cli_block { CLI_BLOCK_NONE, CLI_BLOCK_HEADING, CLI_BLOCK_LIST, CLI_BLOCK_OTHER };

/* Set the first three. */
struct cli_page {
    FILE *out;
    struct cli_look look;
    bool markdown;

    enum cli_block last;
    size_t label_columns; /* of the current list */
};

void cli_page_title(struct cli_page *page, const char *format, ...) CLI_PRINTF(2, 3);
void cli_page_heading(struct cli_page *page, const char *format, ...) CLI_PRINTF(2, 3);
void cli_page_paragraph(struct cli_page *page, enum cli_tone tone, const char *format, ...) CLI_PRINTF(3, 4);

enum { CLI_FIELD_COLUMNS = 9 }; /* for labels of one or two words */

/* Begins a list whose labels are up to this wide. */
void cli_page_list(struct cli_page *page, size_t label_columns);

/* An entry of the list. `label` is the program's own: a word, a number and a dot, or "-". */
void cli_page_entry(struct cli_page *page, enum cli_tone tone, const char *label, const char *format, ...)
    CLI_PRINTF(4, 5);

/* A line under the last entry: `code` as it is, then `remark`. Either may be empty. */
void cli_page_detail(struct cli_page *page, const char *code, const char *remark);

/* A command to copy, never wrapped. */
void cli_page_command(struct cli_page *page, const char *command);

/* Takes over `rows`: arrays of strings, the headings first. `alignments` has an 'l' or an 'r' for each
 * column. */
void cli_page_table(struct cli_page *page, const char *alignments, json_t *rows);

#endif
