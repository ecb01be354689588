#include "backends/cpu/product/compressed/step.h"

#include <string.h>

#include "backends/cpu/parallel/tasks.h"
#include "backends/cpu/product/float/step.h"

/* More rows than this pay for expanding a slice of a panel once, for the float kernels. */
enum { MOST_GEMV_ROWS = 4 };

typedef struct {
  gemm_split split; /* of the bands, unless the weights are expanded */
  tensor rows;      /* the input without its last axis */
  int64_t row_count;
  bool expands;
  /* If so: */
  int64_t blocks_in_slice;
  size_t pointers_at; /* in a thread's own scratch, after the floats */
  /* If not, the rows are prepared in the step's scratch. A band is the rows of one tile. */
  int64_t row_bytes, band_height;
} compressed_state;

/* One panel of `columns` and `depth`, as the float kernels see it once it is expanded. */
static weight_layout expanded_layout(const step *s, int64_t depth, int64_t columns) {
  const cpu_kernels *kernels = cpu_kernels_of(s->device);
  return weight_layout_of(kernels, depth, columns, kernels->compressed->width / kernels->lanes);
}

static int64_t prepared_row_bytes(const compressed_matrix *m) {
  if (!m->takes_bytes) return m->blocks * (m->block_depth + 1) * (int64_t)sizeof(float);
  return m->blocks * m->block_depth / group_depth_of(m->block_depth) * (int64_t)sizeof(byte_group);
}

static weft_status bind(step_call *call) {
  compressed_state *s = call->state;
  const compressed_step *c = call->step->compiled;
  const compressed_matrix *m = &c->matrix;
  s->rows = call->inputs[PRODUCT_INPUT];
  s->rows.rank--;
  tensors_coalesce(&s->rows, 1);
  s->row_count = tensor_count(&s->rows);
  s->expands = s->row_count > MOST_GEMV_ROWS && !m->takes_bytes;
  weight_layout layout = expanded_layout(call->step, m->depth, m->columns);
  s->split = gemm_split_of(call, &layout, 1, s->row_count);
  call->flops = 2.0 * (double)tensor_count(&call->outputs[0]) * (double)m->depth;
  call->thread_scratch_bytes = PROGRAM_SCRATCH_BYTES;
  if (s->expands) {
    s->blocks_in_slice = ceil_div(m->blocks, ceil_div(m->depth, SLICE_DEPTH));
    int64_t floats = layout.width * (s->blocks_in_slice * m->block_depth + 1);
    s->pointers_at = round_up(floats * (int64_t)sizeof(float), MEMORY_ALIGNMENT);
    call->thread_scratch_bytes += s->pointers_at + s->split.most_rows * sizeof(float *);
    return WEFT_OK;
  }
  s->row_bytes = prepared_row_bytes(m);
  s->band_height = m->takes_bytes ? c->kernels->byte_rows : 1;
  s->split.rows = ceil_div(s->row_count, s->band_height);
  call->scratch_bytes = (size_t)(s->row_count * s->row_bytes);
  return WEFT_OK;
}

static const float *input_row(const step_call *call, int64_t row) {
  const tensor *rows = &((const compressed_state *)call->state)->rows;
  return (const float *)call->inputs[PRODUCT_INPUT].data + tensor_offset(rows, 0, rows->rank, row);
}

static compressed_panel panel_at(const step_call *call, int64_t index) {
  const compressed_step *c = call->step->compiled;
  const compressed_matrix *m = &c->matrix;
  return (compressed_panel){(const char *)call->step->packed + index * m->blocks * c->block_bytes,
                            m->blocks, m->block_depth, m->zero_stride ? NULL : c->shared_zeros};
}

static const float *bias_at(const step_call *call, int64_t column) {
  const tensor *bias = &call->inputs[PRODUCT_BIAS];
  return tensor_present(bias) ? (const float *)bias->data + column : NULL;
}

/* ---- Weights expanded in registers ---- */

/* The rows that do not fill a band are tiles of their own. */
static int64_t tile_height(const compressed_state *s, int64_t row) {
  return row < s->row_count - s->row_count % s->band_height ? s->band_height : 1;
}

static void prepare_rows(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const step_call *call = context;
  const compressed_state *s = call->state;
  const compressed_step *c = call->step->compiled;
  const compressed_matrix *m = &c->matrix;
  const compressed_panel panel = panel_at(call, 0);
  for (int64_t row = begin; row < end; row++) {
    int64_t height = tile_height(s, row), place = row % height;
    void *tile = (char *)call->scratch + (row - place) * s->row_bytes;
    if (m->takes_bytes) {
      c->kernels->round_row(&panel, input_row(call, row), m->depth, (byte_group *)tile + place,
                            height);
      continue;
    }
    size_t bytes = (size_t)m->depth * sizeof(float);
    memcpy(tile, input_row(call, row), bytes);
    memset((char *)tile + bytes, 0, (size_t)s->row_bytes - bytes);
    c->kernels->prepare_row(m->form, tile, m->blocks, m->block_depth);
  }
}

static void multiply_panel(const step_call *call, int64_t index, int64_t begin, int64_t end) {
  const compressed_state *s = call->state;
  const compressed_step *c = call->step->compiled;
  const compressed_matrix *m = &c->matrix;
  const compressed_panel panel = panel_at(call, index);
  const int64_t column = index * c->kernels->width;
  compressed_function *single =
      m->takes_bytes ? c->kernels->byte_gemv[c->has_dot_product] : c->kernels->gemv[m->form];
  for (int64_t row = begin, height; row < end; row += height) {
    compressed_tile tile = {(const char *)call->scratch + row * s->row_bytes, bias_at(call, column),
                            (float *)call->outputs[0].data + row * m->columns + column, m->columns,
                            min_i64(c->kernels->width, m->columns - column)};
    height = tile_height(s, row);
    (height > 1 ? c->kernels->byte_gemm[c->has_dot_product] : single)(&panel, &tile);
  }
}

/* An epilogue covers about this many results at a time, while they are in the cache. */
enum { EPILOGUE_RESULTS = 4096 };

static void run_direct_task(void *context, int64_t task, int thread) {
  const step_call *call = context;
  const compressed_state *s = call->state;
  const compressed_step *c = call->step->compiled;
  gemm_block block;
  const int64_t band = gemm_split_task(&s->split, task, &block).row;
  const int64_t begin = band * s->band_height, width = c->kernels->width;
  const int64_t rows = min_i64(s->row_count - begin, block.rows * s->band_height);
  for (int64_t panel = block.first_panel, done = panel * width; panel < block.end_panel; panel++) {
    multiply_panel(call, panel, begin, begin + rows);
    int64_t columns = min_i64((panel + 1) * width, c->matrix.columns) - done;
    if (rows * columns < EPILOGUE_RESULTS && panel + 1 < block.end_panel) continue;
    epilogue_finish(call, begin, rows, done, columns, step_thread_scratch(call, thread));
    done += columns;
  }
}

/* ---- Weights expanded in the cache ---- */

/* The float kernels take a last panel in rows no wider than it needs. */
static void close_up(const weight_layout *layout, float *floats) {
  for (int64_t k = 1; layout->padded_columns < layout->width && k < layout->depth; k++) {
    memmove(floats + k * layout->padded_columns, floats + k * layout->width,
            (size_t)layout->padded_columns * sizeof(float));
  }
}

static void multiply_slices(const step_call *call, gemm_block b, compressed_panel panel,
                            float *floats, const float **a) {
  const compressed_state *s = call->state;
  const compressed_step *c = call->step->compiled;
  const compressed_matrix *m = &c->matrix;
  const float *bias = bias_at(call, b.column);
  weight_layout layout = *b.layout;
  b.layout = &layout;
  for (int64_t block = 0; block < m->blocks; block += panel.blocks) {
    panel.blocks = min_i64(s->blocks_in_slice, m->blocks - block);
    layout.depth = min_i64(panel.blocks * m->block_depth, m->depth - block * m->block_depth);
    c->kernels->expand[m->form](&panel, floats);
    close_up(&layout, floats);
    float *packed_bias = floats + weights_bias_offset(&layout);
    memset(packed_bias, 0, (size_t)layout.width * sizeof(float));
    if (bias) memcpy(packed_bias, bias, (size_t)layout.columns * sizeof(float));
    b.accumulate = block > 0;
    b.call = block + panel.blocks == m->blocks ? call : NULL;
    gemm_run_block(&b);
    for (int64_t i = 0; i < b.rows; i++) a[i] += layout.depth - (b.call ? m->depth : 0);
    panel.data += panel.blocks * c->block_bytes;
  }
}

static void run_expanding_task(void *context, int64_t task, int thread) {
  const step_call *call = context;
  const compressed_state *s = call->state;
  const compressed_step *c = call->step->compiled;
  const compressed_matrix *m = &c->matrix;
  const int64_t width = c->kernels->width;
  float *floats = product_thread_scratch(call, thread);
  const float **a = (const float **)((char *)floats + s->pointers_at);
  gemm_block whole;
  const int64_t row = gemm_split_task(&s->split, task, &whole).row;
  for (int64_t i = 0; i < whole.rows; i++) a[i] = input_row(call, row + i);
  for (int64_t i = whole.first_panel; i < whole.end_panel; i++) {
    weight_layout layout = expanded_layout(call->step, 0, min_i64(width, m->columns - i * width));
    gemm_block b = {&layout,
                    floats,
                    .end_panel = 1,
                    .a = a,
                    .rows = whole.rows,
                    .segments = 1,
                    .c = (float *)call->outputs[0].data + row * m->columns + i * width,
                    .c_stride = m->columns,
                    .row = row,
                    .column = i * width,
                    .scratch = step_thread_scratch(call, thread)};
    multiply_slices(call, b, panel_at(call, i), floats, a);
  }
}

static weft_status run(step_call *call) {
  const compressed_state *s = call->state;
  if (!s->expands) cpu_for_ranges(call, s->row_count, (double)s->row_bytes, prepare_rows, call);
  team_run(call->threads, s->split.tasks, s->expands ? run_expanding_task : run_direct_task, call);
  return WEFT_OK;
}

static const step_kind compressed_kind = {.name = "compressed matmul",
                                          .state_size = sizeof(compressed_state),
                                          .bind = bind,
                                          .run = run,
                                          .pack = compressed_pack};

void compressed_lower(lowering *l, const compressed_matrix *matrix, product_tail tail) {
  step *s = epilogue_add_step(l, &compressed_kind, matrix->node, NULL, tail, DOES_BIAS,
                              sizeof(compressed_step));
  if (!s) return;
  compressed_set_weights(s, matrix);
  s->inputs[PRODUCT_INPUT] = view_of_rows(l->graph, matrix->node->inputs.items[0]);
  s->inputs[PRODUCT_BIAS] = view_dense(l->graph, ((const epilogue *)s->compiled)->bias);
}
