#include "stats/item_sampler.h"

enum { MAX_SAMPLE_ITEMS = 20000, MIN_SAMPLE_ITEMS = 2000, SAMPLE_SECONDS = 5 };

/* The table's statistics may be hours old, so a sample that was sized by them is also ended by the clock. */
enum { SAMPLE_CUTOFF_MS = 10000 };

struct gsi_survey {
    struct gsi_task *task;
    struct gsi_census *census;
    struct gsi_scan *scan;  /* NULL once read */
    struct gsi_spill *keys; /* NULL once sorted out, or if not wanted */
    uint64_t cutoff_ms;     /* 0 for none */
};

/* As many items as the read budget gives in a few seconds. */
static uint64_t sample_size(const struct gsi_side *side)
{
    const struct gsi_table *table = side->table;
    if (table->item_count <= 0 || table->size_bytes <= 0)
        return MAX_SAMPLE_ITEMS;
    const struct gsi_budget *budget = &side->reads.budget;
    double units = gsi_budget_first_burst(budget) + SAMPLE_SECONDS * budget->units_per_s;
    double items = units * 4096 * (double)table->item_count / (double)table->size_bytes;
    return (uint64_t)GSI_CLAMP(items, MIN_SAMPLE_ITEMS, MAX_SAMPLE_ITEMS);
}

static void on_item(void *user, const struct gsi_item *item)
{
    struct gsi_survey *survey = user;
    gsi_census_add(survey->census, item, survey->keys);
}

struct gsi_survey *gsi_survey_new(struct gsi_side *side, struct gsi_census *census,
                                  enum gsi_survey_depth depth)
{
    struct gsi_survey *survey = gsi_alloc(1, sizeof *survey);
    struct gsi_scan_spec spec = {
        .side = side, .skimmer = census->skimmer, .on_item = on_item, .user = survey};
    survey->task = gsi_client_task(side->client);
    survey->census = census;
    census->sampled = depth == GSI_SURVEY_SAMPLE;
    if (depth == GSI_SURVEY_UNIQUE)
        survey->keys = gsi_spill_new(survey->task);
    if (depth == GSI_SURVEY_SAMPLE) {
        spec.sample_items = sample_size(side);
        survey->cutoff_ms = gsi_task_now_ms(survey->task) + SAMPLE_CUTOFF_MS;
    }
    survey->scan = gsi_scan_new(&spec);
    return survey;
}

void gsi_survey_free(struct gsi_survey *survey)
{
    if (!survey)
        return;
    gsi_scan_free(survey->scan);
    gsi_spill_free(survey->keys);
    free(survey);
}

static bool has_seen_enough(struct gsi_survey *survey)
{
    return survey->cutoff_ms && survey->census->items && gsi_task_reached(survey->task, survey->cutoff_ms);
}

static bool read_items(struct gsi_survey *survey)
{
    if (!survey->scan)
        return true;
    bool ended = gsi_scan_step(survey->scan);
    struct gsi_scan_totals totals = gsi_scan_totals(survey->scan);
    survey->census->complete = totals.complete;
    survey->census->rough = totals.rough;
    survey->census->table_items = GSI_MAX(totals.table_items, (double)totals.items);
    if (gsi_task_failed(survey->task) || !(ended || has_seen_enough(survey)))
        return false;
    gsi_scan_free(survey->scan);
    survey->scan = NULL;
    return true;
}

static bool find_collisions(struct gsi_survey *survey)
{
    while (survey->keys) {
        struct gsi_spill_group group;
        enum gsi_spill_status status = gsi_spill_next(survey->keys, &group);
        if (status == GSI_SPILL_WAIT)
            return false;
        if (status == GSI_SPILL_GROUP) {
            gsi_census_add_group(survey->census, &group);
        } else {
            gsi_spill_free(survey->keys);
            survey->keys = NULL;
        }
    }
    return true;
}

bool gsi_survey_step(struct gsi_survey *survey)
{
    return read_items(survey) && find_collisions(survey);
}
