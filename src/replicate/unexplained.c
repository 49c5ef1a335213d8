#include "replicate/unexplained.h"

#include <math.h>

enum { KEPT_BYTES = 8 * 1024 * 1024 };

/* In place of a digest: for a key that has no item, for whichever item it has, and for a source item that may
 * have moved to a place that its record does not show. */
static const struct gsi_digest ABSENT = {1, 1}, PRESENT = {2, 2}, MOVED = {3, 3};

/* Its packed keys follow it. */
struct entry {
    struct gsi_digest mark;
    double read_s;
    bool has_arrived;
    size_t size;
};

static struct gsi_digest mark_of(const struct gsi_key_ref *key, struct gsi_digest version)
{
    return (struct gsi_digest){key->id.low + version.low, key->id.high + version.high};
}

struct gsi_digest gsi_mark_of_version(const struct gsi_item_keys *keys, const struct gsi_item *item)
{
    return mark_of(&keys->target, item ? item->digest : ABSENT);
}

struct gsi_digest gsi_mark_of(const struct gsi_key_difference *found)
{
    return mark_of(&found->keys->target, found->held ? *found->held : ABSENT);
}

/* The mark that explains this one along with others of its kind. */
static struct gsi_digest wider_mark(const struct gsi_item_keys *keys, struct gsi_digest mark)
{
    return gsi_digest_equal(mark, mark_of(&keys->target, ABSENT)) ? mark_of(&keys->source, MOVED)
                                                                  : mark_of(&keys->target, PRESENT);
}

static bool has(const struct gsi_idmap *marks, struct gsi_digest mark)
{
    return gsi_idmap_find(marks, mark) != GSI_NO_ID;
}

/* Neither 0 nor GSI_NO_ID. */
static size_t place_number(struct gsi_digest target_id)
{
    return (size_t)target_id.low / 2 + 1;
}

void gsi_marks_add(struct gsi_idmap *marks, struct gsi_explanation explanation)
{
    size_t known = gsi_idmap_find(marks, explanation.mark), except = explanation.except_place;
    if (except)
        gsi_idmap_set(marks, explanation.mark, known == GSI_NO_ID || known == except ? except : 0);
    else if (explanation.from_s != GSI_NEVER)
        gsi_idmap_set(marks, explanation.mark, GSI_MIN(known, explanation.from_s));
}

/* A wider mark is stored with the place that it excepts, and any other with its time. */
static bool explains(const struct gsi_idmap *marks, const struct gsi_item_keys *keys, struct gsi_digest mark,
                     double read_s)
{
    size_t from_s = gsi_idmap_find(marks, mark), except = gsi_idmap_find(marks, wider_mark(keys, mark));
    return (from_s != GSI_NO_ID && from_s <= (size_t)read_s) || has(marks, gsi_mark_of_any(keys)) ||
           (except != GSI_NO_ID && except != place_number(keys->target.id));
}

bool gsi_marks_explain(const struct gsi_idmap *marks, const struct gsi_key_difference *found)
{
    return explains(marks, found->keys, gsi_mark_of(found), found->read_s);
}

/* From when the target may have lost its copy of the item that was mapped last. An item that no image shows
 * may have expired unseen. */
static size_t kept_until_s(struct gsi_mapping *mapping, const struct gsi_item *mapped)
{
    if (!mapped)
        return mapping->route->source_ttl || mapping->route->target_ttl ? 0 : GSI_NEVER;
    double now_s = gsi_client_time(mapping->route->source->client);
    double expiry_s = fmin(gsi_mapping_source_expiry_s(mapping, mapped, now_s),
                           gsi_mapping_target_expiry_s(mapping, mapped, now_s));
    return expiry_s < UINT32_MAX ? (size_t)fmax(expiry_s - GSI_CLOCK_PRECISION_S, 0) : GSI_NEVER;
}

enum part { OLD_IMAGE, NEW_IMAGE, KEYS };

/* Where a change's old image was: the ids of the target's key, and of both keys. Zeroed if it has none. */
struct old_place {
    struct gsi_digest target, both;
};

/* From when this part of a change explains why the target lacks the item. `image` is NULL for KEYS. */
static size_t absent_from_s(struct gsi_change_reader *reader, const struct gsi_change *change, enum part part,
                            const struct gsi_item_keys *keys, const struct gsi_item *image,
                            struct old_place old)
{
    struct gsi_mapping *mapping = &reader->mapping;
    if (change->removed)
        return GSI_NEVER;
    if (part == OLD_IMAGE)
        return kept_until_s(mapping, image);
    if (change->modified && !change->old_image.size)
        return kept_until_s(mapping, NULL);
    if (change->modified && gsi_digest_equal(keys->target.id, old.target))
        return GSI_NEVER;
    bool was_put = gsi_ahead_covers(reader->ahead, change, gsi_item_keys_id(keys)) &&
                   !(image && gsi_mapping_objection(mapping, image));
    return was_put ? kept_until_s(mapping, image) : 0;
}

static void explain(struct gsi_change_reader *reader, const struct gsi_item_keys *keys,
                    struct gsi_digest mark, size_t from_s)
{
    reader->visit(reader->user, keys, (struct gsi_explanation){mark, from_s});
}

static void visit_part(struct gsi_change_reader *reader, const struct gsi_change *change, enum part part,
                       struct old_place *old)
{
    struct gsi_mapping *mapping = &reader->mapping;
    struct gsi_span text = part == OLD_IMAGE   ? change->old_image
                           : part == NEW_IMAGE ? change->new_image
                                               : change->keys;
    struct gsi_item item;
    if (!gsi_skim_text(mapping->skimmer, text, &item)) {
        gsi_fail(&mapping->route->source->task->error, GSI_E_NETWORK,
                 "GetRecords: a record is not DynamoDB's. Check the endpoint and any proxy");
        return;
    }
    const struct gsi_item *image = part == KEYS ? NULL : gsi_mapping_apply(mapping, &item);
    struct gsi_item_keys keys = gsi_mapping_keys(mapping, image ? image : &item);
    if (image)
        explain(reader, &keys, mark_of(&keys.target, image->digest), 0);
    /* Any version may have come before the change, but none before an insert. */
    if (!reader->has_old_images && (change->modified || !image))
        explain(reader, &keys, mark_of(&keys.target, PRESENT), 0);
    size_t from_s = absent_from_s(reader, change, part, &keys, image, *old);
    explain(reader, &keys, mark_of(&keys.target, ABSENT), from_s);
    /* Without a new image, the item may be at any key now but its old one. */
    if (!image && !keys.target.json.size && !from_s)
        reader->visit(reader->user, &keys,
                      (struct gsi_explanation){mark_of(&keys.source, MOVED), 0, place_number(old->target)});
    if (part == OLD_IMAGE)
        *old = (struct old_place){keys.target.id, gsi_item_keys_id(&keys)};
    if (change->removed)
        gsi_ahead_forget(reader->ahead, gsi_item_keys_id(&keys));
    else if (change->old_image.size && !gsi_digest_equal(keys.target.id, old->target))
        gsi_ahead_forget(reader->ahead, old->both);
    if (reader->leaves)
        reader->leaves(reader->user, &keys, part == NEW_IMAGE ? image : NULL);
}

bool gsi_change_reader_has_image(const struct gsi_change_reader *reader, const struct gsi_change *change)
{
    return (change->removed || change->new_image.size) &&
           (reader->mapping.same_key || reader->has_old_images);
}

/* Under a new primary key, only the old image tells which item of the target the change leaves behind. */
void gsi_change_reader_visit(struct gsi_change_reader *reader, const struct gsi_change *change)
{
    struct old_place old = {0};
    if (change->old_image.size)
        visit_part(reader, change, OLD_IMAGE, &old);
    if (change->new_image.size)
        visit_part(reader, change, NEW_IMAGE, &old);
    else if (!change->removed || !change->old_image.size)
        visit_part(reader, change, KEYS, &old);
}

void gsi_unexplained_add(struct gsi_unexplained *set, const struct gsi_key_difference *found,
                         bool has_arrived)
{
    size_t at = set->entries.size;
    struct entry entry = {gsi_mark_of(found), found->read_s, has_arrived};
    if (at >= KEPT_BYTES) {
        set->dropped++;
        return;
    }
    gsi_idmap_add(&set->wanted, entry.mark, 0);
    gsi_idmap_add(&set->wanted, gsi_mark_of_any(found->keys), 0);
    gsi_idmap_add(&set->wanted, wider_mark(found->keys, entry.mark), 0);
    gsi_buf_add(&set->entries, &entry, sizeof entry);
    gsi_item_keys_pack(found->keys, &set->entries);
    entry.size = set->entries.size - at;
    memcpy(set->entries.data + at, &entry, sizeof entry);
}

void gsi_unexplained_explain(struct gsi_unexplained *set, struct gsi_explanation explanation)
{
    if (has(&set->wanted, explanation.mark))
        gsi_marks_add(&set->explained, explanation);
}

bool gsi_unexplained_has(const struct gsi_unexplained *set, const struct gsi_key_difference *found)
{
    return has(&set->wanted, gsi_mark_of(found)) && !gsi_marks_explain(&set->explained, found);
}

bool gsi_unexplained_next(const struct gsi_unexplained *set, size_t *at, struct gsi_unexplained_entry *next)
{
    struct entry entry;
    if (*at == set->entries.size)
        return false;
    memcpy(&entry, set->entries.data + *at, sizeof entry);
    next->keys = gsi_item_keys_unpack(set->entries.data + *at + sizeof entry);
    next->is_explained = explains(&set->explained, &next->keys, entry.mark, entry.read_s);
    next->has_arrived = entry.has_arrived;
    *at += entry.size;
    return true;
}

bool gsi_unexplained_remains(const struct gsi_unexplained *set)
{
    struct gsi_unexplained_entry entry;
    for (size_t at = 0; gsi_unexplained_next(set, &at, &entry);)
        if (!entry.is_explained)
            return true;
    return false;
}

void gsi_unexplained_free(struct gsi_unexplained *set)
{
    gsi_buf_free(&set->entries);
    gsi_idmap_free(&set->wanted);
    gsi_idmap_free(&set->explained);
    set->dropped = 0;
}
