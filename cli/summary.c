#include "summary.h"

#include <inttypes.h>
#include <math.h>

#include "arrays.h"
#include "phrases.h"
#include "report.h"

enum { SHOWN_ELEMENTS = 10, PART_ELEMENTS = 1024 };

/* A NaN's sign means nothing, but printf shows it. */
static double shown(double x) {
  return isnan(x) ? fabs(x) : x;
}

/* `x` is element `index` of `array`, which is exact unless that has 64-bit integers. */
static void print_element(const weft_array *array, size_t index, double x) {
  if (array->type == WEFT_STRING) {
    print("%s", quoted(string_at(array, index)).text);
  } else if (array->type == WEFT_INT64) {
    print("%" PRId64, ((const int64_t *)array->data)[index]);
  } else if (array->type == WEFT_UINT64) {
    print("%" PRIu64, ((const uint64_t *)array->data)[index]);
  } else if (array->type == WEFT_BOOL) {
    print("%s", x != 0 ? "true" : "false");
  } else {
    print("%.*g", is_float(array->type) ? 6 : 10, shown(x));
  }
}

/* Converts the elements from `start` on, at most a part's worth, so that a summary needs no copy
 * of a whole output. `start` is a multiple of PART_ELEMENTS. */
static bool read_part(const weft_array *array, size_t start, double out_part[PART_ELEMENTS],
                      size_t *out_count) {
  size_t left = element_count(array) - start, skipped_bytes;
  *out_count = left < PART_ELEMENTS ? left : PART_ELEMENTS;
  int64_t skipped = (int64_t)start, taken = (int64_t)*out_count;
  if (!succeeded(weft_array_byte_size(&(weft_array){array->type, 1, &skipped}, &skipped_bytes))) {
    return false;
  }
  weft_array part = {array->type, 1, &taken, (const char *)array->data + skipped_bytes};
  return succeeded(weft_array_convert(&part, WEFT_FLOAT64, out_part, *out_count * sizeof(double)));
}

static bool print_statistics(const weft_array *array) {
  double part[PART_ELEMENTS], low = NAN, high = NAN, sum = 0;
  size_t total = element_count(array), nans = 0, count;
  for (size_t start = 0; start < total; start += PART_ELEMENTS) {
    if (!read_part(array, start, part, &count)) return false;
    for (size_t i = 0; i < count; i++) {
      low = fmin(low, part[i]);
      high = fmax(high, part[i]);
      nans += isnan(part[i]) != 0;
      sum += isnan(part[i]) ? 0 : part[i];
    }
  }
  print(", min %.6g, max %.6g, mean %.6g", shown(low), shown(high),
        shown(sum / (double)(total - nans)));
  if (nans > 0) print(", %zu NaN", nans);
  return true;
}

static bool print_array(const weft_array *array, const char *indent) {
  print("%s", describe_array(array).text);
  double first[PART_ELEMENTS] = {0};
  size_t count = element_count(array);
  if (array->type != WEFT_STRING) {
    if (count > 0 && !read_part(array, 0, first, &count)) return false;
    if (count > 1 && !print_statistics(array)) return false;
  }
  for (size_t i = 0; i < count && i < SHOWN_ELEMENTS; i++) {
    i == 0 ? print("\n%s", indent) : print(" ");
    print_element(array, i, first[i]);
  }
  print(count > SHOWN_ELEMENTS ? " ...\n" : "\n");
  return true;
}

static void print_map(const weft_array *keys, const weft_array *values, size_t row) {
  const size_t count = element_count(keys);
  print("  {");
  for (size_t i = 0, at = row * count; i < count && i < SHOWN_ELEMENTS; i++, at++) {
    if (i > 0) print(", ");
    print_element(keys, i, 0);
    print(": ");
    print_element(values, at,
                  values->type == WEFT_FLOAT32   ? ((const float *)values->data)[at]
                  : values->type == WEFT_FLOAT64 ? ((const double *)values->data)[at]
                                                 : 0);
  }
  print(count > SHOWN_ELEMENTS ? ", ...}\n" : "}\n");
}

bool summary_print(const char *name, const weft_value *value) {
  print("%s: ", name);
  if (value->kind == WEFT_VALUE_TENSOR) return print_array(value->arrays, "  ");
  print("%s\n", describe_content(value).text);
  size_t count = value->kind == WEFT_VALUE_MAP ? 1 : value->count;
  if (value->kind == WEFT_VALUE_MAP_SEQUENCE) count = (size_t)value->arrays[1].shape[0];
  for (size_t i = 0; i < count && i < SHOWN_ELEMENTS; i++) {
    if (value->kind == WEFT_VALUE_SEQUENCE) {
      print("  %zu: ", i);
      if (!print_array(&value->arrays[i], "    ")) return false;
    } else {
      print_map(&value->arrays[0], &value->arrays[1], i);
    }
  }
  if (count > SHOWN_ELEMENTS) print("  ...\n");
  return true;
}
