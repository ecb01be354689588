#include "api/source_loan.h"

#include <stdatomic.h>

#include "base/system.h"

struct source_loan {
  atomic_int references;
  work_turn turn;
  const source_files *_Atomic files;
  graph *keeper; /* of `adopted` */
  source_files adopted;
};

weft_status source_loan_create(const source_files *files, source_loan **out_loan) {
  TRY_ALLOC(*out_loan = memory_alloc_zeroed(1, sizeof **out_loan));
  (*out_loan)->references = 1;
  (*out_loan)->files = files;
  return WEFT_OK;
}

weft_status source_loan_adopt(const source_files *files, source_loan **out_loan) {
  TRY(source_loan_create(NULL, out_loan));
  source_loan *loan = *out_loan;
  loan->files = &loan->adopted;
  TRY(graph_create(&loan->keeper));
  return source_files_hand_over(files, loan->keeper, &loan->adopted);
}

const source_files *source_loan_adopted(const source_loan *loan) {
  return &loan->adopted;
}

void source_loan_end(source_loan *loan) {
  if (!loan) return;
  work_turn_take(&loan->turn);
  loan->files = NULL;
  work_turn_give(&loan->turn);
  source_loan_release(loan);
}

void source_loan_retain(source_loan *loan) {
  if (loan) loan->references++;
}

void source_loan_release(source_loan *loan) {
  if (!loan || --loan->references > 0) return;
  source_files_release(&loan->adopted);
  graph_destroy(loan->keeper);
  memory_free(loan);
}

const source_files *source_loan_take(source_loan *loan) {
  work_turn_take(&loan->turn);
  return loan->files;
}

void source_loan_give_back(source_loan *loan) {
  work_turn_give(&loan->turn);
}
