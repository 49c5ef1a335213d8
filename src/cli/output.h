/* Writing to descriptors and files. Each output has a queue that a thread of its own writes, so a reader that
 * stalls never holds up the loop. O_NONBLOCK would not do: other processes share these descriptors. */
#ifndef CLI_OUTPUT_H
#define CLI_OUTPUT_H

#include <stdint.h>

#include "text.h"

/* Outputs last as long as the process, since a thread may be stuck in a write until then. */
struct cli_output;

extern struct cli_output *const cli_stdout;
extern struct cli_output *const cli_stderr;

/* Appends to the file, making it 0600 if need be. A FIFO needs no reader yet. Fails with NULL and errno. */
struct cli_output *cli_output_open(const char *path);

/* Queue text, and never wait. The first takes over `text`. After a failure they discard it. */
void cli_output_give(struct cli_output *output, char *text);
void cli_output_put(struct cli_output *output, const char *text);

/* Whether everything queued has been written. */
bool cli_output_is_idle(const struct cli_output *output);

/* Whether a megabyte is queued. Callers then leave out whatever could go on without end. */
bool cli_output_is_full(const struct cli_output *output);

/* Why text was lost, or NULL. */
const char *cli_output_failure(const struct cli_output *output);

/* The rest wait for readers, so they are for after the run. */

/* Waits until everything queued is written, and returns cli_output_failure. */
const char *cli_output_flush(struct cli_output *output);

/* Flushes the others that write to the same file or terminal, so that what `output` gets next comes after. */
void cli_output_await_turn(struct cli_output *output);

void cli_output_flush_all(void);

/* From then on a flush gives up on a reader that stalls. The first is safe in a signal handler. */
void cli_output_hurry(void);
void cli_output_hurry_after(uint64_t delay_ms);

/* Replaces a regular file, whole or not at all, by one of mode 0600. Returns why it failed, or NULL. */
const char *cli_replace_file(const char *path, const char *text);

/* Whether standard output and standard error go to one terminal, pipe or file. */
bool cli_streams_are_joined(void);

/* Whether standard output goes to a regular file, and standard error elsewhere. */
bool cli_stdout_has_own_file(void);

/* Whether the two name one regular file, or would. */
bool cli_is_same_file(const char *a, const char *b);

#endif
