/* The schema readers take any bytes and either fail with a message or give a table. Each format that can hold
 * that table must read back as the same keys and indexes. */
#include <errno.h>

#include "base/json.h"
#include "fuzz.h"
#include "schema/file.h"
#include "schema/write/export.h"

static struct gsi_span content;
static struct gsi_span included;

/* The build puts this in the place of fopen, so that no input can name a real file. */
FILE *fuzz_open(const char *path, const char *mode);
FILE *fuzz_open(const char *path, const char *mode)
{
    bool is_input = strcmp(path, "input") == 0;
    struct gsi_span text = is_input ? content : included;
    if (text.size && (is_input || strstr(path, "part")))
        return fmemopen((void *)text.data, text.size, mode);
    errno = ENOENT;
    return NULL;
}

static struct gsi_table *read_table(struct gsi_span text, struct gsi_error *error)
{
    struct gsi_file_options options = {.path = "input", .region = "eu-west-1"};
    struct gsi_wanted wanted = {0};
    struct gsi_table *table = NULL;
    content = text;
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
            struct gsi_table *again = read_table(gsi_buf_span(&text), &error);
            if (!again)
                fprintf(stderr, "%s\n%s\n", gsi_buf_text(&text), error.message);
            REQUIRE(again);
            check_same(table, again);
            gsi_table_free(again);
        }
        gsi_buf_free(&text);
    }
}

/* What follows a form feed is the file "part", for an input to include. */
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size)
{
    const uint8_t *feed = memchr(data, '\f', size);
    struct gsi_span text = {(const char *)data, feed ? (size_t)(feed - data) : size};
    included = feed ? (struct gsi_span){(const char *)feed + 1, size - text.size - 1} : (struct gsi_span){0};
    struct gsi_error error = {0};
    struct gsi_table *table = read_table(text, &error);
    if (table)
        check_exports(table);
    gsi_table_free(table);
    return 0;
}
