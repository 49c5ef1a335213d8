/* Evaluates as it parses, by recursive descent. */
#include "service/expression.h"

#include <ctype.h>
#include <inttypes.h>
#include <strings.h>

struct parser {
    struct request *request;
    struct gsi_span owner;
    const char *text, *at;
    const struct item *item;
};

static bool is_word(char character)
{
    return isalnum((unsigned char)character) || character == '_';
}

static struct parser parser_of(struct request *request, struct gsi_span owner, const char *member,
                               const struct item *item)
{
    const char *text = wire_text(owner, member);
    return (struct parser){request, owner, text, text, item};
}

static void give_up(struct parser *parser)
{
    if (!parser->request->error)
        refuse_unmodelled(parser->request, format("the expression %s", parser->text));
    parser->at = "";
}

static bool take(struct parser *parser, const char *token)
{
    size_t length = strlen(token);
    parser->at += strspn(parser->at, " ");
    if (strncasecmp(parser->at, token, length) != 0 || (is_word(*token) && is_word(parser->at[length])))
        return false;
    parser->at += length;
    return true;
}

static void expect(struct parser *parser, const char *token)
{
    if (!take(parser, token))
        give_up(parser);
}

static void expect_end(struct parser *parser)
{
    if (parser->at[strspn(parser->at, " ")])
        give_up(parser);
}

static const char *word(struct parser *parser)
{
    const char *start = parser->at += strspn(parser->at, " ");
    parser->at += *start == '#' || *start == ':';
    while (is_word(*parser->at))
        parser->at++;
    if (parser->at == start) {
        give_up(parser);
        return "";
    }
    return keep_span((struct gsi_span){start, (size_t)(parser->at - start)}).data;
}

static struct gsi_span resolve(struct parser *parser, const char *member, const char *placeholder)
{
    struct gsi_span value = wire_at(wire_at(parser->owner, member), placeholder);
    if (!value.size)
        refuse(parser->request, "ValidationException", "%s is not defined in %s", placeholder, member);
    return value;
}

static const char *attribute_name(struct parser *parser)
{
    const char *name = word(parser);
    return *name == '#' ? wire_string(resolve(parser, "ExpressionAttributeNames", name)) : name;
}

static struct gsi_span operand(struct parser *parser)
{
    if (take(parser, "if_not_exists")) {
        expect(parser, "(");
        struct gsi_span present = operand(parser);
        expect(parser, ",");
        struct gsi_span otherwise = operand(parser);
        expect(parser, ")");
        return present.size ? present : otherwise;
    }
    if (parser->at[0] == ':')
        return resolve(parser, "ExpressionAttributeValues", word(parser));
    return item_get(parser->item, attribute_name(parser));
}

/* False if the two cannot be ordered. */
static bool order_of(struct gsi_span a, struct gsi_span b, int *order)
{
    if (wire_at(a, "N").size && wire_at(b, "N").size) {
        long double difference = strtold(wire_text(a, "N"), NULL) - strtold(wire_text(b, "N"), NULL);
        *order = (difference > 0) - (difference < 0);
        return true;
    }
    *order = strcmp(wire_text(a, "S"), wire_text(b, "S"));
    return wire_at(a, "S").size && wire_at(b, "S").size;
}

static bool comparison(struct parser *parser)
{
    static const struct {
        const char *sign;
        bool less, equal, greater;
    } signs[] = {{"<=", true, true, false},
                 {">=", false, true, true},
                 {"<", true, false, false},
                 {">", false, false, true}};
    struct gsi_span left = operand(parser);
    bool differs = take(parser, "<>");
    if (differs || take(parser, "="))
        return (gsi_span_equal(left, operand(parser)) && left.size) != differs;
    for (size_t i = 0; i < GSI_COUNT(signs); i++) {
        int order = 0;
        if (take(parser, signs[i].sign))
            return order_of(left, operand(parser), &order) &&
                   (order < 0 ? signs[i].less : (order ? signs[i].greater : signs[i].equal));
    }
    give_up(parser);
    return false;
}

static bool disjunction(struct parser *parser);

static bool term(struct parser *parser)
{
    if (take(parser, "NOT"))
        return !term(parser);
    bool holds = false, wants_present = take(parser, "attribute_exists");
    if (wants_present || take(parser, "attribute_not_exists")) {
        expect(parser, "(");
        holds = (operand(parser).size > 0) == wants_present;
    } else if (take(parser, "begins_with")) {
        expect(parser, "(");
        const char *text = wire_text(operand(parser), "S");
        expect(parser, ",");
        holds = starts_with(text, wire_text(operand(parser), "S")) && *text;
    } else if (take(parser, "(")) {
        holds = disjunction(parser);
    } else {
        return comparison(parser);
    }
    expect(parser, ")");
    return holds;
}

static bool conjunction(struct parser *parser)
{
    bool holds = term(parser);
    while (take(parser, "AND"))
        holds &= term(parser);
    return holds;
}

static bool disjunction(struct parser *parser)
{
    bool holds = conjunction(parser);
    while (take(parser, "OR"))
        holds |= conjunction(parser);
    return holds;
}

bool expression_holds(struct request *request, const char *member, const struct item *item)
{
    struct parser parser = parser_of(request, request->body, member, item);
    bool holds = !*parser.text || disjunction(&parser);
    expect_end(&parser);
    return holds && !request->error;
}

static struct gsi_span sum(struct parser *parser)
{
    struct gsi_span value = operand(parser);
    int sign = take(parser, "+") ? 1 : -(int)take(parser, "-");
    if (!value.size && !parser->request->error)
        refuse(parser->request, "ValidationException",
               "The provided expression refers to an attribute that does not exist in the item");
    if (!sign)
        return keep_span(value);
    int64_t total = wire_integer(value, "N") + sign * wire_integer(operand(parser), "N");
    return gsi_span_of(format("{\"N\":\"%" PRId64 "\"}", total));
}

const struct item *expression_update(struct request *request, const struct item *item)
{
    struct parser parser = parser_of(request, request->body, "UpdateExpression", item);
    for (bool sets = false; (sets = take(&parser, "SET")) || take(&parser, "REMOVE");) {
        do {
            const char *name = attribute_name(&parser);
            if (sets)
                expect(&parser, "=");
            item = item_with(item, name, sets ? sum(&parser) : (struct gsi_span){0});
        } while (take(&parser, ","));
    }
    expect_end(&parser);
    return item;
}

const struct item *expression_project(struct request *request, struct gsi_span owner, const struct item *item)
{
    struct parser parser = parser_of(request, owner, "ProjectionExpression", item);
    if (!*parser.text)
        return item;
    const struct item *projected = &(struct item){0};
    do {
        const char *name = attribute_name(&parser);
        projected = item_with(projected, name, item_get(item, name));
    } while (take(&parser, ","));
    expect_end(&parser);
    return projected;
}

static bool uses(struct gsi_span text, struct gsi_span placeholder)
{
    const char *end = text.data + text.size;
    for (const char *at = text.data;
         (at = memmem(at, (size_t)(end - at), placeholder.data, placeholder.size));)
        if (!is_word(*(at += placeholder.size)))
            return true;
    return false;
}

bool expressions_check(struct request *request)
{
    static const char suffix[] = "Expression";
    struct gsi_span expressions[4], placeholders[2] = {0};
    size_t count = 0;
    for (struct walk member = walk_of(request->body); walk_next(&member);) {
        if (gsi_span_is(member.name, "ExpressionAttributeNames"))
            placeholders[0] = member.value;
        else if (gsi_span_is(member.name, "ExpressionAttributeValues"))
            placeholders[1] = member.value;
        else if (memmem(member.name.data, member.name.size, suffix, strlen(suffix)) &&
                 count < GSI_COUNT(expressions))
            expressions[count++] = member.value;
    }
    for (size_t kind = 0; kind < GSI_COUNT(placeholders); kind++) {
        if (gsi_span_is(placeholders[kind], "{}"))
            return refuse(request, "ValidationException", "A map of placeholders must not be empty");
        for (struct walk placeholder = walk_of(placeholders[kind]); walk_next(&placeholder);) {
            bool used = false;
            for (size_t i = 0; i < count && !used; i++)
                used = uses(expressions[i], placeholder.name);
            if (!used)
                return refuse(request, "ValidationException",
                              "Value provided unused in expressions: keys: {%.*s}", SPAN(placeholder.name));
        }
    }
    return true;
}
