#include "arrays.h"

#include <stdlib.h>
#include <string.h>

#include "phrases.h"
#include "report.h"

bool held_array_create(weft_data_type type, size_t rank, const int64_t *shape, held_array *out) {
  *out = (held_array){{type, rank, shape}};
  size_t bytes;
  if (!succeeded(weft_array_byte_size(&out->array, &bytes))) return false;
  out->array.shape = out->shape = allocate(rank, sizeof *shape);
  if (rank > 0) memcpy(out->shape, shape, rank * sizeof *shape);
  out->array.data = out->data = allocate(bytes, 1);
  return true;
}

bool held_array_convert(const weft_array *array, weft_data_type type, held_array *out) {
  size_t bytes;
  return held_array_create(type, array->rank, array->shape, out) &&
         succeeded(weft_array_byte_size(&out->array, &bytes)) &&
         succeeded(weft_array_convert(array, type, out->data, bytes));
}

static bool stands_for(weft_data_type stored, weft_data_type wanted) {
  return (wanted == WEFT_BFLOAT16 && stored == WEFT_FLOAT32) ||
         (wanted == WEFT_INT4 && stored == WEFT_INT8) ||
         (wanted == WEFT_UINT4 && stored == WEFT_UINT8);
}

/* In type, shape and elements. */
static bool arrays_equal(const weft_array *a, const weft_array *b) {
  size_t bytes;
  if (a->type != b->type || !arrays_same_shape(a, b) || weft_array_byte_size(a, &bytes) != WEFT_OK)
    return false;
  if (a->type != WEFT_STRING) return bytes == 0 || memcmp(a->data, b->data, bytes) == 0;
  for (size_t i = element_count(a); i-- > 0;) {
    if (strcmp(string_at(a, i), string_at(b, i)) != 0) return false;
  }
  return true;
}

bool values_equal(const weft_value *a, const weft_value *b) {
  bool equal = a->kind == b->kind && a->count == b->count;
  for (size_t i = 0; equal && i < a->count; i++) equal = arrays_equal(&a->arrays[i], &b->arrays[i]);
  return equal;
}

bool held_array_narrow(const weft_array *array, weft_data_type type, held_array *out) {
  if (!held_array_convert(array, type, out)) return false;
  if (is_float(type)) return true;
  held_array restored;
  bool intact = held_array_convert(&out->array, array->type, &restored) &&
                (arrays_equal(array, &restored.array) ||
                 fail("some values are outside the range of %s", type_text(type)));
  held_array_free(&restored);
  return intact;
}

bool held_array_load(const char *path, const weft_value_info *wanted, held_array *out) {
  *out = (held_array){0};
  weft_tensor_file *file;
  if (!succeeded(weft_tensor_file_load_value(path, wanted, &file))) return false;
  const weft_array *stored = weft_tensor_file_array(file);
  if (!stored || !stands_for(stored->type, wanted->type)) {
    *out = (held_array){stored ? *stored : (weft_array){0}, file};
    return true;
  }
  bool ok = held_array_narrow(stored, wanted->type, out) || fail("%s: %s", path, failure());
  weft_tensor_file_release(file);
  return ok;
}

weft_value held_array_value(const held_array *held) {
  return held->file ? *weft_tensor_file_value(held->file)
                    : (weft_value){WEFT_VALUE_TENSOR, 1, &held->array};
}

void held_array_free(held_array *held) {
  weft_tensor_file_release(held->file);
  free(held->shape);
  free(held->data);
  *held = (held_array){0};
}

size_t element_count(const weft_array *array) {
  size_t count = 1;
  for (size_t axis = 0; axis < array->rank; axis++) count *= (size_t)array->shape[axis];
  return count;
}

bool is_float(weft_data_type type) {
  return type == WEFT_FLOAT32 || type == WEFT_FLOAT16 || type == WEFT_FLOAT64 ||
         type == WEFT_BFLOAT16;
}

bool arrays_same_shape(const weft_array *a, const weft_array *b) {
  return a->rank == b->rank &&
         (a->rank == 0 || memcmp(a->shape, b->shape, a->rank * sizeof *a->shape) == 0);
}
