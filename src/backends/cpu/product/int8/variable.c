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

enum { RUN = 16 }; /* A loop of this fixed length is one that compilers turn into vectors. */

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

static inline void widen_run(int16_t *restrict to, const uint8_t *restrict x, uint8_t flip,
                             int16_t zero) {
  for (int i = 0; i < RUN; i++) to[i] = (int16_t)((x[i] ^ flip) - zero);
}

/* Row or column `line` as units that are `pitch` elements apart. */
static void widen_line(const operand *o, int64_t line, int64_t depth, int16_t *to, int64_t pitch) {
  const uint8_t *x = o->data + line * o->strides[0], *z = o->zeros + line * o->zero_strides[0];
  const int64_t stride = o->strides[1], zero_stride = o->zero_strides[1];
  const uint8_t flip = o->flip;
  int64_t k = 0;
  for (; stride == 1 && zero_stride == 0 && k + RUN <= depth; k += RUN) {
    int16_t run[RUN];
    widen_run(pitch == 2 ? to + k : run, x + k, flip, (int16_t)(*z ^ flip));
    for (int64_t i = 0; pitch != 2 && i < RUN; i += 2) {
      memcpy(to + (k + i) / 2 * pitch, run + i, UNIT_BYTES);
    }
  }
  for (; k < depth; k++) {
    to[(k >> 1) * pitch + (k & 1)] =
        (int16_t)((x[k * stride] ^ flip) - (z[k * zero_stride] ^ flip));
  }
  if (depth % 2) to[depth / 2 * pitch + 1] = 0;
}

static inline void pair_runs(int16_t *restrict to, const uint8_t *restrict upper,
                             const uint8_t *restrict lower, uint8_t flip,
                             const int16_t *restrict zeros) {
  for (int64_t i = 0; i < RUN; i++) {
    to[2 * i] = (int16_t)((upper[i] ^ flip) - zeros[i]);
    to[2 * i + 1] = (int16_t)((lower[i] ^ flip) - zeros[i]);
  }
}

/* `count` columns from `first` on, as a panel whose units are `pitch` elements apart. */
static void widen_columns(const operand *o, int64_t first, int64_t count, int64_t depth,
                          int16_t *to, int64_t pitch) {
  const bool has_runs = o->strides[0] == 1 && o->zero_strides[1] == 0 && depth % 2 == 0;
  int64_t at = 0;
  for (; has_runs && at + RUN <= count; at += RUN) {
    int16_t zeros[RUN];
    for (int i = 0; i < RUN; i++) {
      zeros[i] = (int16_t)(o->zeros[(first + at + i) * o->zero_strides[0]] ^ o->flip);
    }
    for (int64_t k = 0; k < depth; k += 2) {
      const uint8_t *x = o->data + first + at + k * o->strides[1];
      pair_runs(to + k / 2 * pitch + 2 * at, x, x + o->strides[1], o->flip, zeros);
    }
  }
  for (; at < count; at++) widen_line(o, first + at, depth, to + 2 * at, pitch);
}

static int64_t depth_of(const step_call *call) {
  return call->inputs[LEFT].shape[call->inputs[LEFT].rank - 1];
}

static int64_t units_of(const step_call *call) {
  return ceil_div(depth_of(call), 2);
}

static int64_t panel_width(const step_call *call) {
  const cpu_kernels *kernels = cpu_kernels_of(call->step->device);
  return (int64_t)kernels->int8_gemm->vectors * kernels->lanes;
}

static weft_status measure(step_call *call, product_work *out_work) {
  const tensor *out = call->outputs;
  const double depth = (double)depth_of(call), width = (double)panel_width(call);
  *out_work = (product_work){tensor_span(out, 0, out->rank - 2),
                             out->shape[out->rank - 2],
                             ceil_div(out->shape[out->rank - 1], panel_width(call)),
                             BLOCK_ROWS,
                             (depth + 8) * width / 32,
                             .row_cycles = depth,
                             .panel_cycles = depth * width};
  call->scratch_bytes = (uint64_t)units_of(call) * sizeof(int64_t);
  call->flops = 2.0 * (double)tensor_count(out) * depth;
  return WEFT_OK;
}

/* A thread's scratch has the sums, a panel of the right operand, and a block of the left. */
static uint64_t size_scratch(step_call *call, int64_t rows) {
  return (uint64_t)(BLOCK_ROWS * INT8_MOST_COLUMNS + (INT8_MOST_COLUMNS + rows) * units_of(call)) *
         UNIT_BYTES;
}

static int16_t *wide_panel(const step_call *call, int thread) {
  return (int16_t *)((int32_t *)step_thread_scratch(call, thread) + BLOCK_ROWS * INT8_MOST_COLUMNS);
}

static int16_t *wide_row(const step_call *call, int thread, int64_t row) {
  return wide_panel(call, thread) + 2 * units_of(call) * (INT8_MOST_COLUMNS + row);
}

static void start(step_call *call) {
  int8_place_units(call->scratch, 0, units_of(call));
}

static void widen_rows(const step_call *call, const product_block *block) {
  if (depth_of(call) == 0) return;
  const operand left = operand_of(call, LEFT, block->batch);
  for (int64_t i = 0; i < block->rows; i++) {
    widen_line(&left, block->row + i, depth_of(call), wide_row(call, block->thread, i), 2);
  }
}

static void multiply(const step_call *call, const product_block *block) {
  static const int32_t zeros[INT8_MOST_COLUMNS];
  const cpu_kernels *kernels = cpu_kernels_of(call->step->device);
  const tensor *out = call->outputs;
  const int64_t height = out->shape[out->rank - 2], columns = out->shape[out->rank - 1];
  const int64_t rows = block->rows, depth = depth_of(call), widest = panel_width(call);
  int32_t *result = (int32_t *)out->data + (block->batch * height + block->row) * columns;
  if (depth == 0) {
    if (block->first_panel == 0) memset(result, 0, (size_t)(rows * columns) * sizeof *result);
    return;
  }
  int32_t *sums = step_thread_scratch(call, block->thread);
  int16_t *panel = wide_panel(call, block->thread);
  const operand right = operand_of(call, RIGHT, block->batch);
  const uint8_t *a[BLOCK_ROWS + INT8_TILE_ROWS];
  for (int64_t i = 0; i < rows; i++) a[i] = (const uint8_t *)wide_row(call, block->thread, i);
  int8_repeat_last_row(a, rows);
  for (int64_t column = block->first_panel * widest; column < block->end_panel * widest;
       column += widest) {
    const int64_t count = min_i64(widest, columns - column),
                  width = round_up(count, kernels->lanes);
    widen_columns(&right, column, count, depth, panel, 2 * width);
    kernels->int8_gemm->panels[UNIT_PAIRS][width / kernels->lanes - 1](
        &(int8_panel){a, rows, call->scratch, units_of(call), (const char *)panel, zeros, sums,
                      (uintptr_t)panel});
    kernels->copy->block(&(raw_plane){(char *)(result + column), columns, 1},
                         &(raw_plane){(char *)sums, width, 1}, rows, count, sizeof *sums);
  }
}

static const product_method method = {PRODUCT_KIND("integer matmul", product_state, NULL),
                                      measure,
                                      size_scratch,
                                      start,
                                      widen_rows,
                                      multiply};

bool cpu_lower_int8_matmul(lowering *l, const node *n) {
  if (n->op != OP_MATMUL_INTEGER || type_bits(n->inputs.items[LEFT]->type) != 8 ||
      type_bits(n->inputs.items[RIGHT]->type) != 8) {
    return false;
  }
  typed_map_add_step(l, &method.kind, n, 0);
  return true;
}
