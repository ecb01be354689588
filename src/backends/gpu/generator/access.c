/* Reading and writing views: from indices to offsets, and from storage to registers. */
#include <string.h>

#include "backends/gpu/generator/kernel.h"

view kernel_view(kernel *k, const value *v) {
  return view_strided(k->graph, v);
}

view kernel_broadcast(kernel *k, view w, int rank, const dim *shape) {
  dim_table *dims = k->graph->dims;
  view wide = {.base = w.base, .rank = rank, .offset = w.offset};
  for (int axis = 0; axis < rank; axis++) {
    int from = axis - (rank - w.rank);
    wide.shape[axis] = shape[axis];
    if (from < 0) continue;
    dim repeated = w.shape[from] == shape[axis] ? 0 : dim_equal(dims, w.shape[from], 1);
    wide.strides[axis] = dim_select(dims, repeated, 0, w.strides[from]);
  }
  return wide;
}

static void copy_dense(tensor source, char *out) {
  tensors_coalesce(&source, 1);
  int last = source.rank - 1;
  int64_t bytes = type_bits(source.type) / 8;
  for (int64_t row = 0; row < tensor_span(&source, 0, last); row++) {
    const char *from = (const char *)source.data + tensor_offset(&source, 0, last, row) * bytes;
    for (int64_t i = 0; i < source.shape[last]; i++, out += bytes) {
      const char *element = from + i * source.strides[last] * bytes;
      if (bytes == sizeof(float)) {
        memcpy(out, element, sizeof(float));
      } else {
        memcpy(out, element, (size_t)bytes);
      }
    }
  }
}

view kernel_pack(kernel *k, view w) {
  graph *g = k->graph;
  tensor source;
  if (!view_constant(&w, &source) || type_bits(source.type) < 8) return w;
  if (tensor_count(&source) > value_count(g, w.base)) return w;
  if (view_is_dense(g, &w) && w.offset == 0) return w;
  int64_t key[2 + 2 * MAX_RANK] = {w.base->id, w.offset};
  for (int axis = 0; axis < w.rank; axis++) {
    key[2 + 2 * axis] = w.shape[axis];
    key[3 + 2 * axis] = w.strides[axis];
  }
  size_t key_bytes = (size_t)(2 + 2 * w.rank) * sizeof *key;
  value *packed = map_get(k->packed, key, key_bytes);
  if (packed) return view_whole(g, packed);

  void *data = NULL;
  packed = graph_constant_new(g, source.type, w.rank, w.shape, &data);
  if (!data) return w;
  copy_dense(source, data);
  const void *kept_key = arena_copy(g->memory, key, 1, key_bytes);
  if (!kept_key || !map_put(k->packed, kept_key, key_bytes, packed)) {
    graph_try(g, WEFT_OUT_OF_MEMORY_ERROR);
  }
  return view_whole(g, packed);
}

dim kernel_span(kernel *k, const view *w, int begin, int end) {
  return dim_product(k->graph->dims, w->shape + begin, end - begin);
}

/* Axes `begin` to `end` - 1 without those of size 1, and with even neighbours merged. */
static view coalesced(kernel *k, const view *w, int begin, int end) {
  dim_table *dims = k->graph->dims;
  view merged = {0};
  for (int axis = begin; axis < end; axis++) {
    if (w->shape[axis] == 1) continue;
    int last = merged.rank - 1;
    if (last >= 0 && merged.strides[last] == dim_mul(dims, w->strides[axis], w->shape[axis])) {
      merged.shape[last] = dim_mul(dims, merged.shape[last], w->shape[axis]);
    } else {
      merged.shape[last = merged.rank++] = w->shape[axis];
    }
    merged.strides[last] = w->strides[axis];
  }
  return merged;
}

const char *kernel_coordinate(kernel *k, const view *w, int axis, const char *index) {
  if (w->shape[axis] == 1) return "0";
  /* Unsigned division by a constant is the shorter code. */
  const char *x = kernel_text(k, "to_uint(%s)", index);
  dim inner = kernel_span(k, w, axis + 1, w->rank);
  bool outermost = kernel_span(k, w, 0, axis) == 1;
  if (inner == 1 && outermost) return kernel_text(k, "(%s)", index);
  if (inner != 1) x = kernel_text(k, "%s / to_uint(%s)", x, kernel_int(k, inner));
  if (!outermost) x = kernel_text(k, "%s %% to_uint(%s)", x, kernel_int(k, w->shape[axis]));
  return kernel_text(k, "to_int(%s)", x);
}

const char *kernel_offset(kernel *k, const view *w, int begin, int end, const char *index) {
  view merged = coalesced(k, w, begin, end);
  const char *sum = NULL;
  for (int axis = 0; axis < merged.rank; axis++) {
    dim stride = merged.strides[axis];
    if (stride == 0) continue;
    const char *term = kernel_coordinate(k, &merged, axis, index);
    if (stride != 1) term = kernel_text(k, "%s * %s", term, kernel_int(k, stride));
    sum = sum ? kernel_text(k, "%s + %s", sum, term) : term;
  }
  return sum ? sum : "0";
}

bool kernel_is_multiple(kernel *k, dim size, int factor) {
  return dim_mod(k->graph->dims, size, factor) == 0;
}

bool kernel_has_quads(kernel *k, const view *w, int begin, int end) {
  if (w->base->type != WEFT_FLOAT32 || !kernel_is_multiple(k, w->offset, 4)) return false;
  view merged = coalesced(k, w, begin, end);
  int last = merged.rank - 1;
  if (last < 0 || merged.strides[last] != 1) return false;
  bool aligned = kernel_is_multiple(k, merged.shape[last], 4);
  for (int axis = 0; axis < last; axis++) aligned &= kernel_is_multiple(k, merged.strides[axis], 4);
  for (int axis = 0; axis < w->rank; axis++) {
    if ((axis >= begin && axis < end) || w->shape[axis] == 1) continue;
    aligned &= kernel_is_multiple(k, w->strides[axis], 4);
  }
  return aligned;
}

const char *kernel_buffer(kernel *k, const view *w) {
  if (w->base == k->result.base) return "out";
  int index = 0;
  while (index < k->input_count && k->inputs[index] != w->base) index++;
  dim count = value_count(k->graph, w->base);
  if (index == KERNEL_MAX_INPUTS ||
      (dim_is_static(count) && !target_can_address(k->target, w->base->type, count))) {
    k->declined = true;
  } else if (index == k->input_count) {
    k->inputs[k->input_count++] = w->base;
  }
  return kernel_text(k, "in%d", index);
}

const char *kernel_index(kernel *k, const view *w, const char *offset) {
  return w->offset == 0 ? offset : kernel_text(k, "%s + %s", kernel_int(k, w->offset), offset);
}

const char *kernel_load(kernel *k, const view *w, const char *offset) {
  data_type type = w->base->type;
  const char *buffer = kernel_buffer(k, w);
  const char *index = kernel_index(k, w, offset);
  int bits = type_bits(type);
  if (bits >= 32) return kernel_text(k, "%s[%s]", buffer, index);
  const char *x = bits == 4 ? kernel_text(k, "((LOAD8(%s, (%s) >> 1) >> (((%s) & 1) * 4)) & 15u)",
                                          buffer, index, index)
                            : kernel_text(k, "LOAD%d(%s, %s)", bits, buffer, index);
  if (type == WEFT_FLOAT16) return kernel_text(k, "half_float(%s)", x);
  if (type == WEFT_BFLOAT16) return kernel_text(k, "bits_float(%s << 16)", x);
  return type_is_signed(type) ? kernel_narrow(k, type, x) : x;
}

const char *kernel_read(kernel *k, const view *w, const char *index) {
  return kernel_load(k, w, kernel_offset(k, w, 0, w->rank, index));
}

void kernel_load_floats(kernel *k, const char *name, const view *w, const char *offset, int width) {
  kernel_code(k, "float %s[%d];\n", name, width);
  if (width == 1) {
    kernel_code(k, "%s[0] = %s;\n", name, kernel_load(k, w, offset));
    return;
  }
  const char *buffer = kernel_buffer(k, w);
  kernel_code(k, "LOAD4(%s, 0, %s, %s)\n", name, buffer, kernel_index(k, w, offset));
}

void kernel_store(kernel *k, const char *offset, const char *x) {
  data_type type = k->result.base->type;
  const char *index = kernel_index(k, &k->result, offset);
  int bits = type_bits(type);
  k->declined |= bits < 8;
  if (bits >= 32) {
    kernel_code(k, "out[%s] = %s;\n", index, x);
    return;
  }
  const char *encode = type == WEFT_FLOAT16    ? "float_half"
                       : type == WEFT_BFLOAT16 ? "float_brain"
                                               : "to_uint";
  kernel_code(k, "STORE%d(out, %s, %s(%s));\n", bits, index, encode, x);
}
