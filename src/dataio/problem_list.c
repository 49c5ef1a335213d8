#include "dataio/problem_list.h"

void gsi_tally_add(struct gsi_tally *tally, struct gsi_span key, const char *reason)
{
    json_t *parsed = gsi_tally_names_next(tally) ? gsi_json_parse(key) : NULL;
    size_t position = 0;
    json_t *entry = NULL;
    json_array_foreach (tally->named, position, entry) {
        /* A resumed run meets some items a second time. */
        if (parsed && json_equal(parsed, json_object_get(entry, "key"))) {
            json_decref(parsed);
            return;
        }
    }
    tally->count++;
    if (!parsed)
        return;
    if (!tally->named)
        tally->named = json_array();
    json_array_append_new(tally->named, json_pack("{s:o,s:o*}", "key", parsed, "reason",
                                                  reason ? gsi_json_format("%s", reason) : NULL));
}

json_t *gsi_tally_save(const struct gsi_tally *tally)
{
    return json_pack("{s:I,s:o*}", "count", (json_int_t)tally->count, "named", json_copy(tally->named));
}

void gsi_tally_merge(struct gsi_tally *tally, const json_t *saved)
{
    const json_t *named = json_object_get(saved, "named");
    tally->count += (uint64_t)gsi_json_integer(saved, "count");
    if (named && !tally->named)
        tally->named = json_array();
    for (size_t i = 0; i < json_array_size(named) && gsi_tally_names_next(tally); i++)
        json_array_append(tally->named, json_array_get(named, i));
}

void gsi_tally_load(struct gsi_tally *tally, const json_t *saved)
{
    gsi_tally_free(tally);
    gsi_tally_merge(tally, saved);
}

void gsi_tally_free(struct gsi_tally *tally)
{
    json_decref(tally->named);
    *tally = (struct gsi_tally){0};
}
