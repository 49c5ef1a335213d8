#include "output.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <pthread.h>
#include <stdatomic.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uv.h>

enum {
    FULL_BYTES = 1024 * 1024,
    /* How long a hurried flush still waits for a reader that has stalled, and for a slow disk. */
    READER_PATIENCE_MS = 300,
    DISK_PATIENCE_MS = 5000,
};

struct message {
    struct message *next;
    char *text;
};

struct cli_output {
    atomic_int fd; /* -1 while the thread waits for the first reader of the FIFO at `path` */
    char *path;    /* NULL for the standard streams */
    struct cli_output *next;
    pthread_t thread;
    bool joinable;

    /* The thread runs while there are messages, and the first is the one being written. */
    struct message *first, *last; /* under `lock` */
    atomic_size_t queued_bytes;
    atomic_int failure; /* an errno value; EAGAIN if a flush gave up */
};

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static struct cli_output standard[] = {{.fd = STDOUT_FILENO, .next = &standard[1]}, {.fd = STDERR_FILENO}};
static struct cli_output *outputs = standard;
static atomic_bool hurried;
static uint64_t hurry_at_ms = UINT64_MAX;

struct cli_output *const cli_stdout = &standard[0];
struct cli_output *const cli_stderr = &standard[1];

static bool await_room(int fd, int timeout_ms)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, timeout_ms) > 0;
}

/* Returns an errno value, or 0. */
static int write_all(int fd, const char *text)
{
    for (size_t left = strlen(text); left;) {
        ssize_t written = write(fd, text, left);
        if (written >= 0) {
            text += written;
            left -= (size_t)written;
        } else if (errno == EAGAIN) {
            await_room(fd, -1);
        } else if (errno != EINTR) {
            return errno;
        }
    }
    return 0;
}

static int write_message(struct cli_output *output, const char *text)
{
    while (output->fd < 0) {
        output->fd = open(output->path, O_WRONLY | O_CLOEXEC);
        if (output->fd < 0 && errno != EINTR)
            return errno;
    }
    off_t size_before = output->path ? lseek(output->fd, 0, SEEK_END) : -1;
    int failure = write_all(output->fd, text);
    /* A full disk may let part of a line through. Take it back, so that every line of a log stays JSON. */
    if (failure && size_before >= 0 && ftruncate(output->fd, size_before) != 0)
        write_all(output->fd, "\n");
    return failure;
}

static void *write_queue(void *user)
{
    struct cli_output *output = user;
    pthread_mutex_lock(&lock);
    for (struct message *message; (message = output->first);) {
        pthread_mutex_unlock(&lock);
        int failure = output->failure ? 0 : write_message(output, message->text);
        if (failure)
            output->failure = failure;
        pthread_mutex_lock(&lock);
        output->first = message->next;
        output->queued_bytes -= strlen(message->text);
        free(message->text);
        free(message);
    }
    pthread_mutex_unlock(&lock);
    return NULL;
}

static void join_thread(struct cli_output *output)
{
    if (output->joinable)
        pthread_join(output->thread, NULL);
    output->joinable = false;
}

struct cli_output *cli_output_open(const char *path)
{
    struct stat file;
    int fd = open(path, O_WRONLY | O_CREAT | O_APPEND | O_CLOEXEC | O_NOCTTY | O_NONBLOCK, 0600);
    if (fd < 0 && !(errno == ENXIO && stat(path, &file) == 0 && S_ISFIFO(file.st_mode)))
        return NULL;
    struct cli_output *output = cli_checked(malloc(sizeof *output));
    *output = (struct cli_output){.fd = fd, .path = cli_checked(strdup(path)), .next = outputs};
    return outputs = output;
}

void cli_output_give(struct cli_output *output, char *text)
{
    if (!*text) {
        free(text);
        return;
    }
    struct message *message = cli_checked(calloc(1, sizeof *message));
    message->text = text;
    pthread_mutex_lock(&lock);
    bool was_idle = !output->first;
    *(was_idle ? &output->first : &output->last->next) = message;
    output->last = message;
    output->queued_bytes += strlen(text);
    pthread_mutex_unlock(&lock);
    if (!was_idle)
        return;
    join_thread(output);
    output->joinable = pthread_create(&output->thread, NULL, write_queue, output) == 0;
    if (!output->joinable)
        write_queue(output);
}

void cli_output_put(struct cli_output *output, const char *text)
{
    cli_output_give(output, cli_checked(strdup(text)));
}

bool cli_output_is_idle(const struct cli_output *output)
{
    return output->queued_bytes == 0;
}

bool cli_output_is_full(const struct cli_output *output)
{
    return output->queued_bytes >= FULL_BYTES;
}

const char *cli_output_failure(const struct cli_output *output)
{
    int failure = output->failure;
    return failure == EAGAIN ? "nothing is reading it" : failure ? strerror(failure) : NULL;
}

static uint64_t now_ms(void)
{
    return uv_hrtime() / 1000000;
}

void cli_output_hurry(void)
{
    hurried = true;
}

void cli_output_hurry_after(uint64_t delay_ms)
{
    hurry_at_ms = now_ms() + delay_ms;
}

const char *cli_output_flush(struct cli_output *output)
{
    uint64_t began_ms = now_ms();
    while (!cli_output_is_idle(output) && !output->failure) {
        uint64_t waited_ms = now_ms() - began_ms;
        if ((hurried || now_ms() >= hurry_at_ms) &&
            waited_ms >= (await_room(output->fd, 0) ? DISK_PATIENCE_MS : READER_PATIENCE_MS))
            output->failure = EAGAIN;
        uv_sleep(waited_ms < 100 ? 1 : 20);
    }
    if (cli_output_is_idle(output))
        join_thread(output);
    return cli_output_failure(output);
}

static bool is_same_inode(const struct stat *a, const struct stat *b)
{
    return a->st_dev == b->st_dev && a->st_ino == b->st_ino;
}

static bool share_a_file(const struct cli_output *a, const struct cli_output *b)
{
    struct stat first;
    struct stat second;
    return fstat(a->fd, &first) == 0 && fstat(b->fd, &second) == 0 && is_same_inode(&first, &second);
}

bool cli_streams_are_joined(void)
{
    return share_a_file(cli_stdout, cli_stderr);
}

bool cli_stdout_has_own_file(void)
{
    struct stat file;
    return fstat(STDOUT_FILENO, &file) == 0 && S_ISREG(file.st_mode) && !cli_streams_are_joined();
}

void cli_output_await_turn(struct cli_output *output)
{
    for (struct cli_output *other = outputs; other; other = other->next)
        if (share_a_file(output, other))
            cli_output_flush(other);
}

void cli_output_flush_all(void)
{
    for (struct cli_output *output = outputs; output; output = output->next)
        cli_output_flush(output);
}

/* Fills in `folder` for the one that holds the path, and returns the name in it; NULL if there is none. */
static const char *locate(const char *path, struct stat *folder)
{
    const char *slash = strrchr(path, '/');
    char *folder_path = cli_checked(slash ? strndup(path, (size_t)(slash + 1 - path)) : strdup("."));
    bool found = stat(folder_path, folder) == 0;
    free(folder_path);
    return !found ? NULL : slash ? slash + 1 : path;
}

bool cli_is_same_file(const char *a, const char *b)
{
    struct stat first;
    struct stat second;
    if (stat(a, &first) == 0 && stat(b, &second) == 0)
        return S_ISREG(first.st_mode) && is_same_inode(&first, &second);
    const char *name = locate(a, &first), *other = locate(b, &second);
    return name && other ? strcmp(name, other) == 0 && is_same_inode(&first, &second) : strcmp(a, b) == 0;
}

static int replace_regular_file(const char *path, const char *text)
{
    char *draft = NULL;
    cli_checked(asprintf(&draft, "%s.XXXXXX", path) >= 0 ? draft : NULL);
    int fd = mkostemp(draft, O_CLOEXEC);
    int failure = fd < 0 ? errno : write_all(fd, text);
    if (!failure && (fsync(fd) != 0 || rename(draft, path) != 0))
        failure = errno;
    if (failure && fd >= 0)
        unlink(draft);
    if (fd >= 0)
        close(fd);
    free(draft);
    return failure;
}

const char *cli_replace_file(const char *path, const char *text)
{
    struct stat old;
    if (stat(path, &old) == 0 && !S_ISREG(old.st_mode)) {
        struct cli_output *output = cli_output_open(path);
        if (!output)
            return strerror(errno);
        cli_output_await_turn(output);
        cli_output_put(output, text);
        return cli_output_flush(output);
    }
    char *real = realpath(path, NULL); /* so that a symbolic link stays one */
    int failure = replace_regular_file(real ? real : path, text);
    free(real);
    return failure ? strerror(failure) : NULL;
}
