#include "dataio/item_keys.h"

/* Each key is its size, then its id and text. A target key that equals the source's is only this size. */
static const uint32_t SAME_KEY = UINT32_MAX;

static void pack_key(const struct gsi_key_ref *key, struct gsi_buf *out)
{
    uint32_t size = (uint32_t)key->json.size;
    gsi_buf_add(out, &size, sizeof size);
    gsi_buf_add(out, &key->id, sizeof key->id);
    gsi_buf_add_span(out, key->json);
}

void gsi_subject_pack(const struct gsi_subject *subject, struct gsi_buf *out)
{
    pack_key(&subject->source, out);
    if (gsi_span_equal(subject->source.json, subject->target.json))
        gsi_buf_add(out, &SAME_KEY, sizeof SAME_KEY);
    else
        pack_key(&subject->target, out);
}

/* Leaves `key` as it is for SAME_KEY. Returns the end. */
static const char *unpack_key(const char *at, struct gsi_key_ref *key)
{
    uint32_t size = 0;
    memcpy(&size, at, sizeof size);
    at += sizeof size;
    if (size == SAME_KEY)
        return at;
    memcpy(&key->id, at, sizeof key->id);
    key->json = (struct gsi_span){at + sizeof key->id, size};
    return key->json.data + size;
}

static const char *unpack(const char *at, struct gsi_subject *subject)
{
    at = unpack_key(at, &subject->source);
    subject->target = subject->source;
    return unpack_key(at, &subject->target);
}

struct gsi_subject gsi_subject_unpack(const char *packed)
{
    struct gsi_subject subject = {0};
    unpack(packed, &subject);
    return subject;
}

void gsi_subjects_add(struct gsi_subjects *set, const struct gsi_subject *subject)
{
    struct gsi_digest both = {subject->source.id.low + subject->target.id.high,
                              subject->source.id.high - subject->target.id.low};
    if (gsi_idmap_add(&set->seen, both, 0))
        gsi_subject_pack(subject, &set->packed);
}

bool gsi_subjects_take(struct gsi_subjects *set, struct gsi_subject *subject)
{
    if (gsi_subjects_all_taken(set))
        return false;
    set->taken_bytes = (size_t)(unpack(set->packed.data + set->taken_bytes, subject) - set->packed.data);
    return true;
}

void gsi_subjects_move(struct gsi_subjects *to, struct gsi_subjects *from)
{
    gsi_subjects_free(to);
    *to = *from;
    *from = (struct gsi_subjects){0};
}

void gsi_subjects_free(struct gsi_subjects *set)
{
    gsi_buf_free(&set->packed);
    gsi_idmap_free(&set->seen);
    set->taken_bytes = 0;
}
