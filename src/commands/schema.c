/* The schema command: a live table, or a file's, as text for other tools. */
#include "commands/machines.h"
#include "engine/report.h"
#include "plan/identity.h"
#include "schema/write/export.h"

typedef bool writer(const struct gsi_export *export, struct gsi_buf *out, struct gsi_error *error);

static const struct format {
    const char *title;
    writer *write;
    writer *write_import;
    const char *const *extra_settings;
} formats[] = {
    [GSI_FORMAT_JSON] = {"CreateTable input", gsi_export_json, NULL,
                         (const char *const[]){"vector indexes", NULL}},
    [GSI_FORMAT_CLOUDFORMATION] = {"CloudFormation", gsi_export_cloudformation,
                                   gsi_export_cloudformation_import,
                                   (const char *const[]){"time to live", "point-in-time recovery", NULL}},
    [GSI_FORMAT_TERRAFORM] = {"Terraform", gsi_export_terraform, gsi_export_terraform_import,
                              (const char *const[]){"time to live", "point-in-time recovery", NULL}},
};

/* By their names in gsi_settings_report. */
static const char *const common_settings[] = {
    "billing mode", "provisioned capacity", "on-demand caps", "indexes", "encryption key", "table class",
    "tags",         "deletion protection",  "stream",         NULL};

static bool is_among(const char *name, const char *const *names)
{
    while (*names && strcmp(*names, name) != 0)
        names++;
    return *names != NULL;
}

/* Infrastructure code undoes what it does not state, so the user is told of each missing setting. */
static void warn_of_omissions(struct gsi_run *run, const struct format *format)
{
    json_t *settings = gsi_settings_report(run->source.settings, false);
    struct gsi_buf unreadable = {0};
    struct gsi_buf omitted = {0};
    for (size_t i = 0; i < json_array_size(settings); i++) {
        const json_t *setting = json_array_get(settings, i);
        const char *name = gsi_json_text(setting, "name");
        struct gsi_buf *list = gsi_json_is(setting, "status", "unreadable") ? &unreadable : &omitted;
        if (list == &unreadable ||
            (!is_among(name, common_settings) && !is_among(name, format->extra_settings)))
            gsi_buf_printf(list, "%s%s", list->size ? ", " : "", name);
    }
    if (json_array_size(json_object_get(run->source.table->description, "Replicas")))
        gsi_buf_printf(&omitted, "%sreplicas", omitted.size ? ", " : "");
    if (omitted.size)
        gsi_report_finding(
            run, "warning", "settings_not_printed", NULL,
            "The table also has these settings, which the output leaves out: %s. Add them by hand.",
            gsi_buf_text(&omitted));
    if (unreadable.size)
        gsi_report_finding(run, "warning", "settings_unreadable", NULL,
                           "These settings could not be read, so the output leaves them out: %s.",
                           gsi_buf_text(&unreadable));
    gsi_buf_free(&unreadable);
    gsi_buf_free(&omitted);
    json_decref(settings);
}

static bool is_live(const struct gsi_run *run)
{
    return !run->request->file_table;
}

static bool describe(struct gsi_run *run)
{
    return gsi_control_describe(run->source.control, &run->source.table);
}

static bool read_settings(struct gsi_run *run)
{
    if (!run->source.settings)
        run->source.settings = gsi_settings_new(run->source.client, run->source.table, GSI_SETTINGS_ALL);
    return gsi_settings_read(run->source.settings);
}

/* A new string, or NULL. A wrong guess does nothing, but then deleting the old resource destroys its table.
 */
static char *replaced_address(struct gsi_run *run)
{
    const struct gsi_request *request = run->request;
    if (request->replaces || !request->imports || request->schema_format != GSI_FORMAT_TERRAFORM)
        return gsi_strdup(request->replaces);
    char *former = gsi_former_name(run->source.table->name);
    char *address = former ? gsi_terraform_address(former) : NULL;
    free(former);
    gsi_report_finding(
        run, "warning", "old_address_unknown", NULL,
        "%s%s. Name the old table's resource with --replaces, and apply only a plan that destroys nothing.",
        address ? "The removed block guesses " : "There is no removed block", address ? address : "");
    return address;
}

static bool print(struct gsi_run *run)
{
    const struct format *format = &formats[run->request->schema_format];
    const struct gsi_settings *settings = run->source.settings;
    struct gsi_export export = {.table = run->request->file_table};
    if (is_live(run)) {
        export =
            (struct gsi_export){run->source.table, gsi_settings_tags(settings),
                                gsi_settings_ttl_attribute(settings), gsi_settings_recovery_days(settings)};
        warn_of_omissions(run, format);
    }
    const json_t *notes = run->request->wanted.notes;
    for (size_t i = 0; i < json_array_size(notes); i++)
        gsi_report_finding(run, "warning", "file", NULL, "%s", json_string_value(json_array_get(notes, i)));

    struct gsi_buf text = {0};
    char *replaced = replaced_address(run);
    export.replaced = replaced;
    bool written =
        (run->request->imports ? format->write_import : format->write)(&export, &text, &run->task.error);
    free(replaced);
    if (written) {
        gsi_report_set(run, "schema", gsi_json_format("%s", gsi_buf_text(&text)));
        gsi_report_state(run, "none", "This is %s as %s.",
                         is_live(run) ? "the live table" : "the file's key, indexes and capacity",
                         format->title);
    }
    gsi_buf_free(&text);
    return written;
}

static const struct gsi_phase flow[] = {
    {"inspect", describe, is_live},
    {"inspect", read_settings, is_live},
    {"inspect", print},
    {0},
};

const struct gsi_machine gsi_schema_machine = {.flow = flow};
