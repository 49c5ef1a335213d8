/* A parsed template: fixed text, and inputs such as {address.city|lower}. */
#ifndef GSI_ITEM_TEMPLATE_H
#define GSI_ITEM_TEMPLATE_H

#include "item/function.h"
#include "item/update.h"

enum { GSI_TEMPLATE_MAX_CALLS = 8, GSI_TEMPLATE_MAX_STEPS = 32 };

/* Top-level attributes, each known by its place here. It starts zeroed. */
struct gsi_attribute_names {
    char *at[GSI_UPDATE_MAX_ATTRIBUTES];
    size_t count;
};

/* Finds the name's place, adding it if it is new. */
bool gsi_attribute_place(struct gsi_attribute_names *names, struct gsi_span name, size_t *place,
                         struct gsi_error *error);

/* Into a map, or without a member's name into a list. */
struct gsi_path_step {
    struct gsi_span member;
    size_t element;
};

/* An attribute may have any name. So the first of these three that an item has is read: for {a.b|f}, the
 * attribute "a.b|f" as it is, then f of "a.b", then f of the member b of "a". */
struct gsi_input {
    size_t whole;
    size_t path;
    size_t root;
    struct gsi_path_step *steps; /* from the root */
    size_t step_count;
    struct gsi_function_call calls[GSI_TEMPLATE_MAX_CALLS];
    size_t call_count;
    char *doubt; /* why what follows a | is not functions, so that it can only be part of a name; or NULL */
};

/* Fixed text stands before each input, and after the last. */
struct gsi_template {
    struct gsi_buf *texts; /* as inside a JSON string */
    struct gsi_input *inputs;
    size_t input_count;
};

/* With `only_names`, all that stands between braces is a name. Free the template even after a failure. */
bool gsi_template_parse(struct gsi_template *template, const char *text, struct gsi_attribute_names *names,
                        bool only_names, struct gsi_error *error);
void gsi_template_free(struct gsi_template *template);

/* Whether it is one input and nothing else, which then gives the type. Any other template gives an S. */
static inline bool gsi_template_is_lone(const struct gsi_template *template)
{
    return template->input_count == 1 && !template->texts[0].size && !template->texts[1].size;
}

/* Whether that input has no function either, so that it keeps its own type. */
static inline bool gsi_template_copies(const struct gsi_template *template)
{
    return gsi_template_is_lone(template) && !template->inputs->call_count;
}

/* Whether an input is this top-level attribute, or with `or_part` a part of it. */
bool gsi_template_reads(const struct gsi_template *template, size_t attribute, bool or_part);

/* What lies at the input's steps from `root`; of no type if there is nothing. Its size is not worked out. */
struct gsi_value gsi_input_follow(const struct gsi_input *input, const struct gsi_value *root,
                                  struct gsi_buf *scratch);

#endif
