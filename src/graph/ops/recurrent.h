/* Recurrent layers. They share one options struct, of which each row lists its own fields.
 *
 *   lstm(input, weight, recurrentWeight, bias, recurrentBias, peepholeWeight, initialHiddenState,
 *        initialCellState, sequenceLengths) gives hidden, cell and maybe the sequence
 *   gru and rnn(input, weight, recurrentWeight, bias, recurrentBias, initialHiddenState,
 *        sequenceLengths) give hidden and maybe the sequence
 *   lstmCell(input, weight, recurrentWeight, hiddenState, cellState, bias, recurrentBias,
 *        peepholeWeight)
 *   gruCell(input, weight, recurrentWeight, hiddenState, bias, recurrentBias)
 *
 * rnn, which has one gate, and sequenceLengths are extensions with ONNX's meaning. */
#ifndef WEFT_GRAPH_OPS_RECURRENT_H
#define WEFT_GRAPH_OPS_RECURRENT_H

#include "graph/graph.h"

enum { RNN_INPUT, RNN_WEIGHT, RNN_RECURRENT_WEIGHT, RNN_BIAS, RNN_RECURRENT_BIAS };
enum { LSTM_PEEPHOLE = RNN_RECURRENT_BIAS + 1, LSTM_HIDDEN, LSTM_CELL, LSTM_LENGTHS };
enum { GRU_HIDDEN = RNN_RECURRENT_BIAS + 1, GRU_LENGTHS };

typedef enum { DIRECTION_FORWARD, DIRECTION_BACKWARD, DIRECTION_BOTH } recurrent_direction;
enum { LSTM_IOFG, LSTM_IFGO };
enum { GRU_ZRN, GRU_RZN };

/* WebNN has the first three. */
typedef enum {
  ACTIVATION_RELU,
  ACTIVATION_SIGMOID,
  ACTIVATION_TANH,
  ACTIVATION_AFFINE,
  ACTIVATION_LEAKY_RELU,
  ACTIVATION_THRESHOLDED_RELU,
  ACTIVATION_SCALED_TANH,
  ACTIVATION_HARD_SIGMOID,
  ACTIVATION_ELU,
  ACTIVATION_SOFTSIGN,
  ACTIVATION_SOFTPLUS,
} recurrent_activation;

typedef struct {
  dim steps; /* may be symbolic */
  dim hidden_size;
  bool return_sequence, reset_after;
  recurrent_direction direction;
  int layout;
  int_list activations; /* 3 for an LSTM, 2 for a GRU, 1 for rnn; or as many for each direction */
  /* Extensions */
  real_list alphas, betas; /* absent, or one for each of `activations` */
  double clip;             /* bounds the gates' inputs; 0 for none */
  bool couple_input_forget;
} recurrent_options;

#endif
