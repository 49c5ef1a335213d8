#include "stream.h"

#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <sys/stat.h>
#include <unistd.h>

struct cli_look cli_look_of(int fd)
{
    if (!isatty(fd))
        return (struct cli_look){0};
    struct winsize size = {0};
    ioctl(fd, TIOCGWINSZ, &size);
    const char *term = getenv("TERM");
    const char *no_colour = getenv("NO_COLOR");
    bool live = term && term[0] && strcmp(term, "dumb") != 0;
    return (struct cli_look){size.ws_col ? size.ws_col : 80, live, live && !(no_colour && no_colour[0])};
}

void cli_put_toned(FILE *out, struct cli_look look, enum cli_tone tone, const char *text, size_t size)
{
    static const char *const codes[] = {
        [CLI_STRONG] = "1", [CLI_FAINT] = "2", [CLI_GOOD] = "32", [CLI_WARN] = "33", [CLI_BAD] = "1;31"};
    if (look.colour && tone != CLI_PLAIN && size)
        fprintf(out, "\033[%sm%.*s\033[0m", codes[tone], (int)size, text);
    else
        fwrite(text, 1, size, out);
}

static bool await_room(int fd, int timeout_ms)
{
    return poll(&(struct pollfd){.fd = fd, .events = POLLOUT}, 1, timeout_ms) > 0;
}

bool cli_is_writable(int fd)
{
    return await_room(fd, 0);
}

int cli_write(int fd, const char *text)
{
    for (size_t left = strlen(text); left;) {
        ssize_t written = write(fd, text, left);
        if (written >= 0) {
            text += written;
            left -= (size_t)written;
        } else if (errno == EAGAIN) {
            await_room(fd, -1); /* a parent may share a descriptor that it made non-blocking */
        } else if (errno != EINTR) {
            return errno;
        }
    }
    return 0;
}

int cli_write_text(int fd, struct cli_text *text)
{
    int failure = cli_write(fd, cli_text_close(text));
    free(text->data);
    return failure;
}

bool cli_is_same_file(const char *a, const char *b)
{
    struct stat first;
    struct stat second;
    if (stat(a, &first) != 0 || stat(b, &second) != 0)
        return strcmp(a, b) == 0;
    return S_ISREG(first.st_mode) && first.st_dev == second.st_dev && first.st_ino == second.st_ino;
}

static int write_and_close(int fd, const char *text, bool durably)
{
    if (fd < 0)
        return errno;
    int failure = cli_write(fd, text);
    if (!failure && durably && fsync(fd) != 0)
        failure = errno;
    if (close(fd) != 0 && !failure)
        failure = errno;
    return failure;
}

static int replace_regular_file(const char *path, mode_t mode, const char *text)
{
    struct cli_text name;
    cli_text_open(&name);
    fprintf(name.out, "%s.XXXXXX", path);
    char *draft = cli_text_close(&name);
    int fd = mkostemp(draft, O_CLOEXEC);
    int failure = write_and_close(fd, text, true);
    if (!failure && (chmod(draft, mode) != 0 || rename(draft, path) != 0))
        failure = errno;
    if (failure && fd >= 0)
        unlink(draft);
    free(draft);
    return failure;
}

int cli_replace_file(const char *path, const char *text)
{
    struct stat old;
    if (stat(path, &old) != 0) {
        mode_t mask = umask(0);
        umask(mask);
        return replace_regular_file(path, 0666 & ~mask, text);
    }
    if (!S_ISREG(old.st_mode))
        return write_and_close(open(path, O_WRONLY | O_CLOEXEC), text, false);
    char *real = realpath(path, NULL); /* a symbolic link stays one */
    int failure = real ? replace_regular_file(real, old.st_mode & 0777, text) : errno;
    free(real);
    return failure;
}
