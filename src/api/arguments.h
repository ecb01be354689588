/* Checks on a caller's arguments that several parts of the API share. */
#ifndef WEFT_API_ARGUMENTS_H
#define WEFT_API_ARGUMENTS_H

#include "base/arena.h"
#include "graph/tensor.h"
#include "weftnn/value.h"
#include "weftnn/webnn.h"

/* Returns from the calling function if `pointer` is NULL. The message quotes the expression. */
#define API_REQUIRE(pointer)                                                \
  do {                                                                      \
    if (!(pointer)) return error_set(WEFT_TYPE_ERROR, #pointer " is NULL"); \
  } while (0)

/* Begins a function that gives a handle, so that any failure leaves NULL there. */
#define API_CLEAR(out_handle) \
  do {                        \
    API_REQUIRE(out_handle);  \
    *(out_handle) = NULL;     \
  } while (0)

/* Checks the size that a caller's option struct begins with, against the `size` that it has in this
 * library. `given` may be NULL, or from an older or newer header.
 *
 * A new field must begin at or past the struct's old size: an older caller's tail padding holds
 * anything. */
weft_status api_check_options(const void *given, size_t size);

/* The same, and copies the struct into a zeroed one of `size` bytes. */
weft_status api_read_options(const void *given, void *out_options, size_t size);

/* The same, and checks the lists. */
weft_status api_read_model_options(const weft_model_options *given,
                                   weft_model_options *out_options);

/* Copies options that have been read, with their lists and names, into `memory`. */
weft_status api_copy_model_options(const weft_model_options *given, arena *memory,
                                   weft_model_options *out_options);

/* `kind` is "input", "output" or "step". */
static inline weft_status api_check_index(const char *kind, size_t index, size_t count) {
  if (index < count) return WEFT_OK;
  return error_set(WEFT_TYPE_ERROR, "there is no %s %zu: the model has %zu", kind, index, count);
}

/* Checks an array that should have its data, and gives a tensor over that data. Strings must be
 * valid. */
weft_status api_read_array(const weft_array *array, tensor *out_tensor);

/* Checks that a value is of the kind that `info` describes, and has as many arrays as that calls
 * for. */
weft_status api_check_value(const weft_value *given, const weft_value_info *info);

/* "a sequence" and so on. */
const char *api_kind_noun(weft_value_kind kind);

/* A caller's number as the graph holds it. WEFT_NUMBER_NONE is an error. */
weft_status api_read_number(const char *name, weft_number given, number *out_number);

#endif
