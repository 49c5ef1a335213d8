/* A record's place in a state file. These calls block, so they run in a job (base/job.h).
 *
 * Locks are bytes of a separate lock file, held through an open file description: they end with the process,
 * and two runs in one process exclude each other too. */
#ifndef GSI_STATE_DISK_H
#define GSI_STATE_DISK_H

#include "base/error.h"
#include "base/json.h"

enum gsi_disk_lock {
    GSI_DISK_LEASE,
    GSI_DISK_OFFER,   /* the holder would yield */
    GSI_DISK_REQUEST, /* a contender asks it to */
    GSI_DISK_WRITE,   /* the file is being replaced, on behalf of any of its ids */
};

struct gsi_disk {
    char *id;
    char *path;
    char *lock_path;
    bool is_for_many;        /* the file may hold other ids too, as one that the user named does */
    int lock_fd;             /* -1 until opened */
    struct gsi_error *error; /* where failures go */
};

/* `location` is a file, or a folder with a file for each id. */
void gsi_disk_init(struct gsi_disk *disk, const char *location, bool is_folder, const char *id,
                   struct gsi_error *error);
/* Has it stand for its id's place in the store's file of notices instead. */
void gsi_disk_turn_to_notices(struct gsi_disk *disk);
/* Gives up every lock. */
void gsi_disk_free(struct gsi_disk *disk);

/* A new reference to all of the file's records, which are none if it does not exist. NULL on failure. */
json_t *gsi_disk_read(struct gsi_disk *disk);

/* Atomically and durably replaces this id's record by the one in `sealed`, or removes it if that is empty. */
bool gsi_disk_write(struct gsi_disk *disk, struct gsi_span sealed);

/* Opens the lock file, making it and its folder if need be. */
bool gsi_disk_open_locks(struct gsi_disk *disk);

/* These three never wait. Locking is false if another has the lock, and on failure. */
bool gsi_disk_lock(struct gsi_disk *disk, enum gsi_disk_lock lock);
void gsi_disk_unlock(struct gsi_disk *disk, enum gsi_disk_lock lock);
/* Whether another has the lock. Needs no open lock file, and makes none. */
bool gsi_disk_is_locked(const struct gsi_disk *disk, enum gsi_disk_lock lock);

#endif
