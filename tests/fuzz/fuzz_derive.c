/* The input's first line is an item, and each further line a rule or, after a ?, a condition.
 * A rewritten item must be an item that needs no more, and an update must be JSON whose expressions hold
 * nothing but keywords and exactly the placeholders that it defines. */
#include "base/json.h"
#include "fuzz.h"
#include "item/derive.h"

static const char *const keywords[] = {"SET", "REMOVE", "AND", "attribute_exists", "attribute_not_exists"};

static bool is_keyword(const char *word)
{
    for (size_t i = 0; i < GSI_COUNT(keywords); i++) {
        if (strcmp(word, keywords[i]) == 0)
            return true;
    }
    return false;
}

static void check_expression(const json_t *update, const char *member, json_t *used)
{
    char *text = gsi_strdup(gsi_json_text(update, member));
    REQUIRE(*text && strlen(text) <= 4 * GSI_KB);
    for (char *rest = text, *word; (word = strsep(&rest, " ,=()"));) {
        if (!*word || is_keyword(word))
            continue;
        const char *defined = *word == '#' ? "ExpressionAttributeNames" : "ExpressionAttributeValues";
        REQUIRE(json_object_get(json_object_get(update, defined), word));
        json_object_set_new(used, word, json_true());
    }
    free(text);
}

static json_t *request_for(struct gsi_span text)
{
    struct gsi_update update;
    struct gsi_buf body = {0};
    gsi_update_read(text, &update);
    gsi_buf_add_text(&body, "{");
    gsi_update_add_members(&update, &body);
    gsi_buf_add_text(&body, "}");
    json_t *request = json_loadb(body.data, body.size, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, NULL);
    gsi_buf_free(&body);
    return request;
}

static void check_update(struct gsi_span text)
{
    json_t *update = request_for(text);
    json_t *used = json_object();
    check_expression(update, "UpdateExpression", used);
    check_expression(update, "ConditionExpression", used);
    size_t values = json_object_size(json_object_get(update, "ExpressionAttributeValues"));
    REQUIRE(values > 0);
    REQUIRE(json_object_size(used) ==
            values + json_object_size(json_object_get(update, "ExpressionAttributeNames")));
    json_decref(used);
    json_decref(update);
}

static void apply(const struct gsi_derivation *derivation, struct gsi_span text, bool overwrite)
{
    static const struct gsi_key_schema schema = {1, 1, {{"pk", GSI_TYPE_S}}};
    struct gsi_skimmer *skimmer = gsi_skimmer_new(false);
    struct gsi_key key = gsi_key_watch(skimmer, &schema);
    struct gsi_deriver *deriver = gsi_deriver_new(derivation, skimmer, overwrite);
    struct gsi_buf update = {0};
    struct gsi_buf rewritten = {0};
    struct gsi_item item;
    if (gsi_skim_text(skimmer, text, &item) && gsi_deriver_update(deriver, &key, &item, &update)) {
        check_update(gsi_buf_span(&update));
        REQUIRE(gsi_deriver_rewrite(deriver, &item, &rewritten));
        REQUIRE(gsi_skim_text(skimmer, gsi_buf_span(&rewritten), &item));
        unsigned needs = gsi_deriver_judge(deriver, &item);
        REQUIRE(needs == 0 || (!overwrite && needs == GSI_DERIVE_DIFFERENT));
    }
    gsi_buf_free(&rewritten);
    gsi_buf_free(&update);
    gsi_deriver_free(deriver);
    gsi_skimmer_free(skimmer);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *input = gsi_alloc(size + 1, 1);
    char *rest = memcpy(input, data, size);
    const char *item = strsep(&rest, "\n");
    struct gsi_derivation *derivation = gsi_derivation_new();
    for (const char *line; (line = strsep(&rest, "\n"));) {
        struct gsi_error error = {0};
        bool ok = *line == '?' ? gsi_derivation_add_condition(derivation, line + 1, &error)
                               : gsi_derivation_add_rule(derivation, line, &error);
        REQUIRE(error.code == (ok ? GSI_OK : GSI_E_USAGE));
    }

    /* Only items that the service could send: valid UTF-8, and no name twice. */
    json_t *tree = json_loads(item, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, NULL);
    if (tree) {
        apply(derivation, gsi_span_of(item), false);
        apply(derivation, gsi_span_of(item), true);
    }
    json_decref(tree);
    gsi_derivation_free(derivation);
    free(input);
    return 0;
}
