"""Getting results to the service: `options` reads the flags, `describe` places a run, and `deliver` posts it."""
