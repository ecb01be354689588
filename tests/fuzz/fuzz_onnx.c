/* An ONNX model. At times it is a file, and is then its own external data too. */
#include "exercise.h"
#include "weftnn/save.h"

void fuzz_target(byte_span input) {
  if (fuzz_one_in(8)) {
    exercise_file(fuzz_write("model.onnx", input));
  } else if (fuzz_one_in(16)) {
    fuzz_ok(weft_draw_onnx(fuzz_write("model.onnx", input), fuzz_path("own.html"), NULL));
  } else {
    exercise_memory(input);
  }
}
