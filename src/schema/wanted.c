/* The syntax of the flags that describe keys and indexes. */
#include "schema/wanted.h"

#include <stdio.h>
#include <strings.h>

#include "base/nearest.h"

void gsi_wanted_free(struct gsi_wanted *wanted)
{
    free(wanted->table);
    gsi_index_list_free(&wanted->indexes);
    json_decref(wanted->drops);
    gsi_derivation_free(wanted->derivation);
    free(wanted->target);
    gsi_load_route_free(&wanted->load);
    json_decref(wanted->notes);
    free(wanted->terraform.address);
    gsi_table_free(wanted->terraform.table);
    json_decref(wanted->terraform.policies);
    json_decref(wanted->terraform.deletions);
    *wanted = (struct gsi_wanted){0};
}

const char *gsi_strategy_name(enum gsi_strategy strategy)
{
    static const char *const names[] = {"auto", "none", "in-place", "rebuild"};
    return names[strategy];
}

bool gsi_strategy_parse(const char *text, enum gsi_strategy *strategy)
{
    for (*strategy = GSI_STRATEGY_REBUILD; *strategy != GSI_STRATEGY_AUTO; --*strategy)
        if (strcasecmp(text, gsi_strategy_name(*strategy)) == 0)
            return *strategy != GSI_STRATEGY_NONE;
    return strcasecmp(text, gsi_strategy_name(GSI_STRATEGY_AUTO)) == 0;
}

/* Reads up to one of `stops`, without escapes and surrounding spaces, and leaves `*at` on the stop. */
static const char *take_word(const char **at, const char *stops, struct gsi_buf *word)
{
    const char *next = *at + strspn(*at, " ");
    size_t kept = 0;
    for (word->size = 0; *next && !strchr(stops, *next); next++) {
        bool escaped = *next == '\\' && next[1];
        next += escaped;
        gsi_buf_add(word, next, 1);
        if (escaped || *next != ' ')
            kept = word->size;
    }
    *at = next;
    word->size = kept;
    return gsi_buf_text(word);
}

/* Reads ATTRIBUTE[:TYPE]. */
static bool take_part(const char **at, struct gsi_key_schema *key, bool hash, bool several,
                      struct gsi_error *error)
{
    struct gsi_buf name = {0};
    struct gsi_buf suffix = {0};
    const char *attribute = take_word(at, ":,+", &name);
    enum gsi_type type = GSI_TYPE_NONE;
    bool ok = true;
    if (**at == ':') {
        ++*at;
        type = gsi_key_type_parse(take_word(at, ",+", &suffix));
        ok = type || gsi_fail(error, GSI_E_USAGE,
                              "\"%s\" is not a key type: use S (string), N (number) or B (binary). "
                              "Write \\: for a colon that is part of an attribute's name",
                              gsi_buf_text(&suffix));
    }
    ok = ok && gsi_key_schema_add(key, attribute, type, hash, several, error);
    gsi_buf_free(&name);
    gsi_buf_free(&suffix);
    return ok;
}

/* Reads HASH[,RANGE], or RANGE alone if `key` already has its partition key. */
static bool parse_key(const char *at, struct gsi_key_schema *key, bool several, struct gsi_error *error)
{
    bool local = key->count > 0;
    for (bool hash = !local;; at++) {
        if (!take_part(&at, key, hash, several, error))
            return false;
        if (!*at)
            return true;
        if (*at != ',')
            continue;
        if (local)
            return gsi_fail(error, GSI_E_USAGE,
                            "an LSI shares the table's partition key: give only its sort key");
        if (!hash)
            return gsi_fail(error, GSI_E_USAGE, "a key is HASH or HASH,RANGE, with one comma at most%s",
                            several ? "; join several attributes of either with +" : "");
        hash = false;
    }
}

/* Splits NAME=VALUE. Returns the value, or NULL. */
static const char *take_name(const char *text, const char *form, char name[GSI_NAME_BYTES],
                             struct gsi_error *error)
{
    struct gsi_buf buf = {0};
    const char *word = take_word(&text, "=", &buf);
    bool ok = *text == '=' ? gsi_name_check("the index name", word, error)
                           : gsi_fail(error, GSI_E_USAGE, "expected %s", form);
    (void)snprintf(name, GSI_NAME_BYTES, "%s", word);
    gsi_buf_free(&buf);
    return ok ? text + 1 : NULL;
}

static bool add_index(struct gsi_wanted *wanted, struct gsi_index *index, const char *text, const char *form,
                      struct gsi_error *error)
{
    const char *key = take_name(text, form, index->name, error);
    if (!key || !parse_key(key, &index->key, !index->local, error))
        return false;
    if (gsi_index_find(&wanted->indexes, index->name))
        return gsi_fail(error, GSI_E_USAGE, "the index %s is given twice", index->name);
    gsi_index_add(&wanted->indexes, index);
    return gsi_indexes_check(&wanted->key, &wanted->indexes, wanted->indexes.count - 1, error);
}

bool gsi_wanted_add_gsi(struct gsi_wanted *wanted, const char *text, struct gsi_error *error)
{
    struct gsi_index index = {0};
    return add_index(wanted, &index, text,
                     "NAME=HASH[:TYPE][,RANGE[:TYPE]], such as by-customer=customer,created:N", error);
}

bool gsi_wanted_add_lsi(struct gsi_wanted *wanted, const char *text, struct gsi_error *error)
{
    struct gsi_index index = {.local = true, .key = {.count = 1, .hash_count = 1}};
    return add_index(wanted, &index, text, "NAME=RANGE[:TYPE], such as by-time=created:N", error);
}

bool gsi_wanted_set_key(struct gsi_wanted *wanted, const char *text, struct gsi_error *error)
{
    wanted->key = (struct gsi_key_schema){0};
    return parse_key(text, &wanted->key, false, error) &&
           gsi_indexes_check(&wanted->key, &wanted->indexes, 0, error);
}

/* The index that NAME=VALUE is about, or NULL. Leaves `*text` at the value. */
static struct gsi_index *take_index(struct gsi_wanted *wanted, const char **text, const char *form,
                                    struct gsi_error *error)
{
    char name[GSI_NAME_BYTES];
    *text = take_name(*text, form, name, error);
    if (!*text)
        return NULL;
    struct gsi_index *index = gsi_index_find(&wanted->indexes, name);
    if (!index)
        gsi_fail(error, GSI_E_USAGE, "no --gsi, --lsi or file defines an index named %s", name);
    return index;
}

/* The keyword that a word which stands alone was probably meant to be, or NULL. */
static const char *nearest_projection(const char *word)
{
    struct gsi_nearest nearest = {.typed = word};
    gsi_nearest_offer(&nearest, "keys-only");
    gsi_nearest_offer(&nearest, "all");
    if (strcasecmp(word, "keys") == 0 || strcasecmp(word, "only-keys") == 0)
        return "keys-only";
    return strcmp(word, "*") == 0 ? "all" : nearest.name;
}

/* Reads one attribute of a list. A projection cannot be edited later, so a mistyped keyword must not be taken
 * for an attribute. */
static bool take_included(const char **at, struct gsi_index *index, struct gsi_error *error)
{
    const char *start = *at;
    struct gsi_buf buf = {0};
    const char *word = take_word(at, ",", &buf);
    bool escaped = memchr(start, '\\', (size_t)(*at - start)) != NULL;
    const char *meant = escaped || index->included || **at ? NULL : nearest_projection(word);
    enum gsi_projection keyword;
    if (meant)
        gsi_fail(error, GSI_E_USAGE, "did you mean %s=%s? For an attribute of this name, write '%s=\\%s'",
                 index->name, meant, index->name, word);
    else if (!escaped && gsi_projection_parse(word, &keyword))
        gsi_fail(error, GSI_E_USAGE,
                 "%s cannot be part of a list: give only the attributes, and \\%s for one of that name", word,
                 word);
    bool ok = !error->code && gsi_index_include(index, word, error);
    gsi_buf_free(&buf);
    return ok;
}

bool gsi_wanted_set_projection(struct gsi_wanted *wanted, const char *text, struct gsi_error *error)
{
    struct gsi_index *index =
        take_index(wanted, &text, "NAME=all, NAME=keys-only or NAME=ATTRIBUTE,...", error);
    if (!index)
        return false;
    json_decref(index->included);
    index->included = NULL;
    if (gsi_projection_parse(text, &index->projection))
        return index->projection != GSI_PROJECT_INCLUDE ||
               gsi_fail(error, GSI_E_USAGE, "list the attributes to include, as in %s=total,status",
                        index->name);

    index->projection = GSI_PROJECT_INCLUDE;
    bool ok = take_included(&text, index, error);
    while (ok && *text++)
        ok = take_included(&text, index, error);
    return ok && gsi_indexes_check(&wanted->key, &wanted->indexes, wanted->indexes.count, error);
}

bool gsi_wanted_set_capacity(struct gsi_wanted *wanted, const char *text, struct gsi_error *error)
{
    static const char form[] = "NAME=READ,WRITE with whole numbers from 1, such as by-customer=100,50";
    struct gsi_index *index = take_index(wanted, &text, form, error);
    if (!index)
        return false;
    if (index->local)
        return gsi_fail(error, GSI_E_USAGE, "%s is an LSI, which uses the table's capacity", index->name);

    index->file_table_units = (struct gsi_units){0};
    struct gsi_units *units = &index->throughput.provisioned;
    struct gsi_buf word = {0};
    bool ok = gsi_units_parse(take_word(&text, ",", &word), &units->read) && *text == ',' &&
              gsi_units_parse(text + 1, &units->write) && units->read && units->write;
    gsi_buf_free(&word);
    return ok || gsi_fail(error, GSI_E_USAGE, "expected %s", form);
}

static int64_t unless_outgrown(int64_t units, int64_t file_table_units, int64_t live_units)
{
    return file_table_units && file_table_units < live_units && units < live_units ? 0 : units;
}

struct gsi_units gsi_wanted_capacity(const struct gsi_index *index, const struct gsi_table *live)
{
    struct gsi_units asked = index->throughput.provisioned;
    struct gsi_units now = live->throughput.provisioned;
    return (struct gsi_units){unless_outgrown(asked.read, index->file_table_units.read, now.read),
                              unless_outgrown(asked.write, index->file_table_units.write, now.write)};
}

bool gsi_wanted_add_term(struct gsi_wanted *wanted, enum gsi_term_kind kind, const char *text,
                         struct gsi_error *error)
{
    if (!wanted->derivation)
        wanted->derivation = gsi_derivation_new();
    return gsi_derivation_add(wanted->derivation, kind, text, error);
}

bool gsi_wanted_add_drop(struct gsi_wanted *wanted, const char *name, struct gsi_error *error)
{
    if (!gsi_name_check("the index name", name, error))
        return false;
    if (!wanted->drops)
        wanted->drops = json_array();
    if (!gsi_names_have(wanted->drops, name))
        json_array_append_new(wanted->drops, json_string(name));
    return true;
}
