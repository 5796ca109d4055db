"""S-DAG: a question's subjects form a graph, and the best expert for each subject answers along it."""
