/* A cache whose input and output have one buffer. */
#include <math.h>

#include "support/onnx_builder.h"
#include "support/testing.h"
#include "weftnn/weftnn.h"

enum { HEADS = 2, DEPTH = 8, WIDTH = HEADS * DEPTH, ROWS = 40, CACHE = ROWS * WIDTH };

typedef struct {
  weft_model *model;
  weft_execution *e;
} runner;

static runner open_runner(onnx_builder *b) {
  text model = build_model(b);
  runner r;
  assert_ok(weft_model_load_memory(model.bytes, model.length, NULL, &r.model));
  assert_ok(weft_execution_create(r.model, &r.e));
  text_free(&model);
  return r;
}

static void close_runner(runner r) {
  weft_execution_release(r.e);
  weft_model_release(r.model);
}

static void set(runner r, size_t input, data_type type, int_list shape, const void *data) {
  assert_ok(weft_execution_set_input(r.e, input,
                                     &(weft_array){type, (size_t)shape.count, shape.items, data}));
}

static runner open_decoder(void) {
  onnx_builder b = {0};
  build_port(&b, GRAPH_INPUT, "x", WEFT_FLOAT32, "1 count 16");
  build_port(&b, GRAPH_INPUT, "keys", WEFT_FLOAT32, "1 2 past 8");
  build_port(&b, GRAPH_INPUT, "values", WEFT_FLOAT32, "1 2 past 8");
  build_port(&b, GRAPH_INPUT, "last", WEFT_INT32, "1");
  build_port(&b, GRAPH_INPUT, "total", WEFT_INT32, "");
  build_port(&b, GRAPH_OUTPUT, "y", WEFT_FLOAT32, NULL);
  build_port(&b, GRAPH_OUTPUT, "new_keys", WEFT_FLOAT32, NULL);
  build_port(&b, GRAPH_OUTPUT, "new_values", WEFT_FLOAT32, NULL);
  build_node(&b, "com.microsoft.GroupQueryAttention", "x x x keys values last total",
             "y new_keys new_values",
             (attribute_proto[]){{"num_heads", ONNX_INT, .integer = HEADS},
                                 {"kv_num_heads", ONNX_INT, .integer = HEADS},
                                 {0}});
  return open_runner(&b);
}

/* Adds `count` tokens to a text of `past`, in caches of `rows`. Gives the step's result. */
static const float *decode(runner r, float caches[2][CACHE], int rows, int past, int count) {
  float x[ROWS * WIDTH];
  const int32_t total = past + count, last = total - 1;
  for (int i = 0; i < count * WIDTH; i++) x[i] = sinf((float)(past * WIDTH + i));
  set(r, 0, WEFT_FLOAT32, INTS(1, count, WIDTH), x);
  set(r, 3, WEFT_INT32, INTS(1), &last);
  set(r, 4, WEFT_INT32, NO_INTS, &total);
  for (size_t i = 0; i < 2; i++) {
    set(r, 1 + i, WEFT_FLOAT32, INTS(1, HEADS, rows, DEPTH), caches[i]);
    assert_ok(weft_execution_set_output(r.e, 1 + i, caches[i], sizeof caches[i]));
  }
  weft_array y;
  assert_ok(weft_execution_run(r.e));
  assert_ok(weft_execution_output(r.e, 0, &y));
  return y.data;
}

/* The cache that grows changes its layout with each token, so it has to be read from a copy. */
static void attention_touches_only_the_text(void **state) {
  (void)state;
  runner fixed = open_decoder(), growing = open_decoder();
  float roomy[2][CACHE], tight[2][CACHE];
  for (int i = 0; i < 2 * CACHE; i++) roomy[i / CACHE][i % CACHE] = NAN;
  for (int past = 0, count = 5; past < 20; past += count, count = 1) {
    const float *found = decode(fixed, roomy, ROWS, past, count);
    const float *expected = decode(growing, tight, past, past, count);
    for (int i = 0; i < count * WIDTH; i++) assert_true(fabsf(found[i] - expected[i]) < 1e-6F);
    assert_int_equal(weft_execution_state_bytes_copied(fixed.e), 0);
    assert_int_equal(weft_execution_state_bytes_copied(growing.e),
                     sizeof(float) * 2 * past * WIDTH);
    assert_memory_equal(roomy[1], tight[1], sizeof(float) * (past + count) * DEPTH);
    assert_true(isnan(roomy[0][CACHE - 1]));
  }
  close_runner(fixed);
  close_runner(growing);
}

static void a_scatter_copies_only_what_is_read_later(void **state) {
  (void)state;
  for (int read_later = 0; read_later < 2; read_later++) {
    onnx_builder b = {0};
    build_port(&b, GRAPH_INPUT, "cache", WEFT_FLOAT32, "1 4 1");
    build_port(&b, GRAPH_INPUT, "row", WEFT_FLOAT32, "1 1 1");
    build_port(&b, GRAPH_INPUT, "place", WEFT_INT64, "1");
    build_port(&b, GRAPH_OUTPUT, "next", WEFT_FLOAT32, NULL);
    build_port(&b, GRAPH_OUTPUT, "change", WEFT_FLOAT32, NULL);
    build_node(&b, "TensorScatter", "cache row place", "next", NULL);
    build_node(&b, "Sub", read_later ? "next cache" : "next row", "change", NULL);
    runner r = open_runner(&b);
    float cache[] = {1, 2, 3, 4};
    const float row = 9;
    const int64_t place = 2;
    weft_array change;
    set(r, 0, WEFT_FLOAT32, INTS(1, 4, 1), cache);
    set(r, 1, WEFT_FLOAT32, INTS(1, 1, 1), &row);
    set(r, 2, WEFT_INT64, INTS(1), &place);
    assert_ok(weft_execution_set_output(r.e, 0, cache, sizeof cache));
    assert_ok(weft_execution_run(r.e));
    assert_ok(weft_execution_output(r.e, 1, &change));
    assert_memory_equal(cache, ((float[]){1, 2, 9, 4}), sizeof cache);
    assert_true(((const float *)change.data)[2] == (read_later ? 6 : 0));
    assert_int_equal(weft_execution_state_bytes_copied(r.e), read_later ? sizeof cache : 0);
    close_runner(r);
  }
}

static void build_branch(text *out, const char *name, const char *op_type, const char *inputs) {
  onnx_builder branch = {0};
  build_node(&branch, op_type, inputs, name, NULL);
  build_port(&branch, GRAPH_OUTPUT, name, WEFT_FLOAT32, NULL);
  const size_t start = encode_begin(out, NODE_ATTRIBUTE);
  encode_attribute(out, &(attribute_proto){name, ONNX_GRAPH});
  encode_heading(out, ATTRIBUTE_GRAPH, branch.fields.length);
  text_append(out, branch.fields.bytes, branch.fields.length);
  encode_end(out, start);
  text_free(&branch.fields);
}

/* The other branch either keeps the cache, or reverses it, for which it needs a copy. */
static void a_branch_updates_the_cache_in_place(void **state) {
  (void)state;
  for (int reverses = 0; reverses < 2; reverses++) {
    onnx_builder b = {0};
    build_port(&b, GRAPH_INPUT, "cache", WEFT_FLOAT32, "1 4 1");
    build_port(&b, GRAPH_INPUT, "row", WEFT_FLOAT32, "1 1 1");
    build_port(&b, GRAPH_INPUT, "place", WEFT_INT64, "1");
    build_port(&b, GRAPH_INPUT, "order", WEFT_INT64, "1 4 2");
    build_port(&b, GRAPH_INPUT, "writes", WEFT_BOOL, "");
    build_port(&b, GRAPH_OUTPUT, "next", WEFT_FLOAT32, NULL);
    const size_t start = encode_begin(&b.fields, GRAPH_NODE);
    encode_string(&b.fields, NODE_OP_TYPE, "If");
    encode_string(&b.fields, NODE_INPUT, "writes");
    encode_string(&b.fields, NODE_OUTPUT, "next");
    build_branch(&b.fields, "then_branch", "TensorScatter", "cache row place");
    build_branch(&b.fields, "else_branch", reverses ? "GatherND" : "Identity",
                 reverses ? "cache order" : "cache");
    encode_end(&b.fields, start);
    runner r = open_runner(&b);
    float cache[] = {1, 2, 3, 4};
    set(r, 0, WEFT_FLOAT32, INTS(1, 4, 1), cache);
    const float row = 9;
    const int64_t place = 2, order[] = {0, 3, 0, 2, 0, 1, 0, 0};
    set(r, 1, WEFT_FLOAT32, INTS(1, 1, 1), &row);
    set(r, 2, WEFT_INT64, INTS(1), &place);
    set(r, 3, WEFT_INT64, INTS(1, 4, 2), order);
    assert_ok(weft_execution_set_output(r.e, 0, cache, sizeof cache));
    for (int run = 0; run < 2; run++) {
      const bool writes = run == 0, is_reversed = reverses && !writes;
      set(r, 4, WEFT_BOOL, NO_INTS, &writes);
      assert_ok(weft_execution_run(r.e));
      assert_memory_equal(cache, is_reversed ? ((float[]){4, 9, 2, 1}) : ((float[]){1, 2, 9, 4}),
                          sizeof cache);
      assert_int_equal(weft_execution_state_bytes_copied(r.e), is_reversed ? sizeof cache : 0);
    }
    close_runner(r);
  }
}

static void linear_attention_updates_its_state_in_place(void **state) {
  (void)state;
  enum { STATE = HEADS * DEPTH * DEPTH };
  onnx_builder b = {0};
  build_port(&b, GRAPH_INPUT, "x", WEFT_FLOAT32, "1 count 16");
  build_port(&b, GRAPH_INPUT, "past", WEFT_FLOAT32, "1 2 8 8");
  build_port(&b, GRAPH_OUTPUT, "y", WEFT_FLOAT32, NULL);
  build_port(&b, GRAPH_OUTPUT, "present", WEFT_FLOAT32, NULL);
  build_node(&b, "com.microsoft.LinearAttention", "x x x past", "y present",
             (attribute_proto[]){{"q_num_heads", ONNX_INT, .integer = HEADS},
                                 {"kv_num_heads", ONNX_INT, .integer = HEADS},
                                 {"update_rule", ONNX_STRING, .string = "linear"},
                                 {0}});
  runner r = open_runner(&b);
  float x[3 * WIDTH], past[STATE], expected[STATE];
  for (int i = 0; i < STATE; i++) past[i] = x[i % (3 * WIDTH)] = sinf((float)i);
  set(r, 1, WEFT_FLOAT32, INTS(1, HEADS, DEPTH, DEPTH), past);
  for (int count = 1; count <= 3; count += 2) {
    set(r, 0, WEFT_FLOAT32, INTS(1, count, WIDTH), x);
    for (int shared = 0; shared < 2; shared++) {
      assert_ok(weft_execution_set_output(r.e, 1, shared ? past : expected, sizeof past));
      assert_ok(weft_execution_run(r.e));
      assert_int_equal(weft_execution_state_bytes_copied(r.e), 0);
    }
    assert_memory_equal(past, expected, sizeof past);
  }
  close_runner(r);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(attention_touches_only_the_text),
      cmocka_unit_test(a_scatter_copies_only_what_is_read_later),
      cmocka_unit_test(a_branch_updates_the_cache_in_place),
      cmocka_unit_test(linear_attention_updates_its_state_in_place),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
