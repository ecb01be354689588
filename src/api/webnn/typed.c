#include "api/webnn/typed.h"

#include "api/webnn/builder.h"
#include "api/webnn/signature.h"

static weft_argument integer_argument(const char *name, int64_t x) {
  return (weft_argument){name, WEFT_ARGUMENT_NUMBER, {.number = WEFT_INT(x)}};
}

/* `field` has the C type that operators.h gives to the parameter's kind. */
static weft_argument read_field(const weft_parameter_info *p, const void *field) {
  const char *name = p->name;
  const weft_ints *ints = field;
  switch (p->kind) {
  case WEFT_PARAMETER_OPERAND:
    return (weft_argument){name, WEFT_ARGUMENT_OPERAND, {.operand = *(const weft_operand *)field}};
  case WEFT_PARAMETER_OPERANDS:
    return (weft_argument){
        name, WEFT_ARGUMENT_OPERANDS, {.operands = *(const weft_operands *)field}};
  case WEFT_PARAMETER_BOOL:
    return (weft_argument){name, WEFT_ARGUMENT_BOOL, {.flag = *(const bool *)field}};
  case WEFT_PARAMETER_INT:
  case WEFT_PARAMETER_UINT:
    return integer_argument(name, *(const int64_t *)field);
  case WEFT_PARAMETER_CHOICE:
  case WEFT_PARAMETER_DATA_TYPE:
    return integer_argument(name, *(const int *)field);
  case WEFT_PARAMETER_REAL:
    return (weft_argument){
        name, WEFT_ARGUMENT_NUMBER, {.number = WEFT_REAL(*(const double *)field)}};
  case WEFT_PARAMETER_NUMBER:
    return (weft_argument){name, WEFT_ARGUMENT_NUMBER, {.number = *(const weft_number *)field}};
  case WEFT_PARAMETER_REALS:
    return (weft_argument){name, WEFT_ARGUMENT_REALS, {.reals = *(const weft_reals *)field}};
  case WEFT_PARAMETER_TEXT:
    return (weft_argument){name, WEFT_ARGUMENT_TEXT, {.text = *(const char *const *)field}};
  default:
    if (p->kind == WEFT_PARAMETER_UINT_OR_UINTS && !ints->items)
      return integer_argument(name, (int64_t)ints->count);
    return (weft_argument){name, WEFT_ARGUMENT_INTS, {.ints = *ints}};
  }
}

static bool is_left_out(const weft_argument *option) {
  switch (option->kind) {
  case WEFT_ARGUMENT_OPERAND:
    return option->value.operand.id == 0;
  case WEFT_ARGUMENT_NUMBER:
    return option->value.number.kind == WEFT_NUMBER_NONE;
  case WEFT_ARGUMENT_TEXT:
    return !option->value.text;
  case WEFT_ARGUMENT_INTS:
    return !option->value.ints.items && option->value.ints.count == 0;
  case WEFT_ARGUMENT_REALS:
    return !option->value.reals.items && option->value.reals.count == 0;
  default:
    return false;
  }
}

weft_results typed_apply(weft_builder *b, weft_operator op, const void *const *positional,
                         const void *options, size_t full_size, const size_t *offsets) {
  const signature *s = NULL;
  weft_status status = signature_get((int)op, &s);
  if (status == WEFT_OK)
    status = error_context(api_check_options(options, full_size), "%s", s->info.name);
  if (status != WEFT_OK) return builder_refuse(b, status);
  size_t size = options ? *(const size_t *)options : 0;
  weft_argument arguments[MAX_PARAMETERS];
  size_t count = 0;
  for (size_t i = 0; i < s->info.parameter_count; i++) {
    const weft_parameter_info *p = s->info.parameters[i];
    if (!p->optional) {
      arguments[count++] = read_field(p, positional[i]);
      continue;
    }
    size_t offset = *offsets++;
    if (offset >= size) break;
    arguments[count] = read_field(p, (const char *)options + offset);
    if (!is_left_out(&arguments[count])) count++;
  }
  return weft_builder_apply(b, (int)op, arguments, count);
}
