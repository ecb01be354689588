/* lookup, and the operators that take strings one at a time */
#include "graph/ops/strings.h"

#include <errno.h>
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>

#include "base/decimal.h"
#include "graph/lookup.h"
#include "reference/family.h"
#include "reference/text/regex.h"
#include "reference/text/unicode.h"

static weft_status evaluate_lookup(reference_call *call) {
  const key_table *table = ((const prepared_options *)call->options)->prepared;
  int64_t *out = call->outputs[0].data;
  for (int64_t i = tensor_count(call->outputs); i-- > 0 && keeps_going(i);) {
    out[i] = key_table_find(table, call->inputs[0].data, i);
  }
  return WEFT_OK;
}

static weft_status evaluate_pair(reference_call *call) {
  const tensor *out = call->outputs;
  const tensor a = broadcast_like(&call->inputs[0], out), b = broadcast_like(&call->inputs[1], out);
  for (walk w = WALK(out, &a, &b); !w.done; walk_next(&w)) {
    const char *left = element_string(a.data, w.at[1]), *right = element_string(b.data, w.at[2]);
    if (call->op == OP_STRING_EQUAL) {
      set_int(out, w.at[0], !strcmp(left, right));
      continue;
    }
    char *joined = string_pool_take(call->strings, strlen(left) + strlen(right));
    TRY_ALLOC(((char **)out->data)[w.at[0]] = joined);
    stpcpy(stpcpy(joined, left), right);
  }
  return WEFT_OK;
}

static weft_status evaluate_case(reference_call *call) {
  char **out = call->outputs[0].data;
  for (int64_t i = tensor_count(call->outputs); i-- > 0 && keeps_going(i);) {
    const char *string = element_string(call->inputs[0].data, i);
    TRY_ALLOC(
        out[i] = string_pool_take(call->strings, unicode_change_case(string, call->options, NULL)));
    unicode_change_case(string, call->options, out[i]);
  }
  return WEFT_OK;
}

static weft_status evaluate_match(reference_call *call) {
  const regex *pattern = ((const prepared_options *)call->options)->prepared;
  void *memory = reference_scratch(call, 1, regex_matcher_bytes(pattern));
  TRY_ALLOC(memory);
  for (int64_t i = tensor_count(call->outputs); i-- > 0 && keeps_going(i);) {
    set_int(call->outputs, i,
            regex_matches(pattern, element_string(call->inputs[0].data, i), memory));
  }
  return WEFT_OK;
}

enum { NUMBER_BYTES = 352 }; /* the largest double has 309 digits before its point */

/* Eight digits and these names are what ONNX Runtime writes. */
static void format_real(double x, const format_options *options, char *out) {
  if (!isfinite(x)) {
    snprintf(out, NUMBER_BYTES, "%s", isnan(x) ? "NaN" : x < 0 ? "-INF" : "INF");
    return;
  }
  snprintf(out, NUMBER_BYTES, options->six_decimals ? "%.6f" : "%.8g", x);
  /* The locale may have put another mark, of any length, in place of the point. */
  char *mark = out + strspn(out, "-0123456789");
  if (!*mark || *mark == 'e') return;
  const char *fraction = mark + strcspn(mark, "0123456789");
  *mark = '.';
  memmove(mark + 1, fraction, strlen(fraction) + 1);
}

/* Writes backwards from `end`, and gives the start. snprintf would take most of the time. */
static const char *format_integer(int64_t x, bool is_signed, char *end) {
  const bool negative = is_signed && x < 0;
  uint64_t rest = negative ? -(uint64_t)x : (uint64_t)x;
  do {
    *--end = (char)('0' + rest % 10);
  } while (rest /= 10);
  if (negative) *--end = '-';
  return end;
}

static weft_status evaluate_format(reference_call *call) {
  const tensor *in = call->inputs;
  const char **out = call->outputs[0].data;
  const bool is_real = type_is_float(in->type), is_signed = type_is_signed(in->type);
  for (int64_t i = tensor_count(in); i-- > 0 && keeps_going(i);) {
    char digits[NUMBER_BYTES];
    const char *start = digits, *end = digits + NUMBER_BYTES;
    if (is_real) {
      format_real(real_at(in, i), call->options, digits);
      end = digits + strlen(digits);
    } else {
      start = format_integer(int_at(in, i), is_signed, digits + NUMBER_BYTES);
    }
    TRY_ALLOC(out[i] = string_pool_copy(call->strings, start, (size_t)(end - start)));
  }
  return WEFT_OK;
}

static bool starts_with_word(const char *string, const char *lower_case) {
  while (*lower_case && (*string++ | 0x20) == *lower_case) lower_case++;
  return !*lower_case;
}

/* As in ONNX Runtime, spaces may come before the number, and what follows it is ignored. */
static bool parse_number(const char *string, const tensor *out, int64_t index) {
  string += strspn(string, " \t\n\v\f\r");
  const char *digits = string + (*string == '+' || *string == '-');
  const bool real = type_is_float(out->type);
  if (real && (starts_with_word(digits, "inf") || starts_with_word(digits, "nan"))) {
    set_real(out, index, decimal_parse(string));
    return true;
  }
  digits += real && *digits == '.';
  if (*digits < '0' || *digits > '9') return false;
  if (real) {
    const double x = decimal_parse(string);
    set_real(out, index, x);
    return isfinite(x);
  }
  errno = 0;
  const int64_t x =
      type_is_signed(out->type) ? strtoll(string, NULL, 10) : (int64_t)strtoull(string, NULL, 10);
  set_int(out, index, x);
  return errno == 0;
}

static weft_status evaluate_parse(reference_call *call) {
  const int64_t count = tensor_count(call->outputs);
  for (int64_t i = 0; i < count && keeps_going(i); i++) {
    const char *string = element_string(call->inputs[0].data, i);
    if (parse_number(string, call->outputs, i)) continue;
    return error_set(WEFT_TYPE_ERROR, "string %" PRId64 " is '%s', expected a number that fits %s",
                     i, strlen(string) < 100 ? string : "...", type_name(call->outputs->type));
  }
  return WEFT_OK;
}

evaluator *string_evaluator(op_id op) {
  if (op == OP_STRING_CONCAT || op == OP_STRING_EQUAL) return evaluate_pair;
  if (op == OP_CHANGE_CASE) return evaluate_case;
  if (op == OP_REGEX_MATCH) return evaluate_match;
  if (op == OP_FORMAT_NUMBER) return evaluate_format;
  if (op == OP_PARSE_NUMBER) return evaluate_parse;
  return op == OP_LOOKUP ? evaluate_lookup : NULL;
}
