#include "api/webnn/argument.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

#include "api/webnn/limits.h"

static weft_status check_list(const char *name, size_t count, const void *items) {
  if (count > MAX_TENSOR_COUNT)
    return error_set(WEFT_TYPE_ERROR, "%s has %zu items, expected at most %d", name, count,
                     MAX_TENSOR_COUNT);
  return count == 0 || items ? WEFT_OK : error_set(WEFT_TYPE_ERROR, "%s is NULL", name);
}

weft_status argument_expect(const weft_argument *argument, weft_argument_kind kind) {
  static const char *const kinds[] = {
      [WEFT_ARGUMENT_OPERAND] = "an operand",    [WEFT_ARGUMENT_OPERANDS] = "a list of operands",
      [WEFT_ARGUMENT_BOOL] = "a bool",           [WEFT_ARGUMENT_NUMBER] = "a number",
      [WEFT_ARGUMENT_TEXT] = "a string",         [WEFT_ARGUMENT_INTS] = "a list of integers",
      [WEFT_ARGUMENT_REALS] = "a list of reals", [WEFT_ARGUMENT_TEXTS] = "a list of strings",
  };
  const char *name = argument->name;
  if (argument->kind != kind) {
    bool known = (unsigned)argument->kind < (unsigned)COUNT_OF(kinds);
    return error_set(WEFT_TYPE_ERROR, "%s is %s, expected %s", name,
                     known ? kinds[argument->kind] : "of no known kind", kinds[kind]);
  }
  switch (kind) {
  case WEFT_ARGUMENT_TEXT:
    return check_list(name, 1, argument->value.text);
  case WEFT_ARGUMENT_OPERANDS:
    return check_list(name, argument->value.operands.count, argument->value.operands.items);
  case WEFT_ARGUMENT_INTS:
    return check_list(name, argument->value.ints.count, argument->value.ints.items);
  case WEFT_ARGUMENT_REALS:
    return check_list(name, argument->value.reals.count, argument->value.reals.items);
  case WEFT_ARGUMENT_TEXTS:
    return check_list(name, argument->value.texts.count, argument->value.texts.items);
  default:
    return WEFT_OK;
  }
}

static weft_status read_number(const weft_argument *argument, number *out_number) {
  TRY(argument_expect(argument, WEFT_ARGUMENT_NUMBER));
  return api_read_number(argument->name, argument->value.number, out_number);
}

weft_status argument_integer(const weft_argument *argument, int64_t low, int64_t high,
                             int64_t *out_integer) {
  number given;
  TRY(read_number(argument, &given));
  double x = number_real(given, 0); /* exact within any range that WebNN has */
  if (!(x >= (double)low && x <= (double)high && x == floor(x)))
    return error_set(WEFT_TYPE_ERROR,
                     "%s is %.17g, expected an integer from %" PRId64 " to %" PRId64,
                     argument->name, x, low, high);
  *out_integer = (int64_t)x;
  return WEFT_OK;
}

static weft_status read_int(const weft_argument *argument, const parameter *p,
                            const dim_table *dims, dim *out_int) {
  weft_number given =
      argument->kind == WEFT_ARGUMENT_NUMBER ? argument->value.number : (weft_number){0};
  if (p->info.dynamic && given.kind == WEFT_NUMBER_INT &&
      limits_is_token(dims, given.value.int64)) {
    *out_int = given.value.int64;
    return WEFT_OK;
  }
  bool is_signed = p->info.kind == WEFT_PARAMETER_INT;
  return argument_integer(argument, is_signed ? INT32_MIN : 0, is_signed ? INT32_MAX : UINT32_MAX,
                          out_int);
}

static weft_status read_real(const weft_argument *argument, double *out_real) {
  number given;
  TRY(read_number(argument, &given));
  *out_real = number_real(given, 0);
  if (isfinite(*out_real)) return WEFT_OK;
  return error_set(WEFT_TYPE_ERROR, "%s is %g, expected a finite number", argument->name,
                   *out_real);
}

static weft_status read_choice(const weft_argument *argument, weft_texts choices,
                               int64_t *out_choice) {
  if (argument->kind == WEFT_ARGUMENT_NUMBER)
    return argument_integer(argument, 0, (int64_t)choices.count - 1, out_choice);
  TRY(argument_expect(argument, WEFT_ARGUMENT_TEXT));
  for (size_t i = 0; i < choices.count; i++) {
    *out_choice = (int64_t)i;
    if (strcmp(argument->value.text, choices.items[i]) == 0) return WEFT_OK;
  }
  error_format("%s is '%s', expected %s", argument->name, argument->value.text, choices.items[0]);
  for (size_t i = 1; i < choices.count; i++)
    error_format("%s%s%s", weft_error_message(), i + 1 < choices.count ? ", " : " or ",
                 choices.items[i]);
  return WEFT_TYPE_ERROR;
}

static weft_status read_enum(const weft_argument *argument, const parameter *p, int *out_choice) {
  const char *type_names[WEFT_UINT8 + 1];
  weft_texts choices = p->info.choices;
  if (p->info.kind == WEFT_PARAMETER_DATA_TYPE) {
    for (int type = 0; type < COUNT_OF(type_names); type++) type_names[type] = type_name(type);
    choices = (weft_texts){COUNT_OF(type_names), type_names};
  }
  int64_t choice = 0;
  TRY(read_choice(argument, choices, &choice));
  *out_choice = (int)choice;
  return WEFT_OK;
}

static weft_status read_item(const weft_argument *list, size_t index, const parameter *p,
                             const dim_table *dims, dim *out_item) {
  weft_argument item = {list->name, WEFT_ARGUMENT_TEXT};
  if (list->kind == WEFT_ARGUMENT_TEXTS) {
    item.value.text = list->value.texts.items[index];
  } else {
    item.kind = WEFT_ARGUMENT_NUMBER;
    item.value.number = WEFT_INT(list->value.ints.items[index]);
  }
  if (p->info.kind == WEFT_PARAMETER_CHOICES) return read_choice(&item, p->info.choices, out_item);
  return read_int(&item, p, dims, out_item);
}

static weft_status read_ints(const weft_argument *argument, const parameter *p,
                             const dim_table *dims, arena *scratch, int_list *out_list) {
  bool by_name = p->info.kind == WEFT_PARAMETER_CHOICES && argument->kind != WEFT_ARGUMENT_INTS;
  TRY(argument_expect(argument, by_name ? WEFT_ARGUMENT_TEXTS : WEFT_ARGUMENT_INTS));
  size_t count = by_name ? argument->value.texts.count : argument->value.ints.count;
  dim *items = ARENA_NEW(scratch, dim, count);
  TRY_ALLOC(items);
  for (size_t i = 0; i < count; i++)
    TRY(error_context(read_item(argument, i, p, dims, &items[i]), "item %zu", i));
  *out_list = (int_list){(int)count, items};
  return WEFT_OK;
}

static weft_status read_reals(const weft_argument *argument, arena *scratch, real_list *out_list) {
  TRY(argument_expect(argument, WEFT_ARGUMENT_REALS));
  weft_reals given = argument->value.reals;
  double *items = ARENA_NEW(scratch, double, given.count);
  TRY_ALLOC(items);
  /* The IDL's lists of reals hold floats. */
  for (size_t i = 0; i < given.count; i++) items[i] = (float)given.items[i];
  *out_list = (real_list){(int)given.count, items};
  return WEFT_OK;
}

weft_status argument_store(const weft_argument *argument, const parameter *p, const dim_table *dims,
                           arena *scratch, void *options) {
  void *field = OPTION_FIELD(void, options, p->option);
  switch (p->option->kind) {
  case OPTION_BOOL:
    TRY(argument_expect(argument, WEFT_ARGUMENT_BOOL));
    *(bool *)field = argument->value.flag;
    return WEFT_OK;
  case OPTION_INT:
    return read_int(argument, p, dims, field);
  case OPTION_REAL:
    return read_real(argument, field);
  case OPTION_NUMBER:
    return read_number(argument, field);
  case OPTION_ENUM:
  case OPTION_TYPE:
    return read_enum(argument, p, field);
  case OPTION_REALS:
    return read_reals(argument, scratch, field);
  default:
    return read_ints(argument, p, dims, scratch, field);
  }
}
