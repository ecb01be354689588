/* Matrix products of float64, and of integers of 32 and 64 bits. Both operands are read through
 * views. A block copies a slab of the right one into panels, which then meet all of its rows. */
#include <string.h>

#include "backends/cpu/common/families.h"
#include "backends/cpu/kernels/copy.h"
#include "backends/cpu/kernels/typed_gemm.h"
#include "backends/cpu/product/driver.h"

/* A slab stays in the second-level cache, and a tile's rows in the first. */
enum { SLAB_DEPTH = 256, SLAB_WIDTH_BYTES = 1024, SLAB_BYTES = SLAB_DEPTH * SLAB_WIDTH_BYTES };

/* A slab that is read in place has as many rows as hardware will prefetch side by side. */
enum { IN_PLACE_DEPTH = 16 };

typedef struct {
  product_state product;
  bool swapped;      /* the result's one row is computed as a column, of B^T x A^T */
  tensor batches[2]; /* the offsets of the left and right matrices */
  raw_plane planes[2];
  int64_t rows, depth, columns, size, panel_columns;
} typed_state;

static const struct typed_gemm_kernels *kernels_of(const step_call *call) {
  return cpu_kernels_of(call->step->device)->typed_gemm;
}

static void describe(step_call *call, typed_state *s) {
  const tensor *out = call->outputs, *in = call->inputs;
  const int batch_rank = out->rank - 2;
  s->rows = out->shape[batch_rank];
  s->columns = out->shape[batch_rank + 1];
  s->depth = in->shape[in->rank - 1];
  s->swapped = s->rows == 1 && in[1].strides[in[1].rank - 2] == 1 && s->columns > 1;
  for (int side = 0; side < 2; side++) {
    tensor t = in[side ^ s->swapped];
    t.rank -= 2;
    s->planes[side] =
        (raw_plane){NULL, t.strides[t.rank + s->swapped], t.strides[t.rank + !s->swapped]};
    s->batches[side] = tensor_broadcast(&t, batch_rank, out->shape);
  }
  if (s->swapped) {
    s->rows = s->columns;
    s->columns = 1;
  }
  tensors_coalesce(s->batches, 2);
  /* Matrices that follow each other and share their right operand are one tall matrix. */
  const int last = s->batches->rank - 1;
  if (s->rows == 1) s->planes[0].row_stride = s->batches[0].strides[last];
  if (s->batches[1].strides[last] == 0 &&
      s->batches[0].strides[last] == s->rows * s->planes[0].row_stride) {
    s->rows *= s->batches->shape[last];
    s->batches[0].shape[last] = s->batches[1].shape[last] = 1;
  }
}

static weft_status measure(step_call *call, product_work *out_work) {
  typed_state *s = call->state;
  describe(call, s);
  s->size = type_bits(call->outputs->type) / 8;
  s->panel_columns = kernels_of(call)->panel_bytes / s->size;
  const double depth = (double)s->depth,
               terms = depth * (double)min_i64(s->panel_columns, s->columns);
  *out_work = (product_work){.batches = tensor_count(s->batches),
                             .rows = s->rows,
                             .panels = ceil_div(s->columns, s->panel_columns),
                             .cycles = 10 + depth + terms / 16,
                             .row_cycles = depth / 2,
                             .panel_cycles = terms,
                             .fine_rows = 32 * (int64_t)TYPED_GEMM_ROWS,
                             .fine_panels = SLAB_WIDTH_BYTES / kernels_of(call)->panel_bytes};
  call->flops = 2.0 * (double)tensor_count(call->outputs) * depth;
  return WEFT_OK;
}

static uint64_t size_scratch(step_call *call, int64_t rows) {
  (void)call;
  (void)rows;
  return SLAB_BYTES + sizeof(double) * TYPED_GEMM_ROWS * SLAB_DEPTH;
}

static raw_plane moved(const typed_state *s, raw_plane p, int64_t row, int64_t column) {
  p.data += (row * p.row_stride + column * p.column_stride) * s->size;
  return p;
}

/* A part of a product: `depth` terms of each sum in some rows and columns. */
typedef struct {
  raw_plane a, b, c;
  int64_t rows, depth, columns;
  int64_t columns_in_place; /* the panels after these are copied */
  bool accumulates;
} slab;

static void multiply_slab(const step_call *call, const slab *p, char *scratch) {
  const typed_state *s = call->state;
  const struct copy_kernels *copy = cpu_kernels_of(call->step->device)->copy;
  const struct typed_gemm_kernels *k = kernels_of(call);
  typed_tile_kernel *kernel = call->outputs->type == WEFT_FLOAT64 ? k->float64
                              : s->size == 4                      ? k->int32
                                                                  : k->int64;
  const int64_t panel_size = p->depth * k->panel_bytes;
  char *panel = scratch;
  for (int64_t at = p->columns_in_place; at < p->columns; at += s->panel_columns) {
    const raw_plane from = moved(s, p->b, 0, at);
    const int64_t width = min_i64(s->panel_columns, p->columns - at);
    /* Stray bits in the unused lanes could be subnormal, and so slow. */
    if (width < s->panel_columns) memset(panel, 0, (size_t)panel_size);
    copy->block(&(raw_plane){panel, s->panel_columns, 1}, &from, p->depth, width, (int)s->size);
    panel += panel_size;
  }
  typed_tile t = {
      .c_stride = p->c.row_stride * s->size, .depth = p->depth, .accumulates = p->accumulates};
  for (int64_t row = 0; row < p->rows; row += TYPED_GEMM_ROWS) {
    t.rows = min_i64(TYPED_GEMM_ROWS, p->rows - row);
    raw_plane a = moved(s, p->a, row, 0);
    if (a.column_stride != 1) {
      const raw_plane dense = {scratch + SLAB_BYTES, p->depth, 1};
      copy->block(&dense, &a, t.rows, p->depth, (int)s->size);
      a = dense;
    }
    t.a = a.data;
    t.a_stride = a.row_stride * s->size;
    panel = scratch;
    for (int64_t at = 0; at < p->columns; at += s->panel_columns) {
      const bool in_place = at < p->columns_in_place;
      t.b = in_place ? p->b.data + at * s->size : panel;
      t.b_stride = in_place ? p->b.row_stride * s->size : k->panel_bytes;
      t.c = moved(s, p->c, row, at).data;
      t.width = min_i64(s->panel_columns, p->columns - at) * s->size;
      kernel(&t);
      if (!in_place) panel += panel_size;
    }
  }
}

static void multiply(const step_call *call, const product_block *block) {
  const typed_state *s = call->state;
  const int64_t first = block->first_panel * s->panel_columns;
  const int64_t columns = min_i64(block->end_panel * s->panel_columns, s->columns) - first;
  raw_plane c = {call->outputs->data, s->columns, 1}, in[2];
  c = moved(s, c, block->batch * s->rows + block->row, first);
  if (s->depth == 0) {
    for (int64_t row = 0; row < block->rows; row++) {
      memset(moved(s, c, row, 0).data, 0, (size_t)(columns * s->size));
    }
    return;
  }
  for (int side = 0; side < 2; side++) {
    const tensor *batches = &s->batches[side];
    in[side] = s->planes[side];
    in[side].data = (char *)call->inputs[side ^ s->swapped].data +
                    tensor_offset(batches, 0, batches->rank, block->batch) * s->size;
  }
  /* A copy would be read only once or twice. */
  const bool in_place = block->rows <= 2 * (int64_t)TYPED_GEMM_ROWS && in[1].column_stride == 1 &&
                        columns >= s->panel_columns;
  const int64_t width = in_place ? columns : SLAB_WIDTH_BYTES / s->size;
  const int64_t depth = in_place ? IN_PLACE_DEPTH : SLAB_DEPTH;
  for (int64_t column = 0; column < columns; column += width) {
    for (int64_t k = 0; k < s->depth; k += depth) {
      const slab p = {moved(s, in[0], block->row, k),
                      moved(s, in[1], k, first + column),
                      moved(s, c, 0, column),
                      block->rows,
                      min_i64(depth, s->depth - k),
                      min_i64(width, columns - column),
                      in_place ? columns / s->panel_columns * s->panel_columns : 0,
                      k > 0};
      multiply_slab(call, &p, step_thread_scratch(call, block->thread));
    }
  }
}

static const product_method method = {PRODUCT_KIND("typed matmul", typed_state, NULL), measure,
                                      size_scratch, .multiply = multiply};

bool cpu_lower_typed_matmul(lowering *l, const node *n) {
  if (n->op != OP_MATMUL && n->op != OP_MATMUL_INTEGER) return false;
  const data_type type = n->inputs.items[0]->type;
  if (n->op == OP_MATMUL ? type != WEFT_FLOAT64 : type_bits(type) < 32) return false;
  step *s = lowering_add_step(l, &method.kind, n, 2, 1, 0);
  if (!s) return true;
  for (int i = 0; i < 2; i++) s->inputs[i] = view_strided(l->graph, n->inputs.items[i]);
  s->outputs[0] = view_whole(l->graph, n->outputs.items[0]);
  return true;
}
