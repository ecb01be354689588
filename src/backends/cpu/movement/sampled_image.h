/* What the steps that sample a channels-first image share. With many channels they run vectors
 * along those: the image is read channels-last, and results are turned round a tile at a time. */
#ifndef WEFT_BACKENDS_CPU_MOVEMENT_SAMPLED_IMAGE_H
#define WEFT_BACKENDS_CPU_MOVEMENT_SAMPLED_IMAGE_H

#include "backends/cpu/common/cpu.h"
#include "backends/cpu/kernels/sampling.h"
#include "backends/lowering.h"

/* A tile has SAMPLE_POINTS rows of up to so many channels. Its pitch is no power of 2, so that a
 * column does not fall into few sets of the cache. */
enum { TILE_CHANNELS = 128, TILE_PITCH = TILE_CHANNELS + 16 };
enum { TILE_BYTES = SAMPLE_POINTS * TILE_PITCH * sizeof(float) };

/* `image` where it lies if that is channels-last, and else dense. */
view sampled_image_view(graph *g, const value *image);

typedef struct {
  tensor read; /* input 0, or its channels-last copy */
  bool is_copy;
} sampled_image;

/* For a step that reads about so many pixels. A copy takes the step's scratch memory. */
sampled_image sampled_image_bind(step_call *call, double reads);

/* Sets the image's data, in each run. */
void sampled_image_load(const step_call *call, sampled_image *image);

/* Copies a tile to `out`, which has a row of points for each channel. */
void sampled_tile_store(const step_call *call, float *tile, int64_t points, int64_t channels,
                        float *out, int64_t out_stride);

#endif
