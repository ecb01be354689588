/* A graph, a SafeTensors header and its data, with a zero byte after each of the first two. The
 * header's length is worked out here, so that edits keep it right. With an empty header, the data
 * is the whole file. */
#include "exercise.h"

void fuzz_target(byte_span input) {
  const char *path = fuzz_write("model.webnn", fuzz_take_part(&input));
  byte_span header = fuzz_take_part(&input);
  uint64_t length = header.size;
  if (length > 0) {
    fuzz_write("model.safetensors", (byte_span){(const uint8_t *)&length, sizeof length});
    fuzz_write("model.safetensors", header);
  }
  fuzz_write("model.safetensors", input);
  exercise_file(path);
}
