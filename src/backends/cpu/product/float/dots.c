/* Convolution to so few channels that they would leave much of a vector empty, as dot products
 * along the segments that the plain method points at. */
#include "backends/cpu/kernels/dots.h"

#include "backends/cpu/product/float/conv.h"
#include "backends/cpu/product/float/methods.h"

/* Finding a segment, and adding up an output's lanes, take as long as so many multiplications. */
enum { SEGMENT_COST = 3, OUTPUT_COST = 8 };

/* A column of the filter as segments. */
typedef struct {
  int64_t count, depth, padded_depth;
} segmenting;

static segmenting segments_of(const node *n, const tensor *filter, int64_t lanes) {
  const int axis = conv_is_staged(n) ? FILTER_WIDTH : FILTER_CHANNELS;
  const int64_t depth = tensor_span(filter, axis, FILTER_RANK);
  return (segmenting){tensor_span(filter, FILTER_HEIGHT, axis), depth, round_up(depth, lanes)};
}

static segmenting segments_of_step(const step *s) {
  const float_step *p = s->compiled;
  return segments_of(s->node, &p->filter, p->layout.lanes);
}

static void pack(const void *context, int64_t part, void *packed) {
  (void)part;
  const step *s = context;
  const float_step *p = s->compiled;
  const segmenting cut = segments_of_step(s);
  tensor to = tensor_dense(WEFT_FLOAT32, FILTER_RANK, p->filter.shape, packed);
  if (!conv_is_staged(s->node)) to.strides[FILTER_WIDTH] = cut.padded_depth;
  to.strides[FILTER_COLUMNS] = cut.count * cut.padded_depth;
  to.strides[FILTER_HEIGHT] = to.strides[FILTER_COLUMNS] / to.shape[FILTER_HEIGHT];
  copy_block(&to, 0, &p->filter, 0);
}

/* In multiplications of vectors for each pixel. A lone column waits for its loads. */
static int64_t cost_of(segmenting cut, int64_t columns, int64_t lanes) {
  return (columns + columns % 2) * (cut.count * cut.padded_depth / lanes) + columns * OUTPUT_COST +
         cut.count * SEGMENT_COST;
}

static weft_status measure(step_call *call, product_work *out_work) {
  const weight_layout *w = &((const float_step *)call->step->compiled)->layout;
  TRY(conv_method.measure(call, out_work));
  out_work->cycles = (double)cost_of(segments_of_step(call->step), w->columns, w->lanes) / 2;
  return WEFT_OK;
}

static void multiply(const step_call *call, const product_block *block) {
  const window_state *s = call->state;
  const epilogue *e = call->step->compiled;
  const segmenting cut = segments_of_step(call->step);
  const gemm_tile tile = {.a = float_thread_scratch(call, block->thread),
                          .a_pitch = block->rows,
                          .segments = cut.count,
                          .depth = cut.depth,
                          .b = s->weights.packed,
                          .c = (float *)call->outputs[0].data + block->row * s->shape.output_stride,
                          .c_stride = s->shape.output_stride,
                          .columns = s->shape.outputs,
                          .bias = s->weights.bias,
                          .low = e->low,
                          .high = e->high};
  cpu_kernels_of(call->step->device)->dots->multiply(&tile, block->rows);
  epilogue_finish(call, block->row, block->rows, 0, tile.columns,
                  step_thread_scratch(call, block->thread));
}

static const step_joining joining = {conv_reach, PRODUCT_BANDS, CONV_SPACING};

static const product_method method = {PRODUCT_KIND("dots", conv_state, &joining),
                                      measure,
                                      conv_size_scratch,
                                      conv_start,
                                      conv_point_at_input,
                                      multiply};

static bool pays(const node *n, const tensor *filter, const cpu_kernels *kernels) {
  const int64_t columns = filter->shape[FILTER_COLUMNS], lanes = kernels->lanes;
  if (filter->shape[FILTER_GROUPS] != 1 || columns >= lanes || tensor_count(filter) == 0) {
    return false;
  }
  const segmenting cut = segments_of(n, filter, lanes);
  /* Each lane has one running sum. */
  if (cut.count * cut.padded_depth > GEMM_BLOCK_DEPTH * lanes) return false;
  const int64_t cost = cost_of(cut, columns, lanes);
  return cost < cut.count * cut.depth && cost < few_outputs_cost(n, kernels);
}

bool dots_lower(lowering *l, const node *n, product_tail tail) {
  const view weights = conv_filter_view(l->graph, n);
  tensor constant;
  if (op_is_transposed_conv(n->op) || !view_constant(&weights, &constant)) return false;
  const tensor filter = conv_as_filter(&constant, n->options);
  if (!pays(n, &filter, cpu_kernels_of(l->device))) return false;
  step *s = epilogue_add_step(l, &method.kind, n, n->inputs.items[2], tail, DOES_BIAS | DOES_CLAMP,
                              sizeof(float_step));
  if (!s) return true;
  s->inputs[PRODUCT_INPUT] = conv_input_view(l->graph, n);
  float_take_weights(l, s, weights, conv_as_filter);
  float_step *p = s->compiled;
  const segmenting cut = segments_of_step(s);
  const int64_t floats = p->layout.columns * cut.count * cut.padded_depth;
  cpu_request_weights(l, &(weight_request){(size_t)floats * sizeof(float),
                                           1,
                                           pack,
                                           s,
                                           &p->packed,
                                           "dots",
                                           {p->source},
                                           &p->filter,
                                           INTS(cut.depth)});
  return true;
}
