/* Keys go in groups, each read from both tables at once. Under a new primary key, the target's item at a key
 * may have come from another source item, its occupant, and the group then reads that source item too. */
#include "compare/key_recheck.h"

#include <math.h>

#include "dataio/lookup.h"

enum {
    GROUPS = 16,
    GROUP_BYTES = 256 * 1024, /* of items from one table */
    OVERSIZE_GROUP_BYTES = 1024 * 1024,
    READING_BYTES = 4 * 1024 * 1024,
};

struct group {
    struct gsi_key_set members;
    size_t count; /* 0 while idle */
    struct gsi_lookup source;
    struct gsi_lookup target;
};

struct gsi_key_recheck {
    struct gsi_key_recheck_spec spec;
    struct gsi_task *task;
    struct gsi_mapping mapping;
    struct group groups[GROUPS];
    size_t reading;           /* keys in all groups */
    struct gsi_key_set again; /* keys of groups whose items were too large to read together */
    double item_bytes;        /* on the wire; a running mean */
    struct gsi_buf objection;
};

struct gsi_key_recheck *gsi_key_recheck_new(const struct gsi_key_recheck_spec *spec)
{
    struct gsi_key_recheck *recheck = gsi_alloc(1, sizeof *recheck);
    const struct gsi_paced_table *source = spec->route->source;
    recheck->spec = *spec;
    recheck->task = source->task;
    recheck->item_bytes = source->items > 0 ? fmax(2 * source->bytes / source->items, 1) : GSI_KB;
    struct gsi_mapping *mapping = &recheck->mapping;
    gsi_mapping_init(mapping, spec->route, true);
    for (size_t i = 0; i < GROUPS; i++) {
        recheck->groups[i].source =
            gsi_lookup_of(spec->route->source, mapping->skimmer, &mapping->source_key);
        recheck->groups[i].target =
            gsi_lookup_of(spec->route->target, mapping->skimmer, &mapping->target_key);
    }
    return recheck;
}

void gsi_key_recheck_free(struct gsi_key_recheck *recheck)
{
    if (!recheck)
        return;
    for (size_t i = 0; i < GROUPS; i++) {
        gsi_key_set_free(&recheck->groups[i].members);
        gsi_lookup_free(&recheck->groups[i].source);
        gsi_lookup_free(&recheck->groups[i].target);
    }
    gsi_key_set_free(&recheck->again);
    gsi_buf_free(&recheck->objection);
    gsi_mapping_free(&recheck->mapping);
    free(recheck);
}

static bool belongs_at(const struct gsi_mapping *mapping, const struct gsi_item *mapped,
                       const struct gsi_key_ref *place)
{
    return mapping->same_key || (gsi_mapping_has_target_key(mapping, mapped) && place->json.size &&
                                 gsi_digest_equal(gsi_key_id(&mapping->target_key, mapped), place->id));
}

/* Whether the target's item came from another source item than that of `keys`, and if so from which. */
static bool find_occupant(struct gsi_key_recheck *recheck, const struct group *group,
                          const struct gsi_item_keys *keys, struct gsi_key_ref *occupant)
{
    struct gsi_item held;
    if (recheck->mapping.same_key || !gsi_lookup_item(&group->target, &keys->target, &held))
        return false;
    *occupant = gsi_mapping_keys(&recheck->mapping, &held).source;
    return !gsi_digest_equal(occupant->id, keys->source.id);
}

/* The source item belongs elsewhere in the target, or nowhere. */
static void report_misplaced(struct gsi_key_recheck *recheck, const struct gsi_item_keys *keys,
                             const struct gsi_item *wanted, bool expired)
{
    const struct gsi_key_recheck_spec *spec = &recheck->spec;
    struct gsi_item_keys moved = gsi_mapping_keys(&recheck->mapping, wanted);
    if (moved.target.json.size)
        spec->on_moved(spec->user, &moved);
    else if (!expired)
        spec->on_difference(spec->user,
                            &(struct gsi_key_difference){GSI_MISSING, keys, wanted,
                                                         gsi_mapping_objection(&recheck->mapping, wanted),
                                                         .has_no_place = true});
}

static void judge(struct gsi_key_recheck *recheck, const struct group *group,
                  const struct gsi_item_keys *keys)
{
    struct gsi_mapping *mapping = &recheck->mapping;
    struct gsi_item item;
    struct gsi_key_ref occupant;
    bool occupied = find_occupant(recheck, group, keys, &occupant);
    bool collides = occupied && gsi_lookup_item(&group->source, &occupant, &item) &&
                    belongs_at(mapping, gsi_mapping_apply(mapping, &item), &keys->target);
    recheck->objection.size = 0;
    if (collides)
        gsi_buf_printf(&recheck->objection, "has the same new key as %.*s", (int)occupant.json.size,
                       occupant.json.data);

    double now_s = gsi_client_time(mapping->route->source->client);
    double expired_by_s = recheck->spec.mind_expiry ? now_s : -INFINITY;
    struct gsi_item held;
    bool is_held = gsi_lookup_item(&group->target, &keys->target, &held);
    bool target_keeps = is_held && gsi_mapping_target_expiry_s(mapping, &held, now_s) > expired_by_s;
    bool is_wanted = gsi_lookup_item(&group->source, &keys->source, &item);
    double source_expiry_s = is_wanted ? gsi_mapping_source_expiry_s(mapping, &item, now_s) : -INFINITY;
    bool source_keeps = source_expiry_s > expired_by_s;
    const struct gsi_item *wanted = is_wanted ? gsi_mapping_apply(mapping, &item) : NULL;
    if (wanted && !belongs_at(mapping, wanted, &keys->target)) {
        report_misplaced(recheck, keys, wanted, !source_keeps);
        wanted = NULL;
        source_keeps = false;
    }
    if (!source_keeps && !target_keeps)
        return;
    if (occupied && !source_keeps) {
        /* An occupant is judged under its own keys. A stream brings those, but a comparison may not. */
        if (!collides && find_occupant(recheck, group, keys, &occupant))
            recheck->spec.on_moved(recheck->spec.user, &(struct gsi_item_keys){occupant, keys->target});
        return;
    }
    if (!occupied && wanted && is_held &&
        (recheck->spec.keys_only || gsi_digest_equal(wanted->digest, held.digest)))
        return;

    struct gsi_key_difference found = {GSI_EXTRA, keys, wanted};
    if (collides)
        found = (struct gsi_key_difference){GSI_COLLISION, keys, wanted, gsi_buf_text(&recheck->objection)};
    else if (wanted)
        found = (struct gsi_key_difference){is_held ? GSI_DIFFERENT : GSI_MISSING, keys, wanted,
                                            gsi_mapping_objection(&recheck->mapping, wanted)};
    found.read_s = now_s;
    found.held = is_held ? &held.digest : NULL;
    found.held_has_expired = is_held && !target_keeps;
    found.has_expired =
        wanted && fmin(source_expiry_s, gsi_mapping_target_expiry_s(mapping, wanted, now_s)) <=
                      now_s + GSI_CLOCK_PRECISION_S;
    recheck->spec.on_difference(recheck->spec.user, &found);
}

static bool read_group(struct gsi_key_recheck *recheck, struct group *group)
{
    size_t most_bytes = group->count > 1 ? OVERSIZE_GROUP_BYTES : 0;
    bool source_read = gsi_lookup_step(&group->source, most_bytes);
    if (!gsi_lookup_step(&group->target, most_bytes) || !source_read)
        return false;
    struct gsi_item_keys keys;
    struct gsi_key_ref occupant;
    while (gsi_key_set_take(&group->members, &keys))
        if (find_occupant(recheck, group, &keys, &occupant))
            gsi_lookup_add(&group->source, &occupant);
    group->members.taken_bytes = 0;
    return gsi_lookup_step(&group->source, most_bytes);
}

static void finish_group(struct gsi_key_recheck *recheck, struct group *group)
{
    bool too_large = group->source.too_large || group->target.too_large;
    double count = (double)group->count;
    double seen_bytes = (double)GSI_MAX(group->source.item_bytes, group->target.item_bytes) / count;
    if (too_large)
        recheck->item_bytes = fmax(recheck->item_bytes, OVERSIZE_GROUP_BYTES / count);
    else
        recheck->item_bytes += (fmax(seen_bytes, 1) - recheck->item_bytes) / 8;

    struct gsi_item_keys keys;
    while (gsi_key_set_take(&group->members, &keys)) {
        if (too_large)
            gsi_item_keys_pack(&keys, &recheck->again.packed);
        else
            judge(recheck, group, &keys);
    }
    recheck->reading -= group->count;
    group->count = 0;
    gsi_key_set_free(&group->members);
    gsi_lookup_clear(&group->source);
    gsi_lookup_clear(&group->target);
}

static bool take(struct gsi_key_recheck *recheck, struct gsi_item_keys *keys)
{
    if (gsi_key_set_take(&recheck->again, keys))
        return true;
    gsi_key_set_free(&recheck->again);
    return recheck->spec.take(recheck->spec.user, keys);
}

/* Returns whether more keys may be waiting. */
static bool fill_group(struct gsi_key_recheck *recheck, struct group *group)
{
    const struct gsi_route *route = recheck->spec.route;
    double portion = fmin(gsi_pacer_portion(&route->source->reads), gsi_pacer_portion(&route->target->reads));
    double most = GSI_CLAMP(fmin(GROUP_BYTES / recheck->item_bytes, portion), 1, GSI_LOOKUP_KEYS);
    struct gsi_item_keys keys;
    while (group->count < (size_t)most) {
        if (!take(recheck, &keys))
            return false;
        gsi_key_set_add(&group->members, &keys);
        gsi_lookup_add(&group->source, &keys.source);
        gsi_lookup_add(&group->target, &keys.target);
        group->count++;
        recheck->reading++;
    }
    return true;
}

bool gsi_key_recheck_step(struct gsi_key_recheck *recheck)
{
    gsi_paced_table_tend(recheck->spec.route->source);
    gsi_paced_table_tend(recheck->spec.route->target);
    for (size_t i = 0; i < GROUPS; i++)
        if (recheck->groups[i].count && read_group(recheck, &recheck->groups[i]))
            finish_group(recheck, &recheck->groups[i]);

    bool more = !gsi_task_failed(recheck->task);
    for (size_t i = 0; more && i < GROUPS && (double)recheck->reading * recheck->item_bytes < READING_BYTES;
         i++) {
        struct group *group = &recheck->groups[i];
        if (group->count)
            continue;
        more = fill_group(recheck, group);
        if (group->count && read_group(recheck, group))
            gsi_task_wake(recheck->task);
    }
    return !recheck->reading && !gsi_task_failed(recheck->task);
}
