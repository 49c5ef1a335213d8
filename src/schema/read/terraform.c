/* The arguments of the AWS provider's table and index resources. */
#include "schema/read/terraform.h"

#include "aws/arn.h"
#include "schema/syntax/hcl_expression.h"
#include "schema/syntax/hcl_scan.h"

/* The file's resources that belong to some table. */
struct attachments {
    struct gsi_node indexes;
    struct gsi_node policies;
};

struct gsi_children *gsi_terraform_list_for(struct gsi_terraform_resources *found, const char *type)
{
    if (strcmp(type, GSI_TERRAFORM_TABLE) == 0)
        return &found->tables;
    if (strcmp(type, GSI_TERRAFORM_POLICY) == 0)
        return &found->policies;
    return strcmp(type, GSI_TERRAFORM_INDEX) == 0 ? &found->indexes : NULL;
}

/* Terraform writes "" for text that is not set. */
static const struct gsi_node *argument(const struct gsi_node *owner, const char *name)
{
    return gsi_node_is(owner, name, "") ? NULL : gsi_node_get(owner, name);
}

/* The same, but a value that the provider fills in later counts as not set. */
static const struct gsi_node *settled(const struct gsi_node *owner, const char *name)
{
    const struct gsi_node *node = argument(owner, name);
    return gsi_node_has_kind(node, GSI_NODE_UNKNOWN) && gsi_after(node->text, GSI_TERRAFORM_LATER) ? NULL
                                                                                                   : node;
}

static void refuse_dynamic(struct gsi_reading *reading, const struct gsi_node *owner, const char *type)
{
    struct gsi_node dynamic = gsi_node_list(reading->document, gsi_node_member(owner, "dynamic"));
    for (size_t i = 0; i < dynamic.count; i++)
        if (gsi_node_member(&dynamic.children[i], type))
            gsi_document_fail(reading->document, dynamic.children[i].place,
                              GSI_HCL_UNKNOWN "a dynamic %s; " GSI_HCL_ADVICE, type);
}

/* The only block of a type that has one at most, or NULL. */
static const struct gsi_node *block(const struct gsi_node *owner, const char *type)
{
    const struct gsi_node *node = gsi_node_get(owner, type);
    if (!gsi_node_has_kind(node, GSI_NODE_LIST))
        return node;
    return node->count ? node->children : NULL;
}

static struct gsi_units read_pair(struct gsi_reading *reading, const struct gsi_node *owner,
                                  const char *reads, const char *writes)
{
    int64_t read = gsi_read_capacity(reading, gsi_node_get(owner, reads));
    return (struct gsi_units){read, gsi_read_capacity(reading, gsi_node_get(owner, writes))};
}

static void read_throughput(struct gsi_reading *reading, const struct gsi_node *owner,
                            struct gsi_throughput *throughput)
{
    const struct gsi_node *units = block(owner, "provisioned_throughput");
    if (!reading->table->on_demand)
        throughput->provisioned =
            units ? read_pair(reading, units, "read_capacity_units", "write_capacity_units")
                  : read_pair(reading, owner, "read_capacity", "write_capacity");
    const struct gsi_node *cap = settled(block(owner, "on_demand_throughput"), "");
    throughput->cap.read = gsi_read_capacity(reading, settled(cap, "max_read_request_units"));
    throughput->cap.write = gsi_read_capacity(reading, settled(cap, "max_write_request_units"));
}

/* Newer providers have key_schema blocks, and compute them and hash_key from each other. */
static void read_key(struct gsi_reading *reading, struct gsi_index *index, const struct gsi_node *owner)
{
    struct gsi_document *document = reading->document;
    refuse_dynamic(reading, owner, "key_schema");
    struct gsi_node parts = gsi_node_list(document, settled(owner, "key_schema"));
    for (size_t i = 0; i < parts.count; i++) {
        const struct gsi_node *part = &parts.children[i];
        bool hash = gsi_read_role(reading, gsi_node_need(document, part, "key_type"));
        gsi_read_key_part(reading, index, gsi_node_need(document, part, "attribute_name"),
                          argument(part, "attribute_type"), hash);
    }
    if (parts.count)
        return;
    gsi_read_key_part(reading, index,
                      index ? argument(owner, "hash_key") : gsi_node_need(document, owner, "hash_key"), NULL,
                      true);
    gsi_read_key_part(reading, index, argument(owner, "range_key"), NULL, false);
}

static void read_index(struct gsi_reading *reading, const struct gsi_node *entry, const char *name,
                       bool local)
{
    static const char *const members[] = {
        "hash_key",           "range_key",     "key_schema",     "projection_type",
        "non_key_attributes", "read_capacity", "write_capacity", NULL};
    gsi_node_check(reading->document, entry, members, false);
    refuse_dynamic(reading, entry, "projection");
    struct gsi_index *index = gsi_read_index(reading, gsi_node_need(reading->document, entry, name), local);
    if (!index)
        return;
    read_key(reading, index, entry);
    const struct gsi_node *projection = block(entry, "projection") ? block(entry, "projection") : entry;
    gsi_read_projection(reading, index, argument(projection, "projection_type"),
                        argument(projection, "non_key_attributes"));
    if (!local)
        read_throughput(reading, entry, &index->throughput);
    gsi_read_index_end(reading, index, entry->place);
}

/* The table's first `separate` indexes came from resources of their own. */
static void read_blocks(struct gsi_reading *reading, const struct gsi_node *blocks, bool local,
                        size_t separate)
{
    struct gsi_node list = gsi_node_list(reading->document, blocks);
    for (size_t i = 0; i < list.count; i++) {
        /* A plan that changes the set of indexes holds a blank one, and a state repeats the separate ones. */
        const struct gsi_node *name = settled(&list.children[i], "name");
        struct gsi_index_list earlier = {reading->table->indexes.at, separate};
        bool repeated = name && name->text && gsi_index_find(&earlier, name->text);
        if (!gsi_node_is(&list.children[i], "name", "") && !repeated)
            read_index(reading, &list.children[i], "name", local);
    }
}

/* An unknown name is the same only where one refers to the other: see terraform_source.c. */
static bool belongs_to(const struct gsi_node *index, const struct gsi_node *table_name)
{
    const struct gsi_node *name = gsi_node_get(index, "table_name");
    if (!name || !name->text || name->kind != table_name->kind)
        return false;
    return name->kind == GSI_NODE_TEXT ? strcmp(name->text, table_name->text) == 0
                                       : name->text == table_name->text;
}

/* Reads the indexes that are resources of their own. */
static void read_separate(struct gsi_reading *reading, const struct gsi_candidate *candidate)
{
    const struct gsi_node *indexes = &((const struct attachments *)candidate->context)->indexes;
    for (size_t i = 0; i < indexes->count; i++) {
        const struct gsi_node *index = &indexes->children[i];
        if (!belongs_to(index, &candidate->name))
            continue;
        gsi_node_text(reading->document, gsi_node_get(index, "count"));
        if (gsi_node_get(index, "for_each"))
            gsi_document_fail(reading->document, index->place, GSI_HCL_UNKNOWN "for_each; " GSI_HCL_ADVICE);
        read_index(reading, index, "index_name", false);
    }
}

/* Override files may add lifecycle blocks, of which the last with this argument counts. */
static bool ignores_gsis(struct gsi_document *document, const struct gsi_node *table)
{
    struct gsi_node ignored = {0};
    struct gsi_node blocks = gsi_node_list(document, gsi_node_get(table, "lifecycle"));
    for (size_t i = 0; i < blocks.count; i++) {
        const struct gsi_node *changes = gsi_node_member(&blocks.children[i], "ignore_changes");
        if (changes)
            ignored = changes->kind == GSI_NODE_LIST ? *changes
                                                     : (struct gsi_node){.children = changes, .count = 1};
    }
    for (size_t i = 0; i < ignored.count; i++) {
        const struct gsi_node *each = &ignored.children[i];
        if (gsi_hcl_is_expression(each, "global_secondary_index") || gsi_hcl_is_expression(each, "all") ||
            gsi_node_is(each, "", "global_secondary_index") || gsi_node_is(each, "", "all"))
            return true;
    }
    return false;
}

/* True unless the file shows that it is another table's, or a stream's. */
static bool may_be_policy_of(const struct gsi_node *policy, const char *address, const char *name)
{
    if (!policy->kind)
        return strcmp(policy->name, address) == 0; /* an input of the module that makes a table */
    const struct gsi_node *arn = gsi_node_member(policy, "resource_arn");
    if (gsi_node_has_kind(arn, GSI_NODE_TEXT))
        return !name || strcmp(gsi_bare_table_name(arn->text), name) == 0;
    char *own = gsi_format("%s.arn", address);
    bool may_be = gsi_hcl_is_expression(arn, own) || !gsi_hcl_is_expression(arn, GSI_TERRAFORM_TABLE ".");
    free(own);
    return may_be;
}

/* A resource that names another table is only a pattern for this one, and Terraform will leave this one
 * alone. */
static void note_management(struct gsi_reading *reading, const struct gsi_candidate *candidate,
                            bool leaves_gsis)
{
    const struct gsi_node *policies = &((const struct attachments *)candidate->context)->policies;
    struct gsi_terraform_input *input = &reading->wanted->terraform;
    const char *own = candidate->name.kind == GSI_NODE_TEXT ? candidate->name.text : NULL;
    const char *name = reading->options->table ? gsi_bare_table_name(reading->options->table) : own;
    if (own && strcmp(own, name) != 0)
        return;
    input->address = gsi_strdup(candidate->id);
    input->table = gsi_table_copy(reading->table);
    input->leaves_gsis = leaves_gsis || ignores_gsis(reading->document, &candidate->body);
    for (size_t i = 0; i < policies->count; i++)
        if (may_be_policy_of(&policies->children[i], candidate->id, name))
            gsi_terraform_list_address(&input->policies, policies->children[i].name);
}

static void read_table(struct gsi_reading *reading, const struct gsi_candidate *candidate);

static bool has_table(const struct gsi_reading *reading, const struct gsi_node *index)
{
    for (size_t i = 0; i < reading->candidate_count; i++)
        if (reading->candidates[i].read == read_table && belongs_to(index, &reading->candidates[i].name))
            return true;
    return false;
}

/* Whether an unknown value is an expression that refers to this resource or module. */
static bool refers_to(const struct gsi_node *value, const char *address)
{
    const char *found = strstr(value->text, address);
    return found && !strspn(found + strlen(address), GSI_HCL_NAME);
}

/* An index whose table is not known may be this one's, which would then seem to need nothing. */
static void refuse_strays(struct gsi_reading *reading, const struct gsi_candidate *candidate)
{
    struct gsi_document *document = reading->document;
    const struct gsi_node *indexes = &((const struct attachments *)candidate->context)->indexes;
    for (size_t i = 0; i < indexes->count; i++) {
        const struct gsi_node *index = &indexes->children[i];
        const struct gsi_node *name = settled(index, "table_name");
        if (!gsi_node_has_kind(name, GSI_NODE_UNKNOWN) ||
            !gsi_document_spend(document, index->place, reading->candidate_count) ||
            has_table(reading, index))
            continue;
        bool is_anothers = gsi_hcl_is_expression(name, GSI_TERRAFORM_TABLE ".") ||
                           gsi_hcl_is_expression(name, "data.") || gsi_hcl_is_expression(name, "module.");
        if (!is_anothers || refers_to(name, candidate->id))
            gsi_document_fail(document, name->place, "%.200s may be an index of this table: %s", index->name,
                              name->text);
    }
}

/* A table of the same name may well exist where add-gsi works instead. A plan or a state gives every
 * resource a Region, and none an alias. */
static void note_place(struct gsi_reading *reading, const struct gsi_node *table)
{
    const char *given = reading->options->region;
    const struct gsi_node *region = settled(table, "region");
    const struct gsi_node *provider = gsi_node_member(table, "provider");
    if (!provider)
        provider = gsi_node_member(table, "providers");
    if (given && gsi_node_has_kind(region, GSI_NODE_TEXT) && strcmp(region->text, given) != 0)
        gsi_reading_note(reading, region->place, "this table is in %.100s, but --region says %s",
                         region->text, given);
    else if (!given && (provider || region))
        gsi_reading_note(reading, provider ? provider->place : region->place,
                         "this table's %s is not used: the Region and the account come from the command "
                         "line, the environment or the "
                         "profile. Give --region to say where it is",
                         provider ? "provider" : "region");
}

static void read_table(struct gsi_reading *reading, const struct gsi_candidate *candidate)
{
    static const char *const members[] = {"attribute",
                                          "global_secondary_index",
                                          "local_secondary_index",
                                          "hash_key",
                                          "range_key",
                                          "billing_mode",
                                          NULL};
    const struct gsi_node *table = &candidate->body;
    if (!gsi_node_check(reading->document, table, members, false))
        return;
    for (size_t i = 0; i < 3; i++)
        refuse_dynamic(reading, table, members[i]);
    reading->definitions = (struct gsi_definitions){gsi_node_get(table, "attribute"), "name", "type"};
    gsi_read_billing(reading, argument(table, "billing_mode"));
    read_throughput(reading, table, &reading->table->throughput);
    read_key(reading, NULL, table);

    note_place(reading, table);
    refuse_strays(reading, candidate);
    read_separate(reading, candidate);
    size_t separate = reading->table->indexes.count;
    /* Newer providers leave the whole list unknown in the plan of a table that declares no GSI. */
    const struct gsi_node *globals = argument(table, "global_secondary_index");
    bool unstated = globals && !settled(table, "global_secondary_index");
    if (!unstated)
        read_blocks(reading, globals, false, separate);
    else if (!separate)
        gsi_reading_note(reading, table->place, "the plan states no GSI for this table");
    read_blocks(reading, argument(table, "local_secondary_index"), true, separate);
    /* Where GSIs are resources of their own, others of them may be in other files. */
    note_management(reading, candidate, separate || unstated);
}

static bool is_offered(const struct gsi_reading *reading, const struct gsi_node *index)
{
    for (size_t i = 0; i < reading->candidate_count; i++)
        if (belongs_to(index, &reading->candidates[i].name))
            return true;
    return false;
}

static void offer(struct gsi_reading *reading, const struct gsi_node *resource,
                  const struct attachments *attachments, bool table)
{
    const struct gsi_node *name =
        table ? argument(resource, "name") : gsi_node_need(reading->document, resource, "table_name");
    const struct gsi_node *each = gsi_node_get(resource, "for_each");
    const struct gsi_node *repeats = each ? each : gsi_node_get(resource, "count");
    bool for_none =
        (gsi_node_has_kind(each, GSI_NODE_MAP) || gsi_node_has_kind(each, GSI_NODE_LIST)) && !each->count;
    gsi_reading_offer(reading,
                      (struct gsi_candidate){
                          .id = resource->name,
                          .name = name ? *name : (struct gsi_node){0},
                          .disabled = for_none || gsi_node_is(resource, "count", "0"),
                          .doubt = gsi_node_has_kind(repeats, GSI_NODE_UNKNOWN) ? repeats->text : NULL,
                          .body = *resource,
                          .context = attachments,
                          .read = table ? read_table : read_separate,
                      });
}

static void offer_unseen(struct gsi_reading *reading, struct gsi_children *parts, bool unlikely)
{
    for (size_t i = 0; i < parts->count; i++)
        gsi_reading_offer_unseen(reading, parts->at[i], unlikely);
    gsi_children_free(parts);
}

bool gsi_offer_terraform(struct gsi_reading *reading, const struct gsi_node *top)
{
    struct gsi_document *document = reading->document;
    struct gsi_terraform_resources found = {0};
    if (!gsi_terraform_find_in_state(reading, top, &found) &&
        !gsi_terraform_find_in_source(reading, top, &found))
        return false;
    struct gsi_node tables = gsi_children_finish(document, &found.tables, GSI_NODE_MAP, top->place);
    struct attachments *attachments = gsi_document_alloc(document, sizeof *attachments);
    attachments->indexes = gsi_children_finish(document, &found.indexes, GSI_NODE_MAP, top->place);
    attachments->policies = gsi_children_finish(document, &found.policies, GSI_NODE_MAP, top->place);
    const struct gsi_node *indexes = &attachments->indexes;
    for (size_t i = 0; i < tables.count; i++)
        offer(reading, &tables.children[i], attachments, true);
    for (size_t i = 0;
         i < indexes->count && gsi_document_spend(document, top->place, reading->candidate_count); i++)
        if (!is_offered(reading, &indexes->children[i]))
            offer(reading, &indexes->children[i], attachments, false);
    offer_unseen(reading, &found.unseen, false);
    offer_unseen(reading, &found.unlikely, true);
    return true;
}
