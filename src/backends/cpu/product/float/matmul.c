/* matmul. With a single matrix of weights, all of the input's rows are one product. */
#include "backends/cpu/product/float/methods.h"
#include "backends/cpu/product/float/step.h"
#include "backends/cpu/product/streaming.h"
#include "graph/compose.h"

typedef struct {
  float_state weights;
  bool by_vectors; /* the split counts single vectors of columns as its panels */
  bool streams;
  tensor rows;     /* the input, broadcast to the output's batches, without its last axis */
  tensor matrices; /* which matrix each batch takes, as its offset */
} matmul_state;

static tensor as_filter(const tensor *weights, const void *options) {
  (void)options;
  int depth = weights->rank - 2, columns = weights->rank - 1;
  tensor filter = weights_matrix(weights->data, weights->shape[depth], weights->shape[columns],
                                 weights->strides[depth], weights->strides[columns]);
  filter.shape[0] = tensor_span(weights, 0, depth);
  filter.strides[0] = filter.shape[0] > 1 ? tensor_offset(weights, 0, depth, 1) : 0;
  return filter;
}

static weft_status measure(step_call *call, product_work *out_work) {
  matmul_state *s = call->state;
  const tensor *output = &call->outputs[0];
  int rank = output->rank;
  float_bind_weights(call);

  tensor input = call->inputs[PRODUCT_INPUT];
  input.rank--;
  s->rows = tensor_broadcast(&input, rank - 1, output->shape);
  tensors_coalesce(&s->rows, 1);

  const value *declared = call->step->node->inputs.items[1];
  const tensor *given = &call->inputs[PRODUCT_WEIGHTS];
  tensor own = tensor_dense(WEFT_FLOAT32, declared->rank - 2,
                            tensor_present(given) ? given->shape : declared->shape, NULL);
  s->matrices = tensor_broadcast(&own, rank - 2, output->shape);
  int64_t batches = s->weights.matrices == 1 ? 1 : tensor_count(&s->matrices);

  int64_t rows = tensor_span(output, 0, rank - 1);
  const weight_layout *layout = &s->weights.layout;
  *out_work = gemm_work(layout, batches, rows / batches);
  s->by_vectors = layout->depth <= GEMM_FLOAT_DEPTH && !call->step->overwritable &&
                  gemm_share_vectors(call, layout, out_work);
  s->streams = !s->by_vectors && !tensor_present(given) && gemm_can_stream(layout) &&
               streaming_suits(call, rows / batches,
                               weights_panel_offset(layout, 1) * (int64_t)sizeof(float), out_work);
  call->flops = 2.0 * (double)tensor_count(output) * (double)layout->depth;
  return WEFT_OK;
}

static uint64_t size_scratch(step_call *call, int64_t rows) {
  (void)call;
  return PROGRAM_SCRATCH_BYTES + (uint64_t)rows * sizeof(float *);
}

static int64_t first_row(const step_call *call, const product_block *block) {
  return block->batch * ((const product_state *)call->state)->split.rows + block->row;
}

static void point_at_rows(const step_call *call, const product_block *block) {
  const tensor *rows = &((const matmul_state *)call->state)->rows;
  const float **a = float_thread_scratch(call, block->thread);
  const float *input = call->inputs[PRODUCT_INPUT].data;
  for (int64_t i = 0, first = first_row(call, block); i < block->rows; i++) {
    a[i] = input + tensor_offset(rows, 0, rows->rank, first + i);
  }
}

static void multiply(const step_call *call, const product_block *block) {
  const matmul_state *s = call->state;
  const weight_layout *layout = &s->weights.layout;
  gemm_block b = float_gemm_block(call, block);
  b.a = float_thread_scratch(call, block->thread);
  b.row = first_row(call, block);
  b.c_stride = layout->columns;
  b.c += b.row * b.c_stride;
  b.matrix += tensor_offset(&s->matrices, 0, s->matrices.rank, block->batch) * weights_size(layout);
  b.a_is_cold = gemm_is_cold(&call->inputs[PRODUCT_INPUT]) && s->rows.rank == 1 &&
                s->rows.strides[0] == layout->depth;
  if (s->streams) {
    const int64_t first = weights_panel_offset(layout, block->first_panel);
    const int64_t end =
        min_i64(weights_panel_offset(layout, block->end_panel), weights_size(layout));
    b.stream_end = streaming_start(call, b.matrix + first, (end - first) * (int64_t)sizeof(float));
  }
  if (s->by_vectors) {
    gemm_run_vectors(&b, block->first_panel, block->end_panel);
  } else {
    gemm_run_block(&b);
  }
}

static const product_method method = {PRODUCT_KIND("matmul", matmul_state, NULL),
                                      measure,
                                      size_scratch,
                                      float_load_weights,
                                      point_at_rows,
                                      multiply};

void matmul_lower(lowering *l, const node *n, product_tail tail) {
  graph *g = l->graph;
  const value *b = n->inputs.items[1];
  int_list shape = INTS(dim_product(g->dims, b->shape, b->rank - 2), b->shape[b->rank - 2],
                        b->shape[b->rank - 1]);
  /* The matrices have to lie evenly. */
  view weights = view_strided(g, b), merged = weights;
  if (!view_reshape(g, &merged, shape)) weights = view_dense(g, b);
  /* Each matrix has a bias of its own, so a shared one suits only a single matrix. */
  unsigned built_in = shape.items[0] == 1 ? DOES_ALL : DOES_RESIDUAL | DOES_CLAMP;
  step *s = epilogue_add_step(l, &method.kind, n, NULL, tail, built_in, sizeof(float_step));
  if (!s) return;
  s->inputs[PRODUCT_INPUT] = view_of_rows(g, n->inputs.items[0]);
  float_take_weights(l, s, weights, as_filter);
  float_request_panels(l, s);
  float_try_in_place(s);
}
