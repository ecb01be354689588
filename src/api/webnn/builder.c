#include "api/webnn/builder.h"

#include <inttypes.h>
#include <string.h>

#include "api/describe.h"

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
