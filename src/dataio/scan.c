/* Lanes take turns, one page at a time each. A page's Limit follows the size of the items seen so far, so
 * that pages come out at a chosen size. A throttled page, or one far over that size, is simply asked for
 * again. */
#include "dataio/scan.h"

#include <math.h>

#include "dataio/concurrency.h"
#include "dataio/probe.h"
#include "dataio/reply.h"
#include "dataio/segment_counts.h"

enum {
    FETCHES_MIN = 4,
    FETCHES_MAX = 64,
    PLAIN_LANES = 64,
    SHARE_SEGMENTS = 128,
    SAMPLE_LANES = 32,
    SAMPLE_LANE_SECONDS = 3, /* the budget must finish every lane's segment in about this time */
    SAMPLE_SEGMENT_ITEMS = 128,
    SAMPLE_SEGMENTS_MAX = 524288,

    /* Sizes on the wire. */
    PAGE_BYTES = 256 * 1024,
    KEPT_PAGES_BYTES = 24 * 1024 * 1024, /* one page of each lane */
    FETCHING_BYTES = 12 * 1024 * 1024,
    OVERSHOOT_BYTES = 1024 * 1024,
    UNKNOWN_ITEM_BYTES = 2048,

    /* Each page is rounded up to a whole unit, so smaller ones would waste capacity. */
    PAGE_UNITS_MIN = 8,
    PAGE_UNITS_MAX = 256,
    UNIT_BYTES = 4096,

    KEPT_CURSOR_BYTES = 128 * 1024, /* room for the cursors in a checkpoint that may repeat items */
};

struct fetch {
    struct gsi_paced_call request;
    unsigned lane;
    unsigned limit;
    size_t expected_bytes;
    uint64_t asked_ms;
};

struct lane_state {
    bool fetching;
    bool ended; /* read to its end, though the keeper may still hold its items */
};

struct gsi_scan {
    struct gsi_scan_spec spec;
    struct gsi_task *task;
    struct gsi_pacer *pacer;
    struct gsi_pacer index_pacer;
    unsigned pace_changes; /* the table's, when `index_pacer` was set up */
    struct gsi_probe probe;

    struct gsi_segments segments;
    struct lane_state lanes[GSI_LANES_MAX];
    unsigned lane_count;
    unsigned turn; /* the lane that is asked first */
    unsigned open; /* lanes */

    struct gsi_concurrency concurrency;
    struct fetch fetches[FETCHES_MAX];
    unsigned fetching; /* pages that are on their way, which are expected to come to these: */
    size_t expected_bytes;
    uint64_t expected_items;

    double item_wire_bytes; /* running means */
    double item_bytes;
    struct gsi_segment_counts counts;
    uint64_t bytes;
};

static void pace_index(struct gsi_scan *scan)
{
    const struct gsi_paced_table *paced = scan->spec.paced;
    const struct gsi_index *index = gsi_index_find(&gsi_paced_table_latest(paced)->indexes, scan->spec.index);
    if (!index)
        return;
    struct gsi_budget budget = gsi_budget_index_reads(index, &paced->pace, paced->role);
    gsi_pacer_init(&scan->index_pacer, &budget, gsi_task_now_ms(scan->task));
    scan->pacer = &scan->index_pacer;
    scan->pace_changes = paced->pace_changes;
}

struct gsi_scan *gsi_scan_new(const struct gsi_scan_spec *spec)
{
    struct gsi_scan *scan = gsi_alloc(1, sizeof *scan);
    scan->spec = *spec;
    scan->task = spec->paced->task;
    scan->pacer = &spec->paced->reads;
    scan->concurrency = gsi_concurrency_of(FETCHES_MIN, FETCHES_MAX);
    scan->segments.share = spec->share;
    if (spec->index)
        pace_index(scan);
    if (spec->resume && !gsi_segments_load(&scan->segments, spec->resume))
        gsi_fail(&scan->task->error, GSI_E_STATE,
                 "the saved position of the scan is damaged. Remove the saved state to start over");
    return scan;
}

void gsi_scan_free(struct gsi_scan *scan)
{
    if (!scan)
        return;
    for (size_t i = 0; i < FETCHES_MAX; i++)
        gsi_call_free(&scan->fetches[i].request.call);
    if (scan->spec.paced->index_reads == &scan->index_pacer)
        scan->spec.paced->index_reads = NULL;
    gsi_probe_free(&scan->probe);
    gsi_segments_free(&scan->segments);
    free(scan);
}

static bool choose_segments(struct gsi_scan *scan)
{
    struct gsi_paced_table *paced = scan->spec.paced;
    bool sample = scan->spec.sample_items != 0;
    double rate = scan->pacer->budget.units_per_s;
    if (scan->spec.share.count || scan->spec.segments) {
        /* Workers must agree on the segments without talking to each other. */
        scan->segments.count = scan->spec.share.count ? SHARE_SEGMENTS : scan->spec.segments;
        return true;
    }
    bool size_matters =
        gsi_segments_for(paced->items, paced->bytes, rate) < gsi_segments_for(INFINITY, 0, rate);
    if ((sample || size_matters) && !gsi_probe_step(&scan->probe, paced, sample))
        return false;
    /* ItemCount may be from before the table was emptied, and each empty segment costs a request. */
    double partition_keys =
        fmin(paced->items, scan->probe.most_partition_keys ? scan->probe.most_partition_keys : INFINITY);
    if (sample && paced->items * 2 > (double)scan->spec.sample_items)
        scan->segments.count = gsi_power_of_two(partition_keys / SAMPLE_SEGMENT_ITEMS, SAMPLE_SEGMENTS_MAX);
    else
        scan->segments.count = gsi_segments_for(paced->items, paced->bytes, rate);
    return true;
}

/* Chooses the number of lanes, and makes a first guess at the size of an item. */
static void set_up_lanes(struct gsi_scan *scan)
{
    unsigned wanted = scan->spec.keeper ? scan->spec.keeper->lanes : PLAIN_LANES;
    scan->lane_count = GSI_MIN(scan->spec.sample_items ? SAMPLE_LANES : wanted, scan->segments.count);
    while (scan->open < GSI_LANES_MAX && scan->segments.lanes[scan->open].open)
        scan->open++;
    scan->lane_count = GSI_MAX(scan->lane_count, scan->open);
    const struct gsi_paced_table *paced = scan->spec.paced;
    bool known = paced->items > 0 && paced->bytes > 0;
    scan->item_bytes = known ? paced->bytes / paced->items : UNKNOWN_ITEM_BYTES;
    scan->item_wire_bytes = scan->item_bytes * 2;
    if (scan->spec.sample_items) {
        double segment_units = SAMPLE_SEGMENT_ITEMS * scan->item_bytes / UNIT_BYTES;
        double lanes = SAMPLE_LANE_SECONDS * scan->pacer->budget.units_per_s / segment_units;
        scan->lane_count = (unsigned)GSI_CLAMP(lanes, 1, scan->lane_count);
    }
}

static uint64_t sample_left(const struct gsi_scan *scan)
{
    uint64_t taken = scan->probe.items_read + scan->counts.items + scan->expected_items;
    return scan->spec.sample_items > taken ? scan->spec.sample_items - taken : 0;
}

static unsigned page_limit(const struct gsi_scan *scan)
{
    const struct gsi_page_keeper *keeper = scan->spec.keeper;
    size_t kept_bytes = keeper && keeper->lanes_bytes ? keeper->lanes_bytes : KEPT_PAGES_BYTES;
    double wire_bytes = PAGE_BYTES;
    if (keeper)
        wire_bytes = fmin(wire_bytes, (double)kept_bytes / scan->lane_count);
    double units = GSI_CLAMP(gsi_pacer_portion(scan->pacer), PAGE_UNITS_MIN, PAGE_UNITS_MAX);
    double limit = units * UNIT_BYTES / scan->item_bytes;
    if (scan->spec.skimmer)
        limit = fmin(limit, wire_bytes / scan->item_wire_bytes);
    if (scan->spec.sample_items)
        limit = fmin(limit, fmin(2 * SAMPLE_SEGMENT_ITEMS, (double)sample_left(scan)));
    return (unsigned)GSI_CLAMP(limit, 1, scan->spec.page_items ? scan->spec.page_items : 100000);
}

static void ask(struct gsi_scan *scan, unsigned lane_number, unsigned limit)
{
    const struct gsi_scan_spec *spec = &scan->spec;
    struct fetch *fetch = scan->fetches;
    while (fetch->request.busy)
        fetch++;
    struct gsi_lane *lane = &scan->segments.lanes[lane_number];
    struct gsi_buf *body = &fetch->request.call.body;
    body->size = 0;
    gsi_buf_printf(body, "{\"TableName\":%s,\"ReturnConsumedCapacity\":\"TOTAL\",\"Limit\":%u%s,%s",
                   gsi_buf_text(&spec->paced->address), limit, spec->skimmer ? "" : ",\"Select\":\"COUNT\"",
                   spec->index ? "\"IndexName\":" : "\"ConsistentRead\":true");
    if (spec->index)
        gsi_buf_add_quoted(body, gsi_span_of(spec->index));
    gsi_segments_add_members(&scan->segments, lane, body);
    gsi_buf_printf(body, "%s%s}", lane->cursor.size ? ",\"ExclusiveStartKey\":" : "",
                   gsi_buf_text(&lane->cursor));

    fetch->lane = lane_number;
    fetch->limit = limit;
    fetch->expected_bytes = spec->skimmer ? (size_t)(limit * scan->item_wire_bytes) : 0;
    fetch->asked_ms = gsi_task_now_ms(scan->task);
    fetch->request.call.reply_limit =
        limit > 1 && spec->skimmer ? fetch->expected_bytes * 2 + OVERSHOOT_BYTES : 0;
    scan->lanes[lane_number].fetching = true;
    scan->fetching++;
    if (scan->pacer == &scan->index_pacer)
        spec->paced->index_reads = scan->pacer;
    scan->expected_bytes += fetch->expected_bytes;
    scan->expected_items += limit;
    gsi_paced_call_start(&fetch->request, spec->paced, scan->pacer, GSI_OP_SCAN,
                         ceil(limit * scan->item_bytes / UNIT_BYTES));
}

static bool keeper_holds(const struct gsi_scan *scan, unsigned lane, struct gsi_buf *cursor)
{
    return scan->spec.keeper && scan->spec.keeper->holds(scan->spec.user, lane, cursor);
}

static void close_if_finished(struct gsi_scan *scan, unsigned lane)
{
    if (scan->lanes[lane].ended && !keeper_holds(scan, lane, NULL)) {
        scan->lanes[lane].ended = scan->segments.lanes[lane].open = false;
        scan->counts.lane_items[lane] = 0;
        scan->open--;
    }
}

static bool lane_has_page(struct gsi_scan *scan, unsigned lane)
{
    const struct lane_state *state = &scan->lanes[lane];
    if (state->fetching || state->ended)
        return false;
    if (scan->segments.lanes[lane].open)
        return true;
    /* A sample measures the table by whole segments, so near its end it finishes those that are open. */
    if (scan->spec.sample_items && scan->open &&
        sample_left(scan) < (uint64_t)(scan->open + 3) * SAMPLE_SEGMENT_ITEMS)
        return false;
    return scan->segments.opened < scan->segments.count;
}

static bool may_ask(struct gsi_scan *scan)
{
    if (scan->fetching >= scan->concurrency.size) {
        scan->concurrency.filled = true;
        return false;
    }
    if (scan->expected_bytes > FETCHING_BYTES || (scan->spec.sample_items && !sample_left(scan)))
        return false;
    return gsi_paced_table_may_spend(scan->spec.paced, scan->pacer);
}

static void ask_for_pages(struct gsi_scan *scan)
{
    const struct gsi_page_keeper *keeper = scan->spec.keeper;
    bool asking = true;
    unsigned first = scan->turn;
    for (unsigned i = 0; i < scan->lane_count; i++) {
        unsigned lane = first + i < scan->lane_count ? first + i : first + i - scan->lane_count;
        close_if_finished(scan, lane);
        if (!asking || !lane_has_page(scan, lane) ||
            (keeper && !keeper->wants(scan->spec.user, lane, scan->expected_bytes)))
            continue;
        asking = may_ask(scan);
        if (!asking)
            continue;
        if (!scan->segments.lanes[lane].open)
            scan->open += gsi_segments_open(&scan->segments, &scan->segments.lanes[lane]);
        ask(scan, lane, page_limit(scan));
        scan->turn = (lane + 1) % scan->lane_count;
    }
}

static void learn_sizes(struct gsi_scan *scan, const struct gsi_page *page, size_t wire_bytes)
{
    if (!page->items)
        return;
    double items = (double)page->items;
    double bytes = page->bytes ? (double)page->bytes : fmax(page->units, 1) * UNIT_BYTES;
    double weight = scan->counts.items ? 0.125 : 1;
    scan->item_bytes += (bytes / items - scan->item_bytes) * weight;
    scan->item_wire_bytes += ((double)wire_bytes / items - scan->item_wire_bytes) * weight;
}

static void take_page(struct gsi_scan *scan, struct fetch *fetch)
{
    const struct gsi_scan_spec *spec = &scan->spec;
    struct gsi_call *call = &fetch->request.call;
    struct gsi_lane *lane = &scan->segments.lanes[fetch->lane];
    struct gsi_item_visitor visitor = {spec->skimmer, spec->on_item, spec->user};
    struct gsi_page page;
    if (!gsi_page_read(call, spec->skimmer ? &visitor : NULL, &page, scan->task))
        return;
    learn_sizes(scan, &page, call->reply.size);
    scan->lanes[fetch->lane].ended = !page.cursor.size;
    gsi_segment_counts_add(&scan->counts, fetch->lane, page.items);
    scan->bytes += page.bytes;

    double units = fmax(page.units, (double)gsi_read_units(page.bytes) * (spec->index ? 0.5 : 1));
    gsi_paced_call_settle(&fetch->request, units, 0);
    if (scan->pacer == &scan->index_pacer)
        spec->paced->reads.used += units;
    gsi_concurrency_learn(&scan->concurrency, call->latency_us,
                          gsi_client_round_trip_us(spec->paced->client));

    struct gsi_buf previous_cursor = lane->cursor;
    lane->cursor = (struct gsi_buf){0};
    gsi_buf_add_span(&lane->cursor, page.cursor);
    if (spec->keeper)
        spec->keeper->take(spec->user, fetch->lane, &call->reply, gsi_buf_span(&previous_cursor),
                           fetch->asked_ms);
    gsi_buf_free(&previous_cursor);
}

static void end_fetch(struct gsi_scan *scan, struct fetch *fetch)
{
    struct gsi_call *call = &fetch->request.call;
    scan->lanes[fetch->lane].fetching = false;
    scan->fetching--;
    scan->expected_bytes -= fetch->expected_bytes;
    scan->expected_items -= fetch->limit;
    if (call->too_large && fetch->limit > 1)
        scan->item_wire_bytes = fmax(scan->item_wire_bytes, 2.0 * (double)call->reply_limit / fetch->limit);
    else if (gsi_paced_call_ok(&fetch->request))
        take_page(scan, fetch);
    if (call->reply.capacity > (size_t)2 * PAGE_BYTES)
        gsi_buf_free(&call->reply);
}

static bool is_complete(const struct gsi_scan *scan)
{
    return scan->lane_count && !scan->open && scan->segments.opened == scan->segments.count;
}

bool gsi_scan_step(struct gsi_scan *scan)
{
    struct gsi_paced_table *paced = scan->spec.paced;
    gsi_paced_table_tend(paced);
    if (scan->spec.index && scan->pace_changes != paced->pace_changes) {
        pace_index(scan);
        gsi_pacer_drop_burst(scan->pacer);
    }
    if (gsi_task_failed(scan->task) || (!scan->segments.count && !choose_segments(scan)))
        return false;
    if (!scan->lane_count)
        set_up_lanes(scan);
    if (scan->spec.keeper && !scan->spec.sample_items)
        scan->lane_count = GSI_CLAMP(scan->spec.keeper->lanes, scan->lane_count, scan->segments.count);

    for (size_t i = 0; i < FETCHES_MAX && !gsi_task_failed(scan->task); i++)
        if (gsi_paced_call_poll(&scan->fetches[i].request))
            end_fetch(scan, &scan->fetches[i]);
    if (gsi_task_failed(scan->task))
        return false;
    ask_for_pages(scan);

    if (!is_complete(scan) && (scan->fetching || !scan->spec.sample_items || sample_left(scan)))
        return false;
    if (!scan->spec.index && !scan->spec.resume && !scan->spec.share.count) {
        paced->items = gsi_scan_totals(scan).table_items;
        paced->bytes = paced->items * scan->item_bytes;
        paced->measured = true;
    }
    return true;
}

struct gsi_scan_totals gsi_scan_totals(const struct gsi_scan *scan)
{
    const struct gsi_segments *segments = &scan->segments;
    bool complete = is_complete(scan);
    double items = (double)scan->counts.items;
    double estimate = fmax(items, scan->spec.paced->items / GSI_MAX(scan->spec.share.count, 1));
    struct gsi_scan_totals totals = {scan->counts.items, scan->bytes, complete, estimate,
                                     (double)segments->opened / GSI_MAX(segments->count, 1)};
    if (complete && !scan->spec.resume) {
        totals.table_items = items;
    } else if (scan->spec.sample_items && scan->lane_count && segments->opened) {
        double item_count = (double)scan->spec.paced->table->item_count;
        totals.table_items = gsi_estimate_items(&scan->counts, segments, estimate, item_count, &totals.rough);
    }
    return totals;
}

json_t *gsi_scan_checkpoint(const struct gsi_scan *scan)
{
    if (!scan->segments.count)
        return NULL;
    json_t *saved = gsi_segments_save(&scan->segments);
    bool may_repeat = scan->spec.keeper && !scan->spec.keeper->counts_items;
    size_t room = may_repeat ? KEPT_CURSOR_BYTES : GSI_SCAN_CURSOR_BYTES;
    struct gsi_buf held = {0};
    for (unsigned i = 0; i < GSI_LANES_MAX; i++) {
        const struct gsi_lane *lane = &scan->segments.lanes[i];
        held.size = 0;
        if (lane->open && keeper_holds(scan, i, &held))
            gsi_segments_save_lane(saved, lane, gsi_buf_span(&held), &room);
        else if (lane->open && !scan->lanes[i].ended)
            gsi_segments_save_lane(saved, lane, gsi_buf_span(&lane->cursor), &room);
    }
    gsi_buf_free(&held);
    if (!room && !may_repeat) {
        json_decref(saved);
        return NULL;
    }
    return saved;
}

const struct gsi_lane *gsi_scan_lane(const struct gsi_scan *scan, unsigned lane)
{
    return &scan->segments.lanes[lane];
}

uint64_t gsi_scan_oldest_ask_ms(const struct gsi_scan *scan)
{
    uint64_t oldest_ms = UINT64_MAX;
    for (size_t i = 0; i < FETCHES_MAX; i++)
        if (scan->fetches[i].request.busy)
            oldest_ms = GSI_MIN(oldest_ms, scan->fetches[i].asked_ms);
    return oldest_ms;
}

/* A page holds about a third of its greatest wire size in items. */
double gsi_scan_pages(double bytes)
{
    return bytes / (PAGE_BYTES / 3.0);
}

double gsi_scan_read_units(double items, double bytes)
{
    /* On average each page wastes half a unit. */
    double pages = gsi_segments_for(items, bytes, INFINITY) + gsi_scan_pages(bytes);
    return ceil(bytes / UNIT_BYTES + pages / 2);
}
