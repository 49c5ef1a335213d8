/* Segments cover a table once, evenly, across workers and across a checkpoint. */
#include "unit.h"

#include <math.h>

#include "dataio/segments.h"

static unsigned segment_of(const struct gsi_segments *segments, const struct gsi_lane *lane, unsigned total)
{
    struct gsi_buf text = {0};
    gsi_buf_add_text(&text, "{\"TableName\":\"t\"");
    gsi_segments_add_members(segments, lane, &text);
    gsi_buf_add_text(&text, "}");
    json_t *request = gsi_json_parse(gsi_buf_span(&text));
    unsigned segment = (unsigned)gsi_json_integer(request, "Segment");
    assert_int_equal(gsi_json_integer(request, "TotalSegments"), total);
    json_decref(request);
    gsi_buf_free(&text);
    return segment;
}

static void workers_cover_every_segment_once_and_start_far_apart(void **state)
{
    (void)state;
    enum { WORKERS = 3, EACH = 64, TOTAL = WORKERS * EACH };
    unsigned seen[TOTAL] = {0};
    for (unsigned share = 0; share < WORKERS; share++) {
        struct gsi_segments segments = {.count = EACH, .share = {share, WORKERS}};
        unsigned eighths = 0;
        while (gsi_segments_open(&segments, segments.lanes)) {
            unsigned segment = segment_of(&segments, segments.lanes, TOTAL);
            seen[segment]++;
            eighths |= segments.opened <= 8 ? 1U << segment * 8 / TOTAL : 0;
        }
        assert_int_equal(eighths, 0xFF);
    }
    for (unsigned i = 0; i < TOTAL; i++)
        assert_int_equal(seen[i], 1);
}

static void their_number_follows_size_and_budget(void **state)
{
    (void)state;
    assert_int_equal(gsi_segments_for(300, 20e3, 6000), 1);
    assert_int_equal(gsi_segments_for(400e3, 24e6, 6000), 256);
    assert_int_equal(gsi_segments_for(400e3, 24e6, 0.5), 4);
    assert_int_equal(gsi_segments_for(1e9, 1e12, INFINITY), 4096);
}

static void a_cursor_that_does_not_fit_starts_over(void **state)
{
    (void)state;
    const char *key = "{\"pk\":{\"S\":\"a\\u0000b\"}}";
    struct gsi_segments segments = {.count = 8};
    gsi_segments_open(&segments, &segments.lanes[0]);
    gsi_segments_open(&segments, &segments.lanes[1]);
    json_t *saved = gsi_segments_save(&segments);
    size_t room = strlen(key) + 1;
    gsi_segments_save_lane(saved, &segments.lanes[0], gsi_span_of(key), &room);
    gsi_segments_save_lane(saved, &segments.lanes[1], gsi_span_of(key), &room);
    assert_int_equal(room, 0);

    struct gsi_segments loaded = {0};
    assert_true(gsi_segments_load(&loaded, saved));
    assert_int_equal(loaded.opened, 2);
    assert_string_equal(gsi_buf_text(&loaded.lanes[0].cursor), key);
    assert_true(loaded.lanes[1].open && !loaded.lanes[1].cursor.size && !loaded.lanes[2].open);

    json_object_set_new(saved, "segments", json_integer(6));
    assert_false(gsi_segments_load(&loaded, saved));
    gsi_segments_free(&loaded);
    json_decref(saved);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(workers_cover_every_segment_once_and_start_far_apart),
        cmocka_unit_test(their_number_follows_size_and_budget),
        cmocka_unit_test(a_cursor_that_does_not_fit_starts_over),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
