/* Works out what the rules make of an item. */
#include "item/deriver.h"

#include <inttypes.h>
#include <strings.h>

#include "base/json.h"
#include "item/deriver_state.h"
#include "item/key_carrier.h"
#include "item/number.h"
#include "item/text.h"

static void relate_rules(struct gsi_deriver *deriver, const struct gsi_rule *writer)
{
    for (size_t i = 0; i < deriver->derivation->rule_count; i++) {
        const struct gsi_rule *reader = &deriver->derivation->rules[i];
        deriver->rules[i].loses_inputs |= gsi_template_reads(&reader->template, writer->attribute, true);
        deriver->rules[i].reads_derived |= gsi_rule_misleads(writer, reader);
    }
}

struct gsi_deriver *gsi_deriver_new(const struct gsi_derivation *derivation, struct gsi_skimmer *skimmer,
                                    bool overwrite)
{
    struct gsi_deriver *deriver = gsi_alloc(1, sizeof *deriver);
    deriver->derivation = derivation;
    deriver->overwrite = overwrite;
    for (size_t i = 0; i < derivation->names.count; i++) {
        deriver->slots[i] = gsi_skimmer_watch(skimmer, derivation->names.at[i]);
        gsi_buf_add_quoted(&deriver->quoted_names[i], gsi_span_of(derivation->names.at[i]));
        if (gsi_derivation_changes(derivation, derivation->names.at[i]))
            deriver->targets[deriver->target_count++] = i;
    }
    for (size_t i = 0; i < derivation->rule_count; i++)
        relate_rules(deriver, &derivation->rules[i]);
    return deriver;
}

void gsi_deriver_keep_key(struct gsi_deriver *deriver, const struct gsi_key_schema *source,
                          const struct gsi_key_schema *target)
{
    for (size_t i = 0; i < source->count; i++) {
        size_t rule = gsi_key_carrier(deriver->derivation, source->parts[i].name, target);
        if (rule != GSI_NO_CARRIER && gsi_derivation_changes(deriver->derivation, source->parts[i].name))
            deriver->rules[rule].carries_key = true;
    }
}

void gsi_deriver_spare_signed(struct gsi_deriver *deriver, struct gsi_skimmer *skimmer)
{
    deriver->spares_signed = true;
    deriver->signature = gsi_signature_watch(skimmer);
}

void gsi_deriver_free(struct gsi_deriver *deriver)
{
    if (!deriver)
        return;
    for (size_t i = 0; i < GSI_DERIVE_MAX_ATTRIBUTES; i++) {
        gsi_buf_free(&deriver->quoted_names[i]);
        gsi_buf_free(&deriver->outcomes[i].json);
    }
    gsi_buf_free(&deriver->candidate.json);
    gsi_buf_free(&deriver->reason);
    gsi_buf_free(&deriver->unescaped);
    gsi_buf_free(&deriver->rooms[0]);
    gsi_buf_free(&deriver->rooms[1]);
    free(deriver);
}

static void spell_number(struct gsi_deriver *deriver, const struct gsi_value *value, struct gsi_buf *out)
{
    struct gsi_number number;
    gsi_number_parse(gsi_unescaped(value->text, &deriver->unescaped), &number);
    gsi_number_spell(&number, out);
}

/* Lent until the next call, or the second function that is applied to it. */
static struct gsi_operand operand_of(struct gsi_deriver *deriver, const struct gsi_value *value)
{
    if (value->type != GSI_TYPE_N)
        return (struct gsi_operand){value->type, gsi_unescaped(value->text, &deriver->unescaped)};
    deriver->rooms[1].size = 0;
    spell_number(deriver, value, &deriver->rooms[1]);
    return (struct gsi_operand){GSI_TYPE_N, gsi_buf_span(&deriver->rooms[1])};
}

static bool flag_is(const struct gsi_value *value, struct gsi_span word)
{
    struct gsi_reader reader = gsi_reader_of(value->json);
    struct gsi_span type;
    gsi_reader_object(&reader);
    gsi_reader_member(&reader, &type);
    struct gsi_span flag = gsi_reader_skip(&reader);
    return flag.size == word.size && strncasecmp(flag.data, word.data, word.size) == 0;
}

static bool meets(struct gsi_deriver *deriver, const struct gsi_condition *condition,
                  const struct gsi_value *value)
{
    struct gsi_span wanted = gsi_buf_span(&condition->value);
    struct gsi_span text = operand_of(deriver, value).text;
    if (value->type == GSI_TYPE_S) {
        if (condition->prefix)
            text.size = GSI_MIN(text.size, wanted.size);
        return gsi_span_equal(text, wanted);
    }
    if (value->type == GSI_TYPE_N)
        return gsi_span_equal(text, gsi_buf_span(&condition->number));
    return value->type == GSI_TYPE_BOOL && !condition->prefix && flag_is(value, wanted);
}

static void select_rules(struct gsi_deriver *deriver, const struct gsi_item *item)
{
    const struct gsi_derivation *derivation = deriver->derivation;
    bool *passed_over = deriver->passed_over;
    memset(passed_over, 0, derivation->last_group + 1);
    for (size_t i = 0; i < derivation->condition_count && !passed_over[0]; i++) {
        const struct gsi_condition *condition = &derivation->conditions[i];
        passed_over[condition->term.group] |=
            !meets(deriver, condition, gsi_deriver_value(deriver, item, condition->attribute));
    }
    for (size_t i = 0; i < derivation->rule_count; i++) {
        const struct gsi_rule *rule = &derivation->rules[i];
        bool applies = !passed_over[0] && !passed_over[rule->term.group];
        deriver->rules[i].sight = applies ? GSI_RULE_APPLIES : 0;
        deriver->removals[rule->attribute].is_due |= applies && gsi_rule_removes(rule);
    }
}

/* One rule, while it is being applied to one item. */
struct filling {
    const struct gsi_item *item;
    const struct gsi_rule *rule;
    struct gsi_rule_state *state;
    struct gsi_outcome *outcome;
    unsigned sight;
    bool unfit;
};

static bool is_ascii(struct gsi_span text)
{
    unsigned char all = 0;
    for (size_t i = 0; i < text.size; i++)
        all |= (unsigned char)text.data[i];
    return all < 0x80;
}

/* The text "007" and the text "7" would become one key. */
static const char *check_reversible(struct gsi_deriver *deriver, const struct gsi_operand *operand)
{
    struct gsi_number number;
    deriver->reason.size = 0;
    if (!gsi_number_parse(operand->text, &number))
        return NULL;
    gsi_number_spell(&number, &deriver->reason);
    return gsi_span_equal(operand->text, gsi_buf_span(&deriver->reason))
               ? NULL
               : "a primary key that is not the plain spelling of its number";
}

static void note_unfit(struct gsi_deriver *deriver, struct filling *filling, const struct gsi_input *input,
                       struct gsi_function_call call, const char *what)
{
    struct gsi_buf *reason = &deriver->reason;
    filling->unfit = true;
    reason->size = 0;
    gsi_buf_printf(reason, "%s: %s", deriver->derivation->names.at[input->path],
                   gsi_function_name(call.function));
    if (call.argument)
        gsi_buf_printf(reason, ":%" PRIu32, call.argument);
    gsi_buf_printf(reason, " cannot take %s", what);
}

/* Appends what the input's functions make of the value, and returns its type. */
static enum gsi_type add_called(struct gsi_deriver *deriver, struct filling *filling,
                                const struct gsi_input *input, const struct gsi_value *value)
{
    struct gsi_operand operand = operand_of(deriver, value);
    bool is_bare_number = operand.type == GSI_TYPE_N;
    for (size_t i = 0; i < input->call_count && !filling->unfit; i++) {
        struct gsi_function_call call = input->calls[i];
        const char *unfit = NULL;
        if (call.function == GSI_FUNCTION_LOWER || call.function == GSI_FUNCTION_UPPER)
            filling->sight |= is_ascii(operand.text) ? 0 : GSI_RULE_BEYOND_ASCII;
        else if (call.function != GSI_FUNCTION_STRING)
            is_bare_number = call.function == GSI_FUNCTION_NUMBER;
        if (filling->state->carries_key && call.function != GSI_FUNCTION_STRING)
            unfit = check_reversible(deriver, &operand);
        if (unfit || (unfit = gsi_function_apply(call, &operand, &deriver->rooms[i % 2])))
            note_unfit(deriver, filling, input, call, unfit);
    }
    filling->sight |= is_bare_number ? GSI_RULE_NUMBER_AS_TEXT : 0;
    gsi_escape(operand.text, &filling->outcome->json);
    return operand.type;
}

/* Sets the input's value, and returns the top-level attribute that it is from. */
static size_t read_input(struct gsi_deriver *deriver, const struct filling *filling,
                         const struct gsi_input *input, struct gsi_value *value)
{
    size_t source =
        filling->state->carries_key ? input->path : gsi_deriver_source(deriver, filling->item, input);
    *value = *gsi_deriver_value(deriver, filling->item, source);
    if (value->type && source != input->whole && source != input->path)
        *value = gsi_input_follow(input, value, &deriver->unescaped);
    return source;
}

/* Appends the input's text and returns its type, which is none if the item does not supply it. */
static enum gsi_type add_input(struct gsi_deriver *deriver, struct filling *filling,
                               const struct gsi_input *input)
{
    struct gsi_value value;
    size_t source = read_input(deriver, filling, input, &value);
    filling->outcome->replaces_input |= source == filling->rule->attribute;
    if (!value.type || value.type == GSI_TYPE_NULL)
        return GSI_TYPE_NONE;
    if (source != input->whole && input->call_count)
        return add_called(deriver, filling, input, &value);
    if (value.type == GSI_TYPE_N) {
        filling->sight |= GSI_RULE_NUMBER_AS_TEXT;
        spell_number(deriver, &value, &filling->outcome->json);
    } else {
        gsi_buf_add_span(&filling->outcome->json, value.text);
    }
    return gsi_type_is_scalar(value.type) ? value.type : GSI_TYPE_NONE;
}

/* Sets the outcome's value. False if the item lacks an input: it is then not unfit, whatever else it holds.
 */
static bool fill_scalar(struct gsi_deriver *deriver, struct filling *filling)
{
    static const char opening[] = "{\"S\":\"";
    const struct gsi_template *template = &filling->rule->template;
    bool is_lone = gsi_template_is_lone(template);
    struct gsi_buf *json = &filling->outcome->json;
    enum gsi_type type = GSI_TYPE_S;
    json->size = 0;
    gsi_buf_add_text(json, opening);
    for (size_t i = 0; i < template->input_count; i++) {
        gsi_buf_add_span(json, gsi_buf_span(&template->texts[i]));
        enum gsi_type added = add_input(deriver, filling, &template->inputs[i]);
        if (!added || (added == GSI_TYPE_B && !is_lone && !filling->unfit))
            return false;
        type = is_lone ? added : type;
    }
    gsi_buf_add_span(json, gsi_buf_span(&template->texts[template->input_count]));
    size_t size = json->size - strlen(opening);
    gsi_buf_add_text(json, "\"}");
    json->data[2] = *gsi_type_name(type);
    if (size)
        filling->outcome->value = (struct gsi_value){
            .type = type, .json = gsi_buf_span(json), .text = {json->data + strlen(opening), size}};
    filling->state->sight |= filling->sight & (type == GSI_TYPE_S ? ~0U : ~(unsigned)GSI_RULE_NUMBER_AS_TEXT);
    return true;
}

static bool is_blank(const struct gsi_value *value)
{
    return !value->type || value->type == GSI_TYPE_NULL ||
           (gsi_type_is_scalar(value->type) && !value->text.size);
}

/* Notes what becomes of the rule's inputs that are to be removed. A rename moves a value of any type. */
static void account_for_removals(struct gsi_deriver *deriver, const struct filling *filling)
{
    const struct gsi_template *template = &filling->rule->template;
    struct gsi_value *given = &filling->outcome->value;
    for (size_t i = 0; i < template->input_count; i++) {
        struct gsi_value input;
        struct gsi_removal *removal =
            &deriver->removals[read_input(deriver, filling, &template->inputs[i], &input)];
        if (!removal->is_due)
            continue;
        if (!given->type && gsi_template_copies(template))
            *given = input;
        if (given->type)
            removal->is_preserved = true;
        else if (!is_blank(&input))
            removal->idle_reader = filling->rule;
    }
}

/* Puts what the rule gives into the candidate. False if the item is unfit. */
static bool apply_rule(struct gsi_deriver *deriver, size_t index, const struct gsi_item *item)
{
    struct gsi_outcome *outcome = &deriver->candidate;
    struct filling filling = {item, &deriver->derivation->rules[index], &deriver->rules[index], outcome};
    *outcome = (struct gsi_outcome){.rule = filling.rule, .json = outcome->json};
    if (gsi_rule_removes(filling.rule))
        return true;
    bool has_inputs = fill_scalar(deriver, &filling);
    filling.state->sight |= has_inputs ? GSI_RULE_SUPPLIED : 0;
    if (has_inputs && filling.unfit)
        return false;
    if (!filling.state->loses_inputs)
        return true;
    account_for_removals(deriver, &filling);
    if (outcome->value.type || gsi_deriver_value(deriver, item, filling.rule->attribute)->type)
        filling.state->sight |= GSI_RULE_SUPPLIED;
    /* The item may have been through the rules already, and what they gave it then has to stay. */
    if (!outcome->value.type)
        outcome->rule = NULL;
    return true;
}

/* False if a value would be removed although the rules that read it have made nothing of it. */
static bool check_removals(struct gsi_deriver *deriver)
{
    for (size_t i = 0; i < deriver->target_count; i++) {
        const struct gsi_removal *removal = &deriver->removals[deriver->targets[i]];
        if (!removal->idle_reader || removal->is_preserved)
            continue;
        deriver->reason.size = 0;
        gsi_buf_printf(&deriver->reason, "%s: --remove would lose it, since --derive '%.200s' gives no value",
                       deriver->derivation->names.at[deriver->targets[i]], removal->idle_reader->term.text);
        return false;
    }
    return true;
}

static bool are_equal(const struct gsi_value *a, const struct gsi_value *b)
{
    if (!b->json.data || !a->type || a->type != b->type)
        return a->type == b->type;
    return gsi_span_equal(a->json, b->json) || gsi_digest_equal(gsi_value_digest(a), gsi_value_digest(b));
}

/* Makes the candidate its attribute's outcome. False if another group has given another. */
static bool adopt_candidate(struct gsi_deriver *deriver)
{
    struct gsi_outcome *candidate = &deriver->candidate;
    if (!candidate->rule)
        return true;
    struct gsi_outcome *outcome = &deriver->outcomes[candidate->rule->attribute];
    if (!outcome->rule) {
        GSI_SWAP(*outcome, *candidate);
        return true;
    }
    outcome->replaces_input |= candidate->replaces_input;
    if (are_equal(&outcome->value, &candidate->value))
        return true;
    const struct gsi_term *first = &outcome->rule->term, *second = &candidate->rule->term;
    deriver->reason.size = 0;
    gsi_buf_printf(&deriver->reason, "--%s '%.200s' and --%s '%.200s' disagree", gsi_term_name(first->kind),
                   first->text, gsi_term_name(second->kind), second->text);
    return false;
}

/* False if the item is also in a group that derives one of this rule's inputs. */
static bool check_inputs_stay(struct gsi_deriver *deriver, size_t index)
{
    const struct gsi_rule *rules = deriver->derivation->rules;
    for (size_t i = 0; deriver->rules[index].reads_derived && i < deriver->derivation->rule_count; i++) {
        if (!deriver->rules[i].sight || !gsi_rule_misleads(&rules[i], &rules[index]))
            continue;
        deriver->reason.size = 0;
        gsi_buf_printf(&deriver->reason, "--derive '%.200s' reads what --derive '%.200s' writes",
                       rules[index].term.text, rules[i].term.text);
        return false;
    }
    return true;
}

static unsigned need_of(const struct gsi_deriver *deriver, const struct gsi_item *item, size_t attribute)
{
    const struct gsi_outcome *outcome = &deriver->outcomes[attribute];
    const struct gsi_value *held = gsi_deriver_value(deriver, item, attribute);
    if (!outcome->rule || are_equal(held, &outcome->value))
        return 0;
    if (!held->type)
        return GSI_DERIVE_MISSING;
    return outcome->replaces_input || gsi_rule_removes(outcome->rule) ? GSI_DERIVE_OUTDATED
                                                                      : GSI_DERIVE_DIFFERENT;
}

static unsigned decide_changes(struct gsi_deriver *deriver, const struct gsi_item *item)
{
    unsigned char each[GSI_DERIVE_MAX_ATTRIBUTES];
    unsigned needs = 0;
    size_t count = deriver->target_count;
    for (size_t i = 0; i < count; i++) {
        each[i] = (unsigned char)need_of(deriver, item, deriver->targets[i]);
        needs |= each[i];
    }
    unsigned met = deriver->overwrite || !(needs & GSI_DERIVE_DIFFERENT) ? needs : GSI_DERIVE_MISSING;
    for (size_t i = 0; i < count; i++)
        deriver->outcomes[deriver->targets[i]].changes = (each[i] & met) != 0;
    return needs;
}

static unsigned cancel_changes(struct gsi_deriver *deriver, enum gsi_derive_need why)
{
    for (size_t i = 0; i < deriver->target_count; i++)
        deriver->outcomes[deriver->targets[i]].changes = false;
    return why;
}

unsigned gsi_deriver_judge(struct gsi_deriver *deriver, const struct gsi_item *item)
{
    for (size_t i = 0; i < deriver->target_count; i++) {
        deriver->outcomes[deriver->targets[i]].rule = NULL;
        deriver->outcomes[deriver->targets[i]].changes = false;
        deriver->removals[deriver->targets[i]] = (struct gsi_removal){0};
    }
    select_rules(deriver, item);
    for (size_t i = 0; i < deriver->derivation->rule_count; i++) {
        if (!deriver->rules[i].sight)
            continue;
        if (!apply_rule(deriver, i, item))
            return GSI_DERIVE_UNFIT;
        if (!check_inputs_stay(deriver, i) || !adopt_candidate(deriver))
            return GSI_DERIVE_CONFLICT;
    }
    if (!check_removals(deriver))
        return GSI_DERIVE_UNFIT;
    unsigned need = decide_changes(deriver, item);
    if (deriver->spares_signed && gsi_item_is_signed(&deriver->signature, item) &&
        gsi_deriver_would_change(deriver))
        return cancel_changes(deriver, GSI_DERIVE_SIGNED);
    return need;
}

const char *gsi_deriver_reason(struct gsi_deriver *deriver)
{
    return gsi_buf_text(&deriver->reason);
}

unsigned gsi_deriver_sight(const struct gsi_deriver *deriver, size_t rule)
{
    return deriver->rules[rule].sight;
}
