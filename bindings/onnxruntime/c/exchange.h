/* Values as the engine takes and gives them. */
#ifndef WEFT_ORT_EXCHANGE_H
#define WEFT_ORT_EXCHANGE_H

#include "value.h"

/* Memory that lasts for one call. A small run needs no more than `local`. */
typedef struct scratch {
  size_t used;
  struct scratch_block *blocks;
  _Alignas(max_align_t) char local[2048];
} scratch;

void scratch_open(scratch *memory);
void scratch_close(scratch *memory);

/* Room for so many items, or NULL. */
void *scratch_take(scratch *memory, size_t count, size_t item_bytes);

/* Whether the engine can read or write the tensor's data where it lies. */
bool tensor_is_direct(const OrtValue *tensor);

/* The result borrows from the value and from `memory`. */
OrtStatus *tensor_to_engine(const OrtValue *tensor, scratch *memory, weft_array *out);
OrtStatus *value_to_engine(const OrtValue *value, scratch *memory, weft_value *out);

/* A copy of an output. */
OrtStatus *value_from_engine(const weft_value *given, const weft_value_info *port,
                             OrtAllocator *allocator, OrtValue **out);

/* A tensor or a sequence of numbers, over the block of `allocator`'s that the output lies in. On
 * success it owns the block. */
OrtStatus *value_over_block(const weft_value *given, OrtAllocator *allocator, OrtValue **out);

#endif
