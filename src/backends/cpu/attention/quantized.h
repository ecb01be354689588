/* Attention in a model that quantises the operands of both products. Its roundings to bytes are
 * part of the result, so it is a pipeline that follows the graph: a product, stages that each
 * change whole rows of scores, and a second product. */
#ifndef WEFT_BACKENDS_CPU_ATTENTION_QUANTIZED_H
#define WEFT_BACKENDS_CPU_ATTENTION_QUANTIZED_H

#include "backends/cpu/common/cpu.h"
#include "backends/cpu/elementwise/program.h"

/* The step's inputs: three of bytes, as the products take them, and then the programs' leaves. */
enum { BYTE_QUERIES, BYTE_KEYS, BYTE_VALUE_ROWS, STAGE_LEAVES };

typedef enum { STAGE_QUANTIZE, STAGE_DEQUANTIZE, STAGE_PROGRAM, STAGE_SOFTMAX } stage_kind;

typedef struct {
  stage_kind kind;
  affine levels;
  const program *program;
  int first_leaf, own_leaf; /* the input that leaf 0 is, and the leaf that is the scores */
} score_stage;

enum { MOST_STAGES = 16 };

/* A product of bytes, whose sums are then multiplied by `scale`. */
typedef struct {
  affine left, right;
  float scale;
} byte_product;

/* The step's `compiled`. The last stage leaves bytes. */
typedef struct {
  byte_product scores, result;
  int stage_count;
  score_stage stages[MOST_STAGES];
} quantized_attention;

extern const step_kind quantized_attention_kind;

#endif
