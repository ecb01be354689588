/* Writing a session's model as an ONNX file that gives the same results. */
#ifndef WEFT_API_SESSION_OPTIMIZED_H
#define WEFT_API_SESSION_OPTIMIZED_H

#include "api/source_loan.h"
#include "weftnn/session.h"

/* The options are of full size. `data_name` asks for external data of that name, or is NULL. */
weft_status optimized_write(source_loan *origin, const weft_session_options *options,
                            const char *data_name);

#endif
