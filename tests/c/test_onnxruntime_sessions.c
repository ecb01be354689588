/* libonnxruntime.so: the table itself, options, and what a session says about its model. */
#include <stdio.h>
#include <stdlib.h>
#include <unistd.h>

#include "support/ort_client.h"

static void assert_refused(OrtStatus *status, OrtErrorCode code, const char *name) {
  if (!status) fail_msg("%s succeeded", name);
  ort_check(status, code, code == ORT_NOT_IMPLEMENTED ? name : "", name, 0);
}

/* No entry has more than twelve parameters, and each is passed as an integer or a pointer is. */
typedef OrtStatus *any_entry(size_t, size_t, size_t, size_t, size_t, size_t, size_t, size_t, size_t,
                             size_t, size_t, size_t);

static void call_with_zeros(void (*entry)(void), const char *result, const char *name) {
  OrtStatus *status = ((any_entry *)entry)(0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0);
  if (strcmp(result, "OrtStatus *") != 0) return;
  assert_refused(status, strcmp(name, "CreateStatus") != 0 ? ORT_INVALID_ARGUMENT : ORT_OK, name);
}

static void every_entry_survives_null(void **state) {
  (void)state;
  if (!is_weftnn) skip();
#define ENTRY(result, name, ...) call_with_zeros((void (*)(void))ort->name, #result, #name);
#define HINT(name) assert_refused(ort->name(NULL), ORT_INVALID_ARGUMENT, #name);
#define MISSING(name) assert_refused(ort->name(), ORT_NOT_IMPLEMENTED, #name);
#define NOTHING(name) ort->name();
#define ZERO(result, name) assert_false(ort->name());
#include "onnxruntime/c/entries.def"
  any_entry *const *compiling = (any_entry *const *)ort->GetCompileApi();
  assert_refused(compiling[1](0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0, 0), ORT_NOT_IMPLEMENTED, "Compile");
}

static void every_version_has_a_table(void **state) {
  (void)state;
  for (uint32_t version = 0; version <= ORT_NEWEST_VERSION + 1; version++) {
    const bool known = version >= 1 && version <= ORT_NEWEST_VERSION;
    assert_int_equal(OrtGetApiBase()->GetApi(version) != NULL, known);
  }
  assert_memory_equal(OrtGetApiBase()->GetVersionString(), "1.32.0", 6);
}

/* Frees the text. */
static void assert_text(char *found, const char *expected) {
  assert_string_equal(found, expected);
  ort_ok(AllocatorFree(ort_allocator, found));
}

static void assert_input(const OrtSession *session, int64_t batch, const char *name) {
  OrtTypeInfo *info;
  const OrtTensorTypeAndShapeInfo *tensor;
  int64_t shape[2];
  const char *names[2];
  ort_ok(SessionGetInputTypeInfo(session, 0, &info));
  ort_ok(CastTypeInfoToTensorInfo(info, &tensor));
  ort_ok(GetDimensions(tensor, shape, 2));
  ort_ok(GetSymbolicDimensions(tensor, names, 2));
  assert_true(shape[0] == batch && shape[1] == 3 && !*names[1]);
  assert_string_equal(names[0], name);
  ort->ReleaseTypeInfo(info);
}

static void a_session_describes_its_model(void **state) {
  (void)state;
  OrtSession *session = ort_session(ort_product_model(), NULL);
  size_t inputs, outputs, defaults;
  char *found, **keys;
  ort_ok(SessionGetInputCount(session, &inputs));
  ort_ok(SessionGetOutputCount(session, &outputs));
  ort_ok(SessionGetOverridableInitializerCount(session, &defaults));
  assert_true(inputs == 1 && outputs == 2 && defaults == 1);
  assert_input(session, -1, "n");
  ort_ok(SessionGetOverridableInitializerName(session, 0, ort_allocator, &found));
  assert_text(found, "w");
  ort_ok(SessionGetOutputName(session, 1, ort_allocator, &found));
  assert_text(found, "places");
  ort_fails(SessionGetInputName(session, 1, ort_allocator, &found), ORT_FAIL, "has 1 inputs");
  ort_fails(SessionGetOutputTypeInfo(session, 2, &(OrtTypeInfo *){0}), ORT_FAIL, "has 2 outputs");

  OrtModelMetadata *metadata;
  int64_t version, count;
  ort_ok(SessionGetModelMetadata(session, &metadata));
  ort->ReleaseSession(session);
  ort_ok(ModelMetadataGetVersion(metadata, &version));
  ort_ok(ModelMetadataGetCustomMetadataMapKeys(metadata, ort_allocator, &keys, &count));
  assert_true(version == 7 && count == 1);
  assert_text(keys[0], "licence");
  ort_ok(AllocatorFree(ort_allocator, keys));
  ort_ok(ModelMetadataGetProducerName(metadata, ort_allocator, &found));
  assert_text(found, "the tests");
  ort_ok(ModelMetadataGetGraphName(metadata, ort_allocator, &found));
  assert_text(found, "small");
  ort_ok(ModelMetadataLookupCustomMetadataMap(metadata, ort_allocator, "licence", &found));
  assert_text(found, "none");
  ort_ok(ModelMetadataLookupCustomMetadataMap(metadata, ort_allocator, "author", &found));
  assert_null(found);
  ort->ReleaseModelMetadata(metadata);
}

static void a_size_is_fixed_by_its_denotation(void **state) {
  (void)state;
  for (int64_t size = -1; size <= 2; size += 3) {
    OrtSessionOptions *options;
    ort_ok(CreateSessionOptions(&options));
    ort_ok(AddFreeDimensionOverride(options, "data_batch", size));
    ort_ok(AddFreeDimensionOverride(options, "data_batch", 5)); /* The first stands. */
    ort_ok(AddFreeDimensionOverride(options, "DATA_TIME", 9));
    OrtSession *session =
        ort_session(ort_echo_model((ort_port){"", ELEMENT(FLOAT), "?3"}), options);
    assert_input(session, size, "");
    ort->ReleaseSession(session);
    ort->ReleaseSessionOptions(options);
  }
}

static void bad_loads_are_refused(void **state) {
  (void)state;
  OrtSession *session;
  OrtSessionOptions *options;
  text model = ort_product_model();
  ort_ok(CreateSessionOptions(&options));
  ort_fails(CreateSession(ort_env, "absent.onnx", options, &session), ORT_NO_SUCHFILE, "absent");
  ort_fails(CreateSession(ort_env, "LICENSE", options, &session), ORT_INVALID_PROTOBUF, "LICENSE");
  ort_fails(
      CreateSessionFromArray(ort_env, text_string(&model), model.length - 1, options, &session),
      ORT_INVALID_PROTOBUF, "");
  ort_fails(CreateSessionFromArray(ort_env, "", 0, options, &session), ORT_INVALID_ARGUMENT,
            "no bytes");
  ort_ok(SessionOptionsSetLoadCancellationFlag(options, true));
  ort_fails(CreateSessionFromArray(ort_env, text_string(&model), model.length, options, &session),
            ORT_MODEL_LOAD_CANCELED, "cancelled");
  ort_ok(SessionOptionsSetLoadCancellationFlag(options, false));
  ort_ok(AddSessionConfigEntry(options, "ep.context_enable", "1"));
  if (is_weftnn) {
    ort_fails(CreateSessionFromArray(ort_env, text_string(&model), model.length, options, &session),
              ORT_NOT_IMPLEMENTED, "ep.context_enable");
  }
  ort->ReleaseSessionOptions(options);
  text_free(&model);
}

static void bad_options_are_refused(void **state) {
  (void)state;
  OrtSessionOptions *options;
  char buffer[4];
  size_t size = 3;
  ort_ok(CreateSessionOptions(&options));
  ort_fails(SetSessionGraphOptimizationLevel(options, 7), ORT_INVALID_ARGUMENT, "level is 7");
  ort_fails(SetSessionExecutionMode(options, 2), ORT_INVALID_ARGUMENT, "mode is 2");
  ort_fails(AddSessionConfigEntry(options, "", "a"), ORT_INVALID_ARGUMENT, "empty");
  ort_fails(GetSessionConfigEntry(options, "k", buffer, &size), ORT_INVALID_ARGUMENT, "'k'");
  ort_ok(AddSessionConfigEntry(options, "k", "abc"));
  ort_fails(GetSessionConfigEntry(options, "k", buffer, &size), ORT_INVALID_ARGUMENT, "needs 4");
  ort_ok(GetSessionConfigEntry(options, "k", buffer, &size));
  assert_string_equal(buffer, "abc");
  ort_fails(SessionOptionsAppendExecutionProvider(options, "Abacus", NULL, NULL, 0),
            ORT_INVALID_ARGUMENT, "Abacus");
  ort_fails(SessionOptionsAppendExecutionProvider_CUDA(options, &(OrtCUDAProviderOptions){99}),
            ORT_FAIL, "CUDA is not available");
  ort_fails(CreateMemoryInfo("Abacus", 0, 0, 0, &(OrtMemoryInfo *){0}), ORT_INVALID_ARGUMENT,
            "Abacus");
  if (is_weftnn) {
    OrtCUDAProviderOptionsV2 *cuda;
    char *found;
    ort_ok(CreateCUDAProviderOptions(&cuda));
    ort_fails(UpdateCUDAProviderOptions(cuda, NAMES("device_id", "use_tf32"), NAMES("x", "1"), 2),
              ORT_INVALID_ARGUMENT, "device_id is 'x'");
    ort_ok(GetCUDAProviderOptionsAsString(cuda, ort_allocator, &found));
    assert_text(found, "device_id=x;use_tf32=1");
    ort_fails(SessionOptionsAppendExecutionProvider_CUDA_V2(options, cuda), ORT_INVALID_ARGUMENT,
              "device_id is 'x'");
    ort->ReleaseCUDAProviderOptions(cuda);
  }
  ort->ReleaseSessionOptions(options);
}

static OrtValue *run_on_ones(OrtSession *session, const float expected[3]) {
  OrtValue *x = ort_floats((float[]){1, 1, 1}, SHAPE(1, 3)), *y = NULL;
  const void *data;
  ort_ok(Run(session, NULL, NAMES("x"), INPUTS(x), 1, NAMES("y"), 1, &y));
  ort_ok(GetTensorData(y, &data));
  assert_memory_equal(data, expected, 3 * sizeof *expected);
  ort->ReleaseValue(x);
  return y;
}

static void count_message(void *count, OrtLoggingLevel level, const char *category, const char *id,
                          const char *place, const char *message) {
  (void)level, (void)category, (void)place;
  if (!strcmp(id, "mine") && (!is_weftnn || strstr(message, "weftnn"))) ++*(int *)count;
}

static void cloned_options_keep_everything(void **state) {
  (void)state;
  char folder[] = "/tmp/weftnn-XXXXXX", prefix[32], *path;
  assert_non_null(mkdtemp(folder));
  snprintf(prefix, sizeof prefix, "%s/trace", folder);
  float weights[] = {7, 8, 9};
  int messages = 0;
  OrtValue *w = ort_floats(weights, SHAPE(3));
  OrtSessionOptions *first, *copy;
  ort_ok(CreateSessionOptions(&first));
  ort_ok(AddInitializer(first, "w", w));
  ort_fails(AddInitializer(first, "w", w), ORT_INVALID_ARGUMENT, "already");
  ort_ok(AddFreeDimensionOverrideByName(first, "n", 1));
  ort_ok(EnableProfiling(first, prefix));
  ort_ok(SetSessionLogId(first, "mine"));
  ort_ok(SetSessionLogSeverityLevel(first, ORT_LOGGING_LEVEL_INFO));
  ort_ok(SetUserLoggingFunction(first, count_message, &messages));
  ort_check(OrtSessionOptionsAppendExecutionProvider_CPU(first, 1), ORT_OK, "", __FILE__, __LINE__);
  ort_ok(CloneSessionOptions(first, &copy));
  ort->ReleaseSessionOptions(first);
  OrtSession *session = ort_session(ort_product_model(), copy);
  ort->ReleaseSessionOptions(copy);

  assert_input(session, 1, "");
  ort->ReleaseValue(run_on_ones(session, weights));
  assert_true(messages > 0);
  ort_ok(SessionEndProfiling(session, ort_allocator, &path));
  assert_int_equal(unlink(path), 0);
  assert_int_equal(rmdir(folder), 0);
  ort_ok(AllocatorFree(ort_allocator, path));
  ort->ReleaseSession(session);
  ort->ReleaseValue(w);
}

/* An allocator that counts its blocks, and gives out no more than `allowed` further ones. */
static int blocks, allowed;

static void *take_block(OrtAllocator *self, size_t bytes) {
  (void)self;
  if (allowed-- <= 0) return NULL;
  blocks++;
  return aligned_alloc(64, (bytes + 63) / 64 * 64);
}

static void free_block(OrtAllocator *self, void *block) {
  (void)self;
  blocks -= block != NULL;
  free(block);
}

static const OrtMemoryInfo *describe_blocks(const OrtAllocator *self) {
  (void)self;
  return ort_memory;
}

static void a_registered_allocator_gives_the_outputs(void **state) {
  (void)state;
  OrtAllocator counting = {1, take_block, free_block, describe_blocks};
  OrtSessionOptions *options;
  allowed = 1000;
  ort_ok(RegisterAllocator(ort_env, &counting));
  ort_ok(CreateSessionOptions(&options));
  ort_ok(AddSessionConfigEntry(options, "session.use_env_allocators", "1"));
  OrtSession *session = ort_session(ort_product_model(), options);
  const int before = blocks;
  OrtValue *y = run_on_ones(session, (float[]){1, 2, 3});
  assert_int_equal(blocks, before + 1);
  if (is_weftnn) {
    OrtValue *outputs[2] = {0};
    allowed = 1;
    ort_fails(Run(session, NULL, NAMES("x"), INPUTS(y), 1, NAMES("y", "places"), 2, outputs),
              ORT_FAIL, "out of memory");
    assert_true(!outputs[0] && !outputs[1]);
  }
  ort->ReleaseValue(y);
  ort->ReleaseSession(session);
  ort->ReleaseSessionOptions(options);
  ort_ok(UnregisterAllocator(ort_env, ort_memory));
  ort_fails(UnregisterAllocator(ort_env, ort_memory), ORT_INVALID_ARGUMENT, "no allocator");
  assert_int_equal(blocks, 0);
}

/* As onnxruntime-genai does. */
static void a_name_is_read_through_an_allocator_that_cannot_free(void **state) {
  (void)state;
  OrtAllocator one_way = {1, take_block, NULL, describe_blocks};
  OrtSession *session = ort_session(ort_product_model(), NULL);
  char *name;
  allowed = 1;
  ort_ok(SessionGetInputName(session, 0, &one_way, &name));
  assert_string_equal(name, "x");
  free_block(&one_way, name);
  ort->ReleaseSession(session);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_entry_survives_null),
      cmocka_unit_test(every_version_has_a_table),
      cmocka_unit_test(a_session_describes_its_model),
      cmocka_unit_test(a_size_is_fixed_by_its_denotation),
      cmocka_unit_test(bad_loads_are_refused),
      cmocka_unit_test(bad_options_are_refused),
      cmocka_unit_test(cloned_options_keep_everything),
      cmocka_unit_test(a_registered_allocator_gives_the_outputs),
      cmocka_unit_test(a_name_is_read_through_an_allocator_that_cannot_free),
  };
  return cmocka_run_group_tests(tests, ort_open, ort_close);
}
