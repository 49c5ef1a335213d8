/* A yes-or-no question on the terminal, which leaves the loop running. */
#ifndef CLI_PROMPT_H
#define CLI_PROMPT_H

#include <stdbool.h>
#include <uv.h>

#include "output.h"

/* Set the first two; the rest starts zeroed. It must outlive the loop. */
struct cli_prompt {
    void (*answered)(void *user, bool yes);
    void *user;

    struct cli_output *screen; /* set once `input` is open */
    bool waiting;
    uv_tty_t input;
    char line[256];
};

/* False, having asked nothing, where standard input is no terminal. */
bool cli_prompt_ask(struct cli_prompt *prompt, uv_loop_t *loop, const char *question);

/* Withdraws an open question, without an answer. */
void cli_prompt_close(struct cli_prompt *prompt);

#endif
