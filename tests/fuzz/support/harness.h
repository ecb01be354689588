/* What the fuzz targets share. A target defines `fuzz_target`. The harness calls it under a memory
 * cap and a limit on CPU time, calls it again with one allocation failing, and aborts on a leak. */
#ifndef WEFT_TESTS_FUZZ_HARNESS_H
#define WEFT_TESTS_FUZZ_HARNESS_H

#include "formats/onnx/protobuf.h"
#include "support/random.h"
#include "weftnn/weftnn.h"

void fuzz_target(byte_span input);
int LLVMFuzzerTestOneInput(const uint8_t *data, size_t size);

/* For whatever the input does not say. It is seeded by the input, so a finding repeats. */
extern rng fuzz_random;
bool fuzz_one_in(int count);

/* Whether `status` is WEFT_OK. It aborts on a failure that has no message. */
bool fuzz_ok(weft_status status);
void fuzz_require(bool holds, const char *what);

/* Runs it, and stops it if it is slow, after which the execution can only be released. */
weft_status fuzz_run(weft_execution *execution);

/* A path in a folder that is empty when the target begins. It lasts until the target ends. */
const char *fuzz_path(const char *name);
const char *fuzz_write(const char *name, byte_span content);

/* Takes the bytes before the next zero byte, or else all that are left. */
byte_span fuzz_take_part(byte_span *input);

#endif
