/* The step for dft, in float32. A real signal of even length is transformed as a complex one of
 * half that, so no two signals ever mix. */
#include <string.h>

#include "backends/cpu/common/families.h"
#include "backends/cpu/fourier/transform.h"
#include "backends/cpu/kernels/copy.h"
#include "backends/cpu/kernels/fourier.h"
#include "backends/cpu/parallel/workspaces.h"
#include "base/stop.h"
#include "graph/ops/numerical.h"

typedef struct {
  const step_call *call;
  int64_t signals, frames; /* in all, and in each row of the input */
  int64_t length, results; /* the items of a signal and of its spectrum */
  int64_t parts;           /* of an item of the input */
  bool is_paired;          /* it is real and of even length */
  int64_t buffer_floats;
  workspaces work;
  fourier_plan plan;
  void *table_block; /* the plan's tables, and then `pair_roots` */
  float *pair_roots;
  bool has_tables;
} fourier_state;

static const tensor *window_of(const step_call *call) {
  const tensor *window = &call->inputs[DFT_WINDOW];
  return call->step->input_count > DFT_WINDOW && tensor_present(window) ? window : NULL;
}

static fourier_memory memory_in(const fourier_state *s, float *workspace) {
  return (fourier_memory){workspace, workspace + s->buffer_floats,
                          s->work.tasks > 1 ? workspace + 2 * s->buffer_floats : NULL, s->call};
}

static void load_signals(const fourier_state *s, int64_t first, int64_t count, float *to) {
  const tensor *in = &s->call->inputs[0];
  const int64_t width = fourier_width(&s->plan), row = in->shape[in->rank - 2] * s->parts;
  const bool has_frames = s->frames > 1, lacks_parts = s->parts == 1 && !s->is_paired;
  const int64_t pitch = has_frames ? ((const dft_options *)s->call->options)->step * s->parts : row;
  if (count < width || lacks_parts)
    memset(to, 0, (size_t)(2 * width * s->plan.length) * sizeof *to);
  for (int64_t lane = 0, run; lane < count; lane += run) {
    const int64_t signal = first + lane, frame = signal % s->frames;
    run = has_frames ? min_i64(count - lane, s->frames - frame) : count;
    const float *from = (const float *)in->data + signal / s->frames * row + frame * pitch;
    if (width == 1 && !lacks_parts) {
      memcpy(to, from, (size_t)(s->length * s->parts) * sizeof *to);
      continue;
    }
    s->plan.kernels->copy->block(&(raw_plane){(char *)(to + lane), width << lacks_parts, 1},
                                 &(raw_plane){(char *)from, 1, pitch}, s->length * s->parts, run,
                                 4);
  }
}

/* The inverse is the conjugate of the forward transform of the conjugate, over the length. */
static void transform_signals(void *context, int64_t begin, int64_t end, void *workspace) {
  const fourier_state *s = context;
  const fourier_plan *p = &s->plan;
  const struct fourier_kernels *k = p->kernels->fourier;
  const bool inverse = ((const dft_options *)s->call->options)->inverse;
  const tensor *window = window_of(s->call);
  const float conjugate[] = {1, -1}, scale[] = {1 / (float)s->length, -1 / (float)s->length};
  const int64_t width = fourier_width(p), floats = 2 * s->results;
  fourier_memory m = memory_in(s, workspace);
  for (int64_t first = begin * width; first < end * width; first += width) {
    const int64_t count = min_i64(width, s->signals - first);
    load_signals(s, first, count, m.signal);
    if (window) {
      k->weigh(m.signal, p->length, (part_weights){window->data, 1 + s->is_paired, s->is_paired},
               p->is_single);
    }
    if (inverse && s->parts == 2) {
      k->weigh(m.signal, p->length, (part_weights){conjugate, 0, 1}, p->is_single);
    }
    fourier_transform(p, &m);
    if (s->is_paired) {
      k->untangle(m.spare, m.signal, p->length, s->pair_roots, s->results == s->length,
                  p->is_single);
      fourier_swap(&m);
    }
    if (inverse) k->weigh(m.signal, s->results, (part_weights){scale, 0, 1}, p->is_single);
    float *out = (float *)s->call->outputs[0].data + first * floats;
    p->kernels->copy->block(&(raw_plane){(char *)out, floats, 1},
                            &(raw_plane){(char *)m.signal, 1, width}, count, floats, 4);
    /* A real signal's first bin is real. `untangle` gives that exactly, and the middle one too. */
    for (int64_t i = 0; s->parts == 1 && !s->is_paired && i < count; i++) out[i * floats + 1] = 0;
  }
}

static int64_t pair_root_count(const fourier_state *s) {
  return s->is_paired ? s->length / 4 + 1 : 0;
}

/* Tables last until the length or the method changes. */
static weft_status choose_plan(fourier_state *s, int64_t length) {
  s->is_paired = s->parts == 1 && length % 2 == 0;
  const fourier_plan p =
      fourier_plan_for(cpu_kernels_of(s->call->step->device), length >> s->is_paired, s->signals);
  if (s->has_tables && length == s->length && p.is_single == s->plan.is_single) return WEFT_OK;
  s->length = length;
  s->plan = p;
  s->has_tables = false;
  const int64_t floats = fourier_table_floats(&p) + 2 * pair_root_count(s);
  TRY_ALLOC(memory_reserve(&s->table_block, (uint64_t)floats * sizeof(float)));
  return WEFT_OK;
}

static weft_status bind(step_call *call) {
  fourier_state *s = call->state;
  const tensor *in = &call->inputs[0], *out = &call->outputs[0], *window = window_of(call);
  s->call = call;
  s->signals = tensor_span(out, 0, out->rank - 2);
  s->frames = window ? out->shape[1] : 1;
  s->results = out->shape[out->rank - 2];
  s->parts = in->shape[in->rank - 1];
  TRY(choose_plan(s, window ? window->shape[0] : in->shape[in->rank - 2]));
  const int64_t width = fourier_width(&s->plan), padded = s->plan.padded;
  s->buffer_floats = round_up(2 * width * max_i64(padded, s->results), MEMORY_ALIGNMENT);
  const uint64_t strip = fourier_strip_bytes(&s->plan);
  s->work = workspaces_reserve(call, ceil_div(s->signals, width), 4.0 * (double)(width * padded),
                               (uint64_t)s->buffer_floats * 2 * sizeof(float) + strip);
  if (s->work.tasks == 1) call->thread_scratch_bytes = strip;
  return WEFT_OK;
}

static weft_status run(step_call *call) {
  fourier_state *s = call->state;
  if (!s->has_tables) {
    fourier_fill_tables(&s->plan, s->table_block, memory_in(s, call->scratch));
    s->pair_roots = (float *)s->table_block + fourier_table_floats(&s->plan);
    fourier_roots(s->length, pair_root_count(s), s->pair_roots);
    TRY(stop_check());
    s->has_tables = true;
  }
  return workspaces_run(call, &s->work, transform_signals, s);
}

static void release_state(step_call *call) {
  memory_free(((fourier_state *)call->state)->table_block);
}

static const step_kind fourier_kind = {.name = "fourier",
                                       .state_size = sizeof(fourier_state),
                                       .bind = bind,
                                       .run = run,
                                       .release_state = release_state};

bool cpu_lower_fourier(lowering *l, const node *n) {
  if (n->op != OP_DFT || n->inputs.items[0]->type != WEFT_FLOAT32) return false;
  lowering_add_dense_step(l, &fourier_kind, n, 0);
  return true;
}
