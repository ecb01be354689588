#include "phrases.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

#include "report.h"

const char *type_text(weft_data_type type) {
  const char *name;
  return weft_data_type_name(type, &name) == WEFT_OK ? name : "unknown";
}

static void append(phrase *p, const char *format, ...) PRINTF_LIKE(2);
static void append(phrase *p, const char *format, ...) {
  size_t length = strlen(p->text);
  va_list arguments;
  va_start(arguments, format);
  vsnprintf(p->text + length, sizeof p->text - length, format, arguments);
  va_end(arguments);
}

phrase describe_sizes(int rank, const int64_t *sizes, const char *const *names) {
  phrase p = {"["};
  for (int axis = 0; axis < rank; axis++) {
    if (axis > 0) append(&p, ", ");
    if (sizes[axis] >= 0) {
      append(&p, "%" PRId64, sizes[axis]);
    } else {
      append(&p, "%s", names && names[axis] ? names[axis] : "?");
    }
  }
  append(&p, rank < 0 ? "...]" : "]");
  return p;
}

phrase describe_value(const weft_value_info *value) {
  phrase p = {""};
  append(&p, "%s %s", type_text(value->type),
         describe_sizes(value->rank, value->shape, value->dim_names).text);
  return p;
}

phrase describe_array(const weft_array *array) {
  return describe_value(&(weft_value_info){"", array->type, (int)array->rank, array->shape, NULL});
}

phrase metric(double amount) {
  static const char *const PREFIXES[] = {"", "k", "M", "G", "T", "P"};
  size_t step = 0;
  for (; amount >= 999.5 && step + 1 < COUNT_OF(PREFIXES); step++) amount /= 1000;
  phrase p = {""};
  append(&p, "%.3g %s", amount, PREFIXES[step]);
  return p;
}
