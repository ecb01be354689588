#include "api/webnn/signature.h"

#include "base/integer.h"
#include "base/system.h"

static signature signatures[OP_WEBNN_COUNT];
static once signatures_made = ONCE_INIT;

static weft_parameter_info describe_operand(const operand_def *def) {
  return (weft_parameter_info){
      .name = def->name,
      .kind = def->flags & OPERAND_VARIADIC ? WEFT_PARAMETER_OPERANDS : WEFT_PARAMETER_OPERAND,
      .optional = def->flags & OPERAND_OPTIONAL,
      .limits = {webnn_operand_types(def), def->min_rank,
                 (int)min_i64(def->max_rank, WEFT_MAX_RANK)},
  };
}

static weft_parameter_info describe_option(const option_def *def, op_id op) {
  static const weft_parameter_kind kinds[] = {
      [OPTION_BOOL] = WEFT_PARAMETER_BOOL,     [OPTION_INT] = WEFT_PARAMETER_UINT,
      [OPTION_REAL] = WEFT_PARAMETER_REAL,     [OPTION_NUMBER] = WEFT_PARAMETER_NUMBER,
      [OPTION_ENUM] = WEFT_PARAMETER_CHOICE,   [OPTION_TYPE] = WEFT_PARAMETER_DATA_TYPE,
      [OPTION_INTS] = WEFT_PARAMETER_UINTS,    [OPTION_REALS] = WEFT_PARAMETER_REALS,
      [OPTION_ENUMS] = WEFT_PARAMETER_CHOICES,
  };
  weft_parameter_info info = {
      .name = def->name,
      .kind = def->flags & OPTION_SIGNED ? WEFT_PARAMETER_INT : kinds[def->kind],
      .optional = !(def->flags & OPTION_POSITIONAL),
      .dynamic = def->flags & OPTION_SYMBOLIC,
      .default_value = def->initial,
      .choices = {(size_t)def->webnn_choices, def->choices},
  };
  if (op == OP_SPLIT && def->kind == OPTION_INTS) info.kind = WEFT_PARAMETER_UINT_OR_UINTS;
  if (def->choices && !def->webnn_choices)
    while (def->choices[info.choices.count]) info.choices.count++;
  return info;
}

static void add_parameter(signature *s, parameter p) {
  size_t index = s->info.parameter_count++;
  s->parameters[index] = p;
  s->parameter_infos[index] = &s->parameters[index].info;
}

static void add_parameters(signature *s, bool optional) {
  for (int i = 0; s->row->operands[i].name; i++) {
    const operand_def *def = &s->row->operands[i];
    parameter p = {describe_operand(def), .operand = i};
    if (!(def->flags & OPERAND_EXTENSION) && p.info.optional == optional) add_parameter(s, p);
  }
  for (const option_def *def = s->row->options; def && def->name; def++) {
    if (def->flags & OPTION_EXTENSION) continue;
    parameter p = {describe_option(def, s->row->id), .option = def};
    if (p.info.optional == optional) add_parameter(s, p);
  }
}

static void make_signatures(void) {
  for (int op = 0; op < OP_WEBNN_COUNT; op++) {
    signature *s = &signatures[op];
    s->row = op_get((op_id)op);
    s->info = (weft_operator_info){.name = s->row->name,
                                   .parameters = s->parameter_infos,
                                   .results = s->result_infos,
                                   .returns_list = s->row->flags & OP_RETURNS_LIST};
    add_parameters(s, false);
    add_parameter(s, (parameter){{"label", WEFT_PARAMETER_TEXT, .optional = true}});
    add_parameters(s, true);
    for (size_t i = 0; s->row->results[i].name; i++) {
      s->results[i] = describe_operand(&s->row->results[i]);
      s->result_infos[s->info.result_count++] = &s->results[i];
    }
  }
}

weft_status signature_get(int op, const signature **out_signature) {
  if (op < 0 || op >= OP_WEBNN_COUNT)
    return error_set(WEFT_TYPE_ERROR, "operator is %d, expected 0 to %d", op, OP_WEBNN_COUNT - 1);
  once_run(&signatures_made, make_signatures);
  *out_signature = &signatures[op];
  return WEFT_OK;
}
