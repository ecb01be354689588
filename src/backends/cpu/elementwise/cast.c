#include "backends/cpu/elementwise/cast.h"

#include <string.h>

#include "backends/cpu/kernels/float64.h"
#include "backends/cpu/kernels/map.h"

/* Gives `x` in 64 bits, and writes them to `room` if it must. Uses the second temporary. */
static const void *widened(const typed_run *r, data_type from, const void *x, void *room) {
  const struct integer_kernels *k = r->kernels->integer;
  if (type_bits(from) == 64) return x;
  if (from == WEFT_BOOL) {
    k->not_zero[0](r->temporaries[1], x, r->count);
    x = r->temporaries[1];
  }
  k->widen[size_class(from)][type_is_signed(from)](room, x, r->count);
  return room;
}

/* Uses the first two temporaries. */
static void convert_integers(const typed_run *r, data_type to, data_type from, const void *x) {
  const struct integer_kernels *k = r->kernels->integer;
  if (to == WEFT_BOOL || (from == WEFT_BOOL && type_bits(to) == 8)) {
    k->not_zero[size_class(from)](r->out, x, r->count);
  } else if (type_bits(to) == type_bits(from)) {
    memcpy(r->out, x, type_bytes(to, r->count));
  } else {
    x = widened(r, from, x, type_bits(to) == 64 ? r->out : r->temporaries[0]);
    if (x != r->out) k->narrow[size_class(to)](r->out, x, r->count);
  }
}

static void convert_one_by_one(const typed_run *r, data_type to, data_type from, const void *x) {
  for (int64_t i = 0; i < r->count; i++) {
    element_set_number(to, r->out, i, element_number(from, x, i));
  }
}

/* `x` is not the second or third temporary. */
static void double_to_integer(const typed_run *r, data_type to, const double *x) {
  int64_t *whole = type_bits(to) == 64 ? r->out : r->temporaries[2];
  const int64_t low = type_lowest(to);
  const uint64_t high = type_highest(to);
  const double *bounded = x;
  if (to != WEFT_INT64) {
    r->kernels->float64->map(&(float64_operator){OP_CLAMP, (double)low, (double)high},
                             r->temporaries[1], x, NULL, r->count);
    bounded = r->temporaries[1];
  }
  const bool done = r->kernels->integer->double_to_int64(whole, bounded, r->count);
  for (int64_t i = 0; !done && i < r->count; i++) {
    if (x[i] > (double)low && x[i] < (double)high) {
      whole[i] = x[i] < 0x1p63 ? (int64_t)x[i] : (int64_t)(uint64_t)x[i];
    } else {
      whole[i] = x[i] > 0 ? (int64_t)high : (x[i] < 0 ? low : 0);
    }
  }
  if (whole != r->out) convert_integers(r, to, WEFT_INT64, whole);
}

static void real_to_bool(const typed_run *r, data_type from, const void *x) {
  memset(r->temporaries[0], 0, type_bytes(from, r->count));
  r->kernels->integer->compare_reals[from == WEFT_FLOAT64][INTEGER_NOT_EQUAL](
      r->out, x, r->temporaries[0], r->count);
}

/* `x` may be the second temporary. */
static void convert_floats(const typed_run *r, data_type to, const float *x) {
  const struct integer_kernels *k = r->kernels->integer;
  if (to == WEFT_FLOAT64) {
    k->float_to_double(r->out, x, r->count);
  } else if (to == WEFT_BFLOAT16) {
    k->float_to_bfloat(r->out, x, r->count);
  } else if (to == WEFT_FLOAT16) {
    r->kernels->map->store(to, x, r->count, r->out);
  } else if (to == WEFT_BOOL) {
    real_to_bool(r, WEFT_FLOAT32, x);
  } else if (type_highest(to) <= INT32_MAX) {
    int32_t *whole = to == WEFT_INT32 ? r->out : r->temporaries[2];
    k->float_to_int32(whole, x, r->count, (int32_t)type_lowest(to), (int32_t)type_highest(to));
    if (to != WEFT_INT32) convert_integers(r, to, WEFT_INT32, whole);
  } else {
    k->float_to_double(r->temporaries[0], x, r->count);
    double_to_integer(r, to, r->temporaries[0]);
  }
}

void cast_run(const typed_run *r, data_type to, data_type from) {
  const struct integer_kernels *k = r->kernels->integer;
  const void *x = r->in[0];
  float *singles = r->temporaries[1];
  const bool is_whole = !type_is_float(from);
  if (to == from || (is_whole && !type_is_float(to))) {
    convert_integers(r, to, from, x);
  } else if (to == WEFT_FLOAT32) {
    r->kernels->map->load(from, x, 1, r->count, r->out);
  } else if (from == WEFT_FLOAT32) {
    convert_floats(r, to, x);
  } else if (from == WEFT_FLOAT64 && to == WEFT_BOOL) {
    real_to_bool(r, from, x);
  } else if (from == WEFT_FLOAT64 && !type_is_float(to)) {
    double_to_integer(r, to, x);
  } else if (from == WEFT_FLOAT64) {
    k->double_to_odd_float(singles, x, r->count);
    convert_floats(r, to, singles);
  } else if (type_bits(from) <= 16 || to == WEFT_FLOAT16) {
    /* float32 holds these exactly, or they are beyond float16 anyway. */
    r->kernels->map->load(from, x, 1, r->count, singles);
    convert_floats(r, to, singles);
  } else if (to == WEFT_FLOAT64 && from != WEFT_UINT64) {
    k->int64_to_double(r->out, widened(r, from, x, r->temporaries[0]), r->count);
  } else if (to == WEFT_FLOAT64) {
    for (int64_t i = 0; i < r->count; i++) ((double *)r->out)[i] = (double)((const uint64_t *)x)[i];
  } else {
    convert_one_by_one(r, to, from, x);
  }
}

static void cast_between(const typed_run *r) {
  const data_type *types = r->context;
  cast_run(r, types[0], types[1]);
}

void cpu_cast(const step_call *call, const tensor *to, const tensor *from) {
  typed_map(call, (tensor[]){*to, *from}, 2, cast_between, (data_type[]){to->type, from->type});
}
