#include "support/session.h"

#include <math.h>

#include "graph/data_type.h"

void session_open(session *s, bool reference) {
  *s = (session){0};
  weft_context_options options = WEFT_CONTEXT_OPTIONS_INIT;
  options.device = "cpu";
  options.reference = reference;
  assert_ok(weft_context_create(&options, &s->context));
  assert_ok(weft_builder_create(s->context, &s->builder));
}

void session_close(session *s) {
  for (size_t i = 0; i < s->input_count; i++) weft_tensor_release(s->inputs[i].tensor);
  for (size_t i = 0; i < s->output_count; i++) weft_tensor_release(s->results[i].tensor);
  weft_graph_release(s->graph);
  weft_builder_release(s->builder);
  weft_context_release(s->context);
  arena_free(&s->memory);
}

weft_operand session_input(session *s, weft_data_type type, weft_ints shape, weft_reals elements) {
  assert_true(s->input_count < SESSION_PORTS);
  weft_named_tensor *input = &s->inputs[s->input_count];
  input->name = arena_format(&s->memory, "input%zu", s->input_count++);
  size_t bytes = type_bytes(type, (int64_t)elements.count);
  void *data = arena_alloc(&s->memory, bytes, 1);
  for (size_t i = 0; i < elements.count; i++)
    element_set_real(type, data, (int64_t)i, elements.items[i]);
  assert_ok(weft_tensor_create(s->context, type, shape, WEFT_TENSOR_WRITABLE, &input->tensor));
  assert_ok(weft_context_write_tensor(s->context, input->tensor, data, bytes));
  return weft_builder_input(s->builder, input->name, type, shape);
}

void session_expect(session *s, const char *name, weft_operand operand, weft_ints shape,
                    weft_reals elements) {
  const weft_value_info *info;
  assert_ok(weft_operand_describe(s->builder, operand, &info));
  if ((size_t)info->rank != shape.count ||
      memcmp(info->shape, shape.items, shape.count * sizeof(int64_t)) != 0)
    fail_msg("%s has the wrong shape", name);
  assert_true(s->output_count < SESSION_PORTS);
  size_t index = s->output_count++;
  name = arena_format(&s->memory, "%s (output %zu)", name, index);
  s->outputs[index] = (weft_named_operand){name, operand};
  s->expected[index] = (weft_reals){
      elements.count, arena_copy(&s->memory, elements.items, elements.count, sizeof(double))};
  s->results[index].name = name;
  assert_ok(weft_tensor_create(s->context, info->type, shape, WEFT_TENSOR_READABLE,
                               &s->results[index].tensor));
}

static void check_result(session *s, const weft_named_tensor *result, weft_reals expected,
                         double tolerance) {
  const weft_tensor_info *info = weft_tensor_describe(result->tensor);
  assert_int_equal(info->bytes, type_bytes(info->type, (int64_t)expected.count));
  void *data = arena_alloc(&s->memory, info->bytes, 1);
  assert_ok(weft_context_read_tensor(s->context, result->tensor, data, info->bytes));
  for (size_t i = 0; i < expected.count; i++) {
    double found = element_real(info->type, data, (int64_t)i), wanted = expected.items[i];
    double allowed = type_is_float(info->type) ? tolerance * (1 + fabs(wanted)) : 0;
    if (!(fabs(found - wanted) <= allowed))
      fail_msg("%s in %s: element %zu is %.9g, expected %.9g", result->name, type_name(info->type),
               i, found, wanted);
  }
}

void session_run(session *s, double tolerance) {
  assert_ok(weft_builder_build(s->builder, s->outputs, s->output_count, &s->graph));
  assert_ok(weft_context_dispatch(s->context, s->graph, s->inputs, s->input_count, s->results,
                                  s->output_count));
  for (size_t i = 0; i < s->output_count; i++)
    check_result(s, &s->results[i], s->expected[i], tolerance);
}
