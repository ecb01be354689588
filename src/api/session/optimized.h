/* Writing a session's model as an ONNX file that gives the same results. */
#ifndef WEFT_API_SESSION_OPTIMIZED_H
#define WEFT_API_SESSION_OPTIMIZED_H

#include "api/source_loan.h"
#include "weftnn/model.h"

weft_status optimized_write(source_loan *origin, const weft_model_options *options,
                            const char *path);

#endif
