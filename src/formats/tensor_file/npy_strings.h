/* NumPy's strings: each has the same number of characters, and is padded with zeros. A character is
 * four bytes of its number (the kind U) or one byte of UTF-8 (the kind S). */
#ifndef WEFT_FORMATS_TENSOR_FILE_NPY_STRINGS_H
#define WEFT_FORMATS_TENSOR_FILE_NPY_STRINGS_H

#include "base/arena.h"
#include "base/output_file.h"
#include "graph/tensor.h"

typedef struct {
  size_t characters, character_bytes;
  bool swapped; /* not in this machine's byte order */
} npy_string_layout;

/* Gives element `index` of the stored array, as text in `memory`. */
weft_status npy_string_read(const uint8_t *stored, int64_t index, const npy_string_layout *layout,
                            arena *memory, const char **out_string);

/* The characters of a dense tensor's longest string, and at least 1. */
size_t npy_strings_width(const tensor *t);

/* Writes them as the kind U. */
void npy_strings_write(const tensor *t, size_t width, output_file *file);

#endif
