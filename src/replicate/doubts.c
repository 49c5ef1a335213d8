#include "replicate/doubts.h"

enum { SAVED_BYTES = 96 * 1024 };

void gsi_doubts_add(struct gsi_doubts *doubts, const struct gsi_item_keys *keys, uint64_t due_ms)
{
    gsi_key_set_add(&doubts->newer, keys);
    doubts->newer_due_ms = due_ms;
}

bool gsi_doubts_have(const struct gsi_doubts *doubts, const struct gsi_item_keys *keys)
{
    return gsi_key_set_has(&doubts->older, keys) || gsi_key_set_has(&doubts->newer, keys);
}

bool gsi_doubts_take(struct gsi_doubts *doubts, struct gsi_task *task, struct gsi_item_keys *keys)
{
    if (gsi_key_set_all_taken(&doubts->older)) {
        gsi_key_set_move(&doubts->older, &doubts->newer);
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

json_t *gsi_doubts_save(const struct gsi_doubts *doubts)
{
    size_t bytes = doubts->older.packed.size + doubts->newer.packed.size + doubts->ripe.packed.size;
    if (!bytes || bytes > SAVED_BYTES)
        return bytes ? json_true() : NULL;
    json_t *saved = json_array();
    save_set(doubts->ripe, saved);
    save_set(doubts->older, saved);
    save_set(doubts->newer, saved);
    return saved;
}

void gsi_doubts_load(const json_t *saved, struct gsi_mapping *mapping,
                     void (*visit)(void *user, const struct gsi_item_keys *keys), void *user)
{
    struct gsi_buf text = {0};
    struct gsi_item item;
    for (size_t i = 0; i < json_array_size(saved); i++) {
        text.size = 0;
        gsi_buf_add_json(&text, json_array_get(saved, i));
        if (gsi_skim_text(mapping->skimmer, gsi_buf_span(&text), &item)) {
            struct gsi_item_keys keys = gsi_mapping_keys(mapping, &item);
            visit(user, &keys);
        }
    }
    gsi_buf_free(&text);
}

void gsi_doubts_free(struct gsi_doubts *doubts)
{
    gsi_key_set_free(&doubts->older);
    gsi_key_set_free(&doubts->newer);
    gsi_key_set_free(&doubts->ripe);
}
