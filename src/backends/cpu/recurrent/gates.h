/* The element-wise part of one time step of a recurrent layer, for a run of units of one sequence.
 */
#ifndef WEFT_BACKENDS_CPU_RECURRENT_GATES_H
#define WEFT_BACKENDS_CPU_RECURRENT_GATES_H

#include "backends/cpu/kernels/map.h"
#include "graph/ops/recurrent.h"

/* Every pointer is at the run's first unit. */
typedef struct {
  const map_kernels *kernels;
  const recurrent_options *options;
  int first_activation; /* of this direction */
  int64_t units;
  /* The products with their biases, each gate `pitch` after the last. Both are overwritten. */
  float *from_input, *from_state;
  int64_t pitch;
  const float *peephole; /* or NULL; its three vectors are hidden_size apart */
  const float *hidden;
  float *next_hidden;
  float *cell; /* an LSTM's; a GRU that resets first keeps its reset state here */
} gate_run;

/* Whether these functions have all that the options ask for. */
bool gates_support(const recurrent_options *options);

void gates_rnn(const gate_run *run);
void gates_lstm(const gate_run *run);

/* A GRU needs only the first two gates' `from_state` to open them, and the third to finish. */
void gates_gru_open(const gate_run *run);
void gates_gru_finish(const gate_run *run);

#endif
