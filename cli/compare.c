#include "compare.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>
#include <string.h>

#include "arrays.h"
#include "phrases.h"
#include "report.h"

typedef struct {
  double relative, absolute;
} tolerance;

static tolerance choose_tolerance(weft_data_type type, const double *expected, size_t count,
                                  const settings *s) {
  double largest = 0;
  for (size_t i = 0; i < count; i++) {
    if (isfinite(expected[i])) largest = fmax(largest, fabs(expected[i]));
  }
  /* The 16-bit types are allowed two units in their last place. */
  double coarse = type == WEFT_FLOAT16 ? 0x1p-9 : type == WEFT_BFLOAT16 ? 0x1p-6 : 0;
  return (tolerance){
      s->given & FLAG(RTOL) ? s->rtol : fmax(1e-3, coarse),
      s->given & FLAG(ATOL) ? s->atol : fmax(1e-7, fmax(1e-4, coarse) * largest),
  };
}

static phrase describe_position(const weft_array *array, size_t index) {
  int64_t *position = allocate(array->rank, sizeof *position);
  for (size_t axis = array->rank; axis-- > 0; index /= array->shape[axis]) {
    position[axis] = (int64_t)(index % array->shape[axis]);
  }
  phrase text = describe_sizes((int)array->rank, position, NULL);
  free(position);
  return text;
}

/* Puts the count and the place before a failure that shows one wrong element. */
static bool fail_at(const weft_array *array, size_t wrong, size_t index) {
  return fail("%zu of %zu elements differ; at %s %s", wrong, element_count(array),
              describe_position(array, index).text, failure());
}

static bool compare_reals(const held_array *found, const held_array *expected, weft_data_type type,
                          const settings *s, double *worst_error) {
  const double *a = found->data, *b = expected->data;
  size_t count = element_count(&found->array), wrong = 0, worst = 0;
  tolerance allowed = choose_tolerance(type, b, count, s);
  double worst_miss = 0;
  for (size_t i = 0; i < count; i++) {
    if (a[i] == b[i] || (isnan(a[i]) && isnan(b[i]))) continue;
    double error = isfinite(a[i]) && isfinite(b[i]) ? fabs(a[i] - b[i]) : INFINITY;
    *worst_error = fmax(*worst_error, error);
    if (isfinite(error) && error <= allowed.absolute + allowed.relative * fabs(b[i])) continue;
    wrong++;
    if (error > worst_miss) worst = i;
    worst_miss = fmax(worst_miss, error);
  }
  if (wrong == 0) return true;
  fail("found %.9g, expected %.9g (rtol %.3g, atol %.3g)", a[worst], b[worst], allowed.relative,
       allowed.absolute);
  return fail_at(&found->array, wrong, worst);
}

static bool compare_integers(const held_array *found, const held_array *expected,
                             weft_data_type type) {
  const int64_t *a = found->data, *b = expected->data;
  size_t wrong = 0, first = 0;
  for (size_t i = element_count(&found->array); i-- > 0;) {
    if (a[i] != b[i]) wrong++, first = i;
  }
  if (wrong == 0) return true;
  if (type == WEFT_UINT64) {
    fail("found %" PRIu64 ", expected %" PRIu64, (uint64_t)a[first], (uint64_t)b[first]);
  } else {
    fail("found %" PRId64 ", expected %" PRId64, a[first], b[first]);
  }
  return fail_at(&found->array, wrong, first);
}

static bool compare_strings(const weft_array *found, const weft_array *expected) {
  size_t wrong = 0, first = 0;
  for (size_t i = element_count(found); i-- > 0;) {
    if (strcmp(string_at(found, i), string_at(expected, i)) != 0) wrong++, first = i;
  }
  if (wrong == 0) return true;
  fail("found %s, expected %s", quoted(string_at(found, first)).text,
       quoted(string_at(expected, first)).text);
  return fail_at(found, wrong, first);
}

static bool compare_arrays(const weft_array *found, const weft_array *expected, const settings *s,
                           double *worst_error) {
  weft_data_type type = found->type, wide = is_float(type) ? WEFT_FLOAT64 : WEFT_INT64;
  if (type != expected->type || !arrays_same_shape(found, expected)) {
    return fail("found %s, expected %s", describe_array(found).text, describe_array(expected).text);
  }
  if (type == WEFT_STRING) return compare_strings(found, expected);
  held_array a = {0}, b = {0};
  bool ok = held_array_convert(found, wide, &a) && held_array_convert(expected, wide, &b) &&
            (is_float(type) ? compare_reals(&a, &b, type, s, worst_error)
                            : compare_integers(&a, &b, type));
  held_array_free(&a);
  held_array_free(&b);
  return ok;
}

bool compare_values(const weft_value *found, const weft_value *expected, const settings *s,
                    double *worst_error) {
  if (found->kind != expected->kind || found->count != expected->count) {
    return fail("found %s, expected %s", describe_content(found).text,
                describe_content(expected).text);
  }
  /* A file of no maps cannot tell their keys. */
  if (found->kind == WEFT_VALUE_MAP_SEQUENCE &&
      found->arrays[1].shape[0] + expected->arrays[1].shape[0] == 0)
    return true;
  for (size_t i = 0; i < found->count; i++) {
    if (compare_arrays(&found->arrays[i], &expected->arrays[i], s, worst_error)) continue;
    if (found->kind == WEFT_VALUE_SEQUENCE) return fail("item %zu: %s", i, failure());
    return found->kind != WEFT_VALUE_TENSOR && fail("the %s: %s", i ? "values" : "keys", failure());
  }
  return true;
}
