/* The schema readers take any bytes and either fail with a message or give a table. Each format that can hold
 * that table must read back as the same keys and indexes. */
#include <errno.h>

#include "base/json.h"
#include "base/text_file.h"
#include "fuzz.h"
#include "schema/file.h"
#include "schema/write/export.h"

enum { MAX_FILES = 8 };

/* The only folder there is. These functions are linked in the place of base/text_file.c, so that no input can
 * name a real file. */
static struct file {
    struct gsi_span name;
    struct gsi_span text;
} files[MAX_FILES];
static size_t file_count;

static const struct file *find_file(const char *path)
{
    const char *name = gsi_after(path, "./") ? gsi_after(path, "./") : path;
    for (size_t i = 0; i < file_count; i++)
        if (gsi_span_is(files[i].name, name))
            return &files[i];
    return NULL;
}

int gsi_text_file_read(const char *path, size_t limit, const struct gsi_job *job, struct gsi_buf *text)
{
    (void)job;
    const struct file *file = path ? find_file(path) : NULL;
    if (file)
        gsi_buf_add_span(text, file->text);
    gsi_buf_text(text);
    return !file ? ENOENT : text->size > limit ? EFBIG : 0;
}

enum gsi_path_kind gsi_path_kind(const char *path)
{
    if (strcmp(path, ".") == 0 || strcmp(path, "./.") == 0)
        return GSI_PATH_FOLDER;
    return find_file(path) ? GSI_PATH_FILE : GSI_PATH_ABSENT;
}

int gsi_folder_list(const char *path, struct gsi_buf *names)
{
    if (gsi_path_kind(path) != GSI_PATH_FOLDER)
        return ENOENT;
    for (size_t i = 0; i < file_count; i++) {
        gsi_buf_add_span(names, files[i].name);
        gsi_buf_add(names, "", 1);
    }
    return 0;
}

static struct gsi_table *read_table(const char *path, struct gsi_error *error)
{
    struct gsi_file_options options = {.path = path, .region = "eu-west-1"};
    struct gsi_wanted wanted = {0};
    struct gsi_table *table = NULL;
    bool ok = gsi_file_read(&options, &wanted, &table, error);
    REQUIRE(ok == (table != NULL));
    REQUIRE(ok || (error->message[0] && (error->code == GSI_E_FILE || error->code == GSI_E_USAGE)));
    gsi_wanted_free(&wanted);
    return table;
}

static void check_same(const struct gsi_table *table, const struct gsi_table *again)
{
    REQUIRE(gsi_key_schema_equal(&table->key, &again->key));
    REQUIRE(table->indexes.count == again->indexes.count);
    for (size_t i = 0; i < table->indexes.count; i++) {
        const struct gsi_index *index = gsi_index_find(&again->indexes, table->indexes.at[i].name);
        REQUIRE(index && gsi_key_schema_equal(&index->key, &table->indexes.at[i].key));
    }
}

static void check_exports(const struct gsi_table *table)
{
    static bool (*const writers[])(const struct gsi_export *, struct gsi_buf *, struct gsi_error *) = {
        gsi_export_json, gsi_export_cloudformation, gsi_export_terraform};
    for (size_t i = 0; i < GSI_COUNT(writers); i++) {
        struct gsi_error error = {0};
        struct gsi_buf text = {0};
        if (writers[i](&(struct gsi_export){table}, &text, &error) && gsi_export_check_whole(table, &error)) {
            files[0] = (struct file){gsi_span_of("input"), gsi_buf_span(&text)};
            file_count = 1;
            struct gsi_table *again = read_table("input", &error);
            if (!again)
                fprintf(stderr, "%s\n%s\n", gsi_buf_text(&text), error.message);
            REQUIRE(again);
            check_same(table, again);
            gsi_table_free(again);
        }
        gsi_buf_free(&text);
    }
}

/* The input is the file "input". After each form feed come another file's name, a line end and its text. */
static void split_into_files(struct gsi_span rest)
{
    struct gsi_span name = gsi_span_of("input");
    for (file_count = 0; file_count < MAX_FILES;) {
        const char *end = rest.data + rest.size;
        const char *feed = memchr(rest.data, '\f', rest.size);
        const char *line = feed ? memchr(feed, '\n', (size_t)(end - feed)) : NULL;
        files[file_count++] = (struct file){name, {rest.data, (size_t)((line ? feed : end) - rest.data)}};
        if (!line)
            return;
        name = (struct gsi_span){feed + 1, (size_t)(line - feed) - 1};
        rest = (struct gsi_span){line + 1, (size_t)(end - line) - 1};
    }
}

int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    static const char *const paths[] = {"input", "main.tf", "."};
    for (size_t i = 0; i < GSI_COUNT(paths); i++) {
        split_into_files((struct gsi_span){(const char *)data, size});
        struct gsi_error error = {0};
        struct gsi_table *table = read_table(paths[i], &error);
        if (table)
            check_exports(table);
        gsi_table_free(table);
    }
    return 0;
}
