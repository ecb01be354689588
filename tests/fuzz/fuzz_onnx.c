/* An ONNX model. At times it is a file, and is then its own external data too. */
#include "exercise.h"

void fuzz_target(byte_span input) {
  if (fuzz_one_in(8)) {
    exercise_file(fuzz_write("model.onnx", input));
  } else {
    exercise_memory(input);
  }
}
