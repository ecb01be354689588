/* What the other parts of the API need of networks. */
#ifndef WEFT_API_NETWORK_HANDLE_H
#define WEFT_API_NETWORK_HANDLE_H

#include "formats/source_files.h"
#include "weftnn/network.h"

/* Prunes and describes `g`, and owns it from now on, even on failure. */
weft_status network_from_graph(graph *g, weft_network **out_network);

graph *network_graph(const weft_network *network);
const source_files *network_files(const weft_network *network);

/* Those that it was loaded with; zeros if it was built. */
const weft_model_options *network_options(const weft_network *network);

#endif
