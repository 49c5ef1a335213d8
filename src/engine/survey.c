#include "engine/survey.h"

enum {
    STOPPING_LIFE_S = 45, /* a run that is stopping says so once, and may then have much to undo */
    ENDED_LIFE_S = 24 * 3600,
};

static bool open_places(struct gsi_survey *survey, struct gsi_run *run)
{
    const char *given = run->request->state;
    struct gsi_store *store = gsi_store_new(run->source.client, given ? given : GSI_DEFAULT_STATE);
    if (!store)
        return false;
    survey->places[0] = gsi_notices_new(store);
    survey->places[1] = given ? NULL : gsi_notices_at(run->source.client, NULL);
    gsi_store_free(store);
    return true;
}

bool gsi_survey_step(struct gsi_survey *survey, struct gsi_run *run)
{
    if (!survey->places[0] && !open_places(survey, run))
        return false;
    bool listed = true;
    for (size_t i = 0; i < GSI_SURVEY_PLACES && survey->places[i]; i++) {
        if (!survey->asked)
            gsi_notices_list(survey->places[i]);
        if (!gsi_notices_step(survey->places[i]))
            listed = false;
        else if (gsi_notices_error(survey->places[i])->code)
            gsi_fail_with(&survey->error, gsi_notices_error(survey->places[i]));
    }
    survey->asked = true;
    return listed;
}

void gsi_survey_again(struct gsi_survey *survey)
{
    survey->asked = false;
    survey->error = (struct gsi_error){0};
}

void gsi_survey_free(struct gsi_survey *survey)
{
    for (size_t i = 0; i < GSI_SURVEY_PLACES; i++)
        gsi_notices_free(survey->places[i]);
    *survey = (struct gsi_survey){0};
}

bool gsi_survey_require_complete(const struct gsi_survey *survey, struct gsi_run *run)
{
    return !survey->error.code || gsi_fail_with(&run->task.error, &survey->error);
}

bool gsi_survey_require_place(const struct gsi_survey *survey, struct gsi_run *run, size_t place)
{
    const struct gsi_error *error = gsi_notices_error(survey->places[place]);
    return !error->code || gsi_fail_with(&run->task.error, error);
}

char *gsi_survey_where(const struct gsi_survey *survey)
{
    return gsi_format("in %s%s", gsi_notices_place(survey->places[0]),
                      survey->places[1] ? " and on this machine" : "");
}

static void add_run(json_t *runs, json_t *notice, size_t place, double now_s)
{
    double age_s = now_s - gsi_json_number(notice, "seen_at");
    bool live = !gsi_json_flag(notice, "ended") &&
                age_s <= (gsi_json_flag(notice, "stopping") ? STOPPING_LIFE_S : GSI_NOTICE_LIFE_S);
    if (!live && (gsi_json_is(notice, "kind", "rebuild") || age_s > ENDED_LIFE_S))
        return;
    json_t *entry = json_copy(notice);
    json_object_update_new(entry, json_pack("{s:b,s:i}", "live", live, "place", (int)place));
    json_array_append_new(runs, entry);
}

static int by_job_and_shard(const void *a, const void *b)
{
    const json_t *left = *(json_t *const *)a, *right = *(json_t *const *)b;
    int order = strcmp(gsi_json_text(left, "job"), gsi_json_text(right, "job"));
    return order ? order : strverscmp(gsi_json_text(left, "shard"), gsi_json_text(right, "shard"));
}

json_t *gsi_survey_runs(const struct gsi_survey *survey, const struct gsi_run *run)
{
    json_t *found = json_array(), *runs = json_array(), *notice;
    const char *id;
    for (size_t i = 0; i < GSI_SURVEY_PLACES && survey->places[i]; i++)
        json_object_foreach (gsi_notices_found(survey->places[i]), id, notice)
            if (strncmp(id, GSI_RUN_NOTICE, strlen(GSI_RUN_NOTICE)) == 0 && json_is_object(notice))
                add_run(found, notice, i, gsi_client_time(run->source.client));
    size_t count = json_array_size(found);
    json_t **sorted = (json_t **)gsi_alloc(count + 1, sizeof(json_t *));
    for (size_t i = 0; i < count; i++)
        sorted[i] = json_array_get(found, i);
    qsort((void *)sorted, count, sizeof(json_t *), by_job_and_shard);
    for (size_t i = 0; i < count; i++)
        json_array_append(runs, sorted[i]);
    free((void *)sorted);
    json_decref(found);
    return runs;
}

json_t *gsi_survey_orders(const struct gsi_survey *survey, size_t place, const char *job)
{
    char *id = gsi_format(GSI_ORDERS_NOTICE "%s", job);
    json_t *orders = json_object_get(gsi_notices_found(survey->places[place]), id);
    free(id);
    return json_is_object(orders) ? orders : NULL;
}

bool gsi_notice_is_on(const json_t *notice, const struct gsi_table *table)
{
    if (!table)
        return false;
    struct gsi_buf identity = {0};
    gsi_table_identity(table, &identity);
    bool is_on = gsi_names_have(json_object_get(notice, "identities"), gsi_buf_text(&identity));
    gsi_buf_free(&identity);
    return is_on;
}
