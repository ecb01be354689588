/* Winograd's F(4x4, 3x3): a 4x4 tile of a 3x3 convolution from 36 products instead of 144. Each of
 * the 36 points has a plane of its own, and the planes are `pitch` floats apart. */
#ifndef WEFT_BACKENDS_CPU_KERNELS_WINOGRAD_H
#define WEFT_BACKENDS_CPU_KERNELS_WINOGRAD_H

#include <stdbool.h>

#include "backends/cpu/kernels/winograd_tile.h"

enum { WINOGRAD_TILE = 4, WINOGRAD_SPAN = 6, WINOGRAD_POINTS = 36 };

/* A 3-D filter is a stack of so many 3x3 slices at most, whose products are summed. */
enum { WINOGRAD_MOST_SLICES = 7 };

/* What a tile's plain sums need. */
typedef struct {
  const float *pixels[WINOGRAD_MOST_SLICES][WINOGRAD_POINTS];
  const float *taps; /* [slices, channels, 9] rows of `width` */
  int64_t slices, channels, width;
} winograd_window;

/* The products of some tiles with one vector of filters, whose points are made from their taps on
 * the way. That reads a quarter of the bytes for a quarter more arithmetic. */
enum { WINOGRAD_GROUP = 4 };

typedef struct {
  const float *taps;   /* [channels, 9] vectors; the next filters' follow, and are fetched ahead */
  const float *points; /* [groups, vectors of channels, 36, WINOGRAD_GROUP] vectors */
  int64_t channels, groups;
  float *results; /* planes of a vector for each tile */
  int64_t pitch;
} winograd_product;

typedef struct winograd_kernels {
  /* In place: from a filter's taps, in the first 9 planes, to its points. `pitch` is the size of a
   * plane, in whole vectors. */
  void (*filter)(float *planes, int64_t pitch);
  /* From 6x6 pixels to their points, which are written as whole vectors that are
   * `vector_pitch` apart. */
  void (*input)(const float *const pixels[WINOGRAD_POINTS], int64_t channels, float *points,
                int64_t pitch, int64_t vector_pitch);
  /* From a tile's points to its outputs. Their rounding errors follow the size of the points, so if
   * those are not finite, or dwarf all the results at some pixel, it writes nothing and gives
   * false.
   */
  bool (*output)(const winograd_output *tile);
  /* The same outputs by plain sums, without the points. */
  void (*output_plainly)(const winograd_output *tile, const winograd_window *window);
  /* NULL where the registers are too few. */
  void (*multiply)(const winograd_product *product);
} winograd_kernels;

#endif
