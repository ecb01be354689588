/* How Toom-Cook's method cuts a convolution along its lines, and what that costs.
 *
 * A tile is four outputs that lie one dilation apart, so to it the filter is not dilated. With a
 * stride, each phase of the input has a filter of its own, of every stride-th tap. A long filter is
 * cut into pieces that start four taps apart, so piece j of a tile reads the same transformed input
 * as piece 0 of the tile j steps on. The products of all pieces, phases and rows of taps are summed
 * before they are transformed back. */
#ifndef WEFT_BACKENDS_CPU_PRODUCT_FLOAT_TOOM_PLAN_H
#define WEFT_BACKENDS_CPU_PRODUCT_FLOAT_TOOM_PLAN_H

#include "backends/cpu/kernels/toom.h"
#include "backends/cpu/product/float/geometry.h"

enum { TOOM_MOST_PIECES = 64 };

typedef struct {
  uint8_t phase, index, taps; /* `index` counts the pieces of one phase */
} toom_piece;

typedef struct {
  int64_t taps, points; /* of the transform */
  int64_t tap_rows;     /* of the filter, through all of its planes */
  /* Those with all `taps` come first. The others have no product at infinity. */
  toom_piece pieces[TOOM_MOST_PIECES];
  int64_t piece_count, whole_pieces, phase_pieces; /* the last is the most in one phase */
  int64_t channels, pixel_floats; /* of a group; and padded, in all phases and rows of taps */
  int64_t line_tiles;
  product_work work; /* its rows are tiles, and its batches are groups */
} toom_plan;

/* Reads the geometry's `axes`, `window`, `lines` and the output's width. Gives false if the method
 * cannot do the convolution, or plain sums would be about as fast. */
bool toom_plan_of(const conv_geometry *g, const weight_layout *w, int64_t groups,
                  toom_plan *out_plan);

#endif
