/* A plan with items of a test's making, and the findings and the forecast that come of them. */
#ifndef GSI_TESTS_PLAN_SCENE_H
#define GSI_TESTS_PLAN_SCENE_H

#include "forecast/estimate.h"
#include "plans.h"

struct scene {
    struct gsi_request request;
    struct gsi_table *table;
    struct gsi_plan *plan;
    struct gsi_plan_context more; /* what a test adds to the context */
    struct gsi_traffic traffic;
    json_t *findings;
    json_t *report;
    const json_t *estimate;
};

static inline int set_up(void **state)
{
    struct scene *scene = *state = gsi_alloc(1, sizeof *scene);
    scene->findings = json_array();
    return 0;
}

static inline int tear_down(void **state)
{
    struct scene *scene = *state;
    gsi_plan_free(scene->plan);
    gsi_table_free(scene->table);
    gsi_traffic_free(&scene->traffic);
    gsi_wanted_free(&scene->request.wanted);
    json_decref(scene->findings);
    json_decref(scene->report);
    free(scene);
    return 0;
}

static inline void begin(struct scene *scene, struct gsi_table *table, const char *const *flags)
{
    struct gsi_error error = {0};
    scene->table = table;
    scene->request.wanted = wanted_of(flags);
    struct gsi_plan *plan = scene->plan = gsi_plan_make(table, &scene->request.wanted, &error);
    assert_string_equal(error.message, "");
    plan->stats = gsi_item_stats_new(table, plan->result, plan->derivation, false);
    plan->stats->complete = true;
}

/* `members` is JSON with ' for ", and may use %d for the item's number. `padding` is a string's length. */
static inline void add_items(struct scene *scene, int count, const char *members, int padding)
{
    struct gsi_item_stats *stats = scene->plan->stats;
    for (int i = 0; i < count; i++) {
        struct gsi_buf text = {0};
        struct gsi_item item;
        gsi_buf_printf(&text, "{'pk':{'S':'p'},'sk':{'N':'%d'},'pad':{'S':'%*s'},", (int)stats->items,
                       padding, "");
        gsi_buf_printf(&text, members, (int)stats->items);
        gsi_buf_add_text(&text, "}");
        for (char *quote = gsi_buf_text(&text); (quote = strchr(quote, '\''));)
            *quote = '"';
        assert_true(gsi_skim_text(stats->skimmer, gsi_buf_span(&text), &item));
        gsi_item_stats_add(stats, &item, NULL);
        gsi_buf_free(&text);
    }
    stats->table_items = (double)stats->items;
}

static inline void conclude(struct scene *scene)
{
    struct gsi_plan_context context = scene->more;
    context.request = &scene->request;
    context.plan = scene->plan;
    context.source = scene->table;
    context.traffic = &scene->traffic;
    context.service = &gsi_aws_traits;
    json_array_clear(scene->findings);
    json_decref(scene->report);
    gsi_plan_judge_items(&context, scene->findings);
    gsi_plan_advise(&context, scene->findings);
    scene->report = json_pack("{s:O}", "findings", scene->findings);
    gsi_forecast_report(&context, scene->report);
    scene->estimate = json_object_get(scene->report, "estimate");
}

static inline const json_t *finding(const struct scene *scene, const char *code)
{
    for (size_t i = 0; i < json_array_size(scene->findings); i++)
        if (gsi_json_is(json_array_get(scene->findings, i), "code", code))
            return json_array_get(scene->findings, i);
    return NULL;
}

#define SCENE(test) cmocka_unit_test_setup_teardown(test, set_up, tear_down)

#endif
