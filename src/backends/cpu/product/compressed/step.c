#include "backends/cpu/product/compressed/step.h"

#include <string.h>

#include "backends/cpu/parallel/tasks.h"
#include "backends/cpu/product/compressed/rows.h"
#include "backends/cpu/product/driver.h"
#include "backends/cpu/product/gemm.h"
#include "backends/cpu/product/streaming.h"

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
  bool streams;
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
  const bool has_halves = compressed_half_format(m) != NO_HALF;
  s->expands = s->row_count > (has_halves ? 1 : MOST_GEMV_ROWS) && !m->takes_bytes;
  weight_layout layout = expanded_layout(call->step, m->depth, m->columns);
  *out_work = gemm_work(&layout, 1, s->row_count);
  call->flops = 2.0 * (double)tensor_count(&call->outputs[0]) * (double)m->depth;
  if (s->expands) {
    /* The float kernels must not cut a slice of halves again, or their rows would round apart. */
    s->blocks_in_slice =
        has_halves ? min_i64(m->blocks, GEMM_BLOCK_DEPTH / m->block_depth) : blocks_in_slice(m);
    int64_t floats = layout.width * s->blocks_in_slice * m->block_depth;
    s->streams = has_halves && s->row_count <= TALL_TILE_ROWS &&
                 streaming_suits(call, s->row_count, m->blocks * c->block_bytes, out_work);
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
  s->streams =
      !s->by_vectors && streaming_suits(call, s->row_count, m->blocks * c->block_bytes, out_work);
  call->scratch_bytes = (uint64_t)(s->row_count * s->row_bytes);
  return WEFT_OK;
}

static uint64_t size_scratch(step_call *call, int64_t rows) {
  const compressed_state *s = call->state;
  return PROGRAM_SCRATCH_BYTES +
         (s->expands ? s->pointers_at + (uint64_t)rows * sizeof(float *) : 0);
}

static const float *input_row(const step_call *call, int64_t row) {
  const tensor *rows = &((const compressed_state *)call->state)->rows;
  return (const float *)call->inputs[PRODUCT_INPUT].data + tensor_offset(rows, 0, rows->rank, row);
}

static const float *bias_at(const step_call *call, int64_t column) {
  const tensor *bias = &call->inputs[PRODUCT_BIAS];
  return tensor_present(bias) ? (const float *)bias->data + column : NULL;
}

static sum_ending ending_at(const step_call *call, int64_t row, int64_t column) {
  const epilogue *e = call->step->compiled;
  const plane residual = epilogue_residual(call);
  return (sum_ending){residual.data ? plane_at(residual, row, column).data : NULL,
                      residual.row_stride, e->low, e->high};
}

static const char *start_stream(const step_call *call, const product_block *block) {
  if (!((const compressed_state *)call->state)->streams) return NULL;
  const compressed_step *c = call->step->compiled;
  const char *first = compressed_panel_at(c, block->first_panel).data;
  return streaming_start(call, first, compressed_panel_at(c, block->end_panel).data - first);
}

/* ---- Weights expanded in registers ---- */

static void convert_rows(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const step_call *call = context;
  const compressed_state *s = call->state;
  const compressed_step *c = call->step->compiled;
  for (int64_t row = begin; row < end; row++) {
    const int64_t height = compressed_tile_height(c, s->row_count, row), place = row % height;
    void *tile = (char *)call->scratch + (row - place) * s->row_bytes;
    compressed_prepare_row(c, input_row(call, row), tile, place, height);
  }
}

/* `width` columns from `column` on: a panel, or one vector of it. */
static void multiply_columns(const step_call *call, int64_t column, int64_t width, int64_t begin,
                             int64_t end, const char *stream_end) {
  const compressed_state *s = call->state;
  const compressed_step *c = call->step->compiled;
  const compressed_matrix *m = &c->matrix;
  compressed_panel panel = compressed_panel_at(c, column / c->kernels->width);
  panel.stream_end = stream_end;
  const int vector = s->by_vectors ? (int)(column % c->kernels->width / width) : WHOLE_PANEL;
  for (int64_t row = begin, height; row < end; row += height) {
    const sum_ending ending = ending_at(call, row, column);
    height = takes_long_groups(m) ? min_i64(s->tile_rows, end - row)
                                  : compressed_tile_height(c, s->row_count, row);
    compressed_tile tile = {(const char *)call->scratch + row * s->row_bytes,
                            bias_at(call, column),
                            (float *)call->outputs[0].data + row * m->columns + column,
                            m->columns,
                            min_i64(width, m->columns - column),
                            vector,
                            &ending,
                            height,
                            s->row_bytes};
    compressed_kernel_for(c, height)(&panel, &tile);
    panel.stream_end = NULL; /* the first tile has fetched for the others */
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
  const char *stream_end = start_stream(call, block);
  for (int64_t panel = block->first_panel, done = panel * width; panel < block->end_panel;
       panel++) {
    multiply_columns(call, panel * width, width, begin, begin + rows, stream_end);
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

/* A block's first tile widens 16-bit weights into `floats` for the others, which `b` is left with.
 */
static void multiply_first_rows(const step_call *call, gemm_block *b, const char *halves,
                                float *floats) {
  const compressed_step *c = call->step->compiled;
  const int64_t rows = min_i64(b->rows, TALL_TILE_ROWS), columns = b->layout->columns;
  const sum_ending ending = ending_at(call, b->row, b->column);
  const half_tile tile = {b->a,
                          b->a_offset,
                          rows,
                          b->layout->depth,
                          halves,
                          b->accumulate ? NULL : b->bias,
                          b->c,
                          b->c_stride,
                          columns,
                          floats,
                          b->call ? &ending : NULL,
                          b->stream_end};
  c->kernels->multiply_halves(&tile, c->matrix.form);
  if (b->call) epilogue_finish(call, b->row, rows, b->column, columns, b->scratch);
  b->a += rows;
  b->c += rows * b->c_stride;
  b->row += rows;
  b->rows -= rows;
}

/* `b` has the rows. The slice is the blocks of panel `index` from `first` on. */
static void multiply_slice(const step_call *call, gemm_block b, int64_t index, int64_t first,
                           float *floats) {
  const compressed_state *s = call->state;
  const compressed_step *c = call->step->compiled;
  const compressed_matrix *m = &c->matrix;
  compressed_panel panel = compressed_panel_at(c, index);
  panel.data += first * c->block_bytes;
  panel.blocks = min_i64(s->blocks_in_slice, m->blocks - first);
  b.column = index * c->kernels->width;
  b.a_offset = first * m->block_depth;
  const weight_layout layout =
      expanded_layout(call->step, min_i64(panel.blocks * m->block_depth, m->depth - b.a_offset),
                      min_i64(c->kernels->width, m->columns - b.column));
  _Alignas(MEMORY_ALIGNMENT) float bias[MOST_PANEL_WIDTH] = {0};
  if (bias_at(call, b.column))
    memcpy(bias, bias_at(call, b.column), (size_t)layout.columns * sizeof(float));
  b.layout = &layout;
  b.matrix = floats;
  b.bias = bias;
  b.c += b.column;
  b.accumulate = first > 0;
  b.call = first + panel.blocks == m->blocks ? call : NULL;
  if (compressed_half_format(m) == NO_HALF) {
    c->kernels->expand[m->form](&panel, floats);
  } else {
    multiply_first_rows(call, &b, panel.data, floats);
  }
  if (b.rows == 0) return;
  close_up(&layout, floats);
  gemm_run_block(&b);
}

/* A slice of the rows stays in the cache while the panels pass. */
static void multiply_expanded(const step_call *call, const product_block *block) {
  const compressed_state *s = call->state;
  const compressed_step *c = call->step->compiled;
  const compressed_matrix *m = &c->matrix;
  float *floats =
      (float *)((char *)step_thread_scratch(call, block->thread) + PROGRAM_SCRATCH_BYTES);
  const float **a = (const float **)((char *)floats + s->pointers_at);
  for (int64_t i = 0; i < block->rows; i++) a[i] = input_row(call, block->row + i);
  gemm_block b = {
      .end_panel = 1,
      .a = a,
      .rows = block->rows,
      .segments = 1,
      .c = (float *)call->outputs[0].data + block->row * m->columns,
      .c_stride = m->columns,
      .row = block->row,
      .scratch = step_thread_scratch(call, block->thread),
      .compression = c->kernels->width * m->block_depth * (int64_t)sizeof(float) / c->block_bytes};
  b.stream_end = start_stream(call, block);
  if (b.stream_end) {
    for (int64_t i = block->first_panel; i < block->end_panel; i++) {
      for (int64_t first = 0; first < m->blocks; first += s->blocks_in_slice) {
        multiply_slice(call, b, i, first, floats);
      }
    }
    return;
  }
  const bool is_cold = gemm_is_cold(&call->inputs[PRODUCT_INPUT]) && s->rows.rank == 1 &&
                       s->rows.strides[0] == m->depth && s->blocks_in_slice == m->blocks;
  for (int64_t first = 0; first < m->blocks; first += s->blocks_in_slice) {
    const int64_t later = first + s->blocks_in_slice;
    for (int64_t i = block->first_panel; i < block->end_panel; i++) {
      const bool wraps = i + 1 == block->end_panel && later < m->blocks;
      b.next = compressed_panel_at(c, wraps ? block->first_panel : i + 1).data +
               (wraps ? later : first) * c->block_bytes;
      b.a_is_cold = is_cold && i == block->first_panel;
      multiply_slice(call, b, i, first, floats);
    }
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
  step *s = epilogue_add_step(l, &method.kind, matrix->node, NULL, tail, DOES_ALL,
                              sizeof(compressed_step));
  if (!s) return;
  compressed_request_weights(l, s, matrix);
  s->inputs[PRODUCT_INPUT] = view_of_rows(l->graph, matrix->node->inputs.items[0]);
  s->inputs[PRODUCT_BIAS] = view_dense(l->graph, ((const epilogue *)s->compiled)->bias);
  /* Such a product is one slice, so it writes each element once. */
  _Static_assert(GEMM_BLOCK_DEPTH == 2 * SLICE_DEPTH && SLICE_DEPTH % BLOCK_MULTIPLE == 0,
                 "its blocks fit one slice even when they are rounded up");
  if (compressed_half_format(matrix) != NO_HALF && matrix->depth <= GEMM_BLOCK_DEPTH) {
    epilogue_overwrite_residual(s);
  }
}
