/* Element-wise operators on integers and bool, and `where` and comparisons on any type. */
#include "backends/cpu/common/families.h"
#include "backends/cpu/elementwise/comparison.h"
#include "reference/access.h"
#include "reference/scalar.h"

typedef struct {
  typed_function *function;
  data_type type; /* of the operands that are not conditions */
  binary_kernel *first, *second;
  int64_t (*scalar)(int_pair operands);
  /* Further operands after the node's, each an element of `type`. */
  int constant_count;
  int64_t constants[2];
} recipe;

static void apply_once(const typed_run *r) {
  const recipe *p = r->context;
  p->first(r->out, r->in[0], r->in[1], r->count);
}

static void apply_reversed(const typed_run *r) {
  const recipe *p = r->context;
  p->first(r->out, r->in[1], r->in[0], r->count);
}

static void apply_twice(const typed_run *r) {
  const recipe *p = r->context;
  p->first(r->temporaries[0], r->in[0], r->in[1], r->count);
  p->second(r->out, r->temporaries[0], r->in[2], r->count);
}

/* The larger of x and 0 - x. */
static void apply_abs(const typed_run *r) {
  const recipe *p = r->context;
  p->first(r->temporaries[0], r->in[1], r->in[0], r->count);
  p->second(r->out, r->temporaries[0], r->in[0], r->count);
}

/* Anything but 0 is true, in the operands and in the result. */
static void apply_to_truths(const typed_run *r) {
  const recipe *p = r->context;
  const struct integer_kernels *k = r->kernels->integer;
  for (int i = 0; i < 2; i++)
    k->not_zero[size_class(p->type)](r->temporaries[i], r->in[i], r->count);
  p->first(r->temporaries[2], r->temporaries[0], r->temporaries[1], r->count);
  k->not_zero[0](r->out, r->temporaries[2], r->count);
}

/* For division, powers and shifts, which few instruction sets have for vectors. */
static void apply_one_by_one(const typed_run *r) {
  const recipe *p = r->context;
  const struct integer_kernels *k = r->kernels->integer;
  unary_kernel *widen = k->widen[size_class(p->type)][type_is_signed(p->type)];
  int64_t *a = r->temporaries[0], *b = r->temporaries[1];
  widen(a, r->in[0], r->count);
  widen(b, r->in[1], r->count);
  for (int64_t i = 0; i < r->count; i++) a[i] = p->scalar((int_pair){p->type, a[i], b[i]});
  k->narrow[size_class(p->type)](r->out, a, r->count);
}

static void apply_where(const typed_run *r) {
  const recipe *p = r->context;
  r->kernels->integer->select[size_class(p->type)](r->out, r->in[0], r->in[1], r->in[2], r->count);
}

static void add_constant(recipe *p, number x) {
  element_set_number(p->type, &p->constants[p->constant_count++], 0, x);
}

/* Bounds saturate, so an infinite one is the end of the type's range. */
static void plan_clamp(const cpu_kernels *k, recipe *p, number low, number high) {
  p->function = apply_twice;
  p->first = binary_kernel_of(k, INTEGER_MAX, p->type);
  p->second = binary_kernel_of(k, INTEGER_MIN, p->type);
  add_constant(p, low.kind == NUMBER_ABSENT ? REAL_NUMBER(-INFINITY) : low);
  add_constant(p, high.kind == NUMBER_ABSENT ? REAL_NUMBER(INFINITY) : high);
}

static void plan_unary(const cpu_kernels *k, const node *n, recipe *p) {
  const clamp_options *bounds = n->options;
  if (n->op == OP_CLAMP) plan_clamp(k, p, bounds->min, bounds->max);
  if (n->op == OP_RELU) plan_clamp(k, p, SIGNED_NUMBER(0), (number){0});
  if (n->op == OP_SIGN) plan_clamp(k, p, SIGNED_NUMBER(-1), SIGNED_NUMBER(1));
  if (n->op == OP_BITWISE_NOT) {
    *p = (recipe){apply_once, p->type, binary_kernel_of(k, INTEGER_XOR, p->type),
                  .constant_count = 1, .constants = {-1}};
  }
  if (n->op == OP_NEG || (n->op == OP_ABS && type_is_signed(p->type))) {
    *p = (recipe){n->op == OP_NEG ? apply_reversed : apply_abs, p->type,
                  binary_kernel_of(k, INTEGER_SUB, p->type),
                  binary_kernel_of(k, INTEGER_MAX, p->type), .constant_count = 1};
  }
}

static void plan_binary(const cpu_kernels *k, const node *n, recipe *p) {
  static const struct {
    op_id op;
    integer_operation operation;
  } operations[] = {
      {OP_ADD, INTEGER_ADD},       {OP_SUB, INTEGER_SUB},         {OP_MUL, INTEGER_MUL},
      {OP_MAX, INTEGER_MAX},       {OP_MIN, INTEGER_MIN},         {OP_BITWISE_AND, INTEGER_AND},
      {OP_BITWISE_OR, INTEGER_OR}, {OP_BITWISE_XOR, INTEGER_XOR}, {OP_LOGICAL_AND, INTEGER_AND},
      {OP_LOGICAL_OR, INTEGER_OR}, {OP_LOGICAL_XOR, INTEGER_XOR}};
  bool truths = n->outputs.items[0]->type == WEFT_BOOL;
  for (int i = 0; i < COUNT_OF(operations); i++) {
    if (operations[i].op != n->op) continue;
    p->function = truths ? apply_to_truths : apply_once;
    p->first = binary_kernel_of(k, operations[i].operation, n->outputs.items[0]->type);
    return;
  }
  const scalar_function *f = scalar_function_of(n->op);
  if (f && f->integer && !truths) *p = (recipe){apply_one_by_one, p->type, .scalar = f->integer};
}

/* Leaves `function` NULL for what the reference evaluator is to run. */
static recipe plan(const cpu_kernels *k, const node *n) {
  recipe p = {.type = n->inputs.items[n->inputs.count - 1]->type};
  data_type first_type = n->inputs.items[0]->type;
  int first;
  if (n->op == OP_WHERE) {
    if (type_bits(first_type) == 8 && type_bits(p.type) >= 8) p.function = apply_where;
  } else if (type_bits(p.type) < 8 || first_type != p.type) {
    return p;
  } else if (comparison_order(n, &first)) {
    if (type_is_half(p.type)) return p;
    p.function = p.type == WEFT_BOOL ? apply_to_truths : apply_once;
    p.first = comparison_kernel(k, n->op, p.type);
  } else if (type_is_float(p.type)) {
    return p;
  } else if (n->inputs.count == 2) {
    plan_binary(k, n, &p);
  } else if (n->op == OP_LOGICAL_NOT || (n->op == OP_BITWISE_NOT && p.type == WEFT_BOOL)) {
    p = (recipe){apply_once, p.type, binary_kernel_of(k, INTEGER_EQUAL, p.type),
                 .constant_count = 1};
  } else if (p.type != WEFT_BOOL) {
    plan_unary(k, n, &p);
  }
  return p;
}

static weft_status run_recipe(step_call *call) {
  recipe *p = call->step->compiled;
  tensor operands[4];
  int count = 0;
  operands[count++] = call->outputs[0];
  for (int i = 0; i < call->step->input_count; i++) operands[count++] = call->inputs[i];
  for (int i = 0; i < p->constant_count; i++) {
    operands[count++] = (tensor){.type = p->type, .data = &p->constants[i]};
  }
  typed_map(call, operands, count, p->function, p);
  return WEFT_OK;
}

static const step_kind integer_kind = {
    .name = "integer", .bind = typed_map_bind, .run = run_recipe};

bool cpu_lower_integer(lowering *l, const node *n) {
  if (!(op_get(n->op)->flags & OP_ELEMENTWISE) || n->op == OP_CAST) return false;
  recipe p = plan(cpu_kernels_of(l->device), n);
  if (!p.function) return false;
  step *s = typed_map_add_step(l, &integer_kind, n, sizeof p);
  if (!s) return true;
  *(recipe *)s->compiled = p;
  int first;
  if (comparison_order(n, &first) && first == 1) {
    view left = s->inputs[0];
    s->inputs[0] = s->inputs[1];
    s->inputs[1] = left;
  }
  return true;
}
