/* Times a run of a small model through ONNX Runtime's C table, on our library and on the real one,
 * and watches our memory over many calls. The model has one float input, and one output is read.
 *
 * Usage: onnxruntime_call MODEL OUR_LIBRARY REAL_LIBRARY */
#include <dlfcn.h>
#include <math.h>
#include <string.h>

#include "../bindings/onnxruntime/c/api.h"
#include "timing.h"

enum { ROUNDS = 51, CALLS = 1000, MANY_CALLS = 100000, MOST_AXES = 8 };

typedef struct engine {
  const OrtApi *api;
  OrtSession *session;
  char *input_name, *output_name;
  float *data;
  int64_t shape[MOST_AXES];
  size_t rank, count;
  OrtMemoryInfo *memory;
  double seconds[ROUNDS];
} engine;

static void insist(const engine *e, OrtStatus *status) {
  if (!status) return;
  fprintf(stderr, "error: %s\n", e->api->GetErrorMessage(status));
  exit(1);
}

#define CALL(e, call) insist(e, (e)->api->call)

static void make_input(engine *e) {
  OrtTypeInfo *type;
  const OrtTensorTypeAndShapeInfo *tensor;
  CALL(e, SessionGetInputTypeInfo(e->session, 0, &type));
  CALL(e, CastTypeInfoToTensorInfo(type, &tensor));
  CALL(e, GetDimensionsCount(tensor, &e->rank));
  if (e->rank > MOST_AXES) e->rank = MOST_AXES; /* The run will refuse it. */
  CALL(e, GetDimensions(tensor, e->shape, e->rank));
  e->api->ReleaseTypeInfo(type);
  e->count = 1;
  for (size_t i = 0; i < e->rank; i++) {
    if (e->shape[i] < 0) e->shape[i] = 1;
    e->count *= (size_t)e->shape[i];
  }
  e->data = allocate(e->count * sizeof *e->data);
  for (size_t i = 0; i < e->count; i++) e->data[i] = sinf((float)i);
}

static void open_engine(engine *e, const char *path, const char *model) {
  void *library = dlopen(path, RTLD_NOW);
  const OrtApiBase *(*base)(void) = library ? dlsym(library, "OrtGetApiBase") : NULL;
  if (!base) {
    fprintf(stderr, "error: %s\n", dlerror());
    exit(1);
  }
  e->api = base()->GetApi(17); /* It has all that is called here. */
  OrtEnv *env;
  OrtSessionOptions *options;
  OrtAllocator *allocator;
  CALL(e, CreateEnv(ORT_LOGGING_LEVEL_WARNING, "", &env));
  CALL(e, CreateSessionOptions(&options));
  CALL(e, SetIntraOpNumThreads(options, 1));
  CALL(e, CreateSession(env, model, options, &e->session));
  CALL(e, GetAllocatorWithDefaultOptions(&allocator));
  CALL(e, SessionGetInputName(e->session, 0, allocator, &e->input_name));
  CALL(e, SessionGetOutputName(e->session, 0, allocator, &e->output_name));
  CALL(e, CreateCpuMemoryInfo(OrtArenaAllocator, OrtMemTypeDefault, &e->memory));
  make_input(e);
}

/* All that a program does for one prediction. Returns the output's first element. */
static float predict(const engine *e) {
  OrtValue *input, *output = NULL;
  void *data;
  CALL(e, CreateTensorWithDataAsOrtValue(e->memory, e->data, e->count * sizeof *e->data, e->shape,
                                         e->rank, ONNX_TENSOR_ELEMENT_DATA_TYPE_FLOAT, &input));
  CALL(e,
       Run(e->session, NULL, (const char *const *)&e->input_name, (const OrtValue *const *)&input,
           1, (const char *const *)&e->output_name, 1, &output));
  CALL(e, GetTensorMutableData(output, &data));
  const float first = *(float *)data;
  e->api->ReleaseValue(output);
  e->api->ReleaseValue(input);
  return first;
}

static double time_calls(const engine *e, int count) {
  const clock_t start = clock();
  for (int i = 0; i < count; i++) predict(e);
  return (double)(clock() - start) / CLOCKS_PER_SEC / count;
}

static long resident_kilobytes(void) {
  char line[128];
  long kilobytes = 0;
  FILE *status = fopen("/proc/self/status", "r");
  while (status && fgets(line, sizeof line, status))
    if (!strncmp(line, "RssAnon:", 8)) kilobytes = strtol(line + 8, NULL, 10);
  if (status) fclose(status);
  return kilobytes;
}

int main(int argc, char **argv) {
  if (argc != 4) {
    fprintf(stderr, "usage: %s MODEL OUR_LIBRARY REAL_LIBRARY\n", argv[0]);
    return 2;
  }
  static engine ours, theirs;
  open_engine(&ours, argv[2], argv[1]);
  open_engine(&theirs, argv[3], argv[1]);
  if (!(fabsf(predict(&ours) - predict(&theirs)) <= 1e-5f)) {
    fprintf(stderr, "error: the results differ\n");
    return 1;
  }
  for (int round = 0; round < ROUNDS; round++) {
    ours.seconds[round] = time_calls(&ours, CALLS);
    theirs.seconds[round] = time_calls(&theirs, CALLS);
  }
  const double our_time = median(ours.seconds, ROUNDS), their_time = median(theirs.seconds, ROUNDS);
  printf("A run through the C table at 1 thread: weftnn %.2f us, ONNX Runtime %.2f us ",
         our_time * 1e6, their_time * 1e6);
  printf("(%.2f of its time)\n", our_time / their_time);

  const long before = resident_kilobytes();
  time_calls(&ours, MANY_CALLS);
  printf("Resident memory grew by %ld kB over %d more calls\n", resident_kilobytes() - before,
         MANY_CALLS);
  return 0;
}
