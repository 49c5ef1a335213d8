#include "engine/notice.h"

#include <math.h>

#include "base/random.h"

/* A maximum takes the place of its percentage, so the two come in pairs. */
static const char *const pace_options[] = {"read-percent", "max-rcu", "write-percent", "max-wcu"};

json_t *gsi_orders_changed(const json_t *orders, const json_t *change)
{
    json_t *changed = orders ? json_deep_copy(orders) : json_object();
    const json_t *pace = json_object_get(change, "pace");
    for (size_t i = 0; i < GSI_COUNT(pace_options); i++)
        if (json_object_get(pace, pace_options[i]))
            json_object_del(json_object_get(changed, "pace"), pace_options[i ^ 1]);
    json_object_update_recursive(changed, (json_t *)change);
    json_object_set_new(changed, "serial", json_integer(gsi_json_integer(orders, "serial") + 1));
    json_object_set_new(changed, "revision", gsi_json_format("%016llx", (unsigned long long)gsi_random()));
    return changed;
}

bool gsi_orders_have(const json_t *orders, const json_t *change)
{
    json_t *changed = gsi_orders_changed(orders, change);
    bool same = gsi_json_flag(changed, "paused") == gsi_json_flag(orders, "paused") &&
                (!json_object_get(change, "pace") ||
                 json_equal(json_object_get(changed, "pace"), json_object_get(orders, "pace"))) &&
                (!json_object_get(change, "stop") || json_object_get(orders, "stop"));
    json_decref(changed);
    return same;
}

json_t *gsi_orders_pace_change(const struct gsi_request *request)
{
    json_t *pace = gsi_request_get(request, "reset") ? json_null() : json_object();
    for (size_t i = 0; i < GSI_COUNT(pace_options); i++)
        if (gsi_request_get(request, pace_options[i]))
            json_object_set_new(pace, pace_options[i],
                                json_string(gsi_request_get(request, pace_options[i])));
    return json_pack("{s:o}", "pace", pace);
}

static const char *pace_value(const json_t *orders, size_t option)
{
    return json_string_value(json_object_get(json_object_get(orders, "pace"), pace_options[option]));
}

struct gsi_pace gsi_orders_pace(const json_t *orders, struct gsi_pace given)
{
    struct gsi_error error = {0};
    struct gsi_request *request = gsi_request_new("pace", &error);
    for (size_t i = 0; i < GSI_COUNT(pace_options) && !error.code; i++)
        if (pace_value(orders, i))
            gsi_request_set(request, pace_options[i], pace_value(orders, i), &error);
    struct gsi_pace ordered = error.code ? (struct gsi_pace){0} : request->pace;
    gsi_request_free(request);
    if (ordered.read_percent > 0 || ordered.max_rcu > 0) {
        given.read_percent = ordered.read_percent;
        given.max_rcu = ordered.max_rcu;
    }
    if (ordered.write_percent > 0 || ordered.max_wcu > 0) {
        given.write_percent = ordered.write_percent;
        given.max_wcu = ordered.max_wcu;
    }
    return given;
}

char *gsi_orders_pace_text(const json_t *orders)
{
    struct gsi_buf text = {0};
    for (size_t i = 0; i < GSI_COUNT(pace_options); i++)
        if (pace_value(orders, i))
            gsi_buf_printf(&text, "%s--%s %s", text.size ? " " : "", pace_options[i], pace_value(orders, i));
    return gsi_buf_text(&text);
}

#define FIGURE(name, member)                        \
    {                                               \
        name, offsetof(struct gsi_progress, member) \
    }

static const struct {
    const char *name;
    size_t offset;
} figures[] = {
    FIGURE("items", items),
    FIGURE("total_items", total_items),
    FIGURE("percent", percent),
    FIGURE("items_per_second", items_per_s),
    FIGURE("read_units_per_second", read_units_per_s),
    FIGURE("write_units_per_second", write_units_per_s),
    FIGURE("source_read_units_per_second", source_read_units_per_s),
    FIGURE("source_write_units_per_second", source_write_units_per_s),
    FIGURE("target_read_units_per_second", target_read_units_per_s),
    FIGURE("target_write_units_per_second", target_write_units_per_s),
    FIGURE("elapsed_seconds", elapsed_s),
    FIGURE("eta_seconds", eta_s),
    FIGURE("lag_seconds", lag_s),
};

json_t *gsi_progress_save(const struct gsi_progress *progress)
{
    json_t *saved = json_object();
    for (size_t i = 0; i < GSI_COUNT(figures); i++) {
        double figure = *(const double *)((const char *)progress + figures[i].offset);
        if (figure >= 0 && isfinite(figure))
            json_object_set_new(saved, figures[i].name,
                                figure >= 100 || figure == floor(figure)
                                    ? json_integer(llround(figure))
                                    : json_real(round(figure * 10) / 10));
    }
    if (progress->pass > 1)
        json_object_set_new(saved, "pass", json_integer(progress->pass));
    if (progress->limit)
        json_object_set_new(saved, "limit", gsi_json_format("%s", progress->limit));
    return saved;
}

struct gsi_progress gsi_progress_load(const json_t *saved)
{
    struct gsi_progress progress = {.limit = json_string_value(json_object_get(saved, "limit")),
                                    .pass = (unsigned)GSI_MAX(gsi_json_integer(saved, "pass"), 1)};
    for (size_t i = 0; i < GSI_COUNT(figures); i++) {
        const json_t *figure = json_object_get(saved, figures[i].name);
        *(double *)((char *)&progress + figures[i].offset) = figure ? json_number_value(figure) : -1;
    }
    return progress;
}
