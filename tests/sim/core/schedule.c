#include "core/schedule.h"

#include "base/memory.h"

struct event {
    micros at;
    uint64_t order;
    event_fn *handler;
    void *subject;
    int64_t tag;
};

static micros present = FIRST_MOMENT;
static struct event *heap;
static size_t count, capacity;
static uint64_t scheduled;

micros now(void)
{
    return present;
}

static bool precedes(const struct event *a, const struct event *b)
{
    return a->at != b->at ? a->at < b->at : a->order < b->order;
}

void schedule(micros delay, event_fn *handler, void *subject, int64_t tag)
{
    if (count == capacity)
        heap = gsi_realloc(heap, capacity = capacity * 2 + 256, sizeof *heap);
    struct event event = {present + GSI_MAX(delay, 0), scheduled++, handler, subject, tag};
    size_t at = count++;
    for (; at && precedes(&event, &heap[(at - 1) / 2]); at = (at - 1) / 2)
        heap[at] = heap[(at - 1) / 2];
    heap[at] = event;
}

static void drop_first(void)
{
    struct event last = heap[--count];
    size_t at = 0;
    for (size_t child = 1; child < count; at = child, child = 2 * at + 1) {
        child += child + 1 < count && precedes(&heap[child + 1], &heap[child]);
        if (!precedes(&heap[child], &last))
            break;
        heap[at] = heap[child];
    }
    heap[at] = last;
}

bool happen_next(micros limit)
{
    if (!count || heap[0].at > limit)
        return false;
    struct event event = heap[0];
    drop_first();
    present = event.at;
    event.handler(event.subject, event.tag);
    return true;
}

void pass_time(micros length)
{
    micros end = present + length;
    while (happen_next(end))
        continue;
    present = end;
}
