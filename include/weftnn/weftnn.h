/* The whole of weftnn's API. */
#ifndef WEFTNN_WEFTNN_H
#define WEFTNN_WEFTNN_H

#include "weftnn/conversion.h"
#include "weftnn/core.h"
#include "weftnn/device.h"
#include "weftnn/model.h"
#include "weftnn/names.h"
#include "weftnn/network.h"
#include "weftnn/operators.h"
#include "weftnn/save.h"
#include "weftnn/session.h"
#include "weftnn/tensor_file.h"
#include "weftnn/value.h"
#include "weftnn/webnn.h"

#endif
