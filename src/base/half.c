#include "base/half.h"

#include <math.h>
#include <string.h>

static float float_from_bits(uint32_t bits) {
  float x;
  memcpy(&x, &bits, sizeof x);
  return x;
}

float float16_to_float(uint16_t bits) {
  uint32_t magnitude = bits & 0x7FFFu;
  float x = magnitude >= 0x7C00 ? float_from_bits(0x7F800000 | magnitude << 13)
            : magnitude < 0x400 ? (float)magnitude * 0x1p-24f
                                : float_from_bits((magnitude << 13) + ((127 - 15) << 23));
  return bits & 0x8000 ? -x : x;
}

float bfloat16_to_float(uint16_t bits) {
  return float_from_bits((uint32_t)bits << 16);
}

static uint16_t narrow(double x, int fraction_bits) {
  uint64_t bits;
  memcpy(&bits, &x, sizeof bits);
  uint64_t sign = bits >> 48 & 0x8000, infinity = 0x7FFFu >> fraction_bits << fraction_bits;
  if (isnan(x)) return (uint16_t)(sign | infinity | 1u << (fraction_bits - 1));

  int bias = (1 << (14 - fraction_bits)) - 1;
  int exponent = (int)(bits >> 52 & 0x7FF) - 1023 + bias;
  int dropped = 52 - fraction_bits + (exponent < 1 ? 1 - exponent : 0);
  if (dropped > 53) return (uint16_t)sign;
  uint64_t one = UINT64_C(1) << 52, significand = (bits & (one - 1)) | one;
  uint64_t odd = significand >> dropped & 1, half = UINT64_C(1) << (dropped - 1);
  /* The leading 1, and a carry out of the fraction, add to the exponent field. */
  uint64_t result = (significand + half - 1 + odd) >> dropped;
  if (exponent > 1) result += (uint64_t)(exponent - 1) << fraction_bits;
  return (uint16_t)(sign | (result < infinity ? result : infinity));
}

uint16_t float16_from_double(double x) {
  return narrow(x, 10);
}

uint16_t bfloat16_from_double(double x) {
  return narrow(x, 7);
}
