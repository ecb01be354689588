/* The operator table and the support limits, as JavaScript objects. */
#include "values.h"

static const char *const kind_names[] = {
    [WEFT_PARAMETER_OPERAND] = "operand",
    [WEFT_PARAMETER_OPERANDS] = "operands",
    [WEFT_PARAMETER_BOOL] = "bool",
    [WEFT_PARAMETER_INT] = "int",
    [WEFT_PARAMETER_UINT] = "uint",
    [WEFT_PARAMETER_REAL] = "real",
    [WEFT_PARAMETER_NUMBER] = "number",
    [WEFT_PARAMETER_CHOICE] = "choice",
    [WEFT_PARAMETER_DATA_TYPE] = "dataType",
    [WEFT_PARAMETER_UINTS] = "uints",
    [WEFT_PARAMETER_UINT_OR_UINTS] = "uintOrUints",
    [WEFT_PARAMETER_REALS] = "reals",
    [WEFT_PARAMETER_CHOICES] = "choices",
    [WEFT_PARAMETER_TEXT] = "text",
};

/* Gives an MLTensorLimits. */
static napi_value make_limits(call *c, weft_tensor_limits limits) {
  napi_value object = make_object(c), types = make_list(c), ranks = make_object(c);
  size_t count = 0;
  for (int type = 0; type < 32; type++)
    if (limits.types >> type & 1) set_item(c, types, count++, make_data_type(c, type));
  set_field(c, ranks, "min", make_real(c, limits.min_rank));
  set_field(c, ranks, "max", make_real(c, limits.max_rank));
  set_field(c, object, "dataTypes", types);
  set_field(c, object, "rankRange", ranks);
  return object;
}

static napi_value make_parameters(call *c, const weft_parameter_info *const *items, size_t count) {
  napi_value list = make_list(c);
  for (size_t i = 0; i < count; i++) {
    const weft_parameter_info *p = items[i];
    napi_value object = make_object(c);
    set_field(c, object, "name", make_text(c, p->name));
    set_field(c, object, "kind", make_text(c, kind_names[p->kind]));
    set_field(c, object, "optional", make_bool(c, p->optional));
    if (p->kind == WEFT_PARAMETER_OPERAND || p->kind == WEFT_PARAMETER_OPERANDS)
      set_field(c, object, "limits", make_limits(c, p->limits));
    set_item(c, list, i, object);
  }
  return list;
}

static napi_value operators(call *c) {
  napi_value list = make_list(c);
  const weft_operator_info *info;
  for (int op = 0; weft_operator_describe(op, &info) == WEFT_OK; op++) {
    napi_value object = make_object(c);
    set_field(c, object, "name", make_text(c, info->name));
    set_field(c, object, "parameters", make_parameters(c, info->parameters, info->parameter_count));
    set_field(c, object, "results", make_parameters(c, info->results, info->result_count));
    set_field(c, object, "returnsList", make_bool(c, info->returns_list));
    set_item(c, list, (size_t)op, object);
  }
  return list;
}

static napi_value support_limits(call *c) {
  const weft_support_limits *limits = weft_op_support_limits();
  napi_value object = make_object(c);
  set_field(c, object, "preferredInputLayout", make_text(c, limits->preferred_input_layout));
  set_field(c, object, "maxTensorByteLength", make_real(c, (double)limits->max_tensor_byte_length));
  set_field(c, object, "input", make_limits(c, limits->input));
  set_field(c, object, "constant", make_limits(c, limits->constant));
  set_field(c, object, "output", make_limits(c, limits->output));
  return object;
}

const function table_functions[] = {
    {"operators", operators}, {"supportLimits", support_limits}, {0}};
