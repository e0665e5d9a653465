"""Where circuits run: Aer, a sampler or IBM Runtime. Nothing here knows about classifiers."""
