/* matmul and convolution on bytes. A row is an output pixel, and reads its window in segments. The
 * input is read where it lies if that suits the kernel, and else from a padded copy. */
#include "backends/cpu/product/gemm.h"

#include <string.h>

#include "backends/cpu/kernels/copy.h"
#include "backends/cpu/kernels/int8_guard.h"
#include "backends/cpu/parallel/tasks.h"
#include "backends/cpu/product/int8/packing.h"

typedef struct {
  packing packing;
  gemm_split split;
  bool copies;
  /* The input as [..., width, channels], and as the kernel reads it, with strides in bytes. */
  tensor input, source;
  tensor origins; /* where each output pixel's window starts in `source` */
  size_t copy_at; /* in the scratch memory, after the units' places */
  affine quantization;
  uint8_t flip; /* turns the input into the type that the kernel takes */
} gemm_state;

static weft_status bind_copy(step_call *call, gemm_state *s, const conv_options *o) {
  int last = s->input.rank - 1;
  int64_t *size = s->source.shape, count;
  size[last - 2] += o->padding.items[0] + o->padding.items[1];
  size[last - 1] += o->padding.items[2] + o->padding.items[3];
  TRY(shape_count(last + 1, size, &count));
  /* Lines are whole runs, and the spare bytes cover a last unit that reaches past its segment. */
  int64_t line = round_up(size[last - 1] * size[last] + UNIT_BYTES, BYTE_RUN);
  int64_t stride = s->source.strides[last] = s->packing.element_size;
  s->source.strides[last - 1] = size[last] * stride;
  stride *= line;
  for (int axis = last - 2; axis >= 0; stride *= size[axis--]) s->source.strides[axis] = stride;
  call->scratch_bytes += (size_t)stride;
  call->thread_scratch_bytes = max_i64((int64_t)call->thread_scratch_bytes, line);
  return WEFT_OK;
}

/* A matmul's input is seen as an image whose lines are one pixel wide. */
static tensor as_image(const int8_product *p, tensor input) {
  if (is_convolution(p)) return input;
  int last = input.rank++;
  input.shape[last] = input.shape[last - 1];
  input.strides[last] = input.strides[last - 1];
  input.shape[last - 1] = 1;
  return input;
}

static weft_status bind(step_call *call) {
  gemm_state *s = call->state;
  const int8_product *p = &((const int8_step *)call->step->compiled)->product;
  const conv_options *o = product_window(p, call->options);
  const tensor *out = &call->outputs[0];
  const packing g = s->packing = packing_of(call->step);
  s->input = s->source = as_image(p, call->inputs[PRODUCT_INPUT]);
  int last = s->input.rank - 1;
  s->flip = flip_of(s->input.type);
  if (g.element_size == 1) s->flip ^= cpu_kernels_of(call->step->device)->int8_gemm->quad_flip;
  s->copies = g.element_size != 1 || s->flip != 0 || s->input.strides[last] != 1 ||
              g.taps * p->filter.shape[FILTER_CHANNELS] % UNIT_BYTES != 0 ||
              (g.taps > 1 && s->input.strides[last - 1] != s->input.shape[last]);
  for (int i = 0; i < o->padding.count; i++) s->copies |= o->padding.items[i] != 0;
  s->split = gemm_split_of(call, &g.panels, o->groups, tensor_span(out, 0, out->rank - 1));
  call->scratch_bytes = s->copy_at =
      round_up(g.panels.depth * (int64_t)sizeof(int64_t), MEMORY_ALIGNMENT);
  call->thread_scratch_bytes = FINISH_SCRATCH_BYTES + FINISH_TILE_BYTES +
                               (s->split.most_rows + INT8_TILE_ROWS) * sizeof(uint8_t *);
  if (s->copies) TRY(bind_copy(call, s, o));
  s->origins = s->source;
  s->origins.rank = last;
  for (int i = 0; i < 2 && is_convolution(p); i++) {
    s->origins.shape[1 + i] = out->shape[1 + i];
    s->origins.strides[1 + i] *= out->shape[1 + i] > 1 ? o->strides.items[i] : 0;
  }
  tensors_coalesce(&s->origins, 1);
  call->flops =
      2.0 * (double)tensor_count(out) * (double)tensor_span(&p->filter, FILTER_HEIGHT, FILTER_RANK);
  return WEFT_OK;
}

static void copy_lines(void *context, int64_t begin, int64_t end, int thread) {
  const step_call *call = context;
  const gemm_state *s = call->state;
  const cpu_kernels *kernels = cpu_kernels_of(call->step->device);
  const int8_product *p = &((const int8_step *)call->step->compiled)->product;
  const dim *padding = product_window(p, call->options)->padding.items;
  const tensor *in = &s->input;
  const int last = in->rank - 1;
  const int64_t pitch = s->source.strides[last - 2], count = pitch / s->packing.element_size;
  const int64_t height = s->source.shape[last - 2], channels = in->shape[last];
  int64_t pixels = in->shape[last - 1], run = channels;
  if (in->strides[last] == 1 && in->strides[last - 1] == channels) {
    run *= pixels;
    pixels = 1;
  }
  for (int64_t line = begin; line < end; line++) {
    void *to = (char *)s->source.data + line * pitch;
    uint8_t *bytes = count == pitch ? to : step_thread_scratch(call, thread);
    memset(bytes, s->quantization.zero, (size_t)count);
    int64_t y = line % height - padding[0];
    if (y >= 0 && y < in->shape[last - 2] && in->shape[last - 1] > 0) {
      int64_t at = tensor_offset(in, 0, last - 2, line / height) + y * in->strides[last - 2];
      kernels->copy->block(
          &(raw_plane){(char *)bytes + padding[2] * channels, channels, 1},
          &(raw_plane){(char *)in->data + at, in->strides[last - 1], in->strides[last]}, pixels,
          run, 1);
    }
    if (count != pitch) {
      kernels->bytes->widen(to, bytes, count, s->flip);
    } else if (s->flip) {
      kernels->bytes->flip(bytes, count, s->flip);
    }
  }
}

static void point_at_rows(const gemm_state *s, const uint8_t *start, int64_t first, int64_t count,
                          const uint8_t **a) {
  const tensor *t = &s->origins;
  int64_t width = t->shape[t->rank - 1], stride = t->strides[t->rank - 1];
  for (int64_t done = 0, x = first % width; done < count; x = 0) {
    const uint8_t *row = start + tensor_offset(t, 0, t->rank, first + done);
    const int64_t end = min_i64(count, done + width - x);
    for (int64_t at = 0; done < end; at += stride) a[done++] = row + at;
  }
  int8_repeat_last_row(a, count);
}

/* A task's rows, and the group whose weights they meet. */
typedef struct {
  const uint8_t *const *a;
  int64_t first, count, group;
} row_block;

/* The input's zero point, as the kernel reads it. */
static uint32_t kernel_zero(const gemm_state *s) {
  int32_t flipped = s->quantization.flip ? s->flip : -s->flip;
  return (uint32_t)(s->quantization.zero + flipped);
}

static void run_panel(const step_call *call, const row_block *rows, int64_t panel, int thread) {
  const gemm_state *s = call->state;
  const int8_step *q = call->step->compiled;
  const struct int8_gemm_kernels *kernels = cpu_kernels_of(call->step->device)->int8_gemm;
  const packing *g = &s->packing;
  const weight_layout *w = &g->panels;
  const packed_columns columns = packing_columns(call->step, g);
  const int64_t place = rows->group * w->padded_columns + panel * w->width;
  const int64_t width = weights_panel_width(w, panel);
  const uint32_t zero = kernel_zero(s);
  int32_t initial[INT8_MOST_COLUMNS];
  for (int64_t i = 0; i < width; i++) {
    initial[i] = (int32_t)(columns.offsets[place + i] - zero * columns.weight_sums[place + i]);
  }
  int8_panel p = {.a = rows->a,
                  .places = call->scratch,
                  .units = w->depth,
                  .b = packing_panel(&columns, g, rows->group, panel),
                  .initial = initial,
                  .sums = int8_sums(call, thread)};
  /* While this panel's tiles run, they fetch the next one, which is about as large, between them.
   */
  int64_t used = w->depth * width * UNIT_BYTES;
  if (q->form == UNIT_GUARDED_QUADS && rows->count > 1) {
    used += ((const int8_guard *)(p.b + used))->bytes;
  }
  p.prefetch = (uintptr_t)p.b + g->panel_bytes;
  p.prefetch_step = int8_prefetch_step(used, w->depth, rows->count);
  sum_tile tile = int8_tile(&columns, w, rows->group, panel, s->quantization.scale);
  tile.sums = p.sums;
  tile.row = rows->first;
  const int64_t chunk = INT8_MOST_COLUMNS / width * FINISH_ROWS;
  for (int64_t left = rows->count; left > 0; left -= chunk, p.a += p.rows, tile.row += p.rows) {
    tile.rows = p.rows = min_i64(chunk, left);
    kernels->panels[q->form][width / w->lanes - 1](&p);
    int8_finish(call, &tile, thread);
    p.prefetch += chunk / INT8_TILE_ROWS * w->depth * p.prefetch_step;
  }
}

static void run_task(void *context, int64_t task, int thread) {
  const step_call *call = context;
  const gemm_state *s = call->state;
  const int8_step *q = call->step->compiled;
  const uint8_t **a = (const uint8_t **)((char *)int8_sums(call, thread) + FINISH_TILE_BYTES);
  gemm_block block;
  const gemm_origin origin = gemm_split_task(&s->split, task, &block);
  row_block rows = {a, .group = origin.batch, .first = origin.row, .count = block.rows};
  int64_t group_bytes = q->product.filter.shape[FILTER_CHANNELS] * s->packing.element_size;
  point_at_rows(s, (const uint8_t *)s->source.data + rows.group * group_bytes, rows.first,
                rows.count, a);
  for (int64_t panel = block.first_panel; panel < block.end_panel; panel++) {
    run_panel(call, &rows, panel, thread);
  }
  const weight_layout *w = &s->packing.panels;
  int64_t first = block.first_panel * w->width;
  int8_look_up(call, rows.first, rows.count, rows.group * w->columns + first,
               min_i64(block.end_panel * w->width, w->columns) - first);
}

static weft_status run(step_call *call) {
  gemm_state *s = call->state;
  const int8_product *p = &((const int8_step *)call->step->compiled)->product;
  const dim *dilations = product_window(p, call->options)->dilations.items;
  int last = s->input.rank - 1;
  int64_t *places = call->scratch, across = p->filter.shape[FILTER_WIDTH] / s->packing.taps;
  for (int64_t i = 0; i < s->packing.segments; i++) {
    int64_t start = i / across * dilations[0] * s->source.strides[last - 2] +
                    i % across * dilations[1] * s->source.strides[last - 1];
    int8_place_units(places + i * s->packing.units, start, s->packing.units);
  }
  s->quantization = int8_input(call);
  s->source.data = s->input.data = call->inputs[PRODUCT_INPUT].data;
  if (s->copies) {
    s->source.data = (char *)call->scratch + s->copy_at;
    cpu_for_ranges(call, tensor_span(&s->source, 0, last - 1),
                   60 + (double)s->source.strides[last - 2] / 8, copy_lines, call);
  }
  team_run(call->threads, s->split.tasks, run_task, call);
  return WEFT_OK;
}

const step_kind int8_gemm_kind = {.name = "integer gemm",
                                  .state_size = sizeof(gemm_state),
                                  .bind = bind,
                                  .run = run,
                                  .pack = packing_fill};
