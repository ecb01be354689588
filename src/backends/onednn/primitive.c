/* conv2d and matmul as oneDNN primitives, which are made for each set of shapes. */
#include "backends/onednn/session.h"
#include "backends/onednn/weight_cache.h"
#include "base/integer.h"
#include "graph/ops/window.h"

_Static_assert((int)MAX_RANK == (int)DNNL_DIMS,
               "a tensor's shape serves as oneDNN's array of sizes");

/* The first three are also the step's inputs. */
enum { SOURCE, WEIGHTS, BIAS, RESULT, SCRATCH, ROLES };

typedef struct {
  void *stream, *description, *primitive;
  void *given[SCRATCH]; /* the operands' layouts */
  void *any_weights;    /* their sizes, in whichever layout suits */
  void *memories[ROLES];
  void *weights;     /* from the cache, once a run has asked */
  size_t weights_at; /* in the scratch memory, if they are not constant */
} primitive_state;

static void drop_primitive(primitive_state *s) {
  for (int i = 0; i < ROLES; i++) dnnl.memory_destroy(s->memories[i]);
  for (int i = 0; i < SCRATCH; i++) dnnl.memory_desc_destroy(s->given[i]);
  dnnl.memory_desc_destroy(s->any_weights);
  dnnl.primitive_destroy(s->primitive);
  dnnl.primitive_desc_destroy(s->description);
  *s = (primitive_state){s->stream};
}

static void release_state(step_call *call) {
  primitive_state *s = call->state;
  drop_primitive(s);
  dnnl.stream_destroy(s->stream);
}

static weft_status describe(primitive_state *s, int role, tensor t) {
  for (int axis = 0; axis < t.rank; axis++) t.strides[axis] = max_i64(t.strides[axis], 1);
  if (role == WEIGHTS) {
    TRY(DNNL(memory_desc_create_with_tag, &s->any_weights, t.rank, t.shape, DNNL_F32,
             DNNL_ANY_FORMAT));
  }
  return DNNL(memory_desc_create_with_strides, &s->given[role], t.rank, t.shape, DNNL_F32,
              t.strides);
}

/* oneDNN names a channels-last tensor's axes channels first. */
static tensor channels_first(const tensor *t) {
  const int64_t *size = t->shape, *stride = t->strides;
  return (tensor){t->type,
                  4,
                  {size[0], size[3], size[1], size[2]},
                  {stride[0], stride[3], stride[1], stride[2]}};
}

static tensor in_groups(tensor filter, int64_t groups) {
  if (groups == 1) return filter;
  const int64_t *size = filter.shape, *stride = filter.strides, outputs = size[0] / groups;
  return (tensor){filter.type,
                  5,
                  {groups, outputs, size[1], size[2], size[3]},
                  {outputs * stride[0], stride[0], stride[1], stride[2], stride[3]}};
}

static weft_status describe_conv(step_call *call, primitive_state *s) {
  const conv_options *o = call->options;
  const tensor *filter = &call->inputs[WEIGHTS];
  TRY(describe(s, SOURCE, channels_first(&call->inputs[SOURCE])));
  TRY(describe(s, WEIGHTS, in_groups(channels_first(filter), o->groups)));
  TRY(describe(s, RESULT, channels_first(&call->outputs[0])));
  if (tensor_present(&call->inputs[BIAS])) TRY(describe(s, BIAS, call->inputs[BIAS]));
  int64_t strides[DNNL_DIMS] = {0}, gaps[DNNL_DIMS] = {0}, before[DNNL_DIMS] = {0},
          after[DNNL_DIMS] = {0};
  for (int axis = 0; axis < 2; axis++) {
    strides[axis] = o->strides.items[axis];
    gaps[axis] = o->dilations.items[axis] - 1;
    before[axis] = o->padding.items[2 * axis];
    after[axis] = o->padding.items[2 * axis + 1];
  }
  call->flops = 2.0 * (double)tensor_count(&call->outputs[0]) * (double)tensor_span(filter, 1, 4);
  return DNNL(convolution_forward_primitive_desc_create, &s->description, dnnl_engine,
              DNNL_INFERENCE, DNNL_DIRECT, s->given[SOURCE], s->any_weights, s->given[BIAS],
              s->given[RESULT], strides, gaps, before, after, dnnl_attributes);
}

static tensor with_rank(const tensor *t, int rank) {
  int64_t shape[MAX_RANK];
  for (int axis = 0; axis < rank; axis++) {
    shape[axis] = axis < rank - t->rank ? 1 : t->shape[axis - (rank - t->rank)];
  }
  return tensor_broadcast(t, rank, shape);
}

/* A dense tensor, as all of its rows in one matrix. */
static tensor as_matrix(const tensor *t) {
  return tensor_dense(t->type, 2,
                      (int64_t[]){tensor_span(t, 0, t->rank - 1), t->shape[t->rank - 1]}, NULL);
}

static weft_status describe_matmul(step_call *call, primitive_state *s) {
  const tensor *a = &call->inputs[SOURCE], *b = &call->inputs[WEIGHTS], *c = &call->outputs[0];
  TRY(describe(s, SOURCE, b->rank == 2 ? as_matrix(a) : with_rank(a, c->rank)));
  TRY(describe(s, WEIGHTS, b->rank == 2 ? *b : with_rank(b, c->rank)));
  TRY(describe(s, RESULT, b->rank == 2 ? as_matrix(c) : *c));
  call->flops = 2.0 * (double)tensor_count(c) * (double)a->shape[a->rank - 1];
  return DNNL(matmul_primitive_desc_create, &s->description, dnnl_engine, s->given[SOURCE],
              s->any_weights, NULL, s->given[RESULT], dnnl_attributes);
}

static void *layout_of(const primitive_state *s, int role) {
  if (role != WEIGHTS && role != SCRATCH) return s->given[role];
  int query = role == WEIGHTS ? DNNL_QUERY_WEIGHTS : DNNL_QUERY_SCRATCH;
  return (void *)dnnl.primitive_desc_query_md(s->description, query, 0);
}

static bool has_constant_weights(const step *s) {
  tensor constant;
  return view_constant(&s->inputs[WEIGHTS], &constant);
}

/* Only a convolution makes something of an empty input, and oneDNN has no primitive for that. */
static bool is_all_padding(const step_call *call) {
  return tensor_count(&call->inputs[SOURCE]) == 0;
}

static void fill_with_bias(const step_call *call) {
  const tensor *bias = &call->inputs[BIAS], *result = &call->outputs[0];
  const float *from = tensor_present(bias) ? bias->data : NULL;
  float *to = result->data;
  for (int64_t i = 0, count = tensor_count(result); i < count; i++) {
    to[i] = from ? from[i % result->shape[3]] : 0;
  }
}

static weft_status make_primitive(step_call *call) {
  primitive_state *s = call->state;
  drop_primitive(s);
  if (is_all_padding(call)) return WEFT_OK;
  if (!s->stream) TRY(DNNL(stream_create, &s->stream, dnnl_engine, DNNL_IN_ORDER));
  TRY(call->step->node->op == OP_MATMUL ? describe_matmul(call, s) : describe_conv(call, s));
  TRY(DNNL(primitive_create, &s->primitive, s->description));
  for (int role = 0; role < ROLES; role++) {
    void *layout = layout_of(s, role);
    if (layout) TRY(DNNL(memory_create, &s->memories[role], layout, dnnl_engine, NULL));
  }
  s->weights_at =
      round_up((int64_t)dnnl.memory_desc_get_size(layout_of(s, SCRATCH)), MEMORY_ALIGNMENT);
  call->scratch_bytes = s->weights_at;
  if (!has_constant_weights(call->step))
    call->scratch_bytes += dnnl.memory_desc_get_size(layout_of(s, WEIGHTS));
  return WEFT_OK;
}

static weft_status reorder_weights(step_call *call, primitive_state *s) {
  laid_out given = {s->given[WEIGHTS], call->inputs[WEIGHTS].data};
  if (!has_constant_weights(call->step)) {
    s->weights = (char *)call->scratch + s->weights_at;
    return dnnl_reorder(s->stream, given, (laid_out){layout_of(s, WEIGHTS), s->weights});
  }
  if (s->weights) return WEFT_OK;
  return weight_cache_get(call->step->compiled, s->stream, given, layout_of(s, WEIGHTS),
                          &s->weights);
}

static weft_status execute(step_call *call) {
  static const int roles[ROLES] = {DNNL_SOURCE, DNNL_WEIGHTS, DNNL_BIAS, DNNL_RESULT, DNNL_SCRATCH};
  primitive_state *s = call->state;
  TRY(reorder_weights(call, s));
  void *data[ROLES] = {call->inputs[SOURCE].data, s->weights, call->inputs[BIAS].data,
                       call->outputs[0].data, call->scratch};
  dnnl_argument arguments[ROLES];
  int count = 0;
  for (int role = 0; role < ROLES; role++) {
    if (!s->memories[role]) continue;
    TRY(DNNL(memory_set_data_handle, s->memories[role], data[role]));
    arguments[count++] = (dnnl_argument){roles[role], s->memories[role]};
  }
  TRY(DNNL(primitive_execute, s->primitive, s->stream, count, arguments));
  return DNNL(stream_wait, s->stream);
}

static weft_status bind(step_call *call) {
  return dnnl_with_threads(make_primitive, call);
}

static weft_status run(step_call *call) {
  if (!is_all_padding(call)) return dnnl_with_threads(execute, call);
  fill_with_bias(call);
  return WEFT_OK;
}

static void release(step *s) {
  weight_cache_free(s->compiled);
}

#define KIND(name) \
  { name, NULL, release, sizeof(primitive_state), bind, run, release_state }
static const step_kind conv_kind = KIND("conv"), matmul_kind = KIND("matmul");

bool dnnl_accepts(const node *n) {
  if (n->op != OP_MATMUL && n->op != OP_CONV2D) return false;
  const conv_options *o = n->op == OP_CONV2D ? n->options : NULL;
  if (o && (o->layout != LAYOUT_NHWC || o->filter_layout != FILTER_OHWI)) return false;
  /* oneDNN leaves the result of an empty sum unwritten. */
  const value *input = n->inputs.items[SOURCE];
  dim depth = input->shape[input->rank - 1];
  return input->type == WEFT_FLOAT32 && dim_is_static(depth) && depth > 0;
}

/* A reorder reads a transposed constant where it lies, but takes only strides that go forwards. */
static view view_of_weights(graph *g, const value *v) {
  view w = view_strided(g, v);
  tensor t;
  bool plain = view_constant(&w, &t) && w.offset == 0 && tensor_count(&t) == value_count(g, w.base);
  for (int axis = 0; plain && axis < t.rank; axis++)
    plain = t.strides[axis] > 0 || t.shape[axis] == 1;
  return plain ? w : view_dense(g, v);
}

bool dnnl_lower(lowering *l, const node *n) {
  if (!dnnl_accepts(n)) return false;
  step *s = lowering_add_step(l, n->op == OP_MATMUL ? &matmul_kind : &conv_kind, n, BIAS + 1, 1,
                              sizeof(weight_cache));
  if (!s) return true;
  mutex_init(&((weight_cache *)s->compiled)->lock);
  for (int i = 0; i < n->inputs.count; i++) {
    s->inputs[i] = (i == WEIGHTS ? view_of_weights : view_dense)(l->graph, n->inputs.items[i]);
  }
  s->outputs[0] = view_whole(l->graph, n->outputs.items[0]);
  return true;
}
