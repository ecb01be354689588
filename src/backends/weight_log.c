#include "backends/weight_log.h"

const weight_finding *weight_log_findings(const weight_log *log, const value *constant) {
  return log ? map_get(&log->findings, &constant->id, sizeof constant->id) : NULL;
}

int weight_log_recall(const weight_log *log, const value *constant, uint64_t question, int limit) {
  const weight_finding *known = weight_log_findings(log, constant);
  while (known && known->question != question) known = known->next;
  return known && known->answer < limit ? known->answer : -1;
}

void weight_log_note(weight_log *log, const value *constant, uint64_t question, int answer) {
  weight_finding *found = log ? ARENA_NEW(&log->memory, weight_finding, 1) : NULL;
  if (!found) return;
  *found = (weight_finding){question, answer, weight_log_findings(log, constant)};
  (void)map_put(&log->findings, &constant->id, sizeof constant->id, found);
}

void weight_log_free(weight_log *log) {
  VECTOR_FREE(&log->weights);
  map_free(&log->findings);
  arena_free(&log->memory);
  *log = (weight_log){0};
}
