/* Kernels that rearrange elements, or make them from sizes. */
#include "backends/gpu/generator/emitters.h"

enum { MAX_DIMS_ELEMENTS = 64 };

static void copy_view(kernel *k, const view *from) {
  if (k->large && kernel_has_quads(k, from, 0, from->rank)) {
    kernel_for_result(k, 4);
    kernel_load_floats(k, "result", from, kernel_offset(k, from, 0, from->rank, "at"), 4);
    emit_tail(k, 4);
  } else {
    kernel_for_result(k, 1);
    emit_result(k, kernel_read(k, from, "at"));
  }
}

/* transpose, slice, expand and reverse copy a view. A reshape keeps the order of the elements, so
 * it needs no view of its own shape. */
void emit_copy(kernel *k, int part) {
  (void)part;
  view from = kernel_view(k, k->node->op == OP_RESHAPE ? kernel_operand(k, 0) : kernel_output(k));
  k->declined |= from.base == kernel_output(k);
  copy_view(k, &from);
}

/* Each part writes one operand into its place. */
void emit_concat(kernel *k, int part) {
  dim_table *dims = k->graph->dims;
  dim axis = ((const axis_options *)k->node->options)->axis;
  dim start = 0;
  for (int i = 0; i < part; i++) start = dim_add(dims, start, kernel_operand(k, i)->shape[axis]);
  view from = kernel_view(k, kernel_operand(k, part));
  k->result.shape[axis] = from.shape[axis];
  k->result.offset = dim_mul(dims, start, k->result.strides[axis]);
  copy_view(k, &from);
}

/* Declares `c` and `size` for an axis, inside a block that end_axis closes. */
static void begin_axis(kernel *k, const view *from, int axis) {
  view output = view_whole(k->graph, kernel_output(k));
  kernel_code(k, "{\nint c = %s;\n", kernel_coordinate(k, &output, axis, "at"));
  kernel_size(k, "size", from->shape[axis]);
}

static void end_axis(kernel *k, const view *from, int axis) {
  kernel_code(k, "from += c * %s;\n}\n", kernel_int(k, from->strides[axis]));
}

void emit_pad(kernel *k, int part) {
  (void)part;
  static const char *const fold[] = {
      [PAD_CONSTANT] = "inside = inside && c >= 0 && c < size;\n",
      [PAD_EDGE] = "c = clamp_int(c, 0, size - 1);\n",
      [PAD_REFLECTION] = ("c = size > 1 ? floor_mod(c, 2 * size - 2) : 0;\n"
                          "if (c >= size) c = 2 * size - 2 - c;\n"),
      [PAD_WRAP] = "c = size > 1 ? floor_mod(c, size) : 0;\n",
  };
  const pad_options *options = k->node->options;
  view from = kernel_view(k, kernel_operand(k, 0));
  kernel_for_result(k, 1);
  kernel_code(k, "int from = 0;\nbool inside = true;\n");
  for (int axis = 0; axis < from.rank; axis++) {
    begin_axis(k, &from, axis);
    if (options->beginning.items[axis] != 0 || options->ending.items[axis] != 0) {
      kernel_code(k, "c -= %s;\ninside = inside && size > 0;\n%s",
                  kernel_int(k, options->beginning.items[axis]), fold[options->mode]);
      if (options->mode == PAD_REFLECTION) {
        kernel_require_int(k, dim_mul(k->graph->dims, from.shape[axis], 2));
      }
    }
    end_axis(k, &from, axis);
  }
  const char *filler = kernel_number(k, from.base->type, options->value);
  emit_result(k, kernel_text(k, "(inside ? %s : %s)", kernel_load(k, &from, "from"), filler));
}

void emit_tile(kernel *k, int part) {
  (void)part;
  view from = kernel_view(k, kernel_operand(k, 0));
  kernel_for_result(k, 1);
  kernel_code(k, "int from = 0;\n");
  for (int axis = 0; axis < from.rank; axis++) {
    begin_axis(k, &from, axis);
    kernel_code(k, "c = c %% size;\n");
    end_axis(k, &from, axis);
  }
  emit_result(k, kernel_load(k, &from, "from"));
}

void emit_triangular(kernel *k, int part) {
  (void)part;
  const triangular_options *options = k->node->options;
  dim_table *dims = k->graph->dims;
  view from = kernel_view(k, kernel_operand(k, 0));
  kernel_for_result(k, 1);
  kernel_code(k, "int row = %s;\n", kernel_coordinate(k, &from, from.rank - 2, "at"));
  kernel_code(k, "int column = %s;\n", kernel_coordinate(k, &from, from.rank - 1, "at"));
  kernel_size(k, "diagonal",
              dim_max(dims, dim_min(dims, options->diagonal, INT32_MAX), -INT32_MAX));
  emit_result(k, kernel_text(k, "(column - row %s diagonal ? %s : to_%s(0))",
                             options->upper ? ">=" : "<=", kernel_read(k, &from, "at"),
                             kernel_type(k, from.base->type)));
}

/* A dim of any size, as an i64. */
static const char *wide_int(kernel *k, dim x) {
  if (dim_is_static(x)) return kernel_number(k, WEFT_INT64, SIGNED_NUMBER(x));
  dim_table *dims = k->graph->dims;
  const int64_t word = INT64_C(1) << 32;
  dim low = dim_sub(dims, dim_mod(dims, x, word), word / 2);
  const char *high = kernel_int(k, dim_floor_div(dims, x, word));
  return kernel_text(k, "to_%s((to_u64(%s) << 32) | to_u64(to_uint(%s) ^ 0x80000000u))",
                     kernel_type(k, WEFT_INT64), high, kernel_int(k, low));
}

void emit_range(kernel *k, int part) {
  (void)part;
  const range_options *options = k->node->options;
  kernel_for_result(k, 1);
  kernel_code(k, "i64 x = %s;\n", wide_int(k, options->start));
  kernel_code(k, "x += to_i64(at) * %s;\n", wide_int(k, options->step));
  emit_result(k, formula_cast(k, WEFT_INT64, options->type, "x"));
}

void emit_dims(kernel *k, int part) {
  (void)part;
  const dims_options *options = k->node->options;
  k->declined |= options->elements.count > MAX_DIMS_ELEMENTS;
  kernel_for_result(k, 1);
  kernel_code(k, "%s x = to_i64(0);\n", kernel_type(k, WEFT_INT64));
  for (int i = 0; i < options->elements.count && !k->declined; i++) {
    kernel_code(k, "if (at == %d) x = %s;\n", i, wide_int(k, options->elements.items[i]));
  }
  emit_result(k, formula_cast(k, WEFT_INT64, options->type, "x"));
}

/* The element of a scale or zero point that covers element `at`. Each of its sizes divides the
 * input's, rounding up. */
static const char *read_block(kernel *k, const value *v) {
  view whole = view_whole(k->graph, kernel_output(k));
  view blocks = kernel_view(k, v);
  const char *offset = "0";
  for (int axis = 0; axis < blocks.rank; axis++) {
    if (blocks.shape[axis] == 1) continue;
    int along = axis + whole.rank - blocks.rank;
    const char *c = kernel_coordinate(k, &whole, along, "at");
    if (blocks.shape[axis] != whole.shape[along]) {
      dim count = dim_max(k->graph->dims, blocks.shape[axis], 1);
      dim block = dim_ceil_div(k->graph->dims, whole.shape[along], count);
      c = kernel_text(k, "%s / %s", c, kernel_int(k, block));
    }
    offset = kernel_text(k, "%s + %s * %s", offset, c, kernel_int(k, blocks.strides[axis]));
  }
  return kernel_load(k, &blocks, offset);
}

/* Declares `x`, `scale` and `zero`. */
static void read_quantization(kernel *k, data_type stored) {
  view from = kernel_view(k, kernel_operand(k, 0));
  const value *zero = kernel_operand(k, 2);
  const char *type = kernel_type(k, stored);
  k->declined |= type_is_float(stored) || type_bits(stored) > 32;
  kernel_for_result(k, 1);
  kernel_code(k, "%s x = %s;\n", kernel_type(k, from.base->type), kernel_read(k, &from, "at"));
  kernel_code(k, "float scale = %s;\n", read_block(k, kernel_operand(k, 1)));
  kernel_code(k, "%s zero = to_%s(%s);\n", type, type, zero ? read_block(k, zero) : "0");
}

void emit_quantize(kernel *k, int part) {
  (void)part;
  data_type type = kernel_output(k)->type;
  /* A float cannot hold the sum of two 32-bit integers. */
  k->declined |= type_bits(type) > 16 || !type_is_float(kernel_operand(k, 0)->type);
  read_quantization(k, type);
  kernel_code(k, "float level = rint(x / scale) + to_float(zero);\n");
  emit_result(k, formula_cast(k, WEFT_FLOAT32, type, "level"));
}

void emit_dequantize(kernel *k, int part) {
  (void)part;
  read_quantization(k, kernel_operand(k, 0)->type);
  emit_result(k,
              "(x >= zero ? to_float(to_uint(x) - to_uint(zero))"
              " : -to_float(to_uint(zero) - to_uint(x))) * scale");
}
