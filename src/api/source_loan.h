/* Files that are lent to the models compiled from them: a network's for as long as it lives, and a
 * session's for as long as any borrower does. */
#ifndef WEFT_API_SOURCE_LOAN_H
#define WEFT_API_SOURCE_LOAN_H

#include "formats/source_files.h"

typedef struct source_loan source_loan;

/* For the owner of `files`, who ends the loan before they go. That waits for any reader. */
weft_status source_loan_create(const source_files *files, source_loan **out_loan);
void source_loan_end(source_loan *loan);

/* A loan that never ends, as it takes the files over from the graph that has just read them. Give
 * up the first reference with source_loan_release, even after a failure. */
weft_status source_loan_adopt(const source_files *files, source_loan **out_loan);
const source_files *source_loan_adopted(const source_loan *loan);

/* For a borrower. NULL is fine, for these two and for source_loan_end. */
void source_loan_retain(source_loan *loan);
void source_loan_release(source_loan *loan);

/* The files, or NULL if the loan has ended. Either way, give them back. */
const source_files *source_loan_take(source_loan *loan);
void source_loan_give_back(source_loan *loan);

#endif
