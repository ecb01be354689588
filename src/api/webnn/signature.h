/* A row of the operator table as WebNN sees it: without extensions, and in the method's order. */
#ifndef WEFT_API_WEBNN_SIGNATURE_H
#define WEFT_API_WEBNN_SIGNATURE_H

#include "graph/graph.h"
#include "weftnn/names.h"

/* Enough for lstm, which has the most of both. */
enum { MAX_PARAMETERS = 15, MAX_RESULTS = 3 };

typedef struct {
  weft_parameter_info info;
  int operand;              /* of an operand: its index in the row */
  const option_def *option; /* NULL for an operand and for the label */
} parameter;

typedef struct {
  weft_operator_info info;
  const op_def *row;
  parameter parameters[MAX_PARAMETERS];
  weft_parameter_info results[MAX_RESULTS];
  const weft_parameter_info *parameter_infos[MAX_PARAMETERS], *result_infos[MAX_RESULTS];
} signature;

/* Fails unless `op` is one of WebNN's operators. */
weft_status signature_get(int op, const signature **out_signature);

#endif
