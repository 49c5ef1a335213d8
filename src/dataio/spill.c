/* Records are collected in memory. When that is full, a job sorts them into partitions by the first byte of
 * their id, and appends each partition to one temporary file as a block. Reading loads one partition at a
 * time. One that is too large to load is split again, by the next byte, in a sorter of its own. */
#include "dataio/spill.h"

#include <errno.h>
#include <fcntl.h>
#include <sys/statvfs.h>
#include <unistd.h>

#include "base/buf.h"
#include "base/job.h"

enum {
    MEMORY_BYTES = 16 * 1024 * 1024,
    HEADROOM_BYTES = 256 * 1024,
    QUICK_SORT_BYTES = 2 * 1024 * 1024, /* this much is sorted on the loop, in a few milliseconds */
    BYTES_PER_TURN = 4 * 1024 * 1024,   /* handed out before the loop gets a turn */
    PARTITIONS = 256,
    DEEPEST_LEVEL = 7,
};

struct header {
    struct gsi_digest id;
    uint32_t size;
    uint32_t copies; /* records that this one stands for */
};

/* Each block starts with the place of the one before it, so a partition takes no memory however long it
 * grows. */
struct block {
    uint64_t offset;
    uint64_t size;
};

/* The part that blocks. While the spill's job runs, only that job touches it. */
struct sorter {
    struct gsi_error *error;
    struct sorter *parent; /* whose partition this one splits */
    unsigned level;        /* which byte of an id chooses its partition */
    size_t most_kept;      /* payloads of a group */

    struct gsi_buf records;
    const char **sorted;
    size_t count;
    size_t at; /* in `sorted` */

    int file; /* -1 until needed */
    uint64_t file_size;
    struct block last_blocks[PARTITIONS];
    uint64_t partition_bytes[PARTITIONS];
    unsigned next_partition; /* to load */
};

struct gsi_spill {
    struct gsi_task *task;
    struct gsi_job job;
    struct sorter *sorter; /* the deepest; NULL after the last group */
    struct gsi_buf incoming;
    uint64_t bytes; /* of all records */
    bool on_disk;
    bool reading;
    size_t bytes_this_turn;
};

static void push_sorter(struct gsi_spill *spill)
{
    struct sorter *parent = spill->sorter;
    spill->sorter = gsi_alloc(1, sizeof *spill->sorter);
    *spill->sorter = (struct sorter){.error = &spill->job.error,
                                     .parent = parent,
                                     .level = parent ? parent->level + 1 : 0,
                                     .most_kept = parent ? parent->most_kept : GSI_SPILL_GROUP_MAX,
                                     .file = -1};
}

static void pop_sorter(struct gsi_spill *spill)
{
    struct sorter *sorter = spill->sorter;
    spill->sorter = sorter->parent;
    if (sorter->file >= 0)
        close(sorter->file);
    gsi_buf_free(&sorter->records);
    free(sorter->sorted);
    free(sorter);
}

struct gsi_spill *gsi_spill_new(struct gsi_task *task)
{
    struct gsi_spill *spill = gsi_alloc(1, sizeof *spill);
    spill->task = task;
    push_sorter(spill);
    return spill;
}

void gsi_spill_keep_all(struct gsi_spill *spill)
{
    spill->sorter->most_kept = SIZE_MAX;
}

static void free_spill(void *owner)
{
    struct gsi_spill *spill = owner;
    while (spill->sorter)
        pop_sorter(spill);
    gsi_buf_free(&spill->incoming);
    free(spill);
}

void gsi_spill_free(struct gsi_spill *spill)
{
    if (spill)
        gsi_job_abandon(&spill->job, free_spill, spill);
}

static struct header header_at(const char *record)
{
    struct header header;
    memcpy(&header, record, sizeof header);
    return header;
}

static size_t record_size(const char *record)
{
    return sizeof(struct header) + header_at(record).size;
}

static int compare_records(const void *left, const void *right)
{
    struct gsi_digest a = header_at(*(const char *const *)left).id;
    struct gsi_digest b = header_at(*(const char *const *)right).id;
    if (a.high != b.high)
        return a.high < b.high ? -1 : 1;
    return (a.low > b.low) - (a.low < b.low);
}

static void sort_records(struct sorter *sorter)
{
    const char *records = gsi_buf_reserve(&sorter->records, 0) - sorter->records.size;
    sorter->count = sorter->at = 0;
    for (size_t at = 0; at < sorter->records.size; at += record_size(records + at))
        sorter->count++;
    sorter->sorted = gsi_realloc(sorter->sorted, sorter->count, sizeof *sorter->sorted);
    for (size_t i = 0, at = 0; i < sorter->count; i++, at += record_size(records + at))
        sorter->sorted[i] = records + at;
    qsort(sorter->sorted, sorter->count, sizeof *sorter->sorted, compare_records);
}

static const char *temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

static bool disk_failed(struct sorter *sorter)
{
    return gsi_fail(sorter->error, GSI_E_SYSTEM,
                    "cannot use a temporary file in %s: %s. Make room there, or set TMPDIR to another folder",
                    temporary_folder(), strerror(errno ? errno : ENOSPC));
}

static bool open_file(struct sorter *sorter)
{
    char *path = gsi_format("%s/add-gsi-XXXXXX", temporary_folder());
    sorter->file = mkostemp(path, O_CLOEXEC);
    bool opened = sorter->file >= 0 || disk_failed(sorter);
    if (opened)
        unlink(path);
    free(path);
    return opened;
}

static bool append_block(struct sorter *sorter, unsigned partition, struct gsi_buf *block)
{
    memcpy(block->data, &sorter->last_blocks[partition], sizeof(struct block));
    errno = 0;
    if (pwrite(sorter->file, block->data, block->size, (off_t)sorter->file_size) != (ssize_t)block->size)
        return disk_failed(sorter);
    sorter->last_blocks[partition] = (struct block){sorter->file_size, block->size};
    sorter->partition_bytes[partition] += block->size;
    sorter->file_size += block->size;
    return true;
}

static unsigned partition_of(const struct sorter *sorter, const char *record)
{
    return (unsigned)(header_at(record).id.high >> (56 - 8 * sorter->level)) % PARTITIONS;
}

/* Moves the next group from `sorted` to a block. Past the payloads that a group shows, only the count is
 * kept, so one id that occurs a billion times takes no room. */
static void add_group(struct sorter *sorter, struct gsi_buf *block)
{
    const char **first = &sorter->sorted[sorter->at];
    size_t last_offset = 0;
    for (size_t n = 0; sorter->at < sorter->count && !compare_records(first, first + n); n++, sorter->at++) {
        if (n < sorter->most_kept) {
            last_offset = block->size;
            gsi_buf_add(block, first[n], record_size(first[n]));
        } else {
            struct header last = header_at(block->data + last_offset);
            last.copies += header_at(first[n]).copies;
            memcpy(block->data + last_offset, &last, sizeof last);
        }
    }
}

static void write_out(struct sorter *sorter)
{
    sort_records(sorter);
    struct gsi_buf block = {0};
    bool working = sorter->file >= 0 || open_file(sorter);
    while (working && sorter->at < sorter->count) {
        unsigned partition = partition_of(sorter, sorter->sorted[sorter->at]);
        block.size = 0;
        gsi_buf_add(&block, &(struct block){0}, sizeof(struct block));
        while (sorter->at < sorter->count && partition_of(sorter, sorter->sorted[sorter->at]) == partition)
            add_group(sorter, &block);
        working = append_block(sorter, partition, &block);
    }
    gsi_buf_free(&block);
    gsi_buf_free(&sorter->records);
    sorter->count = sorter->at = 0;
}

/* Appends a block's records to `into`, and moves `block` on to the one before it. */
static bool read_block(struct sorter *sorter, struct block *block, struct gsi_buf *into)
{
    size_t size = block->size - sizeof *block;
    struct block previous;
    errno = 0;
    if (pread(sorter->file, &previous, sizeof previous, (off_t)block->offset) != sizeof previous ||
        pread(sorter->file, gsi_buf_reserve(into, size), size, (off_t)(block->offset + sizeof previous)) !=
            (ssize_t)size)
        return disk_failed(sorter);
    into->size += size;
    *block = previous;
    return true;
}

static void end_input(struct sorter *sorter)
{
    if (sorter->file >= 0) {
        write_out(sorter);
    } else {
        sort_records(sorter);
        sorter->next_partition = PARTITIONS;
    }
}

static bool may_continue(const struct gsi_spill *spill)
{
    return !spill->job.error.code && !spill->job.abandoned;
}

/* A partition that cannot be split is one group. Leaves more than one record for the next piece, or none. */
static void load_piece(struct gsi_spill *spill, unsigned partition)
{
    struct sorter *sorter = spill->sorter;
    struct block *block = &sorter->last_blocks[partition];
    uint64_t *left = &sorter->partition_bytes[partition];
    while (block->size && may_continue(spill) &&
           (sorter->records.size < MEMORY_BYTES / 2 || *left < HEADROOM_BYTES)) {
        *left -= block->size;
        read_block(sorter, block, &sorter->records);
    }
    sort_records(sorter);
    sorter->next_partition -= block->size != 0;
}

static void load_next_partition(struct gsi_spill *spill)
{
    struct sorter *sorter = spill->sorter;
    unsigned partition = sorter->next_partition++;
    struct block block = sorter->last_blocks[partition];
    gsi_buf_free(&sorter->records);
    if (sorter->level == DEEPEST_LEVEL && sorter->most_kept == SIZE_MAX) {
        load_piece(spill, partition);
        return;
    }
    if (sorter->partition_bytes[partition] <= MEMORY_BYTES || sorter->level == DEEPEST_LEVEL) {
        while (block.size && may_continue(spill))
            read_block(sorter, &block, &sorter->records);
        sort_records(sorter);
        return;
    }
    push_sorter(spill);
    struct sorter *child = spill->sorter;
    while (block.size && may_continue(spill)) {
        if (child->records.size && child->records.size + block.size > MEMORY_BYTES)
            write_out(child);
        read_block(sorter, &block, &child->records);
    }
    end_input(child);
}

static void write_job(void *owner)
{
    const struct gsi_spill *spill = owner;
    write_out(spill->sorter);
}

/* Ends with sorted records to hand out, or with no sorter left. */
static void load_job(void *owner)
{
    struct gsi_spill *spill = owner;
    if (!spill->reading)
        end_input(spill->sorter);
    spill->reading = true;
    while (spill->sorter && spill->sorter->at == spill->sorter->count && may_continue(spill)) {
        if (spill->sorter->next_partition < PARTITIONS)
            load_next_partition(spill);
        else
            pop_sorter(spill);
    }
}

uint64_t gsi_spill_most_bytes(void)
{
    struct statvfs disk;
    if (statvfs(temporary_folder(), &disk) != 0)
        return GSI_SPILL_BYTES_MAX; /* the first write names the trouble */
    return GSI_MIN((uint64_t)disk.f_bavail * disk.f_frsize / 2, GSI_SPILL_BYTES_MAX);
}

bool gsi_spill_has_room(const struct gsi_spill *spill, uint64_t most_bytes)
{
    return spill->bytes + HEADROOM_BYTES < GSI_MAX(most_bytes, MEMORY_BYTES);
}

bool gsi_spill_is_ready(struct gsi_spill *spill)
{
    return !spill || gsi_job_step(&spill->job);
}

void gsi_spill_add(struct gsi_spill *spill, struct gsi_digest id, struct gsi_span payload)
{
    struct header header = {id, (uint32_t)payload.size, 1};
    if (spill->incoming.size + sizeof header + payload.size > MEMORY_BYTES && gsi_spill_is_ready(spill)) {
        spill->on_disk = true;
        GSI_SWAP(spill->incoming, spill->sorter->records);
        gsi_job_start(&spill->job, spill->task, write_job, spill);
    }
    spill->bytes += sizeof header + payload.size;
    gsi_buf_add(&spill->incoming, &header, sizeof header);
    gsi_buf_add_span(&spill->incoming, payload);
}

static void give_group(struct gsi_spill *spill, struct gsi_spill_group *group)
{
    struct sorter *sorter = spill->sorter;
    const char **first = &sorter->sorted[sorter->at];
    group->count = group->kept = 0;
    group->records = first;
    for (size_t n = 0; sorter->at < sorter->count && !compare_records(first, first + n); n++, sorter->at++) {
        struct header header = header_at(first[n]);
        if (n < GSI_SPILL_GROUP_MAX)
            group->payloads[n] = gsi_spill_payload(group, n);
        group->kept += n < sorter->most_kept;
        group->count += header.copies;
        spill->bytes_this_turn += sizeof header + header.size;
    }
}

struct gsi_span gsi_spill_payload(const struct gsi_spill_group *group, size_t index)
{
    return (struct gsi_span){group->records[index] + sizeof(struct header),
                             header_at(group->records[index]).size};
}

enum gsi_spill_status gsi_spill_next(struct gsi_spill *spill, struct gsi_spill_group *group)
{
    while (gsi_spill_is_ready(spill) && !gsi_task_failed(spill->task)) {
        struct sorter *sorter = spill->sorter;
        if (!sorter)
            return GSI_SPILL_END;
        if (spill->bytes_this_turn > BYTES_PER_TURN) {
            spill->bytes_this_turn = 0;
            gsi_task_wake(spill->task);
            break;
        }
        if (sorter->at < sorter->count) {
            give_group(spill, group);
            return GSI_SPILL_GROUP;
        }
        if (!spill->reading)
            GSI_SWAP(spill->incoming, sorter->records);
        if (spill->on_disk || sorter->records.size > QUICK_SORT_BYTES)
            gsi_job_start(&spill->job, spill->task, load_job, spill);
        else
            load_job(spill);
    }
    return GSI_SPILL_WAIT;
}
