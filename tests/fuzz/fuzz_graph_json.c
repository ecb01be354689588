/* GraphJson, a manifest and a blob of weights, with a zero byte after each of the first two. */
#include "exercise.h"

void fuzz_target(byte_span input) {
  const char *path = fuzz_write("model.json", fuzz_take_part(&input));
  if (input.size > 0) fuzz_write("model.manifest.json", fuzz_take_part(&input));
  if (input.size > 0) fuzz_write("model.weights", input);
  exercise_file(path);
}
