#include "backends/gpu/generator/tiles.h"

#include <math.h>

#include "base/integer.h"

static const tile tiles[TILE_COUNT] = {
    {128, 128, 16, 8, 8, 1, 2}, {128, 64, 16, 8, 8, 1, 3}, {64, 128, 16, 8, 8, 1, 3},
    {64, 64, 16, 8, 4, 1, 4},   {64, 64, 32, 8, 8, 2, 2},  {128, 32, 16, 8, 4, 1, 3},
    {64, 32, 32, 8, 4, 4, 3},   {32, 64, 32, 4, 4, 2, 3},  {32, 32, 32, 4, 4, 4, 4},
    {32, 32, 64, 4, 4, 4, 2},   {16, 32, 64, 4, 4, 8, 3},  {16, 16, 64, 4, 4, 16, 4},
};

int tile_threads(const tile *t) {
  return (t->rows / t->thread_rows) * (t->columns / t->thread_columns) * t->slices;
}

int tile_stage_floats(const tile *t) {
  return t->rows * (t->depth + TILE_PADDING) + t->depth * t->columns;
}

int tile_shared_floats(const tile *t) {
  int partial_sums = t->slices > 1 ? t->slices * t->rows * t->columns : 0;
  return (int)max_i64((int64_t)t->stages * tile_stage_floats(t), partial_sums);
}

bool tile_get(const gpu_target *target, int index, tile *out_tile) {
  tile t = tiles[index];
  int room = target->shared_bytes / (int)sizeof(float);
  while (t.stages > 2 && tile_shared_floats(&t) > room) t.stages--;
  *out_tile = t;
  return !(target->excluded_tiles >> index & 1) && tile_shared_floats(&t) <= room &&
         tile_threads(&t) <= target->max_threads;
}

/* An estimate of the cycles that the busiest unit takes. Its weights are fitted to the layers of
 * three networks at three batch sizes on an H100, where its choices cost 2% more than the best. */
static double tile_cycles(const gpu_target *target, const tile *t, const product_shape *shape) {
  double groups = (double)shape->batches * (double)ceil_div(shape->rows, t->rows) *
                  (double)ceil_div(shape->columns, t->columns);
  double rounds = ceil(groups / target->units);
  double area = t->rows * t->columns;
  double shared_reads = 1.0 / t->thread_rows + 1.0 / t->thread_columns; /* for each multiply-add */
  double per_term = area / 128 * (1 + shared_reads / 2) + (t->rows + t->columns) / 16.0;
  double per_group = (double)round_up(shape->depth, t->depth) * per_term + area * t->slices / 8;
  /* Few warps leave a unit waiting for memory. */
  double warps = fmin(rounds * tile_threads(t) / 32, 16);
  return rounds * per_group * (1 + 2 / warps);
}

int tile_choose(const gpu_target *target, const product_shape *shape) {
  int best = -1;
  double least = INFINITY;
  tile t;
  for (int i = 0; i < TILE_COUNT; i++) {
    if (!tile_get(target, i, &t)) continue;
    double cycles = tile_cycles(target, &t, shape);
    if (cycles < least) {
      least = cycles;
      best = i;
    }
  }
  return best;
}
