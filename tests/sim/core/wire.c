#include "core/wire.h"

#include "base/json.h"

struct walk walk_of(struct gsi_span json)
{
    if (!json.size)
        json = gsi_span_of("[]");
    struct walk walk = {.reader = gsi_reader_of(json), .in_object = json.data[0] == '{'};
    if (walk.in_object)
        gsi_reader_object(&walk.reader);
    else
        gsi_reader_array(&walk.reader);
    return walk;
}

bool walk_next(struct walk *walk)
{
    if (walk->in_object ? !gsi_reader_member(&walk->reader, &walk->name) : !gsi_reader_element(&walk->reader))
        return false;
    walk->value = gsi_reader_skip(&walk->reader);
    return !walk->reader.failed;
}

struct gsi_span wire_at(struct gsi_span json, const char *path)
{
    struct gsi_span name = {path, strcspn(path, ".")};
    for (struct walk walk = walk_of(json); walk_next(&walk);)
        if (gsi_span_equal(walk.name, name))
            return path[name.size] ? wire_at(walk.value, path + name.size + 1) : walk.value;
    return (struct gsi_span){0};
}

const char *wire_string(struct gsi_span value)
{
    if (value.size < 2 || value.data[0] != '"')
        return "";
    return keep_span((struct gsi_span){value.data + 1, value.size - 2}).data;
}

const char *wire_text(struct gsi_span json, const char *path)
{
    return wire_string(wire_at(json, path));
}

int64_t wire_integer(struct gsi_span json, const char *path)
{
    struct gsi_span value = wire_at(json, path);
    return value.size ? strtoll(value.data + (value.data[0] == '"'), NULL, 10) : 0;
}

bool wire_flag(struct gsi_span json, const char *path)
{
    return gsi_span_is(wire_at(json, path), "true");
}

const char *wire_unescaped(struct gsi_span json, const char *path)
{
    struct gsi_span value = wire_at(json, path);
    if (!value.size || !memchr(value.data, '\\', value.size))
        return wire_string(value);
    json_t *string = json_loadb(value.data, value.size, JSON_DECODE_ANY, NULL);
    const char *text = format("%s", json_is_string(string) ? json_string_value(string) : "");
    json_decref(string);
    return text;
}

void wire_comma(struct gsi_buf *out)
{
    if (out->size && out->data[out->size - 1] != '{' && out->data[out->size - 1] != '[')
        gsi_buf_add_text(out, ",");
}

const char *requote(const char *text)
{
    char *copy = keep(strlen(text) + 1);
    for (size_t i = 0; text[i]; i++)
        copy[i] = text[i] == '\'' ? '"' : text[i];
    return copy;
}
