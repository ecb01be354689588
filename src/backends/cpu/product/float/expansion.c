/* A pointwise convolution and the depthwise one after it, as in an inverted residual block. The
 * wide tensor between them never exists: a task makes a few rows of one panel of channels in a
 * ring that stays in the cache, and convolves them at once. */
#include "backends/cpu/parallel/tasks.h"
#include "backends/cpu/product/float/depthwise.h"
#include "backends/cpu/schedule/bands.h"
#include "graph/ops/window.h"

enum {
  CHUNK_PIXELS = 96, /* about so many are expanded at a time */
  MAX_DEPTH = 768,
  MAX_REACH = 32,
  /* A band expands its neighbours' edge rows again, so it should not be thin. */
  LEAST_BAND_ROWS = 14,
  /* Each panel reads the band's input again, so that should stay in the second-level cache. */
  BAND_INPUT_FLOATS = 64 * 1024,
};

typedef struct {
  product depthwise;
  step pointwise;      /* never run; it holds the first convolution's weights and epilogue */
  size_t pointwise_at; /* in the packed memory */
} expansion_step;

typedef struct {
  bound_weights weights;
  int64_t chunk_rows, ring_rows, bands;
} expansion_state;

static const product *pointwise_of(const step *s) {
  return ((const expansion_step *)s->compiled)->pointwise.compiled;
}

static void pack(const step *s, int part) {
  const expansion_step *x = s->compiled;
  step pointwise = x->pointwise;
  pointwise.packed = (char *)s->packed + x->pointwise_at;
  if (part < pointwise.pack_parts) {
    product_pack(&pointwise, part);
  } else {
    product_pack(s, part - pointwise.pack_parts);
  }
}

static weft_status bind(step_call *call) {
  expansion_state *s = call->state;
  const weight_layout *w = &pointwise_of(call->step)->layout;
  const tensor *in = &call->inputs[PRODUCT_INPUT], *out = &call->outputs[0];
  const conv_options *o = call->options;
  s->weights = product_bind_weights(call);
  s->chunk_rows = clamp_i64(CHUNK_PIXELS / max_i64(in->shape[2], 1), 1, MAX_REACH);
  int64_t held = min_i64(
      s->chunk_rows + window_span(s->weights.window[0], o->dilations.items[0]) - 1, in->shape[1]);
  for (s->ring_rows = 1; s->ring_rows < held;) s->ring_rows *= 2;

  int64_t threads = call->max_threads, others = out->shape[0] * w->panels;
  s->bands = max_i64(ceil_div(tensor_span(in, 1, 4), BAND_INPUT_FLOATS), 1);
  if (others < 4 * threads) s->bands = round_up(s->bands, threads);
  s->bands =
      min_i64(s->bands, max_i64(out->shape[1] / LEAST_BAND_ROWS, others < threads ? threads : 1));
  s->bands = min_i64(s->bands, out->shape[1]);

  call->thread_scratch_bytes =
      PROGRAM_SCRATCH_BYTES +
      in->shape[2] * (s->ring_rows * w->width * sizeof(float) + s->chunk_rows * sizeof(float *));
  call->flops = 2.0 * (double)tensor_count(in) * (double)w->columns +
                2.0 * (double)tensor_count(out) * (double)s->weights.layout.depth;
  return WEFT_OK;
}

/* One task's band and panel. */
typedef struct {
  const step_call *call;
  int64_t image, panel, channels;
  float *ring, *scratch;
  const float **pixels;
} band;

static void expand_rows(const band *b, int64_t first, int64_t count) {
  const step *s = b->call->step;
  const product *p = pointwise_of(s);
  const weight_layout *w = &p->layout;
  const tensor *in = &b->call->inputs[PRODUCT_INPUT];
  const float *matrix = (const float *)((const char *)s->packed +
                                        ((const expansion_step *)s->compiled)->pointwise_at);
  const int64_t width = in->shape[2], pitch = weights_panel_width(w, b->panel),
                pixels = count * width;
  for (int64_t y = 0; y < count; y++) {
    const float *row =
        (const float *)in->data + b->image * in->strides[0] + (first + y) * in->strides[1];
    for (int64_t x = 0; x < width; x++) b->pixels[y * width + x] = row + x * in->strides[2];
  }
  int64_t ring_row = first & (((const expansion_state *)b->call->state)->ring_rows - 1);
  plane result = {b->ring + ring_row * width * pitch, WEFT_FLOAT32, pitch, 1};
  gemm_tile tile = {.a = b->pixels,
                    .segments = 1,
                    .depth = w->depth,
                    .b = matrix + weights_panel_offset(w, b->panel),
                    .c = result.data,
                    .c_stride = pitch,
                    .columns = pitch,
                    .bias = matrix + weights_bias_offset(w) + b->panel * w->width,
                    .low = p->epilogue.low,
                    .high = p->epilogue.high,
                    .resident = true};
  tile.prefetch = (const char *)(tile.b + pitch * w->depth);
  tile.prefetch_step = gemm_prefetch_step(w, pitch, max_i64(pixels, 1));
  gemm_run_rows(w, &tile, pixels);
  if (p->epilogue.program.count > 0)
    program_run(&p->epilogue.program, &result, result, pixels, pitch, b->scratch);
}

static void run_band(const band *b, int64_t y, int64_t end) {
  const step_call *call = b->call;
  const expansion_state *s = call->state;
  const conv_options *o = call->options;
  const weight_layout *w = &pointwise_of(call->step)->layout;
  const int64_t *in = call->inputs[PRODUCT_INPUT].shape, *out = call->outputs[0].shape;
  const int64_t pitch = weights_panel_width(w, b->panel), stride = o->strides.items[0];
  const int64_t below =
      window_span(s->weights.window[0], o->dilations.items[0]) - o->padding.items[0];
  const int64_t last = min_i64((end - 1) * stride + below, in[1]);
  depthwise_input input = {b->ring, in[1], in[2], s->ring_rows - 1, in[2] * pitch, pitch};
  depthwise_span span = {b->image, y, 0, out[2], b->panel * w->width, b->channels};
  for (int64_t made = max_i64(y * stride - o->padding.items[0], 0); span.y < end; y = span.y) {
    int64_t count =
        min_i64(min_i64(s->chunk_rows, last - made), s->ring_rows - (made & input.row_mask));
    if (count > 0) expand_rows(b, made, count);
    made += max_i64(count, 0);
    for (; span.y < end && min_i64(span.y * stride + below, in[1]) <= made; span.y++) {
      depthwise_run_span(call, &s->weights, &input, &span);
    }
    epilogue_finish(call, (b->image * out[1] + y) * out[2], (span.y - y) * out[2], span.channel,
                    span.channels, b->scratch);
  }
}

static band band_of(const step_call *call, int64_t image, int64_t panel, int thread) {
  const weight_layout *w = &pointwise_of(call->step)->layout;
  float *ring = product_thread_scratch(call, thread);
  int64_t ring_pixels =
      ((const expansion_state *)call->state)->ring_rows * call->inputs[PRODUCT_INPUT].shape[2];
  return (band){call,
                image,
                panel,
                min_i64(w->width, w->columns - panel * w->width),
                ring,
                step_thread_scratch(call, thread),
                (const float **)(ring + ring_pixels * w->width)};
}

static void run_task(void *context, int64_t task, int thread) {
  const step_call *call = context;
  const int64_t bands = ((const expansion_state *)call->state)->bands;
  const int64_t panels = pointwise_of(call->step)->layout.panels, index = task / panels % bands;
  const int64_t height = call->outputs[0].shape[1];
  band b = band_of(call, task / panels / bands, task % panels, thread);
  run_band(&b, cpu_task_start(height, bands, index), cpu_task_start(height, bands, index + 1));
}

static void run_rows(void *context, int64_t begin, int64_t end, int thread) {
  const step_call *call = context;
  const int64_t height = call->outputs[0].shape[1];
  for (int64_t panel = 0; panel < pointwise_of(call->step)->layout.panels; panel++) {
    band b = band_of(call, begin / height, panel, thread);
    run_band(&b, begin % height, begin % height + end - begin);
  }
}

static bool reach(const step *s, band_reach *out_reach) {
  if (!conv_reach(s, out_reach)) return false;
  out_reach->input = ((const expansion_step *)s->compiled)->pointwise.node->inputs.items[0];
  out_reach->least_rows = LEAST_BAND_ROWS / out_reach->stride;
  return true;
}

static weft_status run(step_call *call) {
  expansion_state *s = call->state;
  int64_t panels = pointwise_of(call->step)->layout.panels;
  product_load_weights(call, &s->weights);
  team_run(call->threads, call->outputs[0].shape[0] * s->bands * panels, run_task, call);
  return WEFT_OK;
}

const band_kind expansion_kind = {{.name = "conv+depthwise",
                                   .state_size = sizeof(expansion_state),
                                   .bind = bind,
                                   .run = run,
                                   .pack = pack},
                                  reach,
                                  NULL,
                                  run_rows};

static bool is_constant_pointwise(graph *g, const node *n) {
  if (!n || n->op != OP_CONV2D || !product_accepts(n)) return false;
  const conv_options *o = n->options;
  const value *filter = n->inputs.items[1], *bias = n->inputs.items[2];
  view weights = view_strided(g, filter);
  tensor constant;
  bool plain = o->groups == 1 && o->strides.items[0] == 1 && o->strides.items[1] == 1;
  for (int i = 0; i < 4; i++) plain &= o->padding.items[i] == 0;
  return plain && filter->shape[1] == 1 && filter->shape[2] == 1 && filter->shape[3] <= MAX_DEPTH &&
         view_constant(&weights, &constant) && (!bias || bias->data);
}

bool expansion_lower(lowering *l, const node *n, product_tail tail) {
  const value *between = n->inputs.items[0];
  const node *first = between->producer;
  dim height = n->inputs.items[1]->shape[1];
  if (!first || between->uses != 1 || height == 1 ||
      window_span(height, ((const conv_options *)n->options)->dilations.items[0]) > MAX_REACH)
    return false;
  chain activation;
  product_tail first_tail = {0};
  if (program_accepts(first)) {
    chain_collect(first, program_accepts, &activation);
    first = activation.leaf_count == 1 ? chain_private_producer(&activation, 0) : NULL;
    first_tail.chain = &activation;
  }
  if (!is_constant_pointwise(l->graph, first)) return false;

  step *s = depthwise_add_step(l, &expansion_kind.base, n, tail, sizeof(expansion_step));
  conv_lower(l, first, first_tail);
  if (graph_failed(l->graph)) return true;
  expansion_step *x = s->compiled;
  x->pointwise = *l->steps.items[--l->steps.count];
  x->pointwise_at = s->packed_bytes;
  s->inputs[PRODUCT_INPUT] = x->pointwise.inputs[PRODUCT_INPUT];
  s->packed_bytes += x->pointwise.packed_bytes;
  s->pack_parts += x->pointwise.pack_parts;
  return true;
}
