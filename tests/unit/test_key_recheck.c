/* Under a new primary key, a stale item of the target is found even if an excused item has its key. */
#include "scripted_service.h"

#include "compare/key_recheck.h"

/* The source's item "new" has expired. The target's item at its key came from "old", which is gone. */
static int answer(const char *op, const json_t *request, struct gsi_buf *body)
{
    const json_t *keys = gsi_json_at(request, "RequestItems.source.Keys");
    if (strcmp(op, "BatchGetItem") != 0)
        return 0;
    if (!keys)
        gsi_buf_add_text(body,
                         "{\"Responses\":{\"target\":[{\"pk\":{\"S\":\"old\"},\"ref\":{\"S\":\"r\"}}]}}");
    else if (gsi_json_is(json_array_get(keys, 0), "pk.S", "new"))
        gsi_buf_printf(body,
                       "{\"Responses\":{\"source\":[{\"pk\":{\"S\":\"new\"},\"ref\":{\"S\":\"r\"},\"ttl\":{"
                       "\"N\":\"%lld\"}}]}}",
                       (long long)time(NULL) - 3600);
    else
        gsi_buf_add_text(body, "{\"Responses\":{}}");
    return 200;
}

struct findings {
    struct gsi_key_set waiting;
    unsigned extra;
};

static bool take(void *user, struct gsi_item_keys *keys)
{
    return gsi_key_set_take(&((struct findings *)user)->waiting, keys);
}

static void on_moved(void *user, const struct gsi_item_keys *keys)
{
    gsi_key_set_add(&((struct findings *)user)->waiting, keys);
}

static void on_difference(void *user, const struct gsi_key_difference *found)
{
    assert_int_equal(found->difference, GSI_EXTRA);
    assert_true(gsi_span_is(found->keys->source.json, "{\"pk\":{\"S\":\"old\"}}"));
    ((struct findings *)user)->extra++;
}

static struct gsi_paced_table *paced(const struct service *service, const struct gsi_table *table)
{
    return gsi_paced_table_new(service->client, table->name, table, &(struct gsi_pace){0}, GSI_ROLE_TARGET);
}

static void a_stale_occupant_is_extra(void **state)
{
    (void)state;
    struct service service = {answer};
    service_open(&service);
    struct gsi_table source = {"source", {1, 1, {{"pk", GSI_TYPE_S}}}};
    struct gsi_table target = {"target", {1, 1, {{"ref", GSI_TYPE_S}}}};
    struct gsi_route route = {paced(&service, &source), paced(&service, &target), .source_ttl = "ttl"};
    struct findings findings = {0};
    struct gsi_mapping mapping;
    struct gsi_item item;
    gsi_mapping_init(&mapping, &route, false);
    assert_true(
        gsi_skim_text(mapping.skimmer, gsi_span_of("{\"pk\":{\"S\":\"new\"},\"ref\":{\"S\":\"r\"}}"), &item));
    struct gsi_item_keys keys = gsi_mapping_keys(&mapping, &item);
    gsi_key_set_add(&findings.waiting, &keys);

    struct gsi_key_recheck *recheck = gsi_key_recheck_new(&(struct gsi_key_recheck_spec){
        &route, .mind_expiry = true, .take = take, .on_difference = on_difference, .on_moved = on_moved,
        .user = &findings});
    for (unsigned turns = 0; !gsi_key_recheck_step(recheck);)
        service_turn(&service, &turns);
    assert_int_equal(findings.extra, 1);

    gsi_key_recheck_free(recheck);
    gsi_key_set_free(&findings.waiting);
    gsi_mapping_free(&mapping);
    gsi_paced_table_free(route.source);
    gsi_paced_table_free(route.target);
    service_close(&service);
}

int main(void)
{
    const struct CMUnitTest tests[] = {cmocka_unit_test(a_stale_occupant_is_extra)};
    return cmocka_run_group_tests(tests, enter_home, leave_home);
}
