/* DequantizePacked and GatherPacked: the block formats of GGUF, but for those that need a codebook
 * of vectors. */
#include <math.h>

#include "formats/onnx/operators/compose.h"

/* The values in this file are [blocks, some count], in float32 unless they are called bytes.
 * Levels may be either, and stay bytes for as long as they can. */
typedef struct {
  graph *graph;
  value *bytes;
} blocks;

static value *bytes_at(blocks b, int at, int count) {
  return op_slice_axis(b.graph, b.bytes, 1, at, count);
}

static value *reals(blocks b, value *x) {
  return op_cast(b.graph, x, WEFT_FLOAT32);
}

/* A float16 or float32 field. */
static value *real_at(blocks b, int at, data_type type) {
  graph *g = b.graph;
  const int count = type_bits(type) / 8;
  value *x = NULL;
  for (int i = count; i-- > 0;) {
    value *byte = op_cast(g, bytes_at(b, at + i, 1), count == 2 ? WEFT_UINT16 : WEFT_UINT32);
    x = x ? op_add(g, mul_number(g, x, 256), byte) : byte;
  }
  return reals(b, graph_op(g, OP_BIT_CAST, VALUES(x), &(cast_options){type}));
}

static value *half_at(blocks b, int at) {
  return real_at(b, at, WEFT_FLOAT16);
}

static value *signed_bytes_at(blocks b, int at, int count) {
  cast_options to = {WEFT_INT8};
  return graph_op(b.graph, OP_BIT_CAST, VALUES(bytes_at(b, at, count)), &to);
}

/* As bytes, the fields of `bits` bits in `count` bytes. Each `run` of bytes gives all its lowest
 * fields, then all its next ones, and so on. */
static value *fields(blocks b, int at, int count, int bits, int run) {
  graph *g = b.graph;
  /* Where the fields fill most of a block, whole blocks are shifted, as they make one long row. */
  const bool is_most = 2 * count > size_from_end(b.bytes, 1);
  value *all = is_most ? b.bytes : bytes_at(b, at, count), *parts[8];
  for (int shift = 0; shift < 8; shift += bits) {
    value *x = shift ? op_binary(g, OP_SHIFT_RIGHT, all, scalar_like(g, all, shift)) : all;
    if (shift + bits < 8) x = op_binary(g, OP_BITWISE_AND, x, scalar_like(g, x, (1 << bits) - 1));
    x = op_slice_axis(g, x, 1, is_most ? at : 0, count);
    parts[shift / bits] = reshape_axes(g, x, 1, 2, INTS(count / run, run));
  }
  return merge_axes(g, op_concat(g, (value_list){8 / bits, parts}, 2), 1, 3);
}

/* low + weight * high */
static value *joined(blocks b, value *low, int weight, value *high) {
  return op_add(b.graph, low, mul_number(b.graph, high, weight));
}

/* scales * (levels - zero), where each scale serves an equal run. As folding would keep a stored
 * dequantizeLinear, only bytes that come at run time get one. */
static value *scaled(blocks b, value *scales, value *levels, int zero) {
  graph *g = b.graph;
  if (type_is_byte(levels->type) && !b.bytes->data) {
    value *zeros = op_fill(g, levels->type, shape_of(scales), zero);
    return graph_op(g, OP_DEQUANTIZE_LINEAR, VALUES(levels, scales, zeros), NULL);
  }
  const dim runs = size_from_end(scales, 1);
  levels = reshape_axes(g, reals(b, levels), 1, 2, INTS(runs, size_from_end(levels, 1) / runs));
  return merge_axes(g, op_mul(g, op_unsqueeze(g, scales, 2), add_number(g, levels, -zero)), 1, 3);
}

/* x - mins, where each min serves an equal run. */
static value *lowered(blocks b, value *x, value *mins) {
  graph *g = b.graph;
  const dim runs = size_from_end(mins, 1);
  x = reshape_axes(g, x, 1, 2, INTS(runs, size_from_end(x, 1) / runs));
  return op_sub(g, x, op_unsqueeze(g, mins, 2));
}

/* Levels that count from `zero`, times the float16 at `at`. */
static value *by_half(blocks b, int at, value *levels, int zero) {
  return scaled(b, half_at(b, at), levels, zero);
}

static value *looked_up(blocks b, real_list table, value *codes) {
  graph *g = b.graph;
  return op_gather(g, real_vector(g, WEFT_FLOAT32, table), op_cast(g, codes, WEFT_INT32), 0);
}

static value *uneven_levels(blocks b, value *codes) {
  static const double levels[] = {-127, -104, -83, -65, -49, -35, -22, -10,
                                  1,    13,   25,  38,  53,  69,  89,  113};
  return looked_up(b, (real_list){16, levels}, codes);
}

/* Floats of 4 bits, doubled. Their scales are halved to match. */
static value *float_levels(blocks b, value *codes) {
  static const double levels[] = {0, 1, 2, 3, 4, 6, 8, 12, 0, -1, -2, -3, -4, -6, -8, -12};
  return looked_up(b, (real_list){16, levels}, codes);
}

static value *byte_scales(blocks b, int count, bool has_mantissa) {
  double table[256];
  for (int byte = 0; byte < 256; byte++) {
    const int exponent = byte >> 3 & 15, mantissa = byte & 7;
    table[byte] = !has_mantissa ? ldexp(1, byte - 128)
                  : byte == 127 ? 0
                  : exponent    ? ldexp(8 + mantissa, exponent - 11)
                                : ldexp(mantissa, -10);
  }
  return looked_up(b, (real_list){256, table}, bytes_at(b, 0, count));
}

/* The fifth bits of 32 levels, and then their low four. */
static value *five_bits(blocks b, int at) {
  return joined(b, fields(b, at + 4, 16, 4, 16), 16, fields(b, at, 4, 1, 1));
}

/* Eight scales and eight mins of 6 bits. The first four of each are the low bits of a byte, whose
 * top bits go to the last four. */
static value *with_six_bit_scales(blocks b, value *levels) {
  graph *g = b.graph;
  value *whole = reals(b, bytes_at(b, 4, 8)), *top = op_floor(g, mul_number(g, whole, 1.0 / 64));
  value *first = joined(b, whole, -64, top),
        *last = joined(b, reals(b, fields(b, 12, 4, 4, 4)), 16, top);
  value *both[2];
  for (int i = 0; i < 2; i++) {
    const dim at = (dim)4 * i;
    value_list parts = VALUES(op_slice_axis(g, first, 1, at, 4), op_slice_axis(g, last, 1, at, 4));
    both[i] = by_half(b, 2 * i, op_concat(g, parts, 1), 0);
  }
  return lowered(b, scaled(b, both[0], levels, 0), both[1]);
}

/* A byte is a fraction of 256, whose leading digits in base 3 are the levels. */
static value *ternary_digits(blocks b, int at, int count, int digits) {
  graph *g = b.graph;
  value *powers = real_vector(g, WEFT_FLOAT32, (real_list){digits, (double[]){1, 3, 9, 27, 81}});
  value *x = op_mul(g, op_unsqueeze(g, reals(b, bytes_at(b, at, count)), 1),
                    op_unsqueeze(g, mul_number(g, powers, 1.0 / 256), 1));
  return merge_axes(g, op_floor(g, mul_number(g, op_sub(g, x, op_floor(g, x)), 3)), 1, 3);
}

typedef enum {
  Q4_0,
  Q4_1,
  Q5_0,
  Q5_1,
  Q8_0,
  Q8_1,
  Q2_K,
  Q3_K,
  Q4_K,
  Q5_K,
  Q6_K,
  Q8_K,
  IQ4_NL,
  IQ4_XS,
  TQ1_0,
  TQ2_0,
  MXFP4,
  NVFP4,
  Q1_0,
  Q2_0,
  FORMAT_COUNT
} block_format;

static const char *const format_names[] = {
    "gguf:q4_0",   "gguf:q4_1",   "gguf:q5_0",  "gguf:q5_1",  "gguf:q8_0",  "gguf:q8_1",
    "gguf:q2_k",   "gguf:q3_k",   "gguf:q4_k",  "gguf:q5_k",  "gguf:q6_k",  "gguf:q8_k",
    "gguf:iq4_nl", "gguf:iq4_xs", "gguf:tq1_0", "gguf:tq2_0", "gguf:mxfp4", "gguf:nvfp4",
    "gguf:q1_0",   "gguf:q2_0",   NULL};

static const struct {
  int16_t elements, bytes;
} block_sizes[FORMAT_COUNT] = {
    [Q4_0] = {32, 18},   [Q4_1] = {32, 20},     [Q5_0] = {32, 22},   [Q5_1] = {32, 24},
    [Q8_0] = {32, 34},   [Q8_1] = {32, 36},     [Q2_K] = {256, 84},  [Q3_K] = {256, 110},
    [Q4_K] = {256, 144}, [Q5_K] = {256, 176},   [Q6_K] = {256, 210}, [Q8_K] = {256, 292},
    [IQ4_NL] = {32, 18}, [IQ4_XS] = {256, 136}, [TQ1_0] = {256, 54}, [TQ2_0] = {256, 66},
    [MXFP4] = {32, 17},  [NVFP4] = {64, 36},    [Q1_0] = {128, 18},  [Q2_0] = {64, 18}};

/* The formats in which a block of 256 has a scale for each of its parts. */
static value *decode_parts(blocks b, block_format format) {
  graph *g = b.graph;
  value *scales;
  switch (format) {
  case Q2_K:
    scales = fields(b, 0, 16, 4, 16);
    return lowered(b,
                   scaled(b, by_half(b, 80, op_slice_axis(g, scales, 1, 0, 16), 0),
                          fields(b, 16, 64, 2, 32), 0),
                   by_half(b, 82, op_slice_axis(g, scales, 1, 16, 16), 0));
  case Q3_K:
    scales = joined(b, fields(b, 96, 8, 4, 8), 16, fields(b, 104, 4, 2, 4));
    return scaled(b, by_half(b, 108, scales, 32),
                  joined(b, fields(b, 32, 64, 2, 32), 4, fields(b, 0, 32, 1, 32)), 4);
  case Q4_K:
    return with_six_bit_scales(b, fields(b, 16, 128, 4, 32));
  case Q5_K:
    return with_six_bit_scales(b,
                               joined(b, fields(b, 48, 128, 4, 32), 16, fields(b, 16, 32, 1, 32)));
  case Q6_K:
    return scaled(b, by_half(b, 208, signed_bytes_at(b, 192, 16), 0),
                  joined(b, fields(b, 0, 128, 4, 64), 16, fields(b, 128, 64, 2, 32)), 32);
  default:
    scales = joined(b, fields(b, 4, 4, 4, 1), 16, fields(b, 2, 2, 2, 1));
    return scaled(b, by_half(b, 0, scales, 32), uneven_levels(b, fields(b, 8, 128, 4, 16)), 0);
  }
}

static value *decode(blocks b, block_format format) {
  graph *g = b.graph;
  switch (format) {
  case Q4_0:
    return by_half(b, 0, fields(b, 2, 16, 4, 16), 8);
  case Q4_1:
    return op_add(g, by_half(b, 0, fields(b, 4, 16, 4, 16), 0), half_at(b, 2));
  case Q5_0:
    return by_half(b, 0, five_bits(b, 2), 16);
  case Q5_1:
    return op_add(g, by_half(b, 0, five_bits(b, 4), 0), half_at(b, 2));
  case Q8_0:
  case Q8_1:
    return by_half(b, 0, signed_bytes_at(b, format == Q8_0 ? 2 : 4, 32), 0);
  case Q8_K:
    return scaled(b, real_at(b, 0, WEFT_FLOAT32), signed_bytes_at(b, 4, 256), 0);
  case IQ4_NL:
    return by_half(b, 0, uneven_levels(b, fields(b, 2, 16, 4, 16)), 0);
  case TQ1_0: {
    value_list digits = VALUES(ternary_digits(b, 0, 32, 5), ternary_digits(b, 32, 16, 5),
                               ternary_digits(b, 48, 4, 4));
    return by_half(b, 52, op_concat(g, digits, 1), 1);
  }
  case TQ2_0:
    return by_half(b, 64, fields(b, 0, 64, 2, 32), 1);
  case MXFP4:
    return scaled(b, byte_scales(b, 1, false), float_levels(b, fields(b, 1, 16, 4, 16)), 0);
  case NVFP4:
    return scaled(b, byte_scales(b, 4, true), float_levels(b, fields(b, 4, 32, 4, 8)), 0);
  case Q1_0:
    return by_half(b, 0, mul_number(g, fields(b, 2, 16, 1, 1), 2), 1);
  case Q2_0:
    return by_half(b, 0, fields(b, 2, 16, 2, 1), 1);
  default:
    return decode_parts(b, format);
  }
}

static void import_dequantize_packed(onnx_node *n) {
  graph *g = n->graph;
  dim_table *t = g->dims;
  value *x = onnx_ranked_input(n, 0, 1, 1);
  onnx_require_attribute(n, "format");
  const block_format format = onnx_choice(n, "format", format_names, 0);
  const int_list shape = onnx_ints(n, "shape");
  const data_type type = onnx_type(n, "output_dtype", WEFT_FLOAT32);
  const dim elements = block_sizes[format].elements, bytes = block_sizes[format].bytes;
  if (x->type != WEFT_UINT8 || !type_is_float(type)) {
    graph_fail(g, WEFT_TYPE_ERROR, "it takes %s to %s, expected uint8 to a float",
               type_name(x->type), type_name(type));
  }
  if (shape.count == 0 || shape.items[shape.count - 1] % elements != 0) {
    graph_fail(g, WEFT_TYPE_ERROR, "shape must end in a multiple of %d for %s", (int)elements,
               format_names[format]);
  }
  const dim count = dim_floor_div(t, dim_product(t, shape.items, shape.count), elements);
  graph_require_equal(g, x->shape[0], dim_mul(t, count, bytes), "the number of bytes");
  const blocks b = {g, op_reshape(g, x, INTS(count, bytes))};
  if (graph_failed(g)) return;
  onnx_set_output(n, 0, op_cast(g, op_reshape(g, decode(b, format), shape), type));
}

/* Decodes rows of `width` elements, in the format that has this number in a GGUF file. */
static value *decode_rows(graph *g, value *rows, int64_t code, dim width) {
  static const struct {
    int code;
    block_format format;
  } known[] = {{2, Q4_0},  {6, Q5_0},    {8, Q8_0},    {13, Q5_K},
               {14, Q6_K}, {20, IQ4_NL}, {23, IQ4_XS}, {42, Q2_0}};
  const data_type plain = code == 0 ? WEFT_FLOAT32 : code == 1 ? WEFT_FLOAT16 : WEFT_BFLOAT16;
  int i = 0;
  while (i < COUNT_OF(known) && known[i].code != code) i++;
  const bool in_blocks = i < COUNT_OF(known);
  if (!in_blocks && code != 0 && code != 1 && code != 30) {
    return graph_fail(g, WEFT_NOT_SUPPORTED_ERROR, "packed_type %d is not supported", (int)code);
  }
  const dim elements = in_blocks ? block_sizes[known[i].format].elements : 1;
  const dim bytes = in_blocks ? block_sizes[known[i].format].bytes : type_bits(plain) / 8;
  graph_require_equal(g, width % elements, 0, "the remainder of K in blocks");
  graph_require_equal(g, size_from_end(rows, 1), width / elements * bytes, "the bytes in a row");
  const dim count = dim_mul(g->dims, size_between(g, rows, 0, rows->rank - 1), width / elements);
  const blocks b = {g, op_reshape(g, rows, INTS(count, bytes))};
  if (graph_failed(g)) return b.bytes;
  return in_blocks ? decode(b, known[i].format) : real_at(b, 0, plain);
}

/* By the operator's text, an index that is negative or past the table reads row 0. */
static void import_gather_packed(onnx_node *n) {
  graph *g = n->graph;
  value *table = onnx_ranked_input(n, 0, 2, 2), *indices = op_cast(g, onnx_input(n, 1), WEFT_INT64);
  const dim width = onnx_int_in(n, "K", 0, 1, INT32_MAX);
  const int64_t code = onnx_int_in(n, "packed_type", -1, 0, INT32_MAX);
  const data_type type = onnx_type(n, "output_dtype", WEFT_BFLOAT16);
  if (table->type != WEFT_UINT8) {
    graph_fail(g, WEFT_TYPE_ERROR, "the table is %s, expected uint8", type_name(table->type));
  }
  value *inside = op_lesser(g, indices, size_scalar(g, WEFT_INT64, table->shape[0]));
  value *rows =
      table_rows(g, table, op_where(g, inside, op_relu(g, indices), scalar_like(g, indices, 0)));
  dim_list shape = list_from(shape_of(indices));
  list_add(&shape, width);
  value *y = op_reshape(g, decode_rows(g, rows, code, width), LIST(shape));
  onnx_set_output(n, 0, op_cast(g, y, type));
}

const onnx_operator microsoft_gguf_operators[] = {
    {"GatherPacked", import_gather_packed, 1},
    {0},
};

const onnx_operator onnx_gguf_operators[] = {
    {"DequantizePacked", import_dequantize_packed, 29},
    {0},
};
