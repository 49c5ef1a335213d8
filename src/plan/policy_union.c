#include "plan/policy_union.h"

#include "schema/table.h"

static bool differ_only_in_resources(json_t *a, json_t *b)
{
    const char *name;
    json_t *value;
    json_object_foreach (a, name, value)
        if (strcmp(name, "Resource") != 0 && !json_equal(value, json_object_get(b, name)))
            return false;
    return json_object_size(a) == json_object_size(b);
}

/* A new array, of a Resource that is one string or several. */
static json_t *resources_of(const json_t *statement)
{
    json_t *resource = json_object_get(statement, "Resource");
    return json_is_array(resource) ? json_copy(resource) : json_pack("[O]", resource);
}

static void add_resources(json_t *statement, const json_t *other)
{
    json_t *all = resources_of(statement), *more = resources_of(other);
    for (size_t i = 0; i < json_array_size(more); i++)
        if (!gsi_names_have(all, json_string_value(json_array_get(more, i))))
            json_array_append(all, json_array_get(more, i));
    if (json_array_size(all) > 1)
        json_object_set(statement, "Resource", all);
    json_decref(all);
    json_decref(more);
}

static void add_statements(json_t *all, json_t *policy)
{
    json_object_set(all, "Version", json_object_get(policy, "Version"));
    json_t *statements = gsi_json_array_in(all, "Statement");
    size_t i;
    json_t *statement;
    json_array_foreach (json_object_get(policy, "Statement"), i, statement) {
        size_t at = 0;
        while (at < json_array_size(statements) &&
               !differ_only_in_resources(json_array_get(statements, at), statement))
            at++;
        if (at < json_array_size(statements))
            add_resources(json_array_get(statements, at), statement);
        else
            json_array_append_new(statements, json_deep_copy(statement));
    }
}

void gsi_policy_unite(json_t *all, json_t *policy)
{
    static const char *const sides[] = {"source", "target"};
    if (json_object_get(policy, "Statement"))
        add_statements(all, policy);
    for (size_t i = 0; i < GSI_COUNT(sides); i++)
        if (json_object_get(policy, sides[i]))
            add_statements(gsi_json_object_in(all, sides[i]), json_object_get(policy, sides[i]));
}
