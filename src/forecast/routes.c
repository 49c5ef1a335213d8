#include "forecast/routes.h"

#include <math.h>

#include "plan/finding.h"
#include "plan/pause.h"

/* What it is worth to be done an hour sooner. During an offline rebuild the application is stopped. */
#define LIVE_DOLLARS_AN_HOUR 10.0
#define OFFLINE_DOLLARS_AN_HOUR 1000.0

/* A route with more steps than another has to beat it by both of these. */
#define WORTH_DOLLARS 5.0
#define WORTH_SHARE 0.1

/* And --load-wcu has to save this much time. */
#define WORTH_S 300.0

/* Each kind with and without --defer-indexes, and the chosen one a second time with a better --load-wcu. */
enum { MOST_ROUTES = 2 * GSI_LOAD_COUNT + 1 };

struct route {
    struct gsi_load_options load;
    double dollars;
    double seconds;
    double burden; /* the dollars, and the time at its worth; INFINITY if the route cannot be advised */
    bool chosen;
};

json_t *gsi_forecast_whole(double figure)
{
    return json_integer((json_int_t)fmin(ceil(figure), 0x1p62));
}

/* Rounded up, so that nothing which is billed shows as free. */
json_t *gsi_forecast_dollars(double dollars)
{
    return json_real(ceil(fmin(dollars, 0x1p62) * 1e4) / 1e4);
}

struct gsi_load_options gsi_routes_chosen(const struct gsi_plan_context *context)
{
    const struct gsi_request *request = context->request;
    const struct gsi_load_route *load = &request->wanted.load;
    if (!context->resuming && gsi_load_obstacle(context, load->kind, load->defers_indexes))
        return (struct gsi_load_options){.wcu = request->load_wcu};
    return (struct gsi_load_options){load->kind, load->defers_indexes, request->load_wcu};
}

static struct route price(const struct gsi_plan_context *context, struct gsi_load_options load)
{
    struct gsi_tally tally = gsi_forecast_rebuild(context, load);
    struct route route = {load, gsi_tally_total(&tally), tally.seconds};
    bool stops_writers = context->plan->offline && !context->copies;
    double hourly = stops_writers ? OFFLINE_DOLLARS_AN_HOUR : LIVE_DOLLARS_AN_HOUR;
    route.burden = tally.outlasts_stream ? INFINITY : route.dollars + hourly * route.seconds / 3600;
    return route;
}

/* The same route with the --load-wcu that pays best, if any does and the user has left it open. */
static struct route tune(const struct gsi_plan_context *context, struct route plain)
{
    struct route best = plain;
    struct gsi_load_options load = plain.load;
    if (load.wcu || load.kind == GSI_LOAD_S3)
        return plain;
    int64_t most = gsi_forecast_most_wcu(context, load);
    for (load.wcu = 100; load.wcu <= most; load.wcu += load.wcu < 1000 ? 100 : 1000) {
        struct route route = price(context, load);
        bool matters =
            plain.seconds - route.seconds >= WORTH_S || plain.dollars - route.dollars >= WORTH_DOLLARS;
        if (matters && route.burden < best.burden)
            best = route;
    }
    return best;
}

void gsi_routes_advise_wcu(const struct gsi_plan_context *context, json_t *findings)
{
    struct route plain = price(context, gsi_routes_chosen(context));
    struct route best = tune(context, plain);
    if (best.load.wcu != plain.load.wcu)
        gsi_finding_note(findings, "load_wcu",
                         "with --load-wcu %lld this would take about %s instead of %s, for $%.2f %s",
                         (long long)best.load.wcu, gsi_duration_text(best.seconds).text,
                         gsi_duration_text(plain.seconds).text, fabs(best.dollars - plain.dollars),
                         best.dollars < plain.dollars ? "less" : "more");
}

/* In order of their number of steps. Returns how many there are. */
static size_t list_routes(const struct gsi_plan_context *context, struct route routes[MOST_ROUTES])
{
    struct gsi_load_options chosen = gsi_routes_chosen(context);
    size_t count = 0;
    for (enum gsi_load_kind kind = 0; kind < GSI_LOAD_COUNT; kind++) {
        for (int defers = 0; defers < 2; defers++) {
            if (gsi_load_obstacle(context, kind, defers))
                continue;
            struct route plain =
                price(context, (struct gsi_load_options){kind, defers, kind == GSI_LOAD_S3 ? 0 : chosen.wcu});
            struct route tuned = tune(context, plain);
            plain.chosen = kind == chosen.kind && defers == chosen.defers_indexes;
            if (plain.chosen)
                routes[count++] = plain;
            if (!plain.chosen || tuned.load.wcu != plain.load.wcu)
                routes[count++] = tuned;
        }
    }
    return count;
}

static size_t recommend(const struct route *routes, size_t count)
{
    size_t best = 0;
    for (size_t i = 1; i < count; i++) {
        const struct gsi_load_options *load = &routes[i].load, *rival = &routes[best].load;
        bool only_tuned = load->kind == rival->kind && load->defers_indexes == rival->defers_indexes;
        double margin = only_tuned ? 0 : fmax(WORTH_DOLLARS, WORTH_SHARE * routes[best].burden);
        if (routes[i].burden + margin < routes[best].burden)
            best = i;
    }
    return best;
}

static json_t *flags_of(const struct gsi_plan_context *context, struct gsi_load_options load)
{
    const struct gsi_load_route *given = &context->request->wanted.load;
    json_t *flags = json_array();
    if (load.kind != GSI_LOAD_DIRECT) {
        struct gsi_load_route example = {load.kind, .bucket = "BUCKET", .prefix = "PREFIX"};
        char *spelling = gsi_load_route_spelling(given->kind == load.kind ? given : &example);
        json_array_append_new(flags, json_string("--load"));
        json_array_append_new(flags, gsi_json_format("%s", spelling));
        free(spelling);
    }
    if (load.defers_indexes)
        json_array_append_new(flags, json_string("--defer-indexes"));
    if (load.wcu) {
        json_array_append_new(flags, json_string("--load-wcu"));
        json_array_append_new(flags, gsi_json_format("%lld", (long long)load.wcu));
    }
    return flags;
}

void gsi_routes_report(const struct gsi_plan_context *context, json_t *report)
{
    struct route routes[MOST_ROUTES];
    size_t count = list_routes(context, routes);
    size_t recommended = recommend(routes, count);
    json_t *list = json_array();
    for (size_t i = 0; i < count; i++) {
        const struct route *route = &routes[i];
        json_t *entry = json_pack(
            "{s:s, s:b, s:o, s:o, s:o, s:b, s:b}", "load", gsi_load_name(route->load.kind), "defer_indexes",
            route->load.defers_indexes, "flags", flags_of(context, route->load), "dollars",
            gsi_forecast_dollars(route->dollars), "seconds", gsi_forecast_whole(fmax(route->seconds, 1)),
            "chosen", route->chosen, "recommended", i == recommended);
        if (isinf(route->burden))
            json_object_set_new(entry, "outlasts_stream", json_true());
        json_array_append_new(list, entry);
    }
    json_object_set_new(report, "routes", list);

    json_t *ruled_out = json_array();
    for (enum gsi_load_kind kind = 0; kind < GSI_LOAD_COUNT; kind++) {
        const char *obstacle = gsi_load_obstacle(context, kind, false);
        if (obstacle)
            json_array_append_new(ruled_out,
                                  json_pack("{s:s, s:s}", "load", gsi_load_name(kind), "reason", obstacle));
    }
    json_object_set_new(report, "routes_ruled_out", ruled_out);
}
