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
    struct gsi_subjects subjects;
    size_t count; /* 0 while idle */
    struct gsi_lookup source;
    struct gsi_lookup target;
    bool asked_for_occupants;
};

struct gsi_examiner {
    struct gsi_examiner_spec spec;
    struct gsi_task *task;
    struct gsi_mapping mapping;
    struct group groups[GROUPS];
    size_t reading;            /* subjects in groups */
    struct gsi_subjects again; /* of groups whose items were too large to read together */
    double item_bytes;         /* on the wire; a running mean */
    struct gsi_buf rival;
};

/* What one table holds for a subject. */
struct holding {
    bool present;
    bool expired;
    struct gsi_digest digest;
};

struct gsi_examiner *gsi_examiner_new(const struct gsi_examiner_spec *spec)
{
    struct gsi_examiner *examiner = gsi_alloc(1, sizeof *examiner);
    const struct gsi_side *source = spec->route->source;
    examiner->spec = *spec;
    examiner->task = source->task;
    examiner->item_bytes = source->items > 0 ? fmax(2 * source->bytes / source->items, 1) : GSI_KB;
    gsi_mapping_init(&examiner->mapping, spec->route, true);
    return examiner;
}

void gsi_examiner_free(struct gsi_examiner *examiner)
{
    if (!examiner)
        return;
    for (size_t i = 0; i < GROUPS; i++) {
        gsi_subjects_free(&examiner->groups[i].subjects);
        gsi_lookup_free(&examiner->groups[i].source);
        gsi_lookup_free(&examiner->groups[i].target);
    }
    gsi_subjects_free(&examiner->again);
    gsi_buf_free(&examiner->rival);
    gsi_mapping_free(&examiner->mapping);
    free(examiner);
}

static bool skim(struct gsi_examiner *examiner, const struct gsi_lookup *lookup,
                 const struct gsi_key_ref *key, struct gsi_item *item)
{
    struct gsi_span text = gsi_lookup_item(lookup, key);
    return text.size && gsi_skim_text(examiner->mapping.skimmer, text, item);
}

static struct holding holding_of(struct gsi_examiner *examiner, const struct gsi_item *item)
{
    double now_s = gsi_client_time(examiner->spec.route->source->client);
    bool expired = examiner->spec.mind_expiry && gsi_mapping_expired(&examiner->mapping, item, now_s);
    return (struct holding){true, expired, item->digest};
}

static bool belongs_at(struct gsi_examiner *examiner, const struct gsi_item *mapped,
                       const struct gsi_key_ref *place)
{
    const struct gsi_mapping *mapping = &examiner->mapping;
    return mapping->same_key || (gsi_mapping_has_target_key(mapping, mapped) && place->json.size &&
                                 gsi_digest_equal(gsi_key_id(&mapping->target_key, mapped), place->id));
}

/* Whether the target's item came from another source item than the subject's, and if so from which. */
static bool find_occupant(struct gsi_examiner *examiner, const struct gsi_subject *subject,
                          const struct gsi_item *held, struct gsi_key_ref *occupant)
{
    if (examiner->mapping.same_key)
        return false;
    *occupant = gsi_mapping_subject(&examiner->mapping, held).source;
    return !gsi_digest_equal(occupant->id, subject->source.id);
}

/* Sets `rival` if the occupant's own source item still belongs in the subject's place. */
static void weigh_occupant(struct gsi_examiner *examiner, const struct group *group,
                           const struct gsi_subject *subject, const struct gsi_key_ref *occupant)
{
    struct gsi_item item;
    if (skim(examiner, &group->source, occupant, &item) &&
        belongs_at(examiner, gsi_mapping_apply(&examiner->mapping, &item), &subject->target)) {
        gsi_buf_add_text(&examiner->rival, "has the same new key as ");
        gsi_buf_add_span(&examiner->rival, occupant->json);
    }
}

/* The source item belongs elsewhere in the target, or nowhere. */
static void report_stray(struct gsi_examiner *examiner, const struct gsi_subject *subject,
                         const struct gsi_item *wanted)
{
    const struct gsi_examiner_spec *spec = &examiner->spec;
    struct gsi_subject moved = gsi_mapping_subject(&examiner->mapping, wanted);
    if (moved.target.json.size)
        spec->on_moved(spec->user, &moved);
    else if (!holding_of(examiner, wanted).expired)
        spec->on_difference(spec->user,
                            &(struct gsi_verdict){GSI_MISSING, subject, wanted,
                                                  gsi_mapping_objection(&examiner->mapping, wanted)});
}

static void judge(struct gsi_examiner *examiner, const struct group *group, const struct gsi_subject *subject)
{
    struct gsi_item item;
    struct holding held = {0};
    struct gsi_key_ref occupant;
    bool occupied = false;
    examiner->rival.size = 0;
    if (skim(examiner, &group->target, &subject->target, &item)) {
        held = holding_of(examiner, &item);
        occupied = find_occupant(examiner, subject, &item, &occupant);
        if (occupied)
            weigh_occupant(examiner, group, subject, &occupant);
    }

    const struct gsi_item *wanted = NULL;
    if (skim(examiner, &group->source, &subject->source, &item))
        wanted = gsi_mapping_apply(&examiner->mapping, &item);
    if (wanted && !belongs_at(examiner, wanted, &subject->target)) {
        report_stray(examiner, subject, wanted);
        wanted = NULL;
    }
    struct holding due = wanted ? holding_of(examiner, wanted) : (struct holding){0};

    if ((!due.present || due.expired) && (!held.present || held.expired))
        return;
    if (!wanted && occupied)
        return;
    if (wanted && held.present && !occupied &&
        (examiner->spec.keys_only || gsi_digest_equal(due.digest, held.digest)))
        return;
    struct gsi_verdict verdict = {!wanted        ? GSI_EXTRA
                                  : held.present ? GSI_DIFFERENT
                                                 : GSI_MISSING,
                                  subject, wanted};
    if (wanted && examiner->rival.size) {
        verdict.difference = GSI_COLLISION;
        verdict.objection = gsi_buf_text(&examiner->rival);
    } else if (wanted) {
        verdict.objection = gsi_mapping_objection(&examiner->mapping, wanted);
    }
    examiner->spec.on_difference(examiner->spec.user, &verdict);
}

static void ask_for_occupants(struct gsi_examiner *examiner, struct group *group)
{
    struct gsi_subject subject;
    struct gsi_item item;
    struct gsi_key_ref occupant;
    group->asked_for_occupants = true;
    while (!examiner->mapping.same_key && gsi_subjects_take(&group->subjects, &subject))
        if (skim(examiner, &group->target, &subject.target, &item) &&
            find_occupant(examiner, &subject, &item, &occupant))
            gsi_lookup_add(&group->source, &occupant);
    group->subjects.taken_bytes = 0;
}

static bool read_group(struct gsi_examiner *examiner, struct group *group)
{
    struct gsi_mapping *mapping = &examiner->mapping;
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
    ask_for_occupants(examiner, group);
    return gsi_lookup_step(&group->source, &source);
}

static void finish_group(struct gsi_examiner *examiner, struct group *group)
{
    bool too_large = group->source.too_large || group->target.too_large;
    double count = (double)group->count;
    double seen_bytes = (double)GSI_MAX(group->source.item_bytes, group->target.item_bytes) / count;
    if (too_large)
        examiner->item_bytes = fmax(examiner->item_bytes, OVERSIZE_GROUP_BYTES / count);
    else
        examiner->item_bytes += (fmax(seen_bytes, 1) - examiner->item_bytes) / 8;

    struct gsi_subject subject;
    while (gsi_subjects_take(&group->subjects, &subject)) {
        if (too_large)
            gsi_subject_pack(&subject, &examiner->again.packed);
        else
            judge(examiner, group, &subject);
    }
    examiner->reading -= group->count;
    group->count = 0;
    group->asked_for_occupants = false;
    gsi_subjects_free(&group->subjects);
    gsi_lookup_clear(&group->source);
    gsi_lookup_clear(&group->target);
}

static bool take(struct gsi_examiner *examiner, struct gsi_subject *subject)
{
    if (gsi_subjects_take(&examiner->again, subject))
        return true;
    gsi_subjects_free(&examiner->again);
    return examiner->spec.take(examiner->spec.user, subject);
}

/* Returns whether more subjects may be waiting. */
static bool fill_group(struct gsi_examiner *examiner, struct group *group)
{
    const struct gsi_route *route = examiner->spec.route;
    double portion = fmin(gsi_pacer_portion(&route->source->reads), gsi_pacer_portion(&route->target->reads));
    double most = GSI_CLAMP(fmin(GROUP_BYTES / examiner->item_bytes, portion), 1, GSI_LOOKUP_KEYS);
    struct gsi_subject subject;
    while (group->count < (size_t)most) {
        if (!take(examiner, &subject))
            return false;
        gsi_subjects_add(&group->subjects, &subject);
        gsi_lookup_add(&group->source, &subject.source);
        gsi_lookup_add(&group->target, &subject.target);
        group->count++;
        examiner->reading++;
    }
    return true;
}

bool gsi_examiner_step(struct gsi_examiner *examiner)
{
    gsi_side_tend(examiner->spec.route->source);
    gsi_side_tend(examiner->spec.route->target);
    for (size_t i = 0; i < GROUPS; i++)
        if (examiner->groups[i].count && read_group(examiner, &examiner->groups[i]))
            finish_group(examiner, &examiner->groups[i]);

    bool more = !gsi_task_failed(examiner->task);
    for (size_t i = 0; more && i < GROUPS && (double)examiner->reading * examiner->item_bytes < READING_BYTES;
         i++) {
        struct group *group = &examiner->groups[i];
        if (group->count)
            continue;
        more = fill_group(examiner, group);
        if (group->count && read_group(examiner, group))
            gsi_task_wake(examiner->task);
    }
    return !examiner->reading && !gsi_task_failed(examiner->task);
}
