#include "backends/gpu/generator/product.h"

#include "backends/gpu/generator/target.h"
#include "backends/gpu/generator/tiles.h"
#include "base/integer.h"

static const char *matrix_offset(kernel *k, const matrices *m, const char *row,
                                 const char *column) {
  const view *w = &m->view;
  const char *batch = kernel_offset(k, w, 0, m->first_row_axis, "batch");
  const char *down = kernel_offset(k, w, m->first_row_axis, m->first_column_axis, row);
  const char *across = kernel_offset(k, w, m->first_column_axis, w->rank, column);
  return kernel_text(k, "%s + %s + %s", batch, down, across);
}

static int matrix_width(kernel *k, const matrices *m) {
  return kernel_has_quads(k, &m->view, m->first_column_axis, m->view.rank) ? 4 : 1;
}

/* Opens a loop in which the threads cover a tile of `height` by `breadth` floats, `width` at a
 * time, at the ints `down` and `across`. */
static void begin_copies(kernel *k, int height, int breadth, int width) {
  int per_row = breadth / width;
  int rows_at_once = k->threads / per_row;
  kernel_code(k, "#pragma unroll\nfor (int i = 0; i < %d; i++) {\n",
              (int)ceil_div(height, rows_at_once));
  kernel_code(k, "int down = THREAD / %d + i * %d, across = THREAD %% %d * %d;\n", per_row,
              rows_at_once, per_row, width);
  kernel_code(k, height % rows_at_once ? "if (down < %d) {\n" : "{\n", height);
}

static void end_copies(kernel *k, const view *from, const char *offset, const char *to, int width) {
  if (from->base->type != WEFT_FLOAT32) {
    /* A copy moves bits, so 16-bit weights pass through a register to be widened. */
    kernel_code(k, "tiles[stage + %s] = valid ? %s : 0.0f;\n}\n}\n", to,
                kernel_load(k, from, offset));
    return;
  }
  const char *buffer = kernel_buffer(k, from);
  kernel_code(k, "COPY%d(tiles, stage + %s, %s, %s, valid)\n}\n}\n", width, to, buffer,
              kernel_index(k, from, offset));
}

static void copy_left_tile(kernel *k, const product *p, const tile *t) {
  const view *from = p->window ? &p->window->image : &p->a.view;
  const view *filter = &p->b.view;
  dim channels = p->window ? filter->shape[3] : 0;
  int width = !p->window ? matrix_width(k, &p->a)
              : kernel_has_quads(k, from, 3, 4) && kernel_is_multiple(k, channels, 4) ? 4
                                                                                      : 1;
  begin_copies(k, t->rows, t->depth, width);
  kernel_code(k,
              "int row = first_row + down, term = first_term + across;\n"
              "bool valid = row < rows && term < depth;\n");
  const char *offset = NULL;
  if (p->window) {
    view taps = {.rank = 3, .shape = {filter->shape[1], filter->shape[2], channels}};
    kernel_code(k, "int pixel = row, ky = %s;\n", kernel_coordinate(k, &taps, 0, "term"));
    kernel_code(k, "int kx = %s;\n", kernel_coordinate(k, &taps, 1, "term"));
    kernel_code(k, "int channel = %s;\n", kernel_coordinate(k, &taps, 2, "term"));
    if (filter->shape[0] != 1) kernel_code(k, "channel += batch * %s;\n", kernel_int(k, channels));
    window_locate(k, p->window);
    kernel_code(k, "valid = valid && inside;\n");
    offset = kernel_text(k, "place + %s", kernel_offset(k, from, 3, 4, "channel"));
  } else {
    offset = matrix_offset(k, &p->a, "row", "term");
  }
  end_copies(k, from, offset, kernel_text(k, "down * %d + across", t->depth + TILE_PADDING), width);
}

static int right_tile_start(const tile *t) {
  return t->rows * (t->depth + TILE_PADDING);
}

static void copy_right_tile(kernel *k, const product *p, const tile *t) {
  int width = matrix_width(k, &p->b);
  begin_copies(k, t->depth, t->columns, width);
  kernel_code(k,
              "int term = first_term + down, column = first_column + across;\n"
              "bool valid = term < depth && column < columns;\n");
  end_copies(k, &p->b.view, matrix_offset(k, &p->b, "term", "column"),
             kernel_text(k, "%d + down * %d + across", right_tile_start(t), t->columns), width);
}

/* A thread's rows are `ty` plus multiples of the threads down, and its columns are quads, likewise
 * interleaved. So neighbouring threads read neighbouring or equal words. */
static void multiply_tiles(kernel *k, const tile *t) {
  int threads_down = t->rows / t->thread_rows;
  int threads_across = t->columns / t->thread_columns;
  int share = t->depth / t->slices;
  /* A CPU's compiler would spend longer on the unrolled loop than the kernel gains. */
  kernel_code(k, "%sfor (int quad = 0; quad < %d; quad++) {\n",
              k->target->specialize ? "#pragma unroll\n" : "", share / 4);
  kernel_code(k, "int term = slice * %d + quad * 4;\nfloat a[%d], b[%d];\n", share,
              t->thread_rows * 4, t->thread_columns);
  kernel_code(k,
              "#pragma unroll\n"
              "for (int i = 0; i < %d; i++) LOAD4(a, i * 4, tiles, stage + (ty + i * %d) * %d + "
              "term)\n",
              t->thread_rows, threads_down, t->depth + TILE_PADDING);
  kernel_code(k,
              "#pragma unroll\n"
              "for (int d = 0; d < 4; d++) {\n"
              "#pragma unroll\n"
              "for (int j = 0; j < %d; j += 4) LOAD4(b, j, tiles, stage + %d + (term + d) * %d + "
              "tx * 4 + j * %d)\n",
              t->thread_columns, right_tile_start(t), t->columns, threads_across);
  kernel_code(k,
              "#pragma unroll\n"
              "for (int i = 0; i < %d; i++) {\n"
              "#pragma unroll\n"
              "for (int j = 0; j < %d; j++) sums[i * %d + j] += a[i * 4 + d] * b[j];\n"
              "}\n}\n}\n",
              t->thread_rows, t->thread_columns, t->thread_columns);
}

/* While one stage is multiplied, the copies into the others are under way. */
static void sum_over_depth(kernel *k, const product *p, const tile *t) {
  int ahead = t->stages - 1;
  kernel_count_turns(k, k->product.depth, t->depth, t->depth / t->slices * 5 / 4);
  int count = t->thread_rows * t->thread_columns;
  kernel_code(k, "float sums[%d];\n#pragma unroll\nfor (int i = 0; i < %d; i++) sums[i] = 0.0f;\n",
              count, count);
  const bool is_long = kernel_sum_is_long(k, k->product.depth, 1);
  if (is_long) {
    kernel_code(
        k, "float totals[%d];\n#pragma unroll\nfor (int i = 0; i < %d; i++) totals[i] = 0.0f;\n",
        count, count);
  }
  kernel_code(k,
              "int turns = (depth + %d) / %d;\n"
              "#pragma unroll 1\n"
              "for (int next = 0; next < turns + %d; next++) {\n"
              "COPY_WAIT(%d);\nBARRIER;\n"
              "if (next < turns) {\n"
              "int first_term = next * %d, stage = next %% %d * %d;\n",
              t->depth - 1, t->depth, ahead, ahead - 1, t->depth, t->stages, tile_stage_floats(t));
  copy_left_tile(k, p, t);
  copy_right_tile(k, p, t);
  kernel_code(k, "}\nCOPY_COMMIT;\nif (next >= %d) {\nint stage = (next - %d) %% %d * %d;\n", ahead,
              ahead, t->stages, tile_stage_floats(t));
  multiply_tiles(k, t);
  if (is_long) {
    kernel_code(k, "if (next %% %d == 0) {\n#pragma unroll\nfor (int i = 0; i < %d; i++)\n",
                (int)ceil_div(TERMS_PER_PART * t->slices, t->depth), count);
    kernel_add_carrying(k, "totals[i]", "sums[i]");
    kernel_code(k, "}\n");
  }
  kernel_code(k, "}\n}\n");
  if (is_long)
    kernel_code(k, "#pragma unroll\nfor (int i = 0; i < %d; i++) sums[i] += totals[i];\n", count);
}

void emit_bias(kernel *k, const value *bias, const char *channel, int width) {
  if (!bias) return;
  view w = kernel_view(k, bias);
  bool wide = width == 4 && kernel_has_quads(k, &w, 0, 1);
  if (wide) kernel_load_floats(k, "bias", &w, channel, width);
  kernel_code(k, "#pragma unroll\nfor (int e = 0; e < %d; e++) result[e] += %s;\n", width,
              wide ? "bias[e]" : kernel_read(k, &w, kernel_text(k, "%s + e", channel)));
}

/* Finishes the quad `total`, which lies at `down` and `across` in the tile. */
static void finish_quad(kernel *k, const product *p) {
  int width = kernel_is_multiple(k, k->product.columns, 4) ? 4 : 1;
  kernel_code(k,
              "#pragma unroll\n"
              "for (int piece = 0; piece < 4; piece += %d) {\n"
              "int row = first_row + down, column = first_column + across + piece;\n"
              "if (row < rows && column < columns) {\n"
              "float result[%d];\n"
              "#pragma unroll\n"
              "for (int e = 0; e < %d; e++) result[e] = total[piece + e];\n",
              width, width, width);
  kernel_code(k, "int at = (%s) * columns + column;\n",
              p->window ? "row * batches + batch" : "batch * rows + row");
  emit_bias(k, p->bias, "batch * columns + column", width);
  emit_tail(k, width);
  kernel_code(k, "}\n}\n");
}

static void finish_tile(kernel *k, const product *p, const tile *t) {
  int area = t->rows * t->columns;
  if (t->slices > 1) kernel_code(k, "BARRIER;\n");
  kernel_code(k,
              "#pragma unroll\n"
              "for (int first = 0; first < %d; first += 4) {\n"
              "int down = ty + first / %d * %d, across = tx * 4 + first %% %d * %d;\n",
              t->thread_rows * t->thread_columns, t->thread_columns, t->rows / t->thread_rows,
              t->thread_columns, t->columns / t->thread_columns);
  if (t->slices == 1) {
    kernel_code(k, "float total[4];\n#pragma unroll\n");
    kernel_code(k, "for (int e = 0; e < 4; e++) total[e] = sums[first + e];\n");
  } else {
    kernel_code(k,
                "STORE4(tiles, slice * %d + down * %d + across, sums, first)\n}\nBARRIER;\n"
                "for (int first = THREAD * 4; first < %d; first += %d) {\n"
                "int down = first / %d, across = first %% %d;\n"
                "float total[4], part[4];\n"
                "LOAD4(total, 0, tiles, first)\n"
                "#pragma unroll\n"
                "for (int s = 1; s < %d; s++) {\n"
                "LOAD4(part, 0, tiles, s * %d + first)\n"
                "for (int e = 0; e < 4; e++) total[e] += part[e];\n}\n",
                area, t->columns, area, k->threads * 4, t->columns, t->columns, t->slices, area);
  }
  finish_quad(k, p);
  kernel_code(k, "}\n");
}

static void emit_tiled(kernel *k, const product *p, const tile *t) {
  dim_table *dims = k->graph->dims;
  const product_shape *shape = &k->product;
  dim row_tiles = dim_ceil_div(dims, shape->rows, t->rows);
  dim column_tiles = dim_ceil_div(dims, shape->columns, t->columns);
  int threads_across = t->columns / t->thread_columns;
  int threads_down = t->rows / t->thread_rows;
  k->threads = tile_threads(t);
  k->groups = dim_mul(dims, shape->batches, dim_mul(dims, row_tiles, column_tiles));
  kernel_shared(k, "float", "tiles", tile_shared_floats(t));
  kernel_size(k, "batches", shape->batches);
  kernel_size(k, "rows", shape->rows);
  kernel_size(k, "columns", shape->columns);
  kernel_size(k, "depth", shape->depth);
  kernel_size(k, "row_tiles", row_tiles);
  kernel_size(k, "column_tiles", column_tiles);
  if (p->window) window_declare(k, p->window);
  kernel_code(k,
              "int first_column = GROUP %% column_tiles * %d;\n"
              "int first_row = GROUP / column_tiles %% row_tiles * %d;\n"
              "int batch = %s;\n"
              "int tx = THREAD %% %d, ty = THREAD / %d %% %d, slice = THREAD / %d %% %d;\n",
              t->columns, t->rows, shape->batches == 1 ? "0" : "GROUP / column_tiles / row_tiles",
              threads_across, threads_across, threads_down, threads_across * threads_down,
              t->slices);
  sum_over_depth(k, p, t);
  finish_tile(k, p, t);
}

/* A library has left the bare product in `out`. */
static void emit_after_library(kernel *k, const product *p) {
  int width = kernel_is_multiple(k, k->product.columns, 4) ? 4 : 1;
  kernel_for_result(k, width);
  if (!k->tail && !p->bias) k->groups = 0;
  kernel_load_floats(k, "result", &k->result, "at", width);
  kernel_code(k, "int column = at %% %s;\n", kernel_int(k, k->product.columns));
  emit_bias(k, p->bias, "column", width);
  emit_tail(k, width);
}

static int input_position(kernel *k, const view *w) {
  kernel_buffer(k, w);
  int position = 0;
  while (position < k->input_count && k->inputs[position] != w->base) position++;
  return position;
}

static bool is_plain(kernel *k, const view *w) {
  return w->offset == 0 && view_is_dense(k->graph, w);
}

static void describe(kernel *k, const product *p) {
  const view *b = &p->b.view;
  const view *a = p->window ? &p->window->image : &p->a.view;
  product_shape *shape = &k->product;
  k->is_product = true;
  shape->batches = kernel_span(k, b, 0, p->b.first_row_axis);
  shape->depth = kernel_span(k, b, p->b.first_row_axis, p->b.first_column_axis);
  shape->columns = kernel_span(k, b, p->b.first_column_axis, b->rank);
  shape->rows = p->window ? kernel_span(k, &p->window->output, 0, 3)
                          : kernel_span(k, a, p->a.first_row_axis, p->a.first_column_axis);
  shape->a_input = input_position(k, a);
  shape->b_input = input_position(k, b);
  shape->plain = !p->window && shape->batches == 1 && is_plain(k, a) && is_plain(k, b) &&
                 b->base->type == WEFT_FLOAT32 && k->result.base->type == WEFT_FLOAT32 &&
                 !kernel_sum_is_long(k, shape->depth, 1);
  k->declined |= a->base->type != WEFT_FLOAT32;
}

void emit_product(kernel *k, const product *p) {
  describe(k, p);
  /* Even a small result can have a long sum behind it. */
  k->large |= !dim_is_static(k->product.depth) || k->product.depth > 256;
  tile t;
  if (k->variant == VARIANT_AFTER_LIBRARY) {
    emit_after_library(k, p);
  } else {
    tile_get(k->target, k->variant, &t);
    emit_tiled(k, p, &t);
  }
}

/* An operand of matmul with the result's batch axes. */
static view with_batches(kernel *k, view w) {
  view shape = view_whole(k->graph, kernel_output(k));
  for (int i = 1; i <= 2; i++) shape.shape[shape.rank - i] = w.shape[w.rank - i];
  return kernel_broadcast(k, w, shape.rank, shape.shape);
}

void emit_matmul(kernel *k, int part) {
  (void)part;
  view b = kernel_pack(k, view_of_stored_weights(k->graph, kernel_operand(k, 1)));
  view a = with_batches(k, kernel_view(k, kernel_operand(k, 0)));
  /* If all of `a`'s matrices meet the same one, they are rows of a single product. */
  bool single = kernel_span(k, &b, 0, b.rank - 2) == 1;
  if (!single) b = with_batches(k, b);
  product p = {.a = {a, single ? 0 : a.rank - 2, a.rank - 1}, .b = {b, b.rank - 2, b.rank - 1}};
  emit_product(k, &p);
}
