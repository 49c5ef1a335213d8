#include "schema/read/derivation.h"

#include <strings.h>

/* Adds each member as the text NAME=VALUE that its flag would take. */
static void read_assignments(struct gsi_reading *reading, const struct gsi_node *map, enum gsi_term_kind kind)
{
    for (size_t i = 0; gsi_node_expect(reading->document, map, GSI_NODE_MAP) && i < map->count; i++) {
        const struct gsi_node *member = &map->children[i];
        struct gsi_error fault = {0};
        if (member->kind == GSI_NODE_MAP)
            gsi_fail(&fault, GSI_E_FILE,
                     "%s must be text; put quotes around a value that starts with a brace", member->name);
        else if (member->cut_short)
            gsi_fail(&fault, GSI_E_FILE,
                     "YAML takes all from \" #\" on as a comment, which leaves %s as \"%.300s\"; put quotes "
                     "around the value",
                     member->name, member->text);
        else if (strchr(member->name, '='))
            gsi_fail(&fault, GSI_E_FILE, "an attribute with '=' in its name cannot be used here");
        else if (gsi_node_expect(reading->document, member, GSI_NODE_TEXT)) {
            char *text = gsi_format("%s=%s", member->name, member->text);
            gsi_wanted_add_term(reading->wanted, kind, text, &fault);
            free(text);
        }
        gsi_reading_fail_at(reading, member->place, &fault);
    }
}

static void note_constants(struct gsi_reading *reading, const struct gsi_node *rules)
{
    for (size_t i = 0; gsi_node_has_kind(rules, GSI_NODE_MAP) && i < rules->count; i++) {
        const struct gsi_node *rule = &rules->children[i];
        if (rule->kind == GSI_NODE_TEXT && rule->unquoted && !strchr(rule->text, '{'))
            gsi_reading_note(
                reading, rule->place,
                "every item gets the same %.300s, \"%.300s\". Put quotes around the value, whether "
                "that is meant or not: without them, YAML drops all from \" #\" on",
                rule->name, rule->text);
    }
}

static void read_removals(struct gsi_reading *reading, const struct gsi_node *node)
{
    struct gsi_node names = gsi_node_has_kind(node, GSI_NODE_TEXT)
                                ? (struct gsi_node){.children = node, .count = 1}
                                : gsi_node_list(reading->document, node);
    for (size_t i = 0; i < names.count; i++) {
        struct gsi_error fault = {0};
        if (gsi_node_expect(reading->document, &names.children[i], GSI_NODE_TEXT))
            gsi_wanted_add_term(reading->wanted, GSI_TERM_REMOVE, names.children[i].text, &fault);
        gsi_reading_fail_at(reading, names.children[i].place, &fault);
    }
}

/* Returns how many rules it has read. */
static size_t read_rules(struct gsi_reading *reading, const struct gsi_node *holder)
{
    size_t before = gsi_derivation_count(reading->wanted->derivation);
    read_assignments(reading, gsi_node_get(holder, "Derive"), GSI_TERM_DERIVE);
    note_constants(reading, gsi_node_get(holder, "Derive"));
    read_removals(reading, gsi_node_get(holder, "Remove"));
    return gsi_derivation_count(reading->wanted->derivation) - before;
}

/* A null member counts as absent elsewhere, but absent conditions select every item. */
static void read_conditions(struct gsi_reading *reading, const struct gsi_node *holder, const char *name,
                            enum gsi_term_kind kind)
{
    for (size_t i = 0; i < holder->count; i++) {
        const struct gsi_node *member = &holder->children[i];
        if (strcasecmp(member->name, name) == 0 && !member->count && !member->text)
            gsi_document_fail(reading->document, member->place, "%s is empty; indent a condition under it%s",
                              name, kind == GSI_TERM_WHERE ? ", or remove it to derive for every item" : "");
    }
    read_assignments(reading, gsi_node_get(holder, name), kind);
}

static void read_group(struct gsi_reading *reading, const struct gsi_node *group)
{
    static const char *const members[] = {"When", "Derive", "Remove", NULL};
    struct gsi_document *document = reading->document;
    if (!gsi_node_check(document, group, members, true))
        return;
    read_conditions(reading, group, "When", GSI_TERM_WHEN);
    if (!gsi_node_need(document, group, "When") || !gsi_document_ok(document))
        return;
    if (read_rules(reading, group))
        gsi_derivation_end_group(reading->wanted->derivation, document->error);
    else
        gsi_document_fail(document, group->place, "this group has no rule; give it Derive or Remove");
}

void gsi_read_derivation(struct gsi_reading *reading, const struct gsi_node *top)
{
    const struct gsi_node *where = gsi_node_get(top, "Where");
    struct gsi_node groups = gsi_node_list(reading->document, gsi_node_get(top, "Groups"));
    read_rules(reading, top);
    for (size_t i = 0; i < groups.count && gsi_document_ok(reading->document); i++)
        read_group(reading, &groups.children[i]);
    read_conditions(reading, top, "Where", GSI_TERM_WHERE);
    if (where && !gsi_derivation_count(reading->wanted->derivation))
        gsi_document_fail(reading->document, where->place, "Where limits Derive, and there is no Derive");
}
