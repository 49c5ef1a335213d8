#include "compare/scan_set.h"

enum { LANES = 64, FEW_LANES = 4, SEGMENTS_AHEAD = 4 };

struct reader {
    struct gsi_scan_set *set;
    struct gsi_scan *scan;
    bool has_turn;
    bool done;
};

struct gsi_scan_set {
    struct gsi_scan_set_spec spec;
    struct gsi_page_keeper keeper;
    struct gsi_entry_queue page;
    bool paired_page;
    size_t longest_cursor;
    struct reader readers[];
};

static unsigned number_of(const struct reader *reader)
{
    return (unsigned)(reader - reader->set->readers);
}

static void on_item(void *user, const struct gsi_item *item)
{
    const struct reader *reader = user;
    const struct gsi_compared_scans *scans = reader->set->spec.scans;
    scans->on_item(scans->user, number_of(reader), item, &reader->set->page);
}

static void take_page(void *user, unsigned lane_number, struct gsi_buf *reply, struct gsi_span cursor,
                      uint64_t asked_ms)
{
    (void)asked_ms;
    gsi_buf_free(reply); /* or each of the scans' many requests would keep a page's worth */
    const struct reader *reader = user;
    struct gsi_scan_set *set = reader->set;
    const struct gsi_lane *lane = gsi_scan_lane(reader->scan, lane_number);
    set->longest_cursor = GSI_MAX(set->longest_cursor, lane->cursor.size);
    set->paired_page = set->spec.pairing != NULL;
    if (set->spec.pairing)
        gsi_pairing_add(set->spec.pairing, lane->position, number_of(reader), &set->page, cursor,
                        !lane->cursor.size);
    for (struct gsi_entry entry; gsi_entry_queue_pop(&set->page, &entry);)
        set->spec.on_entry(set->spec.user, &entry);
    set->page.packed.size = set->page.at = 0;
}

static unsigned last_opened(const struct reader *reader)
{
    unsigned position = 0;
    for (unsigned i = 0; i < LANES; i++)
        position = GSI_MAX(position, gsi_scan_lane(reader->scan, i)->position);
    return position;
}

static bool wants_page(void *user, unsigned lane_number, size_t expected_bytes)
{
    (void)expected_bytes;
    const struct reader *reader = user;
    const struct gsi_scan_set *set = reader->set;
    const struct gsi_pairing *pairing = set->spec.pairing;
    const struct gsi_lane *lane = gsi_scan_lane(reader->scan, lane_number);
    /* Long keys get fewer lanes, so that their cursors fit in a checkpoint. */
    if (!lane->open && 2 * (size_t)lane_number * set->longest_cursor > GSI_SCAN_CURSOR_BYTES)
        return false;
    if (!pairing)
        return set->spec.has_room(set->spec.user);
    if (lane->open)
        return gsi_pairing_wants(pairing, lane->position, number_of(reader));
    /* What one table has read ahead of the other is lost at a stop. */
    return !pairing->hurried ||
           last_opened(reader) <= last_opened(&set->readers[!number_of(reader)]) + SEGMENTS_AHEAD;
}

static bool holds_entries(void *user, unsigned lane_number, struct gsi_buf *cursor)
{
    const struct reader *reader = user;
    const struct gsi_pairing *pairing = reader->set->spec.pairing;
    return pairing && gsi_pairing_holds(pairing, gsi_scan_lane(reader->scan, lane_number)->position,
                                        number_of(reader), cursor);
}

struct gsi_scan_set *gsi_scan_set_new(const struct gsi_scan_set_spec *spec)
{
    const struct gsi_compared_scans *scans = spec->scans;
    struct gsi_scan_set *set = gsi_alloc(1, sizeof *set + scans->count * sizeof *set->readers);
    set->spec = *spec;
    set->spec.resume = NULL;
    set->keeper = (struct gsi_page_keeper){spec->items_at_once ? FEW_LANES : LANES, wants_page, take_page,
                                           holds_entries, .counts_items = true};
    /* Paired scans that go on from a checkpoint have the same segments, even if only one had begun. */
    for (size_t i = 0; i < scans->count && spec->pairing; i++) {
        const json_t *saved = json_object_get(spec->resume, scans->at[i].name);
        if (saved)
            set->spec.segments = (unsigned)gsi_json_integer(saved, "segments");
    }
    for (size_t i = 0; i < scans->count; i++)
        set->readers[i] =
            (struct reader){set, gsi_scan_new(&(struct gsi_scan_spec){
                                     .paced = scans->at[i].paced,
                                     .index = scans->at[i].index,
                                     .share = scans->share,
                                     .resume = json_object_get(spec->resume, scans->at[i].name),
                                     .segments = set->spec.segments,
                                     .page_items = (spec->items_at_once + FEW_LANES - 1) / FEW_LANES,
                                     .skimmer = scans->skimmer,
                                     .on_item = on_item,
                                     .keeper = &set->keeper,
                                     .user = &set->readers[i]})};
    return set;
}

void gsi_scan_set_free(struct gsi_scan_set *set)
{
    if (!set)
        return;
    for (size_t i = 0; i < set->spec.scans->count; i++)
        gsi_scan_free(set->readers[i].scan);
    gsi_entry_queue_free(&set->page);
    free(set);
}

bool gsi_scan_set_step(struct gsi_scan_set *set, bool *paired_page)
{
    const struct gsi_compared_scans *scans = set->spec.scans;
    bool all_done = true;
    set->paired_page = false;
    for (size_t i = 0; i < scans->count && (all_done || !scans->take_turn); i++) {
        struct reader *reader = &set->readers[i];
        if (!reader->has_turn && !reader->done) {
            enum gsi_scan_turn turn = scans->take_turn ? scans->take_turn(scans->user, i) : GSI_TURN_SCAN;
            reader->has_turn = turn == GSI_TURN_SCAN;
            reader->done = turn == GSI_TURN_SKIP;
        }
        reader->done = reader->done || (reader->has_turn && gsi_scan_step(reader->scan));
        all_done &= reader->done;
    }
    *paired_page = set->paired_page;
    return all_done;
}

bool gsi_scan_set_save(const struct gsi_scan_set *set, json_t *saved)
{
    bool complete = true;
    for (size_t i = 0; i < set->spec.scans->count; i++) {
        /* A scan that has not had its turn may not have chosen its segments. */
        json_t *scan = gsi_scan_checkpoint(set->readers[i].scan);
        complete &= scan || !set->readers[i].has_turn;
        if (scan)
            json_object_set_new(saved, set->spec.scans->at[i].name, scan);
    }
    return complete;
}

uint64_t gsi_scan_set_items(const struct gsi_scan_set *set, size_t scan)
{
    return set ? gsi_scan_totals(set->readers[scan].scan).items : 0;
}
