#include "prompt.h"

#include <string.h>
#include <strings.h>
#include <termios.h>
#include <unistd.h>

/* The terminal at which the answer is typed, even if standard error goes to a file. */
static struct cli_output *open_screen(void)
{
    const char *terminal = isatty(STDERR_FILENO) ? NULL : ttyname(STDIN_FILENO);
    struct cli_output *screen = terminal ? cli_output_open(terminal) : NULL;
    return screen ? screen : cli_stderr;
}

static void lend_line(uv_handle_t *handle, size_t suggested, uv_buf_t *buffer)
{
    (void)suggested;
    struct cli_prompt *prompt = handle->data;
    *buffer = uv_buf_init(prompt->line, sizeof prompt->line - 1);
}

/* The terminal hands over a whole line at a time. */
static void take_line(uv_stream_t *stream, ssize_t size, const uv_buf_t *buffer)
{
    struct cli_prompt *prompt = stream->data;
    if (size == 0)
        return;
    uv_read_stop(stream);
    prompt->waiting = false;
    if (size < 0)
        cli_output_put(prompt->screen, "\n");
    buffer->base[size < 0 ? 0 : size] = '\0';
    char *rest = NULL;
    const char *word = strtok_r(buffer->base, " \t\r\n", &rest);
    bool yes = word && (strcasecmp(word, "y") == 0 || strcasecmp(word, "yes") == 0);
    prompt->answered(prompt->user, yes && !strtok_r(NULL, " \t\r\n", &rest));
}

bool cli_prompt_ask(struct cli_prompt *prompt, uv_loop_t *loop, const char *question)
{
    if (!isatty(STDIN_FILENO) || (!prompt->screen && uv_tty_init(loop, &prompt->input, STDIN_FILENO, 1) != 0))
        return false;
    if (!prompt->screen)
        prompt->screen = open_screen();
    prompt->input.data = prompt;
    tcflush(STDIN_FILENO, TCIFLUSH); /* what was typed before the question is no answer to it */
    if (uv_read_start((uv_stream_t *)&prompt->input, lend_line, take_line) != 0)
        return false;
    size_t size = strlen(question);
    const char *ending = size && question[size - 1] == '?'   ? ""
                         : size && question[size - 1] == '.' ? " Go on?"
                                                             : "?";
    cli_output_give(prompt->screen, cli_safe("%s%s [y/N] ", question, ending));
    prompt->waiting = true;
    return true;
}

void cli_prompt_close(struct cli_prompt *prompt)
{
    if (prompt->waiting)
        cli_output_put(prompt->screen, "\n");
    if (prompt->screen && !uv_is_closing((uv_handle_t *)&prompt->input))
        uv_close((uv_handle_t *)&prompt->input, NULL);
    prompt->waiting = false;
}
