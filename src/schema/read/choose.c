/* Choosing one of a file's tables. */
#include <strings.h>

#include "base/nearest.h"
#include "schema/read/terraform.h"
#include "schema/syntax/parse.h"

enum { MAX_CANDIDATES = 5000, LISTING_BYTES = 1200, MAX_WARNED = 8, CDK_HASH_LENGTH = 8 };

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

static void read_unseen(struct gsi_reading *reading, const struct gsi_candidate *candidate)
{
    gsi_node_expect(reading->document, &candidate->name, GSI_NODE_MAP);
}

void gsi_reading_offer_unseen(struct gsi_reading *reading, struct gsi_node why, bool unlikely)
{
    gsi_reading_offer(reading, (struct gsi_candidate){.id = why.name,
                                                      .name = why,
                                                      .unseen = true,
                                                      .unlikely = unlikely,
                                                      .body = why,
                                                      .read = read_unseen});
}

/* Only a Terraform module has neighbours. The files that serverless.yml includes are part of it. */
void gsi_reading_set_aside(struct gsi_reading *reading)
{
    bool has_own = false;
    for (size_t i = 0; i < reading->candidate_count; i++) {
        struct gsi_candidate *candidate = &reading->candidates[i];
        const char *file = candidate->body.place.file;
        candidate->elsewhere =
            gsi_terraform_is_source_name(file) && strcmp(file, reading->options->path) != 0;
        has_own = has_own || (!candidate->elsewhere && !candidate->unlikely);
    }
    for (size_t i = 0; !has_own && i < reading->candidate_count; i++)
        reading->candidates[i].elsewhere = false;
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

/* Whether it may be the one that is meant, where nothing matches `table`, which may be NULL. */
static bool is_rival(const struct gsi_candidate *candidate, const char *table)
{
    return !candidate->unlikely &&
           (!candidate->elsewhere || (table && candidate->name.kind != GSI_NODE_TEXT));
}

/* The only match, or NULL. One that is disabled, and then one that is elsewhere, counts only if no other
 * does. */
static const struct gsi_candidate *only(const struct gsi_reading *reading, match_fn *matches,
                                        const char *text)
{
    const struct gsi_candidate *last[4] = {0};
    size_t count[4] = {0};
    for (size_t i = 0; i < reading->candidate_count; i++) {
        const struct gsi_candidate *candidate = &reading->candidates[i];
        size_t rank = 2U * candidate->disabled + (candidate->elsewhere && matches != is_rival);
        if (matches(candidate, text)) {
            last[rank] = candidate;
            count[rank]++;
        }
    }
    size_t rank = 0;
    while (rank + 1 < GSI_COUNT(count) && !count[rank])
        rank++;
    return count[rank] == 1 ? last[rank] : NULL;
}

static const struct gsi_candidate *first_unseen(const struct gsi_reading *reading)
{
    const struct gsi_candidate *found = NULL;
    for (size_t i = reading->candidate_count; i--;)
        if (reading->candidates[i].unseen && (!found || found->unlikely || !reading->candidates[i].unlikely))
            found = &reading->candidates[i];
    return found;
}

/* Returns how many tables there are, of which it lists as many as a message holds. */
static size_t list_tables(const struct gsi_reading *reading, struct gsi_buf *out)
{
    size_t count = 0;
    size_t listed = 0;
    for (size_t i = 0; i < reading->candidate_count; i++) {
        const struct gsi_candidate *candidate = &reading->candidates[i];
        const char *name = candidate->name.kind == GSI_NODE_TEXT ? candidate->name.text : NULL;
        count += !candidate->unseen;
        if (candidate->unseen || out->size > LISTING_BYTES)
            continue;
        gsi_buf_add_text(out, listed++ ? ", " : "");
        if (candidate->id && name)
            gsi_buf_printf(out, "%.100s (%.100s)", candidate->id, name);
        else if (candidate->id || name)
            gsi_buf_printf(out, "%.100s", name ? name : candidate->id);
        else
            gsi_buf_printf(out, "one without a name at line %u", candidate->body.place.line);
    }
    if (count > listed)
        gsi_buf_printf(out, " and %zu more", count - listed);
    return count;
}

static void explain(struct gsi_reading *reading, const char *asked)
{
    struct gsi_nearest nearest = {.typed = asked ? asked : ""};
    const struct gsi_node *unknown = NULL;
    for (size_t i = 0; i < reading->candidate_count; i++) {
        const struct gsi_candidate *candidate = &reading->candidates[i];
        if (candidate->id && !candidate->unseen)
            gsi_nearest_offer(&nearest, candidate->id);
        if (!unknown && !candidate->unseen && candidate->name.kind == GSI_NODE_UNKNOWN)
            unknown = &candidate->name;
    }
    struct gsi_buf text = {0};
    if (asked)
        gsi_buf_printf(&text, "cannot tell which table \"%.300s\" is. ", asked);
    const struct gsi_candidate *unseen = first_unseen(reading);
    gsi_buf_printf(&text, "%s --resource: ",
                   asked    ? "Choose with"
                   : unseen ? "it may have several tables; choose one with"
                            : "it has several tables; choose one with");
    if (!list_tables(reading, &text) && unseen)
        read_unseen(reading, unseen);
    if (unseen)
        gsi_buf_printf(&text, ". A table may also be in %.100s: %.300s", unseen->id, unseen->name.text);
    if (!asked)
        gsi_buf_add_text(&text, ". For every table, plan and apply take --all");
    if (asked && nearest.name)
        gsi_buf_printf(&text, ". Did you mean --resource %s?", nearest.name);
    else if (asked && unknown)
        gsi_buf_printf(&text, ". The name at line %u is not known: %s", unknown->place.line, unknown->text);
    gsi_document_fail(reading->document, (struct gsi_place){.file = gsi_path_label(reading->options->path)},
                      "%s", gsi_buf_text(&text));
    gsi_buf_free(&text);
}

static void warn_of_unseen(struct gsi_reading *reading, const struct gsi_candidate *first)
{
    struct gsi_buf ids = {0};
    size_t count = 0;
    for (size_t i = 0; i < reading->candidate_count; i++)
        if (reading->candidates[i].unseen && count++ < MAX_WARNED)
            gsi_buf_printf(&ids, "%s%.100s", ids.size ? ", " : "", reading->candidates[i].id);
    if (count > MAX_WARNED)
        gsi_buf_printf(&ids, " and %zu more", count - MAX_WARNED);
    gsi_reading_note(reading, first->body.place, "any table in %s is left out: %s", gsi_buf_text(&ids),
                     first->name.text);
    gsi_buf_free(&ids);
}

const struct gsi_candidate *gsi_reading_choose(struct gsi_reading *reading)
{
    static match_fn *const by_resource[] = {has_id, has_name, has_short_id};
    static match_fn *const by_table[] = {has_name, stands_for};
    const struct gsi_file_options *options = reading->options;
    const char *table = options->table ? gsi_bare_table_name(options->table) : NULL;
    const struct gsi_candidate *unseen = first_unseen(reading);
    const struct gsi_candidate *chosen = NULL;
    for (size_t i = 0; options->resource && !chosen && i < GSI_COUNT(by_resource); i++)
        chosen = only(reading, by_resource[i], options->resource);
    for (size_t i = 0; !options->resource && table && !chosen && i < GSI_COUNT(by_table); i++)
        chosen = only(reading, by_table[i], table);

    if (!chosen && !options->resource) {
        chosen = only(reading, is_rival, table);
        /* The table that was asked for is more likely out of sight than meant to be like this one. */
        if (chosen && unseen && table && chosen->name.kind == GSI_NODE_TEXT)
            chosen = NULL;
        if (chosen && unseen && !chosen->unseen)
            warn_of_unseen(reading, unseen);
    }
    if (!chosen)
        explain(reading, options->resource ? options->resource : table);
    return chosen;
}
