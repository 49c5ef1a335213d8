/* Holds the reader and the skimmer against Jansson: the same texts accepted, the same sizes and values, and
 * the same digest once Jansson has spelled the item its own way. */
#include <regex.h>

#include "base/json.h"
#include "fuzz.h"
#include "item/item.h"
#include "item/number.h"
#include "item/text.h"

/* Far enough below zero to stay there when sizes are added to it. */
static const int64_t INVALID = -((int64_t)1 << 40);

static struct gsi_span span_of(const json_t *string)
{
    return (struct gsi_span){json_string_value(string), json_string_length(string)};
}

/* The size comes from the general parser, which the skimmer bypasses for plain numbers. */
static int64_t number_size(struct gsi_span text)
{
    static regex_t grammar;
    static bool compiled;
    if (!compiled)
        compiled = !regcomp(&grammar, "^[-+]?([0-9]+\\.?[0-9]*|\\.[0-9]+)([eE][-+]?0*[0-9]{1,9})?$",
                            REG_EXTENDED | REG_NOSUB);
    bool valid = strlen(text.data) == text.size && regexec(&grammar, text.data, 0, NULL, 0) == 0;
    struct gsi_number number;
    REQUIRE(gsi_number_parse(text, &number) == valid);
    if (!valid)
        return INVALID;

    struct gsi_buf spelled = {0};
    gsi_number_spell(&number, &spelled);
    REQUIRE(strtold(gsi_buf_text(&spelled), NULL) == strtold(text.data, NULL));
    gsi_buf_free(&spelled);
    return (int64_t)gsi_number_size(&number);
}

static int64_t scalar_size(char type, const json_t *string)
{
    if (!json_is_string(string))
        return INVALID;
    struct gsi_span text = span_of(string);
    while (type == 'B' && text.size && text.data[text.size - 1] == '=')
        text.size--;
    return type == 'N' ? number_size(text) : (int64_t)(type == 'B' ? text.size * 6 / 8 : text.size);
}

static int64_t value_size(json_t *value, int depth);

static int64_t members_size(json_t *map, int depth)
{
    int64_t size = json_is_object(map) ? 0 : INVALID;
    for (void *at = json_object_iter(map); at; at = json_object_iter_next(map, at))
        size += (int64_t)json_object_iter_key_len(at) + value_size(json_object_iter_value(at), depth);
    return size;
}

static int64_t value_size(json_t *value, int depth)
{
    if (json_object_size(value) != 1)
        return INVALID;
    const char *name = json_object_iter_key(json_object_iter(value));
    json_t *content = json_object_get(value, name);
    enum gsi_type type = gsi_type_named(gsi_span_of(name));
    bool nests = type == GSI_TYPE_M || type == GSI_TYPE_L;
    if (type == GSI_TYPE_NONE || (nests && depth == GSI_ITEM_MAX_DEPTH))
        return INVALID;
    if (gsi_type_is_scalar(type))
        return scalar_size(name[0], content);
    if (type == GSI_TYPE_BOOL || type == GSI_TYPE_NULL)
        return json_is_boolean(content) ? 1 : INVALID;
    if (type == GSI_TYPE_M)
        return 3 + (int64_t)json_object_size(content) + members_size(content, depth + 1);

    int64_t size = !json_is_array(content) ? INVALID : nests ? 3 : 0;
    for (size_t i = 0; i < json_array_size(content); i++) {
        json_t *element = json_array_get(content, i);
        size += nests ? 1 + value_size(element, depth + 1) : scalar_size(name[0], element);
    }
    return size;
}

static int depth_of(json_t *value)
{
    int deepest = 0;
    for (size_t i = 0; i < json_array_size(value); i++) {
        int depth = depth_of(json_array_get(value, i));
        deepest = GSI_MAX(deepest, depth);
    }
    for (void *at = json_object_iter(value); at; at = json_object_iter_next(value, at)) {
        int depth = depth_of(json_object_iter_value(at));
        deepest = GSI_MAX(deepest, depth);
    }
    return deepest + (json_is_array(value) || json_is_object(value));
}

static void check_watched(const struct gsi_value *value, json_t *expected)
{
    REQUIRE((value->type != GSI_TYPE_NONE) == (expected != NULL));
    if (!expected)
        return;
    json_t *found = gsi_json_parse(value->json);
    REQUIRE(json_equal(found, expected) && value->size == value_size(expected, 0));
    json_decref(found);
    if (gsi_type_is_scalar(value->type)) {
        struct gsi_buf scratch = {0};
        struct gsi_span text = span_of(json_object_get(expected, gsi_type_name(value->type)));
        REQUIRE(gsi_span_equal(gsi_unescaped(value->text, &scratch), text));
        gsi_buf_free(&scratch);
    }
}

static void check_item(struct gsi_skimmer *skimmer, const struct gsi_item *item, json_t *tree)
{
    REQUIRE(item->size == members_size(tree, 0));
    check_watched(&item->values[0], json_object_get(tree, "a"));
    struct gsi_digest watched = gsi_value_digest(&item->values[0]);

    struct gsi_item again;
    char *respelled =
        json_dumps(tree, JSON_INDENT(1) | JSON_SORT_KEYS | JSON_ENSURE_ASCII | JSON_ESCAPE_SLASH);
    REQUIRE(gsi_skim_text(skimmer, gsi_span_of(respelled), &again));
    REQUIRE(gsi_digest_equal(item->digest, again.digest));
    REQUIRE(gsi_digest_equal(watched, gsi_value_digest(&again.values[0])));
    free(respelled);
}

/* Jansson also refuses some text that JSON's grammar allows, and that the skimmer passes on. */
static bool breaks_grammar(const json_error_t *error)
{
    return json_error_code(error) == json_error_premature_end_of_input ||
           json_error_code(error) == json_error_end_of_input_expected ||
           (json_error_code(error) == json_error_invalid_syntax && !strstr(error->text, "invalid Unicode"));
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    struct gsi_span text = {(const char *)data, size};
    struct gsi_reader reader = gsi_reader_of(text);
    gsi_reader_skip(&reader);
    bool is_json = gsi_reader_finish(&reader);

    struct gsi_skimmer *with = gsi_skimmer_new(true);
    struct gsi_skimmer *without = gsi_skimmer_new(false);
    struct gsi_item item;
    struct gsi_item sized;
    gsi_skimmer_watch(with, "a");
    bool is_item = gsi_skim_text(with, text, &item);
    REQUIRE(gsi_skim_text(without, text, &sized) == is_item);
    REQUIRE(!is_item || (is_json && sized.size == item.size));

    json_error_t error;
    json_t *tree =
        json_loadb(text.data, size, JSON_DECODE_ANY | JSON_ALLOW_NUL | JSON_REJECT_DUPLICATES, &error);
    if (memchr(data, '\0', size)) { /* Jansson overlooks one that follows a number or a word */
        REQUIRE(!is_json);
    } else if (tree) {
        REQUIRE(is_json == (depth_of(tree) <= GSI_READER_MAX_DEPTH));
        REQUIRE(is_item == (members_size(tree, 0) >= 0));
        if (is_item)
            check_item(with, &item, tree);
    } else {
        REQUIRE(!is_json || !breaks_grammar(&error));
    }
    json_decref(tree);
    gsi_skimmer_free(with);
    gsi_skimmer_free(without);
    return 0;
}
