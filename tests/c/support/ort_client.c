#include "support/ort_client.h"

#include "support/onnx_builder.h"

const OrtApi *ort;
bool is_weftnn;
OrtEnv *ort_env;
OrtAllocator *ort_allocator;
OrtMemoryInfo *ort_memory;

int ort_open(void **state) {
  (void)state;
  ort = OrtGetApiBase()->GetApi(ORT_NEWEST_VERSION);
  is_weftnn = strstr(ort->GetBuildInfoString(), "weftnn") != NULL;
  print_message("The library is version %s\n", OrtGetApiBase()->GetVersionString());
  return ort->CreateEnv(ORT_LOGGING_LEVEL_FATAL, "test", &ort_env) ||
         ort->GetAllocatorWithDefaultOptions(&ort_allocator) ||
         ort->CreateCpuMemoryInfo(OrtDeviceAllocator, OrtMemTypeDefault, &ort_memory);
}

int ort_close(void **state) {
  (void)state;
  ort->ReleaseMemoryInfo(ort_memory);
  ort->ReleaseEnv(ort_env);
  return 0;
}

void ort_check(OrtStatus *status, OrtErrorCode code, const char *part, const char *file, int line) {
  const OrtErrorCode found = status ? ort->GetErrorCode(status) : ORT_OK;
  const char *message = status ? ort->GetErrorMessage(status) : "";
  const bool right = found == code && (!is_weftnn || strstr(message, part));
  if (!right) print_error("status %d, '%s', expected %d, '%s'\n", found, message, code, part);
  ort->ReleaseStatus(status);
  if (!right) _fail(file, line);
}

static void add_tensor_type(text *out, ort_port spec) {
  encode_int(out, TYPE_ELEMENT, spec.type);
  if (!spec.shape) return;
  const size_t shape = encode_begin(out, TYPE_SHAPE);
  for (const char *axis = spec.shape; *axis; axis++) {
    const size_t dimension = encode_begin(out, SHAPE_DIMENSION);
    if (*axis <= '9') encode_int(out, DIMENSION_VALUE, *axis - '0');
    if (*axis >= 'a') encode_string(out, DIMENSION_NAME, (char[]){*axis, 0});
    if (axis == spec.shape) encode_string(out, DIMENSION_DENOTATION, "DATA_BATCH");
    encode_end(out, dimension);
  }
  encode_end(out, shape);
}

static void add_type(text *out, uint32_t field, ort_port spec) {
  const char kind = spec.nesting ? *spec.nesting++ : '\0';
  const size_t outer = encode_begin(out, field);
  const size_t inner = encode_begin(out, kind == 'o'   ? TYPE_OPTIONAL
                                         : kind == 's' ? TYPE_SEQUENCE
                                         : kind == 'm' ? TYPE_MAP
                                                       : TYPE_TENSOR);
  if (kind == 'm') encode_int(out, MAP_TYPE_KEY, ELEMENT(STRING));
  if (kind) add_type(out, kind == 'm' ? MAP_TYPE_VALUE : TYPE_ELEMENT, spec);
  if (!kind) add_tensor_type(out, spec);
  encode_end(out, inner);
  encode_end(out, outer);
}

static void add_port(text *out, uint32_t field, ort_port spec) {
  const size_t begun = encode_begin(out, field);
  encode_string(out, VALUE_INFO_NAME, spec.name);
  add_type(out, VALUE_INFO_TYPE, spec);
  encode_end(out, begun);
}

/* The fields of a message may come in any order. */
static text finish_model(onnx_builder *b) {
  encode_string(&b->fields, GRAPH_NAME, "small");
  text out = build_model(b);
  encode_string(&out, MODEL_PRODUCER_NAME, "the tests");
  encode_int(&out, MODEL_VERSION, 7);
  encode_entry(&out, MODEL_METADATA, "licence", "none");
  const size_t classical = encode_begin(&out, MODEL_OPSET_IMPORT);
  encode_string(&out, OPSET_DOMAIN, "ai.onnx.ml");
  encode_int(&out, OPSET_VERSION, 3);
  encode_end(&out, classical);
  return out;
}

text ort_product_model(void) {
  onnx_builder b = {0};
  build_initializer(&b, "w", 3, (float[]){1, 2, 3}, NULL);
  build_node(&b, "Mul", "x w", "y", NULL);
  build_node(&b, "NonZero", "x", "places", NULL);
  add_port(&b.fields, GRAPH_INPUT, (ort_port){"x", ELEMENT(FLOAT), "n3"});
  add_port(&b.fields, GRAPH_INPUT, (ort_port){"w", ELEMENT(FLOAT), "3"});
  add_port(&b.fields, GRAPH_OUTPUT, (ort_port){"y", ELEMENT(FLOAT), "n3"});
  add_port(&b.fields, GRAPH_OUTPUT, (ort_port){"places", ELEMENT(INT64), "2?"});
  return finish_model(&b);
}

text ort_echo_model(ort_port spec) {
  onnx_builder b = {0};
  spec.name = "in";
  add_port(&b.fields, GRAPH_INPUT, spec);
  if (!spec.nesting || !strchr(spec.nesting, 'm')) {
    spec.name = "out";
    build_node(&b, "Identity", "in", "out", NULL);
  }
  add_port(&b.fields, GRAPH_OUTPUT, spec);
  return finish_model(&b);
}

text ort_zip_model(void) {
  const attribute_proto labels[2] = {
      {"classlabels_strings", ONNX_STRINGS, .strings = {.count = 2, .items = NAMES("b", "a")}}};
  onnx_builder b = {0};
  build_node(&b, "ai.onnx.ml.ZipMap", "in", "out", labels);
  add_port(&b.fields, GRAPH_INPUT, (ort_port){"in", ELEMENT(FLOAT), "n2"});
  add_port(&b.fields, GRAPH_OUTPUT, (ort_port){"out", ELEMENT(FLOAT), NULL, "sm"});
  return finish_model(&b);
}

OrtSession *ort_session(text model, const OrtSessionOptions *options) {
  OrtSession *session;
  ort_ok(CreateSessionFromArray(ort_env, text_string(&model), model.length, options, &session));
  text_free(&model);
  return session;
}

OrtValue *ort_floats(float *data, const int64_t *shape, size_t rank) {
  size_t bytes = sizeof *data;
  for (size_t i = 0; i < rank; i++) bytes *= (size_t)shape[i];
  OrtValue *made;
  ort_ok(
      CreateTensorWithDataAsOrtValue(ort_memory, data, bytes, shape, rank, ELEMENT(FLOAT), &made));
  return made;
}
