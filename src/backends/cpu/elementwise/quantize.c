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
      (size_t)(unpacked_bytes(&call->outputs[0]) + unpacked_bytes(&call->inputs[0]) +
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
  bool is_signed;
  tiling tiles;
  int64_t tasks;
} row_job;

static void dequantize_tile(void *context, const raw_plane *tile, int64_t rows, int64_t columns) {
  const row_job *job = context;
  job->kernels->rows_to_floats(tile, rows, columns, job->is_signed);
}

static void dequantize_share(void *context, int64_t task, int thread) {
  (void)thread;
  row_job *job = context;
  tiling_visit(&job->tiles, task, job->tasks, dequantize_tile, job);
}

static bool dequantize_rows(const step_call *call, tensor *operands) {
  enum { SHORTEST_ROW = 16, TILE = 8192 };
  const tensor *x = &operands[ELEMENTS];
  if (type_bits(x->type) != 8 || tensor_count(x) == 0) return false;
  tensors_coalesce(operands, OPERAND_COUNT);
  const int last = x->rank - 1;
  if (x->shape[last] < SHORTEST_ROW || x->strides[last] != 1 ||
      operands[SCALES].strides[last] != 0 || operands[ZEROS].strides[last] != 0) {
    return false;
  }
  row_job job = {cpu_kernels_of(call->step->device)->bytes, type_is_signed(x->type)};
  tiling_init(&job.tiles, operands, OPERAND_COUNT, last - 1, TILE, TILE);
  job.tasks = cpu_task_count(call, tensor_count(x), 0.4);
  team_run(call->threads, job.tasks, dequantize_share, &job);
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
  split_blocks(operands);
  if (!quantizes && dequantize_rows(call, operands)) return WEFT_OK;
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
  typed_map_add_step(l, quantizes ? &quantize_kind : &dequantize_kind, n, 0);
  return true;
}
