#include "literal.h"

#include <errno.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>
#include <strings.h>

#include "base/os/files.h"
#include "phrases.h"
#include "report.h"

enum { MAX_DEPTH = 16 };
static const char SPACE[] = " \t\r\n", AFTER_VALUE[] = ",[] \t\r\n";

typedef union {
  double real;
  int64_t integer;
  uint64_t natural;
} element;

typedef struct {
  const char *at;
  weft_data_type type; /* of the elements: float64, int64 or uint64 */
  element *elements;
  size_t count;
  bool has_commas;          /* else spaces part the values, as NumPy and `run` print them */
  int rank;                 /* the depth of the first value; -1 before it */
  int64_t shape[MAX_DEPTH]; /* -1 until a list of that depth has ended */
} reader;

/* 1 for true, 0 for false, and else -1. */
static int truth_of(const char *word, size_t length) {
  if (length == strlen("true") && !strncasecmp(word, "true", length)) return 1;
  return length == strlen("false") && !strncasecmp(word, "false", length) ? 0 : -1;
}

bool is_literal(const char *text) {
  file_status status;
  if (file_status_of(text, &status) && !file_is_folder(&status)) return false;
  text += strspn(text, SPACE);
  const size_t length = strcspn(text, AFTER_VALUE);
  char *end;
  (void)strtod(text, &end);
  return *text == '[' || truth_of(text, length) >= 0 || (length > 0 && end == text + length);
}

static bool accept(reader *r, char c) {
  r->at += strspn(r->at, SPACE);
  const bool found = *r->at == c;
  r->at += found && c;
  return found;
}

static bool expected(const reader *r, const char *what, size_t length) {
  if (!*r->at) return fail("expected %s, found the end", what);
  return fail("expected %s, found '%.*s' at value %zu", what, length ? (int)length : 1, r->at,
              r->count + 1);
}

static bool read_value(reader *r) {
  const size_t length = strcspn(r->at, AFTER_VALUE);
  const int truth = truth_of(r->at, length);
  const char *digits = truth < 0 ? r->at : truth ? "1" : "0";
  element *x = &r->elements[r->count];
  char *end;
  errno = 0;
  if (r->type == WEFT_FLOAT64) {
    x->real = strtod(digits, &end);
    if (isfinite(x->real)) errno = 0; /* One that underflows is rounded like any other. */
  } else if (r->type == WEFT_UINT64) {
    x->natural = strtoull(digits, &end, 10);
    if (*digits == '-') errno = ERANGE;
  } else {
    x->integer = strtoll(digits, &end, 10);
  }
  if (length == 0 || (truth < 0 && end != r->at + length))
    return expected(r, r->type == WEFT_FLOAT64 ? "a number" : "a whole number", length);
  if (errno) return expected(r, "a number in the input's range", length);
  r->at += length;
  r->count++;
  return true;
}

static bool read_list(reader *r, int depth, char close);

static bool read_member(reader *r, int depth) {
  if (accept(r, '[')) return read_list(r, depth, ']');
  if (strchr(",]", *r->at)) return expected(r, "a value", 0);
  if (r->rank < 0) r->rank = depth;
  return r->rank == depth ? read_value(r) : fail("the lists are not all nested equally deep");
}

static bool read_list(reader *r, int depth, char close) {
  if (depth == MAX_DEPTH) return fail("the lists are nested more than %d deep", MAX_DEPTH);
  int64_t length = 0;
  for (; !accept(r, close); length++) {
    const bool parted = r->has_commas ? length == 0 || accept(r, ',') : length == 0 || *r->at;
    if (!parted) return expected(r, close ? "',' or ']'" : "','", 0);
    if (!read_member(r, depth + 1)) return false;
  }
  if (length == 0 && r->rank < 0) r->rank = depth + 1;
  if (depth >= r->rank) return fail("the lists are not all nested equally deep");
  if (r->shape[depth] < 0) r->shape[depth] = length;
  return r->shape[depth] == length || fail("the lists differ in length");
}

static bool fit_shape(reader *r, const weft_value_info *input) {
  double fixed = 1;
  int free_axis = -1;
  for (int axis = 0; axis < input->rank; axis++) {
    r->shape[axis] = input->shape[axis] < 0 ? 1 : input->shape[axis];
    fixed *= (double)r->shape[axis];
    if (input->shape[axis] < 0) free_axis = axis;
  }
  r->rank = input->rank;
  const double times = fixed > 0 && free_axis >= 0 ? floor((double)r->count / fixed) : 1;
  if (free_axis >= 0) r->shape[free_axis] = (int64_t)times;
  return fixed * times == (double)r->count ||
         fail("found %zu value%s, expected %s%.0f", r->count, plural(r->count),
              free_axis >= 0 ? "a multiple of " : "", fixed);
}

static bool read_all(reader *r, const weft_value_info *input) {
  if (input->kind != WEFT_VALUE_TENSOR || input->type == WEFT_STRING)
    return fail("only numbers can be given as values; use a file");
  for (int axis = 0; axis < MAX_DEPTH; axis++) r->shape[axis] = -1;
  const bool bracketed = accept(r, '[');
  if (!read_list(r, 0, bracketed ? ']' : '\0')) return false;
  if (!accept(r, '\0')) return expected(r, "the end", 0);
  if (input->rank >= 0) return r->rank > 1 || fit_shape(r, input);
  if (!bracketed && r->count == 1) r->rank = 0;
  return true;
}

/* A narrower float would turn a number that is too large into an infinity. */
static bool stays_finite(const reader *r, const weft_array *narrow) {
  held_array wide;
  bool ok = held_array_convert(narrow, WEFT_FLOAT64, &wide);
  for (size_t i = 0; ok && i < r->count; i++) {
    const double x = r->elements[i].real;
    if (isfinite(x) && !isfinite(((const double *)wide.data)[i]))
      ok = fail("%g is outside the range of %s", x, type_text(narrow->type));
  }
  held_array_free(&wide);
  return ok;
}

bool literal_parse(const char *text, const weft_value_info *input, held_array *out) {
  const bool is_real = is_float(input->type);
  const weft_data_type integer = input->type == WEFT_UINT64 ? WEFT_UINT64 : WEFT_INT64;
  reader r = {text, is_real ? WEFT_FLOAT64 : integer, allocate(strlen(text) + 1, sizeof(element)),
              .has_commas = strchr(text, ',') != NULL, .rank = -1};
  const bool ok = read_all(&r, input) &&
                  held_array_narrow(&(weft_array){r.type, (size_t)r.rank, r.shape, r.elements},
                                    input->type, out) &&
                  (!is_real || stays_finite(&r, &out->array));
  free(r.elements);
  return ok || fail("input '%s', %s: %s", input->name, describe_value(input).text, failure());
}
