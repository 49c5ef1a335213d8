#include "replicate/unexplained.h"

#include <math.h>

enum {
    KEPT_BYTES = 8 * 1024 * 1024,
    EXPIRY_MARGIN_S = 3600, /* from reading a record to applying it */
};

/* In place of a digest: for a key that has no item, for whichever item it has, and for neither. */
static const struct gsi_digest ABSENT = {1, 1}, PRESENT = {2, 2}, NOTHING = {3, 3};

/* Its packed keys follow it. */
struct entry {
    struct gsi_digest mark;
    size_t size;
};

static struct gsi_digest mark_of(const struct gsi_item_keys *keys, struct gsi_digest version)
{
    return (struct gsi_digest){keys->target.id.low + version.low, keys->target.id.high + version.high};
}

struct gsi_digest gsi_mark_of_version(const struct gsi_item_keys *keys, const struct gsi_item *item)
{
    return mark_of(keys, item ? item->digest : ABSENT);
}

struct gsi_digest gsi_mark_of(const struct gsi_key_difference *found)
{
    return mark_of(found->keys, found->held ? *found->held : ABSENT);
}

static bool has(const struct gsi_idmap *marks, struct gsi_digest mark)
{
    return gsi_idmap_find(marks, mark) != GSI_NO_ID;
}

static bool explains(const struct gsi_idmap *marks, const struct gsi_item_keys *keys, struct gsi_digest mark)
{
    return has(marks, mark) || has(marks, gsi_mark_of_any(keys)) ||
           (!gsi_digest_equal(mark, mark_of(keys, ABSENT)) && has(marks, mark_of(keys, PRESENT)));
}

bool gsi_marks_explain(const struct gsi_idmap *marks, const struct gsi_key_difference *found)
{
    return explains(marks, found->keys, gsi_mark_of(found));
}

/* Whether a copy of the item that was mapped last is sure to be in the target, and to stay for a while. */
static bool target_keeps(struct gsi_mapping *mapping, const struct gsi_item *mapped)
{
    double now_s = gsi_client_time(mapping->route->source->client);
    return mapping->same_key &&
           fmin(gsi_mapping_source_expiry_s(mapping, mapped, now_s),
                gsi_mapping_target_expiry_s(mapping, mapped, now_s)) > now_s + EXPIRY_MARGIN_S &&
           !gsi_mapping_objection(mapping, mapped);
}

/* What a change explains besides its images. An item that no image shows may have expired unseen. */
static struct gsi_digest mark_of_rest(struct gsi_change_reader *reader, const struct gsi_change *change,
                                      const struct gsi_item_keys *keys, const struct gsi_item *image)
{
    struct gsi_mapping *mapping = &reader->mapping;
    bool may_expire = mapping->route->source_ttl || mapping->route->target_ttl;
    bool is_covered = mapping->same_key && !change->modified &&
                      gsi_ahead_covers(reader->ahead, change, keys->target.id) &&
                      (change->removed || (image ? target_keeps(mapping, image) : !may_expire));
    if (reader->has_old_images)
        return mark_of(keys, is_covered ? NOTHING : ABSENT);
    return is_covered || (change->modified && !may_expire) ? mark_of(keys, PRESENT) : gsi_mark_of_any(keys);
}

enum part { OLD_IMAGE, NEW_IMAGE, KEYS };

/* `stays` says that the target holds the item both before and after the change. The old image sets it. */
static void visit_part(struct gsi_change_reader *reader, const struct gsi_change *change, enum part part,
                       bool *stays)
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
    const struct gsi_item *mapped = part == KEYS ? &item : gsi_mapping_apply(mapping, &item);
    struct gsi_item_keys keys = gsi_mapping_keys(mapping, mapped);
    if (part == OLD_IMAGE)
        *stays = !change->removed && target_keeps(mapping, mapped);
    if (part != KEYS)
        reader->visit(reader->user, &keys, mark_of(&keys, mapped->digest));
    if (!*stays)
        reader->visit(reader->user, &keys, mark_of_rest(reader, change, &keys, part == KEYS ? NULL : mapped));
    if (change->removed)
        gsi_ahead_forget(reader->ahead, keys.target.id);
    if (reader->leaves)
        reader->leaves(reader->user, &keys, part == NEW_IMAGE ? mapped : NULL);
}

bool gsi_change_reader_has_image(const struct gsi_change_reader *reader, const struct gsi_change *change)
{
    return (change->removed || change->new_image.size) &&
           (reader->mapping.same_key || reader->has_old_images);
}

/* Under a new primary key, only the old image tells which item of the target the change leaves behind. */
void gsi_change_reader_visit(struct gsi_change_reader *reader, const struct gsi_change *change)
{
    bool stays = false;
    if (change->old_image.size)
        visit_part(reader, change, OLD_IMAGE, &stays);
    if (change->new_image.size)
        visit_part(reader, change, NEW_IMAGE, &stays);
    else if (!change->removed || !change->old_image.size)
        visit_part(reader, change, KEYS, &stays);
}

void gsi_unexplained_add(struct gsi_unexplained *set, const struct gsi_key_difference *found)
{
    size_t at = set->entries.size;
    struct entry entry = {gsi_mark_of(found)};
    if (at >= KEPT_BYTES) {
        set->dropped++;
        return;
    }
    gsi_idmap_add(&set->wanted, entry.mark, 0);
    gsi_idmap_add(&set->wanted, gsi_mark_of_any(found->keys), 0);
    if (found->held)
        gsi_idmap_add(&set->wanted, mark_of(found->keys, PRESENT), 0);
    gsi_buf_add(&set->entries, &entry, sizeof entry);
    gsi_item_keys_pack(found->keys, &set->entries);
    entry.size = set->entries.size - at;
    memcpy(set->entries.data + at, &entry, sizeof entry);
}

void gsi_unexplained_explain(struct gsi_unexplained *set, struct gsi_digest mark)
{
    if (has(&set->wanted, mark))
        gsi_idmap_add(&set->explained, mark, 0);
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
    *explained = explains(&set->explained, keys, entry.mark);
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
