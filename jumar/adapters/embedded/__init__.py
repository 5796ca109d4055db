"""A transformers model run by Jumar itself, with continuous batching and shared prefixes."""
