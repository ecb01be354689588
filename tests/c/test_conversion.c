/* The conversion utilities, and conversions when memory runs out. */
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>

#include "base/memory.h"
#include "formats/onnx_export/writer.h"
#include "support/testing.h"
#include "weftnn/weftnn.h"

static void every_operator_can_be_exported(void **state) {
  (void)state;
  int named = 0;
  for (int op = 0; op < OP_COUNT; op++) {
    assert_true(export_find(op) || op_is_composite(op) || op == OP_DEFERRED);
    const char *op_type, *name, *again;
    if (weft_operator_to_onnx(op_get(op)->name, &op_type) != WEFT_OK) continue;
    assert_int_equal(weft_operator_from_onnx(op_type, &name), WEFT_OK);
    assert_int_equal(weft_operator_to_onnx(name, &again), WEFT_OK);
    assert_string_equal(again, op_type);
    named += !op_is_extension(op);
  }
  assert_int_equal(named, 92);
  const char *name;
  assert_int_equal(weft_operator_from_onnx("LESS", &name), WEFT_OK);
  assert_string_equal(name, "lesser");
}

static void identifiers_are_made_valid(void **state) {
  (void)state;
  const char *const pairs[][2] = {{"a::b/c.d:0", "a__b_c_d_0"},
                                  {"1", "_1"},
                                  {"", "_"},
                                  {"nullable", "_nullable"},
                                  {"größe", "gr__e"}};
  for (int i = 0; i < COUNT_OF(pairs); i++) {
    const weft_bytes *identifier;
    assert_false(weft_identifier_is_valid(pairs[i][0]));
    assert_int_equal(weft_identifier_sanitize(pairs[i][0], &identifier), WEFT_OK);
    assert_string_equal(identifier->data, pairs[i][1]);
    assert_true(weft_identifier_is_valid(identifier->data));
    weft_conversion_release(identifier);
  }
}

static void a_nodes_attribute_is_read_by_kind(void **state) {
  (void)state;
  /* attribute { name: "axis" i: 3 type: INT } */
  static const uint8_t message[] = {0x2a, 11, 0x0a, 4, 'a', 'x', 'i', 's', 0x18, 3, 0xa0, 1, 2};
  const weft_onnx_attribute *found;
  assert_int_equal(
      weft_onnx_node_attribute(message, sizeof message, "axis", WEFT_ATTRIBUTE_INT, &found),
      WEFT_OK);
  assert_int_equal(found->value.integer, 3);
  weft_conversion_release(found);
  assert_int_equal(
      weft_onnx_node_attribute(message, sizeof message, "k", WEFT_ATTRIBUTE_INT, &found), WEFT_OK);
  assert_null(found);
  assert_int_equal(
      weft_onnx_node_attribute(message, sizeof message, "axis", WEFT_ATTRIBUTE_FLOAT, &found),
      WEFT_TYPE_ERROR);
  assert_int_equal(weft_onnx_node_attribute(message, 5, "axis", WEFT_ATTRIBUTE_INT, &found),
                   WEFT_DATA_ERROR);
}

/* Every input is [n, 1, 6]. */
static void assert_inferred(const char *op, size_t inputs, weft_argument argument,
                            const char *expected) {
  weft_shape x = {WEFT_FLOAT32, 3, {0, 1, 6}, {"n"}};
  const weft_shapes *outputs;
  assert_int_equal(weft_infer_shapes(op, (weft_shapes){inputs, (weft_shape[]){x, x}}, &argument,
                                     argument.name != NULL, NULL, 0, &outputs),
                   WEFT_OK);
  text found = {0};
  const weft_shape *y = outputs->items;
  for (size_t i = 0; i < y->rank; i++) {
    y->names[i] ? text_format(&found, " %s", y->names[i])
                : text_format(&found, " %d", (int)y->sizes[i]);
  }
  assert_string_equal(text_string(&found) + 1, expected);
  text_free(&found);
  weft_conversion_release(outputs);
}

#define LIST_ARGUMENT(name, ...) \
  ((weft_argument){name, WEFT_ARGUMENT_INTS, {.ints = WEFT_INTS(__VA_ARGS__)}})

static void shapes_are_inferred(void **state) {
  (void)state;
  const weft_argument none = {0};
  assert_inferred("RELU", 1, none, "n 1 6");
  assert_inferred("add", 2, none, "n 1 6");
  assert_inferred("transpose", 1, none, "6 1 n");
  assert_inferred("squeeze", 1, none, "n 6");
  assert_inferred("unsqueeze", 1, LIST_ARGUMENT("axes", -1, 0), "1 n 1 6 1");
  assert_inferred("reduceSum", 1, LIST_ARGUMENT("axes", 2), "n 1");
  assert_inferred("reshape", 1, LIST_ARGUMENT("newShape", -1, 2), "3*n 2");
  assert_inferred(
      "reshape", 1,
      (weft_argument){"newShape", WEFT_ARGUMENT_TEXTS, {.texts = {2, (const char *[]){"-1", "n"}}}},
      "6 n");
  assert_inferred("concat", 2,
                  (weft_argument){"axis", WEFT_ARGUMENT_NUMBER, {.number = WEFT_INT(0)}},
                  "2*n 1 6");
}

static const char GRAPH[] =
    "webnn_graph \"g\" v2 { inputs { x: f32[dyn(\"n\", 8), 9]; } consts { w: f32[3, 3] @bytes(["
    "1,2,3,4, 0,0,0,0, 0,0,0,0, 0,0,0,0, 0,0,0,0, 0,0,0,0, 0,0,0,0, 0,0,0,0, 0,0,0,0]); } nodes {"
    "r = reshape(x, newShape=[-1, 3]); p = matmul(r, w); s = sinh(p); y = nonZero(s); }"
    "outputs { y; x; } }";

/* A loop around a choice, and operators with long forms. */
static const char LONG_GRAPH[] =
    "webnn_graph \"g\" v2 { inputs { x: f32[2, 2]; c: u8[]; }"
    "consts { go: u8[] @scalar(1); } nodes {"
    "l = loop(go, x, c, limit=2, carriedCount=1, metadata={weftnn: {options: {body: {inputs: ["
    "{dataType: \"int64\", shape: [], id: \"i\"},"
    "{dataType: \"float32\", shape: [2, 2], id: \"a\"},"
    "{dataType: \"uint8\", shape: [], id: \"k\"}],"
    "nodes: [{id: \"b\", op: \"if\", inputs: [\"k\"], options: {metadata: {weftnn: {options: {"
    "thenBranch: {inputs: [], nodes: [], outputs: [\"go\"]},"
    "elseBranch: {inputs: [], nodes: [], outputs: [\"go\"]}}}}}}],"
    "outputs: [\"b\", \"a\"]}}}});"
    "f = dft(l); m = inverse(f); [y, at] = topK(m, k=2); } outputs { y; at; } }";

/* `from` is a file's path, or one of those two. */
static weft_status convert(const char *from, const char *to) {
  if (strcmp(to, "own.html") == 0) return weft_draw_onnx(from, to, NULL);
  weft_network *network;
  TRY(from == GRAPH || from == LONG_GRAPH
          ? weft_network_load_memory(from, strlen(from), NULL, &network)
          : weft_network_load(from, NULL, &network));
  weft_status status = weft_network_save(network, to, NULL);
  weft_network_release(network);
  return status;
}

static void conversions_survive_failed_allocations(void **state) {
  (void)state;
  char folder[] = "/tmp/weftnn-test-XXXXXX";
  assert_non_null(mkdtemp(folder));
  assert_int_equal(chdir(folder), 0);
  const char *const steps[][2] = {
      {GRAPH, "g.json"},      {"g.json", "g.webnn"}, {"g.webnn", "g.onnx"}, {"g.onnx", "g.html"},
      {"g.onnx", "own.html"}, {GRAPH, "g.dot"},      {LONG_GRAPH, "g.mjs"}};
  size_t held = weft_memory_in_use();
  for (int i = 0; i < COUNT_OF(steps); i++) {
    weft_status status = WEFT_OUT_OF_MEMORY_ERROR;
    for (uint64_t failing = 1; status != WEFT_OK; failing++) {
      assert_int_equal(status, WEFT_OUT_OF_MEMORY_ERROR);
      assert_int_not_equal(access(steps[i][1], F_OK), 0);
      memory_fail_at(memory_allocation_count() + failing);
      status = convert(steps[i][0], steps[i][1]);
      memory_fail_at(0);
      assert_int_equal(weft_memory_in_use(), held);
    }
  }
  for (int i = 0; i < COUNT_OF(steps); i++) assert_int_equal(remove(steps[i][1]), 0);
  assert_int_equal(remove("g.safetensors") + remove("g.bin"), 0);
  assert_int_equal(chdir("/") + rmdir(folder), 0);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(every_operator_can_be_exported),
      cmocka_unit_test(identifiers_are_made_valid),
      cmocka_unit_test(a_nodes_attribute_is_read_by_kind),
      cmocka_unit_test(shapes_are_inferred),
      cmocka_unit_test(conversions_survive_failed_allocations),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
