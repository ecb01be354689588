/* An option's value as an item of the document. */
#include <float.h>
#include <inttypes.h>
#include <math.h>

#include "formats/translation/webnn.h"
#include "formats/webnn/describe.h"

/* A number that the grammar lacks is a string, as in JavaScript. */
static item *describe_number(arena *memory, number x, item **out_plain) {
  double real = number_real(x, 0);
  if (x.kind == NUMBER_UNSIGNED && x.integer < 0) {
    *out_plain = item_number(memory, REAL_NUMBER(real));
    return item_string(memory, arena_format(memory, "%" PRIu64, (uint64_t)x.integer));
  }
  if (isfinite(real)) return item_number(memory, x);
  *out_plain = isnan(real) ? item_new(memory, ITEM_NULL)
                           : item_number(memory, REAL_NUMBER(copysign(FLT_MAX, real)));
  return item_string(memory, isnan(real) ? "NaN" : real < 0 ? "-Infinity" : "Infinity");
}

static item *describe_reals(arena *memory, real_list list, item **out_plain) {
  item *array = item_new(memory, ITEM_ARRAY), *plain = NULL;
  for (int i = 0; i < list.count; i++) {
    item_append(array, describe_number(memory, REAL_NUMBER(list.items[i]), &plain));
  }
  if (plain) *out_plain = item_new(memory, ITEM_NULL);
  return array;
}

static item *describe_choices(arena *memory, const option_def *def, int_list choices) {
  item *array = item_new(memory, ITEM_ARRAY);
  for (int i = 0; i < choices.count; i++) {
    item_append(array, item_string(memory, def->choices[choices.items[i]]));
  }
  return array;
}

static item *describe_type(arena *memory, data_type type, item **out_plain) {
  data_type shown = webnn_shown_type(type);
  if (shown != type) *out_plain = item_string(memory, type_name(shown));
  return item_string(memory, type_name(type));
}

item *describe_option(describer *d, const option_def *def, const void *options, item **out_plain) {
  arena *memory = d->memory;
  *out_plain = NULL;
  switch (def->kind) {
  case OPTION_BOOL:
    return item_bool(memory, *OPTION_FIELD(bool, options, def));
  case OPTION_INT:
    return describe_dim(d, *OPTION_FIELD(dim, options, def));
  case OPTION_REAL:
    return describe_number(memory, REAL_NUMBER(*OPTION_FIELD(double, options, def)), out_plain);
  case OPTION_NUMBER:
    return describe_number(memory, *OPTION_FIELD(number, options, def), out_plain);
  case OPTION_ENUM:
    return item_string(memory, def->choices[*OPTION_FIELD(int, options, def)]);
  case OPTION_TYPE:
    return describe_type(memory, *OPTION_FIELD(data_type, options, def), out_plain);
  case OPTION_INTS:
    return describe_dims(d, option_dims(def, options));
  case OPTION_REALS:
    return describe_reals(memory, *OPTION_FIELD(real_list, options, def), out_plain);
  case OPTION_ENUMS:
    return describe_choices(memory, def, option_dims(def, options));
  default:
    return NULL;
  }
}
