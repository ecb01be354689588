/* Pictures of a graph. */
#ifndef WEFT_FORMATS_VIEW_VIEW_H
#define WEFT_FORMATS_VIEW_VIEW_H

#include "formats/target.h"

/* One HTML file that needs no other. */
weft_status view_write_page(model_target *target);

/* For Graphviz. */
weft_status view_write_dot(model_target *target);

#endif
