/* The pure parts of a comparison: the merge of one segment, and the buckets. */
#include "unit.h"

#include <stdio.h>

#include "base/base64.h"
#include "compare/buckets.h"
#include "compare/merge.h"
#include "item/hash.h"

enum { KEYS = 300, ROUNDS = 400 };

static uint64_t dice;

static unsigned roll(unsigned below)
{
    return (unsigned)(gsi_hash_mix((struct gsi_digest){++dice, 1}).low % below);
}

static struct gsi_entry entry_of(unsigned key, bool expected, char text[16])
{
    struct gsi_digest id = gsi_hash_mix((struct gsi_digest){key, 7});
    struct gsi_key_ref ref = {{text, (size_t)snprintf(text, 16, "%u", key)}, id};
    return (struct gsi_entry){id, id, .position = (uint16_t)key, .expected = expected, .keys = {ref, ref}};
}

struct side {
    unsigned keys[KEYS];
    unsigned count;
    unsigned read;
    unsigned came_out[KEYS]; /* by key */
    bool has[KEYS];
};

static void fill(struct side *side, bool shuffled)
{
    unsigned percent = roll(3) ? 100 - roll(20) : roll(100), gap = roll(KEYS), gap_size = roll(2) * roll(100);
    *side = (struct side){0};
    for (unsigned key = 0; key < KEYS; key++)
        if ((side->has[key] = roll(100) < percent && key - gap >= gap_size))
            side->keys[side->count++] = key;
    for (unsigned i = 1; shuffled && i < side->count; i++) {
        unsigned other = roll(i + 1);
        GSI_SWAP(side->keys[i], side->keys[other]);
    }
}

static void add_page(struct gsi_merge *merge, struct side *sides, unsigned number)
{
    struct side *side = &sides[number];
    struct gsi_entry_queue page = {0};
    char text[16], cursor[16] = "";
    if (side->read)
        entry_of(side->keys[side->read - 1], true, cursor);
    for (unsigned left = roll(20); left && side->read < side->count; left--) {
        struct gsi_entry entry = entry_of(side->keys[side->read++], number == GSI_EXPECTED, text);
        gsi_entry_queue_push(&page, &entry);
    }
    gsi_merge_add(merge, number, &page, gsi_span_of(cursor), side->read == side->count && roll(2));
    gsi_entry_queue_free(&page);
}

/* As a new run does: each scan goes on after the merge's cursor. */
static void resume(struct gsi_merge *merge, struct side *sides)
{
    for (unsigned i = 0; i < 2; i++) {
        char text[16];
        struct gsi_span cursor = gsi_merge_cursor(merge, i);
        while (
            merge->sides[i].begun && sides[i].read &&
            !gsi_span_equal(entry_of(sides[i].keys[sides[i].read - 1], true, text).keys.source.json, cursor))
            sides[i].read--;
    }
    bool unsure = merge->unsure;
    gsi_merge_free(merge);
    merge->unsure = unsure;
}

static void play(bool same_order, bool gives_up)
{
    struct side sides[2];
    struct gsi_merge merge = {0};
    fill(&sides[0], false);
    fill(&sides[1], !same_order);
    while (!gsi_merge_is_finished(&merge)) {
        unsigned side = roll(2), count = 0;
        struct gsi_entry out[2];
        if (!merge.sides[side].ended)
            add_page(&merge, sides, side);
        for (unsigned most = roll(60); most && (count = gsi_merge_next(&merge, out)); most--) {
            unsigned key = out[0].position;
            for (unsigned i = 0; i < count; i++)
                sides[!out[i].expected].came_out[out[i].position]++;
            if (count == 2)
                assert_int_equal(out[1].position, key);
            else if (same_order && (!gives_up || out[0].standing == GSI_ALONE))
                assert_false(sides[0].has[key] && sides[1].has[key]);
        }
        if (gives_up && gsi_merge_is_stalled(&merge))
            gsi_merge_give_up(&merge, roll(2));
        if (!roll(40))
            resume(&merge, sides);
    }
    for (unsigned key = 0; key < 2 * KEYS; key++)
        assert_int_equal(sides[key % 2].came_out[key / 2], sides[key % 2].has[key / 2]);
    gsi_merge_free(&merge);
}

static void in_one_order_only_true_singles_come_out_as_such(void **state)
{
    (void)state;
    for (int i = 0; i < ROUNDS; i++)
        play(true, false);
}

static void after_giving_up_no_twin_is_called_alone(void **state)
{
    (void)state;
    for (int i = 0; i < ROUNDS; i++)
        play(true, true);
}

static void in_any_order_each_entry_comes_out_once(void **state)
{
    (void)state;
    for (int i = 0; i < ROUNDS; i++)
        play(false, i % 2);
}

static void add_keys(struct gsi_buckets *buckets, unsigned from, unsigned to, bool expected)
{
    char text[16];
    for (unsigned key = from; key < to; key++) {
        struct gsi_entry entry = entry_of(key, expected, text);
        if (gsi_buckets_admit(buckets, entry.id))
            gsi_buckets_add(buckets, &entry);
    }
}

static void add_saved(struct gsi_buckets *to, const struct gsi_buckets *from)
{
    json_t *saved = json_object();
    assert_true(gsi_buckets_save(from, saved) && gsi_buckets_load(to, saved));
    json_decref(saved);
}

static void the_sums_of_shares_add_up_whatever_their_sizes(void **state)
{
    (void)state;
    struct gsi_buckets first = gsi_buckets_of(GSI_BUCKETS_MAX), second = gsi_buckets_of(1024);
    struct gsi_buckets total = gsi_buckets_of(GSI_SAVED_BUCKETS);
    add_keys(&first, 0, 5000, true);
    add_keys(&first, 3000, 9000, false);
    add_keys(&second, 5000, 9000, true);
    add_keys(&second, 0, 3000, false);
    add_saved(&total, &first);
    assert_false(gsi_buckets_are_even(&total));
    add_saved(&total, &second);
    assert_true(gsi_buckets_are_even(&total));
    gsi_buckets_free(&first);
    gsi_buckets_free(&second);
    gsi_buckets_free(&total);
}

static void each_pass_narrows_the_search_and_loses_no_difference(void **state)
{
    (void)state;
    enum { MISSING = 4000, ALL = 40000 };
    struct gsi_buckets buckets = gsi_buckets_of(GSI_SAVED_BUCKETS),
                       loaded = gsi_buckets_of(GSI_SAVED_BUCKETS);
    for (int pass = 0; pass < 4; pass++) {
        add_keys(&buckets, 0, ALL, true);
        add_keys(&buckets, MISSING, ALL, false);
        gsi_buckets_end_pass(&buckets);
    }
    add_saved(&loaded, &buckets);
    unsigned admitted = 0;
    char text[16];
    for (unsigned key = 0; key < ALL; key++) {
        bool admits = gsi_buckets_admit(&loaded, entry_of(key, true, text).id);
        assert_true(admits || key >= MISSING);
        admitted += admits && key >= MISSING;
    }
    assert_in_range(admitted, 600, 1000); /* 39% of the buckets are uneven, and 0.39^4 is 2.2% */
    gsi_buckets_free(&buckets);
    gsi_buckets_free(&loaded);
}

static void damaged_sums_are_refused(void **state)
{
    (void)state;
    static const char *const members[] = {"buckets", "sums", "filters"};
    for (size_t i = 0; i < GSI_COUNT(members); i++) {
        struct gsi_buckets buckets = gsi_buckets_of(GSI_SAVED_BUCKETS);
        json_t *words = gsi_u64_base64_save((uint64_t[]){1, 2, 3}, 3);
        json_t *saved = json_pack(i == 2 ? "{s:[o]}" : "{s:o}", members[i], words);
        assert_false(gsi_buckets_load(&buckets, saved));
        json_decref(saved);
        gsi_buckets_free(&buckets);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(in_one_order_only_true_singles_come_out_as_such),
        cmocka_unit_test(after_giving_up_no_twin_is_called_alone),
        cmocka_unit_test(in_any_order_each_entry_comes_out_once),
        cmocka_unit_test(the_sums_of_shares_add_up_whatever_their_sizes),
        cmocka_unit_test(each_pass_narrows_the_search_and_loses_no_difference),
        cmocka_unit_test(damaged_sums_are_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
