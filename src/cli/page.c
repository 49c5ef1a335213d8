#include "page.h"

#include <ctype.h>
#include <stdlib.h>
#include <string.h>

enum { INDENT = 2, GAP = 2, MAX_LINE_COLUMNS = 100, MIN_TEXT_COLUMNS = 20, MAX_TABLE_COLUMNS = 8 };

#define SAFE_ARGUMENTS(text, format)      \
    va_list args;                         \
    va_start(args, format);               \
    (text) = cli_safe_list(format, args); \
    va_end(args)

static void pad(const struct cli_page *page, size_t columns)
{
    fprintf(page->out, "%*s", (int)columns, "");
}

static void begin(struct cli_page *page, enum cli_block block)
{
    bool under_heading = page->last == CLI_BLOCK_HEADING && !page->markdown;
    if (page->last != CLI_BLOCK_NONE && !under_heading)
        fputc('\n', page->out);
    page->last = block;
}

/* Breaks at spaces; further lines start at column `indent`, where the first already is. */
static void put_wrapped(const struct cli_page *page, enum cli_tone tone, size_t indent, const char *text)
{
    size_t line = page->look.columns > MAX_LINE_COLUMNS ? MAX_LINE_COLUMNS : page->look.columns;
    for (;;) {
        size_t size = line < indent + MIN_TEXT_COLUMNS ? strlen(text) : cli_fit(text, line - indent);
        if (text[size]) {
            const char *space = memrchr(text, ' ', size + 1);
            size = space && space > text ? (size_t)(space - text) : size + strcspn(text + size, " ");
        }
        cli_put_toned(page->out, page->look, tone, text, size);
        fputc('\n', page->out);
        text += size + (text[size] == ' ');
        if (!*text)
            return;
        pad(page, indent);
    }
}

/* Writes text so that Markdown shows it as it is, with no link, image, tag or mention. */
static void put_escaped(const struct cli_page *page, const char *text)
{
    text += strspn(text, " ");
    const char *after_number = text + strspn(text, "0123456789");
    for (const char *at = text; *at; at++) {
        bool opens_block = at == after_number && strchr(at == text ? "-+=" : ".)", *at);
        bool in_word = at > text && isalnum((unsigned char)at[-1]) && isalnum((unsigned char)at[1]);
        if (opens_block || strchr("\\`*[]<>|~&$#", *at) || (*at == '_' && !in_word))
            fputc('\\', page->out);
        fputc(*at, page->out);
        /* No escape stops these from becoming a mention or a link, but a comment does. */
        if (*at == '@' || strncmp(at, "://", 3) == 0 || strncmp(at, "www.", 4) == 0)
            fputs("<!---->", page->out);
    }
}

/* Writes more backticks than `code` has in a row, and at least `least`. */
static void put_fence(const struct cli_page *page, const char *code, size_t least)
{
    for (const char *at = code; (at = strchr(at, '`')); at += strspn(at, "`"))
        if (strspn(at, "`") >= least)
            least = strspn(at, "`") + 1;
    while (least--)
        fputc('`', page->out);
}

/* Takes over `text`. */
static void put_line(struct cli_page *page, const char *before, enum cli_tone tone, char *text)
{
    if (page->markdown) {
        fputs(before, page->out);
        put_escaped(page, text);
        fputc('\n', page->out);
    } else {
        put_wrapped(page, tone, 0, text);
    }
    free(text);
}

void cli_page_title(struct cli_page *page, const char *format, ...)
{
    char *text;
    SAFE_ARGUMENTS(text, format);
    begin(page, CLI_BLOCK_OTHER);
    put_line(page, "## ", CLI_STRONG, text);
}

void cli_page_heading(struct cli_page *page, const char *format, ...)
{
    char *text;
    SAFE_ARGUMENTS(text, format);
    begin(page, CLI_BLOCK_HEADING);
    put_line(page, "### ", CLI_STRONG, text);
}

void cli_page_paragraph(struct cli_page *page, enum cli_tone tone, const char *format, ...)
{
    char *text;
    SAFE_ARGUMENTS(text, format);
    begin(page, CLI_BLOCK_OTHER);
    put_line(page, tone == CLI_BAD ? "> " : "", tone, text);
}

void cli_page_list(struct cli_page *page, size_t label_columns)
{
    page->label_columns = label_columns;
    if (page->last == CLI_BLOCK_LIST)
        page->last = CLI_BLOCK_OTHER;
}

static size_t text_column(const struct cli_page *page)
{
    return INDENT + page->label_columns + (page->label_columns > 3 ? GAP : 1);
}

void cli_page_entry(struct cli_page *page, enum cli_tone tone, const char *label, const char *format, ...)
{
    char *text;
    SAFE_ARGUMENTS(text, format);
    if (page->last != CLI_BLOCK_LIST)
        begin(page, CLI_BLOCK_LIST);
    if (page->markdown) {
        fprintf(page->out, isalpha((unsigned char)label[0]) ? "- **%s:** " : "%s ", label);
        put_line(page, "", CLI_PLAIN, text);
        return;
    }
    size_t used = INDENT + strlen(label);
    pad(page, INDENT);
    cli_put_toned(page->out, page->look, tone, label, strlen(label));
    if (used >= text_column(page)) {
        fputc('\n', page->out);
        used = 0;
    }
    pad(page, text_column(page) - used);
    put_wrapped(page, CLI_PLAIN, text_column(page), text);
    free(text);
}

void cli_page_detail(struct cli_page *page, const char *code, const char *remark)
{
    char *safe_code = cli_safe("%s", code);
    char *safe_remark = cli_safe("%s", remark);
    if (page->markdown) {
        fputs("  - ", page->out);
        if (code[0]) {
            put_fence(page, safe_code, 1);
            fprintf(page->out, " %s ", safe_code);
            put_fence(page, safe_code, 1);
            fputs(remark[0] ? " " : "", page->out);
        }
        put_escaped(page, safe_remark);
    } else {
        pad(page, text_column(page) + INDENT);
        fprintf(page->out, "%s%s", safe_code, code[0] && remark[0] ? "  " : "");
        cli_put_toned(page->out, page->look, CLI_FAINT, safe_remark, strlen(safe_remark));
    }
    fputc('\n', page->out);
    free(safe_code);
    free(safe_remark);
}

void cli_page_command(struct cli_page *page, const char *command)
{
    char *safe = cli_safe("%s", command);
    if (page->last != CLI_BLOCK_LIST || page->markdown)
        begin(page, CLI_BLOCK_LIST);
    if (page->markdown) {
        put_fence(page, safe, 3);
        fprintf(page->out, "sh\n%s\n", safe);
        put_fence(page, safe, 3);
    } else {
        pad(page, INDENT);
        fputs(safe, page->out);
    }
    fputc('\n', page->out);
    free(safe);
}

static char *safe_cell(const json_t *row, size_t column)
{
    const char *text = json_string_value(json_array_get(row, column));
    return cli_safe("%s", text ? text : "");
}

static void put_markdown_row(const struct cli_page *page, const char *alignments, const json_t *row,
                             bool headings)
{
    for (size_t column = 0; alignments[column]; column++) {
        char *cell = safe_cell(row, column);
        fputs("| ", page->out);
        put_escaped(page, cell);
        fputc(' ', page->out);
        free(cell);
    }
    fputs("|\n", page->out);
    if (!headings)
        return;
    for (; *alignments; alignments++)
        fputs(*alignments == 'r' ? "|--:" : "|---", page->out);
    fputs("|\n", page->out);
}

static void put_text_row(const struct cli_page *page, const char *alignments, const size_t *widths,
                         const json_t *row, bool headings)
{
    size_t spaces = INDENT; /* spaces to write, only before text, so that no line ends in them */
    for (size_t column = 0; alignments[column]; column++) {
        char *cell = safe_cell(row, column);
        size_t slack = widths[column] - cli_columns(cell, strlen(cell));
        if (cell[0]) {
            pad(page, spaces + (alignments[column] == 'r' ? slack : 0));
            cli_put_toned(page->out, page->look, headings ? CLI_FAINT : CLI_PLAIN, cell, strlen(cell));
            spaces = GAP + (alignments[column] == 'r' ? 0 : slack);
        } else {
            spaces += GAP + slack;
        }
        free(cell);
    }
    fputc('\n', page->out);
}

void cli_page_table(struct cli_page *page, const char *alignments, json_t *rows)
{
    size_t widths[MAX_TABLE_COLUMNS] = {0};
    size_t i;
    json_t *row;
    json_array_foreach (rows, i, row) {
        for (size_t column = 0; alignments[column]; column++) {
            char *cell = safe_cell(row, column);
            size_t columns = cli_columns(cell, strlen(cell));
            widths[column] = columns > widths[column] ? columns : widths[column];
            free(cell);
        }
    }
    begin(page, CLI_BLOCK_OTHER);
    json_array_foreach (rows, i, row) {
        if (page->markdown)
            put_markdown_row(page, alignments, row, i == 0);
        else
            put_text_row(page, alignments, widths, row, i == 0);
    }
    json_decref(rows);
}
