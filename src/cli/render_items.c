#include "render_items.h"

#include <stdlib.h>

#include "report.h"

char *cli_spell_attributes(json_t *attributes)
{
    struct cli_text text;
    cli_text_open(&text);
    const char *separator = "";
    const char *name;
    json_t *value;
    json_object_foreach (attributes, name, value) {
        const json_t *string = json_object_get(value, "S");
        fprintf(text.out, "%s%s=", separator, name);
        if (json_is_null(value))
            fputs("(removed)", text.out);
        else if (json_object_get(value, "N"))
            fputs(cli_member_text(value, "N"), text.out);
        else if (json_object_get(value, "B"))
            fprintf(text.out, "base64:%s", cli_member_text(value, "B"));
        else
            json_dumpf(string ? string : value, text.out, JSON_COMPACT | JSON_ENCODE_ANY);
        separator = " ";
    }
    return cli_text_close(&text);
}

static void render_values(struct cli_page *page, const json_t *items)
{
    if (!json_array_size(items))
        return;
    cli_page_heading(page, "Preview");
    cli_page_list(page, 1);
    size_t i;
    json_t *item;
    json_array_foreach (items, i, item) {
        char *key = cli_spell_attributes(json_object_get(item, "key"));
        char *values = cli_spell_attributes(json_object_get(item, "values"));
        const char *problem = cli_member_text(item, "problem");
        cli_page_entry(page, CLI_PLAIN, "-", "%s", key);
        cli_page_detail(page, *problem ? "" : values, *problem || *values ? problem : "no value");
        free(values);
        free(key);
    }
}

static void render_heaviest(struct cli_page *page, const json_t *census)
{
    const json_t *keys = json_object_get(census, "keys");
    if (!json_array_size(keys))
        return;
    cli_page_heading(page, "Heaviest keys of %s, among %s items",
                     json_object_get(census, "index") ? cli_member_text(census, "index") : "the new table",
                     cli_member_count(census, "items").text);
    json_t *rows = json_pack("[[sss]]", "Share", "Items", "Partition key");
    size_t i;
    json_t *key;
    json_array_foreach (keys, i, key) {
        char *value = cli_spell_attributes(json_object_get(key, "key"));
        json_array_append_new(rows, json_pack("[oss]",
                                              json_sprintf("%.1f%%", 100 * cli_member_number(key, "share")),
                                              cli_member_count(key, "items").text, value));
        free(value);
    }
    cli_page_table(page, "rrl", rows);
}

void cli_render_preview(struct cli_page *page, const json_t *preview)
{
    size_t i;
    json_t *census;
    render_values(page, json_object_get(preview, "items"));
    json_array_foreach (json_object_get(preview, "heaviest"), i, census)
        render_heaviest(page, census);
}
