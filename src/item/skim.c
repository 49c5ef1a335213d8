/* The hottest loop of the program. Each function takes the place where its part starts and returns the place
 * after it. Malformed text sets `failed` and gives the end of the text, where whatever follows fails too, so
 * nobody checks on the way. Compact text, as DynamoDB sends it, is tried first at each step. */
#include "item/hash.h"
#include "item/item.h"
#include "item/number.h"
#include "item/text.h"
#include "item/watch.h"

enum { CONTAINER_BYTES = 3, ELEMENT_BYTES = 1, FLAG_BYTES = 1 };

struct pass {
    const char *end;
    bool digests;
    bool failed;
    unsigned depth;
    struct gsi_buf unescaped;
    struct gsi_buf spelled;
};

struct gsi_skimmer {
    struct pass pass;
    struct gsi_value *values; /* by slot */
    size_t *found;            /* the slots that the last item filled */
    size_t found_count;
    struct gsi_watch watch;
    uint32_t *layout;
    size_t layout_capacity;
};

/* The size and digest of a value, or their sums over several. */
struct measure {
    size_t size;
    struct gsi_digest digest;
};

static __attribute__((cold)) const char *fail(struct pass *pass)
{
    pass->failed = true;
    return pass->end;
}

/* Passes `c`, and any space before it, if it comes next. */
GSI_INLINE bool take(const struct pass *pass, const char **at, char c)
{
    if (!GSI_LIKELY(*at < pass->end && **at == c)) {
        if (GSI_LIKELY(pass->end > *at && **at > ' '))
            return false;
        *at = gsi_skip_space(*at, pass->end);
        if (*at == pass->end || **at != c)
            return false;
    }
    ++*at;
    return true;
}

GSI_INLINE const char *expect(struct pass *pass, const char *at, char c)
{
    return GSI_LIKELY(take(pass, &at, c)) ? at : fail(pass);
}

static const char *read_escaped(struct pass *pass, const char *at, bool wanted, struct gsi_span *content)
{
    struct gsi_buf *out = wanted ? &pass->unescaped : NULL;
    pass->unescaped.size = 0;
    if (out)
        gsi_buf_add_span(out, *content);
    at = gsi_unescape(at, pass->end, &content->size, out);
    if (out)
        content->data = out->data;
    return at && at < pass->end ? at + 1 : fail(pass);
}

/* Starts after the opening quote. Gives the unescaped content, lent until the next string; unless that is
 * `wanted`, only its size is right. */
GSI_INLINE const char *read_string(struct pass *pass, const char *at, bool wanted, struct gsi_span *content)
{
    const char *stop = gsi_skip_plain(at, pass->end);
    *content = (struct gsi_span){at, (size_t)(stop - at)};
    if (GSI_LIKELY(stop < pass->end && *stop == '"'))
        return stop + 1;
    struct gsi_span unescaped = *content; /* a copy lets the caller's stay in registers */
    at = read_escaped(pass, stop, wanted, &unescaped);
    *content = unescaped;
    return at;
}

static struct measure measure_number(struct pass *pass, struct gsi_span text)
{
    struct gsi_number number;
    if (!gsi_number_parse(text, &number))
        fail(pass);
    struct measure measure = {gsi_number_size(&number)};
    if (pass->digests) {
        pass->spelled.size = 0;
        gsi_number_spell(&number, &pass->spelled);
        measure.digest = gsi_hash(gsi_buf_span(&pass->spelled), GSI_SEED_NUMBER);
    }
    return measure;
}

static struct measure measure_binary(const struct pass *pass, struct gsi_span base64)
{
    while (base64.size && base64.data[base64.size - 1] == '=')
        base64.size--;
    struct measure measure = {base64.size * 3 / 4};
    if (pass->digests)
        measure.digest = gsi_hash(base64, GSI_SEED_BINARY);
    return measure;
}

GSI_INLINE struct measure measure_scalar(struct pass *pass, enum gsi_type type, struct gsi_span content)
{
    if (type == GSI_TYPE_N)
        return measure_number(pass, content);
    if (type == GSI_TYPE_B)
        return measure_binary(pass, content);
    struct measure measure = {content.size};
    if (pass->digests)
        measure.digest = gsi_hash(content, GSI_SEED_STRING);
    return measure;
}

/* Starts after the opening quote. */
GSI_INLINE const char *read_scalar(struct pass *pass, const char *at, enum gsi_type type, struct measure *out)
{
    struct gsi_span content;
    const char *after = read_string(pass, at, pass->digests || type != GSI_TYPE_S, &content);
    /* Finding the quote first lets the processor go on to the next value while it checks the digits. */
    if (type == GSI_TYPE_N && GSI_LIKELY(gsi_number_skip_plain(at, pass->end, &out->size) == after - 1)) {
        if (pass->digests)
            out->digest = gsi_hash(content, GSI_SEED_NUMBER);
    } else {
        *out = measure_scalar(pass, type, content);
    }
    return after;
}

GSI_INLINE const char *read_flag(struct pass *pass, const char *at, enum gsi_type type, struct measure *out)
{
    at = gsi_skip_space(at, pass->end);
    bool flag = gsi_take(&at, pass->end, "true");
    *out = (struct measure){FLAG_BYTES};
    if (pass->digests)
        out->digest = gsi_hash_seal((struct gsi_digest){flag}, type);
    return flag || gsi_take(&at, pass->end, "false") ? at : fail(pass);
}

static const char *read_set(struct pass *pass, const char *at, enum gsi_type type, struct measure *out)
{
    enum gsi_type scalar = type == GSI_TYPE_SS ? GSI_TYPE_S : type == GSI_TYPE_NS ? GSI_TYPE_N : GSI_TYPE_B;
    struct measure sum = {0};
    at = expect(pass, at, '[');
    if (!take(pass, &at, ']')) {
        do {
            struct measure member = {0};
            at = read_scalar(pass, expect(pass, at, '"'), scalar, &member);
            sum.size += member.size;
            sum.digest = gsi_hash_add(sum.digest, member.digest);
        } while (take(pass, &at, ','));
        at = expect(pass, at, ']');
    }
    *out = (struct measure){sum.size, pass->digests ? gsi_hash_seal(sum.digest, type) : sum.digest};
    return at;
}

static const char *read_map(struct pass *pass, const char *at, struct measure *out);
static const char *read_list(struct pass *pass, const char *at, struct measure *out);

/* Starts after the opening quote. */
GSI_INLINE const char *read_text(struct pass *pass, const char *at, enum gsi_type type,
                                 struct gsi_value *value, struct measure *out)
{
    const char *after = read_scalar(pass, at, type, out);
    value->type = type;
    value->text = (struct gsi_span){at, (size_t)(after - at) - 1};
    return after;
}

/* Reads a value in any spelling, up to its closing brace. */
static const char *read_any_value(struct pass *pass, const char *at, struct gsi_value *value,
                                  struct measure *out)
{
    struct gsi_span name;
    at = read_string(pass, expect(pass, expect(pass, at, '{'), '"'), true, &name);
    at = expect(pass, at, ':');
    *value = (struct gsi_value){gsi_type_named(name)};
    *out = (struct measure){0};
    switch (value->type) {
    case GSI_TYPE_S:
    case GSI_TYPE_N:
    case GSI_TYPE_B:
        return read_text(pass, expect(pass, at, '"'), value->type, value, out);
    case GSI_TYPE_BOOL:
    case GSI_TYPE_NULL:
        return read_flag(pass, at, value->type, out);
    case GSI_TYPE_M:
        return read_map(pass, at, out);
    case GSI_TYPE_L:
        return read_list(pass, at, out);
    case GSI_TYPE_SS:
    case GSI_TYPE_NS:
    case GSI_TYPE_BS:
        return read_set(pass, at, value->type, out);
    default:
        return fail(pass);
    }
}

/* Sets the value's type and text. The common types, spelled compactly, take one comparison each. */
GSI_INLINE const char *read_value(struct pass *pass, const char *at, struct gsi_value *value,
                                  struct measure *out)
{
    if (gsi_take(&at, pass->end, "{\"S\":\"")) {
        at = read_text(pass, at, GSI_TYPE_S, value, out);
    } else if (gsi_take(&at, pass->end, "{\"N\":\"")) {
        at = read_text(pass, at, GSI_TYPE_N, value, out);
    } else if (gsi_take(&at, pass->end, "{\"M\":")) {
        value->type = GSI_TYPE_M;
        at = read_map(pass, at, out);
    } else if (gsi_take(&at, pass->end, "{\"L\":")) {
        value->type = GSI_TYPE_L;
        at = read_list(pass, at, out);
    } else if (gsi_take(&at, pass->end, "{\"BOOL\":")) {
        value->type = GSI_TYPE_BOOL;
        at = read_flag(pass, at, GSI_TYPE_BOOL, out);
    } else if (gsi_take(&at, pass->end, "{\"NULL\":")) {
        value->type = GSI_TYPE_NULL;
        at = read_flag(pass, at, GSI_TYPE_NULL, out);
    } else {
        struct gsi_value other; /* a copy lets the caller's stay in registers */
        at = read_any_value(pass, at, &other, out);
        value->type = other.type;
        value->text = other.text;
    }
    return expect(pass, at, '}');
}

GSI_INLINE void keep_value(struct gsi_skimmer *skimmer, size_t slot, const struct gsi_value *value)
{
    if (skimmer->values[slot].type == GSI_TYPE_NONE)
        skimmer->found[skimmer->found_count++] = slot;
    skimmer->values[slot] = *value;
}

GSI_INLINE void note_end(struct gsi_skimmer *skimmer, size_t attribute, size_t end)
{
    if (!GSI_LIKELY(attribute < skimmer->layout_capacity)) {
        skimmer->layout_capacity = 2 * attribute;
        skimmer->layout = gsi_realloc(skimmer->layout, skimmer->layout_capacity, sizeof *skimmer->layout);
    }
    skimmer->layout[attribute] = (uint32_t)end;
}

/* Reads the members of a map or, given the skimmer, the attributes of an item. */
GSI_INLINE const char *read_members(struct pass *pass, const char *at, struct gsi_skimmer *skimmer,
                                    struct measure *out)
{
    struct measure sum = {skimmer ? 0 : CONTAINER_BYTES};
    const char *start = at;
    uint32_t count = 0;
    at = expect(pass, at, '{');
    if (!take(pass, &at, '}')) {
        do {
            const char *quoted = expect(pass, at, '"');
            struct gsi_span name;
            at = read_string(pass, quoted, skimmer || pass->digests, &name);
            size_t slot = skimmer ? gsi_watch_find(&skimmer->watch, name) : GSI_UNWATCHED;
            struct gsi_digest named = pass->digests ? gsi_hash(name, GSI_SEED_NAME) : sum.digest;

            const char *json = expect(pass, at, ':');
            struct gsi_value value = {0};
            struct measure member;
            at = read_value(pass, json, &value, &member);
            sum.size += name.size + member.size + (skimmer ? 0 : ELEMENT_BYTES);
            if (pass->digests)
                sum.digest = gsi_hash_add(sum.digest, gsi_hash_join(named, member.digest));
            if (skimmer)
                note_end(skimmer, ++count, (size_t)(at - start));
            if (slot != GSI_UNWATCHED && !pass->failed) {
                json = gsi_skip_space(json, at);
                value.size = (uint32_t)member.size;
                value.member = (struct gsi_span){quoted - 1, (size_t)(at - quoted) + 1};
                value.json = (struct gsi_span){json, (size_t)(at - json)};
                keep_value(skimmer, slot, &value);
            }
        } while (take(pass, &at, ','));
        at = expect(pass, at, '}');
    }
    if (skimmer)
        skimmer->layout[0] = count;
    *out = (struct measure){sum.size, pass->digests ? gsi_hash_seal(sum.digest, GSI_TYPE_M) : sum.digest};
    return at;
}

static const char *read_map(struct pass *pass, const char *at, struct measure *out)
{
    if (++pass->depth > GSI_ITEM_MAX_DEPTH)
        at = fail(pass);
    at = read_members(pass, at, NULL, out);
    pass->depth--;
    return at;
}

static const char *read_list(struct pass *pass, const char *at, struct measure *out)
{
    struct measure sum = {CONTAINER_BYTES};
    if (++pass->depth > GSI_ITEM_MAX_DEPTH)
        at = fail(pass);
    at = expect(pass, at, '[');
    if (!take(pass, &at, ']')) {
        do {
            struct gsi_value value;
            struct measure element;
            at = read_value(pass, at, &value, &element);
            sum.size += element.size + ELEMENT_BYTES;
            if (pass->digests)
                sum.digest = gsi_hash_join(sum.digest, element.digest);
        } while (take(pass, &at, ','));
        at = expect(pass, at, ']');
    }
    pass->depth--;
    *out = (struct measure){sum.size, pass->digests ? gsi_hash_seal(sum.digest, GSI_TYPE_L) : sum.digest};
    return at;
}

bool gsi_skim(struct gsi_skimmer *skimmer, struct gsi_reader *reader, struct gsi_item *item)
{
    while (skimmer->found_count)
        skimmer->values[skimmer->found[--skimmer->found_count]] = (struct gsi_value){0};
    struct pass *pass = &skimmer->pass;
    pass->end = reader->end;
    pass->failed = reader->failed;

    const char *start = gsi_skip_space(reader->at, reader->end);
    struct measure all;
    reader->at = read_members(pass, start, skimmer, &all);
    *item = (struct gsi_item){.json = {start, (size_t)(reader->at - start)},
                              .size = (uint32_t)GSI_MIN(all.size, UINT32_MAX),
                              .digest = all.digest,
                              .values = skimmer->values,
                              .layout = skimmer->layout};
    return !pass->failed || gsi_reader_fail(reader);
}

bool gsi_skim_text(struct gsi_skimmer *skimmer, struct gsi_span text, struct gsi_item *item)
{
    struct gsi_reader reader = gsi_reader_of(text);
    return gsi_skim(skimmer, &reader, item) && gsi_reader_finish(&reader);
}

static void free_pass(struct pass *pass)
{
    if (pass->unescaped.data)
        gsi_buf_free(&pass->unescaped);
    if (pass->spelled.data)
        gsi_buf_free(&pass->spelled);
}

struct gsi_digest gsi_value_digest(const struct gsi_value *value)
{
    size_t size;
    const char *text = value->text.data;
    if (value->type == GSI_TYPE_S && value->size == value->text.size)
        return gsi_hash(value->text, GSI_SEED_STRING);
    if (value->type == GSI_TYPE_N &&
        gsi_number_skip_plain(text, text + value->text.size, &size) == text + value->text.size)
        return gsi_hash(value->text, GSI_SEED_NUMBER);

    struct pass pass = {.digests = true};
    struct measure measure = {0};
    if (gsi_type_is_scalar(value->type)) {
        measure = measure_scalar(&pass, value->type, gsi_unescaped(value->text, &pass.unescaped));
    } else if (value->type != GSI_TYPE_NONE) {
        struct gsi_value again;
        pass.end = value->json.data + value->json.size;
        read_any_value(&pass, value->json.data, &again, &measure);
    }
    free_pass(&pass);
    return measure.digest;
}

struct gsi_skimmer *gsi_skimmer_new(bool digests)
{
    struct gsi_skimmer *skimmer = gsi_alloc(1, sizeof *skimmer);
    skimmer->pass.digests = digests;
    skimmer->layout = gsi_alloc(1, sizeof *skimmer->layout);
    return skimmer;
}

void gsi_skimmer_free(struct gsi_skimmer *skimmer)
{
    if (!skimmer)
        return;
    free_pass(&skimmer->pass);
    gsi_watch_free(&skimmer->watch);
    free(skimmer->values);
    free(skimmer->found);
    free(skimmer->layout);
    free(skimmer);
}

size_t gsi_skimmer_watch(struct gsi_skimmer *skimmer, const char *name)
{
    size_t count = skimmer->watch.count;
    size_t slot = gsi_watch_add(&skimmer->watch, name);
    if (slot == count) {
        skimmer->values = gsi_realloc(skimmer->values, count + 1, sizeof *skimmer->values);
        skimmer->found = gsi_realloc(skimmer->found, count + 1, sizeof *skimmer->found);
        skimmer->values[slot] = (struct gsi_value){0};
    }
    return slot;
}
