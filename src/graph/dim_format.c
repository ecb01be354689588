/* dim expressions as text. */
#include <inttypes.h>

#include "graph/dim.h"

/* Expressions share their parts, so written out in full they can grow exponentially. */
enum { MAX_PARTS = 200 };

typedef struct {
  const dim_table *table;
  text *out;
  int parts_left;
} printer;

static void print(printer *p, dim d);

static void print_term(printer *p, const dim_term *term, bool first) {
  bool negative = term->coefficient < 0;
  uint64_t magnitude = negative ? -(uint64_t)term->coefficient : (uint64_t)term->coefficient;
  text_format(p->out, "%s", first ? (negative ? "-" : "") : (negative ? " - " : " + "));
  bool bare = magnitude == 1 && term->factors[0];
  if (!bare) text_format(p->out, "%" PRIu64, magnitude);
  for (int i = DIM_MAX_FACTORS - 1; i >= 0; i--) {
    if (!term->factors[i]) continue;
    if (!bare) text_format(p->out, "*");
    print(p, term->factors[i]);
    bare = false;
  }
}

static void print(printer *p, dim d) {
  static const char *const functions[] = {
      [DIM_SUM] = "add",   [DIM_PRODUCT] = "mul", [DIM_FLOOR_DIV] = "floorDiv",
      [DIM_MIN] = "min",   [DIM_MAX] = "max",     [DIM_BROADCAST] = "broadcast",
      [DIM_LESS] = "less", [DIM_EQUAL] = "equal", [DIM_SELECT] = "select"};
  const dim_expression *e = dim_lookup(p->table, d);
  if (!e) {
    text_format(p->out, "%" PRId64, d);
  } else if (e->kind == DIM_SYMBOL) {
    text_format(p->out, "%s", e->name);
  } else if (p->parts_left-- <= 0) {
    text_format(p->out, "...");
  } else if (e->kind == DIM_POLYNOMIAL) {
    for (int i = 0; i < e->term_count; i++) print_term(p, &e->terms[i], i == 0);
  } else if (e->kind == DIM_SCALE) {
    text_format(p->out, "floor((");
    print(p, e->operands[0]);
    text_format(p->out, ")*%.7g)", (double)dim_scale_from_bits(e->operands[1]));
  } else {
    text_format(p->out, "%s(", functions[e->kind]);
    for (int i = 0; i < (e->kind == DIM_SELECT ? 3 : 2); i++) {
      if (i) text_format(p->out, ", ");
      print(p, e->operands[i]);
    }
    text_format(p->out, ")");
  }
}

void dim_format(const dim_table *t, dim d, text *out) {
  print(&(printer){t, out, MAX_PARTS}, d);
}

void dim_format_shape(const dim_table *t, int rank, const dim *shape, text *out) {
  text_format(out, rank < 0 ? "[..." : "[");
  for (int axis = 0; axis < rank; axis++) {
    if (axis) text_format(out, ", ");
    dim_format(t, shape[axis], out);
  }
  text_format(out, "]");
}
