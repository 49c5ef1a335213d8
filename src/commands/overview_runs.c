#include <math.h>

#include "commands/overview.h"
#include "engine/report.h"

/* The notices of the job that matters most: the rebuild, else one that is at work, else one that stopped. */
struct job {
    const char *id; /* NULL for none */
    const json_t *first;
    const json_t *orders;
    unsigned live, followers;
};

static json_t *describe_run(const json_t *notice)
{
    static const char *const shown[] = {"command", "table", "target", "shard", "runner", "phase", "progress"};
    bool live = gsi_json_flag(notice, "live");
    json_t *entry = json_pack("{s:s,s:o}", "activity",
                              !live                               ? "stopped"
                              : gsi_json_flag(notice, "stopping") ? "stopping"
                              : gsi_json_flag(notice, "paused")   ? "paused"
                                                                  : "working",
                              "seen_at", gsi_json_time(gsi_json_integer(notice, "seen_at")));
    for (size_t i = 0; i < GSI_COUNT(shown); i++)
        if (json_object_get(notice, shown[i]))
            json_object_set(entry, shown[i], json_object_get(notice, shown[i]));
    return entry;
}

static struct job choose_job(const json_t *runs, const char *rebuild_job, const struct gsi_survey *survey)
{
    struct job job = {.id = rebuild_job};
    for (int live = 1; live >= 0; live--)
        for (size_t i = 0; i < json_array_size(runs) && !job.id; i++)
            if (gsi_json_flag(json_array_get(runs, i), "live") == live)
                job.id = gsi_json_text(json_array_get(runs, i), "job");
    for (size_t i = 0; i < json_array_size(runs); i++) {
        const json_t *notice = json_array_get(runs, i);
        if (!gsi_json_is(notice, "job", job.id))
            continue;
        bool live = gsi_json_flag(notice, "live");
        if (!job.first || (live && !job.live))
            job.first = notice;
        job.live += live;
        job.followers += live && gsi_json_flag(notice, "follows");
    }
    if (job.id)
        job.orders = gsi_survey_orders(survey, (size_t)gsi_json_integer(job.first, "place"), job.id);
    return job;
}

/* Shards work side by side, so their counts and rates add up, and the slowest sets the rest. */
static void add_figures(json_t *total, json_t *progress)
{
    const char *name;
    json_t *figure;
    json_object_foreach (progress, name, figure) {
        double was = gsi_json_number(total, name), is = json_number_value(figure);
        bool adds = strstr(name, "items") || strstr(name, "_per_second");
        if (!json_object_get(total, name) || (!adds && is > was))
            json_object_set(total, name, figure);
        else if (adds)
            json_object_set_new(total, name, json_integer(llround(was + is)));
    }
}

/* Shares that no run is working on have their counts in the report's "shards", and are as large as the rest.
 */
static void add_idle_shares(json_t *total, const json_t *shards, unsigned workers)
{
    double share = gsi_json_number(total, "total_items") / workers;
    for (size_t i = 0; i < json_array_size(shards); i++) {
        const json_t *shard = json_array_get(shards, i);
        bool finished = gsi_json_is(shard, "state", "finished");
        double items = gsi_json_number(shard, "items");
        if (gsi_json_flag(shard, "running"))
            continue;
        json_t *figures = json_pack("{s:f,s:f}", "items", items, "total_items", finished ? items : share);
        add_figures(total, figures);
        json_decref(figures);
        if (!finished)
            json_object_del(total, "eta_seconds");
    }
}

static void report_progress(struct gsi_run *run, const json_t *runs, const struct job *job)
{
    json_t *total = json_pack("{s:s}", "phase", gsi_json_text(job->first, "phase"));
    unsigned workers = 0;
    for (size_t i = 0; i < json_array_size(runs); i++) {
        const json_t *notice = json_array_get(runs, i);
        if (!gsi_json_flag(notice, "live") || !gsi_json_is(notice, "job", job->id))
            continue;
        add_figures(total, json_object_get(notice, "progress"));
        workers += json_object_get(notice, "shard") && gsi_json_at(notice, "progress.total_items");
    }
    if (workers)
        add_idle_shares(total, json_object_get(run->report, "shards"), workers);
    gsi_report_set(run, "progress", total);
}

/* For work that has no state of its own to tell of it. */
static void summarize(struct gsi_run *run, const struct job *job)
{
    const json_t *notice = job->first;
    const char *table = gsi_json_text(notice, "table"), *target = gsi_json_text(notice, "target");
    const char *state = *gsi_json_text(notice, "state") ? gsi_json_text(notice, "state") : "planned";
    char *work = gsi_json_is(notice, "kind", "copy") ? gsi_format("A copy of %s to %s", table, target)
                 : gsi_json_is(notice, "kind", "verify")
                     ? gsi_format("A comparison of %s with %s", table, target)
                     : gsi_format("A change to %s", table);
    if (job->live)
        gsi_report_state(run, state, "%s is under way.", work);
    else
        gsi_report_state(run, state, "%s stopped before it was finished. The same command continues.", work);
    free(work);
}

static void report_pause(struct gsi_run *run)
{
    const char *deadline = gsi_json_text(run->report, "deadline");
    if (*deadline)
        gsi_report_add_sentence(
            run,
            "It is paused, and its stream runs out at %s; after that, catching up takes a "
            "comparison of both tables.",
            deadline);
    else
        gsi_report_add_sentence(run, "It is paused.");
    gsi_report_next(run, GSI_COMMAND_RESUME, NULL);
}

/* The job's own command is refused until every share is finished. */
static void advise_share(struct gsi_run *run, const struct gsi_rebuild_state *rebuild)
{
    const json_t *shards = json_object_get(run->report, "shards");
    const char *next = gsi_json_text(run->report, "next");
    size_t count = json_array_size(shards), first = 0;
    while (first < count && gsi_json_is(json_array_get(shards, first), "state", "finished"))
        first++;
    if (first < count && rebuild->stage == GSI_STAGE_COPYING && gsi_text_equal(next, rebuild->command))
        gsi_report_set(run, "next",
                       strstr(next, " -- ") ? NULL
                                            : gsi_json_format("%s --shard %zu/%zu", next, first, count));
}

/* While a run holds the lease, another would be refused. Only a follower hands over, to a cutover or an
 * abort. */
static void correct_next(struct gsi_run *run, const struct job *job, const struct gsi_rebuild_state *rebuild)
{
    bool running = gsi_json_flag(run->report, "running");
    const char *next = gsi_json_text(run->report, "next");
    bool takes_over = job->followers && strncmp(next, "add-gsi cutover", strlen("add-gsi cutover")) == 0;
    if (gsi_json_flag(job->orders, "paused")) {
        report_pause(run);
    } else if (running && !takes_over) {
        gsi_report_set(run, "next", NULL);
        gsi_report_set(run, "deadline", NULL);
    } else if (rebuild) {
        advise_share(run, rebuild);
    }
}

void gsi_overview_report_runs(const struct gsi_overview *overview, struct gsi_run *run,
                              const struct gsi_survey *survey)
{
    json_t *runs = gsi_overview_runs(overview, run, survey);
    const char *rebuild_job = gsi_overview_open_job(overview, run);
    struct job job = choose_job(runs, rebuild_job, survey);
    for (size_t i = 0; i < json_array_size(runs); i++)
        json_array_append_new(gsi_json_array_in(run->report, "runs"), describe_run(json_array_get(runs, i)));
    if (job.live)
        report_progress(run, runs, &job);
    /* A stopped run is no news beside an index that is being built, or a rebuild that is done. */
    if (job.first && !rebuild_job && (job.live || gsi_json_is(run->report, "state", "none")))
        summarize(run, &job);
    bool running = job.live || gsi_overview_is_leased(overview, run);
    if (job.id || running)
        gsi_report_set(run, "running", json_boolean(running));
    if (job.followers && !gsi_json_flag(job.orders, "paused"))
        gsi_report_add_sentence(run, "sync --follow is keeping it current, and hands over to a cutover.");
    if (job.id)
        gsi_report_set(run, "paused", json_boolean(gsi_json_flag(job.orders, "paused")));
    char *pace = gsi_orders_pace_text(job.orders);
    gsi_report_set(run, "pace", *pace ? gsi_json_format("%s", pace) : NULL);
    free(pace);
    correct_next(run, &job, rebuild_job ? gsi_overview_rebuild(overview, run) : NULL);
    json_decref(runs);
}
