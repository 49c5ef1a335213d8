/* From a path to the tables that it offers, or to advice on what to pass instead. */
#include "base/text_file.h"
#include "schema/read/terraform.h"
#include "schema/syntax/parse.h"

#define FROM_CDK "for CDK, the STACK.template.json that `cdk synth` writes to cdk.out"
#define FROM_ANY                                                                                        \
    "Otherwise name the table and describe the index with --gsi, or start a file from `add-gsi schema " \
    "TABLE`"

static void offer_tables(struct gsi_reading *reading, const struct gsi_node *top)
{
    if (!gsi_offer_terraform(reading, top) && !gsi_offer_serverless(reading, top) &&
        !gsi_offer_cloudformation(reading, top) && !gsi_offer_workbench(reading, top) &&
        !gsi_offer_api(reading, top))
        gsi_document_fail(
            reading->document, top->place,
            "this is not a format that add-gsi reads. It takes a migration file, CreateTable or "
            "UpdateTable input, DescribeTable output, a list of indexes, CloudFormation, "
            "serverless.yml, Terraform, or a NoSQL Workbench model; " FROM_CDK ". " FROM_ANY);
}

static bool ends_in_any(const char *path, const char *const *endings)
{
    while (*endings && !gsi_path_ends(path, *endings))
        endings++;
    return *endings != NULL;
}

static bool is_program(const char *path, const char *text)
{
    static const char *const endings[] = {".ts", ".mts",  ".js",  ".mjs",   ".cjs", ".py",
                                          ".go", ".java", ".kt",  ".cs",    ".rb",  ".php",
                                          ".rs", ".sh",   ".ps1", ".scala", NULL};
    static const char *const openings[] = {"#!/",     "import ", "from ", "const ",         "package ",
                                           "export ", "using ",  "<?php", "module.exports", "'use strict'"};
    for (size_t i = 0; i < GSI_COUNT(openings); i++)
        if (gsi_after(text + strspn(text, " \t\r\n"), openings[i]))
            return true;
    return ends_in_any(path, endings);
}

/* What to say of a file that is of no use by its very kind, or NULL. */
static const char *advice_for(const char *path, const char *text)
{
    const char *name = gsi_path_name(path);
    if (gsi_path_ends(path, ".tfvars") || gsi_path_ends(path, ".tfvars.json"))
        return "it holds only values. Pass the module's folder: its terraform.tfvars and *.auto.tfvars are "
               "read, and "
               "--param gives other values";
    if (gsi_after(name, ".env"))
        return "it holds only values. Pass the serverless.yml that uses them";
    if (strcmp(name, "terragrunt.hcl") == 0)
        return "only Terragrunt can work it out; pass the output of `terragrunt show -json`";
    if (gsi_path_ends(path, ".graphql"))
        return "it is a GraphQL schema. Pass the CloudFormation template that Amplify builds for the model";
    if (gsi_after(text, "PK\3\4"))
        return "it is an archive. For a saved Terraform plan, pass the output of `terraform show -json PLAN`";
    if (!is_program(path, text))
        return NULL;
    if (gsi_after(name, "serverless."))
        return "it is a program, which add-gsi does not run; pass the output of `serverless print`";
    return "it is a program, which add-gsi does not run. Pass what it makes: " FROM_CDK ". " FROM_ANY;
}

static void find_in_file(struct gsi_reading *reading, struct gsi_place file)
{
    struct gsi_document *document = reading->document;
    const struct gsi_file_options *options = reading->options;
    struct gsi_buf own = {0};
    struct gsi_buf *text = options->kept ? &options->kept->text : &own;
    struct gsi_node tops = options->document ? gsi_load_value(document, options->path, options->document)
                           : options->kept   ? gsi_kept_file_load(options->kept, options->path, text)
                                             : gsi_load_kept(document, options->path, text);
    for (size_t i = 0; i < tops.count && gsi_document_ok(document); i++)
        offer_tables(reading, &tops.children[i]);
    if (!tops.count)
        gsi_document_fail(document, file, "it is empty. Pass the file that defines the table");
    const char *advice = text->size ? advice_for(options->path, gsi_buf_text(text)) : NULL;
    if (advice && (!reading->candidate_count || gsi_after(advice, "it holds only"))) {
        *document->error = (struct gsi_error){0}; /* a parser's complaint would only mislead */
        gsi_document_fail(document, file, "%s", advice);
    }
    gsi_buf_free(&own);
}

static void find_in_folder(struct gsi_reading *reading, struct gsi_place folder)
{
    if (gsi_terraform_is_module(folder.file))
        gsi_offer_terraform(reading, &(struct gsi_node){.place = folder});
    else
        gsi_document_fail(
            reading->document, folder,
            "it is a folder, and no Terraform module: it has no .tf file. Pass a module's own folder, "
            "or one file, such as serverless.yml or a template");
}

bool gsi_reading_find(struct gsi_reading *reading)
{
    const char *path = reading->options->path;
    struct gsi_place place = {.file = gsi_path_label(path)};
    if (reading->options->kept)
        gsi_kept_file_lend(reading->options->kept, reading->document);
    if (strcmp(path, "-") != 0 && gsi_path_kind(path) == GSI_PATH_FOLDER)
        find_in_folder(reading, place);
    else
        find_in_file(reading, place);
    if (!reading->candidate_count)
        gsi_document_fail(
            reading->document, place,
            "it holds no DynamoDB table or index. Pass the file, or the Terraform folder, that defines "
            "the table. " FROM_ANY);
    gsi_reading_set_aside(reading);
    return gsi_document_ok(reading->document);
}
