#include "backends/cpu/elementwise/chain_step.h"

#include "backends/cpu/common/cpu.h"
#include "backends/cpu/common/families.h"
#include "backends/cpu/common/joining.h"
#include "backends/cpu/elementwise/affine.h"
#include "backends/cpu/elementwise/program.h"
#include "backends/cpu/parallel/tasks.h"
#include "base/integer.h"

/* Tasks share out segments of rows; a row longer than this is several. */
enum { SEGMENT = 4 * PROGRAM_PIECE };

typedef struct {
  tensor operands[CHAIN_MAX_LEAVES + 1]; /* the leaves, then the result; of rank 2 or more */
  int64_t row_segments, segments;
  double segment_cycles;
} elementwise_state;

static weft_status bind(step_call *call) {
  elementwise_state *s = call->state;
  const program *p = call->step->compiled;
  const tensor *result = &call->outputs[0];
  /* A call's outputs follow its inputs, so the input after the last leaf is the result. */
  for (int i = 0; i <= p->leaf_count; i++) {
    s->operands[i] = tensor_broadcast(&call->inputs[i], result->rank, result->shape);
  }
  tensors_coalesce(s->operands, p->leaf_count + 1);
  for (tensor *t = s->operands; t <= s->operands + p->leaf_count && t->rank == 1; t++) {
    *t = tensor_broadcast(t, 2, (int64_t[]){1, t->shape[0]});
  }
  const tensor *t = &s->operands[0];
  int64_t columns = t->shape[t->rank - 1];
  s->row_segments = ceil_div(columns, SEGMENT);
  s->segments = tensor_span(t, 0, t->rank - 1) * s->row_segments;
  s->segment_cycles = 0.3 * p->count * (double)min_i64(columns, SEGMENT);
  call->thread_scratch_bytes = PROGRAM_SCRATCH_BYTES;
  return WEFT_OK;
}

static void run_segments(void *context, int64_t at, int64_t end, int thread) {
  const step_call *call = context;
  const elementwise_state *s = call->state;
  const program *p = call->step->compiled;
  int rank = s->operands[0].rank;
  int64_t rows = s->operands[0].shape[rank - 2], columns = s->operands[0].shape[rank - 1];
  while (at < end) {
    int64_t row = at / s->row_segments, segment = at % s->row_segments;
    int64_t height = s->row_segments == 1 ? min_i64(end - at, rows - row % rows) : 1;
    int64_t length = min_i64(end - at, s->row_segments - segment);
    plane planes[CHAIN_MAX_LEAVES + 1];
    for (int i = 0; i <= p->leaf_count; i++) {
      const tensor *t = &s->operands[i];
      plane whole = {call->inputs[i].data, t->type, 1, t->strides[rank - 1]};
      planes[i] = plane_at(whole, tensor_offset(t, 0, rank - 1, row), segment * SEGMENT);
      planes[i].row_stride = t->strides[rank - 2];
    }
    program_run(p, planes, planes[p->leaf_count], height,
                min_i64(length * SEGMENT, columns - segment * SEGMENT),
                step_thread_scratch(call, thread));
    at += height * length;
  }
}

static weft_status run(step_call *call) {
  const elementwise_state *s = call->state;
  cpu_for_ranges(call, s->segments, s->segment_cycles, run_segments, call);
  return WEFT_OK;
}

static void run_lines(void *context, int64_t begin, int64_t end, int thread) {
  const step_call *call = context;
  const program *p = call->step->compiled;
  const int64_t *size = call->outputs[0].shape;
  for (int64_t row = begin; row < end; row++) {
    plane planes[CHAIN_MAX_LEAVES + 1];
    for (int i = 0; i <= p->leaf_count; i++) {
      tensor t = tensor_broadcast(&call->inputs[i], 4, size);
      planes[i] = plane_at((plane){t.data, t.type, 1}, tensor_offset(&t, 0, 2, row), 0);
      planes[i].row_stride = t.strides[2];
      planes[i].column_stride = t.strides[3];
    }
    program_run(p, planes, planes[p->leaf_count], size[2], size[3],
                step_thread_scratch(call, thread));
  }
}

static bool reach(const step *s, band_reach *out_reach) {
  *out_reach = (band_reach){.span = 1, .stride = 1, .reads_whole_input = true};
  return s->outputs[0].shape[3] > 1;
}

static const step_joining joining = {reach, .run_lines = run_lines,
                                     .spaces_pixels = always_spaces_pixels, .spaced_inputs = ~0u};

static const step_kind elementwise_kind = {.name = "elementwise",
                                           .state_size = sizeof(elementwise_state),
                                           .bind = bind,
                                           .run = run,
                                           .joining = &joining};

static bool accepts_nothing(const node *n) {
  (void)n;
  return false;
}

/* `n` is the chain's root, or the quantizeLinear after it. */
static void add_step(lowering *l, const node *n, const chain *c, affine quantization) {
  step *s = lowering_add_step(l, &elementwise_kind, n, c->leaf_count, 1, sizeof(program));
  if (!s) return;
  program *p = s->compiled;
  program_compile(c, cpu_kernels_of(l->device)->map, p);
  p->bytes = cpu_kernels_of(l->device)->bytes;
  p->result_quantization = quantization;
  for (int i = 0; i < c->leaf_count; i++) {
    s->inputs[i] = view_of_bytes(l->graph, c->leaves[i], &p->leaf_quantizations[i]);
  }
  s->outputs[0] = view_whole(l->graph, n->outputs.items[0]);
  s->overwritable = (1u << c->leaf_count) - 1;
}

static bool lower_quantizing(lowering *l, const node *n) {
  const value *x = n->inputs.items[0];
  affine quantization;
  if (x->uses != 1 || !x->producer || !program_accepts(x->producer) ||
      !match_affine(n, &quantization)) {
    return false;
  }
  chain c;
  chain_collect(x->producer, program_accepts, &c);
  add_step(l, n, &c, quantization);
  return true;
}

bool cpu_lower_elementwise(lowering *l, const node *n) {
  if (n->op == OP_QUANTIZE_LINEAR) return lower_quantizing(l, n);
  if (!program_accepts(n)) return false;
  chain c;
  chain_collect(n, program_accepts, &c);
  add_step(l, n, &c, (affine){0});
  return true;
}

void chain_step_add_single(lowering *l, const node *n) {
  chain c;
  chain_collect(n, accepts_nothing, &c);
  add_step(l, n, &c, (affine){0});
}
