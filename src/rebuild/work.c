#include "rebuild/work.h"

#include "item/rules.h"
#include "rebuild/checking.h"
#include "rebuild/copying.h"
#include "rebuild/live.h"

static bool describe(struct gsi_table_handle *handle, bool *described, bool required)
{
    if (!*described)
        *described = required ? gsi_control_describe(handle->control, &handle->table)
                              : gsi_control_find(handle->control, &handle->table);
    return *described;
}

bool gsi_work_describe(struct gsi_run *run, bool required)
{
    struct gsi_work *work = gsi_work_of(run);
    const char *target = run->request->target;
    if (!run->target.control)
        run->target.control = gsi_control_new(
            run->target.client, target ? target : gsi_json_text(gsi_run_state(run), "target.name"));
    describe(&run->source, &work->source_described, required);
    if (!describe(&run->target, &work->target_described, required) || !work->source_described)
        return false;
    work->source_described = work->target_described = false;
    return true;
}

json_t *gsi_work_save_derivation(const struct gsi_derivation *derivation, bool overwrite)
{
    if (!gsi_derivation_count(derivation))
        return NULL;
    json_t *saved = json_pack("{s:[],s:[],s:b}", "rules", "where", "overwrite", overwrite);
    for (size_t i = 0; i < derivation->rule_count; i++)
        json_array_append_new(json_object_get(saved, "rules"), json_string(derivation->rules[i].text));
    for (size_t i = 0; i < derivation->condition_count; i++)
        json_array_append_new(json_object_get(saved, "where"), json_string(derivation->conditions[i].text));
    return saved;
}

static bool load_texts(struct gsi_run *run, const json_t *texts,
                       bool (*add)(struct gsi_derivation *, const char *, struct gsi_error *))
{
    for (size_t i = 0; i < json_array_size(texts); i++) {
        const char *text = json_string_value(json_array_get(texts, i));
        if (!add(gsi_work_of(run)->derivation, text ? text : "", &run->task.error))
            return gsi_error_wrap(&run->task.error, "the saved state of this rebuild");
    }
    return true;
}

bool gsi_work_route(struct gsi_run *run, const json_t *rebuild)
{
    struct gsi_work *work = gsi_work_of(run);
    const json_t *derive = json_object_get(rebuild, "derive");
    bool ours = gsi_json_flag(rebuild, "target.created") && gsi_stage_of(rebuild) < GSI_STAGE_CUTTING_OVER;
    work->derivation = gsi_derivation_new();
    work->route = (struct gsi_route){
        gsi_run_paced_table(run, &run->source, GSI_ROLE_SOURCE),
        gsi_run_paced_table(run, &run->target, ours ? GSI_ROLE_OWN_TARGET : GSI_ROLE_TARGET),
        work->derivation, gsi_json_flag(derive, "overwrite"), NULL};
    return load_texts(run, json_object_get(derive, "rules"), gsi_derivation_add_rule) &&
           load_texts(run, json_object_get(derive, "where"), gsi_derivation_add_condition);
}

bool gsi_work_save(struct gsi_run *run)
{
    struct gsi_work *work = gsi_work_of(run);
    if (!work->saving) {
        gsi_work_checkpoint(run);
        gsi_record_save(run->record);
    }
    work->saving = !gsi_record_saved(run->record);
    return !work->saving;
}

bool gsi_work_pause(struct gsi_run *run, uint64_t duration_ms)
{
    struct gsi_work *work = gsi_work_of(run);
    if (!work->until_ms)
        work->until_ms = gsi_task_now_ms(&run->task) + duration_ms;
    if (!gsi_task_reached(&run->task, work->until_ms))
        return false;
    work->until_ms = 0;
    return true;
}

static bool read_ttl(struct gsi_table_handle *handle)
{
    if (!handle->settings)
        handle->settings = gsi_settings_new(handle->client, handle->table, GSI_SETTINGS_TTL);
    return gsi_settings_read(handle->settings);
}

bool gsi_work_read_ttl(struct gsi_run *run)
{
    bool source_read = read_ttl(&run->source);
    if (!read_ttl(&run->target) || !source_read)
        return false;
    const char *attribute = gsi_settings_ttl_attribute(run->source.settings);
    gsi_work_of(run)->route.ttl_attribute =
        attribute ? attribute : gsi_settings_ttl_attribute(run->target.settings);
    return true;
}

bool gsi_work_confirm_tables(struct gsi_run *run)
{
    return gsi_work_describe(run, true) && gsi_paced_table_refresh(run->source.paced, run->source.table) &&
           gsi_paced_table_refresh(run->target.paced, run->target.table);
}

void gsi_work_progress(struct gsi_run *run, struct gsi_progress *progress)
{
    const struct gsi_work *work = gsi_work_of(run);
    if (work->catchup && gsi_catchup_position(work->catchup)) {
        struct gsi_catchup_totals totals = gsi_catchup_totals(work->catchup);
        progress->items = (double)totals.changes;
        progress->lag_s = totals.lag_s;
    }
    if (work->copier) {
        struct gsi_pump_totals totals = gsi_pump_totals(gsi_copier_pump(work->copier));
        progress->items = (double)totals.items;
        progress->total_items = totals.table_items;
    } else if (work->verifier) {
        struct gsi_compare_totals totals = gsi_compare_totals(gsi_verifier_compare(work->verifier));
        progress->items = totals.items_read;
        progress->total_items = totals.table_items;
    }
}

void gsi_work_checkpoint(struct gsi_run *run)
{
    if (!run->record)
        return;
    gsi_copying_checkpoint(run);
    gsi_checking_checkpoint(run);
    gsi_live_checkpoint(run);
}

void gsi_work_drop_jobs(struct gsi_run *run)
{
    struct gsi_work *work = gsi_work_of(run);
    gsi_copier_free(work->copier);
    gsi_verifier_free(work->verifier);
    gsi_unexplained_free(work->unexplained);
    gsi_catchup_free(work->catchup);
    gsi_target_watch_free(work->watch);
    work->copier = NULL;
    work->verifier = NULL;
    work->unexplained = NULL;
    work->catchup = NULL;
    work->watch = NULL;
}

void gsi_work_release(struct gsi_run *run)
{
    struct gsi_work *work = gsi_work_of(run);
    gsi_work_drop_jobs(run);
    gsi_settings_free(work->settings);
    gsi_verification_free(&work->verification);
    gsi_problem_list_free(&work->rejected);
    gsi_problem_list_free(&work->collisions);
    gsi_problem_list_free(&work->withheld);
    gsi_table_free(work->capacity);
    gsi_probe_free(&work->probe);
    gsi_pointer_free(&work->pointer);
    gsi_derivation_free(work->derivation);
    free(work->missing);
}
