/* Text for people: built in memory, made safe to show, and measured in terminal columns. */
#ifndef CLI_TEXT_H
#define CLI_TEXT_H

#include <stdarg.h>
#include <stdbool.h>
#include <stdio.h>

#define CLI_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define CLI_COUNT(array) (sizeof(array) / sizeof((array)[0]))

/* Aborts if an allocation has failed. */
void *cli_checked(void *memory);

/* Write to `out`. It must not move while open. */
struct cli_text {
    FILE *out;
    char *data;
    size_t size;
};

void cli_text_open(struct cli_text *text);
/* Returns the content, for the caller to free. */
char *cli_text_close(struct cli_text *text);

/* New strings, in which whatever a terminal would act on or hide is spelled out, as \n or \u001b. Names,
 * keys and messages are users' text, and reach a screen only through these. */
char *cli_safe(const char *format, ...) CLI_PRINTF(1, 2);
char *cli_safe_list(const char *format, va_list args) CLI_PRINTF(1, 0);

/* The columns that the first `size` bytes of safe text take. */
size_t cli_columns(const char *text, size_t size);

/* How many bytes of safe text fit in `columns`. */
size_t cli_fit(const char *text, size_t columns);

enum cli_tone { CLI_PLAIN, CLI_STRONG, CLI_FAINT, CLI_GOOD, CLI_WARN, CLI_BAD };

struct cli_look {
    size_t columns; /* 0 if it is not a terminal: lines are then left whole, for grep */
    bool live;      /* a line can be redrawn */
    bool colour;
};

struct cli_look cli_look_of(int fd);

/* Writes the first `size` bytes of safe text. */
void cli_put_toned(FILE *out, struct cli_look look, enum cli_tone tone, const char *text, size_t size);

/* Short figures, returned by value so that one call can hold several. */
struct cli_figure {
    char text[48];
};

struct cli_figure cli_count(double count);      /* 1,234,567 */
struct cli_figure cli_rough(double count);      /* 1.23M */
struct cli_figure cli_bytes(double bytes);      /* 1.2 GB */
struct cli_figure cli_duration(double seconds); /* 1h05m */

#endif
