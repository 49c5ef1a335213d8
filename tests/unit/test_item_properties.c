/* Random items, each spelled in random ways. Two spellings come from the same `content` seed. */
#include "unit.h"

#include "base/json.h"
#include "item/item.h"

enum { MAX_MEMBERS = 4 };

struct writer {
    struct gsi_buf out;
    uint64_t style;   /* 0 gives the one plain, compact spelling */
    unsigned variety; /* the smaller, the more alike the items */
};

static uint64_t next(uint64_t *seed)
{
    *seed = *seed * UINT64_C(6364136223846793005) + UINT64_C(1442695040888963407);
    return (*seed ^ *seed >> 29) * UINT64_C(0xBF58476D1CE4E5B9) >> 24;
}

static unsigned below(uint64_t *seed, unsigned limit)
{
    return (unsigned)(next(seed) % limit);
}

static unsigned whim(struct writer *writer, unsigned limit)
{
    return writer->style ? below(&writer->style, limit) : 0;
}

static void add_token(struct writer *writer, const char *token)
{
    if (whim(writer, 8) == 1)
        gsi_buf_add(&writer->out, &" \t\r\n"[whim(writer, 4)], 1);
    gsi_buf_add_text(&writer->out, token);
}

static void add_ascii(struct writer *writer, const char *text)
{
    for (; *text; text++)
        gsi_buf_printf(&writer->out, whim(writer, 16) == 1 ? "\\u%04X" : "%c", *text);
}

static void add_string(struct writer *writer, uint64_t content, const char *suffix)
{
    static const char *const letters[][2] = {
        {"a", "\\u0061"},        {"b", "b"},          {"/", "\\/"},
        {"\\u0000", "\\u0000"},  {"\\\"", "\\u0022"}, {"\\\\", "\\u005C"},
        {"\\n", "\\u000a"},      {"é", "\\u00e9"},    {"€", "\\u20AC"},
        {"😀", "\\ud83d\\uDE00"},
    };
    unsigned kinds = 1 + below(&content, GSI_MIN(writer->variety, GSI_COUNT(letters)));
    add_token(writer, "\"");
    for (unsigned length = below(&content, writer->variety); length; length--)
        gsi_buf_add_text(&writer->out, letters[below(&content, kinds)][whim(writer, 16) == 1]);
    gsi_buf_printf(&writer->out, "%s\"", suffix);
}

/* Significant digits, in which the point is moved and made up for by an exponent. */
static void add_number(struct writer *writer, uint64_t content)
{
    char digits[64] = "0000000000";
    int first = 10;
    int end = first + 1 + (int)below(&content, GSI_MIN(writer->variety, 38));
    memset(digits + first, '0', sizeof digits - (size_t)first);
    for (int i = first; i < end; i++)
        digits[i] = (char)(i == first || i == end - 1 ? '1' + below(&content, 2) : '0' + below(&content, 10));
    int point = first - 4 + (int)below(&content, (unsigned)(end - first) + 9);
    int exponent = whim(writer, 2) ? (int)whim(writer, 7) - 3 : 0;
    point -= exponent;
    int from = GSI_MIN(first, point - 1) - (whim(writer, 4) == 1);
    int to = GSI_MAX(end, point) + (whim(writer, 4) == 1);
    const char *sign = below(&content, 2) ? "-" : whim(writer, 8) == 1 ? "+" : "";
    char *text = gsi_format("%s%.*s%s%.*s", sign, point - from, digits + from, to > point ? "." : "",
                            to - point, digits + point);
    add_token(writer, "\"");
    add_ascii(writer, text);
    gsi_buf_printf(&writer->out, exponent ? "e%d\"" : "\"", exponent);
    free(text);
}

static void add_scalar(struct writer *writer, uint64_t content, char type)
{
    if (type == 'S') {
        add_string(writer, content, "");
    } else if (type == 'N') {
        add_number(writer, content);
    } else {
        add_token(writer, "\"");
        for (unsigned groups = below(&content, writer->variety); groups; groups--)
            add_ascii(writer, below(&content, 2) ? "aaaa" : "a/+1");
        add_ascii(writer, below(&content, 2) ? "AQ==" : "");
        gsi_buf_add_text(&writer->out, "\"");
    }
}

static void add_value(struct writer *writer, uint64_t content, unsigned depth);

/* `kind` is M, L, or the type of a set's members. */
static void add_members(struct writer *writer, uint64_t content, char kind, unsigned depth)
{
    unsigned count = below(&content, GSI_MIN(writer->variety, MAX_MEMBERS) + 1);
    if (kind != 'M' && kind != 'L' && writer->variety < MAX_MEMBERS)
        count = 1; /* alike sets could differ in order alone, and still be spelled differently */
    unsigned shift = kind == 'L' ? 0 : whim(writer, MAX_MEMBERS);
    add_token(writer, kind == 'M' ? "{" : "[");
    for (unsigned i = 0; i < count; i++) {
        unsigned place = (i + shift) % count;
        uint64_t member = content + place * UINT64_C(0x9E3779B97F4A7C15);
        add_token(writer, i ? "," : "");
        if (kind == 'M') {
            add_string(writer, next(&member), (const char[]){(char)('a' + place), (char)('c' + place), '\0'});
            add_token(writer, ":");
        }
        if (kind == 'M' || kind == 'L')
            add_value(writer, next(&member), depth + 1);
        else
            add_scalar(writer, next(&member), kind);
    }
    add_token(writer, kind == 'M' ? "}" : "]");
}

static void add_value(struct writer *writer, uint64_t content, unsigned depth)
{
    enum gsi_type type = (enum gsi_type)(1 + below(&content, GSI_TYPE_BS));
    if (below(&content, depth + 1) == 0 && depth < 5)
        type = below(&content, 2) ? GSI_TYPE_M : GSI_TYPE_L;
    const char *name = gsi_type_name(type);
    add_token(writer, "{");
    add_token(writer, "\"");
    add_ascii(writer, name);
    gsi_buf_add_text(&writer->out, "\"");
    add_token(writer, ":");
    if (gsi_type_is_scalar(type))
        add_scalar(writer, content, name[0]);
    else if (type == GSI_TYPE_BOOL || type == GSI_TYPE_NULL)
        add_token(writer, type == GSI_TYPE_NULL || below(&content, 2) ? "true" : "false");
    else
        add_members(writer, content, name[0], depth);
    add_token(writer, "}");
}

static struct gsi_span spell(struct writer *writer, uint64_t content, uint64_t style)
{
    writer->out.size = 0;
    writer->style = style;
    add_members(writer, content, 'M', 0);
    return gsi_buf_span(&writer->out);
}

static void spelling_changes_neither_digest_nor_size(void **state)
{
    (void)state;
    struct gsi_skimmer *with = gsi_skimmer_new(true);
    struct gsi_skimmer *without = gsi_skimmer_new(false);
    struct writer writer = {0};
    for (uint64_t seed = 1; seed <= 3000; seed++) {
        struct gsi_item plain;
        struct gsi_item other;
        writer.variety = seed % 8 ? 12 : 150;
        assert_true(gsi_skim_text(with, spell(&writer, seed, 0), &plain));
        assert_true(gsi_skim_text(with, spell(&writer, seed, seed), &other));
        if (!gsi_digest_equal(plain.digest, other.digest) || plain.size != other.size)
            fail_msg("respelled as %s", gsi_buf_text(&writer.out));
        assert_true(gsi_skim_text(without, gsi_buf_span(&writer.out), &other));
        assert_int_equal(plain.size, other.size);
    }
    gsi_buf_free(&writer.out);
    gsi_skimmer_free(with);
    gsi_skimmer_free(without);
}

/* Made of so few parts that most are one edit away from many others. */
static void different_items_never_share_half_a_digest(void **state)
{
    (void)state;
    struct gsi_skimmer *skimmer = gsi_skimmer_new(true);
    struct writer writer = {.variety = 2};
    json_t *seen = json_object();
    for (uint64_t seed = 1; seed <= 40000; seed++) {
        struct gsi_item item;
        assert_true(gsi_skim_text(skimmer, spell(&writer, seed, 0), &item));
        const uint64_t halves[] = {item.digest.low, item.digest.high};
        for (size_t i = 0; i < GSI_COUNT(halves); i++) {
            const char *half = (const char *)&halves[i];
            const char *earlier = json_string_value(json_object_getn(seen, half, sizeof halves[i]));
            if (earlier)
                assert_string_equal(earlier, gsi_buf_text(&writer.out));
            json_object_setn_new_nocheck(seen, half, sizeof halves[i],
                                         json_string(gsi_buf_text(&writer.out)));
        }
    }
    assert_true(json_object_size(seen) > 20000);
    json_decref(seen);
    gsi_buf_free(&writer.out);
    gsi_skimmer_free(skimmer);
}

static void any_changed_byte_is_noticed(void **state)
{
    (void)state;
    struct gsi_skimmer *skimmer = gsi_skimmer_new(true);
    struct writer writer = {.variety = 12};
    for (uint64_t seed = 1; seed <= 100; seed++) {
        struct gsi_item before;
        struct gsi_item after;
        struct gsi_span text = spell(&writer, seed, 0);
        assert_true(gsi_skim_text(skimmer, text, &before));
        for (size_t i = 0; i < text.size; i++) {
            writer.out.data[i] ^= 1;
            assert_false(gsi_skim_text(skimmer, text, &after) &&
                         gsi_digest_equal(before.digest, after.digest));
            writer.out.data[i] ^= 1;
        }
    }
    gsi_buf_free(&writer.out);
    gsi_skimmer_free(skimmer);
}

/* Each cut lies in memory of its exact size, so that a sanitizer sees any byte read past it. */
static void an_item_cut_at_any_byte_is_refused(void **state)
{
    (void)state;
    struct gsi_skimmer *skimmers[] = {gsi_skimmer_new(false), gsi_skimmer_new(true)};
    struct writer writer = {0};
    for (uint64_t seed = 1; seed <= 60; seed++) {
        writer.variety = seed % 10 ? 12 : 100;
        struct gsi_span text = spell(&writer, seed, seed % 3 ? seed : 0);
        for (size_t size = 1; size < text.size; size++) {
            char *cut = memcpy(gsi_alloc(size, 1), text.data, size);
            struct gsi_item item;
            assert_false(gsi_skim_text(skimmers[seed % 2], (struct gsi_span){cut, size}, &item));
            struct gsi_reader reader = gsi_reader_of((struct gsi_span){cut, size});
            gsi_reader_skip(&reader);
            assert_true(reader.failed);
            free(cut);
        }
    }
    gsi_buf_free(&writer.out);
    gsi_skimmer_free(skimmers[0]);
    gsi_skimmer_free(skimmers[1]);
}

int main(void)
{
    const struct CMUnitTest tests[] = {
        cmocka_unit_test(spelling_changes_neither_digest_nor_size),
        cmocka_unit_test(different_items_never_share_half_a_digest),
        cmocka_unit_test(any_changed_byte_is_noticed),
        cmocka_unit_test(an_item_cut_at_any_byte_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
