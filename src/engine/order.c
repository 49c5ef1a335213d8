#include "engine/order.h"

#include "base/random.h"

enum { FIRST_PAUSE_MS = 150, LONGEST_PAUSE_MS = 2000, QUICK_FOR_MS = 3000, MOST_REWRITES = 3 };

static bool is_same_job(const json_t *a, const json_t *b)
{
    return gsi_json_is(a, "job", gsi_json_text(b, "job")) &&
           gsi_json_integer(a, "place") == gsi_json_integer(b, "place");
}

bool gsi_order_is_for(const struct gsi_order *order, const json_t *notice)
{
    for (size_t i = 0; i < json_array_size(order->jobs); i++)
        if (is_same_job(json_array_get(order->jobs, i), notice))
            return true;
    return false;
}

void gsi_order_add_job(struct gsi_order *order, const char *job, size_t place)
{
    json_t *entry = json_pack("{s:s,s:i}", "job", job, "place", (int)place);
    if (!order->jobs)
        order->jobs = json_array();
    if (!gsi_order_is_for(order, entry))
        json_array_append(order->jobs, entry);
    json_decref(entry);
}

void gsi_order_begin(struct gsi_order *order, json_t *change)
{
    json_decref(order->change);
    *order = (struct gsi_order){.jobs = order->jobs, .change = change};
}

json_t *gsi_order_stop_change(void)
{
    return json_pack("{s:o}", "stop", gsi_json_format("%016llx", (unsigned long long)gsi_random()));
}

void gsi_order_free(struct gsi_order *order)
{
    json_decref(order->jobs);
    json_decref(order->change);
    *order = (struct gsi_order){0};
}

/* Such orders keep their revision, so that a repeated command finds that the runs have obeyed the first. */
static bool is_ordered_already(const json_t *orders, const json_t *change)
{
    return orders && change && !json_object_get(change, "stop") && gsi_orders_have(orders, change);
}

static bool write_orders(struct gsi_order *order, struct gsi_run *run, const struct gsi_survey *survey)
{
    for (const json_t *job; (job = json_array_get(order->jobs, order->written)); order->written++) {
        size_t place = (size_t)gsi_json_integer(job, "place");
        struct gsi_notices *notices = survey->places[place];
        if (!order->writing) {
            const json_t *before = gsi_survey_orders(survey, place, gsi_json_text(job, "job"));
            if (is_ordered_already(before, order->change))
                continue;
            json_t *orders = order->change ? gsi_orders_changed(before, order->change) : NULL;
            char *id = gsi_format(GSI_ORDERS_NOTICE "%s", gsi_json_text(job, "job"));
            gsi_notices_put(notices, id, orders);
            free(id);
            json_decref(orders);
        }
        order->writing = !gsi_notices_step(notices);
        if (order->writing)
            return false;
        if (gsi_notices_error(notices)->code &&
            !gsi_error_is(gsi_notices_error(notices), "ConditionalCheckFailedException"))
            return gsi_fail_with(&run->task.error, gsi_notices_error(notices));
    }
    return true;
}

/* Another operator may have written orders at the same moment. A job that has ended has none. */
static bool was_overwritten(const struct gsi_order *order, const struct gsi_survey *survey)
{
    for (size_t i = 0; i < json_array_size(order->jobs); i++) {
        const json_t *job = json_array_get(order->jobs, i);
        const json_t *orders =
            gsi_survey_orders(survey, (size_t)gsi_json_integer(job, "place"), gsi_json_text(job, "job"));
        if (orders && !gsi_orders_have(orders, order->change))
            return true;
    }
    return false;
}

/* Another operator may have added to the orders since, so it is the latest that count. */
static bool has_all_obeyed(const struct gsi_order *order, const struct gsi_run *run,
                           const struct gsi_survey *survey)
{
    json_t *runs = gsi_survey_runs(survey, run), *notice;
    bool obeyed = true;
    size_t i;
    json_array_foreach (runs, i, notice) {
        const json_t *orders = gsi_survey_orders(survey, (size_t)gsi_json_integer(notice, "place"),
                                                 gsi_json_text(notice, "job"));
        if (gsi_json_flag(notice, "live") && gsi_order_is_for(order, notice))
            obeyed &= !gsi_json_flag(notice, "stopping") &&
                      (!orders || gsi_json_is(notice, "obeyed", gsi_json_text(orders, "revision")));
    }
    json_decref(runs);
    return obeyed;
}

/* Only the jobs' own places count: the role of a run with local state may have no right to the state table.
 */
bool gsi_order_require_listed(const struct gsi_order *order, struct gsi_run *run,
                              const struct gsi_survey *survey)
{
    for (size_t i = 0; i < json_array_size(order->jobs); i++)
        if (!gsi_survey_require_place(survey, run,
                                      (size_t)gsi_json_integer(json_array_get(order->jobs, i), "place")))
            return false;
    return true;
}

bool gsi_order_step(struct gsi_order *order, struct gsi_run *run, struct gsi_survey *survey)
{
    if (!json_array_size(order->jobs))
        return true;
    while (write_orders(order, run, survey) &&
           (order->listing || gsi_task_reached(&run->task, order->list_ms))) {
        if (!order->listing)
            gsi_survey_again(survey);
        order->listing = !gsi_survey_step(survey, run);
        if (order->listing || !gsi_order_require_listed(order, run, survey))
            return false;
        if (order->change && was_overwritten(order, survey)) {
            if (++order->rewrites > MOST_REWRITES)
                return gsi_fail(
                    &run->task.error, GSI_E_BUSY,
                    "someone else keeps giving %s the opposite order. See status, and run this again",
                    run->source.label);
            order->written = 0;
        } else if (!order->change || has_all_obeyed(order, run, survey)) {
            return true;
        }
        bool is_late = gsi_task_now_ms(&run->task) - run->control.phase.began_ms > QUICK_FOR_MS;
        order->pause_ms =
            is_late ? GSI_MIN(2 * GSI_MAX(order->pause_ms, 1), LONGEST_PAUSE_MS) : FIRST_PAUSE_MS;
        order->list_ms = gsi_task_now_ms(&run->task) + order->pause_ms;
    }
    return false;
}
