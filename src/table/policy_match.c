#include "table/policy_match.h"

/* The service reorders lists, and spells a list of one as its element. */
static bool has_element(const json_t *list, const json_t *element)
{
    for (size_t i = 0; i < json_array_size(list); i++)
        if (gsi_policy_part_is(json_array_get(list, i), element))
            return true;
    return !json_is_array(list) && gsi_policy_part_is(list, element);
}

static bool has_elements(const json_t *list, const json_t *elements)
{
    for (size_t i = 0; i < json_array_size(elements); i++)
        if (!has_element(list, json_array_get(elements, i)))
            return false;
    return json_is_array(elements) || has_element(list, elements);
}

bool gsi_policy_part_is(const json_t *a, const json_t *b)
{
    if (json_is_array(a) || json_is_array(b))
        return has_elements(a, b) && has_elements(b, a);
    if (!json_is_object(a) || !json_is_object(b))
        return json_equal(a, b);
    const char *name = NULL;
    const json_t *member = NULL;
    json_object_foreach ((json_t *)a, name, member)
        if (!gsi_policy_part_is(member, json_object_get(b, name)))
            return false;
    return json_object_size(a) == json_object_size(b);
}

bool gsi_policy_covers(const json_t *present, const json_t *wanted)
{
    return has_elements(json_object_get(present, "Statement"), json_object_get(wanted, "Statement"));
}
