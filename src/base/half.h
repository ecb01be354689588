/* 16-bit floating-point formats. Narrowing rounds once, to the nearest even. */
#ifndef WEFT_BASE_HALF_H
#define WEFT_BASE_HALF_H

#include <stdint.h>

float float16_to_float(uint16_t bits);
uint16_t float16_from_double(double x);
float bfloat16_to_float(uint16_t bits);
uint16_t bfloat16_from_double(double x);

#endif
