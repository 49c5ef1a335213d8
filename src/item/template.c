#include "item/template.h"

#include "base/json.h"
#include "item/text.h"

bool gsi_attribute_place(struct gsi_attribute_names *names, struct gsi_span name, size_t *place,
                         struct gsi_error *error)
{
    for (*place = 0; *place < names->count; ++*place) {
        if (gsi_span_is(name, names->at[*place]))
            return true;
    }
    if (*place == GSI_COUNT(names->at))
        return gsi_fail(error, GSI_E_USAGE,
                        "one run can name at most %zu attributes. Split the rules over runs",
                        GSI_COUNT(names->at));
    names->at[names->count++] = gsi_format("%.*s", (int)name.size, name.data);
    return true;
}

/* `at` is the first bar. */
static bool read_calls(struct gsi_input *input, const char *at)
{
    struct gsi_error fault = {0};
    while (*at && !fault.code) {
        struct gsi_span text = {at + 1, strcspn(at + 1, "|")};
        if (input->call_count == GSI_TEMPLATE_MAX_CALLS)
            gsi_fail(&fault, GSI_E_USAGE, "an input takes at most %d functions", GSI_TEMPLATE_MAX_CALLS);
        else
            gsi_function_parse(text, &input->calls[input->call_count++], &fault);
        at = text.data + text.size;
    }
    if (fault.code) {
        input->call_count = 0;
        input->doubt = gsi_strdup(fault.message);
    }
    return !fault.code;
}

/* Reads .member or [element], and returns the place after it; NULL if it is neither. */
static const char *read_step(const char *at, struct gsi_path_step *step)
{
    enum { MOST_ELEMENT_DIGITS = 6 };
    size_t length = *at == '.' ? strcspn(at + 1, ".[") : strspn(at + 1, GSI_DIGITS);
    *step = (struct gsi_path_step){0};
    if (!length)
        return NULL;
    if (*at == '.') {
        step->member = (struct gsi_span){at + 1, length};
        return at + 1 + length;
    }
    if (*at != '[' || at[1 + length] != ']' || length > MOST_ELEMENT_DIGITS)
        return NULL;
    step->element = strtoul(at + 1, NULL, 10);
    return at + 2 + length;
}

/* Text that is no path stays a name. The steps borrow from the names. */
static bool read_path(struct gsi_input *input, struct gsi_attribute_names *names, struct gsi_error *error)
{
    const char *path = names->at[input->path];
    struct gsi_span root = {path, strcspn(path, ".[")};
    struct gsi_path_step steps[GSI_TEMPLATE_MAX_STEPS];
    size_t count = 0;
    const char *at = path + root.size;
    while (at && *at && count < GSI_COUNT(steps))
        at = read_step(at, &steps[count++]);
    if (!root.size || !count || !at || *at)
        return true;
    input->steps = memcpy(gsi_alloc(count, sizeof *steps), steps, count * sizeof *steps);
    input->step_count = count;
    return gsi_attribute_place(names, root, &input->root, error);
}

static bool read_input(struct gsi_input *input, struct gsi_span text, struct gsi_attribute_names *names,
                       bool only_names, struct gsi_error *error)
{
    if (!gsi_attribute_place(names, text, &input->whole, error))
        return false;
    input->root = input->path = input->whole;
    if (only_names)
        return true;
    const char *whole = names->at[input->whole];
    struct gsi_span path = {whole, strcspn(whole, "|")};
    if (!path.size)
        input->doubt = gsi_strdup("no attribute stands before the |");
    if (!path.size || !read_calls(input, whole + path.size))
        return true;
    if (!gsi_attribute_place(names, path, &input->path, error))
        return false;
    input->root = input->path;
    return read_path(input, names, error);
}

/* Takes fixed text up to the end or to a brace that is not doubled, and returns that place. */
static const char *read_fixed(const char *at, struct gsi_buf *escaped)
{
    struct gsi_buf fixed = {0};
    for (; *at; at++) {
        if (*at == '{' || *at == '}') {
            if (at[1] != at[0])
                break;
            at++;
        }
        gsi_buf_add(&fixed, at, 1);
    }
    gsi_buf_add_quoted(escaped, gsi_buf_span(&fixed));
    escaped->size -= 2;
    memmove(escaped->data, escaped->data + 1, escaped->size);
    gsi_buf_free(&fixed);
    return at;
}

bool gsi_template_parse(struct gsi_template *template, const char *text, struct gsi_attribute_names *names,
                        bool only_names, struct gsi_error *error)
{
    size_t braces = 0;
    for (const char *at = text; (at = strchr(at, '{')); at++)
        braces++;
    *template = (struct gsi_template){gsi_alloc(braces + 1, sizeof *template->texts),
                                      gsi_alloc(braces + 1, sizeof *template->inputs)};
    if (!*text)
        return gsi_fail(error, GSI_E_USAGE, "nothing follows the =. Write it as ATTR=text{attr}");
    while (*(text = read_fixed(text, &template->texts[template->input_count]))) {
        struct gsi_span inside = {text + 1, strcspn(text + 1, "{}")};
        if (*text == '}')
            return gsi_fail(error, GSI_E_USAGE, "a } has no {. Write }} for the brace itself");
        if (inside.data[inside.size] != '}')
            return gsi_fail(error, GSI_E_USAGE, "a { has no }. Write {{ for the brace itself");
        if (!inside.size)
            return gsi_fail(error, GSI_E_USAGE,
                            "{} names no attribute. Write {name}, or {{}} for the braces");
        if (!read_input(&template->inputs[template->input_count++], inside, names, only_names, error))
            return false;
        text = inside.data + inside.size + 1;
    }
    return true;
}

void gsi_template_free(struct gsi_template *template)
{
    for (size_t i = 0; template->texts && i <= template->input_count; i++) {
        gsi_buf_free(&template->texts[i]);
        free(template->inputs[i].steps);
        free(template->inputs[i].doubt);
    }
    free(template->texts);
    free(template->inputs);
}

bool gsi_template_reads(const struct gsi_template *template, size_t attribute, bool or_part)
{
    for (size_t i = 0; i < template->input_count; i++) {
        const struct gsi_input *input = &template->inputs[i];
        if (input->whole == attribute || input->path == attribute || (or_part && input->root == attribute))
            return true;
    }
    return false;
}

/* Passes {"TYPE": and returns that type. */
static enum gsi_type open_value(struct gsi_reader *reader, struct gsi_buf *scratch)
{
    struct gsi_span name = {0};
    gsi_reader_object(reader);
    gsi_reader_member(reader, &name);
    return gsi_type_named(gsi_unescaped(name, scratch));
}

/* Moves from a value to the one that the step names. */
static bool take_step(struct gsi_reader *reader, const struct gsi_path_step *step, struct gsi_buf *scratch)
{
    if (open_value(reader, scratch) != (step->member.size ? GSI_TYPE_M : GSI_TYPE_L))
        return false;
    if (step->member.size) {
        struct gsi_span name;
        for (gsi_reader_object(reader); gsi_reader_member(reader, &name); gsi_reader_skip(reader))
            if (gsi_span_equal(gsi_unescaped(name, scratch), step->member))
                return true;
        return false;
    }
    size_t element = 0;
    for (gsi_reader_array(reader); gsi_reader_element(reader); gsi_reader_skip(reader))
        if (element++ == step->element)
            return true;
    return false;
}

struct gsi_value gsi_input_follow(const struct gsi_input *input, const struct gsi_value *root,
                                  struct gsi_buf *scratch)
{
    struct gsi_reader reader = gsi_reader_of(root->json);
    for (size_t i = 0; i < input->step_count; i++)
        if (!take_step(&reader, &input->steps[i], scratch))
            return (struct gsi_value){0};
    struct gsi_value value = {.json = gsi_reader_skip(&reader)};
    reader = gsi_reader_of(value.json);
    value.type = open_value(&reader, scratch);
    if (gsi_type_is_scalar(value.type))
        value.text = gsi_reader_string(&reader);
    return value;
}
