#include "support/rewrites.h"

#include <math.h>
#include <stdlib.h>

#include "backends/cpu/product/target.h"
#include "backends/cpu/reduce/planar.h"
#include "passes/match.h"
#include "passes/passes.h"

typedef struct {
  variant_builder *build;
  int variant;
  const char *expected;
} rewrite_case;

int count_nodes(const graph *g, op_id op) {
  int count = 0;
  for (int i = 0; i < g->nodes.count; i++) {
    const node *n = g->nodes.items[i];
    count += n->op == op && (n->outputs.count == 0 || !is_constant(result_of(n)));
  }
  return count;
}

void check_passes_without_memory(variant_builder *build, int variant) {
  weft_status status = WEFT_OUT_OF_MEMORY_ERROR;
  for (uint64_t failing = 1; status != WEFT_OK; failing++) {
    trial t = {.random = {(uint64_t)variant}};
    assert_ok(graph_create(&t.graph));
    build(&t, variant);
    memory_fail_at(memory_allocation_count() + failing);
    status = passes_optimize(t.graph, &cpu_target);
    memory_fail_at(0);
    if (status != WEFT_OK) assert_int_equal(status, WEFT_OUT_OF_MEMORY_ERROR);
    graph_destroy(t.graph);
  }
}

static void print_nodes(const graph *g) {
  for (int i = 0; i < g->nodes.count; i++) print_error("%s ", op_get(g->nodes.items[i]->op)->name);
  print_error("\n");
}

static bool is_laid_out(const node *n) {
  if (planar_is_faster(n, false)) return true;
  if (n->op == OP_CONV2D) {
    const conv_options *options = n->options;
    return options->layout == LAYOUT_NHWC && options->filter_layout == FILTER_OHWI;
  }
  if (n->op == OP_CONV_TRANSPOSE2D) {
    const conv_transpose_options *options = n->options;
    return options->layout == LAYOUT_NHWC && options->filter_layout == TRANSPOSED_OHWI;
  }
  bool pools = n->op == OP_AVERAGE_POOL2D || n->op == OP_MAX_POOL2D || n->op == OP_L2_POOL2D;
  return !pools || ((const pool_options *)n->options)->layout == LAYOUT_NHWC;
}

void assert_optimized(const graph *g) {
  static const op_id gone[] = {OP_GEMM,
                               OP_BATCH_NORMALIZATION,
                               OP_INSTANCE_NORMALIZATION,
                               OP_SPLIT,
                               OP_RESAMPLE2D,
                               OP_LSTM_CELL,
                               OP_GRU_CELL,
                               OP_IDENTITY};
  for (int i = 0; i < COUNT_OF(gone); i++) assert_int_equal(count_nodes(g, gone[i]), 0);
  for (int i = 0; i < g->nodes.count; i++) {
    const node *n = g->nodes.items[i];
    assert_true(is_laid_out(n));
    /* Rules that undo each other run out of fuel, and leave a trail of unmerged views. */
    if ((n->op == OP_TRANSPOSE || n->op == OP_RESHAPE) && value_made_by(input_of(n, 0), n->op)) {
      print_nodes(g);
      fail_msg("a %s of a %s is left", op_get(n->op)->name, op_get(n->op)->name);
    }
  }
}

static void build_case(trial *t) {
  const rewrite_case *c = t->context;
  c->build(t, c->variant);
}

static void inspect_case(const plan *p, const void *context) {
  const rewrite_case *c = context;
  assert_optimized(p->graph);
  for (const char *at = c->expected; *at; at += strspn(at, " ")) {
    size_t length = strcspn(at, "=");
    const op_def *def = op_find(arena_string(p->graph->memory, at, length));
    assert_non_null(def);
    char *end = NULL;
    long count = strtol(at + length + 1, &end, 10);
    at = end;
    if (count_nodes(p->graph, def->id) == count) continue;
    print_nodes(p->graph);
    fail_msg("variant %d should have %ld of %s", c->variant, count, def->name);
  }
}

void check_rewrite(variant_builder *build, int variant, const char *expected, trial_spec spec) {
  static const int64_t sizes[][TRIAL_SYMBOLS] = {{2, 5, 7}, {1, 1, 1}, {0, 3, 2}, {3, 0, 4}};
  rewrite_case c = {build, variant, expected};
  spec.build = build_case;
  spec.context = &c;
  spec.inspect = inspect_case;
  spec.seed = (uint64_t)variant;
  spec.allow_reference = true;
  if (spec.absolute == 0) spec.absolute = 2e-5;
  if (spec.relative == 0) spec.relative = spec.absolute;
  if (spec.sizes[0][0] == 0) memcpy(spec.sizes, sizes, sizeof sizes);
  trial_check(&spec);
}

value *random_conv(trial *t, value *x, dim outputs, dim size, dim groups) {
  dim inputs = x->shape[1] / groups, margin = size / 2;
  double bound = 1 / sqrt((double)(inputs * size * size));
  value *filter = trial_constant_in(t, x->type, INTS(outputs, inputs, size, size), -bound, bound);
  conv_options options = {.padding = INTS(margin, margin, margin, margin), .groups = groups};
  return graph_op(t->graph, OP_CONV2D, VALUES(x, filter, trial_constant(t, x->type, INTS(outputs))),
                  &options);
}
