/* Growing an extended tie in place. `call` is always that of the step that extends it. */
#ifndef WEFT_RUNTIME_TIES_EXTENSION_H
#define WEFT_RUNTIME_TIES_EXTENSION_H

#include "runtime/ties/tie.h"

/* Decides how much room the state needs, before that step is bound. The present's readers have to
 * be bound again too. */
void extension_bind(tie *t, const int64_t *binding);

/* Instead of binding them all again. False unless only the lengths changed and there is room. */
bool extension_lengthen(tie *t, step_call *call, size_set changed);

/* Takes a bound view of the present, and its offset in bytes, to where the state has it. */
void extension_widen(const tie *t, tensor *seen, int64_t *offset);

/* Just before that step runs, when its other inputs have their data. This may move the state's
 * block. */
weft_status extension_begin_step(tie *t, const step_call *call);

#endif
