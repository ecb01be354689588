/* The content of an entry of the model cache, as if it had passed its digest. It stands for the
 * model's file too. */
#include <string.h>

#include "api/model_handle.h"
#include "exercise.h"

void fuzz_target(byte_span input) {
  const weft_model_options options = {sizeof options, .threads = 1, .copy_weights = true};
  const model_origin origin = {&options, .data = input.size ? input.data : (const void *)"",
                               .size = input.size};
  const model_loader loader = model_loader_of(&origin);
  void *aligned = memory_alloc(input.size), *model;
  if (!aligned) return;
  memcpy(aligned, origin.data, input.size);
  if (fuzz_ok(model_cache_replay(aligned, input.size, &loader, &model))) {
    exercise_model(model);
    weft_model_release(model);
  }
  memory_free(aligned);
}
