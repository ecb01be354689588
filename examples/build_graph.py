import weftnn

builder = weftnn.MLGraphBuilder(weftnn.create_context())
x = builder.input("x", "float32", [builder.dim("batch"), 2])
graph = builder.build({"y": builder.relu(x @ [[1, 2], [3, 4]] - 5)})
print(graph.run({"x": [[1, 1]]})["y"])  # [[0. 1.]]
