#include "replicate/doubts.h"

#include "base/u64_base64.h"

enum { SAVED_BYTES = 96 * 1024, MARKS_KEPT = 2048 };

void gsi_doubts_add(struct gsi_doubts *doubts, const struct gsi_item_keys *keys, struct gsi_digest mark,
                    uint64_t due_ms)
{
    gsi_key_set_add(&doubts->newer, keys);
    gsi_idmap_add(&doubts->newer_targets, keys->target.id, 0);
    /* Where faults never let up, the older half are long settled. */
    size_t half = MARKS_KEPT * sizeof mark;
    if (doubts->marks.size == 2 * half) {
        memcpy(doubts->marks.data, doubts->marks.data + half, half);
        doubts->marks.size = half;
    }
    gsi_buf_add(&doubts->marks, &mark, sizeof mark);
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
    gsi_key_set_add(&doubts->ripe, keys);
    return true;
}

/* The two keys of an item are saved as one object, like an item that has no other attribute. */
static void save_set(struct gsi_key_set set, json_t *saved)
{
    struct gsi_item_keys keys;
    for (set.taken_bytes = 0; gsi_key_set_take(&set, &keys);) {
        json_t *both = json_object();
        json_object_update_new(both, gsi_json_parse(keys.source.json));
        json_object_update_new(both, gsi_json_parse(keys.target.json));
        json_array_append_new(saved, both);
    }
}

void gsi_doubts_forget_ripe(struct gsi_doubts *doubts)
{
    gsi_key_set_free(&doubts->ripe);
    if (!gsi_doubts_remain(doubts))
        gsi_buf_free(&doubts->marks);
}

json_t *gsi_doubts_save(const struct gsi_doubts *doubts)
{
    size_t bytes = doubts->older.packed.size + doubts->newer.packed.size + doubts->ripe.packed.size;
    if (!bytes || bytes > SAVED_BYTES)
        return bytes ? json_true() : NULL;
    json_t *keys = json_array();
    save_set(doubts->ripe, keys);
    save_set(doubts->older, keys);
    save_set(doubts->newer, keys);
    return json_pack("{s:o,s:o}", "keys", keys, "marks",
                     gsi_u64_base64_save((const uint64_t *)(const void *)doubts->marks.data,
                                         doubts->marks.size / sizeof(uint64_t)));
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
    size_t count = 0;
    uint64_t *words = gsi_u64_base64_load(json_object_get(saved, "marks"), &count);
    if (words)
        gsi_buf_add(&doubts->marks, words, count / 2 * sizeof(struct gsi_digest));
    free(words);
}

void gsi_doubts_list_marks(const struct gsi_doubts *doubts, struct gsi_idmap *marks)
{
    struct gsi_digest mark;
    for (size_t at = 0; at < doubts->marks.size; at += sizeof mark) {
        memcpy(&mark, doubts->marks.data + at, sizeof mark);
        gsi_idmap_add(marks, mark, 0);
    }
}

void gsi_doubts_free(struct gsi_doubts *doubts)
{
    gsi_key_set_free(&doubts->older);
    gsi_key_set_free(&doubts->newer);
    gsi_idmap_free(&doubts->older_targets);
    gsi_idmap_free(&doubts->newer_targets);
    gsi_buf_free(&doubts->marks);
    gsi_key_set_free(&doubts->ripe);
}
