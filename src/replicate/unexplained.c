#include "replicate/unexplained.h"

#include <math.h>

enum { KEPT_BYTES = 8 * 1024 * 1024 };

/* In place of a digest: for a key that has no item, for whichever item it has, and for a source item that may
 * have moved to a place that its record does not show. */
static const struct gsi_digest ABSENT = {1, 1}, PRESENT = {2, 2}, MOVED = {3, 3};

static const size_t NEVER = GSI_NO_ID;

/* Its packed keys follow it. */
struct entry {
    struct gsi_digest mark;
    double read_s;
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

static bool explains(const struct gsi_idmap *marks, const struct gsi_item_keys *keys, struct gsi_digest mark,
                     double read_s)
{
    return gsi_idmap_find(marks, mark) <= (size_t)read_s || has(marks, gsi_mark_of_any(keys)) ||
           has(marks, wider_mark(keys, mark));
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
        return mapping->route->source_ttl || mapping->route->target_ttl ? 0 : NEVER;
    double now_s = gsi_client_time(mapping->route->source->client);
    double expiry_s = fmin(gsi_mapping_source_expiry_s(mapping, mapped, now_s),
                           gsi_mapping_target_expiry_s(mapping, mapped, now_s));
    if (gsi_mapping_objection(mapping, mapped))
        return 0;
    return expiry_s < UINT32_MAX ? (size_t)fmax(expiry_s - GSI_CLOCK_PRECISION_S, 0) : NEVER;
}

enum part { OLD_IMAGE, NEW_IMAGE, KEYS };

/* From when this part of a change explains why the target lacks the item. `image` is NULL for KEYS. */
static size_t absent_from_s(struct gsi_change_reader *reader, const struct gsi_change *change, enum part part,
                            const struct gsi_item_keys *keys, const struct gsi_item *image)
{
    if (change->removed)
        return NEVER;
    if (part == OLD_IMAGE)
        return kept_until_s(&reader->mapping, image);
    if (change->modified && !change->old_image.size)
        return kept_until_s(&reader->mapping, NULL);
    if (change->modified && gsi_digest_equal(keys->target.id, reader->old_place))
        return NEVER;
    return gsi_ahead_covers(reader->ahead, change, keys->target.id) ? kept_until_s(&reader->mapping, image)
                                                                    : 0;
}

static void explain(struct gsi_change_reader *reader, const struct gsi_item_keys *keys,
                    struct gsi_digest mark, size_t from_s)
{
    reader->visit(reader->user, keys, (struct gsi_explanation){mark, from_s});
}

static void visit_part(struct gsi_change_reader *reader, const struct gsi_change *change, enum part part)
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
    if (!reader->has_old_images)
        explain(reader, &keys, mark_of(&keys.target, PRESENT), 0);
    explain(reader, &keys, mark_of(&keys.target, ABSENT), absent_from_s(reader, change, part, &keys, image));
    if (!image && !keys.target.json.size)
        explain(reader, &keys, mark_of(&keys.source, MOVED), 0);
    if (change->removed)
        gsi_ahead_forget(reader->ahead, keys.target.id);
    else if (part == OLD_IMAGE)
        reader->old_place = keys.target.id;
    else if (change->old_image.size && !gsi_digest_equal(keys.target.id, reader->old_place))
        gsi_ahead_forget(reader->ahead, reader->old_place);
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
    if (change->old_image.size)
        visit_part(reader, change, OLD_IMAGE);
    if (change->new_image.size)
        visit_part(reader, change, NEW_IMAGE);
    else if (!change->removed || !change->old_image.size)
        visit_part(reader, change, KEYS);
}

void gsi_unexplained_add(struct gsi_unexplained *set, const struct gsi_key_difference *found)
{
    size_t at = set->entries.size;
    struct entry entry = {gsi_mark_of(found), found->read_s};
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
        gsi_idmap_lower(&set->explained, explanation.mark, explanation.from_s);
}

bool gsi_unexplained_has(const struct gsi_unexplained *set, const struct gsi_key_difference *found)
{
    return has(&set->wanted, gsi_mark_of(found)) && !gsi_marks_explain(&set->explained, found);
}

bool gsi_unexplained_next(const struct gsi_unexplained *set, size_t *at, struct gsi_item_keys *keys,
                          bool *explained)
{
    struct entry entry;
    if (*at == set->entries.size)
        return false;
    memcpy(&entry, set->entries.data + *at, sizeof entry);
    *keys = gsi_item_keys_unpack(set->entries.data + *at + sizeof entry);
    *explained = explains(&set->explained, keys, entry.mark, entry.read_s);
    *at += entry.size;
    return true;
}

bool gsi_unexplained_remains(const struct gsi_unexplained *set)
{
    struct gsi_item_keys keys;
    bool explained = true;
    for (size_t at = 0; explained && gsi_unexplained_next(set, &at, &keys, &explained);)
        continue;
    return !explained;
}

void gsi_unexplained_free(struct gsi_unexplained *set)
{
    gsi_buf_free(&set->entries);
    gsi_idmap_free(&set->wanted);
    gsi_idmap_free(&set->explained);
    set->dropped = 0;
}
