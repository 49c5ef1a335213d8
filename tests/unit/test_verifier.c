/* The verifier against tables whose differences are known: in one run, in short runs, and in shares. */
#include "scripted_service.h"

#include "compare/verifier.h"
#include "item/hash.h"

enum { ITEMS = 3000, MOST_RUNS = 400, TIME_LIMIT_MS = 200 };
enum { SOURCE, TARGET };

/* Item N has the keys pk = N / collection and sk = N. Under a new key, the target's is sk alone. */
static struct world {
    bool hashes_differ;
    bool new_key;
    unsigned collection;
    unsigned versions[2][ITEMS]; /* 0 for no item */
    unsigned order[2][ITEMS];
    unsigned scanned, looked_up, requests;
} world;

static uint32_t hash_of(int table, unsigned number)
{
    unsigned partition = table == TARGET && world.new_key ? number + ITEMS : number / world.collection;
    return (uint32_t)gsi_hash_mix((struct gsi_digest){partition, world.hashes_differ ? (uint64_t)table : 0})
        .low;
}

static int sorted_table;

static int by_place(const void *left, const void *right)
{
    unsigned a = *(const unsigned *)left, b = *(const unsigned *)right;
    uint32_t first = hash_of(sorted_table, a), second = hash_of(sorted_table, b);
    return first != second ? (first > second) - (first < second) : (a > b) - (a < b);
}

static void make_tables(struct world shape)
{
    world = shape;
    for (sorted_table = SOURCE; sorted_table <= TARGET; sorted_table++) {
        for (unsigned i = 0; i < ITEMS; i++) {
            world.order[sorted_table][i] = i;
            world.versions[sorted_table][i] = 1;
        }
        qsort(world.order[sorted_table], ITEMS, sizeof(unsigned), by_place);
    }
}

static void add_item(struct gsi_buf *body, int table, unsigned number, unsigned count)
{
    gsi_buf_printf(body, "%s{\"pk\":{\"N\":\"%u\"},\"sk\":{\"N\":\"%u\"},\"v\":{\"N\":\"%u\"}}",
                   count ? "," : "", number / world.collection, number, world.versions[table][number]);
}

static unsigned number_in(const json_t *key)
{
    return (unsigned)strtoul(gsi_json_text(key, "sk.N"), NULL, 10);
}

static void scan(const json_t *request, struct gsi_buf *body)
{
    int table = gsi_json_is(request, "TableName", "target");
    uint64_t segments = (uint64_t)GSI_MAX(gsi_json_integer(request, "TotalSegments"), 1);
    const json_t *after = json_object_get(request, "ExclusiveStartKey");
    unsigned at = 0, count = 0, number = 0;
    while (after && world.order[table][at++] != number_in(after))
        continue;
    unsigned limit = (unsigned)GSI_MIN(gsi_json_integer(request, "Limit"), 40 + 25 * table);
    gsi_buf_add_text(body, "{\"Items\":[");
    for (; at < ITEMS && count < limit; at++) {
        number = world.order[table][at];
        if (world.versions[table][number] &&
            hash_of(table, number) * segments >> 32 == (uint64_t)gsi_json_integer(request, "Segment"))
            add_item(body, table, number, count++);
    }
    world.scanned += count;
    gsi_buf_printf(body, "],\"Count\":%u", count);
    if (count == limit)
        gsi_buf_printf(body, ",\"LastEvaluatedKey\":{\"sk\":{\"N\":\"%u\"}}", number);
    gsi_buf_add_text(body, "}");
}

static void get_items(const json_t *request, struct gsi_buf *body)
{
    int table = gsi_json_at(request, "RequestItems.target") != NULL;
    const json_t *keys =
        gsi_json_at(request, table ? "RequestItems.target.Keys" : "RequestItems.source.Keys");
    gsi_buf_printf(body, "{\"Responses\":{\"%s\":[", table ? "target" : "source");
    for (unsigned i = 0, count = 0; i < json_array_size(keys); i++, world.looked_up++)
        if (world.versions[table][number_in(json_array_get(keys, i))])
            add_item(body, table, number_in(json_array_get(keys, i)), count++);
    gsi_buf_add_text(body, "]}}");
}

static int answer(const char *op, const json_t *request, struct gsi_buf *body)
{
    world.requests++;
    if (strcmp(op, "Scan") == 0)
        scan(request, body);
    else if (strcmp(op, "BatchGetItem") == 0)
        get_items(request, body);
    return body->size ? 200 : 0;
}

struct outcome {
    uint64_t source_items, target_items, missing, extra, different;
};

static struct gsi_paced_table *paced(const struct service *service, const struct gsi_table *table)
{
    struct gsi_paced_table *result =
        gsi_paced_table_new(service->client, table->name, table, &(struct gsi_pace){0}, GSI_ROLE_TARGET);
    result->items = ITEMS;
    result->bytes = ITEMS * 20;
    result->measured = true;
    return result;
}

/* One run on a new machine, which is stopped after so many requests if that is not 0. */
static bool run(struct gsi_verifier_spec spec, unsigned most_requests, json_t *shares,
                struct outcome *outcome)
{
    struct service service = {answer};
    service_open(&service);
    struct gsi_table source = {"source", {2, 1, {{"pk", GSI_TYPE_N}, {"sk", GSI_TYPE_N}}}, .on_demand = true};
    struct gsi_table target = {"target", source.key, .on_demand = true};
    if (world.new_key)
        target.key = (struct gsi_key_schema){1, 1, {{"sk", GSI_TYPE_N}}};
    struct gsi_route route = {paced(&service, &source), paced(&service, &target),
                              .time_limit_ms = most_requests ? TIME_LIMIT_MS : 0};
    spec.route = &route;
    spec.adds_shares = shares != NULL;
    struct gsi_verifier *verifier = gsi_verifier_new(&spec);
    for (size_t i = 0; i < json_array_size(shares); i++)
        assert_true(gsi_verifier_add_share(verifier, json_array_get(shares, i)));
    bool complete = false;
    world.requests = 0;
    for (unsigned turns = 0;
         !(complete = gsi_verifier_step(verifier)) && (!most_requests || world.requests < most_requests);)
        service_turn(&service, &turns);
    gsi_verifier_checkpoint(verifier, true);
    const struct gsi_verification *found = gsi_verifier_result(verifier);
    *outcome = (struct outcome){found->totals.source_items, found->totals.target_items, found->missing.count,
                                found->extra.count, found->different.count};
    gsi_verifier_free(verifier);
    gsi_paced_table_free(route.source);
    gsi_paced_table_free(route.target);
    service_close(&service);
    return complete;
}

static void assert_true_outcome(struct outcome found)
{
    struct outcome truth = {0};
    for (unsigned i = 0; i < ITEMS; i++) {
        unsigned source = world.versions[SOURCE][i], target = world.versions[TARGET][i];
        truth.source_items += source != 0;
        truth.target_items += target != 0;
        truth.missing += source && !target;
        truth.extra += target && !source;
        truth.different += source && target && source != target;
    }
    assert_int_equal(found.source_items, truth.source_items);
    assert_int_equal(found.target_items, truth.target_items);
    assert_int_equal(found.missing, truth.missing);
    assert_int_equal(found.extra, truth.extra);
    assert_int_equal(found.different, truth.different);
}

enum damage { NONE, FEW, MANY, RUNS, EMPTY_TARGET, DAMAGES };

static void damage(enum damage kind)
{
    for (unsigned i = 0; i < ITEMS; i++) {
        unsigned place = world.order[SOURCE][i], lot = hash_of(TARGET, i * 7919 * world.collection) % 600;
        if (kind == EMPTY_TARGET || (kind == RUNS && i / 150 % 7 == 2))
            world.versions[TARGET][place] = 0;
        else if (kind == RUNS && i / 150 % 7 == 5)
            world.versions[SOURCE][place] = 0;
        else if ((kind == FEW && lot < 3) || (kind == MANY && lot < 360))
            world.versions[lot % 3 != 0][place] = lot % 3 == 2 ? 2 : 0;
    }
}

static void for_each_world(void (*check)(enum damage kind))
{
    static const struct world shapes[] = {{.collection = 1},
                                          {.collection = 500},
                                          {.collection = 1, .hashes_differ = true},
                                          {.collection = 20, .new_key = true}};
    for (size_t i = 0; i < GSI_COUNT(shapes) * DAMAGES; i++) {
        make_tables(shapes[i / DAMAGES]);
        damage(i % DAMAGES);
        check(i % DAMAGES);
    }
}

static void check_one_run(enum damage kind)
{
    struct outcome found;
    assert_true(run((struct gsi_verifier_spec){0}, 0, NULL, &found));
    assert_true_outcome(found);
    assert_int_equal(world.scanned, found.source_items + found.target_items);
    assert_true(kind != NONE || !world.looked_up);
}

static void one_run_scans_each_table_once(void **state)
{
    (void)state;
    for_each_world(check_one_run);
}

static void check_short_runs(enum damage kind)
{
    struct outcome found;
    json_t *saved = NULL;
    unsigned runs = 1;
    /* A run that is stopped before it can settle a batch is followed by a longer one. */
    while (!run((struct gsi_verifier_spec){.saved = &saved}, 20 + 4 * runs, NULL, &found))
        assert_true(++runs < MOST_RUNS);
    json_decref(saved);
    assert_true(runs > 1);
    assert_true_outcome(found);
    assert_true(kind != NONE || (!world.looked_up && world.scanned < 3 * ITEMS));
}

static void short_runs_count_each_difference_once(void **state)
{
    (void)state;
    for_each_world(check_short_runs);
}

static void check_shares(enum damage kind)
{
    struct outcome found;
    json_t *shares = json_array();
    for (unsigned i = 0; i < 2; i++) {
        json_t *saved = NULL;
        assert_true(run((struct gsi_verifier_spec){.saved = &saved, .share = {i, 2}}, 0, NULL, &found));
        json_array_append_new(shares, saved);
    }
    assert_true(run((struct gsi_verifier_spec){0}, 0, shares, &found));
    json_decref(shares);
    assert_true_outcome(found);
    assert_true(kind != NONE || world.scanned == 2 * ITEMS);
}

static void shares_add_up_to_the_whole(void **state)
{
    (void)state;
    for_each_world(check_shares);
}

static void a_small_target_is_looked_up_and_a_large_one_scanned(void **state)
{
    (void)state;
    for (unsigned copied = 3; copied <= ITEMS; copied *= 1000) {
        struct outcome found;
        make_tables((struct world){.collection = 1});
        for (unsigned i = copied; i < ITEMS; i++)
            world.versions[TARGET][i] = 0;
        world.versions[TARGET][1] = 2;
        assert_true(run((struct gsi_verifier_spec){.count_missing = true, .tries_target_only = true}, 0, NULL,
                        &found));
        assert_int_equal(found.different, 1);
        assert_in_range(world.scanned + world.looked_up, copied, 3 * copied);
    }
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(one_run_scans_each_table_once),
        cmocka_unit_test(short_runs_count_each_difference_once),
        cmocka_unit_test(shares_add_up_to_the_whole),
        cmocka_unit_test(a_small_target_is_looked_up_and_a_large_one_scanned),
    };
    return cmocka_run_group_tests(tests, enter_home, leave_home);
}
