/* The tiles that matrix products and convolutions are cut into, and the choice among them. */
#ifndef WEFT_BACKENDS_GPU_GENERATOR_TILES_H
#define WEFT_BACKENDS_GPU_GENERATOR_TILES_H

#include "backends/gpu/generator/kernel.h"

/* A group computes `rows` by `columns` results, `depth` terms at a time. */
typedef struct {
  int rows, columns, depth;
  int thread_rows, thread_columns; /* the results in one thread's registers */
  int slices;                      /* of the threads, each of which takes a part of `depth` */
  int stages;                      /* pairs of operand tiles in shared memory */
} tile;

/* A product's variants are its tiles, and then the kernel that finishes a library's product. */
enum { TILE_COUNT = 12, VARIANT_AFTER_LIBRARY = TILE_COUNT, MAX_VARIANTS };

/* Rows of the left operand's tile are this much longer than `depth`, to spread them over banks. */
enum { TILE_PADDING = 4 };

/* The tile, with as many stages as the target has room for. False if it cannot run there. */
bool tile_get(const gpu_target *target, int index, tile *out_tile);

int tile_threads(const tile *t);
int tile_stage_floats(const tile *t);
int tile_shared_floats(const tile *t);

/* The tile that should be fastest for a shape whose dims are all static, or -1 if none can run. */
int tile_choose(const gpu_target *target, const product_shape *shape);

#endif
