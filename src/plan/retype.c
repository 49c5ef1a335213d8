#include "plan/retype.h"

static void retype_key(struct gsi_key_schema *key, const char *attribute, enum gsi_type type)
{
    for (size_t i = 0; i < key->count; i++)
        if (strcmp(key->parts[i].name, attribute) == 0)
            key->parts[i].type = type;
}

struct gsi_table *gsi_table_retyped(const struct gsi_table *table, const struct gsi_derivation *derivation)
{
    struct gsi_table *retyped = gsi_table_copy(table);
    const struct gsi_term *rule;
    for (size_t i = 0; (rule = gsi_derivation_rule(derivation, i)); i++) {
        enum gsi_type type = gsi_derivation_type(derivation, i);
        if (!type || !gsi_derivation_replaces_input(derivation, i))
            continue;
        retype_key(&retyped->key, rule->attribute, type);
        for (size_t k = 0; k < retyped->indexes.count; k++)
            retype_key(&retyped->indexes.at[k].key, rule->attribute, type);
    }
    return retyped;
}

bool gsi_settle_derived_type(const struct gsi_table *source, const struct gsi_derivation *derivation,
                             struct gsi_key_part *part, struct gsi_error *error)
{
    const struct gsi_term *rule;
    for (size_t i = 0; (rule = gsi_derivation_rule(derivation, i)); i++) {
        if (rule->kind != GSI_TERM_DERIVE || strcmp(rule->attribute, part->name) != 0)
            continue;
        enum gsi_type type = gsi_derivation_type(derivation, i);
        if (!type)
            type = gsi_attribute_type(&source->key, &source->indexes,
                                      gsi_derivation_input(derivation, i, 0).whole);
        if (!part->type)
            part->type = type;
        if (type && type != part->type)
            return gsi_fail(
                error, GSI_E_USAGE,
                "--derive makes \"%s\" %s, but a key takes it as %s. A template keeps a type only "
                "if it is one attribute alone; {a|number} gives an N, and all else an S",
                part->name, gsi_type_name(type), gsi_type_name(part->type));
    }
    return true;
}
