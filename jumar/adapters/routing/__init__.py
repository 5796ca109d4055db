"""What turns a question into subjects: a frozen encoder, and the graph network on top of it."""
