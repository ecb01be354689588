/* Stands in for libFuzzer in ordinary builds: runs a target on the files that it is given. */
#include <stdio.h>

#include "base/mapped_file.h"
#include "harness.h"

int main(int argc, char **argv) {
  for (int i = 1; i < argc; i++) {
    mapped_file file;
    fprintf(stderr, "%s\n", argv[i]);
    fuzz_require(fuzz_ok(mapped_file_open(argv[i], &file)), "the file to open");
    LLVMFuzzerTestOneInput(file.data, file.size);
    mapped_file_close(&file);
  }
  return 0;
}
