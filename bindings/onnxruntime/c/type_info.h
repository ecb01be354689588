/* Descriptions of the type and shape of a value, an input or an output. */
#ifndef WEFT_ORT_TYPE_INFO_H
#define WEFT_ORT_TYPE_INFO_H

#include "entry.h"

OrtStatus *type_info_of_port(const weft_value_info *port, OrtTypeInfo **out);

#endif
