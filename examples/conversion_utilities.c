/* A tour of weftnn/conversion.h: names, attributes, tensors and shape inference. */
#include <inttypes.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

#include "weftnn/conversion.h"

static void check(weft_status status) {
  if (status == WEFT_OK) return;
  fprintf(stderr, "%s\n", weft_error_message());
  exit(EXIT_FAILURE);
}

static void map_names(void) {
  const char *op_type, *name;
  check(weft_operator_to_onnx("matmul", &op_type));
  check(weft_operator_from_onnx(op_type, &name));
  printf("matmul -> %s -> %s\n", op_type, name);

  weft_namer *namer;
  check(weft_namer_create(&namer));
  const char *const names[] = {"onnx::Conv_1", "fc.bias", "fc/bias", "fc:bias"};
  for (size_t i = 0; i < sizeof names / sizeof *names; i++) {
    check(weft_namer_unique(namer, names[i], &name));
    printf("%s -> %s\n", names[i], name);
  }
  weft_conversion_release(namer);
}

static void print_attribute(const weft_onnx_attribute *a) {
  printf("%s:", a->name);
  if (a->kind == WEFT_ATTRIBUTE_INT) printf(" %" PRId64, a->value.integer);
  if (a->kind == WEFT_ATTRIBUTE_FLOAT) printf(" %g", a->value.real);
  if (a->kind == WEFT_ATTRIBUTE_STRING) printf(" %s", a->value.text);
  for (size_t i = 0; a->kind == WEFT_ATTRIBUTE_INTS && i < a->value.ints.count; i++)
    printf(" %" PRId64, a->value.ints.items[i]);
  for (size_t i = 0; a->kind == WEFT_ATTRIBUTE_FLOATS && i < a->value.reals.count; i++)
    printf(" %g", a->value.reals.items[i]);
  for (size_t i = 0; a->kind == WEFT_ATTRIBUTE_STRINGS && i < a->value.texts.count; i++)
    printf(" %s", a->value.texts.items[i]);
  printf("\n");
}

static void build_and_read_attributes(void) {
  const weft_onnx_attribute attributes[] = {
      {"axis", WEFT_ATTRIBUTE_INT, {.integer = -1}},
      {"alpha", WEFT_ATTRIBUTE_FLOAT, {.real = 0.25}},
      {"mode", WEFT_ATTRIBUTE_STRING, {.text = "edge"}},
      {"pads", WEFT_ATTRIBUTE_INTS, {.ints = WEFT_INTS(0, 1, 300)}},
      {"scales", WEFT_ATTRIBUTE_FLOATS, {.reals = WEFT_REALS(1, 2.5)}},
      {"activations", WEFT_ATTRIBUTE_STRINGS, {.texts = {2, (const char *[]){"Relu", "Tanh"}}}},
  };
  for (size_t i = 0; i < sizeof attributes / sizeof *attributes; i++) {
    const weft_bytes *message;
    const weft_onnx_attribute *read;
    check(weft_onnx_attribute_encode(&attributes[i], &message));
    check(weft_onnx_attribute_decode(message->data, message->size, &read));
    print_attribute(read);
    weft_conversion_release(read);
    weft_conversion_release(message);
  }
}

/* The elements of a string tensor are pointers, so their text is compared. */
static bool same_elements(weft_data_type type, const void *a, const void *b, size_t bytes) {
  if (type != WEFT_STRING) return memcmp(a, b, bytes) == 0;
  const char *const *left = a, *const *right = b;
  for (size_t i = 0; i < bytes / sizeof *left; i++) {
    if (strcmp(left[i], right[i]) != 0) return false;
  }
  return true;
}

static bool survives(const weft_onnx_tensor *tensor, bool raw) {
  const weft_bytes *message;
  const weft_onnx_tensor *read;
  size_t bytes, read_bytes;
  check(weft_onnx_tensor_encode(tensor, raw, &message));
  check(weft_onnx_tensor_decode(message->data, message->size, &read));
  check(weft_array_byte_size(&tensor->array, &bytes));
  check(weft_array_byte_size(&read->array, &read_bytes));
  bool same = read->array.type == tensor->array.type && read_bytes == bytes &&
              same_elements(read->array.type, read->array.data, tensor->array.data, bytes);
  weft_conversion_release(read);
  weft_conversion_release(message);
  return same;
}

static void round_trip_tensors(void) {
  const char *name;
  for (int type = 0; weft_data_type_name(type, &name) == WEFT_OK; type++) {
    const weft_onnx_tensor *tensor;
    int code;
    check(weft_onnx_type_code(type, &code));
    check(weft_onnx_tensor_filled("w", type, WEFT_INTS(3, 3), WEFT_INT(name[0] == 'u' ? 5 : -5),
                                  &tensor));
    printf("%s is ONNX type %d: %s\n", name, code,
           survives(tensor, true) && survives(tensor, false) ? "unchanged" : "CHANGED");
    weft_conversion_release(tensor);
  }
}

static void print_product(weft_shape a, weft_shape b, const weft_dim_override *fixed) {
  const weft_shapes *outputs;
  check(weft_infer_shapes("matmul", (weft_shapes){2, (weft_shape[]){a, b}}, NULL, 0, fixed,
                          fixed ? 1 : 0, &outputs));
  const weft_shape *product = &outputs->items[0];
  printf("product:");
  for (size_t axis = 0; axis < product->rank; axis++) {
    product->names[axis] ? printf(" %s", product->names[axis])
                         : printf(" %" PRId64, product->sizes[axis]);
  }
  printf("\n");
  weft_conversion_release(outputs);
}

static void infer_shapes(void) {
  weft_shape a = {WEFT_FLOAT32, 3, {2, 3, 4}}, b = {WEFT_FLOAT32, 3, {2, 4, 5}};
  print_product(a, b, NULL);
  a.names[0] = b.names[0] = "batch";
  print_product(a, b, NULL);
  print_product(a, b, &(weft_dim_override){"batch", 8});
}

int main(void) {
  map_names();
  build_and_read_attributes();
  round_trip_tensors();
  infer_shapes();
  return EXIT_SUCCESS;
}
