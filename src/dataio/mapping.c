#include "dataio/mapping.h"

#include "item/key_carrier.h"

void gsi_mapping_init(struct gsi_mapping *mapping, const struct gsi_route *route, bool digests)
{
    const struct gsi_table *source = route->source->table;
    const struct gsi_table *target = route->target->table;
    struct gsi_skimmer *skimmer = gsi_skimmer_new(digests);
    *mapping = (struct gsi_mapping){.skimmer = skimmer,
                                    .route = route,
                                    .same_key = gsi_key_schema_match(&source->key, &target->key),
                                    .index_keys = gsi_index_keys_watch(skimmer, &target->indexes)};
    mapping->source_key = gsi_key_watch(skimmer, &source->key);
    mapping->target_key = gsi_key_watch(skimmer, &target->key);
    mapping->signature = gsi_signature_watch(skimmer);
    mapping->misplaces_signed = !mapping->same_key || !gsi_text_equal(source->name, target->name);
    mapping->source_ttl_slot = route->source_ttl ? gsi_skimmer_watch(skimmer, route->source_ttl) : SIZE_MAX;
    mapping->target_ttl_slot = route->target_ttl ? gsi_skimmer_watch(skimmer, route->target_ttl) : SIZE_MAX;
    if (gsi_derivation_count(route->derivation))
        mapping->deriver = gsi_deriver_new(route->derivation, skimmer, route->replace_derived);
    if (gsi_derivation_changes_key(route->derivation, &source->key)) {
        gsi_deriver_keep_key(mapping->deriver, &source->key, &target->key);
        mapping->key_skimmer = gsi_skimmer_new(false);
        mapping->restored_key = gsi_key_watch(mapping->key_skimmer, &source->key);
    }
}

void gsi_mapping_free(struct gsi_mapping *mapping)
{
    gsi_deriver_free(mapping->deriver);
    gsi_skimmer_free(mapping->skimmer);
    gsi_skimmer_free(mapping->key_skimmer);
    gsi_buf_free(&mapping->derived_text);
    gsi_buf_free(&mapping->key_text);
    gsi_buf_free(&mapping->reason);
    free(mapping->index_keys);
}

const struct gsi_item *gsi_mapping_apply(struct gsi_mapping *mapping, const struct gsi_item *item)
{
    mapping->derived_text.size = 0;
    mapping->needs = mapping->deriver ? gsi_deriver_judge(mapping->deriver, item) : 0;
    bool rewrites = mapping->needs && gsi_deriver_rewrite(mapping->deriver, item, &mapping->derived_text);
    mapping->breaks_signature = gsi_item_is_signed(&mapping->signature, item) &&
                                (rewrites || mapping->misplaces_signed) && !mapping->route->allows_signed;
    if (!rewrites)
        return item;
    gsi_skim_text(mapping->skimmer, gsi_buf_span(&mapping->derived_text), &mapping->derived);
    return &mapping->derived;
}

bool gsi_mapping_has_target_key(const struct gsi_mapping *mapping, const struct gsi_item *item)
{
    return mapping->same_key || gsi_key_check(&mapping->target_key, item, NULL) == GSI_KEY_VALID;
}

static const char *explain(struct gsi_mapping *mapping, const char *index, const struct gsi_key *key,
                           const struct gsi_item *item)
{
    mapping->reason.size = 0;
    gsi_buf_printf(&mapping->reason, "%s%s: ", index ? "index " : "the target's key", index ? index : "");
    gsi_key_explain(key, item, &mapping->reason);
    return gsi_buf_text(&mapping->reason);
}

/* Whether an item is too large is left to the service: our count may be a few bytes off. */
const char *gsi_mapping_objection(struct gsi_mapping *mapping, const struct gsi_item *item)
{
    if (mapping->breaks_signature)
        return GSI_SIGNED_OBJECTION;
    if (mapping->needs & (GSI_DERIVE_UNFIT | GSI_DERIVE_CONFLICT))
        return gsi_deriver_reason(mapping->deriver);
    if (mapping->needs & GSI_DERIVE_DIFFERENT && !mapping->route->replace_derived)
        return "a derived attribute already has another value, which only apply --overwrite replaces";
    if (!gsi_mapping_has_target_key(mapping, item))
        return explain(mapping, NULL, &mapping->target_key, item);
    const struct gsi_index_list *indexes = &mapping->route->target->table->indexes;
    for (size_t i = 0; i < indexes->count; i++) {
        enum gsi_key_verdict verdict = gsi_key_check(&mapping->index_keys[i], item, NULL);
        if (verdict != GSI_KEY_VALID && verdict != GSI_KEY_ABSENT)
            return explain(mapping, indexes->at[i].name, &mapping->index_keys[i], item);
    }
    return NULL;
}

/* For an item that holds the source's key only as the rules have carried it. */
static struct gsi_item_keys restored_keys(struct gsi_mapping *mapping, const struct gsi_item *item)
{
    struct gsi_buf *text = &mapping->key_text;
    struct gsi_item_keys keys = gsi_item_keys_of(item, &mapping->source_key, &mapping->target_key, text);
    size_t split = text->size;
    struct gsi_item key;
    if (gsi_key_restore(mapping->route->derivation, &mapping->source_key, &mapping->target_key, item, text)) {
        struct gsi_span restored = {text->data + split, text->size - split};
        if (gsi_skim_text(mapping->key_skimmer, restored, &key) &&
            gsi_key_check(&mapping->restored_key, &key, NULL) == GSI_KEY_VALID)
            keys.source = (struct gsi_key_ref){restored, gsi_key_id(&mapping->restored_key, &key)};
    }
    keys.target.json.data = text->data; /* the text may have moved */
    if (!keys.source.json.size)
        keys.source.json.data = text->data;
    return keys;
}

struct gsi_item_keys gsi_mapping_keys(struct gsi_mapping *mapping, const struct gsi_item *item)
{
    struct gsi_buf *text = &mapping->key_text;
    if (mapping->key_skimmer && gsi_key_check(&mapping->source_key, item, NULL) != GSI_KEY_VALID)
        return restored_keys(mapping, item);
    if (!mapping->same_key)
        return gsi_item_keys_of(item, &mapping->source_key, &mapping->target_key, text);
    text->size = 0;
    gsi_key_json(&mapping->source_key, item, text);
    struct gsi_key_ref key = {gsi_buf_span(text), gsi_key_id(&mapping->source_key, item)};
    return (struct gsi_item_keys){key, key};
}

double gsi_mapping_source_expiry_s(const struct gsi_mapping *mapping, const struct gsi_item *item,
                                   double now_s)
{
    return gsi_item_expiry_s(item, mapping->source_ttl_slot, now_s);
}

double gsi_mapping_target_expiry_s(const struct gsi_mapping *mapping, const struct gsi_item *item,
                                   double now_s)
{
    return gsi_item_expiry_s(item, mapping->target_ttl_slot, now_s);
}
