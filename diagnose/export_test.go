package diagnose

// Snapshot is what Run judges.
var Snapshot = Config.snapshot
