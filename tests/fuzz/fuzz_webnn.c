/* A graph in the text form, with its constants inline. */
#include "exercise.h"

void fuzz_target(byte_span input) {
  if (fuzz_one_in(8)) {
    exercise_file(fuzz_write("model.webnn", input));
  } else {
    exercise_memory(input);
  }
}
