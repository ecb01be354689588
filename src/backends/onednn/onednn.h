/* The oneDNN back end, under its two names. It takes float32 convolutions and matrix products, in
 * the host's memory. */
#ifndef WEFT_BACKENDS_ONEDNN_ONEDNN_H
#define WEFT_BACKENDS_ONEDNN_ONEDNN_H

#include "backends/backend.h"

extern const backend mkldnn_backend, ideep_backend;

#endif
