/* The step for expertMatmul, which reads only the experts that some token chose.
 *
 * All the experts are packed as one matrix, side by side. A run sorts the choices by expert and
 * cuts them into groups. A task multiplies a group by a few of its expert's panels, into a thread's
 * scratch, and deals the results out to their rows. Which blocks there are depends on the data, so
 * this uses the products' inner loops and not their driver. */
#include <string.h>

#include "backends/cpu/common/families.h"
#include "backends/cpu/product/compressed/rows.h"
#include "backends/cpu/product/gemm.h"
#include "graph/ops/decoder.h"
#include "graph/ops/elementwise.h"

enum { GROUP_ROWS = 96, TASK_PANELS = GEMV_STREAMS, TASK_COLUMNS = TASK_PANELS * MOST_PANEL_WIDTH };

enum { STEP_INPUT, STEP_CHOICES, STEP_BIAS, STEP_INPUTS };

static const float no_bias[TASK_COLUMNS];

typedef struct {
  compressed_step compressed; /* first, where its packing looks for it; all zeros for float32 */
  int64_t experts, columns;   /* `columns` are one expert's */
  weight_layout layout;       /* of all the experts */
  /* For float weights: */
  const value *source;
  tensor filter;
  const void *packed;
} experts_step;

/* Some choices of one expert: `rows` items of the order, from `first` on. */
typedef struct {
  int64_t expert, first, rows;
} group;

typedef struct {
  const step_call *call;
  const experts_step *e;
  /* In the step's scratch: */
  int64_t *order; /* the choices' numbers, by expert */
  group *groups;
  char *prepared; /* for each item of the order, its row as the compressed kernels take it */
  int64_t group_count, group_tasks, row_bytes;
} experts_job;

static const float *input_row(const experts_job *job, int64_t item) {
  const tensor *x = &job->call->inputs[STEP_INPUT];
  const int64_t choice = job->order[item], each = job->call->outputs[0].shape[1];
  return (const float *)x->data + choice / each * x->strides[0] +
         choice % each % x->shape[1] * x->strides[1];
}

/* A counting sort. `ends` has room for each expert. */
static void sort_choices(experts_job *job, int64_t *ends) {
  const int64_t *choices = job->call->inputs[STEP_CHOICES].data, last = job->e->experts - 1;
  const int64_t count = tensor_count(&job->call->inputs[STEP_CHOICES]);
  memset(ends, 0, (size_t)job->e->experts * sizeof *ends);
  for (int64_t i = 0; i < count; i++) ends[clamp_i64(choices[i], 0, last)]++;
  for (int64_t expert = 0, first = 0; expert <= last; expert++) {
    int64_t left = ends[expert];
    ends[expert] = first;
    for (int64_t parts = ceil_div(left, GROUP_ROWS); parts > 0; parts--) {
      const int64_t rows = ceil_div(left, parts);
      job->groups[job->group_count++] = (group){expert, first, rows};
      first += rows;
      left -= rows;
    }
  }
  for (int64_t i = 0; i < count; i++) job->order[ends[clamp_i64(choices[i], 0, last)]++] = i;
}

/* ---- Compressed weights, expanded in registers ---- */

static bool multiplies_directly(const compressed_matrix *m, const group *g) {
  return m->levels && (m->takes_bytes || g->rows <= MOST_GEMV_ROWS);
}

static void prepare_groups(void *context, int64_t begin, int64_t end, int thread) {
  (void)thread;
  const experts_job *job = context;
  const compressed_step *c = &job->e->compressed;
  for (const group *g = job->groups + begin; g < job->groups + end; g++) {
    for (int64_t row = 0; multiplies_directly(&c->matrix, g) && row < g->rows; row++) {
      const int64_t height = compressed_tile_height(c, g->rows, row), place = row % height;
      compressed_prepare_row(c, input_row(job, g->first + row),
                             job->prepared + (g->first + row - place) * job->row_bytes, place,
                             height);
    }
  }
}

static void multiply_directly(const experts_job *job, const group *g, compressed_panel panel,
                              float *results) {
  const compressed_step *c = &job->e->compressed;
  for (int64_t row = 0, height; row < g->rows; row += height) {
    height = compressed_tile_height(c, g->rows, row);
    compressed_kernel_for(c, height)(
        &panel, &(compressed_tile){job->prepared + (g->first + row) * job->row_bytes, NULL,
                                   results + row * TASK_COLUMNS, TASK_COLUMNS, c->kernels->width,
                                   WHOLE_PANEL});
  }
}

/* ---- The float kernels ---- */

/* `b` has the rows, and where the panel's results go. */
static void multiply_expanded(const experts_step *e, gemm_block b, compressed_panel panel,
                              float *floats) {
  const compressed_step *c = &e->compressed;
  const compressed_matrix *m = &c->matrix;
  weight_layout layout = e->layout;
  layout.columns = layout.padded_columns = layout.width;
  b.layout = &layout;
  b.matrix = floats;
  b.end_panel = 1;
  for (int64_t block = 0; block < m->blocks; block += panel.blocks) {
    panel.blocks = min_i64(blocks_in_slice(m), m->blocks - block);
    b.a_offset = block * m->block_depth;
    b.accumulate = block > 0;
    layout.depth = min_i64(panel.blocks * m->block_depth, m->depth - b.a_offset);
    c->kernels->expand[m->form](&panel, floats);
    gemm_run_block(&b);
    panel.data += panel.blocks * c->block_bytes;
  }
}

static void multiply_floats(const experts_step *e, gemm_block b, int64_t first, int64_t count) {
  weight_layout rest = e->layout;
  rest.columns -= first * rest.width;
  rest.padded_columns -= first * rest.width;
  b.layout = &rest;
  b.matrix = (const float *)e->packed + weights_panel_offset(&rest, first);
  b.end_panel = count;
  gemm_run_block(&b);
}

/* ---- The step ---- */

/* `count` panels from `first` on. The scratch has the results, and then an expanded slice. */
static void multiply(const experts_job *job, const group *g, int64_t first, int64_t count,
                     float *scratch) {
  const compressed_step *c = &job->e->compressed;
  const float *a[GROUP_ROWS];
  for (int64_t row = 0; row < g->rows; row++) a[row] = input_row(job, g->first + row);
  gemm_block b = {.bias = no_bias,
                  .a = a,
                  .rows = g->rows,
                  .segments = 1,
                  .c = scratch,
                  .c_stride = TASK_COLUMNS};
  if (!c->matrix.levels) {
    multiply_floats(job->e, b, first, count);
    return;
  }
  for (int64_t i = first; i < first + count; i++, b.c += c->kernels->width) {
    if (multiplies_directly(&c->matrix, g)) {
      multiply_directly(job, g, compressed_panel_at(c, i), b.c);
    } else {
      multiply_expanded(job->e, b, compressed_panel_at(c, i),
                        scratch + (size_t)GROUP_ROWS * TASK_COLUMNS);
    }
  }
}

/* An expert's first and last panels may hold columns of its neighbours, whose results are left. */
static void run_task(const experts_job *job, int64_t task, float *scratch) {
  const group *g = &job->groups[task / job->group_tasks];
  const int64_t width = job->e->layout.width, columns = job->e->columns, own = g->expert * columns;
  const int64_t first = own / width + task % job->group_tasks * TASK_PANELS;
  const int64_t begin = max_i64(first * width, own);
  const int64_t end = min_i64((first + TASK_PANELS) * width, own + columns);
  if (begin >= end) return;
  multiply(job, g, first, ceil_div(end, width) - first, scratch);
  const tensor *bias = &job->call->inputs[STEP_BIAS];
  for (int64_t row = 0; row < g->rows; row++) {
    const float *from = scratch + row * TASK_COLUMNS + (begin - first * width);
    float *to =
        (float *)job->call->outputs[0].data + job->order[g->first + row] * columns + (begin - own);
    if (!tensor_present(bias)) {
      memcpy(to, from, (size_t)(end - begin) * sizeof(float));
      continue;
    }
    const float *terms = (const float *)bias->data + begin;
    for (int64_t i = 0; i < end - begin; i++) to[i] = from[i] + terms[i];
  }
}

static void run_tasks(void *context, int64_t begin, int64_t end, int thread) {
  const experts_job *job = context;
  for (int64_t i = begin; i < end; i++) run_task(job, i, step_thread_scratch(job->call, thread));
}

static int64_t prepared_bytes(const experts_step *e) {
  return e->compressed.matrix.levels ? compressed_row_bytes(&e->compressed.matrix) : 0;
}

/* The step's scratch has the order, the groups, the experts' ends and the prepared rows. */
static weft_status bind(step_call *call) {
  const experts_step *e = call->step->compiled;
  const compressed_matrix *m = &e->compressed.matrix;
  const size_t choices = (size_t)tensor_count(&call->inputs[STEP_CHOICES]);
  call->scratch_bytes = choices * (sizeof(int64_t) + sizeof(group) + (uint64_t)prepared_bytes(e)) +
                        (uint64_t)e->experts * sizeof(int64_t);
  int64_t slice = m->levels ? e->layout.width * blocks_in_slice(m) * m->block_depth : 0;
  call->thread_scratch_bytes =
      (uint64_t)(slice + (int64_t)GROUP_ROWS * TASK_COLUMNS) * sizeof(float);
  call->flops = 2.0 * (double)tensor_count(&call->outputs[0]) * (double)e->layout.depth;
  return WEFT_OK;
}

static weft_status run(step_call *call) {
  const experts_step *e = call->step->compiled;
  const int64_t choices = tensor_count(&call->inputs[STEP_CHOICES]), width = e->layout.width;
  experts_job job = {call, e, call->scratch, .row_bytes = prepared_bytes(e)};
  job.groups = (group *)(job.order + choices);
  int64_t *ends = (int64_t *)(job.groups + choices);
  job.prepared = (char *)(ends + e->experts);
  sort_choices(&job, ends);
  const double rows = (double)choices / (double)job.group_count;
  cpu_for_ranges(call, job.group_count, rows * (double)job.row_bytes / 4, prepare_groups, &job);
  job.group_tasks = ceil_div(ceil_div(e->columns, width) + (e->columns % width != 0), TASK_PANELS);
  const product_work work = gemm_work(&e->layout, 1, 1);
  cpu_for_ranges(call, job.group_count * job.group_tasks,
                 TASK_PANELS * (rows * work.cycles + work.panel_cycles), run_tasks, &job);
  return WEFT_OK;
}

static const step_kind experts_kind = {.name = "expert matmul", .bind = bind, .run = run};

/* ---- Lowering ---- */

/* The constant that has the elements of `v` in their order, or NULL. */
static const value *stored(graph *g, const value *v) {
  const view w = view_dense(g, v);
  return w.base->data && view_covers_base(g, &w) ? w.base : NULL;
}

/* Fills in the form and the blocks. False if the kernels cannot take them. */
static bool match_form(graph *g, const node *n, compressed_matrix *m) {
  const value *scale = n->inputs.items[EXPERT_SCALE];
  m->block_depth = even_block_depth(m->depth);
  if (scale && !dim_is_static(scale->shape[2])) return false;
  m->block_stride = scale && scale->shape[2] > 1;
  if (m->block_stride) m->block_depth = m->depth / scale->shape[2];
  m->blocks = ceil_div(m->depth, m->block_depth);
  if (!scale) {
    m->form = m->levels->type == WEFT_FLOAT16 ? STORED_FLOAT16 : STORED_BFLOAT16;
    return true;
  }
  m->scales = stored(g, scale);
  m->zeros = stored(g, n->inputs.items[EXPERT_ZERO_POINT]);
  if (!m->scales || !m->zeros) return false;
  m->form = m->levels->type == WEFT_UINT4 ? STORED_4_BITS : STORED_8_BITS;
  m->takes_bytes = m->form == STORED_4_BITS &&
                   ((const expert_options *)n->options)->accuracy_level == ACCURACY_INT8;
  m->zero_stride = value_count(g, m->zeros) > 1;
  m->columns_per_scale = 1;
  m->scale_stride = scale->shape[2];
  return m->block_depth % BLOCK_MULTIPLE == 0;
}

static void pack_floats(const void *context, int64_t part, void *packed) {
  const experts_step *e = context;
  weights_pack_part(&e->layout, &e->filter, e->source, part, packed);
}

static void request_floats(lowering *l, experts_step *e, const compressed_matrix *m) {
  e->source = m->levels;
  e->filter = weights_matrix(e->source->data, m->depth, m->columns, 1, m->depth);
  cpu_request_weights(l, &(weight_request){type_bytes(WEFT_FLOAT32, weights_size(&e->layout)),
                                           weights_part_count(&e->layout, &e->filter),
                                           pack_floats,
                                           e,
                                           &e->packed,
                                           "experts",
                                           {e->source},
                                           &e->filter});
}

bool cpu_lower_experts(lowering *l, const node *n) {
  if (n->op != OP_EXPERT_MATMUL || n->outputs.items[0]->type != WEFT_FLOAT32) return false;
  graph *g = l->graph;
  value *const *in = n->inputs.items;
  const value *levels = stored(g, in[EXPERT_WEIGHTS]);
  if (!levels || !value_is_static(in[EXPERT_WEIGHTS]) || value_count(g, levels) == 0) return false;
  const dim *size = in[EXPERT_WEIGHTS]->shape;
  compressed_matrix m = {n,
                         .levels = levels,
                         .depth = size[2],
                         .columns = size[0] * size[1],
                         .depth_stride = 1,
                         .column_stride = size[2]};
  const bool is_compressed = levels->type != WEFT_FLOAT32;
  if (m.depth > GEMM_FLOAT_DEPTH || (is_compressed && !match_form(g, n, &m))) return false;
  step *s = lowering_add_step(l, &experts_kind, n, STEP_INPUTS, 1, sizeof(experts_step));
  if (!s) return true;
  const cpu_kernels *kernels = cpu_kernels_of(l->device);
  experts_step *e = s->compiled;
  e->experts = size[0];
  e->columns = size[1];
  e->layout =
      weight_layout_of(kernels, m.depth, m.columns, kernels->compressed->width / kernels->lanes);
  if (is_compressed) {
    compressed_request_weights(l, s, &m);
  } else {
    request_floats(l, e, &m);
  }
  s->inputs[STEP_INPUT] = view_of_rows(g, in[EXPERT_INPUT]);
  s->inputs[STEP_CHOICES] = view_dense(g, in[EXPERT_CHOICES]);
  s->inputs[STEP_BIAS] = view_dense(g, in[EXPERT_BIAS]);
  s->outputs[0] = view_whole(g, n->outputs.items[0]);
  return true;
}
