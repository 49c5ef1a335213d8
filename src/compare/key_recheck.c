/* Subjects go in groups, each read from both tables at once. Under a new primary key, a group may need a
 * second look at the source, for the items that hold its places in the target. */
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
    bool asked_for_occupants;
};

struct gsi_key_recheck {
    struct gsi_key_recheck_spec spec;
    struct gsi_task *task;
    struct gsi_mapping mapping;
    struct group groups[GROUPS];
    size_t reading;           /* subjects in groups */
    struct gsi_key_set again; /* of groups whose items were too large to read together */
    double item_bytes;        /* on the wire; a running mean */
    struct gsi_buf rival;
};

/* What one table holds for a subject. */
struct holding {
    bool present;
    bool expired;
    struct gsi_digest digest;
};

struct gsi_key_recheck *gsi_key_recheck_new(const struct gsi_key_recheck_spec *spec)
{
    struct gsi_key_recheck *recheck = gsi_alloc(1, sizeof *recheck);
    const struct gsi_paced_table *source = spec->route->source;
    recheck->spec = *spec;
    recheck->task = source->task;
    recheck->item_bytes = source->items > 0 ? fmax(2 * source->bytes / source->items, 1) : GSI_KB;
    gsi_mapping_init(&recheck->mapping, spec->route, true);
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
    gsi_buf_free(&recheck->rival);
    gsi_mapping_free(&recheck->mapping);
    free(recheck);
}

static bool skim(struct gsi_key_recheck *recheck, const struct gsi_lookup *lookup,
                 const struct gsi_key_ref *key, struct gsi_item *item)
{
    struct gsi_span text = gsi_lookup_item(lookup, key);
    return text.size && gsi_skim_text(recheck->mapping.skimmer, text, item);
}

static struct holding holding_of(struct gsi_key_recheck *recheck, const struct gsi_item *item)
{
    double now_s = gsi_client_time(recheck->spec.route->source->client);
    bool expired = recheck->spec.mind_expiry && gsi_mapping_expired(&recheck->mapping, item, now_s);
    return (struct holding){true, expired, item->digest};
}

static bool belongs_at(struct gsi_key_recheck *recheck, const struct gsi_item *mapped,
                       const struct gsi_key_ref *place)
{
    const struct gsi_mapping *mapping = &recheck->mapping;
    return mapping->same_key || (gsi_mapping_has_target_key(mapping, mapped) && place->json.size &&
                                 gsi_digest_equal(gsi_key_id(&mapping->target_key, mapped), place->id));
}

/* Whether the target's item came from another source item than the subject's, and if so from which. */
static bool find_occupant(struct gsi_key_recheck *recheck, const struct gsi_item_keys *keys,
                          const struct gsi_item *held, struct gsi_key_ref *occupant)
{
    if (recheck->mapping.same_key)
        return false;
    *occupant = gsi_mapping_keys(&recheck->mapping, held).source;
    return !gsi_digest_equal(occupant->id, keys->source.id);
}

/* Sets `rival` if the occupant's own source item still belongs in the subject's place. */
static void weigh_occupant(struct gsi_key_recheck *recheck, const struct group *group,
                           const struct gsi_item_keys *keys, const struct gsi_key_ref *occupant)
{
    struct gsi_item item;
    if (skim(recheck, &group->source, occupant, &item) &&
        belongs_at(recheck, gsi_mapping_apply(&recheck->mapping, &item), &keys->target)) {
        gsi_buf_add_text(&recheck->rival, "has the same new key as ");
        gsi_buf_add_span(&recheck->rival, occupant->json);
    }
}

/* The source item belongs elsewhere in the target, or nowhere. */
static void report_stray(struct gsi_key_recheck *recheck, const struct gsi_item_keys *keys,
                         const struct gsi_item *wanted)
{
    const struct gsi_key_recheck_spec *spec = &recheck->spec;
    struct gsi_item_keys moved = gsi_mapping_keys(&recheck->mapping, wanted);
    if (moved.target.json.size)
        spec->on_moved(spec->user, &moved);
    else if (!holding_of(recheck, wanted).expired)
        spec->on_difference(spec->user,
                            &(struct gsi_key_difference){GSI_MISSING, keys, wanted,
                                                         gsi_mapping_objection(&recheck->mapping, wanted)});
}

static void judge(struct gsi_key_recheck *recheck, const struct group *group,
                  const struct gsi_item_keys *keys)
{
    struct gsi_item item;
    struct holding held = {0};
    struct gsi_key_ref occupant;
    bool occupied = false;
    recheck->rival.size = 0;
    if (skim(recheck, &group->target, &keys->target, &item)) {
        held = holding_of(recheck, &item);
        occupied = find_occupant(recheck, keys, &item, &occupant);
        if (occupied)
            weigh_occupant(recheck, group, keys, &occupant);
    }

    const struct gsi_item *wanted = NULL;
    if (skim(recheck, &group->source, &keys->source, &item))
        wanted = gsi_mapping_apply(&recheck->mapping, &item);
    if (wanted && !belongs_at(recheck, wanted, &keys->target)) {
        report_stray(recheck, keys, wanted);
        wanted = NULL;
    }
    struct holding due = wanted ? holding_of(recheck, wanted) : (struct holding){0};

    if ((!due.present || due.expired) && (!held.present || held.expired))
        return;
    if (!wanted && occupied)
        return;
    if (wanted && held.present && !occupied &&
        (recheck->spec.keys_only || gsi_digest_equal(due.digest, held.digest)))
        return;
    struct gsi_key_difference found = {!wanted        ? GSI_EXTRA
                                       : held.present ? GSI_DIFFERENT
                                                      : GSI_MISSING,
                                       keys, wanted};
    if (wanted && recheck->rival.size) {
        found.difference = GSI_COLLISION;
        found.objection = gsi_buf_text(&recheck->rival);
    } else if (wanted) {
        found.objection = gsi_mapping_objection(&recheck->mapping, wanted);
    }
    recheck->spec.on_difference(recheck->spec.user, &found);
}

static void ask_for_occupants(struct gsi_key_recheck *recheck, struct group *group)
{
    struct gsi_item_keys keys;
    struct gsi_item item;
    struct gsi_key_ref occupant;
    group->asked_for_occupants = true;
    while (!recheck->mapping.same_key && gsi_key_set_take(&group->members, &keys))
        if (skim(recheck, &group->target, &keys.target, &item) &&
            find_occupant(recheck, &keys, &item, &occupant))
            gsi_lookup_add(&group->source, &occupant);
    group->members.taken_bytes = 0;
}

static bool read_group(struct gsi_key_recheck *recheck, struct group *group)
{
    struct gsi_mapping *mapping = &recheck->mapping;
    size_t most_bytes = group->count > 1 ? OVERSIZE_GROUP_BYTES : 0;
    struct gsi_lookup_source source = {mapping->route->source, mapping->skimmer, &mapping->source_key,
                                       most_bytes};
    struct gsi_lookup_source target = {mapping->route->target, mapping->skimmer, &mapping->target_key,
                                       most_bytes};
    bool source_read = gsi_lookup_step(&group->source, &source);
    if (!gsi_lookup_step(&group->target, &target) || !source_read)
        return false;
    if (group->asked_for_occupants)
        return true;
    ask_for_occupants(recheck, group);
    return gsi_lookup_step(&group->source, &source);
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
    group->asked_for_occupants = false;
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

/* Returns whether more subjects may be waiting. */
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
