/* Steps that interpolate: gridSample, roiPool, and resize of bytes. */
#include <math.h>

#include "graph/ops/sampling.h"
#include "support/draws.h"
#include "support/instruction_sets.h"

/* A channels-first image, which may be a view of a channels-last one. */
static value *draw_image(trial *t, int axes, dim batch) {
  const dim channels = TRIAL_PICK(t, 1, 1, 3, 8, 17, 65, 130);
  const bool lies_last = random_bool(&t->random);
  dim shape[MAX_RANK] = {batch}, order[MAX_RANK] = {0, axes + 1};
  shape[lies_last ? axes + 1 : 1] = channels;
  for (int i = 0; i < axes; i++) {
    shape[(lies_last ? 1 : 2) + i] = axes > 2 ? TRIAL_PICK(t, 1, 2, 4) : TRIAL_PICK(t, 1, 2, 8, 13);
    order[2 + i] = 1 + i;
  }
  value *x = trial_input(t, WEFT_FLOAT32, (int_list){axes + 2, shape});
  return lies_last ? op_transpose(t->graph, x, (int_list){axes + 2, order}) : x;
}

/* Eighths, which give ties and whole pixels; and now and then something far outside. */
static float draw_coordinate(trial *t, float scale) {
  static const float wild[] = {NAN, INFINITY, -INFINITY, 0x1p17f, -4097.5f, 37.25f};
  if (between(t, 0, 19) == 0) return wild[between(t, 0, COUNT_OF(wild) - 1)];
  return scale * (float)between(t, -24, 24) / (random_bool(&t->random) ? 8 : 16);
}

static void build_grid_sample(trial *t) {
  const grid_sample_options o = {(interpolation)between(t, 0, 2), (outside_mode)between(t, 0, 2),
                                 (grid_units)between(t, 0, 2)};
  const int axes = TRIAL_PICK(t, 1, 2, 2, 2, 3);
  const dim batch = TRIAL_PICK(t, 1, 2), points = TRIAL_PICK(t, 1, 7, 16, 33, 128, 131);
  value *image = draw_image(t, axes, batch);
  static float places[2 * 131 * 3];
  for (int i = 0; i < COUNT_OF(places); i++)
    places[i] = draw_coordinate(t, o.units == GRID_PIXELS ? 4 : 1);
  value *grid =
      random_bool(&t->random)
          ? trial_input_data(t, WEFT_FLOAT32, INTS(batch, points, axes), places)
          : op_swap_axes(t->graph,
                         trial_input_data(t, WEFT_FLOAT32, INTS(batch, axes, points), places), 1,
                         2);
  trial_output(t, graph_op(t->graph, OP_GRID_SAMPLE, VALUES(image, grid), &o));
}

static void grids_are_sampled_in_every_mode(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_grid_sample, .absolute = 1e-5, .steps = 1}, 150);
  trial_check_seeds((trial_spec){build_grid_sample, .absolute = 1e-5, .specials = true}, 40);
}

static void build_long_image(trial *t) {
  value *image = trial_input(t, WEFT_FLOAT32, INTS(1, 1, trial_symbol(t, 0)));
  value *grid = trial_input(t, WEFT_FLOAT32, INTS(1, 5, 1));
  trial_output(t, graph_op(t->graph, OP_GRID_SAMPLE, VALUES(image, grid),
                           &(grid_sample_options){INTERPOLATE_LINEAR}));
}

static void empty_and_very_long_images_are_sampled(void **state) {
  (void)state;
  trial_check(
      &(trial_spec){build_long_image, .absolute = 1e-5, .sizes = {{0}, {(1 << 20) + 1}, {5}}});
}

static void build_regions(trial *t) {
  enum { MOST = 9 };
  const roi_pool_options o = {TRIAL_PICK(t, 1, 2, 7, 19),    TRIAL_PICK(t, 1, 3, 7, 130),
                              (region_mode)between(t, 0, 2), TRIAL_PICK(t, 1, 2, 3) / 2.,
                              TRIAL_PICK(t, 0, 0, 1, 2, 5),  random_bool(&t->random)};
  const dim count = o.height * o.width > 100 ? 1 : TRIAL_PICK(t, 1, MOST);
  value *image = draw_image(t, 2, 2);
  float bounds[4 * MOST];
  for (int i = 0; i < 4 * MOST; i++) bounds[i] = draw_coordinate(t, 3) + (i % 4 < 2 ? 2 : 7);
  value *regions = trial_input_data(t, WEFT_FLOAT32, INTS(count, 4), bounds);
  value *batches = trial_input_in(t, WEFT_INT64, INTS(count), 0, 1);
  trial_output(t, graph_op(t->graph, OP_ROI_POOL, VALUES(image, regions, batches), &o));
}

static void regions_are_pooled_in_every_mode(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_regions, .absolute = 1e-5, .steps = 1}, 100);
  trial_check_seeds((trial_spec){build_regions, .absolute = 1e-5, .specials = true}, 40);
}

/* With a context, all weights are exact in float32, and so are the results. */
static void build_byte_resize(trial *t) {
  const bool is_exact = t->context;
  dim shape[4], sizes[4];
  const int first = TRIAL_PICK(t, 1, 2);
  for (int axis = 0; axis < 4; axis++) {
    shape[axis] = sizes[axis] =
        axis == 3 ? TRIAL_PICK(t, 1, 3, 70) : TRIAL_PICK(t, 1, 2, 9 - 6 * axis);
    if (axis != first && axis != first + 1) continue;
    shape[axis] = TRIAL_PICK(t, 2, 6, 34);
    sizes[axis] = is_exact ? shape[axis] * TRIAL_PICK(t, 1, 2, 4) / 2 : trial_size(t, 70);
  }
  resize_options o = {{4, sizes}, .mode = INTERPOLATE_LINEAR, .cubic_coefficient = -0.75};
  if (is_exact) o.mode = (interpolation)between(t, INTERPOLATE_NEAREST, INTERPOLATE_LINEAR);
  if (!is_exact) {
    o.mode = (interpolation)between(t, INTERPOLATE_LINEAR, INTERPOLATE_CUBIC);
    o.antialias = random_bool(&t->random);
    o.coordinates = (coordinate_mode)between(t, 0, COORDINATES_ASYMMETRIC);
  }
  value *x = trial_input(t, (data_type)TRIAL_PICK(t, WEFT_UINT8, WEFT_INT8), (int_list){4, shape});
  value *y = graph_op(t->graph, OP_RESIZE, VALUES(x), &o);
  trial_output(t, is_exact ? y : op_cast(t->graph, y, WEFT_FLOAT32));
}

static void bytes_are_interpolated_and_rounded_once(void **state) {
  (void)state;
  trial_check_seeds((trial_spec){build_byte_resize, "exact"}, 40);
  /* A result halfway between two levels may fall either way. */
  trial_check_seeds((trial_spec){build_byte_resize, .absolute = 1}, 40);
}

int main(void) {
  const struct CMUnitTest tests[] = {
      cmocka_unit_test(grids_are_sampled_in_every_mode),
      cmocka_unit_test(empty_and_very_long_images_are_sampled),
      cmocka_unit_test(regions_are_pooled_in_every_mode),
      cmocka_unit_test(bytes_are_interpolated_and_rounded_once),
  };
  return cmocka_run_group_tests(tests, NULL, NULL);
}
