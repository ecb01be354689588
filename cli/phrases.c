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
  const bool listed = value->kind == WEFT_VALUE_SEQUENCE || value->kind == WEFT_VALUE_MAP_SEQUENCE;
  append(&p, "%s%s", value->optional ? "optional " : "", listed ? "sequence of " : "");
  if (value->kind == WEFT_VALUE_MAP || value->kind == WEFT_VALUE_MAP_SEQUENCE) {
    append(&p, "map%s from %s to %s", listed ? "s" : "", type_text(value->key_type),
           type_text(value->type));
  } else {
    append(&p, "%s %s", type_text(value->type),
           describe_sizes(value->rank, value->shape, value->dim_names).text);
  }
  return p;
}

phrase describe_array(const weft_array *array) {
  return describe_value(&(weft_value_info){"", array->type, (int)array->rank, array->shape, NULL});
}

phrase describe_content(const weft_value *value) {
  const weft_array *arrays = value->arrays;
  if (value->kind == WEFT_VALUE_TENSOR) return describe_array(arrays);
  if (value->kind == WEFT_VALUE_NONE) return (phrase){"no value"};
  phrase p = {""};
  if (value->kind == WEFT_VALUE_SEQUENCE) {
    append(&p, "a sequence of %zu tensor%s", value->count, plural(value->count));
  } else {
    const size_t maps = value->kind == WEFT_VALUE_MAP ? 1 : (size_t)arrays[1].shape[0],
                 keys = (size_t)arrays[0].shape[0];
    append(&p, "%zu map%s from %zu %s key%s to %s", maps, plural(maps), keys,
           type_text(arrays[0].type), plural(keys), type_text(arrays[1].type));
  }
  return p;
}

phrase quoted(const char *string) {
  enum { SHOWN_BYTES = 60 };
  phrase p = {"\""};
  const unsigned char *at = (const unsigned char *)string;
  for (int shown = 0; *at && (shown < SHOWN_BYTES || (*at & 0xC0) == 0x80); at++, shown++) {
    /* C0 80 is U+0000, and C2 80 to C2 9F are the second range of control characters. */
    if (*at == 0xC0 || (*at == 0xC2 && at[1] < 0xA0)) {
      append(&p, "\\x%02x", *at == 0xC0 ? 0 : at[1]);
      at++;
    } else if (*at < ' ' || *at == 0x7F) {
      append(&p, "\\x%02x", *at);
    } else {
      append(&p, "%s%c", *at == '"' || *at == '\\' ? "\\" : "", *at);
    }
  }
  append(&p, *at ? "\"..." : "\"");
  return p;
}

phrase metric(double amount) {
  static const char *const PREFIXES[] = {"", "k", "M", "G", "T", "P"};
  size_t step = 0;
  for (; amount >= 999.5 && step + 1 < COUNT_OF(PREFIXES); step++) amount /= 1000;
  phrase p = {""};
  append(&p, "%.3g %s", amount, PREFIXES[step]);
  return p;
}
