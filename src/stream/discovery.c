#include "stream/discovery.h"

enum {
    LIST_EVERY_MS = 10000,
    /* On a large table some shard has always just ended, and the stream's other readers need listings too. */
    CHILD_LISTING_REST_MS = 1000,
    URGENT_LISTING_REST_MS = 150,
    FULL_LISTING_REST_FACTOR = 4, /* a long full listing is followed by a rest this many times as long */
    HOLE_LISTING_EVERY_MS = 500,
    DISABLING_PATIENCE_MS = 30 * 60 * 1000,
    CLOSING_POLL_MS = 100,
    SLOWEST_CLOSING_POLL_MS = 1000,
};

static struct gsi_task *task_of(const struct gsi_discovery *discovery)
{
    return gsi_client_task(discovery->list.client);
}

void gsi_discovery_begin(struct gsi_discovery *discovery, bool closing)
{
    struct gsi_shard_list *list = &discovery->list;
    uint64_t now_ms = gsi_task_now_ms(task_of(discovery));
    discovery->needs_listing =
        closing || !discovery->listed_ms || now_ms - discovery->listed_ms > LIST_EVERY_MS;
    if (discovery->needs_listing)
        discovery->list_at_ms = now_ms;
    discovery->closing = closing;
    discovery->is_off = discovery->all_listed = false;
    discovery->closing_began_ms = discovery->progress_ms = now_ms;
    /* An emulator's failure to show a stream that is off only costs the proof, so it must not take long. */
    list->call_flags =
        closing && gsi_client_service(list->client)->may_hide_closed_streams ? GSI_CALL_OPTIONAL : 0;
    if (closing && list->in_history)
        list->gap = "it was not being read while it was on";
}

void gsi_discovery_seek_children(struct gsi_discovery *discovery, bool urgently)
{
    uint64_t at_ms = discovery->listed_ms + (urgently ? URGENT_LISTING_REST_MS : CHILD_LISTING_REST_MS);
    if (!discovery->closing && at_ms < discovery->list_at_ms) {
        discovery->list_at_ms = at_ms;
        gsi_task_wake(task_of(discovery));
    }
}

/* How long to wait before asking again of a stream that is slow to close. */
static uint64_t closing_poll_ms(const struct gsi_discovery *discovery)
{
    uint64_t now_ms = gsi_task_now_ms(task_of(discovery));
    return GSI_CLAMP((now_ms - discovery->closing_began_ms) / 16, CLOSING_POLL_MS, SLOWEST_CLOSING_POLL_MS);
}

static void end_recent_listing(struct gsi_discovery *discovery, uint64_t now_ms)
{
    struct gsi_shard_list *list = &discovery->list;
    bool is_off = strcmp(list->recent.status, "DISABLED") == 0;
    bool is_turning_off = strcmp(list->recent.status, "DISABLING") == 0;
    if ((is_off || is_turning_off) && !discovery->closing)
        list->gap = "it was turned off";
    /* A stream always has a shard: none means that the listing is not ready. */
    if (!list->count && !list->done.by_hash.count)
        return;
    list->in_history = false;
    discovery->listed = true;
    discovery->listed_ms = now_ms;
    if (list->recent.is_full)
        discovery->list_in_full_at_ms = now_ms + LIST_EVERY_MS;
    discovery->list_at_ms = now_ms + LIST_EVERY_MS;
    discovery->needs_listing = discovery->closing && !is_off;
    if (discovery->needs_listing) {
        discovery->list_at_ms = now_ms + closing_poll_ms(discovery);
        if (is_turning_off && now_ms - discovery->closing_began_ms < DISABLING_PATIENCE_MS)
            discovery->progress_ms = now_ms;
    } else if (discovery->closing) {
        discovery->is_off = true;
        discovery->discoveries = list->discoveries;
        gsi_shard_list_rewind(list);
    }
}

/* A shard that ended while the stream was on has a child. */
static bool lacks_a_child(const struct gsi_shard_list *list)
{
    for (size_t i = 0; i < list->count; i++)
        if (list->shards[i]->finished && !list->shards[i]->has_child)
            return true;
    return false;
}

/* A stream that is off is listed from its start until a listing adds nothing and leaves nothing out. */
static void end_closed_listing(struct gsi_discovery *discovery, uint64_t now_ms)
{
    struct gsi_shard_list *list = &discovery->list;
    if (list->discoveries != discovery->discoveries || gsi_shard_list_has_hole(list)) {
        discovery->discoveries = list->discoveries;
        discovery->progress_ms = now_ms;
    } else if (!lacks_a_child(list) && strcmp(list->full.status, "DISABLED") == 0) {
        discovery->all_listed = true;
        discovery->progress_ms = now_ms;
    } else if (now_ms - discovery->progress_ms > GSI_CLOSING_PATIENCE_MS) {
        list->gap = "a shard that was never read is missing from its listing";
    }
}

/* While a stream is on, a full listing runs beside the reading, and may take minutes. A stream that fits
 * on one page needs none, since each of its recent listings is full. */
static bool full_listing_is_due(struct gsi_discovery *discovery, uint64_t now_ms)
{
    const struct gsi_shard_list *list = &discovery->list;
    if (!list->full.began_s) {
        bool has_hole = gsi_shard_list_has_hole(list);
        uint64_t at_ms = has_hole ? discovery->full_listing_began_ms + HOLE_LISTING_EVERY_MS
                                  : discovery->list_in_full_at_ms;
        if ((!has_hole && !*list->recent.after) || !gsi_task_reached(task_of(discovery), at_ms))
            return false;
    }
    if (!list->full.began_s || !discovery->full_listing_began_ms)
        discovery->full_listing_began_ms = now_ms;
    return true;
}

static struct gsi_call *tend_recent(struct gsi_discovery *discovery, uint64_t now_ms)
{
    struct gsi_listing *listing = &discovery->list.recent;
    if (discovery->is_off || !gsi_task_reached(task_of(discovery), discovery->list_at_ms) ||
        !gsi_shard_list_step(&discovery->list, listing))
        return NULL;
    gsi_task_wake(task_of(discovery));
    if (listing->call.error.code)
        return &listing->call;
    end_recent_listing(discovery, now_ms);
    return NULL;
}

static struct gsi_call *tend_full(struct gsi_discovery *discovery, uint64_t now_ms)
{
    struct gsi_listing *listing = &discovery->list.full;
    bool wanted = discovery->closing ? discovery->is_off && !discovery->all_listed
                                     : discovery->listed_ms && full_listing_is_due(discovery, now_ms);
    /* The shard that a slow full listing has reached may have been trimmed. It then starts again. */
    bool may_fail = !discovery->closing && *listing->after;
    if (!wanted || !gsi_shard_list_step(&discovery->list, listing))
        return NULL;
    gsi_task_wake(task_of(discovery));
    if (listing->call.error.code && !may_fail)
        return &listing->call;
    if (discovery->closing)
        end_closed_listing(discovery, now_ms);
    else
        discovery->list_in_full_at_ms =
            now_ms +
            GSI_MAX(LIST_EVERY_MS, FULL_LISTING_REST_FACTOR * (now_ms - discovery->full_listing_began_ms));
    return NULL;
}

struct gsi_call *gsi_discovery_tend(struct gsi_discovery *discovery)
{
    uint64_t now_ms = gsi_task_now_ms(task_of(discovery));
    struct gsi_call *failed = tend_recent(discovery, now_ms);
    return failed ? failed : tend_full(discovery, now_ms);
}

bool gsi_discovery_is_complete(const struct gsi_discovery *discovery)
{
    if (discovery->closing)
        return discovery->all_listed;
    return !discovery->needs_listing && !gsi_shard_list_has_hole(&discovery->list);
}
