#include "replicate/doubts.h"

#include "base/base64.h"

enum { SAVED_BYTES = 96 * 1024, MARKS_KEPT = 2048, REJECTIONS_KEPT = 4096, OWN_MARKS = 200000 };

/* A full buffer drops its older half, whose writes have long since been reconciled. */
static void add_mark(struct gsi_buf *marks, struct gsi_digest mark, size_t half_count)
{
    size_t half = half_count * sizeof mark;
    if (marks->size == 2 * half) {
        memcpy(marks->data, marks->data + half, half);
        marks->size = half;
    }
    gsi_buf_add(marks, &mark, sizeof mark);
}

static json_t *save_marks(const struct gsi_buf *marks)
{
    return gsi_u64_base64_save((const uint64_t *)(const void *)marks->data, marks->size / sizeof(uint64_t));
}

/* Returns whether the mark is new. */
static bool add_own(struct gsi_idmap *all, struct gsi_digest mark)
{
    if (all->count >= OWN_MARKS || gsi_idmap_find(all, mark) == 0)
        return false;
    gsi_idmap_set(all, mark, 0);
    return true;
}

static void load_marks(struct gsi_idmap *all, struct gsi_buf *marks, const json_t *saved)
{
    size_t count = 0;
    uint64_t *words = gsi_u64_base64_load(saved, &count);
    for (size_t i = 0; words && i + 1 < count; i += 2) {
        struct gsi_digest mark;
        memcpy(&mark, &words[i], sizeof mark);
        gsi_buf_add(marks, &mark, sizeof mark);
        add_own(all, mark);
    }
    free(words);
}

void gsi_doubts_keep(struct gsi_doubts *doubts, struct gsi_digest mark)
{
    if (add_own(&doubts->all_kept, mark))
        add_mark(&doubts->kept, mark, REJECTIONS_KEPT);
}

void gsi_doubts_forget_kept(struct gsi_doubts *doubts, struct gsi_digest mark)
{
    struct gsi_buf *kept = &doubts->kept;
    if (gsi_idmap_find(&doubts->all_kept, mark) != 0)
        return;
    gsi_idmap_set(&doubts->all_kept, mark, GSI_NEVER);
    for (size_t at = 0; at < kept->size; at += sizeof mark) {
        if (memcmp(kept->data + at, &mark, sizeof mark) != 0)
            continue;
        kept->size -= sizeof mark;
        memmove(kept->data + at, kept->data + at + sizeof mark, kept->size - at);
        return;
    }
}

void gsi_doubts_allow(struct gsi_doubts *doubts, struct gsi_digest mark)
{
    add_own(&doubts->all_marks, mark);
    add_mark(&doubts->marks, mark, MARKS_KEPT);
}

void gsi_doubts_add(struct gsi_doubts *doubts, const struct gsi_item_keys *keys, struct gsi_digest mark,
                    uint64_t due_ms)
{
    gsi_key_set_add(&doubts->newer, keys);
    gsi_idmap_add(&doubts->newer_targets, keys->target.id, 0);
    gsi_doubts_allow(doubts, mark);
    doubts->newer_due_ms = due_ms;
}

void gsi_doubts_add_successor(struct gsi_doubts *doubts, const struct gsi_item_keys *keys)
{
    if (gsi_idmap_find(&doubts->older_targets, keys->target.id) != GSI_NO_ID ||
        gsi_idmap_find(&doubts->newer_targets, keys->target.id) != GSI_NO_ID)
        gsi_key_set_add(&doubts->newer, keys);
}

bool gsi_doubts_take(struct gsi_doubts *doubts, struct gsi_task *task, struct gsi_item_keys *keys)
{
    if (gsi_key_set_all_taken(&doubts->older)) {
        gsi_key_set_move(&doubts->older, &doubts->newer);
        gsi_idmap_free(&doubts->older_targets);
        doubts->older_targets = doubts->newer_targets;
        doubts->newer_targets = (struct gsi_idmap){0};
        doubts->older_due_ms = doubts->newer_due_ms;
    }
    if (!gsi_doubts_remain(doubts) || !gsi_task_reached(task, doubts->older_due_ms) ||
        !gsi_key_set_take(&doubts->older, keys))
        return false;
    gsi_key_set_add(&doubts->due, keys);
    return true;
}

/* The two keys of an item are saved as one object, like an item that has no other attribute. */
static void save_set(struct gsi_key_set set, json_t *saved)
{
    struct gsi_item_keys keys;
    for (set.taken_bytes = 0; gsi_key_set_take(&set, &keys);)
        json_array_append_new(saved, gsi_item_keys_join(&keys));
}

static void add_places(struct gsi_key_set set, struct gsi_idmap *places)
{
    for (struct gsi_item_keys keys; gsi_key_set_take(&set, &keys);)
        gsi_idmap_add(places, keys.target.id, 0);
}

static void withdraw_mark(struct gsi_doubts *doubts, struct gsi_digest mark)
{
    if (gsi_idmap_find(&doubts->all_marks, mark) == 0)
        gsi_idmap_set(&doubts->all_marks, mark, GSI_NEVER);
}

/* The other marks may stay, since they stand for versions that were the source's. */
static void forget_absences(struct gsi_doubts *doubts)
{
    struct gsi_idmap open = {0};
    add_places(doubts->older, &open);
    add_places(doubts->newer, &open);
    for (struct gsi_item_keys keys; gsi_key_set_take(&doubts->due, &keys);) {
        if (gsi_idmap_find(&open, keys.target.id) != GSI_NO_ID)
            continue;
        withdraw_mark(doubts, gsi_mark_of_version(&keys, NULL));
        withdraw_mark(doubts, gsi_mark_of_own_absence(&keys));
    }
    gsi_idmap_free(&open);
    struct gsi_digest *marks = (struct gsi_digest *)(void *)doubts->marks.data;
    size_t left = 0;
    for (size_t i = 0; i < doubts->marks.size / sizeof *marks; i++)
        if (gsi_idmap_find(&doubts->all_marks, marks[i]) != GSI_NEVER)
            marks[left++] = marks[i];
    doubts->marks.size = left * sizeof *marks;
}

void gsi_doubts_forget_due(struct gsi_doubts *doubts)
{
    if (doubts->due.packed.size)
        forget_absences(doubts);
    gsi_key_set_free(&doubts->due);
    if (gsi_doubts_remain(doubts))
        return;
    gsi_buf_free(&doubts->marks);
    gsi_idmap_free(&doubts->all_marks);
}

bool gsi_doubts_explain(const struct gsi_doubts *doubts, const struct gsi_key_difference *found)
{
    return gsi_marks_explain(&doubts->all_kept, found) || gsi_marks_explain(&doubts->all_marks, found) ||
           (!found->held && gsi_idmap_find(&doubts->all_marks, gsi_mark_of_own_absence(found->keys)) == 0);
}

json_t *gsi_doubts_save(const struct gsi_doubts *doubts)
{
    size_t bytes = doubts->older.packed.size + doubts->newer.packed.size + doubts->due.packed.size;
    if ((!bytes && !doubts->kept.size) || bytes > SAVED_BYTES)
        return bytes ? json_true() : NULL;
    json_t *keys = json_array();
    save_set(doubts->due, keys);
    save_set(doubts->older, keys);
    save_set(doubts->newer, keys);
    return json_pack("{s:o,s:o,s:o}", "keys", keys, "marks", save_marks(&doubts->marks), "kept",
                     save_marks(&doubts->kept));
}

void gsi_doubts_load(struct gsi_doubts *doubts, const json_t *saved, struct gsi_mapping *mapping)
{
    const json_t *list = json_object_get(saved, "keys");
    struct gsi_buf text = {0};
    struct gsi_item item;
    for (size_t i = 0; i < json_array_size(list); i++) {
        text.size = 0;
        gsi_buf_add_json(&text, json_array_get(list, i));
        if (gsi_skim_text(mapping->skimmer, gsi_buf_span(&text), &item)) {
            struct gsi_item_keys keys = gsi_mapping_keys(mapping, &item);
            gsi_key_set_add(&doubts->newer, &keys);
        }
    }
    gsi_buf_free(&text);
    load_marks(&doubts->all_marks, &doubts->marks, json_object_get(saved, "marks"));
    load_marks(&doubts->all_kept, &doubts->kept, json_object_get(saved, "kept"));
}

void gsi_doubts_free(struct gsi_doubts *doubts)
{
    gsi_key_set_free(&doubts->older);
    gsi_key_set_free(&doubts->newer);
    gsi_buf_free(&doubts->kept);
    gsi_idmap_free(&doubts->older_targets);
    gsi_idmap_free(&doubts->newer_targets);
    gsi_idmap_free(&doubts->all_kept);
    gsi_idmap_free(&doubts->all_marks);
    gsi_buf_free(&doubts->marks);
    gsi_key_set_free(&doubts->due);
}
