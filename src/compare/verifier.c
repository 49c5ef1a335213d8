#include "compare/verifier.h"

struct gsi_verifier {
    struct gsi_verifier_spec spec;
    struct gsi_compare *compare;
    struct gsi_key_recheck *recheck;
    struct gsi_key_set moved; /* source items whose new key changed while they were compared */
};

void gsi_verification_free(struct gsi_verification *verification)
{
    gsi_problem_list_free(&verification->missing);
    gsi_problem_list_free(&verification->extra);
    gsi_problem_list_free(&verification->different);
}

static void count_missing(void *user, struct gsi_digest id)
{
    const struct gsi_verifier_spec *spec = &((struct gsi_verifier *)user)->spec;
    spec->result->missing.count++;
    if (spec->on_counted_missing)
        spec->on_counted_missing(spec->user, id);
}

static void count_extra(void *user, struct gsi_digest id)
{
    (void)id;
    ((struct gsi_verifier *)user)->spec.result->extra.count++;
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
    const struct gsi_verifier_spec *spec = &((struct gsi_verifier *)user)->spec;
    struct gsi_problem_list *lists[] = {[GSI_MISSING] = &spec->result->missing,
                                        [GSI_EXTRA] = &spec->result->extra,
                                        [GSI_DIFFERENT] = &spec->result->different,
                                        [GSI_COLLISION] = &spec->result->missing};
    gsi_problem_list_add(lists[found->difference], gsi_item_keys_name(found->keys), found->objection);
    if (spec->on_difference)
        spec->on_difference(spec->user, found);
}

static void on_moved(void *user, const struct gsi_item_keys *keys)
{
    gsi_key_set_add(&((struct gsi_verifier *)user)->moved, keys);
}

struct gsi_verifier *gsi_verifier_new(const struct gsi_verifier_spec *spec)
{
    struct gsi_verifier *verifier = gsi_alloc(1, sizeof *verifier);
    verifier->spec = *spec;
    gsi_verification_free(spec->result);
    *spec->result = (struct gsi_verification){.mode = spec->mode};
    verifier->compare = gsi_compare_new(
        &(struct gsi_compare_spec){.route = spec->route,
                                   .mode = spec->mode,
                                   .resume = spec->resume,
                                   .on_source_only = spec->count_missing ? count_missing : NULL,
                                   .on_target_only = spec->count_extra ? count_extra : NULL,
                                   .user = verifier});
    return verifier;
}

void gsi_verifier_free(struct gsi_verifier *verifier)
{
    if (!verifier)
        return;
    gsi_key_recheck_free(verifier->recheck);
    gsi_compare_free(verifier->compare);
    gsi_key_set_free(&verifier->moved);
    free(verifier);
}

bool gsi_verifier_step(struct gsi_verifier *verifier)
{
    struct gsi_verification *result = verifier->spec.result;
    if (!gsi_compare_step(verifier->compare))
        return false;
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
    return true;
}

const struct gsi_compare *gsi_verifier_compare(const struct gsi_verifier *verifier)
{
    return verifier->compare;
}
