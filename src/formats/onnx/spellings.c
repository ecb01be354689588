#include "formats/onnx/spellings.h"

const char *const onnx_pad_modes[] = {"constant", "edge", "reflect", "wrap", NULL};
const char *const onnx_scatter_reductions[] = {"none", "add", "mul", "max", "min", NULL};
const char *const onnx_interpolations[] = {"nearest", "linear", "cubic", NULL};
const char *const onnx_resize_coordinates[] = {
    "half_pixel", "half_pixel_symmetric", "pytorch_half_pixel", "align_corners",
    "asymmetric", "tf_half_pixel_for_nn", "tf_crop_and_resize", NULL};
const char *const onnx_nearest_modes[] = {"round_prefer_floor", "round_prefer_ceil", "floor",
                                          "ceil", NULL};
const char *const onnx_grid_paddings[] = {"zeros", "border", "reflection", NULL};
const char *const onnx_directions[] = {"forward", "reverse", "bidirectional", NULL};
const char *const onnx_tree_modes[] = {"BRANCH_LEQ", "BRANCH_LT",  "BRANCH_GTE", "BRANCH_GT",
                                       "BRANCH_EQ",  "BRANCH_NEQ", "LEAF",       NULL};

const onnx_activation onnx_recurrent_activations[] = {
    [ACTIVATION_RELU] = {"Relu"},
    [ACTIVATION_SIGMOID] = {"Sigmoid"},
    [ACTIVATION_TANH] = {"Tanh"},
    [ACTIVATION_AFFINE] = {"Affine", 2, {1, 0}},
    [ACTIVATION_LEAKY_RELU] = {"LeakyRelu", 1, {0.01F}},
    [ACTIVATION_THRESHOLDED_RELU] = {"ThresholdedRelu", 1, {1}},
    [ACTIVATION_SCALED_TANH] = {"ScaledTanh", 2, {1, 1}},
    [ACTIVATION_HARD_SIGMOID] = {"HardSigmoid", 2, {0.2F, 0.5}},
    [ACTIVATION_ELU] = {"Elu", 1, {1}},
    [ACTIVATION_SOFTSIGN] = {"Softsign"},
    [ACTIVATION_SOFTPLUS] = {"Softplus"},
    {0},
};
