#include "aws/xml.h"

#include <expat.h>

#define SIZE_LIMIT GSI_MB

struct reader {
    XML_Parser parser;
    json_t *elements;
    struct gsi_buf text;
};

static void on_start(void *user, const char *name, const char **attributes)
{
    (void)attributes;
    struct reader *reader = user;
    reader->text.size = 0;
    if (json_object_size(reader->elements) == 0)
        json_object_set_new(reader->elements, "/", json_string(name));
}

static void on_text(void *user, const char *text, int size)
{
    struct reader *reader = user;
    gsi_buf_add(&reader->text, text, (size_t)size);
}

static void on_end(void *user, const char *name)
{
    struct reader *reader = user;
    if (!json_object_get(reader->elements, name))
        json_object_set_new(reader->elements, name, json_string(gsi_buf_text(&reader->text)));
    reader->text.size = 0;
}

static void on_doctype(void *user, const char *name, const char *system, const char *public, int has_subset)
{
    (void)name, (void)system, (void)public, (void)has_subset;
    const struct reader *reader = user;
    XML_StopParser(reader->parser, XML_FALSE);
}

json_t *gsi_xml_flatten(struct gsi_span text)
{
    if (text.size > SIZE_LIMIT)
        return NULL;
    struct reader reader = {.parser = XML_ParserCreate(NULL), .elements = json_object()};
    if (!reader.parser)
        abort();
    XML_SetUserData(reader.parser, &reader);
    XML_SetElementHandler(reader.parser, on_start, on_end);
    XML_SetCharacterDataHandler(reader.parser, on_text);
    XML_SetStartDoctypeDeclHandler(reader.parser, on_doctype);
    if (XML_Parse(reader.parser, text.data, (int)text.size, XML_TRUE) != XML_STATUS_OK)
        gsi_json_replace(&reader.elements, NULL);
    XML_ParserFree(reader.parser);
    gsi_buf_free(&reader.text);
    return reader.elements;
}
