/* Reading and making reports: schemas/report.schema.json. A missing member gives the empty value. */
#ifndef CLI_REPORT_H
#define CLI_REPORT_H

#include <addgsi/addgsi.h>
#include <jansson.h>
#include <string.h>

#include "text.h"

static inline const char *cli_member_text(const json_t *object, const char *name)
{
    const char *text = json_string_value(json_object_get(object, name));
    return text ? text : "";
}

static inline bool cli_member_is(const json_t *object, const char *name, const char *text)
{
    return strcmp(cli_member_text(object, name), text) == 0;
}

static inline double cli_member_number(const json_t *object, const char *name)
{
    return json_number_value(json_object_get(object, name));
}

static inline struct cli_figure cli_member_count(const json_t *object, const char *name)
{
    return json_object_get(object, name) ? cli_count(cli_member_number(object, name))
                                         : (struct cli_figure){""};
}

static inline bool cli_member_flag(const json_t *object, const char *name)
{
    return json_object_get(object, name) == json_true();
}

/* A new value from an event's report. */
json_t *cli_report_parse(const char *text);

/* A new report for a run that has given none. */
json_t *cli_report_new(void);

/* Sets "error". `message` is UTF-8. */
void cli_report_fail(json_t *report, enum gsi_code code, const char *message);

/* A new string that ends in a newline, and is ASCII so that no terminal acts on it. */
char *cli_json_text(const json_t *value, size_t layout);

#endif
