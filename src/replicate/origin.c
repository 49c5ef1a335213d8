#include "replicate/origin.h"

static bool has_part(const struct gsi_key_schema *schema, const char *name)
{
    for (size_t i = 0; i < schema->count; i++)
        if (strcmp(schema->parts[i].name, name) == 0)
            return true;
    return false;
}

void gsi_origin_init(struct gsi_origin *origin, const struct gsi_key_schema *source,
                     const struct gsi_key_schema *target)
{
    bool is_implied = true;
    for (size_t i = 0; i < source->count; i++)
        is_implied = is_implied && has_part(target, source->parts[i].name);
    *origin = (struct gsi_origin){0};
    if (is_implied)
        return;
    origin->skimmer = gsi_skimmer_new(false);
    origin->key = gsi_key_watch(origin->skimmer, source);
    struct gsi_buf *text = &origin->condition;
    gsi_buf_add_text(text, ",\"ConditionExpression\":\"attribute_not_exists(#k0) OR (");
    for (size_t i = 0; i < source->count; i++)
        gsi_buf_printf(text, "%s#k%zu = :k%zu", i ? " AND " : "", i, i);
    gsi_buf_add_text(text, ")\",\"ExpressionAttributeNames\":");
    for (size_t i = 0; i < source->count; i++) {
        gsi_buf_printf(text, "%c\"#k%zu\":", i ? ',' : '{', i);
        gsi_buf_add_quoted(text, gsi_span_of(source->parts[i].name));
    }
    gsi_buf_add_text(text, "},\"ExpressionAttributeValues\":");
}

void gsi_origin_free(struct gsi_origin *origin)
{
    gsi_skimmer_free(origin->skimmer);
    gsi_buf_free(&origin->condition);
    gsi_buf_free(&origin->request);
}

void gsi_origin_require(struct gsi_origin *origin, const struct gsi_item_keys *keys, struct gsi_write *write)
{
    struct gsi_item key;
    if (!origin->skimmer || !gsi_skim_text(origin->skimmer, keys->source.json, &key))
        return;
    struct gsi_buf *text = &origin->request;
    bool puts = write->kind == GSI_WRITE_PUT;
    text->size = 0;
    gsi_buf_add_text(text, puts ? "\"Item\":" : "\"Key\":");
    gsi_buf_add_span(text, write->json);
    gsi_buf_add_span(text, gsi_buf_span(&origin->condition));
    for (size_t i = 0; i < origin->key.schema->count; i++) {
        gsi_buf_printf(text, "%c\":k%zu\":", i ? ',' : '{', i);
        gsi_buf_add_span(text, key.values[origin->key.slots[i]].json);
    }
    gsi_buf_add_text(text, "}");
    write->json = gsi_buf_span(text);
    write->kind = puts ? GSI_WRITE_PUT_IF : GSI_WRITE_DELETE_IF;
}
