#include "rehearse/trial.h"

#include "plan/pause.h"
#include "table/fence_probe.h"
#include "table/optional_calls.h"
#include "table/policy_editor.h"

enum {
    PROBE_ROUNDS_IN_LEAD = 200,
    QUICKEST_ROUND_MS = 100,
    LONGEST_CLOSE_MS = 5 * GSI_PAUSE_USUAL_MOST_S * 1000
};

struct gsi_service_trial {
    struct gsi_service_trial_spec spec;
    struct gsi_task *task;
    const struct gsi_service_traits *service;
    size_t stage;
    uint64_t stage_ms; /* when it began */
    uint64_t next_ms;  /* for the next look or round of probes */
    struct gsi_control *control;
    struct gsi_table *table;

    char *stream_arn;
    uint64_t closing_ms;
    struct gsi_optional_calls stream;

    struct gsi_policy_revision revision;
    struct gsi_policy_editor *editor;
    struct gsi_fence_probe probe;
    uint64_t round_ms;     /* when the round under way was sent */
    uint64_t last_open_ms; /* the same for the last in which any probe got through */
    uint64_t fenced_ms;    /* the first after that in which all were refused, or 0 */
};

struct gsi_service_trial *gsi_service_trial_new(const struct gsi_service_trial_spec *spec)
{
    struct gsi_service_trial *trial = gsi_alloc(1, sizeof *trial);
    trial->spec = *spec;
    trial->task = gsi_client_task(spec->client);
    trial->service = gsi_client_service(spec->client);
    trial->control = gsi_control_new(spec->client, spec->table);
    return trial;
}

void gsi_service_trial_free(struct gsi_service_trial *trial)
{
    if (!trial)
        return;
    gsi_fence_probe_free(&trial->probe);
    gsi_policy_editor_free(trial->editor);
    gsi_optional_calls_free(&trial->stream);
    gsi_control_free(trial->control);
    gsi_table_free(trial->table);
    free(trial->revision.id);
    free(trial->stream_arn);
    free(trial);
}

static uint64_t ms_since(const struct gsi_service_trial *trial, uint64_t then_ms)
{
    return gsi_task_now_ms(trial->task) - then_ms;
}

static bool create(struct gsi_service_trial *trial)
{
    json_t *request = json_pack("{s:s, s:s, s:[{s:s, s:s}], s:[{s:s, s:s}], s:O*}", "TableName",
                                trial->spec.table, "BillingMode", "PAY_PER_REQUEST", "KeySchema",
                                "AttributeName", "id", "KeyType", "HASH", "AttributeDefinitions",
                                "AttributeName", "id", "AttributeType", "S", "Tags", trial->spec.tags);
    bool created = gsi_control_create(trial->control, request, &trial->table);
    json_decref(request);
    return created;
}

static bool open_stream(struct gsi_service_trial *trial)
{
    if (!gsi_control_set_stream(trial->control, "NEW_AND_OLD_IMAGES", &trial->table))
        return false;
    trial->stream_arn = gsi_strdup(gsi_table_stream_arn(trial->table));
    trial->closing_ms = gsi_task_now_ms(trial->task);
    return true;
}

static bool turn_stream_off(struct gsi_service_trial *trial)
{
    return gsi_control_set_stream(trial->control, NULL, &trial->table);
}

static bool await_closed_stream(struct gsi_service_trial *trial)
{
    struct gsi_optional_calls *calls = &trial->stream;
    while (gsi_task_reached(trial->task, trial->next_ms)) {
        if (!calls->first)
            gsi_optional_calls_add(calls, GSI_OP_DESCRIBE_STREAM,
                                   json_pack("{s:s?}", "StreamArn", trial->stream_arn));
        if (!gsi_optional_calls_step(calls, trial->spec.client))
            return false;
        double seconds = (double)ms_since(trial, trial->closing_ms) / 1000;
        if (gsi_json_is(json_array_get(calls->replies, 0), "StreamDescription.StreamStatus", "DISABLED"))
            gsi_checklist_observe(trial->spec.checklist, GSI_ASSUME_STREAM_CLOSE,
                                  gsi_held_if(seconds <= GSI_PAUSE_USUAL_MOST_S), seconds,
                                  "it closed in %.1f s", seconds);
        else if (calls->problem)
            gsi_checklist_observe(trial->spec.checklist, GSI_ASSUME_STREAM_CLOSE,
                                  trial->service->may_hide_closed_streams ? GSI_OBSERVED_NOT_TRIED
                                                                          : GSI_OBSERVED_FAILED,
                                  -1, "it could not be described once it was off: %s", calls->problem);
        else if (ms_since(trial, trial->closing_ms) > LONGEST_CLOSE_MS)
            gsi_checklist_observe(trial->spec.checklist, GSI_ASSUME_STREAM_CLOSE, GSI_OBSERVED_FAILED,
                                  seconds, "it was still open after %.0f s", seconds);
        if (trial->spec.checklist->entries[GSI_ASSUME_STREAM_CLOSE].observed)
            return true;
        gsi_optional_calls_free(calls);
        trial->next_ms = gsi_task_next_poll_ms(trial->task, trial->closing_ms);
    }
    return false;
}

/* A step that returns true once for each round. */
static bool probe_round(struct gsi_service_trial *trial, enum gsi_fence_verdict *verdict)
{
    if (!gsi_task_reached(trial->task, trial->next_ms))
        return false;
    if (!trial->probe.begun)
        trial->round_ms = gsi_task_now_ms(trial->task);
    if (!gsi_fence_probe_step(&trial->probe, trial->spec.client, trial->table, verdict))
        return false;
    trial->next_ms =
        gsi_task_now_ms(trial->task) + GSI_MAX(trial->spec.lead_ms / PROBE_ROUNDS_IN_LEAD, QUICKEST_ROUND_MS);
    return true;
}

/* The first of the last round's answers that means this, or NULL. */
static const struct gsi_error *answer_meaning(const struct gsi_service_trial *trial,
                                              enum gsi_fence_verdict verdict)
{
    for (size_t i = 0; i < GSI_FENCE_PROBES; i++)
        if (gsi_fence_verdict_of(&trial->probe.calls[i].error) == verdict)
            return &trial->probe.calls[i].error;
    return NULL;
}

/* A new table may not be found at first. */
static bool probe_open_table(struct gsi_service_trial *trial)
{
    for (enum gsi_fence_verdict verdict; probe_round(trial, &verdict);) {
        if (verdict == GSI_PROBED_OPEN)
            return true;
        const struct gsi_error *unclear = answer_meaning(trial, GSI_PROBED_UNCLEAR);
        if (ms_since(trial, trial->stage_ms) > trial->service->new_table_ms) {
            gsi_checklist_observe(trial->spec.checklist, GSI_ASSUME_PROBE, GSI_OBSERVED_FAILED, -1,
                                  "an open table answered: %s",
                                  unclear ? unclear->message : "denied by a resource policy");
            return true;
        }
    }
    return false;
}

static void ignore_foreign_change(void *user)
{
    (void)user;
}

static bool set_fence(struct gsi_service_trial *trial)
{
    if (!trial->editor)
        trial->editor = gsi_policy_editor_new(
            &(struct gsi_policy_editor_spec){trial->spec.client, gsi_table_arn(trial->table),
                                             &trial->revision, trial->spec.lead_ms, ignore_foreign_change});
    gsi_policy_editor_want(trial->editor, (struct gsi_fence){GSI_FENCE_RETIRED, "trial"}, NULL);
    return gsi_policy_editor_step(trial->editor);
}

static void judge_fence(struct gsi_service_trial *trial)
{
    struct gsi_checklist *checklist = trial->spec.checklist;
    struct gsi_duration_text lead = gsi_duration_text((double)trial->spec.lead_ms / 1000);
    if (!trial->fenced_ms) {
        gsi_checklist_observe(
            checklist, GSI_ASSUME_LEAD, GSI_OBSERVED_FAILED, -1,
            "it was not enforced after %s, and the lead is %s. Rehearse with a longer --fence-lead, or with "
            "--no-fence",
            gsi_duration_text((double)ms_since(trial, trial->stage_ms) / 1000).text, lead.text);
        return;
    }
    bool held = trial->last_open_ms <= trial->stage_ms + trial->spec.lead_ms;
    double seconds = (double)(trial->fenced_ms - trial->stage_ms) / 1000;
    gsi_checklist_observe(
        checklist, GSI_ASSUME_PROBE, GSI_OBSERVED_HELD, -1,
        "its condition failed on the open table, and the resource policy denied it on the fenced one");
    gsi_checklist_observe(checklist, GSI_ASSUME_LEAD, gsi_held_if(held), seconds,
                          "it took %.1f s, and the lead is %s%s", seconds, lead.text,
                          held ? "" : ". Give apply a longer --fence-lead");
}

/* Servers learn of a policy one by one, so a refusal proves nothing yet: probes go on past the lead, and a
 * late fence is given twice as long again, to show what lead would do. */
static bool time_fence(struct gsi_service_trial *trial)
{
    uint64_t edge_ms = trial->service->fence_edge_ms, lead_ms = trial->spec.lead_ms;
    for (enum gsi_fence_verdict verdict; probe_round(trial, &verdict);) {
        if (answer_meaning(trial, GSI_PROBED_OPEN)) {
            trial->last_open_ms = trial->round_ms;
            trial->fenced_ms = 0;
        } else if (verdict == GSI_PROBED_FENCED && !trial->fenced_ms) {
            trial->fenced_ms = trial->round_ms;
        }
        uint64_t end_ms = trial->fenced_ms ? GSI_MAX(trial->stage_ms + lead_ms, trial->fenced_ms) + edge_ms
                                           : trial->stage_ms + 3 * lead_ms + trial->service->setting_ms;
        if (trial->round_ms > end_ms) {
            judge_fence(trial);
            return true;
        }
    }
    return false;
}

bool gsi_service_trial_step(struct gsi_service_trial *trial)
{
    const struct {
        bool (*step)(struct gsi_service_trial *trial);
        bool applies;
    } stages[] = {
        {create, trial->spec.streams || trial->spec.fences},
        {open_stream, trial->spec.streams},
        {turn_stream_off, trial->spec.streams},
        {await_closed_stream, trial->spec.streams},
        {probe_open_table, trial->spec.fences},
        {set_fence, trial->spec.fences},
        {time_fence, trial->spec.fences},
    };
    for (; trial->stage < GSI_COUNT(stages); trial->stage++) {
        if (stages[trial->stage].applies && !stages[trial->stage].step(trial))
            return false;
        trial->stage_ms = gsi_task_now_ms(trial->task);
        trial->next_ms = 0;
    }
    return true;
}
