#include "compare.h"

#include <inttypes.h>
#include <math.h>
#include <stdlib.h>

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

bool compare_arrays(const weft_array *found, const weft_array *expected, const settings *s,
                    double *worst_error) {
  weft_data_type type = found->type, wide = is_float(type) ? WEFT_FLOAT64 : WEFT_INT64;
  if (type != expected->type || !arrays_same_shape(found, expected)) {
    return fail("found %s, expected %s", describe_array(found).text, describe_array(expected).text);
  }
  held_array a = {0}, b = {0};
  bool ok = held_array_convert(found, wide, &a) && held_array_convert(expected, wide, &b) &&
            (is_float(type) ? compare_reals(&a, &b, type, s, worst_error)
                            : compare_integers(&a, &b, type));
  held_array_free(&a);
  held_array_free(&b);
  return ok;
}
