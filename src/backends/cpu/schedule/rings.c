#include "backends/cpu/schedule/rings.h"
#include "backends/cpu/elementwise/program.h"
#include "backends/cpu/product/driver.h"
#include "backends/cpu/product/epilogue.h"
#include "graph/ops/window.h"

enum {
  CHUNK_PIXELS = 96, /* about so many are put in the ring at a time */
  MOST_SPAN = 32,
  /* A block makes its neighbours' edge lines again, so it should not be thin. */
  LEAST_LINES = 14,
  /* Each panel reads the block's input again, so that should stay in the second-level cache. */
  BLOCK_INPUT_FLOATS = 64 * 1024,
};

/* The joined step's `compiled` data. Its inputs are the reader's, but for the first, which is the
 * filler's. */
typedef struct {
  const step *filler, *reader;
  ring_source source;
  band_reach reach; /* the reader's, but for `top`, which may be symbolic */
} ring_step;

/* The reader's state follows this. */
typedef struct {
  _Alignas(max_align_t) product_state product;
  int64_t chunk_lines, ring_lines;
} ring_state;

static step_call reader_call(const step_call *call) {
  step_call reader = *call;
  reader.step = ((const ring_step *)call->step->compiled)->reader;
  reader.state = (ring_state *)call->state + 1;
  return reader;
}

/* The split's rows are the output's lines. */
static weft_status measure(step_call *call, product_work *out_work) {
  const ring_step *r = call->step->compiled;
  ring_state *s = call->state;
  const tensor *in = &call->inputs[0], *out = &call->outputs[0];
  const int64_t stride = r->reach.stride, line_floats = max_i64(tensor_span(in, 2, 4), 1);
  s->chunk_lines = clamp_i64(CHUNK_PIXELS / max_i64(in->shape[2], 1), 1, MOST_SPAN);
  const int64_t held = min_i64(s->chunk_lines + r->reach.span - 1, in->shape[1]);
  for (s->ring_lines = 1; s->ring_lines < held;) s->ring_lines *= 2;
  step_call reader = reader_call(call);
  TRY(r->reader->kind->joining->bind_lines(&reader));
  call->scratch_bytes = reader.scratch_bytes;
  call->kept_bytes = reader.kept_bytes;
  call->flops = reader.flops + 2.0 * (double)tensor_count(in) * (double)out->shape[3];
  const int64_t lines = tensor_span(out, 0, 2),
                panels = ceil_div(out->shape[3], r->source.panel_width);
  const double line_cycles = (double)(line_floats * r->source.panel_width) / 32;
  const int64_t most_lines =
      max_i64(BLOCK_INPUT_FLOATS / line_floats / stride, 2 * LEAST_LINES - 1);
  *out_work =
      (product_work){1,
                     lines,
                     panels,
                     most_lines,
                     call->flops / 32 / (double)(lines * panels),
                     .row_cycles = (double)(line_floats * stride) / 2,
                     .panel_cycles = line_cycles * (double)max_i64(r->reach.span - stride, 1),
                     .fine_panels = 1};
  return WEFT_OK;
}

static size_t ring_bytes(const step_call *call) {
  const int64_t pixels = ((const ring_state *)call->state)->ring_lines * call->inputs[0].shape[2];
  return (size_t)(pixels * ((const ring_step *)call->step->compiled)->source.panel_width) *
         sizeof(float);
}

/* A thread's scratch is the ring, and then the two steps'. */
static uint64_t size_scratch(step_call *call, int64_t rows) {
  (void)rows;
  const int64_t pixels = ((const ring_state *)call->state)->chunk_lines * call->inputs[0].shape[2];
  return round_up((int64_t)ring_bytes(call), MEMORY_ALIGNMENT) + PROGRAM_SCRATCH_BYTES +
         (uint64_t)pixels * sizeof(float *);
}

static void start(step_call *call) {
  step_call reader = reader_call(call);
  reader.step->kind->joining->start(&reader);
  call->kept_is_valid = reader.kept_is_valid;
}

/* Makes output lines `y` to `end` - 1 of the ring's image and channels. */
static void make_lines(const step_call *call, const ring *lines, int64_t y, int64_t end) {
  const ring_step *r = call->step->compiled;
  const ring_state *s = call->state;
  void *scratch = (char *)lines->data + round_up((int64_t)ring_bytes(call), MEMORY_ALIGNMENT);
  step_call filler = *call, reader = reader_call(call);
  filler.step = r->filler;
  const int64_t top = ((const conv_options *)call->options)->padding.items[0];
  const int64_t stride = r->reach.stride, below = r->reach.span - top;
  const int64_t last = min_i64((end - 1) * stride + below, lines->height);
  for (int64_t made = max_i64(y * stride - top, 0), ready = y; y < end; y = ready) {
    const int64_t count =
        min_i64(min_i64(s->chunk_lines, last - made), s->ring_lines - (made & lines->line_mask));
    if (count > 0) r->filler->kind->joining->fill_ring(&filler, lines, made, made + count, scratch);
    made += max_i64(count, 0);
    while (ready < end && min_i64(ready * stride + below, lines->height) <= made) ready++;
    if (ready > y) r->reader->kind->joining->read_ring(&reader, lines, y, ready, scratch);
  }
}

static void multiply(const step_call *call, const product_block *block) {
  const int64_t width = ((const ring_step *)call->step->compiled)->source.panel_width;
  const int64_t *in = call->inputs[0].shape, *out = call->outputs[0].shape;
  for (int64_t line = block->row, end = line + block->rows, count; line < end; line += count) {
    count = min_i64(end - line, out[1] - line % out[1]);
    for (int64_t panel = block->first_panel; panel < block->end_panel; panel++) {
      const int64_t channels = min_i64(width, out[3] - panel * width);
      const int64_t pitch = round_up(channels, cpu_kernels_of(call->step->device)->lanes);
      const ring lines = {step_thread_scratch(call, block->thread),
                          line / out[1],
                          in[1],
                          in[2],
                          ((const ring_state *)call->state)->ring_lines - 1,
                          in[2] * pitch,
                          pitch,
                          panel * width,
                          channels};
      make_lines(call, &lines, line % out[1], line % out[1] + count);
    }
  }
}

static bool reach(const step *s, band_reach *out_reach) {
  const ring_step *r = s->compiled;
  if (!r->reader->kind->joining->reach(r->reader, out_reach)) return false;
  out_reach->least_lines = LEAST_LINES / r->reach.stride;
  out_reach->weight_bytes += r->source.weight_bytes;
  return true;
}

static bool spaces_pixels(const step *s) {
  const step *reader = ((const ring_step *)s->compiled)->reader;
  return reader->kind->joining->spaces_pixels && reader->kind->joining->spaces_pixels(reader);
}

static const step_joining joining = {reach, PRODUCT_BANDS, .spaces_pixels = spaces_pixels,
                                     .spaced_inputs = CONV_SPACED_INPUTS};

static const product_method method = {PRODUCT_KIND(NULL, ring_state, &joining), measure,
                                      size_scratch, start, .multiply = multiply};

static void try_ring(step_links *links, int place) {
  step **steps = links->lowering->steps.items;
  ring_step r = {.reader = steps[place]};
  if (!step_abilities(links, place)->reads_ring(r.reader, &r.reach) || r.reach.span > MOST_SPAN)
    return;
  const int source = step_private_source(links, &r.reader->inputs[0]);
  const step_joining *can = step_abilities(links, source);
  if (!can->fills_ring || !can->fills_ring(steps[source], &r.source)) return;
  r.filler = steps[source];
  product_method own = method;
  own.kind.state_size += r.reader->kind->state_size;
  step *s =
      step_joined(links, r.filler, r.reader, &own, sizeof own, r.reader->input_count, sizeof r);
  if (!s) return;
  *(ring_step *)s->compiled = r;
  for (int k = 0; k < s->input_count; k++) s->inputs[k] = (k ? r.reader : r.filler)->inputs[k];
  steps[place] = s;
  steps[source] = NULL;
}

void rings_join(step_links *links) {
  for (int place = 0; place < links->lowering->steps.count; place++) {
    if (step_abilities(links, place)->reads_ring) try_ring(links, place);
  }
}
