/* Arrays that the command owns. */
#ifndef WEFT_CLI_ARRAYS_H
#define WEFT_CLI_ARRAYS_H

#include "weftnn/tensor_file.h"

/* A zeroed one is empty. */
typedef struct {
  weft_array array;
  weft_tensor_file *file; /* holds the array, unless the next two do */
  void *shape, *data;
} held_array;

/* Makes a zeroed array, for the caller to fill in through `data`. */
bool held_array_create(weft_data_type type, size_t rank, const int64_t *shape, held_array *out);

/* A copy of `array` with elements of another type. */
bool held_array_convert(const weft_array *array, weft_data_type type, held_array *out);

/* The same, but fails if `type` is an integer type that cannot hold every element. */
bool held_array_narrow(const weft_array *array, weft_data_type type, held_array *out);

/* Reads a file for an input or output. If NumPy lacks its type, the type that stands for it in .npy
 * files is converted to it. Any other type is left as it is. `array` is empty unless it is a
 * tensor. */
bool held_array_load(const char *path, const weft_value_info *wanted, held_array *out);

/* What is held, of whatever kind. */
weft_value held_array_value(const held_array *held);
void held_array_free(held_array *held);

size_t element_count(const weft_array *array);
bool is_float(weft_data_type type);
bool arrays_same_shape(const weft_array *a, const weft_array *b);
bool values_equal(const weft_value *a, const weft_value *b);

static inline const char *string_at(const weft_array *array, size_t index) {
  return ((const char *const *)array->data)[index];
}

#endif
