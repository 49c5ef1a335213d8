#include "replicate/audit.h"

#include "replicate/doubts.h"
#include "replicate/unexplained.h"

enum { SWEEP_EVERY_MS = 500 };

struct gsi_audit {
    struct gsi_task *task;
    struct gsi_verifier *comparison;
    struct gsi_unexplained differences;
    struct gsi_doubts doubts;
    struct gsi_replication *replication;

    struct gsi_change_reader reader;
    char *arn; /* NULL if there is no stream to read */
    json_t *position;
    struct gsi_stream *stream;
    bool sweeping;
    uint64_t patience_ms;
    uint64_t sweep_ms;
    uint64_t until_ms; /* a sweep that begins after this shows every change that the comparison met */

    bool has_time_limit; /* and saves its progress */
    bool complete;
    struct gsi_problem_list unexplained;
};

static void on_difference(void *user, const struct gsi_key_difference *found)
{
    struct gsi_audit *audit = user;
    if (!found->has_no_place && !gsi_doubts_explain(&audit->doubts, found))
        gsi_unexplained_add(&audit->differences, found, false);
}

static void explain(void *user, const struct gsi_item_keys *keys, struct gsi_explanation explanation)
{
    struct gsi_audit *audit = user;
    gsi_unexplained_explain(&audit->differences, explanation);
    if (audit->replication)
        gsi_replication_add_change(audit->replication, keys, explanation);
}

static void on_change(void *audit, const struct gsi_change *change)
{
    gsi_change_reader_visit(&((struct gsi_audit *)audit)->reader, change);
}

/* The stream is read after the differences were found, so that every record meets every difference. After a
 * gap, what is left stays unexplained. */
static bool read_stream(struct gsi_audit *audit)
{
    struct gsi_client *client = audit->reader.mapping.route->source->client;
    if (!audit->stream) {
        audit->stream = gsi_stream_new(&(struct gsi_stream_spec){.client = client,
                                                                 .arn = audit->arn,
                                                                 .resume = audit->position,
                                                                 .on_change = on_change,
                                                                 .user = audit});
        audit->until_ms = gsi_task_now_ms(audit->task) + audit->patience_ms;
    }
    for (;;) {
        if (audit->sweeping && !gsi_stream_step(audit->stream, true))
            return gsi_stream_gap(audit->stream) != NULL;
        audit->sweeping = false;
        if (audit->sweep_ms >= audit->until_ms || !gsi_unexplained_remains(&audit->differences))
            return true;
        if (audit->sweep_ms && !gsi_task_reached(audit->task, audit->sweep_ms + SWEEP_EVERY_MS))
            return false;
        audit->sweeping = true;
        audit->sweep_ms = gsi_task_now_ms(audit->task);
        gsi_stream_sweep(audit->stream, GSI_SWEEP_UNTIL_QUIET);
    }
}

/* Returns true once, having listed the differences so far that the stream does not explain. */
static bool judge_differences(struct gsi_audit *audit)
{
    if (audit->arn && !read_stream(audit))
        return false;
    struct gsi_unexplained_entry entry;
    for (size_t at = 0; gsi_unexplained_next(&audit->differences, &at, &entry);)
        if (!entry.is_explained)
            gsi_problem_list_add(&audit->unexplained, audit->task->spool, gsi_item_keys_name(&entry.keys),
                                 "no change to the source explains it");
    audit->unexplained.count += audit->differences.dropped;
    gsi_unexplained_free(&audit->differences);
    gsi_stream_free(audit->stream);
    audit->stream = NULL;
    audit->sweeping = false;
    audit->sweep_ms = 0;
    return true;
}

/* No checkpoint passes a difference until it is explained, and each reading of the stream begins at the same
 * position. So only a run that will be stopped reads it for every batch. */
static bool settle(void *user)
{
    struct gsi_audit *audit = user;
    return !audit->has_time_limit || !audit->differences.entries.size || judge_differences(audit);
}

static bool holds_differences(void *user)
{
    const struct gsi_audit *audit = user;
    return audit->differences.entries.size || audit->unexplained.count;
}

static void on_restart(void *user)
{
    gsi_unexplained_free(&((struct gsi_audit *)user)->differences);
}

struct gsi_audit *gsi_audit_new(const struct gsi_audit_spec *spec)
{
    struct gsi_audit *audit = gsi_alloc(1, sizeof *audit);
    audit->task = spec->route->source->task;
    audit->arn = spec->stream.position ? gsi_strdup(spec->stream.arn) : NULL;
    audit->position = json_deep_copy(spec->stream.position);
    audit->reader = (struct gsi_change_reader){.has_old_images = gsi_view_has_old_images(spec->stream.view),
                                               .ahead = spec->ahead,
                                               .visit = explain,
                                               .user = audit};
    gsi_mapping_init(&audit->reader.mapping, spec->route, true);
    gsi_doubts_load(&audit->doubts, spec->doubts, &audit->reader.mapping);
    audit->replication = spec->replication;
    audit->patience_ms = spec->patience_ms;
    audit->has_time_limit = spec->route->time_limit_ms && spec->saved;
    audit->comparison = gsi_verifier_new(
        &(struct gsi_verifier_spec){.route = spec->route,
                                    .saved = spec->saved,
                                    .pauses_are_covered = spec->is_guarded && audit->arn,
                                    .count_missing = spec->ignores_missing,
                                    .tries_target_only = spec->ignores_missing && spec->target_may_be_small,
                                    .rereads_all = true,
                                    .settle = settle,
                                    .holds_differences = holds_differences,
                                    .on_restart = on_restart,
                                    .on_difference = on_difference,
                                    .user = audit});
    return audit;
}

void gsi_audit_free(struct gsi_audit *audit)
{
    if (!audit)
        return;
    gsi_verifier_free(audit->comparison);
    gsi_stream_free(audit->stream);
    gsi_mapping_free(&audit->reader.mapping);
    gsi_unexplained_free(&audit->differences);
    gsi_doubts_free(&audit->doubts);
    gsi_problem_list_free(&audit->unexplained);
    json_decref(audit->position);
    free(audit->arn);
    free(audit);
}

bool gsi_audit_step(struct gsi_audit *audit)
{
    /* The rest of the tables could not change the verdict, and might not fit within the time limit. */
    if (audit->has_time_limit && audit->unexplained.count)
        return true;
    audit->complete = audit->complete || (gsi_verifier_step(audit->comparison) && judge_differences(audit));
    return audit->complete;
}

struct gsi_verifier *gsi_audit_comparison(const struct gsi_audit *audit)
{
    return audit->comparison;
}

const struct gsi_problem_list *gsi_audit_unexplained(const struct gsi_audit *audit)
{
    return &audit->unexplained;
}
