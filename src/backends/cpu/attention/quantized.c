/* An item is a block of one head's queries, whose scores never leave the cache.
 *
 * The kernels multiply bytes as they are, so the zero points come in afterwards:
 *
 *   sum((a - za) * (b - zb)) = sum(a * b) - za * sum(b) - zb * sum(a - za) */
#include "backends/cpu/attention/quantized.h"

#include <math.h>
#include <string.h>

#include "backends/cpu/kernels/copy.h"
#include "backends/cpu/kernels/gemm.h"
#include "backends/cpu/kernels/int8_gemm.h"
#include "backends/cpu/kernels/normalize.h"
#include "backends/cpu/parallel/tasks.h"

/* So many scores at a time pass through the stages, which fits the first-level cache. */
enum { BLOCK_ROWS = INT8_ROW_MULTIPLE, STAGE_SCORES = 4096 };

/* The right operand of a product, as panels, with the sum that each column starts from. */
typedef struct {
  const byte_product *product;
  int64_t depth, columns, units;
  const char *source; /* the matrix that they hold */
  char *panels;
  int32_t *initial;
} packed_operand;

typedef struct {
  const step_call *call;
  const quantized_attention *plan;
  const cpu_kernels *kernels;
  unit_form form;
  int64_t queries, width; /* `width` is a panel's */
  packed_operand keys, values;
  int64_t *places;
  int32_t *sums;
  uint8_t *lines, *wide_lines; /* some rows or columns of an operand, dense */
  uint8_t *bytes;              /* the block's scores */
  float *floats, *program_scratch;
} worker;

static int64_t line_pitch(int64_t depth) {
  return round_up(depth, BYTE_RUN);
}

static void *take(void *scratch, uint64_t *used, int64_t bytes) {
  const uint64_t at = *used;
  *used += (uint64_t)round_up(bytes, MEMORY_ALIGNMENT);
  return scratch ? (char *)scratch + at : NULL;
}

static packed_operand operand_at(const worker *w, int input, const byte_product *product,
                                 void *scratch, uint64_t *used) {
  const tensor *t = &w->call->inputs[input];
  packed_operand o = {product, t->shape[t->rank - 2], t->shape[t->rank - 1]};
  o.units = ceil_div(o.depth, w->form == UNIT_QUADS ? 4 : 2);
  const int64_t padded = round_up(o.columns, w->kernels->lanes);
  o.panels = take(scratch, used, padded * o.units * UNIT_BYTES);
  o.initial = take(scratch, used, padded * (int64_t)sizeof(int32_t));
  return o;
}

/* Lays the worker's arrays out in `scratch`, and gives how many bytes they take. */
static uint64_t start_worker(worker *w, const step_call *call, void *scratch) {
  const cpu_kernels *kernels = cpu_kernels_of(call->step->device);
  const tensor *out = call->outputs;
  uint64_t used = 0;
  *w = (worker){call,
                call->step->compiled,
                kernels,
                kernels->int8_gemm->best_form() == UNIT_QUADS ? UNIT_QUADS : UNIT_PAIRS,
                out->shape[out->rank - 2],
                (int64_t)kernels->int8_gemm->vectors * kernels->lanes};
  w->keys = operand_at(w, BYTE_KEYS, &w->plan->scores, scratch, &used);
  w->values = operand_at(w, BYTE_VALUE_ROWS, &w->plan->result, scratch, &used);
  const int64_t pitch = line_pitch(max_i64(w->keys.depth, w->values.depth));
  const int64_t scores = min_i64(w->queries, BLOCK_ROWS) * line_pitch(w->values.depth);
  w->places = take(scratch, &used, pitch / 2 * (int64_t)sizeof(int64_t));
  w->sums = take(scratch, &used, (int64_t)sizeof(int32_t) * BLOCK_ROWS * INT8_MOST_COLUMNS);
  w->lines = take(scratch, &used, INT8_MOST_COLUMNS * pitch);
  w->wide_lines = take(scratch, &used, 2 * pitch * INT8_MOST_COLUMNS);
  w->bytes = take(scratch, &used, scores);
  w->floats = take(scratch, &used, scores * (int64_t)sizeof(float));
  w->program_scratch = take(scratch, &used, PROGRAM_SCRATCH_BYTES);
  return used;
}

/* An input's matrix for one of the output's. */
static plane matrix_of(const worker *w, int input, int64_t index, int64_t rows, int64_t columns) {
  tensor like = w->call->outputs[0];
  const int rank = like.rank;
  like.shape[rank - 2] = rows;
  like.shape[rank - 1] = columns;
  const tensor t = tensor_broadcast(&w->call->inputs[input], rank, like.shape);
  plane p = plane_at((plane){t.data, t.type, 1}, tensor_offset(&t, 0, rank - 2, index), 0);
  p.row_stride = t.strides[rank - 2];
  p.column_stride = t.strides[rank - 1];
  return p;
}

/* What the kernels' numbers are less than the unsigned bytes. */
static uint8_t left_shift(const worker *w) {
  return w->form == UNIT_QUADS ? w->kernels->int8_gemm->quad_flip() : 0;
}

static uint8_t right_shift(const worker *w) {
  return w->form == UNIT_QUADS ? 128 : 0;
}

static uint32_t unsigned_zero(affine levels) {
  return (uint32_t)(levels.zero + levels.flip);
}

/* Makes units of dense lines of bytes. The plane's strides are in units. */
static raw_plane as_units(const worker *w, uint8_t *lines, int64_t count, int64_t pitch,
                          uint8_t flip) {
  if (w->form == UNIT_PAIRS) {
    w->kernels->bytes->widen((uint16_t *)w->wide_lines, lines, count * pitch, flip);
    return (raw_plane){(char *)w->wide_lines, pitch / 2, 1};
  }
  if (flip) w->kernels->bytes->flip(lines, count * pitch, flip);
  return (raw_plane){(char *)lines, pitch / 4, 1};
}

static void pack_operand(const worker *w, int input, int64_t index, packed_operand *o) {
  const plane from = matrix_of(w, input, index, o->depth, o->columns);
  if (from.data == o->source) return;
  o->source = from.data;
  const int64_t pitch = line_pitch(o->depth);
  const uint8_t own_flip = o->product->right.flip, flip = own_flip ^ right_shift(w);
  const uint32_t left_zero = unsigned_zero(o->product->left) - left_shift(w);
  for (int64_t first = 0; first < o->columns; first += w->width) {
    const int64_t count = min_i64(w->width, o->columns - first);
    const int64_t width = round_up(count, w->kernels->lanes);
    /* What is past the depth becomes 0, so the left operand may have anything there. */
    if (o->depth % UNIT_BYTES != 0) memset(w->lines, flip, (size_t)(count * pitch));
    w->kernels->copy->block(
        &(raw_plane){(char *)w->lines, pitch, 1},
        &(raw_plane){plane_at(from, 0, first).data, from.column_stride, from.row_stride}, count,
        o->depth, 1);
    memset(o->initial + first, 0, (size_t)width * sizeof(int32_t));
    w->kernels->int8_gemm->row_terms(
        &(row_transfer){w->lines, o->initial + first, count, o->depth, pitch}, own_flip,
        right_shift(w), -left_zero);
    const raw_plane units = as_units(w, w->lines, count, pitch, flip);
    w->kernels->gemm->pack(units.data, 1, units.row_stride, o->units, count,
                           (float *)o->panels + first * o->units, width, width);
  }
}

/* Multiplies dense lines of bytes, which it may change. The results have the type of `to`, and are
 * quantised as `levels` says if that is a byte. */
static void multiply(const worker *w, uint8_t *lines, int64_t rows, const packed_operand *o,
                     plane to, affine levels) {
  static const float no_bias[INT8_MOST_COLUMNS];
  const struct int8_gemm_kernels *kernels = w->kernels->int8_gemm;
  const byte_product *p = o->product;
  const int64_t pitch = line_pitch(o->depth);
  const uint32_t right_zero = unsigned_zero(p->right) - right_shift(w);
  int32_t terms[BLOCK_ROWS];
  if (right_zero != 0) {
    kernels->row_terms(&(row_transfer){lines, terms, rows, o->depth, pitch}, p->left.flip,
                       unsigned_zero(p->left), -right_zero);
  }
  const raw_plane units = as_units(w, lines, rows, pitch, p->left.flip ^ left_shift(w));
  const uint8_t *a[BLOCK_ROWS + INT8_TILE_ROWS];
  for (int64_t i = 0; i < rows; i++)
    a[i] = (const uint8_t *)units.data + i * units.row_stride * UNIT_BYTES;
  int8_repeat_last_row(a, rows);
  float scales[INT8_MOST_COLUMNS];
  for (int i = 0; i < INT8_MOST_COLUMNS; i++) scales[i] = p->scale;
  const rescaling how = {false, scales, no_bias, 1, -INFINITY, INFINITY, .rounds_twice = true};
  for (int64_t first = 0; first < o->columns; first += w->width) {
    const int64_t count = min_i64(w->width, o->columns - first);
    const int64_t width = round_up(count, w->kernels->lanes);
    const char *panel = o->panels + first * o->units * UNIT_BYTES;
    kernels->panels[w->form][width / w->kernels->lanes - 1](&(int8_panel){
        a, rows, w->places, o->units, panel, o->initial + first, w->sums, (uintptr_t)panel});
    if (right_zero != 0) kernels->add_to_rows(w->sums, terms, rows, width);
    const row_transfer t = {w->sums,      plane_at(to, 0, first).data, rows, count, width,
                            to.row_stride};
    if (to.type == WEFT_FLOAT32) {
      w->kernels->bytes->sums_to_floats(&t, &how);
    } else if (to.type == WEFT_INT32) {
      w->kernels->copy->block(&(raw_plane){t.to, to.row_stride, 1},
                              &(raw_plane){(char *)w->sums, width, 1}, rows, count,
                              sizeof(int32_t));
    } else {
      w->kernels->bytes->sums_to_bytes(&t, &how, levels);
    }
  }
}

/* For `rows` queries from `query` on, whose scores are at `floats` or `bytes`. */
static void run_stage(const worker *w, const score_stage *stage, int64_t index, int64_t query,
                      int64_t rows, float *floats, uint8_t *bytes) {
  const int64_t keys = w->values.depth, pitch = line_pitch(keys);
  if (stage->kind == STAGE_QUANTIZE) {
    w->kernels->bytes->floats_to_bytes(&(row_transfer){floats, bytes, rows, keys, keys, pitch},
                                       stage->levels);
  } else if (stage->kind == STAGE_DEQUANTIZE) {
    w->kernels->bytes->bytes_to_floats(&(row_transfer){bytes, floats, rows, keys, pitch, keys},
                                       stage->levels);
  } else if (stage->kind == STAGE_SOFTMAX) {
    w->kernels->normalize->softmax_rows(floats, floats, rows, keys);
  } else {
    const plane own = {floats, WEFT_FLOAT32, keys, 1};
    plane leaves[CHAIN_MAX_LEAVES];
    for (int i = 0; i < stage->program->leaf_count; i++) {
      leaves[i] = own;
      if (i == stage->own_leaf) continue;
      leaves[i] = plane_at(matrix_of(w, stage->first_leaf + i, index, w->queries, keys), query, 0);
    }
    program_run(stage->program, leaves, own, rows, keys, w->program_scratch);
  }
}

static void run_block(const worker *w, int64_t index, int64_t first) {
  const score_stage *stages = w->plan->stages;
  const int64_t rows = min_i64(BLOCK_ROWS, w->queries - first), depth = w->keys.depth;
  const int64_t keys = w->values.depth, pitch = line_pitch(keys);
  const plane queries = plane_at(matrix_of(w, BYTE_QUERIES, index, w->queries, depth), first, 0);
  w->kernels->copy->block(&(raw_plane){(char *)w->lines, line_pitch(depth), 1},
                          &(raw_plane){queries.data, queries.row_stride, queries.column_stride},
                          rows, depth, 1);
  const bool quantizes = stages->kind == STAGE_QUANTIZE;
  multiply(w, w->lines, rows, &w->keys,
           quantizes ? (plane){w->bytes, WEFT_UINT8, pitch, 1}
                     : (plane){w->floats, WEFT_FLOAT32, keys, 1},
           stages->levels);
  const int64_t together = ceil_div(STAGE_SCORES, keys);
  for (int64_t row = 0; row < rows; row += together) {
    for (int i = quantizes; i < w->plan->stage_count; i++) {
      run_stage(w, &stages[i], index, first + row, min_i64(together, rows - row),
                w->floats + (quantizes ? 0 : row * keys), w->bytes + row * pitch);
    }
  }
  const tensor *out = w->call->outputs;
  const plane result = {out->data, out->type, w->values.columns, 1};
  multiply(w, w->bytes, rows, &w->values, plane_at(result, index * w->queries + first, 0),
           (affine){0});
}

static void run_items(void *context, int64_t begin, int64_t end, int thread) {
  worker w;
  start_worker(&w, context, step_thread_scratch(context, thread));
  int8_place_units(w.places, 0, max_i64(w.keys.units, w.values.units));
  const int64_t blocks = ceil_div(w.queries, BLOCK_ROWS);
  for (int64_t item = begin; item < end; item++) {
    pack_operand(&w, BYTE_KEYS, item / blocks, &w.keys);
    pack_operand(&w, BYTE_VALUE_ROWS, item / blocks, &w.values);
    run_block(&w, item / blocks, item % blocks * BLOCK_ROWS);
  }
}

static weft_status bind(step_call *call) {
  worker w;
  const tensor *out = call->outputs;
  call->thread_scratch_bytes = start_worker(&w, call, NULL);
  call->flops = 2.0 * (double)tensor_span(out, 0, out->rank - 1) * (double)w.values.depth *
                (double)(w.keys.depth + w.values.columns);
  return WEFT_OK;
}

static weft_status run(step_call *call) {
  const tensor *out = call->outputs;
  const int64_t items =
      tensor_span(out, 0, out->rank - 2) * ceil_div(out->shape[out->rank - 2], BLOCK_ROWS);
  if (call->flops == 0) {
    memset(out->data, 0, tensor_bytes(out));
  } else {
    cpu_for_ranges(call, items, call->flops / 64 / (double)items, run_items, call);
  }
  return WEFT_OK;
}

const step_kind quantized_attention_kind = {.name = "integer attention", .bind = bind, .run = run};
