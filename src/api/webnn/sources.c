/* A builder's inputs and constants. */
#include <string.h>

#include "api/webnn/builder.h"
#include "api/webnn/tensor_handle.h"

/* The arguments of the calls that make an operand from nothing. Each reads its own. */
typedef struct {
  data_type type;
  weft_ints shape;
  const char *name;
  const void *data;
  size_t bytes;
  weft_number scalar;
  weft_tensor *tensor;
} source;

typedef weft_status source_function(weft_builder *b, const source *s, value **out_value);

static weft_status make_input(weft_builder *b, const source *s, value **out_value) {
  graph *g = b->graph;
  if (!s->name || !*s->name) return error_set(WEFT_TYPE_ERROR, "the name is empty");
  size_t length = strlen(s->name);
  if (map_get(&b->input_names, s->name, length))
    return error_set(WEFT_TYPE_ERROR, "another input has this name");
  TRY(limits_check_descriptor(g->dims, s->type, s->shape));
  for (size_t i = 0; i < s->shape.count; i++) {
    const dim_expression *size = dim_lookup(g->dims, s->shape.items[i]);
    if (!size || size->kind == DIM_SYMBOL) continue;
    return error_set(
        WEFT_TYPE_ERROR,
        "the size of axis %zu is an expression, expected a number or a named dimension", i);
  }
  *out_value = graph_input(g, s->name, s->type, (int)s->shape.count, s->shape.items);
  TRY(graph_take_status(g));
  TRY_ALLOC(map_put(&b->input_names, (*out_value)->name, length, *out_value));
  return WEFT_OK;
}

static weft_status make_constant(weft_builder *b, const source *s, value **out_value) {
  TRY(limits_check_descriptor(NULL, s->type, s->shape));
  TRY(limits_check_buffer(s->data, s->bytes, limits_byte_length(s->type, s->shape)));
  *out_value = graph_constant(b->graph, s->type, (int)s->shape.count, s->shape.items, s->data);
  return graph_take_status(b->graph);
}

/* The graph takes a copy, which compiling frees once it is packed, whatever the tensor's life. */
static weft_status copy_tensor(weft_builder *b, weft_tensor *t, value **out_value) {
  if (!t->info.constant) return error_set(WEFT_TYPE_ERROR, "the tensor is not a constant");
  void *data;
  *out_value =
      graph_constant_new(b->graph, t->info.type, (int)t->info.shape.count, t->sizes, &data);
  TRY(graph_take_status(b->graph));
  return tensor_store_read(&t->store, data);
}

static weft_status make_tensor_constant(weft_builder *b, const source *s, value **out_value) {
  TRY(tensor_handle_pin(s->tensor, b->context));
  weft_status status = copy_tensor(b, s->tensor, out_value);
  resource_unpin(&s->tensor->base);
  return status;
}

static weft_status make_scalar(weft_builder *b, const source *s, value **out_value) {
  number x;
  int64_t element = 0;
  TRY(limits_check_descriptor(NULL, s->type, s->shape));
  TRY(api_read_number("value", s->scalar, &x));
  element_set_number(s->type, &element, 0, x);
  *out_value = graph_constant(b->graph, s->type, 0, NULL, &element);
  return graph_take_status(b->graph);
}

static weft_operand add_source(weft_builder *b, source_function *make, source s) {
  if (!b) return builder_refuse(b, WEFT_TYPE_ERROR).first;
  value *v = NULL;
  mutex_lock(&b->lock);
  weft_status status = builder_check(b);
  if (status == WEFT_OK) status = make(b, &s, &v);
  status = make == make_input ? error_context(status, "input '%s'", s.name ? s.name : "")
                              : error_context(status, "constant");
  weft_operand operand = builder_record(b, status, VALUES(v)).first;
  mutex_unlock(&b->lock);
  return operand;
}

weft_operand weft_builder_input(weft_builder *builder, const char *name, weft_data_type type,
                                weft_ints shape) {
  return add_source(builder, make_input, (source){type, shape, .name = name});
}

weft_operand weft_builder_constant(weft_builder *builder, weft_data_type type, weft_ints shape,
                                   const void *data, size_t bytes) {
  return add_source(builder, make_constant, (source){type, shape, .data = data, .bytes = bytes});
}

weft_operand weft_builder_constant_tensor(weft_builder *builder, weft_tensor *t) {
  return add_source(builder, make_tensor_constant, (source){.tensor = t});
}

weft_operand weft_builder_scalar(weft_builder *builder, weft_data_type type, weft_number x) {
  return add_source(builder, make_scalar, (source){type, .scalar = x});
}
