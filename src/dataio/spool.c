/* Each line is written at once, so that no checkpoint can name one that a kill would lose. */
#include "dataio/spool.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>

#include "base/random.h"

enum { OPEN_FILES = 16 };

struct open_file {
    int64_t id; /* 0 for none */
    int64_t size;
    int descriptor;
};

struct gsi_spool {
    char *folder;
    struct open_file open[OPEN_FILES];
    size_t turn;  /* of the one to close next */
    json_t *used; /* a set of paths */
    int failure;
};

/* In a shared place such as /tmp, someone else could have put a folder or a link in the way. */
static int make_folder(const char *folder)
{
    struct stat status;
    if ((mkdir(folder, 0700) != 0 && errno != EEXIST) || lstat(folder, &status) != 0)
        return errno;
    return !S_ISDIR(status.st_mode) ? ENOTDIR : status.st_uid != geteuid() ? EPERM : 0;
}

struct gsi_spool *gsi_spool_open(const char *folder, struct gsi_error *error)
{
    int failure = make_folder(folder);
    if (failure) {
        gsi_fail(error, GSI_E_SYSTEM, "cannot make the folder %s: %s", folder, strerror(failure));
        return NULL;
    }
    struct gsi_spool *spool = gsi_alloc(1, sizeof *spool);
    spool->folder = gsi_strdup(folder);
    spool->used = json_object();
    return spool;
}

static void close_file(struct gsi_spool *spool, struct open_file *file)
{
    if (file->id && close(file->descriptor) != 0 && !spool->failure)
        spool->failure = errno;
    file->id = 0;
}

void gsi_spool_close(struct gsi_spool *spool, bool tidy)
{
    for (size_t i = 0; i < OPEN_FILES; i++)
        close_file(spool, &spool->open[i]);
    const char *path;
    json_t *unused;
    json_object_foreach (tidy ? spool->used : NULL, path, unused)
        unlink(path);
    rmdir(spool->folder);
    json_decref(spool->used);
    free(spool->folder);
    free(spool);
}

static int open_part(struct gsi_spool *spool, int64_t id, int flags)
{
    char *path = gsi_format("%s/%" PRId64, spool->folder, id);
    json_object_set_new_nocheck(spool->used, path, json_true());
    int descriptor = open(path, flags | O_CLOEXEC | O_NOFOLLOW, 0600);
    free(path);
    return descriptor;
}

/* NULL if it cannot be opened. */
static struct open_file *file_to_extend(struct gsi_spool *spool, int64_t id, int flags)
{
    for (size_t i = 0; i < OPEN_FILES; i++)
        if (spool->open[i].id == id)
            return &spool->open[i];
    struct open_file *file = &spool->open[spool->turn++ % OPEN_FILES];
    close_file(spool, file);
    int descriptor = open_part(spool, id, O_WRONLY | O_APPEND | flags);
    if (descriptor < 0)
        return NULL;
    *file = (struct open_file){id, lseek(descriptor, 0, SEEK_END), descriptor};
    return file;
}

/* Ids stay below 2^53, which every reader of JSON keeps exact. Another run may have removed the empty folder.
 */
static struct open_file *new_file(struct gsi_spool *spool)
{
    spool->failure = make_folder(spool->folder);
    struct open_file *file =
        spool->failure ? NULL : file_to_extend(spool, (int64_t)(gsi_random() >> 12) + 1, O_CREAT | O_EXCL);
    if (!file && !spool->failure)
        spool->failure = errno;
    return file;
}

static int64_t member_of(const json_t *part, size_t index)
{
    return json_integer_value(json_array_get(part, index));
}

void gsi_spool_add(struct gsi_spool *spool, json_t **parts, struct gsi_span line)
{
    if (spool->failure)
        return;
    size_t count = json_array_size(*parts);
    const json_t *last = json_array_get(*parts, count - 1);
    struct open_file *file = member_of(last, 0) ? file_to_extend(spool, member_of(last, 0), 0) : NULL;
    /* A longer file has lines that came after the checkpoint, and are not this list's. */
    bool extends = file && file->size == member_of(last, 1);
    if (!extends && !(file = new_file(spool)))
        return;
    errno = ENOSPC; /* which a short write means */
    if (write(file->descriptor, line.data, line.size) != (ssize_t)line.size) {
        spool->failure = errno;
        return;
    }
    file->size += (int64_t)line.size;
    gsi_json_replace(parts, count ? json_copy(*parts) : json_array());
    if (extends)
        json_array_remove(*parts, count - 1);
    json_array_append_new(*parts, json_pack("[I,I]", (json_int_t)file->id, (json_int_t)file->size));
}

uint64_t gsi_spool_read(struct gsi_spool *spool, const json_t *parts,
                        void (*on_line)(void *user, struct gsi_span line), void *user)
{
    uint64_t count = 0;
    char *line = NULL;
    size_t room = 0;
    for (size_t i = 0; i < json_array_size(parts); i++) {
        int descriptor = open_part(spool, member_of(json_array_get(parts, i), 0), O_RDONLY);
        FILE *file = descriptor < 0 ? NULL : fdopen(descriptor, "r");
        int64_t left = member_of(json_array_get(parts, i), 1);
        ssize_t size;
        while (file && (size = getline(&line, &room, file)) > 0 && (left -= size) >= 0 && *line == '{' &&
               line[size - 1] == '\n') {
            on_line(user, (struct gsi_span){line, (size_t)size});
            count++;
        }
        if (file)
            (void)fclose(file);
    }
    free(line);
    return count;
}

int gsi_spool_failure(const struct gsi_spool *spool)
{
    return spool->failure;
}
