/* Choosing one of a file's tables. */
#include <strings.h>

#include "base/nearest.h"
#include "schema/read/reading.h"
#include "schema/syntax/parse.h"

enum { MAX_CANDIDATES = 5000, MAX_LISTED = 12, CDK_HASH_LENGTH = 8 };

typedef bool match_fn(const struct gsi_candidate *candidate, const char *text);

void gsi_reading_offer(struct gsi_reading *reading, struct gsi_candidate candidate)
{
    if (reading->candidate_count == MAX_CANDIDATES) {
        gsi_document_fail(reading->document, candidate.body.place, "the file is past the limit of %d tables",
                          MAX_CANDIDATES);
        return;
    }
    reading->candidates = gsi_realloc(reading->candidates, reading->candidate_count + 1, sizeof candidate);
    reading->candidates[reading->candidate_count++] = candidate;
}

static bool has_id(const struct gsi_candidate *candidate, const char *text)
{
    return candidate->id && strcmp(candidate->id, text) == 0;
}

static bool has_name(const struct gsi_candidate *candidate, const char *text)
{
    return candidate->name.kind == GSI_NODE_TEXT &&
           strcmp(gsi_bare_table_name(candidate->name.text), text) == 0;
}

/* The id in any letter case, the end of a Terraform address, or a CDK id without its hash. */
static bool has_short_id(const struct gsi_candidate *candidate, const char *text)
{
    const char *id = candidate->id ? candidate->id : "";
    size_t length = strlen(text);
    if (strlen(id) < length)
        return false;
    size_t rest = strlen(id) - length;
    if (strcasecmp(id + rest, text) == 0 && (!rest || id[rest - 1] == '.'))
        return true;
    return rest == CDK_HASH_LENGTH && strncasecmp(id, text, length) == 0 &&
           strspn(id + length, "0123456789ABCDEF") == rest;
}

/* CloudFormation calls a table that has no name STACK-ID-RANDOM. */
static bool gave_name(const struct gsi_candidate *candidate, const char *text)
{
    if (!candidate->id || candidate->name.kind != GSI_NODE_NULL)
        return false;
    char *middle = gsi_format("-%s-", candidate->id);
    bool found = strstr(text, middle) != NULL;
    free(middle);
    return found;
}

/* The id counts as the table's name only if the file gives no name. */
static bool stands_for(const struct gsi_candidate *candidate, const char *text)
{
    return gave_name(candidate, text) ||
           (candidate->name.kind != GSI_NODE_TEXT && has_short_id(candidate, text));
}

/* The only match, or else the only one that is not disabled, or NULL. Without `matches`, all match. */
static const struct gsi_candidate *only(const struct gsi_reading *reading, match_fn *matches,
                                        const char *text)
{
    const struct gsi_candidate *last[2] = {NULL, NULL};
    size_t count[2] = {0, 0};
    for (size_t i = 0; i < reading->candidate_count; i++) {
        const struct gsi_candidate *candidate = &reading->candidates[i];
        if (!matches || matches(candidate, text)) {
            last[candidate->disabled] = candidate;
            count[candidate->disabled]++;
        }
    }
    bool disabled = count[0] == 0;
    return count[disabled] == 1 ? last[disabled] : NULL;
}

static void list_candidates(const struct gsi_reading *reading, struct gsi_buf *out)
{
    for (size_t i = 0; i < reading->candidate_count && i < MAX_LISTED; i++) {
        const struct gsi_candidate *candidate = &reading->candidates[i];
        const char *name = candidate->name.kind == GSI_NODE_TEXT ? candidate->name.text : NULL;
        gsi_buf_add_text(out, i ? ", " : "");
        if (candidate->id && name)
            gsi_buf_printf(out, "%.100s (%.100s)", candidate->id, name);
        else if (candidate->id || name)
            gsi_buf_printf(out, "%.100s", name ? name : candidate->id);
        else
            gsi_buf_printf(out, "one without a name at line %u", candidate->body.place.line);
    }
    if (reading->candidate_count > MAX_LISTED)
        gsi_buf_printf(out, " and %zu more", reading->candidate_count - MAX_LISTED);
}

static void explain(struct gsi_reading *reading, const char *asked)
{
    struct gsi_nearest nearest = {.typed = asked ? asked : ""};
    const struct gsi_node *unknown = NULL;
    for (size_t i = 0; i < reading->candidate_count; i++) {
        const struct gsi_candidate *candidate = &reading->candidates[i];
        if (candidate->id)
            gsi_nearest_offer(&nearest, candidate->id);
        if (!unknown && candidate->name.kind == GSI_NODE_UNKNOWN)
            unknown = &candidate->name;
    }
    struct gsi_buf text = {0};
    if (asked)
        gsi_buf_printf(&text, "cannot tell which table \"%.300s\" is. ", asked);
    gsi_buf_printf(&text,
                   "%s --resource: ", asked ? "Choose with" : "it has several tables; choose one with");
    list_candidates(reading, &text);
    if (asked && nearest.name)
        gsi_buf_printf(&text, ". Did you mean --resource %s?", nearest.name);
    else if (asked && unknown)
        gsi_buf_printf(&text, ". The name at line %u is not known: %s", unknown->place.line, unknown->text);
    gsi_document_fail(reading->document, (struct gsi_place){.file = gsi_path_label(reading->options->path)},
                      "%s", gsi_buf_text(&text));
    gsi_buf_free(&text);
}

const struct gsi_candidate *gsi_reading_choose(struct gsi_reading *reading)
{
    static match_fn *const by_resource[] = {has_id, has_name, has_short_id};
    static match_fn *const by_table[] = {has_name, stands_for, NULL};
    const struct gsi_file_options *options = reading->options;
    const char *table = options->table ? gsi_bare_table_name(options->table) : NULL;
    const char *asked = options->resource ? options->resource : table;

    const struct gsi_candidate *chosen = asked ? NULL : only(reading, NULL, NULL);
    for (size_t i = 0; asked && !chosen && i < GSI_COUNT(by_table); i++)
        chosen = only(reading, options->resource ? by_resource[i] : by_table[i], asked);
    if (!chosen)
        explain(reading, asked);
    return chosen;
}
