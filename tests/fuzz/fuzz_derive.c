/* The input's first line is an item, and each further line a --derive, or after a ? a --where, after a @ a
 * --when and after a - a --remove.
 * A rewritten item must be an item, and need no more if the rules may run in place. A key that the rules
 * carry must come back. An update must be JSON whose expressions hold nothing but keywords and exactly the
 * placeholders that it defines. */
#include "base/json.h"
#include "fuzz.h"
#include "item/deriver.h"
#include "item/key_carrier.h"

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

static bool is_repeatable(const struct gsi_derivation *derivation)
{
    struct gsi_error error = {0};
    return gsi_derivation_check_repeatable(derivation, &error);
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
    if (gsi_skim_text(skimmer, text, &item) && gsi_deriver_judge(deriver, &item) &&
        gsi_deriver_update(deriver, &key, &item, &update)) {
        check_update(gsi_buf_span(&update));
        REQUIRE(gsi_deriver_rewrite(deriver, &item, &rewritten));
        REQUIRE(gsi_skim_text(skimmer, gsi_buf_span(&rewritten), &item));
        gsi_deriver_judge(deriver, &item);
        REQUIRE(!is_repeatable(derivation) || !gsi_deriver_update(deriver, &key, &item, &update));
    }
    gsi_buf_free(&rewritten);
    gsi_buf_free(&update);
    gsi_deriver_free(deriver);
    gsi_skimmer_free(skimmer);
}

static void carry_key(const struct gsi_derivation *derivation, struct gsi_span text, enum gsi_type type)
{
    const struct gsi_key_schema old = {1, 1, {{"pk", type}}}, new = {1, 1, {{"id", GSI_TYPE_NONE}}};
    struct gsi_error error = {0};
    if (!gsi_derivation_changes_key(derivation, &old) ||
        !gsi_key_carriers_check(derivation, &old, &new, &error))
        return;
    struct gsi_skimmer *skimmer = gsi_skimmer_new(false);
    struct gsi_key source = gsi_key_watch(skimmer, &old), target = gsi_key_watch(skimmer, &new);
    struct gsi_deriver *deriver = gsi_deriver_new(derivation, skimmer, true);
    gsi_deriver_keep_key(deriver, &old, &new);
    struct gsi_buf rewritten = {0}, restored = {0};
    struct gsi_item item;
    if (gsi_skim_text(skimmer, text, &item) && gsi_key_check(&source, &item, NULL) == GSI_KEY_VALID &&
        gsi_deriver_judge(deriver, &item) && gsi_deriver_rewrite(deriver, &item, &rewritten)) {
        struct gsi_digest id = gsi_key_id(&source, &item);
        REQUIRE(gsi_skim_text(skimmer, gsi_buf_span(&rewritten), &item));
        /* The service sends no number that `number` refuses, but the fuzzer does. */
        if (gsi_key_restore(derivation, &source, &target, &item, &restored)) {
            REQUIRE(gsi_skim_text(skimmer, gsi_buf_span(&restored), &item));
            REQUIRE(gsi_digest_equal(gsi_key_id(&source, &item), id));
        }
    }
    gsi_buf_free(&restored);
    gsi_buf_free(&rewritten);
    gsi_deriver_free(deriver);
    gsi_skimmer_free(skimmer);
}

static bool add_line(struct gsi_derivation *derivation, const char *line, struct gsi_error *error)
{
    enum gsi_term_kind kind = *line == '?'   ? GSI_TERM_WHERE
                              : *line == '@' ? GSI_TERM_WHEN
                              : *line == '-' ? GSI_TERM_REMOVE
                                             : GSI_TERM_DERIVE;
    return gsi_derivation_add(derivation, kind, line + (kind != GSI_TERM_DERIVE), error);
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    char *input = gsi_alloc(size + 1, 1);
    char *rest = memcpy(input, data, size);
    const char *item = strsep(&rest, "\n");
    struct gsi_derivation *derivation = gsi_derivation_new();
    for (const char *line; (line = strsep(&rest, "\n"));) {
        struct gsi_error error = {0};
        bool ok = add_line(derivation, line, &error);
        REQUIRE(error.code == (ok ? GSI_OK : GSI_E_USAGE));
    }

    /* Only items that the service could send: valid UTF-8, and no name twice. */
    json_t *tree = json_loads(item, JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, NULL);
    if (tree) {
        apply(derivation, gsi_span_of(item), false);
        apply(derivation, gsi_span_of(item), true);
        carry_key(derivation, gsi_span_of(item), GSI_TYPE_S);
        carry_key(derivation, gsi_span_of(item), GSI_TYPE_N);
    }
    json_decref(tree);
    gsi_derivation_free(derivation);
    free(input);
    return 0;
}
