/* NumPy's .npy format, versions 1 to 3. */
#ifndef WEFT_FORMATS_TENSOR_FILE_NPY_H
#define WEFT_FORMATS_TENSOR_FILE_NPY_H

#include "base/arena.h"
#include "graph/tensor.h"

bool npy_recognize(const uint8_t *data, size_t size);

/* Gives a dense tensor in this machine's byte order, whose data is from memory_alloc, even after a
 * failure. The text of strings lies in `memory`. */
weft_status npy_read(const uint8_t *data, size_t size, arena *memory, tensor *out_tensor);

/* Writes a dense tensor, widening the types that NumPy lacks. */
weft_status npy_write(const tensor *t, const char *path);

#endif
