#include "backends/cpu/product/compressed/step.h"

#include <string.h>

#include "backends/cpu/parallel/tasks.h"
#include "backends/cpu/product/compressed/rows.h"
#include "backends/cpu/product/driver.h"
#include "backends/cpu/product/gemm.h"

typedef struct {
  product_state product;
  tensor rows; /* the input without its last axis */
  int64_t row_count;
  bool expands;
  /* If so: */
  int64_t blocks_in_slice;
  size_t pointers_at; /* in a thread's own scratch, after the floats */
  /* If not, the rows are prepared in the step's scratch. The split's rows are then tiles. */
  int64_t row_bytes, tile_rows;
  bool by_vectors; /* and its panels may be single vectors of columns */
} compressed_state;

/* One panel of `columns` and `depth`, as the float kernels see it once it is expanded. */
static weight_layout expanded_layout(const step *s, int64_t depth, int64_t columns) {
  const cpu_kernels *kernels = cpu_kernels_of(s->device);
  return weight_layout_of(kernels, depth, columns, kernels->compressed->width / kernels->lanes);
}

static weft_status measure(step_call *call, product_work *out_work) {
  compressed_state *s = call->state;
  const compressed_step *c = call->step->compiled;
  const compressed_matrix *m = &c->matrix;
  s->rows = call->inputs[PRODUCT_INPUT];
  s->rows.rank--;
  tensors_coalesce(&s->rows, 1);
  s->row_count = tensor_count(&s->rows);
  s->expands = s->row_count > MOST_GEMV_ROWS && !m->takes_bytes;
  weight_layout layout = expanded_layout(call->step, m->depth, m->columns);
  *out_work = gemm_work(&layout, 1, s->row_count);
  call->flops = 2.0 * (double)tensor_count(&call->outputs[0]) * (double)m->depth;
  if (s->expands) {
    s->blocks_in_slice = ceil_div(m->blocks, ceil_div(m->depth, SLICE_DEPTH));
    int64_t floats = layout.width * (s->blocks_in_slice * m->block_depth + 1);
    s->pointers_at = round_up(floats * (int64_t)sizeof(float), MEMORY_ALIGNMENT);
    return WEFT_OK;
  }
  s->row_bytes = compressed_row_bytes(m);
  s->tile_rows = m->takes_bytes ? c->kernels->byte_rows : 1;
  out_work->rows = ceil_div(s->row_count, s->tile_rows);
  out_work->most_rows = ceil_div(out_work->most_rows, s->tile_rows);
  out_work->cycles *= (double)s->row_count / (double)out_work->rows;
  out_work->row_cycles *= (double)s->row_count / (double)out_work->rows;
  s->by_vectors = s->row_count == 1 && gemm_share_vectors(call, &layout, out_work);
  call->scratch_bytes = (size_t)(s->row_count * s->row_bytes);
  return WEFT_OK;
}

static size_t size_scratch(step_call *call, int64_t rows) {
  const compressed_state *s = call->state;
  return PROGRAM_SCRATCH_BYTES + (s->expands ? s->pointers_at + (size_t)rows * sizeof(float *) : 0);
}

static const float *input_row(const step_call *call, int64_t row) {
  const tensor *rows = &((const compressed_state *)call->state)->rows;
  return (const float *)call->inputs[PRODUCT_INPUT].data + tensor_offset(rows, 0, rows->rank, row);
}

static const float *bias_at(const step_call *call, int64_t column) {
  const tensor *bias = &call->inputs[PRODUCT_BIAS];
  return tensor_present(bias) ? (const float *)bias->data + column : NULL;
}

/* ---- Weights expanded in registers ---- */

/* The rows that do not fill a tile are tiles of their own. */
static int64_t tile_height(const compressed_state *s, int64_t row) {
  return row < s->row_count - s->row_count % s->tile_rows ? s->tile_rows : 1;
}

static void convert_rows(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const step_call *call = context;
  const compressed_state *s = call->state;
  for (int64_t row = begin; row < end; row++) {
    int64_t height = tile_height(s, row), place = row % height;
    void *tile = (char *)call->scratch + (row - place) * s->row_bytes;
    compressed_prepare_row(call->step->compiled, input_row(call, row), tile, place, height);
  }
}

/* `width` columns from `column` on: a panel, or one vector of it. */
static void multiply_columns(const step_call *call, int64_t column, int64_t width, int64_t begin,
                             int64_t end) {
  const compressed_state *s = call->state;
  const compressed_step *c = call->step->compiled;
  const compressed_matrix *m = &c->matrix;
  const compressed_panel panel = compressed_panel_at(c, column / c->kernels->width);
  const int vector = s->by_vectors ? (int)(column % c->kernels->width / width) : WHOLE_PANEL;
  for (int64_t row = begin, height; row < end; row += height) {
    compressed_tile tile = {(const char *)call->scratch + row * s->row_bytes,
                            bias_at(call, column),
                            (float *)call->outputs[0].data + row * m->columns + column,
                            m->columns,
                            min_i64(width, m->columns - column),
                            vector};
    height = tile_height(s, row);
    compressed_kernel_for(c, height)(&panel, &tile);
  }
}

/* An epilogue covers about this many results at a time, while they are in the cache. */
enum { EPILOGUE_RESULTS = 4096 };

static void multiply_directly(const step_call *call, const product_block *block) {
  const compressed_state *s = call->state;
  const compressed_step *c = call->step->compiled;
  const int64_t width =
      s->by_vectors ? cpu_kernels_of(call->step->device)->lanes : c->kernels->width;
  const int64_t begin = block->row * s->tile_rows;
  const int64_t rows = min_i64(s->row_count - begin, block->rows * s->tile_rows);
  for (int64_t panel = block->first_panel, done = panel * width; panel < block->end_panel;
       panel++) {
    multiply_columns(call, panel * width, width, begin, begin + rows);
    int64_t columns = min_i64((panel + 1) * width, c->matrix.columns) - done;
    if (rows * columns < EPILOGUE_RESULTS && panel + 1 < block->end_panel) continue;
    epilogue_finish(call, begin, rows, done, columns, step_thread_scratch(call, block->thread));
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
    float *packed_bias = floats + layout.padded_columns * layout.depth;
    b.bias = packed_bias;
    memset(packed_bias, 0, (size_t)layout.width * sizeof(float));
    if (bias) memcpy(packed_bias, bias, (size_t)layout.columns * sizeof(float));
    b.accumulate = block > 0;
    b.call = block + panel.blocks == m->blocks ? call : NULL;
    gemm_run_block(&b);
    for (int64_t i = 0; i < b.rows; i++) a[i] += layout.depth - (b.call ? m->depth : 0);
    panel.data += panel.blocks * c->block_bytes;
  }
}

static void multiply_expanded(const step_call *call, const product_block *block) {
  const compressed_state *s = call->state;
  const compressed_step *c = call->step->compiled;
  const compressed_matrix *m = &c->matrix;
  const int64_t width = c->kernels->width;
  float *floats =
      (float *)((char *)step_thread_scratch(call, block->thread) + PROGRAM_SCRATCH_BYTES);
  const float **a = (const float **)((char *)floats + s->pointers_at);
  const int64_t row = block->row;
  for (int64_t i = 0; i < block->rows; i++) a[i] = input_row(call, row + i);
  for (int64_t i = block->first_panel; i < block->end_panel; i++) {
    weight_layout layout = expanded_layout(call->step, 0, min_i64(width, m->columns - i * width));
    gemm_block b = {&layout,
                    floats,
                    .end_panel = 1,
                    .a = a,
                    .rows = block->rows,
                    .segments = 1,
                    .c = (float *)call->outputs[0].data + row * m->columns + i * width,
                    .c_stride = m->columns,
                    .row = row,
                    .column = i * width,
                    .scratch = step_thread_scratch(call, block->thread)};
    multiply_slices(call, b, compressed_panel_at(c, i), floats, a);
  }
}

static void start(step_call *call) {
  const compressed_state *s = call->state;
  if (!s->expands) cpu_for_ranges(call, s->row_count, (double)s->row_bytes, convert_rows, call);
}

static void multiply(const step_call *call, const product_block *block) {
  (((const compressed_state *)call->state)->expands ? multiply_expanded : multiply_directly)(call,
                                                                                             block);
}

static const product_method method = {PRODUCT_KIND("compressed matmul", compressed_state, NULL),
                                      measure, size_scratch, start, .multiply = multiply};

void compressed_lower(lowering *l, const compressed_matrix *matrix, product_tail tail) {
  step *s = epilogue_add_step(l, &method.kind, matrix->node, NULL, tail, DOES_BIAS,
                              sizeof(compressed_step));
  if (!s) return;
  compressed_request_weights(l, s, matrix);
  s->inputs[PRODUCT_INPUT] = view_of_rows(l->graph, matrix->node->inputs.items[0]);
  s->inputs[PRODUCT_BIAS] = view_dense(l->graph, ((const epilogue *)s->compiled)->bias);
}
