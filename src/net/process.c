#include "net/process.h"

#include <signal.h>
#include <sys/mman.h>
#include <unistd.h>

#define OUTPUT_LIMIT GSI_MB

/* An agent that the child left running may hold the pipes open for ever. */
enum { LINGER_MS = 1000, READ_SIZE = 4096 };

struct gsi_process {
    struct gsi_task *task; /* NULL once freed */
    uv_process_t child;
    uv_pipe_t out, err;
    bool running;
    bool apart; /* it leads a session, and so a process group */
    unsigned open_pipes;
    unsigned open_handles;
    uint64_t deadline_ms;
    struct gsi_process_result result;
};

/* The first failure is kept. */
GSI_PRINTF(2, 3) static void fail(struct gsi_process *process, const char *format, ...)
{
    if (!process->result.failure[0])
        GSI_APPEND_ARGUMENTS(process->result.failure, format);
}

static void on_closed(uv_handle_t *handle)
{
    struct gsi_process *process = handle->data;
    if (--process->open_handles)
        return;
    gsi_buf_free(&process->result.out);
    gsi_buf_free(&process->result.err);
    free(process);
}

static void on_child_exit(uv_process_t *child, int64_t status, int signal_number)
{
    struct gsi_process *process = child->data;
    process->running = false;
    if (!process->task) {
        uv_close((uv_handle_t *)child, on_closed);
        return;
    }
    if (signal_number)
        fail(process, "was ended by signal %d", signal_number);
    else if (status)
        fail(process, "exited with status %d", (int)status);
    process->deadline_ms = gsi_task_now_ms(process->task) + LINGER_MS;
    gsi_task_wake(process->task);
}

static struct gsi_buf *output_of(const uv_handle_t *pipe)
{
    struct gsi_process *process = pipe->data;
    return pipe == (uv_handle_t *)&process->out ? &process->result.out : &process->result.err;
}

static void on_room_wanted(uv_handle_t *pipe, size_t suggested, uv_buf_t *room)
{
    (void)suggested;
    *room = uv_buf_init(gsi_buf_reserve(output_of(pipe), READ_SIZE), READ_SIZE);
}

static void on_read(uv_stream_t *pipe, ssize_t size, const uv_buf_t *room)
{
    (void)room;
    struct gsi_process *process = pipe->data;
    struct gsi_buf *output = output_of((uv_handle_t *)pipe);
    if (size >= 0) {
        output->size += (size_t)size;
        if (output->size <= OUTPUT_LIMIT)
            return;
        fail(process, "printed more than 1 MB");
        process->deadline_ms = 0;
    }
    uv_read_stop(pipe);
    process->open_pipes--;
    gsi_task_wake(process->task);
}

static struct gsi_process *new_process(struct gsi_task *task)
{
    struct gsi_process *process = gsi_alloc(1, sizeof *process);
    process->task = task;
    uv_pipe_init(task->loop, &process->out, 0);
    uv_pipe_init(task->loop, &process->err, 0);
    return process;
}

static bool spawn(struct gsi_process *process, char **argv, char **environment, int input,
                  uv_stdio_container_t out, uv_stdio_container_t err)
{
    uv_stdio_container_t stdio[] = {{.flags = UV_INHERIT_FD, .data.fd = input}, out, err};
    uv_process_options_t options = {.exit_cb = on_child_exit,
                                    .file = argv[0],
                                    .args = argv,
                                    .env = environment,
                                    .flags = process->apart ? UV_PROCESS_DETACHED : 0,
                                    .stdio_count = 3,
                                    .stdio = stdio};
    int status = uv_spawn(process->task->loop, &process->child, &options);
    process->child.data = process->out.data = process->err.data = process;
    process->open_handles = 3;
    if (status != 0)
        fail(process, "cannot be run: %s", uv_strerror(status));
    return process->running = process->result.started = status == 0;
}

static uv_stdio_container_t into(uv_pipe_t *pipe)
{
    return (uv_stdio_container_t){.flags = UV_CREATE_PIPE | UV_WRITABLE_PIPE,
                                  .data.stream = (uv_stream_t *)pipe};
}

struct gsi_process *gsi_process_start(struct gsi_task *task, char **argv, uint64_t limit_ms)
{
    struct gsi_process *process = new_process(task);
    if (!spawn(process, argv, NULL, STDIN_FILENO, into(&process->out), into(&process->err)))
        return process;
    process->open_pipes = 2;
    process->deadline_ms = gsi_task_now_ms(task) + limit_ms;
    uv_read_start((uv_stream_t *)&process->out, on_room_wanted, on_read);
    uv_read_start((uv_stream_t *)&process->err, on_room_wanted, on_read);
    return process;
}

/* A file in memory, unlike a pipe, takes all of it whether or not the child reads. -1 on failure. */
static int open_text(const char *text)
{
    int fd = memfd_create("input", MFD_CLOEXEC);
    if (fd >= 0 && pwrite(fd, text, strlen(text), 0) == (ssize_t)strlen(text))
        return fd;
    if (fd >= 0)
        close(fd);
    return -1;
}

struct gsi_process *gsi_process_start_shell(struct gsi_task *task, const char *command, char **variables,
                                            const char *input, bool apart)
{
    struct gsi_process *process = new_process(task);
    process->apart = apart;
    struct gsi_buf environment = {0};
    for (char **old = environ; *old; old++) {
        char **twin = variables;
        while (*twin && strncmp(*twin, *old, strcspn(*twin, "=") + 1) != 0)
            twin++;
        if (!*twin)
            gsi_buf_add(&environment, (const void *)old, sizeof *old);
    }
    do
        gsi_buf_add(&environment, (const void *)variables, sizeof *variables);
    while (*variables++);
    char *argv[] = {"/bin/sh", "-c", (char *)command, NULL};
    uv_stdio_container_t errors = {.flags = UV_INHERIT_FD, .data.fd = STDERR_FILENO};
    int fd = input ? open_text(input) : STDIN_FILENO;
    spawn(process, argv, (char **)(void *)environment.data, fd, errors, errors);
    if (input && fd >= 0)
        close(fd);
    process->deadline_ms = UINT64_MAX;
    gsi_buf_free(&environment);
    return process;
}

struct gsi_process_result *gsi_process_poll(struct gsi_process *process)
{
    if ((process->running || process->open_pipes) && !gsi_task_reached(process->task, process->deadline_ms))
        return NULL;
    if (process->running)
        fail(process, "did not finish in time");
    return &process->result;
}

void gsi_process_free(struct gsi_process *process)
{
    if (!process)
        return;
    process->task = NULL;
    uv_close((uv_handle_t *)&process->out, on_closed);
    uv_close((uv_handle_t *)&process->err, on_closed);
    if (process->running && process->apart)
        uv_kill(-process->child.pid, SIGKILL);
    /* A killed child's handle closes at its exit, so that no zombie is left. */
    if (!process->running || uv_process_kill(&process->child, SIGKILL) != 0)
        uv_close((uv_handle_t *)&process->child, on_closed);
}
