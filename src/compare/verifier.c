#include "compare/verifier.h"

enum {
    /* A shorter comparison starts over, which keeps its proof fresh. */
    SAVE_EVERY_MS = 10000,
    SAVED_LIFE_S = 24 * 3600,
};

struct gsi_verifier {
    struct gsi_verifier_spec spec;
    struct gsi_verification result;
    struct gsi_compare *compare; /* NULL once complete */
    struct gsi_key_recheck *recheck;
    struct gsi_key_set moved; /* source items whose new key changed while they were compared */
    bool resumed;
    uint64_t save_at_ms;
};

static void count_missing(void *user, struct gsi_digest id)
{
    struct gsi_verifier *verifier = user;
    verifier->result.missing.count++;
    if (verifier->spec.on_counted_missing)
        verifier->spec.on_counted_missing(verifier->spec.user, id);
}

static void count_extra(void *user, struct gsi_digest id)
{
    (void)id;
    ((struct gsi_verifier *)user)->result.extra.count++;
}

static bool take(void *user, struct gsi_item_keys *keys)
{
    struct gsi_verifier *verifier = user;
    if (verifier->spec.has_room && !verifier->spec.has_room(verifier->spec.user))
        return false;
    return gsi_key_set_take(&verifier->moved, keys) || gsi_compare_take(verifier->compare, keys);
}

static void on_difference(void *user, const struct gsi_key_difference *found)
{
    struct gsi_verifier *verifier = user;
    struct gsi_problem_list *list = found->difference == GSI_EXTRA       ? &verifier->result.extra
                                    : found->difference == GSI_DIFFERENT ? &verifier->result.different
                                                                         : &verifier->result.missing;
    gsi_problem_list_add(list, gsi_item_keys_name(found->keys), found->objection);
    if (verifier->spec.on_difference)
        verifier->spec.on_difference(verifier->spec.user, found);
}

static void on_moved(void *user, const struct gsi_item_keys *keys)
{
    gsi_key_set_add(&((struct gsi_verifier *)user)->moved, keys);
}

static void forget_findings(void *user)
{
    struct gsi_verifier *verifier = user;
    gsi_key_recheck_free(verifier->recheck);
    verifier->recheck = NULL;
    verifier->resumed = false;
    gsi_key_set_free(&verifier->moved);
    gsi_problem_list_free(&verifier->result.missing);
    gsi_problem_list_free(&verifier->result.extra);
    gsi_problem_list_free(&verifier->result.different);
}

struct gsi_verifier *gsi_verifier_new(const struct gsi_verifier_spec *spec)
{
    struct gsi_verifier *verifier = gsi_alloc(1, sizeof *verifier);
    const struct gsi_paced_table *source = spec->route->source;
    verifier->spec = *spec;
    verifier->result.mode = spec->mode;
    verifier->resumed =
        spec->saved &&
        gsi_client_time(source->client) - gsi_json_number(*spec->saved, "began_at") <= SAVED_LIFE_S;
    verifier->save_at_ms = gsi_task_now_ms(source->task) + SAVE_EVERY_MS;
    verifier->compare = gsi_compare_new(
        &(struct gsi_compare_spec){.route = spec->route,
                                   .mode = spec->mode,
                                   .resume = verifier->resumed ? *spec->saved : NULL,
                                   .on_source_only = spec->count_missing ? count_missing : NULL,
                                   .on_target_only = spec->count_extra ? count_extra : NULL,
                                   .pauses_are_covered = spec->pauses_are_covered,
                                   .on_restart = forget_findings,
                                   .user = verifier});
    return verifier;
}

static void free_work(struct gsi_verifier *verifier)
{
    gsi_key_recheck_free(verifier->recheck);
    gsi_compare_free(verifier->compare);
    gsi_key_set_free(&verifier->moved);
    verifier->recheck = NULL;
    verifier->compare = NULL;
}

void gsi_verifier_free(struct gsi_verifier *verifier)
{
    if (!verifier)
        return;
    free_work(verifier);
    forget_findings(verifier);
    free(verifier);
}

bool gsi_verifier_step(struct gsi_verifier *verifier)
{
    struct gsi_verification *result = &verifier->result;
    if (!verifier->compare || !gsi_compare_step(verifier->compare))
        return !verifier->compare;
    /* Only now is the size of the items known, which sets how many are read at once. */
    if (!verifier->recheck)
        verifier->recheck =
            gsi_key_recheck_new(&(struct gsi_key_recheck_spec){.route = verifier->spec.route,
                                                               .keys_only = result->mode == GSI_COMPARE_KEYS,
                                                               .mind_expiry = true,
                                                               .take = take,
                                                               .on_difference = on_difference,
                                                               .on_moved = on_moved,
                                                               .user = verifier});
    if (!gsi_key_recheck_step(verifier->recheck) || !gsi_compare_all_taken(verifier->compare) ||
        !gsi_key_set_all_taken(&verifier->moved))
        return false;
    result->totals = gsi_compare_totals(verifier->compare);
    if (result->mode == GSI_COMPARE_COUNT) {
        uint64_t common = GSI_MIN(result->totals.source_items, result->totals.target_items);
        result->missing.count = result->totals.source_items - common;
        result->extra.count = result->totals.target_items - common;
    }
    free_work(verifier);
    return true;
}

const struct gsi_verification *gsi_verifier_result(const struct gsi_verifier *verifier)
{
    return &verifier->result;
}

bool gsi_verifier_was_resumed(const struct gsi_verifier *verifier)
{
    return verifier->resumed;
}

bool gsi_verifier_checkpoint(struct gsi_verifier *verifier, bool at_once)
{
    json_t **saved = verifier->spec.saved;
    uint64_t now_ms = gsi_task_now_ms(verifier->spec.route->source->task);
    if (!saved || !verifier->compare || (now_ms < verifier->save_at_ms && !at_once))
        return true;
    verifier->save_at_ms = now_ms + SAVE_EVERY_MS;
    json_t *position = gsi_compare_checkpoint(verifier->compare);
    bool moved = !verifier->resumed || !gsi_compare_checkpoints_level(position, *saved);
    if (position)
        gsi_json_replace(saved, position);
    return moved;
}

void gsi_verifier_progress(const struct gsi_verifier *verifier, struct gsi_progress *progress)
{
    if (verifier && verifier->compare) {
        struct gsi_compare_totals totals = gsi_compare_totals(verifier->compare);
        progress->items = totals.items_read;
        progress->total_items = totals.table_items;
    }
}
