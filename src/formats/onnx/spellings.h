/* ONNX's words for the graph's choices, for reading and for writing. */
#ifndef WEFT_FORMATS_ONNX_SPELLINGS_H
#define WEFT_FORMATS_ONNX_SPELLINGS_H

#include "graph/compose.h"

/* Each is in the order of the enum beside it, and ends with NULL. */
extern const char *const onnx_pad_modes[];          /* pad_mode */
extern const char *const onnx_scatter_reductions[]; /* scatter_options.reduction */
extern const char *const onnx_interpolations[];     /* interpolation */
extern const char *const onnx_resize_coordinates[]; /* resize_options.coordinates */
extern const char *const onnx_nearest_modes[];      /* resize_options.nearest */
extern const char *const onnx_grid_paddings[];      /* grid_sample_options.outside */
extern const char *const onnx_directions[];         /* recurrent_options.direction */
extern const char *const onnx_tree_modes[];         /* tree_test, and then a leaf's */

typedef struct {
  const char *name;
  int parameters; /* how many of alpha and beta it takes */
  alpha_beta_options defaults;
} onnx_activation;

/* By recurrent_activation. The last has a NULL name. */
extern const onnx_activation onnx_recurrent_activations[];

#endif
