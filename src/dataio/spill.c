/* Records wait in memory. When that is full they are dealt into piles by the next byte of their id, and each
 * pile is appended to one temporary file as a run of blocks. A pile that turns out too large to load is dealt
 * again, by the byte after, into a spill of its own. */
#include "dataio/spill.h"

#include <errno.h>
#include <fcntl.h>
#include <unistd.h>

#include "base/buf.h"

enum {
    MEMORY_BYTES = 16 * 1024 * 1024,
    HEADROOM_BYTES = 256 * 1024,
    PILES = 256,
    DEEPEST_LEVEL = 7,
    BYTES_PER_TURN = 4 * 1024 * 1024, /* of work before the loop gets a turn */
};

struct header {
    struct gsi_digest id;
    uint32_t size;
    uint32_t copies; /* records that this one stands for */
};

/* Each block starts with the place of the one before it, so a pile takes no memory however long it grows. */
struct block {
    uint64_t offset;
    uint64_t size;
};

struct gsi_spill {
    struct gsi_task *task;
    unsigned level;
    struct gsi_buf records;
    size_t count;

    int file; /* -1 until needed */
    uint64_t file_size;
    struct block last_blocks[PILES];
    uint64_t pile_bytes[PILES];

    bool reading;
    unsigned pile; /* the next to load */
    const char **sorted;
    size_t at;
    size_t work_bytes;
    struct gsi_spill *child;
    struct block child_next; /* still to be dealt into the child */
};

struct gsi_spill *gsi_spill_new(struct gsi_task *task)
{
    struct gsi_spill *spill = gsi_alloc(1, sizeof *spill);
    spill->task = task;
    spill->file = -1;
    return spill;
}

void gsi_spill_free(struct gsi_spill *spill)
{
    while (spill) {
        struct gsi_spill *child = spill->child;
        if (spill->file >= 0)
            close(spill->file);
        gsi_buf_free(&spill->records);
        free(spill->sorted);
        free(spill);
        spill = child;
    }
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

static void sort_records(struct gsi_spill *spill)
{
    const char *records = gsi_buf_reserve(&spill->records, 0) - spill->records.size;
    spill->count = spill->at = 0;
    for (size_t at = 0; at < spill->records.size; at += record_size(records + at))
        spill->count++;
    spill->sorted = gsi_realloc(spill->sorted, spill->count, sizeof *spill->sorted);
    for (size_t i = 0, at = 0; i < spill->count; i++, at += record_size(records + at))
        spill->sorted[i] = records + at;
    qsort(spill->sorted, spill->count, sizeof *spill->sorted, compare_records);
}

static const char *temporary_folder(void)
{
    const char *folder = getenv("TMPDIR");
    return folder && *folder ? folder : "/tmp";
}

static bool disk_failed(struct gsi_spill *spill)
{
    return gsi_fail(&spill->task->error, GSI_E_SYSTEM,
                    "cannot use a temporary file in %s: %s. Make room there, or set TMPDIR to another folder",
                    temporary_folder(), strerror(errno ? errno : ENOSPC));
}

static bool open_file(struct gsi_spill *spill)
{
    char *path = gsi_format("%s/add-gsi-XXXXXX", temporary_folder());
    spill->file = mkostemp(path, O_CLOEXEC);
    bool opened = spill->file >= 0 || disk_failed(spill);
    if (opened)
        unlink(path);
    free(path);
    return opened;
}

static bool append_block(struct gsi_spill *spill, unsigned pile, struct gsi_buf *block)
{
    memcpy(block->data, &spill->last_blocks[pile], sizeof(struct block));
    errno = 0;
    if (pwrite(spill->file, block->data, block->size, (off_t)spill->file_size) != (ssize_t)block->size)
        return disk_failed(spill);
    spill->last_blocks[pile] = (struct block){spill->file_size, block->size};
    spill->pile_bytes[pile] += block->size;
    spill->file_size += block->size;
    return true;
}

static unsigned pile_of(const struct gsi_spill *spill, const char *record)
{
    return (unsigned)(header_at(record).id.high >> (56 - 8 * spill->level)) % PILES;
}

/* Moves the next group from `sorted` to a block. Past the payloads that a group shows, only the count is
 * kept, so one id that occurs a billion times takes no room. */
static void add_group(struct gsi_spill *spill, struct gsi_buf *block)
{
    const char **first = &spill->sorted[spill->at];
    size_t last_offset = 0;
    for (size_t n = 0; spill->at < spill->count && !compare_records(first, first + n); n++, spill->at++) {
        if (n < GSI_SPILL_GROUP_MAX) {
            last_offset = block->size;
            gsi_buf_add(block, first[n], record_size(first[n]));
        } else {
            struct header last = header_at(block->data + last_offset);
            last.copies += header_at(first[n]).copies;
            memcpy(block->data + last_offset, &last, sizeof last);
        }
    }
}

static void write_out(struct gsi_spill *spill)
{
    sort_records(spill);
    struct gsi_buf block = {0};
    bool working = spill->file >= 0 || open_file(spill);
    while (working && spill->at < spill->count) {
        unsigned pile = pile_of(spill, spill->sorted[spill->at]);
        block.size = 0;
        gsi_buf_add(&block, &(struct block){0}, sizeof(struct block));
        while (spill->at < spill->count && pile_of(spill, spill->sorted[spill->at]) == pile)
            add_group(spill, &block);
        working = append_block(spill, pile, &block);
    }
    gsi_buf_free(&block);
    spill->records.size = spill->count = spill->at = 0;
}

bool gsi_spill_has_room(const struct gsi_spill *spill)
{
    return spill->file < 0 && spill->records.size + HEADROOM_BYTES < MEMORY_BYTES;
}

void gsi_spill_add(struct gsi_spill *spill, struct gsi_digest id, struct gsi_span payload)
{
    struct header header = {id, (uint32_t)payload.size, 1};
    if (spill->records.size + sizeof header + payload.size > MEMORY_BYTES)
        write_out(spill);
    gsi_buf_add(&spill->records, &header, sizeof header);
    gsi_buf_add_span(&spill->records, payload);
}

/* Appends a block's records to `into`, and moves `block` on to the one before it. */
static bool read_block(struct gsi_spill *spill, struct block *block, struct gsi_buf *into)
{
    size_t size = block->size - sizeof *block;
    struct block previous;
    errno = 0;
    if (pread(spill->file, &previous, sizeof previous, (off_t)block->offset) != sizeof previous ||
        pread(spill->file, gsi_buf_reserve(into, size), size, (off_t)(block->offset + sizeof previous)) !=
            (ssize_t)size)
        return disk_failed(spill);
    into->size += size;
    spill->work_bytes += size;
    *block = previous;
    return true;
}

static void load_next_pile(struct gsi_spill *spill)
{
    unsigned pile = spill->pile++;
    struct block block = spill->last_blocks[pile];
    spill->records.size = 0;
    if (spill->pile_bytes[pile] > MEMORY_BYTES && spill->level < DEEPEST_LEVEL) {
        gsi_buf_free(&spill->records);
        spill->child = gsi_spill_new(spill->task);
        spill->child->level = spill->level + 1;
        spill->child_next = block;
    } else {
        while (block.size && read_block(spill, &block, &spill->records))
            continue;
    }
    sort_records(spill);
}

static void feed_child(struct gsi_spill *spill)
{
    struct gsi_spill *child = spill->child;
    if (child->records.size && child->records.size + spill->child_next.size > MEMORY_BYTES)
        write_out(child);
    read_block(spill, &spill->child_next, &child->records);
}

static void give_group(struct gsi_spill *spill, struct gsi_spill_group *group)
{
    const char **first = &spill->sorted[spill->at];
    group->count = 0;
    for (size_t n = 0; spill->at < spill->count && !compare_records(first, first + n); n++, spill->at++) {
        struct header header = header_at(first[n]);
        if (n < GSI_SPILL_GROUP_MAX)
            group->payloads[n] = (struct gsi_span){first[n] + sizeof header, header.size};
        group->count += header.copies;
        spill->work_bytes += sizeof header + header.size;
    }
}

static void begin_reading(struct gsi_spill *spill)
{
    spill->reading = true;
    if (spill->file >= 0) {
        write_out(spill);
    } else {
        sort_records(spill);
        spill->pile = PILES;
    }
}

enum gsi_spill_status gsi_spill_next(struct gsi_spill *spill, struct gsi_spill_group *group)
{
    while (!gsi_task_failed(spill->task)) {
        /* Work happens in the deepest spill that has all of its records. */
        struct gsi_spill *parent = NULL;
        struct gsi_spill *deepest = spill;
        for (; deepest->child && !deepest->child_next.size; deepest = deepest->child)
            parent = deepest;

        if (deepest->work_bytes > BYTES_PER_TURN) {
            deepest->work_bytes = 0;
            gsi_task_wake(spill->task);
            break;
        }
        if (!deepest->reading) {
            begin_reading(deepest);
        } else if (deepest->child) {
            feed_child(deepest);
        } else if (deepest->at < deepest->count) {
            give_group(deepest, group);
            return GSI_SPILL_GROUP;
        } else if (deepest->pile < PILES) {
            load_next_pile(deepest);
        } else if (parent) {
            gsi_spill_free(deepest);
            parent->child = NULL;
        } else {
            return GSI_SPILL_END;
        }
    }
    return GSI_SPILL_WAIT;
}
