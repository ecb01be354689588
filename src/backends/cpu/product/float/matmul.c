/* matmul. With a single matrix of weights, all of the input's rows are one product. */
#include "backends/cpu/product/float/step.h"
#include "graph/compose.h"

typedef struct {
  bound_weights weights;
  gemm_split split;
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

static weft_status bind(step_call *call) {
  matmul_state *s = call->state;
  const tensor *output = &call->outputs[0];
  int rank = output->rank;
  s->weights = product_bind_weights(call);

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
  s->split = gemm_split_of(call, &s->weights.layout, batches, rows / batches);
  call->thread_scratch_bytes = PROGRAM_SCRATCH_BYTES + s->split.most_rows * sizeof(float *);
  call->flops = 2.0 * (double)tensor_count(output) * (double)s->weights.layout.depth;
  return WEFT_OK;
}

static void run_task(void *context, int64_t task, int thread) {
  const step_call *call = context;
  const matmul_state *s = call->state;
  const weight_layout *layout = &s->weights.layout;
  const float **a = product_thread_scratch(call, thread);
  gemm_block block = {layout,        .a = a,
                      .segments = 1, .c_stride = layout->columns,
                      .call = call,  .scratch = step_thread_scratch(call, thread)};
  const gemm_origin origin = gemm_split_task(&s->split, task, &block);
  const int64_t batch = origin.batch, row = origin.row;
  block.row = batch * s->split.rows + row;
  block.c = (float *)call->outputs[0].data + block.row * layout->columns;
  block.matrix = s->weights.packed +
                 tensor_offset(&s->matrices, 0, s->matrices.rank, batch) * weights_size(layout);
  const float *input = call->inputs[PRODUCT_INPUT].data;
  for (int64_t i = 0; i < block.rows; i++) {
    a[i] = input + tensor_offset(&s->rows, 0, s->rows.rank, block.row + i);
  }
  block.a_is_cold = gemm_is_cold(&call->inputs[PRODUCT_INPUT]) && s->rows.rank == 1 &&
                    s->rows.strides[0] == layout->depth;
  gemm_run_block(&block);
}

static weft_status run(step_call *call) {
  matmul_state *s = call->state;
  product_load_weights(call, &s->weights);
  team_run(call->threads, s->split.tasks, run_task, call);
  return WEFT_OK;
}

static const step_kind matmul_kind = {.name = "matmul",
                                      .state_size = sizeof(matmul_state),
                                      .bind = bind,
                                      .run = run,
                                      .pack = product_pack};

void matmul_lower(lowering *l, const node *n, product_tail tail) {
  graph *g = l->graph;
  const value *b = n->inputs.items[1];
  int_list shape = INTS(dim_product(g->dims, b->shape, b->rank - 2), b->shape[b->rank - 2],
                        b->shape[b->rank - 1]);
  /* The matrices have to lie evenly. */
  view weights = view_strided(g, b), merged = weights;
  if (!view_reshape(g, &merged, shape)) weights = view_dense(g, b);
  /* A bias is packed with its matrix, so it suits only a single one. */
  unsigned built_in = shape.items[0] == 1 ? DOES_ALL : DOES_RESIDUAL | DOES_CLAMP;
  step *s = epilogue_add_step(l, &matmul_kind, n, NULL, tail, built_in, sizeof(product));
  if (!s) return;
  s->inputs[PRODUCT_INPUT] = view_of_rows(g, n->inputs.items[0]);
  product_set_weights(l, s, weights, as_filter);
  product_try_in_place(s);
}
