#include "plan/finding.h"

void gsi_finding_add(json_t *findings, const char *severity, const char *code,
                     const struct gsi_problem_list *items, json_t *message)
{
    json_t *finding = json_pack("{s:s, s:s, s:o}", "severity", severity, "code", code, "message", message);
    if (items) {
        json_object_set_new(finding, "count", json_integer((json_int_t)items->count));
        json_object_set_new(finding, "items", json_deep_copy(items->named));
        json_object_set(finding, "parts", items->parts);
    }
    json_array_append_new(findings, finding);
}

void gsi_finding_name_index(json_t *findings, const char *index)
{
    json_object_set_new(json_array_get(findings, json_array_size(findings) - 1), "index", json_string(index));
}
