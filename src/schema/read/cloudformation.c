/* CloudFormation templates, which is also what SAM takes and CDK makes. */
#include "schema/read/intrinsic.h"
#include "schema/syntax/evaluate.h"
#include "schema/syntax/parse.h"

#define READS "ReadProvisionedThroughputSettings"
#define SIMPLE_TABLE "AWS::Serverless::SimpleTable"

/* What a global table starts with: a fixed number, or else where auto scaling begins. */
static int64_t read_scaled_units(struct gsi_reading *reading, const struct gsi_node *fixed,
                                 const struct gsi_node *scaling)
{
    const struct gsi_node *seed = gsi_node_get(scaling, "SeedCapacity");
    if (fixed)
        return gsi_read_capacity(reading, fixed);
    return gsi_read_capacity(reading, seed ? seed : gsi_node_get(scaling, "MinCapacity"));
}

/* Read capacity is set for each Region. Without the one that --region names, the first stands for all. */
static const struct gsi_node *choose_replica(struct gsi_reading *reading, const struct gsi_node *replicas)
{
    const char *region = reading->options->region;
    if (!gsi_node_has_kind(replicas, GSI_NODE_LIST))
        return replicas;
    for (size_t i = 0; region && i < replicas->count; i++)
        if (gsi_node_is(&replicas->children[i], "Region", region))
            return &replicas->children[i];
    if (replicas->count > 1)
        gsi_reading_note(reading, replicas->place,
                         "read capacity is taken from the first replica; --region chooses another");
    return replicas->count ? replicas->children : NULL;
}

/* Only a fixed number counts for an index, since the low end of an auto scaling range would starve it. */
static void read_index_reads(struct gsi_reading *reading, const struct gsi_node *owner)
{
    const struct gsi_node *entries = gsi_node_get(owner, "GlobalSecondaryIndexes");
    if (gsi_node_has_kind(entries, GSI_NODE_UNKNOWN)) {
        gsi_read_capacity(reading, entries);
        return;
    }
    struct gsi_node list = gsi_node_list(reading->document, entries);
    for (size_t i = 0; i < list.count; i++) {
        const struct gsi_node *name = gsi_node_get(&list.children[i], "IndexName");
        const struct gsi_node *fixed = gsi_node_get(&list.children[i], READS ".ReadCapacityUnits");
        struct gsi_index *index = gsi_node_has_kind(name, GSI_NODE_TEXT)
                                      ? gsi_index_find(&reading->table->indexes, name->text)
                                      : NULL;
        if (index && fixed)
            index->throughput.provisioned.read = gsi_read_capacity(reading, fixed);
        else if (fixed && gsi_node_has_kind(name, GSI_NODE_UNKNOWN))
            gsi_read_capacity(reading, name);
    }
}

static void read_global_capacity(struct gsi_reading *reading, const struct gsi_node *properties)
{
    const struct gsi_node *writes = gsi_node_get(properties, "WriteProvisionedThroughputSettings");
    if (!writes || reading->table->on_demand)
        return;
    const struct gsi_node *replica = choose_replica(reading, gsi_node_get(properties, "Replicas"));
    const struct gsi_node *reads = gsi_node_get(gsi_node_get(replica, READS) ? replica : properties, READS);
    struct gsi_units *units = &reading->table->throughput.provisioned;
    units->read = read_scaled_units(reading, gsi_node_get(reads, "ReadCapacityUnits"),
                                    gsi_node_get(reads, "ReadCapacityAutoScalingSettings"));
    units->write = read_scaled_units(reading, NULL, gsi_node_get(writes, "WriteCapacityAutoScalingSettings"));
    read_index_reads(reading, properties);
    read_index_reads(reading, replica);
}

/* SAM's settings have a section for each environment, so only the user knows which one counts. */
static void note_overrides(struct gsi_reading *reading, const char *file, json_t *defaulted)
{
    struct gsi_place place = {.file = gsi_path_beside(reading->document, reading->options->path, file)};
    const char *text = gsi_reading_glance(reading, place.file);
    const char *overrides = text ? strstr(text, "parameter_overrides") : NULL;
    for (void *at = json_object_iter(defaulted);
         at && overrides && gsi_document_spend(reading->document, place, strlen(overrides));
         at = json_object_iter_next(defaulted, at)) {
        const char *name = json_object_iter_key(at);
        if (strstr(overrides, name))
            gsi_reading_note(
                reading, place,
                "this file is not read, and the table depends on the default of %.200s. If a deploy "
                "gives it another value, add --param %.200s=VALUE",
                name, name);
    }
}

static void note_defaults(struct gsi_reading *reading, const struct gsi_candidate *candidate)
{
    static const char *const files[] = {"samconfig.toml", "samconfig.yaml", "samconfig.yml"};
    static const char *const members[] = {"TableName",
                                          "KeySchema",
                                          "PrimaryKey",
                                          "AttributeDefinitions",
                                          "GlobalSecondaryIndexes",
                                          "LocalSecondaryIndexes"};
    const struct gsi_node *properties = gsi_node_get(&candidate->body, "Properties");
    reading->defaulted = json_object();
    for (size_t i = reading->options->table ? 1 : 0; i < GSI_COUNT(members); i++)
        gsi_intrinsic_resolve(reading, candidate->context, gsi_node_get(properties, members[i]));
    for (size_t i = 0; json_object_size(reading->defaulted) && i < GSI_COUNT(files); i++)
        note_overrides(reading, files[i], reading->defaulted);
    json_decref(reading->defaulted);
    reading->defaulted = NULL;
}

static struct gsi_node resolve_properties(struct gsi_reading *reading, const struct gsi_candidate *candidate)
{
    if (strcmp(reading->options->path, "-") != 0)
        note_defaults(reading, candidate);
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

/* Amplify's own resources take CreateTable's members, in another letter case. */
static const char *const table_types[] = {"AWS::DynamoDB::Table", "AWS::DynamoDB::GlobalTable", SIMPLE_TABLE,
                                          "Custom::AmplifyDynamoDBTable",
                                          "Custom::ImportedAmplifyDynamoDBTable"};

static bool is_table(const struct gsi_node *resource)
{
    for (size_t i = 0; i < GSI_COUNT(table_types); i++)
        if (gsi_node_is(resource, "Type", table_types[i]))
            return true;
    return false;
}

/* Two resources under one id matter only if one of them is a table. */
static bool may_be_table(const struct gsi_node *resource)
{
    for (; resource->conflict; resource = &resource->conflict->earlier)
        if (may_be_table(&resource->conflict->later))
            return true;
    return resource->kind == GSI_NODE_UNKNOWN || is_table(resource);
}

static bool mentions_table(struct gsi_document *document, const struct gsi_node *node)
{
    bool found = node->kind == GSI_NODE_MAP && is_table(node);
    for (size_t i = 0; !found && i < node->count && gsi_document_spend(document, node->place, 1); i++)
        found = mentions_table(document, &node->children[i]);
    return found;
}

static const char *text_at(const struct gsi_node *node, const char *path)
{
    node = gsi_node_get(node, path);
    return gsi_node_has_kind(node, GSI_NODE_TEXT) ? node->text : "";
}

/* The other template decides if it is at hand, as it is for SAM and in cdk.out. Otherwise the names do. */
static bool brings_table(struct gsi_reading *reading, const struct gsi_node *resource)
{
    static const char *const sources[] = {"Properties.TemplateURL", "Properties.Location",
                                          "Metadata.aws:asset:path", "Parameters.Location", "Type"};
    bool suggested = strcasestr(resource->name, "dynamo") != NULL;
    for (size_t i = 0; i < GSI_COUNT(sources); i++) {
        const char *source = text_at(resource, sources[i]);
        const char *text =
            gsi_reading_glance(reading, gsi_path_beside(reading->document, reading->options->path, source));
        for (size_t t = 0; text && t < GSI_COUNT(table_types); t++)
            if (strstr(text, table_types[t]))
                return true;
        if (text)
            return false;
        suggested = suggested || strcasestr(source, "dynamo");
    }
    return suggested;
}

/* Nested stacks, modules, loops and macros make resources that the template does not show. */
static void offer_maker(struct gsi_reading *reading, const struct gsi_node *template,
                        const struct gsi_node *resource)
{
    bool nested = gsi_node_is(resource, "Type", "AWS::CloudFormation::Stack") ||
                  gsi_node_is(resource, "Type", "AWS::Serverless::Application");
    bool loop = gsi_after(resource->name, "Fn::ForEach") && mentions_table(reading->document, resource);
    bool included =
        strcmp(resource->name, "Fn::Transform") == 0 || gsi_path_ends(text_at(resource, "Type"), "::MODULE");
    if (!nested && !loop && !included)
        return;
    struct gsi_node made = gsi_intrinsic_condition(reading, template, gsi_node_get(resource, "Condition"));
    struct gsi_node why =
        gsi_node_unknown(reading->document, resource->place,
                         nested ? "%.200s is a nested stack; pass its own template"
                                : "only CloudFormation can work out %.200s; pass the processed template",
                         resource->name);
    gsi_reading_offer_unseen(reading, gsi_node_named(resource->name, why),
                             gsi_node_is(&made, "", "false") || !(loop || brings_table(reading, resource)));
}

/* CloudFormation makes up a name where the template has none. --param gives it by the id, as Ref does. */
static struct gsi_node name_of(struct gsi_reading *reading, const struct gsi_node *template,
                               const struct gsi_node *resource, bool takes_name)
{
    struct gsi_node own =
        gsi_intrinsic_resolve(reading, template, gsi_node_get(resource, "Properties.TableName"));
    struct gsi_node given =
        takes_name ? gsi_reading_parameter(reading, resource->place, resource->name) : (struct gsi_node){0};
    if (given.kind != GSI_NODE_TEXT)
        return own;
    if (own.kind != GSI_NODE_TEXT || strcmp(own.text, given.text) == 0)
        return given;
    return gsi_node_unknown(
        reading->document, own.place,
        "--param %.200s says %.300s, but the file's parameters lead to %.300s; give those of that deploy too",
        resource->name, given.text, own.text);
}

static void offer_resource(struct gsi_reading *reading, const struct gsi_node *template,
                           const struct gsi_node *resource)
{
    if (resource->kind == GSI_NODE_UNKNOWN) {
        if (may_be_table(resource))
            gsi_reading_offer_unseen(reading, *resource, false);
        return;
    }
    if (!is_table(resource)) {
        if (resource->name)
            offer_maker(reading, template, resource);
        return;
    }
    struct gsi_node made = gsi_intrinsic_condition(reading, template, gsi_node_get(resource, "Condition"));
    bool takes_name =
        resource->name &&
        !gsi_evaluate_lookup(reading->document, gsi_node_get(template, "Parameters"), resource->name);
    gsi_reading_offer(
        reading, (struct gsi_candidate){
                     .id = resource->name,
                     .name = name_of(reading, template, resource, takes_name),
                     .disabled = gsi_node_is(&made, "", "false"),
                     .doubt = made.kind == GSI_NODE_UNKNOWN ? made.text : NULL,
                     .takes_name = takes_name,
                     .body = *resource,
                     .context = template,
                     .read = gsi_node_is(resource, "Type", SIMPLE_TABLE) ? read_simple_table : read_table,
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
