#include "load/copier.h"

#include "load/pump.h"

struct gsi_copier {
    struct gsi_copier_spec spec;
    struct gsi_mapping mapping;
    struct gsi_pump *pump; /* NULL once the copy is complete */
};

void gsi_copy_progress_load(struct gsi_copy_progress *progress, const json_t *document)
{
    gsi_json_replace(&progress->position, json_incref(json_object_get(document, "copy")));
    gsi_json_replace(&progress->rejected, json_incref(json_object_get(document, "rejected")));
}

void gsi_copy_progress_save(const struct gsi_copy_progress *progress, json_t *document)
{
    json_object_update_new(
        document, json_pack("{s:O*,s:O*}", "copy", progress->position, "rejected", progress->rejected));
}

void gsi_copy_progress_free(struct gsi_copy_progress *progress)
{
    gsi_copy_progress_load(progress, NULL);
}

static void reject(struct gsi_copier *copier, const struct gsi_item *item, const char *reason)
{
    if (copier->spec.key_sum)
        *copier->spec.key_sum -= gsi_key_id(&copier->mapping.target_key, item).low;
    gsi_problem_list_add(copier->spec.rejected, copier->spec.route->source->task->spool,
                         gsi_mapping_keys(&copier->mapping, item).source.json, reason);
}

static bool map(void *user, const struct gsi_item *item, struct gsi_write *write, struct gsi_buf *rewritten)
{
    struct gsi_copier *copier = user;
    const struct gsi_copier_spec *spec = &copier->spec;
    const struct gsi_item *wanted = gsi_mapping_apply(&copier->mapping, item);
    if (spec->key_sum)
        *spec->key_sum += gsi_key_id(&copier->mapping.target_key, wanted).low;
    if (spec->wants && !spec->wants(spec->user, gsi_key_id(&copier->mapping.target_key, wanted)))
        return false;
    const char *objection = gsi_mapping_objection(&copier->mapping, wanted);
    if (objection) {
        reject(copier, wanted, objection);
        return false;
    }
    if (wanted != item) {
        gsi_buf_add_span(rewritten, wanted->json);
        write->units = gsi_write_units(wanted->size);
    }
    write->kind = spec->route->copy_replaces ? GSI_WRITE_PUT : GSI_WRITE_PUT_NEW;
    return true;
}

static void on_trouble(void *user, struct gsi_span text, const struct gsi_write_outcome *outcome)
{
    struct gsi_copier *copier = user;
    struct gsi_item item;
    if (!gsi_skim_text(copier->mapping.skimmer, text, &item))
        return;
    const struct gsi_item *wanted = gsi_mapping_apply(&copier->mapping, &item);
    if (outcome->result == GSI_WRITE_REJECTED)
        reject(copier, wanted, outcome->reason);
    if (outcome->doubtful && copier->spec.on_doubt)
        copier->spec.on_doubt(copier->spec.user, text);
}

struct gsi_copier *gsi_copier_new(const struct gsi_copier_spec *spec)
{
    struct gsi_copier *copier = gsi_alloc(1, sizeof *copier);
    copier->spec = *spec;
    gsi_problem_list_load(spec->rejected, spec->progress->rejected);
    gsi_mapping_init(&copier->mapping, spec->route, false);
    copier->pump = gsi_pump_new(&(struct gsi_pump_spec){.source = spec->route->source,
                                                        .target = spec->route->target,
                                                        .share = spec->share,
                                                        .resume = spec->progress->position,
                                                        .skimmer = copier->mapping.skimmer,
                                                        .shares_memory = spec->shares_memory,
                                                        .map = map,
                                                        .on_trouble = on_trouble,
                                                        .user = copier});
    return copier;
}

void gsi_copier_free(struct gsi_copier *copier)
{
    if (!copier)
        return;
    gsi_pump_free(copier->pump);
    gsi_mapping_free(&copier->mapping);
    free(copier);
}

bool gsi_copier_step(struct gsi_copier *copier)
{
    if (copier->pump && gsi_pump_step(copier->pump)) {
        gsi_copier_checkpoint(copier);
        gsi_pump_free(copier->pump);
        copier->pump = NULL;
        gsi_task_wake(copier->spec.route->source->task); /* a replication may be waiting for these writes */
    }
    return !copier->pump;
}

void gsi_copier_checkpoint(struct gsi_copier *copier)
{
    json_t *position = copier && copier->pump ? gsi_pump_checkpoint(copier->pump) : NULL;
    if (position) {
        gsi_json_replace(&copier->spec.progress->position, position);
        gsi_json_replace(&copier->spec.progress->rejected, gsi_problem_list_save(copier->spec.rejected));
    }
}

void gsi_copier_progress(const struct gsi_copier *copier, struct gsi_progress *progress)
{
    if (copier && copier->pump) {
        struct gsi_pump_totals totals = gsi_pump_totals(copier->pump);
        progress->items = (double)totals.items;
        progress->total_items = totals.table_items;
    }
}

void gsi_copier_hold(struct gsi_copier *copier, bool held)
{
    if (copier->pump)
        gsi_pump_hold(copier->pump, held);
}

bool gsi_copier_has_written(const struct gsi_copier *copier, uint64_t at_ms)
{
    return !copier || !copier->pump || gsi_pump_has_written(copier->pump, at_ms);
}
