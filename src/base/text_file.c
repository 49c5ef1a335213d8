#include "base/text_file.h"

#include <dirent.h>
#include <errno.h>
#include <fcntl.h>
#include <poll.h>
#include <sys/stat.h>
#include <unistd.h>

enum { CHUNK_BYTES = 64 * 1024, POLL_MS = 50, WAITS_WITHOUT_JOB = 2000 / POLL_MS };

static int read_to_end(int fd, size_t limit, const struct gsi_job *job, struct gsi_buf *text)
{
    struct stat file;
    if (fstat(fd, &file) == 0 && S_ISREG(file.st_mode) && (uint64_t)file.st_size > limit)
        return EFBIG;
    for (unsigned waits = 0; job ? !job->abandoned : waits < WAITS_WITHOUT_JOB;) {
        if (poll(&(struct pollfd){.fd = fd, .events = POLLIN}, 1, POLL_MS) <= 0) {
            waits++;
            continue;
        }
        ssize_t size = read(fd, gsi_buf_reserve(text, CHUNK_BYTES), CHUNK_BYTES);
        if (size == 0)
            return 0;
        if (size < 0 && errno != EINTR && errno != EAGAIN)
            return errno;
        text->size += (size_t)GSI_MAX(size, 0);
        if (text->size > limit)
            return EFBIG;
    }
    return ETIME;
}

int gsi_text_file_read(const char *path, size_t limit, const struct gsi_job *job, struct gsi_buf *text)
{
    /* Without O_NONBLOCK, opening a FIFO would wait for its writer. */
    int fd = path ? open(path, O_RDONLY | O_CLOEXEC | O_NONBLOCK) : STDIN_FILENO;
    int failure = fd < 0 ? errno : read_to_end(fd, limit, job, text);
    if (path && fd >= 0)
        close(fd);
    if (strncmp(gsi_buf_text(text), "\xEF\xBB\xBF", 3) == 0) {
        text->size -= 3;
        memmove(text->data, text->data + 3, text->size + 1);
    }
    return failure;
}

enum gsi_path_kind gsi_path_kind(const char *path)
{
    struct stat file;
    if (stat(path, &file) != 0)
        return errno == ENOENT || errno == ENOTDIR ? GSI_PATH_ABSENT : GSI_PATH_OTHER;
    if (S_ISDIR(file.st_mode))
        return GSI_PATH_FOLDER;
    return S_ISREG(file.st_mode) ? GSI_PATH_FILE : GSI_PATH_OTHER;
}

/* alphasort would follow the locale of a program that links the library. */
static int by_bytes(const struct dirent **a, const struct dirent **b)
{
    return strcmp((*a)->d_name, (*b)->d_name);
}

int gsi_folder_list(const char *path, struct gsi_buf *names)
{
    struct dirent **entries = NULL;
    int count = scandir(path, &entries, NULL, by_bytes);
    if (count < 0)
        return errno;
    for (int i = 0; i < count; i++) {
        if (entries[i]->d_name[0] != '.')
            gsi_buf_add(names, entries[i]->d_name, strlen(entries[i]->d_name) + 1);
        free(entries[i]);
    }
    free(entries);
    return 0;
}
