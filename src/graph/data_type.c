#include "graph/data_type.h"

#include <float.h>
#include <math.h>
#include <string.h>

#include "base/half.h"
#include "base/memory.h"

static const struct {
  const char *name;
  int bits;
  enum { UNSIGNED, SIGNED, FLOAT } family;
} types[DATA_TYPE_COUNT] = {
    [WEFT_FLOAT32] = {"float32", 32, FLOAT},
    [WEFT_FLOAT16] = {"float16", 16, FLOAT},
    [WEFT_INT32] = {"int32", 32, SIGNED},
    [WEFT_UINT32] = {"uint32", 32, UNSIGNED},
    [WEFT_INT64] = {"int64", 64, SIGNED},
    [WEFT_UINT64] = {"uint64", 64, UNSIGNED},
    [WEFT_INT8] = {"int8", 8, SIGNED},
    [WEFT_UINT8] = {"uint8", 8, UNSIGNED},
    [WEFT_INT4] = {"int4", 4, SIGNED},
    [WEFT_UINT4] = {"uint4", 4, UNSIGNED},
    [WEFT_BOOL] = {"bool", 8, UNSIGNED},
    [WEFT_FLOAT64] = {"float64", 64, FLOAT},
    [WEFT_INT16] = {"int16", 16, SIGNED},
    [WEFT_UINT16] = {"uint16", 16, UNSIGNED},
    [WEFT_BFLOAT16] = {"bfloat16", 16, FLOAT},
    [WEFT_STRING] = {"string", 8 * sizeof(char *), UNSIGNED},
};

const char *type_name(data_type type) {
  return types[type].name;
}

int type_bits(data_type type) {
  return types[type].bits;
}

bool type_is_float(data_type type) {
  return types[type].family == FLOAT;
}

bool type_is_signed(data_type type) {
  return types[type].family != UNSIGNED;
}

size_t type_bytes(data_type type, int64_t count) {
  return memory_bytes(((uint64_t)count * (uint64_t)types[type].bits + 7) / 8);
}

uint64_t type_highest(data_type type) {
  return type == WEFT_BOOL ? 1 : UINT64_MAX >> (64 - types[type].bits + type_is_signed(type));
}

int64_t type_lowest(data_type type) {
  return type_is_signed(type) ? -(int64_t)type_highest(type) - 1 : 0;
}

/* Each size has its own memcpy so that it compiles to one move. Hosts are little-endian. */
static uint64_t load_bits(data_type type, const uint8_t *data, int64_t index) {
  uint64_t bits = 0;
  switch (types[type].bits) {
  case 4:
    return data[index / 2] >> (index % 2 * 4) & 15;
  case 8:
    return data[index];
  case 16:
    memcpy(&bits, data + 2 * index, 2);
    return bits;
  case 32:
    memcpy(&bits, data + 4 * index, 4);
    return bits;
  default:
    memcpy(&bits, data + 8 * index, 8);
    return bits;
  }
}

static void store_bits(data_type type, uint8_t *data, int64_t index, uint64_t bits) {
  switch (types[type].bits) {
  case 4: {
    int shift = (int)(index % 2 * 4);
    data[index / 2] = (uint8_t)((data[index / 2] & ~(15u << shift)) | (bits & 15) << shift);
    break;
  }
  case 8:
    data[index] = (uint8_t)bits;
    break;
  case 16:
    memcpy(data + 2 * index, &bits, 2);
    break;
  case 32:
    memcpy(data + 4 * index, &bits, 4);
    break;
  default:
    memcpy(data + 8 * index, &bits, 8);
  }
}

typedef union {
  uint64_t bits;
  float single;
  double twice;
} float_bits;

static int64_t saturate(data_type type, double x) {
  if (type == WEFT_BOOL) return x != 0;
  /* No number may pass for the address of a string. */
  if (isnan(x) || type == WEFT_STRING) return 0;
  if (x <= (double)type_lowest(type)) return type_lowest(type);
  if (x >= (double)type_highest(type)) return (int64_t)type_highest(type);
  return x < 0 ? (int64_t)x : (int64_t)(uint64_t)x;
}

static double load_float(data_type type, const void *data, int64_t index) {
  float_bits x = {load_bits(type, data, index)};
  if (type == WEFT_FLOAT32) return x.single;
  if (type == WEFT_FLOAT64) return x.twice;
  return (type == WEFT_FLOAT16 ? float16_to_float : bfloat16_to_float)((uint16_t)x.bits);
}

static int64_t load_integer(data_type type, const void *data, int64_t index) {
  uint64_t bits = load_bits(type, data, index);
  if (type == WEFT_BOOL) return bits != 0;
  int spare = 64 - types[type].bits;
  return type_is_signed(type) ? (int64_t)(bits << spare) >> spare : (int64_t)bits;
}

double element_real(data_type type, const void *data, int64_t index) {
  if (type_is_float(type)) return load_float(type, data, index);
  int64_t x = load_integer(type, data, index);
  return type == WEFT_UINT64 ? (double)(uint64_t)x : (double)x;
}

int64_t element_int(data_type type, const void *data, int64_t index) {
  return type_is_float(type) ? saturate(WEFT_INT64, load_float(type, data, index))
                             : load_integer(type, data, index);
}

void element_set_real(data_type type, void *data, int64_t index, double x) {
  float_bits result = {0};
  if (type == WEFT_FLOAT32) {
    result.single = (float)x;
  } else if (type == WEFT_FLOAT64) {
    result.twice = x;
  } else if (type_is_float(type)) {
    result.bits = (type == WEFT_FLOAT16 ? float16_from_double : bfloat16_from_double)(x);
  } else {
    result.bits = (uint64_t)saturate(type, x);
  }
  store_bits(type, data, index, result.bits);
}

/* `x` as a double that a narrower float type rounds just as it would `x` itself: the bits that do
 * not fit are not rounded away, but leave a mark in the last one that does. */
static double magnitude_for(data_type type, uint64_t x) {
  const uint64_t spare = (1u << (64 - DBL_MANT_DIG)) - 1;
  if (type == WEFT_FLOAT64 || x >> DBL_MANT_DIG == 0) return (double)x;
  return (double)((x & ~spare) | (x & spare ? spare + 1 : 0));
}

void element_set_int(data_type type, void *data, int64_t index, int64_t x) {
  if (type_is_float(type)) {
    element_set_number(type, data, index, SIGNED_NUMBER(x));
  } else {
    store_bits(type, data, index, type == WEFT_BOOL ? x != 0 : (uint64_t)x);
  }
}

number element_number(data_type type, const void *data, int64_t index) {
  if (type_is_float(type)) return REAL_NUMBER(load_float(type, data, index));
  return (number){.kind = type == WEFT_UINT64 ? NUMBER_UNSIGNED : NUMBER_SIGNED,
                  .integer = load_integer(type, data, index)};
}

double number_real(number x, double if_absent) {
  if (x.kind == NUMBER_ABSENT) return if_absent;
  if (x.kind == NUMBER_REAL) return x.real;
  return x.kind == NUMBER_SIGNED ? (double)x.integer : (double)(uint64_t)x.integer;
}

void element_set_number(data_type type, void *data, int64_t index, number x) {
  if (type == WEFT_BOOL || x.kind == NUMBER_ABSENT || x.kind == NUMBER_REAL) {
    element_set_real(type, data, index, number_real(x, 0));
    return;
  }
  uint64_t bits = (uint64_t)x.integer;
  const bool negative = x.kind == NUMBER_SIGNED && x.integer < 0;
  if (type_is_float(type)) {
    element_set_real(type, data, index,
                     negative ? -magnitude_for(type, -bits) : magnitude_for(type, bits));
    return;
  }
  if (negative) {
    if (x.integer < type_lowest(type)) bits = (uint64_t)type_lowest(type);
  } else if (bits > type_highest(type)) {
    bits = type_highest(type);
  }
  store_bits(type, data, index, bits);
}
