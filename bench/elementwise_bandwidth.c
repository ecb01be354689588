/* Sets large element-wise operators against memcpy, on one thread. Both sides count the bytes that
 * they read and the bytes that they write. */
#include <string.h>

#include "timing.h"

/* Of each input: together they are past any cache. */
enum { BYTES = 128 << 20, ROUNDS = 15 };

typedef weft_operand binary_function(weft_builder *, weft_operand, weft_operand,
                                     const weft_operator_options *);

static void race(const char *name, binary_function *function, weft_data_type type,
                 const char *source, char *copy) {
  size_t element;
  check(weft_array_byte_size(&(weft_array){type}, &element));
  weft_ints shape = WEFT_INTS((int64_t)(BYTES / element));
  weft_context *context = cpu_context(1);
  weft_builder *b;
  check(weft_builder_create(context, &b));
  weft_named_tensor inputs[] = {{"a"}, {"b"}}, output = {"y"};
  weft_operand operands[2];
  for (int i = 0; i < 2; i++) {
    operands[i] = weft_builder_input(b, inputs[i].name, type, shape);
    check(weft_tensor_create(context, type, shape, WEFT_TENSOR_WRITABLE, &inputs[i].tensor));
    check(weft_context_write_tensor(context, inputs[i].tensor, source, BYTES));
  }
  weft_named_operand y = {"y", function(b, operands[0], operands[1], NULL)};
  const weft_value_info *info;
  weft_graph *graph;
  check(weft_operand_describe(b, y.operand, &info));
  check(weft_tensor_create(context, info->type, shape, 0, &output.tensor));
  check(weft_builder_build(b, &y, 1, &graph));

  /* Called through a volatile pointer, a copy that nothing reads cannot be dropped. */
  void *(*volatile copy_bytes)(void *, const void *, size_t) = memcpy;
  double copying[ROUNDS], computing[ROUNDS];
  for (int round = 0; round < ROUNDS; round++) {
    double start = now();
    copy_bytes(copy, source, BYTES);
    copying[round] = now() - start;
    check(weft_context_dispatch(context, graph, inputs, 2, &output, 1));
    computing[round] = now() - start - copying[round];
  }
  double moved = 2.0 * BYTES + (double)weft_tensor_describe(output.tensor)->bytes;
  double ours = moved / median(computing, ROUNDS), theirs = 2.0 * BYTES / median(copying, ROUNDS);
  printf("%-16s %5.1f GB/s  memcpy %5.1f GB/s  %3.0f%%\n", name, ours * 1e-9, theirs * 1e-9,
         100 * ours / theirs);

  weft_tensor_release(inputs[0].tensor);
  weft_tensor_release(inputs[1].tensor);
  weft_tensor_release(output.tensor);
  weft_graph_release(graph);
  weft_builder_release(b);
  weft_context_release(context);
}

int main(void) {
  char *source = allocate(BYTES), *copy = allocate(BYTES);
  memset(source, 0x3F, BYTES); /* an ordinary number in every type */
  race("add float32", weft_add, WEFT_FLOAT32, source, copy);
  race("add int32", weft_add, WEFT_INT32, source, copy);
  race("greater float32", weft_greater, WEFT_FLOAT32, source, copy);
  race("equal int64", weft_equal, WEFT_INT64, source, copy);
  race("lesser uint8", weft_lesser, WEFT_UINT8, source, copy);
  free(source);
  free(copy);
  return 0;
}
