/* What the tests of libonnxruntime.so share. They also run on ONNX Runtime's own library, so what
 * they expect is what it does, unless `is_weftnn` guards it. */
#ifndef WEFT_TESTS_SUPPORT_ORT_CLIENT_H
#define WEFT_TESTS_SUPPORT_ORT_CLIENT_H

#include "base/text.h"
#include "onnxruntime/c/api.h"
#include "support/testing.h"

#define ELEMENT(name) ONNX_TENSOR_ELEMENT_DATA_TYPE_##name
#define NAMES(...) ((const char *[]){__VA_ARGS__})
#define INPUTS(...) ((const OrtValue *[]){__VA_ARGS__})
/* A list and its length, as two arguments. */
#define SHAPE(...) (int64_t[]){__VA_ARGS__}, sizeof((int64_t[]){__VA_ARGS__}) / sizeof(int64_t)

extern const OrtApi *ort;
extern bool is_weftnn;
extern OrtEnv *ort_env;
extern OrtAllocator *ort_allocator;
extern OrtMemoryInfo *ort_memory;

/* cmocka's setup and teardown of a group. */
int ort_open(void **state);
int ort_close(void **state);

/* Releases the status. `part` is looked for only in weftnn's messages. */
void ort_check(OrtStatus *status, OrtErrorCode code, const char *part, const char *file, int line);
#define ort_ok(call) ort_check(ort->call, ORT_OK, "", __FILE__, __LINE__)
#define ort_fails(call, code, part) ort_check(ort->call, code, part, __FILE__, __LINE__)

/* An input or output. */
typedef struct ort_port {
  const char *name;
  ONNXTensorElementDataType type;
  const char *shape;   /* a character for each axis: a digit, a one-letter name, or '?'.
                        * The first is denoted DATA_BATCH. */
  const char *nesting; /* from the outside in: 'o'ptional, 's'equence, 'm'ap with string keys */
} ort_port;

/* With x as float32 [n, 3], and w with the default {1, 2, 3}: y = x * w, and places = NonZero(x).
 */
text ort_product_model(void);

/* Gives back its one input, "in", as "out". A model of maps has the one name "in" for both. */
text ort_echo_model(ort_port spec);

/* Makes each row of "in", float32 [n, 2], a map in "out" with the keys "b" and "a". */
text ort_zip_model(void);

/* Frees the model. */
OrtSession *ort_session(text model, const OrtSessionOptions *options);

/* A tensor over the caller's floats. */
OrtValue *ort_floats(float *data, const int64_t *shape, size_t rank);

#endif
