#include "dataio/problem_list.h"

void gsi_problem_list_add(struct gsi_problem_list *list, struct gsi_span key, const char *reason)
{
    json_t *parsed = gsi_problem_list_names_next(list) ? gsi_json_parse(key) : NULL;
    size_t position = 0;
    json_t *entry = NULL;
    json_array_foreach (list->named, position, entry) {
        /* A resumed run meets some items a second time. */
        if (parsed && json_equal(parsed, json_object_get(entry, "key"))) {
            json_decref(parsed);
            return;
        }
    }
    list->count++;
    if (!parsed)
        return;
    if (!list->named)
        list->named = json_array();
    json_array_append_new(list->named, json_pack("{s:o,s:o*}", "key", parsed, "reason",
                                                 reason ? gsi_json_format("%s", reason) : NULL));
}

json_t *gsi_problem_list_save(const struct gsi_problem_list *list)
{
    return json_pack("{s:I,s:o*}", "count", (json_int_t)list->count, "named", json_copy(list->named));
}

void gsi_problem_list_merge(struct gsi_problem_list *list, const json_t *saved)
{
    const json_t *named = json_object_get(saved, "named");
    list->count += (uint64_t)gsi_json_integer(saved, "count");
    if (named && !list->named)
        list->named = json_array();
    for (size_t i = 0; i < json_array_size(named) && gsi_problem_list_names_next(list); i++)
        json_array_append(list->named, json_array_get(named, i));
}

void gsi_problem_list_load(struct gsi_problem_list *list, const json_t *saved)
{
    gsi_problem_list_free(list);
    gsi_problem_list_merge(list, saved);
}

void gsi_problem_list_free(struct gsi_problem_list *list)
{
    json_decref(list->named);
    *list = (struct gsi_problem_list){0};
}
