/* What relaxed SIMD's products of bytes do on this engine. WebAssembly fixes their result only for
 * a second operand below 128. Beyond that an engine gives what its CPU's instruction does, but
 * always the same, so it can be asked. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_SIMD_RELAXED_H
#define WEFT_BACKENDS_CPU_KERNELS_SIMD_RELAXED_H

#include "backends/cpu/kernels/simd_bytes.h"

/* The extremes, in each pairing. They are volatile so that no compiler works out the answer. */
static const volatile int8_t probe_weights[] = {-128, 127, -1, 64};
static const volatile uint8_t probe_inputs[] = {255, 128, 127, 0};

/* Whether v_add_quads is exact for inputs that are int8 if `flip` is 128, and uint8 if it is 0. */
static inline bool quads_are_exact(uint8_t flip) {
  for (int i = 0; i < 16; i++) {
    const int8_t weight = probe_weights[i / 4];
    const uint8_t input = probe_inputs[i % 4];
    const vuint sums = v_add_quads((vuint){0} + 1, (vuint)((vbyte){0} + input),
                                   (vuint)((vbyte){0} + (uint8_t)weight));
    if (v_any((vint)sums != 1 + 4 * weight * ((input ^ flip) - flip))) return false;
  }
  return true;
}

/* Whether v_byte_products is exact for every uint8 input, where the result fits 16 bits. */
static inline bool byte_products_are_unsigned(void) {
  for (int i = 0; i < 16; i++) {
    const int8_t weight = probe_weights[i / 4];
    const uint8_t input = probe_inputs[i % 4];
    const int exact = 2 * weight * input;
    const vshort found = v_byte_products((vbyte){0} + input, (vbyte){0} + (uint8_t)weight);
    if (exact == (int16_t)exact && v_any((vint)(found != (int16_t)exact))) return false;
  }
  return true;
}

#endif
