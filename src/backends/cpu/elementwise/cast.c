#include "backends/cpu/elementwise/cast.h"

#include "backends/cpu/common/families.h"

typedef struct {
  data_type to, from;
} conversion;

static void convert_integers(const typed_run *r, data_type from, const void *x) {
  const struct integer_kernels *k = r->kernels->integer;
  data_type to = ((const conversion *)r->context)->to;
  if (to == WEFT_BOOL) {
    k->not_zero[size_class(from)](r->out, x, r->count);
    return;
  }
  if (from == WEFT_BOOL) {
    k->not_zero[0](r->temporaries[1], x, r->count);
    x = r->temporaries[1];
  }
  if (type_bits(from) < 64) {
    void *wide = type_bits(to) == 64 ? r->out : r->temporaries[0];
    k->widen[size_class(from)][type_is_signed(from)](wide, x, r->count);
    x = wide;
  }
  if (x != r->out) k->narrow[size_class(to)](r->out, x, r->count);
}

static void cast_integers(const typed_run *r) {
  convert_integers(r, ((const conversion *)r->context)->from, r->in[0]);
}

static void cast_float_to_narrow_integer(const typed_run *r) {
  data_type to = ((const conversion *)r->context)->to;
  int32_t *whole = to == WEFT_INT32 ? r->out : r->temporaries[2];
  r->kernels->integer->float_to_int32(whole, r->in[0], r->count, (int32_t)type_lowest(to),
                                      (int32_t)type_highest(to));
  if (to != WEFT_INT32) convert_integers(r, WEFT_INT32, whole);
}

static void cast_real_to_integer(const typed_run *r) {
  const conversion *c = r->context;
  int64_t *whole = r->temporaries[2], low = type_lowest(c->to);
  uint64_t high = type_highest(c->to);
  for (int64_t i = 0; i < r->count; i++) {
    double x =
        c->from == WEFT_FLOAT32 ? ((const float *)r->in[0])[i] : ((const double *)r->in[0])[i];
    if (x > (double)low && x < (double)high) {
      whole[i] = x < 0x1p63 ? (int64_t)x : (int64_t)(uint64_t)x;
    } else {
      whole[i] = x > 0 ? (int64_t)high : (x < 0 ? low : 0);
    }
  }
  convert_integers(r, WEFT_INT64, whole);
}

static void cast_reals(const typed_run *r) {
  const struct integer_kernels *k = r->kernels->integer;
  const conversion *c = r->context;
  unary_kernel *kernel = c->to == WEFT_FLOAT64 ? k->float_to_double : k->float_to_bfloat;
  if (c->to == WEFT_FLOAT32) {
    kernel = c->from == WEFT_FLOAT64 ? k->double_to_float : k->bfloat_to_float;
  }
  kernel(r->out, r->in[0], r->count);
}

static typed_function *cast_function(conversion c) {
  if (type_bits(c.to) < 8 || type_bits(c.from) < 8) return NULL;
  if (type_is_float(c.to)) {
    data_type other = c.to == WEFT_FLOAT32 ? c.from : c.to;
    bool has_single = c.to == WEFT_FLOAT32 || c.from == WEFT_FLOAT32;
    return has_single && (other == WEFT_FLOAT64 || other == WEFT_BFLOAT16) ? cast_reals : NULL;
  }
  if (!type_is_float(c.from)) return cast_integers;
  if (c.to == WEFT_BOOL || type_bits(c.from) == 16) return NULL;
  return c.from == WEFT_FLOAT32 && type_highest(c.to) <= INT32_MAX ? cast_float_to_narrow_integer
                                                                   : cast_real_to_integer;
}

void cpu_cast(const step_call *call, const tensor *to, const tensor *from) {
  conversion c = {to->type, from->type};
  typed_map(call, (tensor[]){*to, *from}, 2, cast_function(c), &c);
}

static weft_status run_cast(step_call *call) {
  cpu_cast(call, &call->outputs[0], &call->inputs[0]);
  return WEFT_OK;
}

static const step_kind cast_kind = {
    .name = "cast", .bind = typed_map_bind, .run = run_cast, .strided_inputs = 1};

bool cpu_lower_cast(lowering *l, const node *n) {
  if (n->op != OP_CAST) return false;
  if (!cast_function((conversion){n->outputs.items[0]->type, n->inputs.items[0]->type}))
    return false;
  typed_map_add_step(l, &cast_kind, n, 0);
  return true;
}
