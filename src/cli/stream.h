/* Writing to descriptors and files, and what a terminal can show. Failures return an errno value. */
#ifndef CLI_STREAM_H
#define CLI_STREAM_H

#include "text.h"

enum cli_tone { CLI_PLAIN, CLI_STRONG, CLI_FAINT, CLI_GOOD, CLI_WARN, CLI_BAD };

struct cli_look {
    size_t columns; /* 0 where it is no terminal: lines are then left whole, for grep */
    bool live;      /* a line can be redrawn */
    bool colour;
};

struct cli_look cli_look_of(int fd);

/* Writes the first `size` bytes of safe text. */
void cli_put_toned(FILE *out, struct cli_look look, enum cli_tone tone, const char *text, size_t size);

int cli_write(int fd, const char *text);

/* Closes `text`, writes it and frees it. */
int cli_write_text(int fd, struct cli_text *text);

/* Whether a short write would go through without waiting for a reader. */
bool cli_is_writable(int fd);

/* Whether the two name one regular file, or would. */
bool cli_is_same_file(const char *a, const char *b);

/* A regular file is replaced whole or not at all. */
int cli_replace_file(const char *path, const char *text);

#endif
