#include "base/json.h"

#include <time.h>

#include "base/text.h"

json_t *gsi_json_at(const json_t *root, const char *path)
{
    for (;;) {
        size_t length = strcspn(path, ".");
        json_t *member = json_object_getn(root, path, length);
        if (!member || !path[length])
            return member;
        root = member;
        path += length + 1;
    }
}

const char *gsi_json_text(const json_t *root, const char *path)
{
    const char *text = json_string_value(gsi_json_at(root, path));
    return text ? text : "";
}

double gsi_json_number(const json_t *root, const char *path)
{
    return json_number_value(gsi_json_at(root, path));
}

int64_t gsi_json_integer(const json_t *root, const char *path)
{
    const json_t *value = gsi_json_at(root, path);
    if (json_is_integer(value))
        return json_integer_value(value);
    double real = json_real_value(value);
    return (int64_t)GSI_CLAMP(real, -0x1p62, 0x1p62);
}

bool gsi_json_flag(const json_t *root, const char *path)
{
    const json_t *value = gsi_json_at(root, path);
    return json_is_true(value);
}

bool gsi_json_is(const json_t *root, const char *path, const char *text)
{
    return strcmp(gsi_json_text(root, path), text) == 0;
}

static json_t *member_or_new(json_t *object, const char *name, json_t *(*make)(void))
{
    if (!json_object_get(object, name))
        json_object_set_new(object, name, make());
    return json_object_get(object, name);
}

json_t *gsi_json_object_in(json_t *object, const char *name)
{
    return member_or_new(object, name, json_object);
}

json_t *gsi_json_array_in(json_t *object, const char *name)
{
    return member_or_new(object, name, json_array);
}

json_t *gsi_json_take_text(char *text)
{
    gsi_text_make_valid(text);
    json_t *value = json_string(text);
    free(text);
    return value;
}

struct gsi_time_text gsi_time_text(int64_t epoch_s)
{
    struct gsi_time_text time = {""};
    struct tm parts;
    time_t moment = (time_t)epoch_s;
    if (gmtime_r(&moment, &parts))
        (void)strftime(time.text, sizeof time.text, "%Y-%m-%dT%H:%M:%SZ", &parts);
    return time;
}

json_t *gsi_json_time(int64_t epoch_s)
{
    return json_string(gsi_time_text(epoch_s).text);
}

json_t *gsi_json_parse(struct gsi_span text)
{
    return text.size ? json_loadb(text.data, text.size, JSON_ALLOW_NUL | JSON_DECODE_ANY, NULL) : NULL;
}

static int add_to_buf(const char *data, size_t size, void *buf)
{
    gsi_buf_add(buf, data, size);
    return 0;
}

void gsi_buf_add_json(struct gsi_buf *buf, const json_t *value)
{
    json_dump_callback(value, add_to_buf, buf, JSON_COMPACT | JSON_ENCODE_ANY | JSON_REAL_PRECISION(15));
}

void gsi_buf_add_quoted(struct gsi_buf *buf, struct gsi_span text)
{
    json_t *value = json_stringn_nocheck(text.size ? text.data : "", text.size);
    gsi_buf_add_json(buf, value);
    json_decref(value);
}
