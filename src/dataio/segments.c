#include "dataio/segments.h"

#include <math.h>

enum {
    SEGMENTS_MAX = 4096,
    SAVED_SEGMENTS_MAX = 1000000, /* the service's limit */
    ITEMS_PER_SEGMENT = 512,
    BYTES_PER_SEGMENT = 128 * 1024,
    /* Past one segment a lane, more only serve to even out the end of a long scan. */
    BYTES_PER_EXTRA_SEGMENT = 64 * 1024 * 1024,
    SEGMENTS_PER_READ_UNIT = 8,
};

unsigned gsi_power_of_two(double wanted, unsigned most)
{
    unsigned power = 1;
    while (power < wanted && power < most)
        power *= 2;
    return power;
}

unsigned gsi_segments_for(double items, double bytes, double read_units_per_s)
{
    double by_size = fmin(fmax(items / ITEMS_PER_SEGMENT, bytes / BYTES_PER_SEGMENT), GSI_LANES_MAX);
    double wanted = fmax(by_size, bytes / BYTES_PER_EXTRA_SEGMENT);
    return gsi_power_of_two(fmin(wanted, read_units_per_s * SEGMENTS_PER_READ_UNIT), SEGMENTS_MAX);
}

bool gsi_segments_open(struct gsi_segments *segments, struct gsi_lane *lane)
{
    if (segments->opened == segments->count)
        return false;
    lane->open = true;
    lane->position = segments->opened++;
    lane->cursor.size = 0;
    return true;
}

void gsi_segments_add_members(const struct gsi_segments *segments, const struct gsi_lane *lane,
                              struct gsi_buf *out)
{
    unsigned reversed = 0;
    for (unsigned bit = 1; bit < segments->count; bit *= 2)
        reversed = reversed * 2 + ((lane->position & bit) != 0);
    /* Workers' segments interleave, so that each worker's are spread over the whole hash range. */
    unsigned workers = GSI_MAX(segments->share.count, 1);
    if (segments->count * workers > 1)
        gsi_buf_printf(out, ",\"Segment\":%u,\"TotalSegments\":%u",
                       reversed * workers + segments->share.index, segments->count * workers);
}

json_t *gsi_segments_save(const struct gsi_segments *segments)
{
    return json_pack("{s:i,s:i,s:[]}", "segments", (int)segments->count, "opened", (int)segments->opened,
                     "open");
}

void gsi_segments_save_lane(json_t *saved, const struct gsi_lane *lane, struct gsi_span cursor, size_t *room)
{
    json_t *entry = json_pack("{s:i}", "position", (int)lane->position);
    json_t *key = cursor.size <= *room ? gsi_json_parse(cursor) : NULL;
    if (key) {
        *room -= cursor.size;
        json_object_set_new(entry, "after", key);
    } else if (cursor.size) {
        *room = 0;
    }
    json_array_append_new(json_object_get(saved, "open"), entry);
}

bool gsi_segments_load(struct gsi_segments *segments, const json_t *saved)
{
    int64_t count = gsi_json_integer(saved, "segments");
    int64_t opened = gsi_json_integer(saved, "opened");
    const json_t *open = json_object_get(saved, "open");
    if (count < 1 || count > SAVED_SEGMENTS_MAX || (count & (count - 1)) || opened < 0 || opened > count ||
        !json_is_array(open) || json_array_size(open) > GSI_LANES_MAX)
        return false;
    segments->count = (unsigned)count;
    segments->opened = (unsigned)opened;
    for (size_t i = 0; i < json_array_size(open); i++) {
        const json_t *entry = json_array_get(open, i);
        int64_t position = gsi_json_integer(entry, "position");
        if (position < 0 || position >= opened)
            return false;
        struct gsi_lane *lane = &segments->lanes[i];
        lane->open = true;
        lane->position = (unsigned)position;
        if (json_object_get(entry, "after"))
            gsi_buf_add_json(&lane->cursor, json_object_get(entry, "after"));
    }
    return true;
}

void gsi_segments_free(struct gsi_segments *segments)
{
    for (size_t i = 0; i < GSI_LANES_MAX; i++)
        gsi_buf_free(&segments->lanes[i].cursor);
}
