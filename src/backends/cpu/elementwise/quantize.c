#include "backends/cpu/elementwise/quantize.h"

#include "backends/cpu/common/families.h"
#include "backends/cpu/elementwise/affine.h"
#include "backends/cpu/parallel/tasks.h"
#include "backends/cpu/parallel/tiling.h"
#include "base/integer.h"

enum { RESULT, ELEMENTS, SCALES, ZEROS, OPERAND_COUNT };

static bool is_nibble(data_type type) {
  return type_bits(type) == 4;
}

/* 4-bit elements are worked on as bytes. */
static data_type working_type(data_type type) {
  if (!is_nibble(type)) return type;
  return type_is_signed(type) ? WEFT_INT8 : WEFT_UINT8;
}

dequantize_kernel *dequantizer(const typed_run *r, data_type type) {
  return r->kernels->quantize->dequantize[size_class(working_type(type))][type_is_signed(type)];
}

static void quantize_run(const typed_run *r) {
  data_type type = *(const data_type *)r->context;
  r->kernels->quantize->quantize[size_class(working_type(type))][type_is_signed(type)](
      r->out, r->in[0], r->in[1], r->in[2], r->count, (float)type_lowest(type),
      (float)type_highest(type));
}

static void dequantize_run(const typed_run *r) {
  dequantizer(r, *(const data_type *)r->context)(r->out, r->in[0], r->in[1], r->in[2], r->count);
}

tensor zero_points_or_zero(const tensor *zeros, const tensor *scales, data_type type) {
  static const int64_t zero = 0;
  tensor absent = {.type = working_type(type), .data = (void *)&zero};
  return tensor_present(zeros) ? *zeros : tensor_broadcast(&absent, scales->rank, scales->shape);
}

/* Gives each axis a second one for the place inside a block, so that the scales broadcast. */
static void split_blocks(tensor *operands) {
  tensor whole = operands[RESULT], blocks = operands[SCALES];
  for (int i = 0; i < OPERAND_COUNT; i++) {
    tensor old = operands[i], *t = &operands[i];
    t->rank = 0;
    for (int axis = 0; axis < whole.rank; axis++) {
      int64_t count = blocks.shape[axis], size = whole.shape[axis] / count;
      if (count > 1) {
        t->shape[t->rank] = count;
        t->strides[t->rank++] = old.strides[axis] * (i < SCALES ? size : 1);
      }
      if (size > 1) {
        t->shape[t->rank] = size;
        t->strides[t->rank++] = i < SCALES ? old.strides[axis] : 0;
      }
    }
  }
}

static int64_t unpacked_bytes(const tensor *t) {
  return tensor_present(t) && is_nibble(t->type) ? round_up(tensor_count(t), 2) : 0;
}

static weft_status bind_conversion(step_call *call) {
  call->scratch_bytes =
      (uint64_t)(unpacked_bytes(&call->outputs[0]) + unpacked_bytes(&call->inputs[0]) +
                 unpacked_bytes(&call->inputs[2]));
  return typed_map_bind(call);
}

/* Whether the step is between dense floats and bytes, with one plain scale. */
static bool is_plain(const step_call *call) {
  const tensor *in = call->inputs;
  const tensor *bytes = call->step->node->op == OP_QUANTIZE_LINEAR ? call->outputs : in;
  return type_bits(bytes->type) == 8 && tensor_is_dense(in) && tensor_count(&in[1]) == 1 &&
         is_plain_scale(*(const float *)in[1].data);
}

static void convert_plainly(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const step_call *call = context;
  const struct bytes_kernels *kernels = cpu_kernels_of(call->step->device)->bytes;
  const tensor *in = call->inputs, *out = call->outputs;
  const bool quantizes = call->step->node->op == OP_QUANTIZE_LINEAR;
  const data_type type = quantizes ? out->type : in->type;
  affine a = {*(const float *)in[1].data,
              tensor_present(&in[2]) ? (int32_t)element_int(type, in[2].data, 0) : 0,
              flip_of(type)};
  row_transfer t = {(const char *)in->data + type_bytes(in->type, begin),
                    (char *)out->data + type_bytes(out->type, begin), 1, end - begin};
  (quantizes ? kernels->floats_to_bytes : kernels->bytes_to_floats)(&t, a);
}

/* Rows of bytes that each have one scale and zero point, which then need not be spread out. */
typedef struct {
  const struct bytes_kernels *kernels;
  row_levels levels;
} row_job;

static void dequantize_tile(void *context, const raw_plane *tile, int64_t rows, int64_t columns) {
  const row_job *job = context;
  job->kernels->rows_to_floats(tile, rows, columns, job->levels);
}

static void quantize_tile(void *context, const raw_plane *tile, int64_t rows, int64_t columns) {
  const row_job *job = context;
  const data_type type = job->levels == ROW_OF_INT8 ? WEFT_INT8 : WEFT_UINT8;
  for (int64_t r = 0; r < rows; r++) {
    const affine a = {((const float *)tile[SCALES].data)[r * tile[SCALES].row_stride],
                      (int32_t)element_int(type, tile[ZEROS].data + r * tile[ZEROS].row_stride, 0),
                      flip_of(type)};
    const row_transfer t = {(const float *)tile[ELEMENTS].data + r * tile[ELEMENTS].row_stride,
                            tile[RESULT].data + r * tile[RESULT].row_stride, 1, columns};
    job->kernels->floats_to_bytes(&t, a);
  }
}

/* In elements: the shortest rows of bytes and of floats that are worth a call each, and a tile. */
enum { SHORTEST_ROW = 16, SHORTEST_FLOAT_ROW = 128, TILE = 8192 };

static void run_rows(const step_call *call, const tensor *operands, tile_function *convert,
                     row_levels levels) {
  row_job job = {cpu_kernels_of(call->step->device)->bytes, levels};
  tiling tiles;
  tiling_init(&tiles, operands, OPERAND_COUNT, operands->rank - 2, TILE, TILE);
  const int64_t tasks = cpu_task_count(call, tensor_count(call->outputs), 0.4);
  tiling_run(&tiles, call->threads, tasks, convert, &job);
}

static bool are_plain_scales(const tensor *scales) {
  if (!tensor_is_dense(scales)) return false;
  for (int64_t i = tensor_count(scales); i-- > 0;) {
    if (!is_plain_scale(((const float *)scales->data)[i])) return false;
  }
  return true;
}

/* `type` is the quantised one. The kernel that quantises knows only the range of a whole byte. */
static bool convert_rows(const step_call *call, tensor *operands, bool quantizes, data_type type) {
  const tensor *x = &operands[ELEMENTS];
  if (type_bits(quantizes ? type : x->type) != 8 || tensor_count(x) == 0) return false;
  tensors_coalesce(operands, OPERAND_COUNT);
  const int last = x->rank - 1;
  if (x->shape[last] < SHORTEST_ROW || x->strides[last] != 1 ||
      operands[SCALES].strides[last] != 0 || operands[ZEROS].strides[last] != 0) {
    return false;
  }
  if (quantizes && (x->shape[last] < SHORTEST_FLOAT_ROW || !are_plain_scales(&call->inputs[1])))
    return false;
  run_rows(call, operands, quantizes ? quantize_tile : dequantize_tile,
           type_is_signed(type) ? ROW_OF_INT8 : ROW_OF_UINT8);
  return true;
}

static weft_status run_halves(step_call *call) {
  const tensor *in = call->inputs;
  tensor operands[] = {*call->outputs, in[0], in[1], zero_points_or_zero(&in[2], &in[1], in->type)};
  for (int i = 0; i < OPERAND_COUNT; i++) operands[i].shape[1] = in->shape[1];
  run_rows(call, operands, dequantize_tile, ROW_OF_HALVES);
  return WEFT_OK;
}

static const step_kind halves_kind = {.name = "dequantize halves", .run = run_halves};

/* The bytes of which `op` and `operand` make `v`, element for element; or NULL. */
static const value *bytes_behind(const value *v, op_id op, double operand) {
  const node *n = value_made_by(v, op);
  double x;
  const bool matches = n && value_scalar(n->inputs.items[1], &x) && x == operand &&
                       value_same_shape(n->inputs.items[0], v);
  return matches ? n->inputs.items[0] : NULL;
}

/* Rows with one scale each, whose levels are the low halves of some bytes and then their high
 * halves, as in GGUF's blocks. The step reads those bytes. */
static bool lower_halves(lowering *l, const node *n) {
  graph *g = l->graph;
  const value *x = n->inputs.items[0], *scales = n->inputs.items[1];
  if (x->type != WEFT_UINT8 || x->rank != 2 || scales->shape[0] != x->shape[0] ||
      scales->shape[1] != 1) {
    return false;
  }
  const value *levels = value_made_by(x, OP_RESHAPE) ? x->producer->inputs.items[0] : x;
  const node *join = value_made_by(levels, OP_CONCAT);
  if (!join || join->inputs.count != 2 || levels->shape[levels->rank - 1] != x->shape[1]) {
    return false;
  }
  view low = view_strided(g, join->inputs.items[0]), high = view_strided(g, join->inputs.items[1]);
  const value *bytes = bytes_behind(low.base, OP_BITWISE_AND, 15);
  const dim count = low.shape[low.rank - 1];
  if (!bytes || bytes != bytes_behind(high.base, OP_SHIFT_RIGHT, 4) ||
      !view_same_layout(&low, &high) || !dim_is_static(count) || count > TILE ||
      2 * count != x->shape[1] || !view_reshape(g, &low, INTS(x->shape[0], count)) ||
      low.strides[1] != 1) {
    return false;
  }
  const view source = view_dense(g, bytes);
  low.base = source.base;
  low.offset = dim_add(g->dims, low.offset, source.offset);
  step *s = typed_map_add_step(l, &halves_kind, n, 0);
  if (s) s->inputs[0] = low;
  return true;
}

static weft_status run_conversion(step_call *call) {
  if (is_plain(call)) {
    cpu_for_ranges(call, tensor_count(call->outputs), 0.4, convert_plainly, call);
    return WEFT_OK;
  }
  const struct quantize_kernels *kernels = cpu_kernels_of(call->step->device)->quantize;
  const tensor *in = call->inputs, *out = call->outputs;
  bool quantizes = call->step->node->op == OP_QUANTIZE_LINEAR;
  data_type type = quantizes ? out->type : in->type;
  tensor operands[] = {*out, in[0], in[1], zero_points_or_zero(&in[2], &in[1], type)};
  uint8_t *bytes = call->scratch;
  for (int i = 0; i < OPERAND_COUNT; i++) {
    int64_t count = unpacked_bytes(&operands[i]);
    if (count == 0) continue;
    if (i == RESULT) {
      bytes[count - 1] = 0;
    } else {
      kernels->unpack_nibbles(bytes, operands[i].data, count / 2, type_is_signed(type) ? 8 : 0);
    }
    operands[i].type = working_type(type);
    operands[i].data = bytes;
    bytes += count;
  }
  operands[ZEROS] = tensor_broadcast(&operands[ZEROS], in[1].rank, in[1].shape);
  split_blocks(operands);
  if (convert_rows(call, operands, quantizes, type)) return WEFT_OK;
  typed_map(call, operands, OPERAND_COUNT, quantizes ? quantize_run : dequantize_run, &type);
  if (is_nibble(out->type))
    kernels->pack_nibbles(out->data, call->scratch, unpacked_bytes(out) / 2);
  return WEFT_OK;
}

int blocked_axes(const node *n) {
  const value *x = n->inputs.items[0], *scale = n->inputs.items[1];
  int count = 0;
  for (int i = 0; i < x->rank; i++) count += scale->shape[i] != 1 && scale->shape[i] != x->shape[i];
  return count;
}

static const step_kind quantize_kind = {
    .name = "quantize", .bind = bind_conversion, .run = run_conversion};
static const step_kind dequantize_kind = {
    .name = "dequantize", .bind = bind_conversion, .run = run_conversion};

bool cpu_lower_quantization(lowering *l, const node *n) {
  bool quantizes = n->op == OP_QUANTIZE_LINEAR;
  if (!quantizes && n->op != OP_DEQUANTIZE_LINEAR) return false;
  const value *x = n->inputs.items[0];
  data_type type = quantizes ? n->outputs.items[0]->type : x->type;
  if (n->inputs.items[1]->type != WEFT_FLOAT32 || (quantizes && x->type != WEFT_FLOAT32) ||
      type == WEFT_BOOL || type_bits(type) > (quantizes ? 16 : 32) ||
      x->rank + blocked_axes(n) > MAX_RANK) {
    return false;
  }
  if (!quantizes && lower_halves(l, n)) return true;
  step *s = typed_map_add_step(l, quantizes ? &quantize_kind : &dequantize_kind, n, 0);
  /* No view spreads 4-bit elements, so the step does once it has unpacked them. */
  const node *spread = value_made_by(n->inputs.items[2], OP_EXPAND);
  if (s && spread && is_nibble(type)) s->inputs[2] = view_dense(l->graph, spread->inputs.items[0]);
  return true;
}
