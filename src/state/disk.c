#include "state/disk.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <stdio.h>
#include <sys/stat.h>
#include <unistd.h>
#include <uv.h>
#include <xxhash.h>

#include "base/text_file.h"
#include "state/envelope.h"

enum { WRITE_LOCK_POLL_MS = 5, WRITE_LOCK_PATIENCE_MS = 30000 };

void gsi_disk_init(struct gsi_disk *disk, const char *location, bool is_folder, const char *id,
                   struct gsi_error *error)
{
    *disk = (struct gsi_disk){.id = gsi_strdup(id), .is_for_many = !is_folder, .lock_fd = -1, .error = error};
    if (is_folder) {
        XXH128_hash_t hash = XXH3_128bits(id, strlen(id));
        disk->path = gsi_format("%s/%016" PRIx64 "%016" PRIx64 ".json", location, hash.high64, hash.low64);
        disk->lock_path = gsi_format("%s/lock", location);
        return;
    }
    /* Through a symbolic link, the file itself is what is locked and replaced. */
    char *resolved = realpath(location, NULL);
    disk->path = resolved ? resolved : gsi_strdup(location);
    disk->lock_path = gsi_format("%s.lock", disk->path);
}

void gsi_disk_free(struct gsi_disk *disk)
{
    if (disk->lock_fd >= 0)
        close(disk->lock_fd);
    free(disk->id);
    free(disk->path);
    free(disk->lock_path);
}

/* Reports errno. */
static bool fail(struct gsi_disk *disk, const char *action, const char *path)
{
    char cause[128];
    const char *advice = errno == ENOSPC || errno == EDQUOT || errno == EFBIG
                             ? "Make room and run the same command"
                             : "Correct that and run the same command, or name another place with --state";
    uv_strerror_r(uv_translate_sys_error(errno), cause, sizeof cause);
    return gsi_fail(disk->error, GSI_E_STATE, "cannot %s %s: %s. %s", action, path, cause, advice);
}

static char *folder_of(const char *path)
{
    const char *slash = strrchr(path, '/');
    return slash ? gsi_format("%.*s", (int)GSI_MAX(slash - path, 1), path) : gsi_strdup(".");
}

void gsi_disk_turn_to_notices(struct gsi_disk *disk)
{
    char *folder = folder_of(disk->path);
    char *path = disk->is_for_many ? gsi_format("%s.notices", disk->path) : gsi_format("%s/notices", folder);
    free(folder);
    free(disk->path);
    disk->path = path;
    disk->is_for_many = true;
}

json_t *gsi_disk_read(struct gsi_disk *disk)
{
    char *what = gsi_format("the state file %s", disk->path);
    struct gsi_buf text = {0};
    struct stat status;
    json_t *records = NULL;
    if (stat(disk->path, &status) == 0 && !S_ISREG(status.st_mode)) {
        gsi_fail(disk->error, GSI_E_STATE, "%s is not a regular file. Give --state a file's path", what);
    } else {
        errno = gsi_text_file_read(disk->path, GSI_STATE_MAX_BYTES, NULL, &text);
        bool is_blank = !errno && !text.size && disk->is_for_many; /* as made by mktemp */
        if (is_blank || errno == ENOENT || errno == ENOTDIR)
            records = json_object();
        else if (errno == EFBIG)
            gsi_envelope_fail_damaged(disk->error, what, "it is larger than the limit of 32 MB");
        else if (errno)
            fail(disk, "read the state file", disk->path);
        else
            records = gsi_envelope_open(gsi_buf_span(&text), what, disk->error);
    }
    gsi_buf_free(&text);
    free(what);
    return records;
}

/* Closes `fd`, keeping the errno of whatever failed first. */
static bool sync_and_close(int fd, bool ok)
{
    ok = ok && (fsync(fd) == 0 || errno == EINVAL); /* some file systems cannot sync a folder */
    int cause = errno;
    if (close(fd) != 0 && ok)
        return false;
    errno = cause;
    return ok;
}

static bool write_new_file(const char *path, struct gsi_span text)
{
    unlink(path); /* left by a kill */
    int fd = open(path, O_WRONLY | O_CREAT | O_EXCL | O_CLOEXEC, 0600);
    if (fd < 0)
        return false;
    ssize_t put = 0;
    for (size_t done = 0; put >= 0 && done < text.size; done += (size_t)put)
        put = write(fd, text.data + done, text.size - done);
    return sync_and_close(fd, put >= 0);
}

static bool sync_folder_of(const char *path)
{
    char *folder = folder_of(path);
    int fd = open(folder, O_RDONLY | O_DIRECTORY | O_CLOEXEC);
    free(folder);
    return fd >= 0 && sync_and_close(fd, true);
}

static bool replace_file(struct gsi_disk *disk, json_t *records)
{
    if (!json_object_size(records))
        return ((unlink(disk->path) == 0 || errno == ENOENT) && sync_folder_of(disk->path)) ||
               fail(disk, "remove the state file", disk->path);
    struct gsi_buf text = {0};
    gsi_envelope_seal(&text, records);
    char *draft = gsi_format("%s.saving", disk->path);
    if (!gsi_envelope_fits(gsi_buf_span(&text))) {
        gsi_fail(disk->error, GSI_E_STATE,
                 "the state file %s would grow past the limit of %d MB. Give each migration a file of its "
                 "own with --state",
                 disk->path, GSI_STATE_MAX_MB);
    } else if (!write_new_file(draft, gsi_buf_span(&text)) || rename(draft, disk->path) != 0 ||
               !sync_folder_of(disk->path)) {
        fail(disk, "save the state file", disk->path);
        unlink(draft);
    }
    free(draft);
    gsi_buf_free(&text);
    return !disk->error->code;
}

/* With the lock file gone, another run could make a new one and think itself alone. */
static bool check_lock_file(struct gsi_disk *disk)
{
    struct stat ours;
    struct stat named;
    return (fstat(disk->lock_fd, &ours) == 0 && stat(disk->lock_path, &named) == 0 &&
            ours.st_ino == named.st_ino && ours.st_dev == named.st_dev) ||
           gsi_fail(disk->error, GSI_E_STATE,
                    "the lock file %s was removed during the run. Run the same command again",
                    disk->lock_path);
}

static bool await_write_lock(struct gsi_disk *disk)
{
    for (unsigned waited_ms = 0; !gsi_disk_lock(disk, GSI_DISK_WRITE); waited_ms += WRITE_LOCK_POLL_MS) {
        if (disk->error->code || waited_ms >= WRITE_LOCK_PATIENCE_MS)
            return gsi_fail(disk->error, GSI_E_STATE,
                            "another run is stuck saving the state file %s. Resume or end it, then run the "
                            "same command",
                            disk->path);
        uv_sleep(WRITE_LOCK_POLL_MS);
    }
    return true;
}

bool gsi_disk_write(struct gsi_disk *disk, struct gsi_span sealed)
{
    if (!check_lock_file(disk) || !await_write_lock(disk))
        return false;
    json_t *ours = sealed.size ? gsi_envelope_open(sealed, "the new state", disk->error) : json_object();
    json_t *records = ours ? gsi_disk_read(disk) : NULL;
    if (records) {
        json_object_del(records, disk->id);
        json_object_update(records, ours);
        replace_file(disk, records);
    }
    json_decref(records);
    json_decref(ours);
    gsi_disk_unlock(disk, GSI_DISK_WRITE);
    return !disk->error->code;
}

static bool make_folders(struct gsi_disk *disk, char *folder)
{
    for (char *end = folder; *end;) {
        end += 1 + strcspn(end + 1, "/");
        char after = *end;
        *end = '\0';
        if (access(folder, F_OK) != 0 && mkdir(folder, 0700) != 0 && errno != EEXIST)
            return fail(disk, "make the state folder", folder);
        *end = after;
    }
    return access(folder, W_OK) == 0 || fail(disk, "write to the state folder", folder);
}

bool gsi_disk_open_locks(struct gsi_disk *disk)
{
    char *folder = folder_of(disk->path);
    if (make_folders(disk, folder) &&
        (disk->lock_fd = open(disk->lock_path, O_RDWR | O_CREAT | O_CLOEXEC, 0600)) < 0)
        fail(disk, "open the lock file", disk->lock_path);
    free(folder);
    return disk->lock_fd >= 0;
}

/* Each id locks bytes of its own, far past the end of the empty lock file. */
static struct flock byte_of(const struct gsi_disk *disk, enum gsi_disk_lock lock, short type)
{
    bool is_common = lock == GSI_DISK_WRITE && disk->is_for_many;
    uint64_t slot = is_common ? 0 : XXH3_64bits(disk->id, strlen(disk->id)) >> 4;
    return (struct flock){
        .l_type = type, .l_whence = SEEK_SET, .l_start = (off_t)(slot << 2 | lock), .l_len = 1};
}

bool gsi_disk_lock(struct gsi_disk *disk, enum gsi_disk_lock lock)
{
    struct flock byte = byte_of(disk, lock, F_WRLCK);
    if (fcntl(disk->lock_fd, F_OFD_SETLK, &byte) == 0)
        return true;
    return errno != EAGAIN && errno != EACCES && fail(disk, "lock", disk->lock_path);
}

void gsi_disk_unlock(struct gsi_disk *disk, enum gsi_disk_lock lock)
{
    struct flock byte = byte_of(disk, lock, F_UNLCK);
    fcntl(disk->lock_fd, F_OFD_SETLK, &byte);
}

bool gsi_disk_is_locked(const struct gsi_disk *disk, enum gsi_disk_lock lock)
{
    int fd = disk->lock_fd >= 0 ? disk->lock_fd : open(disk->lock_path, O_RDONLY | O_CLOEXEC | O_NONBLOCK);
    if (fd < 0)
        return false;
    struct flock byte = byte_of(disk, lock, F_WRLCK);
    bool locked = fcntl(fd, F_OFD_GETLK, &byte) == 0 && byte.l_type != F_UNLCK;
    if (fd != disk->lock_fd)
        close(fd);
    return locked;
}
