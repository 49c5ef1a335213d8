/* CloudFormation templates, which is also what SAM takes and CDK makes. */
#include "schema/read/intrinsic.h"

/* What a global table starts with: a fixed number, or else where auto scaling begins. */
static int64_t read_scaled_units(struct gsi_reading *reading, const struct gsi_node *fixed,
                                 const struct gsi_node *scaling)
{
    const struct gsi_node *seed = gsi_node_get(scaling, "SeedCapacity");
    if (fixed)
        return gsi_read_capacity(reading, fixed);
    return gsi_read_capacity(reading, seed ? seed : gsi_node_get(scaling, "MinCapacity"));
}

/* Read capacity is set for each Region, and the first stands for all. An index's is left to follow the
 * table's, since the low end of an auto scaling range would starve it. */
static void read_global_capacity(struct gsi_reading *reading, const struct gsi_node *properties)
{
    const struct gsi_node *replicas = gsi_node_get(properties, "Replicas");
    const struct gsi_node *replica = gsi_node_has_kind(replicas, GSI_NODE_LIST) ? replicas->children : NULL;
    const struct gsi_node *reads =
        replicas && replicas->count ? gsi_node_get(replica, "ReadProvisionedThroughputSettings") : NULL;
    const struct gsi_node *writes = gsi_node_get(properties, "WriteProvisionedThroughputSettings");
    struct gsi_units *units = &reading->table->throughput.provisioned;
    if (!writes || reading->table->on_demand)
        return;
    units->read = read_scaled_units(reading, gsi_node_get(reads, "ReadCapacityUnits"),
                                    gsi_node_get(reads, "ReadCapacityAutoScalingSettings"));
    units->write = read_scaled_units(reading, NULL, gsi_node_get(writes, "WriteCapacityAutoScalingSettings"));
}

static struct gsi_node resolve_properties(struct gsi_reading *reading, const struct gsi_candidate *candidate)
{
    return gsi_intrinsic_resolve(reading, candidate->context, gsi_node_get(&candidate->body, "Properties"));
}

static void read_table(struct gsi_reading *reading, const struct gsi_candidate *candidate)
{
    if (!gsi_node_need(reading->document, &candidate->body, "Properties"))
        return;
    struct gsi_node properties = resolve_properties(reading, candidate);
    gsi_read_api_table(reading, &properties);
    gsi_node_need(reading->document, &properties, "KeySchema");
    read_global_capacity(reading, &properties);
}

/* SAM's table with one key attribute, "id" unless it says otherwise, and no indexes. */
static void read_simple_table(struct gsi_reading *reading, const struct gsi_candidate *candidate)
{
    static const char *const types[][2] = {{"String", "S"}, {"Number", "N"}, {"Binary", "B"}};
    struct gsi_node properties = resolve_properties(reading, candidate);
    const struct gsi_node *key = gsi_node_get(&properties, "PrimaryKey");
    const struct gsi_node *name = gsi_node_need(reading->document, key, "Name");
    const struct gsi_node *spelt = gsi_node_need(reading->document, key, "Type");
    struct gsi_node id = {.kind = GSI_NODE_TEXT, .place = candidate->body.place, .text = "id"};
    struct gsi_node type = spelt ? *spelt : gsi_node_of_text(reading->document, id.place, gsi_span_of("S"));
    for (size_t i = 0; i < GSI_COUNT(types); i++)
        if (gsi_node_is(spelt, "", types[i][0]))
            type.text = types[i][1];
    gsi_read_key_part(reading, NULL, name ? name : &id, &type, true);
    reading->table->on_demand = !gsi_node_get(&properties, "ProvisionedThroughput");
    gsi_read_api_throughput(reading, &properties, &reading->table->throughput);
}

/* A resource that is unknown may be the table that the user means, so it is offered too. */
static void offer_resource(struct gsi_reading *reading, const struct gsi_node *template,
                           const struct gsi_node *resource)
{
    bool simple = gsi_node_is(resource, "Type", "AWS::Serverless::SimpleTable");
    if (!simple && !gsi_node_is(resource, "Type", "AWS::DynamoDB::Table") &&
        !gsi_node_is(resource, "Type", "AWS::DynamoDB::GlobalTable") && resource->kind != GSI_NODE_UNKNOWN)
        return;
    gsi_reading_offer(
        reading,
        (struct gsi_candidate){
            .id = resource->name,
            .name = gsi_intrinsic_resolve(reading, template, gsi_node_get(resource, "Properties.TableName")),
            .disabled = gsi_intrinsic_rules_out(reading, template, gsi_node_get(resource, "Condition")),
            .body = *resource,
            .context = template,
            .read = simple ? read_simple_table : read_table,
        });
}

static bool is_resource(const struct gsi_node *node)
{
    return node->kind == GSI_NODE_MAP && gsi_node_get(node, "Type") && gsi_node_get(node, "Properties");
}

bool gsi_offer_cloudformation(struct gsi_reading *reading, const struct gsi_node *top)
{
    /* Projects split templates, so a file may hold only the resources, or only one. */
    const struct gsi_node *resources = gsi_node_get(top, "Resources");
    if (!resources && top->kind == GSI_NODE_MAP && top->count && is_resource(top->children))
        resources = top;
    if (!resources && is_resource(top))
        offer_resource(reading, top, top);
    else if (!gsi_node_has_kind(resources, GSI_NODE_MAP))
        return gsi_node_get(top, "AWSTemplateFormatVersion") != NULL;

    gsi_intrinsic_declare(reading, top);
    for (size_t i = 0; resources && i < resources->count && gsi_document_ok(reading->document); i++)
        offer_resource(reading, top, &resources->children[i]);
    return true;
}
