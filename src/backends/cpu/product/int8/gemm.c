/* matmul and convolution on bytes. A row is an output pixel, and reads its window in segments. The
 * input is read where it lies if that suits the kernel, and else from a padded copy: of the whole
 * image, or in bands, of the lines that a block reads. */
#include "backends/cpu/product/gemm.h"

#include <string.h>

#include "backends/cpu/kernels/copy.h"
#include "backends/cpu/kernels/int8_guard.h"
#include "backends/cpu/parallel/tasks.h"
#include "backends/cpu/product/int8/limits.h"
#include "backends/cpu/product/int8/packing.h"
#include "base/processor.h"

typedef struct {
  product_state product;
  packing packing;
  bool copies;
  /* The input as [..., width, channels], and as the kernel reads it, with strides in bytes. */
  tensor input, source;
  tensor origins; /* where each output pixel's window starts in `source` */
  size_t copy_at; /* in the step's scratch, after the units' places; in bands, in a thread's */
  /* With limited rows, in a thread's scratch; else 0. Their places follow the input's. */
  size_t limited_at;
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
  if (!s->product.in_bands) call->scratch_bytes += (uint64_t)stride;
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

static weft_status measure(step_call *call, product_work *out_work) {
  gemm_state *s = call->state;
  const int8_product *p = &((const int8_step *)call->step->compiled)->product;
  const conv_options *o = product_window(p, call->options);
  const tensor *out = &call->outputs[0];
  const packing g = s->packing = packing_of(call->step);
  s->input = s->source = as_image(p, call->inputs[PRODUCT_INPUT]);
  int last = s->input.rank - 1;
  s->flip = flip_of(s->input.type);
  if (g.element_size == 1) s->flip ^= cpu_kernels_of(call->step->device)->int8_gemm->quad_flip();
  s->copies = g.element_size != 1 || s->flip != 0 || s->input.strides[last] != 1 ||
              g.taps * p->filter.shape[FILTER_CHANNELS] % UNIT_BYTES != 0 ||
              (g.taps > 1 && s->input.strides[last - 1] != s->input.shape[last]);
  for (int i = 0; i < o->padding.count; i++) s->copies |= o->padding.items[i] != 0;
  *out_work = gemm_work(&g.panels, o->groups, tensor_span(out, 0, out->rank - 1));
  call->scratch_bytes = s->copy_at =
      round_up(2 * g.panels.depth * (int64_t)sizeof(int64_t), MEMORY_ALIGNMENT);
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

/* In bytes, from one line of the copy to the next. */
static int64_t line_pitch(const gemm_state *s) {
  return s->source.strides[s->source.rank - 3];
}

/* The lines of the copy that so many lines of the output read. */
static int64_t copied_lines(const step_call *call, int64_t lines) {
  const tensor *filter = &((const int8_step *)call->step->compiled)->product.filter;
  const band_reach reach = product_window_reach(call->step, filter->shape[FILTER_HEIGHT], 0);
  return lines_read(&reach, lines);
}

/* A thread's scratch has int8_finish's, the sums, the rows' addresses, and any limited rows. A line
 * that is being widened lies over those. */
static uint64_t size_scratch(step_call *call, int64_t rows) {
  gemm_state *s = call->state;
  int64_t bytes = FINISH_SCRATCH_BYTES + FINISH_TILE_BYTES +
                  (rows + INT8_TILE_ROWS) * (int64_t)sizeof(uint8_t *);
  if (((const int8_step *)call->step->compiled)->form == UNIT_LIMITED_QUADS) {
    s->limited_at = (size_t)round_up(bytes, MEMORY_ALIGNMENT);
    bytes = (int64_t)(s->limited_at + limited_rows_bytes(rows, s->packing.panels.depth));
  }
  if (!s->copies) return (uint64_t)bytes;
  bytes = round_up(max_i64(bytes, line_pitch(s)), MEMORY_ALIGNMENT);
  if (!s->product.in_bands) return (uint64_t)bytes;
  s->copy_at = (size_t)bytes;
  const int64_t *size = call->outputs[0].shape,
                lines = min_i64(ceil_div(rows, size[2]) + 1, size[1]);
  return (uint64_t)(bytes + copied_lines(call, lines) * line_pitch(s));
}

/* Writes lines `begin` to `end` - 1 of the padded copy, from `copy` on. */
static void copy_lines(const step_call *call, int64_t begin, int64_t end, char *copy, int thread) {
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
    void *to = copy + (line - begin) * pitch;
    uint8_t *bytes = count == pitch ? to : step_thread_scratch(call, thread);
    memset(bytes, s->quantization.zero, (size_t)count);
    int64_t y = line % height - padding[0];
    if (y >= 0 && y < in->shape[last - 2] && in->shape[last - 1] > 0) {
      int64_t at = tensor_offset(in, 0, last - 2, line / height) + y * in->strides[last - 2];
      kernels->copy->block(&(raw_plane){(char *)bytes + padding[2] * channels, channels, 1},
                           &(raw_plane){(char *)call->inputs[PRODUCT_INPUT].data + at,
                                        in->strides[last - 1], in->strides[last]},
                           pixels, run, 1);
    }
    if (count != pitch) {
      kernels->bytes->widen(to, bytes, count, s->flip);
    } else if (s->flip) {
      kernels->bytes->flip(bytes, count, s->flip);
    }
  }
}

static void copy_range(void *context, int64_t begin, int64_t end, int thread) {
  const step_call *call = context;
  const gemm_state *s = call->state;
  copy_lines(call, begin, end, (char *)call->scratch + s->copy_at + begin * line_pitch(s), thread);
}

/* Where the image that the kernel reads starts, or would if it were whole. */
static uintptr_t source_of(const step_call *call, const product_block *block) {
  const gemm_state *s = call->state;
  if (!s->copies) return (uintptr_t)call->inputs[PRODUCT_INPUT].data;
  if (!s->product.in_bands) return (uintptr_t)call->scratch + s->copy_at;
  const int64_t *size = call->outputs[0].shape, line = block->row / size[2];
  const int64_t lines = (block->row + block->rows - 1) / size[2] - line + 1;
  const int64_t stride = ((const conv_options *)call->options)->strides.items[0];
  const int64_t first = line / size[1] * s->source.shape[1] + line % size[1] * stride;
  char *copy = (char *)step_thread_scratch(call, block->thread) + s->copy_at;
  copy_lines(call, first, first + copied_lines(call, lines), copy, block->thread);
  return (uintptr_t)copy - (uintptr_t)(first * line_pitch(s));
}

static const uint8_t **row_addresses(const step_call *call, int thread) {
  return (const uint8_t **)((char *)int8_sums(call, thread) + FINISH_TILE_BYTES);
}

static limited_rows *limited_rows_of(const step_call *call, int thread) {
  const size_t at = ((const gemm_state *)call->state)->limited_at;
  return at ? (limited_rows *)((char *)step_thread_scratch(call, thread) + at) : NULL;
}

static void point_at_rows(const step_call *call, const product_block *block) {
  const gemm_state *s = call->state;
  const tensor *filter = &((const int8_step *)call->step->compiled)->product.filter;
  const int64_t first = block->row, count = block->rows;
  const uintptr_t start = source_of(call, block) +
                          block->batch * filter->shape[FILTER_CHANNELS] * s->packing.element_size;
  const uint8_t **a = row_addresses(call, block->thread);
  const tensor *t = &s->origins;
  int64_t width = t->shape[t->rank - 1], stride = t->strides[t->rank - 1];
  for (int64_t done = 0, x = first % width; done < count; x = 0) {
    const uint8_t *row = (const uint8_t *)(start + tensor_offset(t, 0, t->rank, first + done));
    const int64_t end = min_i64(count, done + width - x);
    for (int64_t at = 0; done < end; at += stride) a[done++] = row + at;
  }
  limited_rows *limited = limited_rows_of(call, block->thread);
  if (limited) limit_rows(a, count, call->scratch, s->packing.panels.depth, limited);
  int8_repeat_last_row(a, count);
}

/* The input's zero point, as the kernel reads it. */
static uint32_t kernel_zero(const gemm_state *s) {
  int32_t flipped = s->quantization.flip ? s->flip : -s->flip;
  return (uint32_t)(s->quantization.zero + flipped);
}

static void run_panel(const step_call *call, const product_block *block, int64_t panel) {
  const gemm_state *s = call->state;
  const int8_step *q = call->step->compiled;
  const struct int8_gemm_kernels *kernels = cpu_kernels_of(call->step->device)->int8_gemm;
  const packing *g = &s->packing;
  const weight_layout *w = &g->panels;
  const packed_columns columns = int8_columns(call->step);
  const int32_t *weight_sums = q->packed;
  const int64_t place = block->batch * w->padded_columns + panel * w->width;
  const int64_t width = weights_panel_width(w, panel);
  _Alignas(CACHE_LINE) int32_t initial[INT8_MOST_COLUMNS];
  kernels->start_sums(initial, columns.offsets + place, weight_sums + place, kernel_zero(s), width);
  const limited_rows *limited = limited_rows_of(call, block->thread);
  int8_panel p = {.a = row_addresses(call, block->thread),
                  .places = (const int64_t *)call->scratch + (limited ? w->depth : 0),
                  .units = w->depth,
                  .b = (const char *)q->packed + packing_panel_offset(q, g, block->batch, panel),
                  .initial = initial,
                  .sums = int8_sums(call, block->thread)};
  /* While this panel's tiles run, they fetch the next one, which is about as large, between them.
   */
  int64_t used = w->depth * width * UNIT_BYTES;
  if (q->form == UNIT_GUARDED_QUADS && block->rows > 1) {
    used += ((const int8_guard *)(p.b + used))->bytes;
  }
  p.prefetch = (uintptr_t)p.b + g->panel_bytes;
  p.prefetch_step = int8_prefetch_step(used, w->depth, block->rows);
  sum_tile tile = int8_tile(&columns, w, block->batch, panel, s->quantization.scale);
  tile.sums = p.sums;
  tile.row = block->row;
  const int64_t chunk = INT8_MOST_COLUMNS / width * FINISH_ROWS;
  for (int64_t left = block->rows; left > 0; left -= chunk, p.a += p.rows, tile.row += p.rows) {
    tile.rows = p.rows = min_i64(chunk, left);
    if (limited) {
      p.run = limited->run;
      p.first_row = block->rows - left;
      p.moved = limited->moved + limited->starts[p.first_row];
      p.moved_end = limited->moved + limited->starts[p.first_row + p.rows];
    }
    int8_prefetch_addend(call, &tile);
    kernels->panels[q->form][width / w->lanes - 1](&p);
    int8_finish(call, &tile, block->thread);
    p.prefetch += chunk / INT8_TILE_ROWS * w->depth * p.prefetch_step;
  }
}

static void multiply(const step_call *call, const product_block *block) {
  for (int64_t panel = block->first_panel; panel < block->end_panel; panel++) {
    run_panel(call, block, panel);
  }
}

static void look_up(const step_call *call, const product_block *block) {
  const weight_layout *w = &((const gemm_state *)call->state)->packing.panels;
  const int64_t first = block->first_panel * w->width;
  int8_look_up(call, block->row, block->rows, block->batch * w->columns + first,
               min_i64(block->end_panel * w->width, w->columns) - first);
}

static void start(step_call *call) {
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
  const int64_t units = s->packing.panels.depth;
  if (s->limited_at) int8_place_units(places + units, 0, units);
  s->quantization = int8_input(call);
  if (!s->copies || s->product.in_bands) return;
  cpu_for_ranges(call, tensor_span(&s->source, 0, last - 1), 60 + (double)line_pitch(s) / 8,
                 copy_range, call);
}

static const step_joining joining = {int8_reach, PRODUCT_BANDS,
                                     .spaces_pixels = int8_spaces_pixels};

const int8_method int8_gemm_method = {{PRODUCT_KIND("integer gemm", gemm_state, &joining), measure,
                                       size_scratch, start, point_at_rows, multiply, look_up},
                                      packing_request};
