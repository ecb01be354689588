/* Splitting a loop's body: what no iteration changes is done before the first, and what follows
 * from the iteration's number alone is done for many at once. The second makes one matrix product
 * of a recurrent cell's inputs. */
#include "graph/compose.h"
#include "graph/surgery.h"
#include "passes/loops.h"
#include "passes/passes.h"

/* What a value depends on. Each takes in those before it. */
typedef enum { ON_CONSTANTS, ON_INPUTS, ON_ITERATION, ON_STATE } dependence;

typedef struct {
  dependence level;
  value *twin; /* in the stage; if ON_ITERATION, with a first axis of iterations */
} value_note;

typedef struct {
  bool is_hoisted; /* a symbol that the stage `before` defines */
  bool varies;
} size_note;

typedef struct {
  const loop_options *options;
  graph *body, *stage;
  dependence moved;   /* the level of the nodes that go to the stage */
  value_note *values; /* by id */
  size_note *sizes;   /* for the expressions from `outer_expressions` on */
  int swept;          /* so many of those have `varies` up to date */
  dim rows, row_size;
} splitter;

static size_note *note_of_size(const splitter *s, dim d) {
  return loop_size_is_outer(s->options, d)
             ? NULL
             : &s->sizes[dim_index(d) - s->options->outer_expressions];
}

static bool is_known_to_vary(const splitter *s, dim d) {
  const size_note *note = note_of_size(s, d);
  return note && note->varies;
}

static bool any_varies(splitter *s, int_list sizes) {
  for (int i = 0; i < sizes.count; i++) {
    const size_note *wanted = note_of_size(s, sizes.items[i]);
    for (; wanted && s->sizes + s->swept <= wanted; s->swept++) {
      const dim_expression *e =
          &s->body->dims->expressions.items[s->options->outer_expressions + s->swept];
      bool varies = e->kind == DIM_SYMBOL && !s->sizes[s->swept].is_hoisted;
      for (int k = 0; k < 3; k++) varies |= is_known_to_vary(s, e->operands[k]);
      for (int k = 0; k < e->term_count * DIM_MAX_FACTORS; k++)
        varies |= is_known_to_vary(s, e->terms[k / DIM_MAX_FACTORS].factors[k % DIM_MAX_FACTORS]);
      s->sizes[s->swept].varies = varies;
    }
    if (wanted && wanted->varies) return true;
  }
  return false;
}

static bool has_varying_size(splitter *s, const node *n) {
  bool varies = false;
  for (const option_def *def = op_get(n->op)->options; def && def->name; def++)
    varies |= any_varies(s, option_dims(def, n->options));
  for (int i = 0; i < n->outputs.count; i++) varies |= any_varies(s, shape_of(n->outputs.items[i]));
  return varies;
}

static void mark_symbols(splitter *s, int_list sizes, bool is_hoisted) {
  for (int i = 0; i < sizes.count; i++) {
    size_note *note = note_of_size(s, sizes.items[i]);
    if (!note) continue;
    note->is_hoisted = is_hoisted;
    if (note - s->sizes < s->swept) s->swept = (int)(note - s->sizes);
  }
}

static void mark_defined_symbols(splitter *s, const node *n, bool is_hoisted) {
  if (n->op == OP_READ_DIMS)
    mark_symbols(s, ((read_dims_options *)n->options)->symbols, is_hoisted);
  for (int i = 0; i < n->outputs.count; i++)
    mark_symbols(s, shape_of(n->outputs.items[i]), is_hoisted);
}

/* A nested graph may draw random numbers, and read any symbol. */
static dependence level_of(splitter *s, const node *n) {
  const op_def *def = op_get(n->op);
  if (def->flags & OP_RANDOM || n->op == OP_IF || n->op == OP_LOOP || n->op == OP_DEFERRED)
    return ON_STATE;
  const bool folds = !(def->flags & (OP_DEFINES_DIMS | OP_MAKES_TEXT)) &&
                     options_are_static(def->options, n->options);
  dependence level = folds ? ON_CONSTANTS : ON_INPUTS;
  for (int i = 0; i < n->inputs.count; i++) {
    const value *v = n->inputs.items[i];
    if (v && s->values[v->id].level > level) level = s->values[v->id].level;
  }
  if (level == ON_STATE || !(def->flags & OP_DEFINES_DIMS))
    return level == ON_STATE || has_varying_size(s, n) ? ON_STATE : level;
  if (s->moved != ON_INPUTS) return ON_STATE;
  mark_defined_symbols(s, n, true);
  if (!has_varying_size(s, n)) return level;
  mark_defined_symbols(s, n, false);
  return ON_STATE;
}

/* The body does these for nothing, or its rules and kernels gain from seeing them. A stage that
 * needs one repeats it. */
static bool stays_in_body(const node *n) {
  return n->op == OP_RESHAPE || n->op == OP_EXPAND || n->op == OP_DIMS || n->op == OP_RANGE ||
         n->op == OP_DEQUANTIZE_LINEAR;
}

static bool has_rows(const splitter *s, const value *v) {
  return v && s->values[v->id].level == ON_ITERATION;
}

/* Whether the node can take all iterations at once. One that broadcasts them to something larger is
 * better off in the body, where it may be fused. */
static bool can_take_rows(const splitter *s, const node *n) {
  if (n->outputs.count != 1) return false;
  const value *result = n->outputs.items[0];
  value *const *in = n->inputs.items;
  if (result->rank == MAX_RANK || type_bits(result->type) < 8) return false;
  if (n->op == OP_RESHAPE || n->op == OP_CHECK) return true;
  if (n->op == OP_GATHER) return !has_rows(s, in[0]);
  if (n->op == OP_MATMUL) return !has_rows(s, in[1]) && in[1]->rank == 2;
  for (int i = 0; op_get(n->op)->flags & OP_ELEMENTWISE && i < n->inputs.count; i++) {
    if (has_rows(s, in[i]) && value_count(s->body, in[i]) == value_count(s->body, result))
      return true;
  }
  return false;
}

/* `rows` in the shape of `row`, raised to `rank`, behind the axis of iterations. */
static value *shaped_as(const splitter *s, value *rows, const value *row, int rank) {
  dim shape[MAX_RANK] = {s->rows};
  for (int axis = 0; axis < rank; axis++)
    shape[rank - axis] = axis < row->rank ? row->shape[row->rank - 1 - axis] : 1;
  return op_reshape(s->stage, rows, (int_list){1 + rank, shape});
}

static value *apply_to_rows(splitter *s, const node *n, value_list inputs) {
  const value *result = n->outputs.items[0];
  dim_table *dims = s->body->dims;
  s->row_size = dim_max(dims, s->row_size, value_count(s->body, result));
  if (n->op == OP_RESHAPE) return shaped_as(s, inputs.items[0], result, result->rank);
  for (int i = 0; op_get(n->op)->flags & OP_ELEMENTWISE && i < inputs.count; i++) {
    if (has_rows(s, n->inputs.items[i]))
      inputs.items[i] = shaped_as(s, inputs.items[i], n->inputs.items[i], result->rank);
  }
  value *rows = graph_op(s->stage, n->op, inputs, n->options);
  if (n->op == OP_GATHER) {
    const dim axis = ((const axis_options *)n->options)->axis;
    dim order[MAX_RANK] = {axis};
    for (int i = 1; i <= result->rank; i++) order[i] = i <= axis ? i - 1 : i;
    rows = op_transpose(s->stage, rows, (int_list){1 + result->rank, order});
  }
  return shaped_as(s, rows, result, result->rank);
}

/* The stage gets a twin of every node that it could need, and is pruned later. */
static void add_twin(splitter *s, const node *n, dependence level) {
  value_list inputs = {n->inputs.count, ARENA_NEW(s->body->memory, value *, n->inputs.count)};
  for (int i = 0; i < inputs.count && !graph_failed(s->body); i++) {
    const value *v = n->inputs.items[i];
    if (!v) continue;
    value **twin = &s->values[v->id].twin;
    if (!*twin) *twin = graph_share_constant(s->stage, v);
    inputs.items[i] = *twin;
  }
  if (graph_failed(s->body)) return;
  s->stage->label = n->label;
  value *rows = level == ON_ITERATION ? apply_to_rows(s, n, inputs) : NULL;
  const value_list twins = rows ? (value_list){1, &rows} : graph_clone_node(s->stage, n, inputs);
  for (int i = 0; i < twins.count; i++) s->values[n->outputs.items[i]->id].twin = twins.items[i];
}

static void begin_stage(splitter *s) {
  graph *body = s->body;
  if (s->moved == ON_ITERATION) {
    s->rows = dim_data_symbol(body->dims, "iterations", 1, MAX_ELEMENTS);
    value *numbers = graph_input(s->stage, "iterations", WEFT_INT64, 1, &s->rows);
    s->values[body->inputs.items[0].value->id] = (value_note){ON_ITERATION, numbers};
  }
  for (int i = s->moved == ON_ITERATION; i < body->inputs.count; i++) {
    const port *p = &body->inputs.items[i];
    const value *v = p->value;
    s->values[v->id] =
        i <= s->options->carried_count
            ? (value_note){ON_STATE}
            : (value_note){ON_INPUTS, graph_input(s->stage, p->name, v->type, v->rank, v->shape)};
  }
  for (int i = 0; i < body->checks.count; i++) {
    if (!VECTOR_PUSH(&s->stage->checks, body->checks.items[i]))
      graph_try(body, WEFT_OUT_OF_MEMORY_ERROR);
  }
}

/* Takes nodes out of the body, and stores them in `out_moved`. Gives how many. */
static int move_nodes(splitter *s, node **out_moved) {
  graph *body = s->body;
  int kept = 0, moved = 0;
  for (int i = 0; i < body->nodes.count && !graph_failed(body); i++) {
    node *n = body->nodes.items[i];
    dependence level = level_of(s, n);
    if (level == ON_ITERATION && !can_take_rows(s, n)) level = ON_STATE;
    if (level != ON_STATE) add_twin(s, n, level);
    for (int k = 0; k < n->outputs.count; k++) {
      s->values[n->outputs.items[k]->id].level = level;
      n->outputs.items[k]->uses = 0;
    }
    if (level == s->moved && !stays_in_body(n)) {
      out_moved[moved++] = n;
    } else {
      body->nodes.items[kept++] = n;
    }
  }
  body->nodes.count = kept;
  return moved;
}

/* What the body still reads of a moved node goes from the stage's outputs to the body's inputs. */
static void connect(splitter *s, const node *moved) {
  for (int i = 0; i < moved->outputs.count; i++) {
    value *v = moved->outputs.items[i];
    if (v->uses == 0) continue;
    const char *name = v->name ? v->name : "";
    v->producer = NULL;
    graph_output(s->stage, name, s->values[v->id].twin);
    if (!VECTOR_PUSH(&s->body->inputs, (port){name, v}))
      graph_try(s->body, WEFT_OUT_OF_MEMORY_ERROR);
  }
}

/* NULL if it would have nothing to do. */
static graph *make_stage(splitter *s, dependence moved) {
  graph *body = s->body;
  s->moved = moved;
  s->values = memory_alloc_zeroed((size_t)graph_value_count(body), sizeof(value_note));
  node **nodes = ARENA_NEW(body->memory, node *, body->nodes.count);
  if (!s->values) graph_try(body, WEFT_OUT_OF_MEMORY_ERROR);
  s->stage = graph_create_nested(body);
  int count = 0;
  if (s->values && s->stage) {
    s->stage->fold = NULL;
    begin_stage(s);
    count = move_nodes(s, nodes);
    if (!graph_failed(body)) graph_prune(body);
    for (int i = 0; i < count && !graph_failed(body); i++) connect(s, nodes[i]);
  }
  memory_free(s->values);
  return count > 0 ? s->stage : NULL;
}

loop_stages loops_split_body(const loop_options *options) {
  graph *body = options->body;
  passes_prepare_body(body);
  splitter s = {options, body, .row_size = 1};
  const dim own_sizes = body->dims->expressions.count - options->outer_expressions;
  s.sizes = ARENA_NEW(body->memory, size_note, own_sizes);
  if (graph_failed(body)) return (loop_stages){0};
  loop_stages stages = {make_stage(&s, ON_INPUTS)};
  stages.ahead = make_stage(&s, ON_ITERATION);
  stages.row_size = s.row_size;
  return stages;
}
