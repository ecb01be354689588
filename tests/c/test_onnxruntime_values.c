/* libonnxruntime.so: tensors, strings, sequences, maps and optionals, alone and through a model. */
#include "base/memory.h"
#include "support/ort_client.h"

/* Releases the input. */
static OrtValue *echo(ort_port port, OrtValue *input) {
  OrtSession *session = ort_session(ort_echo_model(port), NULL);
  OrtValue *output = NULL;
  const char *name = port.nesting && strchr(port.nesting, 'm') ? "in" : "out";
  ort_ok(Run(session, NULL, NAMES("in"), INPUTS(input), input ? 1 : 0, &name, 1, &output));
  ort->ReleaseSession(session);
  ort->ReleaseValue(input);
  return output;
}

static OrtValue *strings(const char **texts, size_t count) {
  OrtValue *value;
  ort_ok(CreateTensorAsOrtValue(ort_allocator, SHAPE((int64_t)count), ELEMENT(STRING), &value));
  ort_ok(FillStringTensor(value, texts, count));
  return value;
}

static OrtValue *item(const OrtValue *value, int index) {
  OrtValue *found;
  ort_ok(GetValue(value, index, ort_allocator, &found));
  return found;
}

/* Releases the tensor. */
static void assert_holds(OrtValue *tensor, const void *expected, size_t bytes) {
  size_t size;
  const void *data;
  ort_ok(GetTensorSizeInBytes(tensor, &size));
  ort_ok(GetTensorData(tensor, &data));
  assert_int_equal(size, bytes);
  assert_memory_equal(data, expected, bytes);
  ort->ReleaseValue(tensor);
}

static void every_type_passes_through_even_if_misaligned(void **state) {
  (void)state;
  static const struct {
    ONNXTensorElementDataType type;
    size_t bytes;
  } cases[] = {{ELEMENT(FLOAT), 12},   {ELEMENT(DOUBLE), 24}, {ELEMENT(FLOAT16), 6},
               {ELEMENT(BFLOAT16), 6}, {ELEMENT(INT8), 3},    {ELEMENT(UINT8), 3},
               {ELEMENT(INT16), 6},    {ELEMENT(UINT16), 6},  {ELEMENT(INT32), 12},
               {ELEMENT(UINT32), 12},  {ELEMENT(INT64), 24},  {ELEMENT(UINT64), 24},
               {ELEMENT(BOOL), 3},     {ELEMENT(INT4), 2},    {ELEMENT(UINT4), 2}};
  _Alignas(8) char buffer[25];
  for (int i = 0; i < COUNT_OF(buffer); i++) buffer[i] = (char)(i % 3 != 0);
  for (int i = 0; i < 2 * COUNT_OF(cases); i++) {
    const ONNXTensorElementDataType type = cases[i / 2].type;
    const size_t bytes = cases[i / 2].bytes;
    char *data = buffer + i % 2;
    OrtValue *value;
    ort_fails(CreateTensorWithDataAsOrtValue(ort_memory, data, bytes - 1, SHAPE(3), type, &value),
              ORT_INVALID_ARGUMENT, "the buffer has");
    ort_ok(CreateTensorWithDataAsOrtValue(ort_memory, data, bytes, SHAPE(3), type, &value));
    /* ONNX Runtime has no Identity for four bits. */
    if (is_weftnn || bytes > 2) value = echo((ort_port){.type = type, .shape = "3"}, value);
    assert_holds(value, data, bytes);
  }
}

static void bad_tensors_are_refused(void **state) {
  (void)state;
  OrtValue *value;
  float data[6] = {0};
  void *element;
  ort_fails(CreateTensorAsOrtValue(ort_allocator, SHAPE(2, -1), ELEMENT(FLOAT), &value), ORT_FAIL,
            "axis 1");
  ort_fails(CreateTensorWithDataAsOrtValue(ort_memory, data, 4, SHAPE(-1), ELEMENT(FLOAT), &value),
            ORT_INVALID_ARGUMENT, "axis 0");
  ort_fails(CreateTensorAsOrtValue(ort_allocator, SHAPE(1), ELEMENT(UNDEFINED), &value),
            ORT_NOT_IMPLEMENTED, "element type 0");
  ort_fails(CreateTensorWithDataAsOrtValue(ort_memory, data, sizeof data, SHAPE(1LL << 62, 2),
                                           ELEMENT(FLOAT), &value),
            ORT_FAIL, "overflows");
  value = ort_floats(data, SHAPE(2, 3));
  ort_ok(TensorAt(value, SHAPE(1, 1), &element));
  assert_ptr_equal(element, data + 4);
  ort_fails(TensorAt(value, SHAPE(1, 3), &element), ORT_INVALID_ARGUMENT, "axis of size 3");
  ort_fails(TensorAt(value, SHAPE(1), &element), ORT_INVALID_ARGUMENT, "for 2 axes");
  ort_fails(GetStringTensorDataLength(value, &(size_t){0}), ORT_FAIL, "expected strings");
  ort_fails(FillStringTensorElement(value, "a", 0), ORT_FAIL, "expected strings");
  ort_fails(GetValueCount(value, &(size_t){0}), ORT_FAIL, "is a tensor");
  ort->ReleaseValue(value);
  if (!is_weftnn) return;
  OrtMemoryInfo *gpu;
  ort_ok(CreateMemoryInfo("Cuda", OrtDeviceAllocator, 0, OrtMemTypeDefault, &gpu));
  ort_fails(CreateTensorWithDataAsOrtValue(gpu, data, 4, SHAPE(1), ELEMENT(FLOAT), &value),
            ORT_NOT_IMPLEMENTED, "host's memory");
  ort->ReleaseMemoryInfo(gpu);
  ort_fails(CreateTensorWithDataAsOrtValue(ort_memory, NULL, 4, SHAPE(1), ELEMENT(FLOAT), &value),
            ORT_INVALID_ARGUMENT, "has 0 bytes");
}

static void strings_keep_their_zeros_and_check_buffers(void **state) {
  (void)state;
  OrtValue *value = strings(NAMES("warp", "", "x"), 3);
  char *room, content[8];
  ort_ok(GetResizedStringTensorElementBuffer(value, 2, 3, &room));
  room[1] = '\0';
  room[2] = 'y';
  ort_fails(FillStringTensor(value, NAMES("a"), 1), ORT_INVALID_ARGUMENT, "for 3 places");
  ort_fails(FillStringTensorElement(value, "a", 3), ORT_INVALID_ARGUMENT, "has 3 strings");
  value = echo((ort_port){.type = ELEMENT(STRING), .shape = "n"}, value);

  size_t length, offsets[3];
  ort_ok(GetStringTensorDataLength(value, &length));
  assert_int_equal(length, 7);
  ort_ok(GetStringTensorContent(value, content, 7, offsets, 3));
  assert_memory_equal(content, "warpx\0y", 7);
  assert_memory_equal(offsets, ((size_t[]){0, 4, 4}), sizeof offsets);
  ort_fails(GetStringTensorContent(value, content, 6, offsets, 3), ORT_FAIL, "needs 7");
  ort_fails(GetStringTensorContent(value, content, 7, offsets, 2), ORT_FAIL, "2 offsets");
  ort_fails(GetStringTensorElement(value, 3, 0, content), ORT_FAIL, "needs 4");
  ort_fails(GetStringTensorElementLength(value, 3, &length), ORT_INVALID_ARGUMENT, "index is 3");
  ort_fails(GetTensorSizeInBytes(value, &length), ORT_INVALID_ARGUMENT, "strings");
  ort->ReleaseValue(value);
}

static void sequences_pass_through(void **state) {
  (void)state;
  float data[] = {1, 2, 3};
  OrtValue *a = ort_floats(data, SHAPE(3)), *b = ort_floats(data + 1, SHAPE(2)), *list, *other;
  OrtValue *words = strings(NAMES("a"), 1);
  ort_fails(CreateValue(INPUTS(a, words), 2, ONNX_TYPE_SEQUENCE, &list), ORT_FAIL, "item 1");
  ort_fails(CreateValue(INPUTS(a), 0, ONNX_TYPE_SEQUENCE, &list), ORT_FAIL, "at least one");
  ort_ok(CreateValue(INPUTS(a, b), 2, ONNX_TYPE_SEQUENCE, &list));
  ort_fails(CreateValue(INPUTS(list), 1, ONNX_TYPE_SEQUENCE, &other), ORT_FAIL, "is a sequence");
  list = echo((ort_port){.type = ELEMENT(FLOAT), .shape = "?", .nesting = "s"}, list);
  size_t count;
  ort_ok(GetValueCount(list, &count));
  assert_int_equal(count, 2);
  assert_holds(item(list, 1), data + 1, 8);
  ort_fails(GetValue(list, 2, ort_allocator, &other), ORT_FAIL, "has 2 items");
  ort_fails(GetTensorMutableData(list, &(void *){0}), ORT_RUNTIME_EXCEPTION, "is a sequence");
  ort_fails(GetTensorTypeAndShape(list, &(OrtTensorTypeAndShapeInfo *){0}), ORT_FAIL, "sequence");
  OrtValue *all[] = {a, b, words, list};
  for (int i = 0; i < COUNT_OF(all); i++) ort->ReleaseValue(all[i]);
}

static OrtValue *map_of(const char **keys, float *data, size_t count) {
  OrtValue *names = strings(keys, count), *numbers = ort_floats(data, SHAPE((int64_t)count)), *map;
  ort_fails(CreateValue(INPUTS(numbers, numbers), 2, ONNX_TYPE_MAP, &map), ORT_FAIL, "keys are");
  ort_ok(CreateValue(INPUTS(names, numbers), 2, ONNX_TYPE_MAP, &map));
  ort->ReleaseValue(names);
  ort->ReleaseValue(numbers);
  return map;
}

/* Releases the map. */
static void assert_maps_a_and_b(OrtValue *map, float a, float b) {
  OrtValue *keys = item(map, 0);
  char content[2];
  ort_ok(GetStringTensorContent(keys, content, 2, (size_t[2]){0}, 2));
  assert_memory_equal(content, "ab", 2);
  assert_holds(item(map, 1), (float[]){a, b}, 8);
  ort->ReleaseValue(keys);
  ort->ReleaseValue(map);
}

static void maps_are_sorted_and_pass_through(void **state) {
  (void)state;
  OrtValue *first = map_of(NAMES("b", "a", "b"), (float[]){1, 2, 3}, 3), *list;
  OrtValue *second = map_of(NAMES("a", "b"), (float[]){4, 5}, 2);
  ort_ok(CreateValue(INPUTS(first, second), 2, ONNX_TYPE_SEQUENCE, &list));
  ort->ReleaseValue(second);
  assert_maps_a_and_b(echo((ort_port){.type = ELEMENT(FLOAT), .nesting = "m"}, first), 2, 1);
  assert_maps_a_and_b(item(list, 1), 4, 5);
  OrtSession *session = ort_session(ort_zip_model(), NULL);
  OrtValue *rows = ort_floats((float[]){1, 2, 3, 4}, SHAPE(2, 2)), *zipped = NULL;
  ort_fails(Run(session, NULL, NAMES("in"), INPUTS(list), 1, NAMES("out"), 1, &zipped),
            ORT_INVALID_ARGUMENT, "sequence of maps");
  ort_ok(Run(session, NULL, NAMES("in"), INPUTS(rows), 1, NAMES("out"), 1, &zipped));
  assert_maps_a_and_b(item(zipped, 0), 2, 1);
  assert_maps_a_and_b(item(zipped, 1), 4, 3);
  ort->ReleaseValue(rows);
  ort->ReleaseValue(list);
  ort->ReleaseSession(session);

  OrtTypeInfo *whole, *inner, *innermost;
  const OrtSequenceTypeInfo *sequence;
  const OrtMapTypeInfo *map;
  const OrtTensorTypeAndShapeInfo *tensor;
  ONNXTensorElementDataType key_type, value_type;
  ort_ok(GetTypeInfo(zipped, &whole));
  ort_ok(CastTypeInfoToTensorInfo(whole, &tensor));
  assert_null(tensor);
  ort_ok(CastTypeInfoToSequenceTypeInfo(whole, &sequence));
  ort_ok(GetSequenceElementType(sequence, &inner));
  ort->ReleaseTypeInfo(whole);
  ort_ok(CastTypeInfoToMapTypeInfo(inner, &map));
  ort_ok(GetMapKeyType(map, &key_type));
  ort_ok(GetMapValueType(map, &innermost));
  ort_ok(CastTypeInfoToTensorInfo(innermost, &tensor));
  ort_ok(GetTensorElementType(tensor, &value_type));
  assert_int_equal(key_type, ELEMENT(STRING));
  assert_int_equal(value_type, ELEMENT(FLOAT));
  ort->ReleaseTypeInfo(inner);
  ort->ReleaseTypeInfo(innermost);
  ort->ReleaseValue(zipped);
}

static void an_optional_may_lack_a_value(void **state) {
  (void)state;
  const ort_port port = {.type = ELEMENT(FLOAT), .shape = "1", .nesting = "o"};
  float data = 5;
  assert_holds(echo(port, ort_floats(&data, SHAPE(1))), &data, sizeof data);
  ONNXType kind;
  if (is_weftnn) { /* ONNX Runtime crashes on an optional input that is left out. */
    OrtValue *none = echo(port, echo(port, NULL));
    int has_value;
    ort_ok(HasValue(none, &has_value));
    assert_false(has_value);
    ort_fails(GetTensorTypeAndShape(none, &(OrtTensorTypeAndShapeInfo *){0}), ORT_INVALID_ARGUMENT,
              "without a value");
    ort->ReleaseValue(none);
  }

  OrtSession *session = ort_session(ort_echo_model(port), NULL);
  OrtTypeInfo *outer, *inner;
  const OrtOptionalTypeInfo *optional;
  ort_ok(SessionGetInputTypeInfo(session, 0, &outer));
  ort_ok(CastTypeInfoToOptionalTypeInfo(outer, &optional));
  ort_ok(GetOptionalContainedTypeInfo(optional, &inner));
  ort_ok(GetOnnxTypeFromTypeInfo(inner, &kind));
  assert_int_equal(kind, ONNX_TYPE_TENSOR);
  ort->ReleaseTypeInfo(inner);
  ort->ReleaseTypeInfo(outer);
  ort->ReleaseSession(session);
}

static void a_shape_can_be_described(void **state) {
  (void)state;
  OrtTensorTypeAndShapeInfo *info;
  const char *names[2];
  size_t count;
  ort_ok(CreateTensorTypeAndShapeInfo(&info));
  assert_false(ort->TensorTypeAndShape_HasShape(info));
  ort_ok(SetDimensions(info, SHAPE(2, 3)));
  ort_ok(GetTensorShapeElementCount(info, &count));
  assert_int_equal(count, 6);
  ort_fails(SetDimensions(info, SHAPE(-2)), ORT_INVALID_ARGUMENT, "below -1");
  ort_ok(SetDimensions(info, SHAPE(-1, 3)));
  ort_ok(SetSymbolicDimensions(info, NAMES("n", ""), 2));
  ort_ok(GetSymbolicDimensions(info, names, 2));
  assert_string_equal(names[0], "n");
  assert_string_equal(names[1], "");
  /* This is what the header documents, though ONNX Runtime itself fails. */
  if (is_weftnn) {
    ort_ok(GetTensorShapeElementCount(info, &count));
    assert_int_equal(count, SIZE_MAX);
  }
  ort->ReleaseTensorTypeAndShapeInfo(info);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_type_passes_through_even_if_misaligned),
      cmocka_unit_test(bad_tensors_are_refused),
      cmocka_unit_test(strings_keep_their_zeros_and_check_buffers),
      cmocka_unit_test(sequences_pass_through),
      cmocka_unit_test(maps_are_sorted_and_pass_through),
      cmocka_unit_test(an_optional_may_lack_a_value),
      cmocka_unit_test(a_shape_can_be_described),
  };
  return cmocka_run_group_tests(tests, ort_open, ort_close);
}
