/* A scan returns items in hash order, so one segment's items all go to one partition. The pump keeps a page
 * or two of every lane and takes one item from each lane in turn, so each batch is spread over the
 * table. A lane whose items are refused is slowed, and the others go on. */
#include "load/pump.h"

#include <math.h>

#include "dataio/writer.h"
#include "item/key.h"
#include "load/lane_rate.h"

enum {
    HELD_BYTES = 40 * 1024 * 1024,
    SHARING_HELD_BYTES = 24 * 1024 * 1024,
    LANES_MIN = 4,
    HOT_SPOT_PARTS = 3, /* a hot spot is no more than one of so many parts of the table */
    /* Fewer lanes have larger pages, and need fewer scans. So a pump starts with this many, or ten for each
     * partition that the pace is known to need, and opens the rest if a write is refused. */
    FIRST_LANES = 64,
    UNITS_PER_S_PER_FIRST_LANE = 100,
    UNITS_PER_S_PER_LANE = 16, /* a slow pace gets fewer lanes, so that pages are not held for long */
};

struct entry {
    struct gsi_write_job job;
    struct page *page;
    struct gsi_span item;
    uint16_t sent_at_rate;
    bool done;
    bool written;
};

struct page {
    struct page *next;
    struct lane *lane;
    struct gsi_buf reply;
    struct gsi_buf rewritten; /* the texts that replace items, in their order */
    struct gsi_buf layouts;   /* of the items that are inserted as they are, in their order */
    struct gsi_buf cursor;    /* the key that its first item follows */
    struct entry *entries;
    size_t count;
    size_t capacity;
    size_t undone;
    size_t bytes;
    uint64_t asked_ms;
};

struct lane {
    struct page *oldest;
    struct page *newest;
    struct gsi_write_queue ready;
    size_t ready_count;
    struct gsi_lane_rate rate;
};

struct gsi_pump {
    struct gsi_pump_spec spec;
    struct gsi_task *task;
    struct gsi_page_keeper keeper;
    struct gsi_scan *scan;
    struct gsi_writer *writer;
    struct gsi_key source_key;
    struct gsi_buf rewritten;

    struct lane lanes[GSI_LANES_MAX];
    unsigned lane_count; /* none past this has had a page */
    unsigned most_lanes;
    unsigned turn;
    bool held;
    size_t ready_count;
    struct page *arriving; /* collects items until the scan hands over their page */
    size_t held_bytes;

    uint64_t items;
    uint64_t written;
};

static void free_page(struct page *page)
{
    gsi_buf_free(&page->reply);
    gsi_buf_free(&page->rewritten);
    gsi_buf_free(&page->layouts);
    gsi_buf_free(&page->cursor);
    free(page->entries);
    free(page);
}

static void retire_pages(struct gsi_pump *pump, struct lane *lane)
{
    while (lane->oldest && !lane->oldest->undone) {
        struct page *page = lane->oldest;
        lane->oldest = page->next;
        pump->held_bytes -= page->bytes;
        free_page(page);
    }
}

static struct page *new_page(size_t expected_items)
{
    struct page *page = gsi_alloc(1, sizeof *page);
    page->capacity = expected_items + expected_items / 16 + 1;
    page->entries = gsi_realloc(NULL, page->capacity, sizeof *page->entries);
    return page;
}

/* Jobs are queued only now that the page's arrays have stopped moving. */
static void take_page(void *user, unsigned lane_number, struct gsi_buf *reply, struct gsi_span cursor,
                      uint64_t asked_ms)
{
    struct gsi_pump *pump = user;
    struct lane *lane = &pump->lanes[lane_number];
    struct page *page = pump->arriving;
    pump->arriving = new_page(page->count);
    page->lane = lane;
    page->asked_ms = asked_ms;
    page->reply = *reply;
    *reply = (struct gsi_buf){0};
    gsi_buf_add_span(&page->cursor, cursor);
    const char *rewritten = page->rewritten.data;
    const uint32_t *layout = (const void *)page->layouts.data;
    for (struct entry *entry = page->entries; entry != page->entries + page->count; entry++) {
        if (entry->done)
            continue;
        if (!entry->job.write.json.data) {
            entry->job.write.json.data = rewritten;
            rewritten += entry->job.write.json.size;
        } else if (entry->job.write.kind == GSI_WRITE_PUT_NEW) {
            entry->job.write.layout = layout;
            layout += gsi_layout_bytes(layout) / sizeof *layout;
        }
        gsi_write_queue_push(&lane->ready, &entry->job);
        page->undone++;
    }
    lane->ready_count += page->undone;
    pump->ready_count += page->undone;
    pump->items += page->count - page->undone;
    page->bytes = page->reply.capacity + page->rewritten.capacity + page->layouts.capacity +
                  page->capacity * sizeof *page->entries;
    pump->held_bytes += page->bytes;
    *(lane->oldest ? &lane->newest->next : &lane->oldest) = page;
    lane->newest = page;
    pump->lane_count = GSI_MAX(pump->lane_count, lane_number + 1);
    retire_pages(pump, lane);
}

static void take_item(void *user, const struct gsi_item *item)
{
    struct gsi_pump *pump = user;
    struct page *page = pump->arriving;
    if (page->count == page->capacity) {
        page->capacity *= 2;
        page->entries = gsi_realloc(page->entries, page->capacity, sizeof *page->entries);
    }
    struct entry *entry = &page->entries[page->count++];
    *entry = (struct entry){.job.write = {item->json, gsi_write_units(item->size), GSI_WRITE_PUT},
                            .page = page,
                            .item = item->json};
    pump->rewritten.size = 0;
    entry->done = !pump->spec.map(pump->spec.user, item, &entry->job.write, &pump->rewritten);
    if (!entry->done && pump->rewritten.size) {
        entry->job.write.json = (struct gsi_span){NULL, pump->rewritten.size};
        gsi_buf_add_span(&page->rewritten, gsi_buf_span(&pump->rewritten));
    } else if (!entry->done && entry->job.write.kind == GSI_WRITE_PUT_NEW) {
        gsi_buf_add(&page->layouts, item->layout, gsi_layout_bytes(item->layout));
    }
}

static size_t held_limit(const struct gsi_pump *pump)
{
    return pump->spec.shares_memory ? SHARING_HELD_BYTES : HELD_BYTES;
}

static bool wants_page(void *user, unsigned lane_number, size_t expected_bytes)
{
    struct gsi_pump *pump = user;
    const struct lane *lane = &pump->lanes[lane_number];
    if (pump->held || pump->held_bytes + expected_bytes >= held_limit(pump))
        return false;
    return !lane->oldest || lane->ready_count <= lane->newest->count / 3;
}

static size_t count_leading_done(const struct page *page)
{
    size_t count = 0;
    while (count < page->count && page->entries[count].done)
        count++;
    return count;
}

static bool holds_lane(void *user, unsigned lane_number, struct gsi_buf *cursor)
{
    struct gsi_pump *pump = user;
    const struct page *page = pump->lanes[lane_number].oldest;
    if (!page || !cursor)
        return page != NULL;
    /* Any item's key is a cursor, so the checkpoint need not wait for the end of a page. */
    size_t done = count_leading_done(page);
    struct gsi_item last;
    if (done && gsi_skim_text(pump->spec.skimmer, page->entries[done - 1].item, &last))
        gsi_key_json(&pump->source_key, &last, cursor);
    else
        gsi_buf_add_span(cursor, gsi_buf_span(&page->cursor));
    return true;
}

static struct gsi_write_job *next_job(void *user)
{
    struct gsi_pump *pump = user;
    for (unsigned i = 0; pump->ready_count && i < pump->lane_count; i++) {
        struct lane *lane = &pump->lanes[pump->turn];
        pump->turn = pump->turn + 1 < pump->lane_count ? pump->turn + 1 : 0;
        if (lane->ready_count && gsi_task_reached(pump->task, gsi_lane_rate_ready_at(&lane->rate))) {
            lane->ready_count--;
            pump->ready_count--;
            struct entry *entry = (struct entry *)gsi_write_queue_pop(&lane->ready);
            /* The item and the lane's next entry have left the CPU's cache since their page arrived. */
            __builtin_prefetch(entry->job.write.json.data);
            __builtin_prefetch(entry->job.write.json.data + entry->job.write.json.size - 1);
            __builtin_prefetch(entry->job.write.layout);
            __builtin_prefetch(entry + 1);
            __builtin_prefetch(&entry[1].done);
            entry->sent_at_rate =
                gsi_lane_rate_send(&lane->rate, entry->job.write.units, gsi_task_now_ms(pump->task));
            return &entry->job;
        }
    }
    return NULL;
}

/* Whether refusals have slowed only a small part of the hash range. */
static bool has_hot_spot(const struct gsi_pump *pump)
{
    unsigned slowed = 0;
    for (unsigned i = 0; i < pump->lane_count; i++)
        slowed += pump->lanes[i].rate.units_per_s > 0;
    return slowed * HOT_SPOT_PARTS <= pump->lane_count;
}

static void settle(void *user, struct gsi_write_job *job, const struct gsi_write_outcome *outcome)
{
    struct gsi_pump *pump = user;
    struct entry *entry = (struct entry *)job;
    struct lane *lane = entry->page->lane;
    bool refused = outcome->result == GSI_WRITE_REFUSED;
    if (outcome->doubtful || (outcome->result != GSI_WRITTEN && !refused))
        pump->spec.on_trouble(pump->spec.user, entry->item, outcome);
    if (refused) {
        pump->keeper.lanes = pump->most_lanes;
        gsi_lane_rate_refused(&lane->rate, entry->sent_at_rate, gsi_task_now_ms(pump->task));
        if (!outcome->is_explained && has_hot_spot(pump))
            pump->spec.target->writes.strain.hot_units += job->write.units;
        /* It goes to the front, since the lane's checkpoint cannot pass it. */
        job->next = lane->ready.first;
        lane->ready = (struct gsi_write_queue){job, job->next ? lane->ready.last : job};
        lane->ready_count++;
        pump->ready_count++;
        return;
    }
    gsi_lane_rate_accepted(&lane->rate, job->write.units, gsi_task_now_ms(pump->task));
    entry->done = true;
    entry->written = outcome->result == GSI_WRITTEN;
    pump->items++;
    pump->written += entry->written;
    if (!--entry->page->undone)
        retire_pages(pump, lane);
}

struct gsi_pump *gsi_pump_new(const struct gsi_pump_spec *spec)
{
    struct gsi_pump *pump = gsi_alloc(1, sizeof *pump);
    pump->spec = *spec;
    pump->task = spec->source->task;
    pump->arriving = new_page(0);
    pump->source_key = gsi_key_watch(spec->skimmer, &spec->source->table->key);
    pump->items = (uint64_t)gsi_json_integer(spec->resume, "items");
    pump->written = (uint64_t)gsi_json_integer(spec->resume, "written");

    const struct gsi_budget *budget = &spec->target->writes.budget;
    double pace = fmin(budget->units_per_s, budget->capacity);
    double first_lanes = fmax(isfinite(pace) ? pace / UNITS_PER_S_PER_FIRST_LANE : 0, FIRST_LANES);
    pump->most_lanes = gsi_power_of_two(fmax(pace / UNITS_PER_S_PER_LANE, LANES_MIN), GSI_LANES_MAX);
    pump->keeper = (struct gsi_page_keeper){gsi_power_of_two(first_lanes, pump->most_lanes), wants_page,
                                            take_page, holds_lane, held_limit(pump) * 3 / 5};
    pump->scan = gsi_scan_new(&(struct gsi_scan_spec){.paced = spec->source,
                                                      .share = spec->share,
                                                      .resume = spec->resume,
                                                      .skimmer = spec->skimmer,
                                                      .on_item = take_item,
                                                      .keeper = &pump->keeper,
                                                      .user = pump});
    pump->writer = gsi_writer_new(&(struct gsi_writer_spec){spec->target, next_job, settle, pump});
    return pump;
}

void gsi_pump_free(struct gsi_pump *pump)
{
    if (!pump)
        return;
    gsi_writer_free(pump->writer);
    gsi_scan_free(pump->scan);
    for (unsigned i = 0; i < pump->lane_count; i++) {
        for (struct page *page = pump->lanes[i].oldest, *next = NULL; page; page = next) {
            next = page->next;
            free_page(page);
        }
    }
    free_page(pump->arriving);
    gsi_buf_free(&pump->rewritten);
    free(pump);
}

void gsi_pump_hold(struct gsi_pump *pump, bool held)
{
    pump->held = held;
}

bool gsi_pump_step(struct gsi_pump *pump)
{
    gsi_writer_collect(pump->writer);
    bool complete = gsi_scan_step(pump->scan);
    if (gsi_task_failed(pump->task))
        return false;
    gsi_writer_send(pump->writer, pump->ready_count || gsi_scan_oldest_ask_ms(pump->scan) != UINT64_MAX);
    if (complete) {
        struct gsi_paced_table *target = pump->spec.target;
        target->items = fmax(target->items, (double)pump->written);
        target->bytes = fmax(target->bytes, pump->spec.source->bytes);
    }
    return complete;
}

struct gsi_pump_totals gsi_pump_totals(const struct gsi_pump *pump)
{
    double table_items = fmax(gsi_scan_totals(pump->scan).table_items, (double)pump->items);
    return (struct gsi_pump_totals){pump->items, pump->written, table_items};
}

json_t *gsi_pump_checkpoint(struct gsi_pump *pump)
{
    json_t *saved = gsi_scan_checkpoint(pump->scan);
    if (!saved)
        return NULL;
    /* Items beyond a lane's cursor are written again after a resume, and counted then. */
    uint64_t items = pump->items;
    uint64_t written = pump->written;
    for (unsigned i = 0; i < pump->lane_count; i++) {
        const struct page *oldest = pump->lanes[i].oldest;
        for (const struct page *page = oldest; page; page = page->next) {
            for (size_t at = page == oldest ? count_leading_done(page) : 0; at < page->count; at++) {
                items -= page->entries[at].done;
                written -= page->entries[at].written;
            }
        }
    }
    json_object_set_new(saved, "items", json_integer((json_int_t)items));
    json_object_set_new(saved, "written", json_integer((json_int_t)written));
    return saved;
}

bool gsi_pump_has_written(const struct gsi_pump *pump, uint64_t at_ms)
{
    for (unsigned i = 0; i < pump->lane_count; i++)
        if (pump->lanes[i].oldest && pump->lanes[i].oldest->asked_ms <= at_ms)
            return false;
    return gsi_scan_oldest_ask_ms(pump->scan) > at_ms;
}
