#include "api/webnn/builder.h"

#include <inttypes.h>
#include <string.h>

#include "api/model_handle.h"
#include "api/webnn/tensor_handle.h"

enum { SERIAL_SHIFT = 32 };
#define NO_POSITION UINT32_MAX

weft_status weft_builder_create(weft_context *context, weft_builder **out_builder) {
  static atomic_uint builders_made;
  API_CLEAR(out_builder);
  if (context) TRY(context_check(context));
  graph *g;
  TRY(graph_create(&g));
  weft_builder *b = memory_alloc_zeroed(1, sizeof *b);
  if (!b) graph_destroy(g);
  TRY_ALLOC(b);
  atomic_init(&b->references, 1);
  mutex_init(&b->lock);
  weft_context_retain(context);
  b->context = context;
  b->serial = atomic_fetch_add(&builders_made, 1) % UINT32_MAX + 1;
  b->graph = g;
  *out_builder = b;
  return WEFT_OK;
}

void weft_builder_retain(weft_builder *builder) {
  if (builder) atomic_fetch_add(&builder->references, 1);
}

void weft_builder_release(weft_builder *builder) {
  if (!builder || atomic_fetch_sub(&builder->references, 1) != 1) return;
  graph_destroy(builder->graph);
  VECTOR_FREE(&builder->entries);
  map_free(&builder->input_names);
  arena_free(&builder->memory);
  mutex_destroy(&builder->lock);
  weft_context_release(builder->context);
  memory_free(builder);
}

weft_status builder_check(weft_builder *b) {
  if (!b->graph) return error_set(WEFT_INVALID_STATE_ERROR, "the builder has already built");
  return b->context ? context_check(b->context) : WEFT_OK;
}

/* ---- Operands ---- */

static weft_operand operand_at(const weft_builder *b, uint32_t position) {
  return (weft_operand){(uint64_t)b->serial << SERIAL_SHIFT | position};
}

const operand_entry *builder_entry(const weft_builder *b, weft_operand operand) {
  static const operand_entry unrecorded = {WEFT_OUT_OF_MEMORY_ERROR, "out of memory"};
  uint32_t position = (uint32_t)operand.id;
  if (operand.id >> SERIAL_SHIFT != b->serial || position > (uint32_t)b->entries.count) return NULL;
  return position == 0 ? &unrecorded : &b->entries.items[position - 1];
}

weft_status builder_value(const weft_builder *b, const char *name, weft_operand operand,
                          value **out_value) {
  const operand_entry *entry = builder_entry(b, operand);
  if (!entry) {
    const char *fault = (uint32_t)operand.id == NO_POSITION
                            ? "past the last of an operator's results"
                            : "not an operand of this builder";
    return error_set(WEFT_TYPE_ERROR, "%s is %s", name, operand.id ? fault : "missing");
  }
  if (entry->status != WEFT_OK) return error_set(entry->status, "%s", entry->message);
  *out_value = entry->value;
  return WEFT_OK;
}

static const char *keep_string(weft_builder *b, const char *string) {
  return string ? arena_string(&b->memory, string, strlen(string)) : NULL;
}

/* In the builder's memory, as the graph's goes away with the graph. NULL if memory ran out. */
static const weft_value_info *describe(weft_builder *b, const value *v) {
  weft_value_info info;
  if (!api_describe_value(b->graph, "", v, &info)) return NULL;
  b->memory.exhausted = false;
  const char **names = ARENA_NEW(&b->memory, const char *, v->rank);
  for (int i = 0; names && i < v->rank; i++) names[i] = keep_string(b, info.dim_names[i]);
  info.name = keep_string(b, v->name ? v->name : "");
  info.type = shown_type(v->type);
  info.shape = arena_copy(&b->memory, info.shape, (size_t)v->rank, sizeof *info.shape);
  info.dim_names = names;
  const weft_value_info *kept = arena_copy(&b->memory, &info, 1, sizeof info);
  return b->memory.exhausted ? NULL : kept;
}

weft_results builder_record(weft_builder *b, weft_status status, value_list values) {
  weft_results results = {operand_at(b, (uint32_t)b->entries.count + 1), 0};
  bool recorded = true;
  if (status != WEFT_OK) {
    operand_entry entry = {status, keep_string(b, weft_error_message())};
    recorded = entry.message && VECTOR_PUSH(&b->entries, entry);
  }
  for (int i = 0; status == WEFT_OK && recorded && i < values.count; i++, results.count++) {
    operand_entry entry = {.value = values.items[i], .info = describe(b, values.items[i])};
    recorded = entry.info && VECTOR_PUSH(&b->entries, entry);
  }
  if (recorded) return results;
  /* The failure may be noted in the graph's arena, where the next call would find it. */
  if (b->graph) graph_take_status(b->graph);
  return (weft_results){operand_at(b, 0), 0};
}

weft_results builder_refuse(weft_builder *b, weft_status status) {
  if (!b) {
    error_format("builder is NULL");
    return (weft_results){{1}, 0}; /* no builder has serial number 0 */
  }
  mutex_lock(&b->lock);
  weft_results results = builder_record(b, status, (value_list){0});
  mutex_unlock(&b->lock);
  return results;
}

weft_operand weft_result(weft_results results, size_t index) {
  if (results.count == 0) return results.first;
  return (weft_operand){index < results.count ? results.first.id + index
                                              : results.first.id | NO_POSITION};
}

weft_status weft_operand_describe(weft_builder *builder, weft_operand operand,
                                  const weft_value_info **out_info) {
  API_REQUIRE(builder);
  API_REQUIRE(out_info);
  value *v;
  mutex_lock(&builder->lock);
  weft_status status = builder_value(builder, "the operand", operand, &v);
  *out_info = status == WEFT_OK ? builder_entry(builder, operand)->info : NULL;
  mutex_unlock(&builder->lock);
  return status;
}

weft_status weft_operand_status(weft_builder *builder, weft_operand operand) {
  const weft_value_info *info;
  return weft_operand_describe(builder, operand, &info);
}

/* ---- Dynamic dimensions ---- */

static weft_status name_dim(weft_builder *b, const char *name, int64_t max_size,
                            int64_t *out_size) {
  TRY(builder_check(b));
  if (!name || !*name) return error_set(WEFT_TYPE_ERROR, "the dimension's name is empty");
  if (max_size < 0 || max_size > MAX_DIMENSION)
    return error_set(WEFT_TYPE_ERROR, "max_size is %" PRId64 ", expected 0 to %d", max_size,
                     MAX_DIMENSION);
  dim symbol = dim_symbol(b->graph->dims, name, 1, max_size ? max_size : MAX_DIMENSION);
  TRY(graph_take_status(b->graph));
  int64_t known = dim_high(b->graph->dims, symbol);
  if (max_size && max_size != known)
    return error_set(WEFT_TYPE_ERROR,
                     "max_size is %" PRId64 ", but dimension '%s' already has %" PRId64, max_size,
                     name, known);
  *out_size = symbol;
  return WEFT_OK;
}

weft_status weft_builder_dim(weft_builder *builder, const char *name, int64_t max_size,
                             int64_t *out_size) {
  API_REQUIRE(builder);
  API_REQUIRE(out_size);
  mutex_lock(&builder->lock);
  weft_status status = name_dim(builder, name, max_size, out_size);
  mutex_unlock(&builder->lock);
  return status;
}

static weft_status read_dim(weft_builder *b, weft_operand operand, size_t axis, int64_t *out_size) {
  value *v;
  TRY(builder_check(b));
  TRY(builder_value(b, "the operand", operand, &v));
  if (axis >= (size_t)v->rank)
    return error_set(WEFT_TYPE_ERROR, "axis is %zu, expected less than the rank, %d", axis,
                     v->rank);
  *out_size = v->shape[axis];
  return WEFT_OK;
}

weft_status weft_operand_dim(weft_builder *builder, weft_operand operand, size_t axis,
                             int64_t *out_size) {
  API_REQUIRE(builder);
  API_REQUIRE(out_size);
  mutex_lock(&builder->lock);
  weft_status status = read_dim(builder, operand, axis, out_size);
  mutex_unlock(&builder->lock);
  return status;
}

/* ---- Inputs and constants ---- */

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

weft_status builder_number(const char *name, weft_number given, number *out_number) {
  switch (given.kind) {
  case WEFT_NUMBER_REAL:
    *out_number = REAL_NUMBER(given.value.real);
    return WEFT_OK;
  case WEFT_NUMBER_INT:
    *out_number = SIGNED_NUMBER(given.value.int64);
    return WEFT_OK;
  case WEFT_NUMBER_UINT:
    *out_number = (number){.kind = NUMBER_UNSIGNED, .integer = given.value.int64};
    return WEFT_OK;
  default:
    return error_set(WEFT_TYPE_ERROR, "%s is a number of kind %d, expected 1 to 3", name,
                     (int)given.kind);
  }
}

static weft_status make_scalar(weft_builder *b, const source *s, value **out_value) {
  number x;
  int64_t element = 0;
  TRY(limits_check_descriptor(NULL, s->type, s->shape));
  TRY(builder_number("value", s->scalar, &x));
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
