/* Sizes that may be unknown until a run: interned integer expressions over symbols.
 *
 * A dim is an int64_t. One narrow range of huge values stands for expressions, and every other
 * value for itself. So a static shape is a plain array, and `a == b` proves that two dims are
 * equal (while `a != b` proves nothing). Any other arithmetic goes through these functions, which
 * keep expressions as canonical polynomials and use the symbols' bounds to simplify. */
#ifndef WEFT_GRAPH_DIM_H
#define WEFT_GRAPH_DIM_H

#include "base/arena.h"
#include "base/map.h"
#include "base/text.h"
#include "base/vector.h"

typedef int64_t dim;

#define DIM_EXPRESSION_TAG INT64_C(0x7A5D1E00)

/* False also for an ordinary integer that falls in the expressions' range: code that takes an
 * integer from a file or a caller refuses those, or saturates them with dim_from_int. */
static inline bool dim_is_static(dim d) {
  return (int64_t)((uint64_t)d >> 32) != DIM_EXPRESSION_TAG;
}
static inline dim dim_from_int(int64_t x) {
  return dim_is_static(x) ? x : INT64_MAX;
}

typedef enum {
  DIM_SYMBOL,
  DIM_POLYNOMIAL,
  DIM_SUM,     /* of two operands, kept apart because the polynomial would be too long */
  DIM_PRODUCT, /* likewise */
  DIM_FLOOR_DIV,
  DIM_MIN,
  DIM_MAX,
  DIM_BROADCAST, /* the second operand if the first is 1, else the first */
  DIM_LESS,
  DIM_EQUAL,
  DIM_SELECT, /* the second operand if the first is not 0, else the third */
  DIM_SCALE,  /* see dim_scale; the second operand is the bits of the float32 */
} dim_kind;

enum { DIM_MAX_FACTORS = 6 };

typedef struct {
  int64_t coefficient;
  dim factors[DIM_MAX_FACTORS]; /* expressions that are no polynomials, descending; then zeros */
} dim_term;

typedef struct {
  dim_kind kind;
  int64_t low, high; /* inclusive bounds */
  const char *name;  /* of a symbol */
  bool from_data;    /* of a symbol: a step defines it during the run */
  dim operands[3];
  int term_count;
  const dim_term *terms;
} dim_expression;

/* A zeroed table is empty and ready. An operation that fails (overflow, division by 0, no memory)
 * sets `status` and the error message, and gives 1. */
typedef struct {
  VECTOR(dim_expression) expressions; /* each after its operands */
  map interned, named;
  arena memory;
  weft_status status;
} dim_table;

void dim_table_free(dim_table *t);

/* NULL for a static dim. Valid until the table next grows. */
const dim_expression *dim_lookup(const dim_table *t, dim d);

/* The symbol of this name, made with these bounds if it is new. Inputs' shapes define it. */
dim dim_symbol(dim_table *t, const char *name, int64_t low, int64_t high);

/* A new symbol that a step defines during the run. Its name is `stem` and a number. */
dim dim_data_symbol(dim_table *t, const char *stem, int64_t low, int64_t high);

/* Inclusive bounds; INT64_MIN and INT64_MAX where there is none. */
int64_t dim_low(const dim_table *t, dim d);
int64_t dim_high(const dim_table *t, dim d);

dim dim_add(dim_table *t, dim a, dim b);
dim dim_sub(dim_table *t, dim a, dim b);
dim dim_mul(dim_table *t, dim a, dim b);
dim dim_floor_div(dim_table *t, dim a, dim b);
dim dim_ceil_div(dim_table *t, dim a, dim b);
dim dim_mod(dim_table *t, dim a, dim b); /* has the sign of `b` */
dim dim_min(dim_table *t, dim a, dim b);
dim dim_max(dim_table *t, dim a, dim b);
dim dim_product(dim_table *t, const dim *dims, int count);

/* Whether dim_max has made an expression of these two. */
bool dim_has_max(const dim_table *t, dim a, dim b);

/* floor(size * scale) as float32 arithmetic gives it, which takes 10 * 0.7 to 7 but 90 * 1.3 to
 * 116. The scale is positive, and at most 2^31. */
dim dim_scale(dim_table *t, dim size, float scale);

/* The scale of a DIM_SCALE, from its second operand. */
static inline float dim_scale_from_bits(int64_t bits) {
  return (union {
           uint32_t bits;
           float real;
         }){(uint32_t)bits}
      .real;
}

/* The same for a plain number. It saturates far from the ends of int64_t. */
int64_t scaled_size(int64_t size, float scale);

/* The size that `a` and `b` broadcast to, given that they do (see graph_broadcast). */
dim dim_broadcast(dim_table *t, dim a, dim b);

/* Comparisons give 1 or 0, so `dim_less(t, a, b) == 1` is a proof. */
dim dim_less(dim_table *t, dim a, dim b);
dim dim_equal(dim_table *t, dim a, dim b);
dim dim_select(dim_table *t, dim condition, dim if_true, dim if_false);

/* Appends the expression that came next in another table, which began as this one does. False if
 * the functions above would not make it. Its operands and factors are dims of this table, and its
 * name outlives it. */
bool dim_append_again(dim_table *t, const dim_expression *e);

/* Appends "batch", "4", "2*past + 1" and so on; or a whole shape, as "[batch, 3]". */
void dim_format(const dim_table *t, dim d, text *out);
void dim_format_shape(const dim_table *t, int rank, const dim *shape, text *out);

/* A binding is an array with a value for each of the table's expressions. */
#define DIM_UNBOUND (DIM_EXPRESSION_TAG << 32)

static inline int dim_index(dim d) {
  return (int)(uint32_t)d;
}
static inline int64_t dim_value(const int64_t *binding, dim d) {
  return dim_is_static(d) ? d : binding[dim_index(d)];
}

/* Computes every other entry of `binding` from the symbols' entries. An expression that needs an
 * unbound symbol, overflows or divides by 0 is DIM_UNBOUND. */
void dim_evaluate(const dim_table *t, int64_t *binding);

/* One such entry, from those of its operands. `e` is no symbol. */
int64_t dim_evaluate_one(const dim_expression *e, const int64_t *binding);

/* After dim_evaluate: whether `d` is DIM_UNBOUND for another cause than an unbound symbol. */
bool dim_is_incomputable(const dim_table *t, const int64_t *binding, dim d);

#endif
