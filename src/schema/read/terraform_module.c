/* Gathering a module from its folder, as Terraform does. */
#include "schema/read/terraform_module.h"

#include "base/text_file.h"
#include "schema/syntax/parse.h"

static const struct {
    const char *block;
    const char *type;
} kinds[GSI_TERRAFORM_KINDS] = {
    [GSI_TERRAFORM_VARIABLES] = {"variable"},
    [GSI_TERRAFORM_LOCALS] = {"locals"},
    [GSI_TERRAFORM_CALLS] = {"module"},
    [GSI_TERRAFORM_TABLES] = {"resource", GSI_TERRAFORM_TABLE},
    [GSI_TERRAFORM_INDEXES] = {"resource", GSI_TERRAFORM_INDEX},
    [GSI_TERRAFORM_POLICIES] = {"resource", GSI_TERRAFORM_POLICY},
};

struct loading {
    struct gsi_document *document;
    struct gsi_terraform_module *module;
    const char *named;  /* the file that the user named, or NULL */
    const char *anchor; /* a path that the folder's files are beside */
    struct gsi_buf names;
    struct gsi_kept_file *kept; /* or NULL */
};

/* Whether the name ends in STEM, with or without .json after it. Letter case counts, as it does for
 * Terraform. */
static bool has_ending(const char *name, const char *stem)
{
    size_t length = strlen(name);
    if (length > strlen(".json") && strcmp(name + length - strlen(".json"), ".json") == 0)
        length -= strlen(".json");
    return length >= strlen(stem) && strncmp(name + length - strlen(stem), stem, strlen(stem)) == 0;
}

bool gsi_terraform_is_source_name(const char *path)
{
    return has_ending(path, ".tf") || has_ending(path, ".tofu");
}

static bool is_override(const char *name)
{
    return gsi_terraform_is_source_name(name) &&
           (has_ending(name, "_override.tf") || has_ending(name, "_override.tofu") ||
            (gsi_after(name, "override.t") &&
             (has_ending(name, "override.tf") || has_ending(name, "override.tofu"))));
}

static struct gsi_node joined(struct gsi_document *document, const struct gsi_node *a,
                              const struct gsi_node *b)
{
    struct gsi_node lists[] = {gsi_node_list(document, a), gsi_node_list(document, b)};
    struct gsi_children items = {0};
    for (size_t l = 0; l < GSI_COUNT(lists); l++)
        for (size_t i = 0; i < lists[l].count && gsi_document_spend(document, b->place, sizeof *b); i++)
            gsi_children_add(document, &items, gsi_node_named(NULL, lists[l].children[i]));
    return gsi_node_named(b->name, gsi_children_finish(document, &items, GSI_NODE_LIST, b->place));
}

/* An override replaces arguments, and all the nested blocks of a type. A lifecycle is merged by argument, and
 * dynamic blocks add up here, so that none goes unnoticed. */
static struct gsi_node overridden(struct gsi_document *document, const struct gsi_node *base,
                                  const struct gsi_node *override)
{
    if (base->kind != GSI_NODE_MAP || override->kind != GSI_NODE_MAP)
        return base->kind != GSI_NODE_MAP ? *base : *override;
    struct gsi_children members = {0};
    for (size_t i = 0; i < base->count && gsi_document_spend(document, base->place, sizeof *base); i++)
        gsi_children_add(document, &members, base->children[i]);
    for (size_t i = 0; i < override->count; i++) {
        struct gsi_node member = override->children[i];
        const struct gsi_node *old = gsi_children_find(&members, member.name);
        if (old && (strcmp(member.name, "dynamic") == 0 || strcmp(member.name, "lifecycle") == 0))
            member = joined(document, old, &member);
        gsi_children_set(document, &members, member);
    }
    return gsi_node_named(base->name, gsi_children_finish(document, &members, GSI_NODE_MAP, base->place));
}

static void declare(struct loading *loading, enum gsi_terraform_kind kind, struct gsi_node block,
                    bool override)
{
    struct gsi_children *declared = &loading->module->declared[kind];
    if (strcmp(block.name, "//") == 0)
        return; /* JSON's comment */
    if (kind != GSI_TERRAFORM_LOCALS && block.kind == GSI_NODE_LIST && block.count == 1)
        block = gsi_node_named(block.name, block.children[0]);
    struct gsi_node *earlier = gsi_children_find(declared, block.name);
    if (earlier && override)
        *earlier = kind == GSI_TERRAFORM_LOCALS ? block : overridden(loading->document, earlier, &block);
    /* A name in two files makes no module, but a folder of loose files. The one that was asked for then
     * counts. */
    else if (!earlier || earlier->place.file != loading->named || block.place.file == loading->named)
        gsi_children_add(loading->document, declared, block);
}

static void add_file(struct loading *loading, const struct gsi_node *top, bool override)
{
    struct gsi_document *document = loading->document;
    for (enum gsi_terraform_kind kind = 0; kind < GSI_TERRAFORM_KINDS; kind++) {
        struct gsi_node blocks = gsi_node_list(document, gsi_node_get(top, kinds[kind].block));
        for (size_t b = 0; b < blocks.count; b++) {
            const char *type = kinds[kind].type ? kinds[kind].type : "";
            struct gsi_node maps = gsi_node_list(document, gsi_node_get(&blocks.children[b], type));
            for (size_t m = 0; m < maps.count && gsi_node_expect(document, &maps.children[m], GSI_NODE_MAP);
                 m++)
                for (size_t i = 0; i < maps.children[m].count; i++)
                    declare(loading, kind, maps.children[m].children[i], override);
        }
    }
}

static struct gsi_node load(struct loading *loading, const char *name)
{
    struct gsi_document *document = loading->document;
    const char *path = gsi_path_beside(document, loading->anchor, name);
    struct gsi_node tops = {0};
    if (gsi_document_spend(document, (struct gsi_place){.file = path}, 10 * GSI_KB) &&
        gsi_path_kind(path) != GSI_PATH_FOLDER)
        tops = loading->kept ? gsi_kept_file_load(loading->kept, path, NULL) : gsi_load(document, path);
    if (!tops.count || !gsi_node_expect(document, tops.children, GSI_NODE_MAP))
        return (struct gsi_node){.kind = GSI_NODE_MAP, .place = {.file = path}};
    return tops.children[0];
}

static void send_faults_to(struct loading *loading, struct gsi_error *error)
{
    loading->document->error = error;
    if (loading->kept)
        gsi_kept_file_lend(loading->kept, loading->document);
}

/* An ordinary neighbour cannot change what another file declares, so a fault in it need not stop the reading.
 */
static void add_neighbour(struct loading *loading, const char *name)
{
    struct gsi_document *document = loading->document;
    struct gsi_error *error = document->error;
    struct gsi_error fault = {0};
    if (loading->named && gsi_document_ok(document))
        send_faults_to(loading, &fault);
    struct gsi_node top = load(loading, name);
    send_faults_to(loading, error);
    if (fault.code)
        gsi_children_add(document, &loading->module->unreadable,
                         gsi_node_named(gsi_path_name(top.place.file),
                                        gsi_node_unknown(document, top.place, "%.900s", fault.message)));
    add_file(loading, &top, false);
}

static void add_inputs(struct loading *loading, const char *name)
{
    struct gsi_node top = load(loading, name);
    for (size_t i = 0; i < top.count; i++)
        gsi_children_set(loading->document, &loading->module->inputs, top.children[i]);
}

/* The name after `name`, the first for NULL, or NULL at the end. */
static const char *next_name(const struct gsi_buf *names, const char *name)
{
    size_t offset = name ? (size_t)(name - names->data) + strlen(name) + 1 : 0;
    return offset < names->size ? names->data + offset : NULL;
}

static bool is_main_inputs(const char *name)
{
    return strcmp(name, "terraform.tfvars") == 0 || strcmp(name, "terraform.tfvars.json") == 0;
}

static void add_sign(struct gsi_document *document, struct gsi_terraform_module *module, const char *clause,
                     const char *text)
{
    gsi_children_set(document, &module->other_inputs, (struct gsi_node){.name = clause, .text = text});
}

static void note_variable_file(struct gsi_reading *reading, struct loading *loading, const char *name)
{
    struct gsi_document *document = loading->document;
    add_sign(
        document, loading->module,
        gsi_document_take(document,
                          gsi_format("%.300s is not read, since Terraform takes it only by -var-file", name)),
        gsi_reading_glance(reading, gsi_path_beside(document, loading->anchor, name)));
}

/* Such files are kept beside the module, in a folder of their own, or in one for each environment below that.
 */
static void find_variable_files(struct gsi_reading *reading, struct loading *loading, const char *folder,
                                unsigned levels)
{
    struct gsi_document *document = loading->document;
    const char *path = gsi_path_beside(document, loading->anchor, folder);
    struct gsi_buf names = {0};
    if (gsi_document_spend(document, (struct gsi_place){.file = path}, GSI_KB))
        gsi_folder_list(path, &names);
    for (const char *name = next_name(&names, NULL); name; name = next_name(&names, name)) {
        const char *inner = gsi_document_take(document, gsi_format("%s/%s", folder, name));
        if (has_ending(name, ".tfvars"))
            note_variable_file(reading, loading, inner);
        else if (levels > 1)
            find_variable_files(reading, loading, inner, levels - 1);
    }
    gsi_buf_free(&names);
}

static void look_for_other_inputs(struct gsi_reading *reading, struct loading *loading, const char *name)
{
    static const char *const folders[] = {"config",       "configs", "env",       "environment",
                                          "environments", "envs",    "stages",    "tfvars",
                                          "variables",    "vars",    "workspaces"};
    if (has_ending(name, ".tfvars") && !has_ending(name, ".auto.tfvars") && !is_main_inputs(name))
        note_variable_file(reading, loading, name);
    if (strcmp(name, "terragrunt.hcl") == 0)
        add_sign(loading->document, loading->module, "the inputs in terragrunt.hcl are not read", NULL);
    for (size_t i = 0; i < GSI_COUNT(folders); i++)
        if (strcmp(name, folders[i]) == 0)
            find_variable_files(reading, loading, name, 2);
}

const char *gsi_terraform_other_input(struct gsi_document *document,
                                      const struct gsi_terraform_module *module, struct gsi_place place,
                                      const char *variable)
{
    for (size_t i = 0; i < module->other_inputs.count; i++) {
        const struct gsi_node *sign = &module->other_inputs.at[i];
        if (!sign->text ||
            (gsi_document_spend(document, place, strlen(sign->text)) && strstr(sign->text, variable)))
            return sign->name;
    }
    return NULL;
}

/* Here and in add_values, each loop is one step of Terraform's order, within which names go by their bytes.
 */
static void add_sources(struct loading *loading)
{
    const struct gsi_buf *names = &loading->names;
    const char *folder = gsi_path_beside(loading->document, loading->anchor, ".");
    int failure = gsi_folder_list(folder, &loading->names);
    if (failure)
        gsi_document_fail(loading->document, (struct gsi_place){.file = folder},
                          "cannot list the module's files: %s", strerror(failure));
    const char *own = loading->named ? gsi_path_name(loading->named) : "";
    for (const char *name = next_name(names, NULL); name; name = next_name(names, name))
        if (gsi_terraform_is_source_name(name) && !is_override(name) && strcmp(name, own) != 0)
            add_neighbour(loading, name);
    for (const char *name = next_name(names, NULL); name; name = next_name(names, name)) {
        if (is_override(name)) {
            struct gsi_node top = load(loading, name);
            add_file(loading, &top, true);
        }
    }
}

static void add_values(struct gsi_reading *reading, struct loading *loading)
{
    const struct gsi_buf *names = &loading->names;
    for (const char *name = next_name(names, NULL); name; name = next_name(names, name))
        if (is_main_inputs(name))
            add_inputs(loading, name);
    for (const char *name = next_name(names, NULL); name; name = next_name(names, name)) {
        if (has_ending(name, ".auto.tfvars"))
            add_inputs(loading, name);
        look_for_other_inputs(reading, loading, name);
    }
}

bool gsi_terraform_is_module(const char *folder)
{
    struct gsi_buf names = {0};
    gsi_folder_list(folder, &names);
    const char *name = next_name(&names, NULL);
    while (name && !gsi_terraform_is_source_name(name))
        name = next_name(&names, name);
    bool found = name != NULL;
    gsi_buf_free(&names);
    return found;
}

void gsi_terraform_module_load(struct gsi_reading *reading, const struct gsi_node *top,
                               struct gsi_terraform_module *module)
{
    struct gsi_document *document = reading->document;
    const char *path = reading->options->path;
    struct loading loading = {document, module, .anchor = path, .kept = reading->options->kept};
    if (gsi_path_kind(path) == GSI_PATH_FOLDER && strcmp(path, "-") != 0) {
        loading.anchor =
            gsi_document_take(document, gsi_format("%s%s", path, gsi_path_ends(path, "/") ? "" : "/"));
    } else {
        loading.named = top->place.file;
        if (!is_override(gsi_path_name(path)))
            add_file(&loading, top, false);
        if (!gsi_terraform_is_source_name(path))
            return;
    }
    char *absolute = realpath(gsi_path_beside(document, loading.anchor, "."), NULL);
    if (absolute && strstr(absolute, "/modules/"))
        add_sign(document, module, "what a caller passes to this module is not read", NULL);
    free(absolute);
    add_sources(&loading);
    add_values(reading, &loading);
    gsi_buf_free(&loading.names);
}

void gsi_terraform_module_load_called(struct gsi_document *document, const char *folder,
                                      struct gsi_terraform_module *module)
{
    struct loading loading = {document, module,
                              .anchor = gsi_document_take(document, gsi_format("%s/", folder))};
    add_sources(&loading);
    gsi_buf_free(&loading.names);
}

void gsi_terraform_module_free(struct gsi_terraform_module *module)
{
    for (size_t i = 0; i < GSI_TERRAFORM_KINDS; i++)
        gsi_children_free(&module->declared[i]);
    gsi_children_free(&module->inputs);
    gsi_children_free(&module->other_inputs);
    gsi_children_free(&module->unreadable);
}
