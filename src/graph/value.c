/* Inputs, outputs and constants, and what can be asked of a value. */
#include <string.h>

#include "base/stop.h"
#include "graph/nest.h"
#include "graph/ops/dimensions.h"

/* A constant above this size gets storage of its own, which can be freed once it is packed. */
enum { ARENA_CONSTANT_BYTES = 4096 };

static bool check_shape(graph *g, int rank, const dim *shape) {
  if (rank > MAX_RANK) {
    graph_fail(g, WEFT_NOT_SUPPORTED_ERROR, "rank is %d, expected at most %d", rank, MAX_RANK);
    return false;
  }
  int64_t known[MAX_RANK], count;
  for (int axis = 0; axis < rank; axis++) {
    known[axis] = dim_is_static(shape[axis]) ? shape[axis] : 1;
    if (!dim_is_static(shape[axis])) graph_require_at_least(g, shape[axis], 0, "an output's size");
  }
  return graph_try(g, shape_count(rank, known, &count));
}

value *graph_new_value(graph *g, data_type type, int rank, const dim *shape) {
  if (graph_failed(g) || !check_shape(g, rank, shape)) return NULL;
  value *v = ARENA_NEW(g->memory, value, 1);
  if (graph_failed(g)) return NULL;
  *v = (value){.type = type, .rank = rank, .id = g->nest->value_count++};
  for (int axis = 0; axis < rank; axis++) v->shape[axis] = shape[axis];
  return v;
}

value *graph_input(graph *g, const char *name, data_type type, int rank, const dim *shape) {
  value *v = graph_new_value(g, type, rank, shape);
  if (!v) return &g->nest->placeholder;
  v->name = arena_string(g->memory, name, strlen(name));
  bool added = v->name && VECTOR_PUSH(&g->inputs, (port){v->name, v});
  return graph_allocated(g, added) ? v : &g->nest->placeholder;
}

void graph_output(graph *g, const char *name, value *v) {
  if (graph_failed(g)) return;
  const char *kept = arena_string(g->memory, name, strlen(name));
  graph_allocated(g, kept && VECTOR_PUSH(&g->outputs, (port){kept, v}));
}

static value *new_constant(graph *g, data_type type, int rank, const dim *shape) {
  if (rank < 0 || !dims_are_static((int_list){rank, shape})) {
    graph_fail(g, WEFT_TYPE_ERROR, "a constant's shape must be static");
  }
  return graph_new_value(g, type, rank, shape);
}

value *graph_constant_in(graph *g, data_type type, int rank, const dim *shape, const void *data,
                         storage *where) {
  static const max_align_t no_elements;
  value *v = new_constant(g, type, rank, shape);
  if (!v) return &g->nest->placeholder;
  v->data = data ? data : &no_elements;
  v->storage = where;
  return v;
}

value *graph_constant_new(graph *g, data_type type, int rank, const dim *shape, void **out_data) {
  *out_data = NULL;
  value *v = new_constant(g, type, rank, shape);
  if (!v) return &g->nest->placeholder;
  size_t bytes = type_bytes(type, value_count(g, v));
  if (bytes <= ARENA_CONSTANT_BYTES) {
    *out_data = arena_alloc(g->memory, bytes, 1);
  } else {
    v->storage = graph_allocate(g, bytes);
    if (v->storage) v->storage->is_computed = true;
    *out_data = v->storage ? v->storage->heap : NULL;
  }
  v->data = *out_data;
  return v->data ? v : &g->nest->placeholder;
}

value *graph_constant(graph *g, data_type type, int rank, const dim *shape, const void *data) {
  void *copy;
  value *v = graph_constant_new(g, type, rank, shape, &copy);
  size_t bytes = type_bytes(type, value_count(g, v));
  if (copy && bytes) memcpy(copy, data, bytes);
  return v;
}

value *graph_share_constant(graph *g, const value *constant) {
  value *v = graph_constant_in(g, constant->type, constant->rank, constant->shape, constant->data,
                               constant->storage);
  v->name = constant->name;
  return v;
}

value *graph_scalar(graph *g, data_type type, double x) {
  void *data;
  value *v = graph_constant_new(g, type, 0, NULL, &data);
  if (data) element_set_real(type, data, 0, x);
  return v;
}

bool value_is_static(const value *v) {
  return v->rank >= 0 && dims_are_static((int_list){v->rank, v->shape});
}

bool value_same_shape(const value *a, const value *b) {
  return a->rank >= 0 && a->rank == b->rank &&
         memcmp(a->shape, b->shape, (size_t)a->rank * sizeof(dim)) == 0;
}

dim value_count(graph *g, const value *v) {
  return dim_product(g->dims, v->shape, v->rank);
}

tensor value_tensor(const value *constant) {
  return tensor_dense(constant->type, constant->rank, constant->shape, (void *)constant->data);
}

size_t value_bytes(const value *constant) {
  const tensor whole = value_tensor(constant);
  return tensor_bytes(&whole);
}

void value_evict(const value *constant, const void *data, size_t size) {
  storage *home = constant->storage;
  if (!home || !home->file.data) return;
  /* A read maps the pages around it too, up to 2 MB of them, so now and then all have to go. */
  enum { SWEEP_BYTES = 8 << 20 };
  if (atomic_fetch_add(&home->evicted, size) % SWEEP_BYTES + size >= SWEEP_BYTES) {
    mapped_file_evict(home->file.data, home->file.size);
  } else {
    mapped_file_evict(data, size);
  }
}

weft_status value_copy(const value *constant, void *to) {
  const bool is_mapped = constant->storage && constant->storage->file.data;
  return (is_mapped ? mapped_file_copy : stop_copy)(to, constant->data, value_bytes(constant));
}

bool value_has_numbers(const value *v) {
  return v && v->data && v->type != WEFT_STRING;
}

bool value_scalar(const value *v, double *out_x) {
  if (!value_has_numbers(v)) return false;
  for (int axis = 0; axis < v->rank; axis++) {
    if (v->shape[axis] != 1) return false;
  }
  *out_x = element_real(v->type, v->data, 0);
  return true;
}

bool value_ints(graph *g, const value *v, int_list *out_ints) {
  const node *dims = value_made_by(v, OP_DIMS);
  if (dims) {
    *out_ints = ((const dims_options *)dims->options)->elements;
    return true;
  }
  if (!value_has_numbers(v) || type_is_float(v->type)) return false;
  int64_t count = value_count(g, v);
  dim *items = count <= MAX_KNOWN_INTS ? ARENA_NEW(g->memory, dim, count) : NULL;
  if (!items) return false;
  for (int i = 0; i < count; i++) items[i] = dim_from_int(element_int(v->type, v->data, i));
  *out_ints = (int_list){(int)count, items};
  return true;
}
