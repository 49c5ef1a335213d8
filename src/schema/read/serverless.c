/* serverless.yml: its `resources` are a CloudFormation template once its variables are filled in. */
#include <limits.h>

#include "base/text_file.h"
#include "schema/read/serverless_env.h"
#include "schema/syntax/evaluate.h"
#include "schema/syntax/parse.h"

struct service {
    struct gsi_reading *reading;
    const struct gsi_node *top;
    struct gsi_children files; /* those read so far, named by their paths */
    struct gsi_serverless_env env;
    bool finding_stage; /* for the name of a .env file */
    bool stage_noted;
};

/* The value at names joined by dots; null if there is none. Only what lies on the way is worked out. */
static struct gsi_node follow(const struct gsi_evaluator *evaluator, const struct gsi_node *start,
                              const char *path)
{
    struct gsi_node node = *start;
    bool resolved = false;
    while (*path) {
        if (node.kind == GSI_NODE_TEXT && !resolved) {
            node = gsi_evaluate(evaluator, &node);
            resolved = true;
        }
        size_t length = strcspn(path, ".");
        const char *name = gsi_document_keep(evaluator->document, (struct gsi_span){path, length});
        const struct gsi_node *next = gsi_evaluate_lookup(evaluator->document, &node, name);
        int64_t position = 0;
        if (node.kind == GSI_NODE_LIST && gsi_units_parse(name, &position) && (size_t)position < node.count)
            next = &node.children[position];
        if (!next)
            return (struct gsi_node){0};
        node = *next;
        path += length + (path[length] == '.');
    }
    return resolved ? node : gsi_evaluate(evaluator, &node);
}

static const struct gsi_node *load_once(struct service *service, const char *path)
{
    struct gsi_document *document = service->reading->document;
    if (!gsi_children_find(&service->files, path)) {
        struct gsi_node tops = gsi_load(document, path);
        struct gsi_node file = tops.count ? tops.children[0] : (struct gsi_node){.place = {.file = path}};
        file.name = path;
        gsi_children_add(document, &service->files, file);
    }
    return gsi_children_find(&service->files, path);
}

/* `text` is "PATH)" or "PATH):names". A relative path starts where serverless.yml is. */
static struct gsi_node from_file(const struct gsi_evaluator *evaluator, struct gsi_place place,
                                 const char *text)
{
    struct service *service = evaluator->context;
    size_t length = strcspn(text, ")");
    const char *path =
        gsi_path_beside(evaluator->document, service->reading->options->path,
                        gsi_document_keep(evaluator->document, (struct gsi_span){text, length}));

    if (!gsi_path_ends(path, ".yml") && !gsi_path_ends(path, ".yaml") && !gsi_path_ends(path, ".json"))
        return gsi_node_unknown(evaluator->document, place,
                                "%.300s is not YAML or JSON; pass the output of `serverless print`", path);
    if (!gsi_document_spend(evaluator->document, place, 10 * GSI_KB) ||
        gsi_path_kind(path) == GSI_PATH_ABSENT)
        return (struct gsi_node){0};
    return follow(evaluator, load_once(service, path), text + length + strspn(text + length, "):"));
}

/* The stage or the Region: as given, or else as the provider says, or else the framework's default. */
static struct gsi_node setting(const struct gsi_evaluator *evaluator, struct gsi_place place,
                               const char *name, const char *fallback)
{
    struct service *service = evaluator->context;
    struct gsi_node value = gsi_reading_parameter(service->reading, place, name);
    const struct gsi_node *provider = gsi_node_get(service->top, "provider");
    if (!value.kind && provider)
        value = follow(evaluator, provider, name);
    return value.kind ? value : gsi_node_of_text(evaluator->document, place, gsi_span_of(fallback));
}

static struct gsi_node stage_parameter(const struct gsi_evaluator *evaluator, struct gsi_place place,
                                       const char *name)
{
    struct service *service = evaluator->context;
    struct gsi_node stage = setting(evaluator, place, "stage", "dev");
    if (stage.kind != GSI_NODE_TEXT)
        return stage;
    struct gsi_node value = {0};
    for (unsigned i = 0; i < 4 && !value.kind; i++) {
        const char *owner = i < 2 ? stage.text : "default";
        char *path =
            i % 2 ? gsi_format("params.%s.%s", owner, name) : gsi_format("stages.%s.params.%s", owner, name);
        value = follow(evaluator, service->top, path);
        free(path);
    }
    return value;
}

static struct gsi_node from_environment(const struct gsi_evaluator *evaluator, struct gsi_place place,
                                        const char *name)
{
    struct service *service = evaluator->context;
    if (service->finding_stage || getenv(name))
        return gsi_serverless_env_get(&service->env, place, NULL, name);
    service->finding_stage = true;
    struct gsi_node stage = setting(evaluator, place, "stage", "dev");
    service->finding_stage = false;
    if (stage.kind == GSI_NODE_TEXT)
        return gsi_serverless_env_get(&service->env, place, stage.text, name);
    /* Any value in .env, and any fallback, may give way to the stage's own file. */
    return gsi_serverless_env_is_on(service->top) ? stage
                                                  : gsi_serverless_env_get(&service->env, place, NULL, name);
}

/* Older services write `service: {name: NAME}`, and either spelling of the reference gives the name. */
static struct gsi_node from_self(const struct gsi_evaluator *evaluator, const char *path)
{
    const struct service *service = evaluator->context;
    if (strcmp(path, "service") != 0 && strcmp(path, "service.name") != 0 &&
        strcmp(path, "serviceObject.name") != 0)
        return follow(evaluator, service->top, path);
    bool older = gsi_node_has_kind(gsi_node_member(service->top, "service"), GSI_NODE_MAP);
    return follow(evaluator, service->top, older ? "service.name" : "service");
}

/* The name under which --param supplies a variable. */
static const char *parameter_name(const char *source)
{
    static const char *const prefixes[] = {"opt:", "env:", "param:"};
    for (size_t i = 0; i < GSI_COUNT(prefixes); i++)
        if (gsi_after(source, prefixes[i]))
            return gsi_after(source, prefixes[i]);
    return source;
}

/* Those who give a stage expect its table, but the framework leaves provider.stage as it is written. */
static void note_fixed_stage(struct service *service, struct gsi_place place, const struct gsi_node *written)
{
    struct gsi_node given = gsi_reading_parameter(service->reading, place, "stage");
    if (service->stage_noted || given.kind != GSI_NODE_TEXT || written->kind != GSI_NODE_TEXT ||
        strcmp(given.text, written->text) == 0)
        return;
    service->stage_noted = true;
    gsi_reading_note(
        service->reading, place,
        "${self:provider.stage} keeps the file's value, whatever stage is given. If a deploy gives it "
        "that stage, add --param self:provider.stage=%.100s",
        given.text);
}

/* Null if the source has no such value, so that a fallback applies; unknown if only AWS can tell. */
static struct gsi_node from_source(const struct gsi_evaluator *evaluator, struct gsi_place place,
                                   const char *source)
{
    struct service *service = evaluator->context;
    const char *name = parameter_name(source);
    struct gsi_node value = gsi_reading_parameter(service->reading, place, name);
    if (value.kind)
        return value;
    const char *region = service->reading->options->region;
    if (region && (strcmp(source, "opt:region") == 0 || strcmp(source, "aws:region") == 0))
        return gsi_node_of_text(evaluator->document, place, gsi_span_of(region));
    if (gsi_after(source, "self:"))
        value = from_self(evaluator, gsi_after(source, "self:"));
    if (strcmp(source, "self:provider.stage") == 0)
        note_fixed_stage(service, place, &value);
    if (strcmp(source, "sls:stage") == 0 || (!value.kind && strcmp(source, "self:provider.stage") == 0))
        return setting(evaluator, place, "stage", "dev");
    if (strcmp(source, "aws:region") == 0)
        return setting(evaluator, place, "region", "us-east-1");
    if (gsi_after(source, "file("))
        return from_file(evaluator, place, gsi_after(source, "file("));
    if (gsi_after(source, "param:"))
        return stage_parameter(evaluator, place, name);
    if (gsi_after(source, "env:"))
        return from_environment(evaluator, place, name);
    if (name != source || gsi_after(source, "self:"))
        return value;
    return gsi_reading_require(service->reading, place, source, "is looked up when the service is deployed");
}

/* The text up to the next comma outside quotes and braces, without spaces around it. */
static const char *take_alternative(struct gsi_document *document, const char **at)
{
    const char *start = *at + strspn(*at, " ");
    const char *end = start;
    char quote = '\0';
    for (int depth = 0; *end && (*end != ',' || depth > 0 || quote); end++) {
        if (quote ? *end == quote : *end == '\'' || *end == '"')
            quote = (char)(quote ? '\0' : *end);
        depth += (*end == '{') - (*end == '}');
    }
    *at = end + (*end == ',');
    while (end > start && end[-1] == ' ')
        end--;
    return gsi_document_keep(document, (struct gsi_span){start, (size_t)(end - start)});
}

static bool names_source(const char *text)
{
    size_t length = strspn(text, GSI_LETTERS GSI_DIGITS "_-");
    return length && (text[length] == '(' || (text[length] == ':' && text[length + 1] != ':'));
}

/* The framework passes over spaces after the colon, as in "opt: stage". */
static const char *without_gap(struct gsi_document *document, const char *source)
{
    size_t type = strspn(source, GSI_LETTERS GSI_DIGITS "_-");
    if (!gsi_after(source + type, ": "))
        return source;
    const char *address = source + type + 1;
    return gsi_document_take(document,
                             gsi_format("%.*s:%s", (int)type, source, address + strspn(address, " ")));
}

/* `text` is a source, with fallbacks after commas. Anything else, such as AWS::Region, is left to Fn::Sub. */
static struct gsi_node evaluate_variable(const struct gsi_evaluator *evaluator, struct gsi_place place,
                                         const char *text)
{
    struct service *service = evaluator->context;
    struct gsi_document *document = evaluator->document;
    if (!names_source(text + strspn(text, " ")))
        return gsi_evaluate_literal(document, place, text);
    const char *first = NULL;
    for (const char *at = text; *at;) {
        const char *alternative = take_alternative(document, &at);
        size_t length = strlen(alternative);
        if (length >= 2 && (*alternative == '\'' || *alternative == '"'))
            return gsi_evaluate_text(
                evaluator, place,
                gsi_document_keep(document, (struct gsi_span){alternative + 1, length - 2}));
        struct gsi_node value = gsi_evaluate_text(evaluator, place, alternative);
        if (value.kind == GSI_NODE_TEXT && names_source(alternative)) {
            const char *source = without_gap(document, value.text);
            first = first ? first : source;
            value = from_source(evaluator, place, source);
        }
        if (value.kind)
            return value;
    }
    if (!first || gsi_after(first, "file("))
        return gsi_node_unknown(document, place, "${%.300s} names a file or a value that is not there", text);
    return gsi_reading_require(service->reading, place, parameter_name(first), "has no value");
}

/* As the framework merges them: maps by name and lists by position, down to `levels`. Below, the later wins.
 */
static struct gsi_node merged(struct gsi_document *document, const struct gsi_node *earlier,
                              const struct gsi_node *later, unsigned levels)
{
    if (levels && earlier->kind == GSI_NODE_UNKNOWN && later->count)
        return *earlier;
    if (!levels || earlier->kind != later->kind || !earlier->count ||
        !gsi_document_spend(document, later->place, (earlier->count + later->count) * sizeof *later))
        return *later;
    struct gsi_children children = {0};
    for (size_t i = 0; i < earlier->count; i++)
        gsi_children_add(document, &children, earlier->children[i]);
    for (size_t i = 0; i < later->count; i++) {
        const struct gsi_node *child = &later->children[i];
        struct gsi_node *old = gsi_children_find(&children, child->name);
        if (later->kind == GSI_NODE_LIST && i < earlier->count)
            old = &children.at[i];
        if (old)
            *old = merged(document, old, child, levels - 1);
        else
            gsi_children_add(document, &children, *child);
    }
    return gsi_node_named(later->name, gsi_children_finish(document, &children, later->kind, earlier->place));
}

/* `resources` may be a list of templates, which the framework merges. */
static struct gsi_node merge_section(struct gsi_document *document, const struct gsi_node *parts,
                                     const char *name)
{
    struct gsi_children members = {0};
    for (size_t i = 0; i < parts->count; i++) {
        const struct gsi_node *section = gsi_node_get(&parts->children[i], name);
        if (gsi_node_has_kind(section, GSI_NODE_UNKNOWN) && strcmp(name, "Resources") == 0) {
            struct gsi_node stand_in = *section;
            stand_in.name = gsi_document_take(document, gsi_format("resources[%zu]", i));
            gsi_children_add(document, &members, stand_in);
        }
        for (size_t m = 0; gsi_node_has_kind(section, GSI_NODE_MAP) && m < section->count; m++) {
            const struct gsi_node *member = &section->children[m];
            const struct gsi_node *old = gsi_children_find(&members, member->name);
            gsi_children_set(document, &members, old ? merged(document, old, member, UINT_MAX) : *member);
        }
    }
    return gsi_node_named(name, gsi_children_finish(document, &members, GSI_NODE_MAP, parts->place));
}

/* An extension replaces whole properties of a resource. Most are for resources that the framework makes. */
static struct gsi_node extended_resources(struct gsi_document *document, const struct gsi_node *parts)
{
    struct gsi_node resources = merge_section(document, parts, "Resources");
    struct gsi_node extensions = merge_section(document, parts, "extensions");
    struct gsi_children members = {0};
    for (size_t i = 0; i < resources.count; i++) {
        const struct gsi_node *resource = &resources.children[i];
        const struct gsi_node *extension = gsi_evaluate_lookup(document, &extensions, resource->name);
        gsi_children_add(document, &members,
                         extension ? merged(document, resource, extension, 2) : *resource);
    }
    return gsi_node_named(resources.name,
                          gsi_children_finish(document, &members, GSI_NODE_MAP, resources.place));
}

/* The Lift plugin makes tables that are not among the resources. */
static void offer_constructs(struct gsi_reading *reading, const struct gsi_node *constructs)
{
    for (size_t i = 0; gsi_node_has_kind(constructs, GSI_NODE_MAP) && i < constructs->count; i++) {
        const struct gsi_node *construct = &constructs->children[i];
        if (!gsi_node_is(construct, "type", "database/dynamodb-single-table"))
            continue;
        struct gsi_node why = gsi_node_unknown(reading->document, construct->place,
                                               "only a plugin can work out the construct %.200s; pass the "
                                               "template that `serverless package` writes",
                                               construct->name);
        gsi_reading_offer_unseen(reading, gsi_node_named(construct->name, why), false);
    }
}

/* A table of the same name may well exist in the Region that is used instead. */
static void note_region(const struct gsi_evaluator *evaluator)
{
    struct service *service = evaluator->context;
    const struct gsi_node *spelt = gsi_node_get(service->top, "provider.region");
    const char *given = service->reading->options->region;
    size_t taken = service->env.taken;
    struct gsi_node region = gsi_evaluate(evaluator, spelt);
    bool known = region.kind == GSI_NODE_TEXT;
    /* A value from .env is not the table's, and is not printed. */
    bool shown = known && service->env.taken == taken;
    if (spelt && (!given || (known && strcmp(given, region.text) != 0)))
        gsi_reading_note(
            service->reading, spelt->place,
            "provider.region is not used: the Region comes from --region, the environment or the "
            "profile. To work where this service is, give --region %.100s",
            shown ? region.text : "REGION");
}

bool gsi_offer_serverless(struct gsi_reading *reading, const struct gsi_node *top)
{
    static const char *const sections[] = {"Parameters", "Conditions", "Mappings"};
    struct gsi_document *document = reading->document;
    if (!gsi_node_get(top, "service") && !gsi_node_member(gsi_node_member(top, "resources"), "Resources"))
        return false;
    gsi_reading_parameter(reading, top->place, "stage");
    gsi_reading_parameter(reading, top->place, "region");

    struct service service = {.reading = reading, .top = top, .env = {reading, top}};
    struct gsi_evaluator evaluator = {document, &service, gsi_evaluate_variables, evaluate_variable};
    struct gsi_node resources = gsi_evaluate(&evaluator, gsi_node_get(top, "resources"));
    note_region(&evaluator);
    gsi_children_free(&service.files);
    gsi_serverless_env_free(&service.env);

    struct gsi_node parts = gsi_node_list(document, resources.kind ? &resources : NULL);
    parts.place = top->place;
    struct gsi_children whole = {0};
    gsi_children_add(document, &whole, extended_resources(document, &parts));
    for (size_t i = 0; i < GSI_COUNT(sections); i++)
        gsi_children_add(document, &whole, merge_section(document, &parts, sections[i]));
    struct gsi_node *template = gsi_document_alloc(document, sizeof *template);
    *template = gsi_children_finish(document, &whole, GSI_NODE_MAP, top->place);
    offer_constructs(reading, gsi_node_member(top, "constructs"));
    return gsi_offer_cloudformation(reading, template);
}
