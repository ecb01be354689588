/* Element-wise kernels on integers, and conversions. Tables by size are for 1, 2, 4 and 8 bytes.
 * A count is a multiple of ELEMENT_RUN, and an output overlaps no input. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_INTEGER_H
#define WEFT_BACKENDS_CPU_KERNELS_INTEGER_H

#include <stdbool.h>
#include <stdint.h>

/* Compilers vectorise a loop of fixed length, where they would not one that needs a remainder.
 * The element's index is `i`. */
enum { ELEMENT_RUN = 64 };
#define FOR_EACH_ELEMENT(count)                            \
  for (int64_t run = 0; run < (count); run += ELEMENT_RUN) \
    for (int64_t lane = 0, i = run; lane < ELEMENT_RUN; lane++, i++)

/* Each signed operation follows its unsigned one. Comparisons give bytes that are 0 or 1. */
typedef enum {
  INTEGER_ADD,
  INTEGER_SUB,
  INTEGER_MUL,
  INTEGER_AND,
  INTEGER_OR,
  INTEGER_XOR,
  INTEGER_SHIFT_LEFT, /* shifts are of unsigned numbers, and give 0 from the type's width on */
  INTEGER_SHIFT_RIGHT,
  INTEGER_EQUAL,
  INTEGER_NOT_EQUAL,
  INTEGER_LESS,
  INTEGER_LESS_SIGNED,
  INTEGER_AT_MOST,
  INTEGER_AT_MOST_SIGNED,
  INTEGER_MAX,
  INTEGER_MAX_SIGNED,
  INTEGER_MIN,
  INTEGER_MIN_SIGNED,
  INTEGER_OPERATIONS
} integer_operation;

typedef void unary_kernel(void *out, const void *x, int64_t count);
typedef void binary_kernel(void *out, const void *a, const void *b, int64_t count);

struct integer_kernels {
  binary_kernel *binary[4][INTEGER_OPERATIONS];
  /* For float32 and float64; only the comparisons, under their unsigned names. */
  binary_kernel *compare_reals[2][INTEGER_MAX];
  void (*select[4])(void *out, const uint8_t *condition, const void *a, const void *b,
                    int64_t count);
  unary_kernel *not_zero[4];
  unary_kernel *widen[4][2]; /* to 8 bytes, unsigned or signed */
  unary_kernel *narrow[4];   /* from 8 bytes */
  unary_kernel *float_to_double, *float_to_bfloat, *int64_to_double;
  /* Rounds to odd, so that rounding that to 16 bits is as good as rounding once. */
  unary_kernel *double_to_odd_float;
  /* Truncates. False, with `out` undefined, if any is NaN or beyond 2^51. */
  bool (*double_to_int64)(int64_t *out, const double *x, int64_t count);
  /* Saturates, and turns NaN into 0. */
  void (*float_to_int32)(int32_t *out, const float *x, int64_t count, int32_t low, int32_t high);
};

#endif
