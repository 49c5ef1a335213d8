/* The functions of a template. docs/reference/derive.md defines each for applications, which compute the same
 * values: a change here changes the keys of their tables. */
#ifndef GSI_ITEM_FUNCTION_H
#define GSI_ITEM_FUNCTION_H

#include "base/error.h"
#include "item/item.h"

enum gsi_function {
    GSI_FUNCTION_LOWER,
    GSI_FUNCTION_UPPER,
    GSI_FUNCTION_LEFT,
    GSI_FUNCTION_PAD,
    GSI_FUNCTION_BUCKET,
    GSI_FUNCTION_NUMBER,
    GSI_FUNCTION_STRING,
};

struct gsi_function_call {
    enum gsi_function function;
    uint32_t argument;
};

/* Reads text such as "pad:8". Fails with GSI_E_USAGE. */
bool gsi_function_parse(struct gsi_span text, struct gsi_function_call *call, struct gsi_error *error);

const char *gsi_function_name(enum gsi_function function);

/* A value between two functions. */
struct gsi_operand {
    enum gsi_type type;
    struct gsi_span text; /* unescaped; a number in canonical form; binary in base64 */
};

/* Replaces `operand` by the result, which is kept in `room`: another buffer than the operand's.
 * Returns NULL, or else what the function cannot take, such as "a negative number". */
const char *gsi_function_apply(struct gsi_function_call call, struct gsi_operand *operand,
                               struct gsi_buf *room);

#endif
