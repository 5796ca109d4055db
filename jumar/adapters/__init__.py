"""The outside world: model servers, local models and users' programs."""
