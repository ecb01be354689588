/* matmulInteger in full: weights that come with each run, batches of them, and any zero points.
 * Each task widens both operands, less their zero points, into pairs of 16 bits. */
#include <string.h>

#include "backends/cpu/common/families.h"
#include "backends/cpu/elementwise/typed_map.h"
#include "backends/cpu/kernels/copy.h"
#include "backends/cpu/parallel/tasks.h"
#include "backends/cpu/product/int8/step.h"
#include "base/integer.h"

enum { LEFT, RIGHT, ZERO_POINTS };

enum { BLOCK_ROWS = 4 * INT8_ROW_MULTIPLE };

typedef struct {
  const uint8_t *data, *zeros;
  int64_t strides[2], zero_strides[2]; /* across the depth, then along it */
  uint8_t flip;
} operand;

static operand operand_of(const step_call *call, int side, int64_t batch) {
  static const uint8_t zero = 0;
  const tensor *own = &call->inputs[side], *zeros = &call->inputs[ZERO_POINTS + side];
  tensor like = call->outputs[0];
  int rank = like.rank, across = rank - 2 + side, along = rank - 1 - side;
  like.shape[along] = call->inputs[LEFT].shape[call->inputs[LEFT].rank - 1];
  tensor x = tensor_broadcast(own, rank, like.shape);
  tensor z = tensor_broadcast(tensor_present(zeros) ? zeros : &(tensor){.data = (void *)&zero},
                              rank, like.shape);
  return (operand){(const uint8_t *)x.data + tensor_offset(&x, 0, rank - 2, batch),
                   (const uint8_t *)z.data + tensor_offset(&z, 0, rank - 2, batch),
                   {x.strides[across], x.strides[along]},
                   {z.strides[across], z.strides[along]},
                   flip_of(own->type)};
}

/* Row or column `line` as units that are `pitch` elements apart. */
static void widen_line(const operand *o, int64_t line, int64_t depth, int16_t *to, int64_t pitch) {
  const uint8_t *x = o->data + line * o->strides[0], *z = o->zeros + line * o->zero_strides[0];
  const int64_t stride = o->strides[1], zero_stride = o->zero_strides[1];
  const uint8_t flip = o->flip;
  for (int64_t k = 0; k < depth; k++) {
    to[(k >> 1) * pitch + (k & 1)] =
        (int16_t)((x[k * stride] ^ flip) - (z[k * zero_stride] ^ flip));
  }
  if (depth % 2) to[depth / 2 * pitch + 1] = 0;
}

static int64_t depth_of(const step_call *call) {
  return call->inputs[LEFT].shape[call->inputs[LEFT].rank - 1];
}

/* A thread's scratch has the sums, a panel of the right operand, and a block of the left. */
static weft_status bind(step_call *call) {
  int64_t units = ceil_div(depth_of(call), 2);
  call->thread_scratch_bytes =
      (size_t)(BLOCK_ROWS * INT8_MOST_COLUMNS + (INT8_MOST_COLUMNS + BLOCK_ROWS) * units) *
      UNIT_BYTES;
  call->scratch_bytes = (size_t)units * sizeof(int64_t);
  call->flops = 2.0 * (double)tensor_count(call->outputs) * (double)depth_of(call);
  return WEFT_OK;
}

static void multiply_block(const step_call *call, int64_t batch, int64_t first_row, int32_t *sums) {
  static const int32_t zeros[INT8_MOST_COLUMNS];
  const cpu_kernels *kernels = cpu_kernels_of(call->step->device);
  const tensor *out = call->outputs;
  const int64_t height = out->shape[out->rank - 2], columns = out->shape[out->rank - 1];
  const int64_t rows = min_i64(BLOCK_ROWS, height - first_row), depth = depth_of(call);
  const int64_t units = ceil_div(depth, 2), widest = kernels->int8_gemm->vectors * kernels->lanes;
  int16_t *panel = (int16_t *)(sums + BLOCK_ROWS * INT8_MOST_COLUMNS);
  int16_t *block = panel + 2 * units * INT8_MOST_COLUMNS;
  operand left = operand_of(call, LEFT, batch), right = operand_of(call, RIGHT, batch);
  const uint8_t *a[BLOCK_ROWS + INT8_TILE_ROWS];
  for (int64_t i = 0; i < rows; i++) {
    widen_line(&left, first_row + i, depth, block + 2 * units * i, 2);
    a[i] = (const uint8_t *)(block + 2 * units * i);
  }
  int8_repeat_last_row(a, rows);
  int32_t *result = (int32_t *)out->data + (batch * height + first_row) * columns;
  for (int64_t column = 0; column < columns; column += widest) {
    int64_t count = min_i64(widest, columns - column), width = round_up(count, kernels->lanes);
    for (int64_t i = 0; i < count; i++)
      widen_line(&right, column + i, depth, panel + 2 * i, 2 * width);
    kernels->int8_gemm->panels[UNIT_PAIRS][width / kernels->lanes - 1](&(int8_panel){
        a, rows, call->scratch, units, (const char *)panel, zeros, sums, (uintptr_t)panel});
    kernels->copy->block(&(raw_plane){(char *)(result + column), columns, 1},
                         &(raw_plane){(char *)sums, width, 1}, rows, count, sizeof *sums);
  }
}

static void multiply_blocks(void *context, int64_t begin, int64_t end, int thread) {
  const step_call *call = context;
  int64_t blocks = ceil_div(call->outputs->shape[call->outputs->rank - 2], BLOCK_ROWS);
  for (int64_t i = begin; i < end; i++) {
    multiply_block(call, i / blocks, i % blocks * BLOCK_ROWS, step_thread_scratch(call, thread));
  }
}

static weft_status run(step_call *call) {
  const tensor *out = call->outputs;
  int64_t blocks =
      tensor_span(out, 0, out->rank - 2) * ceil_div(out->shape[out->rank - 2], BLOCK_ROWS);
  if (depth_of(call) == 0) {
    memset(out->data, 0, tensor_bytes(out));
  } else {
    int8_place_units(call->scratch, 0, ceil_div(depth_of(call), 2));
    cpu_for_ranges(call, blocks, call->flops / 16 / (double)blocks, multiply_blocks, call);
  }
  return WEFT_OK;
}

static const step_kind variable_kind = {.name = "integer matmul", .bind = bind, .run = run};

bool cpu_lower_int8_matmul(lowering *l, const node *n) {
  if (n->op != OP_MATMUL_INTEGER || type_bits(n->inputs.items[LEFT]->type) != 8 ||
      type_bits(n->inputs.items[RIGHT]->type) != 8) {
    return false;
  }
  typed_map_add_step(l, &variable_kind, n, 0);
  return true;
}
