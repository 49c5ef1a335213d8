#include "report.h"

#include "text.h"

json_t *cli_report_parse(const char *text)
{
    return json_loads(text, JSON_ALLOW_NUL, NULL);
}

json_t *cli_report_new(void)
{
    return json_pack("{s:i,s:s}", "version", 1, "state", "none");
}

void cli_report_fail(json_t *report, enum gsi_code code, const char *message)
{
    json_object_set_new(report, "error",
                        json_pack("{s:s,s:s}", "code", gsi_code_name(code), "message", message));
}

char *cli_json_text(const json_t *value, size_t layout)
{
    struct cli_text text;
    cli_text_open(&text);
    json_dumpf(value, text.out, layout | JSON_ENSURE_ASCII | JSON_REAL_PRECISION(15));
    fputc('\n', text.out);
    return cli_text_close(&text);
}
