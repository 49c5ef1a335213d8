#include "dataio/problem_list.h"

void gsi_problem_line(const json_t *entry, struct gsi_buf *out)
{
    const char *reason = gsi_json_text(entry, "reason");
    gsi_buf_add_text(out, "{\"key\":");
    gsi_buf_add_json(out, json_object_get(entry, "key"));
    if (*reason) {
        gsi_buf_add_text(out, ",\"reason\":");
        gsi_buf_add_quoted(out, gsi_span_of(reason));
    }
    gsi_buf_add_text(out, "}\n");
}

/* NULL if the key cannot be read. */
static json_t *new_entry(struct gsi_span key, const char *reason)
{
    json_t *parsed = gsi_json_parse(key);
    return parsed ? json_pack("{s:o,s:o*}", "key", parsed, "reason",
                              reason ? gsi_json_format("%s", reason) : NULL)
                  : NULL;
}

void gsi_problem_list_add_unnamed(struct gsi_problem_list *list, struct gsi_spool *spool, struct gsi_span key,
                                  const char *reason)
{
    json_t *entry = spool ? new_entry(key, reason) : NULL;
    list->count++;
    if (!entry)
        return;
    struct gsi_buf line = {0};
    gsi_problem_line(entry, &line);
    gsi_spool_add(spool, &list->parts, gsi_buf_span(&line));
    gsi_buf_free(&line);
    json_decref(entry);
}

void gsi_problem_list_add(struct gsi_problem_list *list, struct gsi_spool *spool, struct gsi_span key,
                          const char *reason)
{
    json_t *entry = gsi_problem_list_wants_key(list, NULL) ? new_entry(key, reason) : NULL;
    for (size_t i = 0; entry && i < json_array_size(list->named); i++) {
        /* A resumed run meets some items a second time. */
        if (json_equal(json_object_get(entry, "key"),
                       json_object_get(json_array_get(list->named, i), "key"))) {
            json_decref(entry);
            return;
        }
    }
    gsi_problem_list_add_unnamed(list, spool, key, reason);
    if (entry && !list->named)
        list->named = json_array();
    if (entry)
        json_array_append_new(list->named, entry);
}

json_t *gsi_problem_list_save(const struct gsi_problem_list *list)
{
    return json_pack("{s:I,s:o*,s:O*}", "count", (json_int_t)list->count, "named", json_copy(list->named),
                     "parts", list->parts);
}

void gsi_problem_list_merge(struct gsi_problem_list *list, const json_t *saved)
{
    const json_t *named = json_object_get(saved, "named");
    list->count += (uint64_t)gsi_json_integer(saved, "count");
    if (named && !list->named)
        list->named = json_array();
    for (size_t i = 0; i < json_array_size(named) && gsi_problem_list_wants_key(list, NULL); i++)
        json_array_append(list->named, json_array_get(named, i));
    if (json_object_get(saved, "parts")) {
        gsi_json_replace(&list->parts, list->parts ? json_copy(list->parts) : json_array());
        json_array_extend(list->parts, json_object_get(saved, "parts"));
    }
}

void gsi_problem_list_load(struct gsi_problem_list *list, const json_t *saved)
{
    gsi_problem_list_free(list);
    gsi_problem_list_merge(list, saved);
}

void gsi_problem_list_free(struct gsi_problem_list *list)
{
    json_decref(list->named);
    json_decref(list->parts);
    *list = (struct gsi_problem_list){0};
}
