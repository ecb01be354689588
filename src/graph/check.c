/* Requirements on sizes: proved when a node is made, or else kept for binding. */
#include <inttypes.h>

#include "graph/nest.h"
#include "graph/ops/indexing.h"

/* What must stand between "expected" and the size, in a message. */
static const char *const qualifiers[] = {[CHECK_EQUAL] = "",
                                         [CHECK_AT_LEAST] = "at least ",
                                         [CHECK_BROADCAST] = "1 or ",
                                         [CHECK_INDEX] = "below "};

typedef struct {
  const graph *graph;
  int64_t kind;
  dim found, expected;
} check_key;

/* Layers repeat their requirements, so each is kept once. */
void graph_add_check(graph *g, dim_check check) {
  struct graph_nest *nest = g->nest;
  check_key key = {g, check.kind, check.found, check.expected};
  if (graph_failed(g) || map_get(&nest->known_checks, &key, sizeof key)) return;
  check_key *kept = arena_copy(g->memory, &key, 1, sizeof key);
  graph_allocated(g, kept && VECTOR_PUSH(&g->checks, check) &&
                         map_put(&nest->known_checks, kept, sizeof key, kept));
}

static void defer(graph *g, dim_check check) {
  check.op = g->nest->inferring ? g->nest->inferring->op : OP_COUNT;
  check.label = g->label ? g->label : "";
  graph_add_check(g, check);
}

void graph_drop_checks(graph *g, int count) {
  if (g->checks.count == count) return;
  g->checks.count = count;
  map_free(&g->nest->known_checks);
}

static void require(graph *g, dim_check check, bool proved, bool disproved) {
  if (disproved) {
    graph_fail(g, WEFT_TYPE_ERROR, "%s is %s, expected %s%s", check.what,
               graph_dim_text(g, check.found), qualifiers[check.kind],
               graph_dim_text(g, check.expected));
  } else if (!proved) {
    defer(g, check);
  }
}

dim graph_require_equal(graph *g, dim found, dim expected, const char *what) {
  dim equal = dim_equal(g->dims, found, expected);
  require(g, (dim_check){CHECK_EQUAL, found, expected, what}, equal == 1, equal == 0);
  /* The older expression is the simpler, and a number is the simplest. */
  bool simpler = dim_is_static(found) || (!dim_is_static(expected) && found < expected);
  return simpler ? found : expected;
}

void graph_require_at_least(graph *g, dim found, dim least, const char *what) {
  dim less = dim_less(g->dims, found, least);
  require(g, (dim_check){CHECK_AT_LEAST, found, least, what}, less == 0, less == 1);
}

bool graph_requires_at_least(const graph *g, dim found, dim least) {
  const check_key key = {g, CHECK_AT_LEAST, found, least};
  return map_get(&g->nest->known_checks, &key, sizeof key) != NULL;
}

void graph_require_index(graph *g, dim index, dim size) {
  defer(g, (dim_check){CHECK_INDEX, index, size, "an index"});
}

dim graph_broadcast(graph *g, dim a, dim b, const char *what) {
  if (a == b || a == 1 || b == 1) return a == 1 ? b : a;
  require(g, (dim_check){CHECK_BROADCAST, b, a, what}, false, dim_is_static(a) && dim_is_static(b));
  return dim_broadcast(g->dims, a, b);
}

/* A requirement that waits for a symbol holds until a step defines that. */
static bool holds(const graph *g, const dim_check *check, const int64_t *binding) {
  int64_t found = dim_value(binding, check->found), expected = dim_value(binding, check->expected);
  if (found == DIM_UNBOUND || expected == DIM_UNBOUND) {
    return !dim_is_incomputable(g->dims, binding, check->found) &&
           !dim_is_incomputable(g->dims, binding, check->expected);
  }
  if (check->kind == CHECK_INDEX) return found < expected && (found >= 0 || found + expected >= 0);
  if (found == expected) return true;
  if (check->kind == CHECK_AT_LEAST) return found > expected;
  return check->kind == CHECK_BROADCAST && (found == 1 || expected == 1);
}

static void describe(const graph *g, dim d, const int64_t *binding, text *out) {
  if (dim_value(binding, d) != DIM_UNBOUND) {
    text_format(out, "%" PRId64, dim_value(binding, d));
  } else if (dim_is_incomputable(g->dims, binding, d)) {
    text_format(out, "a size that overflows or divides by 0");
    return;
  } else {
    text_format(out, "not yet known");
  }
  if (dim_is_static(d)) return;
  text_format(out, " (");
  dim_format(g->dims, d, out);
  text_format(out, ")");
}

static void describe_failure(const graph *g, const dim_check *check, const int64_t *binding) {
  int64_t found = dim_value(binding, check->found), expected = dim_value(binding, check->expected);
  if (check->kind == CHECK_INDEX && found != DIM_UNBOUND && expected != DIM_UNBOUND) {
    (void)check_failure(NEEDS_INDEX, SIGNED_NUMBER(found), expected);
    return;
  }
  text sizes = {0};
  describe(g, check->found, binding, &sizes);
  text_format(&sizes, ", expected %s", qualifiers[check->kind]);
  describe(g, check->expected, binding, &sizes);
  error_format("%s is %s", check->what, text_string(&sizes));
  text_free(&sizes);
}

weft_status graph_run_check(const graph *g, const dim_check *check, const int64_t *binding) {
  if (holds(g, check, binding)) return WEFT_OK;
  describe_failure(g, check, binding);
  error_prefix_node(check->op, check->label);
  return WEFT_TYPE_ERROR;
}

weft_status graph_run_checks(const graph *g, const int64_t *binding) {
  for (int i = 0; i < g->checks.count; i++) TRY(graph_run_check(g, &g->checks.items[i], binding));
  return WEFT_OK;
}
