#include "backends/cpu/elementwise/recipe.h"

#include "backends/cpu/elementwise/cast.h"
#include "backends/cpu/elementwise/comparison.h"
#include "reference/access.h"
#include "reference/scalar.h"

static const recipe *recipe_in(const typed_run *r) {
  return r->context;
}

/* A run of the element in the first bytes of `bits`. It may be in the last temporary. */
static const void *repeated(const typed_run *r, int64_t bits) {
  /* Never written. As a constant it would take room in the library's file. */
  static int64_t zeros[TYPED_TILE];
  if (bits == 0) return zeros;
  r->kernels->copy->block(&(raw_plane){r->temporaries[2], 0, 1}, &(raw_plane){(char *)&bits}, 1,
                          r->count, type_bits(recipe_in(r)->type) / 8);
  return r->temporaries[2];
}

static void operate(const typed_run *r, integer_operation operation, void *out, const void *a,
                    const void *b) {
  binary_kernel_of(r->kernels, operation, recipe_in(r)->type)(out, a, b, r->count);
}

static void choose(const typed_run *r, const void *condition, const void *a, const void *b) {
  r->kernels->integer->select[size_class(recipe_in(r)->type)](r->out, condition, a, b, r->count);
}

/* ---- Any type ---- */

static void apply_once(const typed_run *r) {
  recipe_in(r)->kernel(r->out, r->in[0], r->in[1], r->count);
}

static void apply_reversed(const typed_run *r) {
  recipe_in(r)->kernel(r->out, r->in[1], r->in[0], r->count);
}

static void apply_to_bound(const typed_run *r) {
  recipe_in(r)->kernel(r->out, repeated(r, recipe_in(r)->bounds[0]), r->in[0], r->count);
}

static void apply_where(const typed_run *r) {
  choose(r, r->in[0], r->in[1], r->in[2]);
}

static void apply_cast(const typed_run *r) {
  cast_run(r, recipe_in(r)->result, recipe_in(r)->type);
}

/* ---- Integers and bool ---- */

static void apply_clamp(const typed_run *r) {
  const int64_t *bounds = recipe_in(r)->bounds;
  operate(r, INTEGER_MAX, r->temporaries[0], r->in[0], repeated(r, bounds[0]));
  operate(r, INTEGER_MIN, r->out, r->temporaries[0], repeated(r, bounds[1]));
}

static void apply_abs(const typed_run *r) {
  operate(r, INTEGER_SUB, r->temporaries[0], repeated(r, 0), r->in[0]);
  operate(r, INTEGER_MAX, r->out, r->temporaries[0], r->in[0]);
}

static void apply_prelu(const typed_run *r) {
  operate(r, INTEGER_MUL, r->temporaries[0], r->in[0], r->in[1]);
  operate(r, INTEGER_LESS, r->temporaries[1], r->in[0], repeated(r, 0));
  choose(r, r->temporaries[1], r->temporaries[0], r->in[0]);
}

/* Anything but 0 is true, in the operands and in the result. */
static void apply_to_truths(const typed_run *r) {
  const recipe *p = r->context;
  const struct integer_kernels *k = r->kernels->integer;
  for (int i = 0; i < 2; i++)
    k->not_zero[size_class(p->type)](r->temporaries[i], r->in[i], r->count);
  int first;
  comparison_order(p->how.op, &first);
  bool leaves_truths = p->how.op != OP_ADD && p->how.op != OP_SUB;
  p->kernel(leaves_truths ? r->out : r->temporaries[2], r->temporaries[first],
            r->temporaries[!first], r->count);
  if (!leaves_truths) k->not_zero[0](r->out, r->temporaries[2], r->count);
}

typedef void wide_function(const typed_run *r, int64_t *out, const int64_t *a, const int64_t *b);

static void apply_in_64_bits(const typed_run *r, wide_function *function) {
  const data_type type = recipe_in(r)->type;
  const struct integer_kernels *k = r->kernels->integer;
  if (type_bits(type) == 64) {
    function(r, r->out, r->in[0], r->in[1]);
    return;
  }
  for (int i = 0; i < 2; i++) {
    k->widen[size_class(type)][type_is_signed(type)](r->temporaries[i], r->in[i], r->count);
  }
  function(r, r->temporaries[2], r->temporaries[0], r->temporaries[1]);
  k->narrow[size_class(type)](r->out, r->temporaries[2], r->count);
}

static void one_by_one(const typed_run *r, int64_t *out, const int64_t *a, const int64_t *b) {
  const recipe *p = r->context;
  int64_t (*function)(int_pair) = scalar_function_of(p->how.op)->integer;
  for (int64_t i = 0; i < r->count; i++) out[i] = function((int_pair){p->type, a[i], b[i]});
}

static void apply_one_by_one(const typed_run *r) {
  apply_in_64_bits(r, one_by_one);
}

/* The quotient that `reciprocal` gives is at most 1 too small. */
static inline uint64_t rest_of(uint64_t x, uint64_t divisor, uint64_t reciprocal,
                               uint64_t *out_quotient) {
  const uint64_t quotient = (uint64_t)(__extension__(unsigned __int128) x * reciprocal >> 64);
  const uint64_t rest = x - quotient * divisor;
  *out_quotient = quotient + (rest >= divisor);
  return rest - divisor < rest ? rest - divisor : rest;
}

/* By one divisor above 0. The modulus of a negative x mirrors that of -1 - x. */
static void divide_by_reciprocal(whole_division how, int64_t *out, const int64_t *a, int64_t count,
                                 uint64_t divisor) {
  const uint64_t reciprocal = UINT64_MAX / divisor, signs = how.is_signed ? UINT64_MAX : 0;
  uint64_t quotient;
  for (int64_t i = 0; how.op == OP_MOD && i < count; i++) {
    const uint64_t sign = (uint64_t)(a[i] >> 63) & signs;
    const uint64_t rest = rest_of((uint64_t)a[i] ^ sign, divisor, reciprocal, &quotient);
    out[i] = (int64_t)((rest ^ sign) + (divisor & sign));
  }
  for (int64_t i = 0; how.op != OP_MOD && i < count; i++) {
    const uint64_t sign = (uint64_t)(a[i] >> 63) & signs;
    const uint64_t rest = rest_of(((uint64_t)a[i] ^ sign) - sign, divisor, reciprocal, &quotient);
    out[i] = (int64_t)(((how.op == OP_DIV ? quotient : rest) ^ sign) - sign);
  }
}

static void divide(const typed_run *r, int64_t *out, const int64_t *a, const int64_t *b) {
  const whole_division how = {recipe_in(r)->how.op, recipe_in(r)->type != WEFT_UINT64,
                              r->uniform & 2};
  const bool has_one_divisor = how.single_divisor && b[0] > 0;
  const bool is_hopeless = has_one_divisor && (a[0] >> 50 != a[0] >> 63);
  if (!is_hopeless && r->kernels->float64->divide_wholes(how, out, a, b, r->count)) return;
  if (has_one_divisor) {
    divide_by_reciprocal(how, out, a, r->count, (uint64_t)b[0]);
    return;
  }
  for (int64_t i = 0; i < r->count; i++) {
    const int64_t x = a[i], y = b[i];
    if (y == 0 || (how.is_signed && y == -1)) {
      out[i] = how.op == OP_DIV ? wrapping_mul(x, y) : 0;
      continue;
    }
    const int64_t quotient = how.is_signed ? x / y : (int64_t)((uint64_t)x / (uint64_t)y);
    const int64_t rest = wrapping_sub(x, wrapping_mul(quotient, y));
    const bool crosses = (how.op == OP_MOD) & how.is_signed & (rest != 0) & ((rest ^ y) < 0);
    out[i] = how.op == OP_DIV ? quotient : rest + (y & -(int64_t)crosses);
  }
}

static void apply_division(const typed_run *r) {
  if (recipe_in(r)->type == WEFT_INT32 && !(r->uniform & 2)) {
    r->kernels->float64->divide_int32(recipe_in(r)->how.op, r->out, r->in[0], r->in[1], r->count);
  } else {
    apply_in_64_bits(r, divide);
  }
}

/* A single exponent is worked through from its top bit, by squaring and multiplying whole runs. */
static void apply_power(const typed_run *r) {
  const int64_t exponent = element_int(recipe_in(r)->type, r->in[1], 0);
  if (!(r->uniform & 2) || exponent < 2) {
    apply_one_by_one(r);
    return;
  }
  const int top = 63 - __builtin_clzll((uint64_t)exponent);
  int left = top + __builtin_popcountll((uint64_t)exponent) - 1;
  const void *power = r->in[0];
  for (int bit = top - 1; bit >= 0; bit--) {
    for (int i = 0; i <= (exponent >> bit & 1); i++) {
      left--;
      void *next = left ? r->temporaries[left % 2] : r->out;
      operate(r, INTEGER_MUL, next, power, i ? r->in[0] : power);
      power = next;
    }
  }
}

/* Bounds saturate, so an infinite one is the end of the type's range. */
static typed_function *plan_clamp(recipe *p, number low, number high) {
  element_set_number(p->type, &p->bounds[0], 0,
                     low.kind == NUMBER_ABSENT ? REAL_NUMBER(-INFINITY) : low);
  element_set_number(p->type, &p->bounds[1], 0,
                     high.kind == NUMBER_ABSENT ? REAL_NUMBER(INFINITY) : high);
  return apply_clamp;
}

static typed_function *plan_unary(const cpu_kernels *k, const node *n, recipe *p) {
  const clamp_options *bounds = n->options;
  integer_operation with_bound;
  if (n->op == OP_LOGICAL_NOT || (n->op == OP_BITWISE_NOT && p->type == WEFT_BOOL)) {
    with_bound = INTEGER_EQUAL;
  } else if (p->type == WEFT_BOOL) {
    return NULL;
  } else if (n->op == OP_CLAMP) {
    return plan_clamp(p, bounds->min, bounds->max);
  } else if (n->op == OP_SIGN) {
    return plan_clamp(p, SIGNED_NUMBER(-1), SIGNED_NUMBER(1));
  } else if (n->op == OP_ABS && type_is_signed(p->type)) {
    return apply_abs;
  } else if (n->op == OP_RELU || n->op == OP_ABS) {
    with_bound = INTEGER_MAX;
  } else if (n->op == OP_NEG || n->op == OP_BITWISE_NOT) {
    with_bound = INTEGER_SUB;
    p->bounds[0] = n->op == OP_NEG ? 0 : -1;
  } else {
    return NULL;
  }
  p->kernel = binary_kernel_of(k, with_bound, p->type);
  return apply_to_bound;
}

static typed_function *plan_binary(const cpu_kernels *k, op_id op, recipe *p) {
  static const uint8_t operations[][2] = {
      {OP_ADD, INTEGER_ADD},       {OP_SUB, INTEGER_SUB},         {OP_MUL, INTEGER_MUL},
      {OP_MAX, INTEGER_MAX},       {OP_MIN, INTEGER_MIN},         {OP_BITWISE_AND, INTEGER_AND},
      {OP_BITWISE_OR, INTEGER_OR}, {OP_BITWISE_XOR, INTEGER_XOR}, {OP_LOGICAL_AND, INTEGER_AND},
      {OP_LOGICAL_OR, INTEGER_OR}, {OP_LOGICAL_XOR, INTEGER_XOR}};
  const bool truths = p->result == WEFT_BOOL;
  for (int i = 0; i < COUNT_OF(operations); i++) {
    if (operations[i][0] != op) continue;
    p->kernel = binary_kernel_of(k, operations[i][1], p->result);
    return truths ? apply_to_truths : apply_once;
  }
  const scalar_function *f = scalar_function_of(op);
  if (truths || !f || !f->integer) return NULL;
  if (op == OP_SHIFT_LEFT || (op == OP_SHIFT_RIGHT && !type_is_signed(p->type))) {
    p->kernel = binary_kernel_of(k, op == OP_SHIFT_LEFT ? INTEGER_SHIFT_LEFT : INTEGER_SHIFT_RIGHT,
                                 p->type);
    return apply_once;
  }
  if (op == OP_PRELU) return apply_prelu;
  p->cycles = 2;
  if (op == OP_DIV || op == OP_MOD || op == OP_REMAINDER) return apply_division;
  return op == OP_POW ? apply_power : apply_one_by_one;
}

/* ---- float64 ---- */

static void apply_real_kernel(const typed_run *r) {
  r->kernels->float64->map(&recipe_in(r)->how, r->out, r->in[0], r->in[1], r->count);
}

static void apply_real_function(const typed_run *r) {
  const float64_operator *how = &recipe_in(r)->how;
  const scalar_function *f = scalar_function_of(how->op);
  const alpha_beta_options options = {how->alpha, how->beta};
  const double *a = r->in[0], *b = r->in[1];
  double *out = r->out;
  for (int64_t i = 0; i < r->count; i++) {
    out[i] = f->unary    ? f->unary(a[i])
             : f->binary ? f->binary(a[i], b[i])
                         : f->parametric(a[i], &options);
  }
}

static void apply_is_nan(const typed_run *r) {
  recipe_in(r)->kernel(r->out, r->in[0], r->in[0], r->count);
}

static void apply_is_infinite(const typed_run *r) {
  const recipe *p = r->context;
  r->kernels->float64->map(&(float64_operator){OP_ABS}, r->temporaries[0], r->in[0], NULL,
                           r->count);
  p->kernel(r->out, r->temporaries[0], repeated(r, p->bounds[0]), r->count);
}

static typed_function *plan_real(const cpu_kernels *k, const node *n, recipe *p) {
  if (p->result == WEFT_BOOL) {
    element_set_real(p->type, p->bounds, 0, INFINITY);
    p->kernel = comparison_kernel(k, n->op == OP_IS_NAN ? OP_NOT_EQUAL : OP_EQUAL, p->type);
    return n->op == OP_IS_NAN ? apply_is_nan : n->op == OP_IS_INFINITE ? apply_is_infinite : NULL;
  }
  if (n->op == OP_CLAMP) {
    const clamp_options *o = n->options;
    p->how.alpha = number_real(o->min, -INFINITY);
    p->how.beta = number_real(o->max, INFINITY);
  } else if (op_get(n->op)->options_size == sizeof(alpha_beta_options)) {
    const alpha_beta_options *o = n->options;
    p->how.alpha = o->alpha;
    p->how.beta = o->beta;
  }
  p->cycles = 1;
  if (k->float64->map(&p->how, NULL, NULL, NULL, 0)) return apply_real_kernel;
  p->cycles = 30;
  return scalar_function_of(n->op) ? apply_real_function : NULL;
}

static typed_function *plan(const cpu_kernels *k, const node *n, recipe *p) {
  const data_type first_type = n->inputs.items[0]->type;
  int first;
  if (type_bits(p->type) < 8 || type_bits(p->result) < 8) return NULL;
  if (n->op == OP_WHERE) return type_bits(first_type) == 8 ? apply_where : NULL;
  if (n->op == OP_BIT_CAST) p->type = p->result;
  if (n->op == OP_CAST || n->op == OP_BIT_CAST) return apply_cast;
  if (first_type != p->type || type_is_half(p->type)) return NULL;
  if (comparison_order(n->op, &first)) {
    p->kernel = comparison_kernel(k, n->op, p->type);
    return p->type == WEFT_BOOL ? apply_to_truths : first ? apply_reversed : apply_once;
  }
  if (type_is_float(p->type)) return p->type == WEFT_FLOAT64 ? plan_real(k, n, p) : NULL;
  return n->inputs.count == 2 ? plan_binary(k, n->op, p) : plan_unary(k, n, p);
}

recipe recipe_of(const cpu_kernels *kernels, const node *n) {
  if (!(op_get(n->op)->flags & OP_ELEMENTWISE) && n->op != OP_BIT_CAST) return (recipe){0};
  recipe p = {NULL, n->inputs.items[n->inputs.count - 1]->type, n->outputs.items[0]->type, {n->op}};
  p.function = plan(kernels, n, &p);
  return p;
}
